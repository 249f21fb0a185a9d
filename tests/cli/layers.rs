//! The layers of `src`: no import points up, modules form no circle, and `pure` does no I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Lowest first.
const LAYERS: [&str; 9] = [
    "pure", "host", "store", "local", "render", "graph", "pass", "ops", "cli",
];
/// The layers that are only a group of modules, which must form no circle among themselves.
const GROUPS: [&str; 3] = ["pure", "host", "ops"];
/// A render is given a bundle, and never sees the repository.
const HIDDEN_FROM_RENDER: [&str; 2] = ["store", "local"];
const IMPURE: [&str; 7] = [
    "std::fs",
    "std::process",
    "std::env",
    "std::net",
    "std::time::Instant",
    "std::time::SystemTime",
    "libc",
];
const CLOCKS: [&str; 4] = [
    "Instant::now",
    "SystemTime::now",
    "Timestamp::now",
    "Zoned::now",
];

/// A file's path under `src`, and its text.
type Source = (String, String);

#[test]
fn the_source_keeps_to_its_layers() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = Vec::new();
    for entry in walkdir::WalkDir::new(&src).min_depth(2).sort_by_file_name() {
        let path = entry.unwrap().into_path();
        if path.extension().is_some_and(|ending| ending == "rs") {
            let name = path
                .strip_prefix(&src)
                .unwrap()
                .to_str()
                .unwrap()
                .to_owned();
            sources.push((name, std::fs::read_to_string(&path).unwrap()));
        }
    }
    assert!(sources.len() > 100);
    let faults = faults(&sources);
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn each_kind_of_fault_is_found_and_test_code_is_exempt() {
    let sources = [
        ("store/a.rs", "use crate::{pure::id, pass::{self, Round}};"),
        (
            "store/b.rs",
            "// crate::cli\n#[cfg(test)]\nmod tests {\n    use crate::cli;\n}\nuse super::super::graph;",
        ),
        ("store/tests.rs", "use crate::cli;"),
        ("render/mod.rs", "fn f() { crate::local::lock(); }"),
        ("pure/a/mod.rs", "use super::b::B;\nuse std::{fmt, fs};"),
        (
            "pure/b.rs",
            "use crate::pure::c;\nfn f() { jiff::Timestamp::now(); }",
        ),
        ("pure/c.rs", "use super::a::*;"),
        ("pure/d.rs", "use super::a::A;"),
        ("other/mod.rs", ""),
    ];
    let expected = [
        "other/mod.rs is in no layer",
        "pure/a/mod.rs is pure, and uses std::fs",
        "pure/b.rs is pure, and uses jiff::Timestamp::now",
        "pure::a is in a circle, through pure::b (pure/a/mod.rs)",
        "pure::b is in a circle, through pure::c (pure/b.rs)",
        "pure::c is in a circle, through pure::a (pure/c.rs)",
        "render/mod.rs may not use local",
        "store/a.rs may not use pass",
        "store/b.rs may not use graph",
    ];
    assert_eq!(
        faults(&sources.map(|(path, text)| (path.to_owned(), text.to_owned()))),
        expected
    );
}

fn faults(sources: &[Source]) -> Vec<String> {
    let rank = |layer: &str| LAYERS.iter().position(|known| *known == layer);
    let mut faults = BTreeSet::new();
    // For each pair of modules in a group, a file in which the first uses the second.
    let mut uses = BTreeMap::new();
    for (file, text) in sources {
        let module: Vec<_> = file
            .trim_end_matches(".rs")
            .split('/')
            .filter(|step| *step != "mod")
            .collect();
        if module.contains(&"tests") {
            continue;
        }
        let layer = module[0];
        if rank(layer).is_none() {
            faults.insert(format!("{file} is in no layer"));
            continue;
        }
        for path in paths(&product_code(text)) {
            let is_impure = IMPURE
                .iter()
                .any(|it| format!("{path}::").starts_with(&format!("{it}::")))
                || CLOCKS.iter().any(|it| path.ends_with(it));
            if layer == "pure" && is_impure {
                faults.insert(format!("{file} is pure, and uses {path}"));
            }
            let target = resolve(&module, &path);
            let Some(&used) = target.first() else {
                continue;
            };
            if rank(used) > rank(layer) || (layer == "render" && HIDDEN_FROM_RENDER.contains(&used))
            {
                faults.insert(format!("{file} may not use {used}"));
            }
            if let ([_, from, ..], [_, to, ..]) = (&module[..], &target[..])
                && used == layer
                && GROUPS.contains(&layer)
                && from != to
            {
                uses.insert((format!("{layer}::{from}"), format!("{layer}::{to}")), file);
            }
        }
    }
    for ((from, to), file) in &uses {
        let mut reached = BTreeSet::from([to]);
        while let Some((_, next)) = uses
            .keys()
            .find(|(a, b)| reached.contains(a) && !reached.contains(b))
        {
            reached.insert(next);
        }
        if reached.contains(from) {
            faults.insert(format!("{from} is in a circle, through {to} ({file})"));
        }
    }
    faults.into_iter().collect()
}

/// The text without comment lines and test items. rustfmt ends an item at the margin where it began.
fn product_code(text: &str) -> String {
    let margin = |line: &str| line.len() - line.trim_start().len();
    let mut code = String::new();
    let mut lines = text
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"));
    while let Some(line) = lines.next() {
        if line.trim() == "#[cfg(test)]" {
            lines.find(|last| margin(last) == margin(line) && last.ends_with([';', '}', ',']));
        } else {
            code += line;
            code += "\n";
        }
    }
    code
}

/// Every `a::b` in the code, with `a::{b, c}` spelled out.
fn paths(code: &str) -> Vec<String> {
    let mut paths = Vec::new();
    // For each open brace, the path that it continues, if any.
    let mut prefixes: Vec<String> = Vec::new();
    for piece in code.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_' && c != ':') {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '_' && c != ':');
        let path = format!("{}{word}", prefixes.last().map_or("", String::as_str));
        if piece.ends_with('{') {
            prefixes.push(if word.ends_with("::") {
                path
            } else {
                String::new()
            });
            continue;
        }
        if !word.is_empty() && path.contains("::") {
            paths.push(path);
        }
        if piece.ends_with('}') {
            prefixes.pop();
        }
    }
    paths
}

/// The steps from the top of the crate. There are none unless the path starts with `crate` or `super`.
fn resolve<'a>(module: &[&'a str], path: &'a str) -> Vec<&'a str> {
    let steps: Vec<_> = path.split("::").collect();
    let ups = steps.iter().take_while(|step| **step == "super").count();
    match steps[0] {
        "crate" => steps[1..].to_vec(),
        "super" => [&module[..module.len().saturating_sub(ups)], &steps[ups..]].concat(),
        _ => Vec::new(),
    }
}
