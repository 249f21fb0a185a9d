//! What a confined process can read, and that ordinary tools still run. Without Landlock there is nothing to test.

#![cfg(target_os = "linux")]

use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{SocketAddr, UnixListener};

use crate::room::Room;

const PRIVATE: &str = "dummy-private-words";

/// A room whose home directory is closed, as a user's is.
fn closed() -> Option<Room> {
    let room = Room::new();
    room.git(&["config", "--global", "--unset", "prose.allowWrite"]);
    room.write(".gitignore", ".env\n");
    job(&room, "echo {}");
    (room.prose("preflight --json").json()["confined"] == true).then_some(room)
}

fn job(room: &Room, script: &str) {
    room.write("job.sh", script);
    room.node("job")
        .runtime("command", "exec sh job.sh")
        .by_agent();
    room.commit();
}

/// What a render prints that runs these lines.
fn printed(room: &Room, lines: &str) -> String {
    job(
        room,
        &format!("{{\n{lines}\n}} >\"$PROSE_OUT/printed.txt\" 2>&1\necho {{}}"),
    );
    room.prose("trigger job").ok();
    room.read(&room.state("job", "published/printed.txt"))
}

/// Those of the paths that a render can read.
fn readable(room: &Room, paths: &[&str]) -> Vec<String> {
    let tries = paths
        .iter()
        .map(|path| format!("if cat {path} >/dev/null 2>&1; then echo '{path}'; fi\n"));
    printed(room, &tries.collect::<String>())
        .lines()
        .map(str::to_owned)
        .collect()
}

