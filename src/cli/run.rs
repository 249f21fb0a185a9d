//! `run`.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Global;
use super::error::{Error, Exit, Result};
use super::ui::Ui;
use crate::graph::{self, Graph, Mount};
use crate::host::git::Oid;
use crate::host::settings;
use crate::local::{Context, Run, ScratchFiles};
use crate::ops::run::{
    self, Change, Function, Loan, Subject, Trial, Tried, apply, subject, supplied_names, trial,
};
use crate::pure::edit::FileDiff;
use crate::pure::ledger::{Cost, Reason};
use crate::pure::price::Bill;
use crate::pure::text::{self, Objection};
use crate::pure::truth::{Truth, json};
use crate::render::perform::{Performed, TERMINAL, Unfinished};

/// Call a function, or try one render of a node, from the work tree
///
/// Prints the function's result or the node's truth, and commits nothing. A node reads the committed
/// truths of its producers, after those that have none are tried, and a paid render is kept for the pass that would repeat it. `git prose inspect` shows the run again.
/// A function needs no repository. A gate asks on the terminal.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose run digest
  git prose run summarize --arg text='…' --arg sentences:=3
  git prose run std/roles/summarizer --arg content='…' --arg preserve=dates")]
pub struct Args {
    /// A name, a contract's path, or a dependency's handle [default: the only entry point]
    #[arg(value_name = "CONTRACT")]
    node: Option<String>,
    /// A function's argument, or what a node's caller supplies: NAME=TEXT, or NAME:=JSON
    #[arg(long = "arg", value_name = "NAME=VALUE", allow_hyphen_values = true)]
    arguments: Vec<String>,
    /// Apply a function's changes to the files that its arguments name
    #[arg(long)]
    write: bool,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let context = global.open_anywhere(args.node.as_deref())?;
    if std::io::stdin().is_terminal() && !settings::is_within_a_render_of(&context.repo) {
        TERMINAL.get_or_init(|| super::answer::ask_on_the_terminal);
    }
    if let Some(done) = run::finish_writing(&context)? {
        ui.note(&done);
    }
    let (graph, tree) = graph::work_tree(&context, &context.snapshot()?)?;
    let graph = std::sync::Arc::<Graph>::new(graph);
    let name = args
        .node
        .clone()
        .map_or_else(|| only_entry_point(&context, &graph, tree), Ok)?;
    match subject(&context, &graph, tree, &name)? {
        Subject::Function(function) => call(
            &context,
            &function,
            bind(&function, &args.arguments)?,
            args.write,
            ui,
        ),
        Subject::Node(mount) if context.repo.is_apart => Err(Error::usage(format!(
            "{} is a node, and only a function runs outside a repository",
            mount.name
        ))
        .hint("run `git init` here")),
        Subject::Node(mount) if args.write => Err(Error::usage(format!(
            "{} is a node, and only a function takes `--write`",
            mount.name
        ))
        .hint("`git prose reconcile` publishes a node's files")),
        Subject::Node(mount)
            if !args.arguments.is_empty()
                && !graph
                    .with_producers(mount.intent())
                    .iter()
                    .any(|node| node.fed_by_events) =>
        {
            Err(Error::usage(format!("{} takes no arguments", mount.name))
                .hint("give it a need that is \"supplied by the caller\""))
        }
        Subject::Node(mount) => {
            let arguments = supplied(&args.arguments)?;
            if let Some(arguments) = &arguments
                && let Some(known) =
                    supplied_names(&context, &graph.with_producers(mount.intent()), tree)?
                && let Some(name) = arguments.keys().find(|name| !known.contains(name))
            {
                return Err(Error::usage(format!(
                    "{} has no need `{name}` that its caller supplies",
                    mount.name
                ))
                .hint(format!("it takes: {}", text::list(&known, 20))));
            }
            try_node(&context, &mount, tree, arguments.as_ref(), ui)
        }
    }
}

/// An entry point is a function that nothing calls, or a node that nothing reads.
fn only_entry_point(context: &Context, graph: &Graph, tree: Oid) -> Result<String> {
    let mut used: Vec<&str> = graph
        .nodes()
        .iter()
        .flat_map(|node| node.upstream())
        .map(|name| name.as_str())
        .collect();
    used.sort_unstable();
    let mut names: Vec<_> = graph
        .nodes()
        .iter()
        .map(|node| node.name.as_str())
        .collect();
    names.retain(|name| used.binary_search(name).is_err());
    let functions = run::uncalled(context, graph, tree)?;
    names.extend(functions.iter().map(String::as_str));
    names.sort_unstable();
    match names[..] {
        [only] => Ok(only.to_owned()),
        [] => Err(Error::usage("there is no entry point to run")
            .hint("name a contract, a path or a dependency's handle")),
        _ => Err(Error::usage(format!(
            "there are several entry points: {}",
            text::list(&names, 40)
        ))
        .hint("name one")),
    }
}

