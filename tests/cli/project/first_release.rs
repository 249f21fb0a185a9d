//! State that the first release wrote opens whole, causes no render, and goes on working.
//! `tests/fixtures/first-release/make.sh` says what the repository holds.

use serde_json::{Value, json};

use crate::room::{Output, Room};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/first-release");

/// The repository in which the state was written, with its private refs, at the time of its last pass.
fn original() -> Room {
    let room = Room::new();
    room.set_now("2026-03-02T10:00:00Z");
    let bundle = format!("{FIXTURE}/repository.bundle");
    room.git(&["fetch", "-q", "--update-head-ok", &bundle, "refs/*:refs/*"]);
    room.git(&["reset", "-q", "--hard"]);
    equip(&room);
    room
}

/// A full clone and one of a single commit. Each has a home of its own.
fn clones() -> [Room; 2] {
    [&[][..], &["--depth=1"]].map(|args| {
        let clone = original().clone_to("clone", args);
        equip(&clone);
        clone
    })
}

/// With an agent and leave to act, nothing that is wrongly due can hide as deferred.
fn equip(room: &Room) {
    room.git(&["config", "prose.act", "true"]);
    room.agent(
        r#"if [ "$PROSE_NODE" = feed ]; then cat feed.json
else echo "{\"result\": \"$(cat memory.md)\", \"memory\": \"\"}"; fi >"$PROSE_OUT/truth.json""#,
    );
}

/// A pass that runs exactly these renders. It exits 1, because `faxes` stands failed.
#[track_caller]
fn pass(room: &Room, renders: &[&str]) -> Output {
    let output = room.prose("reconcile --json").exits(1).ran(renders);
    let rows = output.json()["nodes"].as_array().cloned().unwrap();
    let is_bad = |row: &&Value| {
        ["failed", "held", "deferred"]
            .iter()
            .any(|outcome| row["outcome"] == *outcome)
    };
    assert_eq!(
        Vec::from_iter(rows.iter().filter(is_bad).map(|row| &row["node"])),
        ["faxes"],
        "{output}"
    );
    output
}

