//! `kind: test` contracts: steps played in a scratch state, expectations, and snapshots.

mod case;
mod expect;
mod function;
mod snapshot;
mod stage;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use case::Case;
use serde::Serialize;
use serde_json::{Value, json};

use self::expect::Ending;
use self::snapshot::Snapshot;
use self::stage::{Action, Stage};
use crate::graph::{self, Graph};
use crate::host::git::Oid;
use crate::host::tape::Tape;
use crate::local::{Context, DailySpend};
use crate::ops::run::{self, Subject};
use crate::pass::{Error, Outcome, Result, Row};
use crate::pure::compile::{Code, Diagnostic};
use crate::pure::text;
use crate::pure::truth::json;
use crate::store;

const SNAPSHOTS: &str = "snapshots";

pub struct Suite<'a> {
    context: &'a Context,
    graph: Arc<Graph>,
    /// The work tree, as far as the contracts read it.
    tree: Oid,
    /// The root on disk.
    dir: PathBuf,
    pub update: bool,
}

#[derive(Default, Serialize)]
pub struct Tested {
    pub test: String,
    pub path: String,
    pub failures: Vec<Finding>,
    pub unchecked: Vec<Finding>,
    pub updated: bool,
    /// Faults in the test itself, which are also among the failures.
    #[serde(skip)]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Serialize)]
pub struct Finding {
    /// Relative to the root.
    pub path: String,
    pub line: usize,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

impl Finding {
    fn at(path: &str, line: usize, message: String) -> Self {
        Self {
            path: path.to_owned(),
            line,
            message,
            diff: None,
        }
    }
}

impl Tested {
    pub fn outcome(&self) -> &'static str {
        match self {
            _ if !self.failures.is_empty() => "failed",
            _ if !self.unchecked.is_empty() => "unchecked",
            _ => "passed",
        }
    }
}

impl<'a> Suite<'a> {
    pub fn new(context: &'a Context, update: bool) -> Result<Self> {
        let dir = context.root.on_disk(&context.repo).ok_or_else(|| {
            Error::Refused("tests run from a work tree; use a checkout".to_owned())
        })?;
        let (graph, tree) = graph::work_tree(context, &context.snapshot()?)?;
        Ok(Self {
            context,
            graph: Arc::new(graph),
            tree,
            dir,
            update,
        })
    }

    /// The tests among the contracts and under `tests/`, or else those at or under `place`.
    pub fn cases(&self, place: Option<&Path>) -> Vec<Case> {
        let listed = self
            .graph
            .program
            .sources
            .iter()
            .filter(|source| source.kind == "test" && place.is_none());
        let tests = self.dir.join("tests");
        let others = store::contracts_on_disk(place.unwrap_or(&tests), true)
            .map(walkdir::DirEntry::into_path);
        let mut files: Vec<_> = listed
            .map(|source| self.dir.join(&source.path))
            .chain(others)
            .collect();
        files.sort();
        let read = |file: &PathBuf| {
            Case::read(
                &file
                    .strip_prefix(&self.dir)
                    .unwrap_or(file)
                    .to_string_lossy(),
                &std::fs::read(file).ok()?,
            )
        };
        files.iter().filter_map(read).collect()
    }

    /// What is wrong with the snapshots as a whole, given every test.
    pub fn strays(&self, all: &[Case]) -> Result<Vec<Finding>> {
        let mut found = snapshot::orphans(
            &self.dir,
            &all.iter()
                .map(|case| case.name.as_str())
                .collect::<Vec<_>>(),
            self.update,
        )?;
        let mut seen = foldhash::HashSet::default();
        let twins = all
            .iter()
            .filter(|case| !seen.insert(case.name.to_lowercase()));
        found.extend(twins.map(|case| {
            Finding::at(
                &case.path,
                1,
                format!(
                    "another test is named `{}`, and has the same snapshot; rename one",
                    case.name
                ),
            )
        }));
        Ok(found)
    }

    pub fn run(&self, case: &Case) -> Result<Tested> {
        let mut tested = Tested {
            test: case.name.clone(),
            path: case.path.clone(),
            diagnostics: case.diagnostics.clone(),
            ..Tested::default()
        };
        let snapshot = Snapshot::of(&self.dir, &case.name);
        let daily_spend = DailySpend::own(self.context, "test");
        if self.update {
            daily_spend.counted(&self.context.snapshot()?)?;
        }
        let tape = Arc::new(Tape::new(
            snapshot.recordings()?,
            self.update,
            daily_spend.budget.clone(),
        ));
        let played = self.play(case, &tape, &mut tested);
        // What was paid for is kept, however the test ended.
        if self.update {
            snapshot.keep(&tape.recordings(matches!(played, Ok(Some(_)))))?;
        }
        if let Some(text) = played? {
            match snapshot.compare(&text, self.update)? {
                Ok(updated) => tested.updated = updated,
                Err(finding) => tested.failures.push(finding),
            }
        }
        let as_finding = |found: &Diagnostic| {
            Finding::at(
                &found.path,
                found.line,
                format!("{}; {}", found.message, found.help),
            )
        };
        tested.failures.extend(
            tested
                .diagnostics
                .iter()
                .map(as_finding)
                .collect::<Vec<_>>(),
        );
        Ok(tested)
    }

