//! What views have made of blobs, kept so that no blob is parsed twice.

use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::{Cache, Result};
use crate::host::git::{File, Oid};
use crate::pure::blocks::Glossary;
use crate::pure::id::Digest;
use crate::pure::view::{self, Doubt, Mentions, Seen, View};
use crate::store::{Snapshot, in_parallel};

/// So many entries are kept beyond three times those in use, since a diff needs the old side of a change.
const SPARE: usize = 500;

pub type Sight = Arc<Sighting>;

/// What a view made of one blob. Its parts stay encoded until they are asked for, since a token seldom needs them.
#[derive(Serialize, Deserialize)]
pub struct Sighting {
    /// The hash of all that counts, and the number of parts.
    pub summary: Result<(Digest, usize), Doubt>,
    #[serde(with = "bytes")]
    encoded: Vec<u8>,
    #[serde(skip)]
    decoded: OnceLock<Option<Seen>>,
}

impl Sighting {
    fn of(seen: Result<Seen, Doubt>) -> Sight {
        let encoded = seen
            .as_ref()
            .ok()
            .and_then(|seen| postcard::to_stdvec(seen).ok())
            .unwrap_or_default();
        Arc::new(Self {
            summary: seen.map(|seen| (seen.digest, seen.parts.len())),
            encoded,
            decoded: OnceLock::new(),
        })
    }

    /// `None` if the file counts by its bytes.
    pub fn seen(&self) -> Option<&Seen> {
        self.decoded
            .get_or_init(|| postcard::from_bytes(&self.encoded).ok())
            .as_ref()
    }
}

/// Reads and writes bytes in one piece, and not as a list of numbers.
mod bytes {
    pub fn serialize<S: serde::Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(bytes)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
        <&[u8] as serde::Deserialize>::deserialize(from).map(<[u8]>::to_vec)
    }
}

/// A view, and the format that it takes a file to be in.
type Kind = (String, Option<String>);

#[derive(Default, Serialize, Deserialize)]
struct Known {
    rules: u32,
    view_cache: HashMap<Kind, HashMap<Oid, Sight>>,
    mentions: HashMap<(Kind, Oid), Arc<Mentions>>,
    /// By the glossaries that they are from, the terms that pages hold.
    terms: HashMap<Vec<Oid>, HashMap<Oid, Arc<Mentions>>>,
}

#[derive(Default)]
pub struct ViewCache {
    /// Read when first needed.
    known: Option<Known>,
    used: HashSet<Oid>,
    /// How many entries the cache lacks.
    unsaved: usize,
    glossaries: HashMap<Vec<Oid>, Glossary>,
}

fn kind(view: &View, file: &File) -> Kind {
    (view.to_string(), view.format(&file.path).map(str::to_owned))
}

impl Known {
    fn get(&self, view: &View, file: &File) -> Option<Sight> {
        self.view_cache
            .get(&kind(view, file))?
            .get(&file.entry.id)
            .cloned()
    }

    fn len(&self) -> usize {
        let sights: usize = self.view_cache.values().map(HashMap::len).sum();
        sights + self.mentions.len() + self.terms.values().map(HashMap::len).sum::<usize>()
    }
}

impl ViewCache {
    fn known(&mut self, store: &Snapshot) -> &mut Known {
        self.known.get_or_insert_with(|| {
            let saved = Cache::of(store.repo, store.root).load::<Known>("views");
            saved
                .filter(|known| known.rules == view::RULES)
                .unwrap_or(Known {
                    rules: view::RULES,
                    ..Known::default()
                })
        })
    }

    /// One for each file, in order.
    pub fn of(&mut self, store: &Snapshot, view: &View, files: &[File]) -> Result<Vec<Sight>> {
        self.used.extend(files.iter().map(|file| file.entry.id));
        let known = self.known(store);
        let cached: Vec<_> = files.iter().map(|file| known.get(view, file)).collect();
        let unknown: Vec<_> = files
            .iter()
            .zip(&cached)
            .filter(|(_, sight)| sight.is_none())
            .map(|(file, _)| file)
            .collect();
        let readable = unknown
            .iter()
            .filter(|file| view.format(&file.path).is_some());
        store
            .objects()
            .prefetch(readable.map(|file| file.entry.id))?;
        let seen = in_parallel(store.objects(), &unknown, |objects, file| -> Result<_> {
            Ok(Sighting::of(if view.format(&file.path).is_none() {
                Err(Doubt::Kind)
            } else if objects.size(file.entry.id)? > view::MAX_BYTES as u64 {
                Err(Doubt::TooLarge)
            } else {
                view.see(&file.path, &objects.read(file.entry.id)?)
            }))
        })?;
        for (file, sight) in unknown.iter().zip(&seen) {
            known
                .view_cache
                .entry(kind(view, file))
                .or_default()
                .insert(file.entry.id, sight.clone());
        }
        self.unsaved += unknown.len();
        let mut seen = seen.into_iter();
        Ok(cached
            .into_iter()
            .filter_map(|sight| sight.or_else(|| seen.next()))
            .collect())
    }

