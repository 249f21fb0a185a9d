//! A world of three clones and a server: what it holds, how its next step is chosen, and the trail that it leaves.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::accounts::Accounts;
use super::project;
use super::run::{Figures, Outcome, Run, fault_in};
use super::work::Work;
use crate::room::{Output, Room};

#[test]
fn no_promise_is_broken_whatever_people_do() {
    let run = Run {
        name: "world",
        steps: 100,
        world_steps: 200,
    };
    run.go(|seed, steps| {
        let mut world = World::new(seed);
        let fault = fault_in(|| world.live(steps));
        if fault.is_some() {
            world.copy_aside();
        }
        Outcome {
            figures: world.figures,
            trail: world.trail,
            fault,
        }
    });
}

pub struct World {
    seed: u64,
    rng: fastrand::Rng,
    /// The last number given to a text, an event or a command.
    serial: u64,
    trail: Vec<String>,
    figures: Figures,
    pub server: Room,
    pub desks: [Desk; 3],
    /// The clone whose turn it is.
    pub at: usize,
    pub accounts: Accounts,
    /// The nodes whose render a person has reverted. They may stay behind their inputs.
    pub reverted: BTreeSet<String>,
    /// How long the last pass with these flags took, so that kills fall inside one on any machine.
    pub pass_times: BTreeMap<&'static str, Duration>,
}

/// A clone, and what its person has there.
pub struct Desk {
    pub room: Room,
    /// `main`, or `side`, which is never pushed or merged.
    pub branch: &'static str,
    pub work: Work,
    /// Published files that the person has changed and not committed, with their text.
    pub cuts: BTreeMap<String, String>,
}

impl World {
    fn new(seed: u64) -> Self {
        let first = Room::new();
        project::write(&first);
        first.set_env("OPENPROSE_DEFAULT_MODEL", "setup");
        first.git(&["config", "prose.act", "true"]);
        first.prose("trigger inbox --data '\"note-0\"'").ok();
        first.write_home("sent", "");
        let server = first.clone_to("server", &["--bare"]);
        let desks = [0, 1, 2].map(|at| {
            let room = server.clone_to(&format!("clone-{at}"), &[]);
            room.sh(&format!(
                "git config user.name person-{at}; git config prose.act true; git branch side"
            ))
            .ok();
            Desk {
                room,
                branch: "main",
                work: Work::default(),
                cuts: BTreeMap::new(),
            }
        });
        desks[0]
            .room
            .git(&["config", "merge.prose.driver", "cp %B %A"]);
        desks[0].room.write(
            ".git/info/attributes",
            "state/world-model/*/published/** merge=prose\n",
        );
        Self {
            seed,
            rng: fastrand::Rng::with_seed(seed),
            serial: 0,
            trail: Vec::new(),
            figures: Figures::new(),
            accounts: Accounts::new(&first),
            server,
            desks,
            at: 0,
            reverted: BTreeSet::new(),
            pass_times: BTreeMap::new(),
        }
    }

    fn live(&mut self, steps: u64) {
        for at in 0..3 {
            self.at = at;
            self.note_work();
        }
        for step in 1..=steps {
            // Each step has choices of its own, so a kill that lands elsewhere does not change all later ones.
            self.rng.seed(self.seed << 32 | step);
            self.serial = step * 1000;
            self.at = self.rng.usize(..3);
            self.note(format!(
                "# step {step}, in clone-{} on {}",
                self.at,
                self.desk().branch
            ));
            self.take_step();
            self.check_cost();
            self.forecast();
            self.count("steps", 1);
        }
        self.end();
    }

    fn take_step(&mut self) {
        let on_main = self.desk().branch == "main";
        let flags = if on_main {
            self.pick(&["", "", "--sync", "--sync --claim"])
        } else {
            ""
        };
        match self.below(100) {
            0..8 => self.edit(),
            8..28 => self.person_acts(),
            28..38 => self.trigger(),
            38..50 => self.pass(flags),
            50..68 => self.pass_beside_person(flags),
            68..75 => self.kill(flags),
            75..79 => self.revert_render(),
            79..83 => self.wait(),
            83..85 => self.must("rm -rf .git/prose"),
            85..87 => self.must("rm ~/outage 2>/dev/null || : >~/outage"),
            87..93 => self.pull(),
            _ => self.push(),
        }
    }

    fn wait(&mut self) {
        let time = self.pick(&["1s", "2m", "25m"]);
        self.note(format!("# {time} go by"));
        self.server.advance(time);
    }

    pub fn desk(&self) -> &Desk {
        &self.desks[self.at]
    }

    pub fn desk_mut(&mut self) -> &mut Desk {
        &mut self.desks[self.at]
    }

    pub fn room(&self) -> &Room {
        &self.desk().room
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.rng.usize(..limit)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// A number that nothing else in this world has. Its thousands are the step.
    pub fn serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub fn count(&mut self, figure: &'static str, more: usize) {
        *self.figures.entry(figure).or_default() += more;
    }

    pub fn note(&mut self, line: String) {
        self.trail.push(line);
    }

    /// A shell line of the person's, which git may refuse.
    pub fn attempt(&mut self, line: &str) -> Output {
        let output = self.room().sh(line);
        self.note(if output.code == Some(0) {
            line.to_owned()
        } else {
            format!("{line}  # refused")
        });
        output
    }

    /// A shell line of the person's, which must succeed.
    #[track_caller]
    pub fn must(&mut self, line: &str) {
        let mut output = self.attempt(line);
        // On a slow machine a pass commits its batch while a render is paused, and holds git's locks for that moment.
        let has_raced = [".lock': File exists", "cannot lock ref"]
            .iter()
            .any(|sign| output.stderr.contains(sign));
        if has_raced && self.room().home("paused").exists() {
            self.count("commands that met our lock", 1);
            std::thread::sleep(Duration::from_secs(2));
            output = self.attempt(line);
        }
        output.ok();
    }

    /// The lines that a shell line prints. It changes nothing, so the trail leaves it out.
    pub fn ask(&self, line: &str) -> Vec<String> {
        self.room()
            .sh(line)
            .stdout
            .lines()
            .map(str::to_owned)
            .collect()
    }

    fn copy_aside(&mut self) {
        let copy = format!("{}/simulation-{}", env!("CARGO_TARGET_TMPDIR"), self.seed);
        let quoted = shlex::try_quote(&copy).unwrap();
        self.server.sh(&format!(
            "rm -rf {quoted} && mkdir -p {quoted} && cp -a ../. {quoted}"
        ));
        self.note(format!("# the world is copied to {copy}"));
    }
}
