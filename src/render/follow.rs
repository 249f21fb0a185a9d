//! The built-in render of a node with `follow`: puts a truth from another repository through the gate.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Order, Outcome, Render, Stop, Workspace};

/// Published beside the truth.
const CITATION: &str = "followed.json";
const MAX_CLONE_BYTES: u64 = 1 << 30;

pub struct Followed {
    pub truth: Value,
    /// Names the receipt that the truth came with.
    pub citation: Value,
}

pub struct Unfollowed {
    pub code: &'static str,
    pub message: String,
}

/// `read` is given a directory for its clone, and must end once it is interrupted. In a test, the payload of the last
/// event stands for what it would find.
pub fn follow(
    workspace: &Workspace,
    order: &Order,
    source: &str,
    read: impl FnOnce(&Path) -> Result<Followed, Unfollowed>,
) -> Outcome {
    let render = match Render::new(workspace, order) {
        Ok(render) => render,
        Err(why) => return Outcome::Deferred(why.0),
    };
    let found = if order.settings.tape.is_none() {
        match bounded(&workspace.temp(), super::deadline(order.intent), read) {
            Err(_) if super::interrupted() => return Outcome::Interrupted,
            found => found,
        }
    } else {
        match render.last_payload() {
            Some(truth) if truth.is_object() => Ok(Followed {
                truth,
                citation: Value::Null,
            }),
            _ => {
                return Outcome::Deferred(
                    "a test follows nothing; give this gateway's truth as a fixture".to_owned(),
                );
            }
        }
    };
    let truth = match found {
        Ok(Followed { truth, citation }) => {
            render.put_document(CITATION, &citation).map(|()| truth)
        }
        Err(Unfollowed { code, message }) => {
            Err(Stop::failed(code, format!("{source}: {message}")))
        }
    };
    render.judge_read("follow", truth)
}

/// Interrupts `read` once it has taken too long, or has put too much into `dir`.
fn bounded<T>(
    dir: &Path,
    time: Duration,
    read: impl FnOnce(&Path) -> Result<T, Unfollowed>,
) -> Result<T, Unfollowed> {
    let stop = Arc::<AtomicBool>::default();
    let started = Instant::now();
    let excess = || {
        let files = walkdir::WalkDir::new(dir).into_iter().flatten();
        if files
            .filter_map(|file| Some(file.metadata().ok()?.len()))
            .sum::<u64>()
            > MAX_CLONE_BYTES
        {
            return Some(Unfollowed {
                code: "limit",
                message: "its tip is past the limit of 1 GiB".to_owned(),
            });
        }
        let message = format!(
            "it took longer than {}s; raise `timeout` under `### Runtime`",
            time.as_secs()
        );
        (started.elapsed() > time).then_some(Unfollowed {
            code: "timeout",
            message,
        })
    };
    let (running, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let stop = &stop;
        let excess = &excess;
        let watch = scope.spawn(move || {
            let wait = || {
                ended.recv_timeout(Duration::from_millis(50))
                    == Err(mpsc::RecvTimeoutError::Timeout)
            };
            let found = std::iter::repeat_with(wait)
                .take_while(|is_running| *is_running)
                .find_map(|_| excess());
            stop.store(true, Ordering::Relaxed);
            found
        });
        let found = super::until(stop.clone(), || read(dir));
        drop(running);
        found.map_err(|failure| watch.join().ok().flatten().unwrap_or(failure))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clone_that_grows_too_large_is_stopped() {
        let dir = tempfile::tempdir().unwrap();
        let found = bounded(dir.path(), Duration::from_secs(60), |dir| {
            std::fs::File::create(dir.join("pack"))
                .unwrap()
                .set_len(MAX_CLONE_BYTES + 1)
                .unwrap();
            assert!(!crate::render::pause(Duration::from_secs(30)));
            Err::<(), _>(Unfollowed {
                code: "follow_failed",
                message: String::new(),
            })
        });
        assert_eq!(found.err().map(|why| why.code), Some("limit"));
    }
}
