//! Asks the model for its next reply: within the budget, again while the provider is busy, and on the record.

use std::io::ErrorKind::{ConnectionAborted, ConnectionReset, TimedOut, UnexpectedEof};
use std::time::Duration;

use serde_json::{Value, json};

use super::answer::past_thinking;
use super::complaint::Complaint;
use super::dialect::{Dialect, Remedy};
use super::http::{self, Deadline, MAX_REPLY_MIB, Response};
use super::provider::Provider;
use super::traffic::Traffic;
use super::wire::{Conversation, Ending, Reply, Usage, Wire};
use crate::host::settings::Settings;
use crate::pure::text::{self, Objection};
use crate::pure::truth::{Truth, json};
use crate::render::agent::{Trouble, no_model, patiently, results};
use crate::render::meter::Meter;
use crate::render::{Attempt, Render, Stop};

/// Of a reply that is longer, the transcript keeps only the start.
const MAX_RECORDED: usize = 256 << 10;

/// Responses refuses a lower limit on output, and no answer would fit in one.
const MIN_OUTPUT: u64 = 16;

/// All that a request needs of its render. Threads can share it.
#[derive(Clone, Copy)]
pub(in crate::render) struct Caller<'a> {
    settings: &'a Settings,
    model: Option<&'a str>,
    meter: &'a Meter<'a>,
    traffic: &'a Traffic,
    deadline: Deadline,
}

pub(super) struct Client<'a> {
    caller: Caller<'a>,
    provider: Provider,
    http: Result<ureq::Agent, Objection>,
    /// For what the server refused because of this conversation's length. Other renders need not heed that.
    own_remedies: Vec<Remedy>,
    /// The conversation's latest request that was answered.
    latest: Option<Answered>,
    /// A request has got no reply, and has been sent again.
    has_lost_one: bool,
    /// The whole results in the latest reply about blocks that was cut off.
    pub before_cut: Truth,
    /// What has been spent and said so far.
    pub attempt: Attempt,
}

#[derive(Clone, Copy)]
struct Answered {
    /// The length of its body.
    bytes: u64,
    /// Of the request and its reply together.
    tokens: u64,
    /// How many items of the conversation it and its reply make up.
    items: usize,
}

/// What came of one request.
enum Exchange {
    Replied(Reply),
    Complained(Complaint, Option<Duration>),
    Broke(Trouble),
    /// It was sent, and the connection ended before a reply did. It may have been billed.
    Lost(String),
}

enum Bill {
    Nothing,
    Reported(Usage),
    /// The model may have run, and there is no word of what it cost.
    Unknown,
}

impl<'a> Caller<'a> {
    pub fn of(render: &'a Render<'a>) -> Self {
        Self {
            settings: render.order.settings,
            model: render.model(),
            meter: &render.meter,
            traffic: &render.workspace.scratch.traffic,
            deadline: Deadline::of(render),
        }
    }
}

impl<'a> Client<'a> {
    pub fn new(caller: Caller<'a>) -> Self {
        let provider = Provider::of(caller.settings);
        let mut attempt = Attempt::default();
        attempt.report.provider = Some(provider.name.to_owned());
        attempt.report.model = caller.model.map(str::to_owned);
        if provider.is_hosted {
            // A provider's own address answers with the model that is asked for.
            caller.meter.answered_by(caller.model);
        }
        Self {
            caller,
            http: http::client(&provider.url, caller.settings),
            provider,
            own_remedies: Vec::new(),
            latest: None,
            has_lost_one: false,
            before_cut: Truth::new(),
            attempt,
        }
    }

    /// What the server has said in this pass, if it takes no tools.
    pub fn refusal_of_tools(&self) -> Option<String> {
        let remedies = self.caller.traffic.remedies(self.caller.model);
        remedies.into_iter().find_map(|remedy| match remedy {
            Remedy::NoTools(why) => Some(why),
            _ => None,
        })
    }

