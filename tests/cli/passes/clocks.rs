//! Cadences, schedules, `valid_until` and `record: changes`.

mod wording;

use serde_json::json;

use crate::room::Room;

/// A pass at each instant, and whether it renders `poll`.
#[track_caller]
fn walk(room: &Room, steps: &[(&str, bool)]) {
    for (instant, renders) in steps {
        room.set_now(instant);
        assert_eq!(
            !room.prose("reconcile").ok().renders.is_empty(),
            *renders,
            "at {instant}"
        );
    }
}

fn timed(section: &str, bullet: &str) -> Room {
    let room = Room::new();
    room.node("poll")
        .section(section, &format!("- {bullet}"))
        .render("echo {}");
    room.commit();
    room
}

#[test]
fn a_cadence_counts_from_the_epoch() {
    let room = timed("Continuity", "self-driven: every 6h");
    room.pass(&["poll"]);
    assert_eq!(room.last_receipt("poll")["input_fingerprints"], json!({}));
    assert_eq!(room.status("poll")["next_due"], "2026-03-02T12:00:00Z");
    walk(
        &room,
        &[
            ("2026-03-02T11:59:59Z", false),
            ("2026-03-02T12:00:40Z", true),
            ("2026-03-02T17:59:59Z", false),
            ("2026-03-02T18:00:00Z", true),
        ],
    );
    assert_eq!(
        room.last_receipt("poll")["wake"],
        json!({"source": "self", "refs": ["2026-03-02T18:00:00Z"]})
    );
}

#[test]
fn a_month_of_missed_instants_is_one_render() {
    let room = timed("Continuity", "self-driven: hourly");
    room.pass(&["poll"]);
    room.set_now("2026-04-02T09:30:00Z");
    room.pass(&["poll"]);
    assert_eq!(
        room.last_receipt("poll")["input_fingerprints"],
        json!({"@clock": "2026-04-02T09:00:00Z"})
    );
    room.assert_quiet();
}

#[test]
fn a_schedule_fires_in_its_zone_as_an_external_wake() {
    let room = timed("Schedule", "every weekday at 09:00 Asia/Tokyo");
    walk(
        &room,
        &[
            ("2026-03-06T01:00:00Z", true),
            ("2026-03-08T23:59:59Z", false),
            ("2026-03-09T00:00:00Z", true),
        ],
    );
    assert_eq!(room.last_receipt("poll")["wake"]["source"], "external");
}

#[test]
fn a_skipped_local_time_fires_when_the_gap_ends() {
    let room = timed("Schedule", "`30 2 * * *` America/New_York");
    walk(
        &room,
        &[
            ("2026-03-07T12:00:00Z", true),
            ("2026-03-08T06:59:59Z", false),
            ("2026-03-08T07:00:00Z", true),
            ("2026-03-08T07:30:00Z", false),
        ],
    );
}

#[test]
fn a_repeated_local_time_fires_once() {
    let room = timed("Schedule", "`30 1 * * *` America/New_York");
    walk(
        &room,
        &[
            ("2026-10-31T12:00:00Z", true),
            ("2026-11-01T05:30:00Z", true),
            ("2026-11-01T06:30:00Z", false),
        ],
    );
    room.remove(".git/prose");
    walk(
        &room,
        &[
            ("2026-11-01T06:31:00Z", false),
            ("2026-11-02T06:30:00Z", true),
        ],
    );
}

#[test]
fn a_render_from_the_future_does_not_silence_a_clock() {
    let room = timed("Continuity", "self-driven: hourly");
    room.node("plain").render("echo {}");
    room.commit();
    room.set_now("2036-01-01T00:30:00Z");
    room.pass(&["poll", "plain"]);
    room.advance("-5m");
    room.assert_quiet();
    room.set_now("2026-03-02T09:10:00Z");
    room.pass(&["poll"]).says("in the future");
    room.assert_quiet();
    room.advance("1h");
    room.pass(&["poll"]);
}

