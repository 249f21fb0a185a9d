//! The `exports` view: what a package lets out of its private modules.
//!
//! A module is private by its language's custom. The files that open the directories above it say which of its names
//! are exported all the same. What these rules cannot tell counts as exported.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::{Mentions, Seen, extension, words};

/// What the files that open a package's directories say, by directory.
#[derive(Default)]
pub struct Package(HashMap<String, Entry>);

#[derive(Default)]
struct Entry {
    /// The words of the statements that export names.
    names: HashSet<String>,
    /// The words of those that export all of a module.
    whole_modules: HashSet<String>,
    /// The Rust modules that it declares without `pub`.
    private_modules: HashSet<String>,
}

impl Package {
    /// The directory that a file opens, as `a/__init__.py` and `a.rs` open `a`.
    pub fn opened_by(path: &str) -> Option<&str> {
        let (dir, name) = path.rsplit_once('/').unwrap_or(("", path));
        match (name.split('.').next()?, extension(name).as_str()) {
            ("__init__", "py" | "pyi") | ("lib" | "mod", "rs") | ("index", _) => Some(dir),
            (_, "rs") => path.strip_suffix(".rs"),
            _ => None,
        }
    }

    pub fn add(&mut self, path: &str, source: &str) {
        let Some(dir) = Self::opened_by(path) else {
            return;
        };
        let entry = self.0.entry(dir.to_owned()).or_default();
        let listed = statements(source, "__all__").filter(|it| it.contains(['"', '\'']));
        let listed: Vec<_> = listed.collect();
        let has_list = matches!(listed[..], [one] if !one.contains(['+', '*']));
        entry
            .names
            .extend(listed.into_iter().flat_map(words).map(str::to_owned));
        for start in ["from ", "pub use ", "export "] {
            for statement in statements(source, start) {
                let is_whole = statement.contains('*') && !has_list;
                let into = if is_whole {
                    &mut entry.whole_modules
                } else {
                    &mut entry.names
                };
                into.extend(words(statement).map(str::to_owned));
            }
        }
        for line in source.lines().map(str::trim) {
            let declared = ["pub struct ", "pub enum "]
                .iter()
                .find_map(|it| line.strip_prefix(it));
            // A private module may hold the methods of a type that is declared here.
            entry
                .names
                .extend(declared.and_then(|it| words(it).next()).map(str::to_owned));
            let module = line
                .strip_prefix("pub(crate) ")
                .unwrap_or(line)
                .strip_prefix("mod ");
            let module = module.and_then(|rest| rest.strip_suffix(';'));
            entry.private_modules.extend(module.map(str::to_owned));
        }
    }

    /// The entries of the directories above a file, each with the step that leads on from there.
    fn above<'p>(&self, path: &'p str) -> impl Iterator<Item = (Option<&Entry>, &'p str)> {
        let module = Self::opened_by(path).unwrap_or(path);
        let mut start = 0;
        module.split('/').map(move |step| {
            let dir = module[..start].trim_end_matches('/');
            start += step.len() + 1;
            (self.0.get(dir), step.split('.').next().unwrap_or(step))
        })
    }

    /// Whether only a part of a file, if any, is exported.
    pub fn is_private(&self, path: &str) -> bool {
        let language = extension(path);
        let hides = |(entry, step): (Option<&Entry>, &str)| {
            let is_private = match language.as_str() {
                "rs" => entry.is_some_and(|it| it.private_modules.contains(step)),
                "py" | "pyi" => step.starts_with('_'),
                _ => step.starts_with('_') || step == "internal",
            };
            let mut entries = self.above(path).filter_map(|(entry, _)| entry);
            is_private && !entries.any(|it| it.whole_modules.contains(step))
        };
        self.above(path).any(hides)
    }

    /// The mentions that select what is exported of a private file. `None` if that is nothing.
    pub fn exported(&self, path: &str, seen: &Seen) -> Option<Mentions> {
        let entries: Vec<_> = self.above(path).filter_map(|(entry, _)| entry).collect();
        let mut names = BTreeSet::new();
        for part in &seen.parts {
            // A member's last word is its type's name.
            let is_exported = |name: &String| entries.iter().any(|it| it.names.contains(name));
            if part.words.last().is_some_and(is_exported) {
                names.extend(part.words.iter().cloned());
            }
        }
        let mut mentions = Mentions(names).with_bases(&seen.extensions).into_owned();
        let is_inherited =
            |words: &&Vec<String>| words.last().is_some_and(|it| mentions.0.contains(it));
        let members = seen
            .parts
            .iter()
            .map(|part| &part.words)
            .filter(is_inherited);
        let members: Vec<_> = members.flatten().cloned().collect();
        mentions.0.extend(members);
        (!mentions.0.is_empty()).then_some(mentions)
    }
}

/// The statements that begin a line with these words, each up to the end of the line that closes its brackets.
fn statements<'s>(source: &'s str, start: &'s str) -> impl Iterator<Item = &'s str> {
    let starts = source.match_indices(start).map(|(at, _)| at);
    let opens_line = move |at: &usize| {
        let before = source[..*at].trim_end_matches([' ', '\t']);
        before.is_empty() || before.ends_with('\n')
    };
    starts.filter(opens_line).map(move |at| {
        let rest = &source[at..];
        let mut depth = 0usize;
        let end = rest.find(|c| {
            match c {
                '(' | '[' | '{' => depth += 1,
                ')' | ']' | '}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            c == '\n' && depth == 0
        });
        &rest[..end.unwrap_or(rest.len())]
    })
}
