//! Finds side branches that this clone can see and has not been told of.

use super::{Side, lay};
use crate::local::{Context, Result};
use crate::store::Snapshot;

impl Side {
    /// The local and remote-tracking branches with commits of a side branch that `store` lacks, each with its state.
    /// A branch is named as `--to` takes it.
    pub fn unmerged<'a>(
        context: &'a Context,
        store: &Snapshot,
    ) -> Result<Vec<(String, Snapshot<'a>)>> {
        let repo = &context.repo;
        let Some(head) = store.base else {
            return Ok(Vec::new());
        };
        let world_of = |tree| repo.objects.dir(tree, &context.root.world());
        let mut seen = foldhash::HashSet::from_iter([None, world_of(store.tree)?]);
        let mut found = Vec::new();
        for (prefix, steps) in [("refs/heads/", 2), ("refs/remotes/", 3)] {
            for (name, tip) in repo.refs_under(prefix)? {
                let Ok(commit) = repo.objects.commit(tip) else {
                    continue;
                };
                if seen.contains(&world_of(commit.tree)?) {
                    continue;
                }
                let Some(footing) = lay::footing(&repo.objects, tip)? else {
                    continue;
                };
                if !repo.reaches(head, footing.commit)? {
                    seen.insert(world_of(commit.tree)?);
                    let name = name.splitn(steps + 1, '/').last().unwrap_or_default();
                    found.push((name.to_owned(), context.snapshot_at(Some(tip))?));
                }
            }
        }
        Ok(found)
    }
}
