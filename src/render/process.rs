//! Runs a process in a group of its own, drains its pipes, and ends the whole group in time.

use std::io::{Read, Write};
use std::ops::ControlFlow;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

use super::Scratch;
use super::sandbox::Sandbox;
use super::workspace::Group;
use super::workspace::SPAWNING;
use crate::pure::truth::json::MAX_TRUTH_BYTES;

/// Of a longer standard error, the end is kept.
const MAX_STDERR: usize = 16 << 20;
/// An agent that is interrupted gently still reports what it spent.
const ENDING: [(Signal, Duration); 3] = [
    (Signal::INT, Duration::from_secs(2)),
    (Signal::TERM, Duration::from_secs(1)),
    (Signal::KILL, Duration::from_secs(5)),
];

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on Ctrl-C and its kin end the renders and let the pass commit. A second Ctrl-C ends us.
/// A signal that we were started to ignore, as by `nohup`, stays ignored.
pub fn watch_for_interrupts() {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        for signal in [SIGINT, SIGTERM, SIGHUP]
            .into_iter()
            .filter(|signal| !is_ignored(*signal))
        {
            if signal == SIGINT {
                let _ = signal_hook::flag::register_conditional_shutdown(
                    SIGINT,
                    130,
                    INTERRUPTED.clone(),
                );
            }
            let _ = signal_hook::flag::register(signal, INTERRUPTED.clone());
        }
    });
}

fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only writes the current one there.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}

thread_local! { static STOP: std::cell::RefCell<Arc<AtomicBool>> = Default::default(); }

pub fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed) || STOP.with_borrow(|stop| stop.load(Ordering::Relaxed))
}

/// Does work that is interrupted, alone, once `stop` is set.
pub fn until<T>(stop: Arc<AtomicBool>, work: impl FnOnce() -> T) -> T {
    let before = STOP.replace(stop);
    let done = work();
    STOP.set(before);
    done
}

/// Sleeps, and says whether it was let.
pub fn pause(time: Duration) -> bool {
    let until = Instant::now() + time;
    while let Some(left) = until
        .checked_duration_since(Instant::now())
        .filter(|_| !interrupted())
    {
        std::thread::sleep(left.min(Duration::from_millis(50)));
    }
    !interrupted()
}

pub(super) struct Process<'a> {
    pub command: Command,
    pub input: Option<&'a str>,
    pub time: Duration,
    pub scratch: &'a Scratch,
    pub sandbox: Option<&'a Sandbox<'a>>,
}

pub(super) struct Ran {
    pub end: End,
    /// Cut one byte past the limit of a truth.
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

pub(super) enum End {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Interrupted,
    NotStarted(String),
}

/// Takes each line of standard output and error. `Break` asks for the process to be ended.
pub(super) type Reader<'a> = &'a mut dyn FnMut(&[u8]) -> ControlFlow<()>;

impl Process<'_> {
    pub fn run(self) -> Ran {
        self.run_with(None)
    }

    /// Hands over lines as they come, to the last one. A process that the reader ends is `Interrupted`.
    pub fn follow(self, reader: Reader) -> End {
        self.run_with(Some(reader)).end
    }

    fn run_with(mut self, reader: Option<Reader>) -> Ran {
        let stdin = if self.input.is_some() {
            Stdio::piped()
        } else {
            Stdio::null()
        };
        self.command
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0);
        self.scratch.note(None, Some(Group::Starting));
        let spawned = {
            let _spawning = SPAWNING.read();
            match self.sandbox {
                Some(sandbox) => sandbox.spawn(&mut self.command),
                None => self.command.spawn(),
            }
        };
        let group = spawned
            .as_ref()
            .ok()
            .map(|child| Group::Running(child.id()));
        self.scratch.note(Some(Group::Starting), group);
        let mut child = match spawned {
            Ok(child) => child,
            Err(error) => {
                let why = format!(
                    "`{}` cannot be started here: {error}",
                    self.command.get_program().display()
                );
                return Ran {
                    end: End::NotStarted(why),
                    stdout: Vec::new(),
                    stderr: Vec::new(),
                };
            }
        };

