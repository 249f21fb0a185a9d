//! Cuts a changed file into hunks, each with the terms that it is about.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use serde::Serialize;
use similar::{Algorithm, DiffOp, DiffTag};

use super::words::{self, Term};
use crate::pure::text;
use crate::pure::view::Seen;

const CONTEXT_LINES: usize = 4;
/// A longer hunk is cut into several, so that a page gets only its part of a new file.
const MAX_LINES: usize = 80;
const MAX_LINE_CHARS: usize = 400;
/// A doc comment or an attribute belongs to a declaration at most so many lines below.
const MAX_LINES_ABOVE: usize = 60;
/// A hunk's heading has the innermost so many of the lines that it stands under.
const MAX_HEADS: usize = 4;

/// A file as one commit has it.
pub struct Version<'a> {
    pub path: &'a str,
    pub text: &'a str,
    /// Its public declarations, if its language has a grammar.
    pub api: Option<&'a Seen>,
}

pub struct ChangedFile<'a> {
    pub old: Option<Version<'a>>,
    pub new: Option<Version<'a>>,
    /// In a merge, its text in the other parents. What came from those is not the merge's own change.
    pub merged: Vec<&'a str>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Hunk {
    pub path: String,
    /// A unified diff. Its heading has the lines under which it stands.
    pub diff: String,
    #[serde(skip)]
    pub(super) terms: BTreeMap<Term, Use>,
}

/// How a hunk has a term.
#[derive(Clone, Debug)]
pub(super) struct Use {
    pub role: Role,
    pub spelling: String,
}

/// In rising weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// In the file's path, or on a line near the change.
    Nearby,
    /// On a changed line, or on the one that opens what the change is in.
    Changed,
    /// On more of the removed lines than of the added ones.
    Removed,
}

struct Line<'a> {
    sign: char,
    text: &'a str,
    /// Its places in the old and the new file, from 0.
    old: usize,
    new: usize,
}

/// A file's lines, and the line that each is indented under.
struct Outline<'a> {
    lines: Vec<&'a str>,
    parents: Vec<Option<usize>>,
}

impl<'a> Outline<'a> {
    fn of(version: Option<&Version<'a>>) -> Self {
        let text = version.map_or("", |it| it.text);
        let lines: Vec<_> = text.lines().map(str::trim_end).collect();
        let mut open: Vec<usize> = Vec::new();
        let mut parents = Vec::new();
        for (at, line) in lines.iter().enumerate() {
            // The `) {` that ends a long signature belongs to the line that began it.
            if is_opening(line) {
                open.truncate(open.partition_point(|it| indent(lines[*it]) < indent(line)));
                parents.push(open.last().copied());
                open.push(at);
            } else {
                let above = open.partition_point(|it| indent(lines[*it]) < indent(line));
                parents.push(open[..above].last().copied());
            }
        }
        Self { lines, parents }
    }

    /// The lines that this one stands under, innermost first. A comment or an attribute stands under what follows it.
    fn heads(&self, at: usize) -> impl Iterator<Item = usize> {
        let above = std::iter::successors(self.parents[at], |it| self.parents[*it]);
        let own = self.described_by(at);
        own.into_iter()
            .chain(above.map(|it| self.described_by(it).unwrap_or(it)))
    }

    /// For a line that begins a comment or an attribute, the declaration below it.
    fn described_by(&self, at: usize) -> Option<usize> {
        let is_preface = |line: &str| line.trim_start().starts_with(['#', '/', '*', '@']);
        let is_declaration = |it: &usize| {
            let line = self.lines[*it];
            let is_level = indent(line) <= indent(self.lines[at]);
            is_level && is_opening(line) && !is_preface(line)
        };
        let below = (at..self.lines.len()).take(MAX_LINES_ABOVE);
        let mut below =
            below.take_while(|it| is_preface(self.lines[at]) && !self.lines[*it].is_empty());
        below.find(is_declaration)
    }
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Whether other lines can stand under this one.
fn is_opening(line: &str) -> bool {
    let start = line.trim_start();
    start.starts_with("#[")
        || start.starts_with(|c: char| c.is_alphanumeric() || "_\"'.$<-@".contains(c))
}

impl<'a> ChangedFile<'a> {
    pub fn path(&self) -> &'a str {
        let version = self.new.as_ref().or(self.old.as_ref());
        version.map_or("", |it| it.path)
    }

