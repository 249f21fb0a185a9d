//! The built-in agent, against a server on loopback that plays a script.

use std::io::{BufRead, BufReader, Read, Write};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::room::Room;

type Requests = Arc<Mutex<Vec<Value>>>;

/// Each reply is a status line with any headers, and a body. The last repeats.
fn serving(replies: Vec<(&'static str, String)>) -> (Room, Requests) {
    let (listener, requests) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), Requests::default());
    let room = Room::new().with_env("OPENAI_BASE_URL", &format!("http://{}/v1/", listener.local_addr().unwrap()));
    let seen = requests.clone();
    std::thread::spawn(move || {
        for (number, stream) in listener.incoming().enumerate() {
            let mut stream = BufReader::new(stream.unwrap());
            let head: Vec<_> =
                stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            assert_eq!(head[0], "POST /v1/chat/completions HTTP/1.1");
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap();
            seen.lock().unwrap().push(serde_json::from_reader(stream.by_ref().take(length)).unwrap());
            match &replies[number.min(replies.len() - 1)] {
                ("hang", _) => std::mem::forget(stream),
                (status, body) => {
                    write!(stream.get_mut(), "HTTP/1.1 {status}\r\nconnection: close\r\n\r\n{body}").unwrap()
                }
            }
        }
    });
    room.node("job").requires("`in.txt`").facets(&["n"]).runtime("timeout", "3s").by_agent();
    room.commit_file("in.txt", "seven apples");
    (room.with_env("OPENPROSE_AGENT", "openai").with_env("OPENAI_API_KEY", "sk-test-0123456789"), requests)
}

fn reply(message: Value, finish: &str) -> (&'static str, String) {
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 60}});
    (
        "200 OK",
        json!({"model": "m-1", "usage": usage, "choices": [{"message": message, "finish_reason": finish}]}).to_string(),
    )
}

fn says(text: &str) -> (&'static str, String) {
    reply(json!({"content": text}), "stop")
}

fn calls(name: &str, arguments: Value) -> (&'static str, String) {
    reply(
        json!({"tool_calls": [{"id": "c", "function": {"name": name, "arguments": arguments.to_string()}}]}),
        "tool_calls",
    )
}

#[test]
fn it_reads_and_writes_with_tools_and_counts_every_turn() {
    let write = calls("write_file", json!({"path": "../out/truth.json", "content": "{\"n\": 7}"}));
    let outside = calls("read_file", json!({"path": "/etc/passwd"}));
    let (room, requests) = serving(vec![calls("read_file", json!({"path": "in.txt"})), outside, write, says("Done.")]);
    room.prose("reconcile").ok();
    assert_eq!(room.truth("job")["n"], 7);
    let cost = json!({"provider": "openai", "model": "m-1", "tokens": {"fresh": 180, "reused": 240}, "surprise_cause": "external"});
    assert_eq!(room.last_receipt("job")["cost"], cost);
    let requests = requests.lock().unwrap();
    assert!(!requests[0].to_string().contains("apples"));
    assert_eq!(requests[3]["messages"][2]["content"], "seven apples");
    assert!(requests[3]["messages"][4]["content"].to_string().contains("outside the workspace"));
}

#[test]
fn a_model_that_takes_no_tools_gets_its_inputs_inline() {
    let (room, requests) = serving(vec![says(r#"{"n": "a guess"}"#), says("```json\n{\"truth\": {\"n\": 7}}\n```")]);
    room.prose("reconcile").ok();
    assert_eq!(room.truth("job")["n"], 7);
    let second = requests.lock().unwrap()[1].clone();
    assert!(second["messages"].to_string().contains("seven apples") && second["tools"].is_null());
    assert_eq!(second["response_format"]["json_schema"]["schema"]["properties"]["truth"]["required"], json!(["n"]));

    room.commit_file("in.txt", "x".repeat(70_000));
    room.with_env("OPENPROSE_OPENAI_TOOLS", "off").prose("reconcile").exits(1).says("64 KiB");
    assert_eq!((requests.lock().unwrap().len(), &room.last_receipt("job")["cost"]["unknown"]), (2, &Value::Null));
}

#[test]
fn a_busy_server_is_retried_and_a_refused_key_is_not() {
    let busy = |status| (status, String::new());
    let (room, _) = serving(vec![
        busy("429 Slow\r\nretry-after: 0"),
        busy("503 Down"),
        calls("list_files", json!({})),
        says(r#"{"n": 1}"#),
    ]);
    room.prose("reconcile").ok();
    for status in ["401 No", "429 Slow\r\nretry-after: 3600"] {
        let (room, requests) =
            serving(vec![(status, r#"{"error": {"message": "sk-test-0123456789 is bad"}}"#.to_owned())]);
        room.prose("reconcile").exits(3).says("[OPENAI_API_KEY] is bad");
        assert_eq!((requests.lock().unwrap().len(), room.chain("job").len()), (1, 0));
    }
}

#[test]
fn a_reply_that_is_no_truth_fails_with_its_reason_and_cost() {
    let escape = calls("write_file", json!({"path": "../../escaped", "content": ""}));
    for (replies, code, fresh) in [
        (vec![says("")], "truth_missing", 45),
        (vec![reply(json!({"content": "{\"n\""}), "length")], "reply_invalid", 90),
        (vec![("200 OK", "{\"choi".to_owned())], "reply_invalid", 0),
        (vec![says("Sure!")], "reply_invalid", 90),
        (vec![reply(json!({"refusal": "No."}), "stop")], "refusal", 45),
        (vec![escape.clone(), says("I could not.")], "denied", 90),
        (vec![escape.clone(), ("401 No", String::new())], "unavailable", 45),
        (vec![escape.clone(), ("hang", String::new())], "timeout", 45),
        (vec![escape], "agent_error", 2700),
    ] {
        let (room, _) = serving(replies);
        room.prose("reconcile").exits(1);
        let receipt = room.last_receipt("job");
        assert_eq!((&receipt["reason"]["code"], &receipt["cost"]["tokens"]["fresh"]), (&json!(code), &json!(fresh)));
    }
}
