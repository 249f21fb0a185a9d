//! What a node may do to the world, and what may reach it: its actions, the invariants that bound them, and its routes.

use serde::{Deserialize, Serialize};

use super::diagnostic::{Code, Report, listed};
use super::words::{self, Token, phrase};
use super::{Check, parse_duration};
use crate::contract::{self, Block, Contract};
use crate::id::Instant;

/// A function with a `command` that is named under `### Shape`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Allowed {
    pub name: String,
    /// The arguments that it must be given.
    pub required: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Invariant {
    pub text: String,
    pub line: usize,
    /// Without one it is only asked of the agent.
    pub bound: Option<Bound>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    Rate(Rate),
    Cel(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rate {
    /// `None` is all actions together.
    pub action: Option<String>,
    pub most: usize,
    /// `None` is one render.
    pub seconds: Option<u64>,
}

impl Rate {
    pub fn covers(&self, action: &str) -> bool {
        self.action.as_ref().is_none_or(|own| own == action)
    }

    /// Those of these times that count at `now`. One from a clock that ran ahead counts too.
    pub fn counted<'a>(&'a self, times: &'a [(String, Instant)], now: Instant) -> impl Iterator<Item = Instant> + 'a {
        let is_recent = move |at: Instant| self.seconds.is_some_and(|seconds| at.plus(seconds.cast_signed()) > now);
        times.iter().filter(move |(action, at)| self.covers(action) && is_recent(*at)).map(|(_, at)| *at)
    }
}

/// The names under `### Shape` that are not ruled out there.
pub(super) fn shaped(contract: &Contract) -> Vec<String> {
    let forbids = |block: &&Block| {
        words::tokens(&block.text)
            .first()
            .is_some_and(|first| ["prohibit", "forbid"].iter().any(|stem| first.text.to_lowercase().starts_with(stem)))
    };
    let names = |block: &Block| {
        let lists =
            block.entry().is_some_and(|(key, _)| ["action", "actions", "delegates"].contains(&&*key.to_lowercase()));
        let affirmed = words::cut_negations(&words::tokens(&block.text)).0;
        affirmed
            .into_iter()
            .filter(move |token| token.is_code() || (lists && token.is_word()))
            .map(|token| token.text)
            .chain(super::runtime::names(block))
            .collect::<Vec<_>>()
    };
    let (forbidden, others): (Vec<_>, Vec<_>) = contract.blocks("shape").partition(forbids);
    let forbidden: Vec<_> = contract::walk(forbidden).flat_map(Block::code_spans).collect();
    contract::walk(others)
        .filter(|block| block.is_prose())
        .flat_map(names)
        .filter(|name| !forbidden.contains(&name.as_str()))
        .collect()
}

pub(super) fn invariants(contract: &Contract, report: &mut Report) -> Vec<Invariant> {
    let fences = contract.blocks("invariants").filter(|block| block.is_code());
    let blocks = contract::walk(contract.blocks("invariants"))
        .filter(|block| block.is_prose() && !block.text.is_empty())
        .chain(fences);
    let read = |block: &Block| {
        let Check { condition, invalid } = Check::read(block, &["actions", "truth", "prior", "inputs", "now"]);
        let reads_actions =
            |source: &str| ["actions.", "(actions", "actions["].iter().any(|sign| source.contains(sign));
        if let Some(why) = invalid.filter(|_| contract::walk([block]).any(|it| reads_actions(&it.text))) {
            report.say(
                block,
                Code::INVARIANT_INVALID,
                format!("this invariant cannot be checked: {why}"),
                "write one CEL condition over `actions`, such as `size(actions) <= 3`",
            );
        }
        let cel = condition.cel.filter(|source| reads_actions(source)).map(Bound::Cel);
        let bounds: Vec<_> =
            rates(&words::tokens(&block.text)).into_iter().map(Bound::Rate).chain(cel).map(Some).collect();
        let text = crate::text::cut(&condition.text, 300).into_owned();
        let is_asked = bounds.is_empty().then_some(None);
        bounds
            .into_iter()
            .chain(is_asked)
            .map(|bound| Invariant { text: text.clone(), line: block.line, bound })
            .collect::<Vec<_>>()
    };
    blocks.flat_map(read).collect()
}

/// Each "at most 3 `notify` a day".
fn rates(tokens: &[Token]) -> Vec<Rate> {
    let rate = |at: usize| {
        let at = at
            + ["at most", "no|never more than", "up to"]
                .iter()
                .find(|words| phrase(tokens, at, words))?
                .split(' ')
                .count();
        let most = words::number(tokens.get(at)?)?;
        let subject = tokens.get(at + 1)?;
        let action = (!subject.is("action|actions")).then(|| subject.text.clone());
        let at = at + 2 + usize::from(phrase(tokens, at + 2, "action|actions|call|calls|message|messages"));
        let start = at
            + ["in|within any|a|an|each|one", "a|an|per|each|every|in"]
                .iter()
                .find(|words| phrase(tokens, at, words))?
                .split(' ')
                .count();
        let period = tokens.get(start)?;
        let length = || {
            parse_duration(&format!("1 {}", period.text))
                .or_else(|| parse_duration(&period.text))
                .or_else(|| parse_duration(&format!("{} {}", words::number(period)?, tokens.get(start + 1)?.text)))
        };
        Some(Rate { action, most, seconds: if period.is("render|run|pass") { None } else { Some(length()?) } })
    };
    (0..tokens.len()).filter_map(rate).collect()
}

/// Once its actions are known: lets go of rates that speak of something else, and returns what is wrong with the rest.
pub(super) fn settle(invariants: &mut [Invariant], actions: &[Allowed]) -> Vec<(usize, String, String)> {
    let is_action = |name: &str| actions.iter().any(|allowed| allowed.name == name);
    let check = |invariant: &mut Invariant| {
        let tokens = words::tokens(&invariant.text);
        let named = match &invariant.bound {
            Some(Bound::Rate(Rate { action: Some(name), .. })) if !is_action(name) => name.clone(),
            None if ["at most", "more than"].iter().any(|words| words::says(&tokens, words))
                && tokens.iter().any(|it| it.is_code() && is_action(&it.text)) =>
            {
                return Some((
                    invariant.line,
                    "no rate can be read here, so it would not be enforced".to_owned(),
                    "write \"At most 3 `NAME` a day\", \"… every 6 hours\" or \"… per render\"".to_owned(),
                ));
            }
            Some(_) if actions.is_empty() => String::new(),
            _ => return None,
        };
        invariant.bound = None;
        let is_meant = !actions.is_empty() && tokens.iter().any(|it| it.is_code() && it.text == named);
        is_meant.then(|| {
            (
                invariant.line,
                format!("`{named}` is no action of this node"),
                format!("its actions are {}", listed(actions.iter().map(|it| &it.name))),
            )
        })
    };
    invariants.iter_mut().filter_map(check).collect()
}

/// As `POST /path`.
pub(super) fn routes(contract: &Contract) -> Vec<String> {
    let of = |block: &Block| {
        let text = crate::contract::inline::unescaped(&block.text).replace(['`', '*'], " ");
        let words: Vec<_> = text.split_whitespace().collect();
        let route = |pair: &[&str]| {
            let (method, path) = (pair[0].to_uppercase(), pair[1].trim_end_matches(['.', ',', ';', ':', ')']));
            (["POST", "PUT", "PATCH"].contains(&&*method) && path.starts_with('/')).then(|| format!("{method} {path}"))
        };
        words.windows(2).filter_map(route).collect::<Vec<_>>()
    };
    let mut routes: Vec<_> = contract::walk(contract.blocks("receives")).flat_map(of).collect();
    routes.sort();
    routes.dedup();
    routes
}
