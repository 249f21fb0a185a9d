//! What `compile` and `lint` say of the skills and tools that contracts list and this machine lacks.

use crate::host::settings::Settings;
use crate::pure::compile::{self, Code, Diagnostic, Place, Severity};
use crate::pure::contract;
use crate::render::Grants;

/// `severity` is that of one that is not optional. They describe this machine, so they belong in no graph.
pub fn unresolved(
    path: &str,
    bytes: &[u8],
    settings: &Settings,
    severity: Severity,
) -> Vec<Diagnostic> {
    let mut all = Vec::new();
    // Most contracts list neither, and need not be compiled again.
    let text = String::from_utf8_lossy(bytes).to_lowercase();
    if !text.contains("# tools") && !text.contains("# skills") {
        return all;
    }
    let draft = compile::draft(path, bytes);
    for lacking in draft
        .intents()
        .flat_map(|it| Grants::unresolved(it, settings))
    {
        let name = &lacking.wanted.name;
        let file = contract::parse(&draft.path, bytes);
        let is_its_bullet =
            |line: &str| line.trim_start().starts_with(['-', '*', '+']) && line.contains(name);
        let line = file
            .text
            .lines()
            .position(is_its_bullet)
            .unwrap_or_default()
            + 1;
        let code = if lacking.is_skill {
            Code::SKILL_UNRESOLVED
        } else {
            Code::TOOL_UNRESOLVED
        };
        let (message, next) = lacking.lack.split_once("; ").unwrap_or((&lacking.lack, ""));
        let places = Vec::from_iter(lacking.searched.iter().map(|it| it.display().to_string()));
        let mut message = message.to_owned();
        if !places.is_empty() {
            message += &format!("; searched {}", places.join(", "));
        }
        let place = Place::line(&file, line).narrowed_to(name);
        let mut found = place.say(&draft.path, code, message, next);
        if !lacking.wanted.optional {
            found.severity = severity;
        }
        all.push(found);
    }
    all
}
