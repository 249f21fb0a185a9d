//! Reads `### Runtime`, and the sections that list what a render needs.

use super::diagnostic::{Code, Report};
use super::words::{self, says};
use super::{Requirement, Runtime, parse_duration};
use crate::pure::contract::{self, Block, Contract, inline};
use crate::pure::text::parse_count;

const KEYS: &[&str] = &[
    "command",
    "check",
    "publish",
    "edit",
    "timeout",
    "model",
    "max_tokens",
    "record",
    "fetch",
    "select",
    "header",
    "ignore_text",
    "wake",
    "follow",
    "revision",
];

pub fn read(contract: &Contract, report: &mut Report) -> Runtime {
    let mut runtime = Runtime::default();
    let mut seen = Vec::new();
    let blocks: Vec<_> = contract.blocks("runtime").collect();
    for (index, block) in blocks
        .iter()
        .enumerate()
        .filter(|(_, block)| block.is_prose())
    {
        let Some((key, rest)) = block.entry() else {
            continue;
        };
        // The whole entry may be in one code span.
        let (key, rest, literal) = key
            .split_once(": ")
            .map_or((key, rest, false), |(key, value)| (key, value, true));
        let key = key.trim_end_matches(':').to_lowercase();
        let code = inline::leading_code(rest)
            .filter(|_| !literal)
            .map(|(code, _)| code);
        let value = code.unwrap_or(rest).trim();
        let word = value
            .split(' ')
            .next()
            .unwrap_or_default()
            .trim_matches(['"', '\'', '.', ',', ';']);
        let mut invalid = |what: &str, example: &str| {
            report.say(
                block,
                Code::RUNTIME_INVALID,
                format!("`{key}` {what}"),
                format!("write \"- `{key}`: {example}\""),
            );
        };
        match key.as_str() {
            _ if seen.contains(&key) => invalid("is given twice", "…"),
            "command" => {
                let fence = block.fence().or(blocks
                    .get(index + 1)
                    .copied()
                    .filter(|next| next.is_code() && value.is_empty()));
                let command = fence
                    .filter(|_| code.is_none())
                    .map_or(value, |fence| fence.text.trim());
                match command.is_empty() || command.contains('\0') {
                    true => invalid("has no shell line", "`sh scripts/render.sh`"),
                    false => runtime.command = Some(command.to_owned()),
                }
            }
            "check" => {
                let next = blocks.get(index + 1).copied().filter(|next| next.is_code());
                let line = match inline::leading_code(rest) {
                    _ if literal => Some(value),
                    Some((code, after)) if is_aside(after) => Some(code),
                    None if value.is_empty() => {
                        block.fence().or(next).map(|fence| fence.text.as_str())
                    }
                    _ => None,
                };
                add_check(&mut runtime, line.unwrap_or_default().trim(), block, report);
                continue;
            }
            "timeout" => {
                runtime.timeout_seconds = parse_duration(
                    value
                        .split(['(', '—', ';'])
                        .next()
                        .unwrap_or(value)
                        .trim_end_matches('.'),
                );
                if runtime.timeout_seconds.is_none() {
                    invalid("is not a length of time with a unit", "10m");
                }
            }
            "publish" | "edit" => {
                let spans = contract::walk([*block])
                    .flat_map(Block::code_spans)
                    .skip(usize::from(block.text.starts_with('`')));
                let mut given: Vec<_> = spans.filter(|_| !literal).collect();
                if given.is_empty() {
                    given.extend(bare_globs(value));
                }
                match given
                    .iter()
                    .map(|glob| super::normal_glob(glob).filter(|glob| !glob.starts_with('!')))
                    .collect::<Option<Vec<_>>>()
                {
                    Some(globs) if !globs.is_empty() && key == "edit" => runtime.edit.extend(globs),
                    Some(globs) if !globs.is_empty() => runtime.publish.extend(globs),
                    _ if key == "edit" => {
                        let message = "`edit` names no globs inside the project directory, so it has no effect";
                        report.say(
                            block,
                            Code::RUNTIME_UNKNOWN,
                            message,
                            "write \"- `edit`: `docs/**`\"",
                        );
                    }
                    _ => invalid("takes globs inside the project directory", "`docs/fr/**`"),
                }
                continue;
            }
            "model" if word.is_empty() => invalid("names no model", "`NAME`"),
            "model" => runtime.model = Some(code.unwrap_or(word).to_owned()),
            "max_tokens" => {
                runtime.max_tokens = parse_count(&word.trim_matches('`').replace(',', ""))
                    .filter(|count| *count > 0);
                if runtime.max_tokens.is_none() {
                    let message = "`max_tokens` is not a number of tokens, so it has no effect";
                    report.say(
                        block,
                        Code::RUNTIME_UNKNOWN,
                        message,
                        "write \"- `max_tokens`: 200k\"",
                    );
                }
            }
            // Any other `by` may be a remark, such as who wrote the contract.
            "by" if words::is_typo(&word.to_lowercase(), "block")
                || word.eq_ignore_ascii_case("block") =>
            {
                runtime.by_block = ["block", "blocks"]
                    .iter()
                    .any(|known| word.eq_ignore_ascii_case(known));
                if !runtime.by_block {
                    invalid("takes only `block`", "`block`");
                }
            }
            "by" if code.is_some() || block.text.starts_with('`') => {
                let message = "`by` takes only `block`, so this has no effect";
                report.say(
                    block,
                    Code::RUNTIME_UNKNOWN,
                    message,
                    "write \"- `by`: `block`\"",
                );
            }
            "record" if word.eq_ignore_ascii_case("changes") => runtime.record_changes = true,
            "record" if word.eq_ignore_ascii_case("all") => {}
            "record" => invalid("is neither `changes` nor `all`", "changes"),
            // These depend on the rest of the contract, and are read once that is known.
            "fetch" | "select" | "header" | "ignore" | "ignore_text" | "links" | "section"
            | "wake" | "follow" | "revision" | "labels" => continue,
            other => {
                if let Some(known) = meant_key(other, code.is_some() || literal) {
                    let message =
                        format!("`{other}` is not a key of `### Runtime`, so it has no effect");
                    report.say(
                        block,
                        Code::RUNTIME_UNKNOWN,
                        message,
                        format!("did you mean `{known}`?"),
                    );
                }
                continue;
            }
        }
        if !seen.contains(&key) {
            seen.push(key);
        }
    }
    if runtime.by_block {
        for (block, _) in entries(contract, "labels") {
            let (_, names) = block.text.split_once(':').unwrap_or_default();
            let names = bare_globs(names).map(|name| name.trim_matches(['`', ';']));
            runtime
                .labels
                .extend(names.filter(|name| !name.is_empty()).map(str::to_owned));
        }
        runtime.labels.sort_unstable();
    }
    runtime
}

