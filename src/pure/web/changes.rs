//! What changed at a watched address, as lines for a person or a model: `-` before what was, and `+` before what is.

use std::collections::BTreeMap;
use std::time::Duration;

use similar::{DiffTag, TextDiff};

use super::items::ID_FIELDS;
use crate::pure::text;
use crate::pure::truth::{self, Change, Kind, Packed, Part};

const MAX_TIME: Duration = Duration::from_secs(1);
/// Of a longer line, only so much is shown, from shortly before where its two versions part.
const MAX_LINE_CHARS: usize = 900;
const LEAD_CHARS: usize = 100;
/// Of an item that is new in a feed.
const MAX_ITEM_CHARS: usize = 400;

/// The lines for two truths. Changed text comes with the heading above it, and with `context` lines on each side.
pub fn changes(old: Part, new: Part, context: usize) -> Vec<String> {
    let mut lines = Lines {
        lines: Vec::new(),
        context,
    };
    let items = new.get("item");
    truth::changes_within(old, new, has_fixed_places, &mut |change| {
        lines.add(&change, items)
    });
    lines.lines
}

struct Lines {
    lines: Vec<String>,
    context: usize,
}

impl Lines {
    fn add(&mut self, change: &Change, items: Option<Part>) {
        let Change { path, old, new } = *change;
        let id = path.strip_prefix("item.");
        match (old.map(Part::kind), new.map(Part::kind)) {
            (Some(Kind::Text(old)), Some(Kind::Text(new)))
                if path == "text" || old.contains('\n') || new.contains('\n') =>
            {
                self.lines
                    .extend((path != "text").then(|| format!("{}:", label(path, items))));
                self.diff(&text_lines(old), &text_lines(new));
            }
            (Some(Kind::List), Some(Kind::List))
                if let Some((old, new)) = old.and_then(by_id).zip(new.and_then(by_id)) =>
            {
                let count = self.lines.len();
                truth::changes_within(old.part(), new.part(), has_fixed_places, &mut |change| {
                    let path = &format!("{path}.{}", change.path);
                    match change {
                        Change {
                            old: None,
                            new: Some(item),
                            ..
                        } if new.part().get(change.path).is_some() => self.new_item(item),
                        _ => self.add(&Change { path, ..change }, items),
                    }
                });
                if self.lines.len() == count {
                    self.lines
                        .push(format!("{}: only the order changed", label(path, items)));
                }
            }
            (Some(Kind::List), Some(Kind::List)) => {
                let [old, new] = [old, new].map(|list| {
                    let items = list.into_iter().flat_map(Part::items);
                    items.map(json).collect::<Vec<_>>()
                });
                self.lines.push(format!("{}:", label(path, items)));
                self.diff(&old, &new);
            }
            (None, Some(Kind::Object)) if id.is_some() => self.new_item(new.unwrap_or_default()),
            _ => {
                let label = label(path, items);
                let [old, new] = [old, new].map(|side| side.map(json));
                let skipped = old.as_ref().zip(new.as_ref());
                let skipped = skipped.map_or(0, |(old, new)| lead_to_skip(old, new));
                for (sign, value) in [('-', old), ('+', new)] {
                    let line =
                        |value: String| format!("{sign} {label}: {}", window(&value, skipped));
                    self.lines.extend(value.map(line));
                }
            }
        }
    }

    fn new_item(&mut self, item: Part) {
        let field = |name: &str| item.get(name)?.as_str().filter(|text| !text.is_empty());
        let title = field("title").or_else(|| field("name"));
        let address = field("html_url").or_else(|| field("url"));
        let body = field("text").or_else(|| field("body"));
        let mut parts: Vec<_> = title
            .into_iter()
            .chain(address)
            .map(str::to_owned)
            .collect();
        match body {
            Some(body) => parts.push(text::excerpt(body, MAX_ITEM_CHARS)),
            None if item.get("published").is_some() => {}
            None => parts.push(text::excerpt(&json(item), MAX_ITEM_CHARS)),
        }
        let line = |part: &String| format!("+ {}", window(part, 0));
        self.lines.extend(parts.iter().map(line));
    }

    fn diff(&mut self, old: &[String], new: &[String]) {
        let [old, new] = [old, new].map(|side| side.iter().map(String::as_str).collect::<Vec<_>>());
        let diff = TextDiff::configure()
            .timeout(MAX_TIME)
            .diff_slices(&old, &new);
        let mut shown_to = 0;
        for group in diff.grouped_ops(self.context) {
            let start = group.first().map_or(0, |op| op.new_range().start);
            let skipped = new.get(shown_to..start).unwrap_or_default();
            let heading = skipped.iter().rfind(|line| line.starts_with('#'));
            self.lines.extend(heading.map(|line| window(line, 0)));
            for op in group {
                let (tag, was, is) = op.as_tag_tuple();
                shown_to = is.end;
                if tag == DiffTag::Equal {
                    let unchanged = |line: &&str| format!("  {}", window(line, 0));
                    self.lines.extend(new[is].iter().map(unchanged));
                } else {
                    self.side('-', &old[was.clone()], &new[is.clone()]);
                    self.side('+', &new[is], &old[was]);
                }
            }
        }
    }

