//! All that can be known from one file alone.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::diagnostic::{Code, Place, Report};
use super::fields::Fields;
use super::library::Callable;
use super::need::Need;
use super::routine::Routine;
use super::{
    Diagnostic, FileSlot, Intent, Runtime, Source, Timing, fingerprint, headings, maintains,
    requires, runtime, shell, timing, words,
};
use crate::pure::contract::{self, Block, Contract, Kind, Problem};
use crate::pure::id::{Digest, Facet, NodeName};
use crate::pure::truth::{Canonicalizer, FacetRules};

const MAX_DIR_BYTES: usize = 180;

/// A function of a file's path and bytes, so it can be cached by them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Draft {
    pub path: String,
    pub(super) sources: Vec<Source>,
    pub(super) nodes: Vec<Node>,
    pub(super) callables: Vec<Arc<Callable>>,
    /// Those about no node.
    pub diagnostics: Vec<Diagnostic>,
}

/// A responsibility or a gateway, or a stub for a contract that may be one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    /// Without edges, and with the fingerprint of its own text only.
    pub intent: Intent,
    /// Of its name.
    pub place: Place,
    /// In lower case.
    pub title: Option<String>,
    pub fields: Vec<String>,
    /// The gist of what `### Maintains` says, with the facet that each part is in.
    pub statements: Vec<(String, Option<Facet>)>,
    /// For a pattern instance, the node whose contract declares it.
    pub host: Option<NodeName>,
    pub needs: Vec<Need>,
    /// The keys of the needs that the caller supplies.
    pub supplied: Vec<String>,
    /// What it says that there is one of it for, as in "one per company".
    pub one_per: Option<(String, Place)>,
    pub except: Vec<String>,
    pub views: Vec<super::views::Viewing>,
    pub emits: Vec<(String, Place)>,
    /// Set if it has a script, or may call something.
    pub routine: Option<Box<Routine>>,
}

impl Node {
    fn labelled_paths(&self) -> Vec<(String, Vec<String>)> {
        self.needs.iter().filter_map(Need::labelled_paths).collect()
    }

    pub fn facets(&self) -> impl Iterator<Item = &Facet> {
        self.intent
            .canonicalizer
            .facets
            .iter()
            .map(|facet| &facet.name)
    }
}

impl Draft {
    pub(super) fn routines(&self) -> impl Iterator<Item = &Routine> {
        self.callables
            .iter()
            .map(|it| &it.routine)
            .chain(self.nodes.iter().filter_map(|node| node.routine.as_deref()))
    }

    /// The words in it that may name something called.
    pub fn calls(&self) -> impl Iterator<Item = &String> {
        self.routines().flat_map(|routine| &routine.calls)
    }

    /// Its functions and patterns.
    pub fn callables(&self) -> impl Iterator<Item = &Intent> {
        self.callables.iter().map(|it| &it.intent)
    }

    /// Its nodes, functions and patterns.
    pub fn intents(&self) -> impl Iterator<Item = &Intent> {
        let nodes = self.nodes.iter().map(|node| &node.intent);
        nodes.chain(self.callables())
    }

    /// Whether the node is the file's own contract, and a responsibility.
    pub(super) fn is_own(&self, node: &Node) -> bool {
        self.sources.iter().any(|it| {
            it.kind == "responsibility" && it.name.as_deref() == Some(node.intent.name.as_str())
        })
    }

    /// A responsibility as a function: its needs are parameters, and its truth is the result.
    pub(super) fn as_callable(&self, node: &Node) -> Callable {
        let mut routine = node.routine.as_deref().cloned().unwrap_or_default();
        let mut intent = node.intent.clone();
        let needs = node
            .needs
            .iter()
            .filter_map(|need| Some((need.keys.first()?, need.words.as_str())));
        for (key, about) in node
            .supplied
            .iter()
            .map(|key| (key, "supplied by the caller"))
            .chain(needs)
        {
            if crate::pure::script::is_name(key) {
                routine
                    .parameters
                    .push(super::Parameter::for_need(key, about));
            } else {
                intent.named_files.extend(requires::normal_glob(key));
            }
        }
        routine.place = node.place.clone();
        routine.labelled = node.labelled_paths();
        intent.runtime = as_called(intent.runtime);
        let broken = intent.hold().is_some() || intent.runtime.is_built_in();
        Callable {
            intent,
            routine,
            is_pattern: false,
            is_node: true,
            inline: !self.is_own(node),
            broken,
        }
    }

