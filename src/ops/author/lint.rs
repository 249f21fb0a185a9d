//! All that the compiler has to say about some contracts, and what is only a matter of good form. Needs no repository.

use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::lines::Lines;
use crate::graph::deps::Installed;
use crate::ops::testing::Case;
use crate::pure::compile::{self, Code, Diagnostic, Handle, Lock, Place, Program, Project};
use crate::pure::contract::{self, BlockKind, Contract, File, Kind, inline};
use crate::pure::id::{Instant, NodeName};
use crate::render::perform::Shelf;
use crate::store::{self, Result, Watched};

/// Contracts that can see each other.
pub struct Home {
    pub dir: PathBuf,
    pub shelf: Shelf,
}

impl Home {
    /// Those under `src/` and `tests/`, or where there is no `src/`, those in the directory itself.
    pub fn read(dir: &Path, deep: bool) -> Result<Self> {
        let mut found: Vec<_> = store::contracts_on_disk(&dir.join("src"), true).collect();
        if found.is_empty() {
            found.extend(store::contracts_on_disk(dir, deep));
        }
        found.extend(store::contracts_on_disk(&dir.join("tests"), true));
        let mut home = Self {
            dir: dir.to_owned(),
            shelf: Shelf::default(),
        };
        for path in found
            .iter()
            .map(walkdir::DirEntry::path)
            .filter(|path| path.is_file())
        {
            let inside = path.strip_prefix(dir).unwrap_or(path).to_string_lossy();
            if !compile::is_foreign(&inside) {
                home.shelf.add(&inside, store::read_contract(path)?.into());
            }
        }
        Ok(home)
    }

    /// Sorted by place. `also` is a dependency to look at whether or not anything calls it.
    pub fn lint(&mut self, also: Option<&Handle>) -> Result<(Program, Vec<Diagnostic>)> {
        let (lock, bad) =
            Lock::parse(&std::fs::read(self.dir.join("prose.lock")).unwrap_or_default());
        let mut installed = Installed::at(&self.dir, lock);
        self.shelf.add_dependencies(also, &mut installed)?;
        let project = Project {
            script: &|_| None,
            matches: &Watched::matches,
            local_zone: &|_| "UTC".to_owned(),
            promoted: &|_| None,
            lowering: &|_| None,
            lock: &installed.lock,
        };
        let program = compile::link(&self.shelf.drafts.iter().collect::<Vec<_>>(), &project);
        let mut found: Vec<_> = program.all_diagnostics().cloned().collect();
        found.extend(bad.map(|line| {
            Place::quoting(line, "").say(
                "prose.lock",
                Code::DEPENDENCY_INVALID,
                "this line pins nothing",
                "write `host/owner/repo` and a full commit id, or delete the line",
            )
        }));
        let edges = program.nodes.iter().flat_map(|node| &node.edges);
        let subscribed: HashSet<_> = edges
            .map(|edge| (edge.producer.as_str(), edge.facet.as_str()))
            .collect();
        let library = self.shelf.library();
        let names: HashSet<_> = program
            .nodes
            .iter()
            .map(|node| node.name.as_str())
            .collect();
        for draft in &self.shelf.drafts {
            let path = &draft.path;
            let bytes = &self.shelf.texts[&draft.path];
            let file = contract::parse(path, bytes);
            for name in draft.calls().filter(|name| library.named(name).is_none()) {
                let line = file
                    .text
                    .find(name.as_str())
                    .map_or(1, |at| file.line_of(at));
                found.extend(
                    Handle::parse(name)
                        .and_then(|handle| self.shelf.missing.get(&handle.ok()?))
                        .map(|missing| missing.diagnostic(&Place::line(&file, line), path)),
                );
            }
            if file.problem.is_some() {
                continue;
            }
            for contract in &file.contracts {
                found.extend(form(path, &file, contract, &subscribed));
            }
            if let Some(case) = (file.contracts[0].kind == Kind::Test)
                .then(|| Case::read(path, bytes))
                .flatten()
            {
                let is_known = |name: &String| {
                    names.contains(NodeName::split(name).0)
                        || library.named(name).is_some()
                        || Handle::parse(name).is_some()
                };
                found.extend((!case.subject.as_ref().is_some_and(is_known)).then(|| {
                    case.place.say(
                        path,
                        Code::SUBJECT_UNKNOWN,
                        "the test's subject is no node or function here",
                        "write `subject: NAME` in the front matter",
                    )
                }));
                found.extend(case.diagnostics);
            }
        }
        found.sort_by(|a, b| (&a.path, a.line, &a.code).cmp(&(&b.path, b.line, &b.code)));
        found.dedup();
        Ok((program, found))
    }
}

