//! `runs/<id>/`: the envelope that each `run` leaves, laid out as OpenProse has it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::scratch_files::{MAX_RUNS, RUN, write};
use super::{Result, ScratchFiles};
use crate::host::git::Error;
use crate::pure::id::Instant;
use crate::pure::ledger::Traced;
use crate::pure::ledger::{Reason, Tokens};
use crate::pure::text::one_line;
use crate::pure::truth::{Truth, json};

/// A pass may render a whole family, so more of its transcripts are kept than of other runs.
const MAX_RENDERS: usize = 1000;
const RECORD: &str = "receipts/run.json";

#[derive(Serialize, Deserialize)]
pub struct Run {
    pub subject: String,
    /// `function`, `node`, `render` for a pass's, or `draft` for what `write` could not mend.
    pub kind: String,
    pub as_of: Instant,
    /// `rendered`, `failed` or `deferred`.
    pub outcome: String,
    pub arguments: Truth,
    pub result: Value,
    pub reason: Option<Reason>,
    pub calls: Vec<Traced>,
    pub tokens: Tokens,
}

impl Run {
    /// The kind of an agent's render in a pass. Its result is in the state, and not here.
    pub const RENDER: &'static str = "render";
    pub const TRANSCRIPT: &'static str = "transcript.txt";

    pub fn new(
        subject: &str,
        kind: &str,
        as_of: Instant,
        result: std::result::Result<Value, Reason>,
        tokens: Tokens,
    ) -> Self {
        let outcome = if result.is_ok() { "rendered" } else { "failed" }.to_owned();
        let reason = result.as_ref().err().cloned();
        Self {
            subject: subject.to_owned(),
            kind: kind.to_owned(),
            as_of,
            outcome,
            arguments: Truth::new(),
            result: result.unwrap_or_default(),
            reason,
            calls: Vec::new(),
            tokens,
        }
    }

    /// `vm.log.md`.
    pub fn log(&self) -> String {
        let tokens = |tokens: Tokens| {
            if tokens.fresh + tokens.reused == 0 {
                String::new()
            } else {
                format!(" ({tokens})")
            }
        };
        let calls = self.calls.iter().zip(1..).map(|(it, number)| {
            format!(
                "{number}. {} {}{}\n",
                one_line(&it.call),
                json::to_value(&it.outcome).as_str().unwrap_or_default(),
                tokens(it.tokens)
            )
        });
        let why = self
            .reason
            .as_ref()
            .map(|reason| format!(": {}: {}", reason.to, reason.message))
            .unwrap_or_default();
        format!(
            "# {} {} at {}\n\n{}\n{}{}{}\n",
            self.kind,
            one_line(&self.subject),
            self.as_of,
            calls.collect::<String>(),
            self.outcome,
            tokens(self.tokens),
            one_line(&why)
        )
        .replace("\n\n\n", "\n\n")
    }
}

impl ScratchFiles<'_> {
    /// `files` go by their paths in the envelope. Returns its id. Only the latest envelopes are kept.
    pub fn write_envelope(&self, run: &Run, files: Vec<(String, Vec<u8>)>) -> Result<String> {
        let id = self.add_envelope(run, files)?;
        self.prune_envelopes();
        Ok(id)
    }

    /// The same for one of many, after which the caller prunes.
    pub fn add_envelope(&self, run: &Run, files: Vec<(String, Vec<u8>)>) -> Result<String> {
        self.ignore(&self.root.dir, &[RUN])?;
        let runs = self.dir.join("runs");
        let older = self.envelope_ids();
        let time = run.as_of.timestamp().strftime("%Y%m%d-%H%M%S").to_string();
        let last = older
            .iter()
            .rev()
            .find_map(|id| u32::from_str_radix(id.strip_prefix(&time)?.get(1..)?, 16).ok());
        std::fs::create_dir_all(&runs).map_err(Error::io(&runs))?;
        let mut ids = (last.unwrap_or(0) + 1..1 << 24).map(|serial| format!("{time}-{serial:06x}"));
        let is_taken = |made: std::io::Result<()>| {
            made.is_err_and(|error| error.kind() == std::io::ErrorKind::AlreadyExists)
        };
        let id = ids
            .find(|id| !is_taken(std::fs::create_dir(runs.join(id))))
            .unwrap_or_default();
        let dir = runs.join(&id);
        for inner in ["sources", "workspace", "world-model", "receipts", "agents"] {
            std::fs::create_dir_all(dir.join(inner)).map_err(Error::io(&dir))?;
        }
        let is_render = run.kind == Run::RENDER;
        let truth = (run.reason.is_none() && !is_render).then(|| {
            (
                "world-model/truth.json".to_owned(),
                json::pretty(&run.result),
            )
        });
        let own = [
            ("workspace/args.json", json::pretty(&run.arguments)),
            ("vm.log.md", run.log().into()),
            (RECORD, json::pretty(run)),
        ];
        for (path, bytes) in files
            .into_iter()
            .chain(truth)
            .chain(own.map(|(path, bytes)| (path.to_owned(), bytes)))
        {
            if path.split('/').all(crate::pure::name::is_portable_name) {
                write(&dir.join(path), &bytes)?;
            }
        }
        Ok(id)
    }

    pub fn prune_envelopes(&self) {
        let (renders, others): (Vec<_>, Vec<_>) = self
            .envelopes()
            .into_iter()
            .partition(|(_, run)| run.kind == Run::RENDER);
        let old_renders = renders.iter().rev().skip(MAX_RENDERS);
        for (id, _) in old_renders.chain(others.iter().rev().skip(MAX_RUNS)) {
            // One that stays is tried again next time.
            let _ = std::fs::remove_dir_all(self.run_dir(id));
        }
    }

    /// With their ids, oldest first.
    pub fn envelopes(&self) -> Vec<(String, Run)> {
        let with_run = |id: String| read(&self.run_dir(&id)).map(|run| (id, run));
        self.envelope_ids()
            .into_iter()
            .filter_map(with_run)
            .collect()
    }

    fn envelope_ids(&self) -> Vec<String> {
        let entries = self
            .dir
            .join("runs")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let mut ids = Vec::from_iter(names.filter(|id| id.len() == 22));
        ids.sort();
        ids
    }

    pub fn run_dir(&self, id: &str) -> PathBuf {
        self.dir.join("runs").join(id)
    }

    pub fn transcript(&self, id: &str) -> Option<String> {
        let bytes = std::fs::read(self.run_dir(id).join(Run::TRANSCRIPT)).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}

fn read(dir: &Path) -> Option<Run> {
    serde_json::from_slice(&std::fs::read(dir.join(RECORD)).ok()?).ok()
}
