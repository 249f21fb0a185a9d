//! A sealed room: the real binary and real git in a temporary repository, with a home of its own, a
//! clock that only the test moves, and none of the user's settings.

mod node;
mod output;
mod running;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

pub use self::node::Node;
pub use self::output::Output;
pub(crate) use self::output::snapshot;

/// A Monday.
pub const START: &str = "2026-03-02T09:00:00Z";

/// One repository. Its clones share the home, the clock and the list of renders.
pub struct Room {
    pub dir: PathBuf,
    /// Where commands start, below `dir`.
    cwd: String,
    /// The root below `dir`: empty, or ending in a slash.
    root: String,
    env: RefCell<BTreeMap<String, String>>,
    house: Rc<House>,
}

struct House {
    path: PathBuf,
    now: Cell<Timestamp>,
    _removed_on_drop: tempfile::TempDir,
}

impl Room {
    /// An empty repository on `main`.
    pub fn new() -> Self {
        Self::init(&[])
    }

    /// With more arguments for `git init`.
    pub fn init(args: &[&str]) -> Self {
        let temp = tempfile::Builder::new().prefix("room").tempdir().unwrap();
        let path = temp.path().canonicalize().unwrap();
        for dir in ["home", "tmp", "bin", "repo", "no-templates"] {
            fs::create_dir(path.join(dir)).unwrap();
        }
        symlink(program(), path.join("bin/git-prose")).unwrap();
        let settings = "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n\
                        [prose]\nallowWrite = ~/.\n[maintenance]\nauto = false\n[gc]\nauto = 0\n[protocol \"file\"]\nallow = always\n";
        fs::write(path.join("home/.gitconfig"), settings).unwrap();
        let house = Rc::new(House {
            path,
            now: Cell::new(START.parse().unwrap()),
            _removed_on_drop: temp,
        });
        let room = Self {
            dir: house.path.join("repo"),
            cwd: String::new(),
            root: String::new(),
            env: RefCell::default(),
            house,
        };
        room.git(&[&["init", "-q", "--template=../no-templates"], args].concat());
        room
    }

    /// The directory `name` beside this repository, which need not exist yet.
    pub fn beside(&self, name: &str) -> Self {
        Self {
            dir: self.house.path.join(name),
            ..self.cd("")
        }
    }

    /// `git clone` with these arguments, into `name` beside this repository.
    pub fn clone_to(&self, name: &str, args: &[&str]) -> Self {
        let clone = self.beside(name);
        let url = format!("file://{}", self.dir.display());
        self.git(&[&["clone", "-q"], args, &[&url, clone.dir.to_str().unwrap()]].concat());
        clone
    }

    /// The same repository, with commands starting in a directory of it.
    pub fn cd(&self, cwd: &str) -> Self {
        Self {
            dir: self.dir.clone(),
            cwd: cwd.to_owned(),
            root: self.root.clone(),
            env: self.env.clone(),
            house: self.house.clone(),
        }
    }

    /// The same repository, with nodes written to and read from the root at this path.
    pub fn rooted(&self, root: &str) -> Self {
        Self {
            root: format!("{root}/"),
            ..self.cd(&self.cwd)
        }
    }

    /// The same repository, with one more variable.
    pub fn with_env(&self, name: &str, value: &str) -> Self {
        let room = self.cd(&self.cwd);
        room.set_env(name, value);
        room
    }

    pub fn set_env(&self, name: &str, value: &str) {
        self.env
            .borrow_mut()
            .insert(name.to_owned(), value.to_owned());
    }

    /// A path in `$HOME`: the world outside git, which renders can read and write.
    pub fn home(&self, name: &str) -> PathBuf {
        self.house.path.join("home").join(name)
    }

    pub fn write_home(&self, name: &str, text: &str) {
        write(&self.home(name), text.as_bytes());
    }

    pub fn read_home(&self, name: &str) -> String {
        read(&self.home(name))
    }

    /// Puts a shell script on `PATH`.
    pub fn tool(&self, name: &str, script: &str) {
        let path = self.house.path.join("bin").join(name);
        write(&path, format!("#!/bin/sh\n{script}\n").as_bytes());
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn set_now(&self, instant: &str) {
        self.house.now.set(instant.parse().unwrap());
    }

    /// Moves the clock by `90s`, `5m`, `48h` or the like.
    pub fn advance(&self, by: &str) {
        self.house
            .now
            .set(self.house.now.get() + by.parse::<SignedDuration>().unwrap());
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        write(&self.dir.join(path), content.as_ref());
    }

    pub fn read(&self, path: &str) -> String {
        read(&self.dir.join(path))
    }

    pub fn exists(&self, path: &str) -> bool {
        self.dir.join(path).symlink_metadata().is_ok()
    }

    pub fn remove(&self, path: &str) {
        let path = self.dir.join(path);
        if path.is_dir() {
            fs::remove_dir_all(path)
        } else {
            fs::remove_file(path)
        }
        .unwrap();
    }

    /// Replaces text that must be there.
    #[track_caller]
    pub fn replace(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "{path} lacks {old:?}:\n{text}");
        self.write(path, text.replace(old, new));
    }

