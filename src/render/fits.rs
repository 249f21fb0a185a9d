//! How much text a job's model can answer in one reply, as far as a pass has seen.

use foldhash::HashMap;
use parking_lot::Mutex;

/// A smaller request that is cut off shows a model that rambles, and no limit that other pages should heed.
const MIN_BYTES: usize = 1500;

/// By the contract's path, since one language takes more tokens than another.
#[derive(Default)]
pub(super) struct Fits(Mutex<HashMap<String, Fit>>);

#[derive(Default)]
struct Fit {
    /// The most that was answered whole.
    answered: usize,
    limit: Option<usize>,
}

impl Fits {
    /// In bytes of blocks. It is set once a reply has been cut off.
    pub fn limit(&self, job: &str) -> Option<usize> {
        self.0.lock().get(job)?.limit
    }

    pub fn note_answered(&self, job: &str, bytes: usize) {
        let mut all = self.0.lock();
        let fit = all.entry(job.to_owned()).or_default();
        fit.answered = fit.answered.max(bytes);
    }

    pub fn note_cut_off(&self, job: &str, bytes: usize) {
        let mut all = self.0.lock();
        let fit = all.entry(job.to_owned()).or_default();
        let limit = (bytes / 2).max(fit.answered).max(MIN_BYTES);
        if limit < bytes {
            fit.limit = Some(fit.limit.map_or(limit, |known| known.min(limit)));
        }
    }
}
