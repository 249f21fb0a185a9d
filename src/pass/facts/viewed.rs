//! A file slot that has a view: its token, what changed in it, and what a render is shown.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::graph::Mount;
use crate::host::git::{File, Objects, Oid};
use crate::local::{Sight, ViewCache};
use crate::pass::Result;
use crate::pure::compile::FileSlot;
use crate::pure::id::{Digest, Token};
use crate::pure::view::{Doubt, Extension, Mentions, Package, Part, View};
use crate::pure::{edit, text};
use crate::store::{Listing, Looked, MAX_RECORDED, NodeFiles, Snapshot, in_parallel};

#[derive(Clone)]
pub struct Viewed {
    pub listing: Arc<Listing>,
    pub view: View,
    /// One for each file of the listing.
    view_cache: Arc<Vec<Sight>>,
    /// What the instance's member mentions, if the view is narrowed to that.
    page: Option<Arc<Mentions>>,
    /// The listing is an instance's own file.
    is_member: bool,
}

#[derive(Default)]
pub struct Viewer {
    pub view_cache: ViewCache,
    /// By view and glob, what all instances of a family share.
    shared: HashMap<String, (Arc<Listing>, Arc<Vec<Sight>>)>,
    /// For those of them that are narrowed to a page, which classes extend which.
    extensions: HashMap<String, Vec<Extension>>,
    /// By glob and path, what a package exports of its private files.
    exported: HashMap<String, HashMap<String, Arc<Mentions>>>,
    said: HashSet<String>,
}

impl Viewer {
    pub fn view(
        &mut self,
        store: &Snapshot,
        slot: &FileSlot,
        view: &View,
        listing: Arc<Listing>,
        page: Option<&File>,
    ) -> Result<Viewed> {
        let is_exports = *view == View::Exports;
        let view = if is_exports { &View::Api } else { view };
        let name = format!("{view}\0{}", slot.glob);
        let view_cache = match self.shared.get(&name) {
            Some((known, view_cache)) if Arc::ptr_eq(known, &listing) => view_cache.clone(),
            _ => {
                self.extensions.remove(&name);
                Arc::new(self.view_cache.of(store, view, &listing.files)?)
            }
        };
        self.shared
            .insert(name.clone(), (listing.clone(), view_cache.clone()));
        let page = match (page, listing.files.first()) {
            (Some(page), _) if *view == View::Terms => {
                Some(self.view_cache.terms(store, &listing.files, page)?)
            }
            (Some(page), _) => {
                let extensions = self.extensions.entry(name).or_insert_with(|| {
                    let seen = view_cache.iter().filter_map(|sight| sight.seen());
                    let mut all: Vec<_> = seen.flat_map(|it| it.extensions.clone()).collect();
                    all.sort();
                    all
                });
                let mentions = self.view_cache.mentions(store, page)?;
                Some(Arc::new(mentions.with_bases(extensions).into_owned()))
            }
            (None, Some(member)) if is_exports => {
                let of_glob = self.exported.get(&slot.glob);
                of_glob.and_then(|it| it.get(&member.path)).cloned()
            }
            _ => None,
        };
        Ok(Viewed {
            listing,
            view: view.clone(),
            view_cache,
            page,
            is_member: slot.each,
        })
    }

    /// The members of an `exports` need: its files, less the private ones from which nothing is exported.
    pub fn exporting(
        &mut self,
        store: &Snapshot,
        slot: &FileSlot,
        all: &Listing,
    ) -> Result<Listing> {
        let objects = store.objects();
        let entries = all
            .files
            .iter()
            .filter(|it| Package::opened_by(&it.path).is_some());
        objects.prefetch(entries.clone().map(|file| file.entry.id))?;
        let mut package = Package::default();
        for File { path, entry } in entries {
            package.add(path, &text::of_file(&objects.read(entry.id)?));
        }
        let private = all.without(&|path| !package.is_private(path)).files;
        let mut exported = HashMap::default();
        let mut hidden = HashSet::default();
        for (file, sight) in private
            .iter()
            .zip(self.view_cache.of(store, &View::Api, &private)?)
        {
            // A file that does not parse stays a member, so that a slip does not take its page away.
            match sight.seen().map(|seen| package.exported(&file.path, seen)) {
                Some(Some(names)) => drop(exported.insert(file.path.clone(), Arc::new(names))),
                Some(None) => drop(hidden.insert(file.path.as_str())),
                None => {}
            }
        }
        self.exported.insert(slot.glob.clone(), exported);
        Ok(all.without(&|path| hidden.contains(path)))
    }

