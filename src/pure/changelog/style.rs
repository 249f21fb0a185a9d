//! Writes the heading of a new release as the changelog wrote the one before.

use std::sync::LazyLock;

use jiff::civil::Date;
use regex::{Captures, Regex};

use super::version::{self, pattern};

const MONTH: &str = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*";

static DATE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"(?x) [0-9]{{4}} (?<mark>[-/]) [0-9]{{1,2}} [-/] [0-9]{{1,2}}
        | (?<dotted> [0-9]{{2}} \. [0-9]{{2}} \. [0-9]{{4}} )
        | (?<words> (?: [0-9]{{1,2}} (?:st|nd|rd|th)? \s (?:of\s)? )? {MONTH} \.? ,? \s (?: [0-9]{{1,2}} (?:st|nd|rd|th)? ,? \s )? [0-9]{{4}} )"
    ))
});
static PART_OF_DATE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        "(?<year>[0-9]{{4}})|(?<day>[0-9]{{1,2}})(?<ordinal>st|nd|rd|th)?|(?<month>{MONTH})"
    ))
});
static COMPARISON: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?<from>[^/\s]+?)(?<dots>\.\.\.?)(?<to>[^/\s)>]+)"));
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| pattern(r"https?://[^\s)>]+"));
/// A release's name between its version and its date, with the mark before it.
static NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"( [-–—])? (["“'][^"”']+["”']|\([^()]*\)|\p{L}[\p{L} ]*\b)"#));

/// What a new release's lines must say.
#[derive(Clone, Copy)]
pub struct Stamp<'a> {
    pub tag: &'a str,
    pub version: &'a str,
    pub date: Date,
}

impl Stamp<'_> {
    /// The title line of an earlier release, made over for this one. Words after its version and date, such as its name, go.
    pub fn title(&self, earlier: &str) -> Option<String> {
        let old = version::find(earlier)?;
        let address = ADDRESS.find_at(earlier, old.end());
        let date = DATE.find_at(earlier, old.end());
        let ends = [address, date].into_iter().flatten().map(|it| it.end());
        let end = ends.fold(old.end(), usize::max);
        let rest = earlier[end..].trim_start_matches([']', ')', '*', '_', '`', '>', ':']);
        let mut kept = earlier[old.end()..earlier.len() - rest.len()].to_owned();
        if let Some(date) = date
            && let Some(name) = NAME.find(&earlier[old.end()..date.start()])
            && !["release", "http"]
                .iter()
                .any(|it| name.as_str().to_lowercase().contains(it))
            && name.as_str() != " on"
        {
            kept.replace_range(name.range(), "");
        }
        let kept = ADDRESS.replace(&kept, |it: &Captures| self.address(&it[0], old.as_str()));
        let title = format!("{}{}{kept}", &earlier[..old.start()], self.version);
        Some(self.dated(&title).unwrap_or(title))
    }

    /// The line with this release's date in place of the one that it has.
    pub fn dated(&self, line: &str) -> Option<String> {
        let found = DATE.captures(line)?;
        let date = match found.name("mark") {
            Some(mark) => self.date.to_string().replace('-', mark.as_str()),
            None if found.name("dotted").is_some() => self.date.strftime("%d.%m.%Y").to_string(),
            None => PART_OF_DATE
                .replace_all(&found[0], |part: &Captures| self.part_of_date(part))
                .into_owned(),
        };
        Some(line.replacen(&found[0], &date, 1))
    }

    fn part_of_date(&self, part: &Captures) -> String {
        let day = self.date.day();
        if let Some(month) = part.name("month") {
            let is_short = month.len() == 3 && month.as_str() != "May";
            let form = if is_short { "%b" } else { "%B" };
            self.date.strftime(form).to_string()
        } else if part.name("year").is_some() {
            self.date.year().to_string()
        } else if part.name("ordinal").is_some() {
            let ending = match day {
                1 | 21 | 31 => "st",
                2 | 22 => "nd",
                3 | 23 => "rd",
                _ => "th",
            };
            format!("{day}{ending}")
        } else if part[0].starts_with('0') {
            format!("{day:02}")
        } else {
            day.to_string()
        }
    }

    /// The address of an earlier release, or of its comparison with the one before, made over for this one.
    pub fn address(&self, earlier: &str, version: &str) -> String {
        match COMPARISON.captures(earlier) {
            Some(it) => earlier.replace(&it[0], &[&it["to"], &it["dots"], self.tag].concat()),
            None => earlier.replace(version, self.version),
        }
    }

    /// The line with the comparison that it links to, if any, starting from this release.
    pub fn compared_from(&self, line: &str) -> String {
        let from_here = |it: &Captures| [self.tag, &it["dots"], &it["to"]].concat();
        let address = |it: &Captures| COMPARISON.replace(&it[0], from_here).into_owned();
        ADDRESS.replace(line, address).into_owned()
    }

    /// For the line `[Unreleased]: …/v1.0...HEAD`: the line that replaces it, and this release's own.
    pub fn links(&self, line: &str) -> Option<[String; 2]> {
        let (_, address) = line.split_once("]:")?;
        let it = COMPARISON.captures(address)?;
        let own = address.replace(&it[0], &[&it["from"], &it["dots"], self.tag].concat());
        Some([
            self.compared_from(line),
            format!("[{}]:{own}", self.version),
        ])
    }
}
