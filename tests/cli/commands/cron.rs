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
