//! Results go to standard output, and everything else to standard error. Text from outside is made
//! printable on the way, and colour is used only on a terminal.

use std::cell::RefCell;
use std::io::{BufWriter, ErrorKind, Write};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anstyle::{AnsiColor, Style};
use serde::Serialize;

use super::Global;
use super::error::{Error, Exit, Result};
use crate::pure::compile::{Diagnostic, Severity};
use crate::pure::text::{one_line, printable};
use crate::store::Root;

pub struct Ui {
    pub json: bool,
    pub quiet: bool,
    failed: RefCell<Option<std::io::Error>>,
}

impl Ui {
    pub fn new(global: &Global) -> Self {
        Self {
            json: global.json,
            quiet: global.quiet,
            failed: RefCell::default(),
        }
    }

    /// For work on the side, which must leave the command's own result alone.
    pub fn muted(&self) -> Self {
        Self {
            json: false,
            quiet: true,
            failed: RefCell::default(),
        }
    }

    /// Writes a result as it is.
    pub fn raw(&self, bytes: &[u8]) {
        self.keep(std::io::stdout().write_all(bytes));
    }

    pub fn value(&self, value: &impl Serialize) {
        let mut out = Printable(BufWriter::new(std::io::stdout()));
        let written = serde_json::to_writer_pretty(&mut out, value).map_err(Into::into);
        self.keep(
            written
                .and_then(|()| out.write_all(b"\n"))
                .and_then(|()| out.flush()),
        );
    }

    /// The result, if `--json` is given.
    pub fn data(&self, value: &impl Serialize) {
        if self.json {
            self.value(value);
        }
    }

    /// A line about one node.
    pub fn row(&self, label: &str, node: &str, about: &str) {
        self.labelled(label, &format!("{}  {about}", one_line(node)));
    }

    /// A list under its title, unless it is empty.
    pub fn section(&self, title: &str, items: impl IntoIterator<Item = String>) {
        for (at, item) in items.into_iter().enumerate() {
            if at == 0 {
                self.line(&format!("\n{title}"));
            }
            self.line(&format!("  {item}"));
        }
    }

    pub fn warn_all(&self, warnings: &[String]) {
        warnings.iter().for_each(|warning| self.warn(warning));
    }

    /// A line of the result.
    pub fn line(&self, text: &str) {
        self.raw(format!("{}\n", printable(text)).as_bytes());
    }

    /// A line that says what was done, unless `-q` or `--json` is given.
    pub fn done(&self, text: &str) {
        if !self.quiet && !self.json {
            self.line(text);
        }
    }

    /// A line that starts with a node's state or outcome, in its colour.
    pub fn labelled(&self, label: &str, text: &str) {
        let style = match label {
            "rendered" | "acted" | "restored" | "current" | "passed" | "ok" => {
                AnsiColor::Green.on_default()
            }
            "failed" | "held" | "missing" => AnsiColor::Red.on_default().bold(),
            "deferred" | "due" | "maybe" | "unchecked" => AnsiColor::Yellow.on_default(),
            _ => Style::new().dimmed(),
        };
        let line = format!(
            "{style}{label:<8}{style:#}  {}\n",
            printable(text).trim_end()
        );
        self.keep(anstream::stdout().write_all(line.as_bytes()));
    }

    pub fn note(&self, text: &str) {
        if !self.quiet {
            aside("note", AnsiColor::Cyan, text);
        }
    }

    pub fn warn(&self, text: &str) {
        if !self.quiet {
            aside("warning", AnsiColor::Yellow, text);
        }
    }

    /// Something that needs attention, so not even `-q` hides it.
    pub fn alert(&self, text: &str) {
        aside("error", AnsiColor::Red, text);
    }

    /// Why work was put off. `-q` does not hide it, or a job could go stale in silence.
    pub fn put_off(&self, text: &str) {
        aside("deferred", AnsiColor::Yellow, text);
    }

    /// What a render wrote to its standard error.
    pub fn quote(&self, text: &str) {
        let _ = printable(text)
            .lines()
            .try_for_each(|line| writeln!(std::io::stderr(), "    | {line}"));
    }

    pub fn diagnostic(&self, diagnostic: &Diagnostic, root: &Root) {
        if self.quiet && diagnostic.severity < Severity::Error && !diagnostic.holds {
            return;
        }
        let level = match diagnostic.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Info => Level::NOTE,
        };
        let source = diagnostic
            .source_line
            .replace(|c: char| c.is_control(), " ");
        let offset = |chars: usize| {
            source
                .char_indices()
                .nth(chars)
                .map_or(source.len(), |(at, _)| at)
        };
        let start = diagnostic.column.saturating_sub(1);
        let snippet = (Snippet::source(&source)
            .path(one_line(&root.path(&diagnostic.path)))
            .line_start(diagnostic.line))
        .annotation(AnnotationKind::Primary.span(offset(start)..offset(start + diagnostic.width)));
        let title = level
            .primary_title(one_line(&diagnostic.message))
            .id(one_line(&diagnostic.code));
        let group = title
            .element(snippet)
            .element(Level::HELP.message(printable(&diagnostic.help)));
        let _ = writeln!(
            anstream::stderr(),
            "{}\n",
            Renderer::styled().render(&[group])
        );
    }

    pub fn error(&self, error: &Error) -> Exit {
        if error.exit == Exit::Deferred {
            self.put_off(&error.message)
        } else {
            self.alert(&error.message)
        }
        if let Some(hint) = &error.hint {
            aside("hint", AnsiColor::Cyan, hint);
        }
        error.exit
    }

    /// A reader that has gone away is no fault, and never stops a pass.
    fn keep(&self, written: std::io::Result<()>) {
        if let Some(error) = written
            .err()
            .filter(|error| error.kind() != ErrorKind::BrokenPipe)
        {
            self.failed.replace(Some(error));
        }
    }

    pub fn finish(&self) -> Result<()> {
        self.keep(std::io::stdout().flush());
        self.failed.take().map_or(Ok(()), |error| {
            Err(Error::fault(format!("cannot write the result: {error}")))
        })
    }
}

/// Makes JSON printable on its way out. serde_json writes whole characters at a time.
struct Printable<W>(W);

impl<W: Write> Write for Printable<W> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0
            .write_all(printable(&String::from_utf8_lossy(bytes)).as_bytes())
            .map(|()| bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}

fn aside(label: &str, colour: AnsiColor, text: &str) {
    let style = colour.on_default().bold();
    let _ = writeln!(
        anstream::stderr(),
        "{style}{label}:{style:#} {}",
        printable(text)
    );
}
