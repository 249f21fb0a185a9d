//! The built-in render of a node with `fetch`: requests, redirects and limits. `pure::web` reads what comes back.

use std::io::Read;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use ureq::http::{HeaderMap, HeaderValue, StatusCode};
use url::Url;

use super::http::{self, Deadline, MAX_REPLY_MIB};
use super::{Cause, Fault, Outcome, Render, Stop, pause};
use crate::pure::compile::Fetch;
use crate::pure::id::{Digest, Instant};
use crate::pure::truth::json;
use crate::pure::web::{self, Cookies, Document, Earlier, Kind, Reading};

const MAX_BYTES: u64 = MAX_REPLY_MIB << 20;
const MAX_REDIRECTS: usize = 10;
/// A `Retry-After` up to this is waited out, once. A longer one is left to a later pass.
const MAX_PAUSE: Duration = Duration::from_secs(5);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(7 * Instant::DAY as u64);
/// Published beside the truth, so that any clone can ask whether the source has changed.
const VALIDATORS: &str = "validators.json";

#[derive(Serialize, Deserialize)]
struct Validators {
    /// Covers the contract, the address that answered and the truth. They hold only while none of those changes.
    basis: Digest,
    etag: Option<String>,
    last_modified: Option<String>,
    /// For a truth with `text`, which a page and plain text both give.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    kind: Option<Kind>,
}

struct Reply {
    status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
}

pub(super) fn run(render: &Render, fetch: &Fetch) -> Outcome {
    render.judge_read("fetch", download(render, fetch))
}

/// In a test, the payload of the node's last event stands for the reply.
pub(super) fn from_fixture(render: &Render, fetch: &Fetch) -> Option<Outcome> {
    let bytes = match render.last_payload()? {
        Value::Null => return None,
        Value::String(text) => text.into_bytes(),
        other => json::line(&other),
    };
    let document = Document {
        url: fetch.url.clone(),
        content_type: "; charset=utf-8".to_owned(),
        bytes,
    };
    let read = read(render, fetch, document, None);
    Some(render.judge_read("fetch", read.map(|read| read.truth.into())))
}

/// Messages name only the host, since a redirect's path may hold a token.
fn host(url: &Url) -> String {
    url.origin().ascii_serialization()
}

fn download(render: &Render, fetch: &Fetch) -> Result<Value, Stop> {
    let prior = &json::to_value(&render.order.prior);
    let first = web::address(&fetch.url)
        .ok_or_else(|| Stop::failed("fetch_failed", "`fetch` is no address"))?;
    let own_headers = headers(render, fetch)?;
    let stored = std::fs::read(render.workspace.prior().join(VALIDATORS)).unwrap_or_default();
    let stored: Option<Validators> = serde_json::from_slice(&stored).ok();
    let known_kind = stored.as_ref().and_then(|it| it.kind);
    let may_be_conditional = has_looked_today(render);
    let mut cookies = Cookies::default();
    let mut url = first.clone();
    for _ in 0..=MAX_REDIRECTS {
        let mut sent = if is_same_host(&first, &url) {
            own_headers.clone()
        } else {
            Vec::new()
        };
        add_cookies(&mut sent, cookies.pairs(&url));
        let validators = stored
            .as_ref()
            .filter(|it| may_be_conditional && it.basis == basis(render, &url, prior));
        if let Some(Validators {
            etag,
            last_modified,
            ..
        }) = validators
        {
            sent.extend(
                etag.clone()
                    .map(|value| ("If-None-Match".to_owned(), value)),
            );
            sent.extend(
                last_modified
                    .clone()
                    .map(|value| ("If-Modified-Since".to_owned(), value)),
            );
        }
        let Reply {
            status,
            headers,
            body,
        } = get_patiently(render, &url, &sent)?;
        let header = |name: &str| {
            headers
                .get(name)
                .map(|it| String::from_utf8_lossy(it.as_bytes()).into_owned())
        };
        if let Some(validators) = validators.filter(|_| status == StatusCode::NOT_MODIFIED) {
            keep(render, validators)?;
            return Ok(prior.clone());
        } else if status.is_success() {
            let bytes = unpack(body, header("content-encoding"))?;
            let document = Document {
                url: url.to_string(),
                content_type: header("content-type").unwrap_or_default(),
                bytes,
            };
            let web::Read { truth, kind } = read(render, fetch, document, known_kind)?;
            let truth = Value::from(truth);
            // To begin noting the kind of an unchanged reply would wake whoever reads this node's files.
            let notes_kind =
                truth.get("text").is_some() && (known_kind.is_some() || truth != *prior);
            let basis = basis(render, &url, &truth);
            keep(
                render,
                &Validators {
                    basis,
                    etag: header("etag"),
                    last_modified: header("last-modified"),
                    kind: notes_kind.then_some(kind),
                },
            )?;
            return Ok(truth);
        }
        let Some(location) = header("location").filter(|_| status.is_redirection()) else {
            return Err(refusal(render, &url, status, &headers));
        };
        for cookie in headers.get_all("set-cookie") {
            cookies.set(&url, cookie.to_str().unwrap_or_default());
        }
        let next = url
            .join(&location)
            .ok()
            .and_then(|next| web::address(next.as_str()));
        url = next.ok_or_else(|| {
            Stop::failed(
                "fetch_failed",
                format!("{} redirects to no web address", host(&url)),
            )
        })?;
    }
    Err(Stop::failed(
        "fetch_failed",
        format!("{} redirects more than {MAX_REDIRECTS} times", host(&first)),
    ))
}

