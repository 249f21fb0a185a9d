//! After a render fails or cannot start: back-off, deferral and holds.

use serde_json::json;

use crate::room::{Room, snapshot};

const SPEND: &str = r#"echo '{"tokens": {"fresh": 100, "reused": 5}}' >"$PROSE_REPORT""#;

/// `copy` publishes `data.json`, after running `first`; `reader` reads it.
fn copying(first: &str) -> Room {
    let room = Room::new();
    room.node("copy")
        .requires("`data.json`: the data")
        .render(&format!("{first}\ncat data.json"));
    room.node("reader")
        .requires("`copy`: the data")
        .requires("`note.txt`: a note")
        .render("input copy");
    room.write("note.txt", "one");
    room.commit_file("data.json", r#"{"n": 1}"#);
    room
}

fn failing(first: &str) -> Room {
    let room = copying(first);
    room.pass(&["copy", "reader"]);
    room.commit_file("data.json", "nonsense");
    room.prose("reconcile").exits(1).ran(&["copy"]);
    room
}

#[test]
fn the_last_good_truth_stands_and_is_still_read() {
    let room = failing("");
    let [good, failed] = &room.chain("copy")[..] else {
        panic!("expected two receipts")
    };
    assert_eq!(
        [&failed["fingerprints"], &failed["world_model"]],
        [&good["fingerprints"], &good["world_model"]]
    );
    assert_ne!(failed["input_fingerprints"], good["input_fingerprints"]);
    assert_eq!(failed["reason"]["to"], "src/copy.prose.md");
    room.commit_file("note.txt", "two");
    room.prose("reconcile").exits(1).ran(&["reader"]);
    assert_eq!(room.truth("reader"), json!({"n": 1}));
    room.assert_sound();
}

#[test]
fn a_producer_that_never_published_holds_its_subscribers() {
    let room = copying("exit 1");
    room.prose("reconcile --json")
        .exits(1)
        .ran(&["copy"])
        .outcome("reader", "held");
    assert!(room.chain("reader").is_empty());
}

#[test]
fn every_clone_backs_off_alike() {
    let room = failing("");
    for (early, due) in [("59s", "1s"), ("239s", "1s"), ("959s", "1s")] {
        room.advance(early);
        room.prose("reconcile --json")
            .exits(1)
            .ran(&[])
            .outcome("copy", "failed");
        room.advance(due);
        room.prose("reconcile").exits(1).ran(&["copy"]);
    }
    let clone = room.clone_to("shallow", &["--depth=1"]);
    clone.prose("reconcile").exits(1).ran(&[]);
    assert_eq!(clone.status("copy")["next_due"], "2026-03-02T10:25:00Z");
}

#[test]
fn retry_or_a_moved_input_tries_at_once() {
    let room = failing("");
    room.prose("reconcile --retry").exits(1).ran(&["copy"]);
    room.commit_file("data.json", r#"{"n": 2}"#);
    room.pass(&["copy", "reader"]);
    room.prose("reconcile --retry").ok().ran(&[]);
}

#[test]
fn a_key_that_comes_back_ends_the_failure_without_a_render() {
    let room = failing("");
    room.commit_file("data.json", r#"{"n": 1}"#);
    room.prose("reconcile --json")
        .ok()
        .ran(&[])
        .outcome("copy", "skipped");
    assert_eq!(room.statuses("copy"), "rendered failed skipped");
    room.assert_quiet();
    room.assert_sound();
}

#[test]
fn three_paid_failures_wait_for_an_input() {
    let room = failing(SPEND);
    for _ in 0..2 {
        room.advance("1h");
        let output = room.prose("reconcile --json").exits(1).ran(&["copy"]);
        assert_eq!(output.json()["tokens"], json!({"fresh": 100, "reused": 5}));
    }
    assert_eq!(room.last_receipt("copy")["cost"]["tokens"]["fresh"], 100);
    room.advance("1000h");
    room.prose("reconcile")
        .exits(1)
        .ran(&[])
        .says("an input changes");
    room.prose("reconcile --retry").exits(1).ran(&["copy"]);
    room.commit_file("data.json", "other nonsense");
    room.prose("reconcile").exits(1).ran(&["copy"]);
}

#[test]
fn a_failure_shows_the_end_of_standard_error_and_never_commits_it() {
    let room = copying("echo something-private >&2; exit 4");
    let output = room
        .prose("reconcile --json")
        .exits(1)
        .says("something-private");
    let log = output.row("copy")["log"].as_str().unwrap().to_owned();
    assert_eq!(room.read(&log), "something-private\n");
    room.try_git(&["grep", "something-private", "HEAD", "--", "state"])
        .exits(1);
    assert!(
        !room
            .git(&["log", "--format=%B"])
            .contains("something-private")
    );
    room.assert_sound();
}

#[test]
fn what_this_clone_lacks_defers_and_writes_nothing() {
    let room = Room::new();
    room.node("agentless").by_agent();
    room.node("behind")
        .requires("`agentless`: its truth")
        .render("echo {}");
    room.node("keyless")
        .section("Environment", "- `FEED_URL`: where\n- `EXTRA`: optional")
        .render("echo {}");
    room.node("unfound")
        .render("echo 'feed-reader: not found' >&2; exit 127");
    room.commit();
    snapshot!(
        "deferrals",
        [room.prose("reconcile -j 1").exits(3).ran(&["unfound"])]
    );
    assert_eq!(
        room.git(&["ls-tree", "--name-only", "HEAD:state/world-model"]),
        "@forme"
    );

    room.with_env("FEED_URL", "x")
        .prose("reconcile")
        .exits(3)
        .ran(&["keyless", "unfound"]);
    room.prose("reconcile").exits(3).ran(&["unfound"]);
}

#[test]
fn a_producer_deferred_on_its_clock_alone_is_still_read() {
    let room = Room::new();
    room.node("poll")
        .continuity("self-driven: hourly")
        .requires("`a.txt`: one")
        .section("Environment", "- `FEED_URL`: where")
        .render("echo {}");
    room.node("reader")
        .requires("`poll`: its truth")
        .requires("`b.txt`: two")
        .render("echo {}");
    room.commit();
    room.with_env("FEED_URL", "x").pass(&["poll", "reader"]);
    room.advance("1h");
    room.commit_file("b.txt", "1");
    room.prose("reconcile").exits(3).ran(&["reader"]);
    room.write("a.txt", "1");
    room.commit_file("b.txt", "2");
    room.prose("reconcile --json")
        .exits(3)
        .ran(&[])
        .outcome("reader", "deferred");
}

#[test]
fn a_failure_outranks_a_deferral() {
    let room = Room::new();
    room.node("agentless").by_agent();
    room.node("broken").render("exit 1");
    room.commit();
    room.prose("reconcile").exits(1).ran(&["broken"]);
}

#[test]
fn an_error_that_is_named_like_one_of_ours_backs_off_as_any_other() {
    for name in ["budget", "path_owned"] {
        let room = Room::new();
        let report = format!(
            r#"echo '{{"error": {{"name": "{name}", "message": "no"}}}}' >"$PROSE_REPORT""#
        );
        room.node("job")
            .section("Errors", &format!("- `{name}`: it went wrong"))
            .render(&report);
        room.commit();
        room.prose("reconcile").exits(1).ran(&["job"]);
        assert_eq!(room.last_receipt("job")["reason"]["code"], name);
        room.prose("reconcile").exits(1).ran(&[]);
        room.advance("1m");
        room.prose("reconcile").exits(1).ran(&["job"]);
    }
}

#[test]
fn a_retry_covers_only_the_nodes_of_its_own_request() {
    let room = Room::new();
    ["a", "b"]
        .iter()
        .for_each(|name| room.node(name).render("exit 1"));
    room.node("slow").render("stall; echo {}");
    room.commit();
    room.prose("reconcile a b").exits(1).ran(&["a", "b"]);
    let first = room.start_stalled("reconcile slow", "slow");
    room.prose("reconcile a --retry")
        .ok()
        .says("already running");
    room.prose("reconcile").ok().says("already running");
    room.release();
    first.wait().exits(1).ran(&["slow", "a"]);
}

#[test]
fn a_deferred_retry_says_that_the_node_stands_failed() {
    let room = Room::new();
    room.node("job").by_agent();
    room.agent("exit 7");
    room.commit();
    room.prose("reconcile").exits(1).ran(&["job"]);
    room.advance("1h");
    let output = room
        .prose("reconcile --max-tokens 0 --json")
        .exits(1)
        .outcome("job", "deferred")
        .says("stands failed");
    assert_eq!(output.row("job")["stands_failed"], true);
}
