//! What a command did: its exit code, its output, and the renders that it started.

use std::fmt;

use serde_json::Value;

use super::Room;

/// Shown, it is a transcript with the room's own path written as `$ROOM`.
pub struct Output {
    /// None after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// In the order that they started.
    pub renders: Vec<String>,
    line: String,
    house: String,
}

impl Output {
    pub(super) fn new(
        room: &Room,
        line: &str,
        output: &std::process::Output,
        earlier_renders: usize,
    ) -> Self {
        Self {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            renders: room.renders().split_off(earlier_renders),
            line: line.to_owned(),
            house: room.house.path.display().to_string(),
        }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{self}");
        self
    }

    /// Exactly these renders started, in any order.
    #[track_caller]
    pub fn ran(self, nodes: &[&str]) -> Self {
        let (mut started, mut expected) = (self.renders.clone(), nodes.to_vec());
        started.sort();
        expected.sort_unstable();
        assert_eq!(started, expected, "\n{self}");
        self
    }

    /// Standard output or standard error holds this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "expected {text:?} in:\n{self}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{self}"))
    }

    /// The last entry for a node under `nodes`.
    #[track_caller]
    pub fn row(&self, node: &str) -> Value {
        let row = self.json()["nodes"]
            .as_array()
            .and_then(|rows| rows.iter().rfind(|row| row["node"] == node))
            .cloned();
        row.unwrap_or_else(|| panic!("nothing about {node}:\n{self}"))
    }

    #[track_caller]
    pub fn outcome(self, node: &str, outcome: &str) -> Self {
        assert_eq!(self.row(node)["outcome"], outcome, "\n{self}");
        self
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "$ {}\n{}",
            self.line,
            self.stdout.replace(&self.house, "$ROOM")
        )?;
        self.stderr
            .replace(&self.house, "$ROOM")
            .lines()
            .try_for_each(|line| writeln!(f, "{}", format!("! {line}").trim_end()))?;
        match self.code {
            Some(0) => Ok(()),
            Some(code) => writeln!(f, "[exit {code}]"),
            None => writeln!(f, "[killed]"),
        }
    }
}

/// Compares a transcript with `snapshots/NAME.snap`: `snapshot!("name", [first, second])`. Commit ids
/// are masked, since they depend on the wording of commit messages.
macro_rules! snapshot {
    ($name:expr, $parts:expr) => {
        let transcript = $parts.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n");
        insta::with_settings!({
            snapshot_path => concat!(env!("CARGO_MANIFEST_DIR"), "/snapshots"),
            prepend_module_to_snapshot => false,
            omit_expression => true,
            filters => vec![(r#"(commit(?:ted)?"?:? "?)[0-9a-f]{7,}"#, "$1[commit]"), (r#"("receipt": ")blake3:\w+"#, "$1[id]")],
        }, { insta::assert_snapshot!($name, transcript) });
    };
}
pub(crate) use snapshot;