    pub fn routine_of(&self, node: &NodeName) -> Option<&Routine> {
        self.nodes
            .iter()
            .find(|it| it.intent.name == *node)?
            .routine
            .as_deref()
    }

    /// The keys of a node's needs that the caller supplies.
    pub fn supplied_to(&self, node: &NodeName) -> &[String] {
        self.nodes
            .iter()
            .find(|it| it.intent.name == *node)
            .map_or(&[], |it| &it.supplied)
    }
}

/// Reads the contract at `path`, which is relative to the root.
pub fn draft(path: &str, bytes: &[u8]) -> Draft {
    let file = contract::parse(path, bytes);
    let (sources, nodes, callables, diagnostics) = Default::default();
    let mut draft = Draft {
        path: path.to_owned(),
        sources,
        nodes,
        callables,
        diagnostics,
    };
    for contract in file
        .contracts
        .iter()
        .filter(|contract| !contract.inline || file.problem.is_none())
    {
        let mut report = Report {
            path,
            file: &file,
            diagnostics: Vec::new(),
            provisional: false,
        };
        check_readable(contract, &mut report);
        let broken = !report.diagnostics.is_empty();
        if !broken {
            headings::check(contract, &mut report);
        }
        if !contract.inline {
            draft.sources.push(Source {
                path: path.to_owned(),
                kind: contract.kind.as_str().to_owned(),
                name: Some(contract.name.clone()),
            });
        }
        // A contract of no known kind may be what another calls.
        if !matches!(
            contract.kind,
            Kind::Responsibility | Kind::Gateway | Kind::Test
        ) {
            draft
                .callables
                .push(Arc::new(callable(contract, broken, &mut report)));
        }
        if matches!(contract.kind, Kind::Function | Kind::Pattern | Kind::Test) {
            draft.diagnostics.append(&mut report.diagnostics);
            continue;
        }
        let mut node = stub(contract, usable_name(contract, &mut report), &report);
        let mut instances = Vec::new();
        if !broken {
            let blank = node.clone();
            lower(contract, &mut node, &mut report);
            instances = super::mounting::split(contract, &mut node, &blank);
        }
        (node.intent.provisional, node.intent.diagnostics) =
            (report.provisional, report.diagnostics);
        draft.nodes.push(node);
        draft.nodes.append(&mut instances);
    }
    draft
}

fn callable(contract: &Contract, broken: bool, report: &mut Report) -> Callable {
    let mut intent = stub(contract, contract.name.as_str().into(), report).intent;
    let earlier = report.diagnostics.len();
    read_runtime(contract, &mut intent, report);
    let routine = Routine::read(contract, report);
    let is_pattern = contract.kind == Kind::Pattern;
    let owed = routine
        .returns
        .iter()
        .filter(|it| !it.optional && !is_pattern);
    intent.canonicalizer.facets = owed
        .map(|it| FacetRules {
            name: it.name.as_str().into(),
            rules: Vec::new(),
        })
        .collect();
    if intent.runtime.check.is_some() {
        let help = "move it to the node that calls this, or add it to the `command`";
        report.say_at(
            contract.name_line,
            Code::CHECK_IGNORED,
            "a function's `check` is not run",
            help,
        );
    }
    intent.runtime = as_called(intent.runtime);
    let needed = contract
        .blocks("requires")
        .flat_map(Block::code_spans)
        .filter(|span| requires::is_path(span));
    intent
        .named_files
        .extend(needed.filter_map(requires::normal_glob));
    if broken {
        report.diagnostics.truncate(earlier);
    }
    Callable {
        intent,
        routine,
        is_pattern,
        is_node: false,
        inline: contract.inline,
        broken: broken || report.diagnostics.iter().any(|found| found.holds),
    }
}

/// A call writes nothing into the project, so there is nothing to check there.
fn as_called(runtime: Runtime) -> Runtime {
    Runtime {
        publish: Vec::new(),
        edit: Vec::new(),
        by_block: false,
        check: None,
        ..runtime
    }
}

