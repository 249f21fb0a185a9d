//! Brings retired kinds, sections and layouts up to date. Every sentence stays.

use std::path::Path;

use serde::Serialize;

use super::lines::Lines;
use crate::host::disk;
use crate::host::git::{self, join};
use crate::local::{self, Context};
use crate::pure::contract::{self, Contract, Kind};
use crate::store::{self, Result};

/// What becomes of one file. Paths are from the repository's top.
#[derive(Default, Serialize)]
pub struct Upgrade {
    pub path: String,
    pub moved_to: Option<String>,
    pub changes: Vec<String>,
    /// Done, and worth a look.
    pub doubtful: Vec<String>,
    pub needs_a_person: Vec<String>,
    pub refused: Option<String>,
    #[serde(skip)]
    text: Option<String>,
}

impl Upgrade {
    pub fn does_something(&self) -> bool {
        self.text.is_some() || self.moved_to.is_some()
    }

    pub fn apply(&self, top: &Path) -> Result<()> {
        let old = top.join(&self.path);
        let new = top.join(self.moved_to.as_ref().unwrap_or(&self.path));
        disk::make_parent(&new)
            .and_then(|()| std::fs::rename(&old, &new))
            .map_err(git::Error::io(&old))?;
        self.text
            .as_ref()
            .map_or(Ok(()), |text| local::replace_file(&new, text.as_bytes()))
    }
}

/// What is in an old place and in no commit, with what to do about it.
const LEFT_OVER: [(&str, &str); 4] = [
    (
        ".prose/.env",
        "move it to the root's `.env`, and see that git ignores it there",
    ),
    (
        ".prose/runs",
        "old runs are not converted; delete them when you no longer want them",
    ),
    (".deps", "delete it, and run `git prose install`"),
    (
        "dist/prose",
        "delete it; `git prose compile` writes to `dist/`",
    ),
];

pub fn plan(context: &Context, top: &Path) -> crate::pass::Result<Vec<Upgrade>> {
    let Context { repo, root, .. } = context;
    let tree = context.snapshot()?.tree;
    let dirty = repo.uncommitted("")?;
    let old_home = join(&root.project, ".prose");
    let walk = |dir: &str, depth| {
        walkdir::WalkDir::new(top.join(dir))
            .max_depth(depth)
            .sort_by_file_name()
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file())
    };
    let old_agents = root
        .dir
        .ends_with(store::Root::ATTACHED)
        .then(|| root.path("agents"));
    let dirs = [
        Some(root.path("src")),
        Some(root.path("tests")),
        Some(join(&old_home, "agents")),
        old_agents.clone(),
    ];
    let files = dirs
        .iter()
        .flatten()
        .flat_map(|dir| walk(dir, usize::MAX))
        .chain(walk(&join(&old_home, "programs"), usize::MAX))
        .chain(walk(&root.dir, 1))
        .chain(walk(&old_home, 1));
    // A first contract under `src/` would hide those in the root itself.
    let home = if store::contracts_on_disk(&top.join(&root.dir), false)
        .next()
        .is_some()
    {
        ""
    } else {
        "src"
    };
    let mut all = Vec::<Upgrade>::new();
    for path in
        files.filter_map(|entry| Some(entry.path().strip_prefix(top).ok()?.to_str()?.to_owned()))
    {
        let mut upgrade = Upgrade {
            path: path.clone(),
            ..Upgrade::default()
        };
        let memory = [Some(join(&old_home, "agents")), old_agents.clone()]
            .into_iter()
            .flatten()
            .find_map(|dir| path.strip_prefix(&format!("{dir}/")));
        if let Some(inside) = memory {
            upgrade.moved_to = Some(root.path(&format!("state/agents/{inside}")));
            upgrade.doubtful.push(
                "a node's agents read `state/agents/<node>/<agent>/memory.md`; move it on once you know the node"
                    .to_owned(),
            );
        } else if path == join(&old_home, "prose.lock") {
            upgrade.moved_to = Some(root.path("prose.lock"));
        } else if [".md", ".prose"]
            .iter()
            .any(|ending| path.to_lowercase().ends_with(ending))
        {
            source(
                &mut upgrade,
                &store::read_contract(&top.join(&path))?,
                root,
                home,
            );
        }
        let is_taken = |to: &String| {
            top.join(to).symlink_metadata().is_ok()
                || all.iter().any(|other| other.moved_to.as_ref() == Some(to))
        };
        if upgrade.does_something()
            && (dirty.contains(&path) || repo.objects.entry(tree, &path)?.is_none())
        {
            upgrade.refused = Some(
                "it has uncommitted edits; commit them first, so that the upgrade can be reviewed and undone"
                    .to_owned(),
            );
        } else if let Some(to) = upgrade.moved_to.as_ref().filter(|to| is_taken(to)) {
            upgrade.refused = Some(format!("{to} is in the way"));
        }
        if upgrade.does_something() || !upgrade.needs_a_person.is_empty() {
            all.push(upgrade);
        }
    }
    for (path, what) in LEFT_OVER.map(|(path, what)| (join(&root.project, path), what)) {
        all.extend(top.join(&path).exists().then(|| Upgrade {
            path,
            needs_a_person: vec![what.to_owned()],
            ..Upgrade::default()
        }));
    }
    Ok(all)
}

