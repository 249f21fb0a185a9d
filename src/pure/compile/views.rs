//! Reads the views that a file need names, as in "`lib/*.py` as `api`, only what this page names".

use serde::{Deserialize, Serialize};

use super::diagnostic::{Code, Place, Report};
use super::need::{FIELD_NOUNS, Need, SECTION_NOUNS};
use super::requires::{is_path, normal_glob};
use super::words::{self, Token, follows, says};
use super::{FileSlot, Intent};
use crate::pure::contract::Block;
use crate::pure::view::{NoView, View};

const VIEWS: &str = "the views are `code`, `api`, `exports`, `changes`, `prose`, `section TITLE`, `data`, `data $.PATH` and `terms`";
const NARROWED: &str = "write \"`lib/**/*.py` as `api`, only what this page names\" beside a need that starts with \"each\"";

/// A glob that is read through a view.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Viewing {
    place: Place,
    glob: String,
    view: View,
    named: bool,
}

/// Whether the token is a view's code span, and so no path.
pub fn is_view(tokens: &[Token], at: usize) -> bool {
    tokens[at].is_code() && follows(tokens, at, "as") && View::parse(&tokens[at].text).is_ok()
}

/// A need that names no view properly counts every byte, as it did before there were views, so nothing here holds a node.
pub fn read(block: &Block, tokens: &[Token], report: &mut Report) -> Vec<Viewing> {
    let is_glob = |token: &Token| token.is_code() && is_path(&token.text);
    let has_label = follows(tokens, 2, ":|—") && !is_glob(&tokens[0]);
    let opening = tokens
        .iter()
        .take(3)
        .take_while(|token| token.is("each|file|files|:"));
    let start = opening.count().max(if has_label { 2 } else { 0 });
    if !tokens.get(start).is_some_and(is_glob) {
        return Vec::new();
    }
    let named = says(tokens, "only what this|the page|file names|mentions");
    let mut found = Vec::new();
    let mut globs = Vec::new();
    // Whether only globs and views have come so far.
    let mut in_head = true;
    for (at, token) in tokens.iter().enumerate().skip(start) {
        if !(token.is_code() && follows(tokens, at, "as")) {
            in_head &= token.is_code() || token.is(",|and|&|+|as|(|)|except|but|not");
            let is_excluded =
                token.text.starts_with('!') || tokens[..at].iter().any(Token::negates);
            if in_head && is_glob(token) && !is_excluded {
                globs.extend(normal_glob(&token.text));
            }
            continue;
        }
        let ignored = |why: &dyn std::fmt::Display| {
            format!(
                "`{}` is not read as a view, so every byte counts: {why}",
                token.text
            )
        };
        match View::parse(&token.text) {
            Ok(view) if in_head => {
                let place = Place::of(report.file, block);
                let named = named && view.reads_code();
                found.extend(globs.drain(..).map(|glob| Viewing {
                    place: place.clone(),
                    glob,
                    view: view.clone(),
                    named,
                }));
            }
            Ok(view) if !follows(tokens, at, "such|known|same as") => {
                let help = format!("write \"`{}` as `{view}`\"", tokens[start].text);
                report.say(
                    block,
                    Code::VIEW_IGNORED,
                    ignored(&"it does not follow the path"),
                    help,
                );
            }
            Err(NoView::Unknown)
                if !View::NAMES
                    .iter()
                    .any(|name| words::is_typo(name, &token.text)) =>
            {
                in_head = false
            }
            Err(why) if in_head => report.say(block, Code::VIEW_IGNORED, ignored(&why), VIEWS),
            _ => {}
        }
    }
    let is_narrow = |viewing: &Viewing| viewing.named || viewing.view == View::Changes;
    if named && !found.iter().any(is_narrow) {
        report.say(
            block,
            Code::VIEW_IGNORED,
            "only `api` and `code` can be narrowed to what a page names",
            NARROWED,
        );
    }
    if let Some(view) = view_in_english(tokens, &tokens[start].text).filter(|_| found.is_empty()) {
        let message =
            "this need says in English what does not count, but every byte of its files does";
        report.say(
            block,
            Code::VIEW_SUGGESTED,
            message,
            format!("write \"`{}` as `{view}`\"", tokens[start].text),
        );
    }
    found
}

