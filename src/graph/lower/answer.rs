//! Validates an agent's answer. Each error goes back to the agent, so it says what to mend.

use serde::Deserialize;
use serde_json::Value;

use super::paths;
use crate::graph::Graph;
use crate::pure::compile::{self, Intent, Lowering, Wired};
use crate::pure::id::{Facet, NodeName};
use crate::pure::text::{self, Objection};
use crate::pure::truth::cel::{Condition, Shape};
use crate::pure::truth::{Effect, Rule, Truth, schema};

/// Anything more often is a slip, and would spend money all day.
const MIN_CADENCE: u64 = 5 * 60;
const MAX_SCHEMA_BYTES: usize = 32 << 10;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Answer {
    schema: Option<Value>,
    rules: Vec<PathRule>,
    postconditions: Vec<Check>,
    cadence: Option<String>,
    needs: Vec<Need>,
    split: Vec<String>,
}

#[derive(Deserialize)]
struct PathRule {
    path: String,
    effect: String,
    step: Option<f64>,
}

#[derive(Deserialize)]
struct Check {
    id: String,
    cel: String,
}

#[derive(Deserialize)]
struct Need {
    need: usize,
    #[serde(default)]
    edges: Vec<Edge>,
    reason: String,
}

#[derive(Deserialize)]
struct Edge {
    producer: NodeName,
    facet: Facet,
}

pub fn read(truth: &Truth, node: &Intent, graph: &Graph) -> Result<Lowering, Objection> {
    let given: Truth = truth
        .iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    let answer = Answer::deserialize(Value::Object(given))
        .map_err(|error| format!("the answer is malformed: {error}"))?;
    let mut lowering = node
        .lowered()
        .cloned()
        .unwrap_or_else(|| Lowering::empty(node.basis));
    lowering.refused = None;
    if node.provisional {
        lowering.rules = rules(&answer, node)?;
        lowering.schema = answer.schema.as_ref().map(Value::to_string);
        lowering.checks = answer
            .postconditions
            .iter()
            .map(|given| check(given, node))
            .collect::<Result<_, _>>()?;
        lowering.cadence_seconds = answer
            .cadence
            .as_deref()
            .map(|given| cadence(given, node))
            .transpose()?;
        let split = answer
            .split
            .iter()
            .filter(|_| node.canonicalizer.facets.is_empty())
            .take(12);
        lowering.split = split.map(|name| text::excerpt(name, 60)).collect();
    }
    if let Some(extra) = answer
        .needs
        .iter()
        .find(|given| !node.open_needs.iter().any(|open| open.need == given.need))
    {
        return Err(format!("need {} is not among the question's needs", extra.need).into());
    }
    for open in &node.open_needs {
        let given = answer
            .needs
            .iter()
            .find(|given| given.need == open.need)
            .ok_or_else(|| format!("`needs` has no entry for need {}", open.need))?;
        let edges = given
            .edges
            .iter()
            .map(|given| edge(given, node, graph))
            .collect::<Result<_, _>>()?;
        let reason = text::excerpt(&given.reason, 300);
        lowering.needs.retain(|earlier| earlier.need != open.need);
        lowering.needs.push(Wired {
            need: open.need,
            words: open.words.clone(),
            edges,
            reason,
        });
    }
    Ok(lowering)
}

