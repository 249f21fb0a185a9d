//! Pages by block as a commit has them, and the doubts in them that no person has settled.

use serde::Serialize;

use super::recall::Record;
use crate::graph::Graph;
use crate::pass::Result;
use crate::pure::blocks::{Doubted, Landing, Memory};
use crate::pure::id::NodeDir;
use crate::pure::text;
use crate::render::perform::Memo;
use crate::store::Snapshot;

/// A published page, with what lines it up with its source.
pub struct WrittenPage {
    pub path: String,
    pub text: String,
    pub memory: Memory,
}

#[derive(Serialize)]
pub struct Doubt {
    pub path: String,
    #[serde(flatten)]
    pub block: Doubted,
}

impl WrittenPage {
    /// `None` if the node has no page by block, or a person deleted it.
    pub fn read(dir: &NodeDir, store: &Snapshot) -> Result<Option<Self>> {
        let calls = store.node(dir)?.calls()?;
        let Some(record) = calls.and_then(|calls| Memo::page::<Record>(&calls)) else {
            return Ok(None);
        };
        let Some(path) = store.standing(dir)?.files.keys().next().cloned() else {
            return Ok(None);
        };
        let Some(entry) = store.project_file(&path)?.filter(|entry| entry.is_file()) else {
            return Ok(None);
        };
        let text = String::from_utf8_lossy(&store.objects().read(entry.id)?).into_owned();
        Ok(Some(Self {
            path,
            text,
            memory: record.memory,
        }))
    }
}

impl Doubt {
    pub fn all(graph: &Graph, store: &Snapshot) -> Result<Vec<Self>> {
        let mut doubts = Vec::new();
        for job in graph.nodes().iter().filter(|job| job.runtime.by_block) {
            let own = job.name.dir();
            for dir in store.instance_dirs(&own)?.into_iter().chain([own]) {
                doubts.extend(Self::of(&dir, store)?);
            }
        }
        Ok(doubts)
    }

    /// Those of one page. One that was made on a side branch stands only until its result is on the source.
    pub fn of(dir: &NodeDir, store: &Snapshot) -> Result<Vec<Self>> {
        if !store.node(dir)?.may_hold_doubt()? {
            return Ok(Vec::new());
        }
        let Some(page) = WrittenPage::read(dir, store)? else {
            return Ok(Vec::new());
        };
        let mut doubts = page.memory.doubts(&page.text, &page.path);
        match store.source()? {
            None => doubts.retain(|it| it.landing == Landing::Direct),
            Some(source) => {
                let landed = WrittenPage::read(dir, &source)?
                    .map(|it| it.memory)
                    .unwrap_or_default();
                doubts.retain(|it| it.landing == Landing::Direct || !landed.has(it));
            }
        }
        let path = page.path;
        Ok(Vec::from_iter(doubts.into_iter().map(|block| Self {
            path: path.clone(),
            block,
        })))
    }
}

impl std::fmt::Display for Doubt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Doubted { line, reason, .. } = &self.block;
        f.write_str(&text::one_line(&format!("{}:{line}: {reason}", self.path)))
    }
}
