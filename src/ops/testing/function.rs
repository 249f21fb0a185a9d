//! A test whose subject is a function: each step is a call, and its fixtures are the arguments.

use std::sync::Arc;

use serde_json::{Value, json};

use super::expect::{self, Ending};
use super::{Case, Finding, Suite, Tested, snapshot, stage};
use crate::host::tape::Tape;
use crate::ops::run::Function;
use crate::pass::Result;
use crate::pure::compile::{Code, Place};
use crate::pure::id::Instant;
use crate::pure::ledger::Called;
use crate::pure::text::{self, Objection};
use crate::pure::truth::{Truth, json};
use crate::render::perform::Unfinished;

impl Suite<'_> {
    pub(super) fn call(
        &self,
        case: &Case,
        function: &Function,
        tape: &Arc<Tape>,
        tested: &mut Tested,
    ) -> Result<Option<String>> {
        let name = &function.intent().name;
        let settings = self
            .context
            .settings
            .for_test(Instant::from_unix(stage::START), tape);
        let mut arguments = Truth::new();
        let mut text = snapshot::HEADER.to_owned();
        let mut ending = None;
        for step in &case.steps {
            let mut wrong = |place: &Place, message: String| {
                let known: Vec<_> = function.parameters().iter().map(|it| &it.name).collect();
                tested.diagnostics.push(place.say(
                    &case.path,
                    Code::TEST_INVALID,
                    message,
                    format!(
                        "give its parameters as fixtures: {}",
                        text::list(&known, 20)
                    ),
                ));
            };
            if step.is_scenario {
                arguments.clear();
            }
            for fixture in &step.fixtures {
                if !step.is_scenario
                    && function
                        .parameters()
                        .iter()
                        .all(|it| it.name != fixture.key)
                {
                    wrong(
                        &fixture.place,
                        format!("`{name}` has no parameter `{}`", fixture.key),
                    );
                }
                arguments.insert(fixture.key.clone(), fixture.json());
            }
            for parameter in function.missing(&arguments) {
                arguments.insert(parameter.name.clone(), Value::Null);
            }
            if !tested.diagnostics.is_empty() {
                return Ok(None);
            }
            let scratch = crate::render::Scratch::new()?;
            let performed = function.call(
                self.context,
                &settings,
                &self.context.snapshot()?,
                arguments.clone(),
                &scratch,
                None,
            )?;
            let (result, trace) = performed.map_or_else(
                |Objection(why)| (Err(Unfinished::Deferred(why)), Vec::new()),
                |it| (it.result, it.trace),
            );
            let (outcome, truth) = match result {
                Ok(truth) => ("rendered", Value::from(truth)),
                Err(Unfinished::Failed(..)) if case.foresees_failure() => ("failed", Value::Null),
                Err(unfinished) => {
                    let (why, said) = match unfinished {
                        Unfinished::Failed(reason, said) => (reason.message, said),
                        Unfinished::Deferred(why) | Unfinished::AgentUnavailable(why) => {
                            (why, Vec::new())
                        }
                        Unfinished::Asking(question) => (question.unanswered(), Vec::new()),
                        Unfinished::Interrupted => ("it was interrupted".to_owned(), Vec::new()),
                    };
                    let diff =
                        Some(text::tail(&said, 2000).into_owned()).filter(|said| !said.is_empty());
                    tested.failures.push(Finding {
                        diff,
                        ..Finding::at(
                            &case.path,
                            case.place.line,
                            format!("in \"{}\": {name}: {why}", step.name),
                        )
                    });
                    return Ok(None);
                }
            };
            text += &format!(
                "\n## {}\n\n{outcome} {}\n{}",
                text::one_line(&step.name),
                text::one_line(name.as_str()),
                String::from_utf8_lossy(&json::pretty(&truth))
            );
            let named = |own: &str, how: Called| {
                let calls = trace
                    .iter()
                    .filter(|it| it.outcome == how)
                    .map(|it| it.call.as_str());
                json!(
                    calls
                        .chain((outcome == own).then_some(name.as_str()))
                        .collect::<std::collections::BTreeSet<_>>()
                )
            };
            let last = ending.insert(Ending {
                material: truth.clone(),
                truth,
                rendered: named("rendered", Called::Ran),
                failed: named("failed", Called::Failed),
            });
            expect::check(case, &step.expectations, last, &settings, tested)?;
        }
        if let Some(ending) = ending {
            expect::check(case, &case.expectations, &ending, &settings, tested)?;
        }
        Ok(Some(text))
    }
}
