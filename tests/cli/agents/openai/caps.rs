//! Caps and dollars, against a model that never finishes.

use serde_json::json;

use super::{Mock, finishes, room_for, serving};
use crate::room::Room;

/// Each reply bills a token for three bytes of the request, and all that it was allowed to write, up to 3,000.
fn looping(nodes: &[&str]) -> (Room, Mock) {
    let mock = Mock::start(|request| {
        let output = request["max_tokens"].as_u64().unwrap().min(3000);
        let usage =
            json!({"prompt_tokens": request.to_string().len() / 3, "completion_tokens": output});
        let call = json!({"id": "c", "function": {"name": "read_file", "arguments": "{\"path\": \"in.txt\"}"}});
        let choice = json!({"message": {"tool_calls": [call]}, "finish_reason": "tool_calls"});
        (
            "200 OK",
            json!({"model": "m", "usage": usage, "choices": [choice]}).to_string(),
        )
    });
    let room = room_for(&mock).with_env("OPENPROSE_DEFAULT_MODEL", "m");
    nodes
        .iter()
        .for_each(|name| room.node(name).requires("`in.txt`").by_agent());
    room.commit_file("in.txt", "1");
    (room, mock)
}

/// Since this was last called.
fn billed(mock: &Mock) -> u64 {
    let usage =
        |reply: &str| serde_json::from_str::<serde_json::Value>(reply).unwrap()["usage"].clone();
    let all = mock
        .take()
        .into_iter()
        .map(|exchange| usage(&exchange.reply));
    all.map(|used| {
        used["prompt_tokens"].as_u64().unwrap() + used["completion_tokens"].as_u64().unwrap()
    })
    .sum()
}

#[test]
fn a_render_that_a_cap_cut_short_is_deferred_and_waits_for_more_room() {
    let (room, mock) = looping(&["job"]);
    room.prose("reconcile --max-tokens 30k --json")
        .exits(3)
        .outcome("job", "deferred");
    let spent = billed(&mock);
    assert!((1..=30_000).contains(&spent));
    assert_eq!(room.last_receipt("job")["reason"]["code"], "budget");
    assert_eq!(room.prose("cost --json").json()["total"]["fresh"], spent);
    room.prose("reconcile --max-tokens 30k")
        .exits(3)
        .says("no more room");
    room.prose("reconcile --max-tokens 30k --dry-run")
        .ok()
        .says("no more room");
    assert_eq!(billed(&mock), 0);
    room.prose("reconcile --max-tokens 40k").exits(3);
    assert!((spent..=40_000).contains(&billed(&mock)));
    room.assert_sound();
}

#[test]
fn renders_that_run_at_once_share_a_cap() {
    let (room, mock) = looping(&[]);
    let names = ["a", "b", "c", "d"];
    names
        .iter()
        .for_each(|name| room.node(name).requires("`in.txt`").by_agent());
    room.commit();
    // Small first renders make a pass expect that all four fit.
    room.agent(
        r#"echo {} > "$PROSE_OUT/truth.json"; echo '{"tokens": {"fresh": 1}}' > "$PROSE_REPORT""#,
    );
    room.with_env("OPENPROSE_AGENT", "").pass(&names);
    room.commit_file("in.txt", "2");
    room.with_env("OPENPROSE_AGENT_COMMAND", "")
        .prose("reconcile -j 4 --max-tokens 120k")
        .exits(3);
    let spent = billed(&mock);
    assert!((100_000..=120_000).contains(&spent), "{spent}");
    assert_eq!(
        room.prose("cost --json").json()["total"]["fresh"],
        spent + 4
    );
}

#[test]
fn a_renders_own_cap_is_an_ordinary_failure() {
    let (room, mock) = looping(&[]);
    room.node("job")
        .requires("`in.txt`")
        .runtime("max_tokens", "25k")
        .by_agent();
    room.commit();
    room.prose("reconcile").exits(1).says("max_tokens");
    assert!((1..=25_000).contains(&billed(&mock)));
    assert_eq!(room.last_receipt("job")["reason"]["code"], "token_limit");
    room.prose("reconcile").exits(1).says("next try");
    assert_eq!(billed(&mock), 0);
}