        if let Some((mut stdin, input)) = child.stdin.take().zip(self.input.map(str::to_owned)) {
            // Not joined: a process that left the group could keep the pipe open and never read it.
            std::thread::spawn(move || stdin.write_all(input.as_bytes()));
        }
        let mut watch = Watch::new(&mut child, reader);
        let cut_short = match watch.until_exit(self.time, true) {
            true => None,
            false => Some(if watch.is_unwanted || interrupted() {
                End::Interrupted
            } else {
                End::TimedOut
            }),
        };
        if cut_short.is_some() {
            let _ended = ENDING.into_iter().any(|(signal, grace)| {
                let _ = rustix::process::kill_process_group(watch.pid, signal);
                watch.until_exit(grace, false)
            });
        }
        // The leader is not reaped yet, so the group's id cannot have gone to another process.
        let _ = rustix::process::kill_process_group(watch.pid, Signal::KILL);
        let _drained = (0..64).any(|_| !watch.drain(Duration::ZERO));
        (0..2).for_each(|at| watch.hand_over(at, watch.read[at].len()));
        self.scratch.note(group, None);
        self.sandbox.into_iter().for_each(Sandbox::cut_links);
        let status = child.try_wait().ok().flatten();
        let end = cut_short.unwrap_or_else(|| match status.and_then(|status| status.code()) {
            Some(code) => End::Exited(code),
            None => End::Signalled(
                status
                    .and_then(|status| status.signal())
                    .unwrap_or_default(),
            ),
        });
        let [stdout, stderr] = watch.read;
        Ran {
            end,
            stdout,
            stderr,
        }
    }
}

struct Watch<'a> {
    pid: Pid,
    /// Standard output and error, until they end.
    pipes: [Option<std::fs::File>; 2],
    read: [Vec<u8>; 2],
    /// Readable once the process has exited, where the system has such a thing.
    exit: Option<OwnedFd>,
    reader: Option<Reader<'a>>,
    /// The reader has asked for the process to be ended.
    is_unwanted: bool,
}

impl<'a> Watch<'a> {
    fn new(child: &mut Child, reader: Option<Reader<'a>>) -> Self {
        let pid = Pid::from_child(child);
        let pipes = [
            child.stdout.take().map(OwnedFd::from),
            child.stderr.take().map(OwnedFd::from),
        ]
        .map(|pipe| pipe.map(Into::into));
        #[cfg(target_os = "linux")]
        let exit = rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty()).ok();
        #[cfg(not(target_os = "linux"))]
        let exit = None;
        Self {
            pid,
            pipes,
            read: Default::default(),
            exit,
            reader,
            is_unwanted: false,
        }
    }

    /// Gives the reader, if there is one, the first `count` bytes read from a pipe, line by line.
    fn hand_over(&mut self, at: usize, count: usize) {
        let Some(reader) = &mut self.reader else {
            return;
        };
        for line in self.read[at][..count].split_inclusive(|byte| *byte == b'\n') {
            self.is_unwanted |= reader(line).is_break();
        }
        self.read[at].drain(..count);
    }

    /// Drains the pipes until the process exits, and says whether it did.
    fn until_exit(&mut self, time: Duration, interruptible: bool) -> bool {
        let started = Instant::now();
        let exited = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        loop {
            let closed = self.pipes.iter().all(Option::is_none);
            self.drain(Duration::from_millis(if closed && self.exit.is_none() {
                1
            } else {
                50
            }));
            if !matches!(
                rustix::process::waitid(WaitId::Pid(self.pid), exited),
                Ok(None)
            ) {
                return true;
            } else if started.elapsed() >= time
                || (interruptible && (self.is_unwanted || interrupted()))
            {
                return false;
            }
        }
    }

    /// Waits for anything to happen, and reads what there is. Says whether there was any.
    fn drain(&mut self, wait: Duration) -> bool {
        let open: Vec<_> = (0..2).filter(|at| self.pipes[*at].is_some()).collect();
        let watched = self
            .pipes
            .iter()
            .flatten()
            .map(AsFd::as_fd)
            .chain(self.exit.as_ref().map(AsFd::as_fd));
        let mut polled: Vec<_> = watched
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
            .collect();
        let _ = rustix::event::poll(&mut polled, Timespec::try_from(wait).ok().as_ref());
        let ready: Vec<_> = open
            .into_iter()
            .zip(polled)
            .filter(|(_, polled)| !polled.revents().is_empty())
            .map(|(at, _)| at)
            .collect();
        let mut buffer = [0; 1 << 15];
        for &at in &ready {
            match self.pipes[at].as_mut().map(|pipe| pipe.read(&mut buffer)) {
                Some(Ok(count @ 1..)) => {
                    let before = self.read[at].len();
                    self.read[at].extend(&buffer[..count]);
                    if let Some(last) = memchr::memrchr(b'\n', &buffer[..count]) {
                        self.hand_over(at, before + last + 1);
                    }
                }
                Some(Err(error)) if error.kind() == std::io::ErrorKind::Interrupted => {}
                _ => self.pipes[at] = None,
            }
        }
        let [stdout, stderr] = &mut self.read;
        stdout.truncate(MAX_TRUTH_BYTES + 1);
        if stderr.len() > MAX_STDERR {
            stderr.drain(..MAX_STDERR / 2);
        }
        !ready.is_empty()
    }
}
