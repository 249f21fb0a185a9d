//! `hook`: what git's hooks call. Only an error in the staged contracts makes it fail.

use std::io::IsTerminal;

use super::Global;
use super::error::{Error, Exit, Result};
use super::progress::Progress;
use super::reconcile::PassArgs;
use super::ui::Ui;
use crate::host::git::Repo;
use crate::host::settings::{self, Settings};
use crate::local::{CommitMark, Context};
use crate::ops::hooks::{self, Amended, Hook, Moment};
use crate::pass::{AgentState, Pass, Request};
use crate::pure::id::NodeName;
use crate::pure::plan::Deferral;
use crate::pure::text;

/// Do the work of one git hook; for hook managers, and the scripts of `hooks install`
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git-prose hook post-commit \"$@\"      as a line of your own post-commit hook")]
pub struct Args {
    /// The hook that git is running
    name: Hook,
    /// The arguments that git gave it
    args: Vec<String>,
    /// Only hold other passes back, as the user's own pre-commit hook is about to run
    #[arg(long, hide = true)]
    mark_only: bool,
    /// Be the pass that a hook leaves behind, once this git process has ended
    #[arg(long, hide = true, value_name = "PID")]
    background: Option<i32>,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let (repo, _) = global.repository(None)?;
    if let Some(git) = args.background {
        hooks::outlast_git(&repo, git)?;
        return PassArgs::default().run(&global.open()?, &request(&repo, args.name), None, ui);
    }
    // A render that commits must not start a pass.
    if settings::is_within_a_render_of(&repo) {
        return Ok(Exit::Ok);
    }
    if matches!(args.name, Hook::PreCommit | Hook::PrepareCommitMsg) {
        hooks::note_borrowing(&repo);
    }
    if args.name == Hook::PreCommit {
        return Ok(pre_commit(&repo, global, args.mark_only, ui));
    }
    if args.name == Hook::PrepareCommitMsg {
        // These are git's arguments for an amend that brings no message of its own.
        if let [file, source, commit] = &args.args[..]
            && source == "commit"
            && commit == "HEAD"
            && let Some(context) = any_context(&repo, global)
            && let Err(error) = hooks::offer_their_message(&context, file.as_ref())
        {
            ui.warn(&format!(
                "git-prose: could not offer the message of your own commit: {error}"
            ));
        } else if let [file, source] = &args.args[..]
            && source == "message"
            && let Some(context) = any_context(&repo, global)
            && let Err(error) = hooks::aim_fixup(&context, file.as_ref())
        {
            ui.warn(&format!(
                "git-prose: could not aim the fixup at your own commit: {error}"
            ));
        }
        return Ok(Exit::Ok);
    }
    if args.name == Hook::PostCheckout && !matches!(repo.branch(), Ok(None)) {
        return Ok(Exit::Ok);
    }
    if args.name == Hook::PostCommit {
        // The mark holds other passes back until the branch is as the person meant it.
        any_context(&repo, global).inspect(|context| move_amend(context, ui));
        CommitMark::of(&repo).clear();
    }
    let has_input = args.name == Hook::PostReceive && !std::io::stdin().is_terminal();
    let pushed = has_input
        .then(|| std::io::read_to_string(std::io::stdin()).ok())
        .flatten()
        .unwrap_or_default();
    for root in roots(&repo, global) {
        let result = root.open().and_then(|mut context| {
            match Moment::of(&mut context, args.name, &args.args, &pushed)? {
                Moment::Pass => pass(&context, args.name, ui),
                Moment::Skip => Ok(()),
                Moment::AfterGit => {
                    let log = hooks::detach(&context, args.name)?;
                    ui.note(&format!(
                        "a pass follows this rebase in the background; the log is {}",
                        log.display()
                    ));
                    Ok(())
                }
                Moment::Later(why) => Err(Error::deferred(why).hint("run `git prose reconcile`")),
            }
        });
        // A branch that carries no state need not have the root at all.
        let is_elsewhere = || {
            Settings::resolve(&repo, None, None)
                .is_ok_and(|set| !hooks::is_state_branch(&repo, &set))
        };
        if let Some(error) = result
            .err()
            .filter(|error| error.exit == Exit::Deferred || !is_elsewhere())
        {
            ui.error(&Error {
                message: format!("git-prose: {}", error.message),
                ..error
            });
        }
    }
    Ok(Exit::Ok)
}

/// The options that open each root to be served: the one named, those installed for, or the nearest.
fn roots(repo: &Repo, global: &Global) -> Vec<Global> {
    let top = repo.top();
    let listed = hooks::roots(repo);
    if global.root.is_some() || global.global || listed.is_empty() {
        return vec![global.clone()];
    }
    listed
        .iter()
        .map(|dir| Global {
            root: Some(top.join(dir)),
            ..global.clone()
        })
        .collect()
}

