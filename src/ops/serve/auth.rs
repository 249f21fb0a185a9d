//! Whether a request may deliver an event: by its signature, or with no secret, by where it came from.

use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::HeaderMap;
use ring::hmac;

use super::body::header;
use crate::pure::id::Instant;

/// Standard Webhooks signs a time, so that a captured request is soon worthless.
const TOLERANCE_SECONDS: u64 = 5 * 60;

pub struct Secret {
    as_given: hmac::Key,
    /// Standard Webhooks writes its secrets in base64, after `whsec_`.
    decoded: Option<hmac::Key>,
}

impl Secret {
    pub fn new(text: &str) -> Self {
        let key = |bytes: &[u8]| hmac::Key::new(hmac::HMAC_SHA256, bytes);
        Self {
            as_given: key(text.as_bytes()),
            decoded: STANDARD
                .decode(text.trim_start_matches("whsec_"))
                .ok()
                .filter(|bytes| !bytes.is_empty())
                .map(|bytes| key(&bytes)),
        }
    }

    pub(super) fn is_claimed(headers: &HeaderMap) -> bool {
        ["x-hub-signature-256", "webhook-signature"]
            .iter()
            .any(|name| headers.contains_key(*name))
    }

    /// `now` may be fixed by a setting, while a sender goes by the real clock.
    pub(super) fn has_signed(
        &self,
        headers: &HeaderMap,
        body: &[u8],
        now: Option<Instant>,
    ) -> bool {
        let of_hub = || {
            let hex = header(headers, "x-hub-signature-256")?.strip_prefix("sha256=")?;
            let tag: Option<Vec<_>> = (0..hex.len())
                .step_by(2)
                .map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok())
                .collect();
            hmac::verify(&self.as_given, body, &tag?).ok()
        };
        let standard = || {
            let id = header(headers, "webhook-id")?;
            let time = header(headers, "webhook-timestamp")?;
            let sent: i64 = time.parse().ok()?;
            now.into_iter()
                .chain([jiff::Timestamp::now().into()])
                .find(|now| now.unix().abs_diff(sent) <= TOLERANCE_SECONDS)?;
            let message = [id.as_bytes(), b".", time.as_bytes(), b".", body].concat();
            let mut tags = header(headers, "webhook-signature")?
                .split(' ')
                .take(8)
                .filter_map(|entry| STANDARD.decode(entry.strip_prefix("v1,")?).ok());
            tags.any(|tag| {
                self.decoded
                    .iter()
                    .chain([&self.as_given])
                    .any(|key| hmac::verify(key, &message, &tag).is_ok())
            })
            .then_some(())
        };
        of_hub().or_else(standard).is_some()
    }
}

/// A browser names its page in `Origin`, and under DNS rebinding its site in `Host`. Older ones left
/// `Origin` off a form, so the types that a page can send without asking first are refused too.
pub(super) fn may_be_from_a_page(headers: &HeaderMap) -> bool {
    let is_loopback = |host: &str| {
        let name = host
            .rsplit_once(':')
            .filter(|(_, port)| !port.contains(']'))
            .map_or(host, |(name, _)| name);
        name.eq_ignore_ascii_case("localhost")
            || name
                .trim_matches(['[', ']'])
                .parse::<IpAddr>()
                .is_ok_and(|address| address.is_loopback())
    };
    ["origin", "sec-fetch-site"]
        .iter()
        .any(|name| headers.contains_key(*name))
        || (headers.contains_key("host") && !header(headers, "host").is_some_and(is_loopback))
        || matches!(
            &*super::body::media_type(headers),
            "" | "text/plain" | "application/x-www-form-urlencoded" | "multipart/form-data"
        )
}
