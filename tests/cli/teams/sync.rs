//! `--sync` against a bare repository, from full clones and from the shallow ones that CI makes.

mod claims;
mod http;
mod to;

use serde_json::json;

use crate::git::crashes::{due, kill_at_each_step};
use crate::room::Room;

const DEPTHS: [&[&str]; 2] = [&[], &["--depth=1"]];

/// A server on which `paid` is due, `free` reads it, and `inbox` waits for an event.
fn server() -> Room {
    let room = due();
    room.node("inbox")
        .gateway()
        .render(r#"echo "{\"events\": $(cat "$PROSE_EVENTS")}""#);
    room.commit();
    let server = room.clone_to("server", &["--bare"]);
    server.git(&["config", "receive.denyNonFastForwards", "true"]);
    server
}

fn set_hook(server: &Room, name: &str, script: &str) {
    server.write(&format!("hooks/{name}"), format!("#!/bin/sh\n{script}\n"));
    server.sh(&format!("chmod +x hooks/{name}")).ok();
}

/// Refuses every push to `main`, as a forge does for a protected branch.
fn protect(server: &Room) {
    set_hook(
        server,
        "update",
        r#"[ $1 != refs/heads/main ] || [ -n "$MAINTAINER" ] || { echo protected; exit 1; }"#,
    );
}

/// Someone else commits a file to `main`, and returns the commit.
fn push_file(server: &Room, path: &str, content: &str) -> String {
    let other = server.clone_to("other", &[]).with_env("MAINTAINER", "1");
    other.commit_file(path, content);
    other.git(&["push", "-q"]);
    std::fs::remove_dir_all(&other.dir).unwrap();
    server.head()
}

fn events(room: &Room) -> Vec<serde_json::Value> {
    room.lines("inbox", "events.jsonl")
        .iter()
        .map(|event| event["id"].clone())
        .collect()
}

#[test]
fn a_sync_fetches_renders_and_pushes() {
    for depth in DEPTHS {
        let server = server();
        let (one, two) = (server.clone_to("one", depth), server.clone_to("two", depth));
        push_file(&server, "data.json", r#"{"n": 3}"#);
        one.write("loose", "mine");
        let output = one
            .prose("reconcile --sync --json")
            .ok()
            .ran(&["paid", "free"]);
        assert_eq!(output.json()["commit"], server.head());
        assert_eq!(server.truth("free"), json!({"n": 3}));
        assert_eq!(
            one.git(&["status", "-sb"]),
            "## main...origin/main\n?? loose"
        );
        two.prose("reconcile --sync").ok().ran(&[]);
        assert_eq!(two.head(), server.head());
        two.assert_sound();
    }
}

#[test]
fn the_users_commits_are_never_pushed() {
    let amend = "git prose reconcile && echo mine >notes && git add notes && git commit -q --amend --no-edit";
    for commit in ["git commit -q --allow-empty -m Mine", amend] {
        let server = server();
        let (clone, there) = (server.clone_to("clone", &[]), server.head());
        clone.sh(commit).ok();
        let mine = clone.head();
        clone
            .prose("reconcile --sync")
            .exits(3)
            .ran(&[])
            .says("1 commit of your own");
        clone
            .prose("trigger inbox --data 1 --id a --sync")
            .exits(3)
            .ran(&[])
            .says("is kept here");
        assert_eq!([clone.head(), server.head()], [mine, there]);
        clone.git(&["push", "-q"]);
        clone.prose("reconcile --sync").ok();
        assert_eq!(events(&server), ["a"]);
    }
}

#[test]
fn a_commit_made_in_mid_render_is_not_pushed() {
    let server = server();
    let (clone, there) = (server.clone_to("clone", &[]), server.head());
    let sync = clone.start_stalled("reconcile --sync", "paid");
    clone.commit_file("notes", "mine");
    clone.release();
    sync.wait().exits(3).says("1 commit of your own");
    assert_eq!(server.head(), there);
}

#[test]
fn queued_events_of_two_clones_are_all_carried_along() {
    for depth in DEPTHS {
        let server = server();
        let (one, two) = (server.clone_to("one", depth), server.clone_to("two", depth));
        one.prose("trigger inbox --data 1 --id a --queue")
            .ok()
            .ran(&[]);
        two.prose("trigger inbox --data 2 --id b --queue --sync")
            .ok()
            .ran(&[]);
        one.prose("reconcile --sync")
            .ok()
            .ran(&["paid", "free", "inbox"]);
        assert_eq!(server.last_receipt("inbox")["consumed"], json!(["b", "a"]));
        two.prose("trigger inbox --data 1 --id a --sync --json")
            .ok()
            .ran(&[])
            .outcome("inbox", "skipped");
        server.assert_sound();
    }
}

#[test]
fn a_rejected_push_pays_for_nothing_again() {
    for depth in DEPTHS {
        let server = server();
        let clone = server.clone_to("clone", depth);
        let sync = clone.start_stalled("reconcile --sync", "paid");
        let theirs = push_file(&server, "notes", "theirs");
        clone.release();
        sync.wait().ok().ran(&["paid", "free"]);
        server.git(&["merge-base", "--is-ancestor", &theirs, "main"]);
        assert_eq!(
            (server.truth("free"), clone.head()),
            (json!({"n": 2}), server.head())
        );
        clone.assert_sound();
    }
}

#[test]
fn two_clones_that_rendered_one_node_are_joined() {
    for depth in DEPTHS {
        let server = server();
        let (one, two) = (server.clone_to("one", depth), server.clone_to("two", depth));
        one.prose("trigger inbox --data 1 --id a").ok();
        server.advance("1m");
        two.prose("trigger inbox --data 2 --id b --sync").ok();
        one.prose("reconcile --sync").ok().ran(&["inbox"]);
        assert_eq!(
            server.statuses("paid"),
            "rendered rendered rendered skipped"
        );
        server.assert_quiet();
        server.assert_sound();
    }
}

#[test]
fn what_a_branch_refuses_is_left_for_the_next_runner() {
    for flags in ["--sync", "--sync --claim"] {
        let server = server();
        protect(&server);
        let run = |name| {
            server
                .clone_to(name, &["--depth=1"])
                .prose(&format!("reconcile {flags} --json"))
        };
        assert!(
            run("one")
                .exits(1)
                .says("protected")
                .says("--to BRANCH")
                .renders
                .contains(&"paid".to_owned())
        );
        assert!(
            !run("two")
                .exits(1)
                .outcome("paid", "restored")
                .renders
                .contains(&"paid".to_owned())
        );
        server.remove("hooks/update");
        server.git(&["gc", "-q", "--prune=now"]);
        run("three").ok().ran(&["free"]).outcome("paid", "restored");
        assert_eq!(server.truth("free"), json!({"n": 2}));
    }
}

#[test]
fn a_remote_that_refuses_every_ref_is_found_out_before_paying() {
    for flags in ["--sync", "--sync --to bot", "--sync --claim"] {
        let server = server();
        set_hook(&server, "pre-receive", "echo archived; exit 1");
        server
            .clone_to("runner", &["--depth=1"])
            .prose(&format!("reconcile {flags}"))
            .exits(1)
            .ran(&[])
            .says("archived");
    }
}

#[test]
fn an_agent_is_not_asked_about_a_contract_if_the_remote_refuses_every_ref() {
    let room = Room::new();
    room.node("feed")
        .maintains("Immaterial: the time at which it was seen.")
        .by_agent();
    room.commit();
    let server = room.clone_to("server", &["--bare"]);
    set_hook(&server, "pre-receive", "exit 1");
    let runner = server.clone_to(
        "runner",
        &["-c", "prose.compile=agent", "-c", "prose.promote=all"],
    );
    runner.agent("exit 1");
    runner.prose("reconcile --sync").exits(1).ran(&[]);
    assert!(
        runner
            .prose("reconcile")
            .renders
            .contains(&"@forme".to_owned())
    );
}

#[test]
fn a_probe_leaves_no_ref_and_a_remote_that_takes_only_its_branch_works() {
    for hook in [":", "[ $1 = refs/heads/main ]"] {
        let server = server();
        set_hook(&server, "update", hook);
        let runner = server.clone_to("runner", &["--depth=1"]);
        runner.prose("reconcile --sync").ok().ran(&["paid", "free"]);
        push_file(&server, "data.json", r#"{"n": 3}"#);
        runner.prose("reconcile --sync").ok().ran(&["paid", "free"]);
        assert_eq!(
            (server.truth("free"), runner.head()),
            (json!({"n": 3}), server.head())
        );
        assert_eq!(
            server.git(&["for-each-ref", "--format=%(refname)"]),
            "refs/heads/main"
        );
        let empty = server.git(&["log", "--oneline", "--grep=takes pushes"]);
        assert_eq!(empty.lines().count(), usize::from(hook != ":"));
    }
}

#[test]
fn a_poll_that_is_known_to_be_free_sends_no_probe() {
    let room = Room::new();
    room.node("poll")
        .continuity("every 1h")
        .runtime("record", "changes")
        .render("echo {}");
    room.commit();
    room.pass(&["poll"]);
    let server = room.clone_to("server", &["--bare"]);
    set_hook(&server, "pre-receive", "exit 1");
    room.advance("1h");
    server
        .clone_to("runner", &[])
        .prose("reconcile --sync")
        .ok()
        .ran(&["poll"]);
}

#[test]
fn lfs_content_goes_with_every_push() {
    if Room::new().try_git(&["lfs", "version"]).code != Some(0) {
        return eprintln!("skipped: git-lfs is not installed");
    }
    for (flags, branch, is_refused_first) in [
        ("", "main", false),
        ("--claim", "main", false),
        ("--to bot", "bot", false),
        ("", "main", true),
    ] {
        let room = Room::new();
        room.git(&["lfs", "install", "--skip-repo"]);
        room.node("table")
            .runtime("publish", "out.csv")
            .render(&format!("{}; echo 1,2 >out.csv", crate::git::crashes::PAY));
        room.commit_file(".gitattributes", "*.csv filter=lfs -text\n");
        let server = room.clone_to("server", &["--bare"]);
        if is_refused_first {
            protect(&server);
            server
                .clone_to("first", &[])
                .prose("reconcile --sync")
                .exits(1)
                .says("kept there");
            server.remove("hooks/update");
        }
        server
            .clone_to("runner", &["--depth=1"])
            .prose(&format!("reconcile --sync {flags}"))
            .ok();
        assert_eq!(server.renders(), ["table"]);
        assert!(
            server
                .git(&["show", &format!("{branch}:out.csv")])
                .contains("oid sha256:")
        );
        assert_eq!(
            server.clone_to("reader", &["-b", branch]).read("out.csv"),
            "1,2\n"
        );
    }
}

#[test]
fn a_kept_render_whose_lfs_content_is_gone_is_rendered_again() {
    let room = Room::new();
    if room.try_git(&["lfs", "install", "--skip-repo"]).code != Some(0) {
        return eprintln!("skipped: git-lfs is not installed");
    }
    room.node("table")
        .runtime("publish", "out.csv")
        .render(&format!("{}; echo 1,2 >out.csv", crate::git::crashes::PAY));
    room.commit_file(".gitattributes", "*.csv filter=lfs -text\n");
    room.pass(&["table"]);
    room.sh("git reset -q --hard HEAD~ && rm -r .git/lfs/objects/*")
        .ok();
    room.pass(&["table"]);
    assert_eq!(room.read("out.csv"), "1,2\n");
}

#[test]
fn a_remote_that_is_down_loses_no_event() {
    let server = server();
    let clone = server.clone_to("clone", &[]);
    clone.sh("mv ../server ../away").ok();
    clone
        .prose("trigger inbox --data 1 --id a --sync")
        .exits(1)
        .ran(&[])
        .says("cannot reach `origin`");
    clone
        .prose("reconcile --sync")
        .exits(1)
        .ran(&[])
        .says("cannot reach `origin`");
    clone.sh("mv ../away ../server").ok();
    clone
        .prose("reconcile --sync")
        .ok()
        .ran(&["paid", "free", "inbox"]);
    assert_eq!(events(&server), ["a"]);
}

#[test]
fn a_remote_that_goes_down_in_mid_render_costs_nothing() {
    let server = server();
    let clone = server.clone_to("clone", &[]);
    let sync = clone.start_stalled("reconcile --sync", "paid");
    clone.sh("mv ../server ../away").ok();
    clone.release();
    sync.wait().exits(1).says("cannot reach `origin`");
    clone.sh("mv ../away ../server").ok();
    clone.prose("reconcile --sync").ok().ran(&[]);
    assert_eq!(server.truth("free"), json!({"n": 2}));
}

#[test]
fn a_sync_is_not_handed_to_a_pass_that_would_not_push() {
    let server = server();
    let clone = server.clone_to("clone", &[]);
    let plain = clone.start_stalled("reconcile", "paid");
    let syncs = [
        clone.start("reconcile --sync"),
        clone.start("reconcile --sync"),
    ];
    // One of them waits, and the other hands over to it.
    clone.wait_until("a mark", || {
        clone.sh("ls .git/prose/*/marks/*").code == Some(0)
    });
    clone.release();
    syncs
        .into_iter()
        .chain([plain])
        .for_each(|running| drop(running.wait().ok()));
    assert_eq!(server.truth("free"), json!({"n": 2}));
}

#[test]
fn a_kill_at_any_step_of_a_replay_loses_nothing() {
    let prepare = || {
        let server = server();
        let clone = server.clone_to("clone", &[]);
        clone.prose("trigger inbox --data 1 --id a").ok();
        push_file(&server, "notes", "theirs");
        clone
    };
    kill_at_each_step(prepare, "reconcile --sync -q", |clone| {
        clone.prose("reconcile --sync").ok().ran(&[]);
        assert_eq!(events(&clone.beside("server")), ["a"]);
        assert_eq!(
            [clone.read("notes"), clone.git(&["status", "--porcelain"])],
            ["theirs", ""]
        );
    });
}

#[test]
fn a_ci_job_fails_without_an_agent_but_not_at_a_cap() {
    let room = Room::new();
    room.commit_file("notes.md", "tea");
    for name in ["first", "second"] {
        room.node(name).requires("`notes.md`").by_agent();
    }
    room.commit();
    let server = room.clone_to("server", &["--bare"]);
    let job = server.clone_to("job", &["--depth=1"]);
    let step = include_str!("../../../examples/ci/kubernetes.yml")
        .lines()
        .find(|line| line.contains("git prose reconcile"))
        .unwrap();
    let (_, verdict) = step.split_once(" || ").unwrap();
    assert!(include_str!("../../../examples/ci/github.yml").contains(verdict));
    assert!(include_str!("../../../examples/ci/gitlab.yml").contains(verdict));
    job.sh(step).exits(1).says("no agent is set");
    job.agent("echo {} > \"$PROSE_OUT/truth.json\"");
    job.set_env("OPENPROSE_MAX_RENDERS", "1");
    job.sh(step).ok().says("deferred");
}
