//! What `run`, `write`, `test` and `compile` have spent in this clone. They commit nothing, so their
//! receipts are in a file of the git directory, outside `.git/prose/`, which may be deleted.

use std::io::Write;
use std::path::PathBuf;

use super::{Context, Result};
use crate::host::disk;
use crate::pure::id::{Digest, NodeName};
use crate::pure::ledger::{self, Cost, Key, Receipt, Source, Status, Wake};
use crate::store::{Log, Snapshot};

pub struct OwnSpend;

impl OwnSpend {
    pub const COMPILE: &str = "compile";

    /// A file that cannot be written must not lose the command what it has paid for.
    pub(super) fn add(context: &Context, command: &str, costs: Vec<Cost>) {
        for cost in costs {
            let file = disk::open_to_append(&path(context));
            let _ = file.and_then(|mut file| {
                // The place in the file tells apart two runs that are otherwise alike.
                let key = Key {
                    contract: Digest::of(file.metadata()?.len().to_string()),
                    inputs: Default::default(),
                };
                let node = format!("@{command}").as_str().into();
                let wake = Wake::by(Source::External, command);
                let mut receipt = Receipt::draft(node, None, context.settings.now(), key, wake);
                (receipt.status, receipt.cost) = (Status::Rendered, cost);
                file.write_all(&receipt.seal())
            });
        }
    }

    /// Leaves out the answers to `compile` that have been promoted since, as the ledger has those.
    pub fn load(context: &Context, store: &Snapshot) -> Result<Vec<Receipt>> {
        let bytes = std::fs::read(path(context)).unwrap_or_default();
        let mut own: Vec<_> = ledger::lines(&bytes)
            .filter_map(|(_, line)| Receipt::parse(line).ok())
            .collect();
        let is_compile =
            |receipt: &Receipt| receipt.node.as_str().strip_prefix('@') == Some(Self::COMPILE);
        if own.iter().any(is_compile) {
            let files = store.node(&NodeName::forme().dir())?;
            files.scan(
                &files.log_files(Log::Receipts)?,
                Receipt::parse,
                |promoted| {
                    for step in &promoted.cost.steps {
                        let is_same = |it: &Receipt| {
                            it.as_of <= promoted.as_of && it.cost.tokens == step.tokens
                        };
                        own.iter()
                            .rposition(|it| is_compile(it) && is_same(it))
                            .map(|at| own.remove(at));
                    }
                },
            )?;
        }
        Ok(own)
    }
}

fn path(context: &Context) -> PathBuf {
    context.repo.common_dir.join(format!(
        "prose-spent-{}.jsonl",
        Digest::of(&context.root.dir).short()
    ))
}
