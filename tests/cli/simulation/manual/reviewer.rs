//! What the reviewer does: edits translations on either branch, and lands or takes back renders.

use gix::ObjectId;

use super::author::Place;
use super::expected::{Deed, Work};
use super::pages::{self, has, home, quote, topic};
use super::passes::require;
use super::{BOT, MAIN, World};
use crate::room::Room;

impl World {
    /// The tip of the side branch, if it has a commit that `main` lacks.
    fn open_branch(&self) -> Option<ObjectId> {
        self.git
            .tip(BOT)
            .filter(|bot| !self.git.is_ancestor(*bot, self.main()))
    }

    fn pick_branch(&mut self) -> &'static str {
        if self.rng.bool() && self.open_branch().is_some() {
            BOT
        } else {
            MAIN
        }
    }

    /// Two people who change one block on two branches cannot both prevail, so nobody does that.
    pub(super) fn is_worked_on(&self, text: &str) -> bool {
        let apart = self.laptop.iter().flat_map(|laptop| &laptop.expected.work);
        let mut all = self.expected.work.iter().chain(apart);
        all.any(|work| topic(&work.text) == topic(text))
    }

    /// A translated block that nobody has worked on, and the text that it quotes. Its source may have been edited since.
    pub(super) fn pick_translated(
        &mut self,
        translations: pages::Pages,
    ) -> Option<(Place, String)> {
        let place = self.pick_place(translations)?;
        let text = quote(&place.block)?.to_owned();
        let name = home(&self.sources(), &text)?.clone();
        // An orphan is no page to work on, once the page that took over from it is there.
        let is_orphan = name != place.name && !self.expected.seen.contains_key(&place.name);
        if is_orphan || self.is_worked_on(&text) || place.block.contains('!') {
            return None;
        }
        Some((place, text))
    }

    fn save_work(&mut self, branch: &str, name: &str, page: &str, work: Work) -> Option<()> {
        let figure = match work.deed {
            Deed::Corrected(_) => "correct",
            Deed::Added(_) => "add note",
            Deed::MovedAfter(_) => "reorder",
        };
        self.did(
            figure,
            &format!("fr/{name} on {}: {work}", branch.rsplit('/').next()?),
        );
        self.commit(
            branch,
            &[self.git.put(&format!("fr/{name}"), page)],
            "Improve",
        );
        self.expected.work.insert(work);
        Some(())
    }

    pub(super) fn correct(&mut self) -> Option<()> {
        let branch = self.pick_branch();
        let (place, text) = self.pick_translated(self.git.pages(self.git.tip(branch)?, "fr"))?;
        let mark = format!("fix{}!", self.serial());
        let page = place
            .page
            .replace(&place.block, &format!("{} {mark}", place.block));
        let deed = Deed::Corrected(mark);
        self.save_work(branch, &place.name, &page, Work { text, deed })
    }

    pub(super) fn add_note(&mut self) -> Option<()> {
        let branch = self.pick_branch();
        let (place, text) = self.pick_translated(self.git.pages(self.git.tip(branch)?, "fr"))?;
        let note = format!("Note{}!", self.serial());
        let page = pages::with_block_after(&place.page, &place.block, &note);
        let deed = Deed::Added(note);
        self.save_work(branch, &place.name, &page, Work { text, deed })
    }

    /// Swaps two translated blocks, once for each page.
    pub(super) fn reorder(&mut self) -> Option<()> {
        let branch = self.pick_branch();
        let (place, text) = self.pick_translated(self.git.pages(self.git.tip(branch)?, "fr"))?;
        let next = place.next?;
        let deed = Deed::MovedAfter(quote(&next)?.to_owned());
        if !self
            .expected
            .reordered
            .insert(topic(&place.page).to_owned())
        {
            return None;
        }
        let page = pages::with_swapped(&place.page, &place.block, &next);
        self.save_work(branch, &place.name, &page, Work { text, deed })
    }

    /// Reverts a pass's commit, or one that landed renders, with git's message or with another.
    pub(super) fn revert_state(&mut self) -> Option<()> {
        let (back, commit) = self.pick_recent(|world, commit| {
            world.git.touches(commit, "state")
                && world.git.touches(commit, "fr")
                && !world.git.touches(commit, "en")
        })?;
        let changes = self.git.undoing(commit, self.main())?;
        let by_git = format!("Revert \"Translate\"\n\nThis reverts commit {commit}.");
        let message = self.pick([by_git.as_str(), "Go back"])?;
        self.did(
            "revert state",
            &format!("main~{back}: {}", message.lines().next()?),
        );
        let before = self.git.pages(self.main(), "fr");
        let revert = self.commit(MAIN, &changes, message);
        let after = self.git.pages(revert, "fr");
        self.has_unseen_revert = true;
        self.expected.restore(&before, &after);
        // A render that a merge set aside is taken back with its receipt, though no page shows it.
        let has_lost_receipts = |name: &str| {
            let ledger = format!("%2F{name}/receipts.jsonl");
            changes.iter().any(|it| it.path.ends_with(&ledger))
        };
        for (name, page) in &after {
            if before.get(name) != Some(page) || has_lost_receipts(name) {
                let source = pages::quotes(page).join("\n");
                self.expected.reverted.insert(name.clone(), source);
            }
        }
        for sources in [self.git.pages(commit, "en"), self.expected.seen.clone()] {
            for (name, source) in &sources {
                let translation = |pages: &pages::Pages| {
                    let mut versions = pages.clone();
                    versions.retain(|_, page| topic(page) == topic(source));
                    versions
                };
                if translation(&before) != translation(&after) || has_lost_receipts(name) {
                    self.expected.take_back(name, source, &after);
                }
            }
        }
        Some(())
    }

    /// The merge that a forge's button would make, with no driver. `None` for a conflict.
    pub(super) fn merged_tree(&self, bot: ObjectId) -> Option<ObjectId> {
        if self.git.is_ancestor(self.main(), bot) {
            return Some(self.git.tree(bot));
        }
        let output = self
            .server
            .try_git(&["merge-tree", "--write-tree", MAIN, &bot.to_string()]);
        (output.code == Some(0)).then(|| output.stdout.trim().parse().unwrap())
    }

    /// The merge that a person goes through with. Between a squash and the next pass, git may repeat a block that has
    /// landed. Committing that would be their own edit, which stays by rule 6, so they treat it as a conflict.
    fn sound_merge(&self, bot: ObjectId) -> Option<ObjectId> {
        let tree = self.merged_tree(bot)?;
        let merged = self.git.pages(self.git.commit(tree, &[], "Look"), "fr");
        let repeats = |page: &String| {
            let quotes = pages::quotes(page);
            (1..quotes.len()).any(|at| quotes[..at].contains(&quotes[at]))
        };
        (!merged.values().any(repeats)).then_some(tree)
    }

    pub(super) fn merge(&mut self) -> Option<()> {
        let bot = self.open_branch()?;
        let merge = self
            .git
            .commit(self.sound_merge(bot)?, &[self.main(), bot], "Merge bot");
        self.did("merge", "bot into main");
        self.move_branch(MAIN, merge);
        Some(())
    }

    pub(super) fn squash(&mut self) -> Option<()> {
        let tree = self.sound_merge(self.open_branch()?)?;
        if tree == self.git.tree(self.main()) {
            return None;
        }
        self.did("squash", "bot onto main");
        self.move_branch(MAIN, self.git.commit(tree, &[self.main()], "Translate"));
        Some(())
    }

    pub(super) fn update_branch(&mut self) -> Option<()> {
        let bot = self
            .open_branch()
            .filter(|bot| !self.git.is_ancestor(self.main(), *bot))?;
        let merge = self
            .git
            .commit(self.sound_merge(bot)?, &[bot, self.main()], "Merge main");
        self.did("update branch", "with main");
        self.move_branch(BOT, merge);
        Some(())
    }

    /// Nothing can keep a commit that it never saw, so what only such commits have is given up.
    pub(super) fn delete_branch(&mut self) -> Option<()> {
        let on_branch = self.git.pages(self.git.tip(BOT)?, "fr");
        let on_main = self.git.pages(self.main(), "fr");
        let seen = &self.proposed;
        let is_kept =
            |work: &Work| !work.is_in(&on_branch) || work.is_in(&on_main) || work.is_in(seen);
        self.expected.work.retain(is_kept);
        self.did("delete branch", "bot");
        self.git.delete_ref(BOT);
        Some(())
    }

    /// Where the reviewer runs a command.
    fn desk(&self, depth: &[&str]) -> Room {
        if self.way.has_runners {
            self.fresh_clone("desk", depth)
        } else {
            self.server.cd("")
        }
    }

    pub(super) fn accept(&mut self) -> Option<()> {
        self.open_branch()?;
        self.did("accept", "");
        let desk = self.desk(&[]);
        require(desk.prose("accept"));
        if self.way.has_runners {
            desk.git(&["push", "-q", "origin", "main"]);
        }
        Some(())
    }

    pub(super) fn reject(&mut self) -> Option<()> {
        let proposed = self.git.pages(self.open_branch()?, "fr");
        let landed = self.git.pages(self.main(), "fr");
        let mut waiting = self.expected.seen.clone();
        waiting.retain(|name, source| {
            proposed
                .get(name)
                .is_some_and(|page| pages::quotes(page).iter().any(|text| !has(&landed, text)))
                && self
                    .git
                    .pages(self.main(), "en")
                    .get(name)
                    .is_some_and(|now| topic(now) == topic(source))
        });
        let (name, source) = self.pick(waiting)?;
        let again = self.pick(["", "", " --again"])?;
        let line = format!("reject tr@en/{name}{again}{}", self.sync());
        self.did("reject", &format!("en/{name}{again}"));
        let output = self.desk(&["--depth=1"]).prose(&line);
        if output.stderr.contains("waits for review") {
            self.trail.push("  nothing waited".to_owned());
            return Some(());
        }
        require(output);
        self.expected.take_back(&name, &source, &landed);
        if !again.is_empty() {
            // The pass that follows also judges what was asked for just now.
            self.expected.lift(&name, &source);
            self.pass();
        }
        Some(())
    }
}
