//! The product's commands: left to run, paused while a person acts, or killed.

use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::accounts::Event;
use super::world::World;
use crate::room::{Output, Room};

/// A command of the product's, with a model that tells its spending from all other.
struct Command {
    room: Room,
    model: String,
}

pub fn rows(output: &Output) -> Vec<Value> {
    output.json()["nodes"].as_array().cloned().unwrap()
}

impl World {
    fn command(&mut self, args: &str) -> Command {
        let model = format!("command-{}", self.serial());
        self.count("passes", 1);
        self.note(format!("OPENPROSE_DEFAULT_MODEL={model} git prose {args}"));
        Command {
            room: self.room().with_env("OPENPROSE_DEFAULT_MODEL", &model),
            model,
        }
    }

    /// A command that runs to its end.
    pub fn prose(&mut self, args: &str) -> Output {
        // A pass that syncs, or takes an event, starts from a state that no dry run has seen.
        let forecast = (args.trim() == "reconcile").then(|| self.forecast());
        let command = self.command(args);
        let output = command.room.prose(&format!("{args} --json"));
        forecast.iter().for_each(|forecast| forecast.check(&output));
        self.check_result(&output);
        self.book(&command.model, false);
        self.check_work();
        output
    }

    /// Only the outage may fail a node, nothing may hold one, and a row explains each exit code 1.
    fn check_result(&mut self, output: &Output) {
        // `--sync` stops before its pass if what it fetched would replace a person's uncommitted cut.
        let is_in_the_way =
            |path: &String| output.stderr.contains("in the way") && output.stderr.contains(path);
        if output.code == Some(3)
            && output.stdout.is_empty()
            && self.desk().cuts.keys().any(is_in_the_way)
        {
            return self.count("syncs that a cut stopped", 1);
        }
        assert!(
            matches!(output.code, Some(0 | 1 | 3)) && output.stdout.starts_with('{'),
            "{output}"
        );
        let rows = rows(output);
        let words = |row: &Value| {
            format!(
                "{} {}",
                row["outcome"].as_str().unwrap(),
                row["node"].as_str().unwrap()
            )
        };
        let said: Vec<_> = rows.iter().map(words).collect();
        self.note(format!(
            "# exit {}: {}",
            output.code.unwrap(),
            said.join(", ")
        ));
        let is_failure = |row: &&Value| row["outcome"] == "failed" || row["stands_failed"] == true;
        let failures: Vec<_> = rows.iter().filter(is_failure).collect();
        assert!(rows.iter().all(|row| row["outcome"] != "held"), "{output}");
        assert!(
            failures.iter().all(|row| row["node"] == "right"),
            "{output}"
        );
        assert!(output.code != Some(1) || !failures.is_empty(), "{output}");
        self.count(
            "restores",
            rows.iter()
                .filter(|row| row["outcome"] == "restored")
                .count(),
        );
    }

    /// If a whole pass deferred nothing, then nothing is missing, behind its source or left uncommitted.
    fn check_settled(&mut self, output: &Output) {
        if output.code == Some(3) || output.stderr.contains("deferred") {
            return;
        }
        self.count("settled passes", 1);
        self.check_events();
        let dirty = self.ask("git status --porcelain -uall state out NEWS.md");
        let is_cut = |line: &String| self.desk().cuts.contains_key(&line[3..]);
        assert!(
            dirty.iter().all(is_cut),
            "a pass left these uncommitted: {dirty:?}"
        );
        if !self.reverted.contains("page") {
            let texts =
                |dir: &str| self.ask(&format!("git grep '^text' HEAD:{dir} | cut -d: -f3-"));
            assert_eq!(
                texts("out"),
                texts("pages"),
                "the copies do not follow their pages"
            );
        }
    }

    pub fn pass(&mut self, flags: &'static str) {
        let started = Instant::now();
        let output = self.prose(&format!("reconcile {flags}"));
        if !output.renders.is_empty() {
            self.pass_times.insert(flags, started.elapsed());
        }
        self.check_settled(&output);
    }

    pub fn trigger(&mut self) {
        let on_main = self.desk().branch == "main";
        let flags = if on_main {
            self.pick(&["", "--queue", "--sync", "--sync --queue"])
        } else {
            ""
        };
        let with_ids = self
            .accounts
            .events
            .iter()
            .rev()
            .filter(|event| event.has_id);
        let recent: Vec<_> = with_ids.take(3).map(|event| event.note.clone()).collect();
        if !recent.is_empty() && self.below(4) == 0 {
            // A sender that tries again may reach another clone.
            let note = self.pick(&recent);
            self.prose(&format!(
                "trigger inbox --data '\"{note}\"' --id id{} {flags}",
                &note[4..]
            ));
        } else {
            let args = self.new_event();
            self.prose(&format!("{args} {flags}"));
        }
    }

