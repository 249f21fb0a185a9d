//! People and passes, driven at random, with the product's promises checked as they go. There are three kinds of world:
//!
//! | Test | Has |
//! |---|---|
//! | `manual` | pages by block, an author, a reviewer and runners. Its steps are the cheapest by far |
//! | `world` | three clones of a whole graph, with events, actions, kills, and people who act in the middle of a pass |
//! | `reviewed` | whole pages in a pull request |
//!
//! A step is one move of one person or runner. A long run is cut into worlds, each with the next seed, which run on
//! all cores. A world that fails prints its moves and how to replay it, and the run goes on.
//!
//! ```sh
//! cargo build --release
//! GIT_PROSE=$PWD/target/release/git-prose TMPDIR=/dev/shm SIMULATION_STEPS=100000 SIMULATION_WORLD_STEPS=100 \
//!     cargo test --test cli simulation::manual -- --nocapture
//! ```
//!
//! | Variable | Is |
//! |---|---|
//! | `SIMULATION_STEPS`, `SIMULATION_WORLD_STEPS` | how many steps the run has, and each world |
//! | `SIMULATION_SEED` | the first world's seed. It fixes every choice, but not where a kill lands or which render ends first |
//! | `SIMULATION_SECONDS` | the time after which no further world starts |
//! | `SIMULATION_JOBS` | how many worlds run at once |
//! | `SIMULATION_SHRINK=1` | in `manual`: leave out every move that a fault does not need |
//! | `SIMULATION_PACE` | in `manual`: the most moves that a world tries for each pass, 16 by default. More makes steps cheaper |
//! | `SIMULATION_WITHOUT=Reject,Rename` | in `manual`: moves that nobody makes |

mod accounts;
mod ending;
mod forecast;
mod found;
mod manual;
mod passes;
mod person;
mod project;
mod reviewed;
mod run;
mod team;
mod work;
mod world;