    /// One side of a run of changed lines.
    fn side(&mut self, sign: char, lines: &[&str], others: &[&str]) {
        for (at, line) in lines.iter().enumerate() {
            let skipped = others.get(at).map_or(0, |other| lead_to_skip(line, other));
            self.lines.push(format!("{sign} {}", window(line, skipped)));
        }
    }
}

/// In a list of the latest so many, one new item moves all the others. Only objects with no id go by their place.
fn has_fixed_places(list: Part) -> bool {
    list.items().all(|item| matches!(item.kind(), Kind::Object)) && by_id(list).is_none()
}

/// A list as an object, if each of its items has an id of its own.
fn by_id(list: Part) -> Option<Packed> {
    let mut items = BTreeMap::new();
    for item in list.items() {
        let id = ID_FIELDS.iter().find_map(|field| item.get(field))?;
        let id = id.as_str().map_or_else(|| json(id), str::to_owned);
        if items.insert(id, item).is_some() {
            return None;
        }
    }
    Some(Packed::object(
        items.iter().map(|(id, item)| (id.as_str(), *item)),
    ))
}

/// A path in the truth, with an item's title in place of its id.
fn label(path: &str, items: Option<Part>) -> String {
    let titled = || {
        let (id, field) = path.strip_prefix("item.")?.rsplit_once('.')?;
        let title = items?.get(id)?.get("title")?.as_str()?;
        (!title.is_empty()).then(|| format!("{field} of \"{}\"", text::excerpt(title, 80)))
    };
    titled().unwrap_or_else(|| path.strip_prefix("data.").unwrap_or(path).to_owned())
}

/// A line that is too long to show counts as its sentences, so that each of its changes shows.
fn text_lines(text: &str) -> Vec<String> {
    let lines = text.lines().flat_map(|line| {
        let is_long = line.chars().nth(MAX_LINE_CHARS).is_some();
        line.split_inclusive(if is_long { ". " } else { "\n" })
    });
    lines
        .filter(|line| !line.trim().is_empty())
        .map(str::to_owned)
        .collect()
}

fn json(value: Part) -> String {
    serde_json::to_string(&value).unwrap_or_default()
}

/// How many characters to skip of two versions of a line, so that their first difference shows.
fn lead_to_skip(one: &str, other: &str) -> usize {
    let pairs = one.chars().zip(other.chars());
    let same = pairs.take_while(|(a, b)| a == b).count();
    if same + LEAD_CHARS < MAX_LINE_CHARS {
        0
    } else {
        same - LEAD_CHARS
    }
}

fn window(line: &str, skipped: usize) -> String {
    let rest: String = line
        .chars()
        .skip(skipped)
        .take(MAX_LINE_CHARS + 1)
        .collect();
    let mark = if skipped > 0 { "…" } else { "" };
    format!("{mark}{}", text::cut(&rest, MAX_LINE_CHARS))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::pure::truth::{Packed, Truth};

    fn told(key: &str, old: Value, new: Value) -> Vec<String> {
        let [old, new] =
            [old, new].map(|it| Packed::of_truth(&Truth::from_iter([(key.to_owned(), it)])));
        super::changes(old.part(), new.part(), 0)
    }

    #[test]
    fn a_list_of_the_latest_items_tells_of_those_that_came_and_went() {
        let list = |ids: [u32; 3]| Value::from_iter(ids.map(|id| json!({ "id": id })));
        let lines = told("data", list([3, 2, 1]), list([4, 3, 2]));
        assert_eq!(lines, [r#"- 1: {"id":1}"#, r#"+ {"id":4}"#]);
        let lines = told("data", list([3, 2, 1]), list([1, 2, 3]));
        assert_eq!(lines, ["data: only the order changed"]);
        let lines = told("data", json!([3, 2, 1]), json!([4, 3, 2]));
        assert_eq!(lines, ["data:", "+ 4", "- 1"]);
    }

    #[test]
    fn each_change_in_a_long_paragraph_shows() {
        let filler = "So it goes. ".repeat(200);
        let text = |price: u32| json!(format!("Tea is {price}. {filler}Jam is {price}."));
        let lines = told("text", text(3), text(4));
        assert_eq!(
            lines,
            ["- Tea is 3. ", "+ Tea is 4. ", "- Jam is 3.", "+ Jam is 4."]
        );
    }
}
