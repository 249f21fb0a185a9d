//! One HTTP request to a provider.

use std::time::Duration;

use super::provider::Provider;
use crate::render::Stop;
pub(super) use crate::render::http::{Deadline, MAX_REPLY_MIB, client, grace, seconds};
use crate::render::http::{in_time, retry_after};

pub(super) struct Response {
    pub status: u16,
    pub retry_after: Option<Duration>,
    pub body: Result<Vec<u8>, ureq::Error>,
}

/// The deadline is the outer error, and so is a Ctrl-C if no reply comes within `grace` of it.
pub(super) fn post(
    client: &ureq::Agent,
    provider: &Provider,
    deadline: Deadline,
    grace: Duration,
    body: String,
) -> Result<Result<Response, ureq::Error>, Stop> {
    let mut request = client.post(&provider.url).content_type("application/json");
    for (name, value) in &provider.headers {
        request = request.header(*name, value);
    }
    let request = request
        .config()
        .timeout_global(Some(deadline.left() + Duration::from_secs(1)))
        .build();
    let response = in_time(deadline, grace, move || {
        request.send(body).map(|mut response| Response {
            status: response.status().as_u16(),
            retry_after: wait_asked_for(response.headers()),
            body: response
                .body_mut()
                .with_config()
                .limit(MAX_REPLY_MIB << 20)
                .read_to_vec(),
        })
    })?;
    Ok(response.unwrap_or(Err(ureq::Error::ConnectionFailed)))
}

/// OpenAI and Azure give it in milliseconds too, and both SDKs read that first.
fn wait_asked_for(headers: &ureq::http::HeaderMap) -> Option<Duration> {
    let exact = || Some(seconds(headers.get("retry-after-ms")?.to_str().ok()?)? / 1000);
    exact().or_else(|| retry_after(headers, jiff::Timestamp::now()))
}