/// `home` is where in the root its contracts are.
fn source(upgrade: &mut Upgrade, bytes: &[u8], root: &store::Root, home: &str) {
    let path = upgrade.path.clone();
    let file = contract::parse(&upgrade.path, bytes);
    let own = &file.contracts[0];
    let is_current = store::is_contract(&path);
    let is_script = path.to_lowercase().ends_with(".prose");
    let is_ours = own.front.contains_key("kind")
        && !matches!(&own.kind, Kind::Unknown(kind) if !["program", "composite"].contains(&&*kind.to_lowercase()));
    if !is_current && !is_script && !is_ours {
        return;
    }
    let (Ok(text), None) = (str::from_utf8(bytes), &file.problem) else {
        return upgrade
            .needs_a_person
            .extend(file.problem.as_ref().map(ToString::to_string));
    };
    let stem = path.rsplit_once('.').map_or(&*path, |(stem, _)| stem);
    if !is_current {
        let inside = root
            .inside(stem)
            .filter(|inside| inside.contains('/'))
            .map(str::to_owned);
        let name = stem.rsplit('/').next().unwrap_or(stem);
        upgrade.moved_to = Some(
            root.path(
                &(inside
                    .filter(|it| !it.starts_with(".prose/"))
                    .unwrap_or_else(|| git::join(home, name))
                    + ".prose.md"),
            ),
        );
    }
    if is_script {
        let (text, mut doubtful) =
            super::standalone::function(stem.rsplit('/').next().unwrap_or(stem), &file.text);
        upgrade.text = Some(text);
        upgrade
            .changes
            .push("the script becomes a function's `### Execution`".to_owned());
        upgrade.doubtful.push("its `input` and `output` lines gave `### Parameters` and `### Returns`; if it is a standing job, make it a responsibility".to_owned());
        return upgrade.doubtful.append(&mut doubtful);
    }
    let mut lines = Lines::of(text);
    if let old @ ("service" | "system" | "program" | "composite") =
        &*own.kind.as_str().to_lowercase()
    {
        let new = if old == "composite" {
            "pattern"
        } else {
            "function"
        };
        lines.replace(own.kind_line, old, new);
        upgrade
            .changes
            .push(format!("`kind: {old}` becomes `kind: {new}`"));
    }
    for contract in &file.contracts {
        sections(contract, &mut lines, upgrade);
    }
    upgrade.text = Some(lines.text()).filter(|new| new != text);
}

