//! What one contract says about calling and being called: its interface, its script and its pattern instances.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::diagnostic::{Code, Place, Report};
use super::parameters::{self, Parameter};
use super::{Handle, gates, runtime};
use crate::pure::contract::{self, Block, BlockKind, Contract, Kind};
use crate::pure::script::{self, Fault, Problem, Script};
use crate::pure::text::{self, Objection};
use crate::pure::truth::{Truth, json};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Routine {
    pub place: Place,
    pub parameters: Vec<Parameter>,
    pub returns: Vec<Parameter>,
    pub slots: Vec<Parameter>,
    pub config: Vec<Parameter>,
    /// A script that parses, and the number of its first line.
    pub(super) script: Option<(String, usize)>,
    /// Each `Declared`, as JSON.
    pub(super) instances: Vec<(String, Place)>,
    /// The words that may name something called. Those that name nothing are dropped when linking.
    pub calls: Vec<String>,
    /// The keys of a node's needs that the caller supplies.
    pub supplied: Vec<String>,
    /// The fields under a node's `### Maintains`, whose prior values its script may read by name.
    pub maintained: Vec<String>,
    /// The keys of a node's other needs.
    pub needed: Vec<String>,
    /// The words that may name an action.
    pub shaped: Vec<String>,
    pub persist: Option<Persist>,
    /// Where it first waits for a person.
    pub gate: Option<Place>,
    /// Each label of a need that names files, with their globs.
    pub labelled: Vec<(String, Vec<String>)>,
    /// Its node is a pattern instance, and its script only calls that.
    pub is_instance: bool,
}

/// Whose memory a function keeps between runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Persist {
    Project,
    User,
}

fn persist(contract: &Contract) -> Option<Persist> {
    let (_, value) = *runtime::entries(contract, "persist").first()?;
    match &*value
        .split(|c: char| !c.is_alphabetic())
        .find(|word| !word.is_empty())?
        .to_lowercase()
    {
        "project" => Some(Persist::Project),
        "user" => Some(Persist::User),
        _ => None,
    }
}

/// A pattern instance, as its YAML has it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Declared {
    #[serde(default)]
    pub name: String,
    pub pattern: String,
    #[serde(default)]
    pub with: BTreeMap<String, Value>,
    #[serde(default)]
    pub config: Truth,
}