fn any_context(repo: &Repo, global: &Global) -> Option<Context> {
    roots(repo, global).iter().find_map(|root| root.open().ok())
}

fn move_amend(context: &Context, ui: &Ui) {
    match hooks::move_amend(context) {
        Ok(None) => {}
        Ok(Some(Amended::Moved { commit, was_pushed })) => {
            ui.note(&format!(
                "amended your commit, now {:.7}, and put the state back on top",
                commit
            ));
            if was_pushed {
                ui.warn("the commit that you amended was pushed; replace it with `git push --force-with-lease`");
            }
        }
        Ok(Some(Amended::Left(why))) => {
            // A pass may commit next, and the reflog would then count differently.
            let before = context.repo.rev_parse("HEAD@{1}").ok().flatten();
            let before = before.map_or("HEAD@{1}".to_owned(), |id| format!("{id:.12}"));
            ui.warn(&format!(
                "git-prose: you amended a state commit, and your change stays in it, since {why}; \
                 `git reset --soft {before}` undoes the amend and keeps your change staged"
            ));
        }
        Err(error) => ui.warn(&format!(
            "git-prose: could not tell whether this amended a state commit: {error}"
        )),
    }
}

fn pre_commit(repo: &Repo, global: &Global, mark_only: bool, ui: &Ui) -> Exit {
    // What keeps a root from opening is no reason to refuse a commit, and `post-commit` will report it.
    let mut contexts: Vec<_> = roots(repo, global)
        .iter()
        .filter_map(|root| root.open().ok())
        .collect();
    contexts.retain(|context| hooks::is_state_branch(repo, &context.settings));
    if contexts.is_empty() || !matches!(repo.operation_under_way(), Ok(None | Some("merge"))) {
        return Exit::Ok;
    }
    let mark = CommitMark::of(repo);
    let git = hooks::calling_git();
    // git always sets the variable, so without it this is a run by hand, and no commit will follow.
    // A mark with no process would outlast a refusal by the user's own hook.
    if git.is_some() || (!mark_only && std::env::var_os("GIT_INDEX_FILE").is_some()) {
        // Where this cannot be written, no pass can take its lock either.
        let _ = mark.leave(git);
    }
    let mut errors = 0;
    for context in contexts.iter().filter(|_| !mark_only) {
        match hooks::staged_errors(context) {
            Ok(found) => {
                found
                    .iter()
                    .for_each(|diagnostic| ui.diagnostic(diagnostic, &context.root));
                errors += found.len();
            }
            Err(error) => ui.warn(&format!("the staged contracts were not checked: {error}")),
        }
    }
    if errors == 0 {
        return Exit::Ok;
    }
    mark.clear();
    let error = Error::fault(format!(
        "{} in the staged contracts",
        text::count(errors, "error")
    ));
    ui.error(&error.hint("mend them and `git add` them, or commit with `--no-verify`"))
}

fn request(repo: &Repo, hook: Hook) -> Request {
    Request {
        by_hook: !hook.trusts_pushers(repo),
        ..Request::default()
    }
}

fn pass(context: &Context, hook: Hook, ui: &Ui) -> Result<()> {
    let mut progress = Progress::new(ui, &context.root);
    let mut pass = Pass::new(context, context, &mut progress);
    pass.agent = AgentState::Unavailable(Deferral::Background);
    let mut report = pass.reconcile(&request(&context.repo, hook), false)?;
    // What only waits for an agent is in hand. Rows come in dependency order.
    let mut agents = Vec::new();
    let mut in_hand = foldhash::HashSet::default();
    report.rows.retain(|row| {
        let contract = NodeName::split(row.node.as_str()).0;
        match &row.deferral {
            Some(Deferral::Background) if !agents.iter().any(|it| it == contract) => {
                agents.push(contract.to_owned())
            }
            Some(Deferral::Background) => {}
            Some(Deferral::Producer(producer))
                if in_hand.contains(NodeName::split(producer.as_str()).0) => {}
            _ => return true,
        }
        in_hand.insert(contract.to_owned());
        false
    });
    if report.commit.is_some() || Exit::of(&report) != Exit::Ok {
        progress.conclude(&report);
    }
    if !agents.is_empty() && !report.interrupted {
        let log = hooks::detach(context, hook)?;
        ui.note(&format!(
            "rendering {} in the background; the log is {}",
            text::list(&agents, 3),
            log.display()
        ));
    }
    Ok(())
}