    /// The path that it no longer has, if it was deleted or renamed.
    pub(super) fn lost_path(&self) -> Option<&'a str> {
        let old = self.old.as_ref()?.path;
        self.new
            .as_ref()
            .is_none_or(|new| new.path != old)
            .then_some(old)
    }

    /// A change of layout makes no hunk.
    pub(super) fn hunks(&self) -> Vec<Hunk> {
        let old = Outline::of(self.old.as_ref());
        let new = Outline::of(self.new.as_ref());
        // It has no deadline, which would make a slow clone decide otherwise. The algorithm bounds its own work.
        let ops = similar::capture_diff_slices(Algorithm::Myers, &old.lines, &new.lines);
        let merged: HashSet<_> = self
            .merged
            .iter()
            .flat_map(|it| it.lines())
            .map(str::trim_end)
            .collect();
        let mut hunks = Vec::from_iter(self.of_path());
        for group in similar::group_diff_ops(ops, CONTEXT_LINES) {
            let lines = lines(&group, &old, &new);
            let is_own = |line: &Line| match line.sign {
                '+' => !merged.contains(line.text),
                '-' => merged.contains(line.text) && !new.lines.contains(&line.text),
                _ => false,
            };
            if is_layout(&lines) || !(self.merged.is_empty() || lines.iter().any(is_own)) {
                continue;
            }
            let pieces = lines.chunks(lines.len().div_ceil(lines.len().div_ceil(MAX_LINES)));
            hunks.extend(pieces.filter_map(|piece| self.hunk(piece, &old, &new)));
        }
        hunks
    }

    /// A page may name a file, such as a script, that has gone or come.
    fn of_path(&self) -> Option<Hunk> {
        let mut hunk = self.empty_hunk();
        if let Some(lost) = self.lost_path() {
            hunk.note(lost, Role::Removed);
            hunk.diff = match &self.new {
                Some(_) => format!("renamed from {}\n", text::one_line(lost)),
                None => "deleted file\n".to_owned(),
            };
        } else if self.old.is_none() {
            hunk.note(self.path(), Role::Changed);
            hunk.diff = "new file\n".to_owned();
        }
        (!hunk.diff.is_empty()).then_some(hunk)
    }

    fn empty_hunk(&self) -> Hunk {
        let path = self.path();
        let mut hunk = Hunk {
            path: path.to_owned(),
            diff: String::new(),
            terms: BTreeMap::new(),
        };
        hunk.note(
            path.rsplit_once('.').map_or(path, |(stem, _)| stem),
            Role::Nearby,
        );
        hunk
    }

    fn hunk(&self, lines: &[Line], old: &Outline, new: &Outline) -> Option<Hunk> {
        let mut hunk = self.empty_hunk();
        let mut heading = None;
        let mut noted = HashSet::default();
        let mut balance = HashMap::<&str, i32>::default();
        for line in lines {
            let (outline, at, step) = match line.sign {
                '-' => (old, line.old, -1),
                '+' => (new, line.new, 1),
                _ => {
                    hunk.note(line.text, Role::Nearby);
                    continue;
                }
            };
            for token in words::tokens(line.text) {
                *balance.entry(token).or_default() += step;
            }
            if line.text.is_empty() {
                continue;
            }
            hunk.note(line.text, Role::Changed);
            let heads: Vec<_> = outline
                .heads(at)
                .map(|it| outline.lines[it].trim())
                .collect();
            for head in heads.iter().filter(|head| noted.insert(**head)) {
                hunk.note(head, Role::Changed);
            }
            heading.get_or_insert(heads);
        }
        for (token, _) in balance.into_iter().filter(|(_, balance)| *balance < 0) {
            hunk.note(token, Role::Removed);
        }
        let heads = heading?.into_iter().take(MAX_HEADS).rev();
        let heads: Vec<_> = heads.map(|head| text::cut(head, 120)).collect();
        let span = |start: usize, skipped: char| {
            let count = lines.iter().filter(|line| line.sign != skipped).count();
            format!("{},{count}", start + usize::from(count > 0))
        };
        let first = lines.first()?;
        let place = format!("@@ -{} +{} @@", span(first.old, '+'), span(first.new, '-'));
        hunk.diff = format!("{place} {}", heads.join(" > "))
            .trim_end()
            .to_owned()
            + "\n";
        for Line { sign, text, .. } in lines {
            _ = writeln!(hunk.diff, "{sign}{}", text::cut(text, MAX_LINE_CHARS));
        }
        Some(hunk)
    }
}

