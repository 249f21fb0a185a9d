//! Makes a commit message one that a forge does not act on. Ours quote names, ids and errors that anyone may have chosen.
//!
//! A character of no width goes inside each mention, reference and order to CI, so the message reads as it did.

const BREAK: char = '\u{200b}';
/// What GitHub and GitLab read as an issue, a request or a milestone when a digit follows.
const BEFORE_A_NUMBER: [&str; 11] = [
    "#",
    "!",
    "gh-",
    "gl-",
    "issues/",
    "pull/",
    "merge_requests/",
    "work_items/",
    "incident/",
    "[issue:",
    "[work_item:",
];
/// GitLab closes an outside tracker's issue, such as `ABC-12`, after a word that starts so.
const CLOSING_WORDS: [&str; 4] = ["clos", "fix", "resolv", "implement"];
/// With a `[` before it, each keeps CI from running on the commit.
const SKIPS: [&str; 5] = ["skip", "ci skip", "ci-skip", "ci_skip", "no ci"];

/// The text with no mention, no reference to an issue and no order to skip CI. To do it twice changes nothing more.
pub fn inert(text: &str) -> String {
    let lowercase = text.to_ascii_lowercase();
    let mut made = String::with_capacity(text.len());
    for (at, next) in text.char_indices() {
        let (before, after) = lowercase.split_at(at);
        if next != BREAK
            && (is_mention(before, next) || is_reference(before, next) || is_skip(before, after))
        {
            made.push(BREAK);
        }
        made.push(next);
    }
    made
}

/// Undoes [`inert`], for a name that is read back from a message.
pub fn as_written(text: &str) -> String {
    text.replace(BREAK, "")
}

/// An `@` directly after a letter or a digit, as in an address or an instance's name, mentions nobody.
fn is_mention(before: &str, next: char) -> bool {
    let starts_a_word = |rest: &str| !rest.ends_with(|c: char| c.is_ascii_alphanumeric());
    !next.is_whitespace() && before.strip_suffix('@').is_some_and(starts_a_word)
}

fn is_reference(before: &str, next: char) -> bool {
    if !next.is_ascii_digit() {
        return false;
    }
    let follows_a_closing_word = || {
        let line = before.rsplit('\n').next().unwrap_or_default();
        line.split(|c: char| !c.is_ascii_alphabetic())
            .any(|word| CLOSING_WORDS.iter().any(|it| word.starts_with(it)))
    };
    let is_tracker_key = || {
        let key = before
            .strip_suffix('-')
            .and_then(|rest| rest.rsplit([' ', ',', ':']).next());
        key.is_some_and(|key| {
            key.starts_with(char::is_alphabetic)
                && key.chars().all(|c| c.is_alphanumeric() || c == '_')
        })
    };
    BEFORE_A_NUMBER.iter().any(|start| before.ends_with(start))
        || (is_tracker_key() && follows_a_closing_word())
}

fn is_skip(before: &str, after: &str) -> bool {
    before.ends_with('[')
        && (after.starts_with("actions skip") || SKIPS.iter().any(|words| after.starts_with(words)))
}

#[cfg(test)]
mod tests {
    use super::{as_written, inert};

    #[test]
    fn what_a_forge_acts_on_is_broken_and_the_rest_is_kept() {
        for live in [
            "@all",
            "news@(@org/team)",
            "x_@all",
            "Fixes #3",
            "closes owner/repo#3",
            "GH-3",
            "see !3",
            "resolves https://example.invalid/o/r/-/issues/3",
            "Closes ABC-12",
            "[skip ci]",
            "[CI SKIP]",
        ] {
            assert_ne!(inert(live), live);
        }
        for plain in [
            "translate@docs/en/a.md",
            "me@example.invalid",
            "feed#items",
            "UTF-8",
            "fixes 2026-03-02",
            "a @ b",
        ] {
            assert_eq!(inert(plain), plain);
        }
    }

    #[test]
    fn any_text_can_be_read_back_and_is_changed_only_once() {
        let pieces = [
            "@", "#", "3", "a", " ", "fix", "-", "gh-", "[", "skip", "é", "\n",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..9))
                .filter_map(|_| random.choice(pieces))
                .collect();
            let made = inert(&text);
            assert_eq!(as_written(&made), text);
            assert_eq!(inert(&made), made);
            assert!(!made.contains("#3") && !made.contains(" @a"), "{made}");
        }
    }
}
