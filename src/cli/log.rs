//! `log`.

use serde_json::Value;

use super::Global;
use super::error::{Exit, Result};
use super::ui::Ui;
use crate::local;
use crate::pure::id::NodeDir;
use crate::pure::ledger::{BadLine, Flaw, Receipt};
use crate::pure::text;
use crate::store::{Log, Snapshot};

/// List receipts, newest first
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose log digest
  git prose log -n 20 --json")]
pub struct Args {
    /// Only this node's; `@forme` is the compile phase
    node: Option<String>,
    /// At most this many
    #[arg(short = 'n', long = "max-count", value_name = "N")]
    count: Option<usize>,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let context = global.open_to_read()?;
    let mut store = context.overlay()?;
    let dir = args
        .node
        .as_ref()
        .map(|name| super::show::directory(&context, &mut store, name))
        .transpose()?;
    let dirs = match &dir {
        Some(dir) => store
            .instance_dirs(dir)?
            .into_iter()
            .chain([dir.clone()])
            .collect(),
        None => all(&store)?,
    };
    let receipts = newest(&store, dirs.clone(), args.count)?;
    if ui.json {
        ui.value(&receipts.iter().map(|(_, line)| line).collect::<Vec<_>>());
    } else {
        for (receipt, _) in &receipts {
            let wake = receipt.wake.source.as_str();
            ui.line(&format!("{}; {wake} wake", describe(receipt)));
        }
    }
    for dir in dirs {
        if let Some(Flaw::BadLine {
            file, line, what, ..
        }) = &store.standing(&dir)?.flaw
        {
            ui.warn(&format!(
                "{}/{file}:{line} {what}, and is left out",
                context.root.node(&dir)
            ));
        }
    }
    Ok(Exit::Ok)
}

pub fn all(store: &Snapshot) -> Result<Vec<NodeDir>> {
    Ok(store
        .dirs()?
        .into_iter()
        .map(|(dir, _)| dir)
        .filter(|dir| dir.as_str() != "@forme")
        .collect())
}

/// These nodes' receipts, each also as its line has it. With a count, only as much is read as that needs.
pub fn newest(
    store: &Snapshot,
    dirs: Vec<NodeDir>,
    count: Option<usize>,
) -> Result<Vec<(Receipt, Value)>> {
    let count = count.unwrap_or(usize::MAX);
    if dirs.len() > 1 {
        local::load_standings(store)?;
    }
    let mut dated = dirs
        .into_iter()
        .map(|dir| Ok((store.standing(&dir)?.tip.map(|(_, as_of)| as_of), dir)))
        .collect::<Result<Vec<_>>>()?;
    dated.sort_by_key(|(as_of, _)| std::cmp::Reverse(*as_of));
    let dirs = dated.into_iter().take(count).map(|(_, dir)| dir);
    let parse = |line: &[u8]| {
        Ok::<_, BadLine>((
            Receipt::parse(line)?,
            serde_json::from_slice(line).unwrap_or_default(),
        ))
    };
    let mut all = Vec::new();
    let mut seen = foldhash::HashSet::default();
    for dir in dirs {
        let files = store.node(&dir)?;
        let before = all.len();
        for file in files.log_files(Log::Receipts)?.into_iter().rev() {
            if all.len() - before < count {
                let start = all.len();
                files.scan(&[file], parse, |read: (Receipt, Value)| {
                    all.extend(seen.insert(read.0.id).then_some(read))
                })?;
                all[start..].reverse();
            }
        }
    }
    all.sort_by_key(|(receipt, _)| std::cmp::Reverse(receipt.as_of));
    all.truncate(count);
    Ok(all)
}

pub fn describe(receipt: &Receipt) -> String {
    let status = receipt.verb();
    let what = receipt.what_happened();
    let tokens = receipt.cost.tokens;
    let cost = match receipt.cost.is_paid() {
        true if receipt.cost.unknown => " (cost unknown)".to_owned(),
        true => format!(" ({tokens})"),
        false => String::new(),
    };
    let node = text::one_line(receipt.node.as_str());
    format!(
        "{}  {status:8}  {node}  {}{cost}",
        receipt.as_of,
        text::one_line(what)
    )
}
