//! The items of a feed or of a JSON list, as an object in which each keeps its key from one reply to the next.

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use crate::pure::truth::{Truth, json};

/// Items that have left the feed are kept, newest first, while they fit in this.
const MAX_KEPT_BYTES: usize = 8 << 20;

/// The first of these that an item of a list has is its id.
pub(super) const ID_FIELDS: [&str; 12] = [
    "id", "ID", "_id", "guid", "uuid", "key", "number", "slug", "sku", "url", "link", "name",
];

/// An item that has no id goes by its content.
pub(super) fn of_list(list: Vec<Value>, known: &Value) -> Value {
    let as_id = |value: &Value| match value {
        Value::String(text) if (1..=200).contains(&text.len()) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    let with_id = |item: Value| {
        let named = || ID_FIELDS.iter().find_map(|field| as_id(item.get(field)?));
        let id = as_id(&item).or_else(named);
        (id.unwrap_or_else(|| json::digest(&item).short()), item)
    };
    keyed(list.into_iter().map(with_id).collect(), known)
}

/// The listed items, and those of `known` that are no longer listed.
pub(super) fn keyed(mut listed: Vec<(String, Value)>, known: &Value) -> Value {
    for (id, item) in &mut listed {
        if let Some(old) = other_scheme(id).filter(|it| known.get(it).is_some())
            && known.get(&*id).is_none()
        {
            *id = old;
        }
        let address = item["url"].as_str().and_then(other_scheme);
        if let Some(address) = address.filter(|it| known[&*id]["url"] == *it) {
            item["url"] = address.into();
        }
    }
    let mut items = by_id(listed, known);
    let mut gone: Vec<_> = known
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(id, _)| !items.contains_key(*id))
        .collect();
    gone.sort_by_key(|&(_, item)| std::cmp::Reverse(item["published"].as_str()));
    let mut bytes = 0;
    for (id, item) in gone {
        bytes += json::line(item).len();
        if bytes > MAX_KEPT_BYTES {
            break;
        }
        items.insert(id.clone(), item.clone());
    }
    items.into()
}

/// An address with `https` for `http`, or the reverse. A site that moves from one to the other has no new items.
fn other_scheme(address: &str) -> Option<String> {
    match address.split_once("://")? {
        ("http", rest) => Some(format!("https://{rest}")),
        ("https", rest) => Some(format!("http://{rest}")),
        _ => None,
    }
}

/// Of the items that share an id, as those with one link and no guid do, all but one get a hash after it. Each keeps the
/// key that it has in `known`, whichever of the others are still listed.
fn by_id(mut listed: Vec<(String, Value)>, known: &Value) -> Truth {
    // Which of two items keeps an id that they share must not depend on their order.
    listed.sort_by_cached_key(|(id, item)| {
        (
            item["published"].to_string(),
            json::canonical(item),
            id.clone(),
        )
    });
    listed.dedup();
    let mut ids = HashSet::default();
    let mut shared: HashSet<_> = listed
        .iter()
        .map(|(id, _)| id.as_str())
        .filter(|id| !ids.insert(*id))
        .collect();
    let mut olds = Vec::new();
    for (key, item) in known.as_object().into_iter().flatten() {
        let is_hash =
            |text: &str| text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let id = key
            .rsplit_once('-')
            .filter(|(_, hash)| is_hash(hash) && !ids.contains(&**key))
            .map(|(id, _)| id);
        shared.extend(id);
        olds.push((id.unwrap_or(key), key, item));
    }
    olds.retain(|(id, ..)| shared.contains(id));
    let mut items = Truth::new();
    let mut waiting: Vec<_> = listed.iter().collect();
    // An item is known by all of it, or else by its title and date.
    let likenesses: [fn(&Value) -> String; 2] = [
        |item| json::digest(item).to_string(),
        |item| format!("{}{}", item["title"], item["published"]),
    ];
    for likeness in likenesses {
        let free = olds.iter().filter(|(_, key, _)| !items.contains_key(*key));
        let mut keys: HashMap<_, _> = free
            .map(|(id, key, item)| ((*id, likeness(item)), *key))
            .collect();
        waiting.retain(|(id, item)| {
            let key = keys.remove(&(id.as_str(), likeness(item)));
            key.map(|key| items.insert(key.clone(), item.clone()))
                .is_none()
        });
    }
    for (id, item) in waiting {
        let is_taken =
            shared.contains(&**id) && (items.contains_key(id) || known.get(id).is_some());
        items.insert(
            if is_taken {
                format!("{id}-{}", json::digest(item).short())
            } else {
                id.clone()
            },
            item.clone(),
        );
    }
    items
}
