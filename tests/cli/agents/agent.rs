//! Any program as the agent, by `prose.agentCommand`.

use serde_json::json;

use crate::room::{Room, snapshot};

const TRUTH: &str = r#"echo '{"brief": 1}' >"$PROSE_OUT/truth.json""#;

fn report(json: &str) -> String {
    format!("{TRUTH}; echo '{json}' >\"$PROSE_REPORT\"")
}

fn brief(agent: &str) -> Room {
    let room = Room::new();
    let conditions = "Postconditions:\n- It is positive: `truth.brief > 0`\n- It reads well.";
    room.node("writer")
        .facets(&["brief"])
        .maintains(conditions)
        .by_agent();
    room.commit();
    room.agent(agent);
    room
}

#[test]
fn the_prompt_comes_on_standard_input_and_the_report_goes_into_the_receipt() {
    let said = r#"{"provider": "acme", "model": "m-1", "tokens": {"fresh": 70, "reused": 30}, "summary": "wrote it", "attested": ["p2"]}"#;
    let room = brief(&format!(
        r#"sed "s|${{PROSE_OUT%/*}}|<workspace>|" >"$HOME/prompt"; {}"#,
        report(said)
    ));
    room.pass(&["writer"]).says("70 tokens and 30 cached");
    let receipt = room.last_receipt("writer");
    assert_eq!(
        receipt["cost"],
        json!({"provider": "acme", "model": "m-1", "tokens": {"fresh": 70, "reused": 30}, "surprise_cause": "input"})
    );
    assert_eq!(receipt["semantic_diff"]["summary"], "wrote it");
    snapshot!("prompt", [room.read_home("prompt")]);
}

#[test]
fn an_agent_that_reports_no_tokens_is_paid_at_an_unknown_cost() {
    let room = brief(&report(r#"{"attested": ["p2"]}"#));
    room.pass(&["writer"]).says("cost unknown");
    assert_eq!(room.last_receipt("writer")["cost"]["unknown"], true);
}

#[test]
fn an_agent_must_attest_and_gets_one_chance_to_mend() {
    let room = brief(&report(r#"{"tokens": {"fresh": 10}, "attested": ["p1"]}"#));
    room.prose("reconcile")
        .exits(1)
        .ran(&["writer", "writer"])
        .says("It reads well");
    let receipt = room.last_receipt("writer");
    assert_eq!(
        (
            &receipt["reason"]["code"],
            &receipt["cost"]["tokens"]["fresh"]
        ),
        (&json!("postcondition_unattested"), &json!(20))
    );

    room.agent(&format!(
        "{TRUTH}; if grep -q 'was not attested'; then {}; fi",
        report(r#"{"attested": ["p2"]}"#)
    ));
    room.prose("reconcile --retry")
        .ok()
        .ran(&["writer", "writer"]);
}

#[test]
fn what_an_agent_prints_is_not_its_truth() {
    let room = brief(r#"echo '{"brief": 1}'"#);
    room.prose("reconcile").exits(1).ran(&["writer"]);
    assert_eq!(
        room.last_receipt("writer")["reason"]["code"],
        "truth_missing"
    );
}

#[test]
fn a_missing_agent_is_tried_once_and_defers_all_its_nodes() {
    let room = brief("exit 127");
    room.node("other").by_agent();
    room.commit();
    let output = room
        .prose("reconcile -j 1 --json")
        .exits(3)
        .outcome("writer", "deferred")
        .outcome("other", "deferred");
    assert_eq!(output.renders.len(), 1);
}

#[test]
fn a_paid_render_is_committed_while_others_still_run() {
    let room = brief(&report(r#"{"attested": ["p2"]}"#));
    room.node("slow")
        .requires("`writer`: the brief")
        .render("stall; echo {}");
    room.commit();
    let pass = room.start_stalled("reconcile", "slow");
    room.wait_until("the paid render's commit", || {
        room.statuses("writer") == "rendered"
    });
    room.release();
    pass.wait().ok().ran(&["writer", "slow"]);
}

#[test]
fn a_paid_render_that_a_reset_dropped_is_restored_not_paid_again() {
    let room = brief(&report(r#"{"tokens": {"fresh": 10}, "attested": ["p2"]}"#));
    let before = room.head();
    room.pass(&["writer"]);
    let receipt = room.last_receipt("writer");
    room.git(&["reset", "-q", "--hard", &before]);
    room.remove(".git/prose");
    room.advance("1h");
    let output = room
        .prose("reconcile --json")
        .ok()
        .ran(&[])
        .outcome("writer", "restored");
    assert_eq!(output.json()["tokens"]["fresh"], 0);
    let restored = room.last_receipt("writer");
    assert_eq!(
        [&restored["cost"], &restored["as_of"]],
        [&receipt["cost"], &receipt["as_of"]]
    );
    room.assert_sound();
}
