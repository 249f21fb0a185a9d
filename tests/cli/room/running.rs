//! A command in the background, and renders that wait for the test.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use super::{Output, Room};

/// `git prose` in a process group of its own, which is ended if the test does not wait for it.
pub struct Running<'a> {
    room: &'a Room,
    child: Option<Child>,
    line: String,
    earlier_renders: usize,
}

impl Room {
    pub fn start(&self, args: &str) -> Running<'_> {
        let earlier_renders = self.renders().len();
        let mut command = self.prose_command(args);
        // The tests themselves may have been started with a signal ignored.
        let set_signals = || {
            for signal in [libc::SIGHUP, libc::SIGINT] {
                // SAFETY: this installs no handler.
                unsafe { libc::signal(signal, libc::SIG_DFL) };
            }
            Ok(())
        };
        // SAFETY: `signal` may be called between fork and exec.
        unsafe { command.pre_exec(set_signals) };
        let child = command
            .process_group(0)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        Running {
            room: self,
            child: Some(child),
            line: format!("git prose {args}"),
            earlier_renders,
        }
    }

    /// Starts a command, and returns once the script of `node` waits in `stall`.
    #[track_caller]
    pub fn start_stalled(&self, args: &str, node: &str) -> Running<'_> {
        self.arm_stall();
        let running = self.start(args);
        let mark = self.home(&format!("stalled-{node}"));
        self.wait_until("the render to stall", || fs::remove_file(&mark).is_ok());
        running
    }

    pub fn arm_stall(&self) {
        self.write_home("stall", "");
    }

    /// Lets stalled renders go on, and later ones run straight through.
    pub fn release(&self) {
        fs::remove_file(self.home("stall")).unwrap();
    }

    /// The limit only keeps a broken test from hanging.
    #[track_caller]
    pub fn wait_until(&self, what: &str, mut done: impl FnMut() -> bool) {
        for _ in 0..6000 {
            if done() {
                return;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        panic!("gave up waiting for {what} in {}", self.dir.display());
    }
}

impl Running<'_> {
    pub fn has_ended(&mut self) -> bool {
        self.child.as_mut().unwrap().try_wait().unwrap().is_some()
    }

    pub fn wait(mut self) -> Output {
        let output = self.child.take().unwrap().wait_with_output().unwrap();
        Output::new(self.room, &self.line, &output, self.earlier_renders)
    }

    /// Signals its process group, as a terminal or a job runner would, and waits.
    pub fn signal(self, signal: Signal) -> Output {
        kill_process_group(Pid::from_child(self.child.as_ref().unwrap()), signal).unwrap();
        self.wait()
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            let _ = child.wait();
        }
    }
}
