//! Every relative link of the manual leads to a file, and to a heading if it names one.

use std::fs;
use std::path::Path;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::{TOP, pages};

fn targets(page: &str) -> Vec<String> {
    let target = |event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            Some(dest_url.to_string())
        }
        _ => None,
    };
    Parser::new_ext(page, Options::ENABLE_TABLES)
        .filter_map(target)
        .collect()
}

/// The anchor of each heading, by GitHub's rule.
fn anchors(page: &str) -> Vec<String> {
    let mut anchors = Vec::new();
    let mut title = String::new();
    for event in Parser::new_ext(page, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::Heading { .. }) => title.clear(),
            Event::Text(text) | Event::Code(text) => title.push_str(&text),
            Event::End(TagEnd::Heading(_)) => {
                title.retain(|letter| letter.is_alphanumeric() || " -_".contains(letter));
                anchors.push(title.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}

fn resolves(page: &Path, target: &str) -> bool {
    let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
    let file = if file.is_empty() {
        page.to_owned()
    } else {
        page.with_file_name(file)
    };
    if anchor.is_empty() {
        return file.exists();
    }
    fs::read_to_string(file).is_ok_and(|text| anchors(&text).iter().any(|known| known == anchor))
}

#[test]
fn every_relative_link_resolves() {
    let mut broken = Vec::new();
    for page in pages() {
        for target in targets(&page.text) {
            if !target.contains("://") && !resolves(&page.path, &target) {
                broken.push(format!("{}: {target}", page.name));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn a_missing_file_or_heading_does_not_resolve() {
    let readme = Path::new(TOP).join("README.md");
    assert!(resolves(&readme, "docs/state-format.md#forme"));
    assert!(!resolves(&readme, "docs/state-format.md#nothing"));
    assert!(!resolves(&readme, "docs/nothing.md"));
    assert!(!resolves(&readme, "#nothing"));
}

#[test]
fn the_readme_links_to_every_page() {
    let linked = targets(include_str!("../../../../README.md"));
    let mut unlisted: Vec<_> = pages().into_iter().map(|page| page.name).collect();
    unlisted.retain(|name| name != "README.md" && !linked.contains(name));
    assert!(unlisted.is_empty(), "{unlisted:?}");
}
