//! RSS, Atom and JSON Feed as an object of items by id.

use feed_rs::model::Entry;
use foldhash::{HashMap, HashSet};
use serde_json::{Value, json};

use super::{Error, html};
use crate::pure::truth::{Truth, json};

/// Items that have left the feed are kept, newest first, while they fit in this.
const MAX_KEPT_BYTES: usize = 8 << 20;

/// Atom 0.3 and RSS 0.90 are read as their successors.
const OLD_NAMESPACES: [(&str, &str); 2] = [
    ("http://purl.org/atom/ns#", "http://www.w3.org/2005/Atom"),
    (
        "http://my.netscape.com/rdf/simple/0.9/",
        "http://purl.org/rss/1.0/",
    ),
];

pub fn is_json_feed(value: &Value) -> bool {
    value["version"]
        .as_str()
        .is_some_and(|version| version.contains("jsonfeed.org/version/"))
}

/// The name of the first element.
pub fn root(text: &str) -> &str {
    let name = from_root(text).strip_prefix('<').unwrap_or_default();
    name.split(|c: char| c.is_whitespace() || c == '>' || c == '/')
        .next()
        .unwrap_or_default()
}

/// The text without the declarations and comments before its first element.
fn from_root(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        let end = if text.starts_with("<!--") {
            "-->"
        } else if text.starts_with("<!")
            && text.split('>').next().is_some_and(|tag| tag.contains('['))
        {
            "]>"
        } else if text.starts_with("<?") || text.starts_with("<!") {
            ">"
        } else {
            return text;
        };
        text = text.split_once(end).map_or("", |(_, rest)| rest);
    }
}

