//! A text as lines, with the few changes that are made to a changelog. Every line that is not changed keeps its bytes.

use std::ops::Range;

use super::outline::{self, Entry, Section, is_blank, is_bullet};
use super::style::Stamp;
use super::version;
use crate::pure::text;

#[derive(Clone, PartialEq)]
pub struct Document {
    /// Each with its end, which the last may lack.
    lines: Vec<String>,
    has_bom: bool,
    line_end: &'static str,
}

/// The section that holds an entry: a release by its version, or with `None` the open one.
pub(super) type Place = Option<String>;

/// An entry, apart from its file.
#[derive(Clone)]
pub(super) struct Item {
    pub place: Place,
    /// Its words on one line, without its bullet.
    pub text: String,
    lines: Vec<String>,
    group: Vec<String>,
}

pub(super) fn is_same_place(one: &Place, other: &Place) -> bool {
    one.as_deref().map(version::parts) == other.as_deref().map(version::parts)
}

pub(super) fn words_of(entry: &str) -> String {
    text::squeezed(
        entry
            .trim_start()
            .trim_start_matches(['-', '+'])
            .trim_start_matches("* "),
    )
}

impl std::fmt::Display for Document {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if self.has_bom { "\u{feff}" } else { "" })?;
        self.lines.iter().try_for_each(|line| f.write_str(line))
    }
}

impl Document {
    pub fn new(file: &str) -> Self {
        let text = text::without_bom(file);
        let lines: Vec<_> = text.split_inclusive('\n').map(str::to_owned).collect();
        let has_crlf = lines.first().is_some_and(|line| line.ends_with("\r\n"));
        Self {
            lines,
            has_bom: text.len() < file.len(),
            line_end: if has_crlf { "\r\n" } else { "\n" },
        }
    }

    /// Those of its releases, as it lists them.
    pub(super) fn versions(&self) -> Vec<String> {
        self.released().filter_map(|it| it.version).collect()
    }

    fn released(&self) -> impl Iterator<Item = Section> {
        let sections = outline::sections(&self.lines).into_iter();
        sections.filter(|it| !it.is_unreleased && it.version.is_some())
    }

    fn section(&self, place: &Place) -> Option<Section> {
        match place {
            None => outline::sections(&self.lines)
                .into_iter()
                .find(|it| it.is_unreleased),
            Some(_) => self.released().find(|it| is_same_place(&it.version, place)),
        }
    }

    /// The lines under the heading with this title.
    fn body(&self, title: &str) -> Option<Range<usize>> {
        if super::is_unreleased(title) {
            return self.section(&None).map(|section| section.body);
        }
        let mut headings = outline::headings(&self.lines).into_iter();
        let own = headings.find(|it| it.title.to_lowercase() == title.to_lowercase())?;
        let next = headings.find(|it| (1..=own.level).contains(&it.level));
        Some(own.lines.end..next.map_or(self.lines.len(), |next| next.lines.start))
    }

    /// Whether `later` differs from this text only under that title, white space aside.
    pub fn differs_only_in(&self, title: &str, later: &Self) -> bool {
        let outside = |it: &Self| {
            let body = it.body(title).unwrap_or_default();
            let lines = it.lines[..body.start].iter().chain(&it.lines[body.end..]);
            let lines = lines.filter(|line| !is_blank(line));
            lines.map(|it| it.trim_end().to_owned()).collect::<Vec<_>>()
        };
        outside(self) == outside(later)
    }

    /// Takes what `other` has under that title.
    pub fn take_section(&mut self, title: &str, other: &Self) {
        if let Some((own, theirs)) = self.body(title).zip(other.body(title))
            && self.lines[own.clone()] != other.lines[theirs.clone()]
        {
            let mut lines = other.lines[theirs].to_vec();
            if own.end < self.lines.len() && lines.last().is_none_or(|last| !is_blank(last)) {
                lines.push(String::new());
            }
            self.replace(own, &lines);
        }
    }

