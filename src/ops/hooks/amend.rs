//! Makes `git commit --amend` amend the person's commit when ours lie on top of it.
//!
//! git amends the newest commit. Afterwards we move what that changed into their commit, and make ours again on top.
//! The branch ends at the very tree that git committed, so the index and the work tree are never written.

use std::path::Path;

use crate::host::git::{self, Edits, Oid, RefEdit, Repo};
use crate::local::{Branch, CommitLock, Context};
use crate::store::{self, Result, TRAILER};

/// More commits of ours than this lie between the person and any commit that they could mean.
const MAX_OURS: usize = 200;

pub enum Amended {
    /// The amend is now in their commit. If the old one was pushed, the next push has to replace it.
    Moved { commit: Oid, was_pushed: bool },
    /// git's result stands.
    Left(Doubt),
}

#[derive(Debug, thiserror::Error)]
pub enum Doubt {
    #[error("no commit of yours lies directly under the state commits")]
    NoCommit,
    #[error("the commit under the state commits is someone else's")]
    NotTheirs,
    #[error("earlier state commits are pushed, and would have to be rewritten too")]
    Pushed,
    #[error("your own commit could not be rewritten: {0}")]
    Failed(store::Error),
}

/// A person's commit, and ours on top of it.
struct Stack {
    theirs: Oid,
    /// Oldest first.
    ours: Vec<Oid>,
}

/// Who made a commit and what they said, in UTF-8, with dates as git takes them.
struct Header {
    name: String,
    email: String,
    date: String,
    committer_email: String,
    committer_date: String,
    message: String,
}

/// For `prepare-commit-msg`: puts their message in the place of ours, if an amend would be moved to their commit.
pub fn offer_their_message(context: &Context, file: &Path) -> Result<()> {
    let repo = &context.repo;
    let encoding = repo.config("i18n.commitEncoding");
    if encoding.is_some_and(|name| !name.eq_ignore_ascii_case("utf-8")) {
        return Ok(());
    }
    let Some([ours, theirs]) = messages_at_tip(context)? else {
        return Ok(());
    };
    let bytes = std::fs::read(file).map_err(git::Error::io(file))?;
    // With `--verbose` a diff follows the message, in any encoding.
    let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    if let Some(swapped) = swap_message(text, &ours, &theirs) {
        std::fs::write(file, [swapped.as_bytes(), &bytes[text.len()..]].concat())
            .map_err(git::Error::io(file))?;
    }
    Ok(())
}

/// For `prepare-commit-msg`: has `--fixup HEAD` and its like name their commit, in the place of ours on top of it.
pub fn aim_fixup(context: &Context, file: &Path) -> Result<()> {
    let Ok(text) = std::fs::read_to_string(file) else {
        return Ok(());
    };
    let Some((verb, rest)) = text
        .split_once("! ")
        .filter(|(verb, _)| ["fixup", "squash"].contains(verb))
    else {
        return Ok(());
    };
    let Some(messages) = messages_at_tip(context)? else {
        return Ok(());
    };
    let [ours, theirs] = messages
        .each_ref()
        .map(|it| it.lines().next().unwrap_or_default());
    if let Some(rest) = rest.strip_prefix(ours) {
        std::fs::write(file, format!("{verb}! {theirs}{rest}")).map_err(git::Error::io(file))?;
    }
    Ok(())
}

/// The message of our commit at the tip, and that of the person's commit to which an amend would be moved.
fn messages_at_tip(context: &Context) -> Result<Option<[String; 2]>> {
    let repo = &context.repo;
    if let Some(branch) = amendable_tip(context)?
        && let Some(tip) = branch.tip()?
        && store::is_ours(&repo.objects, tip)?
        && let Ok(stack) = Stack::under(repo, tip)?
    {
        return Ok(Some([
            Header::of(repo, tip)?.message,
            Header::of(repo, stack.theirs)?.message,
        ]));
    }
    Ok(None)
}