/// The feed's items, and those of `known` that it no longer lists.
pub fn items(text: &str, url: &str, known: &Value) -> Result<Value, Error> {
    let text = if text.starts_with('{') {
        tidy_json(text)?
    } else {
        tidy(text)?
    };
    // The parser would make up a random id for an item that has none.
    let parser = feed_rs::parser::Builder::new()
        .base_uri(Some(url))
        .id_generator(|_, _, _| String::new())
        .build();
    let feed = parser
        .parse(text.as_bytes())
        .map_err(|error| Error::Feed(error.to_string()))?;
    if feed.entries.is_empty() && ["</item>", "</entry>"].iter().any(|end| text.contains(end)) {
        return Err(Error::Feed(
            "its items are in a place or a namespace that is not known".to_owned(),
        ));
    }
    let mut items = by_id(feed.entries.iter().map(item).collect(), known);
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
    Ok(items.into())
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

/// An item and its id. The time of its last update is left out, since many feeds move that on every request.
fn item(entry: &Entry) -> (String, Value) {
    let read = |media: &str, text: &str| {
        if media.contains("html") {
            html::fragment(text)
        } else {
            text.trim().to_owned()
        }
    };
    let of_text = |text: &feed_rs::model::Text| read(text.content_type.as_ref(), &text.content);
    let content = entry
        .content
        .as_ref()
        .and_then(|it| Some(read(it.content_type.as_ref(), it.body.as_ref()?)));
    let summary = || entry.summary.as_ref().map(|it| html::fragment(&it.content));
    let of_media = || {
        entry
            .media
            .iter()
            .find_map(|it| it.description.as_ref())
            .map(of_text)
    };
    let page = entry
        .links
        .iter()
        .find(|link| link.rel.as_deref().is_none_or(|rel| rel == "alternate"));
    let link = page.or(entry.links.first()).map(|link| link.href.trim());
    let published = entry
        .published
        .and_then(|at| jiff::Timestamp::from_second(at.timestamp()).ok());
    let item = json!({
        "title": entry.title.as_ref().map(of_text).unwrap_or_default(),
        "url": link,
        "published": published.map(|at| at.to_string()),
        "text": content.filter(|text| !text.is_empty()).or_else(summary).or_else(of_media).unwrap_or_default(),
    });
    let id = [Some(entry.id.trim()), link]
        .into_iter()
        .flatten()
        .find(|id| !id.is_empty());
    (
        id.map_or_else(|| json::digest(&item).short(), str::to_owned),
        item,
    )
}

/// A JSON Feed may lack its title, and a reader must take an id that is a number as text.
fn tidy_json(text: &str) -> Result<String, Error> {
    let mut feed = json::parse(text.as_bytes()).map_err(Error::Json)?;
    let Some(fields) = feed.as_object_mut() else {
        return Ok(text.to_owned());
    };
    fields.entry("title").or_insert("".into());
    let items = fields
        .get_mut("items")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten();
    for item in items.filter_map(Value::as_object_mut) {
        let id = item.entry("id").or_insert("".into());
        if id.is_number() {
            *id = id.to_string().into();
        }
    }
    Ok(feed.to_string())
}

/// Mends what feeds commonly get wrong: old versions, bare ampersands, HTML's entities and control characters.
fn tidy(text: &str) -> Result<String, Error> {
    let name = root(text);
    let mut text = from_root(text).replace(|c: char| c < ' ' && !c.is_ascii_whitespace(), "");
    let opening = text.split('>').next().unwrap_or_default().to_owned();
    match text.rfind(&format!("</{name}")) {
        Some(at) => text.replace_range(at.., &format!("</{name}>")),
        None if opening.ends_with('/') => {}
        None => return Err(Error::Feed(format!("it ends before `</{name}>`"))),
    }
    if name == "rss" {
        let others: Vec<_> = opening
            .split_whitespace()
            .skip(1)
            .filter(|it| !it.starts_with("version=") && !it.starts_with("xmlns="))
            .collect();
        text.replace_range(
            ..opening.len(),
            &format!("<rss version=\"2.0\" {}", others.join(" ")),
        );
    }
    if name == "feed" {
        text = text.split_inclusive('>').map(with_atom_type).collect();
    }
    for (old, new) in OLD_NAMESPACES {
        text = text.replacen(old, new, 1);
    }
    let mut tidied = String::with_capacity(text.len());
    let mut rest = &text[..];
    while let Some((markup, after)) = rest.split_once("<![CDATA[") {
        let (literal, after) = after.split_once("]]>").unwrap_or((after, ""));
        mend_entities(markup, &mut tidied);
        tidied.extend(["<![CDATA[", literal, "]]>"]);
        rest = after;
    }
    mend_entities(rest, &mut tidied);
    Ok(tidied)
}

/// Atom 0.3 gave a text's kind as a media type, and some later feeds still do. `piece` ends with a tag.
fn with_atom_type(piece: &str) -> String {
    let tag = piece.rsplit('<').next().unwrap_or_default();
    let is_text = ["title ", "subtitle ", "summary ", "content "]
        .iter()
        .any(|name| tag.starts_with(name));
    let mut piece = piece.to_owned();
    if is_text && !tag.contains("src=") {
        for (media, kind) in [
            ("text/plain", "text"),
            ("text/html", "html"),
            ("application/xhtml+xml", "xhtml"),
        ] {
            piece = piece.replace(&format!("type=\"{media}\""), &format!("type=\"{kind}\""));
        }
    }
    piece
}

fn mend_entities(markup: &str, out: &mut String) {
    let mut parts = markup.split('&');
    out.extend(parts.next());
    for part in parts {
        let (name, rest) = part.split_once(';').unwrap_or(("", part));
        match character(name) {
            Some(code) if code < 0x20 => out.extend([" ", rest]),
            Some(code) => out.extend([&*format!("&#{code};"), rest]),
            None => out.extend(["&amp;", part]),
        }
    }
}

/// The code point that an entity of XML or HTML stands for.
fn character(name: &str) -> Option<u32> {
    let code = match name.strip_prefix('#') {
        Some(hex) if hex.starts_with(['x', 'X']) => u32::from_str_radix(&hex[1..], 16).ok()?,
        Some(decimal) => decimal.parse().ok()?,
        None => html5ever::data::NAMED_ENTITIES.get(&*format!("{name};"))?.0,
    };
    char::from_u32(code).map(u32::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_that_share_a_link_keep_their_ids_as_the_feed_scrolls() {
        let mut known = Value::Null;
        for (posts, text, count) in [
            (&[1, 2][..], "a", 2),
            (&[2, 3], "a", 3),
            (&[4], "a", 4),
            (&[4, 1], "b", 4),
        ] {
            let item = |n| {
                format!(
                    "<item><link>http://x/</link><title>{n}</title><description>{text}</description></item>"
                )
            };
            let feed = format!(
                "<rss><channel>{}</channel></rss>",
                posts.iter().map(item).collect::<String>()
            );
            let now = items(&feed, "http://x/", &known).unwrap();
            assert_eq!(now.as_object().unwrap().len(), count);
            assert!(
                known
                    .as_object()
                    .into_iter()
                    .flatten()
                    .all(|(id, old)| now[id]["title"] == old["title"]),
                "{now}"
            );
            known = now;
        }
    }
}
