//! Shows a pass as it goes: a line for each node that it touches, and on a terminal what is running.

use std::cell::Cell;
use std::io::IsTerminal;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::error::Exit;
use super::ui::Ui;
use crate::graph::lower::Asker;
use crate::pass::{Observer, Outcome, Report, Row};
use crate::pure::compile::{Diagnostic, Severity};
use crate::pure::id::NodeName;
use crate::pure::plan::Headway;
use crate::pure::text;
use crate::store::Root;

const MAX_DIAGNOSTICS: usize = 20;
const MAX_DEFERRED: usize = 3;
/// Without a terminal, a pass of so many paid renders says how far it is: first after this time, and then at that interval.
const LONG_PASS: usize = 10;
const FIRST_NOTE: Duration = Duration::from_secs(5);
const NOTE_INTERVAL: Duration = Duration::from_secs(15);

const BAR: &str = "{spinner} [{pos}/{len}] {elapsed} {wide_msg}";
const PAID_BAR: &str = "{spinner} {prefix}  {wide_msg}";

pub struct Progress<'a> {
    ui: &'a Ui,
    root: &'a Root,
    bar: Option<ProgressBar>,
    /// A note that is being worked out beside the pass, and comes before all else.
    first: Cell<Option<JoinHandle<Option<String>>>>,
    running: Vec<String>,
    /// When the first render began.
    began: Option<Instant>,
    /// How long after that the next note of progress is due.
    next_note: Duration,
    has_said_stopping: bool,
    diagnostics: usize,
    /// How many instances of each family were deferred.
    deferred: std::collections::BTreeMap<String, usize>,
}

impl<'a> Progress<'a> {
    pub fn new(ui: &'a Ui, root: &'a Root) -> Self {
        Self {
            ui,
            root,
            bar: None,
            first: Cell::default(),
            running: Vec::new(),
            began: None,
            next_note: FIRST_NOTE,
            has_said_stopping: false,
            diagnostics: 0,
            deferred: Default::default(),
        }
    }

    pub fn note_first(&self, work: impl FnOnce() -> Option<String> + Send + 'static) {
        self.first.set(std::thread::Builder::new().spawn(work).ok());
    }

    pub fn settle_note(&self) {
        if let Some(Ok(Some(note))) = self.first.take().map(JoinHandle::join) {
            self.ui.note(&note);
        }
    }

    fn print(&self, print: impl FnOnce()) {
        self.settle_note();
        match &self.bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    fn show(&mut self, row: &Row) {
        let ui = self.ui;
        let needs_attention = matches!(
            row.outcome,
            Outcome::Failed | Outcome::Held | Outcome::Deferred
        );
        if ui.quiet && (row.was_told || !needs_attention) {
            return;
        }
        if let (Outcome::Deferred, (family, Some(_))) =
            (row.outcome, NodeName::split(row.node.as_str()))
        {
            let count = self.deferred.entry(family.to_owned()).or_default();
            *count += 1;
            if *count > MAX_DEFERRED {
                return;
            }
        }
        self.print(|| {
            let node = text::one_line(row.node.as_str());
            match row.outcome {
                // Standard output may be a log that nobody reads, so what is wrong goes to standard error.
                Outcome::Failed | Outcome::Held => ui.alert(&format!(
                    "{node} {}: {}",
                    if row.outcome == Outcome::Held {
                        "is held"
                    } else {
                        "failed"
                    },
                    row.reason.as_deref().unwrap_or_default()
                )),
                Outcome::Deferred => ui.put_off(&format!(
                    "{node}: {}",
                    row.reason.as_deref().unwrap_or_default()
                )),
                _ => {}
            }
            ui.quote(&row.stderr_tail);
            if let Some(log) = &row.log {
                ui.quote(&format!("(all of it is in {})", log.display()));
            }
            if !ui.json && !ui.quiet {
                let brief = if needs_attention {
                    Row {
                        reason: None,
                        ..row.clone()
                    }
                    .describe()
                } else {
                    row.describe()
                };
                ui.labelled(row.outcome.as_str(), &format!("{node}  {brief}"));
            }
        });
    }

    /// Prints what is left to say of a pass.
    pub fn conclude(mut self, report: &Report) -> Exit {
        let ui = self.ui;
        report
            .rows
            .iter()
            .filter(|row| row.is_standing())
            .for_each(|row| self.show(row));
        for (family, count) in self
            .deferred
            .iter()
            .filter(|(_, count)| **count > MAX_DEFERRED)
        {
            self.print(|| ui.put_off(&format!("{} more of {family}", count - MAX_DEFERRED)));
        }
        drop(self);
        if !report.news.is_empty() {
            ui.line(report.news.join("\n").trim_end());
        }
        for problem in &report.problems {
            ui.alert(problem);
        }
        if let Some(why) = report.put_off.as_ref().filter(|why| {
            !report
                .rows
                .iter()
                .any(|row| row.reason.as_ref() == Some(why))
        }) {
            ui.put_off(why);
        }
        if ui.json {
            let mut value = serde_json::json!({ "commit": report.commit, "nodes": report.rows, "tokens": report.bill.tokens, "usd": report.bill.usd });
            if let Some(url) = &report.pull_request {
                value["pull_request"] = url.as_str().into();
            }
            ui.value(&value);
        }
        let spent = report.bill;
        let cost = (spent != Default::default()).then(|| format!("; spent {spent}"));
        match report.commit {
            _ if report.interrupted => ui.alert(
                "interrupted; what had finished is committed, and the next pass does the rest",
            ),
            _ if report.handed_over => ui.note(
                "a pass is already running here, and will go round again; `--wait` waits for it",
            ),
            Some(commit) => ui.done(&format!(
                "committed {:.7}{}",
                commit,
                cost.unwrap_or_default()
            )),
            None if report.rows.is_empty() && Exit::of(report) == Exit::Ok => {
                ui.done("nothing to do")
            }
            None => {}
        }
        if let Some(url) = &report.pull_request {
            ui.done(&format!("waiting for review at {url}"));
        } else if let Some(branch) = &report.waits_on {
            ui.done(&format!(
                "the work waits on the branch `{branch}`: `git prose review` shows it, and `git prose accept` lands it"
            ));
        }
        Exit::of(report)
    }
}

impl Observer for Progress<'_> {
    fn started(&mut self, node: &NodeName, queued: usize) {
        self.settle_note();
        self.began.get_or_insert_with(Instant::now);
        if self.bar.is_none() && !self.ui.quiet && std::io::stderr().is_terminal() {
            let style = ProgressStyle::with_template(BAR).unwrap_or(ProgressStyle::default_bar());
            self.bar
                .insert(ProgressBar::new(1).with_style(style))
                .enable_steady_tick(Duration::from_millis(120));
        }
        if let Some(bar) = &self.bar {
            self.running.push(text::one_line(node.as_str()));
            bar.set_length(bar.position() + (self.running.len() + queued) as u64);
            bar.set_message(self.running.join(", "));
        }
    }

