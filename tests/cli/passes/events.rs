//! `trigger`: duplicates, kicks, the queue, and the log.

use serde_json::{Value, json};

use crate::room::Room;

/// `inbox` publishes the events that it was given, unless `~/broken` exists; `digest` reads it.
fn inbox() -> Room {
    let room = Room::new();
    room.node("inbox")
        .gateway()
        .render(r#"stall; test ! -e "$HOME/broken"; echo "{\"events\": $(cat "$PROSE_EVENTS")}""#);
    room.node("digest")
        .requires("`inbox`: what came")
        .render("echo {}");
    room.commit();
    room
}

fn payloads(room: &Room) -> Value {
    room.truth("inbox")["events"]
        .as_array()
        .unwrap()
        .iter()
        .map(|event| event["payload"].clone())
        .collect()
}

#[test]
fn a_gateway_and_its_subscribers_wait_for_the_first_event() {
    let room = inbox();
    room.pass(&[]);
    room.assert_quiet();
    assert_eq!(
        [
            &room.status("inbox")["state"],
            &room.status("digest")["state"]
        ],
        ["waiting"; 2]
    );
    room.prose("trigger inbox --data 1 --id d-1")
        .ok()
        .ran(&["inbox", "digest"]);
    assert_eq!(
        room.truth("inbox")["events"],
        json!([{"id": "d-1", "received_at": "2026-03-02T09:00:00Z", "payload": 1}])
    );
    let receipt = room.last_receipt("inbox");
    assert_eq!(receipt["consumed"], json!(["d-1"]));
    assert_eq!(
        receipt["wake"],
        json!({"source": "external", "refs": [room.last_receipt("@forme")["id"], "d-1"]})
    );
    room.assert_quiet();
    room.assert_sound();
}

#[test]
fn a_node_with_one_waiting_producer_reads_the_other() {
    let room = inbox();
    room.node("fixed").render("echo {}");
    room.node("both")
        .requires("`inbox`: what came")
        .requires("`fixed`: the rest")
        .render("echo {}");
    room.commit();
    room.pass(&["fixed", "both"]);
    assert_eq!(
        room.last_receipt("both")["input_fingerprints"].get("inbox#@atomic"),
        Some(&Value::Null)
    );
    room.prose("trigger inbox --data 1")
        .ok()
        .ran(&["inbox", "digest", "both"]);
}

#[test]
fn only_the_last_payload_makes_a_duplicate() {
    let room = inbox();
    room.prose(r#"trigger inbox --data '{"a": 1, "b": 2}'"#)
        .ok()
        .ran(&["inbox", "digest"]);
    room.prose(r#"trigger inbox --json --data '{"b":2.0,"a":1}'"#)
        .ok()
        .ran(&[])
        .outcome("inbox", "skipped");
    room.prose("trigger inbox --data 2")
        .ok()
        .ran(&["inbox", "digest"]);
    room.prose(r#"trigger inbox --data '{"a": 1, "b": 2}'"#)
        .ok()
        .ran(&["inbox", "digest"]);
    assert_eq!(room.statuses("inbox"), "rendered skipped rendered rendered");
    assert_eq!(room.lines("inbox", "events.jsonl").len(), 3);
}

#[test]
fn with_an_id_only_the_id_makes_a_duplicate() {
    let room = inbox();
    room.prose("trigger inbox --data 1 --id a")
        .ok()
        .ran(&["inbox", "digest"]);
    room.prose("trigger inbox --data 1 --id b")
        .ok()
        .ran(&["inbox", "digest"]);
    room.clone_to("shallow", &["--depth=1"])
        .prose("trigger inbox --data 2 --id a")
        .ok()
        .ran(&[]);
}

#[test]
fn a_kick_always_renders_any_node() {
    let room = Room::new();
    room.node("plain").render("echo {}");
    room.commit();
    room.pass(&["plain"]);
    room.prose("trigger plain").ok().ran(&["plain"]);
    room.prose("trigger plain").ok().ran(&["plain"]);
    room.assert_quiet();
}

#[test]
fn queued_events_reach_one_render_by_time_and_then_by_place() {
    let room = inbox();
    for (data, time) in [(2, "09:00"), (3, "09:00"), (1, "08:00")] {
        room.prose(&format!(
            "trigger inbox --queue --data {data} --now 2026-03-02T{time}:00Z"
        ))
        .ok()
        .ran(&[]);
    }
    room.prose("trigger inbox --queue --data 1").ok().ran(&[]);
    room.clone_to("other", &[]).pass(&["inbox", "digest"]);
    room.pass(&["inbox", "digest"]);
    assert_eq!(payloads(&room), json!([1, 2, 3]));
}

#[test]
fn a_failure_leaves_events_pending() {
    let room = inbox();
    room.write_home("broken", "");
    room.prose("trigger inbox --data 1")
        .exits(1)
        .ran(&["inbox"]);
    room.prose("trigger inbox --data 1").exits(1).ran(&[]);
    std::fs::remove_file(room.home("broken")).unwrap();
    room.prose("trigger inbox --data 2")
        .ok()
        .ran(&["inbox", "digest"]);
    assert_eq!(payloads(&room), json!([1, 2]));
}

#[test]
fn an_event_during_a_render_is_handed_to_the_running_pass() {
    let room = inbox();
    let pass = room.start_stalled("trigger inbox --data 1", "inbox");
    room.prose("trigger inbox --data 2")
        .ok()
        .ran(&[])
        .says("already running");
    room.release();
    pass.wait().ok();
    let consumed: usize = room
        .chain("inbox")
        .iter()
        .map(|receipt| receipt["consumed"].as_array().unwrap().len())
        .sum();
    assert_eq!(
        (consumed, payloads(&room).as_array().unwrap().last()),
        (2, Some(&json!(2)))
    );
    room.assert_quiet();
    room.assert_sound();
}

#[test]
fn an_event_that_cannot_be_committed_waits_for_a_later_pass() {
    let room = inbox();
    room.git(&["checkout", "-q", "--detach"]);
    room.prose("trigger inbox --data 1").exits(3).ran(&[]);
    room.git(&["checkout", "-q", "main"]);
    room.remove(".git/prose");
    room.pass(&["inbox", "digest"]);
    assert_eq!(payloads(&room), json!([1]));
}

#[test]
fn a_payload_comes_from_a_file_or_standard_input() {
    let room = inbox();
    room.write_home("payload.json", "\u{feff}[\r\n1]");
    room.sh("git prose trigger inbox --queue --payload ~/payload.json && echo 2 | git prose trigger inbox --payload -")
        .ok();
    assert_eq!(payloads(&room), json!([[1], 2]));
}

#[test]
fn a_bad_delivery_is_refused_before_anything_is_written() {
    let room = inbox();
    room.write_home("large.json", &format!("\"{}\"", "x".repeat(8 << 20)));
    let head = room.head();
    room.prose("trigger inbox --payload ../home/large.json")
        .exits(2)
        .says("8 MiB");
    room.prose("trigger inbox --payload missing.json")
        .exits(2)
        .says("missing.json");
    room.prose("trigger inbox --data words")
        .exits(2)
        .says("quotes");
    room.prose("trigger inbox --data 1 --id ''")
        .exits(2)
        .says("--id");
    room.prose("trigger inbx --data 1")
        .exits(2)
        .says("digest, inbox");
    assert_eq!(room.head(), head);
}

#[test]
fn a_payload_as_deep_as_is_taken_can_be_read_back() {
    let room = Room::new();
    room.node("inbox").gateway().render("echo {}");
    room.commit();
    let nested = |depth: usize| {
        format!(
            "trigger inbox --data {}{}",
            "[".repeat(depth),
            "]".repeat(depth)
        )
    };
    room.prose(&nested(100)).ok().ran(&["inbox"]);
    room.prose(&nested(100)).ok().ran(&[]);
    room.prose(&nested(200)).exits(2);
    room.assert_sound();
}

#[test]
fn a_full_log_moves_aside_and_still_counts() {
    let room = Room::new();
    room.node("inbox").gateway().render("echo {}");
    room.commit();
    room.write_home("large.json", &format!("\"{}\"", "x".repeat(600 << 10)));
    for id in ["a", "b", "c"] {
        room.prose(&format!(
            "trigger inbox --queue --payload ../home/large.json --id {id}"
        ))
        .ok();
    }
    assert_ne!(room.git(&["ls-files", &room.state("inbox", "events")]), "");
    room.remove(".git/prose");
    room.prose("trigger inbox --data 1 --id a")
        .ok()
        .ran(&["inbox"]);
    assert_eq!(
        room.last_receipt("inbox")["consumed"],
        json!(["a", "b", "c"])
    );
    room.assert_sound();
}
