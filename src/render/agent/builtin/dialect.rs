//! The parts of a request on which servers and models disagree. A server that refuses one is asked again in another way.

use crate::pure::id::Digest;

/// Each half of this lies just under a limit that models have, such as 16,384 or 8,192.
pub(super) const WANTED_OUTPUT: u64 = 32_000;

pub(super) struct Dialect {
    /// The most that the model may write in one reply, where the budget allows it.
    pub output: u64,
    /// OpenAI wants `max_completion_tokens`. Some other servers ignore that, and know only `max_tokens`.
    pub says_max_completion_tokens: bool,
    pub schema: SchemaUse,
    pub asks_for_reasoning: bool,
    /// In OpenAI's formats, the end of what all requests share gets a `prompt_cache_breakpoint`.
    pub marks_prefix: bool,
    pub asks_for_low_effort: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SchemaUse {
    Omitted,
    Loose,
    Strict,
}

/// What to change in a request that was refused.
#[derive(Clone, PartialEq)]
pub(super) enum Remedy {
    SayMaxCompletionTokens,
    LimitOutput(u64),
    /// For the schema with this hash, since a server may take another.
    Schema(Digest, SchemaUse),
    NoReasoning,
    NoPrefixMark,
    NoEffort,
    /// With what the server said.
    NoTools(String),
}

impl Dialect {
    /// `schema` is the hash of the request's schema.
    pub fn apply(&mut self, remedy: &Remedy, schema: Option<Digest>) {
        match *remedy {
            Remedy::SayMaxCompletionTokens => self.says_max_completion_tokens = true,
            Remedy::LimitOutput(most) => self.output = self.output.min(most),
            Remedy::Schema(of, most) if Some(of) == schema => self.schema = self.schema.min(most),
            Remedy::NoReasoning => self.asks_for_reasoning = false,
            Remedy::NoPrefixMark => self.marks_prefix = false,
            Remedy::NoEffort => self.asks_for_low_effort = false,
            Remedy::Schema(..) | Remedy::NoTools(_) => {}
        }
    }
}

/// From GPT-5.6 on, OpenAI reuses a prefix only where it is marked. Earlier models refuse the mark.
pub(super) fn needs_prefix_mark(model: &str) -> bool {
    version(model, "gpt-") >= Some([5, 6])
}

/// To ask for low effort would make any other model think more, or be refused.
pub(super) fn thinks_by_default(model: &str) -> bool {
    if let Some(gpt) = version(model, "gpt-") {
        return (gpt == [5, 0] || gpt >= [5, 5]) && !model.contains("-chat");
    }
    version(model, "claude-") >= Some([5, 0])
        || (version(model, "gemini-") >= Some([2, 5]) && !model.contains("-lite"))
        || ["o1", "o3", "o4", "gpt-oss"]
            .iter()
            .any(|start| model.starts_with(start))
}

/// The first number in a name such as `gpt-6.1-sol` or `claude-sonnet-5-5`, and what follows its dot.
fn version(model: &str, family: &str) -> Option<[u32; 2]> {
    let number = |word: &str| {
        let (major, minor) = word.split_once('.').unwrap_or((word, "0"));
        Some([major.parse().ok()?, minor.parse().ok()?])
    };
    let found = model.strip_prefix(family)?.split('-').find_map(number)?;
    // A larger one is a date, or Azure's spelling of GPT-3.5.
    (found[0] < 30).then_some(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_models_name_tells_how_it_caches_and_thinks() {
        for (model, is_marked, thinks) in [
            ("gpt-4o-2024-08-06", false, false),
            ("gpt-35-turbo", false, false),
            ("gpt-5-mini", false, true),
            ("gpt-5.4", false, false),
            ("gpt-5.6-terra", true, true),
            ("gpt-5.10", true, true),
            ("gpt-6-sol", true, true),
            ("gpt-oss:20b", false, true),
            ("claude-haiku-4-5-20251001", false, false),
            ("claude-sonnet-5-5", false, true),
            ("gemini-3.5-flash", false, true),
            ("llama3", false, false),
        ] {
            assert_eq!(needs_prefix_mark(model), is_marked, "{model}");
            assert_eq!(thinks_by_default(model), thinks, "{model}");
        }
    }
}
