//! One HTTP request to a provider.

use std::time::Duration;

use super::provider::Provider;
pub(super) use crate::render::http::{MAX_REPLY_MIB, client, may_go_on, seconds};
use crate::render::http::{in_time, retry_after};
use crate::render::{Render, Stop};

pub(super) struct Response {
    pub status: u16,
    pub retry_after: Option<Duration>,
    pub body: Result<Vec<u8>, ureq::Error>,
}

/// The deadline and a Ctrl-C are the outer error.
pub(super) fn post(
    client: &ureq::Agent,
    provider: &Provider,
    render: &Render,
    body: String,
) -> Result<Result<Response, ureq::Error>, Stop> {
    let mut request = client.post(&provider.url).content_type("application/json");
    for (name, value) in &provider.headers {
        request = request.header(*name, value);
    }
    let request = request
        .config()
        .timeout_global(Some(render.time_left() + Duration::from_secs(1)))
        .build();
    let response = in_time(render, move || {
        request.send(body).map(|mut response| Response {
            status: response.status().as_u16(),
            retry_after: retry_after(response.headers(), jiff::Timestamp::now()),
            body: response
                .body_mut()
                .with_config()
                .limit(MAX_REPLY_MIB << 20)
                .read_to_vec(),
        })
    })?;
    Ok(response.unwrap_or(Err(ureq::Error::ConnectionFailed)))
}
