//! Opens the programs on `PATH` that lie in a closed place, with what they need in order to run.
//!
//! Many tools keep a login beside their `bin`. So parts are opened by name, and never a tool's whole directory.

use std::path::{Path, PathBuf};

use super::readable::Readable;
use crate::host::settings::Settings;
use crate::render::installed::is_executable;
use crate::render::secrets::holds_a_credential;

/// The system's packages do not link into a user's files, and these hold thousands of links.
const SYSTEM_DIRS: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];
/// What an installation has beside its `bin`: those of Unix, then of Python, conda, Java and Ruby.
const PARTS: &str = "bin sbin lib lib32 lib64 libexec include share pyvenv.cfg conda-meta ssl/cacert.pem ssl/certs \
                     release conf jmods gems specifications extensions";
/// Go's own installation, which is known by the first of these.
const PARTS_OF_GO: &str = "go.env VERSION pkg src";
/// What a version manager, such as pyenv, rbenv, asdf or mise, has beside its `shims`.
const PARTS_OF_A_MANAGER: &str =
    "bin lib libexec plugins installs versions version pyenv.d rbenv.d nodenv.d";
/// The settings of an installation.
const SETTINGS: &str = "pip.conf etc/npmrc";

/// A place where toolchains keep what their programs load.
struct Store {
    /// The variable that moves it.
    variable: &'static str,
    /// Where it usually is, in the home directory.
    usual: &'static str,
    parts: &'static str,
    /// Files that are opened unless they hold a credential.
    settings: &'static str,
    /// Files that are closed wherever the store is.
    credentials: &'static str,
}

const STORES: [Store; 6] = [
    Store {
        variable: "CARGO_HOME",
        usual: ".cargo",
        parts: "bin registry git",
        settings: "config.toml config",
        credentials: "credentials.toml credentials",
    },
    Store {
        variable: "RUSTUP_HOME",
        usual: ".rustup",
        parts: "toolchains settings.toml",
        settings: "",
        credentials: "",
    },
    Store {
        variable: "PYENV_ROOT",
        usual: ".pyenv",
        parts: PARTS_OF_A_MANAGER,
        settings: "",
        credentials: "",
    },
    Store {
        variable: "XDG_DATA_HOME",
        usual: ".local/share",
        parts: "uv/python uv/tools pipx/shared",
        settings: "",
        credentials: "uv/credentials",
    },
    Store {
        variable: "XDG_CONFIG_HOME",
        usual: ".config",
        parts: "git/ignore git/attributes",
        settings: "git/config uv/uv.toml uv/.python-version pip/pip.conf mise/config.toml go/env",
        credentials: "",
    },
    Store {
        variable: "HOME",
        usual: "",
        parts: ".local/lib .volta/tools .cache/node/corepack go/pkg/mod .python-version .tool-versions",
        // cargo reads git's settings by itself, and stops if it is denied them.
        settings: ".npmrc .gitconfig",
        credentials: "",
    },
];

pub(super) fn open(readable: &mut Readable, settings: &Settings) {
    for store in &STORES {
        for dir in settings
            .var(store.variable)
            .map(PathBuf::from)
            .into_iter()
            .chain(settings.home(store.usual))
        {
            store
                .parts
                .split_whitespace()
                .for_each(|part| readable.open(&dir.join(part)));
            store
                .credentials
                .split_whitespace()
                .for_each(|file| close_if_there(readable, &dir.join(file)));
            for file in store.settings.split_whitespace().map(|file| dir.join(file)) {
                if std::fs::read_to_string(&file).is_ok_and(|text| !holds_a_credential(&text)) {
                    readable.open(&file);
                }
            }
        }
    }
    let path = settings.env.get("PATH").cloned().unwrap_or_default();
    let mut seen = foldhash::HashSet::default();
    for dir in std::env::split_paths(&path).filter(|dir| dir.is_absolute()) {
        let Ok(dir) = dir.canonicalize() else {
            continue;
        };
        if SYSTEM_DIRS.iter().any(|system| dir == Path::new(system)) || !seen.insert(dir.clone()) {
            continue;
        }
        readable.open(&dir);
        open_installation(readable, &dir);
        let is_open = readable.is_open(&dir);
        for entry in dir.read_dir().into_iter().flatten().flatten() {
            if !is_open || entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                open_program(readable, &entry.path());
            }
        }
    }
    for name in [
        "SSL_CERT_FILE",
        "SSL_CERT_DIR",
        "CURL_CA_BUNDLE",
        "REQUESTS_CA_BUNDLE",
        "NODE_EXTRA_CA_CERTS",
        "TZDIR",
    ] {
        settings
            .var(name)
            .iter()
            .for_each(|path| readable.open(path.as_ref()));
    }
}

fn close_if_there(readable: &mut Readable, path: &Path) {
    if path.exists() {
        readable.close(path);
    }
}

/// Follows a link on `PATH`, as pipx, uv, npm and Claude Code's installer make them.
fn open_program(readable: &mut Readable, link: &Path) {
    let Ok(program) = link.canonicalize() else {
        return;
    };
    if readable.is_open(&program) || !is_executable(&program) {
        return;
    }
    readable.open(&program);
    program
        .parent()
        .into_iter()
        .for_each(|dir| open_installation(readable, dir));
}

/// Opens what goes with a directory of programs.
fn open_installation(readable: &mut Readable, dir: &Path) {
    if let Some(packages) = dir
        .ancestors()
        .filter(|above| above.ends_with("node_modules"))
        .last()
    {
        return readable.open(packages);
    }
    let Some(prefix) = dir.parent() else { return };
    if dir.ends_with("shims") {
        open_parts(readable, prefix, PARTS_OF_A_MANAGER);
    } else if dir.ends_with("bin") || dir.ends_with("sbin") {
        open_prefix(readable, prefix);
        // A virtual environment runs the Python that it was made from.
        let config = std::fs::read_to_string(prefix.join("pyvenv.cfg")).unwrap_or_default();
        let base = config.lines().find_map(|line| line.strip_prefix("home = "));
        base.and_then(|bin| Path::new(bin).parent())
            .into_iter()
            .for_each(|base| open_prefix(readable, base));
    }
}

fn open_prefix(readable: &mut Readable, prefix: &Path) {
    if readable.is_open(prefix) {
        return;
    }
    // `~/.local/share` holds the data of every application, and `~/share` or `~/conf` may hold anything.
    let is_shared = prefix.ends_with(".local") || readable.is_closed_itself(prefix);
    open_parts(
        readable,
        prefix,
        if is_shared {
            "bin lib libexec include"
        } else {
            PARTS
        },
    );
    if prefix.join("go.env").is_file() {
        open_parts(readable, prefix, PARTS_OF_GO);
    }
    for file in SETTINGS.split_whitespace() {
        if std::fs::read_to_string(prefix.join(file)).is_ok_and(|text| !holds_a_credential(&text)) {
            open_parts(readable, prefix, file);
        }
    }
}

/// A link is not followed, since a project whose `bin` is on `PATH` may have been given one by anybody.
fn open_parts(readable: &mut Readable, prefix: &Path, parts: &str) {
    let Ok(prefix) = prefix.canonicalize() else {
        return;
    };
    for part in parts.split_whitespace().map(|part| prefix.join(part)) {
        if part.canonicalize().is_ok_and(|real| real == part) {
            readable.open(&part);
        }
    }
}
