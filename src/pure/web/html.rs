//! HTML as Markdown. No attribute reaches the text, so a link is only its words.

use html5ever::tendril::TendrilSink;
use markup5ever_rcdom::{Handle, NodeData, RcDom};

use super::Error;
use super::select::{Selectors, attribute, tag};

const UNSEEN: &str = "head script style noscript template svg canvas iframe object nav";
const BLOCKS: &str = "address article aside body caption dd details dialog div dl dt fieldset figcaption figure footer \
                      form header hr legend li main option p section summary td th tr";
/// Below this depth, only the words are kept.
const MAX_DEPTH: usize = 150;

/// What `select` picks, or else the page's main content.
pub fn page(html: &str, select: Option<&str>) -> Result<String, Error> {
    let dom = parse(html);
    let find = |css: &str| Some(Selectors::parse(css).ok()?.outermost(&dom.document));
    let Some(select) = select else {
        let mut mains = find("main, [role=main]").unwrap_or_default();
        mains.retain(|main| !is_hidden(main));
        let mut text = Writer { skips_frame: false }.all(&mains);
        if text.is_empty() {
            text = Writer { skips_frame: true }.all(std::slice::from_ref(&dom.document));
        }
        return if text.is_empty() {
            Err(Error::Empty)
        } else {
            Ok(text)
        };
    };
    let picked = find(select).ok_or(Error::WrongSelect(
        "a page; write a CSS selector such as `main`",
    ))?;
    let text = Writer { skips_frame: false }.all(&picked);
    if text.is_empty() {
        Err(Error::NoMatch(select.to_owned()))
    } else {
        Ok(text)
    }
}

/// All of a piece of HTML, such as a feed's item.
pub fn fragment(html: &str) -> String {
    Writer { skips_frame: false }.all(std::slice::from_ref(&parse(html).document))
}

fn parse(html: &str) -> RcDom {
    html5ever::parse_document(RcDom::default(), Default::default()).one(html)
}

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|it| it == name)
}

fn is_unseen(node: &Handle) -> bool {
    tag(node).is_some_and(|name| is_among(UNSEEN, name))
        || has_role(node, "navigation")
        || is_hidden(node)
}

fn has_role(node: &Handle, roles: &str) -> bool {
    attribute(node, "role").is_some_and(|role| is_among(roles, &role))
}

/// A tab that is not chosen is content, and so is what React streams in under an id such as `S:0`.
fn is_hidden(node: &Handle) -> bool {
    attribute(node, "hidden").is_some_and(|value| value != "until-found")
        && !has_role(node, "tabpanel")
        && !attribute(node, "id").is_some_and(|id| id.starts_with("S:"))
}

#[derive(Clone, Copy)]
struct Writer {
    /// The site's header, footer and side bars are left out.
    skips_frame: bool,
}

impl Writer {
    fn all(self, nodes: &[Handle]) -> String {
        let mut out = String::new();
        for node in nodes {
            self.element(node, 0, &mut out);
            block(&mut out, "");
        }
        out.trim().to_owned()
    }

    fn children(self, node: &Handle, depth: usize, out: &mut String) {
        for child in node.children.borrow().iter() {
            let is_frame = tag(child).is_some_and(|name| is_among("header footer aside", name))
                || has_role(child, "banner contentinfo complementary");
            match &child.data {
                NodeData::Text { contents } => words(out, &contents.borrow()),
                _ if is_unseen(child) || self.skips_frame && is_frame => {}
                _ if depth > MAX_DEPTH => words(out, &raw_text(child)),
                _ => self.element(child, depth + 1, out),
            }
        }
    }

    fn inner(self, node: &Handle, depth: usize) -> String {
        let mut out = String::new();
        self.children(node, depth, &mut out);
        out.trim().to_owned()
    }

    fn element(self, node: &Handle, depth: usize, out: &mut String) {
        let name = tag(node).unwrap_or_default();
        match name {
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => {
                let title = one_line(&self.inner(node, depth));
                if !title.is_empty() {
                    block(
                        out,
                        &format!("{} {title}", "#".repeat(name[1..].parse().unwrap_or(1))),
                    );
                }
            }
            "pre" => block(
                out,
                &format!("```\n{}\n```", raw_text(node).trim_matches('\n').trim_end()),
            ),
            "blockquote" => block(out, &prefixed(&self.inner(node, depth), "> ", "> ")),
            "ul" | "ol" => block(out, &self.list(node, depth, name == "ol")),
            "table" => block(out, &self.table(node, depth)),
            "br" => {
                out.truncate(out.trim_end_matches(' ').len());
                out.push('\n');
            }
            "strong" | "b" => self.marked(node, depth, "**", out),
            "em" | "i" => self.marked(node, depth, "*", out),
            "del" | "s" => self.marked(node, depth, "~~", out),
            "sup" => self.marked(node, depth, "^", out),
            "sub" => self.marked(node, depth, "~", out),
            "code" => self.marked(node, depth, "`", out),
            // An article's own header is content.
            "article" | "section" => block(out, &Self { skips_frame: false }.inner(node, depth)),
            _ if is_among(BLOCKS, name) => block(out, &self.inner(node, depth)),
            _ => self.children(node, depth, out),
        }
    }

