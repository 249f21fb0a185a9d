//! File slots: which files of a tree a glob matches, and the token that they make.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::{NodeFiles, Result, Root};
use crate::host::git::{Entry, File, Mode, Objects, Oid, Repo, join};
use crate::pure::compile::FileSlot;
use crate::pure::glob::Glob;
use crate::pure::id::{Digest, Slot, Token};
use crate::pure::name;

/// Past this, `watched.txt` would cost more than naming the changed files is worth.
pub const MAX_RECORDED: usize = 10_000;
const MAX_LINKS: usize = 8;

#[derive(Clone)]
pub struct Listing {
    pub slot: Slot,
    /// Relative to the project directory, sorted, with links replaced by their targets.
    pub files: Vec<File>,
    pub token: Token,
    /// Submodules, and links that lead out of the commit.
    pub left_out: Vec<String>,
    /// The names that are not UTF-8, as a message shows them. No render may be given such a file.
    pub not_text: Vec<String>,
}

/// The last walk for each glob, so that the next reads only the trees that changed.
pub type Walks = HashMap<String, (Oid, Vec<File>)>;

pub struct Watched<'a> {
    objects: &'a Objects,
    root: &'a Root,
    pub tree: Oid,
    /// The tree before any `apply`.
    pub first_tree: Oid,
    listings: HashMap<String, Arc<Listing>>,
    pub walks: Walks,
    walked: bool,
    /// A link was met, so a change anywhere might move a token.
    pub met_links: bool,
    /// The paths, from the top, that only a side branch has changed, and that are read as its source has them.
    pub withheld: foldhash::HashSet<String>,
}

impl<'a> Watched<'a> {
    pub fn new(repo: &'a Repo, root: &'a Root, tree: Oid) -> Self {
        Self {
            objects: &repo.objects,
            root,
            tree,
            first_tree: tree,
            listings: HashMap::default(),
            walks: Walks::default(),
            walked: false,
            met_links: false,
            withheld: Default::default(),
        }
    }

    /// From now on, reads the tree with these files of the project changed.
    pub fn apply(&mut self, files: Vec<(String, Option<Entry>)>) -> Result<()> {
        let edits = files
            .into_iter()
            .map(|(path, entry)| (join(&self.root.project, &path), entry));
        let edits = edits
            .filter(|(path, _)| !self.withheld.contains(path))
            .collect();
        self.move_to(self.objects.edit(Some(self.tree), &edits)?);
        Ok(())
    }

    pub fn move_to(&mut self, tree: Oid) {
        self.tree = tree;
        self.listings.clear();
    }

    pub fn matches(slot: &FileSlot, path: &str) -> bool {
        Glob(&slot.glob).matches(path) && !slot.except.iter().any(|glob| Glob(glob).matches(path))
    }

