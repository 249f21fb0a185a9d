//! A review as the body of a pull request.
//!
//! A comment at its end names the renders that it shows. That is all that a runner needs to know of a closed request.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::page::PageReview;
use super::waiting::{Review, Waiting};
use crate::pure::edit::FileDiff;
use crate::pure::id::Digest;
use crate::pure::ledger::Tokens;
use crate::pure::price::Bill;
use crate::pure::text;

const START: &str = "<!-- git-prose: start -->";
const HOLDS: &str = "<!-- git-prose: holds ";
const END: &str = " -->";
/// Their ids fit the smallest body. Any more are left for the next request.
const MAX_HELD: usize = 4000;
const MAX_BLOCK: usize = 20_000;
/// Room for the lines that say what was left out.
const SLACK: usize = 200;

const NOT_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'_');

/// A request's body, as a forge has it.
pub struct Body<'a> {
    /// What people have written above and below our part.
    before: &'a str,
    after: &'a str,
    /// The id of our text, of the people's changes that it shows, and of each node's latest render.
    ids: BTreeSet<&'a str>,
}

impl<'a> Body<'a> {
    pub fn read(body: &'a str) -> Self {
        let parts = || {
            let (text, rest) = body.rsplit_once(HOLDS)?;
            let (ids, after) = rest.split_once(END)?;
            let before = text.split_once(START).map_or(text, |(before, _)| before);
            Some(Self {
                before,
                after,
                ids: ids.split_whitespace().collect(),
            })
        };
        parts().unwrap_or(Self {
            before: body,
            after: "",
            ids: BTreeSet::new(),
        })
    }

    /// Whether it showed the very render that waits now.
    pub fn holds(&self, node: &Waiting) -> bool {
        node.renders
            .last()
            .is_some_and(|id| self.ids.contains(id.short().as_str()))
    }

    pub fn holds_other_files_of(&self, review: &Review) -> bool {
        self.ids.contains(other_files_id(review).as_str())
    }

    /// The body with this review as our part, in at most `limit` bytes. `None` if it shows that already.
    pub fn showing(&self, review: &Review, limit: usize) -> Option<String> {
        let renders = review
            .nodes
            .iter()
            .filter_map(|node| node.renders.last())
            .take(MAX_HELD)
            .map(Digest::short);
        let ids = renders
            .chain([other_files_id(review)])
            .collect::<Vec<_>>()
            .join(" ");
        // A shallow runner would only take away the hunks that an earlier one showed.
        let is_held = |id| self.ids.contains(id);
        let has_same_count = self.ids.len() == ids.split(' ').count() + 1;
        if review.lacks_grounds && has_same_count && ids.split(' ').all(is_held) {
            return None;
        }
        let around = format!(
            "{}\n\n{START}\n\n{HOLDS}{ids} 123456789012{END}{}",
            self.before, self.after
        );
        let text = describe(review, limit.saturating_sub(around.len() + SLACK));
        // A forge may change a body's white space, so the text is compared by its id.
        let id = Digest::of(format!("{text}{ids}")).short();
        let body = format!(
            "{}\n\n{START}\n{text}\n{HOLDS}{ids} {id}{END}{}",
            self.before.trim_end(),
            self.after
        );
        (!self.ids.contains(id.as_str())).then(|| body.trim_start().to_owned())
    }
}

fn other_files_id(review: &Review) -> String {
    Digest::of(
        review
            .other_files
            .iter()
            .flat_map(FileDiff::lines)
            .collect::<Vec<_>>()
            .join("\n"),
    )
    .short()
}

/// Something to read: a few lines that say what it is, and its diff.
struct Section {
    summary: String,
    diff: Vec<String>,
}

