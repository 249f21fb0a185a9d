//! Chat completions, which most servers speak.

use serde_json::{Value, json};

use super::dialect::{Dialect, SchemaUse};
use super::wire::{
    Call, CallResult, Conversation, Ending, FILTERED, Reply, Tool, Usage, Wire, count, list, string,
};

pub(super) struct Chat;

impl Wire for Chat {
    fn path(&self) -> &'static str {
        "/chat/completions"
    }

    fn request(&self, conversation: &Conversation, dialect: &Dialect, output: u64) -> Value {
        let content = if dialect.marks_prefix {
            conversation.marked_system("text")
        } else {
            conversation.system().into()
        };
        // When its context is full, Ollama drops the oldest messages but keeps this one.
        let system = json!({ "role": "system", "content": content });
        let messages: Vec<_> = [&system].into_iter().chain(&conversation.items).collect();
        let limit = if dialect.says_max_completion_tokens {
            "max_completion_tokens"
        } else {
            "max_tokens"
        };
        let mut body = json!({ "messages": messages, limit: output });
        if !conversation.tools.is_empty() {
            body["tools"] = conversation.tools.iter().map(tool).collect();
        }
        // Without tools no request follows, and to write all of this one to the cache costs extra.
        if dialect.marks_prefix && conversation.tools.is_empty() {
            body["prompt_cache_options"] = json!({ "mode": "explicit" });
        }
        if dialect.asks_for_low_effort {
            body["reasoning_effort"] = "low".into();
        }
        if let Some(schema) = &conversation.schema
            && dialect.schema != SchemaUse::Omitted
        {
            let format = json!({ "name": "render", "schema": schema, "strict": dialect.schema == SchemaUse::Strict });
            body["response_format"] = json!({ "type": "json_schema", "json_schema": format });
        }
        body
    }

    fn usage(&self, body: &Value) -> Option<Usage> {
        let used = &body["usage"];
        let prompt = used["prompt_tokens"].as_u64()?;
        // Gemini counts its thinking only in the total.
        let output = count(&used["completion_tokens"])
            .max(count(&used["total_tokens"]).saturating_sub(prompt));
        Some(Usage::of_prompt(
            prompt,
            &used["prompt_tokens_details"],
            output,
        ))
    }

    fn reply(&self, body: &Value) -> Option<Reply> {
        let choice = &body["choices"][0];
        let message = &choice["message"];
        let mut echo = message.as_object()?.clone();
        echo.insert("role".to_owned(), "assistant".into());
        let ending = match (
            string(&message["refusal"]),
            string(&choice["finish_reason"]),
        ) {
            ("", "content_filter") => Ending::Refused(FILTERED.to_owned()),
            ("", "length") => Ending::CutOff,
            ("", _) => Ending::Complete,
            (why, _) => Ending::Refused(format!("the model refused: {why}")),
        };
        let text = match &message["content"] {
            Value::Array(parts) => parts.iter().map(|part| string(&part["text"])).collect(),
            other => string(other).to_owned(),
        };
        let calls = list(&message["tool_calls"]).iter().map(|call| Call {
            id: call["id"].clone(),
            name: string(&call["function"]["name"]).to_owned(),
            arguments: call["function"]["arguments"].clone(),
        });
        Some(Reply {
            text,
            calls: calls.collect(),
            ending,
            echo: vec![echo.into()],
        })
    }

    fn user(&self, text: &str) -> Value {
        json!({ "role": "user", "content": text })
    }

    fn results(&self, results: Vec<CallResult>) -> Vec<Value> {
        let message = |result: CallResult| json!({ "role": "tool", "tool_call_id": result.id, "content": result.text });
        results.into_iter().map(message).collect()
    }
}

fn tool(tool: &Tool) -> Value {
    let function = json!({ "name": tool.name, "description": tool.description, "parameters": tool.parameters });
    json!({ "type": "function", "function": function })
}
