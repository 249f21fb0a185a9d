//! Three clones and a server, driven at random, with the product's promises checked after every step.
//!
//! ```sh
//! SIMULATION_SEED=1 SIMULATION_STEPS=20000 cargo test --test cli simulation -- --nocapture
//! ```
//!
//! A long run is cut into worlds of 200 steps, or of `SIMULATION_WORLD_STEPS`, each with the next seed. That keeps
//! steps cheap and trails short. A world that fails prints its trail and is copied aside, and the run goes on.
//! A seed fixes every choice, but not where a kill lands or which of two parallel renders ends first.

mod accounts;
mod ending;
mod forecast;
mod found;
mod passes;
mod person;
mod project;
mod reviewed;
mod team;
mod work;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use self::world::{Figures, World};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn no_promise_is_broken_whatever_people_do() {
    let steps = setting("SIMULATION_STEPS", 100);
    let world_steps = setting("SIMULATION_WORLD_STEPS", 200);
    let first_seed = setting("SIMULATION_SEED", 1);
    let started = Instant::now();
    let mut figures = Figures::new();
    let mut failed_seeds = Vec::new();
    for number in 0..steps.div_ceil(world_steps) {
        let seed = first_seed + number;
        let length = world_steps.min(steps - number * world_steps);
        let mut world = World::new(seed);
        if catch_unwind(AssertUnwindSafe(|| world.live(length))).is_err() {
            world.report_failure(length);
            failed_seeds.push(seed);
        }
        for (figure, count) in world.figures {
            *figures.entry(figure).or_default() += count;
        }
    }
    println!(
        "from seed {first_seed}, in {:.0?}: {figures:?}",
        started.elapsed()
    );
    assert!(
        failed_seeds.is_empty(),
        "the worlds with these seeds failed: {failed_seeds:?}"
    );
}
