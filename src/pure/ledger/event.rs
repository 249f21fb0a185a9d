//! An event, exactly as it is committed.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::BadLine;
use crate::pure::id::{Digest, EventId, Instant};
use crate::pure::truth::json;

pub const MAX_EVENT_BYTES: usize = 8 << 20;
pub const MAX_ID_BYTES: usize = 256;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub id: EventId,
    pub received_at: Instant,
    /// Left unparsed, since most readers want only the id.
    pub payload: Box<RawValue>,
}

impl Event {
    /// Without an id of its own, it is named by its place in the log, its time and its payload.
    pub fn new(
        id: Option<EventId>,
        previous: Option<&EventId>,
        received_at: Instant,
        payload: &Value,
    ) -> Self {
        let derived = || {
            json::digest(&serde_json::json!([previous, received_at, payload]))
                .to_string()
                .into()
        };
        let payload = serde_json::value::to_raw_value(payload).expect("a value is JSON");
        Self {
            id: id.unwrap_or_else(derived),
            received_at,
            payload,
        }
    }

    pub fn parse(line: &[u8]) -> Result<Self, BadLine> {
        serde_json::from_slice(line).map_err(|error| BadLine::of(line, &error))
    }

    pub fn carries(&self, payload: &Value) -> bool {
        serde_json::from_str(self.payload.get())
            .is_ok_and(|own| json::canonical(&own) == json::canonical(payload))
    }

    /// The token of `@events` while these are pending.
    pub fn token(pending: &[EventId]) -> Digest {
        json::digest(&json::to_value(&pending))
    }
}
