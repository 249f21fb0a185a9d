//! What becomes of a job that has rendered when a new release reads its unchanged contract differently.
//!
//! The new reading always replaces the old one. If it could buy a render that nobody asked for, or refuses the truth
//! that stands, the job is held until `adopt` or `promote`.

use super::Graph;
use crate::pure::compile::{Code, Diagnostic, FileSlot, Intent, Place, Program};
use crate::pure::id::{Instant, NodeName};
use crate::pure::ledger::Standing;
use crate::pure::plan::Clock;
use crate::pure::text::shell_word;
use crate::pure::truth::cel::Condition;
use crate::store::{Result, Snapshot};

/// The new readings that a person has agreed to.
#[derive(Clone, Default, PartialEq)]
pub enum Agreed {
    #[default]
    None,
    Of(NodeName),
    All,
}

pub(super) fn hold(
    program: &mut Program,
    previous: &Graph,
    agreed: &Agreed,
    store: &Snapshot,
) -> Result<()> {
    for at in 0..program.nodes.len() {
        let new = &program.nodes[at];
        let is_agreed = match agreed {
            Agreed::None => false,
            Agreed::Of(name) => *name == new.name,
            Agreed::All => true,
        };
        let Some(old) = previous.get(new.name.as_str()) else {
            continue;
        };
        if is_agreed || old.wording() != new.wording() {
            continue;
        }
        let standing_hold = old
            .diagnostics
            .iter()
            .find(|it| it.holds && Code::READING_CHANGED.is(it));
        if let Some(found) = standing_hold {
            let found = Diagnostic {
                path: new.path.clone(),
                ..found.clone()
            };
            program.nodes[at].diagnostics.push(found);
        } else if previous.is_from_the_past()
            && old.hold().is_none()
            && let Some(why) = reason(old, new, program, store)?
        {
            let message = format!("this release reads the contract differently: {why}");
            let help = format!(
                "`git prose adopt {}` keeps its result at no cost; `git prose compile` and then `git prose promote` let it run",
                shell_word(new.name.as_str())
            );
            let found = Place::quoting(1, "").say(&new.path, Code::READING_CHANGED, message, help);
            program.nodes[at].diagnostics.push(found);
        }
    }
    Ok(())
}

/// Why a person must see the new reading first, if they must.
fn reason(
    old: &Intent,
    new: &Intent,
    program: &Program,
    store: &Snapshot,
) -> Result<Option<String>> {
    let has_other_needs = needs(old) != needs(new);
    if !has_other_needs && old.timing == new.timing && old.postconditions == new.postconditions {
        return Ok(None);
    }
    let is_read = program
        .nodes
        .iter()
        .any(|node| node.upstream().any(|name| *name == new.name));
    let own = old.name.dir();
    for dir in store.instance_dirs(&own)?.into_iter().chain([own]) {
        let standing = store.standing(&dir)?;
        let Some(last) = &standing.rendered else {
            continue;
        };
        let may_cost = is_read || last.paid.is_some() || new.needs_agent();
        if may_cost && has_other_needs {
            return Ok(Some(
                "it has other inputs, so it would run again".to_owned(),
            ));
        } else if may_cost && is_due_sooner(old, new, &standing) {
            let timing: Vec<_> = new.timing.describe().collect();
            return Ok(Some(format!(
                "it is due {}, which is sooner than before",
                timing.join(" and ")
            )));
        }
        for added in new
            .postconditions
            .iter()
            .filter(|it| !old.postconditions.contains(it))
        {
            let Some(condition) = added
                .cel
                .as_deref()
                .and_then(|source| Condition::parse(source).ok())
            else {
                continue;
            };
            let Some(truth) = store.node(&dir)?.packed_truth()? else {
                continue;
            };
            if matches!(
                condition.holds_for(&[("truth", truth.part())], last.as_of),
                Ok(false)
            ) {
                return Ok(Some(format!(
                    "code now checks a postcondition that its result breaks: {}",
                    added.text
                )));
            }
        }
    }
    Ok(None)
}

fn needs(intent: &Intent) -> impl PartialEq + use<> {
    let edges: Vec<_> = intent
        .edges
        .iter()
        .map(|edge| (edge.slot(), edge.scope))
        .collect();
    let files: Vec<_> = intent
        .files
        .iter()
        .map(|slot| FileSlot {
            line: 0,
            ..slot.clone()
        })
        .collect();
    (edges, files, intent.logs.clone(), intent.family)
}

/// This reads no clock, so that every clone compiles the same graph.
fn is_due_sooner(old: &Intent, new: &Intent, standing: &Standing) -> bool {
    let due = |intent| -> Option<Instant> { Clock::new(intent, standing).next_due() };
    due(new).is_some_and(|new| due(old).is_none_or(|old| new < old))
}