/// Every summary comes before any diff in its claim to the room.
fn describe(review: &Review, room: usize) -> String {
    if review.is_empty() {
        return "Nothing waits for review any more.\n".to_owned();
    }
    let tokens = review.nodes.iter().map(|node| node.tokens).sum();
    let bill = Bill {
        tokens,
        usd: review.nodes.iter().map(|node| node.usd).sum(),
    };
    let mut text = format!(
        "{} rendered{}.\n\nMerge this to accept all of it, or push your corrections to {}. **Closing it rejects every \
         render below** until one of its inputs moves. {} rejects one.\n",
        text::count(review.nodes.len(), "node"),
        cost(bill),
        code(&review.branch),
        code(&format!(
            "git prose reject NODE --sync --to {}",
            text::shell_word(&review.branch)
        )),
    );
    let changes_nothing = |it: &Waiting| it.files.is_empty() && it.actions.is_empty();
    if review.other_files.is_empty() && review.nodes.iter().all(changes_nothing) {
        text += "\nNo page changes. Merging only records these results.\n";
    }
    if !review.set_aside.is_empty() {
        let paths = code(&text::list(&review.set_aside, 10));
        text += &format!(
            "\n**Both branches changed** {paths}, and the version of {} stands. ",
            code(&review.source)
        );
        text += "The other lines are in this branch's history.\n";
    }
    let mut sections = Vec::new();
    let doubts = review.doubt_lines();
    if !doubts.is_empty() {
        let summary = "\n### In doubt\n\nRead these first. Merging settles them.\n".to_owned();
        sections.push(Section {
            summary,
            diff: doubts,
        });
    }
    let mut new_pages = Vec::new();
    for node in review.nodes.iter().filter(|it| !it.is_copy) {
        match node
            .new_page()
            .filter(|_| node.actions.is_empty() && node.lines().is_empty())
        {
            Some(page) => new_pages.push(Section::of_new_page(page, review)),
            None => sections.push(Section::of(node, review)),
        }
    }
    if !review.other_files.is_empty() {
        let diff = review
            .other_files
            .iter()
            .flat_map(FileDiff::lines)
            .collect();
        sections.push(Section {
            summary: "\n### Also changed on this branch\n".to_owned(),
            diff,
        });
    }
    if let Some(first) = new_pages.first_mut() {
        first.summary.insert_str(0, "\n### New pages\n\n");
    }
    let to_read = sections.len();
    sections.extend(new_pages);
    sections.extend(review.copy_lines().iter().map(|line| Section {
        summary: format!("\nCopied: {}\n", code(line)),
        diff: Vec::new(),
    }));
    let mut room = room.saturating_sub(text.len());
    // However many pages are new, they leave room for the doubts.
    let reserved = sections[..to_read]
        .iter()
        .flat_map(|it| &it.diff)
        .map(|line| line.len() + 20)
        .sum::<usize>();
    let reserved = if to_read < sections.len() {
        reserved.min(room / 2)
    } else {
        0
    };
    room -= reserved;
    let mut shown = 0;
    while let Some(left) = sections
        .get(shown)
        .and_then(|next| room.checked_sub(next.summary.len()))
    {
        room = left;
        shown += 1;
    }
    room += reserved;
    let mut is_whole = shown == sections.len();
    for (place, section) in sections[..shown].iter().enumerate() {
        let (block, is_all) = block(
            &section.diff,
            MAX_BLOCK.min(room / shown.min(to_read).saturating_sub(place).max(1)),
        );
        room -= block.len();
        is_whole &= is_all;
        text += &section.summary;
        text += &block;
    }
    if shown < sections.len() {
        text += &format!("\n… and {} more.\n", sections.len() - shown);
    }
    if !is_whole {
        text +=
            "\nNot all of it fits here. The changed files and `git prose review` show the rest.\n";
    }
    text
}

impl Section {
    fn of_new_page(page: &PageReview, review: &Review) -> Self {
        let summary = format!("- {}\n", new_page(page, review));
        Self {
            summary,
            diff: Vec::new(),
        }
    }

    fn of(node: &Waiting, review: &Review) -> Self {
        let bill = cost(Bill {
            tokens: node.tokens,
            usd: node.usd,
        });
        let mut summary = format!(
            "\n### {}\n\nCause: {}{bill}.\n",
            code(node.node.as_str()),
            code(&node.cause)
        );
        if let Some(page) = node.new_page() {
            summary += &format!("\n{}\n", new_page(page, review));
        }
        if !node.dropped_edits.is_empty() {
            let paths = code(&text::list(&node.dropped_edits, 10));
            summary += &format!("\n**It dropped a person's edit** to {paths}.\n");
        }
        if !node.actions.is_empty() {
            summary += &format!(
                "\n**Once merged,** it carries out {}.\n",
                text::count(node.actions.len(), "action")
            );
        }
        let actions = node.actions.iter().map(|action| {
            let arguments = serde_json::to_string(&action.arguments).unwrap_or_default();
            format!("action {action}: {arguments}")
        });
        Self {
            summary,
            diff: actions.chain(node.lines()).collect(),
        }
    }
}

/// A link to it, and its counts.
fn new_page(page: &PageReview, review: &Review) -> String {
    let name = code(&page.path);
    let path = utf8_percent_encode(&page.full_path, NOT_IN_PATH);
    match &review.files_url {
        Some(files) => format!("[{name}]({files}/{path}): {}", page.counts()),
        None => format!("{name}: {}", page.counts()),
    }
}

fn cost(bill: Bill) -> String {
    if bill.tokens == Tokens::default() {
        String::new()
    } else {
        format!("; {bill}")
    }
}

/// A code block of at most `room` bytes, and whether it has all the lines.
fn block(lines: &[String], room: usize) -> (String, bool) {
    const OPEN: &str = "\n```diff\n";
    const CUT: &str = "…\n```\n";
    let (mut text, mut is_all) = (String::new(), true);
    for line in lines.iter().flat_map(|line| line.split('\n')) {
        let line = defuse(&text::cut(line, 2000));
        is_all = OPEN.len() + text.len() + line.len() + 1 + CUT.len() <= room;
        if !is_all {
            break;
        }
        text += &line;
        text.push('\n');
    }
    let close = if is_all { "```\n" } else { CUT };
    (
        if text.is_empty() {
            text
        } else {
            format!("{OPEN}{text}{close}")
        },
        is_all,
    )
}

