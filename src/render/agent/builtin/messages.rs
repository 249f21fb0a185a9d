//! Anthropic's Messages, with marks that have the provider cache the contract and the conversation.

use serde_json::{Value, json};

use super::dialect::{Dialect, SchemaUse};
use super::wire::{
    Call, CallResult, Conversation, Ending, Reply, Tool, Usage, Wire, count, string,
};

pub(super) struct Messages;

impl Wire for Messages {
    fn path(&self) -> &'static str {
        "/v1/messages"
    }

    fn request(&self, conversation: &Conversation, dialect: &Dialect, output: u64) -> Value {
        let mark = json!({ "type": "ephemeral" });
        let system = json!([
            { "type": "text", "text": conversation.standing, "cache_control": mark },
            { "type": "text", "text": conversation.occasion },
        ]);
        let mut body = json!({ "system": system, "max_tokens": output });
        let mut messages = conversation.items.clone();
        // Without tools no request follows, and writing to the cache costs extra.
        if !conversation.tools.is_empty() {
            body["tools"] = conversation.tools.iter().map(tool).collect();
            if let Some(block) = messages
                .last_mut()
                .and_then(|last| last["content"].as_array_mut()?.last_mut())
            {
                block["cache_control"] = mark;
            }
        }
        body["messages"] = messages.into();
        if let Some(schema) = &conversation.schema
            && dialect.schema == SchemaUse::Strict
        {
            body["output_config"]["format"] = json!({ "type": "json_schema", "schema": schema });
        }
        if dialect.asks_for_low_effort {
            body["output_config"]["effort"] = "low".into();
        }
        body
    }

    fn usage(&self, body: &Value) -> Option<Usage> {
        let used = &body["usage"];
        Some(Usage {
            input: used["input_tokens"].as_u64()?,
            output: count(&used["output_tokens"]),
            cache_write: count(&used["cache_creation_input_tokens"]),
            reused: count(&used["cache_read_input_tokens"]),
        })
    }

    fn reply(&self, body: &Value) -> Option<Reply> {
        let blocks = body["content"].as_array()?;
        let ending = match string(&body["stop_reason"]) {
            "refusal" => Ending::Refused("the model refused".to_owned()),
            "max_tokens" | "model_context_window_exceeded" => Ending::CutOff,
            _ => Ending::Complete,
        };
        let calls = blocks
            .iter()
            .filter(|block| block["type"] == "tool_use")
            .map(|block| Call {
                id: block["id"].clone(),
                name: string(&block["name"]).to_owned(),
                arguments: block["input"].clone(),
            });
        // The provider may send an empty block of text, but refuses to be sent one.
        let kept: Vec<_> = blocks.iter().filter(|block| block["text"] != "").collect();
        let echo = vec![json!({ "role": "assistant", "content": kept })];
        let text = blocks.iter().map(|block| string(&block["text"])).collect();
        Some(Reply {
            text,
            calls: calls.collect(),
            ending,
            echo,
        })
    }

    fn user(&self, text: &str) -> Value {
        json!({ "role": "user", "content": [{ "type": "text", "text": text }] })
    }

    fn results(&self, results: Vec<CallResult>) -> Vec<Value> {
        let block = |CallResult { id, text, is_error }| json!({ "type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error });
        vec![
            json!({ "role": "user", "content": results.into_iter().map(block).collect::<Vec<_>>() }),
        ]
    }
}

fn tool(tool: &Tool) -> Value {
    json!({ "name": tool.name, "description": tool.description, "input_schema": tool.parameters })
}
