//! Passes in the shared repository, in fresh runners and in a clone that stays, and the checks that follow them.

use serde_json::Value;

use super::expected::Request;
use super::pages::{Pages, blocks, has, topic};
use super::repository::Repository;
use super::{BOT, MAIN, World};
use crate::room::{Output, Room};
use crate::simulation::run::fail;

/// Where the side branch's last tip is kept.
const LAST_SIDE: &str = "refs/prose/side/bot";

/// Nothing in these worlds is a reason for a command to fail or defer.
pub fn require(output: Output) -> Output {
    if output.code != Some(0) {
        fail("exit", output.to_string());
    }
    output
}

/// What a pass asked for, and the translations that it left.
#[derive(Debug, PartialEq)]
struct Effect {
    requests: Vec<Request>,
    pages: Pages,
}

impl Effect {
    fn of(requests: Vec<Request>, room: &Room) -> Self {
        let git = Repository::open(&room.dir);
        let mut tips = [BOT, "refs/remotes/origin/bot", MAIN].into_iter();
        let pages = git.pages(tips.find_map(|name| git.tip(name)).unwrap(), "fr");
        Self { requests, pages }
    }

    fn compare(&self, shallow: &Self) {
        if self != shallow {
            fail(
                "depth",
                format!("a full clone: {self:#?}\nat depth 1: {shallow:#?}"),
            );
        }
    }
}