fn form(
    path: &str,
    file: &File,
    contract: &Contract,
    subscribed: &HashSet<(&str, &str)>,
) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    let place = Place::line(file, contract.name_line);
    let owed: &[&str] = match contract.kind {
        Kind::Responsibility => &["Maintains"],
        Kind::Function => &["Returns"],
        Kind::Pattern => &["Slots", "Delegation"],
        _ => &[],
    };
    for section in owed
        .iter()
        .filter(|section| contract.sections(&section.to_lowercase()).next().is_none())
    {
        found.push(place.say(
            path,
            Code::SECTION_MISSING,
            format!("this {} has no `### {section}`", contract.kind.as_str()),
            "add that section",
        ));
    }
    if wants_id(contract) {
        found.push(place.say(
            path,
            Code::ID_MISSING,
            "it has no `id`, so a new name would start its state afresh",
            "`git prose lint --fix` gives it one",
        ));
    }
    let blocks: Vec<_> = contract
        .blocks("maintains")
        .chain(contract.blocks("facets"))
        .collect();
    for group in blocks
        .chunk_by(|_, next| !matches!(next.kind, BlockKind::Heading(_)))
        .filter(|group| group[0].kind == BlockKind::Heading(4))
    {
        let facet = inline::name(&group[0].text);
        let is_structured = group[1..].iter().any(|block| {
            block.is_code()
                || block.code_spans().next().is_some()
                || (block.is_bullet() && block.entry().is_some())
                || block.text.to_lowercase().contains("material:")
        });
        let is_free_text = contract
            .blocks("runtime")
            .all(|block| !block.text.contains("command"))
            && contract.sections("execution").next().is_none();
        if is_free_text && !is_structured && subscribed.contains(&(&*contract.name, &*facet)) {
            let message = format!(
                "`{facet}` is subscribed to and names no fields, so each rewording of it wakes its subscribers"
            );
            found.push(Place::of(file, group[0]).say(
                path,
                Code::FACET_UNSTRUCTURED,
                message,
                "list its fields in backticks, and say which are material",
            ));
        }
    }
    found
}

fn wants_id(contract: &Contract) -> bool {
    matches!(contract.kind, Kind::Responsibility | Kind::Gateway)
        && !contract.inline
        && contract.id.is_none()
        && !contract.front.contains_key("id")
}

/// The file with an id, if it wants one.
pub fn with_id(path: &str, bytes: &[u8], now: Instant) -> Option<String> {
    let file = contract::parse(path, bytes);
    let mut lines = Lines::of(str::from_utf8(bytes).ok()?);
    (file.problem.is_none() && wants_id(&file.contracts[0])).then_some(())?;
    let mut marks = file
        .text
        .lines()
        .zip(1..)
        .filter(|(line, _)| !line.trim().is_empty());
    match marks.next()?.0.trim_end() {
        "---" => lines.add_before(
            marks
                .find(|(line, _)| matches!(line.trim_end(), "---" | "..."))?
                .1,
            &format!("id: {}\n", mint(now)),
        ),
        _ => lines.add_before(1, &format!("---\nid: {}\n---\n\n", mint(now))),
    }
    Some(lines.text()).filter(|text| contract::parse(path, text.as_bytes()).problem.is_none())
}

/// A UUIDv7 in Crockford's base 32, five bits at a time from the left.
fn mint(now: Instant) -> String {
    let random = fastrand::u128(..1 << 76) & !(3 << 62);
    let uuid = (u128::from(now.unix().max(0).cast_unsigned() * 1000) << 80)
        | (7 << 76)
        | (2 << 62)
        | random;
    (0..26)
        .map(|place| {
            char::from(b"0123456789ABCDEFGHJKMNPQRSTVWXYZ"[((uuid << (5 * place)) >> 123) as usize])
        })
        .collect()
}