fn check_readable(contract: &Contract, report: &mut Report) {
    if let Some(problem) = &report.file.problem {
        let (line, help) = match problem {
            Problem::TooLarge => (
                1,
                "move the bulk into a file, and name that under `### Requires`",
            ),
            Problem::NotUtf8 => (
                report.file.line_of(report.file.text.len()),
                "save it as UTF-8",
            ),
            Problem::OpenFrontMatter => (1, "end it with a line that holds only `---`"),
            Problem::FrontMatter { line, .. } => (
                *line,
                "write one `key: value` a line, and quote a value that has a colon",
            ),
            Problem::TooDeep { line } => (*line, "flatten the list"),
        };
        return report.say_at(
            line.max(1),
            Code::CONTRACT_UNREADABLE,
            problem.to_string(),
            help,
        );
    }
    let kinds = "write `kind: responsibility` in the front matter, or `gateway`, `function`, `pattern` or `test`";
    let (code, message, help) = match &contract.kind {
        Kind::Retired(kind) => (
            Code::KIND_RETIRED,
            format!("`kind: {kind}` is retired; the contract needs an upgrade"),
            "`prose upgrade` rewrites it: what is called becomes a `function`, and what is kept true a `responsibility`",
        ),
        Kind::Unknown(kind) => (
            Code::KIND_UNKNOWN,
            format!("`{kind}` is not a kind of contract"),
            kinds,
        ),
        Kind::Missing => (
            Code::KIND_UNKNOWN,
            "the contract does not say what kind it is".to_owned(),
            kinds,
        ),
        _ => return,
    };
    report.say_at(contract.kind_line, code, message, help);
}

/// The contract's name if a node can have it, or else one made from it.
fn usable_name(contract: &Contract, report: &mut Report) -> NodeName {
    let name = &contract.name;
    let reserved = |c: char| c == '@' || c == '#' || c.is_control();
    let fault = if name.trim().is_empty() {
        "is empty"
    } else if name.contains(reserved) {
        "holds `@`, `#` or a control character"
    } else if NodeName::from(name.as_str()).dir().as_str().len() > MAX_DIR_BYTES {
        "is longer than the limit of 180 bytes, once encoded for its directory"
    } else {
        return name.as_str().into();
    };
    let help = "use a short name of letters, digits and hyphens, such as `name: release-notes`";
    report.say_at(
        contract.name_line,
        Code::NAME_INVALID,
        format!("the name {fault}"),
        help,
    );
    let plain: String = name
        .chars()
        .filter(|c| c.is_ascii_alphanumeric() || *c == '-')
        .take(40)
        .collect();
    let place = Digest::of(format!("{}:{}", report.path, contract.name_line));
    format!(
        "{}-{}",
        if plain.is_empty() { "unnamed" } else { &plain },
        &place.hex()[..6]
    )
    .into()
}

fn stub(contract: &Contract, name: NodeName, report: &Report) -> Node {
    let intent = Intent {
        name,
        id: contract.id.as_deref().map(Into::into),
        gateway: contract.kind == Kind::Gateway,
        path: report.path.to_owned(),
        contract_fingerprint: fingerprint::wording(contract),
        essence: Some(fingerprint::essence(contract)),
        wording: None,
        edges: Vec::new(),
        files: Vec::new(),
        logs: Vec::new(),
        changes: Vec::new(),
        after: Vec::new(),
        family: false,
        fed_by_events: false,
        timing: Timing::default(),
        paces: Vec::new(),
        canonicalizer: Canonicalizer::default(),
        postconditions: Vec::new(),
        runtime: Runtime::default(),
        named_files: Vec::new(),
        calls: Vec::new(),
        dependencies: Vec::new(),
        actions: Vec::new(),
        invariants: Vec::new(),
        routes: Vec::new(),
        scripted: super::Scripted::No,
        environment: Vec::new(),
        tools: Vec::new(),
        skills: Vec::new(),
        errors: Vec::new(),
        asking_errors: Vec::new(),
        provisional: false,
        basis: fingerprint::basis(contract),
        lowering: None,
        open_needs: Vec::new(),
        diagnostics: Vec::new(),
    };
    let title = contract.title.as_deref().map(|title| {
        let words = words::tokens(title)
            .into_iter()
            .filter(words::Token::is_word);
        words
            .map(|word| word.text.to_lowercase())
            .collect::<Vec<_>>()
            .join(" ")
    });
    let (fields, needs, supplied, one_per, except, views, emits, routine) = Default::default();
    let place = Place::line(report.file, contract.name_line);
    let title = title.filter(|title| !title.is_empty());
    Node {
        intent,
        place,
        title,
        fields,
        statements: Vec::new(),
        host: None,
        needs,
        supplied,
        one_per,
        except,
        views,
        emits,
        routine,
    }
}