fn program(room: &Room, path: &str, script: &str) {
    room.write_home(path, &format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(room.home(path), PermissionsExt::from_mode(0o755)).unwrap();
}

fn add_to_path(room: &Room, dirs: &[&str]) {
    let added: String = dirs
        .iter()
        .map(|dir| format!("{}:", room.home(dir).display()))
        .collect();
    room.set_env(
        "PATH",
        &(added + room.sh("printf %s \"$PATH\"").stdout.as_str()),
    );
}

#[test]
fn the_home_the_env_file_and_the_git_directory_are_closed_wherever_the_repository_is() {
    let Some(outside) = closed() else { return };
    outside.write_home(".ssh/id", PRIVATE);
    outside.write(".env", "A=1\n");
    outside.git(&["worktree", "add", "-q", "../linked"]);
    let inside = outside.clone_to("home/code/inside", &[]);
    for (room, main) in [
        (&outside, &outside),
        (&inside, &inside),
        (&outside.beside("linked"), &outside),
    ] {
        room.write(".env", "A=1\n");
        let [env, main_env, config] = [
            room.dir.join(".env"),
            main.dir.join(".env"),
            main.dir.join(".git/config"),
        ]
        .map(|path| path.display().to_string());
        let pass = "/proc/$PPID/environ";
        assert_eq!(
            readable(
                room,
                &["~/.ssh/id", &env, &main_env, &config, pass, "/etc/passwd"]
            ),
            ["/etc/passwd"]
        );
        assert!(printed(room, "ls ~").contains("Permission denied"));
    }
}

#[test]
fn a_link_opens_nothing() {
    let Some(room) = closed() else { return };
    room.write_home(".ssh/id", PRIVATE);
    symlink(room.home(".ssh"), room.dir.join("../shortcut")).unwrap();
    let shortcut = format!("{}/../shortcut/id", room.dir.display());
    assert!(
        !printed(
            &room,
            &format!("cat {shortcut}; ln ~/.ssh/id hard; cat hard")
        )
        .contains(PRIVATE)
    );
    job(&room, "ln -s ~/.ssh/id \"$PROSE_OUT/key\"; echo {}");
    room.prose("reconcile").exits(1).says("not a plain file");
    std::fs::create_dir(room.dir.join("skills")).unwrap();
    symlink(room.home(".ssh"), room.dir.join("skills/keys")).unwrap();
    room.node("job")
        .section("Skills", "- `keys`")
        .runtime("command", "echo {}")
        .by_agent();
    room.commit();
    room.prose("reconcile")
        .says("the skill keys is not installed");
}

#[test]
fn a_denied_read_names_the_setting_that_allows_it() {
    let Some(room) = closed() else { return };
    room.write_home("data/in.json", "{}");
    room.write_home("other.json", "{}");
    room.node("checked")
        .runtime("check", "cat ~/data/in.json")
        .runtime("command", "echo {}")
        .by_agent();
    job(&room, "cat ~/data/in.json");
    let output = room.prose("reconcile --json").exits(1);
    for node in ["job", "checked"] {
        assert!(
            output.row(node)["reason"]
                .as_str()
                .unwrap()
                .contains("`prose.allowRead`"),
            "{output}"
        );
    }
    room.git(&["config", "prose.allowRead", "~/data"]);
    room.prose("reconcile --retry").ok();
    assert_eq!(
        readable(&room, &["~/data/in.json", "~/other.json"]),
        ["~/data/in.json"]
    );
}

#[test]
fn to_open_the_home_leaves_the_secrets_of_a_repository_in_it_closed() {
    let Some(room) = closed() else { return };
    let room = room.clone_to("home/code", &[]);
    room.write(".env", "A=1\n");
    room.git(&["config", "prose.allowRead", "~/"]);
    assert_eq!(
        readable(
            &room,
            &["~/code/.env", "~/code/.git/config", "~/code/job.sh"]
        ),
        ["~/code/job.sh"]
    );
}

#[test]
fn toolchains_on_path_are_open_less_their_credentials() {
    let Some(room) = closed() else { return };
    let open = [
        "~/.rustup/toolchains/stable/lib/std",
        "~/.cargo/registry/index",
        "~/.cargo/config.toml",
        "~/.nvm/versions/node/v22/lib/node_modules/npm/cli.js",
        "~/.rbenv/versions/3/lib/ruby",
        "~/project/.venv/lib/site.py",
        "~/pythons/3/lib/os.py",
        "~/apps/linter/lib/rules",
    ];
    let shut = [
        "~/.cargo/credentials.toml",
        "~/.npmrc",
        "~/.docker/config.json",
        "~/.local/share/keyrings/login",
        "~/.local/share/uv/credentials/credentials.toml",
        "~/project/.env",
        "~/notes.txt",
    ];
    for path in open.iter().chain(&shut) {
        room.write_home(&path[2..], "jobs = 1\n");
    }
    room.write_home(".npmrc", "//registry.example.invalid/:_authToken=dummy\n");
    room.write_home(
        "project/.venv/pyvenv.cfg",
        &format!("home = {}\n", room.home("pythons/3/bin").display()),
    );
    let dirs = [
        ".cargo/bin",
        ".nvm/versions/node/v22/bin",
        ".rbenv/shims",
        "project/.venv/bin",
        ".docker/bin",
        ".local/bin",
        "",
    ];
    for dir in dirs.iter().chain(&["apps/linter/bin"]) {
        program(&room, &format!("./{dir}/tool"), "echo ran");
    }
    symlink(
        room.home("apps/linter/bin/tool"),
        room.home(".local/bin/linter"),
    )
    .unwrap();
    symlink(room.home("notes.txt"), room.home(".local/bin/notes")).unwrap();
    add_to_path(&room, &dirs);
    assert_eq!(readable(&room, &[&open[..], &shut].concat()), open);
    assert_eq!(printed(&room, "tool; linter; ~/tool"), "ran\nran\nran\n");
}

#[test]
fn git_runs_as_the_user_without_their_other_settings() {
    let Some(room) = closed() else { return };
    room.git(&["config", "--global", "github.token", PRIVATE]);
    room.write_home(".config/git/ignore", "*.log\n");
    let lines = "git init -q && git add . && git commit -qm first && git log --format=%an; git config github.token";
    assert_eq!(readable(&room, &["~/.gitconfig"]), [""; 0]);
    assert_eq!(printed(&room, lines), "Test\n");
}

#[test]
fn only_the_agent_reads_its_own_directory() {
    let Some(room) = closed() else { return };
    room.write_home(".codex/auth.json", "{}");
    room.write_home(".claude/.credentials.json", "{}");
    room.tool(
        "codex",
        "cat ~/.codex/auth.json >\"$PROSE_OUT/truth.json\" && ! cat ~/.claude/.credentials.json",
    );
    room.git(&["config", "prose.agent", "codex"]);
    room.node("thinker")
        .runtime("check", "! cat ~/.codex/auth.json")
        .by_agent();
    assert_eq!(readable(&room, &["~/.codex/auth.json"]), [""; 0]);
    room.prose("reconcile").ok();
    assert_eq!(room.statuses("thinker"), "rendered");
}

#[test]
fn an_agent_command_reads_the_script_that_it_names_and_no_more() {
    let Some(room) = closed() else { return };
    room.write_home("notes.txt", PRIVATE);
    room.write_home(
        "agent.sh",
        "! cat ~/notes.txt && echo {} >\"$PROSE_OUT/truth.json\"",
    );
    room.git(&["config", "prose.agentCommand", "sh \"$HOME/agent.sh\""]);
    room.node("thinker").by_agent();
    room.commit();
    room.prose("reconcile").ok();
}

#[test]
fn allow_write_may_name_what_does_not_exist_yet() {
    let Some(room) = closed() else { return };
    room.git(&["config", "--add", "prose.allowWrite", "~/.cache/tool"]);
    room.git(&["config", "--add", "prose.allowWrite", "~/logs/job.log"]);
    let lines = "mkdir -p ~/.cache/tool/a && echo kept >~/.cache/tool/a/b && cat ~/.cache/tool/a/b >>~/logs/job.log";
    assert_eq!(printed(&room, lines), "");
    assert_eq!(room.read_home("logs/job.log"), "kept\n");
}

#[test]
fn the_files_of_posix_semaphores_can_be_made_unless_workspaces_lie_among_them() {
    let Some(room) = closed() else { return };
    let make = "s=$(mktemp /dev/shm/sem.XXXXXX) && echo 1 >$s && ln $s $s.2 && rm $s $s.2";
    assert_eq!(printed(&room, make), "");
    let workspaces = tempfile::tempdir_in("/dev/shm").unwrap();
    room.set_env("TMPDIR", workspaces.path().to_str().unwrap());
    assert!(printed(&room, "touch $PROSE_OUT/../../other").contains("denied"));
}

#[test]
fn a_render_reaches_no_other_process_by_signal_or_abstract_socket() {
    let Some(room) = closed() else { return };
    let release = room.sh("uname -r").stdout;
    let version: Vec<u32> = release
        .split(['.', '-'])
        .take(2)
        .filter_map(|part| part.parse().ok())
        .collect();
    if version < vec![6, 12] {
        return;
    }
    let signals = "kill -0 $PPID 2>/dev/null && echo pass; sleep 9 & kill $! && echo child";
    assert_eq!(printed(&room, signals), "child\n");
    let name = format!("git-prose-test-{}", std::process::id());
    let _listener =
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let connect = format!(
        r#"perl -MSocket -e 'socket(S, AF_UNIX, SOCK_STREAM, 0); print connect(S, pack("S", AF_UNIX) . "\0{name}") ? "in" : "out"'"#
    );
    assert_eq!(room.sh(&connect).stdout, "in");
    assert_eq!(printed(&room, &connect), "out");
}
