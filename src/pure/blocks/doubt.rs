//! Where people's work on a page may not come through as they meant it.

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Doubt {
    /// People corrected a block differently on two branches.
    Both,
    /// A block is written anew beside text that a person added.
    Beside,
    /// A person's text may also stand for a block that has gone.
    Joined,
    /// The source's markers replace a person's.
    Markers,
    /// Another order replaces a person's.
    Order,
}

impl Doubt {
    pub fn describe(self, place: &str) -> String {
        match self {
            Self::Both => format!(
                "people corrected {place} on two branches; the other correction is in git's history"
            ),
            Self::Beside => format!(
                "a person added text beside what changed at {place}; see that it still holds"
            ),
            Self::Joined => format!(
                "a person's text stands for {place}; see that it holds nothing of the block that has gone from beside that"
            ),
            Self::Markers => format!("the source's new markup at {place} replaces a person's"),
            Self::Order => format!(
                "a person moved the translation of {place}, which is back in the source's order"
            ),
        }
    }
}
