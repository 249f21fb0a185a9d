//! Finds the functions that a node may call, in the project and in its dependencies.

use super::deps::Installed;
use super::{Result, lock};
use crate::host::git::Mode;
use crate::local::Context;
use crate::pure::compile::{Intent, Scripted};
use crate::render::perform::{Callables, Shelf, Source};
use crate::store::{self, Snapshot, Watched};

/// What a node may call, if code must look at that before it renders.
pub fn callables(
    context: &Context,
    intent: &Intent,
    store: &Snapshot,
    watched: &mut Watched,
) -> Result<Option<Callables>> {
    if intent.scripted == Scripted::No && intent.dependencies.is_empty() {
        return Ok(None);
    }
    let (shelf, mut installed) = shelf(context, intent, watched)?;
    Ok(Callables::for_node(
        shelf,
        intent,
        &mut installed,
        &mut |path| committed(store, watched, path),
    )?)
}

/// The function behind one of a node's actions.
pub fn action(
    context: &Context,
    intent: &Intent,
    name: &str,
    store: &Snapshot,
    watched: &mut Watched,
) -> Result<Option<Callables>> {
    let (shelf, mut installed) = shelf(context, intent, watched)?;
    let library = shelf.library();
    let id = library
        .action(&intent.path, name)
        .filter(|_| intent.actions.iter().any(|allowed| allowed.name == name));
    Ok(id
        .map(|id| {
            Callables::new(shelf, library, id, &mut installed, &mut |path| {
                committed(store, watched, path)
            })
        })
        .transpose()?)
}

fn shelf(context: &Context, intent: &Intent, watched: &mut Watched) -> Result<(Shelf, Installed)> {
    let mut shelf = Shelf::default();
    let mut installed = Installed::new(context, lock(watched)?);
    for path in std::iter::once(&intent.path).chain(&intent.calls) {
        if let Some(bytes) = watched.read_in_root(path)? {
            shelf.add(path, bytes);
        }
    }
    shelf.add_dependencies(None, &mut installed)?;
    Ok((shelf, installed))
}

pub fn committed(
    store: &Snapshot,
    watched: &mut Watched,
    path: &str,
) -> store::Result<Option<Source>> {
    watched
        .file(path)?
        .map(|entry| {
            Ok(Source {
                bytes: store.objects().read(entry.id)?,
                executable: entry.mode == Mode::Executable,
            })
        })
        .transpose()
}