#[test]
fn a_cap_in_dollars_holds_and_defers_a_model_with_no_price() {
    let (room, mock) = looping(&["job"]);
    room.prose("reconcile --max-cost 0.10")
        .exits(3)
        .says("`m` has no price");
    assert_eq!((billed(&mock), room.chain("job").len()), (0, 0));
    room.git(&["config", "prose.price", "m 1 10"]);
    let usd = room
        .prose("reconcile --max-cost 0.10 --json")
        .exits(3)
        .json()["usd"]
        .as_f64()
        .unwrap();
    assert!((0.05..=0.1).contains(&usd), "{usd}");
    assert_eq!(room.prose("cost --json").json()["total"]["usd"], usd);
    room.prose("reconcile --max-cost 0.10")
        .exits(3)
        .says("no more room");
    room.with_env("OPENPROSE_MAX_COST_PER_DAY", "0.05")
        .prose("reconcile")
        .exits(3)
        .says("prose.maxCostPerDay");
    room.git(&["config", "prose.price", "m cheap"]);
    room.prose("cost").exits(2).says("MODEL INPUT OUTPUT");
}

#[test]
fn a_daily_cap_counts_what_run_spent_and_a_preview_counts_once() {
    let (room, mock) = looping(&["job"]);
    room.set_env("OPENPROSE_MAX_TOKENS_PER_DAY", "30k");
    room.prose("run job").exits(1);
    room.prose("reconcile")
        .exits(3)
        .says("prose.maxTokensPerDay");
    let spent = billed(&mock);
    assert!(spent <= 30_000);
    assert_eq!(room.prose("cost --json").json()["total"]["fresh"], spent);
    room.prose("cost").says("@run").says("this clone's own");

    let (room, _mock) = serving(vec![finishes()]);
    room.prose("run job").ok();
    room.prose("reconcile").ok();
    assert_eq!(room.prose("cost --json").json()["total"]["fresh"], 45);
}

#[test]
fn a_providers_trouble_does_not_stop_a_node() {
    let down = ("503 Down\r\nretry-after: 9999", String::new());
    let (room, _mock) = serving(
        [super::reads(), down]
            .iter()
            .cycle()
            .take(8)
            .cloned()
            .chain([finishes()])
            .collect(),
    );
    for _ in 0..4 {
        room.prose("reconcile");
        assert_eq!(room.last_receipt("job")["reason"]["code"], "unavailable");
        room.advance("2h");
    }
    room.prose("reconcile").ok();
    assert_eq!(room.truth("job")["n"], 7);
}

#[test]
fn a_cap_in_dollars_goes_by_the_model_that_answers_if_that_is_dearer() {
    let (room, _mock) = looping(&["job"]);
    room.git(&["config", "--add", "prose.price", "alias 1 5"]);
    room.git(&["config", "--add", "prose.price", "m 10 50"]);
    let room = room.with_env("OPENPROSE_DEFAULT_MODEL", "alias");
    room.prose("reconcile --max-cost 0.5").exits(3);
    room.prose("reconcile --max-cost 0.5")
        .exits(3)
        .says("no more room");
    let usd = room.prose("cost --json").json()["total"]["usd"]
        .as_f64()
        .unwrap();
    assert!((0.3..=0.5).contains(&usd), "{usd}");
}

#[test]
fn a_request_that_got_no_reply_has_a_receipt_counts_against_a_cap_and_backs_off() {
    let (room, mock) = serving(vec![("drop", String::new())]);
    room.prose("reconcile --max-tokens 50k")
        .exits(1)
        .says("may have been billed");
    let allowed: u64 = mock
        .take()
        .iter()
        .map(|sent| sent.body["max_tokens"].as_u64().unwrap())
        .sum();
    assert!((32_000..50_000).contains(&allowed), "{allowed}");
    assert!(
        (allowed..=50_000).contains(
            &room.prose("cost --json").json()["total"]["fresh"]
                .as_u64()
                .unwrap()
        )
    );

    room.advance("1m");
    room.prose("reconcile").exits(1);
    assert_eq!(mock.take().len(), 2);
    assert_eq!(room.last_receipt("job")["reason"]["code"], "unavailable");
    room.prose("reconcile").exits(1).says("next try");
    assert!(mock.take().is_empty());
}

#[test]
fn a_server_that_never_replies_is_not_sent_every_job() {
    let (room, mock) = serving(vec![("drop", String::new())]);
    (0..5).for_each(|number| room.node(&format!("n{number}")).by_agent());
    room.commit();
    room.prose("reconcile -j 1").exits(1).says("does not reply");
    assert_eq!(mock.take().len(), 4);
}

