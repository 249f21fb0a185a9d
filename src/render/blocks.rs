//! A render by block: asks for the blocks in requests that a reply can hold, checks each answer, and gates the page.

mod answers;
mod asker;
mod prompt;
mod request;

use self::asker::Asker;
pub use self::request::MAX_BYTES;
use super::output::vetting;
use super::{Attempt, Cause, Fault, Order, Outcome, Output, Render, Stop, Workspace, replay};
use crate::pure::blocks::{Answers, Ask, Corrections, Plan, Syntax};
use crate::pure::glob;
use crate::pure::ledger::Cost;
use crate::pure::live::{Format, LiveCode};
use crate::pure::text;

pub struct BlockOrder<'a> {
    pub plan: &'a Plan,
    pub source: &'a str,
    pub target: &'a str,
    /// The blocks that have no answer yet.
    pub asks: &'a [&'a Ask],
    pub answers: &'a mut Answers,
    /// What people wrote, of which a request shows a few as examples.
    pub corrections: &'a Corrections,
    /// Keeps the answers of one request, so that they are not bought again.
    pub note: &'a mut Note<'a>,
    /// Makes the page.
    pub splice: &'a mut dyn FnMut(&Answers) -> String,
}

pub type Note<'a> = dyn FnMut(&[(&Ask, &str)]) -> std::io::Result<()> + 'a;

pub fn by_block(workspace: &Workspace, order: &Order, blocks: &mut BlockOrder) -> Outcome {
    let render = match Render::new(workspace, order) {
        Ok(render) => render,
        Err(why) => return Outcome::Deferred(why.0),
    };
    let mut asker = Asker::new(&render);
    let mut result = try_page(&render, &mut asker, blocks);
    if let Some(fault) =
        judged(&mut result).filter(|_| asker.requests > 0 && order.intent.runtime.command.is_none())
    {
        asker.refusal = Some(render.refusal(fault));
        // A second try that cannot start leaves the first refusal standing.
        result = match try_page(&render, &mut asker, blocks) {
            Err(Stop::Missing(_)) => result,
            mended => mended,
        };
    }
    if let Some(fault) = judged(&mut result).filter(|_| !blocks.plan.asks.is_empty()) {
        let node = text::shell_word(order.node.as_str());
        fault.message += &format!(
            "; a retry keeps its answers, and `git prose trigger {node}` asks for them again"
        );
    }
    let Asker {
        mut total,
        requests,
        ..
    } = asker;
    if requests == 0 {
        total.report.provider = Some(Cost::SPLICE.to_owned());
    }
    match &result {
        Err(Stop::Missing(why)) if why == replay::NO_RECORDING && !total.report.has_spent() => {
            Outcome::Deferred(why.clone())
        }
        _ => render.conclude(
            result,
            total,
            requests > 0 && order.intent.runtime.command.is_none(),
        ),
    }
}

/// The fault, if it is the contract's verdict on the finished page.
fn judged(result: &mut Result<Output, Stop>) -> Option<&mut Fault> {
    let Err(Stop::Failed(fault)) = result else {
        return None;
    };
    let is_verdict =
        ["check_failed", "postcondition_failed", vetting::UNSAFE].contains(&fault.code.as_str());
    (is_verdict && fault.cause != Cause::CannotCheck).then_some(fault)
}

/// Answers that are harmless one by one can make live code together, or of the text around them.
fn vet(blocks: &mut BlockOrder, page: &str) -> Result<(), Fault> {
    // A catalogue's strings are shown one by one, and were checked so.
    if Syntax::of(blocks.target).is_some() {
        return Ok(());
    }
    let format = Format::of(blocks.target).unwrap_or(Format::Markdown);
    let live = LiveCode::of(format, page.as_bytes());
    if live.is_empty() {
        return Ok(());
    }
    let unanswered: Answers = blocks
        .plan
        .asks
        .iter()
        .map(|ask| (ask.key, ask.text.clone()))
        .collect();
    let known = LiveCode::of(format, (blocks.splice)(&unanswered).as_bytes());
    // The last page that is spliced is the one that is remembered.
    (blocks.splice)(blocks.answers);
    live.beyond(&known)
        .map_or(Ok(()), |code| Err(vetting::adds_code(blocks.target, code)))
}

fn unwritable(error: std::io::Error) -> Stop {
    Stop::Missing(format!("its files cannot be written: {error}"))
}

/// Puts the page in the workspace, and takes away whatever else the gate would publish.
fn leave_only(render: &Render, target: &str, page: &str) -> std::io::Result<()> {
    let workspace = render.workspace;
    let project = render.workspace.project();
    let is_input = |path: &str| {
        render
            .order
            .given
            .iter()
            .any(|(given, hash)| given == path && hash.is_some())
    };
    for entry in walkdir::WalkDir::new(&project)
        .into_iter()
        .flatten()
        .filter(|entry| !entry.file_type().is_dir())
    {
        let path = entry
            .path()
            .strip_prefix(&project)
            .unwrap_or(entry.path())
            .to_string_lossy();
        let leads_to_page = glob::is_under(target, &path);
        if leads_to_page || (render.publishes(&path) && !is_input(&path)) {
            std::fs::remove_file(entry.path())?;
        }
    }
    std::fs::remove_dir_all(workspace.out())?;
    std::fs::create_dir(workspace.out())?;
    workspace.put(&project.join(target), page.as_bytes(), false)
}

fn try_page(render: &Render, asker: &mut Asker, blocks: &mut BlockOrder) -> Result<Output, Stop> {
    asker.ask_all(blocks)?;
    let page = (blocks.splice)(blocks.answers);
    if render.order.intent.runtime.command.is_none() && !blocks.plan.asks.is_empty() {
        vet(blocks, &page)?;
    }
    leave_only(render, blocks.target, &page).map_err(unwritable)?;
    render.gate(&Attempt::default(), false)
}
