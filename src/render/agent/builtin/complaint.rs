//! A provider's error, and what it means for a render. Providers agree on neither its shape nor its status.

use std::time::Duration;

use serde_json::Value;

use super::dialect::{Dialect, Remedy, SchemaUse, WANTED_OUTPUT};
use super::http::seconds;
use super::provider::Provider;
use super::wire::{list, string};
use crate::pure::id::Digest;
use crate::pure::text;
use crate::render::agent::Trouble;
use crate::render::{Cause, Fault, Stop};

/// A model that cannot be allowed this much is not asked again with less.
const MIN_OUTPUT: u64 = 1000;

/// The ends of the codes for an account that may spend no more. Most come with a 429, but no wait mends them.
const NO_CREDIT: [&str; 8] = [
    "budget_exceeded",
    "billing_error",
    "billing_hard_limit_reached",
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit_exceeded",
    "usage_limit_exceeded",
    "spend_limit_reached",
];

/// The codes of a failed response that another try would only pay for again.
const LASTING: [&str; 4] = [
    "invalid_prompt",
    "data_residency_mismatch",
    "bio_policy",
    "misalignment_policy_violation",
];

pub(super) struct Complaint {
    status: u16,
    message: String,
    error: Value,
}

impl Complaint {
    /// `body` is null if `text` is not JSON.
    pub fn find(status: u16, body: &Value, text: &str) -> Option<Self> {
        // Gemini wraps its error in a list.
        let body = body.get(0).unwrap_or(body);
        let choice = &body["choices"][0];
        let error = [&body["error"], &choice["error"]]
            .into_iter()
            .find(|error| error.is_object() || error.is_string());
        let broke_off =
            ["error", "insufficient_system_resource"].contains(&string(&choice["finish_reason"]));
        let is_ok = (200..300).contains(&status);
        if is_ok && error.is_none() && !broke_off {
            return None;
        }
        let error = error.unwrap_or(body);
        // OpenRouter has sent its 200 by the time that the model fails.
        let status = match error["code"]
            .as_u64()
            .or_else(|| error["code"].as_str()?.parse().ok())
        {
            _ if !is_ok => status,
            Some(code @ 400..600) => code as u16,
            _ if error["code"] == "rate_limit_exceeded" => 429,
            _ if LASTING.contains(&string(&error["code"])) => 400,
            _ => 502,
        };
        let message = error["message"].as_str().or(error.as_str()).unwrap_or(text);
        Some(Self {
            status,
            message: text::cut(message, 2000).into_owned(),
            error: error.clone(),
        })
    }

    /// In its words, or as the parameter at fault.
    fn mentions(&self, phrases: &[&str]) -> bool {
        let message = format!("{} {}", self.message, string(&self.error["param"])).to_lowercase();
        phrases.iter().any(|phrase| message.contains(phrase))
    }

    pub fn is_too_many(&self) -> bool {
        self.status == 429
    }

    /// OpenAI and Groq count the limit on output against a minute's tokens, and refuse what can never fit in them.
    fn is_too_large(&self) -> bool {
        self.status == 413 || (self.status == 429 && self.mentions(&["request too large"]))
    }

    /// Whether a shorter request might not have been refused.
    pub fn is_about_length(&self) -> bool {
        self.is_too_large() || self.mentions(&["context"])
    }

    /// For a request that named no model: what the server said, if it needs one.
    pub fn need_of_model(&self) -> Option<String> {
        let needs = [
            "required",
            "missing",
            "provide a",
            "no model",
            "not specified",
            "model=none",
        ];
        let is_refusal = matches!(self.status, 400 | 404 | 422);
        (is_refusal && self.mentions(&["model"]) && self.mentions(&needs))
            .then(|| Trouble::answered(self.status, &self.message))
    }

    /// Whether the model takes no tools in any request.
    pub fn rules_out_tools(&self) -> bool {
        self.mentions(&[
            "not support tool",
            "support tool use",
            "tools param requires",
        ])
    }

