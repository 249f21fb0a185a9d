//! The text of pages. A page is a heading and then either paragraphs or a tight list, with a line for each block.
//!
//! A block reads `Topic12 kabo tilu mera sovi v12.`, and an edit changes only its last word. Its translation is that
//! text between `«` and `»`. What people add to a translation ends in `!`.

use std::collections::BTreeMap;

/// By their names in `en/` or `fr/`.
pub type Pages = BTreeMap<String, String>;

pub fn blocks(page: &str) -> Vec<&str> {
    let lines = page.lines().filter(|line| !line.is_empty());
    lines
        .map(|line| line.trim_start_matches(['#', '-', ' ']))
        .collect()
}

/// The first word, which a block keeps through edits. That of its heading names a page through renames.
pub fn topic(text: &str) -> &str {
    let text = text.trim_start_matches(['#', ' ', '«']);
    text.split(' ').next().unwrap()
}

/// The source text that a block of a translation stands for.
pub fn quote(block: &str) -> Option<&str> {
    Some(block.split_once('«')?.1.split_once('»')?.0)
}

pub fn quotes(page: &str) -> Vec<&str> {
    page.lines().filter_map(quote).collect()
}

pub fn has(pages: &Pages, text: &str) -> bool {
    pages.values().any(|page| page.contains(text))
}

/// The name of the page that has some version of this block.
pub fn home<'a>(pages: &'a Pages, text: &str) -> Option<&'a String> {
    let start = format!("{} ", topic(text));
    pages.keys().find(|name| pages[*name].contains(&start))
}

pub fn reworded(text: &str, version: u32) -> String {
    format!("{} v{version}.", text.rsplit_once(' ').unwrap().0)
}

/// What comes before each block but the heading.
fn gap(page: &str) -> &'static str {
    if page.contains("\n- ") {
        "\n- "
    } else {
        "\n\n"
    }
}

pub fn with_block_after(page: &str, block: &str, new: &str) -> String {
    page.replacen(block, &format!("{block}{}{new}", gap(page)), 1)
}

pub fn without_block(page: &str, block: &str) -> String {
    page.replacen(&format!("{}{block}", gap(page)), "", 1)
}

pub fn with_swapped(page: &str, first: &str, second: &str) -> String {
    let gap = gap(page);
    page.replacen(
        &format!("{first}{gap}{second}"),
        &format!("{second}{gap}{first}"),
        1,
    )
}
