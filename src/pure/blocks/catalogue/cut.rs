//! A catalogue as a page, with a piece for each of its leaves. A piece's `id` names its key.

use std::sync::Arc;

use super::file::Catalogue;
use super::leaf::{Leaf, Step, Syntax};
use super::locale::Locale;
use crate::pure::blocks::page::{Format, Key, Kind, Page, Piece, Quoting};
use crate::pure::text;

/// With a `locale` the text is a source. One that cannot be read has no pieces, and a `fault`.
pub fn cut(text: &str, path: &str, syntax: Syntax, locale: Option<&Locale>) -> Page {
    let mut page = Page::without_pieces(text, Format::Catalogue(syntax));
    if syntax == Syntax::Json && text::without_bom(text).trim().is_empty() {
        return page;
    }
    match Catalogue::read(text, path, syntax, locale) {
        Err(fault) => page.fault = Some(fault),
        Ok(mut catalogue) => {
            let mut start = 0;
            for leaf in &catalogue.leaves {
                // A new plural form has the place of one that may come after the next.
                start = leaf.span.start.max(start);
                page.pieces.push(piece(leaf, start, locale.is_some()));
            }
            page.fault = catalogue.lacks.take();
            page.catalogue = Some(Arc::new(catalogue));
        }
    }
    page
}

pub fn name_of(path: &[Step]) -> Key {
    let mut name = String::new();
    for step in path {
        name.extend([&step.name, "\0"]);
    }
    Key::of_bytes(&name)
}

fn piece(leaf: &Arc<Leaf>, start: usize, is_source: bool) -> Piece {
    let name = name_of(&leaf.path);
    let text = leaf.text.as_ref().unwrap_or(&leaf.raw);
    let words = match &leaf.form {
        Some(form) => Key::of_bytes(&format!("{}\0{text}", form.name)),
        None if leaf.text.is_none() => Key::of_bytes(&format!("\0{text}")),
        None if leaf.is_fuzzy => Key::of_bytes(&format!("fuzzy\0{text}")),
        None => Key::of_bytes(text),
    };
    let end = leaf.span.end.max(start);
    Piece {
        kind: if leaf.text.is_some() {
            Kind::String
        } else {
            Kind::Markup
        },
        gap: start..start,
        body: start..end,
        end,
        text: text.clone(),
        key: words.under(name),
        indent: String::new(),
        level: 0,
        reach: 0,
        quoting: Quoting::None,
        is_block: if is_source {
            leaf.is_wanted
        } else {
            leaf.text.is_some() && !leaf.is_blank()
        },
        is_front: false,
        opens: false,
        id: Some(name),
        leaf: Some(leaf.clone()),
    }
}
