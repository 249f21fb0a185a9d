//! What requests to a provider and those of `fetch` share: certificates, proxies and the deadline.

mod proxy;

use std::io::IsTerminal;
use std::path::Path;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};

use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::host::settings::Settings;
use crate::pure::text::Objection;
use crate::render::{Render, Stop, interrupted};

pub(super) const MAX_REPLY_MIB: u64 = 16;

/// When a render's time is up.
#[derive(Clone, Copy)]
pub(super) struct Deadline {
    pub started: Instant,
    allowed: Duration,
}

impl Deadline {
    pub fn of(render: &Render) -> Self {
        Self {
            started: render.started,
            allowed: super::deadline(render.order.intent),
        }
    }

    pub fn left(self) -> Duration {
        self.allowed.saturating_sub(self.started.elapsed())
    }

    /// Fails after a Ctrl-C, and once the time is up.
    pub fn check(self) -> Result<(), Stop> {
        if interrupted() {
            Err(Stop::Interrupted)
        } else if self.left().is_zero() {
            Err(self.missed())
        } else {
            Ok(())
        }
    }

    pub fn missed(self) -> Stop {
        let seconds = self.allowed.as_secs();
        let next = "raise `timeout` under `### Runtime` if it needs more";
        Stop::failed(
            "timeout",
            format!("the render took longer than {seconds}s; {next}"),
        )
    }
}

pub(super) fn client(url: &str, settings: &Settings) -> Result<ureq::Agent, Objection> {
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
    let config = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .tls_config(tls.build())
        .proxy(proxy::for_address(&uri, |name| settings.var(name))?)
        .timeout_connect(Some(Duration::from_secs(15)))
        .user_agent(concat!("git-prose/", env!("CARGO_PKG_VERSION")));
    Ok(config.build().into())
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

/// How long a reply that is paid for is awaited after a Ctrl-C. A person can press it again, but CI soon kills a job.
pub fn grace() -> Duration {
    Duration::from_secs(if std::io::stderr().is_terminal() {
        30
    } else {
        5
    })
}

/// Does the work on a thread that is left behind at the deadline, or `grace` after a Ctrl-C. None if the thread died.
pub(super) fn in_time<T: Send + 'static>(
    deadline: Deadline,
    grace: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<Option<T>, Stop> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || drop(sender.send(work())));
    let mut interrupted_at = None;
    loop {
        match receiver.recv_timeout(Duration::from_millis(50)) {
            Ok(result) => return Ok(Some(result)),
            Err(mpsc::RecvTimeoutError::Timeout) => match deadline.check() {
                Err(Stop::Interrupted)
                    if interrupted_at.get_or_insert_with(Instant::now).elapsed() < grace => {}
                other => other?,
            },
            Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(None),
        }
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
