//! Passes, triggers and the user's own git commands, at the same time.

use rustix::process::Signal;
use serde_json::json;

use super::{PAY, due};
use crate::room::Room;

/// A paid gateway whose truth is the events of its last render.
fn inbox() -> Room {
    let room = Room::new();
    room.node("inbox").gateway().render(&format!(
        r#"stall; {PAY}; echo "{{\"events\": $(cat "$PROSE_EVENTS")}}""#
    ));
    room.commit();
    room.pass(&[]);
    room
}

fn consumed(room: &Room) -> Vec<serde_json::Value> {
    room.chain("inbox")
        .iter()
        .filter_map(|receipt| receipt.get("consumed").cloned())
        .collect()
}

#[test]
fn a_second_pass_hands_its_work_to_the_first() {
    let room = due();
    let first = room.start_stalled("reconcile paid", "paid");
    room.pass(&[]).says("already running");
    room.release();
    first.wait().ok().ran(&["paid", "free"]);
    room.assert_quiet();
}

#[test]
fn a_mark_outlives_a_pass_that_is_killed() {
    let room = due();
    let first = room.start_stalled("reconcile paid", "paid");
    room.pass(&[]);
    first.signal(Signal::KILL);
    room.release();
    room.prose("reconcile paid").ok().ran(&["paid", "free"]);
}

#[test]
fn a_waiting_pass_ends_with_the_work_done() {
    let room = due();
    let first = room.start_stalled("reconcile", "paid");
    let second = room.start("reconcile --wait");
    room.release();
    assert!(!second.wait().ok().stderr.contains("already running"));
    assert_eq!(room.truth("free"), json!({"n": 2}));
    first.wait().ok().ran(&["paid", "free"]);
}

#[test]
fn many_triggers_at_once_are_each_consumed_once() {
    let room = inbox();
    let triggers: Vec<_> = (0..8)
        .map(|n| room.start(&format!("trigger inbox --data {n} --id {n}")))
        .collect();
    triggers
        .into_iter()
        .for_each(|trigger| drop(trigger.wait().ok()));
    let mut ids: Vec<String> = consumed(&room)
        .into_iter()
        .flat_map(|ids| serde_json::from_value::<Vec<_>>(ids).unwrap())
        .collect();
    ids.sort();
    assert_eq!(ids.concat(), "01234567");
    assert_eq!(room.renders().len(), consumed(&room).len());
    room.assert_quiet();
    room.assert_sound();
}

#[test]
fn a_trigger_in_mid_render_gets_a_render_of_its_own() {
    let room = inbox();
    let first = room.start_stalled("trigger inbox --data 1 --id a", "inbox");
    room.prose("trigger inbox --data 2 --id b").ok().ran(&[]);
    assert_eq!(room.lines("inbox", "events.jsonl").len(), 2);
    room.release();
    first.wait().ok().ran(&["inbox", "inbox"]);
    assert_eq!(consumed(&room), [json!(["a"]), json!(["b"])]);
    room.assert_sound();
}

#[test]
fn a_commit_in_mid_render_stays_and_is_rendered_too() {
    let room = due();
    let pass = room.start_stalled("reconcile", "paid");
    room.commit_file("data.json", r#"{"n": 3}"#);
    let mine = room.head();
    room.release();
    pass.wait().ok();
    room.git(&["merge-base", "--is-ancestor", &mine, "HEAD"]);
    assert_eq!(room.statuses("paid"), "rendered rendered rendered");
    assert_eq!(room.truth("free"), json!({"n": 3}));
    room.assert_quiet();
    room.assert_sound();
}

#[test]
fn a_switch_in_mid_render_keeps_the_render_for_later() {
    let room = due();
    let (head, pass) = (room.head(), room.start_stalled("reconcile", "paid"));
    room.git(&["switch", "-qc", "other"]);
    room.release();
    pass.wait().exits(3).says("switched");
    assert_eq!(
        room.git(&["rev-parse", "main", "other"]),
        format!("{head}\n{head}")
    );
    room.git(&["switch", "-q", "main"]);
    room.prose("reconcile --json")
        .ok()
        .ran(&["free"])
        .outcome("paid", "restored");
    room.assert_sound();
}

#[test]
fn events_wait_while_nothing_can_be_committed() {
    let merge = "git switch -qc side && git commit -q --allow-empty -m Side && git switch -q main && git merge -q --no-ff --no-commit side";
    for (enter, leave) in [
        (merge, "git commit -qm Merge"),
        ("git switch -q --detach", "git switch -q main"),
    ] {
        let room = inbox();
        room.sh(enter).ok();
        let head = room.head();
        for id in ["a", "b", "a"] {
            let output = room
                .prose(&format!("trigger inbox --data 1 --id {id}"))
                .exits(3)
                .ran(&[]);
            assert_eq!(room.head(), head, "{output}");
        }
        room.sh(&format!(
            "rm -r .git/prose && git gc -q --prune=now && {leave}"
        ))
        .ok();
        room.pass(&["inbox"]);
        assert_eq!(consumed(&room), [json!(["a", "b"])]);
        room.assert_quiet();
        room.assert_sound();
    }
}
