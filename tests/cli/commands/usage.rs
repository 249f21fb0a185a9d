//! What the commands print, as transcripts.

use serde_json::json;

use crate::room::{Room, snapshot};

fn shop() -> Room {
    let room = Room::new();
    let stock = room
        .node("shop")
        .requires("`shop.json`: the books")
        .maintains("Immaterial: `counted_at`.");
    stock
        .facets(&["stock", "prices"])
        .maintains("Postconditions:\n- Nothing is free: `truth.prices > 0`")
        .render("cat shop.json");
    room.node("orders")
        .requires("`stock` from `shop`")
        .continuity("self-driven: daily")
        .render("input shop");
    room.node("inbox").gateway().render("echo {}");
    room.commit_file("shop.json", r#"{"stock": 1, "prices": 5}"#);
    room
}

#[test]
fn a_day_at_the_shop() {
    let room = shop();
    let mut transcript = Vec::new();
    let mut run = |lines: &[&str]| transcript.extend(lines.iter().map(|line| room.prose(line)));
    run(&[
        "compile",
        "status",
        "reconcile --dry-run",
        "reconcile",
        "reconcile",
        "status --check",
    ]);
    room.advance("1h");
    room.write("shop.json", r#"{"stock": 2, "prices": 5}"#);
    run(&["run shop"]);
    room.commit();
    run(&[
        "status --check -q",
        "reconcile",
        "show shop",
        "show shop --at HEAD^",
        "show inbox",
    ]);
    room.advance("1h");
    room.commit_file("shop.json", r#"{"stock": 2, "prices": 0}"#);
    run(&[
        "run shop",
        "reconcile",
        "reconcile -q",
        "log",
        "log shop -n 1",
        "verify",
        "show nobody",
    ]);
    snapshot!("a_day_at_the_shop", transcript);
    room.assert_sound();
}

#[test]
fn every_result_is_also_json() {
    let room = shop();
    let lines = [
        "reconcile --dry-run",
        "reconcile",
        "reconcile",
        "trigger inbox --data 1",
        "run shop",
        "verify",
    ];
    snapshot!(
        "json_results",
        lines.map(|line| room.prose(&format!("{line} --json")).ok())
    );

    assert_eq!(
        room.prose("log shop --json").ok().json(),
        json!(room.chain("shop"))
    );
    assert_eq!(
        room.prose("show shop --json").ok().json(),
        room.truth("shop")
    );
    let status = room.prose("status --json").ok().json();
    assert_eq!(
        status["edges"],
        json!([{"subscriber": "orders", "producer": "shop", "facet": "stock"}])
    );
    assert_eq!(status["diagnostics"], json!([]));
    let manifest = room.prose("compile --json").ok().json();
    assert_eq!(manifest["topology"]["edges"], status["edges"]);
    assert_eq!(
        manifest["contract_fingerprints"]["shop"],
        room.last_receipt("shop")["contract_fingerprint"]
    );
    assert_eq!(
        room.prose("promote --json").ok().json(),
        json!({"commit": null, "nodes": ["inbox", "orders", "shop"]})
    );
}

#[test]
fn reading_commands_change_nothing() {
    let room = shop();
    room.pass(&["shop", "orders"]);
    room.commit_file("shop.json", r#"{"stock": 2, "prices": 5}"#);
    let repository = || {
        room.sh("git for-each-ref; git count-objects -v; git status --porcelain --ignored")
            .ok()
            .stdout
    };
    let before = repository();
    for line in [
        "status",
        "show shop",
        "log",
        "verify",
        "reconcile --dry-run",
        "compile --check",
    ] {
        room.prose(line).ok().ran(&[]);
    }
    room.prose("run shop").ok().ran(&["shop"]);
    assert_eq!(repository(), before + "!! runs/\n");
}

#[test]
fn a_good_quiet_pass_prints_nothing() {
    let room = shop();
    for _ in 0..2 {
        let output = room.prose("reconcile -q").ok();
        assert_eq!(output.stdout + &output.stderr, "");
    }
}

#[test]
fn status_check_gives_a_clock_five_minutes() {
    let room = shop();
    room.pass(&["shop", "orders"]);
    room.prose("status --check --now 2026-03-03T00:05:00Z").ok();
    room.prose("status --check --now 2026-03-03T00:05:01Z")
        .exits(1);
}

#[test]
fn a_closed_pipe_neither_fails_a_command_nor_stops_a_pass() {
    let room = shop();
    for command in ["reconcile", "status", "log", "compile", "--help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = room
            .command("git-prose")
            .arg(command)
            .stdout(writer)
            .output()
            .unwrap();
        assert_eq!(
            (
                output.status.code(),
                &*String::from_utf8_lossy(&output.stderr)
            ),
            (Some(0), ""),
            "{command}"
        );
    }
    room.assert_quiet();
}
