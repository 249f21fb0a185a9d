//! Tells the files that a render can only read from those that it might run.

use crate::host::git::{File, Mode};
use crate::pure::compile::Intent;
use crate::pure::live;
use crate::pure::text::is_among;

/// The extensions of pages, data and images.
const DATA: &str = "md markdown txt rst adoc json jsonl csv tsv yml yaml xml html htm css po pot xlf xliff arb strings \
    properties ics rss atom svg png jpg jpeg gif webp pdf";

const INTERPRETERS: &str =
    "sh bash dash zsh ksh eval source python node deno bun ruby perl php lua awk";

/// Whether some tool would run or obey this file, going by its name and mode.
pub fn is_code(file: &File) -> bool {
    let path = file.path.to_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    let is_data = name
        .rsplit_once('.')
        .is_some_and(|(_, extension)| is_among(DATA, extension));
    let is_hidden = path.split('/').any(|step| step.starts_with('.'));
    !is_data || is_hidden || live::is_obeyed(name) || file.entry.mode != Mode::File
}

/// Whether a render of this node might run the file.
pub fn may_run(intent: &Intent, file: &File) -> bool {
    let mut lines = intent.runtime.command.iter().chain(&intent.runtime.check);
    is_code(file) || lines.any(|line| interprets(line, &file.path))
}

/// Whether a shell line may hand the file to an interpreter: by name, by a glob or a variable, or through a pipe.
fn interprets(line: &str, path: &str) -> bool {
    line.split([';', '|', '&', '\n']).any(|command| {
        let words = command.split(|c: char| c.is_whitespace() || "\"'<()`".contains(c));
        let words: Vec<_> = words
            .filter(|word| !word.is_empty() && !word.starts_with('-'))
            .collect();
        words.iter().enumerate().any(|(at, word)| {
            let program = word.rsplit('/').next().unwrap_or_default();
            let program = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
            let is_interpreter = is_among(INTERPRETERS, program) || (at == 0 && *word == ".");
            is_interpreter
                && words
                    .get(at + 1)
                    .is_none_or(|script| may_name(script, path))
        })
    })
}

fn may_name(word: &str, path: &str) -> bool {
    let is_variable = word.starts_with('$') && !word.contains('/');
    is_variable
        || word.contains(['*', '{'])
        || path.ends_with(word.rsplit('/').next().unwrap_or(word))
}