/// For `post-commit`. `None` unless the commit just made was an amend of one of ours.
pub fn move_amend(context: &Context) -> Result<Option<Amended>> {
    let repo = &context.repo;
    let Some(branch) = amendable_tip(context)? else {
        return Ok(None);
    };
    let (Some(amended), Some(before)) = (branch.tip()?, repo.rev_parse("HEAD@{1}")?) else {
        return Ok(None);
    };
    let Some(old) = repo.objects.commit_if_here(before)? else {
        return Ok(None);
    };
    if old.parents != repo.objects.commit(amended)?.parents
        || !store::is_ours(&repo.objects, before)?
    {
        return Ok(None);
    }
    let moved = Stack::under(repo, before)?
        .and_then(|stack| stack.fold(&branch, before, amended).map_err(Doubt::Failed));
    Ok(Some(moved.unwrap_or_else(Amended::Left)))
}

/// The current branch, if passes commit to it. During a rebase, an amend means the commit that git stopped at.
fn amendable_tip(context: &Context) -> Result<Option<Branch<'_>>> {
    let Ok(branch) = Branch::current(context) else {
        return Ok(None);
    };
    let is_plain = branch.side.is_none()
        && branch.has_work_tree()
        && context.repo.operation_under_way()?.is_none();
    Ok(is_plain.then_some(branch))
}

impl Stack {
    /// `tip` is a commit of ours.
    fn under(repo: &Repo, tip: Oid) -> Result<Result<Self, Doubt>> {
        let mut stack = Self {
            theirs: tip,
            ours: Vec::new(),
        };
        while store::is_ours(&repo.objects, stack.theirs)? {
            let [parent] = repo.objects.commit(stack.theirs)?.parents[..] else {
                return Ok(Err(Doubt::NoCommit));
            };
            // The person made that commit themselves, with `accept`, and may well mean it.
            let is_accepted = repo
                .objects
                .commit(stack.theirs)?
                .message
                .starts_with("prose: accept ");
            if is_accepted || stack.ours.len() == MAX_OURS {
                return Ok(Err(Doubt::NoCommit));
            }
            stack.ours.insert(0, stack.theirs);
            stack.theirs = parent;
        }
        if repo.shallow_ends().contains(&stack.theirs) {
            return Ok(Err(Doubt::NoCommit));
        }
        let theirs = Header::of(repo, stack.theirs)?;
        let user = repo
            .git
            .command(["var", "GIT_COMMITTER_IDENT"])
            .text()?
            .to_lowercase();
        let is_user = |email: &str| user.contains(&format!("<{}>", email.to_lowercase()));
        if !is_user(&theirs.email) && !is_user(&theirs.committer_email) {
            return Ok(Err(Doubt::NotTheirs));
        }
        if stack.ours.len() > 1 && is_pushed(repo, stack.ours[0])? {
            return Ok(Err(Doubt::Pushed));
        }
        Ok(Ok(stack))
    }

    /// git has replaced `before`, the newest of ours, with `amended`.
    fn fold(&self, branch: &Branch, before: Oid, amended: Oid) -> Result<Amended> {
        let Context {
            repo,
            root,
            settings,
        } = branch.context;
        let objects = &repo.objects;
        let tree_of = |commit| objects.commit(commit).map(|commit| commit.tree);
        let last_tree = tree_of(amended)?;
        let mut edits = Edits::new();
        objects.compare(
            "",
            Some(tree_of(before)?),
            Some(last_tree),
            &|_| true,
            &mut |path, _, new| {
                edits.extend([(path, new)]);
            },
        )?;
        // A truth stays in the same commit as its receipt.
        edits.retain(|path, _| !root.is_state(path));

        let commit = self.rewrite_theirs(
            repo,
            objects.edit(Some(tree_of(self.theirs)?), &edits)?,
            before,
            amended,
        )?;
        let mut tip = commit;
        for &ours in &self.ours {
            let tree = if ours == before {
                last_tree
            } else {
                objects.edit(Some(tree_of(ours)?), &edits)?
            };
            let message = without_trailer(&objects.commit(ours)?.message);
            tip = store::write_commit(repo, settings, tree, &[tip], &message, None)?;
        }
        let was_pushed = commit != self.theirs && is_pushed(repo, self.theirs)?;
        let edit = RefEdit {
            name: branch.name.clone(),
            new: Some(tip),
            expected: Some(Some(amended)),
        };
        repo.edit_refs(
            &[edit],
            "prose: move the amend to the commit under the state",
            &CommitLock::acquire(repo)?.0,
        )?;
        // Notes follow an amended commit where `notes.rewriteRef` says so. The old commit still has them if this fails.
        let copy = repo.git.command(["notes", "copy", "--for-rewrite=amend"]);
        let _ = copy.input(format!("{} {commit}\n", self.theirs)).run();
        Ok(Amended::Moved { commit, was_pushed })
    }

