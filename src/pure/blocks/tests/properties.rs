//! Seeded runs. A failure names its seed.

use fastrand::Rng;

use super::dialects::{PAGES, unmarked};
use super::*;

#[test]
fn a_render_that_changes_nothing_returns_any_page() {
    let pages = PAGES.map(unmarked);
    let lines: Vec<_> = pages
        .iter()
        .flat_map(|page| page.split_inclusive('\n'))
        .collect();
    let scraps: Vec<_> =
        "\n,\r\n,\r,\t, ,    ,> ,- ,1. ,|,`,<,>,{,},\\,é,\u{feff},\u{a0},#,[,](,),$,\",</p>,<p>,---\n,%"
            .split(',')
            .collect();
    for seed in 0..1500 {
        let mut rng = Rng::with_seed(seed);
        let mut source = String::new();
        let mut at = 0;
        for _ in 0..rng.usize(..40) {
            at = if rng.u8(..4) == 0 {
                rng.usize(..lines.len())
            } else {
                (at + 1) % lines.len()
            };
            source += lines[at];
            while rng.u8(..3) == 0 {
                let place =
                    source.floor_char_boundary(source.len().saturating_sub(rng.usize(..30)));
                source.insert_str(place, scraps[rng.usize(..scraps.len())]);
            }
        }
        let mut desk = Desk {
            source,
            ..Desk::default()
        };
        Desk::moved(&desk.source, Anchoring::default()).render_with(false, &str::to_owned);
        for _ in 0..2 {
            desk.render_with(false, &str::to_owned);
            assert_eq!(desk.page, desk.source, "seed {seed}");
        }
    }
}

/// A block of a generated page, and the result that the page must have for it.
struct Block {
    words: String,
    result: String,
    is_corrected: bool,
    shape: usize,
    /// What a person added after it.
    note: Option<String>,
}

const SHAPES: [&str; 8] = [
    "@",
    "@",
    "## @ {#id}",
    "- @",
    "> 1. @",
    "!!! note \"\"\n    @",
    "::: tip\n@\n:::",
    "| @ | `x` |\n|---|---|\n\n```\ncode\n```",
];

pub fn sentence(rng: &mut Rng) -> String {
    let word = |rng: &mut Rng| {
        (0..rng.usize(3..8))
            .map(|_| rng.lowercase())
            .collect::<String>()
    };
    (0..rng.usize(4..12))
        .map(|_| word(rng))
        .collect::<Vec<_>>()
        .join(" ")
}

fn block(rng: &mut Rng) -> Block {
    let words = sentence(rng);
    Block {
        result: mark(&words),
        words,
        is_corrected: false,
        shape: rng.usize(..SHAPES.len()),
        note: None,
    }
}

fn lay_out(blocks: &[Block], text: fn(&Block) -> &str) -> String {
    blocks
        .iter()
        .map(|block| SHAPES[block.shape].replace('@', text(block)) + "\n")
        .collect::<Vec<_>>()
        .join("\n")
}

#[test]
fn a_page_keeps_its_sources_structure_and_every_correction_whose_source_stands() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let mut blocks: Vec<_> = (0..8).map(|_| block(rng)).collect();
        let mut desk = Desk::new(&lay_out(&blocks, |block| &block.words));
        let mut notes = Vec::new();
        for round in 0..8 {
            for _ in 0..rng.usize(..4) {
                let place = rng.usize(..blocks.len());
                let block = &mut blocks[place];
                if rng.u8(..4) > 0 {
                    // A correction beside a new note keeps some of its words, or nobody could tell the two apart.
                    let is_whole = block.shape > 1 && rng.bool();
                    let result = if is_whole {
                        sentence(rng)
                    } else {
                        format!("{} {round}", block.result)
                    };
                    desk.correct(&block.result, &result);
                    block.result = result;
                    block.is_corrected = true;
                } else if block.shape < 2 && block.note.is_none() {
                    let note = format!("NOTE {}", sentence(rng).to_uppercase());
                    desk.correct(&block.result, &format!("{}\n\n{note}", block.result));
                    notes.push(note.clone());
                    block.note = Some(note);
                }
            }
            let known: Vec<_> = blocks.iter().map(|block| block.words.clone()).collect();
            for _ in 0..rng.usize(..4) {
                let place = rng.usize(..blocks.len());
                match rng.u8(..5) {
                    0 => blocks.insert(place, block(rng)),
                    1 if blocks.len() > 2 => drop(blocks.remove(place)),
                    2 => {
                        let moved = blocks.remove(place);
                        blocks.insert(rng.usize(..=blocks.len()), moved);
                    }
                    3 => blocks[place].shape = rng.usize(..SHAPES.len()),
                    _ => {
                        let words = format!("{} more", blocks[place].words);
                        blocks[place] = Block {
                            result: mark(&words),
                            words,
                            shape: blocks[place].shape,
                            ..block(rng)
                        };
                    }
                }
            }
            desk.source = lay_out(&blocks, |block| &block.words);
            let is_stale = rng.u8(..6) == 0;
            let is_wanted =
                |block: &&Block| !known.contains(&block.words) || (is_stale && !block.is_corrected);
            let wanted: Vec<_> = blocks
                .iter()
                .filter(is_wanted)
                .map(|block| block.words.clone())
                .collect();
            let asked: Vec<_> = desk
                .render_with(is_stale, &mark)
                .into_iter()
                .map(|ask| ask.text)
                .collect();
            assert_eq!(asked, wanted, "seed {seed}, round {round}");
            let mut page = format!("\n\n{}\n", desk.page);
            for note in &notes {
                assert_eq!(
                    page.matches(&format!("\n\n{note}\n\n")).count(),
                    1,
                    "seed {seed}, round {round}: {page}"
                );
                page = page.replace(&format!("{note}\n\n"), "");
            }
            assert_eq!(
                page.trim(),
                lay_out(&blocks, |block| &block.result).trim(),
                "seed {seed}, round {round}"
            );
        }
    }
}
