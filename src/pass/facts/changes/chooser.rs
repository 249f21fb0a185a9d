//! Reads a commit's change to the code, and the pages as that commit has them, and has `pure` choose among them.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::history::{self, Since};
use crate::graph::Mount;
use crate::host::git::{Commit, File, Objects, Oid, join};
use crate::local::{Sight, ViewCache};
use crate::pass::Result;
use crate::pure::compile::FileSlot;
use crate::pure::glob::{self, Glob};
use crate::pure::id::Digest;
use crate::pure::view::changes::{
    Change, ChangedFile, Hunk, MAX_SOURCE_BYTES, Page, Surroundings, Version, has_token, is_source,
    source_text,
};
use crate::pure::view::{self, Extension, View};
use crate::store::{Listing, Snapshot, Walks, Watched, in_parallel};

/// With more pairs of a deleted and an added file than this, only equal files count as renamed.
const MAX_PAIRS: usize = 2500;
/// The rest of the project is read in batches of so many files, so that a search can end early.
const FILES_AT_ONCE: usize = 512;

/// The pages that one commit concerns.
pub struct Choice {
    pub commit: Oid,
    pub message: String,
    /// When it was authored, in seconds since 1970.
    pub time: i64,
    /// Covers its changed lines.
    pub digest: Digest,
    pub pages: BTreeMap<String, Grounds>,
}

/// Why a commit concerns a page.
pub struct Grounds {
    pub words: Vec<String>,
    pub hunks: Vec<Arc<Hunk>>,
    /// How many more hunks there was no room for.
    pub left_out: usize,
}

/// Chooses for one contract. What it has read and chosen is kept.
pub struct Chooser {
    code: Vec<FileSlot>,
    pages: Vec<FileSlot>,
    /// The globs under which any job publishes.
    published: Vec<String>,
    /// Those, and the globs under which any job edits.
    written: Vec<String>,
    /// For the pages of each commit, which seldom differ from the last one's.
    walks: Walks,
    words: HashMap<(String, Oid), Arc<Page>>,
    extensions: HashMap<Oid, Vec<Extension>>,
    choices: HashMap<Oid, Arc<Choice>>,
}

/// One version of a changed file.
struct Side {
    file: File,
    text: String,
    sight: Option<Sight>,
}

#[derive(Default)]
struct Sides {
    old: Option<Side>,
    new: Option<Side>,
    /// In a merge, its text in the other parents.
    merged: Vec<String>,
}

impl Chooser {
    pub fn new(mount: &Mount) -> Self {
        let intent = mount.intent();
        let runtimes = || mount.graph.nodes().iter().map(|node| &node.runtime);
        let spelled_out = |glob: &String| Glob(glob).alternatives();
        Self {
            code: intent.changes.clone(),
            pages: intent
                .files
                .iter()
                .filter(|slot| slot.each)
                .cloned()
                .collect(),
            published: runtimes()
                .flat_map(|it| &it.publish)
                .flat_map(spelled_out)
                .collect(),
            written: runtimes()
                .flat_map(|it| it.writes())
                .flat_map(spelled_out)
                .collect(),
            walks: Default::default(),
            words: HashMap::default(),
            extensions: HashMap::default(),
            choices: HashMap::default(),
        }
    }

    /// Whether the need reads a path.
    fn reads(&self, path: &str) -> bool {
        let takes = |slot: &FileSlot| Watched::matches(slot, path) && is_source(path, &slot.glob);
        self.code.iter().any(takes)
            && !glob::any_matches(&self.written, path)
            && !self.pages.iter().any(|slot| Watched::matches(slot, path))
    }

