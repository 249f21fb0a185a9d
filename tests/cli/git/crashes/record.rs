//! `record: changes`: what one clone remembers instead of committing, and what losing that costs.

use serde_json::json;

use super::PAY;
use crate::room::Room;

/// `poll` runs the script in `~/world` every five minutes, and `reader` subscribes to it.
fn polling(world: &str) -> Room {
    let room = Room::new();
    room.write_home("world", world);
    room.node("poll")
        .continuity("self-driven: every 5 minutes")
        .runtime("record", "changes")
        .render(". ~/world");
    room.node("reader")
        .requires("`poll`: all of it")
        .render("echo {}");
    room.commit();
    room.pass(&["poll", "reader"]);
    room
}

#[track_caller]
fn poll_commits_nothing(room: &Room, after: &str, exit: i32) {
    let head = room.head();
    room.advance(after);
    room.prose("reconcile").exits(exit).ran(&["poll"]);
    room.prose("reconcile").exits(exit).ran(&[]);
    assert_eq!(room.head(), head);
}

#[test]
fn a_poll_is_committed_when_it_finds_a_change_and_once_a_day() {
    let room = polling("echo {}");
    poll_commits_nothing(&room, "5m", 0);
    poll_commits_nothing(&room, "23h", 0);
    assert_eq!(room.status("poll")["state"], "current");
    room.advance("1h");
    room.pass(&["poll"]);
    assert_eq!(room.statuses("poll"), "rendered rendered");
    poll_commits_nothing(&room, "5m", 0);
    room.write_home("world", r#"echo '{"n": 1}'"#);
    room.advance("5m");
    room.pass(&["poll", "reader"]);
    assert_eq!(room.truth("poll"), json!({"n": 1}));
    room.assert_sound();
}

#[test]
fn losing_the_memory_costs_one_free_render() {
    let room = polling("echo {}");
    poll_commits_nothing(&room, "5m", 0);
    room.remove(".git/prose");
    poll_commits_nothing(&room, "1s", 0);
}

#[test]
fn a_paid_poll_is_always_committed() {
    let room = polling(&format!("{PAY}; echo {{}}"));
    room.advance("5m");
    room.pass(&["poll"]);
    assert_eq!(room.statuses("poll"), "rendered rendered");
}

#[test]
fn a_failure_is_committed_when_its_reason_is_new_and_so_is_the_recovery() {
    let room = polling("echo {}");
    for exit in [7, 8] {
        room.write_home("world", &format!("exit {exit}"));
        room.advance("5m");
        room.prose("reconcile").exits(1).ran(&["poll"]);
        poll_commits_nothing(&room, "5m", 1);
    }
    room.write_home("world", "echo {}");
    room.advance("5m");
    room.pass(&["poll"]);
    assert_eq!(room.statuses("poll"), "rendered failed failed rendered");
    room.assert_sound();
}

#[test]
fn a_duplicate_event_is_committed_once_a_day() {
    let room = Room::new();
    room.node("inbox")
        .gateway()
        .runtime("record", "changes")
        .render("echo {}");
    room.commit();
    room.prose("trigger inbox --id a").ok().ran(&["inbox"]);
    let head = room.head();
    room.prose("trigger inbox --id a --json")
        .ok()
        .ran(&[])
        .outcome("inbox", "skipped");
    assert_eq!(room.head(), head);
    room.advance("24h");
    room.prose("trigger inbox --id a").ok().ran(&[]);
    assert_eq!(room.statuses("inbox"), "rendered skipped");
}

#[test]
fn a_fact_that_each_poll_renews_never_looks_stale() {
    let until = |time: &str| format!(r#"echo '{{"valid_until": "2026-03-02T{time}:00Z"}}'"#);
    let room = polling(&until("09:12"));
    room.write_home("world", &until("09:17"));
    poll_commits_nothing(&room, "5m", 0);
    room.write_home("world", &until("09:22"));
    poll_commits_nothing(&room, "5m", 0);
    // The committed truth is the first, so its instant is the one that passes.
    room.advance("3m");
    room.pass(&["poll"]);
    assert_eq!(room.truth("poll")["valid_until"], "2026-03-02T09:22:00Z");
    room.write_home("world", "exit 1");
    room.advance("10m");
    room.prose("reconcile").exits(1).ran(&["poll", "reader"]);
    room.assert_sound();
}
