//! A temporary repository with no user settings, and a stopwatch for whole processes.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::time::Instant;

pub const NOW: &str = "2026-03-02T09:00:00Z";

pub struct Repo {
    pub dir: PathBuf,
    home: Rc<tempfile::TempDir>,
}

#[derive(Clone, Copy)]
pub struct Timed {
    pub ms: f64,
    /// Of the process and its children.
    pub cpu_ms: f64,
    pub peak_mib: f64,
}

pub struct Binary {
    pub name: &'static str,
    pub path: String,
}

impl Repo {
    pub fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let config = "[user]\nname = Bench\nemail = bench@example.com\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n";
        std::fs::write(home.path().join(".gitconfig"), config).unwrap();
        let repo = Self {
            dir: home.path().join("repo"),
            home: home.into(),
        };
        std::fs::create_dir(&repo.dir).unwrap();
        repo.git(&["init", "-q"]);
        repo
    }

    pub fn clone_as(&self, name: &str, options: &[&str]) -> Self {
        let clone = Self {
            dir: self.home.path().join(name),
            home: self.home.clone(),
        };
        let _ = std::fs::remove_dir_all(&clone.dir);
        self.git(
            &[
                &["clone", "-q"],
                options,
                &[
                    &format!("file://{}", self.dir.display()),
                    clone.dir.to_str().unwrap(),
                ],
            ]
            .concat(),
        );
        clone
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.dir.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// Writes a responsibility. `needs` are its bullets under `### Requires`.
    pub fn node(&self, name: &str, needs: &[String], command: &str) {
        let needs: String = needs.iter().map(|need| format!("- {need}\n")).collect();
        let body = format!(
            "### Requires\n\n{needs}\n### Maintains\n\nA value.\n\n### Runtime\n\n- `command`: `{command}`\n"
        );
        self.write(
            &format!("src/{name}.prose.md"),
            format!("---\nname: {name}\nkind: responsibility\n---\n\n{body}"),
        );
    }

    /// Writes out what setting up left in the page cache, which a later fsync would otherwise pay for.
    pub fn flushed(self) -> Self {
        time(self.command("sync").args(["-f", "."]));
        self
    }

    /// git trusts the timestamps in its index only once they are a second old, and reads the files until then.
    pub fn settle(&self) {
        std::thread::sleep(std::time::Duration::from_millis(1100));
        self.git(&["status"]);
    }

    /// `git add -A` and `git commit`, in milliseconds.
    pub fn commit(&self) -> f64 {
        self.git(&["add", "-A"]).ms + self.git(&["commit", "-qm", "edit"]).ms
    }

    pub fn git(&self, args: &[&str]) -> Timed {
        time(self.command("git").args(args))
    }

    pub fn prose(&self, args: &[&str]) -> Timed {
        time(self.prose_command().args(args))
    }

    pub fn prose_command(&self) -> Command {
        self.command(&binary())
    }

    pub fn command(&self, program: &str) -> Command {
        let ours = Path::new(&binary()).parent().unwrap().to_owned();
        let mut command = Command::new(program);
        command
            .current_dir(&self.dir)
            .env_clear()
            .env("HOME", self.home.path())
            .env("OPENPROSE_NOW", NOW);
        command.env(
            "PATH",
            format!("{}:{}", ours.display(), std::env::var("PATH").unwrap()),
        );
        command.stdin(Stdio::null()).stdout(Stdio::null());
        command
    }
}

/// Runs a command that must succeed.
pub fn time(command: &mut Command) -> Timed {
    let (timed, status) = run_for_status(command);
    assert_eq!(status, 0, "{command:?}");
    timed
}

#[expect(
    clippy::zombie_processes,
    reason = "wait4 reaps it, and unlike `wait` gives its peak memory"
)]
pub fn run_for_status(command: &mut Command) -> (Timed, i32) {
    let started = Instant::now();
    let child = command
        .spawn()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let mut status = 0;
    // SAFETY: all zeroes is a valid `rusage`, and both pointers outlive the call.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id().cast_signed(), &mut status, 0, &mut usage);
        usage
    };
    let ms = started.elapsed().as_secs_f64() * 1e3;
    let in_ms = |time: libc::timeval| time.tv_sec as f64 * 1e3 + time.tv_usec as f64 / 1e3;
    let timed = Timed {
        ms,
        cpu_ms: in_ms(usage.ru_utime) + in_ms(usage.ru_stime),
        peak_mib: usage.ru_maxrss as f64
            / if cfg!(target_os = "macos") {
                1024.0 * 1024.0
            } else {
                1024.0
            },
    };
    (timed, status)
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Prints the median time and the highest peak of memory.
pub fn measure(what: &str, runs: usize, run: impl FnMut(usize) -> Timed) {
    let all: Vec<_> = (0..runs).map(run).collect();
    let peak = all.iter().map(|timed| timed.peak_mib).fold(0.0, f64::max);
    println!(
        "  {what:<52} {:>8.1} ms {peak:>5.0} MiB",
        median(all.iter().map(|timed| timed.ms).collect())
    );
}

/// Alternates two timings, and prints their medians and the median of their ratios.
pub fn compare(
    what: &str,
    runs: usize,
    mut ours: impl FnMut(usize) -> Timed,
    peer: &str,
    mut theirs: impl FnMut(usize) -> f64,
) {
    let pairs: Vec<_> = (0..runs).map(|run| (ours(run), theirs(run))).collect();
    let of = |pick: fn(&(Timed, f64)) -> f64| median(pairs.iter().map(pick).collect());
    let peak = pairs
        .iter()
        .map(|(ours, _)| ours.peak_mib)
        .fold(0.0, f64::max);
    println!(
        "  {what:<52} {:>8.1} ms {peak:>5.0} MiB   {peer} {:.1} ms   ratio {:.2}",
        of(|pair| pair.0.ms),
        of(|pair| pair.1),
        of(|pair| pair.0.ms / pair.1)
    );
}

/// The one that `RELEASED` names, if any, and then ours.
pub fn binaries() -> Vec<Binary> {
    let released = std::env::var("RELEASED").ok().map(|path| Binary {
        name: "released",
        path,
    });
    let ours = Binary {
        name: "ours",
        path: binary(),
    };
    released.into_iter().chain([ours]).collect()
}

/// `GIT_PROSE` names another build to measure, such as an earlier release.
pub fn binary() -> String {
    std::env::var("GIT_PROSE").unwrap_or_else(|_| env!("CARGO_BIN_EXE_git-prose").to_owned())
}
