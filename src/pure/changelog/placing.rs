//! Which commits each entry came from, and so which release it belongs to.

use foldhash::HashSet;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::document::{Document, Item, Place, is_same_place, words_of};
use super::style::Stamp;
use super::version;
use crate::pure::edit;

/// The entries of so many releases may yet move, since a heading may come before its tag, and a tag after a later one.
const RECENT_RELEASES: usize = 3;
/// Of the commits of one render, an entry that names none of them is tied to the newest so many.
const MAX_COMMITS: usize = 10;
/// Two entries that share this much of their words are one, reworded.
const ALIKE: f64 = 0.4;

/// An entry that is unreleased or in a recent release, as the job's truth lists it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Traced {
    pub text: String,
    /// Empty for an entry that a person wrote.
    pub commits: Vec<String>,
}

/// A release that was tagged since the last render.
pub struct Release<'a> {
    pub tag: &'a str,
    pub version: &'a str,
    pub date: Date,
    /// Whether a commit came after it.
    pub lacks: &'a dyn Fn(&str) -> bool,
    /// The changelog as it was tagged.
    pub changelog: Document,
    /// It has every commit that the job follows.
    pub is_latest: bool,
}

fn likeness(one: &str, other: &str) -> f64 {
    let words = |text: &str| -> HashSet<String> {
        let words = text.split(|c: char| !c.is_alphanumeric());
        let words = words.filter(|word| !word.is_empty());
        words.map(str::to_lowercase).collect()
    };
    let [one, other] = [one, other].map(words);
    let shared = one.intersection(&other).count();
    shared as f64 / (one.len() + other.len() - shared).max(1) as f64
}

/// The place among `texts` of the one that is this text, or else is most like it.
fn most_like<'t>(text: &str, texts: impl Iterator<Item = &'t str>) -> Option<usize> {
    let score = |other: &str| {
        if other == text {
            2.0
        } else {
            likeness(text, other)
        }
    };
    let scored = texts.map(score).enumerate();
    let best = scored.max_by(|a, b| a.1.total_cmp(&b.1))?;
    (best.1 >= ALIKE).then_some(best.0)
}

/// Lists the entries that may yet move, after a render has made `written` of `given`.
///
/// `known` is the last list, and people may have reworded or moved its entries since. `commits` are those that the render
/// was given, newest first, and `said` is what it said of its own entries.
pub fn trace(
    known: &[Traced],
    given: &Document,
    written: &Document,
    commits: &[String],
    said: &[Traced],
) -> Vec<Traced> {
    let before = given.items(0);
    let mut lost: Vec<_> = known.iter().collect();
    let mut unchanged = Vec::new();
    let mut unknown = Vec::new();
    let is_old = |text: &str| before.iter().any(|it| it.text == text);
    for item in written.items(RECENT_RELEASES) {
        // A new entry may have the very words of a released one.
        let is_new = item.place.is_none() && !is_old(&item.text);
        match lost.iter().position(|it| it.text == item.text && !is_new) {
            Some(at) => unchanged.push(lost.remove(at).clone()),
            None if item.place.is_none() => unknown.push(item.text),
            None => {}
        }
    }
    let mut traced = Vec::new();
    let is_one_for_one = lost.len() == 1 && unknown.iter().filter(|it| is_old(it)).count() == 1;
    for text in unknown {
        let mut from = Vec::new();
        let reworded = most_like(&text, lost.iter().map(|it| it.text.as_str()));
        if let Some(at) =
            reworded.or((is_one_for_one && is_old(&text) && lost.len() == 1).then_some(0))
        {
            from.clone_from(&lost.remove(at).commits);
        }
        if !is_old(&text) {
            from.extend(sources(&text, commits, said));
        }
        traced.push(Traced {
            text,
            commits: from,
        });
    }
    traced.append(&mut unchanged);
    traced
}

/// The commits that a render names for its entry, or else all that it was given.
fn sources(text: &str, commits: &[String], said: &[Traced]) -> Vec<String> {
    let texts: Vec<_> = said.iter().map(|it| words_of(&it.text)).collect();
    let named = most_like(text, texts.iter().map(String::as_str)).map(|at| &said[at].commits);
    let is_named = |id: &&String| {
        let mut names = named.into_iter().flatten();
        names.any(|name| name.len() >= 7 && id.starts_with(name.as_str()))
    };
    let mut sources: Vec<_> = commits.iter().filter(is_named).collect();
    if sources.is_empty() {
        sources.extend(commits);
    }
    sources.into_iter().take(MAX_COMMITS).cloned().collect()
}

