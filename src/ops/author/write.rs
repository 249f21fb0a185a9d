//! Has the agent draft contracts, and mend them until they lint. It works on copies, so it can change nothing that is there.

use std::collections::BTreeMap;
use std::path::Path;

use super::lint::{self, Home};
use crate::host::git::join;
use crate::local::{Context, DailySpend};
use crate::pass::Result;
use crate::pure::compile::{Code, Diagnostic, Intent, Severity};
use crate::pure::id::Digest;
use crate::pure::ledger::{Cost, Reason};
use crate::render::{Brief, Outcome, Output, Question, Scratch};
use crate::store;

const MAX_DRAFTS: usize = 4;
const MAX_SHOWN: usize = 200;
const MAX_LISTED: usize = 2000;
const GUIDE: [(&str, &str); 3] = [
    (
        "contracts",
        include_str!("../../../docs/reference/contracts.md"),
    ),
    (
        "functions",
        include_str!("../../../docs/reference/functions.md"),
    ),
    (
        "render-protocol",
        include_str!("../../../docs/reference/render-protocol.md"),
    ),
];

pub struct Drafted {
    /// By their paths from the repository's top.
    pub files: BTreeMap<String, Vec<u8>>,
    pub summary: Option<String>,
    /// The nodes that they add.
    pub nodes: Vec<Intent>,
    pub warnings: Vec<Diagnostic>,
    /// What the last draft still had wrong.
    pub problems: Vec<String>,
    pub cost: Cost,
}

pub enum Stopped {
    Failed(Reason, Vec<u8>),
    Deferred(String),
}

pub fn draft(
    context: &Context,
    top: &Path,
    request: &str,
) -> Result<std::result::Result<Drafted, Stopped>> {
    let settings = &context.settings;
    let dir = top.join(&context.root.dir);
    let store = context.snapshot()?;
    let scratch = Scratch::new()?;
    let daily_spend = DailySpend::own(context, "write");
    let mut given = background(context, &dir)?;
    let fixed = given.len();
    let mut last = None::<Drafted>;
    for _ in 0..MAX_DRAFTS {
        let question = Question {
            node: &"write".into(),
            contract: include_str!("write.md"),
            cause: "a request",
            files: given.clone(),
            mark: ("write", request.into()),
            judge: &|_| None,
        };
        let brief = Brief {
            text: request,
            key: Digest::of(request),
            path: "question.prose.md",
            within: None,
            model: None,
            skills: &[],
            tools: &[],
            environment: &[],
        };
        let outcome = match daily_spend.counted(&store)?.shortage(Default::default()) {
            Some(why) => Outcome::Deferred(why.to_string()),
            None => question.ask_about(Some(brief), &scratch, settings, &daily_spend.budget)?,
        };
        let stopped = match outcome {
            Outcome::Rendered(output, mut cost) => {
                daily_spend.budget.count(&cost);
                cost.tokens = daily_spend.budget.bill().tokens;
                let summary = output
                    .truth
                    .part()
                    .get("summary")
                    .and_then(|it| it.as_str())
                    .map(str::to_owned);
                let files = files_of(*output);
                let drafted = Drafted {
                    summary,
                    ..judge(context, top, &files, cost)?
                };
                if drafted.problems.is_empty() {
                    return Ok(Ok(drafted));
                }
                given.truncate(fixed);
                given.extend(files.into_iter().chain([(
                    "problems.txt".to_owned(),
                    drafted.problems.join("\n").into(),
                )]));
                last = Some(drafted);
                continue;
            }
            Outcome::Failed(reason, _, stderr) => Stopped::Failed(reason, stderr),
            Outcome::Deferred(why) | Outcome::AgentUnavailable(why) => Stopped::Deferred(why),
            Outcome::Interrupted => Stopped::Deferred("it was interrupted".to_owned()),
        };
        return Ok(last.ok_or(stopped));
    }
    Ok(last.ok_or(Stopped::Deferred("no draft was made".to_owned())))
}

