//! What the requests of one pass have learnt about their provider.

use parking_lot::Mutex;

/// After this many requests in a row without a reply, each of which may be billed, a pass sends no more.
const MAX_LOST: usize = 4;

#[derive(Default)]
pub struct Traffic(Mutex<State>);

#[derive(Default)]
struct State {
    under_way: usize,
    /// How many requests may be under way, once the provider has said that there were too many.
    width: Option<f64>,
    lost_in_a_row: usize,
    needs_long_replies: bool,
}

/// A place among the requests that are under way.
pub(super) struct Lane<'a> {
    traffic: &'a Traffic,
    had_company: bool,
}

impl Traffic {
    /// `None` while as many requests are under way as the provider takes.
    pub(super) fn enter(&self) -> Option<Lane<'_>> {
        let mut state = self.0.lock();
        if state
            .width
            .is_some_and(|width| state.under_way >= width as usize)
        {
            return None;
        }
        state.under_way += 1;
        Some(Lane {
            traffic: self,
            had_company: state.under_way > 1,
        })
    }

    pub(super) fn loses_requests(&self) -> bool {
        self.0.lock().lost_in_a_row >= MAX_LOST
    }

    /// Whether the model has written more about some blocks than was reserved for them, as one that thinks at length does.
    pub(super) fn needs_long_replies(&self) -> bool {
        self.0.lock().needs_long_replies
    }

    pub(super) fn note_long_reply(&self) {
        self.0.lock().needs_long_replies = true;
    }
}

impl Lane<'_> {
    /// The width grows by one each time that as many requests have been answered.
    pub fn answered(&self) {
        let mut state = self.traffic.0.lock();
        state.lost_in_a_row = 0;
        state.width = state.width.map(|width| width + 1.0 / width);
    }

    pub fn lost(&self) {
        self.traffic.0.lock().lost_in_a_row += 1;
    }

    /// Halves the width after a 429. True if the pass's other requests may have been the cause.
    pub fn narrow(&self) -> bool {
        let mut state = self.traffic.0.lock();
        state.width = Some((state.under_way as f64 / 2.0).max(1.0));
        self.had_company || state.under_way > 1
    }
}

impl Drop for Lane<'_> {
    fn drop(&mut self) {
        self.traffic.0.lock().under_way -= 1;
    }
}
