//! Commits a person's answer to the question that a node waits at.

use crate::graph::{self, Mount};
use crate::host::git::Oid;
use crate::host::settings;
use crate::local::{Branch, Context};
use crate::pass::{self, Error, Reader, Request, Result, Row};
use crate::pure::id::NodeName;
use crate::pure::ledger::{Answer, Gated, Question};
use crate::pure::text;

pub struct Answered {
    pub node: NodeName,
    pub question: Question,
    /// The texts of the earlier answers that it replaces.
    pub replaced: Vec<String>,
    pub branch: String,
    pub commit: Option<Oid>,
}

/// `wanted` is how the id of the question must start, for a person who has read one and must not answer another.
pub fn answer(context: &Context, name: &str, text: &str, wanted: Option<&str>) -> Result<Answered> {
    if settings::is_within_a_render_of(&context.repo) {
        return Err(Error::Refused(
            "only a person may answer a gate, and this is a render".to_owned(),
        ));
    }
    let mut state = context.overlay()?;
    let mount = Reader::find(context, &graph::current(context, &mut state)?, &state, name)?;
    let row = standing_of(context, &mount)?;
    let Some(Gated {
        occasion,
        question: Some(question),
        ..
    }) = row.gate.clone().or(row.answered.clone())
    else {
        let next = match row.state() {
            "due" => "it is due, so run `git prose reconcile` and read what it asks then",
            _ => "`git prose status` shows the open questions",
        };
        return Err(Error::Refused(format!(
            "{} has no open question; {next}",
            mount.name
        )));
    };
    if wanted.is_some_and(|start| {
        !question
            .id
            .hex()
            .starts_with(start.trim_start_matches("blake3:"))
    }) {
        let now = question.describe(&mount.name);
        return Err(Error::Refused(format!(
            "that is not the open question of {}: {now}",
            mount.name
        )));
    }
    let current = Branch::current(context)?;
    let branch = match &current.side {
        Some(side) => Branch::named(context, &side.source)?,
        None => current,
    };
    let short_name = branch.name.trim_start_matches("refs/heads/").to_owned();
    if branch.tip()?.is_none() {
        let why = format!("there is no branch `{short_name}` here; run `git switch {short_name}`");
        return Err(Error::Refused(why));
    }
    let mut store = branch.begin()?;
    let known = store.answers(occasion.id)?;
    let earlier = known.to(question.id);
    let answer = Answer {
        node: mount.name.clone(),
        question: question.id,
        asked: text::excerpt(&question.text, 300),
        text: text.to_owned(),
        answered_at: context.settings.now(),
        replaces: earlier.iter().map(Answer::id).collect(),
    };
    let mut replaced = Vec::from_iter(earlier.iter().map(|it| it.text.clone()));
    replaced.retain(|other| other != text);
    if earlier.is_empty() || !replaced.is_empty() {
        store.put_answer(occasion.id, &answer)?;
    }
    let message = format!(
        "prose: answer {}\n\nAsked: {}\nAnswered: {}\n",
        text::one_line(mount.name.as_str()),
        answer.asked,
        text::excerpt(text, 300)
    );
    let landed = branch.commit(&mut store, &message)?;
    Ok(Answered {
        node: mount.name,
        question,
        replaced,
        branch: short_name,
        commit: landed.map(|it| it.commit),
    })
}

/// What a pass would say of the node.
fn standing_of(context: &Context, mount: &Mount) -> Result<Row> {
    let name = &mount.name;
    if mount.is_family() {
        return Err(Error::Refused(format!(
            "{name} is a family; name one instance, as `{name}@KEY`"
        )));
    }
    let request = Request {
        nodes: Some(vec![name.clone()]),
        ..Request::default()
    };
    let report = pass::survey(context, &request)?.report;
    let row = report.latest().find(|row| row.node == *name).cloned();
    Ok(row.unwrap_or_else(|| Row::new(name, pass::Outcome::Held)))
}