fn rules(answer: &Answer, node: &Intent) -> Result<Vec<Rule>, Objection> {
    let described = answer
        .schema
        .as_ref()
        .map(paths::fields)
        .unwrap_or_default();
    let facets = &node.canonicalizer.facets;
    if let Some(given) = &answer.schema {
        schema::compile(given).map_err(|why| format!("`schema` is no JSON Schema: {why}"))?;
        if given["type"] != "object" || given.to_string().len() > MAX_SCHEMA_BYTES {
            return Err("`schema` must have the type `object`, and be under 32 KiB".into());
        } else if let Some(facet) = facets
            .iter()
            .find(|facet| !described.iter().any(|(path, _)| *path == [facet.key()]))
        {
            return Err(format!(
                "`schema` lacks the facet `{}` as a top-level property",
                facet.key()
            )
            .into());
        }
    }
    let in_force: Vec<_> = node.canonicalizer.all_rules().collect();
    let mut rules = Vec::new();
    for PathRule { path, effect, step } in &answer.rules {
        let field = paths::parse(path)
            .ok_or_else(|| format!("`{path}` is not JSONPath of the kind described"))?;
        let effect = match (effect.as_str(), step) {
            ("immaterial", _) => Effect::Immaterial,
            ("unordered", _) => Effect::Unordered,
            ("ignore_case", _) => Effect::IgnoreCase,
            ("ignore_white_space", _) => Effect::IgnoreWhiteSpace,
            ("round", Some(step)) if *step > 0.0 => Effect::RoundTo(*step),
            _ => {
                return Err(format!("`{effect}` for `{path}` is not an effect, or is `round` without a `step` above 0").into());
            }
        };
        let reached: Vec<_> = described
            .iter()
            .map(|(path, _)| path)
            .filter(|path| (1..=path.len()).any(|end| field.matches(&path[..end])))
            .collect();
        if reached.is_empty() {
            return Err(format!("`{path}` is not in the schema").into());
        }
        // A rule inside a facet may give its path from there, so every end of a path is tried.
        let touches = |rule: &&&Rule| {
            reached
                .iter()
                .any(|path| (0..path.len()).any(|start| rule.field.matches(&path[start..])))
        };
        let clashes = |rule: &&&Rule| match (&rule.effect, &effect) {
            (Effect::Immaterial, _) => false,
            (Effect::Material, Effect::Unordered) => false,
            (Effect::Material, _) | (_, Effect::Immaterial) => true,
            (Effect::RoundTo(said), Effect::RoundTo(step)) => said != step,
            _ => false,
        };
        if let Some(rule) = in_force.iter().filter(touches).find(clashes) {
            return Err(format!(
                "the rule for `{path}` overrides the contract, which says that {rule}"
            )
            .into());
        }
        rules.push(Rule { field, effect });
    }
    let all: Vec<_> = rules
        .iter()
        .chain(in_force)
        .filter(|rule| rule.effect == Effect::Immaterial)
        .collect();
    let counts = |path: &[&str]| {
        !(1..=path.len()).any(|end| all.iter().any(|rule| rule.field.matches(&path[..end])))
    };
    let material: Vec<_> = described
        .iter()
        .filter(|(path, has_inner)| !has_inner && counts(path))
        .map(|(path, _)| path[0])
        .collect();
    let drops = rules.iter().any(|rule| rule.effect == Effect::Immaterial);
    match facets.iter().find(|facet| !material.contains(&facet.key())) {
        Some(facet) if drops => Err(format!(
            "the rules leave nothing material in the facet `{}`",
            facet.name
        )
        .into()),
        None if drops && material.is_empty() => {
            Err("the rules leave nothing material in the truth".into())
        }
        _ => Ok(rules),
    }
}

fn check(Check { id, cel }: &Check, node: &Intent) -> Result<(String, String), Objection> {
    if !node
        .postconditions
        .iter()
        .any(|condition| condition.id == *id && condition.cel.is_none())
    {
        return Err(format!("`{id}` is not among the question's postconditions").into());
    }
    let condition = Condition::parse(cel)
        .map_err(|error| format!("the CEL for `{id}` does not compile: {error}"))?;
    let unknown = condition
        .free_variables()
        .into_iter()
        .find(|name| !["truth", "prior", "inputs", "now"].contains(name))
        .map(str::to_owned);
    match unknown.or_else(|| condition.unknown_function()) {
        Some(name) => Err(format!("the CEL for `{id}` uses `{name}`, which is not defined").into()),
        None if condition.shape() == Shape::Value || !condition.reads("truth") => {
            Err(format!("the CEL for `{id}` must be a condition on `truth`").into())
        }
        None => Ok((id.clone(), cel.clone())),
    }
}

fn cadence(given: &str, node: &Intent) -> Result<u64, Objection> {
    if node.timing != Default::default() {
        return Err("`cadence` overrides the clock that the contract gives; leave it out".into());
    }
    let seconds = compile::parse_duration(given).filter(|seconds| *seconds >= MIN_CADENCE);
    seconds.ok_or_else(|| {
        format!("`cadence` is `{given}`, and must be a length of time such as `24h`, of five minutes or more").into()
    })
}

fn edge(
    Edge { producer, facet }: &Edge,
    node: &Intent,
    graph: &Graph,
) -> Result<(NodeName, Facet), Objection> {
    let from = graph
        .get(producer.as_str())
        .ok_or_else(|| format!("there is no node `{producer}`"))?;
    if facet.as_str() != Facet::ATOMIC
        && !from.canonicalizer.facets.iter().any(|declared| {
            declared.name == *facet
                || facet
                    .family()
                    .is_some_and(|stem| declared.name.as_str().starts_with(&format!("{stem}:")))
        })
    {
        return Err(format!("`{producer}` has no facet `{facet}`").into());
    }
    if graph
        .with_producers(from)
        .iter()
        .any(|above| above.name == node.name)
    {
        return Err(format!("an edge from `{producer}` would close a cycle").into());
    }
    Ok((producer.clone(), facet.clone()))
}
