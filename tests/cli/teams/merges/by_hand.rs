//! State that a person or a tool changed, and `resolve` and `adopt`.

use serde_json::json;

use super::{data, edit, origin};
use crate::room::Room;

const TRUTH: &str = "state/world-model/copy/published/truth.json";
const LEDGER: &str = "state/world-model/copy/receipts.jsonl";

#[test]
fn a_formatters_layout_is_put_back() {
    let room = origin();
    room.commit_file(TRUTH, data(1, 1).replace("  ", "\t").replace('\n', "\r\n"));
    room.clone_to("shallow", &["--depth=1"]).pass(&[]);
    room.pass(&[]);
    assert_eq!(room.read(TRUTH), data(1, 1));
    room.assert_sound();
}

#[test]
fn the_truth_of_an_older_receipt_is_put_back() {
    let room = origin();
    edit(&room, 2, 1);
    room.git(&[
        "checkout",
        "HEAD~2",
        "--",
        "state/world-model/copy/published",
    ]);
    room.commit();
    let shallow = room.clone_to("shallow", &["--depth=1"]);
    room.pass(&[]);
    assert_eq!(room.read(TRUTH), data(2, 1));

    shallow
        .prose("reconcile")
        .exits(3)
        .ran(&[])
        .says("git fetch --unshallow");
    shallow
        .prose("resolve copy")
        .exits(1)
        .says("git fetch --unshallow");
    shallow.git(&["fetch", "--unshallow"]);
    shallow.pass(&[]);
    shallow.assert_sound();
}

#[test]
fn a_hand_edit_holds_the_node_until_it_is_put_back() {
    for file in ["truth.json", "report.md", "extra.md"] {
        let room = origin();
        room.commit_file(
            &room.state("copy", &format!("published/{file}")),
            data(9, 9),
        );
        let held = room
            .prose("reconcile --json")
            .exits(1)
            .ran(&[])
            .outcome("copy", "held")
            .outcome("echo", "held");
        held.says("git prose resolve copy")
            .says("git prose adopt copy");
        room.prose("verify").exits(1).says("matches no receipt");
        room.prose("resolve copy").ok();
        assert_eq!(room.read(TRUTH), data(1, 1));
        room.assert_quiet();
        room.assert_sound();
    }
}

#[test]
fn resolve_and_adopt_also_end_a_fork() {
    let (origin, clone) = super::pair(true);
    edit(&origin, 2, 1);
    edit(&clone, 2, 1);
    super::merge(&clone);
    clone.commit_file(TRUTH, data(9, 9));
    let other = clone.clone_to("other", &[]);
    other.prose("resolve copy").ok();
    assert_eq!(other.read(TRUTH), data(2, 1));
    other.assert_sound();
    clone.prose("adopt copy").ok();
    clone.pass(&["echo"]);
    assert_eq!(clone.truth("echo")["a"], 9);
    clone.assert_sound();
}

#[test]
fn an_adopted_edit_wakes_subscribers_only() {
    let room = origin();
    room.write(TRUTH, r#"{"a": 9}"#);
    room.prose("adopt copy").exits(1).says("uncommitted edits");
    room.commit();
    room.prose("adopt copy").ok().ran(&[]);
    assert_eq!(room.last_receipt("copy")["cost"]["provider"], "manual");
    room.pass(&["echo"]);
    assert_eq!(room.truth("echo"), json!({"a": 9}));
    room.assert_sound();
}

#[test]
fn adopting_spares_the_render_after_a_typo_fix() {
    let room = origin();
    room.replace("src/copy.prose.md", "the test needs", "the tests need");
    room.commit();
    assert_eq!(room.status("copy")["state"], "due");
    room.prose("adopt copy").ok().ran(&[]);
    room.assert_quiet();
    room.assert_sound();
}

#[test]
fn the_gate_refuses_to_adopt_a_bad_truth() {
    let room = Room::new();
    room.node("copy")
        .facets(&["wanted"])
        .render(r#"echo '{"wanted": 1}'"#);
    room.commit();
    room.pass(&["copy"]);
    for (truth, why) in [("{}", "wanted"), ("[1]", "object"), ("{", "truth.json")] {
        room.commit_file(TRUTH, truth);
        let head = room.head();
        room.prose("adopt copy")
            .exits(1)
            .says("cannot be adopted")
            .says(why);
        assert_eq!(room.head(), head);
    }
}

#[test]
fn a_dropped_event_lets_the_others_through() {
    let room = origin();
    room.prose(r#"trigger inbox --id bad --data '"poison"'"#)
        .exits(1);
    room.prose(r#"trigger inbox --id good --data '"evA"'"#)
        .exits(1);
    room.prose("resolve inbox --drop-event nope")
        .exits(1)
        .says("bad")
        .says("good");
    room.prose("resolve inbox --drop-event bad").ok().ran(&[]);
    room.pass(&["inbox"]);
    assert_eq!(room.truth("inbox"), json!({"seen": "evA"}));
    room.assert_quiet();
    room.assert_sound();
}

#[test]
fn markers_and_torn_lines_are_mended_from_history() {
    let markers = |text: &str| format!("<<<<<<< HEAD\n{text}=======\n>>>>>>> theirs\n");
    let torn = |text: &str| text[..text.len() - 20].to_owned();
    for damage in [&markers as &dyn Fn(&str) -> String, &torn] {
        for (node, log) in [
            ("copy", "receipts.jsonl"),
            ("inbox", "events.jsonl"),
            ("@forme", "receipts.jsonl"),
        ] {
            let room = origin();
            edit(&room, 2, 1);
            room.prose(r#"trigger inbox --data '"evA"'"#).ok();
            let path = room.state(node, log);
            let whole = room.read(&path);
            room.commit_file(&path, damage(&whole));
            room.prose("reconcile")
                .exits(1)
                .ran(&[])
                .says(&format!("{path}:"))
                .says("git prose resolve");
            room.prose("verify").exits(1).says(&format!("{path}:"));
            room.prose("resolve").ok();
            assert_eq!(room.read(&path), whole);
            room.assert_quiet();
            room.assert_sound();
        }
    }
}

#[test]
fn a_format_from_the_future_is_named_and_never_rewritten() {
    let room = origin();
    room.write("data.json", data(2, 1));
    room.commit_file(
        LEDGER,
        format!(
            "torn\n{}{{\"v\":2,\"shape\":\"unknown\"}}\n",
            room.read(LEDGER)
        ),
    );
    let head = room.head();
    for command in [
        "reconcile",
        "resolve",
        "resolve copy",
        "adopt copy",
        "verify",
    ] {
        room.prose(command)
            .exits(1)
            .ran(&[])
            .says("format 2")
            .says("upgrade git-prose");
        assert_eq!(room.head(), head);
    }
}
