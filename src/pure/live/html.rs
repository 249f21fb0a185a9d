//! Live code in HTML.
//!
//! A tag is read at every `<`, also inside a comment, an attribute or another tag. Whether a browser takes it for one
//! there depends on all that surrounds it, which a site's template and its Markdown reader both change.

use std::cell::RefCell;

use html5ever::tokenizer::{BufferQueue, Token, TokenSink, TokenSinkResult, Tokenizer};

use super::{Kind, LiveCode, Sureness};
use crate::pure::text::is_among;

const FRAMES: &str = "iframe frame frameset fencedframe portal applet";
/// Without attributes these do nothing, and they are common words, as in `Promise<object>`.
const EMBEDDING: &str = "object embed";
const ADDRESSES: &str =
    "action formaction data poster background to from values by ping cite srcset codebase link";
/// The attributes that hold words for a reader.
const WORDED: &str = "title alt aria-label name";
const DIRECTIVES: [&str; 9] = [
    "@", ":", "v-", "x-on", "x-init", "x-data", "x-html", "hx-on", "on:",
];
const NO_EVENTS: &str = "on one once only online onto onboarding ongoing";
/// No reader of a page needs to go over it this many times.
const MAX_READINGS: usize = 32;

pub(super) struct Tag<'a> {
    name: String,
    attributes: Vec<(String, &'a str)>,
    /// `None` if the text ends inside it.
    pub length: Option<usize>,
}

/// `visible` is the page with blanks in the place of what is known to be shown as code. No tag starts in those.
pub(super) fn read(page: &str, visible: &str, sureness: Sureness, found: &mut LiveCode) {
    let lowercase = page.to_ascii_lowercase();
    let mut fuel = MAX_READINGS * (page.len() + 4096);
    let mut comment_end = 0;
    for (at, _) in visible.match_indices('<') {
        let rest = &lowercase[at..];
        if rest.starts_with("<!--") && at >= comment_end {
            comment_end = rest[2..].find("-->").map_or(page.len(), |end| at + end + 2);
        }
        let sureness = if at < comment_end {
            Sureness::Doubtful
        } else {
            sureness
        };
        let mut read = 0;
        if ["<?php", "<?=", "<?xml-stylesheet", "<!entity", "<!attlist"]
            .iter()
            .any(|start| rest.starts_with(start))
        {
            read = rest
                .find(if rest.starts_with("<?") { "?>" } else { ">" })
                .unwrap_or(rest.len());
            found.add(Kind::Script, &page[at..at + read], sureness);
        } else if let Some(tag) = Tag::read(&page[at..]) {
            read = tag.length.unwrap_or(rest.len());
            let mut body = "";
            if matches!(tag.local_name(), "script" | "style") {
                let length = rest[read..]
                    .find(&format!("</{}", tag.name))
                    .unwrap_or(rest.len() - read);
                body = &page[at + read..at + read + length];
                read += length;
            }
            if let Some(kind) = tag.kind() {
                found.add(kind, &format!("{}{body}", tag.spelt()), sureness);
            }
            for (name, value) in &tag.attributes {
                judge_attribute(name, value, sureness, found);
            }
        }
        match fuel.checked_sub(read) {
            Some(left) => fuel = left,
            None => return found.add(Kind::Unreadable, &page[at..], sureness),
        }
    }
}

impl<'a> Tag<'a> {
    /// The start tag at the head of a text, as the HTML standard's tokenizer reads it.
    pub fn read(text: &'a str) -> Option<Self> {
        let is_space = |c: char| c.is_ascii_whitespace();
        let ends_name = |c: char| is_space(c) || c == '/' || c == '>';
        let rest = text
            .strip_prefix('<')
            .filter(|rest| rest.starts_with(|c: char| c.is_ascii_alphabetic()))?;
        let (name, mut rest) = rest.split_at(rest.find(ends_name).unwrap_or(rest.len()));
        let mut tag = Self {
            name: name.to_ascii_lowercase(),
            attributes: Vec::new(),
            length: None,
        };
        loop {
            rest = rest.trim_start_matches(|c| is_space(c) || c == '/');
            let Some(first) = rest.chars().next() else {
                return Some(tag);
            };
            if first == '>' {
                tag.length = Some(text.len() - rest.len() + 1);
                return Some(tag);
            }
            let after = rest[first.len_utf8()..].trim_start_matches(|c| !ends_name(c) && c != '=');
            let name = rest[..rest.len() - after.len()].to_ascii_lowercase();
            rest = after.trim_start_matches(is_space);
            let Some(valued) = rest.strip_prefix('=') else {
                continue;
            };
            let valued = valued.trim_start_matches(is_space);
            let value;
            (value, rest) = match valued.chars().next() {
                Some(quote @ ('"' | '\'')) => {
                    valued[1..].split_once(quote).unwrap_or((&valued[1..], ""))
                }
                _ => valued.split_at(
                    valued
                        .find(|c| is_space(c) || c == '>')
                        .unwrap_or(valued.len()),
                ),
            };
            tag.attributes.push((name, value));
        }
    }