fn lower(contract: &Contract, node: &mut Node, report: &mut Report) {
    let intent = &mut node.intent;
    let requires = requires::read(contract, report);
    read_runtime(contract, intent, report);
    let fields = Fields::of(contract);
    let maintains = maintains::read(
        contract,
        &fields,
        intent.runtime.writes().next().is_some(),
        report,
    );
    super::fetch::read(contract, intent, &maintains.canonicalizer, report);
    super::revision::read_follow(contract, intent, report);
    intent.invariants = super::boundary::invariants(contract, report);
    intent.routes = super::boundary::routes(contract);
    let external = timing::is_external(contract);
    timing::read(contract, &fields, intent, report);
    if !external && intent.routes.is_empty() {
        super::fetch::poll_by_default(intent);
    }
    intent.runtime.wakes_on_schedule = runtime::wakes_on_schedule(contract, intent, report);
    intent.fed_by_events =
        intent.gateway || external || requires.from_caller || !intent.routes.is_empty();
    intent.files = requires
        .globs
        .into_iter()
        .map(|(glob, each, line)| FileSlot::new(glob, each, line))
        .collect();
    intent.logs = requires.logs;
    if !intent.runtime.edit.is_empty() && !intent.files.iter().any(|slot| intent.edits(slot)) {
        intent.runtime.edit.clear();
        let is_the_key = |block: &&Block| {
            block
                .entry()
                .is_some_and(|(key, _)| key.to_lowercase().starts_with("edit"))
        };
        if let Some(block) = contract.blocks("runtime").find(is_the_key) {
            let message = "`edit` covers no member of this node, so it has no effect";
            report.say(
                block,
                Code::RUNTIME_UNKNOWN,
                message,
                "require the files as in \"- each `docs/**/*.md`\"",
            );
        }
    }
    intent.runtime.section = runtime::section(contract, &intent.runtime, report);
    let has_needs = !requires.needs.is_empty() || requires.from_caller;
    super::fetch::check_addresses(contract, intent, has_needs, report);
    (intent.canonicalizer, intent.postconditions) =
        (maintains.canonicalizer, maintains.postconditions);
    runtime::check_by_block(contract, intent, report);
    super::language::read(contract, intent, report);
    for block in contract
        .blocks("emits")
        .filter(|block| intent.gateway && block.is_prose())
    {
        let names = runtime::names(block)
            .into_iter()
            .filter(|_| block.is_bullet() || !block.text.contains(' '));
        node.emits
            .extend(names.map(|name| (name, Place::of(report.file, block))));
    }
    (node.fields, node.needs, node.except) = (maintains.fields, requires.needs, requires.except);
    node.views = requires.views;
    node.statements = maintains.statements;
    node.supplied.clone_from(&requires.supplied);
    node.one_per = super::families::one_per(contract, report.file);
    let needed = node
        .needs
        .iter()
        .filter_map(|need| need.keys.first().cloned())
        .collect();
    let routine = Routine {
        supplied: requires.supplied,
        maintained: node.fields.clone(),
        needed,
        labelled: node.labelled_paths(),
        ..Routine::read(contract, report)
    };
    node.routine = (!routine.is_idle()).then(|| routine.into());
}

fn read_runtime(contract: &Contract, intent: &mut Intent, report: &mut Report) {
    intent.runtime = runtime::read(contract, report);
    if let Some(command) = intent.runtime.command.clone() {
        intent.named_files = shell::named_files(&command);
        // White space counts in a command even where it has no backticks.
        intent.cover(&command);
    }
    intent.environment = runtime::requirements(contract, "environment");
    intent.tools = runtime::requirements(contract, "tools");
    intent.skills = runtime::requirements(contract, "skills");
    intent.errors = runtime::requirements(contract, "errors")
        .into_iter()
        .map(|error| error.name)
        .collect();
    intent.asking_errors = runtime::asking_errors(contract);
}

/// The intent of a contract that reads nothing and calls nothing.
pub fn alone(path: &str, text: &str) -> Option<Intent> {
    draft(path, text.as_bytes())
        .nodes
        .pop()
        .map(|node| node.intent)
}
