//! A world in which passes commit to a side branch, and a reviewer edits, updates, merges, squashes, rebases, rejects,
//! closes and deletes it.

use std::collections::{BTreeMap, BTreeSet};

use super::run::{Figures, Outcome, Run, fault_in};
use crate::room::Room;
use crate::teams::review::{first_line, manual};

const PAGES: [&str; 2] = ["a", "b"];
const URL: &str = "git@github.invalid:team/manual.git";
/// A forge with one request, which has the fields that were last sent. It is open unless those say otherwise.
const GH: &str = r#"[ "$3" = GET ] || sed 's/^{/{"number":1,"state":"open",/' > "$HOME/request"
if [ "$3" = GET ]; then printf '[%s]' "$(cat "$HOME/request")"; else cat "$HOME/request"; fi"#;

struct World {
    server: Room,
    /// Writes the manual, and runs passes beside unfinished work.
    author: Room,
    reviewer: Room,
    random: fastrand::Rng,
    step: u64,
    /// The pages whose present version was rejected.
    rejected: BTreeSet<String>,
    /// For each page, the reviewer's notes that must survive.
    notes: BTreeMap<String, Vec<String>>,
    dropped: Vec<String>,
    /// The author's last commit is the tip of `main`, and may be amended.
    may_amend: bool,
    passes: usize,
    trail: Vec<String>,
}

#[test]
fn no_promise_is_broken_whatever_a_reviewer_does() {
    let run = Run {
        name: "reviewed",
        steps: 40,
        world_steps: 200,
    };
    run.go(|seed, steps| {
        let mut world = World::new(seed);
        let fault = fault_in(|| world.live(steps));
        Outcome {
            figures: Figures::from([("steps", world.step as usize), ("passes", world.passes)]),
            trail: world.trail,
            fault,
        }
    });
}

impl World {
    fn new(seed: u64) -> Self {
        let server = manual().clone_to("server", &["--bare"]);
        let clone = |name| server.clone_to(name, &[]).with_env("OPENPROSE_TO", "bot");
        let author = clone("author");
        let reviewer = clone("reviewer");
        let alias = format!("url.file://{}.insteadOf", server.dir.display());
        server.git(&["config", "--global", &alias, URL]);
        server.tool("gh", GH);
        server.write_home("request", "");
        author.git(&["remote", "set-url", "origin", URL]);
        author.write("unfinished", "untracked");
        Self {
            server,
            author,
            reviewer,
            random: fastrand::Rng::with_seed(seed),
            step: 0,
            rejected: BTreeSet::new(),
            notes: BTreeMap::new(),
            dropped: Vec::new(),
            may_amend: false,
            passes: 0,
            trail: Vec::new(),
        }
    }

    fn live(&mut self, steps: u64) {
        for _ in 0..steps {
            self.act();
        }
        self.pass();
        self.land("git prose accept");
        self.server.clone_to("last", &[]).assert_quiet();
        self.reviewer.assert_sound();
    }

    fn act(&mut self) {
        self.step += 1;
        self.server.advance("1m");
        let (page, choice) = (PAGES[self.random.usize(..2)], self.random.u8(..18));
        self.trail
            .push(format!("step {}: choice {choice}, page {page}", self.step));
        let has_branch = self
            .server
            .try_git(&["rev-parse", "-q", "--verify", "bot"])
            .code
            == Some(0);
        match choice {
            0..3 => self.write(page),
            3 if self.may_amend => {
                self.dropped.push(self.author.head());
                self.author
                    .sh(&format!(
                        "git commit -q --amend -m 'Reworded {}' && git push -qf",
                        self.step
                    ))
                    .ok();
            }
            4 | 5 if has_branch => self.annotate(page),
            6 if has_branch => self.land("git merge -q --no-ff --no-edit origin/bot"),
            7 if has_branch => self
                .land("git merge -q --squash origin/bot && git commit -q --allow-empty -m Squash"),
            8 if has_branch => self.land(
                "git switch -q --detach origin/bot && git rebase -q main && git switch -q -C main",
            ),
            9 => self.land("git prose accept"),
            10 if has_branch => {
                self.pass();
                self.reviewer.git(&["push", "-q", "origin", ":bot"]);
            }
            11 => self.reject(page),
            12 | 13 => self.close(),
            14 if has_branch => self.update_branch(),
            15 => self.annotate_source(page),
            _ => self.pass(),
        }
    }

    fn write(&mut self, page: &str) {
        self.author.git(&["pull", "-q", "--ff-only"]);
        self.author
            .write(&format!("en/{page}.md"), format!("version {}\n", self.step));
        self.author.sh("git commit -qam Write && git push -q").ok();
        self.rejected.remove(page);
        self.may_amend = true;
    }

    fn annotate(&mut self, page: &str) {
        let note = format!("note {}.", self.step);
        let edit = format!(
            "echo {note} >> fr/{page}.md && git commit -qam Note && git push -q origin HEAD:bot"
        );
        self.reviewer
            .sh(&format!(
                "git fetch -qp && git switch -q --detach origin/bot && {edit}"
            ))
            .ok();
        self.notes.entry(page.to_owned()).or_default().push(note);
    }

