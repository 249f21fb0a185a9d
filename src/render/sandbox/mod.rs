//! Confinement by Landlock. A render writes only in its workspace, reads nothing that is private to the user, and
//! signals only its own processes. The network stays open.

#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod landlocked;
mod readable;
pub(super) mod rulebook;
mod toolchains;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use self::landlocked::ReadRules;
use self::readable::Readable;
use self::rulebook::{Rulebook, Rules};
use super::Workspace;
use crate::host::reach;
use crate::host::settings::{Agent, Settings};

/// Writing to these stores nothing. Agents run shell commands in a terminal of their own.
const DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/ptmx", "/dev/pts"];
/// POSIX semaphores and shared memory are files here, and Python's `multiprocessing` does not start without them.
const SHARED_MEMORY: &str = "/dev/shm";
/// Variables that may name private places outside the home directory.
const PRIVATE_VARIABLES: [&str; 5] = [
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
];
/// Tools that do not start without a cache to write to: the variable that moves it, and its usual place in the home.
const CACHES: [(&str, &str); 3] = [
    ("UV_CACHE_DIR", ".cache/uv"),
    ("npm_config_cache", ".npm"),
    ("GOCACHE", ".cache/go-build"),
];
/// How programs report `EACCES`, without the first letter where its case varies.
const DENIALS: [&str; 4] = [
    "ermission denied",
    "PermissionError",
    "EACCES",
    "os error 13",
];
const ADVICE: &str = "; it may read your home directory only where `prose.allowRead` says, \
                      and write only in its workspace and where `prose.allowWrite` says";

pub(super) struct Sandbox<'a> {
    /// Given only for the agent's own process, which may use the agent's directory.
    agent: Option<&'a Agent>,
    settings: &'a Settings,
    workspace: &'a Workspace<'a>,
}

/// Whether renders here are meant to be confined, and cannot be.
pub fn is_unavailable(settings: &Settings) -> bool {
    settings.sandbox && !landlocked::is_supported()
}

fn is_in_force(settings: &Settings) -> bool {
    settings.sandbox && landlocked::is_supported()
}

/// What to add to the message of a failure, if what the process said looks as if it was denied a file.
pub(super) fn advice(settings: &Settings, said: &[&[u8]]) -> &'static str {
    let has_denial = |text: &&[u8]| {
        DENIALS
            .iter()
            .any(|word| memchr::memmem::find(text, word.as_bytes()).is_some())
    };
    if is_in_force(settings) && said.iter().any(has_denial) {
        ADVICE
    } else {
        ""
    }
}

impl<'a> Sandbox<'a> {
    pub fn new(
        workspace: &'a Workspace<'a>,
        agent: Option<&'a Agent>,
        settings: &'a Settings,
    ) -> Option<Self> {
        is_in_force(settings).then_some(Self {
            agent,
            settings,
            workspace,
        })
    }

    fn rules(&self) -> io::Result<&'a Rules> {
        let scratch = self.workspace.scratch;
        let Rulebook {
            for_commands,
            for_the_agent,
        } = &scratch.rulebook;
        let slot = if self.agent.is_some() {
            for_the_agent
        } else {
            for_commands
        };
        let rules = slot.get_or_init(|| Rules::new(&scratch.dir, self.agent, self.settings));
        rules
            .as_ref()
            .map_err(|error| io::Error::other(format!("it cannot be confined: {error}")))
    }

    /// Landlock binds one thread and what it starts, for good. So a thread is spent on each process.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let rules = self.rules()?;
        for (name, value) in self.variables(rules) {
            if command.get_envs().all(|(set, _)| set != name) {
                command.env(name, value);
            }
        }
        let writable = rules.writable.iter().chain([&self.workspace.dir]);
        let start = || {
            landlocked::confine(&rules.reads, writable, rules.shared_memory.as_deref())?;
            command.spawn()
        };
        std::thread::scope(|scope| {
            let confined = std::thread::Builder::new().spawn_scoped(scope, start)?;
            confined
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// We read the workspace's own files unconfined, so a link that a process left in the place of one must lead nowhere.
    pub fn cut_links(&self) {
        let places = self
            .workspace
            .dir
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        for path in places.chain([self.workspace.out().join("truth.json")]) {
            let stays_inside = || {
                path.canonicalize()
                    .is_ok_and(|real| real.starts_with(&self.workspace.dir))
            };
            if path.is_symlink() && !stays_inside() && std::fs::remove_file(&path).is_ok() {
                // The gate still finds a link here, and says so.
                let _ = std::os::unix::fs::symlink("/dev/null", &path);
            }
        }
    }

    /// Turns tools away from the places in the home directory that they would be denied.
    fn variables(&self, rules: &Rules) -> BTreeMap<&'static str, OsString> {
        let mut variables = BTreeMap::new();
        for (name, usual) in CACHES {
            let is_allowed = |cache: PathBuf| {
                self.settings
                    .reach
                    .write
                    .iter()
                    .any(|path| cache.starts_with(path))
            };
            if !self.settings.home(usual).is_some_and(is_allowed) {
                variables.insert(name, self.workspace.temp().join(usual).into());
            }
        }
        variables.extend(
            rules
                .git_config
                .clone()
                .map(|file| ("GIT_CONFIG_GLOBAL", file.into())),
        );
        variables
    }
}

