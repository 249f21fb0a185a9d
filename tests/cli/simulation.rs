//! Three clones and a server, driven at random. `SIMULATION_SEED` and `SIMULATION_STEPS` choose the
//! run, and `--nocapture` shows its figures. A seed fixes the choices, but not where a kill lands.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::room::{Output, Room};

const NODES: [&str; 6] = ["source", "left", "right", "inbox", "join", "tick"];

/// Reports a cost, and notes what was given to the render.
const PAY: &str = r#"echo '{"tokens": {"fresh": 5, "reused": 0}}' >"$PROSE_REPORT"
echo "$PROSE_NODE $(cat "$PROSE_EVENTS" "$PROSE_INPUTS"/*/* "$PROSE_PRIOR"/* 2>/dev/null | cksum)" >>"$HOME/paid""#;

#[test]
fn clones_agree_after_anything() {
    let number = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (seed, steps) = (number("SIMULATION_SEED", 1), number("SIMULATION_STEPS", 80));
    let (started, mut world) = (Instant::now(), World::new(seed));
    for step in 0..steps {
        world.step = step;
        world.act();
    }
    world.converge();
    world.check();
    println!("seed {seed}: {steps} steps in {:.0?}: {:?}", started.elapsed(), world.figures);
}

/// A diamond over the files in `data/`, a gateway that feeds its join, and a node with a clock.
fn write_root(room: &Room) {
    let source = r#"echo "{\"a\": \"$(cat data/a*)\", \"b\": \"$(cat data/b*)\"}""#;
    room.node("source").requires("`data/*.txt`: the data").facets(&["a", "b"]).render(source);
    let left = r#"input source | tee "$PROSE_OUT/copy.txt" >"$PROSE_OUT/truth.json""#;
    room.node("left").requires("`a` from `source`").render(&format!("{PAY}\n{left}"));
    let right = r#"[ ! -e "$HOME/outage" ]; input source"#;
    room.node("right").requires("`b` from `source`").section("Goal", "Draft 0.").render(right);
    // An event that is consumed twice, or never, shows in this truth.
    let inbox = r#"seen=$(cat "$PROSE_PRIOR/truth.json" "$PROSE_EVENTS" 2>/dev/null | grep -o 'note-[0-9]*' | sort)
echo "{\"seen\": \"$(echo $seen)\"}""#;
    room.node("inbox").gateway().render(&format!("{PAY}\n{inbox}"));
    let join = r#"echo "{\"left\": $(input left), \"right\": $(input right), \"inbox\": \"$(input inbox | cksum)\"}""#;
    let all = ["left", "right", "inbox"].map(|name| format!("`{name}`: all of it"));
    all.iter().fold(room.node("join"), |node, need| node.requires(need)).render(&format!("{PAY}\n{join}"));
    room.node("tick").continuity("self-driven: every hour").render(r#"echo "{\"hour\": \"${PROSE_NOW%%:*}\"}""#);
    for name in ["data/a", "data/b", "notes/"] {
        (0..3).for_each(|owner| room.write(&format!("{name}{owner}.txt"), "0 "));
    }
    room.commit();
}

struct World {
    rng: fastrand::Rng,
    step: u64,
    server: Room,
    clones: [Room; 3],
    /// The clone whose turn it is.
    at: usize,
    events: BTreeSet<String>,
    events_with_ids: Vec<String>,
    subjects: Vec<String>,
    committed: BTreeMap<String, String>,
    uncommitted: BTreeMap<(usize, String), String>,
    paid: BTreeSet<(usize, String)>,
    /// How long the last pass with these flags took, so that kills fall inside one on any machine.
    pass_times: BTreeMap<&'static str, Duration>,
    figures: BTreeMap<&'static str, usize>,
}

impl World {
    fn new(seed: u64) -> Self {
        let first = Room::new();
        write_root(&first);
        first.prose("trigger inbox --data '\"note-\"'").ok();
        first.write_home("paid", "");
        let server = first.clone_to("server", &["--bare"]);
        let clones = ["one", "two", "three"].map(|name| server.clone_to(name, &[]));
        clones[0].git(&["config", "merge.prose.driver", "cp %B %A"]);
        clones[0].write(".git/info/attributes", "state/world-model/*/published/** merge=prose\n");
        Self {
            rng: fastrand::Rng::with_seed(seed),
            step: 0,
            server,
            clones,
            at: 0,
            events: ["note-".to_owned()].into(),
            events_with_ids: Vec::new(),
            subjects: Vec::new(),
            committed: BTreeMap::new(),
            uncommitted: BTreeMap::new(),
            paid: BTreeSet::new(),
            pass_times: BTreeMap::new(),
            figures: BTreeMap::new(),
        }
    }

    fn room(&self) -> &Room {
        &self.clones[self.at]
    }

    fn count(&mut self, figure: &'static str, more: usize) {
        *self.figures.entry(figure).or_default() += more;
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.rng.usize(..choices.len())]
    }

    fn act(&mut self) {
        self.at = self.rng.usize(..3);
        let flags = self.pick(&["", "", "--sync", "--sync --claim"]);
        match self.rng.u32(..100) {
            0..12 => self.edit(),
            12..17 => self.scribble(),
            17..32 => self.trigger(),
            32..48 => self.pass(flags),
            48..58 => self.kill(flags),
            58..62 => self.drop_renders(),
            62..72 => self.server.advance(self.rng.choice(["1s", "2m", "25m"]).unwrap()),
            72..75 if self.room().exists(".git/prose") => self.room().remove(".git/prose"),
            75..78 => drop(self.room().sh("rm ~/outage || : >~/outage")),
            78..88 => self.pull(),
            _ => self.push(),
        }
    }

    /// Each clone has files of its own, so only state can conflict.
    fn edit(&mut self) {
        let (path, text) = if self.at == 1 && self.rng.u32(..5) == 0 {
            let path = "src/right.prose.md".to_owned();
            let text = self.room().read(&path).replacen("Draft ", &format!("Draft {} ", self.step), 1);
            (path, text)
        } else {
            (format!("data/{}{}.txt", self.pick(&["a", "b"]), self.at), format!("step {} ", self.step))
        };
        let subject = format!("Edit at step {}", self.step);
        self.room().write(&path, &text);
        self.room().git(&["add", &path]);
        self.room().git(&["commit", "-q", "-m", &subject]);
        self.committed.insert(path, text);
        self.subjects.push(subject);
    }

    fn scribble(&mut self) {
        let (path, text) = (format!("{}{}.txt", self.pick(&["notes/", "untracked"]), self.at), self.step.to_string());
        self.room().write(&path, &text);
        self.uncommitted.insert((self.at, path), text);
    }

    fn trigger(&mut self) {
        let flags = self.pick(&["", "--queue", "--sync", "--sync --queue"]);
        let fresh = format!("note-{}", self.step);
        let (note, id) = match self.rng.u32(..4) {
            // A sender that tries again may reach another clone.
            0 => (self.rng.choice(self.events_with_ids.iter().rev().take(3)).cloned().unwrap_or(fresh), true),
            choice => (fresh, choice == 1),
        };
        let id = if id { format!("--id {}", note.replace("note", "id")) } else { String::new() };
        self.events_with_ids.extend((!id.is_empty()).then(|| note.clone()));
        self.send(note, &format!("{id} {flags}"));
    }

    fn send(&mut self, note: String, flags: &str) -> Output {
        let args = format!("trigger inbox --data '\"{note}\"' {flags}");
        self.events.insert(note);
        self.prose(&args)
    }

    fn pass(&mut self, flags: &'static str) {
        let started = Instant::now();
        if !self.prose(&format!("reconcile {flags}")).renders.is_empty() {
            self.pass_times.insert(flags, started.elapsed());
        }
    }

    /// Resets past commits of renders that were not pushed.
    fn drop_renders(&mut self) {
        let line = "git diff --quiet HEAD state && git log --format=%s @{u}..@ | head -n 1 | grep -q '^prose: render' \
                    && git diff --quiet @^ @ -- '*/events*' && git reset -q --keep @^";
        while self.room().sh(line).code == Some(0) {
            self.count("commits dropped", 1);
        }
    }

    /// A command that runs to its end. Only the outage may fail a node, and nothing may hold one.
    fn prose(&mut self, args: &str) -> Output {
        let output = self.room().prose(&format!("{args} --json"));
        let place = format!("step {} in clone {}:\n{output}", self.step, self.at);
        assert!(matches!(output.code, Some(0 | 1 | 3)) && output.stdout.starts_with('{'), "{place}");
        let rows = output.json()["nodes"].as_array().cloned().unwrap();
        let with = |outcome| rows.iter().filter(move |row| row["outcome"] == outcome);
        assert!(with("held").count() == 0 && with("failed").all(|row| row["node"] == "right"), "{place}");
        // A node whose retry is deferred still stands failed.
        let stands_failed = || self.room().status("right")["state"] == "failed";
        assert!(output.code != Some(1) || with("failed").count() > 0 || stands_failed(), "{place}");
        self.count("restores", with("restored").count());
        for render in self.room().read_home("paid").lines() {
            assert!(self.paid.insert((self.at, render.to_owned())), "{render} was paid for twice at {place}");
        }
        self.room().write_home("paid", "");
        output
    }

    /// Every process that the pass starts inherits descriptor 3, so its end shows that all are gone.
    fn kill(&mut self, flags: &str) {
        if self.rng.bool() {
            self.send(format!("note-{}", self.step), "--queue");
        }
        let mut command = self.room().command("sh");
        command.args(["-c", &format!("exec git-prose reconcile {flags} 3>&1 >/dev/null 2>&1")]);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let longest = self.pass_times.get(flags).copied().unwrap_or(Duration::from_millis(200));
        std::thread::sleep(longest.mul_f64(self.rng.f64() * 0.7));
        child.kill().unwrap();
        let was_live = child.wait_with_output().unwrap().status.code().is_none();
        self.count("kills of a live pass", usize::from(was_live));
        self.room().write_home("paid", "");
    }

    fn pull(&mut self) {
        // git will not pull over what a killed pass has staged.
        if !self.room().git(&["status", "--porcelain", "state"]).is_empty() {
            self.count("commits cut off", 1);
            self.prose("reconcile");
        }
        let how = self.pick(&["--rebase", "--no-rebase"]);
        let mut output = self.room().try_git(&["pull", "--autostash", "--no-edit", how]);
        self.count("rebases", usize::from(output.stderr.contains("Rebasing (")));
        while output.code != Some(0) {
            assert!(self.at != 0 && output.stdout.contains("CONFLICT"), "step {}:\n{output}", self.step);
            self.count("conflicts resolved", 1);
            if self.rng.u32(..4) == 0 {
                let note = format!("note-{}", 1_000_000_000 + self.figures["conflicts resolved"]);
                self.send(note, "").exits(3);
            }
            self.room().prose("resolve").ok();
            output = self.room().try_git(&[if how == "--rebase" { "rebase" } else { "merge" }, "--continue"]);
        }
    }

    fn push(&mut self) {
        if self.room().try_git(&["push", "-q"]).code != Some(0) {
            self.pull();
            self.room().git(&["push", "-q"]);
        }
    }

    /// Ends the outage, outwaits the claims of killed runners, and has every clone sync.
    fn converge(&mut self) {
        self.server.sh("rm -f ~/outage").ok();
        self.server.advance("1h");
        for at in 0..3 {
            self.at = at;
            self.push();
            self.prose("reconcile --sync --retry").ok();
        }
        for at in 0..3 {
            self.at = at;
            self.prose("reconcile --sync --claim").ok().ran(&[]);
        }
    }

    fn check(&mut self) {
        for ((at, path), text) in &self.uncommitted {
            assert_eq!(self.clones[*at].read(path), *text, "{path}");
            self.clones[*at].sh(&format!("git restore {path} || rm {path}")).ok();
        }
        for room in self.clones.iter().chain([&self.server]) {
            assert_eq!(room.head(), self.server.head());
            room.assert_sound();
            room.assert_quiet();
        }
        assert_eq!(self.server.git(&["for-each-ref", "refs/prose/claim"]), "");
        let log = self.server.git(&["log", "--format=%s"]);
        let subjects: BTreeSet<_> = log.lines().collect();
        self.subjects.iter().for_each(|subject| assert!(subjects.contains(&subject[..]), "lost: {subject}"));
        self.committed.iter().for_each(|(path, text)| assert_eq!(self.room().read(path), *text, "{path}"));
        let seen = self.server.truth("inbox");
        assert_eq!(seen["seen"].as_str().unwrap().split(' ').collect::<Vec<_>>(), Vec::from_iter(&self.events));

        let receipts = self.room().sh("cat state/world-model/*/receipts.jsonl state/world-model/*/receipts/*").stdout;
        let joins: BTreeSet<_> = receipts.lines().filter(|line| line.contains("\"joins\"")).collect();
        self.count("joins", joins.len());
        self.count("merges", self.server.git(&["rev-list", "--merges", "HEAD"]).lines().count());
        self.count("renders", self.server.renders().len());
        self.count("events", self.events.len());
        self.count("user commits", self.subjects.len());

        let cold = self.server.clone_to("cold", &[]);
        cold.remove("state");
        cold.commit();
        cold.prose(&format!("trigger inbox --data '{}'", serde_json::json!(self.events))).ok().ran(&NODES);
        NODES.iter().for_each(|node| assert_eq!(self.server.truth(node), cold.truth(node), "{node}"));
    }
}
