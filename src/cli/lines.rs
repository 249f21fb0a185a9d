//! `trigger --lines`.

use std::collections::VecDeque;
use std::io::{BufRead, Read};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::Value;

use super::Global;
use super::error::{Error, Result};
use super::progress::Progress;
use super::reconcile::PassArgs;
use super::ui::Ui;
use crate::local::Context;
use crate::ops::serve::{self, Handle, Keeper, Parcel};
use crate::pass::{Report, Request};
use crate::pure::id::NodeName;
use crate::pure::ledger::{MAX_EVENT_BYTES, MAX_ID_BYTES};
use crate::pure::text::{self, Objection};
use crate::pure::truth::json;

/// How much may have been read and not yet stored.
const MAX_AHEAD: usize = 4096;
const MAX_AHEAD_BYTES: usize = 16 << 20;

pub struct Lines<'a> {
    pub node: NodeName,
    pub id_field: Option<&'a str>,
    pub queue: bool,
    pub pass: PassArgs,
}

impl Lines<'_> {
    pub fn run(&self, context: Context, global: &Global, ui: &Ui) -> Result {
        crate::render::watch_for_interrupts();
        let open = || {
            self.pass
                .open_beside_intake(global)
                .map_err(|error| error.message.into())
        };
        let alert = |why: &str| Ui::new(global).alert(why);
        let (read, passed) = serve::run(
            context,
            &open,
            &alert,
            |handle| self.read(&handle, ui),
            |keeper| self.keep_up(&keeper, global),
        );
        // The last pass also takes what could not be committed, or says why it cannot.
        let mut all = passed?;
        let context = self.pass.open(global)?;
        let mut progress = Progress::new(ui, &context.root);
        let request = Request {
            nodes: self.queue.then(Vec::new),
            ..Request::default()
        };
        let mut last = if crate::render::interrupted() {
            Report {
                interrupted: true,
                ..Report::default()
            }
        } else {
            self.pass.pass(&context, &request, &mut progress)?
        };
        all.rows.append(&mut last.rows);
        all.bill += last.bill;
        let exit = progress.conclude(&Report {
            commit: last.commit.or(all.commit),
            rows: all.rows,
            bill: all.bill,
            action_failed: all.action_failed || last.action_failed,
            ..last
        });
        match read? {
            0 => Ok(exit),
            bad => Err(Error::usage(format!(
                "{} could not be read, and the others were delivered",
                text::count(bad, "line")
            ))
            .hint("each line is one JSON value in UTF-8")),
        }
    }

    /// A stream may never end, so only the latest rows are kept.
    fn keep_up(&self, keeper: &Keeper, global: &Global) -> Result<Report> {
        let ui = Ui::new(global);
        let mut all = Report::default();
        while let Some(request) = keeper
            .next_events()
            .filter(|_| !crate::render::interrupted())
        {
            let context = self.pass.open_beside_intake(global)?;
            let request = Request {
                nodes: self.queue.then(Vec::new),
                ..request
            };
            match self
                .pass
                .pass(&context, &request, &mut Progress::new(&ui, &context.root))
            {
                Ok(mut report) => {
                    all.rows.append(&mut report.rows);
                    all.rows.drain(..all.rows.len().saturating_sub(10_000));
                    all.bill += report.bill;
                    all.action_failed |= report.action_failed;
                    all.commit = report.commit.or(all.commit);
                }
                Err(error) => drop(ui.error(&error)),
            }
        }
        Ok(all)
    }

    /// Returns how many lines were no events.
    fn read(&self, handle: &Handle, ui: &Ui) -> Result<usize> {
        let lines = standard_input();
        let mut ahead = VecDeque::new();
        let mut bytes = 0;
        let mut bad = 0;
        let stored = |answer: tokio::sync::oneshot::Receiver<_>| {
            answer
                .blocking_recv()
                .unwrap_or(Err("".into()))
                .map(drop)
                .map_err(|why: Objection| {
                    Error::fault(format!("an event could not be stored: {why}"))
                })
        };
        for number in 1.. {
            let line = loop {
                match lines.recv_timeout(Duration::from_millis(500)) {
                    Err(mpsc::RecvTimeoutError::Timeout) if !crate::render::interrupted() => {}
                    line => break line.ok(),
                }
            };
            let Some(line) = line
                .transpose()
                .map_err(|error| Error::fault(format!("standard input: {error}")))?
            else {
                break;
            };
            match self.parcel(&line) {
                _ if line.trim_ascii().is_empty() => {}
                Ok(parcel) => {
                    bytes += line.len();
                    ahead.push_back((line.len(), handle.deliver(parcel)));
                }
                Err(why) => {
                    bad += 1;
                    ui.alert(&format!("line {number} {why}"));
                }
            }
            while let Some((size, answer)) = ahead.pop_front() {
                if ahead.len() < MAX_AHEAD && bytes < MAX_AHEAD_BYTES && answer.is_empty() {
                    ahead.push_front((size, answer));
                    break;
                }
                bytes -= size;
                stored(answer)?;
            }
        }
        ahead
            .into_iter()
            .try_for_each(|(_, answer)| stored(answer))
            .map(|()| bad)
    }

    fn parcel(&self, line: &[u8]) -> std::result::Result<Parcel, Objection> {
        if line.len() > MAX_EVENT_BYTES {
            return Err("is larger than the limit of 8 MiB for an event".into());
        }
        let payload = json::parse(line).map_err(|error| error.to_string())?;
        let id = |field: &str| {
            let id = match &payload[field] {
                Value::String(text) => text.clone(),
                Value::Number(number) => number.to_string(),
                _ => String::new(),
            };
            (1..=MAX_ID_BYTES)
                .contains(&id.len())
                .then(|| id.into())
                .ok_or_else(|| format!("has no `{field}` of 1 to {MAX_ID_BYTES} bytes"))
        };
        Ok(Parcel {
            nodes: vec![self.node.clone()],
            id: self.id_field.map(id).transpose()?,
            bytes: line.len(),
            payload,
        })
    }
}

/// On a thread of its own, since a signal does not end a read. Of a line past the limit, the rest is skipped.
fn standard_input() -> mpsc::Receiver<std::io::Result<Vec<u8>>> {
    let (sender, lines) = mpsc::sync_channel(1);
    std::thread::spawn(move || {
        let mut input = std::io::stdin().lock();
        while !crate::render::interrupted() {
            let mut line = Vec::new();
            let read = input
                .by_ref()
                .take(MAX_EVENT_BYTES as u64 + 2)
                .read_until(b'\n', &mut line);
            let read = read.and_then(|count| {
                if line.pop_if(|last| *last == b'\n').is_some() || count <= MAX_EVENT_BYTES {
                    Ok(count)
                } else {
                    input.skip_until(b'\n').map(|_| count)
                }
            });
            if matches!(read, Ok(0)) || sender.send(read.map(|_| line)).is_err() {
                break;
            }
        }
    });
    lines
}