    /// Returns the text for the snapshot, if the test ran to its end.
    fn play(&self, case: &Case, tape: &Arc<Tape>, tested: &mut Tested) -> Result<Option<String>> {
        let subject = match run::subject(
            self.context,
            &self.graph,
            self.tree,
            case.subject.as_deref().unwrap_or_default(),
        ) {
            Ok(Subject::Node(subject)) => subject,
            Ok(Subject::Function(function)) => return self.call(case, &function, tape, tested),
            Err(error) => {
                let message = if case.subject.is_some() {
                    error.to_string()
                } else {
                    "the test has no subject".to_owned()
                };
                tested.diagnostics.push(case.place.say(
                    &case.path,
                    Code::TEST_INVALID,
                    message,
                    "write `subject: NAME` in the front matter",
                ));
                return Ok(None);
            }
        };
        let mut watched = self.context.watched(self.tree);
        let mut action = |fixture| {
            Action::of(fixture, case, subject.intent(), &self.graph, &mut watched)
                .map_err(|wrong| tested.diagnostics.push(*wrong))
                .ok()
        };
        let steps: Vec<Vec<_>> = case
            .steps
            .iter()
            .map(|step| step.fixtures.iter().filter_map(&mut action).collect())
            .collect();
        if !tested.diagnostics.is_empty() {
            return Ok(None);
        }

        let mut stage = Stage::new(self.context, self.tree, tape)?;
        let mut text = snapshot::HEADER.to_owned();
        let mut rows = Vec::new();
        for (step, actions) in case.steps.iter().zip(&steps) {
            rows = stage.play(&step.name, actions, &subject.name, &self.graph)?;
            let is_foreseen = |row: &Row| {
                case.foresees_failure()
                    && (row.outcome == Outcome::Failed
                        || rows.iter().any(|row| row.outcome == Outcome::Failed))
            };
            if let Some(row) = rows
                .iter()
                .filter(|row| row.reason.is_some() && !is_foreseen(row))
                .min_by_key(|row| row.outcome == Outcome::Held)
            {
                let why = row.reason.as_deref().unwrap_or_default();
                let said = Some(row.stderr_tail.clone()).filter(|said| !said.is_empty());
                let message = format!(
                    "in \"{}\": {} {}: {why}",
                    step.name,
                    row.node,
                    row.outcome.as_str()
                );
                tested.failures.push(Finding {
                    diff: said,
                    ..Finding::at(&case.path, case.place.line, message)
                });
                return Ok(None);
            }
            text += &self.describe(&step.name, &rows, &stage)?;
        }
        let named = |outcome| {
            rows.iter()
                .filter(|row| row.outcome == outcome)
                .map(|row| json!(row.node))
                .collect()
        };
        let (truth, material) = stage
            .truth(&self.graph, &subject.name)?
            .map_or((Value::Null, Value::Null), |(truth, material)| {
                (truth.into(), material)
            });
        let ending = Ending {
            truth,
            material,
            rendered: named(Outcome::Rendered),
            failed: named(Outcome::Failed),
        };
        expect::check(
            case,
            &case.expectations,
            &ending,
            &stage.context.settings,
            tested,
        )?;
        Ok(Some(text))
    }

    fn describe(&self, step: &str, rows: &[Row], stage: &Stage) -> Result<String> {
        let mut text = format!("\n## {}\n", text::one_line(step));
        for row in rows {
            text += &format!(
                "\n{} {}\n",
                row.outcome.as_str(),
                text::one_line(row.node.as_str())
            );
            let slots = self
                .graph
                .get(row.node.as_str())
                .map_or(&[][..], |intent| &intent.files);
            if let Some(cause) = &row.cause
                && slots.iter().any(|slot| slot.view.is_some())
            {
                text += &format!("cause: {}\n", text::one_line(cause));
            }
            text.extend(row.actions.iter().map(|action| {
                format!(
                    "lists {} {}\n",
                    text::one_line(&action.to_string()),
                    Value::from(action.arguments.clone())
                )
            }));
            if let Some((_, material)) = stage
                .truth(&self.graph, &row.node)?
                .filter(|_| row.outcome == Outcome::Rendered)
            {
                text += &String::from_utf8_lossy(&json::pretty(&material));
            }
        }
        Ok(if rows.is_empty() {
            text + "\nnothing rendered\n"
        } else {
            text
        })
    }
}