    pub fn list(&mut self, slot: &FileSlot) -> Result<Arc<Listing>> {
        let name = slot
            .except
            .iter()
            .fold(slot.glob.clone(), |name, except| name + "\0" + except);
        if let Some(known) = self.listings.get(&name) {
            return Ok(known.clone());
        }
        let mut files = Vec::new();
        let mut left_out = Vec::new();
        let stem = Glob(&slot.glob).stem();
        let mut queue = vec![(stem.to_owned(), join(&self.root.project, stem), 0)];
        while let Some((path, real, depth)) = queue.pop() {
            let links_before = std::mem::take(&mut self.met_links);
            let resolved = self.resolve(&real)?;
            let by_link = self.met_links;
            self.met_links |= links_before;
            match resolved {
                Some((_, entry)) if entry.is_file() => {
                    files.extend(Self::matches(slot, &path).then_some(File { path, entry }))
                }
                // A link to a directory above itself would never end.
                Some((dir, entry))
                    if entry.mode == Mode::Dir
                        && depth < MAX_LINKS
                        && !(by_link && std::path::Path::new(&real).starts_with(&dir)) =>
                {
                    for file in self.walk(slot, &name, &path, &dir, entry.id)? {
                        match file.entry.is_file() {
                            true => files.push(file),
                            false => queue.push((
                                file.path.clone(),
                                join(&dir, file.path[path.len()..].trim_start_matches('/')),
                                depth + 1,
                            )),
                        }
                    }
                }
                None if !by_link => {}
                _ if depth == 0 || Self::matches(slot, &path) || resolved.is_some() => {
                    left_out.push(path)
                }
                _ => {}
            }
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        let listing = Arc::new(Listing::new(slot.slot(), files, left_out));
        self.listings.insert(name, listing.clone());
        Ok(listing)
    }

    /// The matching files, and all links and submodules, under the directory `real`, which is seen as `path`.
    fn walk(
        &mut self,
        slot: &FileSlot,
        name: &str,
        path: &str,
        real: &str,
        tree: Oid,
    ) -> Result<Vec<File>> {
        let name = [name, path, real].join("\0");
        let walks = &mut self.walks;
        // The tree of the last walk may have been pruned since.
        let last = walks.remove(&name).filter(|(old, _)| {
            *old == tree
                || self
                    .objects
                    .read_if_here(*old)
                    .is_ok_and(|found| found.is_some())
        });
        let (old_tree, old) = last.map_or((None, Vec::new()), |(tree, files)| (Some(tree), files));
        let mut found: BTreeMap<_, _> = old
            .into_iter()
            .map(|file| (file.path, file.entry))
            .collect();
        let is_state = |seen: &str| {
            self.root
                .is_state(&join(real, seen[path.len()..].trim_start_matches('/')))
        };
        let enter = |dir: &str| Glob(&slot.glob).may_enter(dir) && !is_state(&format!("{dir}/"));
        self.objects.compare(
            path,
            old_tree,
            Some(tree),
            &enter,
            &mut |path, _, new| match new {
                Some(entry) if !entry.is_file() || Self::matches(slot, &path) => {
                    found.insert(path, entry);
                }
                _ => drop(found.remove(&path)),
            },
        )?;
        let files: Vec<_> = found
            .into_iter()
            .map(|(path, entry)| File { path, entry })
            .collect();
        self.walked |= old_tree != Some(tree);
        walks.insert(name, (tree, files.clone()));
        Ok(files)
    }

    /// A plain file of the project, through any links.
    pub fn file(&mut self, path: &str) -> Result<Option<Entry>> {
        self.file_in_repository(&join(&self.root.project, path))
    }

    pub fn file_in_repository(&mut self, path: &str) -> Result<Option<Entry>> {
        Ok(self
            .resolve(path)?
            .map(|(_, entry)| entry)
            .filter(|entry| entry.is_file()))
    }

    /// Follows links. Nothing is found outside the commit, or in state. A path into a submodule gives that.
    pub fn resolve(&mut self, path: &str) -> Result<Option<(String, Entry)>> {
        let mut steps: Vec<String> = path.rsplit('/').map(str::to_owned).collect();
        let mut trail = vec![(String::new(), Entry::dir(self.tree))];
        let mut links = 0;
        while let Some(step) = steps.pop() {
            let Some((dir, entry)) = trail.last() else {
                return Ok(None);
            };
            match (step.as_str(), entry.mode) {
                (_, Mode::Submodule) => break,
                ("" | ".", _) => {}
                ("..", _) => drop(trail.pop()),
                (name, Mode::Dir) => match self.objects.entry(entry.id, name)? {
                    Some(link) if link.mode == Mode::Link => {
                        let target = name::from_bytes(&self.objects.read(link.id)?).into_owned();
                        (self.met_links, links) = (true, links + 1);
                        if target.starts_with('/') || links > MAX_LINKS {
                            return Ok(None);
                        }
                        steps.extend(target.rsplit('/').map(str::to_owned));
                    }
                    Some(next) => trail.push((join(dir, name), next)),
                    None => return Ok(None),
                },
                _ => return Ok(None),
            }
        }
        Ok(trail.pop().filter(|(path, _)| !self.root.is_state(path)))
    }

    /// The walks of the globs that are still in use, if any is new.
    pub fn walks_to_save(&mut self) -> Option<&Walks> {
        self.walks.retain(|name, _| {
            name.rsplitn(3, '\0')
                .nth(2)
                .is_some_and(|slot| self.listings.contains_key(slot))
        });
        self.walked.then_some(&self.walks)
    }
}

impl Listing {
    pub fn new(slot: Slot, files: Vec<File>, left_out: Vec<String>) -> Self {
        Self {
            slot,
            token: Self::token_of(&files),
            not_text: not_text(&files),
            files,
            left_out,
        }
    }

