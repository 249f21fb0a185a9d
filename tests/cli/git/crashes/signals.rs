//! However a pass ends, no render outlives it.

use rustix::process::Signal;

use crate::room::Room;

/// `quick` ends at once. Then `slow` stalls, beside a child that ignores every polite signal.
fn room() -> Room {
    let room = Room::new();
    room.node("quick").render("echo {}");
    let child = "(trap '' INT TERM HUP; exec sleep 600) >/dev/null 2>&1 &\necho $$,$! >~/pids";
    room.node("slow")
        .requires("`quick`: all of it")
        .render(&format!("{child}\nstall\necho {{}}"));
    room.commit();
    room
}

/// An orphan stays in the table, as a zombie, until init gets round to it.
fn wait_for_renders_to_go(room: &Room) {
    let ps = || room.sh("ps -o stat= -p $(cat ~/pids)");
    assert_eq!(ps().stderr, "");
    room.wait_until("the render and its child to end", || {
        ps().stdout.lines().all(|state| state.contains('Z'))
    });
}

fn workspaces(room: &Room) -> String {
    room.sh("ls -A $TMPDIR").ok().stdout
}

#[test]
fn an_interrupt_commits_what_is_finished_and_leaves_nothing_behind() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let room = room();
        let output = room
            .start_stalled("reconcile", "slow")
            .signal(signal)
            .says("interrupted");
        assert_ne!(output.code, Some(0));
        assert_eq!(workspaces(&room), "");
        wait_for_renders_to_go(&room);
        assert_eq!(
            [room.statuses("quick"), room.statuses("slow")],
            ["rendered", ""]
        );
        room.assert_sound();
        room.release();
        room.pass(&["slow"]);
    }
}

#[test]
fn a_kill_leaves_no_render_running() {
    let room = room();
    assert_eq!(
        room.start_stalled("reconcile", "slow")
            .signal(Signal::KILL)
            .code,
        None
    );
    wait_for_renders_to_go(&room);
    room.wait_until("the workspace to go", || workspaces(&room).is_empty());
    room.release();
    room.prose("reconcile").ok();
    assert_eq!(room.statuses("slow"), "rendered");
    room.assert_sound();
}

#[test]
fn a_signal_that_was_ignored_stays_ignored() {
    let room = Room::new();
    room.node("slow").render("stall\necho {}");
    room.commit();
    room.arm_stall();
    let pass = format!(
        "trap '' HUP INT; '{}' reconcile &",
        env!("CARGO_BIN_EXE_git-prose")
    );
    let signal = "until [ -e ~/stalled-slow ]; do sleep 0.02; done; kill -HUP $!; kill -INT $!; rm ~/stall; wait $!";
    room.sh(&format!("{pass} {signal}")).ok().ran(&["slow"]);
    assert_eq!(room.statuses("slow"), "rendered");
}