impl Routine {
    pub(super) fn read(contract: &Contract, report: &mut Report) -> Self {
        let mut calls = mentioned(contract);
        let instances = instances(contract, report);
        instances
            .iter()
            .for_each(|(instance, _)| instance.names(&mut calls));
        let mut gate = gates::unparsed_line(contract);
        let mut script = source(contract).filter(|(text, line)| match script::parse(text, *line) {
            Ok(script) => {
                gate = script.gate;
                let uses = script.uses.iter().map(|(_, name)| (name, line));
                for (name, line) in script
                    .called
                    .iter()
                    .map(|(name, line)| (name, line))
                    .chain(uses)
                {
                    calls.insert(name.clone());
                    if let Some(Err(Objection(why))) = Handle::parse(name) {
                        report.say_at(*line, Code::DEPENDENCY_INVALID, why, Handle::HOW);
                    }
                }
                true
            }
            Err(problem) => {
                report.diagnostics.push(explain(
                    &problem,
                    &Place::line(report.file, problem.line),
                    report.path,
                ));
                false
            }
        });
        let is_called = matches!(contract.kind, Kind::Function | Kind::Pattern);
        let [parameters, returns, slots, config] = ["parameters", "returns", "slots", "config"]
            .map(|section| {
                if is_called {
                    parameters::read(contract, section)
                } else {
                    Vec::new()
                }
            });
        if script.is_none()
            && runtime::entries(contract, "command").is_empty()
            && let Some(text) = gates::human_gate(contract, &parameters)
        {
            script = Some((text, contract.name_line));
            gate = Some(contract.name_line);
        }
        let instances = instances
            .into_iter()
            .map(|(instance, place)| (json::to_value(&instance).to_string(), place))
            .collect();
        Self {
            place: Place::line(report.file, contract.name_line),
            parameters,
            returns,
            slots,
            config,
            script,
            instances,
            calls: calls.into_iter().collect(),
            shaped: super::boundary::shaped(contract),
            persist: persist(contract),
            gate: gate.map(|line| Place::line(report.file, line)),
            ..Self::default()
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.script.is_none()
            && self.gate.is_none()
            && self.calls.is_empty()
            && self.shaped.is_empty()
    }

    pub(super) fn script(&self) -> Option<Script> {
        self.script
            .as_ref()
            .and_then(|(text, line)| script::parse(text, *line).ok())
    }

    /// The numbers of its script's lines in its file.
    pub fn script_lines(&self) -> std::ops::Range<usize> {
        let lines = |(text, first): &(String, usize)| *first..first + text.lines().count();
        self.script.as_ref().map(lines).unwrap_or_default()
    }

    /// False only if its script never names this variable.
    pub fn may_read(&self, name: &str) -> bool {
        let script = self.script.as_ref();
        self.is_instance || script.is_some_and(|(text, _)| text.contains(name))
    }

    /// The first field above a node's facets is a name for its whole truth.
    pub fn whole_truth(&self, intent: &super::Intent) -> Option<&str> {
        let facets = &intent.canonicalizer.facets;
        let is_whole =
            |name: &&str| !facets.is_empty() && facets.iter().all(|facet| facet.key() != *name);
        self.maintained.first().map(String::as_str).filter(is_whole)
    }

    /// A line of its script.
    pub(super) fn place_of(&self, line: usize) -> Place {
        let text = self
            .script
            .as_ref()
            .and_then(|(text, first)| text.lines().nth(line.checked_sub(*first)?));
        text.map_or_else(|| self.place.clone(), |text| Place::quoting(line, text))
    }

    /// The names of the patterns that it instantiates, and of all that fills their slots.
    pub(super) fn slotted(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        self.instances()
            .for_each(|(instance, _)| instance.names(&mut names));
        names
    }

    pub(super) fn instances(&self) -> impl Iterator<Item = (Declared, &Place)> {
        self.instances
            .iter()
            .filter_map(|(json, place)| Some((serde_json::from_str(json).ok()?, place)))
    }
}

pub(super) fn explain(problem: &Problem, place: &Place, path: &str) -> super::Diagnostic {
    let code = match problem.kind {
        Fault::TooDeep => {
            return place.say(
                path,
                Code::SCRIPT_TOO_DEEP,
                &problem.message,
                "move the inner part into a `block` or a function",
            );
        }
        Fault::Syntax => Code::SCRIPT_SYNTAX,
        Fault::Name => Code::SCRIPT_NAME,
        Fault::Call => Code::SCRIPT_CALL,
        Fault::Argument => Code::SCRIPT_ARGUMENT,
        Fault::Return => Code::SCRIPT_RETURN,
    };
    let mend = match problem.kind {
        Fault::Name if problem.message.ends_with("is not defined") => {
            "bind it with `let`, or list it under `### Parameters`, `### Requires` or `### Environment`,"
        }
        Fault::Call if problem.message.starts_with("there is no function") => {
            "write a `kind: function` contract of that name"
        }
        _ => "mend that",
    };
    let help = format!(
        "{mend} to have code run this script; until then the whole contract goes to the agent, unless it has a gate"
    );
    place.say(path, code, &problem.message, help)
}

/// The fences of its script as one text, with blank lines for whatever is between them.
fn source(contract: &Contract) -> Option<(String, usize)> {
    let is_script = |block: &&Block| matches!(&block.kind, BlockKind::Code { info } if ["prose", "prosescript"].iter().any(|name| info.trim().eq_ignore_ascii_case(name)));
    let mut fences = contract
        .blocks(if contract.kind == Kind::Pattern {
            "delegation"
        } else {
            "execution"
        })
        .filter(is_script)
        .peekable();
    let mut text = String::new();
    let first = fences.peek()?.line + 1;
    let mut next = first;
    for fence in fences {
        text.extend((next..fence.line + 1).map(|_| '\n'));
        text += &fence.text;
        next = fence.line + 1 + fence.text.lines().count();
    }
    Some((text, first))
}

fn instances(contract: &Contract, report: &mut Report) -> Vec<(Declared, Place)> {
    let mut all = Vec::<(Declared, Place)>::new();
    let file = report.file;
    let sections = [
        "patterns",
        "pattern",
        "slots",
        "services",
        "shape",
        "execution",
        "delegation",
        "requires",
        "runtime",
    ];
    for section in contract
        .sections
        .iter()
        .filter(|section| sections.contains(&section.name.as_str()))
    {
        for block in &section.blocks {
            let text = match &block.kind {
                BlockKind::Code { info } if matches!(info.trim(), "yaml" | "yml") => {
                    block.text.clone()
                }
                BlockKind::Bullet if block.text.starts_with("name:") => {
                    let mut lines = file.text[file.line_span(block.line).start..].lines();
                    lines
                        .next()
                        .into_iter()
                        .chain(lines.take_while(|line| line.starts_with(' ')))
                        .collect::<Vec<_>>()
                        .join("\n")
                }
                _ => continue,
            };
            if !text.contains("pattern:") {
                continue;
            }
            let is_list = text
                .lines()
                .map(str::trim)
                .find(|line| !line.is_empty() && !line.starts_with('#'))
                .is_some_and(|line| line.starts_with(['-', '[']));
            let help = "write a list of `name`, `pattern`, `with` and `config`, each with a name of its own";
            match if is_list {
                serde_saphyr::from_str::<Vec<Declared>>(&text)
            } else {
                serde_saphyr::from_str(&text).map(|one| vec![one])
            } {
                Ok(found) => {
                    for instance in found {
                        let offset = text
                            .lines()
                            .position(|line| {
                                line.contains("name:") && line.contains(&instance.name)
                            })
                            .unwrap_or(0);
                        let line = block.line + offset + usize::from(block.is_code());
                        if instance.name.is_empty()
                            || all.iter().any(|(other, _)| other.name == instance.name)
                        {
                            report.say_at(
                                line,
                                Code::INSTANCE_INVALID,
                                "this instance has no name of its own",
                                help,
                            );
                        }
                        all.push((instance, Place::line(file, line)));
                    }
                }
                Err(error) => {
                    let why = error.without_snippet().to_string();
                    report.say(
                        block,
                        Code::INSTANCE_INVALID,
                        format!(
                            "this is no pattern instance: {}",
                            text::cut(why.lines().next().unwrap_or_default(), 200)
                        ),
                        help,
                    );
                }
            }
        }
    }
    all
}

impl Declared {
    pub(super) fn names(&self, names: &mut BTreeSet<String>) {
        names.insert(self.pattern.clone());
        for value in self.with.values().flat_map(members) {
            match (value.as_str(), Self::deserialize(value)) {
                (Some(name), _) => drop(names.insert(name.to_owned())),
                (_, Ok(nested)) => nested.names(names),
                _ => {}
            }
        }
    }
}

/// A slot takes one thing, or a list.
pub(super) fn members(value: &Value) -> &[Value] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// The names after "call", after `pattern:`, and under `delegates`, which an agent may go by.
fn mentioned(contract: &Contract) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for section in contract
        .sections
        .iter()
        .filter(|section| section.name != "description")
    {
        let runs = matches!(&*section.name, "execution" | "delegation");
        for block in contract::walk(&section.blocks) {
            let is_name = |c: char| c.is_alphanumeric() || "-_./:".contains(c);
            if runs
                || ["pattern:", "pattern`:"]
                    .iter()
                    .any(|key| block.text.contains(key))
            {
                let words = block
                    .text
                    .split(|c| !is_name(c))
                    .filter(|word| !matches!(*word, "" | ":" | "the"));
                let words: Vec<_> = words
                    .map(|word| word.trim_end_matches(['.', ':']))
                    .collect();
                let leads = |word: &str| {
                    word == "pattern"
                        || (word == "use" && block.is_code())
                        || runs
                            && ["call", "calls", "calling"]
                                .iter()
                                .any(|verb| word.eq_ignore_ascii_case(verb))
                };
                names.extend(
                    words
                        .windows(2)
                        .filter(|pair| leads(pair[0]))
                        .map(|pair| pair[1].to_owned()),
                );
            }
            if let Some((_, value)) = block
                .entry()
                .filter(|(key, _)| section.name == "shape" && key.eq_ignore_ascii_case("delegates"))
            {
                names.extend(
                    value
                        .split(|c| !is_name(c))
                        .map(|word| word.trim_end_matches(['.', ':']).to_owned()),
                );
                names.extend(block.children.iter().flat_map(runtime::names));
            }
        }
    }
    names.remove("");
    names
}