/// The key that an unknown one is likely meant as. Other words for a key count only before a value in backticks.
fn meant_key(key: &str, has_code: bool) -> Option<&'static str> {
    let letters = |text: &str| text.replace(['_', '-', ' '], "");
    let is_slip = |known: &&str| {
        words::is_typo(&letters(key), &letters(known)) || letters(key) == letters(known)
    };
    KEYS.iter().copied().find(is_slip).or(match key {
        "cmd" | "run" | "script" => Some("command"),
        "token_limit" | "tokens" | "budget" if has_code => Some("max_tokens"),
        "exec" | "shell" if has_code => Some("command"),
        "publishes" | "published" | "output" | "outputs" | "writes" if has_code => Some("publish"),
        "verify" | "validate" | "test" | "lint" if has_code => Some("check"),
        "url" if has_code => Some("fetch"),
        "selector" if has_code => Some("select"),
        "deadline" if has_code => Some("timeout"),
        _ => None,
    })
}

/// `by: block` needs one source and one place to publish it.
pub fn check_by_block(contract: &Contract, intent: &super::Intent, report: &mut Report) {
    let is_by = |block: &&Block| {
        block
            .entry()
            .is_some_and(|(key, _)| key.to_lowercase().starts_with("by"))
    };
    let Some(block) = contract
        .blocks("runtime")
        .find(is_by)
        .filter(|_| intent.runtime.by_block)
    else {
        return;
    };
    let (fault, help) = if intent.runtime.publish.len() != 1 {
        (
            "needs one glob under `publish`",
            "add \"- `publish`: `docs/fr/**`\", and no other",
        )
    } else if contract.blocks("requires").next().is_none() {
        (
            "needs a page to read",
            "under `### Requires`, write \"- each `docs/en/**/*.md`\", or name one file",
        )
    } else if !intent.canonicalizer.facets.is_empty() {
        (
            "writes only a page, so it can have no facets",
            "remove the `####` headings under `### Maintains`",
        )
    } else {
        return;
    };
    report.say(
        block,
        Code::RUNTIME_INVALID,
        format!("`by: block` {fault}"),
        help,
    );
}

