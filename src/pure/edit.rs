//! Changes to the text of a file: how to show one, and whether a later version still holds it.

use std::time::Duration;

use foldhash::HashSet;
use serde::Serialize;
use similar::{DiffTag, TextDiff};

use crate::pure::text;

const MAX_DIFFED_BYTES: usize = 256 << 10;
const MAX_TIME: Duration = Duration::from_millis(200);

/// How a file differs between two versions.
#[derive(Clone, Serialize)]
pub struct FileDiff {
    pub path: String,
    /// `added`, `modified` or `deleted`.
    pub change: &'static str,
    pub diff: Option<String>,
}

impl FileDiff {
    pub fn of(path: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> Self {
        let change = match (old, new) {
            (None, _) => "added",
            (_, None) => "deleted",
            _ => "modified",
        };
        Self {
            path: path.to_owned(),
            change,
            diff: unified(old.unwrap_or_default(), new.unwrap_or_default()),
        }
    }

    /// Its name, and then its diff.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let title = format!("{} ({})", text::one_line(&self.path), self.change);
        std::iter::once(title).chain(
            self.diff
                .iter()
                .flat_map(|diff| diff.lines())
                .map(|line| format!("  {line}")),
        )
    }
}

/// What people have done to a file that a render is about to write again.
pub struct Correction {
    /// Where the render finds the file.
    pub path: String,
    /// The file without their changes. `None` if that is gone for good, as after a squash.
    pub plain: Option<Vec<u8>>,
    pub edited: Vec<u8>,
}

impl Correction {
    /// Where it is not known which lines are theirs, any of them may be.
    pub fn is_kept_in(&self, later: &[u8]) -> bool {
        let Some(plain) = &self.plain else {
            let lines: HashSet<_> = later.split(|byte| *byte == b'\n').collect();
            let mut theirs = self.edited.split(|byte| *byte == b'\n');
            return theirs.all(|line| line.is_empty() || lines.contains(line));
        };
        later == self.edited || (later != plain && is_kept(plain, &self.edited, later))
    }

    /// A later version with their changes made again, if git could do that.
    pub fn merged_into(&self, later: &[u8]) -> Option<Vec<u8>> {
        merge(self.plain.as_ref()?, later, &self.edited)
    }
}

fn text(bytes: &[u8]) -> Option<&str> {
    if bytes.len() > MAX_DIFFED_BYTES || bytes.contains(&0) {
        None
    } else {
        str::from_utf8(bytes).ok()
    }
}

/// A unified diff, unless a side is large or is not text.
pub fn unified(old: &[u8], new: &[u8]) -> Option<String> {
    Some(
        TextDiff::configure()
            .timeout(MAX_TIME)
            .diff_lines(text(old)?, text(new)?)
            .unified_diff()
            .to_string(),
    )
}

/// The lines of `new` that are neither blank nor left from `old`.
pub fn added_lines(old: &str, new: &str) -> Vec<String> {
    let diff = TextDiff::configure().timeout(MAX_TIME).diff_lines(old, new);
    diff.iter_all_changes()
        .filter(|change| change.tag() == similar::ChangeTag::Insert)
        .map(|change| change.value().trim_end().to_owned())
        .filter(|line| !line.is_empty())
        .collect()
}

/// Both sides' changes to a text, line by line, unless they touch the same lines.
pub fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let merged = similar::TextMerge::from_lines(text(base)?, text(ours)?, text(theirs)?);
    (!merged.is_conflicted()).then(|| merged.to_string().into())
}

/// Their text, and after it the lines that only ours has gained.
pub fn unite(base: &[u8], ours: &[u8], theirs: &[u8]) -> Vec<u8> {
    let is_break = |byte: &u8| *byte == b'\n';
    let known = base.split(is_break).chain(theirs.split(is_break));
    let known: HashSet<_> = known.map(<[u8]>::trim_ascii_end).collect();
    let mut united = theirs.to_vec();
    for line in ours.split_inclusive(is_break) {
        if !known.contains(line.trim_ascii_end()) {
            if united.last().is_some_and(|last| !is_break(last)) {
                united.push(b'\n');
            }
            united.extend(line);
        }
    }
    united
}

