//! Fits what people did to the layout of a Markdown page to today's source.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::{filling, front, line};
use crate::pure::blocks::order::Ranks;
use crate::pure::blocks::page::{Kind, Page};
use crate::pure::blocks::plan::{Action, Old, Plan, Step};

pub fn arrange(plan: &mut Plan) {
    filling::part_from_pieces(plan);
    complete_rows(plan);
    pass_on_additions(plan);
    settle_front_matter(plan);
    plan.keep_moves(&ranks(plan));
    filling::follow_hosts(plan);
}

/// A row that a person removed comes back whole when one of its cells changes.
fn complete_rows(plan: &mut Plan) {
    let mut start = 0;
    for row in plan.source.pieces.chunk_by(|_, next| next.continues_row()) {
        let steps = &mut plan.steps[start..start + row.len()];
        start += row.len();
        let is_shown = |step: &Step| {
            step.old
                .is_some_and(|old| !plan.olds[old].result.is_empty())
        };
        if steps.iter().all(|step| step.action == Action::Omit) || steps.iter().any(is_shown) {
            continue;
        }
        for (step, piece) in steps.iter_mut().zip(row) {
            if step.action == Action::Omit {
                step.action = Action::afresh(piece);
            }
        }
    }
}

/// What people added after a piece that has gone now follows the piece before that. A cell goes with its row.
fn pass_on_additions(plan: &mut Plan) {
    let olds = &mut plan.olds;
    let rows = plan.page.rows();
    let staying: HashSet<_> = plan.steps.iter().filter_map(|step| step.old).collect();
    let start = |old: usize| Some((*olds[old].result.first()?, old));
    let mut shown = Vec::from_iter((0..olds.len()).filter_map(start));
    shown.retain(|(at, _)| plan.page.pieces[*at].kind != Kind::Label);
    shown.sort_unstable();
    let mut lost_rows: HashSet<_> = shown.iter().map(|(at, _)| rows[*at]).collect();
    for (at, _) in shown.iter().filter(|(_, old)| staying.contains(old)) {
        lost_rows.remove(&rows[*at]);
    }
    plan.opening.retain(|at| !lost_rows.contains(&rows[*at]));
    let mut heir: Option<usize> = None;
    for (first, old) in shown {
        let mut added = std::mem::take(&mut olds[old].added);
        added.retain(|at| !lost_rows.contains(&rows[*at]));
        let opens_row = heir.is_none_or(|heir| rows[olds[heir].result[0]] != rows[first]);
        let earlier = heir.map_or(&mut plan.opening, |heir| &mut olds[heir].added);
        if !staying.contains(&old) {
            earlier.extend(added);
            continue;
        }
        let leads = |at: &mut usize| {
            (opens_row && rows[*at] == rows[first])
                || (plan.page.after(*at) == first && plan.page.pieces[*at].opens)
        };
        olds[old].before = earlier.extract_if(.., leads).collect();
        olds[old].added = added;
        heir = Some(old);
    }
}

/// What people added to the front matter stays in front matter, whether or not the source has any.
fn settle_front_matter(plan: &mut Plan) {
    let Plan { source, page, .. } = plan;
    let is_field = |at: &usize| *at > 0 && at + 1 < page.front;
    let added = plan.olds.iter_mut().map(|old| &mut old.added);
    let lists = [&mut plan.opening].into_iter().chain(added);
    if source.front == 0 {
        let mut added =
            Vec::from_iter(lists.flat_map(|it| it.extract_if(.., |at| *at < page.front)));
        if !added.is_empty() {
            added.retain(is_field);
            plan.opening = [&[0], &added[..], &[page.front - 1], &plan.opening].concat();
        }
        return;
    }
    let fields = &source.pieces[..source.front];
    let is_twice = |kind: Kind| kind.holds_text() && fields.iter().any(|it| it.kind == kind);
    let mut theirs = Vec::new();
    for added in lists {
        added.retain(|at| *at >= page.front || (is_field(at) && !is_twice(page.pieces[*at].kind)));
        theirs.extend_from_slice(added);
    }
    for step in &plan.steps[..source.front] {
        if let Action::Keep(old) = step.action {
            theirs.extend(&plan.olds[old].result);
        }
    }
    // A field that the page has of its own is not copied as well.
    let shown = front::names(page);
    let names = front::names(source);
    theirs.retain(|at| is_field(at) && shown[*at] != shown[at - 1]);
    let mut theirs: HashSet<_> = theirs.into_iter().filter_map(|at| shown[at]).collect();
    for (place, (step, name)) in plan.steps.iter_mut().zip(&names).enumerate() {
        let Some(name) = name.filter(|name| theirs.contains(name)) else {
            continue;
        };
        if step.action == Action::Copy {
            step.action = Action::Omit;
        } else if matches!(step.action, Action::Keep(_))
            && names[..place].last() != Some(&Some(name))
        {
            theirs.remove(&name);
        }
    }
}

/// For each piece of the source that the page shows, its places in the earlier source and in the page.
fn ranks(plan: &Plan) -> Vec<Option<Ranks>> {
    let olds = plan.steps.iter().map(|step| step.old);
    let is_shown = |old: &Old| !old.result.is_empty() && old.entry.kind != Kind::Label;
    let olds = Vec::from_iter(olds.map(|old| old.filter(|old| is_shown(&plan.olds[*old]))));
    let mut starts = Vec::from_iter(olds.iter().flatten().map(|old| plan.olds[*old].result[0]));
    starts.sort_unstable();
    // For a `sorted` list the earlier source's order is not recorded, so it is taken to be today's.
    let is_sorted = |old: &usize| plan.olds[*old].entry.sorted;
    let mut slots: BTreeSet<_> = olds.iter().flatten().copied().filter(is_sorted).collect();
    let ranks = |old: Option<usize>| {
        let old = old?;
        let base = if is_sorted(&old) {
            slots.pop_first()?
        } else {
            old
        };
        let theirs = starts.partition_point(|at| *at < plan.olds[old].result[0]);
        Some(Ranks { base, theirs })
    };
    olds.into_iter().map(ranks).collect()
}

/// The lines at which a row has more or fewer cells than the rule of its table.
pub fn uneven_rows(page: &Page) -> Vec<usize> {
    let lines = page.line_numbers();
    let mut uneven = Vec::new();
    let mut at = 0;
    let mut width = 0;
    for row in page.pieces.chunk_by(|_, next| next.continues_row()) {
        if let Some(rule) = page.pieces.get(at + row.len())
            && line::is_table_rule(&rule.text)
        {
            width = rule.text.split('|').filter(|it| it.contains('-')).count();
        }
        if row[0].kind == Kind::Cell && width != row.len() {
            uneven.push(lines[at]);
        }
        at += row.len();
    }
    uneven
}

/// The place of the cell at the top of this cell's column, unless it is that.
pub fn column_heading(page: &Page, cell: usize, rows: &[usize]) -> Option<usize> {
    let is_rule = |at: usize| {
        page.pieces
            .get(at)
            .is_some_and(|it| line::is_table_rule(&it.text))
    };
    let row_end = (cell..rows.len()).find(|at| rows[*at] != rows[cell]);
    let rule = (0..cell)
        .rev()
        .find(|at| page.pieces[*at].kind != Kind::Cell)?;
    let top = rows[rule.checked_sub(1)?] + cell - rows[cell];
    (is_rule(rule) && top < rule && !row_end.is_some_and(is_rule)).then_some(top)
}