    /// Merges `main` into the branch, unless git finds a conflict.
    fn update_branch(&mut self) {
        self.reviewer
            .sh("git fetch -qp && git switch -q --detach origin/bot")
            .ok();
        self.reviewer.sh("git merge -q --no-edit origin/main && git push -q origin HEAD:bot || git merge --abort").ok();
    }

    /// Changes a line of a published page on `main` that no render and no reviewer changes.
    fn annotate_source(&mut self, page: &str) {
        self.author.git(&["pull", "-q", "--ff-only"]);
        let edit = format!(
            "sed '3s/.*/line {}/' fr/{page}.md >~/draft && cp ~/draft fr/{page}.md",
            self.step
        );
        self.author
            .sh(&format!("{edit} && git commit -qam Correct && git push -q"))
            .ok();
        self.may_amend = true;
    }

    /// A pass comes first, so that the branch holds no commit that `main` has dropped.
    fn land(&mut self, how: &str) {
        self.pass();
        self.reviewer
            .sh("git fetch -qp && git switch -q -C main origin/main")
            .ok();
        // git itself may find a conflict in a branch that was squashed before, as a forge would.
        if self.reviewer.sh(how).code != Some(0) {
            assert!(!how.contains("prose"), "{}", self.reviewer.sh(how));
            self.reviewer
                .sh("git rebase --abort; git reset -q --hard; git switch -q -C main origin/main")
                .ok();
        }
        self.reviewer.git(&["push", "-q", "origin", "main"]);
        self.may_amend = false;
    }

    fn reject(&mut self, page: &str) {
        self.pass();
        let output = self
            .reviewer
            .prose(&format!("reject --sync tr@en/{page}.md"));
        if output.code == Some(0) {
            self.rejected.insert(page.to_owned());
            self.notes.remove(page);
        } else {
            output.says("waits for review");
        }
    }

    fn waiting(&self) -> Vec<&'static str> {
        let nodes = self.reviewer.prose("review --sync --json").ok().json()["nodes"].take();
        let waits = |page: &&str| {
            nodes
                .as_array()
                .unwrap()
                .iter()
                .any(|it| it["node"] == format!("tr@en/{page}.md"))
        };
        PAGES.into_iter().filter(waits).collect()
    }

    /// Closes the request unmerged, and may delete its branch too.
    fn close(&mut self) {
        self.pass();
        let pages = self.waiting();
        if pages.is_empty() {
            return;
        }
        let request = self.server.read_home("request");
        assert!(
            !request.contains(r#""state":"closed""#),
            "{pages:?} wait, and no request is open"
        );
        self.server.write_home(
            "request",
            &request.replacen(r#""state":"open""#, r#""state":"closed""#, 1),
        );
        if self.random.bool() {
            self.reviewer.git(&["push", "-q", "origin", ":bot"]);
        }
        self.trail.push(format!("closed the request for {pages:?}"));
        for page in pages {
            self.rejected.insert(page.to_owned());
            self.notes.remove(page);
        }
        self.pass();
        assert!(self.waiting().is_empty(), "what was closed still waits");
    }

    fn pass(&mut self) {
        self.passes += 1;
        let theirs = |room: &Room| {
            (
                room.head(),
                std::fs::read(room.dir.join(".git/index")).unwrap(),
                room.read("fr/a.md"),
            )
        };
        if self.random.bool() {
            let before = theirs(&self.author);
            self.author.prose("reconcile --sync --propose").ok();
            assert!(
                theirs(&self.author) == before,
                "a pass wrote to the author's checkout"
            );
        } else {
            let runner = self
                .server
                .clone_to("runner", &["--depth=1"])
                .with_env("OPENPROSE_TO", "bot");
            runner.git(&["remote", "set-url", "origin", URL]);
            runner.prose("reconcile --sync --propose").ok();
            std::fs::remove_dir_all(&runner.dir).unwrap();
        }
        self.check();
    }

    /// Looks at what `accept` would make of `main`, in a fresh clone.
    fn check(&self) {
        let bought = self.server.read_home("bought");
        assert_eq!(
            bought.lines().count(),
            bought.lines().collect::<BTreeSet<_>>().len(),
            "bought twice:\n{bought}"
        );
        let history = self.server.try_git(&["rev-list", "main", "bot"]).stdout;
        assert!(
            !self.dropped.iter().any(|commit| history.contains(commit)),
            "a dropped commit came back"
        );
        let reader = self
            .server
            .clone_to("reader", &[])
            .with_env("OPENPROSE_TO", "bot");
        reader.prose("accept").ok();
        for page in PAGES {
            let [source, result] =
                ["en", "fr"].map(|dir| first_line(&reader, &format!("HEAD:{dir}/{page}.md")));
            assert!(
                self.rejected.contains(page) || source.to_uppercase() == result,
                "{page} is stale: {result}"
            );
            let text = reader.read(&format!("fr/{page}.md"));
            assert!(
                self.notes
                    .get(page)
                    .into_iter()
                    .flatten()
                    .all(|note| text.contains(note)),
                "a note is lost:\n{text}"
            );
        }
        reader.prose("verify").ok();
        std::fs::remove_dir_all(&reader.dir).unwrap();
    }
}