    /// The text up to the end of its first `count` releases.
    pub fn top(&self, count: usize) -> Self {
        let next = self.released().nth(count);
        let mut top = self.clone();
        top.lines
            .truncate(next.map_or(usize::MAX, |it| it.heading.lines.start));
        top
    }

    /// Adds the section "Unreleased", if there is none.
    pub fn open(&mut self) {
        if self.section(&None).is_some() {
            return;
        }
        let Some(first) = outline::sections(&self.lines).into_iter().next() else {
            let is_underlined = outline::headings(&self.lines)
                .first()
                .is_some_and(|title| title.lines.len() > 1);
            let lines: &[&str] = if is_underlined {
                &["Unreleased", "----------"]
            } else {
                &["## Unreleased"]
            };
            return self.insert_block(self.lines.len(), lines);
        };
        let earlier = &first.heading;
        let hashes = self.lines[earlier.title_line].split(|c| c != '#').next();
        let is_bracketed = earlier.title.starts_with('[') && !earlier.title.contains("](");
        let word = if is_bracketed {
            "[Unreleased]"
        } else {
            "Unreleased"
        };
        let title = format!("{} {word}", hashes.unwrap_or_default());
        let heading = self.heading_like(&first, title.trim_start());
        self.insert_block(self.start_of(&first), &heading);
    }

    /// Removes a section "Unreleased" that has nothing in it.
    pub fn drop_empty_unreleased(&mut self) {
        if let Some(open) = self.section(&None).filter(|it| it.version.is_none())
            && self.lines[open.body.clone()].iter().all(|it| is_blank(it))
        {
            self.lines.drain(open.heading.lines.start..open.body.end);
        }
    }

    /// What stands above its first section.
    pub(super) fn preamble(&self) -> String {
        let first = outline::sections(&self.lines).into_iter().next();
        let end = first.map_or(self.lines.len(), |it| self.start_of(&it));
        text::squeezed(&self.lines[..end].concat())
    }

    /// How many sections are not released yet.
    pub fn count_unreleased(&self) -> usize {
        let sections = outline::sections(&self.lines);
        sections.iter().filter(|it| it.is_unreleased).count()
    }

    /// The entries of the open section and of the first `releases` others.
    pub(super) fn items(&self, releases: usize) -> Vec<Item> {
        let open = self.section(&None).map(|it| (None, it));
        let released = self.released().take(releases);
        let mut items = Vec::new();
        for (place, section) in open
            .into_iter()
            .chain(released.map(|it| (it.version.clone(), it)))
        {
            let entries = outline::entries(&self.lines, &section);
            items.extend(entries.iter().map(|entry| self.item(&place, entry)));
        }
        items
    }

    fn item(&self, place: &Place, entry: &Entry) -> Item {
        let lines = self.lines[entry.lines.clone()].to_vec();
        Item {
            place: place.clone(),
            text: words_of(&lines.concat()),
            group: self.lines[entry.group.clone().unwrap_or_default()].to_vec(),
            lines,
        }
    }

    /// Moves an entry to another section, unless either cannot be found.
    pub(super) fn relocate(&mut self, item: &Item, place: &Place) {
        let mut moved = self.clone();
        if moved.remove(item) && moved.add(item, place) {
            *self = moved;
        }
    }

    /// Removes an entry, and its group if that has no other. Says whether it was there.
    pub(super) fn remove(&mut self, item: &Item) -> bool {
        let Some(section) = self.section(&item.place) else {
            return false;
        };
        let entries = outline::entries(&self.lines, &section);
        let is_it = |entry: &&Entry| self.item(&item.place, entry).text == item.text;
        let Some(entry) = entries.iter().find(is_it) else {
            return false;
        };
        let is_alone = entries.iter().filter(|it| it.group == entry.group).count() == 1;
        let group = entry.group.as_ref().filter(|_| is_alone);
        let mut gone = group.map_or(entry.lines.start, |group| group.start)..entry.lines.end;
        let follows_blank = gone.start > 0 && is_blank(&self.lines[gone.start - 1]);
        match self.lines.get(gone.end) {
            Some(next) if follows_blank && is_blank(next) => gone.end += 1,
            None if follows_blank => gone.start -= 1,
            _ => {}
        }
        self.lines.drain(gone);
        true
    }

