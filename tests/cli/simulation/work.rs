//! The first promise: no pass takes away or changes a byte of a person's.

use std::collections::BTreeSet;

use super::world::World;

/// A line for each thing that a person has: a file on disk, in the index or in `HEAD`, a commit, a
/// correction of a published file, a stash, and the branch that is checked out.
pub type Work = BTreeSet<String>;

impl World {
    /// The paths that only this clone's person edits.
    pub fn own_paths(&self) -> String {
        let at = self.at;
        let contract = if at == 1 { " src/right.prose.md" } else { "" };
        format!("data/{at} pages/{at} notes/{at}{contract}")
    }

    fn work(&self) -> Work {
        let paths = self.own_paths();
        let at = self.at;
        let lines = self.ask(&format!(
            "grep -r '' {paths}
             git ls-files -s {paths}
             git ls-tree -r HEAD {paths}
             git grep -h '^fix-' HEAD -- out/{at}
             git log --format=%s --author=person-{at} --grep='^Edit'
             git for-each-ref --format='%(HEAD) %(refname)' refs/heads
             git rev-parse -q --verify refs/stash"
        ));
        lines.into_iter().collect()
    }

    /// After the person has acted: whatever they have now is theirs to keep.
    pub fn note_work(&mut self) {
        self.desk_mut().work = self.work();
        let desk = self.desk_mut();
        desk.cuts
            .retain(|path, text| desk.room.exists(path) && desk.room.read(path) == *text);
    }

    pub fn check_work(&self) {
        let (before, now) = (&self.desk().work, self.work());
        let lost: Vec<_> = before.difference(&now).collect();
        // A join may bring back a correction.
        let gained: Vec<_> = now
            .difference(before)
            .filter(|line| !line.starts_with("fix-"))
            .collect();
        assert!(
            lost.is_empty() && gained.is_empty(),
            "a person's work was changed: lost {lost:?}, gained {gained:?}"
        );
        for (path, text) in &self.desk().cuts {
            let on_disk = std::fs::read_to_string(self.room().dir.join(path)).ok();
            assert_eq!(
                on_disk.as_ref(),
                Some(text),
                "a person's uncommitted edit of {path} was changed"
            );
        }
    }
}