/// Pages of one block each, for a model that has a price.
fn manual(mock: &Mock, pages: usize) -> Room {
    let room = room_for(mock).with_env("OPENPROSE_DEFAULT_MODEL", "m");
    room.git(&["config", "prose.price", "m 3 15"]);
    room.node("tr")
        .requires("each `en/*.md`")
        .runtime("publish", "fr/**")
        .runtime("by", "block")
        .by_agent();
    (0..pages).for_each(|page| room.write(&format!("en/p{page}.md"), format!("Tea {page}.\n")));
    room.commit();
    room
}

fn translation() -> super::Answer {
    super::says(r#"{"b1": "Thé."}"#)
}

#[test]
fn requests_for_blocks_run_side_by_side_under_a_cap_that_they_cannot_pass() {
    for (pass, at_once) in [
        ("reconcile --max-cost 2", 16),
        ("reconcile", 16),
        ("reconcile --max-tokens 20k", 3),
    ] {
        let mock = super::playing(vec![translation(), ("hang", String::new())]);
        let room = manual(&mock, 20);
        let running = room.start(pass);
        let mut sent = Vec::new();
        room.wait_until("the requests", || {
            sent.extend(mock.take());
            sent.len() > at_once
        });
        running.signal(rustix::process::Signal::KILL);
        sent.extend(mock.take());
        assert_eq!(sent.len(), 1 + at_once, "{pass}");
        assert!(
            sent.iter()
                .all(|sent| sent.body["max_tokens"].as_u64().unwrap() < 4200)
        );
    }
}

#[test]
fn a_model_that_needs_more_room_than_its_blocks_gets_it_for_the_rest_of_the_pass() {
    let mock = Mock::start(|request| {
        let allowed = request["max_tokens"].as_u64().unwrap();
        let choice = json!({"message": {"content": ""}, "finish_reason": "length"});
        let cut_off = json!({"usage": {"prompt_tokens": 100, "completion_tokens": allowed}, "choices": [choice]});
        if allowed < 10_000 {
            ("200 OK", cut_off.to_string())
        } else {
            translation()
        }
    });
    manual(&mock, 3).prose("reconcile -j 1").ok();
    assert_eq!(mock.take().len(), 4);
}

#[test]
fn the_first_request_to_an_alias_passes_no_cap_in_dollars() {
    let mock = Mock::start(|request| {
        let usage = json!({"prompt_tokens": 1000, "completion_tokens": request["max_tokens"]});
        let choice = json!({"message": {"content": "So"}, "finish_reason": "length"});
        (
            "200 OK",
            json!({"model": "dear", "usage": usage, "choices": [choice]}).to_string(),
        )
    });
    let room = room_for(&mock).with_env("OPENPROSE_DEFAULT_MODEL", "alias");
    room.git(&["config", "--add", "prose.price", "alias 1 5"]);
    room.git(&["config", "--add", "prose.price", "dear 20 100"]);
    room.node("job").by_agent();
    room.commit();
    let usd = room.prose("reconcile --max-cost 1 --json").exits(3).json()["usd"]
        .as_f64()
        .unwrap();
    assert!((0.5..=1.0).contains(&usd), "{usd}");
}

#[test]
fn a_pass_sees_what_a_run_beside_it_has_spent() {
    let mut read: serde_json::Value = serde_json::from_str(&super::reads().1).unwrap();
    read["usage"] = json!({"prompt_tokens": 1_995_000, "completion_tokens": 1});
    let (room, mock) = serving(vec![
        ("200 OK", read.to_string()),
        ("hang", String::new()),
        finishes(),
    ]);
    room.set_env("OPENPROSE_MAX_TOKENS_PER_RENDER", "3M");
    room.set_env("OPENPROSE_MAX_TOKENS_PER_DAY", "2030k");
    let run = room.start("run job");
    let mut sent = 0;
    room.wait_until("the second request", || {
        sent += mock.take().len();
        sent == 2
    });
    room.with_env("OPENPROSE_MAX_TOKENS_PER_DAY", "")
        .prose("reconcile")
        .exits(3)
        .says("1995001 in the last 24 hours");
    assert!(mock.take().is_empty());
    drop(run);
}

#[test]
fn trials_that_come_out_the_same_each_cost() {
    let (room, _mock) = serving(vec![finishes(), finishes()]);
    let total = || {
        room.prose("cost --json").json()["total"]["fresh"]
            .as_u64()
            .unwrap()
    };
    room.prose("run job").ok();
    let once = total();
    room.prose("run job").ok();
    assert!(once > 0 && total() == 2 * once);
}

#[test]
fn commands_that_start_together_share_the_daily_cap() {
    let (room, mock) = looping(&["job"]);
    room.git(&["config", "prose.maxTokensPerDay", "30k"]);
    [(); 3]
        .map(|()| room.start("run job"))
        .into_iter()
        .for_each(|running| drop(running.wait()));
    assert!((1..=30_000).contains(&billed(&mock)));
}

#[test]
fn the_leaves_of_a_script_share_its_cap_and_no_retry_or_catch_renews_it() {
    for script in [
        "let r = session \"x\"\n  retry: 5",
        "let r = parallel for x in [1, 2, 3, 4]:\n  session \"do {x}\"",
        "let r = try:\n  call plain\n    retry: 2\ncatch:\n  1",
    ] {
        let (room, mock) = looping(&[]);
        room.function("plain", "", "r").by_agent();
        room.node("job")
            .requires("`in.txt`")
            .runtime("max_tokens", "25k")
            .executes(&format!("{script}\nreturn {{ r }}"));
        room.commit();
        room.prose("reconcile -j4").exits(1).says("cap of 25000");
        assert!((1..=25_000).contains(&billed(&mock)), "{script}");
        assert_eq!(room.last_receipt("job")["reason"]["code"], "token_limit");
    }
}

#[test]
fn a_function_that_a_script_calls_is_held_to_its_own_cap() {
    let (room, mock) = looping(&[]);
    room.function("inner", "", "r")
        .runtime("max_tokens", "20k")
        .executes("return { r: session \"x\" }");
    room.node("job").executes(
        "let r = try:\n  call inner\n    retry: 3\ncatch as error:\n  error.name\nreturn { r }",
    );
    room.commit();
    room.prose("reconcile").ok();
    assert_eq!(room.truth("job")["r"], "token_limit");
    assert!((1..=20_000).contains(&billed(&mock)));
}

/// Each of its six sessions costs 4,000 tokens.
fn with_sessions(task: &str) -> (Room, Mock) {
    let mut reply: serde_json::Value = serde_json::from_str(&finishes().1).unwrap();
    reply["usage"] = json!({"prompt_tokens": 2000, "completion_tokens": 2000});
    let (room, mock) = serving(vec![("200 OK", reply.to_string())]);
    room.node("job").executes(&format!(
        "repeat 6 as i:\n  session \"{task}\"\nreturn {{ r: 1 }}"
    ));
    room.commit();
    (room, mock)
}

#[test]
fn a_script_that_a_budget_or_the_default_cap_stops_goes_on_in_later_passes() {
    for (cap, pass) in [("500k", "reconcile --max-tokens 14k"), ("14k", "reconcile")] {
        let (room, mock) = with_sessions("x {i}");
        room.set_env("OPENPROSE_MAX_TOKENS_PER_RENDER", cap);
        room.prose(&format!("{pass} --json"))
            .exits(3)
            .outcome("job", "deferred")
            .says("goes on");
        let first = billed(&mock);
        assert!((1..=14_000).contains(&first));
        (0..5).for_each(|_| drop(room.prose(pass)));
        assert_eq!(
            (room.truth("job")["r"].clone(), first + billed(&mock)),
            (json!(1), 24_000)
        );
    }
}

#[test]
fn a_script_that_gets_no_further_is_not_bought_for_ever() {
    let (room, _mock) = with_sessions("x {i} {now}");
    room.set_env("OPENPROSE_MAX_TOKENS_PER_RENDER", "14k");
    room.prose("reconcile").exits(3);
    room.advance("1h");
    room.prose("reconcile").exits(1).says("cap of 14000");

    let (room, mock) = looping(&[]);
    room.git(&["config", "prose.price", "m 1 10"]);
    room.node("job")
        .executes("let r = parallel for x in [1, 2]:\n  session \"do {x}\"\nreturn { r }");
    room.commit();
    for pass in [
        "reconcile -j2 --max-tokens 30k",
        "reconcile -j2 --max-cost 0.4",
    ] {
        room.prose(pass).exits(3);
        assert!(billed(&mock) > 0);
        room.prose(pass).exits(3).says("no more room");
    }
}
