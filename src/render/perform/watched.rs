//! A node's watched files, and which of them one of its sessions gets.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use serde_json::Value;

use crate::pure::id::Digest;
use crate::pure::truth::json;

/// Each file's hash and bytes, by its path.
#[derive(Clone, Default)]
pub struct Watched(BTreeMap<String, (Digest, Arc<Vec<u8>>)>);

impl Watched {
    /// `value` is the file as the script has it. That does not tell two binary files apart.
    pub fn add(&mut self, path: &str, bytes: Arc<Vec<u8>>, value: &Value) {
        let hash = if str::from_utf8(&bytes).is_ok() {
            json::digest(value)
        } else {
            Digest::of(&**bytes)
        };
        self.0.insert(path.to_owned(), (hash, bytes));
    }

    pub(super) fn copies(&self) -> impl Iterator<Item = (String, Vec<u8>)> {
        self.0
            .iter()
            .map(|(path, (_, bytes))| (path.clone(), bytes.to_vec()))
    }

    /// The files that a session's task or context names, by their paths or by a folder.
    pub(super) fn named(&self, task: &str, context: &Value) -> Self {
        let words = task.split(|c: char| c.is_whitespace() || "`'\"()[]{}<>,;:!?".contains(c));
        let mut names: HashSet<_> = words
            .filter_map(|word| word.split('*').next())
            .map(|word| word.trim_start_matches("./").trim_end_matches(['.', '/']))
            .collect();
        for value in parts(context) {
            names.extend(value.as_str());
        }
        let is_named = |path: &str| {
            names.contains(path)
                || path
                    .match_indices('/')
                    .any(|(at, _)| names.contains(&path[..at]))
                || (path.contains(' ') && task.contains(path))
        };
        Self(
            self.0
                .iter()
                .filter(|(path, _)| is_named(path))
                .map(|(path, file)| (path.clone(), file.clone()))
                .collect(),
        )
    }

    /// Covers the files whose text the context does not hold, as `files` or as an item of it, if there are any.
    pub(super) fn digest_beside(&self, context: &Value) -> Option<Digest> {
        let items = parts(context)
            .into_iter()
            .filter_map(|item| Some((item["key"].as_str()?, item.get("value")?)));
        let files = context["files"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(path, value)| (path.as_str(), value));
        let held: HashSet<_> = items
            .chain(files)
            .map(|(path, value)| (path, json::digest(value)))
            .collect();
        let mut rest: Vec<_> = self
            .0
            .iter()
            .map(|(path, (hash, _))| (path.as_str(), *hash))
            .collect();
        rest.retain(|file| !held.contains(file));
        (!rest.is_empty()).then(|| Digest::of(json::line(&rest)))
    }
}

/// A value and all that is in it.
fn parts(value: &Value) -> Vec<&Value> {
    let mut all = vec![value];
    let mut next = 0;
    while let Some(&part) = all.get(next) {
        all.extend(part.as_array().into_iter().flatten());
        all.extend(
            part.as_object()
                .into_iter()
                .flat_map(|fields| fields.values()),
        );
        next += 1;
    }
    all
}
