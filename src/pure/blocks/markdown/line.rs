//! What one line is, in Markdown and in the dialects of MkDocs, VitePress, Docusaurus, mdBook, Hugo and MyST.
//!
//! Each function takes a line without its indentation and the markers of its containers.

use crate::pure::blocks::inline::run;

/// Elements whose text is a block by itself, so that their tags are not part of it.
const BLOCK_ELEMENTS: &str = "address article aside blockquote caption center dd details dialog div dl dt figcaption \
    figure footer h1 h2 h3 h4 h5 h6 header li main nav ol p section summary table tbody td template tfoot th thead tr ul";
/// Elements and shortcodes that hold code.
const CODE_ELEMENTS: &str = "pre script style textarea svg math CodeBlock";
const CODE_SHORTCODES: &str =
    "highlight code codeblock code-toggle mermaid math katex goat chart comment";
/// MyST's directives that hold text although a fence opens them, and those that hold none although colons do.
const TEXT_DIRECTIVES: &str = "admonition attention caution danger error hint important note seealso tip warning \
    deprecated versionadded versionchanged card dropdown epigraph figure grid grid-item grid-item-card margin sidebar \
    tab tab-item tab-set topic";
const CODE_DIRECTIVES: &str =
    "code code-block code-cell eval-rst include literalinclude math mermaid raw toctree";

fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

/// Whether an element or a shortcode of this name holds code.
pub(super) fn names_code(name: &str) -> bool {
    is_among(name, CODE_ELEMENTS) || is_among(name, CODE_SHORTCODES)
}

/// The name in a line such as `:::{note}`.
pub(super) fn directive(line: &str) -> Option<&str> {
    Some(
        line.trim_start_matches(['`', '~', ':'])
            .trim_start()
            .strip_prefix('{')?
            .split_once('}')?
            .0,
    )
}

pub(super) fn directs_text(line: &str) -> bool {
    directive(line).is_some_and(|name| is_among(name, TEXT_DIRECTIVES))
}

/// `:class: tip`, as under a directive.
pub(super) fn is_directive_option(line: &str) -> bool {
    line.strip_prefix(':').is_some_and(is_option)
}

/// The marks that open a fence.
pub(super) fn fence(line: &str) -> Option<&str> {
    if run(line, b':') >= 3 && directive(line).is_some_and(|name| is_among(name, CODE_DIRECTIVES)) {
        return Some(&line[..run(line, b':')]);
    }
    let ticks = run(line, b'`');
    let length = if ticks > 0 && !line[ticks..].contains('`') {
        ticks
    } else {
        run(line, b'~')
    };
    (length >= 3).then(|| &line[..length])
}

pub(super) fn closes_fence(line: &str, marks: &str) -> bool {
    line.starts_with(marks)
        && line
            .trim_end()
            .bytes()
            .all(|byte| marks.as_bytes()[0] == byte)
}

pub(super) fn heading_level(line: &str) -> Option<usize> {
    let level = run(line, b'#');
    ((1..=6).contains(&level) && ends_word(&line[level..])).then_some(level)
}

/// The level of the heading that it would underline.
pub(super) fn underline(line: &str) -> Option<usize> {
    let line = line.trim_end();
    [b'=', b'-']
        .iter()
        .position(|mark| !line.is_empty() && run(line, *mark) == line.len())
        .map(|place| place + 1)
}

pub(super) fn is_rule(line: &str) -> bool {
    let Some(mark @ (b'-' | b'*' | b'_')) = line.bytes().next() else {
        return false;
    };
    line.bytes()
        .all(|byte| byte == mark || byte.is_ascii_whitespace())
        && line.matches(char::from(mark)).count() >= 3
}

fn ends_word(rest: &str) -> bool {
    rest.is_empty() || rest.starts_with([' ', '\t'])
}

/// The length of a list's marker.
pub(super) fn list_marker(line: &str) -> Option<usize> {
    let digits = line.bytes().take_while(u8::is_ascii_digit).count();
    let marks: &[char] = if digits == 0 {
        &['-', '*', '+']
    } else {
        &['.', ')']
    };
    let rest = line[digits..].strip_prefix(marks)?;
    (digits < 10 && ends_word(rest)).then_some(digits + 1)
}

/// The length of `[^note]:`, or of the `:` that starts a definition.
pub(super) fn note_marker(line: &str) -> Option<usize> {
    if line.starts_with(": ") || line.starts_with(":\t") {
        return Some(1);
    }
    let (label, _) = line.strip_prefix("[^")?.split_once("]:")?;
    (!label.contains([' ', ']'])).then_some(label.len() + 4)
}