    /// The files that the need reads and that differ between two trees, each with its two sides.
    fn differing(
        &self,
        store: &Snapshot,
        trees: [Option<Oid>; 2],
    ) -> Result<Vec<[Option<File>; 2]>> {
        let objects = store.objects();
        let project = &store.root.project;
        let [old, new] = trees.map(|tree| match tree {
            Some(_) if !project.is_empty() => objects.dir(tree, project),
            _ => Ok(tree),
        });
        let enter = |dir: &str| {
            // The state of another root is no code either.
            !store.root.is_state(&format!("{}/", join(project, dir)))
                && !dir.ends_with("state/world-model")
        };
        let mut found = Vec::new();
        objects.compare("", old?, new?, &enter, &mut |path, old, new| {
            if self.reads(&path) {
                let path = || path.clone();
                let sides = [old, new].map(|side| side.filter(|entry| entry.is_file()));
                found.push(sides.map(|side| {
                    side.map(|entry| File {
                        path: path(),
                        entry,
                    })
                }));
            }
        })?;
        Ok(found)
    }

    /// All the code in a tree.
    pub fn listing(&self, store: &Snapshot, tree: Oid) -> Result<Listing> {
        let all = self.differing(store, [None, Some(tree)])?;
        let mut files: Vec<_> = all.into_iter().filter_map(|[_, file]| file).collect();
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Listing::new(
            FileSlot::changes_slot(&self.code),
            files,
            Vec::new(),
        ))
    }

    /// It depends on nothing but the commit and the contracts, so that it is the same whenever a pass runs.
    pub fn choose(
        &mut self,
        store: &Snapshot,
        views: &mut ViewCache,
        id: Oid,
    ) -> Result<Arc<Choice>> {
        if let Some(known) = self.choices.get(&id) {
            return Ok(known.clone());
        }
        let commit = store.objects().commit(id)?;
        let sides = self.changed(store, views, &commit)?;
        let files: Vec<_> = sides.iter().map(Sides::as_changed).collect();
        let change = Change::of(commit.message.lines().next().unwrap_or_default(), &files);
        let mut pages = BTreeMap::new();
        if !change.hunks.is_empty() {
            let members = self.members(store, commit.tree)?;
            let words = self.words(store, &members)?;
            let words: Vec<_> = words.iter().map(Arc::as_ref).collect();
            let around = self.surroundings(store, commit.tree, &change, &words)?;
            let mut hunks = HashMap::default();
            for concern in change.choose(&words, &around) {
                let shared = |at: usize| {
                    Arc::clone(
                        hunks
                            .entry(at)
                            .or_insert_with(|| Arc::new(change.hunks[at].clone())),
                    )
                };
                let grounds = Grounds {
                    words: concern.words,
                    hunks: concern.hunks.into_iter().map(shared).collect(),
                    left_out: concern.left_out,
                };
                pages.insert(members[concern.page].path.clone(), grounds);
            }
        }
        let choice = Arc::new(Choice {
            commit: id,
            message: commit.message,
            time: commit.time,
            digest: change.digest(),
            pages,
        });
        self.choices.insert(id, choice.clone());
        Ok(choice)
    }

    /// The pages that a step along first parents wakes, each with about as many bytes as its render is sent.
    pub fn sent_between(
        &mut self,
        store: &Snapshot,
        views: &mut ViewCache,
        old: Oid,
        new: Oid,
    ) -> Result<BTreeMap<String, u64>> {
        let objects = store.objects();
        let commit = objects.commit(new)?;
        let commits = match commit.parents.len() {
            1 => vec![new],
            _ => match history::since(store, &[old], new)? {
                Since::Found(stretch) => stretch.commits,
                Since::Shallow | Since::Lost => Vec::new(),
            },
        };
        let mut sent = BTreeMap::new();
        for id in commits {
            for (page, grounds) in &self.choose(store, views, id)?.pages {
                let entry = objects.entry(commit.tree, &join(&store.root.project, page))?;
                let size = entry.map(|it| objects.size(it.id)).transpose()?;
                let hunks: usize = grounds.hunks.iter().map(|hunk| hunk.diff.len()).sum();
                *sent.entry(page.clone()).or_insert(size.unwrap_or_default()) += hunks as u64;
            }
        }
        Ok(sent)
    }

    /// A merge's own change is in the files that differ from every parent's.
    fn changed(
        &self,
        store: &Snapshot,
        views: &mut ViewCache,
        commit: &Commit,
    ) -> Result<Vec<Sides>> {
        let objects = store.objects();
        let parents = commit
            .parents
            .iter()
            .map(|id| Ok(objects.commit(*id)?.tree));
        let parents = parents.collect::<Result<Vec<_>>>()?;
        let mut pairs = self.differing(store, [parents.first().copied(), Some(commit.tree)])?;
        let path_of = |pair: &[Option<File>; 2]| Some(pair.iter().flatten().next()?.path.clone());
        let mut merged = HashMap::<_, Vec<_>>::default();
        for other in parents.iter().skip(1) {
            let theirs = self.differing(store, [Some(*other), Some(commit.tree)])?;
            let theirs: HashMap<_, _> = theirs.iter().map(|it| (path_of(it), &it[0])).collect();
            pairs.retain(|pair| theirs.contains_key(&path_of(pair)));
            for path in pairs.iter().map(path_of) {
                let text = theirs[&path]
                    .as_ref()
                    .map(|it| read(objects, it))
                    .transpose()?;
                merged
                    .entry(path)
                    .or_default()
                    .push(text.flatten().unwrap_or_default());
            }
        }
        objects.prefetch(pairs.iter().flatten().flatten().map(|file| file.entry.id))?;
        let mut changed = Vec::new();
        for pair in pairs {
            let merged = merged.remove(&path_of(&pair)).unwrap_or_default();
            let count = pair.iter().flatten().count();
            let [old, new] = pair.map(|file| file.map_or(Ok(None), |it| Side::read(objects, it)));
            let (old, new) = (old?, new?);
            if count > 0 && old.iter().chain(&new).count() == count {
                changed.push(Sides { old, new, merged });
            }
        }
        let mut changed = with_renames(changed);
        let sides = changed.iter_mut().flat_map(|it| [&mut it.old, &mut it.new]);
        let sides = sides
            .flatten()
            .filter(|it| View::Api.format(&it.file.path).is_some());
        let sides: Vec<_> = sides.collect();
        let files: Vec<_> = sides.iter().map(|side| side.file.clone()).collect();
        for (side, sight) in sides.into_iter().zip(views.of(store, &View::Api, &files)?) {
            side.sight = Some(sight);
        }
        Ok(changed)
    }

    fn members(&mut self, store: &Snapshot, tree: Oid) -> Result<Vec<File>> {
        let mut watched = Watched::new(store.repo, store.root, tree);
        watched.walks = std::mem::take(&mut self.walks);
        let mut members = Vec::new();
        for slot in &self.pages {
            members.extend_from_slice(&watched.list(slot)?.files);
        }
        self.walks = watched.walks;
        members.retain(|page| !glob::any_matches(&self.published, &page.path));
        members.sort_by(|a, b| a.path.cmp(&b.path));
        members.dedup();
        Ok(members)
    }

    pub fn words(&mut self, store: &Snapshot, pages: &[File]) -> Result<Vec<Arc<Page>>> {
        let name = |page: &File| (page.path.clone(), page.entry.id);
        let unread: Vec<_> = pages
            .iter()
            .filter(|it| !self.words.contains_key(&name(it)))
            .collect();
        store
            .objects()
            .prefetch(unread.iter().map(|page| page.entry.id))?;
        let read = in_parallel(store.objects(), &unread, |objects, page| -> Result<_> {
            let bytes = objects.read(page.entry.id)?;
            Ok(Arc::new(Page::of(
                &page.path,
                &bytes[..bytes.len().min(view::MAX_BYTES)],
            )))
        })?;
        self.words.extend(unread.into_iter().map(name).zip(read));
        Ok(pages
            .iter()
            .map(|page| self.words[&name(page)].clone())
            .collect())
    }

    /// Reads the rest of the code, as far as the change calls for that.
    fn surroundings(
        &mut self,
        store: &Snapshot,
        tree: Oid,
        change: &Change,
        pages: &[&Page],
    ) -> Result<Surroundings> {
        let mut around = Surroundings::default();
        let mut lost = change.lost_tokens(pages);
        let may_inherit =
            change.has_members() && change.hunks.iter().any(|it| has_classes(&it.path));
        if lost.is_empty() && !may_inherit {
            return Ok(around);
        }
        let has_heirs = |file: &File| may_inherit && has_classes(&file.path);
        let objects = store.objects();
        let files = self.listing(store, tree)?.files;
        for batch in files.chunks(FILES_AT_ONCE) {
            let is_unread =
                |it: &File| has_heirs(it) && !self.extensions.contains_key(&it.entry.id);
            let batch: Vec<_> = batch
                .iter()
                .filter(|it| !lost.is_empty() || is_unread(it))
                .collect();
            objects.prefetch(batch.iter().map(|file| file.entry.id))?;
            let found = in_parallel(objects, &batch, |objects, file| -> Result<_> {
                let text = read(objects, file)?.unwrap_or_default();
                let kept = lost.iter().filter(|token| has_token(&text, token));
                let kept: Vec<_> = kept.map(|token| (*token).to_owned()).collect();
                Ok((kept, is_unread(file).then(|| view::extensions(&text))))
            })?;
            for (file, (kept, extensions)) in batch.into_iter().zip(found) {
                around.still_there.extend(kept);
                self.extensions
                    .extend(extensions.map(|it| (file.entry.id, it)));
            }
            lost.retain(|token| !around.still_there.contains(*token));
        }
        let heirs = files.iter().filter(|file| has_heirs(file));
        let known = heirs.filter_map(|file| self.extensions.get(&file.entry.id));
        around.extensions = known.flatten().cloned().collect();
        around.extensions.sort();
        Ok(around)
    }
}

