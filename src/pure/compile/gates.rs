//! Which contracts wait for a person, and the rule that no model carries one of those out.

use super::diagnostic::Code;
use super::library::{Library, Target, UnitId};
use super::routine::Routine;
use super::{Diagnostic, Parameter};
use crate::pure::contract::{self, Contract, Kind};
use crate::pure::script;

/// The standard library's function that asks a reviewer. It is written in English, for a model to play.
pub(super) const HUMAN_GATE: &str = "human-gate";

/// What `human-gate` takes for approval.
const APPROVALS: [&str; 6] = ["yes", "y", "approve", "approved", "ok", "lgtm"];

/// The line of what looks like a gate, in a contract whose script does not parse or is not fenced as one.
pub(super) fn unparsed_line(contract: &Contract) -> Option<usize> {
    let sections = ["execution", "delegation"].into_iter();
    let blocks = sections.flat_map(|section| contract.blocks(section));
    contract::walk(blocks).find_map(|block| {
        if block.is_code() {
            let offset = block.text.lines().position(script::may_be_a_gate)?;
            Some(block.line + 1 + offset)
        } else {
            script::calls_a_gate(&block.text).then_some(block.line)
        }
    })
}

/// The script by which code carries out `human-gate`, if that is this contract.
pub(super) fn human_gate(contract: &Contract, parameters: &[Parameter]) -> Option<String> {
    if contract.kind != Kind::Function || contract.name != HUMAN_GATE {
        return None;
    }
    let mut text = String::new();
    if parameters.iter().any(|it| it.name == "gate_level") {
        text += "if gate_level == \"none\":\n  return { approved: true }\n";
    }
    text += "let answer = gate \"Do you approve this? Answer yes, or say what to change.\"\n";
    for Parameter { name, .. } in parameters {
        if script::is_name(name) && name != "gate_level" {
            text += &format!("  {name}: {name}\n");
        }
    }
    let spellings = APPROVALS.iter().flat_map(|word| {
        let capitalised = word[..1].to_uppercase() + &word[1..];
        [word.to_string(), capitalised, word.to_uppercase()]
    });
    let approvals = serde_json::Value::from_iter(spellings);
    text += &format!("if answer in {approvals}:\n  return {{ approved: true }}\n");
    Some(text + "return { approved: false, feedback: answer }\n")
}

impl Library {
    /// Whether a unit has a gate, or may call something that has.
    pub fn reaches_a_gate(&self, id: UnitId) -> bool {
        self.first_gate(id).is_some()
    }

    /// The name of the first such contract.
    fn first_gate(&self, id: UnitId) -> Option<&str> {
        if !self.has_gates {
            return None;
        }
        let reach = self.reach(id);
        let mut units = reach.iter().map(|id| &self[*id].it);
        if let Some(gated) = units.find(|it| it.routine.gate.is_some()) {
            return Some(gated.intent.name.as_str());
        }
        let mut foreign = self.foreign(&reach).into_iter();
        foreign.any(is_human_gate).then_some(HUMAN_GATE)
    }

    /// Holds a unit if the agent would be handed a gate with it.
    pub(super) fn gate_fault(&self, id: UnitId) -> Option<Diagnostic> {
        let gated = self.first_gate(id)?;
        let unit = &self[id];
        let Routine { gate, place, .. } = &unit.it.routine;
        let runtime = &unit.it.intent.runtime;
        let say = |message: String, help: &str| {
            let place = gate.as_ref().unwrap_or(place);
            Some(place.say(&unit.it.intent.path, Code::GATE_UNSCRIPTED, message, help))
        };
        if unit.script.is_some() {
            let name = self.english_pattern_over_a_gate(id)?;
            let message =
                format!("the agent would carry out the pattern `{name}`, and with it a gate");
            return say(
                message,
                "give that pattern a script, or ask outside the instance",
            );
        } else if runtime.command.is_some() || runtime.is_built_in() {
            return None;
        }
        let help = if runtime.writes().next().is_some() {
            "code runs no script that publishes files; ask in a node of its own, and require that one here"
        } else {
            "write the steps in a `prose` fence under `### Execution`, and mend each warning about that script"
        };
        let what = match gate {
            Some(_) => "this gate".to_owned(),
            None => format!("the gate in `{gated}`"),
        };
        let message =
            format!("only a person may answer {what}, and the agent would carry out this contract");
        say(message, help)
    }

    fn english_pattern_over_a_gate(&self, id: UnitId) -> Option<&str> {
        let mut targets = Vec::from_iter(self[id].targets.values());
        let mut names = Vec::new();
        while let Some(target) = targets.pop() {
            let Target::Instance(instance) = target else {
                continue;
            };
            let pattern = &self[instance.pattern];
            let has_gate = target.units().iter().any(|id| self.reaches_a_gate(*id));
            if pattern.script.is_none() && has_gate {
                names.push(pattern.it.intent.name.as_str());
            }
            targets.extend(instance.fillers.values());
        }
        names.into_iter().min()
    }
}

pub(super) fn is_human_gate(handle: &super::Handle) -> bool {
    let name = handle.path().rsplit('/').next().unwrap_or_default();
    name.trim_end_matches(".prose.md") == HUMAN_GATE
}