/// The length of a task's box.
pub(super) fn task_box(line: &str) -> usize {
    if ["[ ] ", "[x] ", "[X] "]
        .iter()
        .any(|mark| line.starts_with(mark))
    {
        4
    } else {
        0
    }
}

/// The label of a link definition, and what follows its colon.
pub(super) fn definition(line: &str) -> Option<(&str, &str)> {
    let (label, rest) = line.strip_prefix('[')?.split_once("]:")?;
    let rest = rest.trim();
    let after = rest
        .split_once(' ')
        .map_or("", |(_, after)| after.trim_start());
    let is_address = after.is_empty() || is_link_title(after) || rest.starts_with(['<', '{']);
    (is_address && !label.contains(']')).then_some((label, rest))
}

pub(super) fn is_link_title(line: &str) -> bool {
    let line = line.trim_end();
    [('"', '"'), ('\'', '\''), ('(', ')')]
        .iter()
        .any(|(open, close)| line.starts_with(*open) && line.ends_with(*close))
}

/// The row under a table's header.
pub(super) fn is_table_rule(line: &str) -> bool {
    line.bytes().all(|byte| b"|-: \t".contains(&byte)) && line.contains('|') && line.contains('-')
}

/// `!!! note`, `??? tip` or `=== "Tab"`, whose text is indented under it.
pub fn opens_indented(line: &str) -> bool {
    let title = |marks| {
        line.strip_prefix(marks)
            .map(|rest: &str| rest.trim_start_matches(['+', '!']).trim_start())
    };
    let is_named = |title: &str| title.starts_with(|c: char| c.is_alphabetic() || c == '"');
    title("!!!").or(title("???")).is_some_and(is_named)
        || title("===").is_some_and(|title| title.starts_with('"'))
}

/// What follows `:::` or `///`. It is empty where the container ends.
pub fn container(line: &str) -> Option<&str> {
    let length = run(line, b':').max(run(line, b'/'));
    (length >= 3).then(|| line[length..].trim())
}

/// `key: value`, as under `/// details`.
pub(super) fn is_option(line: &str) -> bool {
    let rest = line.trim_start_matches(|c: char| c.is_ascii_lowercase() || c == '_' || c == '-');
    rest.len() < line.len() && rest.strip_prefix(':').is_some_and(ends_word)
}

/// A line that is an instruction to the site's generator, and nothing else.
pub(super) fn is_directive(line: &str) -> bool {
    let line = line.trim_end();
    let alert = line
        .strip_prefix("[!")
        .and_then(|rest| rest.split_once(']'));
    let leaf = line
        .strip_prefix("::")
        .is_some_and(|name| name.starts_with(char::is_alphabetic));
    ["[toc]", "[[toc]]", "[[_toc_]]"]
        .iter()
        .any(|known| line.eq_ignore_ascii_case(known))
        || ["<<< ", "<<<@", "--8<--", "@include "]
            .iter()
            .any(|start| line.starts_with(start))
        || (line.starts_with('(') && line.ends_with(")=") && !line.contains(' '))
        || (line.starts_with("*[") && line.contains("]:"))
        || alert.is_some_and(|(name, _)| name.bytes().all(|byte| byte.is_ascii_alphabetic()))
        || leaf
}

/// What ends the formula or the list of snippets that the line opens, with the length of the opening.
pub(super) fn verbatim(line: &str) -> Option<(usize, &'static str)> {
    match line.trim_end() {
        "--8<--" => Some((6, "--8<--")),
        "\\[" | "\\\\[" => Some((2, "\\]")),
        line if line.starts_with("\\begin{") => Some((7, "\\end{")),
        line => {
            let rest = line.strip_prefix("$$")?;
            rest.split_once("$$")
                .is_none_or(|(_, after)| !after.contains(char::is_alphabetic))
                .then_some((2, "$$"))
        }
    }
}

/// MDX's `import` and `export`, but not a sentence that starts with either word.
pub(super) fn is_script(line: &str) -> bool {
    if let Some(rest) = line.strip_prefix("import ") {
        return rest.starts_with(['{', '*', '"', '\''])
            || [" from '", " from \"", ", {"]
                .iter()
                .any(|part| rest.contains(part));
    }
    let starts = [
        "const ",
        "let ",
        "var ",
        "function ",
        "default ",
        "class ",
        "async ",
        "{",
        "* ",
    ];
    line.strip_prefix("export ")
        .is_some_and(|rest| starts.iter().any(|start| rest.starts_with(start)))
}

