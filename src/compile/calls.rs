//! The functions and patterns that a contract calls, and all that those call in turn.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use serde::{Deserialize, Serialize};

use super::diagnostic::{Code, Place};
use super::{Diagnostic, Draft, runtime};
use crate::contract::{self, Contract};
use crate::id::Digest;

/// A function or a pattern.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Callable {
    pub name: String,
    pub place: Place,
    /// Known only in its own file.
    pub inline: bool,
    pub broken: bool,
    pub fingerprint: Digest,
    pub calls: Vec<String>,
}

/// The words that may name something called. Those that name nothing are dropped when linking.
pub fn names(contract: &Contract) -> Vec<String> {
    let mut names = BTreeSet::new();
    for section in contract.sections.iter().filter(|section| section.name != "description") {
        let runs = matches!(&*section.name, "execution" | "delegation");
        for block in contract::walk(&section.blocks) {
            let is_name = |c: char| c.is_alphanumeric() || "-_./:".contains(c);
            let words = block.text.split(|c| !is_name(c)).filter(|word| !matches!(*word, "" | ":" | "the"));
            let words: Vec<_> = words.map(|word| word.trim_end_matches(['.', ':'])).collect();
            let instance = ["pattern:", "pattern`:"].iter().any(|key| block.text.contains(key));
            for pair in words.windows(2) {
                let call = runs && ["call", "calls", "calling"].iter().any(|verb| pair[0].eq_ignore_ascii_case(verb));
                // An instance's slots are filled with the names of functions.
                if call || instance && (block.is_code() || pair[0] == "pattern") {
                    names.insert(pair[1].to_owned());
                }
            }
            if let Some((_, value)) =
                block.entry().filter(|(key, _)| section.name == "shape" && key.eq_ignore_ascii_case("delegates"))
            {
                names.extend(value.split(|c| !is_name(c)).map(|word| word.trim_end_matches(['.', ':']).to_owned()));
                names.extend(block.children.iter().flat_map(runtime::names));
            }
        }
    }
    names.remove("");
    names.into_iter().collect()
}

/// Every callable, by its name and, if it is inline, its file.
pub struct Library<'a>(HashMap<(Option<&'a str>, &'a str), Vec<Found<'a>>>);

/// A callable and the path of its file.
type Found<'a> = (&'a str, &'a Callable);

#[derive(Default)]
pub struct Reach<'a> {
    pub called: Vec<Found<'a>>,
    /// One that is unreadable, or whose name two files claim.
    pub broken: Option<Found<'a>>,
}

impl<'a> Library<'a> {
    pub fn new(drafts: &[&'a Draft], diagnostics: &mut Vec<Diagnostic>) -> Self {
        let mut all: HashMap<_, Vec<Found>> = HashMap::new();
        for draft in drafts {
            for it in &draft.callables {
                let same = all.entry((it.inline.then_some(&*draft.path), &*it.name)).or_default();
                if let Some((path, first)) = same.first() {
                    let message = format!("`{}` is also the name of {path}:{}", it.name, first.place.line);
                    diagnostics.push(it.place.say(&draft.path, Code::DUPLICATE_NAME, message, "rename one of the two"));
                }
                same.push((&draft.path, it));
            }
        }
        Self(all)
    }

    /// All that is reached from `names`, as written in the file at `path`.
    pub fn reach(&self, path: &'a str, names: &'a [String]) -> Reach<'a> {
        let (mut reach, mut seen) = (Reach::default(), HashSet::new());
        let mut waiting: Vec<_> = names.iter().map(|name| (path, name.as_str())).collect();
        while let Some((path, name)) = waiting.pop() {
            let stem = name.rsplit('/').next().unwrap_or(name).trim_end_matches(".prose.md");
            let keys = [(Some(path), name), (None, name), (None, stem)];
            let Some((key, same)) = keys.iter().find_map(|key| self.0.get_key_value(key)) else { continue };
            if seen.insert(key) {
                let (path, callable) = same[0];
                reach.broken = reach.broken.or((callable.broken || same.len() > 1).then_some(same[0]));
                reach.called.push(same[0]);
                waiting.extend(callable.calls.iter().map(|name| (path, name.as_str())));
            }
        }
        reach
    }
}
