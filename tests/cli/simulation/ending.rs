//! The end of a world: all clones come to one commit, whose truths are those of a cold start.

use std::collections::BTreeSet;

use super::project::NODES;
use super::world::World;

impl World {
    pub fn end(&mut self) {
        self.converge();
        for at in 0..3 {
            self.at = at;
            self.check_cost();
            self.must("git reset -q --hard && git clean -q -f notes");
        }
        for room in self
            .desks
            .iter()
            .map(|desk| &desk.room)
            .chain([&self.server])
        {
            assert_eq!(room.head(), self.server.head());
            room.assert_quiet();
        }
        assert_eq!(self.server.git(&["for-each-ref", "refs/prose/claim"]), "");
        self.count("merges", self.ask("git rev-list --merges HEAD").len());
        self.count(
            "joins",
            self.ask("git grep -h '\"joins\"' -- state | sort -u").len(),
        );
        self.count("renders", self.server.renders().len());
        let seen = self.check_consumed();
        self.check_against_cold_start(&seen);
        for room in self
            .desks
            .iter()
            .map(|desk| &desk.room)
            .chain([&self.server])
        {
            room.assert_sound();
        }
    }

    /// Ends the outage, outwaits the claims of killed runners, lifts the verdicts, and has every clone sync.
    fn converge(&mut self) {
        self.must("rm -f ~/outage");
        self.server.advance("2h");
        for at in 0..3 {
            self.at = at;
            self.note(format!("# the end, in clone-{at}"));
            self.pull();
            self.push();
            self.prose("reconcile --sync --retry").ok();
        }
        for node in self.reverted.clone() {
            let instances = || self.ask("git ls-tree -r --name-only HEAD pages | sed 's/^/page@/'");
            for name in if node == "page" {
                instances()
            } else {
                vec![node]
            } {
                self.prose(&format!("trigger {name} --sync")).ok();
            }
        }
        for at in 0..3 {
            self.at = at;
            self.note(format!("# the last pass of clone-{at}"));
            self.prose("reconcile --sync --claim").ok().ran(&[]);
        }
    }

    /// Each event that did not go to `side` was consumed exactly once. Returns all that were.
    fn check_consumed(&self) -> BTreeSet<String> {
        let truth = self.server.truth("inbox");
        let mut seen = BTreeSet::new();
        for note in truth["seen"].as_str().unwrap().split(' ') {
            assert!(
                seen.insert(note.to_owned()),
                "the event {note} was consumed twice"
            );
        }
        for event in self
            .accounts
            .events
            .iter()
            .filter(|event| event.branch != Some("side"))
        {
            assert!(
                seen.contains(&event.note),
                "the event {} was never consumed",
                event.note
            );
        }
        seen
    }

    fn check_against_cold_start(&self, events: &BTreeSet<String>) {
        // With history, a revert there would still be a verdict.
        let cold = self.server.clone_to("cold", &["--depth=1"]);
        cold.sh("git rm -q -r state out NEWS.md").ok();
        cold.commit();
        cold.prose(&format!(
            "trigger inbox --data '{}'",
            serde_json::json!(events)
        ))
        .ok();
        for node in NODES {
            assert_eq!(self.server.truth(node), cold.truth(node), "{node}");
        }
        // Corrections are all that a cold start lacks.
        let mut published = "git grep -v '^fix-' -- out NEWS.md".to_owned();
        // A revert may bring back the copy of a page that was renamed since, which `status` must then name.
        if self.reverted.contains("page") {
            let strays = self.ask(
                "git-prose status | sed -n 's/^ *\\(out[^:]*\\): its source, .* is gone.*/\\1/p'",
            );
            published.extend(strays.iter().map(|path| format!(" ':!{path}'")));
        }
        assert_eq!(
            self.room().sh(&published).stdout,
            cold.sh(&published).stdout
        );
    }
}
