//! Changes that are signed if this clone signs, and that become one commit or none.

use std::ops::{Deref, DerefMut};

use super::{Error, Log, Overlay, Result, Snapshot};
use crate::host::git::{Entry, Oid, Repo};
use crate::host::settings::Settings;
use crate::pure::inert::inert;

/// Marks a commit as ours.
pub const TRAILER: &str = "Prose-Pass:";

/// `state/.gitattributes`. Without `merge=binary`, git merges two truths into one that no render made.
/// A forge folds away what is marked as generated, so that a pull request shows the pages.
const ATTRIBUTES: [&str; 11] = [
    "* -text -filter -ident -working-tree-encoding",
    "receipts.jsonl merge=union",
    "events.jsonl merge=union",
    "watched.txt merge=union",
    "**/published/** merge=binary",
    "**/calls/** merge=binary",
    "agents/** merge=binary",
    ".gitattributes merge=union",
    "* linguist-generated gitlab-generated",
    "world-model/*/published/** -linguist-generated -gitlab-generated",
    "world-model/@forme/published/** linguist-generated gitlab-generated",
];

#[must_use = "its changes are lost unless a branch commits it"]
pub struct Transaction<'a>(Overlay<'a>);

impl<'a> Deref for Transaction<'a> {
    type Target = Overlay<'a>;

    fn deref(&self) -> &Overlay<'a> {
        &self.0
    }
}

impl DerefMut for Transaction<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<'a> Transaction<'a> {
    pub fn begin(snapshot: Snapshot<'a>) -> Self {
        Self(Overlay {
            signs: snapshot.repo.config_flag("prose.sign"),
            snapshot,
        })
    }

    /// Drops the changes, and goes on from another commit.
    pub fn restart(&mut self, commit: Option<Oid>) -> Result<()> {
        let mut next = Snapshot::at(self.repo, self.root, commit)?;
        next.source_tree = self.source_tree;
        next.source_commit = self.source_commit;
        next.standings = std::mem::take(&mut self.0.snapshot.standings);
        self.0.snapshot = next;
        Ok(())
    }

    /// The base tree with the changes made.
    pub fn changed_tree(&self) -> Result<Oid> {
        let mut edits = self.edits();
        let attributes = self.root.path("state/.gitattributes");
        let old = self
            .objects()
            .file(self.tree, &attributes)?
            .unwrap_or_default();
        let has = |line: &&str| {
            crate::pure::ledger::lines(&old).any(|(_, known)| known == line.as_bytes())
        };
        let lacking: String = ATTRIBUTES
            .iter()
            .copied()
            .chain(self.changes.attributes.iter().map(String::as_str))
            .filter(|line| !has(line))
            .flat_map(|line| [line, "\n"])
            .collect();
        if !lacking.is_empty() {
            let blob = self
                .objects()
                .put_blob(super::node::with_lines(&old, lacking.as_bytes()))?;
            edits.insert(attributes, Some(Entry::file(blob)));
        }
        Ok(self.objects().edit(Some(self.tree), &edits)?)
    }

    /// Our changes, made again on a newer tree. New events commute with them; no other state does.
    pub fn carry_over(&self, ours: Oid, onto: Oid) -> Result<Oid> {
        if onto == self.tree {
            return Ok(ours);
        }
        let objects = self.objects();
        let world = self.root.world();
        let mut edits = objects.edits_between(self.tree, ours)?;
        let mut commutes = true;
        for (path, entry) in &self.changes.others {
            let base = objects.entry(self.tree, path)?;
            let theirs = objects.entry(onto, path)?;
            if base == theirs {
                continue;
            }
            match super::outputs::merge_file(objects, base, *entry, theirs)? {
                Some(merged) if self.changes.edited.contains(path) => {
                    edits.insert(path.clone(), Some(merged));
                }
                _ => commutes = false,
            }
        }
        let mut were = Vec::new();
        let mut are = Vec::new();
        objects.compare(
            &world,
            self.world,
            objects.dir(onto, &world)?,
            &|_| true,
            &mut |path, old, new| {
                let (node, in_node) = path[world.len() + 1..].split_once('/').unwrap_or_default();
                commutes &= new.is_some()
                    && Log::of(in_node) == Some(Log::Events)
                    && !edits.contains_key(&path);
                were.extend(old.map(|old| (node.to_owned(), old.id)));
                are.extend(new.map(|new| (node.to_owned(), new.id)));
            },
        )?;
        // A reset takes events away, and we may have consumed them.
        for (node, old) in were.iter().filter(|_| commutes).collect::<Vec<_>>() {
            let old = objects.read(*old)?;
            let mut is_kept = false;
            for (_, new) in are.iter().filter(|(other, _)| other == node) {
                is_kept = is_kept || objects.read(*new)?.starts_with(&old);
            }
            commutes &= is_kept;
        }
        if commutes {
            Ok(objects.edit(Some(onto), &edits)?)
        } else {
            Err(Error::Overtaken)
        }
    }
}

/// Writes a commit of ours to disk, in one pack with whatever `also` reaches.
pub fn write_commit(
    repo: &Repo,
    settings: &Settings,
    tree: Oid,
    parents: &[Oid],
    message: &str,
    also: Option<Oid>,
) -> Result<Oid> {
    let commit = make_commit(repo, settings, tree, parents, message)?;
    repo.objects.persist(also.into_iter().chain([commit]))?;
    Ok(commit)
}

/// A message that is used again has the user's own subject and suffix in it, which may well be meant for the forge.
fn inert_but_for_settings(message: &str, settings: &Settings) -> String {
    let subject = settings
        .commit_subject
        .as_deref()
        .filter(|subject| message.starts_with(subject))
        .unwrap_or_default();
    let message = &message[subject.len()..];
    let first_line = message.split('\n').next().unwrap_or_default();
    let suffix = settings
        .commit_suffix
        .as_deref()
        .filter(|suffix| first_line.ends_with(suffix))
        .unwrap_or_default();
    let start = &first_line[..first_line.len() - suffix.len()];
    [
        subject,
        &inert(start),
        suffix,
        &inert(&message[first_line.len()..]),
    ]
    .concat()
}

/// A commit of ours that stays in memory until one after it is written, unless git must sign it.
pub fn make_commit(
    repo: &Repo,
    settings: &Settings,
    tree: Oid,
    parents: &[Oid],
    message: &str,
) -> Result<Oid> {
    let message = &*inert_but_for_settings(message, settings);
    let now = settings.now();
    let (subject, body) = match settings.commit_subject.as_deref() {
        // A message that is used again may have that subject already.
        Some(subject) if !message.starts_with(subject) => (subject, message),
        _ => message.split_once('\n').unwrap_or((message, "")),
    };
    let suffix = settings
        .commit_suffix
        .as_deref()
        .filter(|suffix| !subject.ends_with(suffix));
    let subject = [subject, suffix.unwrap_or_default()].join(" ");
    let paragraphs = [subject.trim(), body.trim(), &format!("{TRAILER} {now}\n")];
    let message = paragraphs
        .into_iter()
        .filter(|paragraph| !paragraph.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n");
    let author = settings.author.as_ref();
    if repo.config_flag("commit.gpgsign") {
        repo.objects
            .persist(parents.iter().copied().chain([tree]))?;
        return Ok(repo.signed_commit(author, tree, parents, &message, now.unix())?);
    }
    Ok(repo.commit_by(author, tree, parents, &message, now.unix())?)
}