/// Everything in `old` is the same in `new`, which may have more fields. Sentences may be reworded.
#[track_caller]
fn assert_keeps(new: &Value, old: &Value, path: &str) {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            for (key, old) in old {
                let new = new
                    .get(key)
                    .unwrap_or_else(|| panic!("{path}.{key} is gone"));
                if key != "why" {
                    assert_keeps(new, old, &format!("{path}.{key}"));
                }
            }
        }
        (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            for (index, (new, old)) in new.iter().zip(old).enumerate() {
                assert_keeps(new, old, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(new, old, "{path}"),
    }
}

#[test]
fn it_reads_as_it_did_and_a_pass_changes_nothing() {
    for room in clones() {
        for command in ["verify", "status", "cost"] {
            let old = std::fs::read(format!("{FIXTURE}/{command}.json")).unwrap();
            let new = room.prose(&format!("{command} --json")).ok().json();
            assert_keeps(&new, &serde_json::from_slice(&old).unwrap(), command);
        }
        let unvouched = room
            .prose("verify --json --signers allowed_signers")
            .exits(1)
            .json()["problems"]
            .to_string();
        assert!(
            unvouched.contains(r#""node":"shop""#) && !unvouched.contains(r#""node":"signed""#),
            "{unvouched}"
        );

        let before = room.head();
        pass(&room, &[]);
        // Newer rules may compile the contracts again, which is free.
        assert_eq!(
            room.git(&[
                "diff",
                "--name-only",
                &before,
                "HEAD",
                "--",
                ":!state/world-model/@forme",
                ":!state/.gitattributes"
            ]),
            ""
        );
        room.prose(&format!("verify --since {before}")).ok();
        room.prose("compile")
            .ok()
            .ran(&[])
            .says("because: it has the news");
        room.assert_sound();
    }
}

#[test]
fn each_kind_of_input_still_wakes_exactly_its_nodes() {
    for room in clones() {
        let before = room.head();
        let edit = |path: &str, text: &str, renders: &[&str]| {
            room.commit_file(path, text);
            pass(&room, renders)
        };
        edit(
            "shop/stock.json",
            r#"{"items": ["jam", "tea"]}"#,
            &["shop", "archive"],
        );
        edit(
            "shop/stock.json",
            r#"{"items": ["jam"]}"#,
            &["shop", "archive", "orders"],
        );
        edit("feed.json", r#"{"items": [1], "seen_at": 2}"#, &["feed"]);
        edit(
            "feed.json",
            r#"{"items": [2], "seen_at": 2}"#,
            &["feed", "digest"],
        );
        for name in ["forked", "adopted", "signed"] {
            edit(&format!("{name}.txt"), "three", &[name]);
        }

        let triage = edit("tickets.json", r#"["crash", "typo", "slow"]"#, &["rate"]).row("triage");
        assert_eq!(triage["calls"], json!({"ran": 1, "reused": 2}));

        let listed =
            room.read("alerts.jsonl") + r#"{"action": "notify", "key": "new", "arguments": {}}"#;
        edit("alerts.jsonl", &listed, &["alerts", "notify"]).says("did notify new");

        room.prose("trigger mail --data '\"msg2\"' --id second")
            .exits(1)
            .ran(&[])
            .says("duplicate");
        room.prose("trigger mail --data '\"msg4\"'")
            .exits(1)
            .ran(&["mail", "sort@msg4"]);
        room.prose("trigger diary").exits(1).ran(&["diary"]);
        assert_eq!(room.truth("diary")["said"], "It is Monday.");

        room.write_home("fax-works", "");
        room.advance("1m");
        room.pass(&["faxes"]);
        assert_eq!(room.truth("faxes")["faxes"][0]["payload"], "fax1");
        room.advance("2h");
        room.pass(&["tick"]);

        // `changes` reads the commits since its last render, which a shallow clone lacks.
        room.git(&["fetch", "-q", "--depth=1000"]);
        room.commit_file("docs/en/Setup.md", "short");
        room.pass(&[
            "translate@docs/en/Setup.md",
            "proof@docs/en/Setup.md",
            "index",
            "changes",
        ]);
        assert_eq!(room.read("docs/fr/Setup.md"), "SHORT");
        assert_eq!(room.truth("changes")["new"], 1);
        room.assert_quiet();
        room.prose(&format!("verify --since {before}")).ok();
        room.assert_sound();
    }
}

#[test]
fn its_queued_event_arrives_and_its_kept_render_is_restored() {
    let room = original();
    pass(&room, &["mail", "sort@msg3"]);
    assert_eq!(
        room.truth("mail")["email"],
        json!({"msg1": 1, "msg2": 1, "msg3": 1})
    );
    room.commit_file("docs/en/a.md", "uno\n");
    pass(&room, &["changes"]).outcome("translate@docs/en/a.md", "restored");
    assert_eq!(room.read("docs/fr/a.md"), "UNO\n");
    room.assert_sound();
}

#[test]
fn a_job_that_the_rules_now_read_differently_takes_the_new_reading_if_that_buys_nothing() {
    let room = Room::new();
    room.git(&[
        "fetch",
        "-q",
        "--update-head-ok",
        &format!("{FIXTURE}/readings.bundle"),
        "refs/*:refs/*",
    ]);
    room.git(&["reset", "-q", "--hard"]);
    room.agent("exit 1");
    // `report` has a need with two readings now, and `page` would poll, where an agent once wrote it.
    let output = room
        .prose("reconcile --json")
        .exits(1)
        .outcome("report", "held")
        .outcome("page", "held");
    assert!(output.renders.iter().all(|node| node == "api"), "{output}");
    room.prose("compile").ok().says("page (by fetch)");
    room.assert_sound();
}

/// A paid job as an earlier release left it: that release read "on Monday" as a period, and no bare field.
fn read_the_old_way(truth: &str) -> Room {
    let room = Room::new();
    room.git(&[
        "fetch",
        "-q",
        "--update-head-ok",
        &format!("{FIXTURE}/../second-release/{truth}.bundle"),
        "refs/*:refs/*",
    ]);
    room.git(&["reset", "-q", "--hard"]);
    room.agent(r#"echo '{"price": 1}' >"$PROSE_OUT/truth.json""#);
    room.set_now("2026-03-10T09:00:00Z");
    room
}

#[test]
fn a_new_reading_that_would_buy_a_render_is_held_until_adopt_or_promote() {
    for (steps, renders) in [
        (&["adopt job"][..], &[][..]),
        (&["compile", "promote"], &["job"]),
    ] {
        let room = read_the_old_way("monday");
        room.prose("reconcile")
            .exits(1)
            .ran(&[])
            .says("git prose adopt job");
        room.node("new").render("echo {}");
        room.commit();
        room.prose("reconcile --json")
            .exits(1)
            .ran(&["new"])
            .outcome("job", "held");
        for step in steps {
            room.prose(step).ok();
        }
        room.pass(renders);
        room.clone_to("clone", &[]).prose("compile --check").ok();
        room.assert_sound();
    }
}

#[test]
fn a_result_that_breaks_a_newly_read_postcondition_is_not_current() {
    let room = read_the_old_way("price");
    room.prose("reconcile")
        .exits(1)
        .ran(&[])
        .says("its result breaks");
    room.prose("adopt job").exits(1).says("does not hold");
}