/// The entries with this key. A value is the code span that stands alone after the key, or else the rest of the line.
pub fn entries<'a>(contract: &'a Contract, wanted: &str) -> Vec<(&'a Block, &'a str)> {
    let entry = |block: &'a Block| {
        let (key, rest) = block.entry()?;
        let (key, rest) = key.split_once(": ").unwrap_or((key, rest));
        let code = inline::leading_code(rest).filter(|(_, after)| is_aside(after));
        let value = code.map_or(rest, |(code, _)| code).trim();
        key.trim_end_matches(':')
            .eq_ignore_ascii_case(wanted)
            .then_some((block, value))
    };
    contract
        .blocks("runtime")
        .filter(|block| block.is_prose())
        .filter_map(entry)
        .collect()
}

/// Reads `section`, which confines an `edit`. Without one, the key may be a remark.
pub fn section(contract: &Contract, runtime: &Runtime, report: &mut Report) -> Option<String> {
    let given = entries(contract, "section");
    let &(block, title) = given.first().filter(|_| !runtime.edit.is_empty())?;
    let title = title.trim_matches(['#', ' ', '"']);
    let why = if title.is_empty() || given.len() > 1 {
        "takes the title of one heading"
    } else if runtime.by_block || contract.blocks("execution").next().is_some() {
        "cannot confine a script or `by: block`"
    } else {
        return Some(title.to_owned());
    };
    let help =
        "write \"- `section`: `Unreleased`\" in a contract that an agent or a `command` renders";
    report.say(
        block,
        Code::RUNTIME_INVALID,
        format!("`section` {why}"),
        help,
    );
    None
}

/// Reads `wake`.
pub fn wakes_on_schedule(contract: &Contract, intent: &super::Intent, report: &mut Report) -> bool {
    let Some(&(block, value)) = entries(contract, "wake").first() else {
        return false;
    };
    let (why, help) = if !value
        .trim_matches(['"', '\'', '.'])
        .eq_ignore_ascii_case("schedule")
    {
        ("is not `schedule`", "write \"- `wake`: `schedule`\"")
    } else if intent.timing == super::Timing::default() {
        (
            "has no schedule or period to wait for",
            "add \"- Mondays at 09:00\" under `### Schedule`",
        )
    } else if intent.runtime.is_built_in() {
        (
            "would keep `fetch` or `follow` from looking",
            "move it to the node that reads this one",
        )
    } else {
        return true;
    };
    report.say(
        block,
        Code::RUNTIME_UNKNOWN,
        format!("`wake` {why}, so it has no effect"),
        help,
    );
    false
}

/// Whether the words after a code span only remark on it, and make no sentence with it.
fn is_aside(words: &str) -> bool {
    !words.trim_start().starts_with(char::is_alphanumeric)
}

