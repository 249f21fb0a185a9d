//! What a script's `gate` asks, and what people answer, exactly as both are committed.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::pure::id::{Digest, Instant, NodeName, Token};
use crate::pure::text;
use crate::pure::truth::json;

/// What a receipt says of the gates that its attempt met.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gated {
    #[serde(flatten)]
    pub occasion: Occasion,
    /// The [`Answer::meaning`] of each answer that it went on with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<Digest>,
    /// The question at which it stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<Question>,
}

/// One render of a node, however many passes its gates make it take.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Occasion {
    #[serde(rename = "occasion")]
    pub id: Digest,
    pub began: Instant,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    /// Covers the occasion, the text, the payload, and every result and answer that came before.
    pub id: Digest,
    pub text: String,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub payload: Value,
    /// The answers that it has, if they disagree.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differing: Vec<String>,
}

/// One file under `state/answers/`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    pub node: NodeName,
    pub question: Digest,
    /// The question's text, for a reader.
    pub asked: String,
    pub text: String,
    pub answered_at: Instant,
    /// The answers to the same question that its author's clone had.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replaces: Vec<Digest>,
}

/// The answers that none replaces.
#[derive(Default)]
pub struct Answers(Vec<Answer>);

impl Question {
    /// For a command that commits nothing, and had nobody to ask.
    pub fn unanswered(&self) -> String {
        let asked = text::excerpt(&self.text, 300);
        format!(
            "it asks \"{asked}\", which only a person may answer; `git prose run` asks on a terminal"
        )
    }

    /// One line for a person, with the next command.
    pub fn describe(&self, node: &NodeName) -> String {
        let mut line = format!("it asks \"{}\"", text::excerpt(&self.text, 300));
        if !self.differing.is_empty() {
            let quoted = |answer: &String| format!("\"{}\"", text::excerpt(answer, 100));
            let answers = Vec::from_iter(self.differing.iter().map(quoted));
            line += &format!(", and its answers differ: {}", text::list(&answers, 5));
        }
        let node = text::shell_word(node.as_str());
        format!("{line}; reply with `git prose answer {node} TEXT`")
    }
}

impl Answer {
    pub fn id(&self) -> Digest {
        json::digest(&json::to_value(self))
    }

    /// For an answer that came too late, or to a question that changed.
    pub fn describe_unused(&self) -> String {
        format!(
            "{}: the answer \"{}\" to \"{}\" was not used: the question had changed, or had another answer first",
            text::one_line(self.node.as_str()),
            text::excerpt(&self.text, 100),
            text::excerpt(&self.asked, 100)
        )
    }

    /// The same for all who give one question the same text.
    pub fn meaning(&self) -> Digest {
        json::digest(&json!([self.question, self.text]))
    }
}

impl Answers {
    pub fn among(mut all: Vec<Answer>) -> Self {
        let replaced: BTreeSet<_> = all.iter().flat_map(|it| it.replaces.clone()).collect();
        all.retain(|answer| !replaced.contains(&answer.id()));
        all.sort_by(|a, b| (a.question, &a.text).cmp(&(b.question, &b.text)));
        Self(all)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Answer> {
        self.0.iter()
    }

    /// In the order of their texts.
    pub fn to(&self, question: Digest) -> &[Answer] {
        let start = self.0.partition_point(|it| it.question < question);
        let end = self.0.partition_point(|it| it.question <= question);
        &self.0[start..end]
    }

    /// The token of `@answers`, if there are any.
    pub fn token(&self) -> Option<Token> {
        let meanings: BTreeSet<_> = self.0.iter().map(Answer::meaning).collect();
        (!meanings.is_empty()).then(|| Token::of(json::digest(&json!(meanings))))
    }
}