    /// The arguments that send a new event, which counts as acknowledged from now on.
    pub fn new_event(&mut self) -> String {
        let serial = self.serial();
        let event = Event {
            note: format!("note-{serial}"),
            has_id: self.below(3) == 0,
            clone: self.at,
            branch: None,
        };
        let id = if event.has_id {
            format!(" --id id-{serial}")
        } else {
            String::new()
        };
        let args = format!("trigger inbox --data '\"{}\"'{id}", event.note);
        self.accounts.events.push(event);
        self.count("events", 1);
        args
    }

    /// `--sync` defers while a person's commits are unpushed, so those are mostly pushed first.
    fn make_work(&mut self, flags: &str) {
        self.edit();
        if flags.contains("--sync") && self.below(4) > 0 {
            self.push();
        }
    }

    /// With one job, the pass does nothing while a render or action is paused, so the outcome is no race.
    pub fn pass_beside_person(&mut self, flags: &str) {
        self.make_work(flags);
        let args = format!("reconcile -j 1 {flags}");
        let command = self.command(&args);
        let room = &command.room;
        let branch = self.desk().branch;
        room.write_home("pausing", "");
        let mut running = room.start(&format!("{args} --json"));
        let mut acts_left = 1 + self.below(3);
        loop {
            room.wait_until("a pause or the end", || {
                room.home("paused").exists() || running.has_ended()
            });
            if !room.home("paused").exists() {
                break;
            }
            while acts_left > 0 && self.below(5) < 2 {
                acts_left -= 1;
                self.note(format!("# while {} runs:", room.renders().last().unwrap()));
                self.check_work();
                self.place_events();
                self.person_acts();
                self.count("acts in mid-pass", 1);
            }
            if acts_left == 0 {
                std::fs::remove_file(room.home("pausing")).unwrap();
            }
            std::fs::remove_file(room.home("paused")).unwrap();
        }
        let output = running.wait();
        let _ = std::fs::remove_file(room.home("pausing"));
        self.check_result(&output);
        self.book(&command.model, false);
        self.check_work();
        if self.desk().branch == branch {
            self.check_settled(&output);
        }
    }

    /// Every process that the pass starts inherits descriptor 3, so its end shows that all are gone.
    pub fn kill(&mut self, flags: &str) {
        if self.below(2) == 0 {
            self.make_work(flags);
        } else {
            self.queue_event();
        }
        let command = self.command(&format!("reconcile {flags}"));
        let mut shell = command.room.command("sh");
        shell.args([
            "-c",
            &format!("exec git-prose reconcile {flags} 3>&1 >/dev/null 2>&1"),
        ]);
        let mut child = shell.stdout(Stdio::piped()).spawn().unwrap();
        let longest = self
            .pass_times
            .get(flags)
            .copied()
            .unwrap_or(Duration::from_millis(200));
        let delay = longest * self.below(800) as u32 / 1000;
        std::thread::sleep(delay);
        child.kill().unwrap();
        let was_live = child.wait_with_output().unwrap().status.code().is_none();
        self.note(format!(
            "# {} {delay:.0?}",
            if was_live {
                "killed after"
            } else {
                "ended within"
            }
        ));
        self.count("kills of a live pass", usize::from(was_live));
        self.book(&command.model, was_live);
        self.check_work();
    }

    /// A revert of a render is a verdict: the next pass leaves the older truths and files as they are.
    pub fn revert_render(&mut self) {
        self.edit();
        if self.prose("reconcile").code != Some(0) {
            return;
        }
        // The body has a line for each receipt, and then a trailer.
        let body = self.ask("git log -1 --format=%b | sed '/^$/,$d'");
        if body.is_empty()
            || !body.iter().all(|line| line.starts_with("rendered "))
            || !self.revert("HEAD")
        {
            return;
        }
        self.note_work();
        let verdict = self.room().head();
        let pass = self.prose("reconcile").ok();
        // A node that was ahead of its producer, after a merge, was not in the commit. The revert has moved its input.
        if pass.renders.iter().any(|node| {
            body.iter()
                .all(|line| !line.starts_with(&format!("rendered {node}")))
        }) {
            return self.count("reverts that moved an input", 1);
        }
        pass.ran(&[]);
        // The compiled graph is no render, and follows the contracts regardless.
        let published = "'*/published/*' out NEWS.md ':!state/world-model/@forme'";
        let moved = self.ask(&format!(
            "git diff --name-only {verdict} HEAD -- {published}"
        ));
        assert!(moved.is_empty(), "a pass undid a revert of {moved:?}");
        self.count("verdicts checked", 1);
    }
}