    /// Without the prefix of an XML namespace.
    fn local_name(&self) -> &str {
        self.name.rsplit(':').next().unwrap_or_default()
    }

    fn kind(&self) -> Option<Kind> {
        let has = |wanted: &str| self.attributes.iter().any(|(name, _)| name == wanted);
        match self.local_name() {
            "script" => Some(Kind::Script),
            name if is_among(FRAMES, name) => Some(Kind::Frame),
            name if is_among(EMBEDDING, name) && !self.attributes.is_empty() => Some(Kind::Frame),
            "style" => Some(Kind::Element),
            "base" | "link" if has("href") => Some(Kind::Element),
            "meta" if has("http-equiv") => Some(Kind::Element),
            "form" if has("action") => Some(Kind::Element),
            _ => None,
        }
    }

    /// The same however it was wrapped, quoted or translated.
    fn spelt(&self) -> String {
        let kept = self
            .attributes
            .iter()
            .filter(|(name, _)| !is_among(WORDED, name));
        let attributes: String = kept
            .map(|(name, value)| format!(" {name}={value:?}"))
            .collect();
        format!("<{}{attributes}>", self.name)
    }
}

/// `name` is in lower case.
pub(super) fn judge_attribute(name: &str, value: &str, sureness: Sureness, found: &mut LiveCode) {
    let is_event = |name: &str| {
        name.starts_with("on")
            && name.bytes().all(|byte| byte.is_ascii_alphabetic())
            && !is_among(NO_EVENTS, name)
    };
    // VitePress and VuePress compile a page as a Vue template, and many themes load Alpine or htmx.
    let is_directive = name.len() > 2 && DIRECTIVES.iter().any(|start| name.starts_with(start));
    let is_address =
        is_among(ADDRESSES, name) || ["href", "src", "url"].iter().any(|end| name.ends_with(end));
    if is_event(name) || is_directive {
        found.add(Kind::Handler, &format!("{name}={value:?}"), sureness);
    } else if name == "srcdoc" {
        found.add(Kind::Frame, &format!("{name}={value:?}"), sureness);
    } else if name == "attributename" && is_event(&decoded(value).trim().to_ascii_lowercase()) {
        // An SVG animation sets the attribute that it names.
        found.add(Kind::Handler, &format!("{name}={value:?}"), sureness);
    } else if name == "values" {
        decoded(value)
            .split(';')
            .for_each(|address| judge_address(address, sureness, found));
    } else if is_address {
        judge_address(value, sureness, found);
    }
}

pub(super) fn judge_address(address: &str, sureness: Sureness, found: &mut LiveCode) {
    // A browser skips tabs and line breaks, and Markdown's readers take out escapes and the marks of a code span.
    let address = decoded(address).replace(|c: char| c <= ' ' || c == '\\' || c == '`', "");
    let Some((scheme, rest)) = address.split_once(':') else {
        return;
    };
    let rest = rest.to_ascii_lowercase();
    let is_live = match scheme.to_ascii_lowercase().as_str() {
        "javascript" | "vbscript" | "livescript" => !rest.is_empty(),
        "data" => rest.split_once(',').is_some_and(|(media, _)| {
            let is_plain = [
                "image/",
                "audio/",
                "video/",
                "font/",
                "text/plain",
                "text/csv",
                ";",
            ];
            media.contains("xml")
                || !(media.is_empty() || is_plain.iter().any(|start| media.starts_with(start)))
        }),
        _ => false,
    };
    if is_live {
        found.add(Kind::Address, &address, sureness);
    }
}

/// The text with its character references, such as `&#106` and `&colon;`, read.
pub fn decoded(text: &str) -> String {
    #[derive(Default)]
    struct Characters(RefCell<String>);

    impl TokenSink for Characters {
        type Handle = ();

        fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<()> {
            if let Token::CharacterTokens(characters) = token {
                self.0.borrow_mut().push_str(&characters);
            }
            TokenSinkResult::Continue
        }
    }

    if !text.contains('&') {
        return text.to_owned();
    }
    let input = BufferQueue::default();
    input.push_back(text.replace('<', "&lt;").into());
    let tokenizer = Tokenizer::new(Characters::default(), Default::default());
    let _ = tokenizer.feed(&input);
    tokenizer.end();
    tokenizer.sink.0.take()
}