impl World {
    pub(super) fn sync(&self) -> &'static str {
        if self.way.has_runners { " --sync" } else { "" }
    }

    /// It takes the place of the last clone with that name.
    pub(super) fn fresh_clone(&self, name: &str, args: &[&str]) -> Room {
        if self.server.beside(name).dir.exists() {
            self.server.beside(name).remove("");
        }
        self.server.clone_to(name, args)
    }

    /// What the agent was asked for since this was last called.
    pub(super) fn take_requests(&self) -> Vec<Request> {
        let mut requests = Vec::new();
        for line in self.server.read_home("asked").lines() {
            let request: Value = serde_json::from_str(line).unwrap();
            for block in request["blocks"].as_array().unwrap() {
                requests.push(Request {
                    text: block["text"].as_str().unwrap().to_owned(),
                    was: block["was"]["result"].as_str().unwrap_or("").to_owned(),
                });
            }
        }
        self.server.write_home("asked", "");
        requests.sort();
        requests
    }

    /// Runs a pass, and adds it to the trail.
    pub(super) fn reconcile(&mut self, room: &Room, flags: &str) -> (Output, Vec<Request>) {
        let output = room.prose(&format!("reconcile{flags}"));
        let requests = self.take_requests();
        let topics: Vec<_> = requests.iter().map(|it| topic(&it.text)).collect();
        let place = room.dir.file_name().unwrap().display();
        self.count("passes", 1);
        self.count("blocks bought", requests.len());
        self.trail.push(format!(
            "pass{flags} in {place} asks for [{}]",
            topics.join(" ")
        ));
        let warnings = output
            .stderr
            .lines()
            .filter(|line| line.starts_with("warning"));
        self.trail.extend(warnings.map(|line| format!("  {line}")));
        (output, requests)
    }

    pub(super) fn pass(&mut self) -> Option<()> {
        let room = if !self.way.has_runners {
            self.server.cd("")
        } else if self.rng.u8(..4) > 0 {
            self.count("passes at depth 1", 1);
            self.fresh_clone("runner", &["--depth=1"])
        } else {
            self.standing_clone()
        };
        self.pass_in(&room);
        // A fault in the ledgers stays, so it is enough to look now and then.
        if self.rng.u8(..6) == 0 {
            self.check_ledgers(&room);
        }
        Some(())
    }

    /// A full clone that keeps what its earlier passes left. Its owner follows `main`, also through forced pushes.
    fn standing_clone(&self) -> Room {
        let room = self.server.beside("clone");
        if !room.dir.exists() {
            return self.fresh_clone("clone", &[]);
        }
        room.git(&["fetch", "-q", "origin", "main"]);
        room.git(&["reset", "-q", "--hard", "origin/main"]);
        room
    }

    pub(super) fn pass_in(&mut self, room: &Room) -> Vec<Request> {
        let main = self.main();
        let (output, requests) = self.reconcile(room, self.sync());
        let output = require(output);
        if self.way.has_side && self.main() != main {
            fail("source moved", "a pass wrote to main".to_owned());
        }
        self.has_unseen_revert = false;
        self.expected.meet(&self.git.pages(main, "en"));
        self.expected.pay(&requests);
        self.proposed = self.proposal(room);
        self.expected.settle_rivals(&output.stderr, &self.proposed);
        self.expected.check(&self.proposed);
        requests
    }

    /// The translations that `main` would have if all that waits were merged.
    fn proposal(&self, room: &Room) -> Pages {
        let main = self.main();
        let side = self.git.tip(BOT).or(self.git.tip(LAST_SIDE));
        let Some(side) = side.filter(|side| !self.git.is_ancestor(*side, main)) else {
            return self.git.pages(main, "fr");
        };
        if self.git.is_ancestor(main, side) {
            return self.git.pages(side, "fr");
        }
        let review = require(room.prose("review --json")).json();
        let is_empty = |field: &str| review[field].as_array().unwrap().is_empty();
        if is_empty("nodes") && is_empty("other_files") {
            return self.git.pages(main, "fr");
        }
        let Some(tree) = self.merged_tree(side) else {
            fail(
                "conflict",
                "after a pass, git cannot merge what waits".to_owned(),
            );
        };
        self.git.pages(self.git.commit(tree, &[], "Look"), "fr")
    }

    fn check_ledgers(&self, room: &Room) {
        let verify = room.prose("verify");
        if verify.code != Some(0) {
            fail("verify", verify.to_string());
        }
        let shown = require(room.prose("cost --json")).json()["total"]["fresh"].take();
        let spent = self.expected.spent;
        if shown != spent {
            fail(
                "cost",
                format!("`cost` shows {shown} tokens, and {spent} were spent"),
            );
        }
    }

    /// Between passes, the job is not current while a block has no translation on any branch.
    pub(super) fn status(&mut self) -> Option<()> {
        let tips = [MAIN, BOT, LAST_SIDE]
            .into_iter()
            .filter_map(|name| self.git.tip(name));
        let known: Vec<_> = tips.map(|tip| self.git.pages(tip, "fr")).collect();
        let is_new = |text: &&str| !known.iter().any(|pages| has(pages, text));
        let mut behind = self.sources();
        behind.retain(|name, source| {
            blocks(source).iter().any(is_new) && !self.expected.may_be_behind(name, source)
        });
        let name = behind.keys().next()?;
        self.did("status", "");
        let status = require(self.server.prose("status --json"));
        if status.row("tr")["state"] == "current" {
            fail("current while stale", format!("en/{name} has new text"));
        }
        Some(())
    }

    /// A pass in a depth-1 clone does what it does in a full one. Without `--sync`, it may defer instead.
    pub(super) fn compare_depths(&mut self) -> Option<()> {
        // The manual says that only `--sync` fetches the history which shows a revert.
        if self.has_unseen_revert && !self.way.has_runners {
            return None;
        }
        self.did("compare depths", "");
        let full = self.fresh_clone("full", &[]);
        if self.way.has_runners {
            // The full clone has a copy of the server to itself, so only the other's pass counts.
            let copy = self.fresh_clone("copy", &["--mirror"]);
            full.git(&["remote", "set-url", "origin", copy.dir.to_str().unwrap()]);
            let (output, requests) = self.reconcile(&full, " --sync");
            require(output);
            let expected = Effect::of(requests, &copy);
            let requests = self.pass_in(&self.fresh_clone("runner", &["--depth=1"]));
            expected.compare(&Effect::of(requests, &self.server));
            return Some(());
        }
        let shallow = self.fresh_clone("shallow", &["--depth=1", "--no-single-branch"]);
        let (output, requests) = self.reconcile(&shallow, "");
        if output.code == Some(3) {
            self.count("deferred at depth 1", 1);
            return Some(());
        }
        require(output);
        let found = Effect::of(requests, &shallow);
        let (output, requests) = self.reconcile(&full, "");
        require(output);
        Effect::of(requests, &full).compare(&found);
        Some(())
    }

    /// After a last pass all is in order, and another does nothing.
    pub(super) fn end(&mut self) {
        self.trail.push("the end:".to_owned());
        self.server.set_now(&self.git.advance().to_string());
        let room = if self.way.has_runners {
            self.fresh_clone("runner", &["--depth=1"])
        } else {
            self.server.cd("")
        };
        self.pass_in(&room);
        self.check_ledgers(&room);
        let tips = |git: &Repository| [git.tip(MAIN), git.tip(BOT)];
        let before = tips(&self.git);
        let output = require(room.prose(&format!("reconcile{}", self.sync())));
        if tips(&self.git) != before || !self.take_requests().is_empty() {
            fail("not quiet", output.to_string());
        }
        self.server.git(&["fsck", "--strict", "--no-dangling"]);
    }
}
