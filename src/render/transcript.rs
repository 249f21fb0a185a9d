//! What agents were told and what they said, gathered by node until whoever ordered the render takes it.

use foldhash::HashMap;
use parking_lot::Mutex;

use super::{Attempt, Render};
use crate::pure::id::NodeName;

/// Of a longer transcript, the start and the end are kept.
const MAX_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Transcripts(Mutex<HashMap<NodeName, Vec<u8>>>);

impl Transcripts {
    /// Empty if no agent worked for the node.
    pub fn take(&self, node: &NodeName) -> Vec<u8> {
        self.0.lock().remove(node).unwrap_or_default()
    }

    fn add(&self, node: &NodeName, part: &[u8]) {
        let mut all = self.0.lock();
        let text = all.entry(node.clone()).or_default();
        text.extend(part);
        if text.len() > MAX_BYTES {
            text.splice(
                MAX_BYTES / 2..text.len() - MAX_BYTES / 2,
                *b"\n[left out]\n",
            );
        }
    }
}

impl Render<'_> {
    /// Adds one try of the agent to the transcript.
    pub(super) fn transcribe_try(&self, which: &str, prompt: &str, attempt: &Attempt) {
        if attempt.transcript.is_empty() {
            let printed = [
                prompt.as_bytes(),
                b"\n--- it printed\n",
                &attempt.stdout,
                &attempt.stderr,
            ]
            .concat();
            self.transcribe(which, &printed);
        } else {
            self.transcribe(which, &attempt.transcript);
        }
    }

    pub(super) fn transcribe(&self, title: &str, text: &[u8]) {
        let Render {
            workspace,
            order,
            environment,
            ..
        } = self;
        let heading = format!("=== {}: {title}\n", order.node);
        let part = environment
            .secrets
            .redact(&[heading.as_bytes(), text.trim_ascii_end(), b"\n\n"].concat());
        workspace
            .scratch
            .transcripts
            .add(workspace.caller.as_ref().unwrap_or(order.node), &part);
    }
}
