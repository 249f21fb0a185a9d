//! What a model may publish: finds the code in a page that a browser or a site's build would run, and the files that
//! tools run or obey.
//!
//! Nobody says which program will read a page, so each likely reading counts, and what is in doubt counts as live.

mod html;
mod markdown;
mod mdx;
mod names;
mod python;
mod rst;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;

pub use html::decoded;
pub use markdown::destinations;
pub use names::{Licence, is_obeyed};

use crate::pure::text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Markdown,
    Mdx,
    Html,
    /// Or any other XML, which a browser may show as a document.
    Svg,
    ReStructuredText,
    AsciiDoc,
    /// All of it is code.
    JavaScript,
}

/// The live code of some pages.
#[derive(Default)]
pub struct LiveCode(BTreeMap<Live, Sureness>);

/// One piece of live code, without what a translation may change in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Live {
    kind: Kind,
    code: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Script,
    Frame,
    Handler,
    Address,
    /// It changes what the page loads, where it leads or how all of it looks.
    Element,
    Expression,
    Directive,
    /// A tag that is left open, or markup too tangled to read.
    Unreadable,
}

/// A page that has some code only in a comment, or only by one program's reading, gives no leave to make it plainly live.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Sureness {
    Doubtful,
    Sure,
}

impl Format {
    pub fn of(path: &str) -> Option<Self> {
        Some(match extension(path).as_str() {
            "md" | "markdown" | "mdown" | "mkd" | "mkdn" | "mdwn" | "qmd" | "rmd" | "myst" => {
                Self::Markdown
            }
            "mdx" => Self::Mdx,
            "html" | "htm" | "xhtml" | "shtml" | "php" | "vue" | "svelte" | "astro" => Self::Html,
            "svg" | "xml" | "xsl" | "xslt" => Self::Svg,
            "rst" | "rest" => Self::ReStructuredText,
            "adoc" | "asciidoc" => Self::AsciiDoc,
            "js" | "mjs" | "cjs" => Self::JavaScript,
            _ => return None,
        })
    }

    /// Whether asking for a file of this format is asking for code.
    pub fn is_code(self) -> bool {
        matches!(self, Self::Html | Self::JavaScript)
    }
}

fn extension(path: &str) -> String {
    file_name(path)
        .rsplit_once('.')
        .map_or(String::new(), |(_, extension)| {
            extension.to_ascii_lowercase()
        })
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl LiveCode {
    pub fn of(format: Format, page: &[u8]) -> Self {
        let mut found = Self::default();
        found.read(format, page);
        found
    }

    /// Adds the live code of one more page.
    pub fn read(&mut self, format: Format, page: &[u8]) {
        // Python-Markdown drops STX and ETX, and a page in UTF-16 has a NUL beside each letter.
        let page = String::from_utf8_lossy(page).replace(['\0', '\u{2}', '\u{3}'], "");
        let page = page
            .trim_start_matches(['\u{feff}', '\u{fffd}'])
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        match format {
            Format::Markdown => {
                markdown::read(&page, self);
                python::read(&page, self);
                mdx::read_modules_in_markdown(&page, self);
            }
            Format::Mdx => mdx::read(&page, self),
            Format::Html => html::read(&page, &page, Sureness::Sure, self),
            Format::Svg => {
                let mut own = Self::default();
                html::read(&page, &page, Sureness::Sure, &mut own);
                // A drawing's styles end at its edge.
                own.0.retain(|live, _| {
                    !live.code.starts_with("<style") || live.code.contains("@import")
                });
                own.0
                    .into_iter()
                    .for_each(|(live, sureness)| self.add(live.kind, &live.code, sureness));
            }
            Format::ReStructuredText => rst::read(&page, self),
            Format::AsciiDoc => {
                if page.contains("+++") || page.contains("pass") || page.contains("subs=") {
                    html::read(&page, &page, Sureness::Sure, self);
                }
                rst::read_addresses(&page, self);
            }
            Format::JavaScript => self.add(Kind::Script, &page, Sureness::Sure),
        }
    }

    /// The first piece that the other pages lack.
    pub fn beyond(&self, known: &Self) -> Option<&Live> {
        let is_new = |(live, sureness): &(&Live, &Sureness)| {
            known.0.get(*live).is_none_or(|had| had < *sureness)
        };
        self.0.iter().find(is_new).map(|(live, _)| live)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn add(&mut self, kind: Kind, code: &str, sureness: Sureness) {
        let lines: Vec<_> = code
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect();
        if !lines.is_empty() {
            let known = self
                .0
                .entry(Live {
                    kind,
                    code: lines.join("\n"),
                })
                .or_insert(sureness);
            *known = sureness.max(*known);
        }
    }
}

impl fmt::Display for Live {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let what = match self.kind {
            Kind::Script => "a script",
            Kind::Frame => "a frame",
            Kind::Handler => "an event handler",
            Kind::Address => "an address that runs code",
            Kind::Element => "an element that acts on the whole page",
            Kind::Expression => "code that MDX runs",
            Kind::Directive => "a directive that lets code in",
            Kind::Unreadable => "markup that cannot be judged",
        };
        write!(f, "{what}: {}", text::excerpt(&self.code, 100))
    }
}
