//! Instances of patterns.

use serde_json::json;

use crate::room::Room;

const CHAIN: &str = "---\nkind: pattern\n---\n### Slots\n- `steps`\n### Config\n- `times` (integer, default: 2): how often\n### Delegation\n```prose\n\
let all = []\nrepeat times:\n  for step in steps:\n    let x = call step\n      x: x\n    record step in all\nreturn { x, all, absent }\n```\n";

fn with(instance: &str) -> Room {
    let room = Room::new();
    room.write("src/chain.prose.md", CHAIN);
    room.function("wrap", "x", "x")
        .render(r#"cat "$PROSE_ARGS""#);
    room.node("n")
        .section(
            "Patterns",
            &format!(
                "```yaml\n- name: it\n  {}\n```",
                instance.replace("; ", "\n  ")
            ),
        )
        .executes("return call it\n  x: 1");
    room.commit();
    room
}

#[test]
fn slots_and_config_are_bound() {
    let room = with("pattern: chain; with: {steps: [wrap]}");
    room.pass(&["wrap"; 2]);
    assert_eq!(
        room.truth("n"),
        json!({ "x": { "x": { "x": 1 } }, "all": ["wrap", "wrap"], "absent": null })
    );
    with("pattern: chain; with: {steps: [wrap, {pattern: chain, with: {steps: [wrap]}}]}; config: {times: 1}")
        .pass(&["wrap"; 3]);
}

#[test]
fn a_bad_instance_holds_its_node() {
    for (instance, says) in [
        ("pattern: chains", "no pattern `chains`"),
        ("pattern: chain", "`steps` of `chain` is not filled"),
        (
            "pattern: chain; with: {steps: nobody}",
            "no function `nobody`",
        ),
        (
            "pattern: chain; with: {steps: wrap, step2: wrap}",
            "no slot `step2`",
        ),
        (
            "pattern: chain; with: {steps: wrap}; config: {time: 1}",
            "no config `time`",
        ),
        (
            "pattern: chain; with: {steps: wrap}; config: {times: many}",
            "a whole number",
        ),
        ("pattern: [", "no pattern instance"),
    ] {
        let room = with(instance);
        room.prose("lint")
            .exits(1)
            .says(says)
            .says("src/n.prose.md:1");
        room.prose("reconcile").exits(1).ran(&[]);
    }
}

#[test]
fn a_pattern_in_english_is_carried_out_by_the_agent() {
    let room = with("pattern: chain; with: {steps: wrap}");
    room.commit_file(
        "src/chain.prose.md",
        "---\nkind: pattern\n---\n### Slots\n- `steps`\n### Delegation\nDo each step.\n",
    );
    room.agent(
        r#"ls ../functions/src/wrap.prose.md >&2; cp "$PROSE_ARGS" "$PROSE_OUT/truth.json""#,
    );
    room.pass(&["chain"]);
    assert_eq!(room.truth("n")["steps"], "wrap");
    room.prose("run chain").exits(1).says("is a pattern");
}

#[test]
fn a_responsibility_fills_a_slot_and_its_needs_are_the_arguments() {
    let room = with("pattern: chain; with: {steps: [worker]}; config: {times: 1}");
    room.node("worker")
        .requires("`x`: what to work on")
        .render(r#"cat "$PROSE_ARGS""#);
    room.commit();
    room.pass(&["worker"]);
    assert_eq!(room.truth("n")["x"], json!({"x": 1}));
    assert_eq!(room.status("worker")["state"], "waiting");
    room.remove("scripts/worker.sh");
    room.node("worker")
        .requires("`x`: what to work on")
        .executes("return { y: x + 1 }");
    room.commit();
    room.pass(&[]);
    assert_eq!(room.truth("n")["x"], json!({"y": 2}));

    let room = with("pattern: chain; with: {steps: ['n']}");
    room.prose("lint").exits(1).says("calls itself");
}

#[test]
fn a_need_on_an_instance_reads_the_node_that_declares_it() {
    let room = with("pattern: chain; with: {steps: [wrap]}; config: {times: 1}");
    room.node("reader")
        .requires("the result of `it`")
        .render("input n");
    let own = room
        .node("own")
        .requires("name: mine\n  pattern: chain\n  with: {steps: []}")
        .requires("`mine`: its result");
    own.executes("return call mine");
    room.commit();
    room.pass(&["wrap", "reader"]);
    assert_eq!(
        (room.truth("reader"), &room.truth("own")["all"]),
        (room.truth("n"), &json!([]))
    );
}

const REVIEW: &str = "---\nkind: pattern\n---\n### Slots\n- `worker`\n- `critic`\n### Delegation\n```prose\n\
let draft = call worker\n  task: task\nlet notes = call critic\n  draft: draft\nreturn { draft, notes }\n```\n";
const REVIEWED: &str =
    "```yaml\n- name: reviewed\n  pattern: review\n  with: {worker: writer, critic: reviewer}\n```";

#[test]
fn an_instance_that_no_script_calls_is_a_node_with_its_slots_needs() {
    let room = Room::new();
    room.write("src/review.prose.md", REVIEW);
    room.node("facts")
        .requires("`facts.json`")
        .render("cat facts.json");
    room.node("writer")
        .requires("the whole truth of `facts`")
        .render("[ ! -e rules.json ]; input facts");
    let reviewer = room.node("reviewer").requires("`draft`: what to judge");
    reviewer.requires("`rules.json`").render("cat rules.json");
    room.node("host").section("Patterns", REVIEWED).by_agent();
    room.agent(r#"[ ! -e ../functions ]; input reviewed >"$PROSE_OUT/truth.json""#);
    room.write("facts.json", r#"{"a": 1}"#);
    room.commit_file("rules.json", r#"{"b": 1}"#);
    room.prose("reconcile reviewed")
        .ok()
        .ran(&["facts", "writer", "reviewer"]);
    room.commit_file("rules.json", r#"{"b": 2}"#);
    room.prose("reconcile host").ok().ran(&["reviewer", "host"]);
    room.commit_file("facts.json", r#"{"a": 2}"#);
    room.prose("reconcile host")
        .ok()
        .ran(&["facts", "writer", "reviewer", "host"]);
    assert_eq!(
        room.truth("host"),
        json!({ "draft": { "a": 2 }, "notes": { "b": 2 } })
    );
    room.assert_sound();
}

#[test]
fn an_instance_of_functions_works_on_what_its_contract_requires() {
    let room = Room::new();
    room.write("src/review.prose.md", REVIEW);
    room.function("writer", "task", "task")
        .render(r#"cat "$PROSE_ARGS""#);
    room.function("reviewer", "draft", "").render("echo '{}'");
    let host = room
        .node("host")
        .requires("`task`: `task.txt`")
        .requires("the result of `reviewed`");
    host.section("Patterns", REVIEWED).render("input reviewed");
    room.commit_file("task.txt", "tea");
    room.pass(&["writer", "reviewer", "host"]);
    assert_eq!(room.truth("reviewed")["draft"], json!({ "task": "tea" }));
    room.assert_quiet();
}
