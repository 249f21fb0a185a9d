//! Which nodes have receipts in one tree that another lacks, by the files that they publish.

use foldhash::{HashMap, HashSet};

use super::{Log, NodeFiles, Result, Root};
use crate::outside::git::{Objects, Oid, join};
use crate::pure::ledger::Receipt;

const WORLD: &str = "state/world-model/";

#[derive(Clone, Copy)]
pub struct Publisher {
    pub is_by_block: bool,
}

/// The paths, from the top, of the nodes that have rendered or been rejected between two trees.
pub fn publishers(objects: &Objects, old: Oid, new: Oid) -> Result<HashMap<String, Publisher>> {
    let mut all = HashMap::default();
    let changed = objects.changed_paths(old, new)?;
    for dir in changed
        .iter()
        .filter_map(|path| path.strip_suffix("/receipts.jsonl"))
    {
        let Some((root, _)) = dir.split_once(WORLD) else {
            continue;
        };
        let project = Root::new(root.trim_end_matches('/')).project;
        let (mut known, mut paths, mut has_decided) =
            (HashSet::default(), HashSet::default(), false);
        let mut files = NodeFiles {
            objects,
            tree: None,
        };
        for tree in [old, new] {
            files.tree = objects.dir(tree, dir)?;
            files.scan(
                files.log_files(Log::Receipts)?.pop().as_slice(),
                Receipt::parse,
                |receipt| {
                    let decides = receipt.is_render() || !receipt.rejects.is_empty();
                    has_decided |= known.insert(receipt.id) && tree == new && decides;
                    paths.extend(
                        receipt
                            .files
                            .into_keys()
                            .chain(receipt.edit.map(|edit| edit.path)),
                    );
                },
            )?;
        }
        if has_decided {
            let calls = files
                .calls()?
                .and_then(|calls| serde_json::from_slice::<serde_json::Value>(&calls).ok());
            let publisher = Publisher {
                is_by_block: calls.is_some_and(|calls| calls["page"].is_object()),
            };
            all.extend(paths.iter().map(|path| (join(&project, path), publisher)));
        }
    }
    Ok(all)
}
