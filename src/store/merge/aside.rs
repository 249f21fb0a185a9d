//! What a merge did not choose, kept in the node's directory until its next render, so that any clone can use it.

use crate::host::git::{Edits, Entry, File, Oid};
use crate::pure::id::NodeDir;
use crate::store::node::{ASIDE, Aside, WATCHED};

use crate::store::{NodeFiles, Overlay, Result};

const OUTPUTS: &str = "outputs";
const BASE: &str = "base";

#[derive(Default)]
pub struct OtherSide {
    /// The node's directory.
    pub state: Option<Oid>,
    pub files: Edits,
    pub base: Option<Oid>,
}

impl NodeFiles<'_> {
    pub fn asides(&self, kind: &Aside) -> Result<Vec<Self>> {
        let Some(folder) = self.entry(ASIDE)?.and_then(Entry::as_dir) else {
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
        let state = NodeFiles::at(objects, *state);
        edits.insert(part.to_owned(), state.entry(part)?);
        if matches!(kind, Aside::Page) {
            // The sketch of this side's source recognises it after a rename.
            edits.insert(WATCHED.to_owned(), state.entry(WATCHED)?);
        }
        edits.insert(BASE.to_owned(), base.map(Entry::file));
        self.put_aside(dir, kind, objects.edit(None, &edits)?)
    }

    /// `tree` is laid out as an aside already. A node has only one that is withheld.
    pub fn put_aside(&mut self, dir: &NodeDir, kind: &Aside, tree: Oid) -> Result<()> {
        let name = |tree: Oid| format!("{ASIDE}/{}{:.12}", kind.prefix(), tree.to_string());
        let older = self.node(dir)?.asides(&Aside::Withheld)?.into_iter();
        let mut edits: Edits = older
            .filter_map(|it| Some((name(it.tree?), None)))
            .collect();
        edits.insert(name(tree), Some(Entry::dir(tree)));
        self.edit_node(dir, &edits).map(drop)
    }

    pub fn drop_asides(&mut self, dir: &NodeDir) -> Result<()> {
        if self.node(dir)?.entry(ASIDE)?.is_some() {
            self.edit_node(dir, &[(ASIDE.to_owned(), None)].into())?;
        }
        Ok(())
    }
}
