//! A small sample of a file's lines, by which a file that was renamed and edited can be recognised.
//!
//! An instance keeps its file's sketch in `watched.txt`, because a shallow clone lacks the old file.

use super::{NodeFiles, Result};
use crate::pure::id::Digest;

const HEADING: &str = "# sketch\n";
const MAX_PIECES: usize = 64;
/// As in git's own detection of renames, a longer line counts as several pieces.
const PIECE_BYTES: usize = 64;

/// The pieces with the lowest hashes, in order. Each is 24 bits of hash and then 8 of length.
pub struct Sketch(Vec<u32>);

impl Sketch {
    pub fn of(bytes: &[u8]) -> Self {
        let pieces = bytes
            .split(|byte| *byte == b'\n')
            .flat_map(|line| line.trim_ascii().chunks(PIECE_BYTES));
        let mut pieces: Vec<_> = pieces
            .map(|piece| (Digest::of(piece).prefix() as u32) << 8 | piece.len() as u32)
            .collect();
        pieces.sort_unstable();
        pieces.dedup();
        pieces.truncate(MAX_PIECES);
        Self(pieces)
    }

    /// About what percentage of the larger file the two have in common.
    pub fn likeness(&self, other: &Self) -> u32 {
        // A full sketch says nothing of the pieces above its last.
        let limit = [self, other]
            .iter()
            .filter_map(|it| it.0.get(MAX_PIECES - 1))
            .min()
            .copied()
            .unwrap_or(u32::MAX);
        let length = |piece: &u32| if *piece <= limit { piece & 0xff } else { 0 };
        let size = |sketch: &Self| sketch.0.iter().map(length).sum::<u32>();
        let shared: u32 = self
            .0
            .iter()
            .filter(|piece| other.0.binary_search(piece).is_ok())
            .map(length)
            .sum();
        (shared * 100)
            .checked_div(size(self).max(size(other)))
            .unwrap_or(0)
    }

    /// Its section of `watched.txt`.
    pub fn record(&self) -> String {
        let pieces: Vec<_> = self.0.iter().map(|piece| format!("{piece:08x}")).collect();
        format!("{HEADING}{}\n", pieces.join(" "))
    }

    pub fn recorded(node: NodeFiles) -> Result<Option<Self>> {
        let text = node.watched_text()?;
        let Some((_, section)) = text.split_once(&format!("\n{HEADING}")) else {
            return Ok(None);
        };
        let words = section
            .lines()
            .next()
            .unwrap_or_default()
            .split_whitespace()
            .take(MAX_PIECES);
        Ok(words
            .map(|word| u32::from_str_radix(word, 16).ok())
            .collect::<Option<_>>()
            .map(Self))
    }
}

#[cfg(test)]
mod tests {
    use super::Sketch;

    #[test]
    fn likeness_is_the_share_of_lines_in_common() {
        let lines = |range: std::ops::Range<u32>, end: &str| {
            Sketch::of(
                range
                    .map(|n| format!("line {n:05}{end}"))
                    .collect::<String>()
                    .as_bytes(),
            )
        };
        assert_eq!(lines(0..10, "\n").likeness(&lines(0..10, "\r\n\r\n")), 100);
        assert_eq!(lines(0..10, "\n").likeness(&lines(3..13, "\n")), 70);
        assert_eq!(lines(0..0, "\n").likeness(&lines(0..0, "\n")), 0);
        assert!(lines(0..5000, "\n").likeness(&lines(500..5500, "\n")) > 75);
        assert!(lines(0..5000, "\n").likeness(&lines(0..500, "\n")) < 25);
    }
}
