//! Which version of its source each block of an adopted page translates.

use foldhash::{HashMap, HashSet};

use super::memory::{Edit, Entry, Memory};
use super::page::{Key, Page};

/// Lines up a page that people wrote, going back through the commits that changed it.
pub struct Dating<'a> {
    source: &'a Page,
    page: &'a Page,
    /// The page's blocks for which no commit has been found yet.
    undated: HashSet<Key>,
    /// Of each version of the source that a block was written beside, the keys.
    sources: Vec<HashSet<Key>>,
    /// For each block, the place of that version, and what the block and its twins stood for in it.
    dated: HashMap<Key, (usize, Vec<Entry>)>,
}

impl<'a> Dating<'a> {
    /// Both are today's.
    pub fn new(source: &'a Page, page: &'a Page) -> Self {
        Self {
            source,
            page,
            undated: words(page),
            sources: Vec::new(),
            dated: HashMap::default(),
        }
    }

    pub fn is_done(&self) -> bool {
        self.undated.is_empty()
    }

    /// Takes in a commit that changed the page, newest first. It is given the source, and the page before and after.
    pub fn take(&mut self, source: &Page, before: &Page, after: &Page) {
        let had = words(before);
        let mut written = words(after);
        written.retain(|key| !had.contains(key) && self.undated.remove(key));
        // With no source at that path, as before a rename, the commit tells nothing.
        if written.is_empty() || source.blocks() == 0 || source.text == self.source.text {
            return;
        }
        let mut then = Memory::default();
        then.accept(source, after);
        let mut entries: HashMap<_, Vec<_>> = HashMap::default();
        for entry in then
            .pieces
            .into_iter()
            .filter(|entry| entry.source.is_some())
        {
            entries.entry(entry.page).or_default().push(entry);
        }
        for piece in &after.pieces {
            let key = after.format.words_key(piece.key, &piece.text);
            if written.remove(&key) {
                self.dated.insert(
                    key,
                    (
                        self.sources.len(),
                        entries.remove(&Some(piece.key)).unwrap_or_default(),
                    ),
                );
            }
        }
        self.sources.push(source.key_set());
    }

    /// In a memory that has just accepted today's source, gives each block the source that it was written beside.
    /// `before` is the memory as it was. Returns the lines of the source that are newer than their translations.
    pub fn correct(&self, memory: &mut Memory, before: &Memory) -> Vec<usize> {
        let format = self.page.format;
        let recorded = HashSet::from_iter(before.pieces.iter().filter_map(|entry| entry.source));
        let mut shown: HashMap<_, Vec<_>> = HashMap::default();
        for piece in &self.page.pieces {
            shown.entry(Some(piece.key)).or_default().push(piece);
        }
        let mut newer = HashSet::default();
        for entry in &mut memory.pieces {
            let is_recorded = entry
                .source
                .map_or(!recorded.is_empty(), |key| recorded.contains(&key));
            let Some(twins) = shown.get(&entry.page).filter(|_| !is_recorded) else {
                continue;
            };
            let piece = twins[0];
            let Some((version, then)) = self.dated.get(&format.words_key(piece.key, &piece.text))
            else {
                continue;
            };
            let is_newer = entry
                .source
                .is_some_and(|key| !self.sources[*version].contains(&key));
            newer.extend(entry.source.filter(|_| is_newer));
            // A twin that the source has lost is no addition of the translator's, unless they made more twins than it had.
            let is_left_over = entry.source.is_none() && twins.len() <= then.len();
            match then.first() {
                Some(then) if is_newer || is_left_over || twins.len() == 1 => {
                    entry.replace(then.clone().showing(piece))
                }
                // A translator's note stands where the source has since gained a block.
                None if is_newer => entry.replace(Entry::of_page(piece, Edit::Added)),
                _ => {}
            }
        }
        let numbered = self.source.pieces.iter().zip(self.source.line_numbers());
        numbered
            .filter(|(piece, _)| piece.is_block && newer.contains(&piece.key))
            .map(|(_, line)| line)
            .collect()
    }
}

/// The keys of a page's pieces. A commit that only mends links has translated nothing.
fn words(page: &Page) -> HashSet<Key> {
    page.pieces
        .iter()
        .map(|piece| page.format.words_key(piece.key, &piece.text))
        .collect()
}
