//! The compiled form of a contract's materiality clauses. These types are stored in `@forme`'s truth.

use serde::{Deserialize, Serialize};

use crate::pure::id::Facet;

/// Decides which parts of a truth count as a change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Canonicalizer {
    /// For the whole truth. Paths start at its top.
    pub rules: Vec<Rule>,
    /// The declared facets, without `@atomic`.
    pub facets: Vec<FacetRules>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FacetRules {
    pub name: Facet,
    /// Paths start at the facet's value, a family's member, or the top of the truth.
    /// A `Material` rule here replaces those of the node.
    pub rules: Vec<Rule>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub field: Field,
    pub effect: Effect,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Field {
    /// A key, at any depth.
    Named(String),
    /// Keys from the top down. Arrays are passed through, and `*` is any key.
    Path(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Immaterial,
    /// Only fields with this effect count.
    Material,
    Unordered,
    IgnoreCase,
    IgnoreWhiteSpace,
    RoundTo(f64),
    /// The items of a list are compared by this field of theirs.
    KeyedBy(String),
}

impl Field {
    /// Reads `a`, `a.b` or `a[].b`.
    pub fn parse(text: &str) -> Self {
        let text = text.replace("[]", "").replace("[*]", "");
        match text.contains('.') {
            true => Self::Path(text.split('.').map(str::to_owned).collect()),
            false => Self::Named(text),
        }
    }

    pub fn matches(&self, keys: &[&str]) -> bool {
        match self {
            Self::Named(name) => keys.last() == Some(&name.as_str()),
            Self::Path(path) => {
                path.len() == keys.len()
                    && path
                        .iter()
                        .zip(keys)
                        .all(|(step, key)| step == "*" || step == key)
            }
        }
    }
}

impl std::fmt::Display for Field {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Named(name) => f.write_str(name),
            Self::Path(path) => f.write_str(&path.join(".")),
        }
    }
}

impl Canonicalizer {
    /// The top-level keys of `truth.json` that hold the declared facets.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.facets.iter().map(FacetRules::key)
    }

    /// Those for the whole truth, and then those of each facet.
    pub fn all_rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules
            .iter()
            .chain(self.facets.iter().flat_map(|facet| &facet.rules))
    }
}

impl FacetRules {
    /// The top-level key of `truth.json` that holds this facet.
    pub fn key(&self) -> &str {
        self.name.family().unwrap_or(self.name.as_str())
    }
}

/// In the words that a contract would use.
impl std::fmt::Display for Rule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{}` ", self.field)?;
        match &self.effect {
            Effect::Immaterial => f.write_str("is immaterial"),
            Effect::Material => f.write_str("is material"),
            Effect::Unordered => f.write_str("is unordered"),
            Effect::IgnoreCase => f.write_str("ignores case"),
            Effect::IgnoreWhiteSpace => f.write_str("ignores white space"),
            Effect::RoundTo(step) => write!(f, "is rounded to {step}"),
            Effect::KeyedBy(key) => write!(f, "is keyed by `{key}`"),
        }
    }
}