    /// What to change, if the server refused a part of the dialect. `schema` and `output` are those of the request.
    pub fn remedy(&self, dialect: &Dialect, schema: Option<Digest>, output: u64) -> Option<Remedy> {
        if !matches!(self.status, 400 | 422) && !self.is_too_large() {
            return None;
        }
        let limits = [
            "max_tokens",
            "max_completion_tokens",
            "max_output_tokens",
            "maximum context length",
        ];
        let efforts = ["effort", "output_config:", "'reasoning'", "thinking"];
        let schemas = [
            "schema",
            "strict",
            "response_format",
            "text.format",
            "output_config",
            "output format",
            "structured output",
        ];
        let mut halves = std::iter::successors(Some(WANTED_OUTPUT), |most| Some(most / 2))
            .take_while(|most| *most >= MIN_OUTPUT);
        if !dialect.says_max_completion_tokens && self.mentions(&["use 'max_completion_tokens'"]) {
            Some(Remedy::SayMaxCompletionTokens)
        } else if dialect.marks_prefix && self.mentions(&["prompt_cache"]) {
            Some(Remedy::NoPrefixMark)
        } else if dialect.asks_for_low_effort && self.mentions(&efforts) {
            Some(Remedy::NoEffort)
        } else if (self.mentions(&limits) || self.is_too_large())
            && let Some(less) = halves.find(|most| *most < output)
        {
            Some(Remedy::LimitOutput(less))
        } else if let Some(schema) = schema
            && self.mentions(&schemas)
        {
            match dialect.schema {
                SchemaUse::Strict => Some(Remedy::Schema(schema, SchemaUse::Loose)),
                SchemaUse::Loose => Some(Remedy::Schema(schema, SchemaUse::Omitted)),
                SchemaUse::Omitted => None,
            }
        } else if dialect.asks_for_reasoning
            && self.mentions(&["encrypted content is not supported"])
        {
            Some(Remedy::NoReasoning)
        } else {
            None
        }
    }

    pub fn trouble(&self, provider: &Provider, retry_after: Option<Duration>) -> Trouble {
        let said = Trouble::answered(self.status, &self.message);
        let failed = |cause| {
            Trouble::Stop(Stop::Failed(
                Fault::new("agent_error", &said).because(cause),
            ))
        };
        let codes = [
            &self.error["code"],
            &self.error["type"],
            &self.error["details"]["error_code"],
        ]
        .map(string);
        let is_flagged = self.error["metadata"]["reasons"].is_array()
            || self.mentions(&["moderation", "flagged"]);
        if codes
            .iter()
            .any(|code| NO_CREDIT.iter().any(|end| code.ends_with(end)))
        {
            return Trouble::missing(said);
        } else if self.status == 413 {
            return failed(Cause::TooLong);
        } else if self.status == 403 && is_flagged {
            return Trouble::failed("refusal", said);
        } else if self.status < 500
            && self.mentions(&["v1/responses"])
            && !provider.url.ends_with("/responses")
        {
            return Trouble::missing(format!("{said}; set `prose.openaiApi` to `responses`"));
        } else if matches!(self.status, 404 | 500)
            && self.mentions(&["support tool use", "tools param requires"])
        {
            return failed(Cause::ToolsRefused);
        }
        let is_bad_key = codes
            .iter()
            .any(|code| ["authentication_error", "invalid_api_key"].contains(code));
        let status = if is_bad_key { 401 } else { self.status };
        match Trouble::of_status(
            status,
            &self.message,
            &format!("check {}", provider.key_variable),
        ) {
            Trouble::Busy(why, _) => Trouble::Busy(why, retry_after.or_else(|| self.retry_delay())),
            no_model @ Trouble::Stop(Stop::Failed(Fault {
                cause: Cause::NoModel,
                ..
            })) => no_model,
            Trouble::Stop(Stop::Failed(_)) if self.mentions(&["context", "too long"]) => {
                failed(Cause::TooLong)
            }
            Trouble::Stop(Stop::Failed(_)) if self.mentions(&["tool", "function call"]) => {
                failed(Cause::ToolsRefused)
            }
            other => other,
        }
    }

    /// Gemini names its wait in the body, as in `"retryDelay": "17s"`.
    fn retry_delay(&self) -> Option<Duration> {
        list(&self.error["details"])
            .iter()
            .find_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?))
    }
}
