//! A catalogue as a list of leaves, with all else that writing its translation needs.

use std::sync::Arc;

use super::dialects::Dialect;
use super::gettext::{self, Template};
use super::icu::{self, Message};
use super::language_key::{self, Top};
use super::leaf::{self, Fault, Leaf, MAX_VALUES, Syntax};
use super::locale::Locale;
use super::tree::Member;
use super::{json, yaml};

pub struct Catalogue {
    pub syntax: Syntax,
    pub dialect: Dialect,
    pub layout: Layout,
    pub leaves: Vec<Arc<Leaf>>,
    pub line_end: &'static str,
    /// The target's, if this is a source.
    pub locale: Locale,
    /// Some string has a selector, so a reader of ICU messages reads them all.
    pub is_icu: bool,
    /// Why this source cannot be translated, though its strings can be counted.
    pub lacks: Option<Fault>,
}

pub enum Layout {
    Tree(Member),
    Messages(Box<Template>),
}

impl Catalogue {
    /// With a `locale` the file is a source, and has the leaves that its translation is to have.
    pub fn read(
        text: &str,
        path: &str,
        syntax: Syntax,
        locale: Option<&Locale>,
    ) -> Result<Self, Fault> {
        let mut returns = text.match_indices('\r').map(|(at, _)| at);
        let bare = returns.find(|at| syntax != Syntax::Json && !text[*at..].starts_with("\r\n"));
        if let Some(at) = bare {
            return Err(Fault::at(
                text,
                at,
                "a line ends with CR alone; save the file with LF or CRLF",
            ));
        }
        let mut dialect = Dialect::Plain;
        let mut lacks = None;
        let leaves;
        let layout = if syntax == Syntax::Gettext {
            let mut template;
            (template, leaves) = gettext::leaves(gettext::read(text)?, text, locale)?;
            lacks = template.lacks.take();
            Layout::Messages(Box::new(template))
        } else {
            let mut root = match syntax {
                Syntax::Json => json::read(text)?,
                _ => yaml::read(text)?,
            };
            if let Some(locale) = locale {
                let top = language_key::rename(&mut root, path, locale);
                dialect = match top {
                    Ok(Top::Keys) => Dialect::of(&root, path),
                    _ if syntax == Syntax::Yaml => Dialect::Rails,
                    _ => Dialect::Plain,
                };
                dialect.fit(&mut root, syntax, locale);
                lacks = top.err();
            }
            language_key::unwrap(&mut root);
            leaves = root.leaves(text)?;
            Layout::Tree(root)
        };
        if let Some(last) = leaves.get(MAX_VALUES) {
            return Err(Fault::too_many(text, last.span.start));
        }
        let mut is_icu = false;
        for leaf in leaves.iter().filter(|leaf| leaf.is_wanted) {
            if let Some(message) = leaf.text.as_deref().filter(|it| icu::has_selector(it)) {
                is_icu = true;
                Message::parse(message).map_err(|why| {
                    let reason = format!("this ICU message does not parse, since {why}; mend it");
                    Fault::at(text, leaf.span.start, reason)
                })?;
            }
        }
        Ok(Self {
            syntax,
            dialect,
            layout,
            leaves,
            line_end: leaf::line_end(text),
            locale: locale.cloned().unwrap_or_default(),
            is_icu,
            lacks,
        })
    }
}
