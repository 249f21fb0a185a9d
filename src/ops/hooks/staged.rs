//! Compiles the contracts as they are about to be committed.

use crate::graph::Compiler;
use crate::host::git::Oid;
use crate::local::Context;
use crate::pure::compile::{Diagnostic, Severity};
use crate::store::Result;

/// The errors that this commit answers for: those in a contract that it changes, and those that `HEAD`
/// does not have. So a contract that someone else broke stops no other work.
pub fn staged_errors(context: &Context) -> Result<Vec<Diagnostic>> {
    let Context { repo, root, .. } = context;
    let store = context.snapshot_at(repo.resolve("HEAD")?)?;
    // `git commit -a` and `git commit PATH` commit from an index of their own.
    let index = std::env::var_os("GIT_INDEX_FILE").and_then(|path| std::path::absolute(path).ok());
    let index = index.unwrap_or_else(|| repo.git_dir.join("index"));
    let git = |args: &[&str]| {
        repo.git
            .command(args)
            .env("GIT_INDEX_FILE", &index)
            .env("GIT_LITERAL_PATHSPECS", "0")
    };
    let head = store.tree.to_string();
    let changed = git(&[
        "diff-index",
        "--cached",
        "--name-only",
        "-z",
        &head,
        "--",
        ":(icase)*.prose.md",
    ])
    .records()?;
    let changed: foldhash::HashSet<_> = changed
        .iter()
        .filter_map(|path| root.inside(path))
        .collect();
    if changed.is_empty() {
        return Ok(Vec::new());
    }
    let compiler = Compiler::new(&store)?;
    let errors_in = |tree: Oid| -> Result<Vec<Diagnostic>> {
        let graph = compiler
            .compile(&store, &mut context.watched(tree), None, false)?
            .graph;
        Ok(graph
            .program
            .all_diagnostics()
            .filter(|found| found.severity == Severity::Error)
            .cloned()
            .collect())
    };
    let mut errors = errors_in(git(&["write-tree"]).text()?.parse()?)?;
    if errors
        .iter()
        .any(|error| !changed.contains(error.path.as_str()))
    {
        let known = errors_in(store.tree)?;
        let known: foldhash::HashSet<_> = known
            .iter()
            .map(|old| (&old.path, old.line, &old.code))
            .collect();
        errors.retain(|error| {
            changed.contains(error.path.as_str())
                || !known.contains(&(&error.path, error.line, &error.code))
        });
    }
    Ok(errors)
}
