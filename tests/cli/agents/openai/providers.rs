//! The three wire formats, and the replies in which providers differ, in the shapes that their docs and users report.

use serde_json::{Value, json};

use super::model::{Answer, completion};
use super::{KEY, bodies, finishes, reads, says, serving, spent};

fn ok(body: Value) -> Answer {
    ("200 OK", body.to_string())
}

fn error(status: &'static str, error: Value) -> Answer {
    (status, json!({"error": error}).to_string())
}

fn bad_request(message: &str) -> Answer {
    error(
        "400 Bad",
        json!({"type": "invalid_request_error", "message": message}),
    )
}

fn response(status: &str, output: &Value) -> Answer {
    let usage = json!({"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60}, "output_tokens": 5});
    ok(json!({"status": status, "error": null, "model": "m-1", "output": output, "usage": usage}))
}

fn message(stop_reason: &str, content: &Value) -> Answer {
    let usage = json!({"input_tokens": 10, "cache_creation_input_tokens": 30, "cache_read_input_tokens": 60, "output_tokens": 5});
    ok(
        json!({"role": "assistant", "model": "m-1", "content": content, "stop_reason": stop_reason, "usage": usage}),
    )
}

fn serving_messages(answers: Vec<Answer>) -> (crate::room::Room, super::Mock) {
    let (room, mock) = serving(answers);
    room.set_env("OPENPROSE_AGENT", "anthropic");
    room.set_env("OPENPROSE_DEFAULT_MODEL", "m");
    room.set_env("ANTHROPIC_BASE_URL", &mock.address);
    room.set_env("ANTHROPIC_API_KEY", KEY);
    (room, mock)
}

#[test]
fn responses_get_their_reasoning_back() {
    let call = |name: &str, arguments: Value| json!({"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": name, "arguments": arguments.to_string()});
    let reasoning =
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"});
    let read = call("read_file", json!({"path": "in.txt"}));
    let finish = json!([call("finish", json!({"truth": {"n": 7}}))]);
    let (room, mock) = serving(vec![
        response("completed", &json!([reasoning, read])),
        response("completed", &finish),
    ]);
    room.git(&["config", "prose.openaiApi", "responses"]);
    room.prose("reconcile").ok();
    assert_eq!(room.truth("job")["n"], 7);
    assert_eq!(spent(&room), [90, 120]);
    let second = mock.take().remove(1);
    assert_eq!(second.head[0], "POST /v1/responses HTTP/1.1");
    let result =
        json!({"type": "function_call_output", "call_id": "call_1", "output": "seven apples"});
    assert_eq!(
        second.body["input"].as_array().unwrap()[1..],
        [reasoning, read, result]
    );
    assert_eq!(second.body["store"], false);
    assert_eq!(second.body["max_output_tokens"], 32_000);
}

#[test]
fn messages_mark_the_contract_and_the_latest_turn_for_the_cache() {
    let call = |name: &str, input: Value| json!({"type": "tool_use", "id": "toolu_1", "name": name, "input": input});
    let thinking = json!({"type": "thinking", "thinking": "Hm.", "signature": "signed"});
    let first = json!([thinking, call("read_file", json!({"path": "in.txt"}))]);
    let finish = json!([call("finish", json!({"truth": {"n": 7}}))]);
    let (room, mock) = serving_messages(vec![
        message("tool_use", &first),
        message("tool_use", &finish),
    ]);
    room.prose("reconcile").ok();
    assert_eq!(room.truth("job")["n"], 7);
    assert_eq!(spent(&room), [90, 120]);
    assert_eq!(room.last_receipt("job")["cost"]["provider"], "anthropic");
    let second = mock.take().remove(1);
    assert_eq!(second.head[0], "POST /v1/messages HTTP/1.1");
    assert!(second.head.contains(&format!("x-api-key: {KEY}")));
    assert!(
        second
            .head
            .contains(&"anthropic-version: 2023-06-01".to_owned())
    );
    assert_eq!(
        second.body["messages"][1],
        json!({"role": "assistant", "content": first})
    );
    let mark = json!({"type": "ephemeral"});
    let result = json!({"type": "tool_result", "tool_use_id": "toolu_1", "content": "seven apples", "is_error": false, "cache_control": mark});
    assert_eq!(second.body["messages"][2]["content"], json!([result]));
    assert_eq!(second.body["system"][0]["cache_control"], mark);
    assert_eq!(second.body.to_string().matches("cache_control").count(), 2);
}

#[test]
fn each_format_works_without_tools_and_knows_a_cut_and_a_refusal() {
    let truth = r#"{"truth": {"n": 7}}"#;
    let output = |part: Value| json!([{"type": "message", "role": "assistant", "content": [part]}]);
    let text = output(json!({"type": "output_text", "text": truth}));
    let refusal = output(json!({"type": "refusal", "refusal": "No."}));
    let blocks = json!([{"type": "text", "text": truth}]);
    for (agent, answer, code) in [
        ("openai", response("completed", &text), Value::Null),
        (
            "openai",
            response("incomplete", &text),
            json!("reply_invalid"),
        ),
        ("openai", response("completed", &refusal), json!("refusal")),
        ("anthropic", message("end_turn", &blocks), Value::Null),
        (
            "anthropic",
            message("max_tokens", &blocks),
            json!("reply_invalid"),
        ),
        ("anthropic", message("refusal", &blocks), json!("refusal")),
    ] {
        let (room, _) = serving_messages(vec![answer]);
        room.set_env("OPENPROSE_AGENT", agent);
        room.set_env("OPENPROSE_OPENAI_API", "responses");
        room.set_env("OPENPROSE_OPENAI_TOOLS", "off");
        room.prose("reconcile")
            .exits(if code.is_null() { 0 } else { 1 });
        assert_eq!(room.last_receipt("job")["reason"]["code"], code);
        assert_eq!(spent(&room), [45, 60]);
    }
}

#[test]
fn deepseek_and_openrouter_get_the_assistants_message_whole() {
    let call = json!({"id": "c", "type": "function", "function": {"name": "list_files", "arguments": "{}"}});
    let details = json!([{"type": "reasoning.encrypted", "data": "sealed"}]);
    let said = json!({"role": "assistant", "content": "", "reasoning_content": "Hm.", "reasoning_details": details, "tool_calls": [call]});
    let (room, mock) = serving(vec![completion(said.clone(), "tool_calls"), finishes()]);
    room.prose("reconcile").ok();
    assert_eq!(bodies(&mock)[1]["messages"][2], said);
}

#[test]
fn ollama_gets_the_contract_as_system_and_the_inputs_apart_from_it() {
    let (room, mock) = serving(vec![finishes()]);
    room.prose("reconcile").ok();
    let system = bodies(&mock)[0]["messages"][0].clone();
    assert_eq!(system["role"], "system");
    let text = system["content"].as_str().unwrap();
    assert!(
        text.contains("### Maintains") && text.contains("Node: job") && !text.contains("apples"),
        "{text}"
    );
}

#[test]
fn what_no_wait_mends_defers_at_once_with_no_receipt() {
    let gemini = json!([{"error": {"code": 400, "message": "API key not valid. Please pass a valid API key.", "status": "INVALID_ARGUMENT"}}]);
    let no_tools = "Function tools with reasoning_effort are not supported for m in /v1/chat/completions. Please use /v1/responses instead.";
    for (answer, advice) in [
        (
            bad_request("Your credit balance is too low to access the Anthropic API."),
            "credit balance",
        ),
        (
            bad_request("You have reached your specified API usage limits."),
            "usage limits",
        ),
        (("400 Bad", gemini.to_string()), "check OPENAI_API_KEY"),
        (
            error(
                "429 No",
                json!({"code": "credit_balance_exhausted", "message": "None left."}),
            ),
            "None left",
        ),
        (
            error(
                "429 No",
                json!({"code": "project_spend_limit_exceeded", "message": "Capped."}),
            ),
            "Capped",
        ),
        (
            error(
                "400 Bad",
                json!({"type": "budget_exceeded", "message": "Over."}),
            ),
            "Over",
        ),
        (
            error(
                "200 OK",
                json!({"code": 402, "message": "Insufficient credits"}),
            ),
            "Insufficient credits",
        ),
        (
            error("200 OK", json!({"code": "402", "message": "None left."})),
            "None left",
        ),
        (bad_request("Insufficient Balance"), "Insufficient Balance"),
        (
            error(
                "400 Bad",
                json!({"type": "authentication_error", "message": "No."}),
            ),
            "check OPENAI_API_KEY",
        ),
        (
            bad_request("m is not a valid model ID"),
            "check `prose.model`",
        ),
        (
            bad_request(no_tools),
            "set `prose.openaiApi` to `responses`",
        ),
    ] {
        let (room, mock) = serving(vec![answer]);
        room.prose("reconcile").exits(3).says(advice);
        assert_eq!(
            (mock.take().len(), room.chain("job").len()),
            (1, 0),
            "{advice}"
        );
    }
}

#[test]
fn gemini_names_its_wait_in_the_body_and_its_thinking_in_the_total() {
    let busy = |delay: &str| {
        let details =
            json!([{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}]);
        let message =
            "You exceeded your current quota, please check your plan and billing details.";
        (
            "429 Slow",
            json!([{"error": {"code": 429, "message": message, "details": details}}]).to_string(),
        )
    };
    let mut answer: Value = serde_json::from_str(&finishes().1).unwrap();
    answer["usage"] = json!({"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 905});
    let (room, mock) = serving(vec![busy("3600s"), busy("0.01s"), ok(answer)]);
    room.prose("reconcile").exits(3);
    assert_eq!(mock.take().len(), 1, "the wait passes the deadline");
    room.prose("reconcile").ok();
    assert_eq!(spent(&room), [905, 0]);
}

#[test]
fn openrouter_is_asked_again_after_an_error_inside_a_200() {
    let at_once = "200 OK\r\nretry-after: 0";
    let down = json!({"code": 502, "message": "Provider returned error"});
    let choice = json!({"message": {"content": "{"}, "finish_reason": "error", "error": down});
    let midway =
        json!({"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 1}});
    let (room, _) = serving(vec![
        error(at_once, down),
        (at_once, midway.to_string()),
        finishes(),
    ]);
    room.prose("reconcile").ok();
    assert_eq!(spent(&room), [56, 60]);
}

#[test]
fn openrouters_moderation_fails_one_node_alone() {
    let metadata = json!({"reasons": ["violence"], "flagged_input": "seven apples"});
    let flagged = error(
        "403 No",
        json!({"code": 403, "message": "Not allowed", "metadata": metadata}),
    );
    let (room, _) = serving(vec![flagged, finishes()]);
    room.node("other").requires("`in.txt`").by_agent();
    room.commit();
    room.set_env("OPENPROSE_MAX_PARALLEL", "1");
    room.prose("reconcile").exits(1);
    assert_eq!(room.last_receipt("job")["reason"]["code"], "refusal");
    assert_eq!(room.truth("other")["n"], 7);
}

#[test]
fn a_server_that_has_no_tools_is_asked_without_them_and_the_pass_says_so() {
    let none = error(
        "404 No",
        json!({"code": 404, "message": "No endpoints found that support tool use."}),
    );
    let (room, mock) = serving(vec![none, says(r#"{"truth": {"n": 7}}"#)]);
    room.prose("reconcile")
        .ok()
        .says("without tools")
        .says("No endpoints found");
    assert_eq!(
        bodies(&mock)[1]["response_format"]["json_schema"]["strict"],
        true
    );
}

#[test]
fn a_server_that_refuses_a_part_of_the_request_is_asked_in_another_way() {
    let (room, mock) = serving(vec![
        bad_request(
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
        ),
        bad_request(
            "max_tokens is too large: 32000. This model supports at most 16384 completion tokens.",
        ),
        bad_request(
            "Invalid schema for response_format 'render': 'required' must include every key in properties.",
        ),
        bad_request("This response_format type is unavailable now"),
        says(r#"{"truth": {"n": 7}}"#),
    ]);
    room.set_env("OPENPROSE_OPENAI_TOOLS", "off");
    room.prose("reconcile").ok();
    let parts = |body: &Value| {
        json!([
            body["max_tokens"],
            body["max_completion_tokens"],
            body["response_format"]["json_schema"]["strict"]
        ])
    };
    assert_eq!(
        bodies(&mock).iter().map(parts).collect::<Value>(),
        json!([
            [32000, null, true],
            [null, 32000, true],
            [null, 16000, true],
            [null, 16000, false],
            [null, 16000, null]
        ])
    );
    assert_eq!(spent(&room), [45, 60]);
}

#[test]
fn a_limit_on_output_that_passes_a_minutes_tokens_is_halved() {
    let message = "Request too large for m on tokens per min (TPM): Limit 30000, Requested 33500.";
    let too_large = error(
        "429 No",
        json!({"code": "rate_limit_exceeded", "message": message}),
    );
    let (room, mock) = serving(vec![too_large, finishes()]);
    room.prose("reconcile").ok();
    assert_eq!(bodies(&mock)[1]["max_tokens"], 16_000);
}

#[test]
fn a_context_too_small_for_the_inputs_gets_only_their_names() {
    let too_long = bad_request("the request exceeds the available context size, try increasing it");
    let (room, mock) = serving(vec![too_long, reads(), finishes()]);
    room.prose("reconcile").ok();
    let second = bodies(&mock)[1]["messages"][1].to_string();
    assert!(
        second.contains("in.txt") && !second.contains("apples"),
        "{second}"
    );
}

#[test]
fn a_connection_lost_in_a_reply_is_tried_again_and_counted() {
    let (room, _) = serving(vec![
        ("200 OK\r\ncontent-length: 999", "{".to_owned()),
        finishes(),
    ]);
    room.prose("reconcile").ok();
    assert!(spent(&room)[0] > 32_000);
}

#[test]
fn an_unknown_model_defers_only_the_work_that_names_it() {
    let mock = super::Mock::start(|request| match request["model"] == "sonet" {
        true => error(
            "404 No",
            json!({"type": "not_found_error", "message": "model: sonet"}),
        ),
        false => super::finishes(),
    });
    let room = super::room_for(&mock).with_env("OPENPROSE_DEFAULT_MODEL", "m");
    room.node("a").runtime("model", "sonet").by_agent();
    room.node("b")
        .executes("let r = session \"x\"\n  model: sonet\nreturn { r }");
    room.node("c").runtime("model", "sonnet").by_agent();
    room.commit();
    let pass = room
        .prose("reconcile -j1 --json")
        .exits(3)
        .outcome("a", "deferred")
        .outcome("c", "rendered");
    pass.says("src/a.prose.md asks for")
        .says("src/b.prose.md asks for");
    let models: Vec<_> = super::bodies(&mock)
        .iter()
        .map(|body| body["model"].clone())
        .collect();
    assert_eq!(models, ["sonet", "m"]);
}

#[test]
fn a_familys_name_is_resolved_for_anthropic() {
    let answer = json!([{"type": "text", "text": "{\"truth\": {\"n\": 7}}"}]);
    for (usual, sent) in [
        ("m", "claude-sonnet-5-6"),
        ("claude-sonnet-4-6", "claude-sonnet-4-6"),
    ] {
        let (room, mock) = serving_messages(vec![message("end_turn", &answer)]);
        room.set_env("OPENPROSE_DEFAULT_MODEL", usual);
        room.node("job").runtime("model", "sonnet").by_agent();
        room.commit();
        room.prose("reconcile --max-cost 5").ok();
        assert_eq!(super::bodies(&mock)[0]["model"], sent);
    }
}

#[test]
fn anthropic_has_a_default_model_and_is_asked_for_no_more_than_it_sends_unstreamed() {
    let answer = json!([{"type": "text", "text": "{\"truth\": {\"n\": 7}}"}]);
    let (room, mock) = serving_messages(vec![message("end_turn", &answer)]);
    room.set_env("OPENPROSE_DEFAULT_MODEL", "");
    room.prose("reconcile --max-cost 5").ok();
    let sent = bodies(&mock).remove(0);
    assert_eq!(sent["model"], "claude-sonnet-5-6");
    assert_eq!(sent["max_tokens"], 21_333);
}

#[test]
fn commentary_and_reasoning_are_no_part_of_the_answer() {
    let truth = r#"{"truth": {"n": "</think> ends it"}}"#;
    let said = |phase: &str, text: &str| json!({"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]});
    let draft = r#"{"truth": {"n": 1}}"#;
    let phases = json!([said("commentary", draft), said("final_answer", truth)]);
    for (api, answer) in [
        ("responses", response("completed", &phases)),
        (
            "chat",
            says(&format!("Perhaps {draft}.\n</think>\n\n{truth}")),
        ),
        ("chat", says(truth)),
    ] {
        let (room, _) = serving(vec![answer]);
        room.set_env("OPENPROSE_OPENAI_API", api);
        room.prose("reconcile").ok();
        assert_eq!(room.truth("job")["n"], "</think> ends it");
    }
}

#[test]
fn what_a_server_refused_is_not_sent_again_in_the_pass() {
    let mock = super::Mock::start(|request| {
        if request.to_string().contains("prompt_cache") {
            bad_request("prompt_cache_breakpoint is not supported on this model")
        } else if request["max_tokens"] == 32_000 {
            bad_request("max_tokens is too large: 32000")
        } else if request["tools"].is_array() {
            bad_request("gpt-6-sol does not support tools")
        } else {
            says(r#"{"truth": {"n": 7}}"#)
        }
    });
    let room = super::room_for(&mock).with_env("OPENPROSE_DEFAULT_MODEL", "gpt-6-sol");
    (0..3).for_each(|number| room.node(&format!("n{number}")).by_agent());
    room.commit();
    room.prose("reconcile -j1").ok();
    assert_eq!(mock.take().len(), 3 + 3);
}

#[test]
fn a_proxy_may_be_named_in_an_untracked_env_file() {
    let (room, mock) = serving(vec![finishes()]);
    room.set_env("OPENAI_BASE_URL", "http://model.invalid/v1");
    room.write(".env", "all_proxy=socks5://127.0.0.1:1\n");
    room.prose("reconcile")
        .exits(3)
        .says("all_proxy names no HTTP");
    let proxies = format!("https_proxy=127.0.0.1:1\nhttp_proxy={}\n", mock.address);
    room.write(".env", format!("{proxies}NO_PROXY='a.test, b.test'\n"));
    room.prose("reconcile").ok();
    assert_eq!(room.truth("job")["n"], 7);
}

#[test]
fn a_server_that_needs_a_model_defers_the_work_and_the_setting_is_named() {
    let missing = json!({"detail": [{"loc": ["body", "model"], "msg": "Field required", "input": {"max_tokens": 9}}]});
    for answer in [
        bad_request("you must provide a model parameter"),
        ("422 Bad", missing.to_string()),
    ] {
        let (room, mock) = serving(vec![answer]);
        room.prose("preflight").ok().says("most servers need one");
        room.prose("reconcile")
            .exits(3)
            .says("`prose.model`, which is not set");
        assert_eq!(mock.take().len(), 1);
        room.prose("add watch http://localhost/ --digest weekly")
            .ok()
            .says("git config prose.model");
    }
}

#[test]
fn a_refused_parameter_may_be_named_only_in_param_and_results_may_be_a_bare_list() {
    let refusal =
        json!({"message": "'low' is not supported with this model.", "param": "reasoning.effort"});
    let list = r#"[{"id": "b1", "result": "Du thé."}, {"id": "b2", "result": "De l'eau."}]"#;
    let mock = super::playing(vec![error("400 Bad", refusal), says(list)]);
    let room = super::room_for(&mock).with_env("OPENPROSE_DEFAULT_MODEL", "gpt-5-pro");
    room.commit_file("docs/en/a.md", "Some tea.\n\nSome water.\n");
    room.prose("add translate --to fr").ok();
    room.commit();
    room.prose("reconcile").ok();
    let asked = bodies(&mock);
    let efforts: Vec<_> = asked
        .iter()
        .map(|it| it["reasoning_effort"].as_str())
        .collect();
    assert_eq!(efforts, [Some("low"), None]);
}
