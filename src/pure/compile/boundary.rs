//! What a node may do to the world, and what may reach it: its actions, the invariants that bound them, and its routes.

use serde::{Deserialize, Serialize};

use super::diagnostic::{Code, Report, listed};
use super::words::{self, Token, phrase};
use super::{Check, parse_duration};
use crate::pure::contract::{self, Block, Contract, inline};
use crate::pure::id::Instant;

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
    pub fn counted<'a>(
        &'a self,
        times: &'a [(String, Instant)],
        now: Instant,
    ) -> impl Iterator<Item = Instant> + 'a {
        let is_recent = move |at: Instant| {
            self.seconds
                .is_some_and(|seconds| at.plus(seconds.cast_signed()) > now)
        };
        times
            .iter()
            .filter(move |(action, at)| self.covers(action) && is_recent(*at))
            .map(|(_, at)| *at)
    }
}

/// The names under `### Shape` that are not ruled out there. In doubt, a name is ruled out.
pub(super) fn shaped(contract: &Contract) -> Vec<String> {
    let mut named = Vec::new();
    let mut forbidden = Vec::new();
    let mut under_ban = false;
    for top in contract.blocks("shape") {
        let bans = words::tokens(&top.text)
            .iter()
            .take(2)
            .any(|word| forbids(word) || word.negates());
        // A heading or a line such as "Prohibited:" governs the bullets after it.
        if !top.is_bullet() {
            under_ban = bans;
        }
        for block in contract::walk([top]) {
            let tokens = words::tokens(&block.text);
            let is_list = block.entry().is_some_and(|(key, _)| {
                ["action", "actions", "delegates"].contains(&&*key.to_lowercase())
            });
            let is_name = |token: &&Token| token.is_code() || (is_list && token.is_word());
            if under_ban || bans {
                forbidden.extend(
                    tokens
                        .iter()
                        .filter(is_name)
                        .map(|token| token.text.clone()),
                );
            } else if block.is_prose() {
                forbidden.extend(
                    ruled_out(&tokens)
                        .into_iter()
                        .filter(is_name)
                        .map(|token| token.text.clone()),
                );
                forbidden.extend(
                    contract::walk(&block.children)
                        .filter(|_| tokens.iter().any(forbids))
                        .flat_map(Block::code_spans)
                        .map(str::to_owned),
                );
                named.extend(
                    words::cut_negations(&tokens)
                        .0
                        .iter()
                        .filter(is_name)
                        .map(|token| token.text.clone()),
                );
                named.extend(super::runtime::names(block));
            }
        }
    }
    named.retain(|name| !forbidden.contains(name));
    named
}

fn forbids(token: &Token) -> bool {
    let text = token.text.to_lowercase();
    ["prohibit", "forbid", "disallow", "banned", "off-limits"]
        .iter()
        .any(|stem| text.starts_with(stem))
}

/// What follows "prohibited:", and each clause such as "`a` is forbidden" or "`a` must not be used".
fn ruled_out(tokens: &[Token]) -> Vec<&Token> {
    let label = (0..tokens.len()).find(|at| forbids(&tokens[*at]) && phrase(tokens, at + 1, ":|—"));
    let (before, after) = tokens.split_at(label.unwrap_or(tokens.len()));
    let denies = |clause: &&[Token]| {
        let is_denial = |at: usize| {
            phrase(clause, at, "must|may|should|shall|can|is|are not|never")
                || phrase(clause, at, "cannot|can't|mustn't|isn't|aren't")
        };
        clause.iter().any(forbids)
            || (1..clause.len()).any(|at| clause[at - 1].is_code() && is_denial(at))
    };
    words::split(before, ";|.|but")
        .into_iter()
        .filter(denies)
        .flatten()
        .chain(after)
        .collect()
}

pub(super) fn invariants(contract: &Contract, report: &mut Report) -> Vec<Invariant> {
    let fences = contract
        .blocks("invariants")
        .filter(|block| block.is_code());
    let blocks = contract::walk(contract.blocks("invariants"))
        .filter(|block| block.is_prose() && !block.text.is_empty())
        .chain(fences);
    let read = |block: &Block| {
        let Check { condition, invalid } =
            Check::read(block, &["actions", "truth", "prior", "inputs", "now"]);
        let reads_actions = |source: &str| {
            ["actions.", "(actions", "actions["]
                .iter()
                .any(|sign| source.contains(sign))
        };
        if let Some(why) =
            invalid.filter(|_| contract::walk([block]).any(|it| reads_actions(&it.text)))
        {
            report.say(
                block,
                Code::INVARIANT_INVALID,
                format!("this invariant cannot be checked: {why}"),
                "write one CEL condition over `actions`, such as `size(actions) <= 3`",
            );
        }
        let cel = condition
            .cel
            .filter(|source| reads_actions(source))
            .map(Bound::Cel);
        let invariant = |text: &str, bound| Invariant {
            text: crate::pure::text::cut(text, 300).into_owned(),
            line: block.line,
            bound,
        };
        let tokens = words::tokens(&block.text);
        let (rates, rest) = rates(&tokens);
        let mut all: Vec<_> = cel
            .map(|cel| invariant(&condition.text, Some(cel)))
            .into_iter()
            .collect();
        // What a bullet says beside its rates is not enforced, and must not be called so.
        let says_more = all.is_empty() && rest.iter().filter(|token| token.is_word()).count() > 1;
        for (rate, words) in rates {
            all.push(invariant(
                &if says_more {
                    spell(words)
                } else {
                    condition.text.clone()
                },
                Some(Bound::Rate(rate)),
            ));
        }
        if all.is_empty() || says_more {
            all.push(invariant(
                &if all.is_empty() {
                    condition.text.clone()
                } else {
                    spell(rest)
                },
                None,
            ));
        }
        all
    };
    blocks.flat_map(read).collect()
}

