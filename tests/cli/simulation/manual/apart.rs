//! A clone that renders by itself while `main` moves on, and then meets it again by git or by `--sync`.

use gix::ObjectId;

use super::expected::{Deed, Expected, Work};
use super::pages::{Pages, reworded, topic};
use super::passes::require;
use super::repository::Repository;
use super::{MAIN, World};
use crate::room::Room;
use crate::simulation::run::fail;

pub struct Laptop {
    room: Room,
    cloned_at: ObjectId,
    /// What was expected when it was cloned.
    base: Expected,
    pub expected: Expected,
    /// Its owner has made a commit.
    has_own_work: bool,
}

impl Laptop {
    fn pages(&self, dir: &str) -> Pages {
        let git = Repository::open(&self.room.dir);
        git.pages(git.tip(MAIN).unwrap(), dir)
    }

    fn save(&mut self, path: &str, page: &str) {
        self.room.write(path, page);
        self.room.git(&["commit", "-qam", "Work apart"]);
        self.has_own_work = true;
    }
}

impl World {
    fn clone_laptop(&mut self) -> Laptop {
        let room = self.fresh_clone("laptop", &[]);
        if self.rng.bool() {
            require(room.prose("init"));
            self.trail
                .push("a new laptop has the merge driver".to_owned());
        }
        Laptop {
            room,
            cloned_at: self.main(),
            base: self.expected.clone(),
            expected: self.expected.clone(),
            has_own_work: false,
        }
    }

    /// The laptop's owner may edit a source or correct a translation, and then runs a pass.
    pub(super) fn work_apart(&mut self) -> Option<()> {
        let mut laptop = self.laptop.take().unwrap_or_else(|| self.clone_laptop());
        match self.rng.u8(..3) {
            0 => self.edit_apart(&mut laptop),
            1 => self.correct_apart(&mut laptop),
            _ => None,
        };
        let (output, requests) = self.reconcile(&laptop.room, "");
        require(output);
        laptop.expected.meet(&laptop.pages("en"));
        laptop.expected.pay(&requests);
        let translations = laptop.pages("fr");
        laptop.expected.check(&translations);
        self.laptop = Some(laptop);
        Some(())
    }

    fn edit_apart(&mut self, laptop: &mut Laptop) -> Option<()> {
        let place = self.pick_place(laptop.pages("en"))?;
        let version = self.serial();
        let path = format!("en/{}", place.name);
        self.did(
            "edit apart",
            &format!("{path}: {} to v{version}", topic(&place.block)),
        );
        laptop.save(
            &path,
            &place
                .page
                .replace(&place.block, &reworded(&place.block, version)),
        );
        Some(())
    }

    fn correct_apart(&mut self, laptop: &mut Laptop) -> Option<()> {
        let (place, text) = self.pick_translated(laptop.pages("fr"))?;
        let mark = format!("fix{}!", self.serial());
        let path = format!("fr/{}", place.name);
        laptop.save(
            &path,
            &place
                .page
                .replace(&place.block, &format!("{} {mark}", place.block)),
        );
        let deed = Deed::Corrected(mark);
        let work = Work { text, deed };
        self.did("correct apart", &format!("{path}: {work}"));
        laptop.expected.work.insert(work);
        Some(())
    }

    pub(super) fn rejoin(&mut self) -> Option<()> {
        let mut laptop = self.laptop.take()?;
        // `--sync` pushes no commit of a person's that the remote lacks, as "Syncing" in the manual says. One that
        // `main` has dropped since the clone is such a commit.
        let by_sync = !laptop.has_own_work
            && self.rng.bool()
            && self.git.is_ancestor(laptop.cloned_at, self.main());
        if by_sync {
            self.did("rejoin by --sync", "");
        } else if !self.pull(&laptop.room) {
            // Its owner gives up, and the laptop's work never reaches anyone.
            self.did("give up", "at a conflict between people");
            return Some(());
        }
        let flags = if by_sync { " --sync" } else { "" };
        let (output, requests) = self.reconcile(&laptop.room, flags);
        require(output);
        if !by_sync {
            laptop.room.git(&["push", "-q"]);
        }
        let sources = self.sources();
        laptop.expected.meet(&sources);
        self.expected.meet(&sources);
        self.expected.join(&laptop.base, &laptop.expected);
        self.expected.pay(&requests);
        self.expected.check(&self.git.pages(self.main(), "fr"));
        Some(())
    }

    /// Returns whether git and `resolve` settled everything. They may leave only what people changed.
    fn pull(&mut self, room: &Room) -> bool {
        let (flag, operation) = self
            .pick([("--rebase", "rebase"), ("--no-rebase", "merge")])
            .unwrap();
        self.did("pull", flag);
        let mut output = room.try_git(&["pull", "--no-edit", flag]);
        while output.code != Some(0) {
            assert!(output.stdout.contains("CONFLICT"), "{output}");
            self.did("resolve", "");
            let resolved = room.prose("resolve");
            let left = room.git(&["diff", "--name-only", "--diff-filter=U"]);
            if left
                .lines()
                .any(|path| path.starts_with("en/") || path.starts_with("fr/"))
            {
                self.trail
                    .push(format!("  it leaves {}", left.replace('\n', " ")));
                return false;
            }
            if !left.is_empty() {
                fail("unresolved", format!("{left}\n{resolved}"));
            }
            require(resolved);
            output = room.try_git(&[operation, "--continue"]);
        }
        true
    }
}
