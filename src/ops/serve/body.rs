//! Reads a request's body within limits, and makes a payload of it.

use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::{HeaderMap, StatusCode};
use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

use crate::pure::ledger::MAX_EVENT_BYTES;
use crate::pure::truth::json;

/// For a sender that never quite stalls.
const WHOLE_BODY: Duration = Duration::from_secs(60);

pub(super) fn media_type(headers: &HeaderMap) -> String {
    header(headers, "content-type")
        .and_then(|value| value.split(';').next())
        .unwrap_or_default()
        .trim()
        .to_lowercase()
}

pub(super) fn check_size(bytes: u64) -> Result<(), Refusal> {
    if bytes > MAX_EVENT_BYTES as u64 {
        Err(Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "the body is larger than the limit of 8 MiB for an event",
        ))
    } else {
        Ok(())
    }
}

/// Room is taken as the bytes arrive, so a sender cannot claim it by promising them.
pub(super) async fn read(
    mut body: Incoming,
    room: &Semaphore,
) -> Result<(Vec<u8>, Option<SemaphorePermit<'_>>), Refusal> {
    let mut bytes = Vec::new();
    let mut held = None::<SemaphorePermit>;
    let end = Instant::now() + WHOLE_BODY;
    let stalled = |_| {
        Refusal::new(
            StatusCode::REQUEST_TIMEOUT,
            "the body did not arrive in time",
        )
    };
    while !body.is_end_stream()
        && let Some(frame) = timeout_at(end.min(Instant::now() + PATIENCE), body.frame())
            .await
            .map_err(stalled)?
    {
        let Ok(data) = frame
            .map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, "the body was cut off"))?
            .into_data()
        else {
            continue;
        };
        check_size((bytes.len() + data.len()) as u64)?;
        let permit = room.try_acquire_many(data.len() as u32).map_err(|_| {
            Refusal::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "too many large bodies are arriving at once; try again",
            )
        })?;
        match &mut held {
            Some(all) => all.merge(permit),
            None => held = Some(permit),
        }
        bytes.extend(data);
    }
    Ok((bytes, held))
}

pub(super) fn payload(headers: &HeaderMap, bytes: &[u8]) -> Result<Value, Refusal> {
    let parse = |bytes: &[u8]| {
        json::parse(bytes)
            .map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, format!("the body {error}")))
    };
    let text = || {
        str::from_utf8(bytes)
            .map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, "the body is not UTF-8"))
    };
    let unsupported = |what: &str| {
        Err(Refusal::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            format!("{what}; send `Content-Type: application/json`"),
        ))
    };
    match &*media_type(headers) {
        _ if header(headers, "content-encoding")
            .is_some_and(|encoding| !encoding.eq_ignore_ascii_case("identity")) =>
        {
            unsupported("a compressed body cannot be read")
        }
        kind if kind == "application/json" || kind.ends_with("+json") || kind.is_empty() => {
            parse(bytes)
        }
        // curl gives any body this type, unless it is told another.
        "application/x-www-form-urlencoded" if text()?.trim_start().starts_with(['{', '[']) => {
            parse(bytes)
        }
        "application/x-www-form-urlencoded" => {
            match &form_urlencoded::parse(bytes).collect::<Vec<_>>()[..] {
                [(name, json)] if name == "payload" => parse(json.as_bytes()),
                fields => Ok(fields
                    .iter()
                    .map(|(name, value)| (name.clone(), value.clone()))
                    .collect()),
            }
        }
        kind if kind.starts_with("text/") => text().map(Value::from),
        _ => unsupported("this type of body cannot be an event"),
    }
}

pub(super) fn header<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    headers.get(name)?.to_str().ok().map(str::trim)
}

/// For a request's head, for each part of its body, and between requests.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Refusal(pub StatusCode, pub String);

impl Refusal {
    pub fn new(status: StatusCode, why: impl Into<String>) -> Self {
        Self(status, why.into())
    }
}