/// A node declares no types, so a value is text unless it is a JSON list or object, or follows `:=`.
fn supplied(given: &[String]) -> Result<Option<Truth>> {
    let mut arguments = Truth::new();
    for argument in given {
        let (name, text) = split(argument)?;
        let key = name.trim_end_matches(':');
        let value = match json::parse(text.as_bytes()) {
            Ok(value) if name.ends_with(':') || value.is_array() || value.is_object() => value,
            Err(error) if name.ends_with(':') => {
                return Err(Error::usage(format!("`{key}` {error}")));
            }
            _ => text.into(),
        };
        if arguments.insert(key.to_owned(), value).is_some() {
            return Err(Error::usage(format!("`{key}` is given twice")));
        }
    }
    Ok((!arguments.is_empty()).then_some(arguments))
}

fn split(argument: &str) -> Result<(&str, &str)> {
    argument.split_once('=').ok_or_else(|| {
        Error::usage(format!("`--arg {argument}` has no `=`"))
            .hint("write NAME=TEXT, or NAME:=JSON")
    })
}

fn bind(function: &Function, given: &[String]) -> Result<Truth> {
    let mut arguments = Truth::new();
    let known = function.parameters();
    for argument in given {
        let (name, text) = split(argument)?;
        let Some(parameter) = known
            .iter()
            .find(|it| it.name == name.trim_end_matches(':'))
        else {
            let names: Vec<_> = known.iter().map(|it| &it.name).collect();
            let hint = if names.is_empty() {
                "it takes none".to_owned()
            } else {
                format!("it takes: {}", text::list(&names, 20))
            };
            return Err(Error::usage(format!(
                "{} has no parameter `{name}`",
                function.intent().name
            ))
            .hint(hint));
        };
        let value = if name.ends_with(':') {
            json::parse(text.as_bytes())
                .map_err(|error| format!("`{}` {error}", parameter.name).into())
        } else {
            parameter.typed(text)
        };
        if arguments
            .insert(parameter.name.clone(), value.map_err(Error::usage)?)
            .is_some()
        {
            return Err(Error::usage(format!("`{}` is given twice", parameter.name)));
        }
    }
    for parameter in function.missing(&arguments) {
        let mut line = String::new();
        if std::io::stdin().is_terminal() {
            let _ = write!(
                std::io::stderr(),
                "{} ({}): ",
                parameter.name,
                text::one_line(&parameter.about)
            );
            let _ = std::io::stdin().read_line(&mut line);
        }
        if line.is_empty() {
            return Err(Error::usage(format!(
                "{} needs the argument `{}`",
                function.intent().name,
                parameter.name
            ))
            .hint(format!("add `--arg {}=VALUE`", parameter.name)));
        }
        arguments.insert(
            parameter.name.clone(),
            parameter
                .typed(line.trim_end_matches(['\r', '\n']))
                .map_err(Error::usage)?,
        );
    }
    Ok(arguments)
}

