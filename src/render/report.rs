//! `PROSE_REPORT`: what a render says of itself.

use std::path::Path;

use serde::{Deserialize, Deserializer};

use super::Fault;
use crate::host::disk;
use crate::pure::ledger::{Cost, Tokens};

const MAX_BYTES: u64 = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Report {
    pub provider: Option<String>,
    pub model: Option<String>,
    pub tokens: Option<Tokens>,
    pub summary: Option<String>,
    #[serde(deserialize_with = "null_as_empty")]
    pub attested: Vec<String>,
    pub error: Option<Declared>,
    /// Why an instance of a family that publishes has left no file.
    #[serde(deserialize_with = "text_or_nothing")]
    pub nothing_to_publish: Option<String>,
    /// It is known that no model was asked.
    #[serde(skip)]
    pub nothing_ran: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Declared {
    name: String,
    message: String,
}

fn null_as_empty<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

fn text_or_nothing<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let value = serde_json::Value::deserialize(deserializer)?;
    Ok(value
        .as_str()
        .filter(|text| !text.trim().is_empty())
        .map(str::to_owned))
}

impl Report {
    /// Reads the file, if there is one, and removes it so that a second try starts without.
    pub fn take(path: &Path) -> Result<Self, Fault> {
        let invalid = |why: String| {
            Fault::new(
                "report_invalid",
                format!("PROSE_REPORT {why}; see the render protocol for its fields"),
            )
            .because(super::Cause::BadReport)
        };
        let bytes =
            disk::read_plain(path, MAX_BYTES).map_err(|error| invalid(error.to_string()))?;
        let _ = std::fs::remove_file(path);
        if bytes.trim_ascii().is_empty() {
            return Ok(Self::default());
        }
        let value =
            crate::pure::truth::json::parse(&bytes).map_err(|error| invalid(error.to_string()))?;
        Self::deserialize(value).map_err(|error| invalid(format!("is malformed: {error}")))
    }

    pub fn has_spent(&self) -> bool {
        self.tokens
            .is_some_and(|tokens| tokens != Tokens::default())
    }

    /// Counts in what the first try of the same render spent.
    pub fn add_earlier(&mut self, earlier: &Self) {
        if let Some(spent) = earlier.tokens {
            *self.tokens.get_or_insert_default() += spent;
        }
        self.provider = self.provider.take().or_else(|| earlier.provider.clone());
        self.model = self.model.take().or_else(|| earlier.model.clone());
    }

    pub fn cost(&self, is_agent: bool, scrub: impl Fn(&str) -> String) -> Cost {
        let mut cost = Cost::free(if is_agent { "agent" } else { "command" });
        // These providers mean that nothing ran, so no render may claim them.
        if let Some(provider) = self
            .provider
            .as_deref()
            .filter(|name| !["", Cost::LAPSE, Cost::MANUAL].contains(name))
        {
            cost.provider = scrub(provider);
        }
        cost.model = self.model.as_deref().map(&scrub);
        cost.tokens += self.tokens.unwrap_or_default().whole();
        cost.unknown = is_agent && !self.has_spent() && !self.nothing_ran;
        cost
    }

    /// The failure that the render declared. Its name is the code if the contract lists it under `### Errors`.
    pub fn fault(&self, declared: &[String]) -> Option<Fault> {
        let Declared { name, message } = self.error.as_ref()?;
        Some(
            match declared
                .iter()
                .find(|known| known.eq_ignore_ascii_case(name))
            {
                Some(code) => Fault::new(code, if message.is_empty() { name } else { message })
                    .because(super::Cause::Declared),
                None if name.is_empty() => Fault::new("render_error", message),
                None => Fault::new("render_error", format!("{name}: {message}")),
            },
        )
    }
}
