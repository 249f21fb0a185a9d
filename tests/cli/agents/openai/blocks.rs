//! Requests for blocks: their form, how many go at once, and replies that are cut off, refused or interrupted.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, mpsc};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::model::{Answer, Mock, completion};
use super::{bodies, room_for, says};
use crate::room::Room;

/// Each paragraph has about 400 bytes, so 30 make a request.
fn manual(mock: &Mock, paragraphs: &[usize]) -> Room {
    let room = room_for(mock);
    room.node("tr")
        .requires("each `en/*.md`")
        .runtime("publish", "fr/**")
        .runtime("by", "block")
        .by_agent();
    for (page, count) in paragraphs.iter().enumerate() {
        let paragraph = |at| {
            format!(
                "Step {page}x{at}: {}.\n\n",
                ["pour the water"; 26].join(" ")
            )
        };
        room.write(
            &format!("en/p{page}.md"),
            (0..*count).map(paragraph).collect::<String>(),
        );
    }
    room.commit();
    room
}

fn blocks_of(request: &Value) -> Vec<Value> {
    let text = request["messages"][1]["content"].as_str().unwrap();
    let lines = text.lines().filter(|line| line.starts_with(r#"{"id""#));
    lines
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn results(request: &Value) -> String {
    let result = |block: &Value| json!({"id": block["id"], "result": block["text"].as_str().unwrap().to_uppercase()});
    json!({"results": Value::from_iter(blocks_of(request).iter().map(result))}).to_string()
}

fn cut_off(text: &str) -> Answer {
    completion(json!({"content": text}), "length")
}

#[test]
fn the_requests_of_one_page_go_side_by_side() {
    let all_three = Barrier::new(3);
    let mock = Mock::side_by_side(move |request| {
        all_three.wait();
        says(&results(request))
    });
    let room = manual(&mock, &[80]);
    room.prose("reconcile --max-tokens 200k").ok();
    assert_eq!(room.read("fr/p0.md"), room.read("en/p0.md").to_uppercase());
    assert_eq!(room.prose("cost --json").json()["total"]["fresh"], 3 * 45);
}

#[test]
fn what_came_before_a_cut_is_kept_and_later_pages_are_asked_for_in_smaller_requests() {
    let mock = Mock::start(|request| match results(request) {
        text if text.len() > 7000 => cut_off(&text[..7000]),
        text => says(&text),
    });
    let room = manual(&mock, &[28, 28]);
    room.prose("reconcile -j1").ok();
    assert_eq!(room.read("fr/p1.md"), room.read("en/p1.md").to_uppercase());
    let sizes = Vec::from_iter(bodies(&mock).iter().map(|body| blocks_of(body).len()));
    assert_eq!(sizes[..2], [28, 12]);
    assert!(
        sizes[2..].iter().all(|size| *size <= 14) && sizes[2..].iter().sum::<usize>() == 28,
        "{sizes:?}"
    );
}

#[test]
fn a_model_that_never_finishes_a_block_is_given_up_on() {
    let mock = Mock::start(|_| cut_off("Well, well"));
    manual(&mock, &[28])
        .prose("reconcile")
        .exits(1)
        .says("rambles");
    assert!(mock.take().len() <= 10);
}

#[test]
fn a_provider_that_takes_two_at_once_fails_no_page() {
    let under_way = AtomicUsize::new(0);
    let mock = Mock::side_by_side(move |request| {
        let is_taken = under_way.fetch_add(1, SeqCst) < 2;
        if is_taken {
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        under_way.fetch_sub(1, SeqCst);
        if is_taken {
            says(&results(request))
        } else {
            ("429 Slow", String::new())
        }
    });
    let room = manual(&mock, &[1; 20]);
    let report = room.prose("reconcile --json").ok().json();
    let rows = report["nodes"].as_array().unwrap();
    assert_eq!(
        rows.iter()
            .filter(|row| row["outcome"] == "rendered")
            .count(),
        20
    );
}

#[test]
fn a_reply_that_is_on_its_way_at_a_ctrl_c_is_kept() {
    let (arrived, first) = mpsc::channel();
    let signalled = Arc::new(Barrier::new(2));
    let mut gate = Some(signalled.clone());
    let mock = Mock::start(move |request| {
        if let Some(gate) = gate.take() {
            arrived.send(()).unwrap();
            gate.wait();
            std::thread::sleep(std::time::Duration::from_millis(500));
        }
        says(&results(request))
    });
    let room = manual(&mock, &[40]);
    let running = room.start("reconcile -j1");
    first.recv().unwrap();
    signalled.wait();
    running.signal(Signal::INT).says("interrupted");
    room.prose("reconcile").ok();
    assert_eq!(room.read("fr/p0.md"), room.read("en/p0.md").to_uppercase());
    let asked: usize = bodies(&mock).iter().map(|body| blocks_of(body).len()).sum();
    assert_eq!(asked, 40);
}

#[test]
fn requests_share_a_schema_and_a_marked_prefix_and_ask_for_little_thought() {
    let mock = Mock::start(|request| says(&results(request)));
    let room = manual(&mock, &[1, 2]).with_env("OPENPROSE_DEFAULT_MODEL", "gpt-6-sol");
    room.prose("reconcile").ok();
    let [one, other] = &bodies(&mock)[..] else {
        panic!()
    };
    assert_eq!(one["response_format"], other["response_format"]);
    assert_eq!(one["response_format"]["json_schema"]["strict"], true);
    let prefix = &one["messages"][0]["content"][0];
    assert_eq!(*prefix, other["messages"][0]["content"][0]);
    assert_eq!(prefix["prompt_cache_breakpoint"]["mode"], "explicit");
    assert_eq!(one["reasoning_effort"], "low");
}