fn background(context: &Context, dir: &Path) -> Result<Vec<(String, Vec<u8>)>> {
    let mut files: Vec<_> = GUIDE
        .iter()
        .map(|(name, text)| (format!("guide/{name}.md"), text.as_bytes().to_vec()))
        .collect();
    files.extend(
        Home::read(dir, false)?
            .shelf
            .texts
            .iter()
            .take(MAX_SHOWN)
            .map(|(path, bytes)| (format!("existing/{path}"), bytes.to_vec())),
    );
    let tracked = context.repo.staged(&context.root.project)?;
    let listed = tracked
        .iter()
        .filter(|it| !context.root.is_state(&it.path))
        .filter_map(|it| context.root.in_project(&it.path));
    files.push((
        "project-files.txt".to_owned(),
        listed
            .take(MAX_LISTED)
            .collect::<Vec<_>>()
            .join("\n")
            .into(),
    ));
    Ok(files)
}

/// Contracts and scripts, whether it left them among its files or beside its truth.
fn files_of(output: Output) -> BTreeMap<String, Vec<u8>> {
    let all = output
        .files
        .into_iter()
        .map(|file| (file.path, file.bytes))
        .chain(output.projections);
    all.filter_map(|(path, bytes)| match store::is_contract(&path) {
        true => Some((
            join("src", path.strip_prefix("src/").unwrap_or(&path)),
            bytes,
        )),
        false => path.starts_with("scripts/").then_some((path, bytes)),
    })
    .collect()
}

fn judge(
    context: &Context,
    top: &Path,
    files: &BTreeMap<String, Vec<u8>>,
    cost: Cost,
) -> Result<Drafted> {
    let Context { root, settings, .. } = context;
    let mut home = Home::read(&top.join(&root.dir), false)?;
    let before = home.lint(None)?.1;
    let is_flat = home.shelf.texts.keys().any(|path| !path.contains('/'));
    let mut placed = BTreeMap::new();
    let mut own = Vec::new();
    let mut problems = Vec::new();
    for (path, bytes) in files {
        let inside = if is_flat {
            path.rsplit('/').next().unwrap_or(path)
        } else {
            path
        };
        let to = if store::is_contract(path) {
            root.path(inside)
        } else {
            join(&root.project, path)
        };
        let on_disk = top.join(&to);
        if on_disk.exists()
            || on_disk
                .ancestors()
                .take_while(|dir| *dir != top)
                .any(Path::is_symlink)
        {
            problems.push(format!("{path}: that path is taken; choose another name"));
            continue;
        }
        let bytes = lint::with_id(inside, bytes, settings.now())
            .filter(|_| store::is_contract(path))
            .map_or(bytes.clone(), String::into_bytes);
        if store::is_contract(path) {
            home.shelf.add(inside, bytes.clone().into());
            own.push(inside.to_owned());
        }
        placed.insert(to, bytes);
    }
    let (program, found) = home.lint(None)?;
    // A draft can also break what was there, as by taking its name.
    let is_serious = |it: &Diagnostic| {
        let is_of_script = Code::OF_SCRIPTS.iter().any(|code| code.is(it));
        it.severity == Severity::Error || it.holds || is_of_script || Code::SECTION_RETIRED.is(it)
    };
    let (serious, warnings): (Vec<_>, _) = found
        .into_iter()
        .filter(|it| !before.contains(it))
        .partition(is_serious);
    problems.extend(
        serious
            .iter()
            .map(|it| format!("{}:{}: {}; {}", it.path, it.line, it.message, it.help)),
    );
    let library = home.shelf.library();
    for unit in library
        .ids()
        .map(|id| &library[id].it.intent)
        .chain(&program.nodes)
        .filter(|it| own.contains(&it.path))
    {
        let is_absent = |path: &&String| {
            path.starts_with("scripts/")
                && !files.contains_key(*path)
                && !top.join(&root.project).join(path).exists()
        };
        problems.extend(unit.named_files.iter().filter(is_absent).map(|path| {
            format!(
                "{}: its command names {path}, which is not there",
                unit.path
            )
        }));
    }
    problems.extend(
        (own.is_empty() && problems.is_empty())
            .then(|| "no contract was written; write one as src/NAME.prose.md".to_owned()),
    );
    let nodes = program
        .nodes
        .into_iter()
        .filter(|node| own.contains(&node.path))
        .collect();
    Ok(Drafted {
        files: placed,
        summary: None,
        nodes,
        warnings,
        problems,
        cost,
    })
}
