//! Makes the tree of a translation: the source's, with results for its leaves, and with what only the translation has.

use std::sync::Arc;

use foldhash::HashMap;

use super::leaf::{Leaf, Remark, Step, Style};
use super::tree::{Group, Member, Value};
use super::yaml;

/// A value that people added to a translation.
pub struct Addition<'a> {
    pub leaf: Leaf,
    /// The path of the value that it followed.
    pub after: &'a [Step],
}

/// The members that go into a group under one key.
struct Branch<'a> {
    step: &'a Step,
    /// The key that it follows, unless it comes first.
    after: Option<&'a str>,
    additions: Vec<&'a Addition<'a>>,
}

pub struct Grafter {
    pub line_end: &'static str,
}

impl Grafter {
    /// There is a result for each leaf of the source, or `None` to leave it out. `top` are comments for the first lines.
    pub fn write(
        &self,
        source: &Member,
        results: Vec<Option<Leaf>>,
        added: &[Addition],
        top: &[Remark],
    ) -> String {
        let mut remarks = top.to_vec();
        let Some(mut root) = self.filled(source, &mut results.into_iter(), &mut remarks, 0) else {
            return String::new();
        };
        if let Value::Group(group) = &mut root.value {
            if group.members.is_empty()
                && group.column.is_some()
                && !root.head.trim_end_matches(' ').ends_with('\n')
            {
                root.head += self.line_end;
            }
            self.graft(group, &Vec::from_iter(added), 0);
        }
        let start = root.head.len() - root.head.trim_start_matches('\u{feff}').len();
        root.head.insert_str(start, &self.lines(&remarks, 0));
        let mut text = String::new();
        root.print(&mut text);
        text
    }

    /// Comments for above a member in this column.
    fn lines(&self, remarks: &[Remark], column: usize) -> String {
        let indent = " ".repeat(column);
        remarks
            .iter()
            .flat_map(|it| [&it.text, self.line_end, &indent])
            .collect()
    }

    /// `None` if all of it is left out. `remarks` gains those that belong above this member, or further out.
    fn filled(
        &self,
        member: &Member,
        results: &mut impl Iterator<Item = Option<Leaf>>,
        remarks: &mut Vec<Remark>,
        depth: usize,
    ) -> Option<Member> {
        let value = match &member.value {
            Value::Leaf(_) if depth == 0 => member.value.clone(),
            Value::Leaf(source) => {
                let mut leaf = results.next()??;
                remarks.append(&mut leaf.remarks);
                if source.raw.is_empty() && !leaf.raw.is_empty() {
                    leaf.raw.insert(0, ' ');
                }
                Value::Leaf(Arc::new(leaf))
            }
            Value::Group(group) => {
                let mut members = Vec::new();
                for inner in &group.members {
                    let mut own = Vec::new();
                    let Some(mut inner) = self.filled(inner, results, &mut own, depth + 1) else {
                        continue;
                    };
                    // Between brackets there may be no line for a comment.
                    if let Some(column) = group.column {
                        let above = Vec::from_iter(own.extract_if(.., |it| it.depth > depth));
                        inner.head.insert_str(0, &self.lines(&above, column));
                    }
                    remarks.append(&mut own);
                    members.push(inner);
                }
                if members.is_empty() && depth > 0 {
                    return None;
                }
                Value::Group(Group {
                    members,
                    close: group.close.clone(),
                    separator: group.separator.clone(),
                    column: group.column,
                })
            }
        };
        Some(Member {
            step: member.step.clone(),
            gap: member.gap.clone(),
            head: member.head.clone(),
            remarks: Vec::new(),
            value,
        })
    }

    /// The paths of these additions lead to the group in `depth` steps.
    fn graft(&self, group: &mut Group, added: &[&Addition], depth: usize) {
        if added.is_empty() {
            return;
        }
        let branches = branches(added, depth);
        let old = std::mem::take(&mut group.members);
        let mut places = HashMap::from_iter(old.iter().map(|it| it.step.name.clone()).zip(0..));
        let is_list = old.first().map(|it| it.step.is_item());
        // What goes after each old member, and at the last place what goes before them all.
        let mut runs = vec![Vec::new(); old.len() + 1];
        let mut old = old;
        let mut followers: HashMap<&str, usize> = HashMap::default();
        for branch in branches {
            if let Some(place) = places.remove(&branch.step.name) {
                followers.insert(&branch.step.name, place);
                if let Value::Group(inner) = &mut old[place].value {
                    self.graft(inner, &branch.additions, depth + 1);
                }
            } else if is_list.is_none_or(|is_list| is_list == branch.step.is_item()) {
                let last = old.len().saturating_sub(1);
                let place = match branch.after {
                    _ if branch.step.is_item() => last,
                    Some(name) => followers
                        .get(name)
                        .or(places.get(name))
                        .copied()
                        .unwrap_or(last),
                    // The comments above a first key are in its group's head, so they would end up above this one.
                    None if group.column.is_some() => last,
                    None => old.len(),
                };
                followers.insert(&branch.step.name, place);
                runs[place].push(self.member(&branch, group, depth));
            }
        }
        group.members = runs.pop().unwrap_or_default();
        for (member, run) in old.into_iter().zip(runs) {
            group.members.push(member);
            group.members.extend(run);
        }
    }

