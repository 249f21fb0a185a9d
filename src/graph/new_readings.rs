//! What becomes of a job that has rendered when a new release reads its unchanged contract differently.
//!
//! The new reading always replaces the old one. If it could buy a render that nobody asked for, or refuses the truth
//! that stands, the job is held until `adopt` or `promote`.

use std::collections::BTreeSet;

use super::Graph;
use crate::pure::compile::{Code, Diagnostic, FileSlot, Intent, Place, Program, Scripted};
use crate::pure::id::{Instant, NodeName};
use crate::pure::ledger::Standing;
use crate::pure::plan::Clock;
use crate::pure::text::{self, shell_word};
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
    let split = split_files(program, previous, store)?;
    for at in 0..program.nodes.len() {
        let new = &program.nodes[at];
        let is_agreed = match agreed {
            Agreed::None => false,
            Agreed::Of(name) => *name == new.name,
            Agreed::All => true,
        };
        let old = previous.get(new.name.as_str());
        let is_as_it_was = old.is_some_and(|old| old.wording() == new.wording());
        if !is_agreed && !is_as_it_was && split.contains(&new.path) {
            let why = "a pattern instance that no script calls is now a job of its own";
            let found = changed(new, why);
            program.nodes[at].diagnostics.push(found);
            continue;
        }
        let Some(old) = old else {
            continue;
        };
        if is_agreed || !is_as_it_was {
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
            let found = changed(new, &why);
            program.nodes[at].diagnostics.push(found);
        }
    }
    Ok(())
}

fn changed(node: &Intent, why: &str) -> Diagnostic {
    let message = format!("this release reads the contract differently: {why}");
    let help = format!(
        "`git prose adopt {}` keeps its result at no cost; `git prose compile` and then `git prose promote` let it run",
        shell_word(node.name.as_str())
    );
    Place::quoting(1, "").say(&node.path, Code::READING_CHANGED, message, help)
}

/// The files in which an earlier release's node has rendered, and which now hold a mounted pattern instance too.
fn split_files(program: &Program, previous: &Graph, store: &Snapshot) -> Result<BTreeSet<String>> {
    let mut files = BTreeSet::new();
    if !previous.is_from_the_past() {
        return Ok(files);
    }
    let is_an_instance = |node: &&Intent| {
        node.scripted != Scripted::No && previous.get(node.name.as_str()).is_none()
    };
    let gained = program.nodes.iter().filter(is_an_instance);
    let gained: BTreeSet<_> = gained.map(|node| &node.path).collect();
    for old in previous
        .nodes()
        .iter()
        .filter(|it| gained.contains(&it.path))
    {
        let own = old.name.dir();
        if store.standing(&own)?.rendered.is_some() || !store.instance_dirs(&own)?.is_empty() {
            files.insert(old.path.clone());
        }
    }
    Ok(files)
}

/// Why a person must see the new reading first, if they must.
fn reason(
    old: &Intent,
    new: &Intent,
    program: &Program,
    store: &Snapshot,
) -> Result<Option<String>> {
    let has_other_needs = needs(old) != needs(new);
    let has_other_facets = !old.canonicalizer.keys().eq(new.canonicalizer.keys());
    if !has_other_needs
        && !has_other_facets
        && old.timing == new.timing
        && old.postconditions == new.postconditions
    {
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
        if has_other_facets {
            let truth = store.truth(store.node(&dir)?)?;
            let facets = Vec::from_iter(new.canonicalizer.keys());
            if is_read || facets.iter().any(|key| truth.part().get(key).is_none()) {
                let facets = text::list(&facets, 5);
                return Ok(Some(format!(
                    "its result must now have the facets {facets}"
                )));
            }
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
