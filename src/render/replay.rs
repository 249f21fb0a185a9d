//! An agent's render in a test: played from the tape, or run and recorded. A recording passes the gate again.

use super::report::Report;
use super::{Attempt, Grants, Outcome, Render, Stop};
use crate::host::tape::{Content, Recording, Tape};
use crate::pure::truth::json;

pub const NO_RECORDING: &str = "there is no recording of what the agent does here; run `git prose test --update` where an agent is set";

const NO_REPLY: &str = "there is no recording of what it fetches here; give the reply as a fixture, or run `git prose test --update`";

pub(super) fn run(render: &Render, tape: &Tape) -> Outcome {
    let order = render.order;
    let fetch = order.intent.runtime.fetch.as_ref();
    if let Some(outcome) = fetch.and_then(|fetch| super::fetch::from_fixture(render, fetch)) {
        return outcome;
    } else if let Some(recording) = tape.play(order.key) {
        return play(render, recording);
    } else if !tape.records && fetch.is_some() {
        return Outcome::Deferred(NO_REPLY.to_owned());
    } else if !tape.records {
        return Outcome::Deferred(NO_RECORDING.to_owned());
    } else if let lacking @ [_, ..] = &Grants::of(order.intent, order.settings).required[..] {
        return Outcome::Deferred(lacking.join("; "));
    }
    let outcome = render.live();
    let blank = |cost: &crate::pure::ledger::Cost| Recording {
        node: order.node.clone(),
        cost: cost.clone(),
        failed: None,
        truth: Default::default(),
        files: Default::default(),
    };
    match &outcome {
        Outcome::Rendered(output, cost) => {
            let own = order
                .given
                .iter()
                .filter(|(_, hash)| hash.is_none())
                .map(|(path, _)| (format!("project/{path}"), Content::Deleted));
            let published = output
                .files
                .iter()
                .map(|file| (format!("project/{}", file.path), Content::of(&file.bytes)));
            let projections = output
                .projections
                .iter()
                .map(|(path, bytes)| (format!("out/{path}"), Content::of(bytes)));
            let mut files = std::collections::BTreeMap::new();
            files.extend(own.chain(published).chain(projections));
            files.extend((!output.actions.is_empty()).then(|| {
                (
                    "outbox.json".to_owned(),
                    Content::of(&json::line(&output.actions)),
                )
            }));
            tape.record(
                order.key,
                Recording {
                    truth: output.truth.tree().into(),
                    files,
                    ..blank(cost)
                },
            );
        }
        Outcome::Failed(reason, cost, _) if reason.room.is_none() => tape.record(
            order.key,
            Recording {
                failed: Some(reason.clone()),
                ..blank(cost)
            },
        ),
        _ => {}
    }
    outcome
}

fn play(render: &Render, recording: &Recording) -> Outcome {
    let workspace = render.workspace;
    let cost = recording.cost.clone();
    if let Some(reason) = &recording.failed {
        return Outcome::Failed(reason.clone(), cost, Vec::new());
    }
    let files = recording
        .files
        .iter()
        .map(|(path, content)| (workspace.dir.join(path), content.bytes()));
    let written = files
        .chain([(
            workspace.out().join("truth.json"),
            Some(json::line(&recording.truth)),
        )])
        .try_for_each(|(path, bytes)| {
            workspace.put(&path, bytes.as_deref().unwrap_or_default(), false)?;
            if bytes.is_none() {
                std::fs::remove_file(path)
            } else {
                Ok(())
            }
        });
    let attested = render
        .order
        .intent
        .postconditions
        .iter()
        .map(|condition| condition.id.clone())
        .collect();
    let stop = written
        .err()
        .map(|error| Stop::Missing(format!("its recording cannot be played: {error}")));
    let nothing_to_publish = Some("its recording has no file".to_owned());
    let attempt = Attempt {
        report: Report {
            attested,
            nothing_to_publish,
            ..Report::default()
        },
        stop,
        ..Attempt::default()
    };
    match render.gate(&attempt, true) {
        Ok(output) => Outcome::Rendered(Box::new(output), cost),
        Err(stop) => render.conclude(Err(stop), attempt, true),
    }
}
