//! What CONTRIBUTING.md and docs/architecture.md say of the layers of `src`: no import points up, no layer does what it
//! never may, and no files import each other in a circle.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

/// Lowest first.
const LAYERS: [&str; 9] = [
    "pure", "host", "store", "local", "render", "graph", "pass", "ops", "cli",
];
/// The layers that are only a group of modules, which must form no circle among themselves.
const GROUPS: [&str; 3] = ["pure", "host", "ops"];

/// The files among which there are still circles, by the starts of their paths. An entry goes when its circles do.
const TANGLED: &[&[&str]] = &[
    &["ops/by_hand/prune.rs", "ops/by_hand/strays.rs"],
    &["pure/ledger/cost.rs", "pure/ledger/receipt.rs"],
    &["graph/compiler.rs", "graph/forme.rs"],
    &[
        "host/git/objects.rs",
        "host/git/process.rs",
        "host/git/tree.rs",
    ],
    &[
        "local/branch.rs",
        "local/context.rs",
        "local/leftovers.rs",
        "local/lock.rs",
        "local/side/",
    ],
    &["pure/compile/"],
];

/// Something that only some of the code may do, and the words by which it shows.
struct Rule {
    what: &'static str,
    /// The starts of the paths of files.
    never_in: &'static [&'static str],
    except_in: &'static [&'static str],
    /// Each is looked for in the code, and in its paths with their braces spelled out.
    signs: &'static [&'static str],
}

const RULES: [Rule; 13] = [
    Rule {
        what: "does I/O",
        never_in: &["pure/"],
        except_in: &[],
        signs: &[
            "std::fs",
            "std::process",
            "std::env",
            "std::net",
            "std::io::std",
            "libc::",
            "rustix::",
        ],
    },
    Rule {
        what: "reads a clock",
        never_in: &["pure/"],
        except_in: &[],
        signs: &[
            "std::time::Instant",
            "SystemTime",
            "Instant::now",
            "Timestamp::now",
            "Zoned::now",
        ],
    },
    Rule {
        what: "opens a repository or runs git",
        never_in: &[""],
        except_in: &["host/git/"],
        signs: &[
            "gix::open",
            "gix::discover",
            "gix::odb",
            "gix::Repository",
            "gix::ThreadSafeRepository",
            "Command::new(\"git\")",
        ],
    },
    Rule {
        what: "runs a forge's tool",
        never_in: &[""],
        except_in: &["host/forge"],
        signs: &["Command::new(\"gh\")", "Command::new(\"glab\")"],
    },
    Rule {
        what: "knows the state format",
        never_in: &["host/"],
        except_in: &[],
        signs: &[
            "world-model",
            "receipts.jsonl",
            "ledger::Receipt",
            "ledger::Ledger",
            "ledger::Standing",
        ],
    },
    Rule {
        what: "compiles",
        never_in: &["store/"],
        except_in: &[],
        signs: &[
            "compile::link",
            "compile::draft",
            "compile::Draft",
            "contract::parse",
        ],
    },
    Rule {
        what: "moves a ref",
        never_in: &["store/"],
        except_in: &[],
        signs: &["update-ref", "update_ref", "set_ref", "delete_ref"],
    },
    Rule {
        what: "decides about a node",
        never_in: &["host/", "store/", "local/", "render/", "graph/", "cli/"],
        except_in: &[],
        signs: &[
            "plan::decide",
            "plan::compare",
            "plan::obtain",
            "plan::admit",
        ],
    },
    Rule {
        what: "sees the repository",
        never_in: &["render/"],
        except_in: &[],
        signs: &[
            "crate::store",
            "crate::local",
            "git::Repo",
            "git::Objects",
            "git::Git",
        ],
    },
    Rule {
        what: "prints",
        never_in: &[""],
        except_in: &["cli/"],
        signs: &[
            "println!",
            "print!",
            "dbg!",
            "io::stdout",
            "stderr().write",
            "stderr().lock",
        ],
    },
    Rule {
        what: "pushes",
        never_in: &[""],
        except_in: &["host/git/", "ops/", "cli/"],
        signs: &["\"push\"", "repo.push(", "git::Push"],
    },
    Rule {
        what: "picks an exit code",
        never_in: &[""],
        except_in: &["cli/"],
        signs: &["ExitCode"],
    },
    Rule {
        what: "signs",
        never_in: &["store/snapshot.rs", "pass/survey.rs"],
        except_in: &[],
        signs: &["Transaction::", ".sign("],
    },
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
    let mut faults = faults(&sources);
    faults.retain(|fault| !is_known(fault));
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
        // A name that is passed on counts as an import of the file that defines it.
        (
            "pass/mod.rs",
            "mod a;\nmod b;\npub use a::A;\npub use self::b::B;",
        ),
        ("pass/a.rs", "use super::B;"),
        ("pass/b.rs", "use crate::pass::A;\nfn f() { println!(); }"),
        // A parent may use its child, which uses what the parent defines.
        (
            "graph/mod.rs",
            "mod a;\npub struct Error;\nfn f() { a::g(); }",
        ),
        ("graph/a.rs", "use super::Error;"),
    ];
    let expected = [
        "a circle: pass/a.rs, pass/b.rs",
        "a circle: pure/a/mod.rs, pure/b.rs, pure/c.rs",
        "a circle: pure::a, pure::b, pure::c",
        "other/mod.rs is in no layer",
        "pass/b.rs prints: println!",
        "pure/a/mod.rs does I/O: std::fs",
        "pure/b.rs reads a clock: Timestamp::now",
        "render/mod.rs sees the repository: crate::local",
        "store/a.rs may not use pass",
        "store/b.rs may not use graph",
    ];
    assert_eq!(
        faults(&sources.map(|(path, text)| (path.to_owned(), text.to_owned()))),
        expected
    );
}

