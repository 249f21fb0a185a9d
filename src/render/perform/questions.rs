//! What a script asks of a model: conditions, choices, sessions, and to give a value the shape that code needs.

use serde_json::{Value, json};

use super::frame::{self, Frame};
use super::interpret::Run;
use super::leaf::{Ask, Leaf, Wanted};
use super::{Flow, wrong};
use crate::pure::compile::Routine;
use crate::pure::script::{Body, Condition, Expr, Retry, Session};
use crate::pure::truth::Truth;

/// An agent that rewrites none of its memory keeps this much of what it has said.
const MEMORY_BYTES: usize = 64 << 10;

impl Run<'_> {
    /// `None` if it is English.
    fn decide(self, condition: &Condition, frame: &Frame) -> Option<Flow<bool>> {
        let values: Vec<_> = condition
            .paths()?
            .iter()
            .map(|(name, steps)| frame::select(&frame.get(name), steps))
            .collect();
        let decided = condition.decide(&values, self.dispatcher.stage.now)?;
        Some(decided.or_else(|error| {
            let hint = condition.paths().unwrap_or_default().iter().zip(&values).find_map(|((name, steps), value)| {
                let text = value.as_str().filter(|text| text.parse::<f64>().is_ok() || text.parse::<bool>().is_ok())?;
                let is_argument = steps.is_empty() && self.unit.it.routine.parameters.iter().any(|it| it.name == *name);
                is_argument
                    .then(|| format!("; `{name}` is text, so give it as `--arg {name}:={text}`, or declare its type"))
            });
            wrong(format!("`{}` cannot be decided: {error}{}", condition.text, hint.unwrap_or_default()))
        }))
    }

    fn about(self, wanted: Wanted, text: &str, frame: &Frame) -> Ask {
        self.question(wanted, text.to_owned(), frame.evidence(text).into())
    }

    async fn ask(self, ask: Ask, retry: Retry) -> Flow<Value> {
        self.dispatcher
            .ask(Leaf::Ask(ask.into()), retry, self.cap)
            .await
    }

    fn question(self, wanted: Wanted, text: String, context: Value) -> Ask {
        let intent = &self.unit.it.intent;
        Ask {
            wanted,
            text,
            context,
            model: intent.runtime.model.clone(),
            path: intent.path.clone(),
            ..Ask::default()
        }
    }

    /// The items of a text that a loop goes over, as a session's result often is.
    pub(super) async fn listed(self, text: &str) -> Flow<Value> {
        if let Ok(list @ Value::Array(_)) = crate::pure::truth::json::parse(text.as_bytes()) {
            return Ok(list);
        }
        let task =
            "Split `text` into the items that it lists, and give them unchanged as a JSON list."
                .to_owned();
        let ask = self.question(Wanted::Work { memory: None }, task, json!({ "text": text }));
        Ok(
            match self.ask(ask, Retry::default()).await?["result"].take() {
                list @ Value::Array(_) => list,
                only => json!([only]),
            },
        )
    }

    /// A node may return its whole truth under one name. If the facets are not its keys, the agent sorts it into them.
    pub(super) async fn with_facets(self, mut returned: Value, frame: &Frame<'_>) -> Flow<Value> {
        let it = &self.unit.it;
        let is_alone = returned.as_object().is_some_and(|fields| fields.len() == 1);
        let Some(whole) = it
            .routine
            .whole_truth(&it.intent)
            .and_then(|name| returned.get_mut(name))
            .filter(|_| is_alone)
        else {
            return Ok(returned);
        };
        let facets = &it.intent.canonicalizer.facets;
        if facets.iter().all(|facet| whole.get(facet.key()).is_some()) {
            return Ok(whole.take());
        }
        let wanted = Wanted::Facets(facets.iter().map(|facet| facet.key().to_owned()).collect());
        let contract = self
            .dispatcher
            .stage
            .callables
            .texts
            .get(&it.intent.path)
            .map(|bytes| without_a_gate(&String::from_utf8_lossy(bytes), &it.routine));
        let context =
            json!({ "returned": whole, "prior": *frame.get("prior"), "contract": contract });
        let task = format!("Sort what `{}` returned into its facets.", it.intent.name);
        self.ask(self.question(wanted, task, context), Retry::default())
            .await
    }

    pub(super) async fn holds(self, condition: &Condition, frame: &Frame<'_>) -> Flow<bool> {
        match self.decide(condition, frame) {
            Some(decided) => decided,
            None => Ok(self
                .ask(
                    self.about(Wanted::Verdict, &condition.text, frame),
                    Retry::default(),
                )
                .await?
                == true),
        }
    }

    pub(super) async fn choose<'b>(
        self,
        criteria: &str,
        options: &'b [(String, Body)],
        frame: &Frame<'_>,
    ) -> Flow<&'b Body> {
        let wanted = Wanted::OneOf(options.iter().map(|(label, _)| label.clone()).collect());
        let chosen = self
            .ask(self.about(wanted, criteria, frame), Retry::default())
            .await?;
        options
            .iter()
            .find(|(label, _)| chosen == **label)
            .map_or_else(|| wrong("the agent chose no option"), |(_, body)| Ok(body))
    }

    /// `fields` are those that the script reads from its result.
    pub(super) async fn session(
        self,
        session: &Session,
        fields: Vec<&String>,
        frame: &Frame<'_>,
    ) -> Flow<Value> {
        let agent = session
            .agent
            .as_ref()
            .and_then(|name| self.script.agent(name));
        let keeper = agent
            .filter(|agent| agent.persists)
            .map(|agent| &agent.name);
        let intent = &self.unit.it.intent;
        let mut ask = self.question(Wanted::Work { memory: None }, String::new(), Value::Null);
        (ask.tools, ask.environment) = (intent.tools.clone(), intent.environment.clone());
        let mut texts = Vec::new();
        for (name, value) in agent
            .into_iter()
            .flat_map(|agent| &agent.properties)
            .chain(&session.properties)
        {
            let own = Frame::under(frame);
            if name != "prompt" && name != "context" {
                // A bare word that is no variable stands for itself.
                let words = value
                    .words()
                    .into_iter()
                    .filter(|word| frame.get(word).is_null());
                words.for_each(|word| own.bind(word, word.into()));
            }
            let given = self.value(value, &own).await?;
            match (name.as_str(), value) {
                ("prompt", _) => texts.push(frame::text(&given)),
                ("shape", _) => texts.push(format!("Keep to these bounds: {given}")),
                ("model", _) => ask.model = Some(frame::text(&given)),
                ("skills", _) => ask
                    .skills
                    .extend(given.as_array().into_iter().flatten().map(frame::text)),
                ("context", Expr::Reference(named)) if named.steps.is_empty() => {
                    ask.context = Truth::from_iter([(named.name.clone(), given)]).into()
                }
                ("context", _) => ask.context = given,
                _ => {
                    if name == "permissions" {
                        ask.tools.retain(|tool| is_permitted(&tool.name, &given));
                    }
                    texts.push(format!(
                        "The script sets your `{name}` to {given}. Keep to that."
                    ));
                }
            }
        }
        let has_context = session.properties.iter().any(|(name, _)| name == "context");
        if !has_context {
            ask.context = frame.evidence("").into();
        }
        ask.fields = fields.into_iter().cloned().collect();
        let _turn = match keeper {
            Some(name) => Some(self.dispatcher.turn(name).await),
            None => None,
        };
        let memory = keeper.map(|name| {
            self.dispatcher
                .memory
                .borrow()
                .get(name)
                .cloned()
                .unwrap_or_default()
        });
        (ask.wanted, ask.text) = (Wanted::Work { memory }, texts.join("\n\n"));
        let callables = self.dispatcher.stage.callables;
        if std::ptr::eq(self.unit, &callables.library[callables.root]) {
            let all = &self.dispatcher.watched;
            let is_narrow = frame.is_in_round() || has_context;
            ask.files = if is_narrow {
                all.named(&ask.text, &ask.context)
            } else {
                all.clone()
            };
            ask.watched = ask.files.digest_beside(&ask.context);
        }
        let mut answer = self.ask(ask, session.retry).await?;
        if let Some(name) = keeper {
            let mut all = self.dispatcher.memory.borrow_mut();
            let memory = all.entry(name.clone()).or_default();
            match &answer["memory"] {
                Value::Null => {
                    *memory += &format!("{}\n", frame::text(&answer["result"]));
                    memory.drain(
                        ..memory.ceil_char_boundary(memory.len().saturating_sub(MEMORY_BYTES)),
                    );
                }
                rewritten => *memory = frame::text(rewritten),
            }
        }
        Ok(answer["result"].take())
    }
}

/// A contract's text, without its script if that has a gate.
fn without_a_gate(contract: &str, routine: &Routine) -> String {
    let script = routine.script_lines();
    let is_shown = |number: &usize| routine.gate.is_none() || !script.contains(number);
    let lines = (1..).zip(contract.split_inclusive('\n'));
    lines
        .filter_map(|(number, line)| is_shown(&number).then_some(line))
        .collect()
}

/// A tool is withheld unless `permissions` is silent about its kind, or allows that outright.
fn is_permitted(tool: &str, permissions: &Value) -> bool {
    let kind = if tool.starts_with("cli:") {
        "bash"
    } else {
        "network"
    };
    permissions[kind].is_null() || permissions[kind] == "allow"
}
