//! What the author does to the sources on `main`.

use gix::ObjectId;

use super::expected::{Deed, Work};
use super::pages::{self, blocks, reworded, topic};
use super::repository::Change;
use super::{MAIN, World};

const MOST_PAGES: usize = 3;
/// With the heading.
const FEWEST_BLOCKS: usize = 6;
const MOST_BLOCKS: usize = 10;

/// A block of a page. It is never the heading.
pub struct Place {
    pub name: String,
    pub page: String,
    pub block: String,
    pub next: Option<String>,
}

impl World {
    fn fresh_block(&mut self) -> String {
        let serial = self.serial();
        let mut text = format!("Topic{serial}");
        for _ in 0..5 {
            text.push(' ');
            text.extend((0..5).map(|_| self.rng.lowercase()));
        }
        format!("{text} v{serial}.")
    }

    pub(super) fn fresh_page(&mut self) -> String {
        let heading = self.fresh_block();
        let body: Vec<_> = (0..FEWEST_BLOCKS).map(|_| self.fresh_block()).collect();
        if self.rng.bool() {
            format!("# {heading}\n\n- {}\n", body.join("\n- "))
        } else {
            format!("# {heading}\n\n{}\n", body.join("\n\n"))
        }
    }

    pub(super) fn pick_place(&mut self, pages: pages::Pages) -> Option<Place> {
        let (name, page) = self.pick(pages)?;
        let blocks = blocks(&page);
        let at = self.pick(1..blocks.len())?;
        Some(Place {
            block: blocks[at].to_owned(),
            next: blocks.get(at + 1).map(|next| (*next).to_owned()),
            name,
            page,
        })
    }

    fn save(&mut self, changes: &[Change]) -> Option<()> {
        let commit = self.commit(MAIN, changes, "Write");
        self.authored.push(commit);
        Some(())
    }

    fn save_page(&mut self, name: &str, page: &str) -> Option<()> {
        self.save(&[self.git.put(&format!("en/{name}"), page)])
    }

    pub(super) fn edit(&mut self) -> Option<()> {
        let place = self.pick_place(self.sources())?;
        self.edit_at(place)
    }

    fn edit_at(&mut self, place: Place) -> Option<()> {
        let Place {
            name, page, block, ..
        } = place;
        let version = self.serial();
        self.did(
            "edit",
            &format!("en/{name}: {} to v{version}", topic(&block)),
        );
        self.save_page(&name, &page.replace(&block, &reworded(&block, version)))
    }

    /// Edits a block and its translation in one commit.
    pub(super) fn edit_both(&mut self) -> Option<()> {
        let Place {
            name, page, block, ..
        } = self.pick_place(self.sources())?;
        let translation = self.git.pages(self.main(), "fr").remove(&name)?;
        if !translation.contains(&block) || self.is_worked_on(&block) {
            return None;
        }
        let version = self.serial();
        let text = reworded(&block, version);
        let mark = format!("own{version}!");
        let translation = translation.replace(&format!("{block}»"), &format!("{text}» {mark}"));
        self.did(
            "edit both",
            &format!("en/{name} and fr/{name}: {} to v{version}", topic(&block)),
        );
        self.save(&[
            self.git
                .put(&format!("en/{name}"), &page.replace(&block, &text)),
            self.git.put(&format!("fr/{name}"), &translation),
        ]);
        self.expected.bought.insert(text.clone());
        let deed = Deed::Corrected(mark);
        self.expected.work.insert(Work { text, deed });
        Some(())
    }

    pub(super) fn insert(&mut self) -> Option<()> {
        let Place {
            name, page, block, ..
        } = self.pick_place(self.sources())?;
        if blocks(&page).len() >= MOST_BLOCKS {
            return None;
        }
        let new = self.fresh_block();
        self.did(
            "insert",
            &format!("en/{name}: {} after {}", topic(&new), topic(&block)),
        );
        self.save_page(&name, &pages::with_block_after(&page, &block, &new))
    }

