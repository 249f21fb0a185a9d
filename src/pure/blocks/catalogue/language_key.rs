//! The key at the top of a catalogue that names its language, as in Rails.

use super::leaf::Fault;
use super::locale::{self, Locale};
use super::tree::{Group, Member, Value};
use super::{json, yaml};
use crate::pure::text;

/// What the top of a source has.
pub enum Top {
    Language,
    Keys,
}

/// The file's only key, if that is the code of a language.
fn find(root: &mut Member) -> Option<&mut Member> {
    let Value::Group(group) = &mut root.value else {
        return None;
    };
    let [only] = &mut group.members[..] else {
        return None;
    };
    (locale::is_code(&only.step.name) && only.text().is_none()).then_some(only)
}

/// Takes the language's key out of the paths, so that the catalogues of two languages have the same.
pub fn unwrap(root: &mut Member) {
    let Some(only) = find(root).filter(|only| only.group().is_some()) else {
        return;
    };
    let head = std::mem::take(&mut only.head);
    let value = std::mem::replace(&mut only.value, Value::Group(Group::default()));
    root.head += &head;
    if let Value::Group(outer) = std::mem::replace(&mut root.value, value)
        && let Value::Group(inner) = &mut root.value
    {
        inner.close += &outer.close;
    }
}

/// Puts the target's code in place of the source's at the top of a file.
pub fn rename(root: &mut Member, path: &str, locale: &Locale) -> Result<Top, Fault> {
    let members = root.group().map_or(&[][..], |top| &top.members);
    let is_english = |it: &Member| it.step.name == "en" && it.group().is_some();
    if members.len() > 1 && members.iter().any(is_english) {
        let reason =
            "the key `en` has others beside it; give each language a file of its own".to_owned();
        return Err(Fault { line: 1, reason });
    }
    let Some(only) = find(root) else {
        return Ok(Top::Keys);
    };
    // An only key such as `id` or `my` may be no language.
    let old = only.step.name.clone();
    let mut words = path.split(['/', '.', '_', '-']);
    if !locale::is_same_language(&old, "en") && !words.any(|it| locale::is_same_language(it, &old))
    {
        return Ok(Top::Keys);
    }
    let Some(code) = locale.code.as_ref().filter(|code| locale::is_code(code)) else {
        let reason = format!(
            "the key `{old}` must become the code of a language that CLDR knows; \
             give one under `### Maintains`, as in \"in French (`fr`)\""
        );
        return Err(Fault { line: 1, reason });
    };
    let is_bare = only.step.written == old;
    let needs_quotes = is_bare && text::is_among(yaml::OLD_CONSTANTS, code);
    let written = if needs_quotes {
        json::quote(code)
    } else {
        code.clone()
    };
    only.rename(&old, &written);
    only.step.name.clone_from(code);
    Ok(Top::Language)
}