    fn finished(&mut self, node: &NodeName) {
        if let Some(bar) = &self.bar {
            self.running
                .retain(|name| *name != text::one_line(node.as_str()));
            bar.inc(1);
            bar.set_message(self.running.join(", "));
        }
    }

    fn advanced(&mut self, headway: Headway, noun: &str) {
        let elapsed = self.began.map_or(Duration::ZERO, |began| began.elapsed());
        if crate::render::interrupted() {
            if self.bar.is_some() && !std::mem::replace(&mut self.has_said_stopping, true) {
                let note = "stopping, and keeping the replies that are on their way; Ctrl-C again drops them";
                self.print(|| self.ui.note(note));
            }
        } else if let Some(bar) = &self.bar {
            if bar.prefix().is_empty()
                && let Ok(style) = ProgressStyle::with_template(PAID_BAR)
            {
                bar.set_style(style);
            }
            bar.set_prefix(describe(headway, noun, elapsed));
        } else if elapsed >= self.next_note
            && headway.done + headway.running + headway.queued >= LONG_PASS
        {
            self.next_note = elapsed + NOTE_INTERVAL;
            self.print(|| self.ui.note(&describe(headway, noun, elapsed)));
        }
    }

    /// How a node stands is said once, at the end.
    fn row(&mut self, row: &Row) {
        if !row.is_standing() {
            self.show(row);
        }
    }

    fn warn(&mut self, text: &str) {
        self.print(|| self.ui.warn(text));
    }

    fn diagnostic(&mut self, diagnostic: &Diagnostic) {
        if diagnostic.severity > Severity::Info {
            self.diagnostics += 1;
            match self.diagnostics.cmp(&MAX_DIAGNOSTICS) {
                std::cmp::Ordering::Less => {
                    self.print(|| self.ui.diagnostic(diagnostic, self.root))
                }
                std::cmp::Ordering::Equal => {
                    self.warn("there is more; `git prose compile` shows all")
                }
                std::cmp::Ordering::Greater => {}
            }
        }
    }
}

/// As in "40 of 150 pages, 210000 tokens, $1.20, about 3 minutes left".
fn describe(headway: Headway, noun: &str, elapsed: Duration) -> String {
    let Headway {
        done,
        running,
        queued,
        tokens,
        usd,
    } = headway;
    let all = text::count(done + running + queued, noun);
    let mut parts = vec![format!("{done} of {all}"), format!("{tokens} tokens")];
    parts.extend(usd.map(|usd| usd.to_string()));
    if done > 0 {
        // A render that runs is taken to be half done.
        let half = running as f64 / 2.0;
        let seconds = elapsed.as_secs_f64() * (queued as f64 + half) / (done as f64 + half);
        let left = match seconds.ceil() as usize {
            seconds @ ..90 => text::count(seconds, "second"),
            seconds => text::count(seconds.div_ceil(60), "minute"),
        };
        parts.push(format!("about {left} left"));
    }
    parts.join(", ")
}

impl Asker for Progress<'_> {
    fn begin(&mut self, node: &NodeName, queued: usize) -> Result<(), String> {
        self.started(node, queued);
        Ok(())
    }

    fn end(&mut self, node: &NodeName) {
        self.finished(node);
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.settle_note();
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn progress_gives_the_pages_the_spend_and_the_time_left() {
        let usd = Some(crate::pure::price::Dollars::exactly(1.2));
        let headway = Headway {
            done: 32,
            running: 16,
            queued: 112,
            tokens: 210_000,
            usd,
        };
        assert_eq!(
            describe(headway, "page", Duration::from_secs(60)),
            "32 of 160 pages, 210000 tokens, $1.20, about 3 minutes left"
        );
    }
}
