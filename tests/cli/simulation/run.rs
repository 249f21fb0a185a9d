//! A run: worlds on all cores, each fault as it is found, and the totals.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

pub type Figures = BTreeMap<&'static str, usize>;

/// What became of one world.
pub struct Outcome {
    pub figures: Figures,
    /// What people and passes did, in order.
    pub trail: Vec<String>,
    pub fault: Option<Fault>,
}

pub struct Fault {
    /// The promise that was broken, by which faults are counted and shrunk.
    pub promise: &'static str,
    pub detail: String,
}

/// Ends the world with a fault.
pub fn fail(promise: &'static str, detail: String) -> ! {
    resume_unwind(Box::new(Fault { promise, detail }))
}

/// The fault or the failed assertion that ends this, if any.
pub fn fault_in(life: impl FnOnce()) -> Option<Fault> {
    let payload = catch_unwind(AssertUnwindSafe(life)).err()?;
    Some(match payload.downcast::<Fault>() {
        Ok(fault) => *fault,
        Err(other) => Fault {
            promise: "assertion",
            detail: other.downcast_ref::<String>().cloned().unwrap_or_default(),
        },
    })
}

pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// A kind of world, with the lengths that hold unless the environment says otherwise.
pub struct Run {
    /// The module of its test.
    pub name: &'static str,
    pub steps: u64,
    pub world_steps: u64,
}

#[derive(Default)]
struct Totals {
    worlds: usize,
    figures: Figures,
    /// The seeds of the worlds that broke each promise.
    failed: BTreeMap<&'static str, Vec<u64>>,
}

impl Run {
    /// `live` is given each world's seed and number of steps.
    pub fn go(&self, live: impl Fn(u64, u64) -> Outcome + Sync) {
        let steps = setting("SIMULATION_STEPS", self.steps);
        let world_steps = setting("SIMULATION_WORLD_STEPS", self.world_steps);
        let first_seed = setting("SIMULATION_SEED", 1);
        let seconds = setting("SIMULATION_SECONDS", u64::MAX);
        let cores = std::thread::available_parallelism().unwrap().get();
        let started = Instant::now();
        let next = AtomicU64::new(0);
        let totals = Mutex::new(Totals::default());
        let work = || {
            while started.elapsed().as_secs() < seconds {
                let number = next.fetch_add(1, Ordering::Relaxed);
                let length = world_steps.min(steps.saturating_sub(number * world_steps));
                if length == 0 {
                    break;
                }
                let seed = first_seed + number;
                let outcome = live(seed, length);
                self.report(seed, length, &outcome);
                totals.lock().unwrap().add(seed, outcome);
            }
        };
        std::thread::scope(|scope| {
            for _ in 0..setting("SIMULATION_JOBS", cores as u64) {
                scope.spawn(work);
            }
        });
        let totals = totals.into_inner().unwrap();
        let figure = |name| totals.figures.get(name).copied().unwrap_or(0);
        println!("{:?}", totals.figures);
        println!(
            "{}, from seed {first_seed}, in {:.0?}: {} steps, {} worlds, {} passes, {} faults",
            self.name,
            started.elapsed(),
            figure("steps"),
            totals.worlds,
            figure("passes"),
            totals.failed.values().flatten().count()
        );
        assert!(totals.failed.is_empty(), "seeds: {:?}", totals.failed);
    }

    fn report(&self, seed: u64, steps: u64, outcome: &Outcome) {
        let Some(Fault { promise, detail }) = &outcome.fault else {
            return;
        };
        let name = self.name;
        let trail = outcome.trail.join("\n    ");
        let mut choices = String::new();
        for variable in ["SIMULATION_PACE", "SIMULATION_WITHOUT"] {
            if let Ok(value) = std::env::var(variable) {
                choices += &format!("{variable}={value} ");
            }
        }
        println!(
            "FAULT in seed {seed}, {promise}: {detail}\n    {trail}\n\
             To replay it: {choices}SIMULATION_SEED={seed} SIMULATION_STEPS={steps} SIMULATION_WORLD_STEPS={steps} \
             cargo test --test cli simulation::{name} -- --nocapture\n"
        );
    }
}

impl Totals {
    fn add(&mut self, seed: u64, outcome: Outcome) {
        self.worlds += 1;
        if let Some(fault) = outcome.fault {
            self.failed.entry(fault.promise).or_default().push(seed);
        }
        for (figure, count) in outcome.figures {
            *self.figures.entry(figure).or_default() += count;
        }
    }
}
