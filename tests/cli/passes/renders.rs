//! The render protocol, and processes that misbehave.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::room::Room;

#[test]
fn the_environment_is_cut_to_what_was_asked_for() {
    let room = Room::new();
    let names = "- `FROM_CONTRACT`: one\n- `FROM_FILE`: two\n- `GIT_PAGER`: optional";
    room.node("probe")
        .section("Environment", names)
        .render(r#"env >"$HOME/env"; cat >"$HOME/stdin"; pwd >"$HOME/pwd"; echo {}"#);
    room.commit();
    room.write(
        ".env",
        "FROM_FILE=file\nFROM_CONTRACT=file\nUNASKED_IN_FILE=file\n",
    );
    room.git(&["config", "prose.passEnv", "FROM_CONFIG"]);
    ["FROM_CONTRACT", "FROM_CONFIG", "UNASKED", "GIT_PAGER"]
        .iter()
        .for_each(|name| room.set_env(name, "set"));
    room.sh("echo typed | git prose reconcile")
        .ok()
        .ran(&["probe"]);

    let env = room.read_home("env");
    for line in [
        "FROM_CONTRACT=set",
        "FROM_CONFIG=set",
        "FROM_FILE=file",
        "PROSE_NODE=probe",
        "PROSE_NOW=2026-03-02T09:00:00Z",
        "TZ=UTC",
    ] {
        assert!(
            env.lines().any(|found| found == line),
            "{line} is not in:\n{env}"
        );
    }
    assert!(
        !env.lines().any(|line| ["UNASKED", "GIT_", "OPENPROSE_"]
            .iter()
            .any(|start| line.starts_with(start))),
        "{env}"
    );
    assert_eq!(room.read_home("stdin"), "");
    assert!(!std::path::Path::new(room.read_home("pwd").trim()).starts_with(&room.dir));
    assert_eq!(std::fs::read_dir(room.home("../tmp")).unwrap().count(), 0);
    room.with_env("FROM_CONTRACT", "other").assert_quiet();
}

#[test]
fn a_render_gets_its_prior_files_and_replaces_them_all() {
    let room = Room::new();
    let script = r#"n=$(ls "$PROSE_PRIOR" | awk 'END { print NR }'); : >"$PROSE_OUT/$n.md"
        echo ignored; echo "{\"had\": $n}" >"$PROSE_OUT/truth.json""#;
    room.node("count").render(script);
    room.commit();
    room.pass(&["count"]);
    assert_eq!(room.truth("count"), json!({"had": 0}));
    room.prose("trigger count").ok().ran(&["count"]);
    assert_eq!(
        room.git(&[
            "ls-tree",
            "--name-only",
            &format!("HEAD:{}", room.state("count", "published"))
        ]),
        "2.md\ntruth.json"
    );
    room.assert_sound();
}

#[test]
fn a_render_is_told_what_moved() {
    let room = Room::new();
    room.node("source")
        .requires("`data.json`: the data")
        .facets(&["a", "b"])
        .render("cat data.json");
    let probe = room
        .node("probe")
        .requires("`a` from `source`")
        .requires("`docs/`: the manual")
        .facets(&["seen"]);
    probe
        .maintains("Postconditions:\n- It reads well.")
        .render(r#"cp "$PROSE_RENDER" "$HOME/render.json"; echo '{"seen": 1}'"#);
    room.write("docs/a.md", "one\n");
    room.commit_file("data.json", r#"{"a": {"n": 1}, "b": 1}"#);
    room.pass(&["source", "probe"]);
    room.write("docs/a.md", "two\n");
    room.write("docs/b.md", "new\n");
    room.commit_file("data.json", r#"{"a": {"n": 2}, "b": 2}"#);
    let shallow = room.clone_to("shallow", &["--depth=1"]);
    room.pass(&["source", "probe"]);

    let told = || serde_json::from_str::<Value>(&room.read_home("render.json")).unwrap();
    let mut full = told();
    assert!(
        full["contract"]
            .take()
            .as_str()
            .unwrap()
            .ends_with(".prose.md")
    );
    assert_eq!(full["wake"], room.last_receipt("probe")["wake"]);
    crate::room::snapshot!(
        "prose_render",
        [format!(
            "{:#}",
            json!([full["node"], full["facets"], full["attest"], full["moved"]])
        )]
    );

    shallow.pass(&["source", "probe"]);
    assert_eq!(
        told()["moved"]["files:docs"]["files"][0],
        json!({"path": "docs/a.md", "change": "modified"})
    );
}

/// Starts a child that holds the pipes and ignores gentle signals, and notes its id.
const CHILD: &str = r#"(trap '' INT TERM; exec sleep 600) & echo $! >"$HOME/child""#;

fn wait_for_the_child_to_end(room: &Room) {
    let child = room.read_home("child");
    // Where nothing reaps orphans, it stays as a zombie.
    let is_zombie = || {
        std::fs::read_to_string(format!("/proc/{}/stat", child.trim()))
            .is_ok_and(|stat| stat.contains(") Z"))
    };
    room.wait_until("the render's child to end", || {
        room.sh(&format!("kill -0 {child}")).code != Some(0) || is_zombie()
    });
}

#[test]
fn a_render_that_hangs_is_ended_with_its_children() {
    let room = Room::new();
    room.node("hang")
        .runtime("timeout", "1s")
        .render(&format!("{CHILD}; echo {{}}; sleep 600"));
    room.node("fine").render("echo {}");
    room.commit();
    room.prose("reconcile --json")
        .exits(1)
        .outcome("fine", "rendered")
        .says("timeout");
    assert_eq!(room.last_receipt("hang")["reason"]["code"], "timeout");
    wait_for_the_child_to_end(&room);
}

#[test]
fn a_child_left_behind_neither_delays_the_pass_nor_outlives_it() {
    let room = Room::new();
    room.node("parent").render(&format!("{CHILD}; echo {{}}"));
    room.commit();
    room.pass(&["parent"]);
    wait_for_the_child_to_end(&room);
}

#[test]
fn both_pipes_are_drained() {
    let room = Room::new();
    let flood = "dd if=/dev/zero bs=1048576 count=40";
    room.node("noisy").render(&format!(
        r#"{flood} >&2; {flood}; echo {{}} >"$PROSE_OUT/truth.json""#
    ));
    room.node("printed")
        .render(&format!("{flood} >&2; {flood}"));
    room.commit();
    let output = room
        .prose("reconcile --json")
        .exits(1)
        .outcome("noisy", "rendered");
    assert_eq!(room.last_receipt("printed")["reason"]["code"], "limit");
    assert!(output.stderr.len() < 20_000);
}

#[test]
fn a_render_cannot_drive_the_terminal() {
    let room = Room::new();
    room.node("loud")
        .render(r"printf '\033[2Jgone' >&2; exit 1");
    room.commit();
    assert!(
        !room
            .prose("reconcile")
            .exits(1)
            .says("gone")
            .stderr
            .contains('\x1b')
    );
}

#[test]
fn an_interrupted_or_killed_pass_ends_its_renders_and_the_next_goes_on() {
    for signal in [Signal::INT, Signal::KILL] {
        let room = Room::new();
        room.node("slow")
            .render(&format!("{CHILD}; stall; echo {{}}"));
        room.commit();
        let output = room.start_stalled("reconcile", "slow").signal(signal);
        assert_eq!(output.code, (signal == Signal::INT).then_some(130));
        wait_for_the_child_to_end(&room);
        room.release();
        room.pass(&["slow"]);
        assert_eq!(room.statuses("slow"), "rendered");
        room.assert_sound();
    }
}

#[test]
fn a_pass_started_by_a_render_exits_at_once() {
    let room = Room::new();
    room.git(&[
        "config",
        "prose.allowRead",
        room.dir.join(".git").to_str().unwrap(),
    ]);
    room.node("nested")
        .render(r#"(cd "$HOME/../repo" && git prose reconcile --wait >&2); echo {}"#);
    room.commit();
    room.pass(&["nested"]);
}
