mod catalogues;
mod content;
mod context;
mod corpus;
mod dialects;
mod edits;
mod job;
mod labels;
mod marks;
mod merges;
mod moves;
mod properties;
mod structure;

use super::*;
use crate::pure::site::{Anchoring, Mark, Slugs};

/// A source and its page, with a render that marks each block.
#[derive(Default)]
struct Desk {
    source: String,
    page: String,
    memory: Memory,
    repairs: Repairs,
    /// Further names for labels.
    labels: Vec<String>,
    /// Those of the last render.
    warnings: String,
}

fn mark(text: &str) -> String {
    format!("⟦{text}⟧")
}

impl Desk {
    fn fork(&self) -> Self {
        Self {
            source: self.source.clone(),
            page: self.page.clone(),
            memory: self.memory.clone(),
            ..Self::default()
        }
    }

    fn new(source: &str) -> Self {
        let mut desk = Self {
            source: source.to_owned(),
            ..Self::default()
        };
        desk.render();
        desk
    }

    /// One that has not rendered yet, on whose page each address leads up a directory.
    fn moved(source: &str, anchors: Anchoring) -> Self {
        let page = Page::cut(source, "a.md");
        Self {
            source: source.to_owned(),
            repairs: Repairs::new(&page, anchors, |it| Some(format!("../{}", it.text))),
            ..Self::default()
        }
    }

    fn plan(&self, is_stale: bool) -> Plan {
        Plan::new(
            Page::cut(&self.source, "a.md").with_labels(&self.labels),
            self.memory.read(&self.page, "a.md"),
            &self.memory,
            Spares::default(),
            is_stale,
        )
    }

    /// Returns what was asked.
    #[track_caller]
    fn render_with(&mut self, is_stale: bool, answer: &dyn Fn(&str) -> String) -> Vec<Ask> {
        self.carry_out(self.plan(is_stale), &|ask| answer(&ask.text))
    }

    #[track_caller]
    fn carry_out(&mut self, plan: Plan, answer: &dyn Fn(&Ask) -> String) -> Vec<Ask> {
        let checked = |ask: &Ask| {
            plan.check(ask, &answer(ask))
                .unwrap_or_else(|why| panic!("{:?}: {why}", ask.text))
        };
        let answers = plan
            .asks
            .iter()
            .map(|ask| (ask.key, checked(ask)))
            .collect();
        let spliced = plan.splice(&answers, &self.repairs, "a.md");
        self.warnings = plan.warnings(&spliced.text, "a.md", "fr.md").concat();
        self.page = spliced.text;
        self.memory =
            serde_json::from_str(&serde_json::to_string(&spliced.memory).unwrap()).unwrap();
        plan.asks
    }

    #[track_caller]
    fn render(&mut self) -> Vec<String> {
        self.render_with(false, &mark)
            .into_iter()
            .map(|ask| ask.text)
            .collect()
    }

    #[track_caller]
    fn edit(&mut self, old: &str, new: &str) -> &mut Self {
        assert!(self.source.contains(old), "{}", self.source);
        self.source = self.source.replacen(old, new, 1);
        self
    }

    #[track_caller]
    fn correct(&mut self, old: &str, new: &str) -> &mut Self {
        assert!(self.page.contains(old), "{}", self.page);
        self.page = self.page.replacen(old, new, 1);
        self
    }
}
