//! Runs the `console` blocks of the manual, and compares what they print with what the page shows.
//!
//! Each page starts in a new repository that holds `tests/fixtures/manual/shelf`, with `model.sh` beside it as the
//! agent. A line `<!-- $ COMMAND -->` is run too, and is hidden from the reader.

use std::fs;

use super::{TOP, pages};
use crate::commands::web::{HTML, Site};
use crate::room::Room;

const UPDATE: &str = "UPDATE_DOCS=1 cargo test --test cli manual";
/// In a command, this address stands for a server on loopback that serves `~/page.html`.
const ADDRESS: &str = "https://example.com/pricing";

struct Terminal {
    room: Room,
    site: Site,
}

impl Terminal {
    fn new() -> Self {
        let room = Room::new();
        let fixture = format!("{TOP}/tests/fixtures/manual");
        room.with_env("FIXTURE", &fixture)
            .sh(r#"cp -R "$FIXTURE/shelf/." ."#)
            .ok();
        room.commit();
        let model = fs::read_to_string(format!("{fixture}/model.sh")).unwrap();
        room.git(&["config", "prose.agentCommand", &model]);
        room.git(&["config", "prose.model", "claude-sonnet-5"]);
        // One render at a time keeps the lines of a pass in one order.
        room.git(&["config", "prose.jobs", "1"]);
        room.write_home("page.html", "");
        Self {
            room,
            site: Site::new(),
        }
    }

    /// What a person would see. The command must succeed.
    fn run(&self, command: &str) -> String {
        self.site.answer(HTML, self.room.read_home("page.html"));
        let command = command.replace(ADDRESS, &self.site.url);
        let output = self.room.sh(&format!("exec 2>&1\n{command}")).ok();
        let printed = output.stdout.replace(&self.site.url, ADDRESS);
        let printed = printed.replace(self.room.dir.to_str().unwrap(), "/home/you/shelf");
        printed
            .lines()
            .map(|line| format!("{}\n", without_commit_id(line.trim_end())))
            .collect()
    }
}

/// A commit's id depends on the wording of its message, so every page shows the same one.
fn without_commit_id(line: &str) -> String {
    let is_id = |word: &str| word.len() >= 7 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let mut shown = String::new();
    for part in line.split_inclusive(|letter: char| !letter.is_alphanumeric()) {
        let word = part.trim_end_matches(|letter: char| !letter.is_alphanumeric());
        if is_id(word) {
            shown.push_str(&part.replace(word, "1a2b3c4"));
        } else {
            shown.push_str(part);
        }
    }
    shown
}

/// The page, with what its commands print today.
fn replayed(page: &str) -> String {
    let terminal = Terminal::new();
    let mut replayed = String::new();
    let mut is_console = false;
    for line in page.lines() {
        if line.starts_with("```") {
            is_console = line == "```console";
        } else if is_console && !line.starts_with("$ ") {
            continue;
        }
        replayed.push_str(line);
        replayed.push('\n');
        if let Some(hidden) = line.strip_prefix("<!-- $ ") {
            terminal.run(hidden.trim_end_matches("-->"));
        } else if is_console && let Some(command) = line.strip_prefix("$ ") {
            replayed.push_str(&terminal.run(command));
        }
    }
    replayed
}

#[test]
fn each_console_block_shows_what_its_commands_print() {
    let mut stale = String::new();
    for page in pages() {
        if !page.text.contains("\n```console\n") {
            assert!(
                !page.name.starts_with("docs/guides/"),
                "{} shows no command",
                page.name
            );
            continue;
        }
        let today = replayed(&page.text);
        if today == page.text {
            continue;
        }
        if std::env::var_os("UPDATE_DOCS").is_some() {
            fs::write(&page.path, today).unwrap();
        } else {
            let diff = similar::TextDiff::from_lines(&page.text, &today);
            stale.push_str(&diff.unified_diff().header(&page.name, "today").to_string());
        }
    }
    assert!(
        stale.is_empty(),
        "{stale}\nif the new output is right, run `{UPDATE}`"
    );
}
