//! An agent's answers at compile time. They are paid for long before `promote` commits them, so they
//! wait under a private ref: the latest for each node, as a file of that node's name.

use foldhash::HashMap;

use super::context::Holder;
use super::{CommitLock, Context, Result};
use crate::host::git::Entry;
use crate::pure::id::{Digest, NodeName};
use crate::store::format::{self, Answer};

/// Enough for a node to be edited and put back, on a few branches, without asking again.
const PER_NODE: usize = 4;

/// For each node, newest first.
#[derive(Default)]
pub struct Answers(HashMap<NodeName, Vec<Answer>>);

impl Answers {
    pub fn load(context: &Context) -> Result<Self> {
        let objects = &context.repo.objects;
        let mut answers = Self::default();
        for file in objects.files(holder(context).tree()?)? {
            let of_node = format::read_answers(&objects.read(file.entry.id)?);
            if let Some(first) = of_node.first() {
                answers.0.insert(first.node.clone(), of_node);
            }
        }
        Ok(answers)
    }

    pub fn get(&self, node: &NodeName, basis: Digest) -> Option<&Answer> {
        self.0
            .get(node)?
            .iter()
            .find(|answer| answer.lowering.basis == basis)
    }

    pub fn keep(&mut self, context: &Context, mut answer: Answer) -> Result<()> {
        let objects = &context.repo.objects;
        let file = format!("{}.json", answer.node.dir());
        let of_node = self.0.entry(answer.node.clone()).or_default();
        // An earlier answer that was never promoted is replaced too.
        if let Some(at) = of_node
            .iter()
            .position(|earlier| earlier.lowering.basis == answer.lowering.basis)
        {
            let earlier = of_node.remove(at);
            answer
                .replaces
                .extend(earlier.replaces.into_iter().take(PER_NODE));
        }
        of_node.insert(0, answer);
        of_node.truncate(PER_NODE);
        let lock = CommitLock::acquire(&context.repo)?;
        let edits = [(
            file,
            Some(Entry::file(
                objects.put_blob(format::write_answers(of_node))?,
            )),
        )]
        .into();
        let holder = holder(context);
        holder.set(objects.edit(holder.tree()?, &edits)?, &lock)
    }
}

fn holder(context: &Context) -> Holder<'_> {
    let name = format!("answers-{}", Digest::of(&context.root.dir).short());
    Holder::new(
        &context.repo,
        &name,
        "An agent's answers, kept by git-prose\n",
    )
}
