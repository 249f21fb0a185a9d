//! `diff`.

use super::Global;
use super::error::{Error, Exit, Result};
use super::show::{DEEPEN, directory, store_at};
use super::ui::Ui;
use crate::graph::{self, Mount};
use crate::host::git::Oid;
use crate::local::Context;
use crate::ops::explain::{Changes, Diff};
use crate::pure::edit::FileDiff;
use crate::pure::id::{Digest, NodeDir};
use crate::pure::ledger::Receipt;
use crate::store::{History, NodeFiles, Overlay, Snapshot};

/// Show what changed in a truth and its files, with material changes apart from the rest
///
/// With no revision, the last change. With one, from there to now. It needs history, which a shallow clone may lack.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose diff digest
  git prose diff digest v1.0 v1.1")]
pub struct Args {
    node: String,
    #[arg(value_name = "REV", num_args = 0..=2)]
    revisions: Vec<String>,
}

#[derive(serde::Serialize)]
struct Shown<'a> {
    files: Vec<String>,
    from: Option<Oid>,
    immaterial: Changes,
    material: Changes,
    node: &'a str,
    published: Vec<FileDiff>,
    to: Option<Oid>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    woken_by: Vec<String>,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let context = global.open_to_read()?;
    let mut store = match args.revisions.get(1) {
        Some(revision) => store_at(&context, revision)?,
        None => context.overlay()?,
    };
    let dir = directory(&context, &mut store, &args.node)?;
    let new = store.node(&dir)?;
    if new.tree.is_none() && !store.instance_dirs(&dir)?.is_empty() {
        return Err(Error::usage(format!("{} is a family", args.node))
            .hint(format!("name one instance, as `{}@KEY`", args.node)));
    }
    let then = match args.revisions.first() {
        Some(revision) => Some(store_at(&context, revision)?),
        None => before_last_change(&context, &store, &dir, &args.node)?,
    };
    let from = then.as_ref().and_then(|then| then.base);
    let old = then
        .as_ref()
        .map_or(Ok(NodeFiles { tree: None, ..new }), |then| then.node(&dir))?;
    let mount = Mount::named(&graph::current(&context, &mut store)?, &args.node).ok();
    let has_views = mount
        .as_ref()
        .is_some_and(|it| it.intent().files.iter().any(|slot| slot.view.is_some()));
    let mut woken_by = Vec::new();
    if has_views && args.revisions.is_empty() {
        woken_by = cause_of_last_change(&store, &dir)?;
    }
    let mut diff = Diff::of(
        old,
        new,
        &mount
            .map(|mount| mount.intent().canonicalizer.clone())
            .unwrap_or_default(),
    )?;
    diff.add_published(then.as_deref(), &store, &dir)?;
    if ui.json {
        ui.value(&Shown {
            files: diff.files,
            from,
            immaterial: diff.immaterial,
            material: diff.material,
            node: &args.node,
            published: diff.published,
            to: store.base,
            woken_by,
        });
        return Ok(Exit::Ok);
    }
    let mut is_first = true;
    diff.each_line(2000, usize::MAX, &mut |line| {
        if std::mem::take(&mut is_first) && !woken_by.is_empty() {
            ui.line(&format!(
                "Woken by: {}",
                crate::pure::text::one_line(&woken_by.join(", "))
            ));
        }
        ui.line(&line);
    });
    if is_first {
        ui.done("no change");
    }
    Ok(Exit::Ok)
}

/// The files and names that woke the render which left the node's truth and files as they are.
fn cause_of_last_change(store: &Snapshot, dir: &NodeDir) -> Result<Vec<String>> {
    let now = store.standing(dir)?;
    let mut lineage = store.lineage(dir)?;
    let mut refs = Vec::new();
    while let Some(receipt) = lineage.find(Receipt::is_render)?
        && receipt.world_model == now.world_model
        && receipt.files == now.files
    {
        refs = receipt.wake.refs;
    }
    refs.retain(|name| name.parse::<Digest>().is_err());
    Ok(refs)
}

/// The state before the node's truth or files last changed, if they ever have.
fn before_last_change<'a>(
    context: &'a Context,
    store: &Snapshot,
    dir: &NodeDir,
    name: &str,
) -> Result<Option<Overlay<'a>>> {
    let now = store.standing(dir)?;
    let differs = |receipt: &Receipt| {
        receipt.world_model.is_some()
            && (receipt.world_model != now.world_model
                || (receipt.is_render() && receipt.files != now.files))
    };
    let Some(earlier) = store.lineage(dir)?.find(differs)? else {
        return Ok(None);
    };
    // Where files change and the truth does not, only the ledger tells the versions apart.
    let publishes = !earlier.files.is_empty() || !now.files.is_empty();
    let path = context.root.node(dir) + if publishes { "" } else { "/published" };
    let mut versions = History::of(store.objects(), path, store.base, usize::MAX);
    versions.next()?;
    while let Some((commit, _)) = versions.next()? {
        let then = store_at(context, &commit.to_string())?;
        let standing = then.standing(dir)?;
        if !publishes || standing.world_model != now.world_model || standing.files != now.files {
            return Ok(Some(then));
        }
    }
    if context.repo.is_shallow() {
        return Err(
            Error::fault(format!("the earlier truth of {name} is not in this clone")).hint(DEEPEN),
        );
    }
    Ok(None)
}