fn lines<'a>(ops: &[DiffOp], old: &Outline<'a>, new: &Outline<'a>) -> Vec<Line<'a>> {
    let mut lines = Vec::new();
    for op in ops {
        let (tag, from, to): (_, Range<usize>, Range<usize>) = op.as_tag_tuple();
        let is_same = tag == DiffTag::Equal;
        lines.extend(from.clone().map(|at| Line {
            sign: if is_same { ' ' } else { '-' },
            text: old.lines[at],
            old: at,
            new: to.start + if is_same { at - from.start } else { 0 },
        }));
        lines.extend(to.filter(|_| !is_same).map(|at| Line {
            sign: '+',
            text: new.lines[at],
            old: from.end,
            new: at,
        }));
    }
    lines
}

/// Whether only white space, quotes and separators differ, as after a formatter.
fn is_layout(lines: &[Line]) -> bool {
    let side = |skipped: char| {
        let kept = lines.iter().filter(move |line| line.sign != skipped);
        kept.flat_map(|line| line.text.chars())
            .filter(|c| !c.is_whitespace() && !matches!(c, '"' | '\'' | ',' | ';' | '(' | ')'))
    };
    side('+').eq(side('-'))
}

impl Hunk {
    fn note(&mut self, text: &str, role: Role) {
        for (term, spelling) in words::tokens(text).flat_map(words::terms) {
            let known = self.terms.entry(term).or_insert_with(|| Use {
                role,
                spelling: spelling.to_owned(),
            });
            known.role = known.role.max(role);
        }
    }

    /// Its removed or its added lines.
    pub(super) fn side(&self, sign: char) -> impl Iterator<Item = &str> {
        self.diff
            .lines()
            .filter_map(move |line| line.strip_prefix(sign))
    }
}

/// Of these hunks, the place of the one that best explains an edit of a page, which is a hunk of a unified diff.
pub fn nearest_hunk<'h>(edit: &str, hunks: impl Iterator<Item = &'h Hunk>) -> Option<usize> {
    let keys = |sign: char| -> HashSet<_> {
        let lines = edit.lines().filter_map(|line| line.strip_prefix(sign));
        lines.flat_map(words::tokens).map(words::key).collect()
    };
    let removed = keys('-');
    let added = keys('+');
    let likeness = |hunk: &Hunk| {
        let own: HashSet<_> = words::tokens(&hunk.diff).map(words::key).collect();
        let changed = hunk.side('-').chain(hunk.side('+'));
        let changed: HashSet<_> = changed.flat_map(words::tokens).map(words::key).collect();
        // What the edit changed says more than the rest of its lines.
        let differing = removed.symmetric_difference(&added);
        let both = differing.filter(|key| changed.contains(*key)).count();
        2 * both
            + removed
                .union(&added)
                .filter(|key| own.contains(*key))
                .count()
    };
    let ranked = hunks
        .enumerate()
        .map(|(at, hunk)| (std::cmp::Reverse(likeness(hunk)), at));
    ranked.min().map(|(_, at)| at)
}
