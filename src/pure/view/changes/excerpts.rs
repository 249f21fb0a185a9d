//! What a page is checked against in files that have no grammar: the lines around the names that it gives as code.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::words::{self, Page};
use crate::pure::text;

/// A name that stands on more lines says too little about any of them.
const MAX_PLACES: usize = 12;
const LINES_ABOVE: usize = 2;
const LINES_BELOW: usize = 6;
const MAX_BYTES: usize = 16 << 10;
const MAX_LINE_CHARS: usize = 200;
const GAP: &str = "[…]\n";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    file: usize,
    line: usize,
}

/// An index of some files by their names.
#[derive(Default)]
pub struct Excerpts {
    /// Each path, and the file's lines.
    files: Vec<(String, Vec<String>)>,
    places: HashMap<String, Vec<Place>>,
}

impl Excerpts {
    pub fn add(&mut self, path: &str, text: &str) {
        let file = self.files.len();
        let name = path.rsplit('/').next().unwrap_or(path);
        for (line, text) in text.lines().enumerate().chain([(0, name)]) {
            for token in words::tokens(text) {
                let places = self.places.entry(words::key(token)).or_default();
                if places.len() <= MAX_PLACES {
                    places.push(Place { file, line });
                }
            }
        }
        let lines = text
            .lines()
            .map(|line| text::cut(line, MAX_LINE_CHARS).into_owned());
        self.files.push((path.to_owned(), lines.collect()));
    }

    /// By path. The lines with the rarest names are taken first.
    pub fn for_page(&self, page: &Page) -> BTreeMap<&str, String> {
        let mut scores = BTreeMap::<Place, usize>::new();
        let names = page.names.iter().filter(|it| !words::terms(it).is_empty());
        for places in names.filter_map(|name| self.places.get(name)) {
            for place in places.iter().filter(|_| places.len() <= MAX_PLACES) {
                *scores.entry(*place).or_default() += 1000 / places.len();
            }
        }
        let mut ranked = Vec::from_iter(scores);
        ranked.sort_by_key(|(_, score)| Reverse(*score));
        let mut taken = BTreeSet::new();
        let mut bytes = 0;
        for (Place { file, line }, _) in ranked {
            let lines = &self.files[file].1;
            let near = lines.iter().enumerate().take(line + LINES_BELOW + 1);
            for (line, text) in near.skip(line.saturating_sub(LINES_ABOVE)) {
                if taken.insert(Place { file, line }) {
                    bytes += text.len() + 1;
                }
            }
            if bytes > MAX_BYTES {
                break;
            }
        }
        let mut excerpts = BTreeMap::<&str, String>::new();
        for &Place { file, line } in &taken {
            let (path, lines) = &self.files[file];
            let is_left_out = |line| line < lines.len() && !taken.contains(&Place { file, line });
            let text = excerpts.entry(path).or_default();
            if text.is_empty() && line > 0 {
                *text += GAP;
            }
            text.extend([lines[line].as_str(), "\n"]);
            if is_left_out(line + 1) {
                *text += GAP;
            }
        }
        excerpts
    }
}
