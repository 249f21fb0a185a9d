//! Asks the model for its next reply: within the budget, again while the provider is busy, and on the record.

use std::io::ErrorKind::{ConnectionAborted, ConnectionReset, TimedOut, UnexpectedEof};
use std::time::Duration;

use serde_json::{Value, json};

use super::complaint::Complaint;
use super::http::{self, MAX_REPLY_MIB, Response};
use super::provider::Provider;
use super::traffic::Lane;
use super::wire::{Conversation, Dialect, Ending, Reply, Usage, Wire};
use crate::pure::text;
use crate::pure::truth::json;
use crate::render::agent::{Trouble, patiently};
use crate::render::{Attempt, Render, Stop, pause};

/// Of a reply that is longer, the transcript keeps only the start.
const MAX_RECORDED: usize = 256 << 10;

/// Responses refuses a lower limit on output, and no answer would fit in one.
const MIN_OUTPUT: u64 = 16;

pub(super) struct Client<'a> {
    render: &'a Render<'a>,
    provider: Provider,
    http: ureq::Agent,
    dialect: Dialect,
    /// The conversation's latest request that was answered.
    latest: Option<Answered>,
    /// The most that a reply is likely to need, where that is known.
    pub likely_output: Option<u64>,
    /// A request has got no reply, and has been sent again.
    has_lost_one: bool,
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

impl<'a> Client<'a> {
    pub fn new(render: &'a Render<'a>) -> Self {
        let provider = Provider::of(render.order.settings);
        let mut attempt = Attempt::default();
        attempt.report.provider = Some(provider.name.to_owned());
        attempt.report.model = render.model().map(str::to_owned);
        let http = http::client(&provider.url, render.order.settings);
        if provider.is_hosted {
            // A provider's own address answers with the model that is asked for.
            render.meter.answered_by(render.model());
        }
        let dialect = provider.dialect();
        Self {
            render,
            dialect,
            provider,
            http,
            latest: None,
            likely_output: None,
            has_lost_one: false,
            attempt,
        }
    }

    pub fn wire(&self) -> &'static dyn Wire {
        self.provider.wire
    }

    /// The model's next reply. What it cost is counted, however it turns out.
    pub fn ask(&mut self, conversation: &Conversation) -> Result<Reply, Stop> {
        if conversation.items.len() == 1 {
            self.latest = None;
        }
        patiently(self.render, || {
            loop {
                if let Some(reply) = self.once(conversation)? {
                    return Ok(reply);
                }
            }
        })
    }

    /// Waits until the provider takes one more request.
    fn lane(&self) -> Result<Lane<'a>, Stop> {
        let traffic = &self.render.workspace.scratch.traffic;
        loop {
            http::may_go_on(self.render)?;
            if traffic.loses_requests() {
                let address = self.provider.address_variable;
                return Err(Stop::Missing(format!(
                    "the server at {address} takes requests and does not reply"
                )));
            } else if let Some(lane) = traffic.enter() {
                return Ok(lane);
            }
            pause(Duration::from_millis(20));
        }
    }

    /// `None` if it is to be asked again at once: in another dialect, with more room, or among fewer requests.
    fn once(&mut self, conversation: &Conversation) -> Result<Option<Reply>, Trouble> {
        let render = self.render;
        let traffic = &render.workspace.scratch.traffic;
        let lane = self.lane()?;
        let likely = self.likely_output.filter(|_| !traffic.needs_long_replies());
        let wanted = likely.map_or(self.dialect.output, |likely| {
            likely.min(self.dialect.output)
        });
        // No token is shorter than a byte.
        let bytes = self
            .request(conversation, self.dialect.output)
            .to_string()
            .len() as u64;
        let since = |latest: Answered| {
            latest
                .tokens
                .saturating_add(bytes.saturating_sub(latest.bytes))
        };
        let input = self.latest.map_or(bytes, since).min(bytes);
        let reservation = render.meter.reserve(input, wanted)?;
        let output = reservation.output;
        if output < MIN_OUTPUT {
            return Err(Trouble::Stop(reservation.cut_short()));
        }

        let request = self.request(conversation, output);
        match self.latest {
            Some(latest) => self.record(json!({ "sent": conversation.items.get(latest.items..) })),
            None => self.record(json!({ "sent": request })),
        }
        let (mut exchange, bill) = self.exchange(request.to_string());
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
            // A reply that ends far below our limit has met one of the model's own.
            let outgrew_guess =
                output == wanted && wanted < self.dialect.output && usage.output > output / 2;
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
                render
                    .meter
                    .answered_by(self.attempt.report.model.as_deref());
            }
            reservation.settle(usage.tokens());
            *self.attempt.report.tokens.get_or_insert_default() += usage.tokens();
        }
        match exchange {
            Exchange::Replied(_) if gets_more_room => Ok(None),
            Exchange::Replied(reply) => Ok(Some(reply)),
            Exchange::Complained(complaint, _)
                if complaint.adapt(&mut self.dialect, conversation, output) =>
            {
                Ok(None)
            }
            Exchange::Complained(complaint, retry_after) => {
                match complaint.trouble(&self.provider, retry_after) {
                    // The pass's own haste uses up none of the render's tries. The lane is held, so others wait too.
                    Trouble::Busy(why, wait) if complaint.is_too_many() && lane.narrow() => {
                        let wait = wait.unwrap_or(Duration::from_millis(500));
                        if wait >= render.time_left() {
                            return Err(Trouble::Busy(why, Some(wait)));
                        }
                        pause(wait);
                        Ok(None)
                    }
                    trouble => Err(trouble),
                }
            }
            Exchange::Lost(why) => {
                lane.lost();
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

    fn request(&self, conversation: &Conversation, output: u64) -> Value {
        let mut request = self.wire().request(conversation, &self.dialect, output);
        if let Some(model) = self.render.model() {
            request["model"] = model.into();
        }
        request
    }

    fn exchange(&mut self, request: String) -> (Exchange, Bill) {
        match http::post(&self.http, &self.provider, self.render, request) {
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
