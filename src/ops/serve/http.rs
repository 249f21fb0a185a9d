//! The HTTP side of `serve`. It takes deliveries, and tells nothing of the state.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::Full;
use hyper::body::{Body, Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::{Method, Request, Response, StatusCode, header};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::body::{PATIENCE, Refusal};
use super::{Handle, Parcel, Secret, auth, body};
use crate::pure::id::{Instant, NodeName};
use crate::pure::ledger::MAX_ID_BYTES;
use crate::render;

/// Well under the usual limit on open files, which git needs too.
const MAX_CONNECTIONS: usize = 512;
const MAX_BYTES_IN_FLIGHT: usize = 32 << 20;
/// This ends a client that sends requests and never reads the answers.
const MAX_CONNECTION_AGE: Duration = Duration::from_secs(10 * 60);
const ID_HEADERS: [&str; 3] = ["webhook-id", "x-github-delivery", "idempotency-key"];

struct Server {
    handle: Handle,
    secret: Option<Secret>,
    now: Option<Instant>,
    room: Semaphore,
}

/// Serves until the process is told to end. `ready` is called once the routes are known.
pub fn listen(
    listener: std::net::TcpListener,
    handle: Handle,
    secret: Option<Secret>,
    now: Option<Instant>,
    ready: impl FnOnce(Vec<String>),
) -> std::io::Result<()> {
    listener.set_nonblocking(true)?;
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(async {
            handle.refresh().await;
            ready(handle.look(|routes| routes.keys().cloned().collect()));
            let listener = tokio::net::TcpListener::from_std(listener)?;
            let graceful = GracefulShutdown::new();
            let server = Arc::new(Server {
                handle,
                secret,
                now,
                room: Semaphore::new(MAX_BYTES_IN_FLIGHT),
            });
            let mut options = http1::Builder::new();
            options
                .timer(TokioTimer::new())
                .header_read_timeout(PATIENCE)
                .max_buf_size(64 << 10)
                .half_close(true);
            while !render::interrupted() {
                let accepted = if graceful.count() < MAX_CONNECTIONS {
                    timeout(Duration::from_millis(500), listener.accept()).await
                } else {
                    Ok(Err(std::io::ErrorKind::WouldBlock.into()))
                };
                match accepted {
                    Ok(Ok((stream, _))) => {
                        let (server, _) = (server.clone(), stream.set_nodelay(true));
                        let service = hyper::service::service_fn(move |request| {
                            server.clone().answer(request)
                        });
                        tokio::spawn(timeout(
                            MAX_CONNECTION_AGE,
                            graceful.watch(options.serve_connection(TokioIo::new(stream), service)),
                        ));
                    }
                    Ok(Err(_)) => tokio::time::sleep(Duration::from_millis(20)).await,
                    Err(_) => {}
                }
            }
            drop(listener);
            let _ = timeout(Duration::from_secs(2), graceful.shutdown()).await;
            Ok(())
        })
}

impl Server {
    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<Full<Bytes>>, Infallible> {
        let is_probe = request.uri().path() == "/healthz"
            && [Method::GET, Method::HEAD].contains(request.method());
        let answer = if is_probe {
            Ok((StatusCode::OK, json!({ "ok": true })))
        } else {
            self.deliver(request)
                .await
                .map(|said| (StatusCode::ACCEPTED, said))
        };
        let (status, said) =
            answer.unwrap_or_else(|Refusal(status, why)| (status, json!({ "error": why })));
        let mut response = Response::new(Full::from(crate::pure::truth::json::line(&said)));
        *response.status_mut() = status;
        response.headers_mut().insert(
            header::CONTENT_TYPE,
            header::HeaderValue::from_static("application/json"),
        );
        Ok(response)
    }

    async fn route(&self, method: &Method, path: &str) -> Result<Vec<NodeName>, Refusal> {
        let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
        let find = || {
            self.handle
                .look(|routes| routes.get(&format!("{method} {path}")).cloned())
        };
        // Its contract may have been committed a moment ago.
        if find().is_none() {
            self.handle.refresh().await;
        }
        find().ok_or_else(|| {
            match self.handle.look(|routes| {
                routes
                    .keys()
                    .filter_map(|route| route.split_once(' '))
                    .find(|(_, known)| *known == path)
                    .map(|(method, _)| method.to_owned())
            }) {
                Some(method) => Refusal::new(
                    StatusCode::METHOD_NOT_ALLOWED,
                    format!("this route takes {method}"),
                ),
                None => Refusal::new(StatusCode::NOT_FOUND, "no gateway has this route"),
            }
        })
    }

    async fn deliver(&self, request: Request<Incoming>) -> Result<Value, Refusal> {
        let (head, incoming) = request.into_parts();
        let nodes = self.route(&head.method, head.uri.path()).await?;
        let headers = &head.headers;
        body::check_size(incoming.size_hint().lower())?;
        let unsigned = || {
            Refusal::new(
                StatusCode::UNAUTHORIZED,
                "the body needs a good X-Hub-Signature-256 or Standard Webhooks signature",
            )
        };
        match &self.secret {
            Some(_) if !Secret::is_claimed(headers) => return Err(unsigned()),
            None if auth::may_be_from_a_page(headers) => {
                return Err(Refusal::new(
                    StatusCode::FORBIDDEN,
                    "a web page could have sent this; send `Content-Type: application/json` to a loopback name with no `Origin`, or set OPENPROSE_WEBHOOK_SECRET",
                ));
            }
            _ => {}
        }
        let (bytes, _room) = body::read(incoming, &self.room).await?;
        if self
            .secret
            .as_ref()
            .is_some_and(|secret| !secret.has_signed(headers, &bytes, self.now))
        {
            return Err(unsigned());
        }
        let mut id = None;
        if let Some(name) = ID_HEADERS.iter().find(|name| headers.contains_key(**name)) {
            id = body::header(headers, name).filter(|id| (1..=MAX_ID_BYTES).contains(&id.len()));
            if id.is_none() {
                let why = format!("a delivery's id is 1 to {MAX_ID_BYTES} bytes of ASCII");
                return Err(Refusal::new(StatusCode::BAD_REQUEST, why));
            }
        }
        let parcel = Parcel {
            nodes,
            id: id.map(Into::into),
            payload: body::payload(headers, &bytes)?,
            bytes: bytes.len(),
        };
        drop(bytes);
        // Why it could not be stored is for the log, since it may name paths.
        let stored = self.handle.deliver(parcel).await.ok().and_then(Result::ok);
        let (id, is_new) = stored.ok_or_else(|| {
            Refusal::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "the event could not be stored; try again",
            )
        })?;
        Ok(json!({ "id": id, "duplicate": !is_new }))
    }
}
