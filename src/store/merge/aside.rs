//! What a merge did not choose, kept in the node's directory until its next render, so that any clone can use it.

use crate::host::git::{Edits, Entry, File, Oid};
use crate::pure::id::NodeDir;
use crate::pure::ledger::Key;
use crate::store::{NodeFiles, Overlay, Result};

pub const FOLDER: &str = "aside";
const OUTPUTS: &str = "outputs";
const BASE: &str = "base";

/// What was set aside. It starts the name of its directory, which is laid out as a node's is, with files under `outputs/`.
pub enum Aside<'k> {
    /// The paid calls of a script.
    Calls,
    /// A page by block with its line-up. It leaves the node due until its blocks are taken in.
    Page,
    /// A render for this key, merged with a person's edit. It is published if the node's checks accept it.
    Unjudged(&'k Key),
    /// A render that dropped a person's edit, with its receipt. Only `adopt` publishes it.
    Withheld,
}

#[derive(Default)]
pub struct OtherSide {
    /// The node's directory.
    pub state: Option<Oid>,
    pub files: Edits,
    pub base: Option<Oid>,
}

impl Aside<'_> {
    fn prefix(&self) -> String {
        match self {
            Self::Calls => "calls-".to_owned(),
            Self::Withheld => "withheld-".to_owned(),
            Self::Page => "page-".to_owned(),
            Self::Unjudged(key) => format!("render-{}-", key.digest().short()),
        }
    }
}

impl NodeFiles<'_> {
    pub fn asides(&self, kind: &Aside) -> Result<Vec<Self>> {
        let Some(folder) = self.entry(FOLDER)?.and_then(Entry::as_dir) else {
            return Ok(Vec::new());
        };
        let prefix = kind.prefix();
        let wanted = self
            .objects
            .children(folder)?
            .into_iter()
            .filter(|(name, _)| name.starts_with(&prefix));
        Ok(wanted
            .map(|(_, entry)| Self {
                tree: entry.as_dir(),
                ..*self
            })
            .collect())
    }

    /// For a page that was set aside, the version that it shares with the one that stands.
    pub fn base(&self) -> Result<Option<Entry>> {
        self.entry(BASE)
    }

    /// The files of the project that were set aside here.
    pub fn outputs(&self) -> Result<Vec<File>> {
        let tree = self.entry(OUTPUTS)?.and_then(Entry::as_dir);
        let files = tree
            .map(|tree| self.objects.files(tree))
            .transpose()?
            .unwrap_or_default();
        Ok(files
            .into_iter()
            .filter(|file| file.entry.is_file())
            .collect())
    }
}

impl Overlay<'_> {
    pub fn set_aside(&mut self, dir: &NodeDir, kind: &Aside, other: &OtherSide) -> Result<()> {
        let OtherSide { state, files, base } = other;
        let objects = self.objects();
        let part = if matches!(kind, Aside::Unjudged(_)) {
            "published"
        } else {
            "calls"
        };
        let mut edits: Edits = files
            .iter()
            .map(|(path, entry)| (format!("{OUTPUTS}/{path}"), *entry))
            .collect();
        edits.insert(
            part.to_owned(),
            NodeFiles {
                objects,
                tree: *state,
            }
            .entry(part)?,
        );
        edits.insert(BASE.to_owned(), base.map(Entry::file));
        self.put_aside(dir, kind, objects.edit(None, &edits)?)
    }

    /// `tree` is laid out as an aside already. A node has only one that is withheld.
    pub fn put_aside(&mut self, dir: &NodeDir, kind: &Aside, tree: Oid) -> Result<()> {
        let name = |tree: Oid| format!("{FOLDER}/{}{:.12}", kind.prefix(), tree.to_string());
        let older = self.node(dir)?.asides(&Aside::Withheld)?.into_iter();
        let mut edits: Edits = older
            .filter_map(|it| Some((name(it.tree?), None)))
            .collect();
        edits.insert(name(tree), Some(Entry::dir(tree)));
        self.edit_node(dir, &edits).map(drop)
    }

    pub fn drop_asides(&mut self, dir: &NodeDir) -> Result<()> {
        if self.node(dir)?.entry(FOLDER)?.is_some() {
            self.edit_node(dir, &[(FOLDER.to_owned(), None)].into())?;
        }
        Ok(())
    }
}