impl Rules {
    fn new(scratch: &Path, agent: Option<&Agent>, settings: &Settings) -> io::Result<Self> {
        let mut writable = settings.reach.write.clone();
        writable.iter().for_each(|path| create(path));
        if let Some(own) =
            agent.and_then(|agent| crate::render::installed::settings_dir(agent, settings))
        {
            // If this fails, the agent says so itself.
            let _ = std::fs::create_dir_all(&own);
            writable.push(own);
        }

        let mut readable = Readable::default();
        let homes: Vec<_> = settings
            .home("")
            .into_iter()
            .chain(landlocked::account_home())
            .collect();
        homes.iter().for_each(|home| readable.close(home));
        PRIVATE_VARIABLES
            .iter()
            .filter_map(|name| settings.var(name))
            .for_each(|dir| readable.close(dir.as_ref()));
        // A Python virtual environment is often called `.env`.
        let is_venv = |path: &&PathBuf| path.ends_with(".env") && path.is_dir();
        settings
            .reach
            .private
            .iter()
            .filter(|path| !is_venv(path))
            .for_each(|path| readable.close(path));
        toolchains::open(&mut readable, settings);
        let of_agent = agent
            .map(|agent| files_of(agent, settings))
            .unwrap_or_default();
        of_agent.iter().for_each(|file| readable.open(file));
        settings
            .reach
            .read
            .iter()
            .for_each(|path| readable.allow(path));
        // A render that may write in a directory must be able to read what it makes there.
        writable.iter().for_each(|path| readable.allow_whole(path));
        readable.allow_whole(scratch);

        let git_files = [".gitconfig", ".config/git/config"]
            .into_iter()
            .filter_map(|file| settings.home(file));
        let is_git_denied = git_files
            .into_iter()
            .any(|file| file.exists() && !settings.reach.allows(&file));
        let git_config = is_git_denied
            .then(|| write_git_config(scratch, settings))
            .transpose()?;
        writable.extend(DEVICES.map(PathBuf::from));
        // A rule covers all that is below its path, which must not be other renders' workspaces or what is closed.
        let holds_more = |dir: &PathBuf| {
            let mut kept_out = homes.iter().chain(&settings.reach.private);
            scratch.starts_with(dir) || kept_out.any(|path| path.starts_with(dir))
        };
        let shared_memory = Path::new(SHARED_MEMORY).canonicalize().ok();
        Ok(Self {
            shared_memory: shared_memory.filter(|dir| !holds_more(dir)),
            reads: ReadRules::new(&readable.grants())?,
            writable,
            git_config,
        })
    }
}

/// A rule can only name what exists. A name with an extension is taken for a file, unless it ends in a slash.
fn create(path: &Path) {
    if path.exists() {
        return;
    }
    let is_file =
        path.extension().is_some() && !path.as_os_str().as_encoded_bytes().ends_with(b"/");
    // A path that we cannot make, a render could not make either.
    let _ = std::fs::create_dir_all(if is_file {
        path.parent().unwrap_or(path)
    } else {
        path
    });
    if is_file {
        let _ = std::fs::File::create_new(path);
    }
}

/// The files outside its directory that the agent starts from: those that the user's own settings name for it.
fn files_of(agent: &Agent, settings: &Settings) -> Vec<PathBuf> {
    let words = match agent {
        Agent::Command(line) => shlex::split(line).unwrap_or_default(),
        Agent::Claude => [&settings.agent_args[..], &["~/.claude.json".to_owned()]].concat(),
        Agent::Codex => settings.agent_args.clone(),
        Agent::OpenAi | Agent::Anthropic => Vec::new(),
    };
    let home = settings.home("");
    let file = |word: &String| {
        let value = word
            .rsplit('=')
            .next()?
            .replace("${HOME}/", "~/")
            .replace("$HOME/", "~/");
        reach::absolute(&value, home.as_deref()).filter(|path| path.is_file())
    };
    words.iter().filter_map(file).collect()
}

fn write_git_config(scratch: &Path, settings: &Settings) -> io::Result<PathBuf> {
    let mut text = String::new();
    for (key, value) in &settings.reach.git_settings {
        let (section, name) = key.split_once('.').unwrap_or_default();
        let quoted = value
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n");
        text += &format!("[{section}]\n{name} = \"{quoted}\"\n");
    }
    let mut file = tempfile::Builder::new()
        .prefix("gitconfig")
        .tempfile_in(scratch)?;
    io::Write::write_all(&mut file, text.as_bytes())?;
    Ok(file.into_temp_path().keep()?)
}