    /// The slot keeps the token of the last render if today's rules see no change since. So neither a new grammar,
    /// nor a name that the node itself has added to its page, causes a render.
    pub fn token(&mut self, store: &Snapshot, mount: &Mount, viewed: &Viewed) -> Result<Token> {
        let fresh = viewed.token_of(viewed.files());
        let standing = store.standing(&mount.dir)?;
        let slot = &viewed.listing.slot;
        let key = standing
            .last_key()
            .filter(|key| key.contract == mount.intent().contract_fingerprint);
        let Some(last) = key
            .and_then(|key| key.token(slot.as_str()))
            .filter(|last| **last != fresh)
        else {
            return Ok(fresh);
        };
        // A term that has gone wakes a page only to settle a doubt, which is free.
        if viewed.view == View::Terms && store.node(&mount.dir)?.may_hold_doubt()? {
            return Ok(fresh);
        }
        // A release that had no views went by the bytes.
        if *last == viewed.listing.token {
            return Ok(last.clone());
        }
        let Some(before) = Looked::recorded(store.node(&mount.dir)?, slot, last)? else {
            return Ok(fresh);
        };
        let mut view_cache = Vec::new();
        for Looked { file, digest, .. } in &before {
            let same = viewed
                .find(&file.path)
                .filter(|(now, sight)| whole(now, sight) == *digest);
            match same {
                Some((_, sight)) => view_cache.push(sight.clone()),
                None => match self.view_cache.if_here(store, &viewed.view, file)? {
                    Some(sight) => view_cache.push(sight),
                    None => return Ok(fresh),
                },
            }
        }
        let is_same = viewed.token_of(before.iter().map(|old| &old.file).zip(&view_cache)) == fresh;
        Ok(if is_same { last.clone() } else { fresh })
    }

    /// What a person should know of the views that a render is about to be given. Each thing is said once.
    pub fn warnings(&mut self, mount: &Mount, views: &[Viewed]) -> Vec<String> {
        let node = &mount.intent().name;
        let mut warnings = Vec::new();
        for Viewed {
            listing,
            view,
            view_cache,
            is_member,
            ..
        } in views
        {
            let mut doubts = BTreeMap::<_, Vec<_>>::new();
            let mut empty = Vec::new();
            for (file, sight) in listing.files.iter().zip(view_cache.iter()) {
                match &sight.summary {
                    // A manual may have pages in any format.
                    Err(Doubt::Kind) if *is_member && *view == View::Prose => {}
                    Err(doubt) => doubts
                        .entry(doubt.to_string())
                        .or_default()
                        .push(&file.path),
                    Ok((_, 0)) if view.selects() && *view != View::Terms => empty.push(&file.path),
                    Ok(_) => {}
                }
            }
            for (doubt, paths) in doubts {
                let paths = text::list(&paths, 3);
                warnings.push(format!(
                    "{node}: `{view}` counts every byte of {paths}, which {doubt}"
                ));
            }
            // Most libraries have some file with nothing public.
            if !empty.is_empty() && (*view != View::Api || empty.len() == listing.files.len()) {
                warnings.push(format!(
                    "{node}: `{view}` selects nothing in {}",
                    text::list(&empty, 3)
                ));
            }
        }
        warnings.retain(|warning| self.said.insert(warning.clone()));
        warnings
    }
}

/// The short hash of all that the view sees in a file.
fn whole(file: &File, sight: &Sight) -> String {
    match sight.summary {
        Ok((digest, _)) => digest.short(),
        Err(_) => Digest::of(file.entry.id.to_string()).short(),
    }
}

impl Viewed {
    fn files(&self) -> impl Iterator<Item = (&File, &Sight)> {
        self.listing.files.iter().zip(self.view_cache.iter())
    }

    fn find(&self, path: &str) -> Option<(&File, &Sight)> {
        let at = self
            .listing
            .files
            .binary_search_by(|file| file.path.as_str().cmp(path))
            .ok()?;
        Some((&self.listing.files[at], self.view_cache.get(at)?))
    }

