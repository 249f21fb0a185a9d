//! Temporary directories for renders, and the process that clears up if we are killed.

use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;

use super::fits::Fits;
use super::sandbox::rulebook::Rulebook;
use super::transcript::Transcripts;
use crate::host::disk;
use crate::pure::id::NodeName;
use std::sync::RwLock;

const SWEEPERS: usize = 4;

/// Its input ends when we do, however we do, so after a `kill -9` no render goes on spending.
/// Its output is a file whose first line lists the process groups that are running.
/// `new` is a process that had been started and not yet listed, which only its directory gives away.
const REAPER: &str = r#"read -r nothing; read -r groups <&1
case $groups in *new*) for it in /proc/[0-9]*; do case $(readlink "$it/cwd") in "$1"/*) groups="$groups ${it#/proc/}";; esac; done;; esac
for group in $groups; do kill -s KILL -- "-$group"; done; chmod -R u+rwx "$1"; rm -rf "$1""#;

/// Holds all the workspaces of one pass.
pub struct Scratch {
    pub(super) dir: PathBuf,
    made: AtomicUsize,
    reaper: Child,
    /// The groups that are running, and the reaper's list of them.
    groups: Mutex<(Vec<Group>, std::fs::File)>,
    /// On a disk, removing a directory can take a while, so other threads do it while the next render starts.
    litter: Option<mpsc::SyncSender<PathBuf>>,
    sweepers: Vec<std::thread::JoinHandle<()>>,
    pub transcripts: Transcripts,
    pub(super) rulebook: Rulebook,
    /// What the provider said of each model that it does not offer.
    pub(super) refused_models: Mutex<foldhash::HashMap<String, String>>,
    pub(super) traffic: super::agent::Traffic,
    pub(super) fits: Fits,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Group {
    Starting,
    Running(u32),
}

pub struct Workspace<'a> {
    pub(super) dir: PathBuf,
    pub(super) scratch: &'a Scratch,
    /// For a function, the node whose render it is part of.
    pub(super) caller: Option<NodeName>,
    /// The files and folders of the project that a function's arguments name.
    pub(super) lent: Vec<String>,
    /// More lines for an agent's prompt.
    pub(super) notes: Vec<&'static str>,
    /// Set before an agent first works in it.
    pub(super) originals: std::sync::OnceLock<Originals>,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let mut private = tempfile::Builder::new();
        let place = runtime_dir().unwrap_or_else(std::env::temp_dir);
        let is_in_memory = is_in_memory(&place);
        let dir = private
            .prefix("git-prose-")
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir_in(place)?;
        let real = dir.path().canonicalize()?;
        let list = tempfile::tempfile_in(&real)?;
        // This takes the disk space that the list will need.
        list.write_all_at(b"\n", 0)?;
        let reaper = (Command::new("/bin/sh")
            .args(["-c", REAPER, "git-prose-reaper"])
            .arg(&real))
        .current_dir("/")
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(list.try_clone()?)
        .stderr(Stdio::null())
        .spawn()?;
        drop(dir.keep());
        let (litter, heap) = mpsc::sync_channel::<PathBuf>(16);
        let heap = Arc::new(Mutex::new(heap));
        let sweeper = |_| {
            let heap = heap.clone();
            let next = move || heap.lock().recv().ok();
            std::thread::Builder::new().spawn(move || {
                std::iter::from_fn(next).for_each(|dir| drop(std::fs::remove_dir_all(dir)))
            })
        };
        let sweepers = (0..if is_in_memory { 0 } else { SWEEPERS })
            .map(sweeper)
            .collect::<io::Result<_>>()?;
        Ok(Self {
            litter: (!is_in_memory).then_some(litter),
            sweepers,
            transcripts: Transcripts::default(),
            rulebook: Rulebook::default(),
            refused_models: Mutex::default(),
            traffic: Default::default(),
            fits: Fits::default(),
            dir: real,
            made: AtomicUsize::new(0),
            reaper,
            groups: Mutex::new((Vec::new(), list)),
        })
    }

    /// How many requests the provider takes at once, if it has said that there were too many.
    pub fn providers_limit(&self) -> Option<usize> {
        self.traffic.width()
    }

    pub fn workspace(&self) -> io::Result<Workspace<'_>> {
        let workspace = Workspace {
            dir: self
                .dir
                .join(self.made.fetch_add(1, Ordering::Relaxed).to_string()),
            scratch: self,
            caller: None,
            lent: Vec::new(),
            notes: Vec::new(),
            originals: Default::default(),
        };
        for dir in [
            workspace.dir.clone(),
            workspace.project(),
            workspace.inputs(),
            workspace.prior(),
            workspace.out(),
            workspace.temp(),
        ] {
            std::fs::create_dir(dir)?;
        }
        Ok(workspace)
    }

    /// Tells the reaper that `old` is now `new`.
    pub(super) fn note(&self, old: Option<Group>, new: Option<Group>) {
        let (groups, list) = &mut *self.groups.lock();
        groups
            .iter()
            .position(|group| Some(*group) == old)
            .into_iter()
            .for_each(|at| _ = groups.swap_remove(at));
        groups.extend(new);
        let word = |group: &Group| {
            if let Group::Running(id) = group {
                format!("{id} ")
            } else {
                "new ".to_owned()
            }
        };
        let line: String = groups.iter().map(word).chain(["\n".to_owned()]).collect();
        let _ = list.write_all_at(line.as_bytes(), 0);
    }
}

/// The login's own directory, which is in memory, if `TMPDIR` names no place and it can hold and run whatever `/tmp`
/// could. `/dev/shm` will not do, since every render may write there.
#[cfg(target_os = "linux")]
fn runtime_dir() -> Option<PathBuf> {
    const MIN_FREE_BYTES: u64 = 2 << 30;
    let dir = PathBuf::from(std::env::var_os("XDG_RUNTIME_DIR")?);
    let disk = rustix::fs::statvfs(&dir).ok()?;
    let will_do = std::env::var_os("TMPDIR").is_none()
        && !disk.f_flag.contains(rustix::fs::StatVfsMountFlags::NOEXEC)
        && disk.f_bavail.saturating_mul(disk.f_frsize) >= MIN_FREE_BYTES
        && rustix::fs::access(&dir, rustix::fs::Access::WRITE_OK).is_ok();
    will_do.then_some(dir)
}

#[cfg(not(target_os = "linux"))]
fn runtime_dir() -> Option<PathBuf> {
    None
}

fn is_in_memory(dir: &Path) -> bool {
    const TMPFS_MAGIC: i128 = 0x0102_1994;
    rustix::fs::statfs(dir).is_ok_and(|disk| i128::from(disk.f_type) == TMPFS_MAGIC)
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.litter.take();
        self.sweepers
            .drain(..)
            .for_each(|sweeper| drop(sweeper.join()));
        let reaper = &mut self.reaper;
        // It is needed only for what we could not remove, such as a directory left read-only.
        if std::fs::remove_dir_all(&self.dir).is_ok() {
            let _ = rustix::process::kill_process_group(
                rustix::process::Pid::from_child(reaper),
                rustix::process::Signal::KILL,
            );
        }
        let _ = reaper.wait();
    }
}

impl Workspace<'_> {
    /// The render's current directory.
    pub fn project(&self) -> PathBuf {
        self.dir.join("project")
    }

    pub fn inputs(&self) -> PathBuf {
        self.dir.join("inputs")
    }

    pub fn prior(&self) -> PathBuf {
        self.dir.join("prior")
    }

    pub fn events(&self) -> PathBuf {
        self.dir.join("events.json")
    }

    pub fn render(&self) -> PathBuf {
        self.dir.join("render.json")
    }

    pub fn contract(&self) -> PathBuf {
        self.dir.join("contract.prose.md")
    }

    /// The contracts of the functions that it may call.
    pub fn functions(&self) -> PathBuf {
        self.dir.join("functions")
    }

    /// A function's arguments.
    pub fn args(&self) -> PathBuf {
        self.dir.join("args.json")
    }

    /// The blocks that a render by block is asked for.
    pub(super) fn blocks(&self) -> PathBuf {
        self.dir.join("blocks.json")
    }

    pub(super) fn skills(&self) -> PathBuf {
        self.dir.join("skills")
    }

    /// The definitions of the MCP servers that it may use.
    pub(super) fn servers(&self) -> PathBuf {
        self.dir.join("mcp.json")
    }

    pub(super) fn temp(&self) -> PathBuf {
        self.dir.join("tmp")
    }

    pub fn out(&self) -> PathBuf {
        self.dir.join("out")
    }

    pub(super) fn outbox(&self) -> PathBuf {
        self.dir.join("outbox.json")
    }

    pub(super) fn report(&self) -> PathBuf {
        self.dir.join("report.json")
    }

    pub(super) fn variables(&self) -> [(&'static str, PathBuf); 8] {
        [
            ("TMPDIR", self.temp()),
            ("PROSE_INPUTS", self.inputs()),
            ("PROSE_PRIOR", self.prior()),
            ("PROSE_EVENTS", self.events()),
            ("PROSE_RENDER", self.render()),
            ("PROSE_OUT", self.out()),
            ("PROSE_REPORT", self.report()),
            ("PROSE_OUTBOX", self.outbox()),
        ]
    }

    /// Writes a file. Paths come from trees, which can be made to hold `..` and `.git`.
    pub fn put(&self, path: &Path, bytes: &[u8], executable: bool) -> io::Result<()> {
        let is_plain = |step: std::path::Component| matches!(step, std::path::Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
        if !path
            .strip_prefix(&self.dir)
            .is_ok_and(|inside| inside.components().all(is_plain))
        {
            return Err(io::Error::other("the path leads out of the workspace"));
        }
        let create = || {
            std::fs::File::options()
                .write(true)
                .create(true)
                .truncate(true)
                .mode(if executable { 0o755 } else { 0o644 })
                .open(path)
        };
        // A child that another thread starts now would inherit the open file for a moment, and running
        // it would then fail as "text file busy".
        let _no_spawn = executable.then(|| SPAWNING.write());
        create()
            .or_else(|_| disk::make_parent(path).and_then(|()| create()))?
            .write_all(bytes)
    }
}

impl Drop for Workspace<'_> {
    fn drop(&mut self) {
        match &self.scratch.litter {
            Some(litter) => drop(litter.send(std::mem::take(&mut self.dir))),
            None => drop(std::fs::remove_dir_all(&self.dir)),
        }
    }
}

/// Shared while a process is being started.
pub(super) static SPAWNING: RwLock<()> = RwLock::new(());

/// What the agent was given, read before it could change that.
pub(super) struct Originals {
    pub project: Given,
    /// The documents that its last render left beside the truth.
    pub prior: Given,
}

/// Every file, with its content if it is a page.
type Given = foldhash::HashMap<String, Vec<u8>>;
