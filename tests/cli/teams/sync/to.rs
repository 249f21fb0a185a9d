//! `--sync --to BRANCH`, where `main` is protected.

use serde_json::{Value, json};

use super::{DEPTHS, protect, push_file, server};
use crate::room::{Output, Room};

/// Runs in a fresh clone, whose own branch and files must stay as they are.
fn job(server: &Room, depth: &[&str], args: &str) -> Output {
    let runner = server.clone_to("runner", depth);
    let output = runner.prose(&format!("{args} --sync --to state"));
    assert_eq!(
        [runner.head(), runner.git(&["status", "--porcelain"])],
        [server.head(), String::new()]
    );
    std::fs::remove_dir_all(&runner.dir).unwrap();
    output
}

fn published(server: &Room) -> Value {
    serde_json::from_str(&server.git(&[
        "show",
        &format!("state:{}", server.state("free", "published/truth.json")),
    ]))
    .unwrap()
}

#[test]
fn the_branch_can_live_on_as_the_home_of_the_state() {
    for (depth, pass) in DEPTHS.into_iter().zip(["reconcile --claim", "reconcile"]) {
        let server = server();
        protect(&server);
        job(&server, depth, pass).ok().ran(&["paid", "free"]);
        let tip = server.git(&["rev-parse", "state"]);
        push_file(&server, "notes", "nothing reads this");
        job(&server, depth, pass).ok().ran(&[]);
        assert_eq!(server.git(&["rev-parse", "state"]), tip);
        push_file(&server, "data.json", r#"{"n": 3}"#);
        job(&server, depth, "trigger inbox --data 1")
            .ok()
            .ran(&["paid", "free", "inbox"]);
        assert_eq!(
            (published(&server), server.truth("free")),
            (json!({"n": 3}), json!({"n": 1}))
        );
        server.clone_to("reader", &["-b", "state"]).assert_sound();
    }
}

#[test]
fn the_branch_can_be_merged_squashed_and_deleted() {
    let squash = "git merge -q --squash origin/state && git commit -qm Squash && git push -q";
    let merge = "git merge -q --no-ff --no-edit origin/state && git push -q";
    for (depth, land) in [
        (DEPTHS[1], merge),
        (DEPTHS[0], squash),
        (DEPTHS[1], squash),
        (DEPTHS[1], &format!("{squash} origin main :state")),
    ] {
        let server = server();
        protect(&server);
        let maintainer = server
            .clone_to("maintainer", &[])
            .with_env("MAINTAINER", "1");
        for n in [3, 4] {
            push_file(&server, "data.json", &json!({"n": n}).to_string());
            job(&server, depth, "reconcile").ok().ran(&["paid", "free"]);
            maintainer
                .sh(&format!("git pull -q --prune && {land}"))
                .ok();
            job(&server, depth, "reconcile").ok().ran(&[]);
            assert_eq!(server.truth("free"), json!({"n": n}));
        }
        assert_eq!(server.statuses("paid"), "rendered rendered rendered");
        maintainer.assert_quiet();
        maintainer.assert_sound();
    }
}

#[test]
fn two_runners_may_start_the_branch_at_once() {
    let server = server();
    let slow = server.clone_to("slow", DEPTHS[1]);
    let sync = slow.start_stalled("reconcile --sync --to state", "paid");
    job(&server, DEPTHS[1], "trigger inbox --data 1 --queue").ok();
    slow.release();
    sync.wait().ok().ran(&["paid", "free", "inbox"]);
    assert_eq!(published(&server), json!({"n": 2}));
}

#[test]
fn the_users_commits_stay_off_the_branch() {
    let server = server();
    let clone = server.clone_to("clone", &[]);
    clone.commit_file("data.json", r#"{"n": "private"}"#);
    clone.prose("reconcile --sync --to state").ok();
    assert_eq!(published(&server), json!({"n": 2}));
    assert_ne!(
        server.try_git(&["cat-file", "-e", &clone.head()]).code,
        Some(0)
    );
}
