//! Expands a pattern instance: its slots are bound to what they call, and its config is checked and filled in.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::Value;

use super::diagnostic::listed;
use super::library::{Found, Library, Target, UnitId};
use super::routine::{Declared, members};
use super::{Handle, Parameter};
use crate::pure::text::Objection;
use crate::pure::truth::Truth;

pub struct Instance {
    pub pattern: UnitId,
    /// Its config, and for each slot the name or names that fill it.
    pub variables: Truth,
    /// What those names mean.
    pub fillers: HashMap<String, Target>,
    /// The pattern, and all that fills it.
    pub(super) units: Vec<UnitId>,
}

impl Library {
    /// `earlier` has the instances above it in the same contract. An error is a message and its help.
    pub(super) fn instantiate(
        &self,
        from: &str,
        declared: &Declared,
        earlier: &HashMap<String, Target>,
    ) -> Result<Target, (String, String)> {
        let name = &declared.pattern;
        let pattern = match self.find(from, name) {
            Some(Found::Unit(id)) if self[id].it.is_pattern => id,
            Some(Found::Foreign(_)) => return Ok(Target::Foreign),
            _ if let Some(Err(Objection(why))) = Handle::parse(name) => {
                return Err((why, Handle::HOW.to_owned()));
            }
            _ => {
                return Err((
                    format!("there is no pattern `{name}`"),
                    "name a `kind: pattern` contract, or a dependency such as `std/patterns/guard`"
                        .to_owned(),
                ));
            }
        };
        let unit = &self[pattern];
        let mut fillers = HashMap::default();
        let routine = &unit.it.routine;
        let mut variables = configure(declared, &unit.it.routine.config)?;
        let slots = || {
            format!(
                "its slots, under `with:`, are {}",
                listed(routine.slots.iter().map(|slot| &slot.name))
            )
        };
        if let Some(slot) = routine
            .slots
            .iter()
            .find(|slot| !slot.optional && !declared.with.contains_key(&slot.name))
        {
            return Err((
                format!("the slot `{}` of `{name}` is not filled", slot.name),
                slots(),
            ));
        }
        for (key, value) in &declared.with {
            if routine.slots.iter().all(|slot| slot.name != *key) {
                if !unit.checked.free.contains(key)
                    && routine.parameters.iter().all(|it| it.name != *key)
                {
                    return Err((format!("`{name}` has no slot `{key}`"), slots()));
                }
                variables.insert(key.clone(), value.clone());
                continue;
            }
            let mut names = Vec::new();
            for (place, member) in members(value).iter().enumerate() {
                let (label, target) = match (member.as_str(), Declared::deserialize(member)) {
                    (Some(name), _) => {
                        let called = || {
                            self.slotted(from, name)
                                .map(Target::Function)
                                .or(self.function(from, name))
                        };
                        (name.to_owned(), earlier.get(name).cloned().or_else(called))
                    }
                    (_, Ok(nested)) => (
                        format!("{}@{key}.{place}", nested.pattern),
                        Some(self.instantiate(from, &nested, earlier)?),
                    ),
                    _ => (member.to_string(), None),
                };
                let lacking = || {
                    (
                        format!("there is no function `{label}` for the slot `{key}`"),
                        "name a function, a responsibility or an earlier instance, or a list of them".to_owned(),
                    )
                };
                fillers.insert(label.clone(), target.ok_or_else(lacking)?);
                names.push(Value::from(label));
            }
            variables.insert(
                key.clone(),
                if value.is_array() {
                    names.into()
                } else {
                    names.pop().unwrap_or_default()
                },
            );
        }
        let mut units = BTreeSet::from([pattern]);
        units.extend(fillers.values().flat_map(Target::units));
        Ok(Target::Instance(Arc::new(Instance {
            pattern,
            variables,
            fillers,
            units: units.into_iter().collect(),
        })))
    }
}

/// Each setting under its own name, and all of them under `config`.
fn configure(declared: &Declared, settings: &[Parameter]) -> Result<Truth, (String, String)> {
    let help = || {
        if settings.is_empty() {
            "it takes no config".to_owned()
        } else {
            format!(
                "its config is {}",
                listed(settings.iter().map(|it| &it.name))
            )
        }
    };
    if let Some(key) = declared
        .config
        .keys()
        .find(|key| settings.iter().all(|it| it.name != **key))
    {
        return Err((
            format!("`{}` has no config `{key}`", declared.pattern),
            help(),
        ));
    }
    let mut config = Truth::new();
    for setting in settings {
        let value = match (declared.config.get(&setting.name), setting.kind) {
            (Some(value), Some(kind)) if !kind.admits(value) => {
                return Err((
                    format!("the config `{}` must be {kind}", setting.name),
                    format!("it is described as: {}", setting.about),
                ));
            }
            (Some(value), _) => value.clone(),
            (None, _) if setting.optional => setting.default().unwrap_or_default(),
            (None, _) => {
                return Err((
                    format!(
                        "the config `{}` has no default, and is not given",
                        setting.name
                    ),
                    help(),
                ));
            }
        };
        config.insert(setting.name.clone(), value);
    }
    config.insert("config".to_owned(), config.clone().into());
    Ok(config)
}
