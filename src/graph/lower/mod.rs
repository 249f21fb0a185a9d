//! Lowering by agent: asks about what the rules left in English, one contract at a time, and lets
//! only answers that code has validated into the graph.

mod answer;
mod paths;
#[cfg(test)]
mod tests;

use serde_json::{Value, json};

use super::{Compiled, Compiler, Graph, Result};
use crate::local::{Answers, Context, DailySpend};
use crate::pure::compile::{Intent, Lowering};
use crate::pure::id::NodeName;
use crate::pure::ledger::Cost;
use crate::pure::text::{self, Objection};
use crate::pure::truth::{Truth, json};
use crate::render::{self, Outcome, Question, Scratch};
use crate::store::format::Answer;
use crate::store::{Snapshot, Watched};

/// The contract of the render that answers. It is the same for every node, so that providers can cache it.
const CONTRACT: &str = include_str!("lowering.md");
/// Of the other nodes, the agent is shown this many, nearest in name first.
const MAX_SHOWN: usize = 200;

pub struct Asked {
    pub compiled: Compiled,
    /// Why some questions could not be put.
    pub put_off: Option<String>,
}

/// Whoever has the agent asked.
pub trait Asker {
    /// An error is why the question is not put after all.
    fn begin(&mut self, node: &NodeName, queued: usize) -> Result<(), String>;
    fn end(&mut self, node: &NodeName);
}

pub struct Lower<'a> {
    pub context: &'a Context,
    pub compiler: &'a Compiler,
    /// Ask again where an answer was refused.
    pub retry: bool,
}

impl Lower<'_> {
    /// Compiles, asking the agent whatever it has not been asked. Each answer is kept as soon as it is paid for.
    pub fn compile(
        &self,
        store: &Snapshot,
        watched: &mut Watched,
        daily_spend: &DailySpend,
        asker: &mut dyn Asker,
    ) -> Result<Asked> {
        let mut answers = Answers::load(self.context)?;
        let mut compiled = self
            .compiler
            .compile(store, watched, Some(&answers), true)?;
        let is_wanted = |node: &&Intent| {
            node.wants_lowering()
                || (self.retry && node.lowered().is_some_and(|last| last.refused.is_some()))
        };
        let wanted: Vec<_> = compiled
            .graph
            .nodes()
            .iter()
            .filter(is_wanted)
            .map(|node| node.name.clone())
            .collect();
        let scratch = (!wanted.is_empty()).then(Scratch::new).transpose()?;
        for (place, name) in wanted.iter().enumerate() {
            let (Some(scratch), Some(node)) = (&scratch, compiled.graph.get(name.as_str())) else {
                continue;
            };
            self.context.repo.git.check_version()?;
            let shortage = daily_spend
                .counted(store)?
                .shortage(Default::default())
                .map(|why| why.to_string());
            let answer =
                match shortage.or_else(|| asker.begin(name, wanted.len() - place - 1).err()) {
                    Some(why) => Err(why.into()),
                    None => {
                        render::watch_for_interrupts();
                        let answer = ask(
                            self.context,
                            daily_spend,
                            store,
                            watched,
                            scratch,
                            &compiled.graph,
                            node,
                        )?;
                        asker.end(name);
                        answer
                    }
                };
            match answer {
                Ok(answer) => {
                    daily_spend.budget.count(&answer.cost);
                    answers.keep(self.context, answer)?;
                    // The next answer is checked for cycles against the edges of this one.
                    compiled = self
                        .compiler
                        .compile(store, watched, Some(&answers), true)?;
                }
                // A node that could not be asked about stays held, if what it had is out of date.
                Err(Objection(why)) => {
                    return Ok(Asked {
                        compiled: self
                            .compiler
                            .compile(store, watched, Some(&answers), false)?,
                        put_off: Some(why),
                    });
                }
            }
        }
        Ok(Asked {
            compiled,
            put_off: None,
        })
    }
}