    pub fn without(&self, is_left_out: &dyn Fn(&str) -> bool) -> Self {
        Self::new(
            self.slot.clone(),
            self.files
                .iter()
                .filter(|file| !is_left_out(&file.path))
                .cloned()
                .collect(),
            self.left_out.clone(),
        )
    }

    /// An instance's one file. Its token leaves out the path, so that a file that was only renamed can be told.
    pub fn of_instance(file: &File) -> Self {
        Self {
            slot: format!("files:{}", file.path).into(),
            token: Self::token_of_content(file.entry),
            files: vec![file.clone()],
            left_out: Vec::new(),
            not_text: not_text(std::slice::from_ref(file)),
        }
    }

    pub fn token_of_content(entry: Entry) -> Token {
        Self::token_of(&[File {
            path: String::new(),
            entry,
        }])
    }

    pub fn token_of(files: &[File]) -> Token {
        Token::of(Digest::of(lines(files)))
    }

    /// The one file that the slot names outright, if that is all it is.
    pub fn only_file(&self) -> Option<&File> {
        self.files
            .first()
            .filter(|file| self.slot.as_str().strip_prefix("files:") == Some(&file.path))
    }

    /// A section for `watched.txt`: what the glob matched when it last rendered. With it, every clone
    /// names the same changed files in the next receipt, however shallow its history.
    pub fn record(&self) -> Option<String> {
        (self.only_file().is_none() && (1..=MAX_RECORDED).contains(&self.files.len()))
            .then(|| format!("# {}\n{}", self.slot, lines(&self.files)))
    }

    /// The paths and blobs that the slot matched when its token was `token`, if the node recorded them.
    pub fn recorded(
        &self,
        node: NodeFiles,
        token: &Token,
    ) -> Result<Option<BTreeMap<String, (String, Oid)>>> {
        if *token == Self::token_of(&[]) {
            return Ok(Some(BTreeMap::new()));
        }
        let parse = |line: &str| {
            let (mode, rest) = line.split_once(' ')?;
            let (id, path) = rest.split_once(' ')?;
            Some((path.to_owned(), (mode.to_owned(), id.parse().ok()?)))
        };
        Ok(node
            .watched_section(token)?
            .map(|body| body.split('\n').filter_map(parse).collect()))
    }
}

impl NodeFiles<'_> {
    pub(super) fn watched_text(&self) -> Result<String> {
        let bytes = self
            .tree
            .map(|tree| self.objects.file(tree, super::node::WATCHED))
            .transpose()?
            .flatten();
        Ok(format!(
            "\n{}",
            String::from_utf8_lossy(&bytes.unwrap_or_default())
        ))
    }

    /// A merge may have mixed two versions, so a section of `watched.txt` counts only if it hashes to the token.
    pub fn watched_section(&self, token: &Token) -> Result<Option<String>> {
        let text = self.watched_text()?;
        let mut bodies = text
            .split("\n# ")
            .filter_map(|section| section.split_once('\n'))
            .map(|(_, body)| body.trim_end_matches('\n'));
        Ok(bodies
            .find(|body| Token::of(Digest::of(format!("{body}\n"))) == *token)
            .map(str::to_owned))
    }
}

fn not_text(files: &[File]) -> Vec<String> {
    files
        .iter()
        .filter(|file| !name::is_text(&file.path))
        .map(|file| name::shown(&file.path))
        .collect()
}

fn lines(files: &[File]) -> String {
    files
        .iter()
        .map(|File { path, entry }| format!("{} {} {path}\n", entry.mode.octal(), entry.id))
        .collect()
}

impl Watched<'_> {
    /// The bytes of a file by its path in the root, with links followed.
    pub fn read_in_root(&mut self, path: &str) -> Result<Option<Arc<Vec<u8>>>> {
        let entry = self.file_in_repository(&self.root.path(path))?;
        Ok(self.objects.read_entry(entry)?)
    }
}
