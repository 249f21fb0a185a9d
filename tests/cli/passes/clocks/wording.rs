//! Timing in English is read as a whole sentence, and one that cannot be followed holds its job.

use crate::room::Room;

#[test]
fn each_wording_is_followed_or_holds_its_job() {
    let room = Room::new();
    let mut wrong = Vec::new();
    for (section, line, expected) in [
        ("Continuity", "Once a week, on Monday morning.", "0 6 * * 1"),
        (
            "Continuity",
            "weekly (Fridays at 5pm Europe/Oslo)",
            "0 17 * * 5",
        ),
        (
            "Continuity",
            "self-driven: review it every Tuesday",
            "0 0 * * 2",
        ),
        (
            "Continuity",
            "twice a week, on Monday and Thursday",
            "0 0 * * 1,4",
        ),
        ("Continuity", "daily at 9am", "0 9 * * *"),
        ("Continuity", "daily, except on weekends", "0 0 * * 1-5"),
        (
            "Continuity",
            "Every day at 07:30. Never on Sundays.",
            "30 7 * * 1,2,3,4,5,6",
        ),
        (
            "Continuity",
            "at least once per business day",
            "0 0 * * 1-5",
        ),
        (
            "Continuity",
            "hourly on weekdays, daily on weekends",
            "0 * * * 1-5 | 0 0 * * 0,6",
        ),
        (
            "Continuity",
            "every 2 hours between 9am and 5pm",
            "0 9-17/2 * * *",
        ),
        ("Continuity", "hourly 9am-5pm", "0 9-17 * * *"),
        ("Schedule", "Mon-Fri 09:00", "0 9 * * 1-5"),
        ("Continuity", "yearly in March", "held"),
        ("Continuity", "monthly", "0 0 1 * *"),
        ("Continuity", "once a month, on the 15th", "0 0 15 * *"),
        (
            "Continuity",
            "on the first Monday of the month at 09:00",
            "0 9 * * 1#1",
        ),
        (
            "Continuity",
            "on the last Friday of each month",
            "0 0 * * 5#L",
        ),
        ("Continuity", "every quarter", "0 0 1 1,4,7,10 *"),
        ("Continuity", "twice daily", "every 12h"),
        ("Continuity", "every other day", "every 48h"),
        (
            "Continuity",
            "daily, so that it is ready on Monday",
            "every 24h",
        ),
        (
            "Continuity",
            "weekly during an audit and at least monthly otherwise",
            "every 168h",
        ),
        (
            "Continuity",
            "hourly while the shop is busy, weekly after",
            "every 1h",
        ),
        ("Continuity", "every 6h, or when `live` changes", "every 6h"),
        ("Continuity", "weekly\n- on Mondays at 09:00", "0 9 * * 1"),
        (
            "Continuity",
            "self-driven: when the evidence has grown old",
            "",
        ),
        ("Continuity", "every other Monday", "held"),
        ("Continuity", "weekly at 09:00", "held"),
        ("Continuity", "weekly, before the Monday meeting", "held"),
        ("Continuity", "Mondays at 9", "held"),
        ("Continuity", "monthly, on the 31st", "held"),
        ("Continuity", "self-driven: every 6 huors", "held"),
        (
            "Continuity",
            "hourly while `live` looks doubtful, weekly after",
            "held",
        ),
        (
            "Schedule",
            "Mondays at 9am and Fridays at 5pm",
            "0 9 * * 1 | 0 17 * * 5",
        ),
        ("Schedule", "a scan, in case no watcher fires", ""),
        ("Schedule", "every day at 09:00 PST", "held"),
        ("Schedule", "`0 9 * *`", "held"),
        ("Schedule", "`0 0 30 2 *`", "held"),
    ] {
        room.node("it")
            .maintains("- `live`: whether it is on")
            .section(section, &format!("- {line}"))
            .render("echo {}");
        let output = room.prose("compile").ok();
        let clocks = output
            .stdout
            .lines()
            .filter_map(|line| line.strip_prefix("  wakes   "));
        let clocks: Vec<_> = clocks
            .map(|clock| clock.split('`').nth(1).unwrap_or(clock))
            .collect();
        let found = if output.stdout.contains("held)") {
            "held".to_owned()
        } else {
            clocks.join(" | ")
        };
        if found != expected {
            wrong.push(format!("{line:?}: {found:?}, not {expected:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn once_a_week_on_monday_fires_on_mondays_alone() {
    let room = Room::new();
    room.node("it")
        .continuity("Once a week, on Monday.")
        .render("echo {}");
    room.commit();
    room.set_now("2026-03-03T12:00:00Z");
    room.pass(&["it"]);
    for day in 4..=17 {
        room.advance("24h");
        room.pass(if day == 9 || day == 16 { &["it"] } else { &[] });
    }
}

#[test]
fn a_period_follows_a_condition_on_the_truth() {
    for wording in [
        "hourly while live, weekly after",
        "hourly while the incident is live, weekly after",
        "While `phase` is `running`, hourly; otherwise weekly",
        "hourly while running and weekly once ended",
        "every hour if `open > 0`, else once a week",
        "weekly when `live` is false, hourly otherwise",
        "hourly until `open` is 0, then weekly",
    ] {
        let room = Room::new();
        let fields = "- `live`: whether it is on\n- `phase`: running or ended\n- `open`: a count";
        room.node("it")
            .maintains(fields)
            .continuity(wording)
            .render("cat ~/truth");
        room.commit();
        room.write_home("truth", r#"{"live": true, "phase": "running", "open": 2}"#);
        room.pass(&["it"]);
        room.write_home("truth", r#"{"live": false, "phase": "ended", "open": 0}"#);
        room.advance("1h");
        room.pass(&["it"]);
        room.advance("5h");
        assert!(room.prose("reconcile").ok().renders.is_empty(), "{wording}");
        room.prose("status --check").ok();
        // A truth that cannot decide the condition gets the shortest period.
        room.write_home("truth", "{}");
        room.advance("168h");
        room.pass(&["it"]);
        room.advance("1h");
        room.pass(&["it"]);
    }
}

#[test]
fn a_fetch_that_names_no_period_looks_daily() {
    let room = Room::new();
    room.node("it")
        .runtime("fetch", "https://example.invalid/")
        .by_agent();
    room.prose("compile").ok().says("every 24h");
}
