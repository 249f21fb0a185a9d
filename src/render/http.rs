//! What requests to a provider and those of `fetch` share: certificates, proxies and the deadline.

use std::path::Path;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::host::settings::Settings;
use crate::render::process::End;
use crate::render::{Render, Stop, interrupted};

pub(super) const MAX_REPLY_MIB: u64 = 16;

pub(super) fn client(url: &str, settings: &Settings) -> ureq::Agent {
    let uri = url.parse::<ureq::http::Uri>().unwrap_or_default();
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds with a C compiler alone"
    )]
    let mut tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    if uri.scheme_str() == Some("https") {
        static ROOTS: OnceLock<RootCerts> = OnceLock::new();
        tls = tls.root_certs(ROOTS.get_or_init(|| roots(settings)).clone());
    }
    let is_local = matches!(uri.host(), Some("localhost" | "127.0.0.1" | "[::1]"));
    let config = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .tls_config(tls.build())
        .proxy(if is_local {
            None
        } else {
            ureq::Proxy::try_from_env()
        })
        .timeout_connect(Some(Duration::from_secs(15)))
        .user_agent(concat!("git-prose/", env!("CARGO_PKG_VERSION")));
    config.build().into()
}

/// The certificates that the variables name, or else the system's. A system that has none gets Mozilla's.
fn roots(settings: &Settings) -> RootCerts {
    let file = settings.var("SSL_CERT_FILE");
    let dirs = settings.var("SSL_CERT_DIR");
    let mut found = Vec::new();
    if file.is_none() && dirs.is_none() {
        found = rustls_native_certs::load_native_certs().certs;
    }
    if let Some(file) = &file {
        found.extend(rustls_native_certs::load_certs_from_paths(Some(Path::new(file)), None).certs);
    }
    for dir in dirs.iter().flat_map(std::env::split_paths) {
        found.extend(rustls_native_certs::load_certs_from_paths(None, Some(&dir)).certs);
    }
    if found.is_empty() {
        return RootCerts::WebPki;
    }
    found
        .iter()
        .map(|der| Certificate::from_der(der).to_owned())
        .into()
}

/// Does the work on a thread that is left behind at the deadline or at a Ctrl-C. None if the thread died.
pub(super) fn in_time<T: Send + 'static>(
    render: &Render,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<Option<T>, Stop> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || drop(sender.send(work())));
    loop {
        match receiver.recv_timeout(Duration::from_millis(50)) {
            Ok(result) => return Ok(Some(result)),
            Err(mpsc::RecvTimeoutError::Timeout) => may_go_on(render)?,
            Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(None),
        }
    }
}

/// Fails after a Ctrl-C, and at the deadline.
pub(super) fn may_go_on(render: &Render) -> Result<(), Stop> {
    if interrupted() {
        Err(Stop::Interrupted)
    } else if render.time_left().is_zero() {
        render.stop_for(&End::TimedOut).map_or(Ok(()), Err)
    } else {
        Ok(())
    }
}

/// Seconds, or a date.
pub(super) fn retry_after(
    headers: &ureq::http::HeaderMap,
    now: jiff::Timestamp,
) -> Option<Duration> {
    let value = headers.get("retry-after")?.to_str().ok()?;
    let date = || {
        let at = jiff::fmt::rfc2822::DateTimeParser::new()
            .parse_timestamp(value)
            .ok()?;
        Some(Duration::try_from(now.duration_until(at)).unwrap_or_default())
    };
    seconds(value).or_else(date)
}

pub(super) fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}
