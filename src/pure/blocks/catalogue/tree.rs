//! A JSON or YAML file as a tree that holds every byte of it.

use std::sync::Arc;

use foldhash::HashSet;

use super::leaf::{Fault, Leaf, MAX_VALUES, Remark, Step};
use crate::pure::text;

/// Each leaf has its own copy of its path, so these bound the memory that a file takes.
const MAX_DEPTH: usize = 32;
const MAX_PATH_BYTES: usize = 2000;

/// A key with its value, an item of a list, or the whole file.
#[derive(Clone)]
pub struct Member {
    pub step: Step,
    /// What parts it from the member before. It is empty for the first.
    pub gap: String,
    /// From its key to its leaf, or to its first member.
    pub head: String,
    /// The comments above it, until they are handed to its first leaf.
    pub remarks: Vec<String>,
    pub value: Value,
}

#[derive(Clone)]
pub enum Value {
    Leaf(Arc<Leaf>),
    Group(Group),
}

#[derive(Clone, Default)]
pub struct Group {
    pub members: Vec<Member>,
    /// What follows the last member.
    pub close: String,
    /// What parts a new member from the one before it.
    pub separator: String,
    /// The column of its members, if it is one of YAML's indented collections.
    pub column: Option<usize>,
}

/// Keeps a file within the limits while it is read.
pub struct Gauge<'a> {
    text: &'a str,
    leaves: usize,
}

impl<'a> Gauge<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, leaves: 0 }
    }

    pub fn count_leaf(&mut self, offset: usize) -> Result<(), Fault> {
        self.leaves += 1;
        if self.leaves > MAX_VALUES {
            return Err(Fault::too_many(self.text, offset));
        }
        Ok(())
    }

    pub fn check_depth(&self, depth: usize, offset: usize) -> Result<(), Fault> {
        if depth > MAX_DEPTH {
            let reason = format!("it is nested past the limit of {MAX_DEPTH} levels; flatten it");
            return Err(Fault::at(self.text, offset, reason));
        }
        Ok(())
    }
}

impl Group {
    /// One in brackets. `opening` is all that comes before its first member.
    pub fn bracketed(members: Vec<Member>, opening: &str, close: &str) -> Self {
        let before = members.get(1).map_or(opening, |second| &second.gap);
        let space = &before[before.trim_end_matches([' ', '\t']).len()..];
        let line_end = ["\r\n", "\n"].into_iter().find(|end| before.contains(end));
        Self {
            separator: [",", line_end.unwrap_or_default(), space].concat(),
            members,
            close: close.to_owned(),
            column: None,
        }
    }

    pub fn get(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|it| it.step.name == name)
    }

    pub fn has_only(&self, names: &[&str]) -> bool {
        let is_named = |member: &Member| names.contains(&member.step.name.as_str());
        self.members.iter().all(is_named)
    }
}

impl Member {
    pub fn group(&self) -> Option<&Group> {
        match &self.value {
            Value::Group(group) => Some(group),
            Value::Leaf(_) => None,
        }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Leaf(leaf) => leaf.text.as_deref(),
            Value::Group(_) => None,
        }
    }

    /// Changes each leaf under it.
    pub fn edit(&mut self, change: &mut impl FnMut(&mut Leaf)) {
        match &mut self.value {
            Value::Leaf(leaf) => change(Arc::make_mut(leaf)),
            Value::Group(group) => group.members.iter_mut().for_each(|it| it.edit(change)),
        }
    }

    /// Changes the end of its key, and keeps the quotes.
    pub fn rename(&mut self, old: &str, new: &str) {
        let Step { name, written } = &mut self.step;
        name.truncate(name.strip_suffix(old).map_or(0, str::len));
        *name += new;
        let length = written.len();
        match written.rfind(old) {
            Some(at) => written.replace_range(at..at + old.len(), new),
            None => *written = serde_json::Value::from(name.as_str()).to_string(),
        }
        self.head.replace_range(..length, written);
    }

    /// Gives each leaf of a file its path, and lists them. `text` is the file's.
    pub fn leaves(&mut self, text: &str) -> Result<Vec<Arc<Leaf>>, Fault> {
        let mut lister = Lister {
            text,
            path: Vec::new(),
            remarks: Vec::new(),
            leaves: Vec::new(),
        };
        if self.group().is_some() {
            lister.list(self)?;
        }
        Ok(lister.leaves)
    }

    pub fn print(&self, text: &mut String) {
        *text += &self.head;
        match &self.value {
            Value::Leaf(leaf) => text.extend([&*leaf.raw, &leaf.tail]),
            Value::Group(group) => {
                for (place, member) in group.members.iter().enumerate() {
                    if place > 0 {
                        let is_new = member.gap.is_empty();
                        *text += if is_new {
                            &group.separator
                        } else {
                            &member.gap
                        };
                    }
                    member.print(text);
                }
                *text += &group.close;
            }
        }
    }
}

struct Lister<'a> {
    text: &'a str,
    path: Vec<Step>,
    /// Those that wait for the next leaf.
    remarks: Vec<Remark>,
    leaves: Vec<Arc<Leaf>>,
}

impl Lister<'_> {
    fn list(&mut self, member: &mut Member) -> Result<(), Fault> {
        let depth = self.path.len();
        let remarks = member.remarks.drain(..);
        self.remarks
            .extend(remarks.map(|text| Remark { depth, text }));
        let group = match &mut member.value {
            Value::Group(group) => group,
            Value::Leaf(leaf) => {
                let own = Arc::make_mut(leaf);
                own.path.clone_from(&self.path);
                own.remarks.splice(..0, self.remarks.drain(..));
                self.leaves.push(leaf.clone());
                return Ok(());
            }
        };
        if self.path.iter().map(|step| step.name.len()).sum::<usize>() > MAX_PATH_BYTES {
            let reason =
                format!("its keys are past the limit of {MAX_PATH_BYTES} bytes; shorten them");
            return Err(self.fault(reason));
        }
        let mut seen = HashSet::default();
        for member in &mut group.members {
            // Hugo's older catalogues are lists, whose items have names.
            if member.step.is_item()
                && let Some(id) = member.group().and_then(|item| item.get("id")?.text())
                && !seen.contains(&format!("[{id}]"))
            {
                member.step.name = format!("[{id}]");
            }
            self.path.push(member.step.clone());
            self.list(member)?;
            self.path.pop();
            if !seen.insert(member.step.name.clone()) {
                let key = text::excerpt(&member.step.name, 60);
                return Err(self.fault(format!("the key `{key}` is there twice; remove one")));
            }
        }
        Ok(())
    }

    /// At the last leaf.
    fn fault(&self, reason: String) -> Fault {
        let offset = self.leaves.last().map_or(0, |leaf| leaf.span.start);
        Fault::at(self.text, offset, reason)
    }
}
