//! `cron`: the timer that it picks, and that its line runs.

use crate::room::Room;

#[test]
fn the_timer_is_the_coarsest_that_keeps_up() {
    for (section, text, minutes) in [
        ("Maintains", "No clock.", 15),
        ("Maintains", "Each fact has a `valid_until`.", 5),
        ("Continuity", "- self-driven: every 24 hours", 15),
        ("Continuity", "- self-driven: every 20 minutes", 5),
        ("Continuity", "- self-driven: every 6 minutes", 3),
        ("Continuity", "- self-driven: every 2 minutes", 1),
        ("Schedule", "- `0 9 * * 1-5` Asia/Kathmandu", 15),
        ("Schedule", "- `7 9 * * *` Europe/Berlin", 5),
        ("Schedule", "- `1,2 9 * * *` UTC", 1),
    ] {
        let room = Room::new();
        room.node("job").section(section, text).render("echo {}");
        room.commit();
        let output = room.prose("cron --json").ok();
        assert_eq!(output.json()["minutes"], minutes, "{text}\n{output}");
        assert_eq!(
            output.stdout.contains("`job`"),
            text != "No clock.",
            "{output}"
        );
    }
}

#[test]
fn a_truth_that_expires_counts_though_its_contract_is_silent() {
    let room = Room::new();
    room.node("job")
        .render(r#"echo '{"valid_until": "2026-03-03"}'"#);
    room.commit();
    room.pass(&["job"]);
    room.prose("cron --systemd")
        .ok()
        .says("OnCalendar=*:0/5")
        .says("SuccessExitStatus=3");
}

#[test]
fn the_line_runs_in_a_bare_environment_from_any_path() {
    let origin = Room::new();
    origin.node("job").render("helper");
    origin.tool("helper", "echo {}");
    origin.commit();
    for (name, args) in [
        ("it's \"100%\" $HOME \\% #", &[][..]),
        ("bare one", &["--bare"]),
    ] {
        let room = origin.clone_to(name, args);
        let printed = room.prose("cron").ok().stdout;
        let command = printed
            .lines()
            .nth(1)
            .unwrap()
            .splitn(6, ' ')
            .last()
            .unwrap();
        // cron ends the command at a bare percent sign, and drops the backslash from any other.
        assert!(!command.replace("\\%", "").contains('%'), "{command}");
        let room = room.with_env("LINE", &command.replace("\\%", "%"));
        let output = room
            .sh("cd / && env -i HOME=\"$HOME\" /bin/sh -c \"$LINE\"")
            .ok()
            .ran(&["job"]);
        assert_eq!(output.stdout + &output.stderr, "");
        assert_eq!(room.statuses("job"), "rendered");
    }
}

#[test]
fn systemd_gets_its_own_quoting_and_a_line_break_is_refused() {
    let room = Room::new();
    for root in ["a \"5%\" $b\\", "two\nlines"] {
        room.rooted(root).node("job").render("echo {}");
    }
    room.commit();
    room.cd("a \"5%\" $b\\")
        .prose("cron --systemd")
        .ok()
        .says(r#"/repo/a \"5%%\" $$b\\""#);
    room.cd("two\nlines")
        .prose("cron")
        .exits(2)
        .says("rename the directory");
}

#[test]
fn a_workflow_runs_when_a_clock_needs_it_and_else_once_a_day() {
    for (section, text, lines) in [
        ("Maintains", "No clock.", &["38 4 * * *"][..]),
        (
            "Maintains",
            "Each fact has a `valid_until`.",
            &["3 * * * *"],
        ),
        (
            "Continuity",
            "- self-driven: every 6 hours",
            &["3 0,6,12,18 * * *"],
        ),
        ("Continuity", "- self-driven: every 7 days", &["3 0 * * *"]),
        (
            "Continuity",
            "- self-driven: every 20 minutes",
            &["3,23,43 * * * *"],
        ),
        ("Schedule", "- `7 9 * * 1` Europe/Berlin", &["13 7,8 * * *"]),
        (
            "Schedule",
            "- `0 9 * * *` UTC\n- `30 17 * * *` UTC",
            &["3 9 * * *", "33 17 * * *"],
        ),
    ] {
        let room = Room::new();
        room.node("job").section(section, text).render("echo {}");
        let added = room.prose("add ci --forge github").ok();
        assert_eq!(
            added.stderr.contains("2000 free"),
            text.contains("20 minutes")
        );
        let items: String = lines
            .iter()
            .map(|line| format!("    - cron: \"{line}\"\n"))
            .collect();
        let workflow = room.read(".github/workflows/prose.yml");
        assert!(
            workflow.contains(&format!("schedule:\n{items}  push:")),
            "{workflow}"
        );
    }
}

#[test]
fn a_job_whose_clock_the_workflow_lacks_says_so() {
    let room = Room::new();
    room.node("job").render("echo {}");
    room.prose("add ci --forge github").ok();
    room.commit();
    room.prose("add watch https://example.org/news --every 6h")
        .ok()
        .says("git prose cron --ci");
    room.prose("cron --ci")
        .ok()
        .says("- cron: \"3 0,6,12,18 * * *\"");
}
