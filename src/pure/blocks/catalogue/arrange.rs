//! Fits what people left out of a translation, and what they put in another shape, to today's source.

use super::leaf::{Leaf, Step, Syntax};
use super::shapes::{Clash, Shapes};
use crate::pure::blocks::doubt::Doubt;
use crate::pure::blocks::plan::{Action, Plan};

pub fn arrange(plan: &mut Plan, syntax: Syntax) {
    let added = plan
        .opening
        .iter()
        .filter_map(|at| plan.page.pieces[*at].leaf.as_deref());
    let shapes = Shapes::of(added);
    let mut next: Option<&Leaf> = None;
    for (place, piece) in plan.source.pieces.iter().enumerate().rev() {
        let Some(leaf) = piece.leaf.as_deref() else {
            continue;
        };
        let step = &mut plan.steps[place];
        // A `.po` file has every message, and an item of a list is known by how many come before it.
        let is_needed = || {
            syntax == Syntax::Gettext
                || next.is_some_and(|next| is_earlier_item(&leaf.path, &next.path))
        };
        match shapes.clash(leaf).filter(|_| syntax != Syntax::Gettext) {
            Some(Clash::Covered) => {
                if step.action == Action::Ask {
                    plan.doubts.push((Doubt::Beside, place));
                }
                step.action = Action::Omit;
            }
            Some(Clash::Outdated) => {
                plan.doubts.push((Doubt::Markers, place));
                step.action = Action::afresh(piece);
            }
            None if step.action == Action::Omit && is_needed() => {
                step.action = Action::afresh(piece)
            }
            None => {}
        }
        if step.action != Action::Omit {
            next = Some(leaf);
        }
    }
}

/// Whether two paths part in a list whose items have no names.
fn is_earlier_item(path: &[Step], next: &[Step]) -> bool {
    let parting = path
        .iter()
        .zip(next)
        .find(|(own, other)| own.name != other.name);
    parting.is_some_and(|(step, _)| step.is_place())
}
