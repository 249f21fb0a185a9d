//! `lint`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::error::{Error, Exit, Result};
use super::ui::Ui;
use super::{Global, capabilities};
use crate::graph;
use crate::host::settings;
use crate::local::{self, Context};
use crate::ops::author::lint::{self, Home};
use crate::pure::compile::{self, Handle, Severity};
use crate::pure::text;
use crate::store::{self, Root};

/// Check the contracts in the work tree: structure, wiring, scripts, ids and retired words
///
/// Exits 1 only for an error. It asks no agent, and a path needs no repository.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose lint
  git prose lint --fix src/digest.prose.md
  git prose lint std/patterns/guard")]
pub struct Args {
    /// Only these files, directories, names or handles
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
    /// Give an id to each responsibility and gateway that has none
    #[arg(long)]
    fix: bool,
}

/// What to report of one home. With no files and no names, all of it.
#[derive(Default)]
struct Wanted {
    deep: bool,
    files: BTreeSet<PathBuf>,
    names: Vec<String>,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let mut all = Vec::new();
    let mut fixed = Vec::new();
    let mut files = 0;
    let here = std::env::current_dir().unwrap_or_default();
    let now = settings::now_without_repository(global.now)?;
    for (dir, wanted) in homes(args, global)? {
        let mut home = Home::read(&dir, wanted.deep)?;
        let shown = Root::new(&dir.strip_prefix(&here).unwrap_or(&dir).to_string_lossy());
        let paths = choose(&mut home, &wanted)?;
        for path in paths
            .iter()
            .filter(|path| args.fix && !compile::is_foreign(path))
        {
            if let Some(text) = lint::with_id(path, &home.shelf.texts[path], now) {
                local::replace_file(
                    &dir.join(path).canonicalize().unwrap_or(dir.join(path)),
                    text.as_bytes(),
                )?;
                ui.done(&format!("gave {} an id", shown.path(path)));
                fixed.push(shown.path(path));
                home.shelf.replace(path, text.into_bytes().into());
            }
        }
        let mut diagnostics = home.lint(None)?.1;
        diagnostics.extend(empty_globs(global, &dir)?);
        diagnostics.extend(lacking_here(global, &home)?);
        diagnostics.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
        for mut found in diagnostics
            .into_iter()
            .filter(|found| paths.contains(&found.path) || found.path == "prose.lock")
        {
            if !ui.json {
                ui.diagnostic(&found, &shown);
            }
            found.path = shown.path(&found.path);
            all.push(found);
        }
        files += paths.len();
    }
    let [errors, warnings] = [Severity::Error, Severity::Warning].map(|severity| {
        all.iter()
            .filter(|found| found.severity == severity)
            .count()
    });
    if ui.json {
        let listed = all.iter().map(|it| json!({ "severity": it.severity, "code": it.code, "message": it.message, "help": it.help, "path": it.path, "line": it.line, "column": it.column }));
        ui.value(
            &json!({ "ok": errors == 0, "files": files, "fixed": fixed, "diagnostics": listed.collect::<Vec<_>>() }),
        );
    }
    ui.done(&format!(
        "{}: {}, {}",
        text::count(files, "file"),
        text::count(errors, "error"),
        text::count(warnings, "warning")
    ));
    Ok(Exit::fault_if(errors > 0))
}

/// The skills and tools that this machine lacks. Outside a repository, they are looked for from the contracts' directory.
fn lacking_here(global: &Global, home: &Home) -> Result<Vec<compile::Diagnostic>> {
    let mut intents = home.shelf.drafts.iter().flat_map(|draft| draft.intents());
    if intents.all(|it| it.tools.is_empty() && it.skills.is_empty()) {
        return Ok(Vec::new());
    }
    let scratch = tempfile::tempdir().map_err(crate::host::git::Error::io("TMPDIR"))?;
    let context = match global.open_from(Some(&home.dir)) {
        Ok(context) => context,
        Err(_) => global.open_apart(scratch.path(), &home.dir)?,
    };
    let mut all = Vec::new();
    for (path, bytes) in &home.shelf.texts {
        all.extend(capabilities::unresolved(
            path,
            bytes,
            &context.settings,
            Severity::Warning,
        ));
    }
    Ok(all)
}