fn has_classes(path: &str) -> bool {
    !matches!(View::Api.format(path), None | Some("rust" | "go"))
}

/// `None` for a file that is too large, binary or generated.
pub(super) fn read(objects: &Objects, file: &File) -> Result<Option<String>> {
    if objects.size(file.entry.id)? > MAX_SOURCE_BYTES {
        return Ok(None);
    }
    Ok(source_text(&objects.read(file.entry.id)?))
}

impl Side {
    fn read(objects: &Objects, file: File) -> Result<Option<Self>> {
        let sight = None;
        Ok(read(objects, &file)?.map(|text| Self { file, text, sight }))
    }

    fn as_version(&self) -> Version<'_> {
        Version {
            path: &self.file.path,
            text: &self.text,
            api: self.sight.as_ref().and_then(|sight| sight.seen()),
        }
    }

    /// Whether at least half of the longer file's lines are in both, which git too takes for a rename.
    fn is_like(&self, other: &Self) -> bool {
        let [own, other] = [self, other].map(|it| it.text.lines().collect::<HashSet<_>>());
        own.intersection(&other).count() * 2 >= own.len().max(other.len())
    }
}

impl Sides {
    fn as_changed(&self) -> ChangedFile<'_> {
        ChangedFile {
            old: self.old.as_ref().map(Side::as_version),
            new: self.new.as_ref().map(Side::as_version),
            merged: self.merged.iter().map(String::as_str).collect(),
        }
    }
}

/// Pairs deleted files with added ones, so that the lines which only moved are no change.
fn with_renames(files: Vec<Sides>) -> Vec<Sides> {
    let (deleted, mut files): (Vec<_>, Vec<_>) = files.into_iter().partition(|it| it.new.is_none());
    let added: Vec<_> = (0..files.len())
        .filter(|at| files[*at].old.is_none())
        .collect();
    let may_compare = deleted.len() * added.len() <= MAX_PAIRS;
    let blob = |side: &Option<Side>| side.as_ref().map(|it| it.file.entry.id);
    let by_blob: HashMap<_, _> = added
        .iter()
        .map(|at| (blob(&files[*at].new), *at))
        .collect();
    for gone in deleted {
        let is_free = |at: &&usize| files[**at].old.is_none();
        let is_like = |at: &&usize| {
            let pair = gone.old.as_ref().zip(files[**at].new.as_ref());
            may_compare && pair.is_some_and(|(old, new)| old.is_like(new))
        };
        let same = by_blob.get(&blob(&gone.old)).filter(is_free);
        match same.or_else(|| added.iter().filter(is_free).find(is_like)) {
            Some(&at) => files[at].old = gone.old,
            None => files.push(gone),
        }
    }
    files
}