    /// A new member of a group, laid out as that group is.
    fn member(&self, branch: &Branch, group: &Group, depth: usize) -> Member {
        let step = branch.step;
        let first = &branch.additions[0].leaf;
        let mut head = String::new();
        if let Some(column) = group.column {
            let is_above = |it: &&Remark| it.depth.min(first.path.len()) == depth + 1;
            head = self.lines(
                &Vec::from_iter(first.remarks.iter().filter(is_above).cloned()),
                column,
            );
        }
        match group.column {
            _ if !step.is_item() => head.extend([&step.written, ": "]),
            Some(_) => head += "- ",
            None => {}
        }
        let value = match first.path.get(depth + 1) {
            None => {
                let mut leaf = first.clone();
                leaf.raw = carried(first, group.column, self.line_end);
                if group.column.is_none() {
                    leaf.tail.clear();
                }
                if leaf.raw.is_empty() {
                    head.truncate(head.trim_end().len());
                }
                Value::Leaf(Arc::new(leaf))
            }
            Some(next) => {
                let mut inner = self.open(&mut head, step, next, group);
                self.graft(&mut inner, &branch.additions, depth + 1);
                Value::Group(inner)
            }
        };
        Member {
            step: step.clone(),
            gap: String::new(),
            head,
            remarks: Vec::new(),
            value,
        }
    }

    /// Ends the head of a new member of `outer` with the opening of its group, whose first step is `next`.
    fn open(&self, head: &mut String, step: &Step, next: &Step, outer: &Group) -> Group {
        let mut group = Group {
            separator: outer.separator.clone(),
            column: outer.column.map(|column| column + 2),
            ..Group::default()
        };
        let line = outer.separator.trim_start_matches(',');
        let has_lines = line.contains('\n');
        if has_lines {
            group.separator += if line.ends_with('\t') { "\t" } else { "  " };
        }
        if outer.column.is_none() {
            let [open, close] = if next.is_item() {
                ["[", "]"]
            } else {
                ["{", "}"]
            };
            head.extend([open, if has_lines { &group.separator[1..] } else { "" }]);
            group.close = [if has_lines { line } else { "" }, close].concat();
        } else if !step.is_item() {
            head.pop();
            *head += &group.separator;
        }
        group
    }
}

fn branches<'a>(added: &[&'a Addition], depth: usize) -> Vec<Branch<'a>> {
    let mut branches: Vec<Branch> = Vec::new();
    let mut places = HashMap::default();
    for addition in added {
        let path = &addition.leaf.path;
        let Some(step) = path.get(depth) else {
            continue;
        };
        let place = *places.entry(&step.name).or_insert(branches.len());
        if place == branches.len() {
            let mut shared = path.iter().zip(addition.after).take(depth);
            let is_sibling = shared.all(|(own, other)| own.name == other.name);
            let after = addition.after.get(depth).filter(|_| is_sibling);
            branches.push(Branch {
                step,
                after: after.map(|it| it.name.as_str()),
                additions: Vec::new(),
            });
        }
        branches[place].additions.push(addition);
    }
    branches
}

/// A translation's value as it is written, unless it would read otherwise under a key in this column.
pub fn carried(leaf: &Leaf, column: Option<usize>, line_end: &str) -> String {
    let is_bare = leaf.style == Style::Plain && column.is_none();
    let fits = leaf.column == column || !(leaf.raw.contains('\n') || is_bare);
    match &leaf.text {
        Some(text) if !fits => yaml::quote(text),
        None if !fits && leaf.raw.is_empty() => "null".to_owned(),
        _ => leaf.raw.replace("\r\n", "\n").replace('\n', line_end),
    }
}
