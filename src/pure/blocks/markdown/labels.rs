//! Labels: words that readers see, and that stand in markup which is otherwise copied.
//!
//! Each is a block. Its piece holds no bytes, and follows the piece that holds its words, or else that piece's table.

use std::ops::Range;

use foldhash::HashMap;

use super::attributes::{self, Attribute, Syntax};
use super::scalars::{self, Scalar};
use super::{front, line};
use crate::pure::blocks::inline;
use crate::pure::blocks::page::{Key, Kind, Page, Piece, Quoting};
use crate::pure::text::is_among;

const ATTRIBUTES: &str = "alt aria-description aria-label caption description header heading label placeholder \
    subtitle summary tagline text title tooltip";
/// The last keys of the fields of front matter that readers see, in lower case.
const FIELDS: &str = "alt caption description details excerpt label linktext linktitle pagination_label sidebar_label \
    subtitle summary tagline text title titletemplate";
const NESTED_FIELDS: &str = "banner.content hero.name sidebar.badge";
/// Nothing under these fields is a label.
const SETTINGS: &str = "head cascade build _build";
/// The shortcodes that show their `name`, or their first argument.
const TITLED_SHORTCODES: &str = "accordion collapse details dropdown expand spoiler tab";
/// MyST's directives that show what follows their names.
const TITLED_DIRECTIVES: &str =
    "admonition card dropdown grid-item-card sidebar tab tab-item topic";
/// The kinds of container that show their kind if they have no title.
const ADMONITIONS: &str =
    "attention caution danger details error hint important info note tip warning";

pub(super) struct Label {
    /// The place of the piece that holds it.
    pub host: usize,
    /// It is empty for a title that the generator supplies.
    pub span: Range<usize>,
    pub text: String,
    form: Form,
}

/// How a label is written.
enum Form {
    Attribute(Syntax),
    /// As Markdown, in a container's opening line. A title that was not there needs the marks around it.
    Title([&'static str; 2]),
    Field {
        quoting: Quoting,
        indent: String,
    },
}

impl Page {
    /// The page with a piece for each label. `names` are those of further attributes and fields that hold one.
    pub(in crate::pure::blocks) fn lifted(mut self, names: &[String]) -> Self {
        self.pieces.retain(|piece| piece.kind != Kind::Label);
        self.front = self.pieces.iter().take_while(|it| it.is_front).count();
        self.label_names = names.to_vec();
        let mut labels = of(&self).into_iter().peekable();
        if labels.peek().is_none() {
            return self;
        }
        let hosts = std::mem::take(&mut self.pieces);
        let mut places = Vec::new();
        for (at, piece) in hosts.iter().enumerate() {
            places.push(self.pieces.len());
            self.pieces.push(piece.clone());
            let goes_on = |next: &Piece| next.kind == Kind::Cell || line::is_table_rule(&next.text);
            let is_in_table = goes_on(piece) && hosts.get(at + 1).is_some_and(goes_on);
            while let Some(label) = labels.next_if(|it| it.host <= at && !is_in_table) {
                self.pieces.push(Piece {
                    kind: Kind::Label,
                    gap: piece.end..piece.end,
                    body: piece.end..piece.end,
                    key: Key::of_words(&label.text),
                    text: label.text,
                    level: 0,
                    quoting: Quoting::None,
                    is_block: true,
                    id: None,
                    reach: self.pieces.len() - places[label.host],
                    ..piece.clone()
                });
            }
        }
        self.front = self.pieces.iter().take_while(|it| it.is_front).count();
        self
    }

    /// The places of the labels, by those of the pieces that hold them.
    pub(super) fn labels_by_host(&self) -> HashMap<usize, Vec<usize>> {
        let mut labels: HashMap<_, Vec<_>> = HashMap::default();
        for (at, piece) in self.pieces.iter().enumerate() {
            if piece.kind == Kind::Label {
                labels.entry(at - piece.reach).or_default().push(at);
            }
        }
        labels
    }
}

/// The labels of a page that has no pieces for them, in order.
pub(super) fn of(page: &Page) -> Vec<Label> {
    let names = &page.label_names;
    let scalars = scalars::of(page);
    let mut labels = Vec::from_iter(scalars.iter().filter_map(|it| field(page, it)));
    for (host, piece) in page.pieces.iter().enumerate().skip(page.front) {
        let mut found = Vec::new();
        if piece.kind == Kind::Markup {
            found.extend(title(page, host));
        }
        if piece.kind != Kind::Code && found.is_empty() {
            let whole = piece.gap.end..piece.end;
            let is_quoted = page.head(piece).trim_start().starts_with('>');
            for attribute in shown_attributes(&page.text, whole, names) {
                let lines = page.text[attribute.span.clone()].lines();
                let is_margin = |c: char| c.is_ascii_whitespace() || (is_quoted && c == '>');
                let lines = Vec::from_iter(lines.map(|line| line.trim_start_matches(is_margin)));
                found.push(Label {
                    host,
                    text: attribute.syntax.decode(lines.join(" ").trim()),
                    span: attribute.span,
                    form: Form::Attribute(attribute.syntax),
                });
            }
        }
        labels.extend(found);
    }
    labels.retain(|label| inline::has_words(&label.text));
    labels
}

/// The attributes in a part of the text that readers see.
pub(super) fn shown_attributes<'t>(
    text: &'t str,
    part: Range<usize>,
    names: &[String],
) -> Vec<Attribute<'t>> {
    let mut found = attributes::within(text, part);
    let mut previous = None;
    found.retain(|it| {
        let is_first = previous.replace(it.owner.as_ptr()) != Some(it.owner.as_ptr());
        let name = it.name.to_ascii_lowercase();
        let is_named = |given: &String| {
            let (owner, own) = given.rsplit_once('.').unwrap_or((it.owner, given));
            own.eq_ignore_ascii_case(&name) && owner.eq_ignore_ascii_case(it.owner)
        };
        let is_argument = it.syntax == Syntax::Argument && (name == "name" || name.is_empty());
        let is_title = is_among(TITLED_SHORTCODES, it.owner) && (is_first || !name.is_empty());
        let is_code = line::names_code(it.owner) || is_among("Code ref relref", it.owner);
        // A component may take all its words as one object. A string could not keep a brace.
        let is_listed = it.within == "labels"
            && matches!(it.syntax, Syntax::Script(_))
            && !name.is_empty()
            && !text[it.span.clone()].contains('{');
        let is_shown = (is_among(ATTRIBUTES, &name) && it.syntax != Syntax::Unquoted)
            || is_listed
            || (is_argument && (is_title || is_phrase(&text[it.span.clone()])));
        !it.is_in_code && ((is_shown && !is_code) || names.iter().any(is_named))
    });
    found
}

