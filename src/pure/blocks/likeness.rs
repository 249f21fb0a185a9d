//! How alike two texts are: in one language by their letters, and across two by their shape.

use std::cell::OnceCell;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::inline::Scanner;
use super::page::{Key, Kind, Piece};

const GRAM: usize = 4;
const SAMPLES: usize = 12;

/// The lowest few hashes of a text's runs of four letters. They recognise the text after an edit, and do not hold it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub(super) struct Sample(Vec<u16>);

/// A text, with what comparing it needs. Most texts are never compared, so that is worked out on demand.
pub(super) struct Traits<'a> {
    text: &'a str,
    grams: OnceCell<Vec<u16>>,
    constants: OnceCell<Vec<Key>>,
}

impl Sample {
    pub fn of(text: &str) -> Self {
        Self(grams(text).into_iter().take(SAMPLES).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// From 0 to 1: how much of it is also this text's sample.
    pub fn likeness(&self, text: &Traits) -> f32 {
        let other = &text.grams()[..text.grams().len().min(SAMPLES)];
        let shared = self.0.iter().filter(|gram| other.contains(gram)).count();
        shared as f32 / self.0.len().max(other.len()).max(1) as f32
    }

    /// The share of it that is in `text`, leaving out what is in `other` too.
    pub fn share_in(&self, text: &Traits, other: Option<&Traits>) -> f32 {
        let is_there =
            |gram: &&u16| text.has(**gram) && !other.is_some_and(|other| other.has(**gram));
        self.0.iter().filter(is_there).count() as f32 / self.0.len().max(1) as f32
    }
}

impl From<Sample> for String {
    fn from(sample: Sample) -> Self {
        sample.0.iter().map(|gram| format!("{gram:04x}")).collect()
    }
}

impl From<String> for Sample {
    fn from(text: String) -> Self {
        let gram = |place: usize| u16::from_str_radix(text.get(4 * place..4 * place + 4)?, 16).ok();
        Self((0..SAMPLES).map_while(gram).collect())
    }
}

fn grams(text: &str) -> Vec<u16> {
    let letters: Vec<_> = text
        .chars()
        .filter(|c| c.is_alphanumeric())
        .map(|c| c.to_ascii_lowercase())
        .collect();
    let hash = |gram: &[char]| {
        let mix =
            |hash: u32, c: &char| (hash.rotate_left(5) ^ u32::from(*c)).wrapping_mul(0x9e37_79b1);
        (gram.iter().fold(1, mix) >> 16) as u16
    };
    let mut grams: Vec<_> = letters
        .windows(letters.len().clamp(1, GRAM))
        .map(hash)
        .collect();
    grams.sort_unstable();
    grams.dedup();
    grams
}

impl<'a> Traits<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            grams: OnceCell::new(),
            constants: OnceCell::new(),
        }
    }

    pub fn of_all(pieces: &'a [Piece]) -> Vec<Self> {
        pieces.iter().map(|piece| Self::new(&piece.text)).collect()
    }

    fn grams(&self) -> &[u16] {
        self.grams.get_or_init(|| grams(self.text))
    }

    fn has(&self, gram: u16) -> bool {
        self.grams().binary_search(&gram).is_ok()
    }

    /// What a translation leaves as it is: code, addresses, tags and numbers.
    fn constants(&self) -> &[Key] {
        self.constants.get_or_init(|| {
            let atoms = Scanner::new(self.text)
                .atoms(&HashSet::default())
                .into_iter()
                .map(|atom| &self.text[atom.span]);
            let numbers = self
                .text
                .split(|c: char| !c.is_ascii_digit())
                .filter(|digits| !digits.is_empty());
            atoms
                .chain(numbers)
                .take(SAMPLES)
                .map(Key::of_words)
                .collect()
        })
    }

    /// From 0 to 1, for two texts in one language.
    pub fn likeness(&self, other: &Self) -> f32 {
        let ours = self.grams();
        let theirs = other.grams();
        (share_of_lowest(ours, theirs) + share_of_lowest(theirs, ours)) / 2.0
    }

    /// Whether both have code, addresses, tags or numbers, and the same ones.
    pub fn has_constants_of(&self, other: &Self) -> bool {
        !self.constants().is_empty() && self.constants() == other.constants()
    }

    /// From 0 to 1, for a text and what may be its translation.
    pub fn resemblance(&self, other: &Self) -> f32 {
        let (ours, theirs) = (self.constants(), other.constants());
        let shared = ours
            .iter()
            .filter(|constant| theirs.contains(constant))
            .count();
        let constants = match ours.len().max(theirs.len()) {
            0 => 0.5,
            most => shared as f32 / most as f32,
        };
        let lengths = [self.text.len() + 1, other.text.len() + 1];
        let length = lengths[0].min(lengths[1]) as f32 / lengths[0].max(lengths[1]) as f32;
        0.45 * constants + 0.3 * length + 0.25 * self.likeness(other)
    }
}

/// The share of one text's lowest hashes that another has. Both lists are sorted, so one walk along them tells.
fn share_of_lowest(of: &[u16], within: &[u16]) -> f32 {
    let length = of.len().min(2 * SAMPLES);
    let mut here = 0;
    let mut there = 0;
    let mut shared = 0;
    while here < length && there < within.len() {
        let ours = of[here];
        let theirs = within[there];
        shared += usize::from(ours == theirs);
        here += usize::from(ours <= theirs);
        there += usize::from(ours >= theirs);
    }
    shared as f32 / length.max(1) as f32
}

/// Whether a piece of one kind can stand for one of the other, and how well.
pub(super) fn kinship(one: Kind, other: Kind) -> Option<f32> {
    if one == other {
        Some(1.0)
    } else if one.is_running_text() && other.is_running_text() {
        Some(0.2)
    } else {
        None
    }
}
