//! The commit protocol: objects, then the journal, then the index and work tree, and the branch last.
//!
//! Were the branch moved first, a crash would leave an index that is behind it, and the user's next
//! commit would take the state back without a word.

use foldhash::HashSet;

use super::leftovers::{self, Checkout, JOURNAL, Leftovers, Torn};
use super::side::{Change, Side};
use super::{CommitLock, CommitMark, Context, Error, Result};
use crate::host::git::{self, Oid, RefEdit, Repo};
use crate::host::settings::Settings;
use crate::pure::plan::Blocked;
use crate::store::{self, Overlay, Snapshot, Transaction};

/// The ref that state is committed to.
#[derive(Clone)]
pub struct Branch<'a> {
    pub context: &'a Context,
    pub name: String,
    /// It is the current branch, so the index and work tree must follow it.
    pub is_head: bool,
    /// Set if it is a side branch, whose tip is computed.
    pub side: Option<Side>,
}

pub struct Landed {
    pub commit: Oid,
    /// It went on top of a commit that the transaction had not seen.
    pub was_overtaken: bool,
}

impl<'a> Branch<'a> {
    /// The side branch if one is set, and otherwise the current branch, if it may carry state.
    pub fn current(context: &'a Context) -> Result<Self> {
        match &context.settings.to {
            Some(to) => Ok(Self::beside(context, Side::new(context, to, false)?)),
            None => Self::plain(context),
        }
    }

    pub fn beside(context: &'a Context, side: Side) -> Self {
        Self {
            context,
            name: side.branch_ref(),
            is_head: false,
            side: Some(side),
        }
    }

    fn plain(context: &'a Context) -> Result<Self> {
        let (name, is_head) = Self::name_for_state(&context.repo, &context.settings)?;
        Ok(Self {
            context,
            name,
            is_head,
            side: None,
        })
    }

    /// Any branch, by its short name.
    pub fn named(context: &'a Context, name: &str) -> Result<Self> {
        let name = format!("refs/heads/{name}");
        Ok(Self {
            context,
            is_head: context.repo.branch()?.as_ref() == Some(&name),
            name,
            side: None,
        })
    }

    /// The full name of that branch, and whether it is `HEAD`'s.
    pub fn name_for_state(repo: &Repo, settings: &Settings) -> Result<(String, bool)> {
        let Some(name) = repo.branch()? else {
            return Err(repo
                .operation_under_way()?
                .map_or(Blocked::Detached, Blocked::Busy)
                .into());
        };
        let current = name.trim_start_matches("refs/heads/");
        match &settings.branch {
            Some(wanted) if wanted != current && repo.work_dir.is_none() => {
                Ok((format!("refs/heads/{wanted}"), false))
            }
            Some(wanted) if wanted != current => Err(Blocked::OtherBranch {
                wanted: wanted.clone(),
                current: current.to_owned(),
            }
            .into()),
            _ => Ok((name, true)),
        }
    }

    pub fn tip(&self) -> Result<Option<Oid>> {
        match &self.side {
            Some(side) => Ok(side.laid(self.context)?.map(|laid| laid.commit)),
            None => Ok(self.context.repo.resolve(&self.name)?),
        }
    }

