//! The built-in agent: one loop of replies and tool calls, over any of three wire formats.

mod answer;
mod chat;
mod client;
mod complaint;
mod dialect;
mod http;
mod messages;
mod opening;
mod paths;
mod provider;
mod responses;
mod tools;
mod traffic;
mod wire;

pub(in crate::render) use client::Caller;
pub(super) use provider::lacking;
pub use traffic::Traffic;

use self::client::Client;
use self::opening::Opening;
use self::tools::Toolbox;
use self::wire::{Conversation, Ending, Reply};
use super::results;
use crate::pure::truth::json;
use crate::render::prompt::{Hands, Prompt};
use crate::render::{Attempt, Cause, Fault, Render, Stop};

const MAX_TURNS: usize = 60;

const REMINDER: &str =
    "You called no tool. Do the work with your tools, and end by calling `finish`.";

const UNFINISHED: &str =
    "You have given no truth yet. End by calling `finish`, with the truth or with an error.";
const UNREADABLE: &str =
    "That is no answer. Reply with only the JSON object that the instructions describe.";

struct Session<'a> {
    render: &'a Render<'a>,
    prompt: &'a Prompt,
    client: Client<'a>,
}

pub(super) fn attempt(render: &Render, prompt: &Prompt) -> Attempt {
    let mut session = Session {
        render,
        prompt,
        client: Client::new(Caller::of(render)),
    };
    let ended = match render.order.settings.openai_tools {
        Some(false) => session.without_tools(),
        _ => session.with_tools(),
    };
    let mut attempt = session.client.attempt;
    attempt.report.nothing_ran = !attempt.report.has_spent();
    attempt.conclude(render, ended.err())
}

/// One request for some blocks, on any thread. The attempt's `stdout` holds the results that came, even if it was stopped.
pub(in crate::render) fn ask_for_blocks(caller: Caller, prompt: &Prompt) -> Attempt {
    let mut client = Client::new(caller);
    let request = prompt.blocks.as_ref();
    let conversation = Conversation {
        standing: request.map(|it| it.standing.clone()).unwrap_or_default(),
        occasion: prompt.occasion.clone(),
        items: vec![client.wire().user(&prompt.findings)],
        tools: Vec::new(),
        schema: Some(results::schema()),
        likely_output: request.map(|request| request.output),
    };
    let reply = client.ask(&conversation).and_then(complete);
    let read = reply.and_then(|reply| answer::for_blocks(&reply.text).map_err(Stop::Failed));
    let mut attempt = client.attempt;
    attempt.stdout = json::line(read.as_ref().unwrap_or(&client.before_cut));
    attempt.stop = read.err();
    attempt.report.nothing_ran = !attempt.report.has_spent();
    attempt
}

fn failed<T>(code: &str, message: impl Into<String>) -> Result<T, Stop> {
    Err(Stop::failed(code, message))
}

/// A reply that the model finished, and so one that may be acted on.
fn complete(reply: Reply) -> Result<Reply, Stop> {
    match reply.ending {
        Ending::Complete => Ok(reply),
        Ending::CutOff => {
            let message = "the reply was cut off at the model's limit; ask for a smaller truth";
            Err(Fault::new("reply_invalid", message)
                .because(Cause::CutOff)
                .into())
        }
        Ending::Refused(why) => failed("refusal", why),
    }
}