/// Gives a release the entries whose commits it has, and takes from it those whose commits it lacks.
pub fn close(changelog: &mut Document, traced: &mut Vec<Traced>, release: &Release) {
    let place: Place = Some(release.version.to_owned());
    let stamp = Stamp {
        tag: release.tag,
        version: release.version,
        date: release.date,
    };
    let was_open = !changelog.has(&place) && changelog.stamp_open(&stamp);
    let as_tagged = release.changelog.items(1);
    for item in changelog.items(RECENT_RELEASES) {
        let is_there = is_same_place(&item.place, &place);
        let known = traced.iter().find(|it| it.text == item.text);
        let known = known.filter(|it| !it.commits.is_empty());
        let is_later = |other: &String| version::parts(other).0 > version::parts(release.version).0;
        if !is_there
            && item
                .place
                .as_ref()
                .is_some_and(|other| known.is_none() || !is_later(other))
        {
            continue;
        }
        let belongs = match known {
            Some(known) => !known.commits.iter().any(|id| (release.lacks)(id)),
            // A person who wrote it under that heading meant it.
            None if is_there && !was_open => true,
            None => {
                let tagged = as_tagged
                    .iter()
                    .filter(|it| it.place.is_none() || is_same_place(&it.place, &place));
                release.is_latest || most_like(&item.text, tagged.map(|it| &*it.text)).is_some()
            }
        };
        if belongs && !changelog.has(&place) {
            changelog.add_release(&stamp);
        }
        if belongs != is_there {
            changelog.relocate(&item, if belongs { &place } else { &None });
        }
    }
    let recent = changelog.items(RECENT_RELEASES);
    traced.retain(|it| {
        let may_move = |item: &Item| item.place.is_none() || !it.commits.is_empty();
        recent
            .iter()
            .any(|item| item.text == it.text && may_move(item))
    });
}

/// A person's version of a changelog, with each entry that renders added to `base`, moved or removed. An entry goes under
/// the heading that the renders chose, whatever the person has renamed. `None` if more than entries differs.
pub fn carry(base: &str, by_person: &str, rendered: &str) -> Option<String> {
    let by_lines = edit::merge(base.as_bytes(), by_person.as_bytes(), rendered.as_bytes());
    let [base, mut merged, rendered] = [base, by_person, rendered].map(Document::new);
    let [before, after] = [&base, &rendered].map(|it| it.items(usize::MAX));
    let key = |item: &Item| (item.place.clone(), item.text.clone());
    let [had, has] = [&before, &after].map(|items| items.iter().map(key).collect::<HashSet<_>>());
    let gone: Vec<_> = before.iter().filter(|it| !has.contains(&key(it))).collect();
    let added: Vec<_> = after.iter().filter(|it| !had.contains(&key(it))).collect();
    if base.preamble() != rendered.preamble() {
        return None;
    }
    let theirs = merged.items(usize::MAX);
    for item in &gone {
        merged.remove(item);
    }
    for item in added {
        // Where the person has moved, reworded or removed an entry, or has one like it, that stands.
        let old = gone.iter().find(|old| old.text == item.text);
        let is_theirs = match old {
            Some(old) => !theirs.iter().any(|it| key(it) == key(old)),
            None => (theirs.iter()).any(|it| it.text == item.text && !had.contains(&key(it))),
        };
        let reworded = old.filter(|_| is_theirs).and_then(|old| {
            let is_new = |it: &&Item| it.place == old.place && !had.contains(&key(it));
            let new: Vec<_> = theirs.iter().filter(is_new).collect();
            most_like(&old.text, new.iter().map(|it| &*it.text)).map(|at| new[at])
        });
        if is_theirs && reworded.is_none() {
            continue;
        }
        if !merged.has(&item.place) {
            merged.copy_release(&item.place, &rendered);
        }
        match reworded {
            Some(reworded) => merged.relocate(reworded, &item.place),
            None => merged.add(item, &item.place).then_some(())?,
        }
    }
    // Where git's own merge puts every entry in the same place, it also keeps the lines that are no entries.
    let by_lines = by_lines.and_then(|bytes| String::from_utf8(bytes).ok());
    let outline = |it: &Document| {
        let items: HashSet<_> = it.items(usize::MAX).iter().map(key).collect();
        (it.versions(), it.count_unreleased(), items)
    };
    let by_lines = by_lines.filter(|text| outline(&Document::new(text)) == outline(&merged));
    Some(by_lines.unwrap_or_else(|| merged.to_string()))
}