fn spell(tokens: &[Token]) -> String {
    let word = |token: &Token| match token.kind {
        words::Kind::Code => format!(" `{}`", token.text),
        words::Kind::Word => format!(" {}", token.text),
        words::Kind::Mark => token.text.clone(),
    };
    tokens
        .iter()
        .skip_while(|token| token.is(",|;|.|—|and"))
        .map(word)
        .collect::<String>()
        .trim()
        .to_owned()
}

/// Each "at most 3 `notify` a day" and each "and 4 a week" after one, with its words; and what follows the last.
fn rates(tokens: &[Token]) -> (Vec<(Rate, &[Token])>, &[Token]) {
    let mut found = Vec::<(Rate, &[Token])>::new();
    let mut at = 0;
    let mut end = 0;
    while at < tokens.len() {
        let last = found
            .last()
            .filter(|_| tokens[end..at].iter().all(|token| token.is(",|;|and|or")));
        match rate(tokens, at, last.map(|(rate, _)| rate)) {
            Some((rate, after)) => {
                found.push((rate, &tokens[at..after]));
                (at, end) = (after, after);
            }
            None => at += 1,
        }
    }
    (found, &tokens[end..])
}

/// The rate that starts at `at`, and where it ends. Just after another, it may leave out what they share.
fn rate(tokens: &[Token], at: usize, last: Option<&Rate>) -> Option<(Rate, usize)> {
    let after = |at: usize, choices: &[&str]| {
        choices
            .iter()
            .find(|words| phrase(tokens, at, words))
            .map(|words| at + words.split(' ').count())
    };
    let period_at = |at: usize| {
        after(
            at,
            &["in|within any|a|an|each|one", "a|an|per|each|every|in"],
        )
    };
    let at = after(at, &["at most", "no|never more than", "up to"]).or(last.map(|_| at))?;
    let most = words::number(tokens.get(at)?)?;
    let subject = tokens.get(at + 1)?;
    let (action, start) = match last.zip(period_at(at + 1)) {
        Some((last, start)) => (last.action.clone(), start),
        None => {
            let at =
                after(at + 2, &["action|actions|call|calls|message|messages"]).unwrap_or(at + 2);
            (
                (!subject.is("action|actions")).then(|| subject.text.clone()),
                period_at(at)?,
            )
        }
    };
    let period = tokens.get(start)?;
    let (seconds, end) = match parse_duration(&format!("1 {}", period.text))
        .or_else(|| parse_duration(&period.text))
    {
        _ if period.is("render|run|pass") => (None, start + 1),
        Some(seconds) => (Some(seconds), start + 1),
        None => (
            Some(parse_duration(&format!(
                "{} {}",
                words::number(period)?,
                tokens.get(start + 1)?.text
            ))?),
            start + 2,
        ),
    };
    Some((
        Rate {
            action,
            most,
            seconds,
        },
        end,
    ))
}

/// Once its actions are known: lets go of rates that speak of something else, and returns what is wrong with the rest.
pub(super) fn settle(
    invariants: &mut [Invariant],
    actions: &[Allowed],
) -> Vec<(usize, String, String)> {
    let is_action = |name: &str| actions.iter().any(|allowed| allowed.name == name);
    let check = |invariant: &mut Invariant| {
        let tokens = words::tokens(&invariant.text);
        let named = match &invariant.bound {
            Some(Bound::Rate(Rate {
                action: Some(name), ..
            })) if !is_action(name) => name.clone(),
            None if ["at most", "more than"]
                .iter()
                .any(|words| words::says(&tokens, words))
                && tokens.iter().any(|it| it.is_code() && is_action(&it.text)) =>
            {
                return Some((
                    invariant.line,
                    "no rate can be read here, so it would not be enforced".to_owned(),
                    "write \"At most 3 `NAME` a day\", \"… every 6 hours\" or \"… per render\""
                        .to_owned(),
                ));
            }
            Some(_) if actions.is_empty() => String::new(),
            _ => return None,
        };
        invariant.bound = None;
        let is_meant =
            !actions.is_empty() && tokens.iter().any(|it| it.is_code() && it.text == named);
        is_meant.then(|| {
            (
                invariant.line,
                format!("`{named}` is no action of this node"),
                format!(
                    "its actions are {}",
                    listed(actions.iter().map(|it| &it.name))
                ),
            )
        })
    };
    invariants.iter_mut().filter_map(check).collect()
}

/// As `POST /path`.
pub(super) fn routes(contract: &Contract) -> Vec<String> {
    let of = |block: &Block| {
        let text = inline::unescaped(&block.text).replace(['`', '*'], " ");
        let words: Vec<_> = text.split_whitespace().collect();
        let route = |pair: &[&str]| {
            let method = pair[0].to_uppercase();
            let path = pair[1].trim_end_matches(['.', ',', ';', ':', ')']);
            (["POST", "PUT", "PATCH"].contains(&&*method) && path.starts_with('/'))
                .then(|| format!("{method} {path}"))
        };
        words.windows(2).filter_map(route).collect::<Vec<_>>()
    };
    let mut routes: Vec<_> = contract::walk(contract.blocks("receives"))
        .flat_map(of)
        .collect();
    routes.sort();
    routes.dedup();
    routes
}
