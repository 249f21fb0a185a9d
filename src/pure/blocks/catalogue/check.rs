//! Whether an answer can stand in the place of a catalogue's string.

use super::about::{About, Apostrophes};
use super::icu::{self, Message};
use super::leaf::Printf;
use super::placeholders::{Class, Grammar, Parts, Placeholder};
use super::plurals::Form;
use crate::pure::blocks::answer::Refusal;
use crate::pure::live::{self, LiveCode};
use crate::pure::text;

/// The answer as it will be written, or what is wrong with it.
pub fn check(source: &str, about: &About, answer: &str) -> Result<String, Refusal> {
    let is_control = |c: char| c.is_control() && c != '\n' && c != '\t' && !source.contains(c);
    if answer == source {
        return Ok(answer.to_owned());
    } else if answer.trim().is_empty() {
        return Err(Refusal::Empty);
    } else if answer.contains(is_control) {
        return Err(Refusal::Control);
    }
    let answer = with_edges(answer, source);
    let answer = with_apostrophes(answer, source, about)?;
    check_placeholders(source, &answer, about.form.as_ref(), about.grammar)?;
    let pipes = |text: &str| {
        Parts::of(text, Grammar::default())
            .words
            .matches('|')
            .count()
    };
    if about.has_choices && pipes(&answer) != pipes(source) {
        return Err(Refusal::Form(
            "it must have as many `|` as its source, since those part plural forms",
        ));
    } else if about.is_icu && Message::parse(&answer).is_err() && Message::parse(source).is_ok() {
        return Err(Refusal::Form("it must parse as an ICU message"));
    }
    // Programs often put a string into a page as HTML.
    let live = |text: &str| LiveCode::of(live::Format::Markdown, text.as_bytes());
    if answer.contains(['<', ':', '&'])
        && let Some(code) = live(&answer).beyond(&live(source))
    {
        return Err(Refusal::LiveCode(code.to_string()));
    }
    Ok(answer)
}

/// Programs join strings, so the source's line breaks and spaces at either end stay. Chinese and Japanese need no spaces.
fn with_edges(answer: &str, source: &str) -> String {
    let words = answer.trim_ascii();
    let is_wide = |c: char| matches!(c, '\u{2e80}'..'\u{a000}' | '\u{ff00}'..'\u{fff0}');
    let mut before = &source[..source.len() - source.trim_ascii_start().len()];
    let mut after = &source[source.trim_ascii_end().len()..];
    if !before.contains('\n') && answer.starts_with(is_wide) {
        before = "";
    }
    if !after.contains('\n') && answer.ends_with(is_wide) {
        after = "";
    }
    [before, words, after].concat()
}

/// In an ICU message, the apostrophe of `l'{name}` makes plain text of the placeholder.
fn with_apostrophes(answer: String, source: &str, about: &About) -> Result<String, Refusal> {
    let quotes = |text: &str| {
        let before_braces = text.matches("'{").count() - text.matches("'{{").count();
        let is_last = about.is_icu && about.plural.is_some() && text.ends_with('\'');
        before_braces + usize::from(is_last)
    };
    let is_in_plural = about.grammar.has_number_sign;
    match about.apostrophes {
        Apostrophes::Plain => Ok(answer),
        Apostrophes::Doubled if icu::escape(source, is_in_plural) == source => {
            Ok(icu::escape(&answer, is_in_plural))
        }
        _ if quotes(&answer) <= quotes(source) => Ok(answer),
        _ => Err(Refusal::Form(
            "an apostrophe before a brace may hide that, so write ’",
        )),
    }
}

/// Whether a program can use the answer wherever it uses the source.
fn check_placeholders(
    source: &str,
    answer: &str,
    form: Option<&Form>,
    grammar: Grammar,
) -> Result<(), Refusal> {
    let mut own = Parts::of(source, grammar);
    let mut general = Parts::of(form.map_or(source, |form| &form.general), grammar);
    let given = Parts::of(answer, grammar);
    if grammar.printf == Printf::Numbered && given.placeholders.iter().any(Placeholder::is_numbered)
    {
        own.number();
        general.number();
    }
    let may_spell_out = form.is_some_and(Form::is_for_one_number);
    let wanted = own.counts();
    let allowed = general.counts();
    let found = given.counts();
    let mut faults = Vec::new();
    for (placeholder, count) in &wanted {
        let is_spared = may_spell_out && placeholder.is_count(grammar);
        if found.get(placeholder).is_none_or(|it| it < count) && !is_spared {
            faults.push(format!("it lacks {}", text::cut(&placeholder.text, 100)));
        }
    }
    for (placeholder, count) in &found {
        let most = wanted.get(placeholder).max(allowed.get(placeholder));
        if most.is_none_or(|it| it < count) && placeholder.class != Class::Literal {
            faults.push(format!("it adds {}", text::cut(&placeholder.text, 100)));
        }
    }
    let adds = |marks: &[char]| {
        let count = |parts: &Parts| parts.words.matches(marks).count();
        count(&given) > count(&own).max(count(&general))
    };
    let order = given.arguments();
    if !faults.is_empty() {
        Err(Refusal::Atoms(text::list(&faults, 4)))
    } else if !own.arguments().starts_with(&order) && !general.arguments().starts_with(&order) {
        Err(Refusal::Form(
            "its placeholders have no names, so they must keep their order",
        ))
    } else if adds(&['{']) || adds(&['}']) {
        Err(Refusal::Form(
            "a program would read its `{` or `}` as part of a placeholder",
        ))
    } else if (grammar.printf != Printf::Unsaid || !order.is_empty()) && adds(&['%']) {
        Err(Refusal::Form(
            "a program would read its `%` as a placeholder, so write `%%`",
        ))
    } else if given.misnested() > own.misnested() {
        Err(Refusal::Form("its tags must open and close in order"))
    } else {
        Ok(())
    }
}