/// Whether a value that may be a name or a path looks like words for readers, in any language.
fn is_phrase(value: &str) -> bool {
    let is_spaced = value.contains(' ') && !value.starts_with(|c: char| c.is_ascii_lowercase());
    (is_spaced || !value.is_ascii()) && !value.contains(['/', '=', '{']) && !value.starts_with('-')
}

fn field(page: &Page, scalar: &Scalar) -> Option<Label> {
    let path = scalar.keys.join(".").to_ascii_lowercase();
    let last = path.rsplit('.').next()?;
    let is_named = |name: &String| [&path, last].iter().any(|it| name.eq_ignore_ascii_case(it));
    let is_usual = (is_among(FIELDS, last) || is_among(NESTED_FIELDS, &path))
        && !is_among(SETTINGS, path.split('.').next()?);
    let is_neighbour = is_among("prev next", &path) && is_phrase(&page.text[scalar.span.clone()]);
    let is_in_menu = last == "name" && is_among("menu menus", path.split('.').next()?);
    if !is_usual && !is_neighbour && !is_in_menu && !page.label_names.iter().any(is_named) {
        return None;
    }
    let host = page
        .pieces
        .partition_point(|it| it.end <= scalar.span.start);
    // A title or a description at the top is a piece of its own.
    let piece = page.pieces.get(host)?;
    if piece.kind != Kind::Markup || piece.end < scalar.span.end {
        return None;
    }
    let value = front::value(&page.text, scalar.span.clone(), scalar.is_toml)?;
    let quoting = match value.quoting {
        Quoting::Plain if scalar.is_inline => Quoting::Double,
        quoting => quoting,
    };
    Some(Label {
        host,
        span: value.body,
        text: value.text,
        form: Form::Field {
            quoting,
            indent: value.indent,
        },
    })
}

