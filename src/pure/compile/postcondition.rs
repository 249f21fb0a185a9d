//! Decides whether code checks a postcondition or the render attests it.

use super::diagnostic::{Code, Report};
use super::fields::Fields;
use super::words;
use crate::pure::contract::{Block, BlockKind};
use crate::pure::id::Instant;
use crate::pure::text::Objection;
use crate::pure::truth::Postcondition;
use crate::pure::truth::cel::{Condition, Shape};

const VARIABLES: [&str; 4] = ["truth", "prior", "inputs", "now"];
/// Those of a node that publishes.
const WITH_FILES: [&str; 6] = ["files", "prior_files", "truth", "prior", "inputs", "now"];

pub fn read(
    block: &Block,
    number: usize,
    fields: &Fields,
    publishes: bool,
    report: &mut Report,
) -> Postcondition {
    let id = format!("p{number}");
    let mut check = Check::with_fields(block, &VARIABLES, fields);
    let mut doubt = unread_test(
        block,
        if publishes { &WITH_FILES } else { &VARIABLES },
        fields,
    );
    if publishes {
        // `files` is also an ordinary word, so a span must make sense for the published files to be read so.
        let wider = Check::with_fields(block, &WITH_FILES, fields);
        match wider
            .invalid
            .clone()
            .or_else(|| wider.condition.cel.as_deref().and_then(misuse_of_files))
        {
            None => check = wider,
            Some(why) if check.invalid.is_some() => check.invalid = Some(why),
            Some(why) if check.condition.cel.is_none() => doubt = doubt.or(Some(why)),
            Some(_) => {}
        }
    }
    let Check { condition, invalid } = check;
    if let (Some(why), None) = (doubt, &invalid) {
        let help = "start each field with `truth.`, as in `truth.price > 0` or `truth.items.all(it, it.price > 0)`; a \
            condition can also read `prior`, `inputs` and `now`, and with `publish` also `files` and `prior_files`. \
            To leave it to the render, drop the backticks";
        report.say(
            block,
            Code::POSTCONDITION_UNCHECKED,
            format!("{}: {why}", unchecked(&id)),
            help,
        );
    }
    if let Some(why) = invalid {
        let help = "write one CEL condition over `truth`, `prior`, `inputs` and `now`, such as `size(truth.items) > 0`";
        report.say(
            block,
            Code::POSTCONDITION_INVALID,
            format!("this postcondition cannot be checked: {why}"),
            help,
        );
    }
    Postcondition { id, ..condition }
}

/// How the message of `postcondition_unchecked` starts.
pub fn unchecked(id: &str) -> String {
    format!("code cannot check the postcondition {id} as it is written")
}

/// Says what keeps a span that is meant as a condition from being one.
fn unread_test(block: &Block, variables: &[&str], fields: &Fields) -> Option<String> {
    let tokens = words::tokens(&block.text);
    // In "if `score < 3`, it says why", the span is only part of a sentence that the render judges.
    let is_part =
        !block.is_code() && words::says(&tokens, "if|when|whenever|unless|where|until|iff|implies");
    spans(block)
        .into_iter()
        .filter(|span| span.is_offered || !is_part)
        .find_map(|span| {
            let Span { source, is_offered } = span;
            if is_offered && with_truth(source, variables, fields).is_some() {
                return None;
            }
            let Ok(condition) = Condition::parse(source) else {
                let compares = [
                    " = ", "==", "!=", " < ", " > ", "<=", ">=", "=>", "≥", "≤", "≠",
                ];
                return (is_offered && compares.iter().any(|sign| source.contains(sign)))
                    .then(|| format!("`{source}` is not CEL"));
            };
            let name = condition
                .free_variables()
                .into_iter()
                .find(|name| !variables.contains(name))?;
            let compares = source.contains(['=', '<', '>']) || source.contains(" in ");
            let is_call =
                source.contains('(') && (is_offered || condition.unknown_function().is_none());
            (condition.shape() == Shape::Test && (compares || is_call))
                .then(|| format!("`{name}` is not defined"))
        })
}

/// A test that names fields of the truth without `truth.`, as its author meant it.
fn with_truth(source: &str, variables: &[&str], fields: &Fields) -> Option<String> {
    let written = fields
        .qualified(source, variables)
        .filter(|written| written != source)?;
    (Condition::parse(&written).ok()?.shape() == Shape::Test).then_some(written)
}

struct Span<'a> {
    source: &'a str,
    /// It is a fence, stands alone, or comes after the final colon, and so is given as the check itself.
    is_offered: bool,
}