/// Only a root in a repository has files for its globs to match.
fn empty_globs(global: &Global, dir: &Path) -> Result<Vec<compile::Diagnostic>> {
    let Ok(context) = global.open_from(Some(dir)) else {
        return Ok(Vec::new());
    };
    if context.root.on_disk(&context.repo).as_deref() != Some(dir) {
        return Ok(Vec::new());
    }
    let store = context.snapshot()?;
    let (graph, tree) = graph::work_tree(&context, &store)?;
    let found = crate::ops::explain::empty_globs(&store, graph.nodes(), tree)?;
    Ok(found.into_iter().map(|(_, warning)| warning).collect())
}

fn homes(args: &Args, global: &Global) -> Result<BTreeMap<PathBuf, Wanted>> {
    let on_disk = |context: Context| {
        context
            .root
            .on_disk(&context.repo)
            .map(|dir| dir.components().collect::<PathBuf>())
            .ok_or_else(|| Error::usage("`lint` reads a work tree; use a checkout"))
    };
    let mut homes = BTreeMap::<_, Wanted>::new();
    if args.paths.is_empty() {
        homes.insert(on_disk(global.open()?)?, Wanted::default());
    }
    for given in &args.paths {
        let Ok(real) = Path::new(given).canonicalize() else {
            if store::is_contract(given) && Handle::parse(given).is_none() {
                return Err(Error::usage(format!("{given} does not exist")));
            }
            homes
                .entry(on_disk(global.open_for(given)?)?)
                .or_default()
                .names
                .push(given.clone());
            continue;
        };
        let root = global.open_from(Some(&real)).and_then(on_disk).ok();
        let found: Vec<_> = store::contracts_on_disk(&real, true)
            .map(walkdir::DirEntry::into_path)
            .filter(|file| {
                !root.as_ref().is_some_and(|root| {
                    ["deps", "runs"].iter().any(|ours| {
                        file.starts_with(root.join(ours)) && !real.starts_with(root.join(ours))
                    })
                })
            })
            .collect();
        if found.is_empty() {
            return Err(
                Error::usage(format!("there is no `*.prose.md` file at {given}"))
                    .hint("`git prose upgrade` renames older sources"),
            );
        }
        for file in found {
            let in_root = root.clone().filter(|root| {
                ["src", "tests"]
                    .iter()
                    .any(|dir| file.starts_with(root.join(dir)))
            });
            let above_src = || {
                file.ancestors()
                    .find(|dir| {
                        dir.ends_with("src")
                            && (dir.starts_with(&real) || file.parent() == Some(dir))
                    })?
                    .parent()
                    .map(Path::to_owned)
            };
            let wanted = homes
                .entry(in_root.or_else(above_src).unwrap_or_else(|| {
                    if real.is_dir() {
                        real.clone()
                    } else {
                        real.with_file_name("")
                    }
                }))
                .or_default();
            wanted.deep |= real.is_dir();
            wanted.files.insert(file);
        }
    }
    Ok(homes)
}

/// The paths in the home of all that is wanted.
fn choose(home: &mut Home, wanted: &Wanted) -> Result<BTreeSet<String>> {
    if wanted.files.is_empty() && wanted.names.is_empty() {
        return Ok(home.shelf.texts.keys().cloned().collect());
    }
    let mut paths = BTreeSet::new();
    for file in wanted.files.iter().filter(|file| file.is_file()) {
        let path = file
            .strip_prefix(&home.dir)
            .unwrap_or(file)
            .to_string_lossy()
            .into_owned();
        if !home.shelf.texts.contains_key(&path) {
            home.shelf.add(&path, store::read_contract(file)?.into());
        }
        paths.insert(path);
    }
    for name in &wanted.names {
        let handle = Handle::parse(name)
            .transpose()
            .map_err(|why| Error::usage(why).hint(Handle::HOW))?;
        let program = home.lint(handle.as_ref())?.0;
        let library = home.shelf.library();
        let node = program.nodes.iter().find(|node| node.name.as_str() == name);
        match (
            node.or(library.named(name).map(|id| &library[id].it.intent)),
            handle.and_then(|handle| home.shelf.missing.get(&handle)),
        ) {
            (Some(intent), _) => paths.insert(intent.path.clone()),
            (_, Some(missing)) => return Err(Error::fault(missing.for_handle(name))),
            _ => {
                return Err(Error::usage(format!(
                    "`{name}` is no file, and no contract has that name"
                )));
            }
        };
    }
    Ok(paths)
}
