//! HTML as Markdown. No attribute reaches the text, so a link is only its words unless the contract asks for links.

use scraper::{ElementRef, Html, Node, Selector};

use super::Error;
use super::reading::{self, Reading};
use crate::pure::text::{is_among, squeezed};

const UNSEEN: &str = "head script style noscript template svg canvas iframe object nav";
const BLOCKS: &str = "address article aside body caption dd details dialog div dl dt fieldset figcaption figure footer \
                      form header hr legend li main option p section summary td th tr";
/// Below this depth, only the words are kept.
const MAX_DEPTH: usize = 150;

type Handle<'a> = ego_tree::NodeRef<'a, Node>;

/// What `select` picks, or else the page's main content.
pub fn page(html: &str, reading: &Reading) -> Result<String, Error> {
    let mut dom = Html::parse_document(html);
    let base = reading::css("base[href]").and_then(|base| dom.select(&base).next()?.attr("href"));
    let links_from = reading.links_from.as_ref();
    let based = links_from
        .zip(base)
        .and_then(|(url, base)| url.join(base).ok());
    let writer = Writer {
        skips_frame: false,
        links_from: based.as_ref().or(links_from),
    };
    leave_out(&mut dom, reading);
    let find = |css: &str| Some(outermost(&reading::css(css)?, &dom));
    let Some(select) = &reading.select else {
        let mut mains = find("main, [role=main]").unwrap_or_default();
        mains.retain(|main| !is_hidden(main));
        let mut text = writer.all(&mains);
        if text.is_empty() {
            text = Writer {
                skips_frame: true,
                ..writer
            }
            .all(&[dom.tree.root()]);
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
    let text = writer.all(&picked);
    if text.is_empty() {
        Err(Error::NoMatch(select.to_owned()))
    } else {
        Ok(text)
    }
}

/// All of a piece of HTML, such as a feed's item.
pub fn fragment(html: &str, reading: &Reading) -> String {
    let mut dom = Html::parse_document(html);
    leave_out(&mut dom, reading);
    let writer = Writer {
        skips_frame: false,
        links_from: reading.links_from.as_ref(),
    };
    writer.all(&[dom.tree.root()])
}

fn leave_out(dom: &mut Html, reading: &Reading) {
    let ignored = reading.ignored_elements.iter();
    let ignored = ignored.flat_map(|selector| outermost(selector, dom));
    // The root element has to stay, since every search starts from it.
    let inner = ignored.filter(|node| node.id() != dom.root_element().id());
    for id in inner.map(|node| node.id()).collect::<Vec<_>>() {
        if let Some(mut node) = dom.tree.get_mut(id) {
            node.detach();
        }
    }
}

/// The elements that match, in the page's order, without those inside another that does.
fn outermost<'a>(selector: &Selector, dom: &'a Html) -> Vec<Handle<'a>> {
    let mut found = Vec::new();
    let mut stack = vec![dom.root_element()];
    while let Some(element) = stack.pop() {
        if selector.matches(&element) {
            found.push(*element);
        } else {
            stack.extend(element.children().rev().filter_map(ElementRef::wrap));
        }
    }
    found
}

fn tag<'a>(node: &Handle<'a>) -> Option<&'a str> {
    Some(node.value().as_element()?.name())
}

fn attribute(node: &Handle, name: &str) -> Option<String> {
    node.value().as_element()?.attr(name).map(squeezed)
}

fn is_unseen(node: &Handle) -> bool {
    tag(node).is_some_and(|name| is_among(UNSEEN, name))
        || node.value().is_fragment()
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
struct Writer<'a> {
    /// The site's header, footer and side bars are left out.
    skips_frame: bool,
    /// Links keep their addresses, which start from this one.
    links_from: Option<&'a url::Url>,
}