fn sections(contract: &Contract, lines: &mut Lines, upgrade: &mut Upgrade) {
    let has = |name: &str| contract.sections(name).next().is_some();
    let is_system = ["system", "program"].contains(&&*contract.kind.as_str().to_lowercase());
    let is_service = is_system || contract.kind.as_str() == "service";
    let is_node = matches!(contract.kind, Kind::Responsibility | Kind::Gateway);
    let was_called = is_service || (contract.kind == Kind::Function && has("ensures"));
    for section in &contract.sections {
        let old = section.name.as_str();
        let (new, doubt) = match old {
            "requires" if was_called => (
                "Parameters",
                section
                    .blocks
                    .iter()
                    .any(|block| {
                        ["from `", "maintained by", "subscri"]
                            .iter()
                            .any(|sign| block.text.to_lowercase().contains(sign))
                    })
                    .then_some("its needs read like subscriptions; if nothing calls it, make it a responsibility"),
            ),
            "ensures" if is_node => ("Maintains", Some("say under `### Maintains` which fields are material")),
            "ensures" => ("Returns", None),
            "criteria" if is_node => ("Postconditions", None),
            "criteria" | "constraints" => ("Invariants", None),
            "fulfillment" => (
                "Strategies",
                Some(
                    "the render now does the fulfilment itself; if that named a service, call it under `### Execution`",
                ),
            ),
            "memory" if is_node => ("Maintains", Some("what was memory is now part of the truth")),
            "memory" => ("Notes", Some("a function has no memory; if it needs one, make it a responsibility")),
            "services" if is_system && has("execution") => ("Notes", None),
            "services" if is_system && let Some(calls) = calls(section) => {
                lines.replace(section.heading.line, old, "Notes");
                lines.add_before(section.heading.line, &calls);
                upgrade.changes.push("`### Services` becomes calls under `### Execution`".to_owned());
                upgrade.doubtful.push("the agent chooses the order of the calls; a script would fix it".to_owned());
                continue;
            }
            "services" | "wiring" => {
                upgrade.needs_a_person.push(format!("`### {}` on line {} has no heir; turn it into calls under `### Execution`, or into needs under `### Requires`", section.heading.text, section.heading.line));
                continue;
            }
            _ => continue,
        };
        lines.replace(section.heading.line, old, new);
        upgrade.changes.push(format!(
            "`### {}` becomes `### {new}`",
            section.heading.text
        ));
        upgrade.doubtful.extend(doubt.map(str::to_owned));
    }
    if is_service
        && !has("requires")
        && !has("parameters")
        && let Some(returns) = contract
            .sections("ensures")
            .chain(contract.sections("returns"))
            .next()
    {
        lines.add_before(returns.heading.line, "### Parameters\n\nNone.\n\n");
    }
    if is_service && !has("ensures") && !has("returns") {
        upgrade
            .needs_a_person
            .push("say under `### Returns` what it gives".to_owned());
    }
    if contract.kind == Kind::Responsibility
        && (has("criteria") || has("fulfillment"))
        && !["maintains", "ensures", "memory"].into_iter().any(has)
    {
        upgrade.needs_a_person.push(
            "say under `### Maintains` what it keeps true, and under `### Requires` what it reads"
                .to_owned(),
        );
    }
}

/// An `### Execution` that calls each of a system's services, if the section is a list of their names.
fn calls(services: &contract::Section) -> Option<String> {
    let mut calls = String::new();
    for block in services.blocks.iter().filter(|block| block.is_bullet()) {
        let name = block
            .text
            .split(' ')
            .next()?
            .trim_matches(['`', '*', ':', ',']);
        if name == "name" {
            return None;
        }
        calls += &format!("- Call `{name}`.\n");
    }
    (!calls.is_empty()).then(|| {
        format!("### Execution\n\nEach of these runs once its parameters are known.\n\n{calls}\n")
    })
}
