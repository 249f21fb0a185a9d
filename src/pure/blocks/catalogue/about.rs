//! What goes with a catalogue's string when it is asked for: what the render is told, and what its answer is held to.

use serde::Serialize;

use super::dialects::Dialect;
use super::file::Catalogue;
use super::icu::Part;
use super::leaf::{Leaf, Printf, Syntax};
use super::placeholders::Grammar;
use super::plurals::Form;
use crate::pure::text;

const MAX_KEY_CHARS: usize = 120;
const MAX_COMMENT_CHARS: usize = 400;

#[derive(Clone, Serialize)]
pub struct About {
    /// In a `.po` file, its context.
    #[serde(skip_serializing_if = "String::is_empty")]
    key: String,
    /// The developer's comment.
    #[serde(skip_serializing_if = "String::is_empty")]
    note: String,
    /// Which form or case of its string it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) plural: Option<String>,
    #[serde(skip)]
    pub(super) form: Option<Form>,
    #[serde(skip)]
    pub(super) grammar: Grammar,
    #[serde(skip)]
    pub(super) apostrophes: Apostrophes,
    #[serde(skip)]
    pub(super) is_icu: bool,
    /// A `|` may part its plural forms.
    #[serde(skip)]
    pub(super) has_choices: bool,
}

/// What an apostrophe before a brace means.
#[derive(Clone, Copy)]
pub(super) enum Apostrophes {
    Plain,
    /// It starts a quotation, unless it is doubled.
    Doubled,
    /// Only the program's settings could tell.
    Unknown,
}

impl About {
    pub fn of(leaf: &Leaf, source: &Catalogue) -> Self {
        let is_gettext = source.syntax == Syntax::Gettext;
        let mut key = Vec::from_iter(leaf.path.iter().map(|step| step.name.as_str())).join(".");
        if is_gettext {
            let name = leaf.path.first().map_or("", |step| &step.name);
            let context = name.split_once('\u{4}').map(|(context, _)| context);
            let is_words = leaf.form.is_some() || leaf.text.as_deref() == Some(name);
            key = context
                .unwrap_or(if is_words { "" } else { name })
                .to_owned();
        }
        let apostrophes = match source.dialect {
            Dialect::Rails => Apostrophes::Plain,
            Dialect::Arb => Apostrophes::Unknown,
            _ if source.is_icu => Apostrophes::Doubled,
            _ if is_gettext || leaf.printf != Printf::Unsaid => Apostrophes::Plain,
            _ => Apostrophes::Unknown,
        };
        Self {
            key: text::cut(&key, MAX_KEY_CHARS).into_owned(),
            note: text::excerpt(&comment(leaf, source.syntax), MAX_COMMENT_CHARS),
            plural: leaf.form.as_ref().map(Form::describe),
            form: leaf.form.clone(),
            grammar: Grammar {
                printf: leaf.printf,
                has_number_sign: false,
                has_dollars: source.dialect == Dialect::Described,
            },
            apostrophes,
            is_icu: source.is_icu,
            has_choices: !is_gettext,
        }
    }

    /// The same for a part of an ICU message.
    pub fn of_part(&self, part: &Part) -> Self {
        let numbers = part
            .form
            .as_ref()
            .map(|form| format!(": for {}", form.numbers));
        let plural = part.place.clone() + &numbers.unwrap_or_default();
        Self {
            plural: Some(plural).filter(|it| !it.is_empty()),
            form: part.form.clone(),
            grammar: Grammar {
                has_number_sign: part.is_in_plural,
                ..self.grammar
            },
            ..self.clone()
        }
    }
}

/// In YAML, the comments right above a key and beside its value are the developer's too.
fn comment(leaf: &Leaf, syntax: Syntax) -> String {
    // Those above a string with plural forms are above the first of them.
    let depth = leaf.path.len() - usize::from(leaf.form.is_some());
    let is_own = |at: usize| (depth..=leaf.path.len()).contains(&at) || (at == 0 && depth == 1);
    let above = leaf
        .remarks
        .iter()
        .filter(|it| syntax == Syntax::Yaml && is_own(it.depth));
    let lines = above.map(|it| it.text.as_str()).chain([leaf.tail.as_str()]);
    let lines = lines.map(|line| line.trim_start_matches(['#', ' ', '\t']));
    Vec::from_iter(lines.chain([leaf.comment.as_str()])).join(" ")
}
