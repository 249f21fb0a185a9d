//! `--propose`: one pull request for the side branch, kept up to date. Closing it rejects the renders that it showed.

use super::{Remote, Result};
use crate::host::forge::{self, Forge, State};
use crate::host::git::{Push, Pushed};
use crate::ops::review::{self, Body, Review};
use crate::pass::{Pass, Request};
use crate::pure::id::NodeName;

/// It names no node, since a squash makes it a commit's subject, where a forge acts on names and numbers.
const TITLE: &str = "Update what git-prose maintains";

impl Remote<'_> {
    /// A pass, after the verdict on the last request and before the next. A forge that fails stops no other work.
    pub(super) fn work_and_propose(&self, pass: &mut Pass, requests: &[Request]) -> Result<()> {
        let repo = &self.context.repo;
        let forge = match Forge::of(
            repo,
            self.context.settings.forge,
            &self.name,
            self.state_branch(),
            &self.upstream,
        ) {
            Ok(forge) => forge,
            Err(error) => {
                self.work(pass, requests)?;
                self.report_failure(pass, &Review::of(&self.branch)?, &error, None);
                return Ok(());
            }
        };
        let mut requests = requests.to_vec();
        let mut found = forge.find();
        let mut is_last_turn = false;
        let review = loop {
            if let Ok(Some(request)) = &found
                && request.state == State::Closed
            {
                self.reject_held(pass, request)?;
            }
            self.work(pass, &requests)?;
            let review = Review::of(&self.branch)?;
            found = forge.find();
            // A person may have closed or merged it while the pass ran.
            let is_decided = matches!(&found, Ok(Some(it)) if it.state != State::Open && !held(it, &review).is_empty());
            if !is_decided || is_last_turn || pass.report.interrupted {
                break review;
            }
            is_last_turn = true;
            requests = requests.iter().map(Request::again).collect();
        };
        if self.unpushed()?.is_some() || (!review.is_empty() && !self.restore_branch()?) {
            return Ok(());
        }
        let title = self
            .context
            .settings
            .pull_request_title
            .as_deref()
            .unwrap_or(TITLE);
        match found.and_then(|found| show(&forge, found, &review, title)) {
            Ok(url) => pass.report.pull_request = url,
            Err(error) => self.report_failure(pass, &review, &error, Some(&forge)),
        }
        Ok(())
    }

    /// A rejected render no longer waits, so to see the same request again rejects nothing more.
    fn reject_held(&self, pass: &mut Pass, closed: &forge::Request) -> Result<()> {
        self.follow()?;
        let names = held(closed, &Review::of(&self.branch)?);
        if !names.is_empty() {
            let (_, commit) = review::reject_under_lock(&self.branch, &names, None)?;
            pass.report.commit = commit.or(pass.report.commit);
            let names = crate::pure::text::list(&names, 5);
            pass.observer
                .warn(&format!("{} was closed, which rejects {names}", closed.url));
        }
        Ok(())
    }

    /// A request needs its branch, which a person may have deleted. False if another runner is at work on it.
    fn restore_branch(&self) -> Result<bool> {
        let Some(side) = &self.branch.side else {
            return Ok(false);
        };
        let (None, Some(tip)) = (
            side.fetched_branch(self.context)?,
            side.remote(self.context)?,
        ) else {
            return Ok(true);
        };
        match self.send(&[Push {
            name: format!("refs/heads/{}", side.name),
            new: Some(tip),
            lease: None,
        }])? {
            Pushed::Done => self.note_pushed(tip).map(|()| true),
            Pushed::Overtaken => Ok(false),
            Pushed::Refused(why) => {
                Err(self.refused(why, "what waits is kept there under refs/prose/side/"))
            }
        }
    }

    fn report_failure(
        &self,
        pass: &mut Pass,
        review: &Review,
        error: &forge::Error,
        forge: Option<&Forge>,
    ) {
        if review.is_empty() {
            return pass.observer.warn(&format!(
                "nothing waits for review, but `--propose` will not work: {error}"
            ));
        }
        let by_hand = forge
            .map(|forge| format!(", or open it with `{}`", forge.by_hand()))
            .unwrap_or_default();
        let branch = self.state_branch();
        let message = format!(
            "`{branch}` is pushed, but has no up-to-date pull request: {error}. Then run this again{by_hand}"
        );
        match error {
            // As with any tool that this clone lacks, another clone may have it.
            forge::Error::Missing(_) => {
                pass.report.put_off = Some(message.replacen(". Then", ". Install it and", 1))
            }
            _ => pass.report.problems.push(message),
        }
    }
}

/// The nodes whose waiting render is the one that this request showed.
fn held(request: &forge::Request, review: &Review) -> Vec<NodeName> {
    let body = Body::read(&request.body);
    review
        .nodes
        .iter()
        .filter(|node| body.holds(node))
        .map(|node| node.node.clone())
        .collect()
}

/// Opens, edits or closes the request, so that it shows the review. Returns its address while it is open.
fn show(
    forge: &Forge,
    found: Option<forge::Request>,
    review: &Review,
    title: &str,
) -> Result<Option<String>, forge::Error> {
    match found {
        Some(open) if open.state == State::Open => {
            let state = if review.is_empty() {
                State::Closed
            } else {
                State::Open
            };
            if let Some(body) = Body::read(&open.body).showing(review, forge.body_limit()) {
                forge.edit(&open, &body, state)?;
            }
            Ok((state == State::Open).then_some(open.url))
        }
        _ if review.is_empty() => Ok(None),
        // It was closed just now, and the next pass rejects what it held.
        Some(closed) if closed.state == State::Closed && !held(&closed, review).is_empty() => {
            Ok(None)
        }
        // People's own commits stay on the branch, but are not proposed twice by themselves.
        Some(closed)
            if closed.state == State::Closed
                && review.nodes.is_empty()
                && Body::read(&closed.body).holds_other_files_of(review) =>
        {
            Ok(None)
        }
        _ => {
            let body = Body::read("")
                .showing(review, forge.body_limit())
                .unwrap_or_default();
            // Another runner may have opened it first.
            let other = |error| {
                forge
                    .find()
                    .ok()
                    .flatten()
                    .filter(|it| it.state == State::Open)
                    .ok_or(error)
            };
            forge
                .open(title, &body)
                .or_else(other)
                .map(|request| Some(request.url))
        }
    }
}