/// The view that does what a sentence such as "comments do not count" asks for.
fn view_in_english(tokens: &[Token], glob: &str) -> Option<View> {
    // The view's name is there, but not as a code span.
    if let [.., path, word, name] = words::split(tokens, ":|,|.|;")
        .first()
        .map_or(&[][..], |head| &head[..])
        && path.is_code()
        && word.is("as")
        && name.is("api|code|prose|data|terms")
    {
        return View::parse(&name.text)
            .ok()
            .filter(|view| view.format(glob).is_some());
    }
    let dismisses = |token: &Token| {
        token.negates() || token.is("ignored|ignores|immaterial|irrelevant|aside|apart|skip")
    };
    let keeps = |clause: &[Token]| {
        says(clause, "only") && says(clause, "signatures|declarations|api|interface")
    };
    let formats = crate::pure::glob::Glob(glob).alternatives();
    let is_for = |view: &View| formats.iter().any(|path| view.format(path).is_some());
    let other = [View::Prose, View::Data(None)].into_iter().find(is_for);
    let clauses = words::split(tokens, ".|;|!");
    let dismissed = |nouns: &str| {
        clauses
            .iter()
            .any(|clause| clause.iter().any(dismisses) && says(clause, nouns))
    };
    if other.is_none()
        && (dismissed("bodies|body|implementation|implementations")
            || clauses.iter().any(|it| keeps(it)))
    {
        return Some(View::Api);
    }
    let nouns = if other == Some(View::Prose) {
        ""
    } else {
        "comments|comment|"
    };
    dismissed(&format!(
        "{nouns}formatting|whitespace|layout|wrapping|indentation"
    ))
    .then(|| other.unwrap_or(View::Code))
}

/// What to write instead of a sentence such as "the public API of `lib/*.py`" or "the `Install` section of `a.md`".
pub(super) fn view_in_sentence(need: &Need, globs: &[String]) -> Option<String> {
    if need
        .mentions
        .iter()
        .any(|it| it.key && !it.part && is_path(&it.text))
    {
        return None;
    }
    let tokens = words::tokens(&need.words);
    let called = |nouns| {
        tokens
            .windows(2)
            .find(|it| it[0].is_code() && it[1].is(nouns))
            .map(|it| &it[0].text)
    };
    let views = [
        called(SECTION_NOUNS).map(|title| View::Section(title.clone())),
        called(FIELD_NOUNS).map(|path| View::Data(Some(format!("$.{path}")))),
        says(&tokens, "api|interface|signatures|declarations").then_some(View::Api),
    ];
    views.into_iter().flatten().find_map(|view| {
        let glob = globs.iter().find(|glob| view.format(glob).is_some())?;
        Some(format!("write \"`{glob}` as `{view}`\""))
    })
}

/// Gives each file slot its view. In "`a.py` as `api` and `b.md` as `prose`", wiring has found only the first glob.
pub fn apply(intent: &mut Intent, viewings: &[Viewing]) {
    for Viewing {
        place,
        glob,
        view,
        named,
    } in viewings
    {
        let Some(first) = intent.files.iter().find(|slot| slot.line == place.line) else {
            continue;
        };
        let slot = FileSlot {
            glob: glob.clone(),
            view: Some(view.clone()),
            named: *named,
            ..first.clone()
        };
        match intent
            .files
            .iter_mut()
            .find(|it| it.line == place.line && it.glob == *glob && it.view.is_none())
        {
            Some(plain) => *plain = slot,
            None => intent.files.push(slot),
        }
    }
}

/// Moves the needs that read `changes` out of the files, since no publisher or editor is ordered by them. Says so
/// where `changes` or `exports` has no members to go by.
pub fn set_changes_apart(intent: &mut Intent, viewings: &[Viewing]) {
    let has_pages = intent.files.iter().any(|slot| slot.each);
    for slot in &mut intent.files {
        let (instead, message, help) = match slot.view {
            Some(View::Changes) if slot.each || !has_pages => (
                None,
                "there is no page to choose changes for, so every byte counts",
                "write \"`src/**` as `changes`\" beside a need that starts with \"each\"",
            ),
            Some(View::Exports) if !slot.each => (
                Some(View::Api),
                "`exports` chooses the members of a family, so here all of `api` counts",
                "write \"each `lib/**/*.py` as `exports`\"",
            ),
            _ => continue,
        };
        slot.view = instead;
        if let Some(Viewing { place, .. }) = viewings.iter().find(|it| it.place.line == slot.line) {
            let said = place.say(&intent.path, Code::VIEW_IGNORED, message, help);
            intent.diagnostics.push(said);
        }
    }
    let is_changes = |slot: &mut FileSlot| slot.view == Some(View::Changes);
    intent.changes = intent.files.extract_if(.., is_changes).collect();
}

/// Widens what is narrowed to a page where there is no page. It needs to know which nodes are families.
pub fn check_narrowing(intent: &mut Intent, viewings: &[Viewing]) {
    for slot in intent
        .files
        .iter_mut()
        .filter(|slot| slot.named && (slot.each || !intent.family))
    {
        slot.named = false;
        if let Some(viewing) = viewings
            .iter()
            .find(|viewing| viewing.place.line == slot.line)
        {
            let message = "there is no page to narrow this need to, so all of its view counts";
            intent.diagnostics.push(viewing.place.say(
                &intent.path,
                Code::VIEW_IGNORED,
                message,
                NARROWED,
            ));
        }
    }
}