fn spans(block: &Block) -> Vec<Span<'_>> {
    let tokens = words::tokens(&block.text);
    let tokens = tokens
        .strip_suffix(&[words::Token::mark(".")])
        .unwrap_or(&tokens);
    let is_last_offered =
        tokens.len() == 1 || words::follows(tokens, tokens.len().saturating_sub(1), ":");
    let offered = tokens.last().filter(|it| it.is_code() && is_last_offered);
    let spans = block
        .code_spans()
        .filter(|_| !block.is_code())
        .map(str::trim);
    let spans = spans.map(|source| Span {
        source,
        is_offered: offered.is_some_and(|it| it.text == source),
    });
    let fence = if block.is_code() {
        Some(block)
    } else {
        block.fence()
    };
    let fence = fence
        .filter(|it| matches!(&it.kind, BlockKind::Code { info } if matches!(&**info, "" | "cel")));
    spans
        .chain(fence.map(|fence| Span {
            source: fence.text.trim(),
            is_offered: true,
        }))
        .collect()
}

/// Why a condition on nothing but the files cannot run on a map from path to text, if it cannot.
fn misuse_of_files(source: &str) -> Option<String> {
    let condition = Condition::parse(source).ok()?;
    let names_a_path = source.contains("[\"") || source.contains("['");
    if names_a_path
        || condition
            .free_variables()
            .iter()
            .any(|name| VARIABLES.contains(name))
    {
        // It may name a path or a field that a sample lacks.
        return None;
    }
    let sample = serde_json::json!({ "a.md": "1" });
    let tried = condition.holds(
        &[("files", &sample), ("prior_files", &sample)],
        Instant::from_unix(0),
    );
    tried.err().map(|error| error.to_string())
}

/// A bullet that states a condition, in English or in CEL.
pub struct Check {
    /// With no id yet.
    pub condition: Postcondition,
    /// Why its CEL cannot run.
    pub invalid: Option<String>,
}

impl Check {
    /// The last of the variables is `now`.
    pub fn read(block: &Block, variables: &[&str]) -> Self {
        Self::with_fields(block, variables, &Fields::default())
    }

    fn with_fields(block: &Block, variables: &[&str], fields: &Fields) -> Self {
        let tokens = words::tokens(&block.text);
        let mut invalid = None;
        let mut checks = Vec::new();
        let mut is_last_offered = false;
        for Span { source, is_offered } in spans(block) {
            let meant = with_truth(source, variables, fields).filter(|_| is_offered);
            let source = meant.unwrap_or_else(|| source.to_owned());
            match is_check(&source, is_offered, variables) {
                Ok(true) => {
                    is_last_offered = is_offered && block.fence().is_none();
                    checks.push(source);
                }
                Ok(false) => {}
                Err(Objection(why)) => invalid = Some(why),
            }
        }
        let cel = match &checks[..] {
            [] => None,
            [one] => Some(one.clone()),
            // "`a` or `b`" and "if `a` then `b`" must not become "`a` and `b`".
            [.., last] if is_last_offered => Some(last.clone()),
            _ if !tokens
                .iter()
                .any(|it| it.negates() || it.is("or|if|when|unless|either|then")) =>
            {
                Some(
                    checks
                        .iter()
                        .map(|check| format!("({check})"))
                        .collect::<Vec<_>>()
                        .join(" && "),
                )
            }
            _ => {
                invalid = Some("English joins several conditions".to_owned());
                None
            }
        };
        Self {
            condition: Postcondition {
                id: String::new(),
                text: block.normal().trim().to_owned(),
                cel,
            },
            invalid,
        }
    }
}

/// An error if the span is plainly meant as CEL and cannot run.
fn is_check(source: &str, offered: bool, variables: &[&str]) -> Result<bool, Objection> {
    let data = &variables[..variables.len() - 1];
    let is_name = |c: char| c.is_alphanumeric() || "_./-".contains(c);
    let reads = |name: &str| {
        source.match_indices(name).any(|(at, _)| {
            !source[..at].ends_with(is_name)
                && (source[at + name.len()..].starts_with(['.', '[', ')', ' '])
                    || source.ends_with(&format!(" in {name}")))
        })
    };
    let compares = source.contains(['=', '<', '>', '&', '|']);
    let meant = data.iter().any(|name| reads(name))
        && (compares || source.contains(['(', '!']) || source.contains(" in "));
    let slip = |name: &str| data.iter().any(|known| words::is_typo(name, known));
    if !meant && !offered && !source.contains("now") {
        return Ok(false);
    }
    let condition = match Condition::parse(source) {
        Ok(condition) => condition,
        Err(error) if meant => return Err(error.to_string().into()),
        Err(_) => return Ok(false),
    };
    let (known, unknown): (Vec<_>, Vec<_>) = condition
        .free_variables()
        .into_iter()
        .partition(|name| variables.contains(name));
    match (unknown.first(), condition.shape()) {
        (Some(name), shape) if meant || shape == Shape::Test && slip(name) => {
            Err(format!("`{name}` is not defined").into())
        }
        (Some(_), _) => Ok(false),
        _ if known.is_empty() => Ok(false),
        (None, Shape::Test) => condition.unknown_function().map_or(Ok(true), |name| {
            Err(format!("CEL has no function `{name}`").into())
        }),
        (None, Shape::Field) => Ok(offered && !source.ends_with(".json")),
        (None, Shape::Value) if offered && meant => Err("it gives neither true nor false".into()),
        (None, Shape::Value) => Ok(false),
    }
}
