//! A manual that is translated by block, with an author, a reviewer, and passes that run in several places.
//!
//! People commit straight to the shared repository from this process, which costs far less than a pass. Every block has
//! a text of its own, and its translation quotes that text. So all that is expected can be read from the branches.

mod apart;
mod author;
mod expected;
mod moves;
mod pages;
mod passes;
mod repository;
mod reviewer;

use fastrand::Rng;
use gix::ObjectId;

use self::apart::Laptop;
use self::expected::Expected;
use self::moves::{Move, Step};
use self::pages::Pages;
use self::repository::{Change, Repository};
use super::run::{Figures, Outcome, Run, fault_in, setting};
use crate::room::Room;

const MAIN: &str = "refs/heads/main";
const BOT: &str = "refs/heads/bot";

const CONTRACT: &str = "---\nname: tr\nkind: responsibility\n---\n\n### Requires\n\n- each `en/*.md`\n\n\
    ### Maintains\n\nThe same page in French.\n\n### Runtime\n\n- `publish`: `fr/**`\n- `by`: `block`\n";

/// The agent, which starts no process. It notes the request, quotes each block, and costs a token for each.
const TRANSLATOR: &str = r#"read -r rest <"$PROSE_BLOCKS"
printf '%s\n' "$rest" >>"$HOME/asked"
count=0 answers=
while case $rest in *'"id":"'*) true;; *) false;; esac; do
    rest=${rest#*'"id":"'}; id=${rest%%'"'*}; rest=${rest#*'"text":"'}
    answers="$answers,\"$id\":\"«${rest%%'"'*}»\"" count=$((count + 1))
done
echo "{${answers#,}}" >"$PROSE_OUT/truth.json"
echo "{\"tokens\": {\"fresh\": $count}}" >"$PROSE_REPORT""#;

#[test]
fn no_promise_is_broken_whatever_an_author_and_a_reviewer_do() {
    let run = Run {
        name: "manual",
        steps: 160,
        world_steps: 40,
    };
    run.go(|seed, length| {
        let mut world = World::new(seed);
        let plan = moves::plan(seed, world.way);
        let outcome = world.live(plan, length);
        if outcome.fault.is_some() && setting("SIMULATION_SHRINK", 0) == 1 {
            return shrink(seed, world.taken, outcome);
        }
        outcome
    });
}

/// Leaves out runs of steps, and then single ones, as long as the same promise is broken.
fn shrink(seed: u64, mut steps: Vec<Step>, mut shortest: Outcome) -> Outcome {
    let promise = |outcome: &Outcome| outcome.fault.as_ref().map(|fault| fault.promise);
    let mut size = steps.len();
    while size > 1 {
        size = size.div_ceil(2);
        let mut start = 0;
        while start < steps.len() {
            let mut fewer = steps.clone();
            fewer.drain(start..steps.len().min(start + size));
            let mut world = World::new(seed);
            let outcome = world.live(fewer.into_iter(), u64::MAX);
            if promise(&outcome) == promise(&shortest) {
                steps = world.taken;
                shortest.trail = outcome.trail;
                shortest.fault = outcome.fault;
            } else {
                start += size;
            }
        }
    }
    shortest
}

/// How a team works.
#[derive(Clone, Copy, Debug)]
struct Way {
    /// Passes commit to the side branch `bot`, and otherwise to `main`.
    has_side: bool,
    /// Passes run in clones with `--sync`, and otherwise in the shared repository.
    has_runners: bool,
}

struct World {
    way: Way,
    /// The shared repository, which is bare.
    server: Room,
    git: Repository,
    expected: Expected,
    /// The translations, as the last pass left them.
    proposed: Pages,
    laptop: Option<Laptop>,
    /// State was reverted since the last pass.
    has_unseen_revert: bool,
    /// The commits that the author made, and so may amend or drop.
    authored: Vec<ObjectId>,
    /// The choices of the present step.
    rng: Rng,
    /// The last number that was given to a text. Its tens are the step.
    serial: u32,
    taken: Vec<Step>,
    trail: Vec<String>,
    figures: Figures,
}

impl World {
    fn new(seed: u64) -> Self {
        // A pass with `--sync` costs as much as five without, so fewer worlds have runners.
        let way = Way {
            has_side: !seed.is_multiple_of(3),
            has_runners: seed % 4 == 1,
        };
        let server = Room::init(&["--bare"]);
        server.set_env("OPENPROSE_AGENT_COMMAND", TRANSLATOR);
        if way.has_side {
            server.set_env("OPENPROSE_TO", "bot");
        }
        // Both settings only save time.
        let settings = "[receive]\nautogc = false\n[init]\ntemplateDir =\n";
        server.write_home(".gitconfig", &(server.read_home(".gitconfig") + settings));
        server.write_home("asked", "");
        let mut world = Self {
            way,
            git: Repository::open(&server.dir),
            server,
            expected: Expected::default(),
            proposed: Pages::new(),
            laptop: None,
            has_unseen_revert: false,
            authored: Vec::new(),
            rng: Rng::with_seed(seed),
            serial: 0,
            taken: Vec::new(),
            trail: vec![format!("{way:?}")],
            figures: Figures::new(),
        };
        let mut files = vec![world.git.put("src/tr.prose.md", CONTRACT)];
        for name in ["en/a.md", "en/b.md"] {
            let page = world.fresh_page();
            files.push(world.git.put(name, &page));
        }
        let tree = world.git.edited(world.git.empty_tree(), &files);
        let first = world.git.commit(tree, &[], "Start");
        world.git.set_tip(MAIN, first);
        world
    }

    /// Takes steps until so many have done something, and then has the last checks made.
    fn live(&mut self, plan: impl Iterator<Item = Step>, length: u64) -> Outcome {
        let fault = fault_in(|| {
            for step in plan {
                if self.taken.len() as u64 == length {
                    break;
                }
                self.taken.push(step);
                if self.take(step).is_none() {
                    self.taken.pop();
                }
            }
            self.end();
        });
        self.count("steps", self.taken.len());
        Outcome {
            figures: std::mem::take(&mut self.figures),
            trail: std::mem::take(&mut self.trail),
            fault,
        }
    }

    /// `None` if the move is not possible now, and nothing was done.
    fn take(&mut self, step: Step) -> Option<()> {
        self.rng.seed(step.seed);
        self.serial = step.number * 10;
        self.server.set_now(&self.git.advance().to_string());
        match step.what {
            Move::Edit => self.edit(),
            Move::EditBoth => self.edit_both(),
            Move::Insert => self.insert(),
            Move::Delete => self.delete(),
            Move::Swap => self.swap(),
            Move::AddPage => self.add_page(),
            Move::DeletePage => self.delete_page(),
            Move::Rename => self.rename(),
            Move::Amend => self.amend(),
            Move::Drop => self.drop_commit(),
            Move::RevertSource => self.revert_source(),
            Move::Correct => self.correct(),
            Move::AddNote => self.add_note(),
            Move::Reorder => self.reorder(),
            Move::RevertState => self.revert_state(),
            Move::Merge => self.merge(),
            Move::Squash => self.squash(),
            Move::UpdateBranch => self.update_branch(),
            Move::DeleteBranch => self.delete_branch(),
            Move::Accept => self.accept(),
            Move::Reject => self.reject(),
            Move::Pass => self.pass(),
            Move::Status => self.status(),
            Move::CompareDepths => self.compare_depths(),
            Move::WorkApart => self.work_apart(),
            Move::Rejoin => self.rejoin(),
        }
    }

    fn main(&self) -> ObjectId {
        self.git.tip(MAIN).unwrap()
    }

    fn sources(&self) -> Pages {
        self.git.pages(self.main(), "en")
    }

    /// A person moves a branch. What they take out themselves is no longer expected.
    fn move_branch(&mut self, branch: &str, new: ObjectId) {
        let before = self.git.pages(self.git.tip(branch).unwrap(), "fr");
        self.expected.give_up(&before, &self.git.pages(new, "fr"));
        self.git.set_tip(branch, new);
    }

    /// A person's commit on top of a branch.
    fn commit(&mut self, branch: &str, changes: &[Change], message: &str) -> ObjectId {
        let parent = self.git.tip(branch).unwrap();
        let tree = self.git.edited(self.git.tree(parent), changes);
        let commit = self.git.commit(tree, &[parent], message);
        self.move_branch(branch, commit);
        commit
    }

    fn pick<T>(&mut self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        let choices: Vec<T> = choices.into_iter().collect();
        self.rng.choice(choices)
    }

    fn serial(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    fn count(&mut self, figure: &'static str, more: usize) {
        *self.figures.entry(figure).or_default() += more;
    }

    /// Counts a move, and adds it to the trail.
    fn did(&mut self, figure: &'static str, detail: &str) {
        self.count(figure, 1);
        self.trail.push(format!("{figure} {detail}"));
    }
}