    /// Keeps what is known of these files, though this pass may not look at them.
    pub fn keep(&mut self, files: &[File]) {
        self.used.extend(files.iter().map(|file| file.entry.id));
    }

    /// For an earlier version of a file, which a shallow clone may lack.
    pub fn if_here(&mut self, store: &Snapshot, view: &View, file: &File) -> Result<Option<Sight>> {
        let objects = store.objects();
        let is_known = self.known(store).get(view, file).is_some();
        if !is_known && objects.read_if_here(file.entry.id)?.is_none() {
            return Ok(None);
        }
        Ok(self.of(store, view, std::slice::from_ref(file))?.pop())
    }

    pub fn mentions(&mut self, store: &Snapshot, page: &File) -> Result<Arc<Mentions>> {
        self.used.insert(page.entry.id);
        let key = (kind(&View::Prose, page), page.entry.id);
        if let Some(known) = self.known(store).mentions.get(&key) {
            return Ok(known.clone());
        }
        let mentions = Arc::new(Mentions::of(
            &page.path,
            &store.objects().read(page.entry.id)?,
        ));
        self.known(store).mentions.insert(key, mentions.clone());
        self.unsaved += 1;
        Ok(mentions)
    }

    /// The terms of these glossaries that a page holds. A glossary that cannot be read has none.
    pub fn terms(
        &mut self,
        store: &Snapshot,
        glossaries: &[File],
        page: &File,
    ) -> Result<Arc<Mentions>> {
        self.used.insert(page.entry.id);
        let ids = Vec::from_iter(glossaries.iter().map(|file| file.entry.id));
        if let Some(known) = self
            .known(store)
            .terms
            .get(&ids)
            .and_then(|pages| pages.get(&page.entry.id))
        {
            return Ok(known.clone());
        }
        let objects = store.objects();
        if !self.glossaries.contains_key(&ids) {
            let mut glossary = Glossary::default();
            for id in &ids {
                glossary.extend(
                    Glossary::read(&String::from_utf8_lossy(&objects.read(*id)?))
                        .unwrap_or_default(),
                );
            }
            self.glossaries.insert(ids.clone(), glossary);
        }
        let glossary = &self.glossaries[&ids];
        if glossary.is_empty() || objects.size(page.entry.id)? > view::MAX_BYTES as u64 {
            return Ok(Arc::default());
        }
        let held = Arc::new(Mentions::of_terms(
            glossary,
            &page.path,
            &objects.read(page.entry.id)?,
        ));
        self.known(store)
            .terms
            .entry(ids)
            .or_default()
            .insert(page.entry.id, held.clone());
        self.unsaved += 1;
        Ok(held)
    }

    /// `saw_all` says that every node was looked at, so that what was not used is no longer needed.
    pub fn save(&mut self, cache: &Cache, saw_all: bool) {
        let Some(known) = &mut self.known else { return };
        let is_bloated = saw_all && known.len() > self.used.len() * 3 + SPARE;
        if is_bloated {
            known
                .terms
                .retain(|ids, _| ids.iter().all(|id| self.used.contains(id)));
            for pages in known.terms.values_mut() {
                pages.retain(|blob, _| self.used.contains(blob));
            }
            known
                .view_cache
                .values_mut()
                .for_each(|view_cache| view_cache.retain(|blob, _| self.used.contains(blob)));
            known
                .mentions
                .retain(|(_, blob), _| self.used.contains(blob));
        }
        // A few stragglers parse faster than a large cache can be written.
        if is_bloated || self.unsaved * 1000 > known.len() {
            self.unsaved = 0;
            cache.save("views", known);
        }
    }
}
