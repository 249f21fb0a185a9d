//! `trigger`.

use std::io::Read;
use std::path::PathBuf;

use serde_json::Value;

use super::Global;
use super::error::{Error, Exit, Result};
use super::reconcile::PassArgs;
use super::ui::Ui;
use crate::graph;
use crate::local::{Branch, Delivery, Inbox, Received};
use crate::pass::{Reader, Report, Request};
use crate::pure::ledger::{MAX_EVENT_BYTES, MAX_ID_BYTES};
use crate::pure::truth::json;
use crate::store::Overlay;

/// Deliver an event to a node, then run a pass
///
/// The event is committed first, and stays in history for good. One with an id that the node has
/// seen, or with no id and the same payload as the last within a day, is a duplicate and renders nothing.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose trigger inbox --data '{\"from\": \"ops\"}'
  git prose trigger inbox --payload delivery.json --id d-17
  consume-queue | git prose trigger inbox --lines --id-field id
  git prose trigger digest         no payload: render it, whatever moved")]
pub struct Args {
    node: String,
    /// The payload, as JSON
    #[arg(
        long,
        value_name = "JSON",
        conflicts_with = "payload",
        allow_hyphen_values = true
    )]
    data: Option<String>,
    /// A file that holds the payload as JSON, or - for standard input
    #[arg(long, value_name = "FILE")]
    payload: Option<PathBuf>,
    /// The sender's id for this delivery
    #[arg(long)]
    id: Option<String>,
    /// Take one event, as JSON, from each line of standard input, and run passes as they come
    #[arg(long, conflicts_with_all = ["data", "payload", "id", "to"])]
    lines: bool,
    /// With --lines: the field that holds each event's id
    #[arg(long, value_name = "NAME", requires = "lines")]
    id_field: Option<String>,
    /// Record the event, and leave the render to a later pass
    #[arg(long)]
    queue: bool,
    #[command(flatten)]
    pass: PassArgs,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let payload = read_payload(args)?;
    if args
        .id
        .as_ref()
        .is_some_and(|id| id.is_empty() || id.len() > MAX_ID_BYTES)
    {
        return Err(Error::usage(format!(
            "`--id` must be from 1 to {MAX_ID_BYTES} bytes long"
        )));
    }
    let context = args.pass.open(global)?;
    // Whether an event is a duplicate depends on what other machines have received.
    let remote = args.pass.remote(&context).transpose();
    let syncs = remote.is_some();
    let target = match remote {
        Some(remote) => remote.and_then(|remote| Ok(remote.catch_up()?)),
        None => Branch::current(&context).map_err(Error::from),
    };
    let mut store = Overlay::from(
        target
            .as_ref()
            .map_or_else(|_| context.snapshot(), Branch::snapshot)?,
    );
    let mount = Reader::find(
        &context,
        &graph::current(&context, &mut store)?,
        &store,
        &args.node,
    )?;
    if mount.is_family() {
        return Err(Error::usage(format!("{} is a family", mount.name))
            .hint(format!("name one instance, as `{}@KEY`", mount.name)));
    }
    if (payload.is_some() || args.lines) && !mount.intent().fed_by_events {
        ui.warn(&format!(
            "{} is not external-driven, so its render may not look at the payload",
            mount.name
        ));
    }
    if args.lines {
        let lines = super::lines::Lines {
            node: mount.name,
            id_field: args.id_field.as_deref(),
            queue: args.queue,
            pass: args.pass.clone().waiting(),
        };
        return lines.run(args.pass.open(global)?, global, ui);
    }
    let delivery = Delivery {
        node: mount.name.clone(),
        dir: mount.dir,
        id: args.id.as_deref().map(Into::into),
        payload,
    };
    let received = Inbox::of(&context).receive(&delivery, target.as_ref().ok())?;

    let mut request = Request {
        retry: args.pass.retry,
        nodes: args.queue.then(Vec::new),
        ..Request::default()
    };
    let mut report = Report::default();
    let kept = |id, why: Error| Error {
        message: format!(
            "the event {id} is kept here until a pass can commit it: {}",
            why.message
        ),
        ..why
    };
    match (received, target) {
        (Received::Waiting(id, _), Err(why)) if why.exit != Exit::Deferred => {
            return Err(kept(id, why));
        }
        (Received::Waiting(id, _), Err(why)) => report.put_off = Some(kept(id, why).message),
        (Received::Waiting(id, why), Ok(_)) => {
            report.put_off = why.map(|why| kept(id, why.into()).message)
        }
        (Received::Committed(commit), _) => report.commit = Some(commit),
        (Received::Duplicate(id), _) => request.duplicates.push((mount.name, id)),
    }
    if report.put_off.is_some() || (args.queue && !syncs && request.duplicates.is_empty()) {
        return Ok(super::progress::Progress::new(ui, &context.root).conclude(&report));
    }
    args.pass.run(&context, &request, report.commit, ui)
}

fn read_payload(args: &Args) -> Result<Option<Value>> {
    let mut bytes = Vec::new();
    let limit = MAX_EVENT_BYTES as u64 + 1;
    let (source, read) = match (&args.data, &args.payload) {
        (Some(data), _) => (
            "`--data`".to_owned(),
            data.as_bytes().read_to_end(&mut bytes),
        ),
        (_, Some(path)) if path.as_os_str() == "-" => (
            "standard input".to_owned(),
            std::io::stdin().take(limit).read_to_end(&mut bytes),
        ),
        (_, Some(path)) => (
            path.display().to_string(),
            std::fs::File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)),
        ),
        (None, None) => return Ok(None),
    };
    if read.map_err(|error| Error::usage(format!("{source}: {error}")))? > MAX_EVENT_BYTES {
        return Err(Error::usage(format!(
            "{source} is larger than the limit of 8 MiB for an event"
        ))
        .hint("commit it as a watched file instead"));
    }
    let hint = "a payload is JSON in UTF-8, and text needs its quotes: '\"like this\"'";
    json::parse(&bytes)
        .map(Some)
        .map_err(|error| Error::usage(format!("{source} {error}")).hint(hint))
}