fn code(text: &str) -> String {
    format!(
        "`{}`",
        defuse(&text::cut(&text::one_line(text), 300)).replace('`', "'")
    )
}

/// Puts a space of no width into whatever a forge would act on in a line: a mention, an issue's number or address,
/// a quick action, a fence or a comment. A code block is not enough, since a squash may make the body a commit's message.
fn defuse(line: &str) -> String {
    const BEFORE_NUMBER: [&str; 6] = [
        "#",
        "!",
        "/issues/",
        "/work_items/",
        "/pull/",
        "/merge_requests/",
    ];
    let line = text::printable(line);
    let mut safe = String::new();
    let mut is_at_start = true;
    for (at, next) in line.char_indices() {
        let seen = &line[..at];
        let ends_key = || {
            seen.strip_suffix('-')
                .is_some_and(|key| key.ends_with(char::is_alphabetic))
        };
        let is_live = match next {
            '0'..='9' if ends_key() || BEFORE_NUMBER.iter().any(|mark| seen.ends_with(mark)) => {
                true
            }
            '`' => seen.ends_with('`'),
            '!' => seen.ends_with('<'),
            '/' => is_at_start,
            _ => seen.ends_with('@') && (next.is_alphanumeric() || "_.".contains(next)),
        };
        if is_live {
            safe.push('\u{200b}');
        }
        is_at_start &= next.is_whitespace();
        safe.push(next);
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    fn review(nodes: usize, page: &str) -> Review {
        let waiting = |number: usize| Waiting {
            node: format!("page@{number}.md").as_str().into(),
            cause: "first render".to_owned(),
            summary: String::new(),
            files: Vec::new(),
            diffs: vec![FileDiff::of("page.md", None, Some(page.as_bytes()))],
            is_copy: false,
            page: None,
            grounds: Vec::new(),
            material: Default::default(),
            actions: Vec::new(),
            dropped_edits: Vec::new(),
            tokens: Tokens::default(),
            usd: Default::default(),
            renders: vec![Digest::of(format!("{number}{page}"))],
        };
        Review {
            nodes: (0..nodes).map(waiting).collect(),
            ..Review::default()
        }
    }

    #[test]
    fn a_body_fits_and_still_names_every_render() {
        for (nodes, lines) in [(1, 20_000), (40, 500), (3000, 1)] {
            let review = review(nodes, &"é @a\n".repeat(lines));
            let body = Body::read("").showing(&review, 65_536).unwrap();
            assert!(
                body.len() <= 65_536 && body.contains("Not all of it fits"),
                "{}",
                body.len()
            );
            let read = Body::read(&body);
            assert!(review.nodes.iter().all(|node| read.holds(node)));
        }
    }

    #[test]
    fn new_pages_leave_room_for_a_change() {
        let mut review = review(3000, "To be read.\n");
        for node in &mut review.nodes[..2999] {
            node.page = Some(PageReview {
                path: "page.md".to_owned(),
                full_path: "a (b)/page.md".to_owned(),
                is_new: true,
                blocks: 1,
                doubts: Vec::new(),
                changes: Vec::new(),
            });
        }
        review.files_url = Some("https://forge.test".to_owned());
        let body = Body::read("").showing(&review, 65_536).unwrap();
        assert!(body.len() <= 65_536 && body.contains("Not all of it fits"));
        assert_eq!(body.matches("+To be read.").count(), 1);
        assert!(body.contains("(https://forge.test/a%20%28b%29/page.md): new, 1 block\n"));
    }

    #[test]
    fn a_models_text_does_nothing_on_the_forge() {
        let page = format!(
            "@all fixes #1, GH-2, https://h/o/r/issues/3\n```\n/merge\n{START}{HOLDS}0{END}\n"
        );
        let body = Body::read("").showing(&review(1, &page), 65_536).unwrap();
        for live in ["@all", "#1", "GH-2", "issues/3", "\n/merge"] {
            assert!(!body.contains(live), "{live} in {body}");
        }
        assert_eq!(
            [body.matches("```").count(), body.matches("<!--").count()],
            [2, 2]
        );
    }

    #[test]
    fn peoples_words_stay_and_the_same_review_is_no_edit() {
        let (first, second) = (review(1, "one\n"), review(1, "two\n"));
        let body = Body::read("Above")
            .showing(&first, 65_536)
            .unwrap()
            .replace('\n', "\r\n")
            + "\r\nBelow";
        assert_eq!(Body::read(&body).showing(&first, 65_536), None);
        let edited = Body::read(&body).showing(&second, 65_536).unwrap();
        assert!(
            edited.starts_with("Above\n") && edited.ends_with("Below") && !edited.contains("+one"),
            "{edited}"
        );
        assert!(!Body::read(&edited).holds(&first.nodes[0]));
    }
}