/// A tag or a shortcode.
pub(super) struct Tag<'a> {
    pub name: &'a str,
    pub closes: bool,
    is_shortcode: bool,
    text: &'a str,
}

impl<'a> Tag<'a> {
    pub fn read(text: &'a str) -> Option<Self> {
        let shortcode = ["{{<", "{{%", "{%"]
            .iter()
            .find_map(|open| text.strip_prefix(open));
        let inside = shortcode.map(str::trim_start).or(text.strip_prefix('<'))?;
        let closing = inside
            .strip_prefix('/')
            .or(shortcode.and(inside.strip_prefix("end")));
        let rest = closing.map_or(inside, |rest| rest.trim_start_matches(' '));
        let is_name = |c: char| {
            c.is_ascii_alphanumeric() || "-_.".contains(c) || (c == '/' && shortcode.is_some())
        };
        let name = &rest[..rest.find(|c| !is_name(c)).unwrap_or(rest.len())];
        (!name.is_empty()).then_some(Self {
            name,
            closes: closing.is_some(),
            is_shortcode: shortcode.is_some(),
            text,
        })
    }

    /// Liquid ends what this opens with `{% endname %}`.
    pub fn is_liquid(&self) -> bool {
        self.text.starts_with("{%")
    }

    pub fn opens(&self) -> bool {
        !self.closes
            && !["/>", "/>}}", "/%}}"]
                .iter()
                .any(|end| self.text.ends_with(end))
    }

    pub fn is_block_element(&self) -> bool {
        !self.is_shortcode && is_among(&self.name.to_ascii_lowercase(), BLOCK_ELEMENTS)
    }

    /// A JSX component or a shortcode, which may stand in a sentence or around one.
    pub fn is_component(&self) -> bool {
        self.is_shortcode || self.name.starts_with(char::is_uppercase)
    }

    pub fn holds_code(&self) -> bool {
        let names = if self.is_shortcode {
            CODE_SHORTCODES
        } else {
            CODE_ELEMENTS
        };
        let says_so = self.text.contains("codelang=") || self.text.contains("code=true");
        self.opens() && (is_among(self.name, names) || (self.is_shortcode && says_so))
    }

    /// Docsy's `{{< tab >}}`, which in a `tabpane` holds code unless it says otherwise.
    pub fn is_code_tab(&self) -> bool {
        self.name == "tab"
            && self.opens()
            && self.text.starts_with("{{<")
            && !self.text.contains("text=true")
    }
}

/// A heading's text, without its `{#id}`, closing marks, comments and empty anchors.
pub(super) fn heading_text(mut text: &str) -> &str {
    for _ in 0..8 {
        text = text.trim_ascii_end();
        let before = |open: &str, close: &str| {
            text.strip_suffix(close)
                .and_then(|rest| Some(&text[..rest.rfind(open)?]))
        };
        let attributes = before("{", "}").filter(|rest| {
            let inside = text[rest.len() + 1..].trim_start();
            !rest.ends_with('{')
                && (inside.starts_with(['#', '.', ':'])
                    || inside.starts_with("/*")
                    || inside.contains('='))
        });
        let anchor =
            before("<a ", "></a>").filter(|rest| text[rest.len()..].matches('<').count() == 2);
        let unmarked = Some(text.trim_end_matches('#'))
            .filter(|rest| rest.is_empty() || rest.ends_with([' ', '\t']));
        let attributes = attributes.map(|rest| rest.strip_suffix('\\').unwrap_or(rest));
        match attributes.or(anchor).or(before("<!--", "-->")).or(unmarked) {
            Some(rest) => text = rest,
            None => break,
        }
    }
    text.trim_ascii_end()
}

/// The id in a heading's tail.
pub(super) fn explicit_id(tail: &str) -> Option<&str> {
    let (_, rest) = tail.split_once('{')?.1.split_once('#')?;
    rest.split([' ', '}']).next()
}

/// The closing tag that a text ends with, and what comes before it.
pub(super) fn last_tag(text: &str) -> Option<(&str, Tag<'_>)> {
    let start = if text.ends_with("}}") {
        text.rfind("{{")?
    } else {
        text.strip_suffix('>')?.rfind("</")?
    };
    let tag = Tag::read(&text[start..])?;
    let is_last = text[start..].matches('>').count() <= 1;
    (tag.closes && is_last).then_some((&text[..start], tag))
}
