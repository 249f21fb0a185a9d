//! What a person is told after a pass, and the record by which each thing is told once.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::pure::id::{BlobId, Digest, Instant, NodeName};
use crate::pure::text;

/// Of one item.
const MAX_LINES: usize = 60;
const MAX_LINE_CHARS: usize = 1000;
/// Of the items that wait for a command which keeps failing, the latest are kept.
const MAX_UNTOLD: usize = 200;
/// The names by which chat services call everybody in a room.
const EVERYBODY: [&str; 6] = ["everyone", "here", "channel", "all", "room", "group"];

/// How things stood when news was last gathered. News is whatever differs from this.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// For each watch and digest.
    pub marks: BTreeMap<NodeName, Mark>,
    pub conditions: BTreeMap<NodeName, Condition>,
    /// The items that `prose.notify` has not taken yet, oldest first.
    pub untold: Vec<String>,
    /// Those of them that a pass found without `--sync`. They may tell of a commit that was never pushed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub private: Vec<String>,
    /// How many older ones did not fit among them.
    pub left_out: usize,
}

/// A version of a node's result.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub as_of: Instant,
    /// Of the whole truth.
    pub fingerprint: Digest,
    /// A watch's truth, or a digest's files, by path.
    pub blobs: BTreeMap<String, BlobId>,
}

/// A way in which a node needs a person. It is told when it begins or becomes another, and not while it lasts.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Condition {
    Failed,
    Held,
    /// It waits for an answer to the question with this id.
    Asks(Digest),
}

impl Condition {
    /// What is said of the node when the condition is over, if anything.
    pub fn ending(&self) -> Option<&'static str> {
        match self {
            Self::Failed | Self::Held => Some("works again"),
            Self::Asks(_) => None,
        }
    }
}

impl Record {
    pub fn add_untold(&mut self, items: impl IntoIterator<Item = String>) {
        self.untold.extend(items);
        let excess = self.untold.len().saturating_sub(MAX_UNTOLD);
        self.untold.drain(..excess);
        self.private.retain(|item| self.untold.contains(item));
        self.left_out += excess;
    }

    /// Adds items that stay in this clone.
    pub fn add_private(&mut self, items: Vec<String>) {
        self.private.extend(items.iter().cloned());
        self.add_untold(items);
    }

    pub fn drop_private(&mut self) {
        let private = std::mem::take(&mut self.private);
        self.untold.retain(|item| !private.contains(item));
    }

    /// All that is untold, as one message.
    pub fn message(&self) -> String {
        let mut message = self.untold.join("\n");
        if self.left_out > 0 {
            let earlier = text::count(self.left_out, "earlier item");
            message += &format!("\nLeft out: {earlier}. `git prose log JOB` lists a job's past.\n");
        }
        message
    }

    pub fn note_all_told(&mut self) {
        self.untold.clear();
        self.private.clear();
        self.left_out = 0;
    }
}

/// One piece of news: a headline that starts with the node's name, and lines under it that anyone may have written.
///
/// Those lines are indented, since `mail` obeys a line that starts with `~` and ends the message at a lone `.`.
pub fn item(node: &NodeName, headline: &str, lines: &[String]) -> String {
    let name = node.as_str().trim_start_matches(['~', '.']);
    let mut item = plain_line(&format!("{name} {headline}")) + "\n";
    for line in lines.iter().take(MAX_LINES) {
        item += &format!("  {}\n", plain_line(line));
    }
    if lines.len() > MAX_LINES {
        let more = text::count(lines.len() - MAX_LINES, "more line");
        let name = plain_line(&text::shell_word(node.as_str()));
        item += &format!("  and {more}: git prose diff {name}\n");
    }
    item
}

/// One line with no control character, and with a space of no width inside whatever would call people in a chat.
fn plain_line(line: &str) -> String {
    let line = text::excerpt(line, MAX_LINE_CHARS);
    let mut plain = String::with_capacity(line.len());
    for (at, mark) in line.char_indices() {
        plain.push(mark);
        let rest = &line[at + mark.len_utf8()..];
        let word = || rest.split(|c: char| !c.is_alphanumeric()).next();
        let is_call = match mark {
            '<' => rest.starts_with(['!', '@']),
            '@' => word().is_some_and(|word| EVERYBODY.contains(&&*word.to_lowercase())),
            _ => false,
        };
        if is_call {
            plain.push('\u{200b}');
        }
    }
    plain
}
