//! Where the built-in agent's requests go, and in which wire format.

use super::chat::Chat;
use super::dialect::{self, Dialect, SchemaUse, WANTED_OUTPUT};
use super::messages::Messages;
use super::responses::Responses;
use super::wire::{Conversation, Wire};
use crate::host::settings::{Agent, OpenAiApi, Settings};
use crate::pure::compile::Intent;

/// Anthropic expects a longer reply to take over ten minutes, and its SDK refuses to wait for one that is not streamed.
const MAX_UNSTREAMED_OUTPUT: u64 = 21_333;

pub(super) struct Provider {
    pub name: &'static str,
    pub key_variable: &'static str,
    pub address_variable: &'static str,
    pub wire: &'static dyn Wire,
    pub url: String,
    pub headers: Vec<(&'static str, String)>,
    /// The address is the provider's own, and not that of another server.
    pub is_hosted: bool,
}

impl Provider {
    pub fn of(settings: &Settings) -> Self {
        if settings.agent == Some(Agent::Anthropic) {
            Self::anthropic(settings)
        } else {
            Self::openai(settings)
        }
    }

    fn openai(settings: &Settings) -> Self {
        let key_variable = "OPENAI_API_KEY";
        let address_variable = "OPENAI_BASE_URL";
        let address = address(settings, address_variable, "https://api.openai.com/v1");
        let is_hosted = is_under(&address, "api.openai.com");
        let wire: &dyn Wire = match settings.openai_api {
            Some(OpenAiApi::Responses) => &Responses,
            None if is_hosted => &Responses,
            Some(OpenAiApi::Chat) | None => &Chat,
        };
        let key = settings
            .var(key_variable)
            .map(|key| ("authorization", format!("Bearer {}", key.trim())));
        let url = address + wire.path();
        Self {
            name: "openai",
            key_variable,
            address_variable,
            wire,
            url,
            headers: Vec::from_iter(key),
            is_hosted,
        }
    }

    fn anthropic(settings: &Settings) -> Self {
        let key_variable = "ANTHROPIC_API_KEY";
        let address_variable = "ANTHROPIC_BASE_URL";
        let address = address(settings, address_variable, "https://api.anthropic.com");
        let is_hosted = is_under(&address, "api.anthropic.com");
        let mut headers = vec![("anthropic-version", "2023-06-01".to_owned())];
        headers.extend(
            settings
                .var(key_variable)
                .map(|key| ("x-api-key", key.trim().to_owned())),
        );
        let url = format!("{}{}", address.trim_end_matches("/v1"), Messages.path());
        Self {
            name: "anthropic",
            key_variable,
            address_variable,
            wire: &Messages,
            url,
            headers,
            is_hosted,
        }
    }

    /// How a request is put until the server refuses some of it.
    pub fn dialect(&self, model: Option<&str>, conversation: &Conversation) -> Dialect {
        let model = model.unwrap_or_default();
        let is_anthropic = self.name == "anthropic";
        // Anthropic takes only a schema that names and requires every key, and OpenAI calls no other strict.
        let schema = if conversation.is_for_blocks() {
            SchemaUse::Strict
        } else if is_anthropic {
            SchemaUse::Omitted
        } else if self.is_hosted {
            SchemaUse::Loose
        } else {
            SchemaUse::Strict
        };
        Dialect {
            output: if is_anthropic {
                MAX_UNSTREAMED_OUTPUT
            } else {
                WANTED_OUTPUT
            },
            says_max_completion_tokens: self.is_hosted,
            schema,
            asks_for_reasoning: true,
            marks_prefix: dialect::needs_prefix_mark(model),
            asks_for_low_effort: conversation.is_for_blocks() && dialect::thinks_by_default(model),
        }
    }
}

pub(in crate::render::agent) fn lacking(intent: &Intent, settings: &Settings) -> Option<String> {
    let Provider {
        name,
        key_variable,
        address_variable,
        is_hosted,
        ..
    } = Provider::of(settings);
    let needed = |kind: &str| {
        intent
            .tools
            .iter()
            .find(|tool| !tool.optional && tool.name.starts_with(kind))
    };
    let has_model = settings.model_for(intent).is_some();
    if let Some(tool) = needed("mcp:").or_else(|| {
        intent
            .tools
            .iter()
            .find(|tool| !tool.optional && tool.name.eq_ignore_ascii_case("web"))
    }) {
        Some(format!(
            "the agent `{name}` cannot use {}; set `prose.agent` to `claude` or `codex`",
            tool.name
        ))
    } else if let Some(tool) = needed("cli:")
        && settings.openai_tools == Some(false)
    {
        Some(format!(
            "the agent cannot run {} while `prose.openaiTools` is `off`; set it to `auto`",
            tool.name
        ))
    } else if is_hosted && settings.var(key_variable).is_none() {
        Some(format!(
            "the variable {key_variable} is not set; export it, or set {address_variable} for another server"
        ))
    } else if !has_model && is_hosted {
        Some("no model is named; set `prose.model` with `git config`".to_owned())
    } else {
        None
    }
}

fn address(settings: &Settings, variable: &str, usual: &str) -> String {
    settings
        .var(variable)
        .as_deref()
        .unwrap_or(usual)
        .trim()
        .trim_end_matches('/')
        .to_owned()
}

/// Whether the address is at this host, or at one of its regions, such as `eu.api.openai.com`.
fn is_under(address: &str, host: &str) -> bool {
    let Ok(uri) = address.parse::<ureq::http::Uri>() else {
        return false;
    };
    format!(".{}", uri.host().unwrap_or_default().to_lowercase()).ends_with(&format!(".{host}"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_providers_own_host_is_hosted() {
        for (address, is_hosted) in [
            ("https://api.openai.com/v1", true),
            ("https://EU.api.openai.com:443/v1", true),
            ("https://api.openai.com.example/v1", false),
            ("http://localhost/api.openai.com", false),
        ] {
            assert_eq!(
                super::is_under(address, "api.openai.com"),
                is_hosted,
                "{address}"
            );
        }
    }
}