/// Of several checks, all must pass.
fn add_check(runtime: &mut Runtime, line: &str, block: &Block, report: &mut Report) {
    if line.is_empty() || line.contains('\0') {
        let help = "write \"- `check`: `sh scripts/lint.sh`\", or move English to the postconditions under `### Maintains`";
        return report.say(
            block,
            Code::CHECK_IGNORED,
            "this `check` is not a shell line in backticks",
            help,
        );
    }
    runtime.check = Some(match runtime.check.take() {
        Some(earlier) => format!("(\n{earlier}\n) && (\n{line}\n)"),
        None => line.to_owned(),
    });
}

/// Splits at the commas and spaces that are outside braces.
fn bare_globs(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0usize;
    let separates = move |c: char| {
        depth = (depth + usize::from(c == '{')).saturating_sub(usize::from(c == '}'));
        depth == 0 && matches!(c, ',' | ' ')
    };
    text.split(separates).filter(|word| !word.is_empty())
}

/// What the bullets of a section ask for.
pub fn requirements(contract: &Contract, section: &str) -> Vec<Requirement> {
    let requirement = |block: &Block| {
        let tokens = words::tokens(&block.text);
        let optional = says(&words::cut_negations(&tokens).0, "optional|optionally")
            || says(&tokens, "not required");
        let secret = section == "environment" && speaks_of_a_secret(&tokens);
        names(block).into_iter().map(move |name| Requirement {
            name,
            optional,
            secret,
        })
    };
    contract
        .blocks(section)
        .filter(|block| block.is_bullet())
        .flat_map(requirement)
        .collect()
}

/// "A secret", "the database's password" and "never publish it" all say so. "Not a secret" and "a token limit" do not.
fn speaks_of_a_secret(tokens: &[words::Token]) -> bool {
    const TERMS: &str =
        "secret|secrets|sensitive|confidential|password|passphrase|credential|credentials";
    let (mut said, denied) = words::cut_negations(tokens);
    said.retain(|token| !token.is_code());
    let is_token = says(&said, "token") && !says(&said, "token limit|budget|count|cap");
    let is_key = says(&said, "api|private|access|signing|license|licence key");
    let is_withheld = says(
        &denied,
        "publish|published|commit|committed|print|printed|log|logged|reveal|revealed",
    );
    says(&said, TERMS) || is_token || is_key || is_withheld
}

/// The errors whose bullets say that a person is asked or waited for.
pub fn asking_errors(contract: &Contract) -> Vec<String> {
    const VERBS: &str = "ask|asks|asking|needs|requires|awaits|awaiting|waits|waiting";
    const WANTED: &str =
        "user|person|human|caller|operator|input|approval|clarification|confirmation";
    let asks = |block: &&Block| {
        let mut tokens = words::cut_negations(&words::tokens(&block.text)).0;
        tokens.retain(|token| !token.is("the|a|an|for|more|further"));
        block.is_bullet() && says(&tokens, &format!("{VERBS} {WANTED}"))
    };
    contract
        .blocks("errors")
        .filter(asks)
        .flat_map(names)
        .collect()
}

/// The name that a bullet starts with, or its leading list of code spans.
pub fn names(block: &Block) -> Vec<String> {
    let tokens = words::tokens(&block.text);
    let second = tokens
        .first()
        .filter(|first| first.is_code())
        .and_then(|_| words::next_in_list(&tokens, 0));
    let listed = std::iter::successors(second, |at| words::next_in_list(&tokens, *at));
    name(block)
        .map(str::to_owned)
        .into_iter()
        .chain(listed.map(|at| tokens[at].text.clone()))
        .collect()
}

/// A bullet's key, or its first word if no sentence goes on from it.
fn name(block: &Block) -> Option<&str> {
    let (word, rest) = block.text.split_once(' ').unwrap_or((&block.text, ""));
    let bare = (rest.is_empty() || rest.starts_with(['(', '—', '–', '-']))
        .then(|| inline::unemphasised(word));
    let name = block
        .entry()
        .map(|(key, _)| key)
        .or(bare)?
        .trim_end_matches(['.', ',']);
    (!name.is_empty() && !name.eq_ignore_ascii_case("none")).then_some(name)
}