/// The title in the line that opens a container.
fn title(page: &Page, host: usize) -> Option<Label> {
    let piece = &page.pieces[host];
    let line = page.body(piece).split(['\r', '\n']).next()?.trim_end();
    let end = piece.body.start + line.len();
    // The title is `text`, and the line has `after` bytes after it.
    let given = |text: &str, after: usize| Label {
        host,
        span: end - after - text.trim_start().len()..end - after,
        text: text.trim().to_owned(),
        form: Form::Title(["", ""]),
    };
    let supplied = |text: String, marks| Label {
        host,
        span: end..end,
        text,
        form: Form::Title(marks),
    };
    // Among a job's names for labels, a container's marks ask for a title on each that has none.
    let wants_title = |marks: &str| page.label_names.iter().any(|name| name == marks);
    if line::opens_indented(line) {
        if let Some((_, rest)) = line.split_once('"') {
            return Some(given(rest.strip_suffix('"')?, 1));
        }
        let kinds = line.trim_start_matches(['!', '?', '+', ' ']);
        let is_kinds = crate::pure::text::is_plain(kinds, "-_ ");
        return (is_kinds && wants_title("!!!"))
            .then(|| supplied(capitalized(kinds), [" \"", "\""]));
    } else if line.starts_with("[!") {
        return Some(given(
            line.split_once(']')?.1.trim_start_matches(['+', '-']),
            0,
        ));
    } else if line.starts_with("*[") {
        return Some(given(line.split_once("]:")?.1, 0));
    } else if let Some(name) = line::directive(line).filter(|_| line.starts_with(['`', '~', ':'])) {
        let title = line.split_once('}')?.1;
        return is_among(TITLED_DIRECTIVES, name).then(|| given(title, 0));
    }
    let opening = line::container(line)?;
    let rest = opening.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-_".contains(c));
    let kind = &opening[..opening.len() - rest.len()];
    let is_untitled = rest.is_empty() && is_among(ADMONITIONS, kind);
    if line.starts_with('/') {
        return match rest.trim_start().strip_prefix('|') {
            Some(title) => (kind != "html").then(|| given(title, 0)),
            None => (is_untitled && wants_title("///"))
                .then(|| supplied(capitalized(kind), [" | ", ""])),
        };
    } else if is_untitled && wants_title(":::") {
        return Some(supplied(capitalized(kind), [" ", ""]));
    }
    let bare = match rest.rsplit_once('{') {
        Some((bare, _))
            if rest.ends_with('}') && !rest.ends_with("}}") && !bare.ends_with('\\') =>
        {
            bare.trim_end()
        }
        _ => rest,
    };
    let after = rest.len() - bare.len();
    match bare.strip_prefix('[') {
        Some(inside) => Some(given(inside.strip_suffix(']')?, after + 1)),
        None if is_among("tabs code-group raw v-pre", kind) => None,
        None => bare.starts_with(' ').then(|| given(bare, after)),
    }
}

/// The first word, with a capital.
fn capitalized(words: &str) -> String {
    let word = words.split(' ').next().unwrap_or(words).to_lowercase();
    let mut letters = word.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters).collect()
}

impl Label {
    /// What takes the place of its span, so that it says this.
    pub fn encode(&self, page: &Page, result: &str) -> String {
        let line = Vec::from_iter(result.lines().map(str::trim)).join(" ");
        match &self.form {
            Form::Attribute(syntax) if page.pieces[self.host].kind == Kind::Cell => {
                syntax.encode(&line).replace('|', "&#124;")
            }
            Form::Attribute(syntax) => syntax.encode(&line),
            // MkDocs takes all between the first quote and the last, and knows no MDX.
            Form::Title([before, after]) if line::opens_indented(&page.pieces[self.host].text) => {
                format!("{before}{line}{after}")
            }
            Form::Title([before, after]) => format!("{before}{}{after}", without_strays(&line)),
            Form::Field { quoting, indent } if *quoting == Quoting::None => {
                result.replace('\n', &[page.line_end(), indent].concat())
            }
            Form::Field { quoting, .. } => front::encode(result, *quoting),
        }
    }
}

/// Markdown with a backslash before each mark that would end a title early, or that MDX would read as code.
fn without_strays(title: &str) -> String {
    let mut strays = Vec::new();
    let mut open = Vec::new();
    let mut is_escaped = false;
    for at in inline::between(title).into_iter().flatten() {
        let byte = title.as_bytes()[at];
        match byte {
            _ if is_escaped => {}
            b'[' => open.push(at),
            b']' if open.pop().is_none() => strays.push(at),
            b'{' | b'}' | b'<' => strays.push(at),
            b'\\' if at + 1 == title.len() => strays.push(at),
            _ => {}
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    strays.extend(open);
    strays.sort_unstable();
    let mut escaped = title.to_owned();
    strays.iter().rev().for_each(|at| escaped.insert(*at, '\\'));
    escaped
}