    /// Commits everything in the work tree.
    pub fn commit(&self) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", "Edit"]);
    }

    pub fn commit_file(&self, path: &str, content: impl AsRef<[u8]>) {
        self.write(path, content);
        self.commit();
    }

    /// Any program, sealed in.
    pub fn command(&self, program: &str) -> Command {
        let house = &self.house.path;
        let now = self.house.now.get().to_string();
        let mut command = Command::new(program);
        command
            .current_dir(self.dir.join(&self.cwd))
            .stdin(Stdio::null())
            .env_clear();
        command.env(
            "PATH",
            format!(
                "{}:{}",
                house.join("bin").display(),
                std::env::var("PATH").unwrap()
            ),
        );
        command
            .env("HOME", house.join("home"))
            .env("TMPDIR", house.join("tmp"))
            .env("GIT_CEILING_DIRECTORIES", house);
        command.envs([
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_EDITOR", "true"),
            ("LC_ALL", "C"),
            ("TZ", "UTC"),
        ]);
        command.envs(
            ["OPENPROSE_NOW", "GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, &now)),
        );
        command.envs(self.env.borrow().iter());
        command
    }

    pub fn try_git(&self, args: &[&str]) -> Output {
        self.run(
            self.command("git").args(args),
            &format!("git {}", args.join(" ")),
        )
    }

    /// Runs git, which must succeed, and returns what it printed without the last newline.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.try_git(args).ok().stdout.trim_end().to_owned()
    }

    pub fn sh(&self, line: &str) -> Output {
        self.run(self.command("sh").args(["-c", line]), line)
    }

    /// Runs `git prose` with these arguments, split as a shell would.
    pub fn prose(&self, args: &str) -> Output {
        self.run(&mut self.prose_command(args), &format!("git prose {args}"))
    }

    fn prose_command(&self, args: &str) -> Command {
        let mut command = self.command(&program());
        command.args(shlex::split(args).unwrap());
        command
    }

    fn run(&self, command: &mut Command, line: &str) -> Output {
        let before = self.renders().len();
        let output = command.output().unwrap();
        Output::new(self, line, &output, before)
    }

    /// Every render that has started in this room or its clones, in order.
    pub fn renders(&self) -> Vec<String> {
        fs::read_to_string(self.home("renders"))
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect()
    }

    /// A pass that exits 0 and runs exactly these renders.
    #[track_caller]
    pub fn pass(&self, renders: &[&str]) -> Output {
        self.prose("reconcile").ok().ran(renders)
    }

    /// A pass that exits 0, renders nothing and commits nothing.
    #[track_caller]
    pub fn assert_quiet(&self) {
        let head = self.head();
        let output = self.prose("reconcile --json").ok().ran(&[]);
        assert_eq!(output.json()["nodes"], serde_json::json!([]), "{output}");
        assert_eq!(self.head(), head, "{output}");
    }

    /// The chains verify, git finds no fault, and nothing shows in `git status`.
    #[track_caller]
    pub fn assert_sound(&self) {
        self.prose("verify").ok();
        self.git(&["fsck", "--strict", "--no-dangling"]);
        if self.exists(".git") {
            assert_eq!(self.git(&["status", "--porcelain"]), "");
        }
    }

    pub fn head(&self) -> String {
        self.git(&["rev-parse", "HEAD"])
    }

    /// The path of a file in a node's state.
    pub fn state(&self, node: &str, file: &str) -> String {
        format!("{}state/world-model/{node}/{file}", self.root)
    }

    /// A node's truth, as committed.
    #[track_caller]
    pub fn truth(&self, node: &str) -> Value {
        serde_json::from_str(&self.git(&[
            "show",
            &format!("HEAD:{}", self.state(node, "published/truth.json")),
        ]))
        .unwrap()
    }

    /// The lines of a node's committed `receipts.jsonl`; none if it has no such file.
    pub fn chain(&self, node: &str) -> Vec<Value> {
        self.lines(node, "receipts.jsonl")
    }

    pub fn lines(&self, node: &str, file: &str) -> Vec<Value> {
        let shown = self.try_git(&["show", &format!("HEAD:{}", self.state(node, file))]);
        shown
            .stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    #[track_caller]
    pub fn last_receipt(&self, node: &str) -> Value {
        self.chain(node).pop().expect("the node has a receipt")
    }

    /// The `status` of each receipt, joined by spaces.
    pub fn statuses(&self, node: &str) -> String {
        self.chain(node)
            .iter()
            .map(|receipt| receipt["status"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// A node's entry in `status --json`.
    #[track_caller]
    pub fn status(&self, node: &str) -> Value {
        self.prose("status --json").row(node)
    }
}

fn write(path: &Path, content: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// `GIT_PROSE` names another build to test, such as an optimised one for a long simulation.
fn program() -> String {
    std::env::var("GIT_PROSE").unwrap_or_else(|_| env!("CARGO_BIN_EXE_git-prose").to_owned())
}