impl Session<'_> {
    fn conversation(&self, hands: Hands, opening: &Opening) -> Conversation {
        Conversation {
            standing: self.prompt.standing(hands),
            occasion: self.prompt.occasion.clone(),
            items: vec![
                self.client
                    .wire()
                    .user(&format!("{}{}", opening.text, self.prompt.findings)),
            ],
            tools: if hands == Hands::Tools {
                tools::offered(self.render)
            } else {
                Vec::new()
            },
            schema: (hands == Hands::None).then(|| answer::schema(self.render)),
            likely_output: None,
        }
    }

    /// One request that holds every file, and one reply that holds the truth.
    fn without_tools(&mut self) -> Result<(), Stop> {
        let opening = Opening::whole(self.render)?;
        let mut conversation = self.conversation(Hands::None, &opening);
        let mut reply = complete(self.client.ask(&conversation)?)?;
        if !reply.text.trim().is_empty() && !answer::is_answer(self.render, &reply.text) {
            reply = self.remind(&mut conversation, reply, UNREADABLE)?;
        }
        // The reply is the whole answer, so the actions of a try that the gate refused do not outlive it.
        let _ = std::fs::remove_file(self.render.workspace.outbox());
        answer::take(self.render, &reply.text).map_err(Stop::Failed)
    }

    fn remind(
        &mut self,
        conversation: &mut Conversation,
        reply: Reply,
        reminder: &str,
    ) -> Result<Reply, Stop> {
        // Messages refuses a turn that holds nothing.
        if !reply.text.trim().is_empty() {
            conversation.items.extend(reply.echo);
        }
        conversation.items.push(self.client.wire().user(reminder));
        complete(self.client.ask(conversation)?)
    }

    fn with_tools(&mut self) -> Result<(), Stop> {
        let runs_programs = !self.render.grants.programs.is_empty();
        let may_do_without = !runs_programs && self.render.order.settings.openai_tools.is_none();
        if may_do_without && let Some(why) = self.client.refusal_of_tools() {
            return self.do_without(&why);
        }
        let mut opening = Opening::small(self.render);
        let mut conversation = self.conversation(Hands::Tools, &opening);
        let mut first = self.client.ask(&conversation);
        if matches!(&first, Err(Stop::Failed(fault)) if fault.cause == Cause::TooLong) {
            opening = Opening::names_only(self.render);
            conversation = self.conversation(Hands::Tools, &opening);
            first = self.client.ask(&conversation);
        }
        let mut reply = match first {
            Err(Stop::Failed(fault)) if fault.cause == Cause::ToolsRefused && may_do_without => {
                return self.do_without(&fault.message);
            }
            other => other?,
        };
        let has_spoken = match reply.ending {
            Ending::Complete => !reply.text.trim().is_empty(),
            Ending::CutOff => true,
            Ending::Refused(_) => false,
        };
        if reply.calls.is_empty() && has_spoken {
            // A model that has seen every input needs no tool. Any other answer without one is a guess.
            if opening.is_whole && !runs_programs && answer::is_wrapped(&reply.text) {
                return answer::take(self.render, &complete(reply)?.text).map_err(Stop::Failed);
            } else if may_do_without {
                return self.do_without("its first reply called none");
            } else if runs_programs || !opening.is_whole {
                reply = self.remind(&mut conversation, complete(reply)?, REMINDER)?;
                if reply.calls.is_empty() {
                    return failed(
                        "agent_error",
                        "the model called no tool, and this node needs them; use another",
                    );
                }
            }
        }
        self.follow_calls(conversation, reply)
    }

    fn do_without(&mut self, why: &str) -> Result<(), Stop> {
        let note = format!(
            "the model was asked again without tools, because {}",
            self.render.scrub(why)
        );
        let ended = self.without_tools();
        self.client.attempt.warnings.push(note.clone());
        ended.map_err(|stop| match stop {
            Stop::Failed(fault) => Stop::Failed(Fault {
                message: format!("{} ({note})", fault.message),
                ..fault
            }),
            other => other,
        })
    }

    /// Carries out the calls of each reply, until the model has finished.
    fn follow_calls(&mut self, mut conversation: Conversation, first: Reply) -> Result<(), Stop> {
        let mut toolbox = Toolbox::new(self.render);
        let mut reply = complete(first)?;
        let mut turns = 1;
        let mut may_remind = true;
        loop {
            if reply.calls.is_empty() {
                let has_begun = turns > 1 || !reply.text.trim().is_empty();
                let has_answered =
                    self.render.has_answered() || answer::is_answer(self.render, &reply.text);
                if has_answered
                    || !has_begun
                    || toolbox.denied.is_some()
                    || !std::mem::take(&mut may_remind)
                {
                    break;
                }
                reply = self.remind(&mut conversation, reply, UNFINISHED)?;
                continue;
            }
            let results = toolbox.call_all(reply.calls);
            if toolbox.has_finished {
                return Ok(());
            } else if turns == MAX_TURNS {
                return failed(
                    "agent_error",
                    format!("the model had not finished after {MAX_TURNS} turns"),
                );
            }
            conversation.items.extend(reply.echo);
            conversation
                .items
                .extend(self.client.wire().results(results));
            reply = complete(self.client.ask(&conversation)?)?;
            turns += 1;
        }
        // A model may end with words in place of `finish`, having written the files of the render protocol or not.
        let is_answer = answer::is_wrapped(&reply.text) && !self.render.workspace.report().exists();
        match toolbox.denied {
            _ if self.render.has_answered() && !is_answer => Ok(()),
            Some(why) if !is_answer => {
                failed("denied", format!("the agent wrote no truth, and {why}"))
            }
            _ => answer::take(self.render, &reply.text).map_err(Stop::Failed),
        }
    }
}