/// Both sides' changes to a text, with theirs at each line that both changed. Lines that either added are all kept.
pub fn overlay(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let base = spaced_lines(text(base)?);
    let ours = spaced_lines(text(ours)?);
    let theirs = spaced_lines(text(theirs)?);
    let [ours, theirs] = [&ours, &theirs].map(|side| fates(&base, side));
    let mut merged = String::new();
    for (at, (ours, theirs)) in ours.iter().zip(&theirs).enumerate() {
        let added = theirs
            .before
            .iter()
            .chain(ours.before.iter().filter(|_| ours.before != theirs.before));
        let is_theirs = theirs.line.map(|(_, line)| line.trim_end())
            != base.get(at).map(|(_, line)| line.trim_end());
        let spaced = |(gap, line)| (ours.line.map_or(gap, |(gap, _)| gap), line);
        for (gap, line) in added.chain(&if is_theirs {
            theirs.line.map(spaced)
        } else {
            ours.line
        }) {
            merged.extend((!merged.is_empty() && !merged.ends_with('\n')).then_some('\n'));
            merged.extend([*gap, *line]);
        }
    }
    Some(merged.into())
}

/// The blank lines above a line, and that line. Blank lines would otherwise be matched with each other.
type Spaced<'a> = (&'a str, &'a str);

fn spaced_lines(text: &str) -> Vec<Spaced<'_>> {
    let mut lines = Vec::new();
    let mut start = 0;
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        if !line.trim().is_empty() {
            lines.push((&text[start..end], line));
            start = end + line.len();
        }
        end += line.len();
    }
    lines
}

/// What became of a line.
#[derive(Clone, Default)]
struct Fate<'a> {
    /// The lines that were added above it.
    before: &'a [Spaced<'a>],
    line: Option<Spaced<'a>>,
}

