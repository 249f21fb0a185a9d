//! One instance for each file or member, and subscribers of one or of all.

use serde_json::json;

use crate::room::{Room, snapshot};

const COUNT: &str = r#"[ "$(cat "$PROSE_KEY")" != bad ]; echo "{\"n\": $(wc -w <"$PROSE_KEY")}""#;
const LIST: &str = r#"echo "{\"saw\": \"$(cd $PROSE_INPUTS; echo *)\"}""#;

fn pages() -> Room {
    let room = Room::new();
    room.node("words")
        .id("w")
        .requires("each `docs/*.md`: a page")
        .render(COUNT);
    room.node("echo")
        .requires("this page's whole truth from `words`")
        .render("cat $PROSE_INPUTS/*/truth.json");
    room.node("total")
        .requires("the whole truth of `words`")
        .render(LIST);
    room.write("docs/a.md", "one");
    room.commit_file("docs/b.md", "one two");
    room.pass(&[
        "words@docs/a.md",
        "words@docs/b.md",
        "echo@docs/a.md",
        "echo@docs/b.md",
        "total",
    ]);
    room
}

fn mail() -> Room {
    let room = Room::new();
    let truth = r#"sed 's/.*"payload":\(.*\)}]$/{"email": \1, "all": 1}/' $PROSE_EVENTS"#;
    room.node("mail")
        .gateway()
        .facets(&["email:<id>"])
        .render(truth);
    room.node("sort")
        .requires("the `email:<id>` facet of `mail`")
        .render("input mail");
    room.commit();
    room
}

#[test]
fn an_edit_wakes_one_instance_its_chain_and_the_fan_in() {
    let room = pages();
    room.commit_file("docs/a.md", "uno");
    room.pass(&["words@docs/a.md"]);
    room.commit_file("docs/b.md", "one two three");
    room.pass(&["words@docs/b.md", "echo@docs/b.md", "total"]);
    assert_eq!(
        room.last_receipt("total")["input_fingerprints"]
            .as_object()
            .unwrap()
            .len(),
        1
    );
    let clone = room.clone_to("clone", &["--depth=1"]);
    clone.assert_quiet();
    let commands = [
        "why total",
        "show words",
        "graph",
        "log words@docs/b.md",
        "run words",
        "trigger words",
        "why words@nope",
        "compile",
    ];
    snapshot!("families", commands.map(|args| clone.prose(args)));
}

#[test]
fn an_instance_that_fails_stops_no_other() {
    let room = pages();
    room.write("docs/c.md", "bad");
    room.commit_file("docs/d.md", "good");
    room.prose("reconcile --json")
        .exits(1)
        .ran(&[
            "words@docs/c.md",
            "words@docs/d.md",
            "echo@docs/d.md",
            "total",
        ])
        .outcome("echo@docs/c.md", "held");
    assert_eq!(
        room.truth("total")["saw"],
        "words@docs%2Fa.md words@docs%2Fb.md words@docs%2Fd.md"
    );
    assert_eq!(
        room.status("words")["instances"],
        json!({"current": 3, "failed": 1})
    );
}

#[test]
fn a_member_that_comes_back_is_free_until_it_is_pruned() {
    let room = pages();
    let away_and_back = |prune: bool, renders: &[&str]| {
        room.remove("docs/b.md");
        room.commit();
        room.pass(&["total"]);
        room.prose(if prune { "prune" } else { "prune --dry-run" })
            .ok()
            .says("words@docs/b.md");
        room.commit_file("docs/b.md", "one two");
        room.pass(renders);
    };
    away_and_back(false, &["total"]);
    away_and_back(true, &["words@docs/b.md", "echo@docs/b.md", "total"]);
    room.remove("src/total.prose.md");
    room.remove("src/words.prose.md");
    room.commit();
    room.prose("prune").ok();
    assert!(
        room.exists(&room.state("echo@docs%2Fa.md", "receipts.jsonl"))
            && !room.exists(&room.state("total", ""))
    );
    room.assert_sound();
}

#[test]
fn a_renamed_family_keeps_its_instances() {
    let room = pages();
    ["echo", "total"]
        .iter()
        .for_each(|node| room.remove(&format!("src/{node}.prose.md")));
    room.replace("src/words.prose.md", "name: words", "name: count");
    room.commit();
    room.pass(&[]);
    assert_eq!(room.truth("count@docs%2Fb.md")["n"], 2);
}

#[test]
fn any_key_is_safe_on_disk_and_an_instance_sees_only_its_member() {
    let room = mail();
    let keys = [
        "../x",
        ".git",
        "",
        &"k".repeat(400),
        "Ab",
        "aB",
        "a#b@c",
        "\u{0}",
    ];
    let members: serde_json::Map<_, _> = keys
        .iter()
        .map(|key| (key.to_string(), json!(key.len())))
        .collect();
    room.write_home("event", &json!(members).to_string());
    assert_eq!(
        room.prose("trigger mail --payload ../home/event")
            .ok()
            .renders
            .len(),
        1 + keys.len()
    );
    let dirs: std::collections::HashSet<_> = room
        .git(&["ls-tree", "--name-only", "HEAD:state/world-model"])
        .lines()
        .map(str::to_lowercase)
        .collect();
    assert!(
        dirs.len() == keys.len() + 2 && dirs.iter().all(|dir| dir.len() < 80),
        "{dirs:?}"
    );
    assert_eq!(
        room.prose("show sort@../x").json(),
        json!({"email": {"../x": 4}})
    );
    room.prose("why sort@a#b@c").ok().says("mail rendered");
    room.assert_quiet();
    room.assert_sound();
    room.prose("trigger mail --data []")
        .exits(1)
        .ran(&["mail"])
        .says("must be an object");
}

#[test]
fn the_budget_holds_back_a_wide_glob_and_its_subscriber() {
    let room = Room::new().with_env("OPENPROSE_MAX_RENDERS", "2");
    room.node("read").requires("each `*.txt`").by_agent();
    room.node("total")
        .requires("the whole truth of `read`")
        .render(LIST);
    (0..9).for_each(|n| room.write(&format!("{n}.txt"), ""));
    room.commit();
    room.agent("echo {} >$PROSE_OUT/truth.json");
    room.prose("reconcile")
        .exits(3)
        .ran(&["read@0.txt", "read@1.txt"])
        .says("4 more of read");
    room.prose("reconcile read@7.txt").ok().ran(&["read@7.txt"]);
}