impl Writer<'_> {
    fn all(self, nodes: &[Handle]) -> String {
        let mut out = String::new();
        for node in nodes {
            self.element(node, 0, &mut out);
            block(&mut out, "");
        }
        out.trim().to_owned()
    }

    fn children(self, node: &Handle, depth: usize, out: &mut String) {
        for child in node.children() {
            let child = &child;
            let is_frame = tag(child).is_some_and(|name| is_among("header footer aside", name))
                || has_role(child, "banner contentinfo complementary");
            match child.value() {
                Node::Text(contents) => words(out, contents),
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
                let title = squeezed(&self.inner(node, depth));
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
            "a" => {
                self.children(node, depth, out);
                if let Some(target) = self.target(node) {
                    let gap = if out.ends_with(' ') { " " } else { "" };
                    out.truncate(out.trim_end_matches(' ').len());
                    words(out, &format!(" <{target}>{gap}"));
                }
            }
            // An article's own header is content.
            "article" | "section" => block(
                out,
                &Self {
                    skips_frame: false,
                    ..self
                }
                .inner(node, depth),
            ),
            _ if is_among(BLOCKS, name) => block(out, &self.inner(node, depth)),
            _ => self.children(node, depth, out),
        }
    }

    /// Where a link leads, unless that is within the page or is a script.
    fn target(self, link: &Handle) -> Option<url::Url> {
        let href = attribute(link, "href").filter(|href| !href.starts_with('#'))?;
        let target = self.links_from?.join(&href).ok()?;
        (!["javascript", "data"].contains(&target.scheme())).then_some(target)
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
        for child in node.children().filter(|child| !is_unseen(child)) {
            let text = match child.value() {
                Node::Text(contents) => squeezed(contents),
                _ => self.inner(&child, depth + 1).replace("\n\n", "\n"),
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
        for part in node.children() {
            if tag(&part) == Some("caption") {
                caption = self.inner(&part, depth + 1) + "\n\n";
                continue;
            }
            for row in part
                .children()
                .filter(|row| tag(row) == Some("tr") && !is_hidden(row))
            {
                let cells = row
                    .children()
                    .filter(|cell| matches!(tag(cell), Some("td" | "th")));
                let cells: Vec<_> = cells
                    .map(|it| squeezed(&self.inner(&it, depth + 1)).replace('|', "\\|"))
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
    let mut stack = vec![*node];
    while let Some(node) = stack.pop() {
        match node.value() {
            Node::Text(contents) => text.push_str(contents),
            _ if tag(&node) == Some("br") => text.push('\n'),
            _ if is_unseen(&node) => {}
            _ => stack.extend(node.children().rev()),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use crate::pure::web::{Error, Reading, check_select};

    fn page(html: &str, select: Option<&str>) -> Result<String, Error> {
        let mut reading = Reading::default();
        reading.select = select.map(str::to_owned);
        super::page(html, &reading)
    }

    #[test]
    fn a_raised_number_stays_apart_and_what_is_hidden_or_frames_the_page_does_not_count() {
        let html = "<div role=banner>17 online</div><p hidden>token</p><p>$3<sup>99</sup></p>\
            <div hidden role=tabpanel>Yearly</div><div role=contentinfo>12:01</div>";
        assert_eq!(page(html, None).unwrap(), "$3^99^\n\nYearly");
    }

    const PAGE: &str = r#"<div id=10 class="md:flex Plan_x1" lang=en-GB><h2>a</h2><p class=ad>b</p>
        <p data-k="x, y]">c</p><span></span><p><a href="/f.PDF">d</a></p></div><div class=é><p>e</p></div>"#;

    #[test]
    fn a_selector_picks_what_a_browser_would() {
        for (select, wanted) in [
            ("div>h2 , .é p", "ae"),
            (r"#\31 0 > h2, .md\:flex .ad", "ab"),
            ("[class*=Plan_] p:not(.ad, [data-k])", "d"),
            ("a[href^='/'][href$=\".pdf\" i]", "d"),
            ("[data-k='x, y]'], [lang|=en] > :first-child", "ac"),
            ("h2 ~ p", "bcd"),
            ("h2+p, :empty + P", "bd"),
            ("p:nth-child(odd)", "cde"),
            (r"#\31 0 > :nth-child(-n + 2)", "ab"),
            ("p:nth-last-of-type(2), p:only-child", "ce"),
            ("p:last-of-type:not(:first-of-type)", "d"),
            ("div:has(> p a) > h2, p:has(+ span)", "ac"),
            (":root > * > :is(.é, .none) :where(p)", "e"),
        ] {
            assert_eq!(
                page(PAGE, Some(select))
                    .unwrap()
                    .replace(['\n', '#', ' '], ""),
                wanted,
                "{select}"
            );
        }
    }

    #[test]
    fn a_selector_that_cannot_be_used_is_refused_by_name() {
        for select in [
            "p:contains('a')",
            "a:hover",
            "p::text",
            "p:nth-child(2 of .a)",
            "//div",
            "p { a",
            "p >",
            "p,",
            "#10",
        ] {
            let said = check_select(select).unwrap_err().to_string();
            assert!(said.contains(&format!("`{select}`")), "{said}");
        }
        for depth in [800, 5000] {
            assert!(check_select(&":not(".repeat(depth)).is_err());
        }
    }

    #[test]
    fn a_template_is_never_looked_into() {
        let html = "<template><p>later</p></template><p>now</p>";
        assert_eq!(page(html, Some("p, template")).unwrap(), "now");
    }
}