/// One for each line of `base`, and one for its end. Replaced lines are paired with the run that is most like them.
fn fates<'a>(base: &[Spaced], side: &'a [Spaced<'a>]) -> Vec<Fate<'a>> {
    let mut fates = vec![Fate::default(); base.len() + 1];
    let [from, to] = [base, side].map(|lines| {
        lines
            .iter()
            .map(|(_, line)| line.trim_end())
            .collect::<Vec<_>>()
    });
    for change in TextDiff::configure()
        .timeout(MAX_TIME)
        .diff_slices(&from, &to)
        .ops()
    {
        let (_, old, new) = change.as_tag_tuple();
        let starts = new.start..=new.end.saturating_sub(old.len()).max(new.start);
        let first: HashSet<_> = from[old.clone()]
            .first()
            .map(|line| words_of(line))
            .into_iter()
            .flatten()
            .collect();
        let likeness = |at: &usize| {
            to.get(*at).map(|line| {
                words_of(line)
                    .iter()
                    .filter(|it| first.contains(*it))
                    .count()
            })
        };
        let start = starts.rev().max_by_key(likeness).unwrap_or(new.start);
        let end = new.end.min(start + old.len());
        old.clone()
            .zip(&side[start..end])
            .for_each(|(at, line)| fates[at].line = Some(*line));
        for (at, added) in [(old.start, new.start..start), (old.end, end..new.end)] {
            if !added.is_empty() {
                fates[at].before = &side[added];
            }
        }
    }
    fates
}

/// Whether `later` still holds what was done to `base` to make `edited`. Words are compared, so lines may be wrapped
/// anew, and other words of an edited line may change.
pub fn is_kept(base: &[u8], edited: &[u8], later: &[u8]) -> bool {
    let [base, edited, later] = [base, edited, later].map(String::from_utf8_lossy);
    let [base, edited, later] = [&base, &edited, &later].map(|text| words(text));
    let count = |text: &[&str], phrase: &[&str]| {
        text.windows(phrase.len())
            .filter(|it| *it == phrase)
            .count()
    };
    let diff = TextDiff::configure()
        .timeout(MAX_TIME)
        .diff_slices(&base, &edited);
    diff.ops().iter().all(|change| match change.as_tag_tuple() {
        (DiffTag::Equal, ..) => true,
        (DiffTag::Delete, removed, _) => {
            let is_back = |phrase: &[&str]| {
                let [at_first, by_hand, now] =
                    [&base, &edited, &later].map(|text| count(text, phrase));
                now > by_hand && now >= at_first
            };
            // The same words in new text elsewhere are not beside their old neighbours.
            let sides = [
                removed.start.saturating_sub(1)..removed.end,
                removed.start..base.len().min(removed.end + 1),
            ];
            let mut sides = sides.into_iter().filter(|side| *side != removed).peekable();
            !is_back(&base[removed.clone()])
                || (sides.peek().is_some() && !sides.any(|side| is_back(&base[side])))
        }
        (_, _, added) => {
            let [at_first, by_hand, now] =
                [&base, &edited, &later].map(|text| count(text, &edited[added.clone()]));
            now >= by_hand || now > at_first
        }
    })
}

/// Runs of letters and digits, and every other mark alone. Chinese and Japanese have no spaces, so each of their
/// characters is a word. The marks of a quotation belong to its layout.
fn words(text: &str) -> Vec<&str> {
    text::without_bom(text)
        .lines()
        .flat_map(|line| words_of(line.trim_start_matches(['>', ' ', '\t'])))
        .collect()
}

fn words_of(line: &str) -> Vec<&str> {
    let joins = |c: char| c.is_alphanumeric() && c < '\u{2e80}';
    let mut words = Vec::new();
    let mut rest = line.trim_start();
    while let Some(first) = rest.chars().next() {
        let end = if joins(first) {
            rest.find(|c| !joins(c)).unwrap_or(rest.len())
        } else {
            first.len_utf8()
        };
        words.push(&rest[..end]);
        rest = rest[end..].trim_start();
    }
    words
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_overlay_gives_way_line_by_line() {
        for [base, ours, theirs, both] in [
            ["a\n\nb\n", "a\n\nb\n\nc\n", "a\n\nB\n", "a\n\nB\n\nc\n"],
            ["a\n\nb\n", "x\n\ny\n\nc\n", "a\n\nB", "x\n\nB\n\nc\n"],
            ["hot tea\n", "milk\n\nwarm tea\n", "thé\n", "milk\n\nthé\n"],
            ["a\nb\nc\n", "c\n", "a\nB\nc\nd\n", "B\nc\nd\n"],
        ] {
            assert_eq!(
                super::overlay(base.as_bytes(), ours.as_bytes(), theirs.as_bytes()).unwrap(),
                both.as_bytes()
            );
        }
    }

    #[test]
    fn an_edit_is_followed_word_by_word() {
        for (base, edited, later, is_kept) in [
            (
                "le chat dort",
                "le matou dort",
                "le matou\r\ncourt vite",
                true,
            ),
            ("le chat dort", "le matou dort", "le chat court", false),
            (
                "un chat, le chien",
                "le chat, le chien",
                "un chat, le loup",
                false,
            ),
            ("one\ntwo\n", "one\n", "one\nthree\n", true),
            ("one\ntwo\n", "one\n", "one\ntwo\nthree\n", false),
            (
                "un très bon thé",
                "un bon thé",
                "un bon thé\n\nbu très chaud",
                true,
            ),
            ("un très bon thé", "un bon thé", "un très bon café", false),
            ("a b\nc d", "a x\ny d", "> - a x\n>   y d", true),
            ("猫が寝る", "犬が寝る", "犬が走る", true),
            ("猫が寝る", "犬が寝る", "猫が走る", false),
        ] {
            assert_eq!(
                super::is_kept(base.as_bytes(), edited.as_bytes(), later.as_bytes()),
                is_kept,
                "{later}"
            );
        }
    }
}
