//! The one merge: what becomes of a node and its files when two histories meet.
//!
//! Receipts say what each render started from and what it wrote. Taking a side's renders back therefore leaves what
//! people did there. Two renders are never mixed: one side's stand, and the other side's people's edits are made again
//! on those. If that cannot be done, the people's side stands.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::pure::blocks::Page;
use crate::pure::{changelog, edit};

/// Where the versions of files are kept.
pub trait Blobs {
    type Id: Copy + PartialEq;

    /// `None` if a deeper clone would have it.
    fn read(&self, id: Self::Id) -> Option<Arc<Vec<u8>>>;

    fn write(&self, bytes: Vec<u8>) -> Option<Self::Id>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Which {
    Ours,
    Theirs,
}

/// What one history did since the two parted.
#[derive(Clone)]
pub struct Side<Id> {
    pub has_rendered: bool,
    /// Its last render is the one to go on from, if people's edits leave the choice.
    pub is_preferred: bool,
    /// By the path that each had when the two parted.
    pub files: BTreeMap<String, File<Id>>,
}

/// A version that is `None` is a file that does not exist.
#[derive(Clone)]
pub struct File<Id> {
    /// Where it is now, which differs after a rename.
    pub path: String,
    pub base: Option<Id>,
    /// Newest first.
    pub renders: Vec<Change<Id>>,
    pub now: Option<Id>,
}

#[derive(Clone, Copy)]
pub struct Change<Id> {
    pub from: Option<Id>,
    pub to: Option<Id>,
}

/// What a node's contract asks of its files.
#[derive(Clone, Copy, Default)]
pub struct Rules {
    pub by_block: bool,
    /// A check or a postcondition reads them, so lines may not be mixed without asking it.
    pub is_judged: bool,
    /// Its entries are merged one by one, each under its own heading.
    pub is_changelog: bool,
}

/// New versions, by the paths that the files have now on the side that stands.
pub type Files<Id> = BTreeMap<String, Option<Id>>;

#[derive(Debug, PartialEq)]
pub enum Verdict<Id> {
    /// No person changed a file on either side.
    Take(Which),
    /// This side's renders stand, with all that people did on both.
    Merged {
        on: Which,
        files: Files<Id>,
    },
    /// This side stands, and the other's renders are set aside. The node is due unless this side is current.
    Due {
        on: Which,
        files: Files<Id>,
        /// The other side's files with this side's edits, if only a check stands between them and being published.
        unjudged: Option<Files<Id>>,
        /// The files in which two people changed the same line. The other side's is left out.
        conflicts: Vec<String>,
    },
    Needs(Id),
}

/// An object that this clone lacks.
pub struct Needs<Id>(pub Id);

pub struct Merge<'a, B> {
    pub blobs: &'a B,
    pub rules: Rules,
}

/// What people alone did to a file.
struct Edit<'a, Id> {
    /// The file's path when the two sides parted.
    origin: &'a str,
    change: Change<Id>,
    /// They changed lines that a render had written.
    is_on_render: bool,
}

/// A file with two changes made to it.
enum Mix<Id> {
    /// Only one of them changed it, or both in the same way.
    Whole(Option<Id>),
    Lines(Id),
    /// They touch the same lines.
    Conflict,
}

/// One side's files, with the other's edits.
struct Carried<Id> {
    files: Files<Id>,
    has_mixed_lines: bool,
    /// The files whose edits git could not have merged.
    refused: Vec<String>,
    /// Those among them in which a line of the edit is left out.
    conflicts: Vec<String>,
}

impl Which {
    pub fn other(self) -> Self {
        if self == Self::Ours {
            Self::Theirs
        } else {
            Self::Ours
        }
    }
}