/// A server may answer "not modified" wrongly for ever, so the first request of each day is unconditional.
fn has_looked_today(render: &Render) -> bool {
    let day = |instant: Instant| instant.unix().div_euclid(Instant::DAY);
    let description = render.description();
    let last = description["last"]["as_of"].as_str();
    last.and_then(|last| last.parse().ok()).map(day) == Some(day(render.order.now))
}

/// A request has one `Cookie` header, so those of the contract go into it too.
fn add_cookies(headers: &mut Vec<(String, String)>, mut pairs: Vec<String>) {
    let own = headers.extract_if(.., |(name, _)| name.eq_ignore_ascii_case("cookie"));
    pairs.extend(own.map(|(_, value)| value));
    if !pairs.is_empty() {
        headers.push(("Cookie".to_owned(), pairs.join("; ")));
    }
}

/// The same scheme, host and port, or the same host's step from http to https.
fn is_same_host(first: &Url, url: &Url) -> bool {
    let is_upgrade = url.scheme() == "https" && first.port().is_none() && url.port().is_none();
    first.origin() == url.origin() || is_upgrade && first.host() == url.host()
}

/// The contract's headers, without those whose optional variable is not set.
fn headers(render: &Render, fetch: &Fetch) -> Result<Vec<(String, String)>, Stop> {
    let mut headers = Vec::new();
    for (name, value) in &fetch.headers {
        let Some(value) = web::expand(value, |name| {
            render.order.settings.listed_text(render.order.intent, name)
        }) else {
            continue;
        };
        if HeaderValue::from_str(&value).is_err() {
            return Err(Stop::Missing(format!(
                "the header {name} has a line break or a control character"
            )));
        }
        headers.push((name.clone(), value));
    }
    Ok(headers)
}

fn basis(render: &Render, url: &Url, truth: &Value) -> Digest {
    Digest::of(json::line(&(
        render.order.intent.contract_fingerprint,
        url.as_str(),
        json::digest(truth),
    )))
}

fn keep(render: &Render, validators: &Validators) -> Result<(), Stop> {
    if validators.etag.is_none() && validators.last_modified.is_none() && validators.kind.is_none()
    {
        return Ok(());
    }
    render.put_document(VALIDATORS, validators)
}

fn retry_after(render: &Render, status: StatusCode, headers: &HeaderMap) -> Option<Duration> {
    if status.as_u16() < 400 {
        None
    } else {
        http::retry_after(headers, render.order.now.timestamp())
    }
}

fn refusal(render: &Render, url: &Url, status: StatusCode, headers: &HeaderMap) -> Stop {
    let next = match status.as_u16() {
        401 | 403 => "; see whether it needs a `header`",
        404 | 410 => "; see whether the address has changed",
        _ => "",
    };
    let mut fault = Fault::new(
        "fetch_status",
        format!("{} answered {status}{next}", host(url)),
    );
    if let Some(wait) = retry_after(render, status, headers) {
        let seconds = wait.min(MAX_RETRY_AFTER).as_secs().cast_signed();
        fault = fault.because(Cause::RetryAfter(render.order.now.plus(seconds)));
    }
    Stop::Failed(fault)
}

