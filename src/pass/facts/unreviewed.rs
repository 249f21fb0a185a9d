//! Why a node that is due must wait for a review: its render is on a side branch already, or it would run something
//! that only the side branch has.

use std::cell::OnceCell;

use super::task::Task;
use crate::host::git::{File, join};
use crate::local::{Answers, Attempt, Context, Side};
use crate::pass::Result;
use crate::pure::compile::Intent;
use crate::pure::glob::Glob;
use crate::pure::id::NodeName;
use crate::pure::text::{one_line, shell_word};
use crate::store::{self, Snapshot, Watched, format};

/// The side branches that a pass on a plain branch can see. They are looked for when a node is first due.
#[derive(Default)]
pub struct SideBranches<'a>(OnceCell<Vec<(String, Snapshot<'a>)>>);

impl<'a> SideBranches<'a> {
    /// Says where the render that is due waits. A page by block shares blocks with any render of it that waits.
    pub fn holding(
        &self,
        context: &'a Context,
        store: &Snapshot,
        task: &Task,
    ) -> Result<Option<String>> {
        if self.0.get().is_none() {
            let found = Side::unmerged(context, store)?;
            self.0.get_or_init(|| found);
        }
        let ours = store.node(&task.mount.dir)?;
        for (name, side) in self.0.get().into_iter().flatten() {
            let theirs = side.node(&task.mount.dir)?;
            if theirs.tree.is_none() || theirs.tree == ours.tree {
                continue;
            }
            let known = ours.ledger()?.0;
            let ledger = theirs.ledger()?.0;
            let mut waiting = ledger
                .receipts()
                .iter()
                .filter(|it| it.is_render() && known.get(it.id).is_none());
            if waiting.any(|it| task.target.is_some() || it.key() == task.due.key) {
                let branch = shell_word(name);
                return Ok(Some(format!(
                    "its render waits for review on the branch `{name}`; run `git config prose.to {branch}` to work \
                     there, and `git prose accept` to land it"
                )));
            }
        }
        Ok(None)
    }
}

/// On a side branch: says what the render could run or obey that the source lacks and this clone did not make.
pub fn foreign_code(
    context: &Context,
    source: &Snapshot,
    task: &Task,
    watched: &mut Watched,
) -> Result<Option<String>> {
    let intent = task.mount.intent();
    let waits = |what: &str| {
        let next = "read it with `git prose review`, then accept or reject it";
        Ok(Some(format!(
            "{what} was changed on the side branch, and could decide what runs; {next}"
        )))
    };
    if has_foreign_lowering(context, source, intent)? {
        return waits("an agent's reading of its contract");
    }
    let scripts = task.scripts(watched)?;
    let mut suspects = Vec::new();
    for file in task.own.iter().chain(&task.editable) {
        // A receipt on the side branch can call any file the node's own.
        let is_written = task.predecessor.is_some()
            || intent
                .runtime
                .writes()
                .any(|it| Glob(it).matches(&file.path));
        let is_withheld = watched
            .withheld
            .contains(&join(&context.root.project, &file.path));
        if !is_written || is_withheld || store::may_run(intent, file) {
            suspects.push(file);
        }
    }
    for file in &scripts {
        let is_input = intent
            .files
            .iter()
            .any(|slot| Watched::matches(slot, &file.path));
        let is_output = intent
            .runtime
            .writes()
            .any(|glob| Glob(glob).matches(&file.path));
        if !(is_input || is_output) || store::may_run(intent, file) {
            suspects.push(file);
        }
    }
    let inputs = task.inputs.files();
    suspects.extend(inputs.filter(|file| store::may_run(intent, file)));
    let mut accepted = Watched::new(source.repo, source.root, source.tree);
    for file in suspects {
        let is_accepted = accepted.file(&file.path)? == Some(file.entry);
        if !is_accepted && context.cache().load::<()>(&mark(file)).is_none() {
            return waits(&one_line(&file.path));
        }
    }
    Ok(None)
}

fn has_foreign_lowering(context: &Context, source: &Snapshot, intent: &Intent) -> Result<bool> {
    let Some(lowering) = intent.lowering.as_ref().filter(|it| it.has_effect()) else {
        return Ok(false);
    };
    let graph = source.node(&NodeName::forme().dir())?.published_tree()?;
    let stored = graph
        .map(|tree| source.objects().file(tree, &store::intent_file(intent)))
        .transpose()?
        .flatten();
    if stored
        .and_then(|bytes| format::read_lowered(&bytes))
        .is_some_and(|it| it.lowering == *lowering)
    {
        return Ok(false);
    }
    Ok(Answers::load(context)?
        .get(&intent.name, lowering.basis)
        .is_none_or(|it| it.lowering != *lowering))
}

/// Notes the code that a render in this clone has written for a side branch, so that later renders here may use it.
pub fn note_own_code(context: &Context, store: &Snapshot, attempt: &Attempt) -> Result<()> {
    let outputs = attempt.published.as_ref().and_then(|it| it.outputs);
    let Some(outputs) = outputs.filter(|_| store.source_tree.is_some()) else {
        return Ok(());
    };
    for file in store
        .objects()
        .files(outputs)?
        .iter()
        .filter(|file| store::is_code(file))
    {
        context.cache().save(&mark(file), &());
    }
    Ok(())
}

fn mark(file: &File) -> String {
    format!("made-{}", file.entry.id)
}