/// The inner error is why the agent cannot be asked here.
fn ask(
    context: &Context,
    daily_spend: &DailySpend,
    store: &Snapshot,
    watched: &mut Watched,
    scratch: &Scratch,
    graph: &Graph,
    node: &Intent,
) -> Result<Result<Answer, Objection>> {
    let mut contract = |node: &Intent| -> Result<Vec<u8>> {
        Ok(watched
            .read_in_root(&node.path)?
            .unwrap_or_default()
            .to_vec())
    };
    let others = if node.open_needs.is_empty() {
        Vec::new()
    } else {
        nearest(graph, node)
    };
    let mut files = vec![
        ("contract.md".to_owned(), contract(node)?),
        (
            "question.json".to_owned(),
            json::pretty(&question(node, &others)),
        ),
    ];
    for other in &others {
        files.push((format!("others/{}.md", other.name.dir()), contract(other)?));
    }
    let sample = store.node(&node.name.dir())?.truth_id()?;
    if let Some(id) =
        sample.filter(|id| store.objects().size(*id).is_ok_and(|size| size < 64 << 10))
    {
        files.push((
            "sample-truth.json".to_owned(),
            store.objects().read(id)?.to_vec(),
        ));
    }
    let read = |truth: &Truth| answer::read(truth, node, graph);
    let asked = Question {
        node: &NodeName::forme(),
        contract: CONTRACT,
        cause: &format!("the contract of {}", text::one_line(node.name.as_str())),
        files,
        mark: ("lower", json!(node.name)),
        judge: &|truth| read(truth).err().map(|why| why.0),
    };
    let refused = |why: String| Lowering {
        refused: Some(why),
        ..node
            .lowered()
            .cloned()
            .unwrap_or_else(|| Lowering::empty(node.basis))
    };
    let answer = |lowering, cost: Cost| Answer {
        node: node.name.clone(),
        lowering,
        cost,
        replaces: node.lowered().cloned().into_iter().collect(),
    };
    Ok(
        match asked.ask(scratch, &context.settings, &daily_spend.budget)? {
            Outcome::Rendered(output, cost) => Ok(answer(
                read(&output.truth.tree()).unwrap_or_else(|why| refused(why.0)),
                cost,
            )),
            // A refusal stands until the contract changes, and none of these is the contract's doing.
            Outcome::Failed(reason, cost, _) if render::interrupted() || reason.is_blameless() => {
                daily_spend.note_unrecorded(cost);
                Err(reason.message.into())
            }
            Outcome::Failed(reason, cost, _) => Ok(answer(refused(reason.message), cost)),
            Outcome::Deferred(why) | Outcome::AgentUnavailable(why) => Err(why.into()),
            Outcome::Interrupted => Err("it was interrupted".into()),
        },
    )
}

fn nearest<'a>(graph: &'a Graph, node: &Intent) -> Vec<&'a Intent> {
    let words: String = node
        .open_needs
        .iter()
        .map(|need| need.words.to_lowercase())
        .collect();
    let mut others: Vec<_> = graph
        .nodes()
        .iter()
        .filter(|other| other.name != node.name)
        .collect();
    others.sort_by_cached_key(|other| {
        std::cmp::Reverse(
            other
                .name
                .as_str()
                .to_lowercase()
                .split('-')
                .filter(|part| words.contains(part))
                .count(),
        )
    });
    others.truncate(MAX_SHOWN);
    others
}

fn question(node: &Intent, others: &[&Intent]) -> Value {
    let facets = |node: &Intent| {
        node.canonicalizer
            .facets
            .iter()
            .map(|facet| facet.name.to_string())
            .collect::<Vec<_>>()
    };

    let rules = node.canonicalizer.all_rules();
    let english = node
        .postconditions
        .iter()
        .filter(|condition| condition.cel.is_none());
    json!({
        "node": node.name,
        "only_needs": !node.provisional,
        "facets": facets(node),
        "rules_in_force": rules.map(ToString::to_string).collect::<Vec<_>>(),
        "has_clock": node.timing != Default::default(),
        "postconditions": english.map(|condition| json!({ "id": condition.id, "text": condition.text })).collect::<Vec<_>>(),
        "needs": node.open_needs,
        "wired": node.edges.iter().map(|edge| edge.slot()).collect::<Vec<_>>(),
        "others": others.iter().map(|other| json!({ "node": other.name, "facets": facets(other) })).collect::<Vec<_>>(),
    })
}