/// A module's steps from the top of the crate.
type Steps = Vec<String>;
type Uses = BTreeMap<String, BTreeSet<String>>;

struct Module<'a> {
    file: &'a str,
    code: String,
    paths: Vec<String>,
    /// The paths that it imports, each of which its children and its users may name through it.
    imports: Vec<String>,
}

fn is_known(fault: &str) -> bool {
    let Some(files) = fault.strip_prefix("a circle: ") else {
        return false;
    };
    TANGLED.iter().any(|starts| {
        files
            .split(", ")
            .all(|file| starts.iter().any(|it| file.starts_with(it)))
    })
}

fn faults(sources: &[Source]) -> Vec<String> {
    let rank = |layer: &str| LAYERS.iter().position(|known| *known == layer);
    let modules = modules(sources);
    let mut faults = BTreeSet::new();
    let mut files = Uses::new();
    let mut groups = Uses::new();
    for (steps, module) in &modules {
        let file = module.file;
        let layer = steps[0].as_str();
        if rank(layer).is_none() {
            faults.insert(format!("{file} is in no layer"));
            continue;
        }
        faults.extend(RULES.iter().filter_map(|rule| rule.broken_by(module)));
        for path in &module.paths {
            let target = resolve(&modules, steps, path);
            let Some(used) = target.first() else { continue };
            if rank(used) > rank(layer) {
                faults.insert(format!("{file} may not use {used}"));
            }
            if let ([_, from, ..], [_, to, ..]) = (&steps[..], &target[..])
                && used == layer
                && GROUPS.contains(&layer)
                && from != to
            {
                let uses = groups.entry(format!("{layer}::{from}")).or_default();
                uses.insert(format!("{layer}::{to}"));
            }
            // A parent stands for all of its directory, so what it takes from its own children is no import.
            let home = home(&modules, &target);
            if let Some(other) = modules.get(&home).filter(|_| !home.starts_with(steps)) {
                files
                    .entry(file.to_owned())
                    .or_default()
                    .insert(other.file.to_owned());
            }
        }
    }
    for uses in [&files, &groups] {
        for start in uses.keys() {
            faults.extend(circle(uses, start).map(|it| format!("a circle: {}", it.join(", "))));
        }
    }
    faults.into_iter().collect()
}