    /// Adds an entry at the end of its group in a section. False for a release that has no heading.
    pub(super) fn add(&mut self, item: &Item, place: &Place) -> bool {
        if place.is_none() {
            self.open();
        }
        let Some(section) = self.section(place) else {
            return false;
        };
        let name = |group: &[String]| {
            let letters = group.concat().to_lowercase();
            letters.replace(|c: char| !c.is_alphanumeric(), "")
        };
        let entries = outline::entries(&self.lines, &section);
        let is_of_group = |it: &&Entry| name(&self.item(place, it).group) == name(&item.group);
        let group: Vec<_> = entries.iter().filter(is_of_group).collect();
        if let Some(last) = group.last() {
            let is_tight = group.len() == 1 || !is_blank(&self.lines[last.lines.start - 1]);
            let end = last.lines.end;
            if is_tight && is_bullet(&self.lines[last.lines.start]) && is_bullet(&item.lines[0]) {
                self.replace(end..end, &item.lines);
            } else {
                self.insert_block(end, &item.lines);
            }
        } else if item.group.is_empty() {
            self.insert_block(section.body.start, &item.lines);
        } else {
            let end = entries.last().map_or(section.body.start, |it| it.lines.end);
            let lines = [&item.group[..], &[String::new()], &item.lines].concat();
            self.insert_block(end, &lines);
        }
        true
    }

    pub(super) fn has(&self, place: &Place) -> bool {
        self.section(place).is_some()
    }

    /// If the open section has a version that this release has reached: heads it as released. Says whether
    /// that was the section which renders write to.
    pub(super) fn stamp_open(&mut self, stamp: &Stamp) -> bool {
        let reached = version::parts(stamp.version).0;
        let is_reached = |it: &Section| {
            let planned = it.version.as_deref().map(version::parts);
            planned.is_some_and(|(numbers, _)| numbers <= reached)
        };
        let sections = outline::sections(&self.lines);
        let Some(open) = sections
            .iter()
            .rfind(|it| it.is_unreleased && is_reached(it))
        else {
            return false;
        };
        let heading = self.release_heading(stamp, self.released().next().as_ref().unwrap_or(open));
        self.replace(open.heading.lines.start..open.body.start, &heading);
        sections.first().map(|it| it.heading.title_line) == Some(open.heading.title_line)
    }

    /// Adds the heading of a release, above the first that is older.
    pub(super) fn add_release(&mut self, stamp: &Stamp) {
        let numbers = version::parts(stamp.version).0;
        let is_later = |other: &String| version::parts(other).0 > numbers;
        let is_latest = !self.versions().first().is_some_and(is_later);
        let before = (self.released()).find(|it| !it.version.as_ref().is_some_and(is_later));
        let model = before.or_else(|| self.released().next());
        let Some(model) = model.or_else(|| self.section(&None)) else {
            return;
        };
        let heading = self.release_heading(stamp, &model);
        self.insert_release(stamp.version, &heading);
        let is_link = |line: &String| line.to_lowercase().starts_with("[unreleased]:");
        if let Some(at) = self.lines.iter().position(is_link).filter(|_| is_latest)
            && let Some(links) = stamp.links(self.lines[at].trim_end())
        {
            self.replace(at..at + 1, &links);
        }
        if let Some(open) = self.section(&None).filter(|_| is_latest) {
            let title = &mut self.lines[open.heading.title_line];
            *title = stamp.compared_from(title);
        }
    }