fn get_patiently(render: &Render, url: &Url, headers: &[(String, String)]) -> Result<Reply, Stop> {
    let reply = get(render, url, headers)?;
    match retry_after(render, reply.status, &reply.headers) {
        Some(wait) if wait <= MAX_PAUSE && wait < render.time_left() => {
            pause(wait);
            Deadline::of(render).check()?;
            get(render, url, headers)
        }
        _ => Ok(reply),
    }
}

fn get(render: &Render, url: &Url, headers: &[(String, String)]) -> Result<Reply, Stop> {
    let client = http::client(url.as_str(), render.order.settings);
    let mut request = client
        .map_err(|why| Stop::Missing(why.0))?
        .get(url.as_str());
    if !headers
        .iter()
        .any(|(name, _)| name.eq_ignore_ascii_case("accept-encoding"))
    {
        request = request.header("Accept-Encoding", "gzip");
    }
    for (name, value) in headers {
        request = request.header(name, value);
    }
    let request = request
        .config()
        .timeout_global(Some(render.time_left() + Duration::from_secs(1)))
        .build();
    let reply = http::in_time(
        Deadline::of(render),
        Duration::ZERO,
        move || -> Result<Reply, ureq::Error> {
            let (head, body) = request.call()?.into_parts();
            let mut bytes = Vec::new();
            if head.status.is_success() {
                body.into_reader()
                    .take(MAX_BYTES + 1)
                    .read_to_end(&mut bytes)?;
            }
            Ok(Reply {
                status: head.status,
                headers: head.headers,
                body: bytes,
            })
        },
    )?;
    let reply = reply.unwrap_or(Err(ureq::Error::ConnectionFailed));
    reply.map_err(|error| {
        let is_unknown = error.to_string().contains("UnknownIssuer");
        let next = if is_unknown {
            "; if a private authority signed it, name its file in `SSL_CERT_FILE`"
        } else {
            ""
        };
        Stop::failed(
            "fetch_failed",
            format!("{} cannot be read: {error}{next}", host(url)),
        )
    })
}

/// Undoes gzip, within the limit on size.
fn unpack(mut body: Vec<u8>, encoding: Option<String>) -> Result<Vec<u8>, Stop> {
    let encoding = encoding.unwrap_or_default().to_ascii_lowercase();
    if ["br", "zstd", "deflate"].contains(&encoding.trim()) {
        return Err(Stop::failed(
            "fetch_unreadable",
            format!("the reply is packed with `{encoding}`; only gzip is read"),
        ));
    }
    if body.len() as u64 <= MAX_BYTES && body.starts_with(&[0x1f, 0x8b]) {
        let mut plain = Vec::new();
        let unpacked = flate2::read::MultiGzDecoder::new(&body[..])
            .take(MAX_BYTES + 1)
            .read_to_end(&mut plain);
        unpacked.map_err(|error| {
            Stop::failed(
                "fetch_unreadable",
                format!("the reply's gzip is broken: {error}"),
            )
        })?;
        body = plain;
    }
    if body.len() as u64 > MAX_BYTES {
        return Err(Stop::failed(
            "limit",
            format!("the reply is larger than the limit of {MAX_REPLY_MIB} MiB"),
        ));
    }
    Ok(body)
}

/// The deadline holds for parsing too.
fn read(
    render: &Render,
    fetch: &Fetch,
    document: Document,
    known_kind: Option<Kind>,
) -> Result<web::Read, Stop> {
    let url = fetch.url.clone();
    let facets = &render.order.intent.canonicalizer.facets;
    let mut reading = Reading::default();
    reading.select.clone_from(&fetch.select);
    reading.links_from = web::address(&document.url).filter(|_| fetch.links);
    reading.wants_items = facets.iter().any(|facet| facet.key() == "item");
    let parts = fetch.ignore.iter().try_for_each(|it| reading.ignore(it));
    let patterns = fetch
        .ignore_text
        .iter()
        .try_for_each(|it| reading.ignore_text(it));
    parts
        .and(patterns)
        .map_err(|why| Stop::failed("fetch_select", why.0))?;
    let earlier = Earlier {
        truth: json::to_value(&render.order.prior),
        kind: known_kind,
        is_binding: render.description()["last"]["is_same_contract"] == true,
    };
    match http::in_time(Deadline::of(render), Duration::ZERO, move || {
        web::read(&url, &reading, &document, &earlier)
    })? {
        Some(Ok(read)) => Ok(read),
        Some(Err(error)) => Err(Stop::failed(error.code(), error.to_string())),
        None => Err(Stop::failed(
            "fetch_unreadable",
            "the reply cannot be parsed",
        )),
    }
}
