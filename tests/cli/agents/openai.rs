//! The built-in agent, against a server on loopback that plays a script.

mod blocks;
mod caps;
mod conversation;
mod live_code;
#[path = "../../../benches/model.rs"]
pub mod model;
mod providers;

use serde_json::{Value, json};

use self::model::{Answer, Mock, calling, completion};
use crate::room::Room;

const KEY: &str = "sk-test-0123456789";

fn room_for(mock: &Mock) -> Room {
    Room::new()
        .with_env("OPENPROSE_AGENT", "openai")
        .with_env("OPENAI_BASE_URL", &format!("{}/v1/", mock.address))
        .with_env("OPENAI_API_KEY", KEY)
}

/// The last answer repeats.
fn playing(answers: Vec<Answer>) -> Mock {
    let mut answers = answers
        .clone()
        .into_iter()
        .chain(std::iter::repeat(answers[answers.len() - 1].clone()));
    Mock::start(move |_| answers.next().unwrap())
}

fn serving(answers: Vec<Answer>) -> (Room, Mock) {
    let mock = playing(answers);
    let room = room_for(&mock);
    room.node("job")
        .requires("`in.txt`")
        .facets(&["n"])
        .by_agent();
    room.commit_file("in.txt", "seven apples");
    (room, mock)
}

fn says(text: &str) -> Answer {
    completion(json!({"content": text}), "stop")
}

fn calls(name: &str, arguments: Value) -> Answer {
    calling(&[(name, arguments)])
}

fn reads() -> Answer {
    calls("read_file", json!({"path": "in.txt"}))
}

fn finishes() -> Answer {
    calls("finish", json!({"truth": {"n": 7}, "summary": "Counted."}))
}

fn bodies(mock: &Mock) -> Vec<Value> {
    mock.take()
        .into_iter()
        .map(|exchange| exchange.body)
        .collect()
}

/// The fresh and the reused tokens of the last receipt.
fn spent(room: &Room) -> [u64; 2] {
    ["fresh", "reused"].map(|kind| {
        room.last_receipt("job")["cost"]["tokens"][kind]
            .as_u64()
            .unwrap()
    })
}

#[test]
fn it_reads_and_writes_with_tools_and_counts_every_turn() {
    let write = calls(
        "write_file",
        json!({"path": "../out/truth.json", "content": "{\"n\": 7}"}),
    );
    let outside = calls("read_file", json!({"path": "../../elsewhere"}));
    let (room, mock) = serving(vec![reads(), outside, write, says("Done.")]);
    room.prose("reconcile").ok();
    assert_eq!(room.truth("job")["n"], 7);
    assert_eq!(spent(&room), [180, 240]);
    assert_eq!(room.last_receipt("job")["cost"]["model"], "m-1");
    let last = mock.take().remove(3);
    assert_eq!(last.head[0], "POST /v1/chat/completions HTTP/1.1");
    assert!(last.head.contains(&format!("authorization: Bearer {KEY}")));
    assert_eq!(last.body["messages"][3]["content"], "seven apples");
    assert!(
        last.body["messages"][5]["content"]
            .to_string()
            .contains("outside the workspace")
    );
}