fn call(
    context: &Context,
    function: &Function,
    mut arguments: Truth,
    write: bool,
    ui: &Ui,
) -> Result {
    let intent = function.intent();
    let plan = &function.callables;
    for found in &function.warnings {
        ui.diagnostic(found, &context.root);
    }
    let deferred = |why: String| Error::deferred(format!("{}: {why}", intent.name));
    let scratch = crate::render::Scratch::new().map_err(crate::pass::Error::from)?;
    let loan = Loan::new(context, &mut arguments)?;
    ui.warn_all(&loan.warnings);
    for note in run::prepare_memory(context, plan)? {
        ui.note(&note);
    }
    let Performed {
        result,
        cost,
        memory,
        trace,
        warnings,
        ..
    } = function
        .call(
            context,
            &context.settings,
            &context.snapshot()?,
            arguments.clone(),
            &scratch,
            Some(&loan.run_context),
        )?
        .map_err(|Objection(why)| deferred(why))?;
    ui.warn_all(&warnings);
    let (result, stderr) = match result {
        Ok(value) => (Ok(Value::from(value)), Vec::new()),
        Err(Unfinished::Failed(reason, stderr)) => (Err(reason), stderr),
        Err(Unfinished::Deferred(why) | Unfinished::AgentUnavailable(why)) => {
            return Err(deferred(why));
        }
        Err(Unfinished::Asking(question)) => {
            tell_cost(&cost, context, ui);
            return Err(deferred(question.unanswered()));
        }
        Err(Unfinished::Interrupted) => return Err(Error::new(Exit::Interrupted, "interrupted")),
    };
    match &result {
        Ok(value) => ui.value(value),
        Err(reason) => tell_failure(intent.name.as_str(), reason, &stderr, ui),
    }
    tell_cost(&cost, context, ui);
    let mut files: Vec<_> = plan
        .texts
        .iter()
        .map(|(path, bytes)| (format!("sources/{path}"), bytes.to_vec()))
        .collect();
    files.extend(
        memory
            .into_iter()
            .map(|(agent, text)| (format!("agents/{agent}/memory.md"), text.into())),
    );
    files.push((
        Run::TRANSCRIPT.to_owned(),
        scratch.transcripts.take(&intent.name),
    ));
    let documents = std::mem::take(&mut *loan.run_context.documents.lock());
    let names: Vec<_> = documents.keys().cloned().collect();
    files.extend(
        documents
            .into_iter()
            .map(|(path, bytes)| (format!("world-model/{path}"), bytes)),
    );
    let changes = loan.changes();
    for change in &changes {
        files.extend(change.old.clone().map(|bytes| (change.backup(), bytes)));
        files.extend(
            change
                .new
                .clone()
                .map(|bytes| (format!("workspace/after/{}", change.path), bytes)),
        );
    }
    let run = Run {
        arguments,
        calls: trace,
        ..Run::new(
            intent.name.as_str(),
            "function",
            context.settings.now(),
            result,
            cost.tokens,
        )
    };
    let envelope = leave(
        context,
        &run,
        plan.texts.get(&intent.path).map_or(&[], |bytes| bytes),
        stderr,
        files,
        ui,
    );
    if let Some(dir) = envelope.as_ref().filter(|_| !names.is_empty()) {
        ui.note(&format!(
            "it left {} in {}",
            text::list(&names, 8),
            dir.join("world-model").display()
        ));
    }
    if run.reason.is_some() {
        return Ok(Exit::Fault);
    }
    if !changes.is_empty() {
        offer(context, &changes, envelope.as_deref(), write, ui)?;
    }
    Ok(Exit::Ok)
}

/// Shows what a function changed, and with `write` applies it.
fn offer(
    context: &Context,
    changes: &[Change],
    envelope: Option<&Path>,
    write: bool,
    ui: &Ui,
) -> Result<()> {
    if !ui.quiet {
        for Change { path, old, new, .. } in changes {
            FileDiff::of(path, old.as_deref(), new.as_deref())
                .lines()
                .for_each(|line| ui.quote(&line));
        }
    }
    let count = text::count(changes.len(), "file");
    match envelope {
        Some(dir) if write => {
            apply(context, changes, dir)?;
            ui.note(&format!(
                "changed {count}; the old versions are in {}",
                dir.join("workspace/before").display()
            ));
        }
        Some(dir) => {
            let kept = dir.join("workspace/after");
            ui.note(&format!(
                "`--write` would change {count}; the new versions are in {}",
                kept.display()
            ));
        }
        None if write => {
            return Err(Error::fault(
                "nothing was written, since there is no backup",
            ));
        }
        None => {}
    }
    Ok(())
}

/// The result has been printed, so an envelope that cannot be written is only a warning.
fn leave(
    context: &Context,
    run: &Run,
    contract: &[u8],
    stderr: Vec<u8>,
    mut files: Vec<(String, Vec<u8>)>,
    ui: &Ui,
) -> Option<PathBuf> {
    files.retain(|(path, bytes)| path != Run::TRANSCRIPT || !bytes.is_empty());
    files.push(("root.prose.md".to_owned(), contract.to_vec()));
    files.extend((!stderr.is_empty()).then(|| ("workspace/stderr.log".to_owned(), stderr)));
    let scratch = ScratchFiles::new(&context.repo, &context.root);
    let id = scratch
        .write_envelope(run, files)
        .inspect_err(|error| ui.warn(&format!("the run could not be recorded: {error}")));
    Some(scratch.run_dir(&id.ok()?))
}

fn tell_failure(name: &str, reason: &Reason, stderr: &[u8], ui: &Ui) {
    ui.alert(&format!("{name} failed: {}: {}", reason.to, reason.message));
    ui.quote(&text::tail(stderr, 8000));
}

pub fn tell_cost(cost: &Cost, context: &Context, ui: &Ui) {
    if cost.is_paid() {
        ui.note(&format!(
            "this spent {}",
            Bill::of(cost, &context.settings.prices)
        ));
    }
}

