//! A call is paid for once.

use rustix::process::Signal;
use serde_json::json;

use crate::git::crashes::PAY;
use crate::room::Room;

/// `all` maps the paid `each` over `items.json`, and then calls `last`, which fails while `~/fail` is there.
fn mapping(items: usize) -> Room {
    let room = Room::new();
    room.function("each", "x", "x")
        .render(&format!("{PAY}\ncat \"$PROSE_ARGS\""));
    room.function("last", "x", "x")
        .render("stall; [ ! -e ~/fail ]; cat \"$PROSE_ARGS\"");
    room.node("all").requires("`items.json`").continuity("self-driven: every day").executes(
        "let xs = parallel for x in files[\"items.json\"]:\n  call each\n    x: x\nreturn call last\n  x: xs.length",
    );
    room.commit_file("items.json", json!(Vec::from_iter(0..items)).to_string());
    room
}

#[test]
fn one_changed_item_of_200_costs_one_call_in_a_fresh_shallow_clone() {
    let room = mapping(200);
    assert_eq!(room.prose("reconcile").ok().renders.len(), 201);
    let clone = room.clone_to("clone", &["--depth=1"]);
    clone.replace("items.json", ",77,", ",777,");
    clone.commit();
    clone.pass(&["each"]).says("1 call made, 200 reused");
    assert_eq!(
        clone.last_receipt("all")["cost"]["tokens"],
        json!({ "fresh": 5, "reused": 199 * 5 })
    );
    clone.assert_sound();
    // Only the latest render's calls are kept.
    clone.replace("items.json", ",777,", ",77,");
    clone.commit();
    clone.pass(&["each"]);
}

#[test]
fn a_failure_at_the_last_step_keeps_the_earlier_ones_in_state() {
    let room = mapping(2);
    room.write_home("fail", "");
    room.prose("reconcile")
        .exits(1)
        .ran(&["each", "each", "last"]);
    room.sh("rm ~/fail").ok();
    room.clone_to("clone", &["--depth=1"])
        .prose("reconcile --retry")
        .ok()
        .ran(&["last"]);
}

#[test]
fn neither_a_kill_nor_a_lost_commit_loses_a_paid_call() {
    let room = mapping(2);
    room.start_stalled("reconcile", "last").signal(Signal::KILL);
    room.release();
    room.remove(".git/prose");
    room.pass(&["last"]);
    room.git(&["reset", "-q", "--hard", "HEAD~"]);
    room.pass(&[]);
    room.assert_sound();
    room.commit_file("items.json", "[1, 0]");
    room.pass(&[]);
}

#[test]
fn the_clock_and_a_kick_reuse_nothing_but_their_own_tries() {
    let room = mapping(1);
    room.pass(&["each", "last"]);
    room.prose("trigger all").ok().ran(&["each", "last"]);
    room.advance("24h");
    room.write_home("fail", "");
    room.prose("reconcile").exits(1).ran(&["each", "last"]);
    room.sh("rm ~/fail").ok();
    room.prose("reconcile --retry").ok().ran(&["last"]);
}

#[test]
fn identical_calls_each_get_an_answer_and_keep_it() {
    let room = Room::new();
    room.function("draw", "", "n")
        .render(r#"echo "{\"n\": $$}""#);
    room.node("n").requires("`a.txt`").executes(
        "let all = parallel repeat 3:\n  let a = call draw\n  let b = call draw\n  [a.n, b.n]\nreturn { all }",
    );
    room.commit_file("a.txt", "1");
    room.pass(&["draw"; 6]);
    let first = room.truth("n");
    room.commit_file("a.txt", "2");
    room.pass(&[]);
    assert_eq!(
        (room.truth("n"), room.statuses("n")),
        (first, "rendered rendered".to_owned())
    );
}

#[test]
fn an_edit_to_a_functions_script_redoes_its_calls_alone() {
    let room = mapping(2);
    room.prose("reconcile").ok();
    room.replace("scripts/last.sh", "stall;", "");
    room.commit();
    room.pass(&["last"]);
}

#[test]
fn calls_that_no_receipt_names_are_not_believed() {
    let room = mapping(1);
    room.prose("reconcile").ok();
    room.replace(
        &room.state("all", "calls/calls.json"),
        "\"x\": 1",
        "\"x\": 9",
    );
    room.commit_file("items.json", "[0] ");
    room.prose("verify").exits(1).says("calls");
    room.pass(&["each", "last"]);
    assert_eq!(room.truth("all")["x"], 1);
    room.assert_sound();
}

#[test]
fn a_budget_stops_a_script_between_calls() {
    let room = mapping(3);
    room.prose("reconcile -j1 --max-tokens 10")
        .exits(3)
        .says("budget")
        .ran(&["each", "each"]);
    room.pass(&["each", "last"]);
}

#[test]
fn a_merge_keeps_the_calls_of_both_sides() {
    let room = mapping(1);
    room.prose("reconcile").ok();
    let other = room.clone_to("other", &[]);
    for (side, items) in [(&room, "[0, 1]"), (&other, "[0, 2]")] {
        side.commit_file("items.json", items);
        side.pass(&["each", "last"]);
    }
    other.try_git(&["pull", "-q", "--no-rebase"]);
    other.write("items.json", "[0, 1, 2]");
    other.git(&["add", "items.json"]);
    other.prose("resolve");
    other.commit();
    other.pass(&["last"]);
    other.assert_sound();
}