    /// Their commit with this tree, and with whatever the amend changed of the author and the message.
    fn rewrite_theirs(&self, repo: &Repo, tree: Oid, before: Oid, amended: Oid) -> Result<Oid> {
        let theirs = Header::of(repo, self.theirs)?;
        let old = Header::of(repo, before)?;
        let new = Header::of(repo, amended)?;
        let has_new_date = new.date != old.date;
        let is_reset = has_new_date && new.date == new.committer_date;
        let author = if is_reset || new.name != old.name || new.email != old.email {
            &new
        } else {
            &theirs
        };
        let date = if has_new_date {
            &new.date
        } else {
            &theirs.date
        };
        let message = swap_message(&new.message, &old.message, &theirs.message);
        let message = message.unwrap_or_else(|| without_trailer(&new.message));

        let raw = repo.objects.read(amended)?;
        let mut fields = raw
            .split(|byte| *byte == b'\n')
            .take_while(|line| !line.is_empty());
        let is_signed = fields.any(|line| line.starts_with(b"gpgsig"));
        let parents = repo.objects.commit(self.theirs)?.parents;
        repo.objects.persist([tree])?;
        let settings = [
            "-c",
            "core.fsync=loose-object",
            "-c",
            "i18n.commitEncoding=UTF-8",
        ];
        let call = (repo
            .git
            .command(settings)
            .args(["commit-tree", &tree.to_string()]))
        .args(is_signed.then_some("-S"))
        .args(
            parents
                .iter()
                .flat_map(|parent| ["-p".to_owned(), parent.to_string()]),
        )
        .env("GIT_AUTHOR_NAME", &author.name)
        .env("GIT_AUTHOR_EMAIL", &author.email)
        .env("GIT_AUTHOR_DATE", format!("@{date}"));
        Ok(call.input(message).may_prompt().text()?.parse()?)
    }
}

impl Header {
    fn of(repo: &Repo, commit: Oid) -> Result<Self> {
        let format = "--format=%an%x00%ae%x00%ad%x00%ce%x00%cd%x00%B%x00";
        let options = [
            "rev-list",
            "-1",
            "--no-commit-header",
            "--date=raw",
            "--encoding=UTF-8",
            format,
        ];
        let mut fields = repo
            .git
            .command(options)
            .args([commit.to_string()])
            .records()?
            .into_iter();
        let mut next = || fields.next().unwrap_or_default();
        Ok(Self {
            name: next(),
            email: next(),
            date: next(),
            committer_email: next(),
            committer_date: next(),
            message: next(),
        })
    }
}

fn is_pushed(repo: &Repo, commit: Oid) -> Result<bool> {
    let contains = format!("--contains={commit}");
    let call = repo.git.command([
        "for-each-ref",
        "--count=1",
        &contains,
        "refs/remotes/",
        "refs/prose/fetched/",
    ]);
    Ok(!call.run()?.is_empty())
}

fn without_trailer(message: &str) -> String {
    let kept: String = message
        .split_inclusive('\n')
        .filter(|line| !line.starts_with(TRAILER))
        .collect();
    format!("{}\n", kept.trim_end())
}

/// `text` with their message in the place of ours, if it has ours.
fn swap_message(text: &str, ours: &str, theirs: &str) -> Option<String> {
    let (start, rest) = text.split_once(ours)?;
    // `--signoff` and `--trailer` add their lines directly under our trailer.
    let is_trailer = |line: &str| {
        line.split_once(": ").is_some_and(|(key, _)| {
            key.chars()
                .all(|it| it.is_ascii_alphanumeric() || it == '-')
        })
    };
    let added: Vec<_> = rest
        .split_inclusive('\n')
        .take_while(|line| is_trailer(line))
        .collect();
    let rest = &rest[added.concat().len()..];
    let added: String = added
        .into_iter()
        .filter(|line| !theirs.lines().any(|known| known == line.trim_end()))
        .collect();
    let theirs = theirs.trim_end();
    let has_trailers = theirs
        .rsplit_once("\n\n")
        .is_some_and(|(_, last)| last.lines().all(is_trailer));
    let gap = if added.is_empty() || has_trailers {
        ""
    } else {
        "\n"
    };
    Some(format!("{start}{theirs}\n{gap}{added}{rest}"))
}
