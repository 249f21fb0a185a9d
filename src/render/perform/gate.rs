//! A script's `gate`: it goes on with a person's answer, or else stops at the question.

use std::sync::OnceLock;

use serde_json::{Value, json};

use super::dispatcher::Dispatcher;
use super::{Flow, Stop, Unfinished, wrong};
use crate::pure::id::Digest;
use crate::pure::ledger::{Answer, Answers, Question};
use crate::pure::truth::json;

/// A question is a line of its node's ledger.
const MAX_QUESTION_BYTES: usize = 1 << 20;

/// Puts a question to the person at this process's terminal. Only `run` sets it.
pub static TERMINAL: OnceLock<fn(&Question) -> Option<String>> = OnceLock::new();

/// The committed answers that a script's gates may go on with.
pub struct Gates<'a> {
    pub occasion: Digest,
    pub answers: &'a Answers,
}

impl Dispatcher<'_> {
    /// `parts` are the values that the gate was given.
    pub fn gate(&self, parts: Vec<Value>) -> Flow<Value> {
        let (text, payload) = text_and_payload(parts)?;
        if text.len() + self.weigh(&payload, 0)? > MAX_QUESTION_BYTES {
            return Err(self.limit("a gate's question and payload are past the limit of 1 MiB"));
        }
        let gates = self.stage.gates.as_ref();
        let mut passage = self.passage.borrow_mut();
        passage.has_met_a_gate = true;
        let occasion = gates.map(|it| it.occasion);
        let id = json::digest(&json!([occasion, passage.seen.to_string(), text, payload]));
        let mut given = Vec::from_iter(gates.iter().flat_map(|it| it.answers.to(id)));
        given.dedup_by(|a, b| a.text == b.text);
        let answer = if let [only] = given[..] {
            passage.answers.push(only.meaning());
            only.text.clone()
        } else {
            let differing = given.iter().map(|Answer { text, .. }| text.clone());
            self.put_to_a_person(Question {
                id,
                text,
                payload,
                differing: differing.collect(),
            })?
        };
        passage.see(&json!([id, answer]));
        Ok(answer.into())
    }

    fn put_to_a_person(&self, question: Question) -> Flow<String> {
        let answer = TERMINAL
            .get()
            .and_then(|ask| self.off_the_clock(|| ask(&question)));
        answer.ok_or_else(|| Stop::Halt(Unfinished::Asking(question).into()))
    }
}

fn text_and_payload(mut parts: Vec<Value>) -> Flow<(String, Value)> {
    let last = parts.pop().unwrap_or_default();
    match (parts.pop(), last) {
        (Some(Value::String(text)), payload) => Ok((text, payload)),
        (Some(_), _) => wrong("a gate's question is text, and comes before its payload"),
        (None, Value::String(text)) => Ok((text, Value::Null)),
        (None, payload) => {
            let mut fields = ["question", "prompt", "message"].iter();
            let text = fields.find_map(|field| payload[field].as_str());
            Ok((text.unwrap_or("Do you approve this?").to_owned(), payload))
        }
    }
}
