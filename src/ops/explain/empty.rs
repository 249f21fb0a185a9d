//! The globs that match no file. That depends on the files and not on the contracts, so it is never promoted.

use crate::host::git::Oid;
use crate::pure::compile::{Code, Diagnostic, Doubt, FileSlot, Intent, Place};
use crate::pure::glob::Glob;
use crate::store::{Result, Snapshot, Watched};

/// A warning for each glob of `nodes` that matches nothing in `tree`, with the position of its node.
pub fn empty_globs(
    store: &Snapshot,
    nodes: &[Intent],
    tree: Oid,
) -> Result<Vec<(usize, Diagnostic)>> {
    let mut watched = Watched::new(store.repo, store.root, tree);
    let mut found = Vec::new();
    for (at, node) in nodes.iter().enumerate() {
        for slot in &node.files {
            if !watched.list(slot)?.files.is_empty() || awaits_publisher(store, nodes, node, slot)?
            {
                continue;
            }
            if awaits_other_kinds(slot, &mut watched)? {
                continue;
            }
            let contract = store
                .repo
                .objects
                .file(tree, &store.root.path(&node.path))?
                .unwrap_or_default();
            let contract = String::from_utf8_lossy(&contract);
            let line = contract
                .lines()
                .nth(slot.line.saturating_sub(1))
                .unwrap_or_default();
            let (message, help) = explain(slot, &mut watched)?;
            let place = Place::quoting(slot.line, line).narrowed_to(&slot.glob);
            found.push((at, place.say(&node.path, Code::SLOT_EMPTY, message, help)));
        }
    }
    Ok(found)
}

/// Whether the need is for each file of a directory that is not left out, and the directory has only others so far.
fn awaits_other_kinds(slot: &FileSlot, watched: &mut Watched) -> Result<bool> {
    let unrestricted = FileSlot {
        except: Vec::new(),
        ..slot.clone()
    };
    Ok(slot.each && slot.glob.ends_with("/**/*") && !watched.list(&unrestricted)?.files.is_empty())
}

/// Whether a node that has yet to run for the first time may publish there.
fn awaits_publisher(
    store: &Snapshot,
    nodes: &[Intent],
    node: &Intent,
    slot: &FileSlot,
) -> Result<bool> {
    for name in &node.after {
        let Ok(at) = nodes.binary_search_by(|it| it.name.cmp(name)) else {
            continue;
        };
        if nodes[at]
            .runtime
            .publish
            .iter()
            .any(|glob| Doubt::Likely.overlap(glob, &slot.glob))
            && store.standing(&name.dir())?.rendered.is_none()
            && store.instance_dirs(&name.dir())?.is_empty()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The message and the help.
fn explain(slot: &FileSlot, watched: &mut Watched) -> Result<(String, &'static str)> {
    let message = format!("`{}` matches no file", slot.glob);
    if slot.glob.contains('[') && !slot.glob.contains('\\') {
        let escaped = slot.glob.replace('[', r"\[").replace(']', r"\]");
        let message = format!("{message}; if the brackets are part of a name, write `{escaped}`");
        return Ok((
            message,
            "`[ab]` stands for one of the characters in it, and `\\[` for a bracket",
        ));
    }
    let unrestricted = FileSlot {
        except: Vec::new(),
        ..slot.clone()
    };
    if !watched.list(&unrestricted)?.files.is_empty() {
        return Ok((
            message,
            "all that it would match is left out by a `!glob`, or is under the node's own `publish`",
        ));
    }
    if slot.glob.contains('{') && !Glob(&slot.glob).has_braces() {
        return Ok((message, "braces need a comma, as in `*.{md,txt}`"));
    }
    Ok((
        message,
        "globs start at the project directory, and `**/` reaches into subdirectories",
    ))
}
