//! Living beside the user's work, and with state that was damaged.

use serde_json::json;

use crate::room::{Room, snapshot};

/// `copy` and its subscriber have rendered, and are due again.
fn due_in(room: Room) -> Room {
    room.node("copy")
        .requires("`data.json`: the data")
        .render("cat data.json");
    room.node("reader")
        .requires("`copy`: the data")
        .render("input copy");
    room.node("other")
        .requires("`data.json`: the data")
        .render("cat data.json");
    room.commit_file("data.json", r#"{"n": 1}"#);
    room.pass(ALL);
    room.commit_file("data.json", r#"{"n": 2}"#);
    room
}

const ALL: &[&str] = &["copy", "reader", "other"];

#[test]
fn staged_unstaged_and_untracked_work_is_left_as_it_was() {
    let room = due_in(Room::new());
    room.sh("echo 1 >staged; git add staged; echo 2 >>staged; echo x >data.json; echo 3 >new; echo 4 >later; git add -N later").ok();
    let work = || {
        room.sh("git status --porcelain; git diff; git diff --cached; cat new")
            .ok()
            .stdout
    };
    let before = work();
    room.pass(ALL);
    assert_eq!(work(), before);
    assert_eq!(room.truth("copy"), json!({"n": 2}));
    assert!(
        room.git(&["diff", "--name-only", "HEAD^", "HEAD"])
            .lines()
            .all(|path| path.starts_with("state/"))
    );
}

#[test]
fn uncommitted_edits_to_state_hold_that_node_and_survive() {
    let room = due_in(Room::new());
    let truth = room.state("copy", "published/truth.json");
    room.write(&truth, "mine");
    room.prose("reconcile --json")
        .exits(1)
        .ran(&["other"])
        .outcome("copy", "held");
    assert_eq!(room.read(&truth), "mine");
    room.git(&["restore", &truth]);
    room.pass(&["copy", "reader"]);
}

#[test]
fn nothing_renders_where_it_could_not_be_committed() {
    let room = due_in(Room::new());
    let head = room.head();
    for (block, unblock) in [
        ("git checkout -q --detach", "git checkout -q main"),
        (
            "git config prose.branch elsewhere",
            "git config --unset prose.branch",
        ),
        ("git bisect start", "git bisect reset"),
        ("git rev-parse HEAD^ >.git/MERGE_HEAD", "rm .git/MERGE_HEAD"),
    ] {
        room.sh(block).ok();
        room.prose("reconcile").exits(3).ran(&[]);
        room.sh(unblock).ok();
    }
    assert_eq!(room.head(), head);
    room.with_env("OPENPROSE_BRANCH", "elsewhere")
        .prose("reconcile --branch main")
        .ok()
        .ran(ALL);
}

#[test]
fn a_commit_says_what_rendered_and_why() {
    let room = due_in(Room::new());
    room.git(&["config", "prose.commitSuffix", "[skip ci]"]);
    room.git(&["config", "--global", "--remove-section", "user"]);
    room.pass(ALL);
    snapshot!(
        "commit_message",
        [room.git(&["log", "-1", "--format=%an%n%B"])]
    );
}

#[test]
fn ignored_state_is_committed_all_the_same() {
    let room = Room::new();
    room.node("plain").render("echo {}");
    room.commit_file(".gitignore", "state/\n");
    room.pass(&["plain"]).says("ignored");
    room.prose("trigger plain").ok().ran(&["plain"]);
    room.clone_to("clone", &[]).assert_quiet();
    room.assert_sound();
}

#[test]
fn bare_and_sha256_repositories_work() {
    let bare = due_in(Room::init(&["--object-format=sha256"])).clone_to("bare.git", &["--bare"]);
    bare.pass(ALL);
    bare.assert_quiet();
    bare.assert_sound();
}

#[test]
fn a_damaged_ledger_holds_its_node_and_names_the_line() {
    let damages = [
        (
            r#"printf '{"v":1,"id":"bla' >>"$ledger""#,
            "receipts.jsonl:2",
        ),
        (r#"echo '<<<<<<< HEAD' >>"$ledger""#, "conflict marker"),
        (
            r#"awk '{ sub(/"fresh":0/, "\"fresh\":1") } 1' "$ledger" >new; mv new "$ledger""#,
            "edited",
        ),
        (r#"echo '{"v":2}' >>"$ledger""#, "format 2"),
        (
            r#"echo '{"n": 9}' >"${ledger%/*}/published/truth.json""#,
            "published",
        ),
    ];
    for (damage, words) in damages {
        let room = due_in(Room::new());
        room.sh(&format!(
            "ledger={}; {damage}",
            room.state("copy", "receipts.jsonl")
        ))
        .ok();
        room.commit();
        let damaged = room.head();
        room.prose("reconcile --json")
            .exits(1)
            .ran(&["other"])
            .outcome("copy", "held")
            .outcome("reader", "held")
            .says(words);
        room.prose("verify").exits(1).says(words);
        room.git(&["revert", "--no-edit", &damaged]);
        room.pass(&["copy", "reader"]);
    }
}

#[test]
fn verify_finds_a_receipt_that_was_cut_out() {
    let room = due_in(Room::new());
    room.pass(ALL);
    let ledger = room.state("copy", "receipts.jsonl");
    room.commit_file(&ledger, room.read(&ledger).split_once('\n').unwrap().1);
    let output = room
        .prose("verify --json")
        .exits(1)
        .says("chain is broken")
        .says("no ledger has");
    assert_eq!(output.json()["ok"], false);
}

#[test]
fn a_truth_that_a_formatter_touched_is_put_back() {
    let room = due_in(Room::new());
    room.pass(ALL);
    let truth = room.state("copy", "published/truth.json");
    room.commit_file(&truth, r#"{ "n": 2 }"#);
    room.pass(&[]);
    assert_eq!(room.read(&truth), "{\n  \"n\": 2\n}\n");
    room.assert_sound();
}

/// A change to this snapshot is a change of the state format, or makes every user's nodes render again.
#[test]
fn the_committed_bytes_are_an_interface() {
    let room = Room::new();
    // These commands are whole, so that the harness's scripts are in no fingerprint.
    let inbox = room.node("inbox").id("id-one").gateway().facets(&["last"]);
    inbox
        .runtime(
            "command",
            r#"echo '{"last": {"b": 1.50, "a": "é", "valid_until": "2026-03-02"}}'"#,
        )
        .by_agent();
    let digest = room
        .node("digest")
        .requires("`last` from `inbox`")
        .requires("`docs/*.json`: notes");
    digest
        .continuity("self-driven: daily")
        .runtime("command", r#"echo hello >"$PROSE_OUT/a.md"; cat docs/*"#)
        .by_agent();
    room.commit_file("docs/a.json", r#"{"n": 1}"#);
    room.prose("trigger inbox --data 1").ok();
    room.prose("trigger inbox --data 1").ok();
    room.advance("24h");
    room.commit_file("docs/a.json", "nonsense");
    room.prose("reconcile").exits(1);
    let paths = room.git(&["ls-files", "state"]);
    let files: Vec<_> = paths
        .lines()
        .map(|path| format!("==> {path}\n{}", room.read(path)))
        .collect();
    snapshot!("committed_bytes", files);
}
