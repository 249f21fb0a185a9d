//! The moves, and how often each is made.

use fastrand::Rng;

use super::Way;
use crate::simulation::run::setting;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Move {
    Edit,
    EditBoth,
    Insert,
    Delete,
    Swap,
    AddPage,
    DeletePage,
    Rename,
    Amend,
    Drop,
    RevertSource,
    Correct,
    AddNote,
    Reorder,
    RevertState,
    Merge,
    Squash,
    UpdateBranch,
    DeleteBranch,
    Accept,
    Reject,
    Pass,
    Status,
    CompareDepths,
    WorkApart,
    Rejoin,
}

/// A step has choices and numbers of its own, so it does much the same when others are left out.
#[derive(Clone, Copy)]
pub struct Step {
    pub what: Move,
    pub number: u32,
    pub seed: u64,
}

const EVERYWHERE: [(Move, usize); 16] = [
    (Move::Edit, 40),
    (Move::EditBoth, 6),
    (Move::Insert, 12),
    (Move::Delete, 12),
    (Move::Swap, 6),
    (Move::AddPage, 3),
    (Move::DeletePage, 2),
    (Move::Rename, 8),
    (Move::Amend, 8),
    (Move::Drop, 6),
    (Move::RevertSource, 12),
    (Move::Correct, 50),
    (Move::AddNote, 8),
    (Move::Reorder, 4),
    (Move::RevertState, 4),
    (Move::Status, 4),
];
const WITH_SIDE: [(Move, usize); 6] = [
    (Move::Merge, 12),
    (Move::Squash, 12),
    (Move::UpdateBranch, 6),
    (Move::DeleteBranch, 3),
    (Move::Accept, 4),
    (Move::Reject, 4),
];
const WITHOUT_SIDE: [(Move, usize); 2] = [(Move::WorkApart, 10), (Move::Rejoin, 16)];

/// Steps without end. Each world lacks some moves, so that the others meet more often, and has its own pace of passes.
pub fn plan(seed: u64, way: Way) -> impl Iterator<Item = Step> {
    let mut rng = Rng::with_seed(seed);
    let mut weights = EVERYWHERE.to_vec();
    if way.has_side {
        weights.extend(WITH_SIDE);
    } else {
        weights.extend(WITHOUT_SIDE);
    }
    weights.retain(|(what, _)| rng.u8(..4) > 0 || [Move::Edit, Move::Rejoin].contains(what));
    let total: usize = weights.iter().map(|(_, weight)| weight).sum();
    let moves_per_pass = rng.usize(3..setting("SIMULATION_PACE", 16) as usize);
    weights.push((Move::Pass, total / moves_per_pass));
    weights.push((Move::CompareDepths, 1));
    let without = std::env::var("SIMULATION_WITHOUT").unwrap_or_default();
    let mut urn = Vec::new();
    for (what, weight) in weights {
        if !without.split(',').any(|name| name == format!("{what:?}")) {
            urn.extend(std::iter::repeat_n(what, weight));
        }
    }
    // The first moves put a translation on `main`. The first pages have taken the numbers before these.
    let mut opening = [Move::Pass, Move::Merge].into_iter();
    (2..).map(move |number| Step {
        what: opening.next().unwrap_or(urn[rng.usize(..urn.len())]),
        number,
        seed: rng.u64(..),
    })
}
