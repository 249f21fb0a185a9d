//! What becomes of each answer for a block: it is kept, asked for once more, or fails its page.

use serde_json::Value;

use super::request::{Item, MAX_BYTES, Refused};
use super::{BlockOrder, unwritable};
use crate::pure::blocks::{Ask, Suspicion};
use crate::pure::text::{self, Objection};
use crate::pure::truth::Truth;
use crate::render::{Render, Stop};

/// A block is asked for at most twice.
#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    First,
    Last,
}

/// Keeps the answers of one reply that pass, and returns the other blocks. On the last turn a doubtful answer passes,
/// unless it is an echo, which is left to [`judge_page`].
pub fn take<'i>(
    render: &Render,
    blocks: &mut BlockOrder,
    batch: Vec<Item<'i>>,
    reply: &Result<Truth, Objection>,
    turn: Turn,
) -> Result<Vec<Item<'i>>, Stop> {
    let plan = blocks.plan;
    let mut passed = Vec::new();
    let mut failed = Vec::new();
    for mut item in batch {
        let ask = item.ask;
        let answer = answer_in(reply, &item);
        let secrets = &render.environment.secrets;
        if let Some(name) = answer
            .as_ref()
            .ok()
            .and_then(|it| secrets.find(it.as_bytes()))
        {
            let message = format!(
                "an answer holds the value of {name}; leave it out, since pages are committed"
            );
            return Err(Stop::failed("secret", message));
        }
        let check = |answer| {
            plan.check(ask, answer)
                .map_err(|why| Objection(why.to_string()))
        };
        let is_echo = |result: &str| plan.brief.is_echo(&ask.text, result);
        let reason = match answer.clone().and_then(check) {
            Err(why) => why.0,
            Ok(result) if is_echo(&result) => {
                // Any earlier answer of sound form is at least as good.
                item.doubted.get_or_insert(result);
                Suspicion::Echo.to_string()
            }
            Ok(result) => match plan.brief.suspect(&ask.text, &result) {
                Some(suspicion) => {
                    item.doubted = Some(result);
                    suspicion.to_string()
                }
                None => {
                    passed.push((ask, result));
                    continue;
                }
            },
        };
        if let Some(result) = item
            .doubted
            .take_if(|it| turn == Turn::Last && !is_echo(it))
        {
            passed.push((ask, result));
            continue;
        }
        let result = answer.ok().map(|it| text::cut(it, MAX_BYTES).into_owned());
        item.refused = Some(Refused { result, reason });
        failed.push(item);
    }
    keep(blocks, passed)?;
    Ok(failed)
}

/// Ends a turn, and returns the blocks that still have no answer. A short sentence that came back as it was stands, and
/// after the last turn so does any echo, unless echoes are most of what is new. Those are not kept, so a retry asks again.
pub fn judge_page<'i>(
    blocks: &mut BlockOrder,
    mut failed: Vec<Item<'i>>,
    turn: Turn,
) -> Result<Vec<Item<'i>>, Stop> {
    let plan = blocks.plan;
    let doubted = |item: &Item<'i>| Some((item.ask, item.doubted.clone()?));
    let mut held = Vec::from_iter(failed.iter().filter_map(doubted));
    if held.is_empty() {
        return Ok(failed);
    }
    let mut answers = blocks.answers.clone();
    answers.extend(held.iter().map(|(ask, result)| (ask.key, result.clone())));
    match (turn, plan.is_untranslated(&answers)) {
        (Turn::First, true) => return Ok(failed),
        (Turn::First, false) => {
            held.retain(|(ask, result)| plan.brief.suspect(&ask.text, result).is_none());
        }
        (Turn::Last, true) => return Err(untranslated(blocks.source, &held)),
        (Turn::Last, false) => {}
    }
    let standing: foldhash::HashSet<_> = held.iter().map(|(ask, _)| ask.key).collect();
    failed.retain(|item| !standing.contains(&item.ask.key));
    keep(blocks, held)?;
    Ok(failed)
}

/// A small model may answer with a part of the request, which no check of a short block would notice.
fn answer_in<'r>(reply: &'r Result<Truth, Objection>, item: &Item) -> Result<&'r str, Objection> {
    let answer = reply.as_ref().map_err(Objection::clone)?.get(&item.id);
    let Some(answer) = answer.and_then(Value::as_str) else {
        return Err("the reply has no text under its id".into());
    };
    let words = answer.trim().trim_end_matches('.');
    let is_id = words
        .strip_prefix('b')
        .is_some_and(|number| number.parse::<u32>().is_ok());
    let reason = item.refused.as_ref().map_or("", |refused| &refused.reason);
    let is_reason = 2 * words.len() > reason.len() && reason.contains(words);
    if (is_id || is_reason) && !item.ask.text.contains(words) {
        return Err("it is a part of the request, and no result for `text`".into());
    }
    Ok(answer)
}

fn untranslated(source: &str, echoes: &[(&Ask, String)]) -> Stop {
    let places = Vec::from_iter(
        echoes
            .iter()
            .map(|(ask, _)| format!("{source}:{}", ask.line)),
    );
    let message = format!(
        "{} came back untranslated twice, so the page is not published: {}; choose a model that knows the language, \
         or commit a translation and run `git prose adopt`",
        text::count(places.len(), "block"),
        text::list(&places, 3)
    );
    Stop::failed("untranslated", message)
}

fn keep(blocks: &mut BlockOrder, passed: Vec<(&Ask, String)>) -> Result<(), Stop> {
    let noted = Vec::from_iter(passed.iter().map(|(ask, result)| (*ask, result.as_str())));
    (blocks.note)(&noted).map_err(unwritable)?;
    let passed = passed.into_iter().map(|(ask, result)| (ask.key, result));
    blocks.answers.extend(passed);
    Ok(())
}