    /// Puts marks round the words, and leaves the spaces at their ends outside.
    fn marked(self, node: &Handle, depth: usize, mark: &str, out: &mut String) {
        let before = out.trim_end().len();
        self.children(node, depth, out);
        let start = out.len() - out[before..].trim_start().len();
        let end = out.trim_end().len();
        if start < end && !out[start..end].contains('\n') {
            out.insert_str(end, mark);
            out.insert_str(start, mark);
        }
    }

    fn list(self, node: &Handle, depth: usize, is_ordered: bool) -> String {
        let mut items = Vec::new();
        for child in node
            .children
            .borrow()
            .iter()
            .filter(|child| !is_unseen(child))
        {
            let text = match &child.data {
                NodeData::Text { contents } => one_line(&contents.borrow()),
                _ => self.inner(child, depth + 1).replace("\n\n", "\n"),
            };
            // Every item is "1.", so that a new one changes one line.
            let (first, rest) = if is_ordered {
                ("1. ", "   ")
            } else {
                ("- ", "  ")
            };
            if !text.is_empty() {
                items.push(prefixed(&text, first, rest));
            }
        }
        items.join("\n")
    }

    fn table(self, node: &Handle, depth: usize) -> String {
        let mut caption = String::new();
        let mut lines = Vec::new();
        for part in node.children.borrow().iter() {
            if tag(part) == Some("caption") {
                caption = self.inner(part, depth + 1) + "\n\n";
                continue;
            }
            for row in part
                .children
                .borrow()
                .iter()
                .filter(|row| tag(row) == Some("tr") && !is_hidden(row))
            {
                let children = row.children.borrow();
                let cells = children
                    .iter()
                    .filter(|cell| matches!(tag(cell), Some("td" | "th")));
                let cells: Vec<_> = cells
                    .map(|it| one_line(&self.inner(it, depth + 1)).replace('|', "\\|"))
                    .collect();
                lines.push(format!("| {} |", cells.join(" | ")));
                if lines.len() == 1 {
                    lines.push(format!("|{}", " --- |".repeat(cells.len())));
                }
            }
        }
        caption + &lines.join("\n")
    }
}

/// Adds text with each run of white space as one space.
fn words(out: &mut String, text: &str) {
    for c in text.chars() {
        if !c.is_whitespace() {
            out.push(c);
        } else if !out.ends_with([' ', '\n']) {
            out.push(' ');
        }
    }
}

/// Adds text between blank lines.
fn block(out: &mut String, text: &str) {
    for part in ["", text] {
        out.push_str(part);
        out.truncate(out.trim_end().len());
        out.push_str("\n\n");
    }
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn prefixed(text: &str, first: &str, rest: &str) -> String {
    let line = |(at, line): (usize, &str)| {
        format!("{}{line}", if at == 0 { first } else { rest })
            .trim_end()
            .to_owned()
    };
    text.lines()
        .enumerate()
        .map(line)
        .collect::<Vec<_>>()
        .join("\n")
}

/// The text under a node, with its white space.
fn raw_text(node: &Handle) -> String {
    let mut text = String::new();
    let mut stack = vec![node.clone()];
    while let Some(node) = stack.pop() {
        match &node.data {
            NodeData::Text { contents } => text.push_str(&contents.borrow()),
            _ if tag(&node) == Some("br") => text.push('\n'),
            _ if is_unseen(&node) => {}
            _ => stack.extend(node.children.borrow().iter().rev().cloned()),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::page;

    #[test]
    fn a_raised_number_stays_apart_and_what_is_hidden_or_frames_the_page_does_not_count() {
        let html = "<div role=banner>17 online</div><p hidden>token</p><p>$3<sup>99</sup></p>\
            <div hidden role=tabpanel>Yearly</div><div role=contentinfo>12:01</div>";
        assert_eq!(page(html, None).unwrap(), "$3^99^\n\nYearly");
    }
}