    pub fn wire(&self) -> &'static dyn Wire {
        self.provider.wire
    }

    /// The model's next reply. What it cost is counted, however it turns out.
    pub fn ask(&mut self, conversation: &Conversation) -> Result<Reply, Stop> {
        if conversation.items.len() == 1 {
            self.latest = None;
            self.own_remedies.clear();
        }
        patiently(self.caller.deadline, || {
            loop {
                if let Some(reply) = self.once(conversation)? {
                    return Ok(reply);
                }
            }
        })
    }

    fn dialect(&self, conversation: &Conversation) -> Dialect {
        let Caller { model, traffic, .. } = self.caller;
        let schema = conversation.schema_hash();
        let mut dialect = self.provider.dialect(model, conversation);
        for remedy in traffic.remedies(model).iter().chain(&self.own_remedies) {
            dialect.apply(remedy, schema);
        }
        dialect
    }

    /// `None` if it is to be asked again at once: in another dialect, with more room, or among fewer requests.
    fn once(&mut self, conversation: &Conversation) -> Result<Option<Reply>, Trouble> {
        let Caller {
            settings,
            meter,
            traffic,
            deadline,
            ..
        } = self.caller;
        let time_left = || deadline.check().map(|()| deadline.left());
        let lane = traffic.enter(settings.jobs_with_waiting, deadline.started, time_left)?;
        let dialect = self.dialect(conversation);
        let likely = conversation
            .likely_output
            .filter(|_| !traffic.needs_long_replies());
        let wanted = likely.map_or(dialect.output, |likely| likely.min(dialect.output));
        // No token is shorter than a byte.
        let bytes = self
            .request(conversation, &dialect, wanted)
            .to_string()
            .len() as u64;
        let since = |latest: Answered| {
            latest
                .tokens
                .saturating_add(bytes.saturating_sub(latest.bytes))
        };
        let input = self.latest.map_or(bytes, since).min(bytes);
        let reservation = meter.reserve(input, wanted)?;
        let output = reservation.output;
        if output < MIN_OUTPUT {
            return Err(Trouble::Stop(reservation.cut_short()));
        }

        let request = self.request(conversation, &dialect, output);
        match self.latest {
            Some(latest) => self.record(json!({ "sent": conversation.items.get(latest.items..) })),
            None => self.record(json!({ "sent": request })),
        }
        // Results for blocks are kept as they come, so their reply is worth waiting for after a Ctrl-C.
        let grace = if conversation.is_for_blocks() {
            http::grace()
        } else {
            Duration::ZERO
        };
        let (mut exchange, bill) = self.exchange(request.to_string(), grace);
        let usage = match bill {
            Bill::Nothing => Usage::default(),
            Bill::Reported(usage) => usage,
            // A whole reply holds all that was written, and no token is shorter than a byte.
            Bill::Unknown if let Exchange::Replied(reply) = &exchange => Usage {
                input,
                output: output.min(json::line(&reply.echo).len() as u64),
                ..Usage::default()
            },
            Bill::Unknown => Usage {
                input,
                output,
                ..Usage::default()
            },
        };
        let mut gets_more_room = false;
        if let Exchange::Replied(reply) = &exchange {
            lane.answered();
            self.attempt
                .stderr
                .extend(format!("{}\n", reply.text).bytes());
            let is_cut_off = matches!(reply.ending, Ending::CutOff);
            if is_cut_off && conversation.is_for_blocks() {
                self.before_cut = results::before_break(past_thinking(&reply.text));
            }
            // A reply that ends far below our limit has met one of the model's own.
            let outgrew_guess =
                output == wanted && wanted < dialect.output && usage.output > output / 2;
            gets_more_room = is_cut_off && (reservation.is_cautious || outgrew_guess);
            if !gets_more_room {
                let items = conversation.items.len() + reply.echo.len();
                self.latest = Some(Answered {
                    bytes,
                    tokens: usage.total(),
                    items,
                });
            } else if outgrew_guess {
                traffic.note_long_reply();
            }
            if is_cut_off && !gets_more_room && output < wanted {
                exchange = Exchange::Broke(Trouble::Stop(reservation.cut_short()));
            }
        }
        if usage.total() > 0 || gets_more_room {
            if !matches!(exchange, Exchange::Lost(_)) {
                meter.answered_by(self.attempt.report.model.as_deref());
            }
            reservation.settle(usage.tokens());
            *self.attempt.report.tokens.get_or_insert_default() += usage.tokens();
        }
        match exchange {
            // The blocks that have results must not be asked for again.
            Exchange::Replied(_) if gets_more_room && self.before_cut.is_empty() => Ok(None),
            Exchange::Replied(reply) => Ok(Some(reply)),
            Exchange::Complained(complaint, retry_after) => {
                if let (None, Some(said)) = (self.caller.model, complaint.need_of_model()) {
                    return Err(no_model(said).into());
                }
                if let Some(remedy) = complaint.remedy(&dialect, conversation.schema_hash(), output)
                {
                    self.heed(remedy, &complaint);
                    return Ok(None);
                }
                let trouble = complaint.trouble(&self.provider, retry_after);
                match &trouble {
                    Trouble::Busy(why, wait) if complaint.is_too_many() => {
                        lane.refused(why.clone(), *wait);
                        return Ok(None);
                    }
                    Trouble::Stop(Stop::Failed(fault)) if complaint.rules_out_tools() => {
                        self.heed(Remedy::NoTools(fault.message.clone()), &complaint);
                    }
                    _ => {}
                }
                Err(trouble)
            }
            Exchange::Lost(why) => {
                lane.lost(self.provider.address_variable);
                // Each try may be billed, so there is only one more. A connection that was kept open may have gone stale.
                if std::mem::replace(&mut self.has_lost_one, true) {
                    return Err(Trouble::missing(format!(
                        "{why}; it may have been billed, so it is counted"
                    )));
                }
                Err(Trouble::Busy(why, None))
            }
            Exchange::Broke(trouble) => Err(trouble),
        }
    }

    fn heed(&mut self, remedy: Remedy, complaint: &Complaint) {
        if complaint.is_about_length() {
            self.own_remedies.push(remedy);
        } else {
            self.caller.traffic.remember(self.caller.model, remedy);
        }
    }

    fn request(&self, conversation: &Conversation, dialect: &Dialect, output: u64) -> Value {
        let mut request = self.wire().request(conversation, dialect, output);
        if let Some(model) = self.caller.model {
            request["model"] = model.into();
        }
        request
    }

    fn exchange(&mut self, request: String, grace: Duration) -> (Exchange, Bill) {
        let http = match &self.http {
            Ok(http) => http,
            Err(why) => return (Exchange::Broke(Trouble::missing(&why.0)), Bill::Nothing),
        };
        match http::post(http, &self.provider, self.caller.deadline, grace, request) {
            Ok(Ok(response)) => self.read(response),
            Ok(Err(error)) => {
                self.record(json!({ "error": error.to_string() }));
                if was_sent(&error) {
                    let address = self.provider.address_variable;
                    let why = format!(
                        "the server at {address} took a request and gave no reply: {error}"
                    );
                    return (Exchange::Lost(why), Bill::Unknown);
                }
                (Exchange::Broke(self.unreachable(&error)), Bill::Nothing)
            }
            Err(stop) => (Exchange::Broke(Trouble::Stop(stop)), Bill::Unknown),
        }
    }

    fn unreachable(&self, error: &ureq::Error) -> Trouble {
        let Provider {
            key_variable,
            address_variable,
            ..
        } = self.provider;

        if matches!(error, ureq::Error::BadUri(_) | ureq::Error::Http(_)) {
            Trouble::missing(format!(
                "{address_variable} or {key_variable} is malformed: {error}"
            ))
        } else if error.to_string().contains("certificate") {
            Trouble::missing(format!(
                "the server is not trusted: {error}; name its authority's certificate in SSL_CERT_FILE"
            ))
        } else {
            Trouble::Busy(
                format!("the server at {address_variable} cannot be reached: {error}"),
                None,
            )
        }
    }

    fn read(
        &mut self,
        Response {
            status,
            retry_after,
            body,
        }: Response,
    ) -> (Exchange, Bill) {
        let invalid = |why: String| {
            Exchange::Broke(Trouble::failed(
                "reply_invalid",
                format!("the server's reply {why}"),
            ))
        };
        let bytes = match body {
            Ok(bytes) => bytes,
            Err(_) if !(200..300).contains(&status) => Vec::new(),
            Err(error) => {
                self.record(json!({ "status": status, "error": error.to_string() }));
                let exchange = match error {
                    ureq::Error::BodyExceedsLimit(_) => {
                        invalid(format!("is past the limit of {MAX_REPLY_MIB} MiB"))
                    }
                    _ => Exchange::Lost(format!("the connection was lost in a reply: {error}")),
                };
                return (exchange, Bill::Unknown);
            }
        };
        let text = String::from_utf8_lossy(&bytes);
        let body: Value = serde_json::from_str(text::without_bom(&text)).unwrap_or_default();
        if body.is_null() || text.len() > MAX_RECORDED {
            self.record(json!({ "status": status, "received": text::cut(&text, MAX_RECORDED) }));
        } else {
            self.record(json!({ "status": status, "received": body }));
        }
        if let Some(model) = body["model"].as_str().filter(|model| !model.is_empty()) {
            // A local server may give the path of its model's file.
            let name = if model.starts_with('/') {
                model.rsplit('/').next().unwrap_or(model)
            } else {
                model
            };
            self.attempt.report.model = Some(name.to_owned());
        }
        let reported = self
            .wire()
            .usage(&body)
            .filter(|usage| usage.total() > 0)
            .map(Bill::Reported);
        if let Some(complaint) = Complaint::find(status, &body, &text) {
            return (
                Exchange::Complained(complaint, retry_after),
                reported.unwrap_or(Bill::Nothing),
            );
        }
        let exchange = match (json::parse(text.as_bytes()), self.wire().reply(&body)) {
            (Err(error), _) => invalid(error.to_string()),
            (Ok(_), None) => invalid("holds no message".to_owned()),
            (Ok(_), Some(reply)) => Exchange::Replied(reply),
        };
        (exchange, reported.unwrap_or(Bill::Unknown))
    }

    fn record(&mut self, entry: Value) {
        self.attempt.transcript.extend(format!("{entry}\n").bytes());
    }
}

/// Whether the error can have come after the server had the whole request.
fn was_sent(error: &ureq::Error) -> bool {
    match error {
        ureq::Error::Io(error) => {
            matches!(
                error.kind(),
                UnexpectedEof | ConnectionReset | ConnectionAborted | TimedOut
            )
        }
        ureq::Error::Timeout(step) => {
            !matches!(step, ureq::Timeout::Resolve | ureq::Timeout::Connect)
        }
        ureq::Error::Protocol(_) | ureq::Error::LargeResponseHeader(..) => true,
        _ => false,
    }
}
