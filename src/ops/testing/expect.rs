//! Checks what a test expects: CEL by code, and English by the agent or its recording.

use serde_json::{Value, json};

use super::case::{Case, Expectation};
use super::{Finding, Tested};
use crate::host::settings::Settings;
use crate::pass::Result;
use crate::pure::truth::cel::Condition;
use crate::pure::truth::{Truth, json};
use crate::render::{self, Outcome, Question, Scratch};

/// What the last step left.
pub struct Ending {
    pub truth: Value,
    /// The agent sees only this, so that a time in the truth does not void the recording of its verdicts.
    pub material: Value,
    pub rendered: Value,
    pub failed: Value,
}

pub fn check(
    case: &Case,
    expectations: &[Expectation],
    ending: &Ending,
    settings: &Settings,
    tested: &mut Tested,
) -> Result<()> {
    let variables = [
        ("truth", &ending.truth),
        ("rendered", &ending.rendered),
        ("failed", &ending.failed),
    ];
    let finding = |expected: &Expectation, why: &str| {
        let verb = if expected.wanted {
            "expected"
        } else {
            "did not expect"
        };
        Finding::at(
            &case.path,
            expected.line,
            format!("{verb} {}; {why}", expected.condition.text),
        )
    };
    let mut english = Vec::new();
    for expected in expectations {
        match expected
            .condition
            .cel
            .as_ref()
            .map(|source| Condition::parse(source)?.holds(&variables, settings.now()))
        {
            None => english.push(expected),
            Some(Ok(holds)) if holds == expected.wanted => {}
            Some(Ok(holds)) => {
                let truth = crate::pure::text::cut(&ending.truth.to_string(), 300).into_owned();
                tested.failures.push(finding(
                    expected,
                    &format!(
                        "it is {holds}, with the truth {truth} and rendered {}",
                        ending.rendered
                    ),
                ));
            }
            Some(Err(error)) => tested.failures.push(finding(
                expected,
                &format!("it could not be evaluated: {error}"),
            )),
        }
    }
    let has_judge =
        settings.agent.is_some() || settings.tape.as_ref().is_some_and(|tape| !tape.is_blank());
    if english.is_empty() || !has_judge {
        tested.unchecked.extend(
            english.iter().map(|expected| {
                finding(expected, "only an agent can check English, and none is set")
            }),
        );
        return Ok(());
    }
    let statements: Truth = english
        .iter()
        .map(|it| (it.condition.id.clone(), it.condition.text.as_str().into()))
        .collect();
    let holds = |truth: &Truth, id: &str| truth.get("verdicts")?[id]["holds"].as_bool();
    let question = Question {
        node: &case.name.as_str().into(),
        contract: include_str!("verdicts.md"),
        cause: "a test",
        files: vec![
            (
                "result.json".to_owned(),
                json::pretty(&json!({ "truth": ending.material, "rendered": ending.rendered })),
            ),
            ("statements.json".to_owned(), json::pretty(&statements)),
        ],
        mark: ("judge", statements.clone().into()),
        judge: &|truth| {
            statements
                .keys()
                .find(|id| holds(truth, id).is_none())
                .map(|id| format!("`verdicts.{id}.holds` must be true or false"))
        },
    };
    let why = match question.ask(&Scratch::new()?, settings, &settings.budget())? {
        Outcome::Rendered(output, _) => {
            let truth = output.truth.tree();
            for expected in english
                .iter()
                .filter(|it| holds(&truth, &it.condition.id) != Some(it.wanted))
            {
                let reason = truth["verdicts"][&expected.condition.id]["reason"]
                    .as_str()
                    .unwrap_or("no");
                tested
                    .failures
                    .push(finding(expected, &format!("the agent says: {reason}")));
            }
            return Ok(());
        }
        Outcome::Failed(reason, ..) => reason.message,
        Outcome::Deferred(why) | Outcome::AgentUnavailable(why) => why,
        Outcome::Interrupted => "it was interrupted".to_owned(),
    };
    let list = if why == render::NO_RECORDING {
        &mut tested.failures
    } else {
        &mut tested.unchecked
    };
    list.extend(english.iter().map(|expected| finding(expected, &why)));
    Ok(())
}