fn try_node(
    context: &Context,
    mount: &Mount,
    tree: Oid,
    arguments: Option<&Truth>,
    ui: &Ui,
) -> Result {
    let mut tried = trial(context, mount, tree, arguments)?;
    let read = |path: &String| {
        let bytes = context.root_file(tree, path).ok().flatten();
        bytes.unwrap_or_default().to_vec()
    };
    for Tried {
        node,
        trial,
        transcript,
    } in &tried
    {
        let (result, cost, stderr) = match trial {
            Trial::Passed { truth, cost, .. } => (Ok(truth.clone().into()), cost, Vec::new()),
            Trial::Failed(reason, cost, stderr) => (Err(reason.clone()), cost, stderr.clone()),
            Trial::Deferred(_) => continue,
        };
        let intent = mount.graph.get(node.as_str()).unwrap_or(mount.intent());
        let mut sources: Vec<_> = intent
            .calls
            .iter()
            .chain([&intent.path])
            .map(|path| (format!("sources/{path}"), read(path)))
            .collect();
        sources.push((Run::TRANSCRIPT.to_owned(), transcript.clone()));
        leave(
            context,
            &Run::new(
                node.as_str(),
                "node",
                context.settings.now(),
                result,
                cost.tokens,
            ),
            &read(&intent.path),
            stderr,
            sources,
            ui,
        );
    }
    tried.retain(|Tried { node, trial, .. }| match trial {
        Trial::Passed { cost, warnings, .. }
            if mount.graph.position(node.as_str()) != Some(mount.index) =>
        {
            ui.warn_all(warnings);
            ui.note(&format!("{node} has no truth yet, so it was tried first"));
            tell_cost(cost, context, ui);
            false
        }
        _ => true,
    });
    let (mut results, exits): (Vec<_>, Vec<_>) = tried
        .into_iter()
        .map(|it| show(&it.node, it.trial, context, ui))
        .unzip();
    ui.data(&if mount.is_family() {
        json!({ "node": mount.name, "instances": results })
    } else {
        results.pop().unwrap_or_default()
    });
    Ok([Exit::Fault, Exit::Deferred]
        .into_iter()
        .find(|exit| exits.contains(exit))
        .unwrap_or(Exit::Ok))
}

fn show(
    node: &crate::pure::id::NodeName,
    trial: Trial,
    context: &Context,
    ui: &Ui,
) -> (serde_json::Value, Exit) {
    match trial {
        Trial::Passed {
            truth,
            projections,
            files,
            changes,
            is_kept,
            actions,
            moved,
            paths,
            wakes,
            cost,
            warnings,
        } => {
            ui.warn_all(&warnings);
            if !ui.json {
                ui.value(&truth);
                let or_nothing = |list: String| {
                    if list.is_empty() {
                        "nothing".to_owned()
                    } else {
                        list
                    }
                };
                ui.note(&format!(
                    "{} would change {}, and wake {}",
                    if node.as_str().contains('@') {
                        node.as_str()
                    } else {
                        "it"
                    },
                    or_nothing(text::list(&moved, 8)).replace("@atomic", "its result"),
                    or_nothing(text::list(&wakes, 8))
                ));
                if !actions.is_empty() {
                    ui.note(&format!(
                        "it would list these actions, and none was carried out: {}",
                        text::list(&actions, 8)
                    ));
                }
                if !files.is_empty() {
                    ui.note(&format!("it would publish {}", text::list(&files, 8)));
                }
                if !ui.quiet {
                    changes
                        .iter()
                        .flat_map(|change| change.lines())
                        .for_each(|line| ui.quote(&line));
                }
                tell_cost(&cost, context, ui);
                if is_kept {
                    ui.note("it is kept: a pass with the same contract and inputs will publish it, and not pay again");
                }
            }
            let result = json!({
                "node": node, "outcome": "rendered", "truth": truth, "projections": projections, "files": files, "actions": actions,
                "moved": moved, "paths": paths, "wakes": wakes, "published": changes, "kept": is_kept, "tokens": cost.tokens,
                "usd": context.settings.prices.of(&cost),
            });
            (result, Exit::Ok)
        }
        Trial::Failed(reason, cost, stderr) => {
            tell_failure(node.as_str(), &reason, &stderr, ui);
            (
                json!({ "node": node, "outcome": "failed", "reason": reason.message, "tokens": cost.tokens, "usd": context.settings.prices.of(&cost) }),
                Exit::Fault,
            )
        }
        Trial::Deferred(why) => {
            ui.put_off(&format!("{node}: {why}"));
            (
                json!({ "node": node, "outcome": "deferred", "reason": why }),
                Exit::Deferred,
            )
        }
    }
}