#[test]
fn a_model_that_takes_no_tools_is_asked_again_without_them() {
    let (room, mock) = serving(vec![
        says(r#"{"n": "a guess"}"#),
        says("```json\n{\"truth\": {\"n\": 7}}\n```"),
    ]);
    room.prose("reconcile")
        .ok()
        .says("asked again without tools");
    assert_eq!(room.truth("job")["n"], 7);
    let second = bodies(&mock).remove(1);
    assert!(second["messages"].to_string().contains("seven apples") && second["tools"].is_null());
    assert_eq!(
        second["response_format"]["json_schema"]["schema"]["properties"]["truth"]["required"],
        json!(["n"])
    );

    room.commit_file("in.txt", "x".repeat(70_000));
    room.set_env("OPENPROSE_OPENAI_TOOLS", "off");
    room.prose("reconcile").exits(1).says("64 KiB");
    assert!(mock.take().is_empty());
    assert_eq!(room.last_receipt("job")["cost"]["unknown"], Value::Null);
}

#[test]
fn one_reply_without_a_call_takes_no_tools_from_other_nodes() {
    let (room, mock) = serving(vec![
        says("Hello."),
        says(r#"{"truth": {"n": 7}}"#),
        finishes(),
    ]);
    room.node("later").requires("`job`").by_agent();
    room.commit();
    room.prose("reconcile").ok();
    let offered: Vec<_> = bodies(&mock)
        .iter()
        .map(|body| body["tools"].is_array())
        .collect();
    assert_eq!(offered, [true, false, true]);
}

#[test]
fn a_node_that_lists_programs_never_goes_without_tools() {
    let refusal = (
        "400 Bad",
        json!({"error": {"message": "m does not support tools"}}).to_string(),
    );
    for (answer, requests) in [(says(r#"{"truth": {"n": 7}}"#), 2), (refusal, 1)] {
        let (room, mock) = serving(vec![answer]);
        room.node("job")
            .requires("`in.txt`")
            .section("Tools", "- `cli:wc`")
            .by_agent();
        room.commit();
        room.set_env("OPENPROSE_OPENAI_TOOLS", "off");
        room.prose("reconcile").exits(3).says("cannot run cli:wc");
        room.set_env("OPENPROSE_OPENAI_TOOLS", "auto");
        room.prose("reconcile").exits(1).says("tool");
        let offered: Vec<_> = bodies(&mock)
            .iter()
            .map(|body| body["tools"].is_array())
            .collect();
        assert_eq!(offered, vec![true; requests]);
    }
}

#[test]
fn a_busy_server_is_retried_and_a_refused_key_is_not() {
    let busy = |status| (status, String::new());
    let (room, _) = serving(vec![
        busy("429 Slow\r\nretry-after: 0"),
        busy("503 Down"),
        reads(),
        says(r#"{"n": 1}"#),
    ]);
    room.prose("reconcile").ok();
    for status in ["401 No", "429 Slow\r\nretry-after: 3600"] {
        let (room, mock) = serving(vec![(
            status,
            json!({"error": {"message": format!("{KEY} is bad")}}).to_string(),
        )]);
        room.prose("reconcile")
            .exits(3)
            .says("[OPENAI_API_KEY] is bad");
        assert_eq!((mock.take().len(), room.chain("job").len()), (1, 0));
    }
}

#[test]
fn a_reply_that_is_no_truth_fails_with_its_reason_and_cost() {
    let escape = calls(
        "write_file",
        json!({"path": "../../escaped", "content": ""}),
    );
    for (answers, code, fresh) in [
        (vec![says("")], "truth_missing", 45),
        (
            vec![completion(json!({"content": "{\"n\""}), "length")],
            "reply_invalid",
            90,
        ),
        (vec![says("Sure!")], "reply_invalid", 135),
        (
            vec![completion(json!({"refusal": "No."}), "stop")],
            "refusal",
            45,
        ),
        (vec![escape.clone(), says("I could not.")], "denied", 90),
        (
            vec![escape.clone(), ("401 No", String::new())],
            "unavailable",
            45,
        ),
        (vec![escape], "agent_error", 2700),
    ] {
        let (room, _) = serving(answers);
        room.prose("reconcile");
        assert_eq!(room.last_receipt("job")["reason"]["code"], code);
        assert_eq!(spent(&room)[0], fresh, "{code}");
    }
}

#[test]
fn a_reply_that_gives_no_usage_costs_what_was_reserved() {
    for (answer, code, timeout) in [
        (("200 OK", "{\"choi".to_owned()), "reply_invalid", "1m"),
        (("200 OK", "[7]".to_owned()), "reply_invalid", "1m"),
        (("endless", " ".repeat(1 << 16)), "reply_invalid", "1m"),
        (("hang", String::new()), "timeout", "3s"),
    ] {
        let (room, mock) = serving(vec![answer]);
        room.node("job")
            .requires("`in.txt`")
            .runtime("timeout", timeout)
            .by_agent();
        room.commit();
        room.prose("reconcile").exits(1);
        assert_eq!(room.last_receipt("job")["reason"]["code"], code);
        let request = bodies(&mock).remove(0);
        assert_eq!(
            spent(&room)[0],
            request.to_string().len() as u64 + request["max_tokens"].as_u64().unwrap()
        );
    }
}

#[test]
fn a_reply_that_the_budget_cut_short_is_not_acted_on_or_asked_for_again() {
    let (room, mock) = serving(vec![completion(
        json!({"content": "{\"truth\": {\"n\": 7}}"}),
        "length",
    )]);
    room.prose("reconcile --max-tokens 20k");
    assert_eq!(room.last_receipt("job")["reason"]["code"], "budget");
    let requests = bodies(&mock);
    assert_eq!(requests.len(), 1);
    assert!(
        requests[0].to_string().len() as u64 + requests[0]["max_tokens"].as_u64().unwrap()
            <= 20_000
    );
}
