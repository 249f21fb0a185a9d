//! The language of a job by block, which its contract gives as "in French (`fr`)".

use super::Intent;
use super::diagnostic::{Code, Report};
use super::words::{self, Token};
use crate::pure::contract::{Contract, walk};
use crate::pure::language::{Language, code_of};
use crate::pure::text;

/// These may stand in brackets after a name too, and are no languages.
const FORMATS: &str = "md mdx rst txt xml yml csv po pot js ts py rs rb go sh";
/// The most words from "in" to the bracket.
const MAX_NAME_WORDS: usize = 6;

pub fn read(contract: &Contract, intent: &mut Intent, report: &mut Report) {
    if !intent.runtime.by_block {
        return;
    }
    let blocks = walk(contract.blocks("maintains"));
    let blocks = Vec::from_iter(blocks.map(|block| (block, words::tokens(&block.text))));
    intent.runtime.language = blocks.iter().find_map(|(_, tokens)| code_in(tokens));
    let named = blocks
        .iter()
        .find_map(|(block, tokens)| Some((block, name_in(tokens)?)));
    if let (None, Some((block, (name, code)))) = (&intent.runtime.language, named) {
        let message = "no code follows the language, so nothing checks that pages are translated";
        let help = format!(
            "write \"in {name} (`{code}`)\", and then run `git prose adopt {}` to keep the pages that exist",
            intent.name
        );
        report.say(block, Code::LANGUAGE_MISSING, message, help);
    }
}

fn leads(token: &Token) -> bool {
    token.is("in|into|to")
}

fn code_in(tokens: &[Token]) -> Option<String> {
    tokens.windows(4).enumerate().find_map(|(at, four)| {
        let [name, open, code, close] = four else {
            return None;
        };
        let is_led = tokens[..=at].iter().rev().take(MAX_NAME_WORDS).any(leads);
        let is_bracketed = open.is("(") && code.is_code() && close.is(")");
        // CLDR lacks some languages. `add` then writes "in the language `xx` (`xx`)".
        let is_name =
            name.text.starts_with(char::is_uppercase) && name.text.ends_with(char::is_lowercase);
        let is_language = is_name || name.text == code.text || Language::of(&code.text).is_some();
        (is_led && is_bracketed && is_language && is_code(&code.text)).then(|| code.text.clone())
    })
}

/// Whether it is such as `fr`, `pt-BR` or `zh_Hant`.
fn is_code(text: &str) -> bool {
    let base = text
        .split(['-', '_'])
        .next()
        .unwrap_or_default()
        .to_lowercase();
    let is_base =
        (2..=3).contains(&base.len()) && base.bytes().all(|byte| byte.is_ascii_alphabetic());
    is_base
        && !text::is_among(FORMATS, &base)
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

/// The name of a language other than English that follows "in", with its code.
fn name_in(tokens: &[Token]) -> Option<(&str, &'static str)> {
    let after = tokens.iter().enumerate().filter(|(_, token)| leads(token));
    let mut words = after.flat_map(|(at, _)| tokens.iter().skip(at + 1).take(2));
    words.find_map(|word| {
        Some((
            word.text.as_str(),
            code_of(&word.text).filter(|code| *code != "en")?,
        ))
    })
}