    fn token_of<'f>(&self, files: impl Iterator<Item = (&'f File, &'f Sight)>) -> Token {
        let mut lines = Vec::new();
        for (file, sight) in files {
            let path = if self.is_member { "" } else { &file.path };
            match (&sight.summary, &self.page) {
                (Err(_), _) => lines.push(format!("{} {path}\n", file.entry.id)),
                (Ok((_, 0)), None) if self.view.selects() => {}
                (Ok((digest, _)), None) => lines.push(format!("{digest} {path}\n")),
                (Ok(_), Some(_)) => {
                    lines.extend(self.parts(sight).map(|part| format!("{}\n", part.digest)))
                }
            }
        }
        lines.sort_unstable();
        Token::of(Digest::of(format!("view\n{}", lines.concat())))
    }

    /// Those of a file that count.
    fn parts<'s>(&'s self, sight: &'s Sight) -> impl Iterator<Item = &'s Part> {
        sight
            .seen()
            .into_iter()
            .flat_map(|seen| seen.parts_for(self.page.as_deref()))
    }

    /// Lists the parts only of the files that `wants_parts` takes.
    fn looked(&self, wants_parts: impl Fn(&File) -> bool) -> Vec<Looked> {
        let look = |(file, sight): (&File, &Sight)| {
            let parts = wants_parts(file)
                .then(|| self.parts(sight))
                .into_iter()
                .flatten();
            let parts = parts
                .map(|part| (part.digest.short(), part.name.clone()))
                .collect();
            Looked {
                file: file.clone(),
                digest: whole(file, sight),
                parts,
            }
        };
        self.files().map(look).collect()
    }

    /// Its section of `watched.txt`.
    pub fn record(&self, token: &Token) -> Option<String> {
        let parts: usize = self
            .view_cache
            .iter()
            .flat_map(|sight| &sight.summary)
            .map(|(_, parts)| parts)
            .sum();
        let has_room = self.page.is_some() || parts <= MAX_RECORDED;
        (self.view_cache.len() <= MAX_RECORDED)
            .then(|| Looked::record(&self.listing.slot, token, &self.looked(|_| has_room)))
    }

    /// The files whose view differs from what it was under the token `from`, if the node recorded that.
    pub fn changes(
        &self,
        node: NodeFiles,
        from: Option<&Token>,
    ) -> Result<Option<Vec<FileChange>>> {
        let before = match from {
            Some(token) => Looked::recorded(node, &self.listing.slot, token)?,
            None => Some(Vec::new()),
        };
        let Some(before) = before else {
            return Ok(None);
        };
        let blobs: HashSet<_> = before
            .iter()
            .map(|it| (&it.file.path, it.file.entry.id))
            .collect();
        let now = self
            .looked(|file| self.page.is_some() || !blobs.contains(&(&file.path, file.entry.id)));
        let mut sides = BTreeMap::<&str, [Option<&Looked>; 2]>::new();
        for (side, files) in [&before, &now].into_iter().enumerate() {
            files
                .iter()
                .for_each(|it| sides.entry(&it.file.path).or_default()[side] = Some(it));
        }
        fn digests<'l>(files: impl IntoIterator<Item = &'l Looked>) -> HashSet<&'l str> {
            files
                .into_iter()
                .flat_map(|it| &it.parts)
                .map(|(digest, _)| digest.as_str())
                .collect()
        }
        // To a page it does not matter which file a declaration is in.
        let stayed = if self.page.is_some() {
            &digests(&before) & &digests(&now)
        } else {
            HashSet::default()
        };
        // What is gone may have been renamed in a file that is new.
        let left: HashSet<_> = now
            .iter()
            .flat_map(|it| &it.parts)
            .map(|(_, name)| name)
            .collect();
        let has_loss = self.page.is_some()
            && before
                .iter()
                .flat_map(|it| &it.parts)
                .any(|(_, name)| !left.contains(name));
        let mut changes = Vec::new();
        for (path, [old, new]) in sides {
            if old.zip(new).is_some_and(|(old, new)| {
                old.digest == new.digest || old.file.entry.id == new.file.entry.id
            }) {
                continue;
            }
            let same = &digests(old) & &digests(new);
            let parts = old.into_iter().chain(new).flat_map(|it| &it.parts);
            let differing = parts
                .filter(|(digest, _)| !same.contains(&**digest) && !stayed.contains(&**digest));
            let mut names: BTreeSet<_> = differing.map(|(_, name)| name.clone()).collect();
            let is_in_doubt =
                |it: &Looked| it.digest == Digest::of(it.file.entry.id.to_string()).short();
            let has_doubt = old.into_iter().chain(new).any(is_in_doubt);
            let needs_a_name =
                self.page.is_some() || (self.view.selects() && old.zip(new).is_none());
            let may_hold_the_lost = has_loss && old.is_none();
            if names.is_empty() && needs_a_name && !has_doubt && !may_hold_the_lost {
                continue;
            }
            // A file that is new, or that counts by its bytes, is named only as a whole.
            let is_whole = has_doubt || from.is_none() || (old.is_none() && self.page.is_none());
            names.retain(|name| !name.is_empty() && !is_whole);
            let id = |side: Option<&Looked>| side.map(|it| it.file.entry.id);
            changes.push(FileChange {
                path: path.to_owned(),
                old: id(old),
                new: id(new),
                names: Vec::from_iter(names),
                may_hold_the_lost,
            });
        }
        Ok(Some(changes))
    }

    /// The file and name of each function in the view.
    pub fn functions(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files().flat_map(|(file, sight)| {
            self.parts(sight)
                .filter(|part| part.is_function)
                .map(|part| (file.path.as_str(), part.name.as_str()))
        })
    }

    fn selects(&self) -> bool {
        self.view.selects() || self.page.is_some()
    }

    /// What a render gets in place of a file of the listing, unless that is the file itself.
    pub fn selection(&self, objects: &Objects, path: &str) -> Result<Option<String>> {
        let page = self.page.as_deref();
        let Some((file, sight)) = self.find(path).filter(|_| self.selects()) else {
            return Ok(None);
        };
        let Some(seen) = sight.seen() else {
            return Ok(None);
        };
        if page.is_some() && seen.parts_for(page).next().is_none() {
            return Ok(Some(String::new()));
        }
        Ok(Some(seen.text(&objects.read(file.entry.id)?, page)))
    }

    /// How the view of a file changed. If a declaration that the page names is gone, the diff is not narrowed, so
    /// that the render can see what became of it.
    pub fn diff(&self, objects: &Objects, change: &FileChange) -> Result<Option<String>> {
        let FileChange { path, old, .. } = change;
        if change.may_hold_the_lost
            && let Some((file, Some(seen))) =
                self.find(path).map(|(file, sight)| (file, sight.seen()))
        {
            return Ok(edit::unified(
                b"",
                seen.text(&objects.read(file.entry.id)?, None).as_bytes(),
            ));
        }
        let Some(old) = old
            .map(|id| objects.read_if_here(id))
            .transpose()?
            .flatten()
        else {
            return Ok(None);
        };
        let now = self.find(path);
        let new = now
            .map(|(file, _)| objects.read(file.entry.id))
            .transpose()?
            .unwrap_or_default();
        let sight = now.map(|(_, sight)| sight.seen().ok_or(()));
        let before = if self.selects() {
            self.view.see(path, &old).ok()
        } else {
            None
        };
        let (Some(before), Ok(after)) = (before, sight.transpose()) else {
            return Ok(now.and_then(|_| edit::unified(&old, &new)));
        };
        let page = self.page.as_deref();
        let left: HashSet<_> = after
            .iter()
            .flat_map(|seen| &seen.parts)
            .map(|part| &part.name)
            .collect();
        let page = if before.parts_for(page).all(|part| left.contains(&part.name)) {
            page
        } else {
            None
        };
        if page.is_none() && self.view == View::Code {
            return Ok(edit::unified(&old, &new));
        }
        let after = after.map(|seen| seen.text(&new, page)).unwrap_or_default();
        Ok(edit::unified(
            before.text(&old, page).as_bytes(),
            after.as_bytes(),
        ))
    }
}