impl<Id: Copy + PartialEq, B: Blobs<Id = Id>> Merge<'_, B> {
    pub fn decide(&self, ours: &Side<Id>, theirs: &Side<Id>) -> Verdict<Id> {
        self.try_decide(ours, theirs)
            .unwrap_or_else(|Needs(id)| Verdict::Needs(id))
    }

    fn try_decide(&self, ours: &Side<Id>, theirs: &Side<Id>) -> Result<Verdict<Id>, Needs<Id>> {
        let rank = |side: &Side<Id>| (side.has_rendered, side.is_preferred);
        let on = if rank(ours) > rank(theirs) {
            Which::Ours
        } else {
            Which::Theirs
        };
        let [first, second] = if on == Which::Ours {
            [ours, theirs]
        } else {
            [theirs, ours]
        };
        let own_edits = self.edits(first)?;
        let other_edits = self.edits(second)?;
        if own_edits.is_empty() && other_edits.is_empty() {
            return Ok(Verdict::Take(on));
        }
        let both_stand_alike = !first.has_rendered;
        let merged = self.carry(&other_edits, first, both_stand_alike)?;
        let is_clean = merged.refused.is_empty();
        let awaits_check = self.rules.is_judged && first.has_rendered && merged.has_mixed_lines;
        if is_clean && !awaits_check {
            return Ok(Verdict::Merged {
                on,
                files: merged.files,
            });
        }
        let back = self.carry(&own_edits, second, both_stand_alike)?;
        // Where people on both sides must give way, theirs stands.
        if on == Which::Theirs && !is_clean && (both_stand_alike || !back.refused.is_empty()) {
            return Ok(Verdict::Due {
                on,
                files: merged.files,
                unjudged: None,
                conflicts: merged.conflicts,
            });
        }
        let unjudged = is_clean.then_some(merged.files);
        Ok(Verdict::Due {
            on: on.other(),
            files: back.files,
            unjudged,
            conflicts: back.conflicts,
        })
    }

    /// The files as they would be had this side never rendered, by their earlier paths. A line that a person changed stays.
    pub fn without_renders(&self, side: &Side<Id>) -> Result<Files<Id>, Needs<Id>> {
        Ok(self
            .edits(side)?
            .iter()
            .map(|edit| (edit.origin.to_owned(), edit.change.to))
            .collect())
    }

    fn edits<'s>(&self, side: &'s Side<Id>) -> Result<Vec<Edit<'s, Id>>, Needs<Id>> {
        let mut edits = Vec::new();
        for (origin, file) in &side.files {
            let mut version = file.now;
            let mut is_on_render = false;
            for render in &file.renders {
                let undoing = Change {
                    from: render.to,
                    to: render.from,
                };
                version = match self.mix(origin, undoing, version)? {
                    Mix::Whole(whole) => whole,
                    Mix::Lines(lines) => Some(lines),
                    Mix::Conflict => {
                        is_on_render = true;
                        self.overlay(undoing, version)?
                    }
                };
            }
            if version != file.base || is_on_render {
                edits.push(Edit {
                    origin,
                    change: Change {
                        from: file.base,
                        to: version,
                    },
                    is_on_render,
                });
            }
        }
        Ok(edits)
    }

    /// Makes these edits again on a side's files. `is_one_render` says that both sides stand on the same render.
    fn carry(
        &self,
        edits: &[Edit<Id>],
        onto: &Side<Id>,
        is_one_render: bool,
    ) -> Result<Carried<Id>, Needs<Id>> {
        let mut carried = Carried {
            files: Files::new(),
            has_mixed_lines: false,
            refused: Vec::new(),
            conflicts: Vec::new(),
        };
        // The lines of a page mean nothing beside another render's line-up, so the next render takes them in by block.
        let is_by_block = self.rules.by_block && !is_one_render;
        for Edit {
            origin,
            change,
            is_on_render,
        } in edits
        {
            let file = onto.files.get(*origin);
            let path = file.map_or(*origin, |file| &file.path);
            let now = file.and_then(|file| file.now);
            let mix = if is_by_block && *is_on_render {
                Mix::Conflict
            } else if !is_one_render && let Some(merged) = self.mix_entries(*change, now)? {
                Mix::Lines(merged)
            } else {
                self.mix(path, *change, now)?
            };
            let version = match mix {
                Mix::Whole(whole) => whole,
                Mix::Lines(lines) => {
                    carried.has_mixed_lines = true;
                    Some(lines)
                }
                Mix::Conflict if is_by_block => {
                    carried.refused.push(path.to_owned());
                    now
                }
                Mix::Conflict => {
                    carried.refused.push(path.to_owned());
                    let version = self.overlay(*change, now)?;
                    // If it matters whose lines give way, some do.
                    if version != self.overlay(Change { to: now, ..*change }, change.to)? {
                        carried.conflicts.push(path.to_owned());
                    }
                    version
                }
            };
            if version != now {
                carried.files.insert(path.to_owned(), version);
            }
        }
        Ok(carried)
    }

    /// Makes a person's change to a changelog that renders have changed too.
    fn mix_entries(
        &self,
        change: Change<Id>,
        rendered: Option<Id>,
    ) -> Result<Option<Id>, Needs<Id>> {
        if !self.rules.is_changelog || [change.from, change.to].contains(&rendered) {
            return Ok(None);
        }
        let texts = self.read_all(change, rendered)?;
        Ok(texts.and_then(|texts| {
            let [base, by_person, rendered] = texts.each_ref().map(|it| str::from_utf8(it).ok());
            let merged = changelog::carry(base?, by_person?, rendered?)?;
            self.blobs.write(merged.into())
        }))
    }

    /// Makes a change to another version of its file, as git would. A block of a page counts as one line.
    fn mix(
        &self,
        path: &str,
        change: Change<Id>,
        version: Option<Id>,
    ) -> Result<Mix<Id>, Needs<Id>> {
        if version == change.from || version == change.to {
            return Ok(Mix::Whole(change.to));
        } else if change.from == change.to {
            return Ok(Mix::Whole(version));
        }
        let Some([from, to, text]) = self.read_all(change, version)? else {
            return Ok(Mix::Conflict);
        };
        let merged = if self.rules.by_block {
            Page::merge([&from, &to, &text], path)
        } else {
            edit::merge(&from, &to, &text)
        };
        Ok(match merged.and_then(|bytes| self.blobs.write(bytes)) {
            Some(id) if Some(id) == version => Mix::Whole(version),
            Some(id) => Mix::Lines(id),
            None => Mix::Conflict,
        })
    }

    /// Makes a change to another version of its file, but for the lines that this version has changed too.
    fn overlay(&self, change: Change<Id>, version: Option<Id>) -> Result<Option<Id>, Needs<Id>> {
        let Some([from, to, text]) = self.read_all(change, version)? else {
            return Ok(version);
        };
        Ok(edit::overlay(&from, &to, &text)
            .and_then(|bytes| self.blobs.write(bytes))
            .or(version))
    }

    /// `None` unless the file exists in all three.
    fn read_all(
        &self,
        change: Change<Id>,
        version: Option<Id>,
    ) -> Result<Option<Texts>, Needs<Id>> {
        let [Some(from), Some(to), Some(version)] = [change.from, change.to, version] else {
            return Ok(None);
        };
        let read = |id| self.blobs.read(id).ok_or(Needs(id));
        Ok(Some([read(from)?, read(to)?, read(version)?]))
    }
}

type Texts = [Arc<Vec<u8>>; 3];
