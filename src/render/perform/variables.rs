//! The variables under `### Environment` that a script reads by name.
//!
//! A script holds a secret only as `$NAME`. The value is put in where the script itself writes that name in an argument
//! of a command, and never by looking at data, which anyone may have written.

use serde_json::Value;

use super::dispatcher::Dispatcher;
use super::frame::Frame;
use super::interpret::Run;
use super::leaf::Unsealed;
use super::{Flow, wrong};
use crate::pure::compile::{Requirement, Target, Unit};
use crate::pure::script::{Expr, Fields};
use crate::pure::truth::Truth;
use crate::render::secrets;

impl Dispatcher<'_> {
    /// One that is optional and not set is null.
    pub fn variables_of(&self, unit: &Unit) -> Truth {
        let settings = self.stage.settings;
        let value = |wanted: &Requirement| {
            let text = settings.listed_text(&unit.it.intent, &wanted.name)?;
            let is_secret = secrets::is_secret(wanted, &text, settings);
            Some(if is_secret { sealed(wanted) } else { text })
        };
        read_by(unit)
            .map(|wanted| (wanted.name.clone(), value(wanted).into()))
            .collect()
    }
}

fn read_by(unit: &Unit) -> impl Iterator<Item = &Requirement> {
    let routine = &unit.it.routine;
    let is_a_field = |name| routine.maintained.contains(name) || routine.needed.contains(name);
    let listed = unit.it.intent.environment.iter();
    listed.filter(move |it| unit.checked.free.contains(&it.name) && !is_a_field(&it.name))
}

fn sealed(secret: &Requirement) -> String {
    format!("${}", secret.name)
}

impl Run<'_> {
    pub(super) async fn unseal(
        self,
        target: Option<&Target>,
        arguments: &Fields,
        frame: &Frame<'_>,
    ) -> Flow<Unsealed> {
        let stage = self.dispatcher.stage;
        let mut unsealed = Unsealed::default();
        let open = Frame::under(frame);
        for wanted in read_by(self.unit) {
            let is_named = arguments.iter().any(|(_, it)| names(it, &wanted.name));
            if is_named && *frame.get(&wanted.name) == sealed(wanted) {
                let value = stage
                    .settings
                    .listed_text(&self.unit.it.intent, &wanted.name);
                open.bind(&wanted.name, Value::from(value));
                unsealed.variables.push(Requirement {
                    secret: true,
                    ..wanted.clone()
                });
            }
        }
        let Some(first) = unsealed.variables.first() else {
            return Ok(unsealed);
        };
        let callee = match target {
            Some(Target::Function(id)) => Some(&stage.callables.library[*id]),
            _ => None,
        };
        let Some(callee) = callee.filter(|it| it.script.is_none()) else {
            return wrong(format!(
                "`{}` is a secret, which one script cannot hand to another; list it under `### Environment` of the function that uses it",
                first.name
            ));
        };
        if callee.it.intent.runtime.command.is_none() {
            return Ok(Unsealed::default());
        }
        for (name, value) in arguments {
            if unsealed.variables.iter().any(|it| names(value, &it.name)) {
                let value = self.value(value, &open).await?;
                unsealed.arguments.insert(name.clone(), value);
            }
        }
        Ok(unsealed)
    }
}

/// Whether a value is made without any call, and has this variable among its parts.
fn names(value: &Expr, variable: &str) -> bool {
    let mut is_named = false;
    let mut parts = vec![value];
    while let Some(part) = parts.pop() {
        match part {
            Expr::Literal(_) => {}
            Expr::Reference(it) => {
                is_named |= it.name == variable;
                parts.extend(&it.steps);
            }
            Expr::Text(inner) | Expr::List(inner) => parts.extend(inner),
            Expr::Sum(pair) => parts.extend(pair.iter()),
            Expr::Object(fields) => parts.extend(fields.iter().map(|(_, it)| it)),
            _ => return false,
        }
    }
    is_named
}
