//! What a receipt says was spent. A change here is a change of the state format.

use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

use super::Source;
use crate::pure::id::NodeName;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cost {
    pub provider: String,
    pub model: Option<String>,
    pub tokens: Tokens,
    /// An agent ran and reported no tokens.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unknown: bool,
    pub surprise_cause: Source,
    /// What was billed, where that may be several models: each question of `@forme`, or each model of a script.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub node: NodeName,
    pub provider: String,
    pub model: Option<String>,
    pub tokens: Tokens,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Tokens {
    pub fresh: u64,
    pub reused: u64,
    /// `input`, `output` and `cache_write` are the parts of `fresh`, as far as they are known.
    pub input: u64,
    pub output: u64,
    pub cache_write: u64,
}

impl std::fmt::Display for Tokens {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} tokens", self.fresh)?;
        if self.reused > 0 {
            write!(f, " and {} cached", self.reused)?;
        }
        Ok(())
    }
}

impl Cost {
    /// The provider of a lapse.
    pub const LAPSE: &'static str = "clock";
    /// The provider of files that moved with a renamed member.
    pub const RENAME: &'static str = "rename";
    /// A side branch went back to the render that its source has.
    pub const SOURCE: &'static str = "source";
    /// The provider of what a person decided.
    pub const MANUAL: &'static str = "manual";

    /// The provider of a script that made no paid call.
    pub const SCRIPT: &'static str = "script";

    /// The provider of a page that was written by block with nothing to ask.
    pub const SPLICE: &'static str = "splice";
    /// An earlier render, merged with a person's edit, passed the node's checks.
    pub const MERGE: &'static str = "merge";

    pub fn free(provider: &str) -> Self {
        Self {
            provider: provider.to_owned(),
            model: None,
            tokens: Tokens::default(),
            unknown: false,
            surprise_cause: Source::Input,
            steps: Vec::new(),
        }
    }

    pub fn add_step(&mut self, node: &NodeName, step: &Self) {
        (self.provider, self.model) = (step.provider.clone(), step.model.clone());
        self.tokens += step.tokens;
        self.unknown |= step.unknown;
        self.steps.push(Step {
            node: node.clone(),
            provider: step.provider.clone(),
            model: step.model.clone(),
            tokens: step.tokens,
        });
    }

    /// The tokens that each model billed.
    pub fn billed(&self) -> impl Iterator<Item = (Option<&str>, Tokens)> {
        // The tokens that a script reuses are those of calls that it did not make again.
        let reused = if self.provider == Self::SCRIPT {
            0
        } else {
            self.tokens.reused
        };
        let whole = self.steps.is_empty().then_some((
            self.model.as_deref(),
            Tokens {
                reused,
                ..self.tokens
            },
        ));
        self.steps
            .iter()
            .map(|step| (step.model.as_deref(), step.tokens))
            .chain(whole)
    }

    pub fn is_paid(&self) -> bool {
        self.unknown || self.tokens != Tokens::default()
    }
}

impl Tokens {
    /// `input` leaves out what was read from a cache and what was written to one.
    pub fn billed(input: u64, output: u64, cache_write: u64, reused: u64) -> Self {
        Self {
            fresh: 0,
            reused,
            input,
            output,
            cache_write,
        }
        .whole()
    }

    /// With `fresh` no less than its parts, whatever a render has reported.
    pub fn whole(self) -> Self {
        Self {
            fresh: self.fresh.max(self.itemised()),
            ..self
        }
    }

    /// The part of `fresh` whose kind is known.
    pub fn itemised(self) -> u64 {
        self.input
            .saturating_add(self.output)
            .saturating_add(self.cache_write)
    }
}

impl Serialize for Tokens {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Self {
            fresh,
            reused,
            input,
            output,
            cache_write,
        } = *self;
        let all = [
            ("fresh", fresh),
            ("reused", reused),
            ("input", input),
            ("output", output),
            ("cache_write", cache_write),
        ];
        // The cache's postcard cannot skip a field.
        let known = if self.itemised() == 0 && to.is_human_readable() {
            &all[..2]
        } else {
            &all
        };
        let mut fields = to.serialize_struct("Tokens", known.len())?;
        known
            .iter()
            .try_for_each(|(name, count)| fields.serialize_field(name, count))?;
        fields.end()
    }
}

impl std::ops::AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        // RFC 8785 holds no larger integer exactly.
        let sum = |of: fn(&Self) -> u64| of(self).saturating_add(of(&other)).min((1 << 53) - 1);
        *self = Self {
            fresh: sum(|it| it.fresh),
            reused: sum(|it| it.reused),
            input: sum(|it| it.input),
            output: sum(|it| it.output),
            cache_write: sum(|it| it.cache_write),
        };
    }
}

impl std::iter::Sum for Tokens {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |mut sum, tokens| {
            sum += tokens;
            sum
        })
    }
}