fn modules(sources: &[Source]) -> BTreeMap<Steps, Module<'_>> {
    let mut modules = BTreeMap::new();
    for (file, text) in sources {
        let steps = file.trim_end_matches(".rs").split('/');
        let steps: Steps = steps.filter(|it| *it != "mod").map(str::to_owned).collect();
        if steps.iter().any(|step| step == "tests") {
            continue;
        }
        let code = product_code(text);
        let items = code.split_inclusive(";\n").filter_map(|it| {
            let start = it.find("use ")?;
            let margin = it[..start].rsplit('\n').next()?;
            (margin.is_empty() || margin.starts_with("pub")).then(|| &it[start..])
        });
        let imports = items.flat_map(paths).collect();
        let paths = paths(&code);
        modules.insert(
            steps,
            Module {
                file,
                code,
                paths,
                imports,
            },
        );
    }
    modules
}

impl Rule {
    fn broken_by(&self, module: &Module) -> Option<String> {
        let is_in = |starts: &[&str]| starts.iter().any(|it| module.file.starts_with(it));
        if !is_in(self.never_in) || is_in(self.except_in) {
            return None;
        }
        let shows = |sign: &&&str| {
            module.code.contains(**sign) || module.paths.iter().any(|it| it.contains(**sign))
        };
        let sign = self.signs.iter().find(shows)?;
        Some(format!("{} {}: {sign}", module.file, self.what))
    }
}

/// The module that defines what these steps name, through any number of re-exports.
fn home(modules: &BTreeMap<Steps, Module>, target: &[String]) -> Steps {
    let Some(end) = (1..=target.len()).rfind(|end| modules.contains_key(&target[..*end])) else {
        return Steps::new();
    };
    let (steps, rest) = target.split_at(end);
    let is_named = |path: &&String| path.rsplit("::").next() == rest.first().map(String::as_str);
    match modules[steps].imports.iter().find(is_named) {
        Some(path) => home(
            modules,
            &[&resolve(modules, steps, path), &rest[1..]].concat(),
        ),
        None => steps.to_vec(),
    }
}

/// The members of a shortest circle through `start`, from the first in the alphabet on.
fn circle<'u>(uses: &'u Uses, start: &'u str) -> Option<Vec<&'u str>> {
    let mut seen = BTreeSet::new();
    let mut routes = VecDeque::from([vec![start]]);
    while let Some(mut route) = routes.pop_front() {
        for next in uses.get(*route.last()?).into_iter().flatten() {
            if next == start {
                let first = (0..route.len()).min_by_key(|at| route[*at])?;
                route.rotate_left(first);
                return Some(route);
            } else if seen.insert(next) {
                routes.push_back([&route[..], &[next.as_str()]].concat());
            }
        }
    }
    None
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

/// The steps from the top of the crate. There are none if the path starts in another crate, or with an imported name.
fn resolve(modules: &BTreeMap<Steps, Module>, module: &[String], path: &str) -> Steps {
    let steps = path.split("::").filter(|step| *step != "self");
    let steps: Steps = steps.map(str::to_owned).collect();
    let ups = steps.iter().take_while(|step| *step == "super").count();
    let inside = [&module[..module.len().saturating_sub(ups)], &steps[ups..]].concat();
    let is_child = inside
        .get(..=module.len())
        .is_some_and(|it| modules.contains_key(it));
    if steps.first().is_some_and(|first| first == "crate") {
        steps[1..].to_vec()
    } else if ups > 0 || is_child {
        inside
    } else {
        Steps::new()
    }
}