/// What a render gets in place of the watched files that it does not get whole, by path. `None` leaves a file out.
pub type Selections = HashMap<String, Option<String>>;

/// A file that several needs read is whole if any of them has it so, and else holds what each selects.
pub fn selections(
    listings: &[Arc<Listing>],
    views: &[Viewed],
    objects: &Objects,
) -> Result<Selections> {
    let mut selections = Selections::default();
    if !views.iter().any(Viewed::selects) {
        return Ok(selections);
    }
    let mut whole = HashSet::default();
    for listing in listings {
        let viewed = views
            .iter()
            .find(|viewed| viewed.listing.slot == listing.slot);
        let Some(viewed) = viewed else {
            whole.extend(listing.files.iter().map(|file| &file.path));
            continue;
        };
        let texts = in_parallel(objects, &listing.files, |objects, file| {
            viewed.selection(objects, &file.path)
        })?;
        for (File { path, .. }, text) in listing.files.iter().zip(texts) {
            let Some(text) = text else {
                whole.insert(path);
                continue;
            };
            let so_far = selections.entry(path.clone()).or_default();
            if !text.is_empty() || viewed.page.is_none() || listing.only_file().is_some() {
                *so_far = Some(joined(so_far.take(), text, &viewed.view));
            }
        }
    }
    selections.retain(|path, _| !whole.contains(path));
    Ok(selections)
}

fn joined(first: Option<String>, second: String, view: &View) -> String {
    let Some(first) = first else { return second };
    let items =
        |text: &str| serde_json::from_str::<Vec<serde_json::Value>>(text).unwrap_or_default();
    match view {
        View::Data(_) => {
            let both = [items(&first), items(&second)].concat();
            String::from_utf8_lossy(&crate::pure::truth::json::pretty(&both)).into_owned()
        }
        _ if first.contains(&second) => first,
        _ => format!("{first}\n{second}"),
    }
}

pub struct FileChange {
    pub path: String,
    pub old: Option<Oid>,
    pub new: Option<Oid>,
    /// Under a view, the declarations, sections or fields that changed.
    pub names: Vec<String>,
    /// The file is new, and a declaration that the page names is gone from another.
    pub may_hold_the_lost: bool,
}

impl FileChange {
    pub fn new(path: String, old: Option<Oid>, new: Option<Oid>) -> Self {
        Self {
            path,
            old,
            new,
            names: Vec::new(),
            may_hold_the_lost: false,
        }
    }
}
