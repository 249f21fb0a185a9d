//! `--propose`: one pull request for the side branch, kept up to date. A person who closes it rejects the renders that
//! it showed, and takes that back by opening it again.

use super::error::Result;
use super::link::Link;
use super::remote::Remote;
use crate::host::forge::{self, Forge, State};
use crate::host::git::Pushed;
use crate::local::Context;
use crate::ops::review::{self, Body, Rejection, Review};
use crate::pass::{Pass, Request};
use crate::pure::id::NodeName;
use crate::pure::text;

/// It names no node, since a squash makes it a commit's subject, where a forge acts on names and numbers.
const TITLE: &str = "Update what git-prose maintains";

impl Remote<'_> {
    /// A pass, after the verdict on the last request and before the next. A forge that fails stops no other work.
    pub(super) fn work_and_propose(&self, pass: &mut Pass, requests: &[Request]) -> Result<()> {
        let link = &self.link;
        let Context { repo, settings, .. } = link.context;
        let forge = match Forge::of(
            repo,
            settings.forge,
            &link.name,
            link.state_branch(),
            &link.upstream,
        ) {
            Ok(forge) => forge,
            Err(error) => {
                self.work(pass, requests)?;
                link.report_failure(pass, &Review::of(&link.branch)?, &error, None);
                return Ok(());
            }
        };
        let mut requests = requests.to_vec();
        let mut found = forge.find();
        let mut is_last_turn = false;
        let review = loop {
            if let Ok(Some(request)) = &found {
                link.take_verdict(pass, request)?;
            }
            self.work(pass, &requests)?;
            let mut review = Review::of(&link.branch)?;
            review.files_url = Some(forge.files_url());
            found = forge.find();
            // A person may have closed or merged it while the pass ran.
            let is_decided = matches!(&found, Ok(Some(it))
                if matches!(it.state, State::Closed | State::Merged) && !held(it, &review).is_empty());
            if !is_decided || is_last_turn || pass.report.interrupted {
                break review;
            }
            is_last_turn = true;
            requests = requests.iter().map(Request::again).collect();
        };
        if link.unpushed()?.is_some() || (!review.is_empty() && !link.restore_branch()?) {
            return Ok(());
        }
        let title = settings.pull_request_title.as_deref().unwrap_or(TITLE);
        match found.and_then(|found| show(&forge, found, &review, title)) {
            Ok(url) => pass.report.pull_request = url,
            Err(error) => link.report_failure(pass, &review, &error, Some(&forge)),
        }
        Ok(())
    }
}

impl Link<'_> {
    /// A rejected render no longer waits, so to see the same request again changes nothing more.
    fn take_verdict(&self, pass: &mut Pass, request: &forge::Request) -> Result<()> {
        if !matches!(request.state, State::Open | State::Closed) {
            return Ok(());
        }
        self.follow()?;
        let cause = format!("closed request {}", request.number);
        let (what, (names, commit)) = if request.state == State::Open {
            (
                "opened again, which brings back",
                review::reinstate(&self.branch, &cause)?,
            )
        } else {
            let names = held(request, &Review::of(&self.branch)?);
            let rejection = Rejection {
                names: &names,
                cause: &cause,
                note: None,
            };
            (
                "closed, which rejects",
                self.deepening(|| review::reject(&self.branch, &rejection))?,
            )
        };
        if commit.is_some() {
            pass.report.commit = commit;
            let names = text::list(&names, 5);
            pass.observer
                .warn(&format!("{} was {what} {names}", request.url));
        }
        Ok(())
    }

    /// A request needs its branch, which a person may have deleted. False if another runner is at work on it.
    fn restore_branch(&self) -> Result<bool> {
        let repo = &self.context.repo;
        let Some(side) = &self.branch.side else {
            return Ok(false);
        };
        let (None, Some(tip)) = (side.fetched_branch(repo)?, side.remote(repo)?) else {
            return Ok(true);
        };
        match self.send(&[self.push_of(tip)])? {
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
    if let Some(request) = found {
        let body = Body::read(&request.body);
        let new_body = body.showing(review, forge.body_limit());
        let is_held = !held(&request, review).is_empty();
        match request.state {
            State::Open => {
                let state = if review.is_empty() {
                    State::Closed
                } else {
                    State::Open
                };
                if let Some(body) = new_body {
                    forge.edit(&request, &body, state)?;
                }
                return Ok((state == State::Open).then_some(request.url));
            }
            // GitHub refuses if the branch has started anew since, and then a new request takes its place.
            State::Lapsed if !review.is_empty() && (is_held || review.nodes.is_empty()) => {
                let body = new_body.as_ref().unwrap_or(&request.body);
                if forge.edit(&request, body, State::Open).is_ok() {
                    return Ok(Some(request.url));
                }
            }
            // It was closed just now, and the next pass rejects what it held.
            State::Closed if is_held => return Ok(None),
            // People's own commits stay on the branch, but are not proposed twice by themselves.
            State::Closed if review.nodes.is_empty() && body.holds_other_files_of(review) => {
                return Ok(None);
            }
            _ => {}
        }
    }
    if review.is_empty() {
        return Ok(None);
    }
    let body = Body::read("").showing(review, forge.body_limit());
    match forge.open(title, &body.unwrap_or_default()) {
        Ok(request) => Ok(Some(request.url)),
        Err(error) => match forge.find() {
            // Another runner has opened it first.
            Ok(Some(other)) if other.state == State::Open => Ok(Some(other.url)),
            _ => Err(error),
        },
    }
}