    /// Adds the heading that another version of the file has for a release.
    pub(super) fn copy_release(&mut self, place: &Place, other: &Self) {
        if let (Some(version), Some(theirs)) = (place, other.section(place)) {
            let heading = &other.lines[theirs.heading.lines.start..theirs.body.start];
            self.insert_release(version, heading);
        }
    }

    fn insert_release(&mut self, version: &str, heading: &[String]) {
        let numbers = version::parts(version).0;
        let is_older = |it: &Section| {
            let theirs = it.version.as_deref().map(version::parts);
            !it.is_unreleased && theirs.is_none_or(|(theirs, _)| theirs <= numbers)
        };
        let sections = outline::sections(&self.lines);
        let at = match (sections.iter().find(|it| is_older(it)), sections.last()) {
            (Some(older), _) => self.start_of(older),
            (None, Some(last)) => {
                let entries = outline::entries(&self.lines, last);
                entries.last().map_or(last.body.start, |it| it.lines.end)
            }
            (None, None) => self.lines.len(),
        };
        self.insert_block(at, heading);
    }

    /// The first line of a section, with any anchor above its heading.
    fn start_of(&self, section: &Section) -> usize {
        let start = section.heading.lines.start;
        let above = self.lines[..start].iter().rposition(|it| !is_blank(it));
        let is_anchor = |line: &str| line.starts_with(".. _") || line.starts_with("<a ");
        above
            .filter(|at| is_anchor(&self.lines[*at]))
            .unwrap_or(start)
    }

    fn release_heading(&self, stamp: &Stamp, model: &Section) -> Vec<String> {
        let earlier = self.lines[model.heading.title_line].trim_end();
        let title = stamp.title(earlier).filter(|_| !model.is_unreleased);
        let title = title.unwrap_or_else(|| {
            let hashes = earlier.split(|c| c != '#').next().unwrap_or_default();
            let Stamp { version, date, .. } = stamp;
            match (stamp.title(earlier), model.status) {
                (Some(title), Some(_)) => title,
                _ if earlier.contains('[') => format!("{hashes} [{version}] - {date}"),
                _ => format!("{hashes} {version} - {date}"),
            }
        });
        let mut lines = self.heading_like(model, title.trim_start());
        if let Some(at) = model.status {
            let status = stamp.dated(&self.lines[at]);
            lines.extend((at > model.heading.lines.end).then(String::new));
            lines.push(status.unwrap_or_else(|| format!("Released {}", stamp.date)));
        }
        lines
    }

    /// A title with the lines that the model's heading has above and below its own.
    fn heading_like(&self, model: &Section, title: &str) -> Vec<String> {
        let line = |at: usize| match self.lines[at].chars().next() {
            Some(mark) if at != model.heading.title_line => {
                mark.to_string().repeat(title.chars().count().max(3))
            }
            _ => title.to_owned(),
        };
        model.heading.lines.clone().map(line).collect()
    }

    /// Adds lines with a blank one before and after them.
    fn insert_block(&mut self, at: usize, block: &[impl AsRef<str>]) {
        let is_text = |line: Option<&String>| line.is_some_and(|line| !is_blank(line));
        let mut lines = Vec::from_iter(is_text(self.lines[..at].last()).then_some(""));
        lines.extend(block.iter().map(AsRef::as_ref));
        lines.extend(is_text(self.lines.get(at)).then_some(""));
        self.replace(at..at, &lines);
    }

    /// The new lines get the file's own line end.
    fn replace(&mut self, old: Range<usize>, lines: &[impl AsRef<str>]) {
        let end = self.line_end;
        if let Some(last) = self.lines[..old.start].last_mut()
            && !last.ends_with('\n')
        {
            last.push_str(end);
        }
        let line = |it: &str| it.trim_end_matches(['\r', '\n']).to_owned() + end;
        self.lines
            .splice(old, lines.iter().map(|it| line(it.as_ref())));
    }
}