/// `fact` publishes `~/fact.json`, valid for an hour at first; `reader` reads it.
fn expiring() -> Room {
    let room = Room::new();
    room.node("fact").render(r#"sh "$HOME/fact.sh""#);
    room.node("reader")
        .requires("`fact`: the fact")
        .render("echo {}");
    room.commit();
    valid_until(&room, "2026-03-02T10:00:00Z");
    room.pass(&["fact", "reader"]);
    room
}

fn valid_until(room: &Room, instant: &str) {
    room.write_home(
        "fact.sh",
        &format!(r#"echo '{{"deep": [{{"up": true, "valid_until": "{instant}"}}]}}'"#),
    );
}

#[test]
fn a_fact_that_is_refreshed_in_time_costs_subscribers_nothing() {
    let room = expiring();
    room.advance("59m");
    room.assert_quiet();
    room.advance("1m");
    valid_until(&room, "2026-03-02T11:00:00Z");
    room.pass(&["fact"]);
    let [first, lapse, second] = &room.chain("fact")[..] else {
        panic!("expected three receipts")
    };
    assert_eq!(
        [&lapse["status"], &lapse["cost"]["provider"]],
        ["rendered", "clock"]
    );
    assert_eq!(
        [&lapse["world_model"], &lapse["input_fingerprints"]],
        [&first["world_model"], &first["input_fingerprints"]]
    );
    assert_ne!(lapse["fingerprints"], first["fingerprints"]);
    assert_eq!(second["fingerprints"], first["fingerprints"]);
    room.assert_sound();
}

#[test]
fn subscribers_learn_of_a_lapse_when_the_refresh_fails_or_is_deferred() {
    for (script, code) in [("exit 1", 1), ("exit 127", 3)] {
        let room = expiring();
        room.write_home("fact.sh", script);
        room.advance("1h");
        room.prose("reconcile").exits(code).ran(&["fact", "reader"]);
        room.advance("10m");
        room.prose("reconcile").exits(code).ran(&["fact"]);
        valid_until(&room, "2026-03-03");
        room.prose("reconcile --retry")
            .ok()
            .ran(&["fact", "reader"]);
        room.assert_sound();
    }
}

#[test]
fn a_fact_that_comes_back_lapsed_does_not_render_for_ever() {
    let room = expiring();
    room.advance("2h");
    room.pass(&["fact", "reader"]);
    room.advance("2h");
    room.assert_quiet();
}

#[test]
fn a_date_lapses_when_its_day_ends_in_utc() {
    let room = expiring();
    valid_until(&room, "2026-03-03");
    walk(
        &room,
        &[
            ("2026-03-02T10:00:00Z", true),
            ("2026-03-03T23:59:59Z", false),
            ("2026-03-04T00:00:00Z", true),
        ],
    );
}

#[test]
fn a_clock_that_goes_back_takes_no_lapse_back() {
    let room = expiring();
    room.write_home("fact.sh", "exit 127");
    room.advance("1h");
    room.prose("reconcile").exits(3).ran(&["fact", "reader"]);
    let chain = room.chain("fact");
    room.advance("-2m");
    room.pass(&[]);
    assert_eq!(room.chain("fact"), chain);
}

fn sparing_poll() -> Room {
    let room = Room::new();
    room.node("poll")
        .continuity("self-driven: every 5 minutes")
        .runtime("record", "changes")
        .render(r#"cat "$HOME/feed.json""#);
    room.commit();
    room.write_home("feed.json", r#"{"n": 1}"#);
    room.pass(&["poll"]);
    room
}

#[test]
fn record_changes_commits_a_change_or_one_poll_a_day() {
    let room = sparing_poll();
    let head = room.head();
    room.advance("5m");
    room.pass(&["poll"]);
    room.assert_quiet();
    room.remove(".git/prose");
    room.pass(&["poll"]);
    assert_eq!(room.head(), head);
    room.write_home("feed.json", r#"{"n": 2}"#);
    for (wait, receipts) in [("5m", 2), ("23h", 2), ("1h", 3)] {
        room.advance(wait);
        room.pass(&["poll"]);
        assert_eq!(room.chain("poll").len(), receipts, "after {wait}");
    }
    room.assert_sound();
}

#[test]
fn record_changes_commits_a_failure_once_and_then_its_end() {
    let room = sparing_poll();
    room.write_home("feed.json", "down");
    for _ in 0..3 {
        room.advance("5m");
        room.prose("reconcile").exits(1).ran(&["poll"]);
    }
    room.write_home("feed.json", r#"{"n": 1}"#);
    room.advance("5m");
    room.pass(&["poll"]);
    assert_eq!(room.statuses("poll"), "rendered failed rendered");
}
