//! OpenAI's Responses. The provider is asked to store nothing, so each request holds the whole conversation.

use serde_json::{Value, json};

use super::dialect::{Dialect, SchemaUse};
use super::wire::{
    Call, CallResult, Conversation, Ending, FILTERED, Reply, Tool, Usage, Wire, count, list, string,
};

pub(super) struct Responses;

impl Wire for Responses {
    fn path(&self) -> &'static str {
        "/responses"
    }

    fn request(&self, conversation: &Conversation, dialect: &Dialect, output: u64) -> Value {
        let mut body = json!({ "max_output_tokens": output, "store": false });
        let mut input = Vec::new();
        // `instructions` is plain text, and cannot hold a mark.
        if dialect.marks_prefix {
            let content = conversation.marked_system("input_text");
            input.push(json!({ "role": "developer", "content": content }));
        } else {
            body["instructions"] = conversation.system().into();
        }
        input.extend_from_slice(&conversation.items);
        body["input"] = input.into();
        // Without tools no request follows, and to write all of this one to the cache costs extra.
        if dialect.marks_prefix && conversation.tools.is_empty() {
            body["prompt_cache_options"] = json!({ "mode": "explicit" });
        }
        if dialect.asks_for_low_effort {
            body["reasoning"] = json!({ "effort": "low" });
        }
        if !conversation.tools.is_empty() {
            body["tools"] = conversation.tools.iter().map(tool).collect();
            if dialect.asks_for_reasoning {
                body["include"] = json!(["reasoning.encrypted_content"]);
            }
        }
        if let Some(schema) = &conversation.schema
            && dialect.schema != SchemaUse::Omitted
        {
            let strict = dialect.schema == SchemaUse::Strict;
            body["text"] = json!({ "format": { "type": "json_schema", "name": "render", "schema": schema, "strict": strict } });
        }
        body
    }

    fn usage(&self, body: &Value) -> Option<Usage> {
        let used = &body["usage"];
        let prompt = used["input_tokens"].as_u64()?;
        Some(Usage::of_prompt(
            prompt,
            &used["input_tokens_details"],
            count(&used["output_tokens"]),
        ))
    }

    fn reply(&self, body: &Value) -> Option<Reply> {
        let output = body["output"].as_array()?;
        let of_type = |kind: &'static str| output.iter().filter(move |item| item["type"] == kind);
        let parts = || of_type("message").flat_map(|message| list(&message["content"]));
        let ending = if let Some(why) = parts().find_map(|part| part["refusal"].as_str()) {
            Ending::Refused(format!("the model refused: {why}"))
        } else if body["incomplete_details"]["reason"] == "content_filter" {
            Ending::Refused(FILTERED.to_owned())
        } else if body["status"] == "incomplete" {
            Ending::CutOff
        } else {
            Ending::Complete
        };
        let calls = of_type("function_call").map(|call| Call {
            id: call["call_id"].clone(),
            name: string(&call["name"]).to_owned(),
            arguments: call["arguments"].clone(),
        });
        let text = of_type("message")
            .filter(|message| message["phase"] != "commentary")
            .flat_map(|message| list(&message["content"]))
            .map(|part| string(&part["text"]))
            .collect();
        Some(Reply {
            text,
            calls: calls.collect(),
            ending,
            echo: output.clone(),
        })
    }

    fn user(&self, text: &str) -> Value {
        json!({ "role": "user", "content": text })
    }

    fn results(&self, results: Vec<CallResult>) -> Vec<Value> {
        let item = |result: CallResult| json!({ "type": "function_call_output", "call_id": result.id, "output": result.text });
        results.into_iter().map(item).collect()
    }
}

/// A strict tool could not take a truth, whose keys are not known beforehand.
fn tool(tool: &Tool) -> Value {
    json!({
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters,
        "strict": false,
    })
}
