//! RSS, Atom and JSON Feed as an object of items by id.

use feed_rs::model::Entry;
use serde_json::{Value, json};

use super::{Error, Reading, html, items};
use crate::pure::truth::json;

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

/// The feed's items, and those of `known` that it no longer lists. `answered` is where redirects from `asked` ended.
pub fn items(
    text: &str,
    [answered, asked]: [&str; 2],
    reading: &Reading,
    known: &Value,
) -> Result<Value, Error> {
    // The parser calls a description plain in RSS 1.0, where it is as often HTML as in later versions.
    let summaries = if root(text).eq_ignore_ascii_case("rdf:rdf") {
        Summaries::Html
    } else {
        Summaries::AsDeclared
    };
    let text = if text.starts_with('{') {
        tidy_json(text)?
    } else {
        tidy(text)?
    };
    let listed = entries(&text, answered)?;
    let mut read: Vec<_> = listed
        .iter()
        .map(|it| item(it, reading, summaries))
        .collect();
    // Version 0.2 read links from `asked`, and every summary as HTML. An item that is known so has not changed.
    let is_known = |(id, item): &(String, Value)| known.get(id) == Some(item);
    if known.is_object() && !read.iter().all(is_known) {
        let from_asked = (answered != asked).then(|| entries(&text, asked));
        let entries = from_asked.transpose()?.unwrap_or(listed);
        for (read, entry) in read.iter_mut().zip(&entries) {
            let as_once_read = item(entry, reading, Summaries::Html);
            if !is_known(read) && is_known(&as_once_read) {
                *read = as_once_read;
            }
        }
    }
    Ok(items::keyed(read, known))
}

#[derive(Clone, Copy)]
enum Summaries {
    AsDeclared,
    Html,
}

fn entries(text: &str, base: &str) -> Result<Vec<Entry>, Error> {
    // The parser would make up a random id for an item that has none.
    let parser = feed_rs::parser::Builder::new()
        .base_uri(Some(base))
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
    Ok(feed.entries)
}

/// An item and its id. The time of its last update is left out, since many feeds move that on every request.
fn item(entry: &Entry, reading: &Reading, summaries: Summaries) -> (String, Value) {
    let read = |media: &str, text: &str| {
        if media.contains("html") {
            reading.without_ignored_text(&html::fragment(text, reading))
        } else {
            reading.without_ignored_text(text.trim())
        }
    };
    let of_text = |text: &feed_rs::model::Text| read(text.content_type.as_ref(), &text.content);
    let content = entry
        .content
        .as_ref()
        .and_then(|it| Some(read(it.content_type.as_ref(), it.body.as_ref()?)));
    let summary = || {
        entry.summary.as_ref().map(|it| match summaries {
            Summaries::AsDeclared => of_text(it),
            Summaries::Html => read("html", &it.content),
        })
    };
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
            let now = items(&feed, ["http://x/"; 2], &Reading::default(), &known).unwrap();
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
