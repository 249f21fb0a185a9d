//! What differs between two truths, field by field.

use std::cmp::Ordering;
use std::fmt::Write;

use serde::Serialize;

use super::{Kind, Part};

#[derive(Serialize)]
pub struct Change<'a> {
    /// Such as `brief.items[2].title`, or `items[id=7].title` in a keyed list.
    pub path: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old: Option<Part<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new: Option<Part<'a>>,
}

/// Reports the changed fields, in key order. A list that changed length is one change.
pub fn changes(old: Part, new: Part, report: &mut dyn FnMut(Change)) {
    changes_within(old, new, |_| true, report);
}

/// Whether each item of a list is compared with the one in its place.
type ByPlace = fn(Part) -> bool;

/// The same, but a list that is not compared by place is one change too.
pub fn changes_within(old: Part, new: Part, by_place: ByPlace, report: &mut dyn FnMut(Change)) {
    objects(&mut String::new(), old, new, by_place, report);
}

fn objects(
    path: &mut String,
    old: Part,
    new: Part,
    by_place: ByPlace,
    report: &mut dyn FnMut(Change),
) {
    let mut old = old.fields().peekable();
    let mut new = new.fields().peekable();
    loop {
        let order = match (old.peek(), new.peek()) {
            (Some((a, _)), Some((b, _))) => a.cmp(b),
            (Some(_), None) => Ordering::Less,
            (None, _) => Ordering::Greater,
        };
        let before = old.next_if(|_| order.is_le());
        let after = new.next_if(|_| order.is_ge());
        let Some((key, _)) = before.or(after) else {
            return;
        };
        if before != after {
            let length = path.len();
            let is_keyed_item = key.starts_with('[') && key.ends_with(']') && key.contains('=');
            path.extend([
                if path.is_empty() || is_keyed_item {
                    ""
                } else {
                    "."
                },
                key,
            ]);
            values(
                path,
                before.map(|(_, value)| value),
                after.map(|(_, value)| value),
                by_place,
                report,
            );
            path.truncate(length);
        }
    }
}

fn values(
    path: &mut String,
    old: Option<Part>,
    new: Option<Part>,
    by_place: ByPlace,
    report: &mut dyn FnMut(Change),
) {
    let Some((a, b)) = old.zip(new) else {
        return report(Change { path, old, new });
    };
    match (a.kind(), b.kind()) {
        (Kind::Object, Kind::Object) => objects(path, a, b, by_place, report),
        (Kind::List, Kind::List) if a.items().count() == b.items().count() && by_place(b) => {
            let length = path.len();
            for (index, (old, new)) in a
                .items()
                .zip(b.items())
                .enumerate()
                .filter(|(_, (old, new))| old != new)
            {
                let _ = write!(path, "[{index}]");
                values(path, Some(old), Some(new), by_place, report);
                path.truncate(length);
            }
        }
        _ => report(Change { path, old, new }),
    }
}
