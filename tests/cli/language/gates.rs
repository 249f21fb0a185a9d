//! A script's `gate` waits for a person, and no model answers it.

use rustix::process::Signal;
use serde_json::json;

use crate::git::crashes::PAY;
use crate::room::Room;

const SHIP: &str = "let made = call draft\n  x: files[\"v.txt\"]\nlet verdict = gate \"Ship it?\"\n  draft: made.x\n\
let done = call finish\n  x: verdict\nreturn { verdict: done.x, shipped: made.x }";

/// `ship` pays for `draft`, asks, and pays for `finish`. An agent is there, which would approve.
fn shipping() -> Room {
    let room = Room::new();
    for name in ["draft", "finish"] {
        let script = format!("{PAY}\n[ $PROSE_NODE = draft ] || stall; cat \"$PROSE_ARGS\"");
        room.function(name, "x", "x").render(&script);
    }
    room.agent(r#"echo '{"verdict": "yes", "approved": true}' >"$PROSE_OUT/truth.json""#);
    room.node("ship").requires("`v.txt`").executes(SHIP);
    room.commit_file("v.txt", "1");
    room
}

fn asking() -> Room {
    let room = shipping();
    room.pass(&["draft"]).says("it asks \"Ship it?\"");
    room
}

#[test]
fn a_question_waits_for_nothing_and_is_answered_in_a_shallow_clone() {
    let room = asking();
    room.advance("72h");
    room.assert_quiet();
    room.prose("reconcile --retry").ok().ran(&[]);
    assert_eq!(room.statuses("ship"), "skipped");
    let clone = room.clone_to("clone", &["--depth=1"]);
    clone
        .prose("status --check")
        .ok()
        .says("Ship it?")
        .says("draft: 1");
    assert_eq!(clone.status("ship")["state"], "waiting");
    clone.prose("answer ship yes --question 0000").exits(1);
    clone.prose("answer ship ' '").exits(2);
    clone.prose("answer ship yse").ok();
    clone
        .prose("answer ship 'not today'")
        .ok()
        .says("replaces the answer \"yse\"");
    clone.pass(&["finish"]);
    assert_eq!(
        clone.truth("ship"),
        json!({ "verdict": "not today", "shipped": "1" })
    );
    clone
        .prose("answer ship yes")
        .exits(1)
        .says("no open question");
    assert_eq!(
        clone.prose("status --json").json()["unused_answers"],
        json!(null)
    );
    clone.assert_quiet();
    clone.assert_sound();
}

#[test]
fn an_answer_approves_no_other_question() {
    let room = asking();
    room.prose("answer ship yes").ok();
    room.commit_file("v.txt", "2");
    room.prose("answer ship yes").exits(1).says("it is due");
    room.pass(&["draft"]).says("was not used");
    room.prose("status").says("Unused answers").says("draft: 2");
    room.prose("answer ship yes").ok();
    room.pass(&["finish"]);
    // The same words and payload are asked again for each render.
    room.prose("trigger ship")
        .ok()
        .ran(&["draft"])
        .says("it asks");
}

#[test]
fn what_reads_a_node_waits_for_its_answer() {
    let room = shipping();
    room.node("middle")
        .requires("the whole truth of `ship`")
        .render("input ship");
    let deploy = room.node("deploy").requires("the whole truth of `middle`");
    deploy.requires("`v.txt`").render("input middle");
    room.commit();
    room.pass(&["draft"]);
    room.prose("answer ship yes").ok();
    room.pass(&["finish", "middle", "deploy"]);
    room.commit_file("v.txt", "2");
    room.pass(&["draft"]);
    assert_eq!(room.status("deploy")["state"], "waiting");
    room.commit_file("v.txt", "1");
    room.assert_quiet();
    assert_eq!(room.status("deploy")["state"], "current");
}

#[test]
fn a_refusal_lets_nothing_go_on_with_the_last_approval() {
    let room = Room::new();
    let script =
        "let said = gate \"Ship it?\"\nif said != \"yes\":\n  throw \"refused\"\nreturn { said }";
    room.node("ship").requires("`v.txt`").executes(script);
    let deploy = room.node("deploy").requires("the whole truth of `ship`");
    deploy.requires("`v.txt`").render("input ship");
    room.commit_file("v.txt", "1");
    room.pass(&[]);
    room.prose("answer ship yes").ok();
    room.pass(&["deploy"]);
    room.commit_file("v.txt", "2");
    room.pass(&[]);
    room.prose("answer ship no").ok();
    room.prose("reconcile")
        .exits(1)
        .ran(&[])
        .says("for an earlier render");
    room.prose("trigger ship").ok().ran(&[]).says("it asks");
    room.prose("answer ship yes").ok();
    room.pass(&["deploy"]);
}

#[test]
fn the_clock_neither_ends_a_question_nor_buys_its_calls_again() {
    let room = shipping();
    room.node("ship").continuity("self-driven: hourly").executes(
        "let made = call draft\n  x: now\nlet a = gate(made)\nlet b = await gate(\"Sure?\", made)\nreturn { a, b }",
    );
    room.commit();
    room.pass(&["draft"]);
    for answer in ["one", "two"] {
        room.advance("5h");
        room.assert_quiet();
        room.prose(&format!("answer ship {answer}")).ok();
        room.pass(&[]);
    }
    assert_eq!(room.truth("ship"), json!({ "a": "one", "b": "two" }));
    room.assert_quiet();
    room.advance("1h");
    room.pass(&["draft"]).says("it asks");
}

#[test]
fn neither_a_kill_nor_a_lost_commit_loses_a_call_or_an_answer() {
    let room = asking();
    room.git(&["reset", "-q", "--hard", "HEAD~"]);
    room.pass(&[]).says("it asks");
    room.prose("answer ship yes").ok();
    room.start_stalled("reconcile", "finish")
        .signal(Signal::KILL);
    room.release();
    room.pass(&["finish"]);
    assert_eq!(room.truth("ship")["verdict"], "yes");
    // A kept render belongs to its answer.
    room.git(&["reset", "-q", "--hard", "HEAD~2"]);
    room.prose("answer ship no").ok();
    room.pass(&["finish"]);
    assert_eq!(room.truth("ship")["verdict"], "no");
    room.git(&["revert", "--no-edit", "HEAD"]);
    room.pass(&[]);
    room.assert_quiet();
    room.assert_sound();
}

#[test]
fn a_kill_before_the_question_loses_no_call() {
    let room = shipping();
    room.node("ship")
        .executes("call draft\n  x: 1\ncall finish\n  x: 1\nreturn { said: gate \"Well?\" }");
    room.commit();
    room.start_stalled("reconcile", "finish")
        .signal(Signal::KILL);
    room.release();
    room.pass(&["finish"]).says("it asks");
}

#[test]
fn two_clones_that_answer_differently_are_asked_to_settle_it() {
    let room = asking();
    let other = room.clone_to("other", &[]);
    room.prose("answer ship yes").ok();
    other.prose("answer ship no").ok();
    other.git(&["pull", "-q", "--no-rebase", "--no-edit"]);
    other.pass(&[]).says(r#"its answers differ: "no", "yes""#);
    other.assert_quiet();
    other.prose("answer ship no").ok();
    other.pass(&["finish"]);
    assert_eq!(other.truth("ship")["verdict"], "no");
    other.assert_sound();
}

#[test]
fn an_answer_that_comes_after_the_render_is_told_of() {
    let room = asking();
    let other = room.clone_to("other", &[]);
    room.prose("answer ship yes").ok();
    room.pass(&["finish"]);
    other.prose("answer ship no").ok();
    other.git(&["pull", "-q", "--rebase"]);
    let unused = r#"the answer "no" to "Ship it?" was not used"#;
    other.pass(&[]).says(unused);
    other.prose("status").says(unused);
}

#[test]
fn on_a_side_branch_only_the_sources_answers_count() {
    let room = shipping();
    room.git(&["config", "prose.to", "prose"]);
    room.pass(&["draft"]);
    room.prose("answer ship yes").ok().says("on `main`");
    // Whoever can push to the side branch puts that answer there instead.
    room.sh("a=$(git rev-parse HEAD); git reset -q --hard HEAD~; git switch -q prose; git cherry-pick $a; git switch -q main").ok();
    room.pass(&[]);
    room.assert_quiet();
    assert_eq!(room.status("ship")["state"], "waiting");
    room.prose("review").ok().says("state/answers/");
    room.prose("answer ship no").ok();
    room.pass(&["finish"]);
    assert_eq!(room.prose("show ship").ok().json()["verdict"], "no");
}

#[test]
fn sync_pushes_an_answer() {
    let room = asking();
    let remote = room.clone_to("remote.git", &["--bare"]);
    let runner = remote.clone_to("runner", &["--depth=1"]);
    runner.prose("answer ship yes").ok();
    runner.prose("reconcile --sync").ok().ran(&["finish"]);
    assert_eq!(remote.truth("ship")["verdict"], "yes");
}

#[test]
fn a_new_question_is_told_once() {
    let room = shipping().with_env("OPENPROSE_NOTIFY", r#"cat >>"$HOME/told""#);
    for version in ["2", "3"] {
        room.commit_file("v.txt", version);
        room.prose("reconcile -q").ok().says("Ship it?");
        room.prose("reconcile ship").ok();
        assert_eq!(room.prose("reconcile -q").ok().stdout, "");
    }
    assert_eq!(room.read_home("told").matches("Ship it?").count(), 2);
}

#[test]
fn run_asks_on_a_terminal_and_nowhere_else() {
    let room = shipping();
    room.sh("echo yes | git prose run ship")
        .exits(3)
        .says("only a person");
    if room.sh("script --version").code == Some(0) {
        room.sh("echo typed | script -qec 'git prose run ship' /dev/null")
            .ok()
            .says("Ship it? ")
            .says(r#""verdict": "typed""#);
    }
    room.pass(&["draft"]).says("it asks");
}

#[test]
fn no_model_is_handed_a_gate() {
    let room = shipping();
    room.function("ask", "", "a")
        .executes("return { a: gate \"Well?\" }");
    let in_english = |text| room.node("ship").section("Execution", text).by_agent();
    let scripted = |text| room.node("ship").executes(text);
    let publishing = |text| {
        room.node("ship")
            .runtime("publish", "out/**")
            .executes(text)
    };
    let cases: [(&dyn Fn(&'static str), &str); 8] = [
        (&scripted, "let a = gate \"Well?\"\nreturn { a, unknown }"),
        (&scripted, "if gate(\"Well?\") == \"yes\":\n  return {}"),
        (&scripted, "gate approve:\n  prompt: \"Well?\""),
        (&scripted, "let a = call ask\nreturn a +"),
        (&publishing, "return { a: gate \"Well?\" }"),
        (&in_english, "```\nlet a = await gate(draft)\n```"),
        (&in_english, "Call `ask`, and go by what it says."),
        (
            &in_english,
            "Call `std/delivery/human-gate` with the draft.",
        ),
    ];
    for (write, text) in cases {
        write(text);
        room.commit();
        room.prose("reconcile")
            .exits(1)
            .ran(&[])
            .says("only a person may answer");
    }
}

#[test]
fn code_carries_out_human_gate() {
    let room = shipping();
    room.function("human-gate", "content gate_level", "approved")
        .by_agent();
    room.node("ship").requires("`v.txt`").executes(
        "return call human-gate\n  content: \"the mail\"\n  gate_level: files[\"v.txt\"]",
    );
    let cases = [
        ("all", "Yes", json!({ "approved": true })),
        (
            "external",
            "yes, but shorter",
            json!({ "approved": false, "feedback": "yes, but shorter" }),
        ),
    ];
    for (level, answer, result) in cases {
        room.commit_file("v.txt", level);
        room.pass(&[]);
        room.prose("status").says("content: the mail");
        room.prose(&format!("answer ship '{answer}'")).ok();
        room.pass(&[]);
        assert_eq!(room.truth("ship"), result);
    }
    room.commit_file("v.txt", "none");
    room.pass(&[]);
    assert_eq!(room.truth("ship"), json!({ "approved": true }));
}