    pub(super) fn delete(&mut self) -> Option<()> {
        let Place {
            name, page, block, ..
        } = self.pick_place(self.sources())?;
        if blocks(&page).len() <= FEWEST_BLOCKS {
            return None;
        }
        self.did("delete", &format!("en/{name}: {}", topic(&block)));
        self.save_page(&name, &pages::without_block(&page, &block))
    }

    pub(super) fn swap(&mut self) -> Option<()> {
        let Place {
            name,
            page,
            block,
            next,
        } = self.pick_place(self.sources())?;
        let next = next?;
        self.did(
            "swap",
            &format!("en/{name}: {} and {}", topic(&block), topic(&next)),
        );
        self.save_page(&name, &pages::with_swapped(&page, &block, &next))
    }

    pub(super) fn add_page(&mut self) -> Option<()> {
        if self.sources().len() >= MOST_PAGES {
            return None;
        }
        let name = format!("p{}.md", self.serial());
        let page = self.fresh_page();
        self.did("add page", &format!("en/{name}"));
        self.save_page(&name, &page)
    }

    pub(super) fn delete_page(&mut self) -> Option<()> {
        let sources = self.sources();
        if sources.len() == 1 {
            return None;
        }
        let path = format!("en/{}", self.pick(sources.keys())?);
        self.did("delete page", &path);
        self.save(&[Change::delete(&path)])
    }

    pub(super) fn rename(&mut self) -> Option<()> {
        let (name, page) = self.pick(self.sources())?;
        let old = format!("en/{name}");
        let new = format!("en/p{}.md", self.serial());
        self.did("rename", &format!("{old} to {new}"));
        self.save(&[Change::delete(&old), self.git.put(&new, &page)])
    }

    /// The tip of `main`, if the author made it.
    fn own_tip(&self) -> Option<ObjectId> {
        Some(self.main()).filter(|tip| self.authored.contains(tip))
    }

    pub(super) fn drop_commit(&mut self) -> Option<()> {
        self.move_branch(MAIN, self.git.parent(self.own_tip()?)?);
        self.expected.rewind(&self.sources());
        self.did("drop", "the last commit of main");
        Some(())
    }

    pub(super) fn amend(&mut self) -> Option<()> {
        let old = self.own_tip()?;
        let place = self.pick_place(self.sources())?;
        // One commit that edits a block and its translation vouches for that translation, so an honest author would
        // have to amend both.
        let is_translated = |commit| pages::has(&self.git.pages(commit, "fr"), &place.block);
        let before = self.git.parent(old)?;
        let was_there = pages::has(&self.git.pages(before, "en"), &place.block);
        if is_translated(old) && !is_translated(before) && !was_there {
            return None;
        }
        self.edit_at(place)?;
        let new = self
            .git
            .commit(self.git.tree(self.main()), &[before], "Write");
        self.git.set_tip(MAIN, new);
        self.authored.push(new);
        self.expected.rewind(&self.sources());
        self.did("amend", "the commit before with that edit");
        Some(())
    }

    /// One of the last few commits of `main`, of those that fit.
    pub(super) fn pick_recent(
        &mut self,
        fits: impl Fn(&Self, ObjectId) -> bool,
    ) -> Option<(usize, ObjectId)> {
        let line = std::iter::successors(Some(self.main()), |commit| self.git.parent(*commit));
        let fitting: Vec<_> = line
            .take(6)
            .enumerate()
            .filter(|(_, commit)| fits(self, *commit))
            .collect();
        self.pick(fitting)
    }

    pub(super) fn revert_source(&mut self) -> Option<()> {
        let (back, commit) = self.pick_recent(|world, commit| world.authored.contains(&commit))?;
        let changes = self.git.undoing(commit, self.main())?;
        if changes.iter().all(|change| change.blob.is_none()) && self.sources().len() == 1 {
            return None;
        }
        let paths: Vec<_> = changes.iter().map(|change| change.path.as_str()).collect();
        self.did(
            "revert source",
            &format!("main~{back}: {}", paths.join(" ")),
        );
        let revert = self.commit(
            MAIN,
            &changes,
            &format!("Revert \"Write\"\n\nThis reverts commit {commit}."),
        );
        self.authored.push(revert);
        Some(())
    }
}