    /// For a side branch, the state of its source.
    pub fn source(&self) -> Result<Option<Snapshot<'a>>> {
        let laid = self
            .side
            .as_ref()
            .map(|side| side.laid(self.context))
            .transpose()?
            .flatten();
        laid.map(|laid| self.context.snapshot_at(Some(laid.source)))
            .transpose()
    }

    pub fn snapshot(&self) -> Result<Snapshot<'a>> {
        let Some(side) = &self.side else {
            return self.context.snapshot_at(self.tip()?);
        };
        let Some(laid) = side.laid(self.context)? else {
            return self.context.snapshot_at(None);
        };
        let mut snapshot = self.context.snapshot_at(Some(laid.commit))?;
        snapshot.source_tree = Some(self.context.repo.objects.commit(laid.source)?.tree);
        snapshot.source_commit = Some(laid.source);
        Ok(snapshot)
    }

    /// Clears up after earlier commands, and starts from the tip. Fails if a commit is not possible now.
    pub fn begin(&self) -> Result<Transaction<'a>> {
        self.tip()?.ok_or(Error::Unborn)?;
        self.check()?;
        self.recover()?;
        Ok(Transaction::begin(self.snapshot()?))
    }

    pub fn has_work_tree(&self) -> bool {
        self.is_head && self.context.repo.work_dir.is_some()
    }

    /// Fails if a commit would now disturb what the user is doing.
    pub fn check(&self) -> Result<()> {
        let repo = &self.context.repo;
        if !self.has_work_tree() && repo.is_being_rebased(&self.name) {
            Err(Blocked::Busy("rebase").into())
        } else if let Some(side) = &self.side {
            side.check(self.context)
        } else if !self.has_work_tree() {
            repo.checkout_of(&self.name)?
                .map_or(Ok(()), |dir| Err(Blocked::CheckedOut(dir).into()))
        } else if let Some(operation) = repo.operation_under_way()? {
            Err(Blocked::Busy(operation).into())
        } else if repo.branch()?.as_ref() != Some(&self.name) {
            Err(Blocked::Switched.into())
        } else if repo.has_conflicts()? {
            Err(Blocked::Conflicts.into())
        } else if CommitMark::of(repo).is_live() {
            Err(Blocked::Committing.into())
        } else {
            Ok(())
        }
    }

    /// A closer `check`, for just before work whose result must be committed.
    pub fn check_before_work(&self) -> Result<()> {
        self.context.repo.git.check_version()?;
        self.check()?;
        if self.has_work_tree() {
            self.wait_for_index()
        } else {
            Ok(())
        }
    }

    fn wait_for_index(&self) -> Result<()> {
        self.context
            .repo
            .wait_for_index()
            .map_or(Ok(()), |lock| Err(Blocked::IndexLocked(lock).into()))
    }

    /// Commits the transaction's changes, if it has any, and has it go on from the new tip.
    pub fn commit(&self, transaction: &mut Transaction, message: &str) -> Result<Option<Landed>> {
        if !transaction.has_changes() {
            return Ok(None);
        }
        self.commit_under(
            &CommitLock::acquire(&self.context.repo)?,
            transaction,
            message,
            None,
        )
    }

    /// What `also` reaches is written to disk along with the commit.
    pub(super) fn commit_under(
        &self,
        lock: &CommitLock,
        transaction: &mut Transaction,
        message: &str,
        also: Option<Oid>,
    ) -> Result<Option<Landed>> {
        let Context { repo, settings, .. } = self.context;
        let ours = transaction.changed_tree()?;
        for _ in 0..8 {
            self.check()?;
            self.undo_journal(lock, Torn::State)?;
            let head = self.tip()?.ok_or(Error::Unborn)?;
            let head_tree = repo.objects.commit(head)?.tree;
            let tree = transaction.carry_over(ours, head_tree)?;
            if tree == head_tree {
                transaction.restart(Some(head))?;
                return Ok(None);
            }
            let landed = match &self.side {
                Some(side) => side.commit(
                    self.context,
                    lock,
                    head,
                    Some(Change {
                        tree,
                        message,
                        also,
                    }),
                )?,
                None => {
                    let commit = store::write_commit(repo, settings, tree, &[head], message, also)?;
                    self.publish(
                        lock,
                        Move {
                            old: head,
                            new: commit,
                            journal: commit,
                        },
                    )?
                    .then_some(commit)
                }
            };
            if let Some(commit) = landed {
                let was_overtaken = Some(head) != transaction.base;
                transaction.restart(Some(commit))?;
                return Ok(Some(Landed {
                    commit,
                    was_overtaken,
                }));
            }
        }
        Err(Error::Overtaken)
    }

    /// Moves from `old` to any commit, as a fast-forward or a reset would, keeping the user's work.
    pub fn move_to(&self, old: Oid, new: Oid) -> Result<()> {
        let repo = &self.context.repo;
        let lock = CommitLock::acquire(repo)?;
        self.check()?;
        self.undo_journal(&lock, Torn::State)?;
        let journal = repo.commit(
            repo.objects.commit(new)?.tree,
            &[old],
            "A checkout under way\n",
            0,
        )?;
        if self.has_work_tree() {
            repo.objects.persist([journal])?;
        }
        if self.publish(&lock, Move { old, new, journal })? {
            Ok(())
        } else {
            Err(Error::Overtaken)
        }
    }

    /// False if the branch had moved.
    fn publish(&self, lock: &CommitLock, step: Move) -> Result<bool> {
        let repo = &self.context.repo;
        let reflog = repo
            .objects
            .commit(step.new)?
            .message
            .lines()
            .next()
            .unwrap_or("prose")
            .to_owned();
        let edits = [RefEdit {
            name: self.name.clone(),
            new: Some(step.new),
            expected: Some(Some(step.old)),
        }];
        let mut tries = 0..4;
        loop {
            let published = match self.has_work_tree() {
                true => self.check_out(lock, step, &edits, &reflog),
                false => repo
                    .edit_refs(&edits, &reflog, &lock.0)
                    .map_err(Error::from),
            };
            let Err(error) = published else {
                return Ok(true);
            };
            // We wait only now that the branch is unlocked, because whoever has the index may be about to commit.
            let index_was_busy = matches!(&error, Error::Git(error) if error.lock_file().is_some_and(|path| path.ends_with("index.lock")));
            let may_pass = index_was_busy && self.wait_for_index().is_ok();
            // If this fails too, the journal stays for the next pass.
            let _ = self.undo_journal(lock, Torn::after(&error));
            if self.tip()? != Some(step.old) {
                return Ok(false);
            } else if !may_pass || tries.next().is_none() {
                return Err(self.explain(error, step));
            }
        }
    }

    /// The branch is locked while the index is ahead of it, so that no commit of the user's can take half of ours.
    fn check_out(
        &self,
        lock: &CommitLock,
        step: Move,
        edits: &[RefEdit],
        reflog: &str,
    ) -> Result<()> {
        let repo = &self.context.repo;
        let checkout = Checkout::between(repo, step.old, step.new)?;
        let mut update = git::RefUpdate::open(repo, reflog, &lock.0)?;
        repo.set_private_ref(&repo.private_ref(JOURNAL), step.journal, &lock.0)?;
        // Whoever has the index may be about to commit, and would fail if we had the branch.
        self.wait_for_index()?;
        update.prepare(edits)?;
        if repo.branch()?.as_ref() != Some(&self.name) {
            return Err(Blocked::Switched.into());
        }
        update.claim_locks(&self.name);
        repo.switch_trees(step.old, step.new, &lock.0)?;
        let stamp = leftovers::index_stamp(repo);
        repo.operation_under_way()?
            .map_or(Ok(()), |operation| Err(Blocked::Busy(operation)))?;
        update.commit()?;
        leftovers::note_checkout(self.context, checkout, step.new, stamp);
        Ok(repo.remove_private_ref(&repo.private_ref(JOURNAL), &lock.0)?)
    }

    /// Says why git could not move the index and the work tree.
    fn explain(&self, error: Error, step: Move) -> Error {
        let repo = &self.context.repo;
        let stderr = match error {
            Error::Git(error) if error.is_failed_write() => return error.into(),
            Error::Git(error) if error.is_failed_ref_update() => return error.into(),
            Error::Git(git::Error::Command { stderr, .. }) => stderr,
            other => return other,
        };
        let in_the_way = || {
            let Checkout { old, new } = Checkout::between(repo, step.old, step.new)?;
            let changed: HashSet<_> = repo.objects.changed_paths(old, new)?.into_iter().collect();
            Ok::<_, Error>(
                repo.uncommitted("")?
                    .into_iter()
                    .filter(|path| changed.contains(path))
                    .collect::<Vec<_>>(),
            )
        };
        Error::Blocked(match in_the_way() {
            Ok(paths) if !paths.is_empty() => Blocked::InTheWay(paths),
            _ => Blocked::Checkout(stderr),
        })
    }

    /// Takes back a commit that was cut off before the branch moved, and whatever else of ours `HEAD` does not have.
    /// Paid renders and events are kept elsewhere.
    pub fn recover(&self) -> Result<()> {
        if let Some(side) = &self.side {
            side.settle(self.context)?;
        } else if self.needs_recovery()? {
            let lock = CommitLock::acquire(&self.context.repo)?;
            self.undo_journal(&lock, Torn::State)?;
            self.take_back(&lock, || leftovers::of_recent_checkouts(self.context))?;
        }
        Ok(())
    }

    pub fn needs_recovery(&self) -> Result<bool> {
        let repo = &self.context.repo;
        if let Some(side) = &self.side {
            return side.is_unsettled(self.context);
        }
        Ok(repo.resolve(&repo.private_ref(JOURNAL))?.is_some()
            || !leftovers::of_recent_checkouts(self.context)?.is_empty())
    }

    fn undo_journal(&self, lock: &CommitLock, torn: Torn) -> Result<()> {
        let repo = &self.context.repo;
        let Some(journal) = repo
            .resolve(&repo.private_ref(JOURNAL))?
            .filter(|_| self.side.is_none())
        else {
            return Ok(());
        };
        if let Some(operation) = repo.operation_under_way()? {
            return Err(Blocked::Busy(operation).into());
        }
        repo.clear_dead_update(journal)?;
        self.take_back(lock, || leftovers::of_journal(self.context, journal, torn))?;
        Ok(repo.remove_private_ref(&repo.private_ref(JOURNAL), &lock.0)?)
    }

    /// Tries once more after a failure, which may have been another git command's hold on the index.
    fn take_back(&self, lock: &CommitLock, find: impl Fn() -> Result<Leftovers>) -> Result<()> {
        let attempt = || find()?.take_back(&self.context.repo, lock);
        attempt().or_else(|_| self.wait_for_index().and_then(|()| attempt()))
    }
}

impl Context {
    /// The state that commands read: that of the side branch or of `HEAD`, or in a bare repository that of `prose.branch`.
    pub fn snapshot(&self) -> Result<Snapshot<'_>> {
        match Branch::current(self) {
            Ok(branch) => branch.snapshot(),
            Err(_) => self.snapshot_at(self.repo.resolve("HEAD")?),
        }
    }

    /// The same, for a reader that needs the graph, since that may have to be compiled first.
    pub fn overlay(&self) -> Result<Overlay<'_>> {
        self.snapshot().map(Overlay::from)
    }
}

/// A move of the branch.
#[derive(Clone, Copy)]
struct Move {
    old: Oid,
    new: Oid,
    /// A commit that has the new tree, and `old` as its parent.
    journal: Oid,
}
