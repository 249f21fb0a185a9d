//! Two pages that part from one and meet again, and edits that come with their source's.

use fastrand::Rng;

use super::properties::sentence;
use super::*;

const BLOCKS: usize = 12;

fn cut(text: &str) -> Page {
    Page::cut(text, "a.md")
}

/// A render that carries people's tokens over from `was`.
fn faithful(ask: &Ask) -> String {
    let was = ask.was.as_ref().map_or("", |was| &was.result);
    let tokens = was
        .split_whitespace()
        .filter(|word| word.starts_with("FIX"));
    tokens.fold(mark(&ask.text), |text, token| format!("{text} {token}"))
}

/// Renders `source` on the published page `own`, with `other` set aside. Also returns what was asked.
fn meet(base: &Desk, own: &Desk, other: &Desk, source: &str) -> (Desk, Vec<String>) {
    let mut desk = own.fork();
    desk.source = source.to_owned();
    let mut known = other.memory.clone();
    known.follow(&cut(&other.page));
    desk.memory.merge(&known, &cut(&desk.page));
    let mut spares = Spares::default();
    spares.add(
        &other.memory,
        &cut(&other.page),
        &cut(&base.page),
        Authors::All,
    );
    let plan = Plan::new(cut(source), cut(&desk.page), &desk.memory, spares, false);
    let asks = desk.carry_out(plan, &faithful);
    (desk, asks.into_iter().map(|ask| ask.text).collect())
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Deed {
    Correct,
    Add,
    Remove,
    Split,
    Join,
    Mark,
    Move,
}

/// What a person did to a block on one side, and to which version of it.
#[derive(Debug)]
struct Done {
    deed: Deed,
    block: usize,
    side: usize,
    words: String,
    token: String,
}

fn paragraphs(page: &str) -> Vec<String> {
    page.trim_end().split("\n\n").map(str::to_owned).collect()
}

fn find(paragraphs: &[String], words: &str) -> Option<usize> {
    paragraphs.iter().position(|it| it.contains(&words[..16]))
}

fn act(desk: &mut Desk, done: &Done, rng: &mut Rng) {
    let mut page = paragraphs(&desk.page);
    let at = find(&page, &done.words).unwrap();
    let token = &done.token;
    match done.deed {
        Deed::Correct => page[at] += &format!(" {token}"),
        Deed::Add => page.insert(at + 1, format!("{} {token}", sentence(rng).to_uppercase())),
        Deed::Remove => drop(page.remove(at)),
        Deed::Split => page[at] = page[at].replacen(", ", &format!(", {token}\n\n"), 1),
        Deed::Join => {
            let next = page.remove(at + 1);
            page[at] += &format!(" {token} {next}");
        }
        Deed::Mark => page[at].insert_str(0, "> "),
        Deed::Move => page.swap(at, at + 1),
    }
    desk.page = page.join("\n\n") + "\n";
}

/// A block whose two halves are long enough for its sample to know both.
fn block(rng: &mut Rng) -> String {
    loop {
        let halves = [sentence(rng), sentence(rng)];
        let text = halves.join(", ");
        let sample = likeness::Sample::of(&text);
        let is_known = |half: &String| sample.share_in(&likeness::Traits::new(half), None) > 0.4;
        if halves.iter().all(|half| half.len() > 30 && is_known(half)) {
            return text;
        }
    }
}

#[test]
fn a_merge_loses_nothing_and_buys_nothing_twice_whichever_page_is_published() {
    use Deed::*;
    for seed in 0..120 {
        let rng = &mut Rng::with_seed(seed);
        let first = Vec::from_iter((0..BLOCKS).map(|_| block(rng)));
        let text = |blocks: &[String]| blocks.join("\n\n") + "\n";
        let base = Desk::new(&text(&first));
        let mut sides = [base.fork(), base.fork()];
        let mut sources = [first.clone(), first.clone()];
        let mut last = first.clone();
        let mut bought = Vec::new();
        let mut deeds: Vec<Done> = Vec::new();
        for turn in 0..rng.usize(2..12) {
            let side = rng.usize(..2);
            if rng.u8(..3) == 0 {
                let edited = rng.usize(..BLOCKS);
                if last[edited] == first[edited] {
                    last[edited] += " anew";
                }
                sources[side][edited] = last[edited].clone();
                sides[side].source = text(&sources[side]);
                let plan = sides[side].plan(false);
                bought.extend(
                    sides[side]
                        .carry_out(plan, &faithful)
                        .into_iter()
                        .map(|it| it.text),
                );
                continue;
            }
            // A deed may touch the next block too, and a third parts it from the next deed.
            let block = 3 * rng.usize(..BLOCKS / 3);
            if deeds.iter().all(|it| (it.block, it.side) != (block, side)) {
                let deed = [Correct, Add, Remove, Split, Join, Mark, Move][rng.usize(..7)];
                let words = sources[side][block].clone();
                let token = format!("FIX{turn}x");
                deeds.push(Done {
                    deed,
                    block,
                    side,
                    words,
                    token,
                });
                act(&mut sides[side], deeds.last().unwrap(), rng);
            }
        }
        for (own, other, by_lines) in [(0, 1, false), (1, 0, false), (0, 1, true), (1, 0, true)] {
            let mut published = sides[own].fork();
            if by_lines {
                let versions = [&base, &sides[own], &sides[other]].map(|it| it.page.as_bytes());
                let Some(merged) = Page::merge(versions, "a.md") else {
                    continue;
                };
                published.page = String::from_utf8(merged).unwrap();
            }
            let (mut desk, asked) = meet(&base, &published, &sides[other], &text(&last));
            let story = format!(
                "seed {seed}, side {own}, by lines: {by_lines}, {deeds:?}\n{}\n--\n{}\n--\n{}\n{}",
                sides[own].page, sides[other].page, desk.page, desk.warnings
            );
            let page = paragraphs(&desk.page);
            let on = |block: usize, kinds: &[Deed]| {
                deeds
                    .iter()
                    .filter(|it| it.block == block && kinds.contains(&it.deed))
                    .count()
            };
            for done in &deeds {
                let Done { block, deed, .. } = *done;
                let at = find(&page, &done.words);
                let is_alone = deeds.iter().filter(|it| it.block == block).count() == 1;
                let is_clash = on(block, &[Correct, Remove, Split, Join]) == 2;
                let holds = match deed {
                    Add => desk.page.matches(&done.token).count() == 1,
                    Correct | Split | Join
                        if is_clash && desk.warnings.contains("two branches") =>
                    {
                        true
                    }
                    // A side's own render may have used the correction, which the other's then replaces.
                    Correct | Split | Join
                        if is_clash && last[block..block + 2] != first[block..block + 2] =>
                    {
                        true
                    }
                    Correct | Split | Join => desk.page.contains(&done.token),
                    Remove => is_clash || at.is_none() == (done.words == last[block]),
                    Mark => on(block, &[Remove]) > 0 || page[at.unwrap()].starts_with("> "),
                    Move => !is_alone || at > find(&page, &last[block + 1]),
                };
                assert!(holds, "{deed:?} of {block}: {story}");
            }
            let words = desk
                .page
                .split_whitespace()
                .filter(|it| !it.starts_with("FIX") && *it != ">");
            let words = Vec::from_iter(words).join(" ");
            for (block, now) in last.iter().enumerate() {
                let shown = words.matches(&now[..16]).count();
                assert_eq!(
                    words.matches(&mark(now)).count(),
                    shown,
                    "stale {block}: {story}"
                );
                assert!(
                    shown == 1 || (shown == 0 && on(block, &[Remove]) > 0),
                    "{block}: {story}"
                );
                let is_corrected =
                    on(block, &[Correct, Split]) + on(block - block % 3, &[Join]) > 0;
                let was_bought = bought.contains(now) || *now == first[block];
                assert!(
                    !asked.contains(now) || !was_bought || is_corrected,
                    "asked {block}: {story}"
                );
            }
            let merged = desk.page.clone();
            assert!(desk.render().is_empty(), "{story}");
            assert_eq!(desk.page, merged, "{story}");
        }
    }
}

/// Both sides' replacements in the page of `source` come to `expected`, whichever page is published.
#[track_caller]
fn check(source: &str, note: [&str; 2], edits: [[&str; 2]; 2], expected: &str) {
    let mut base = Desk::new(source);
    base.correct(note[0], note[1]).render();
    let sides = edits.map(|[old, new]| base.fork().correct(old, new).fork());
    for (own, other) in [(0, 1), (1, 0)] {
        let (desk, asked) = meet(&base, &sides[own], &sides[other], source);
        assert_eq!(
            [&desk.page, &desk.warnings, &asked.concat()],
            [expected, "", ""]
        );
    }
}

#[test]
fn notes_fields_columns_and_repeated_blocks_come_through_a_merge() {
    let none = ["", ""];
    let fix = ["⟦Wait.⟧", "Patientez."];
    let note = ["Boil.⟧", "Boil.⟧\n\nUne note."];
    let page = "Boil.\n\nWait.\n";
    check(
        page,
        none,
        [fix, ["⟦Boil", "> Traduit.\n\n⟦Boil"]],
        "> Traduit.\n\n⟦Boil.⟧\n\nPatientez.\n",
    );
    check(
        page,
        note,
        [fix, ["Une note.\n\n", ""]],
        "⟦Boil.⟧\n\nPatientez.\n",
    );
    check(
        page,
        note,
        [fix, ["Une", "Ma"]],
        "⟦Boil.⟧\n\nMa note.\n\nPatientez.\n",
    );
    check(
        page,
        none,
        [fix, ["⟦Wait", "!!! note\n    ⟦Wait"]],
        "⟦Boil.⟧\n\n!!! note\n    Patientez.\n",
    );
    check(
        page,
        none,
        [fix, ["⟦Boil", "---\nlang: fr\n---\n\n⟦Boil"]],
        "---\nlang: fr\n---\n\n⟦Boil.⟧\n\nPatientez.\n",
    );
    check(
        "---\na: 1\n---\n\nWait.\n",
        none,
        [fix, ["1\n", "1\nb: 2\n"]],
        "---\na: 1\nb: 2\n---\n\nPatientez.\n",
    );
    check(
        "Wait.\n\n# Then\n\nWait.\n",
        none,
        [fix, ["Then", "Puis"]],
        "Patientez.\n\n# ⟦Puis⟧<a id=\"then\"></a>\n\n⟦Wait.⟧\n",
    );
    check(
        "| Wait. |\n|---|\n",
        none,
        [fix, ["|\n|---|", "| fr |\n|---|---|"]],
        "| Patientez. | fr |\n|---|---|\n",
    );
}

#[test]
fn only_an_edit_that_came_with_its_source_stands_for_it() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let mut blocks = Vec::from_iter((0..6).map(|_| block(rng)));
        let mut desk = Desk::new(&(blocks.join("\n\n") + "\n"));
        if rng.bool() {
            let mut page = paragraphs(&desk.page);
            page.rotate_left(rng.usize(1..6));
            desk.page = page.join("\n\n") + "\n";
            desk.render();
        }
        let mut given = Vec::new();
        let mut wanted = Vec::new();
        for words in &mut blocks {
            let old = desk.fork();
            let result = mark(words);
            let [edits_source, edits_page, is_one_commit] = [(); 3].map(|()| rng.bool());
            if edits_source {
                desk.edit(words, &format!("{words} anew"));
                *words += " anew";
            }
            if edits_page {
                desk.correct(&result, &format!("{result} FIX"));
            }
            if edits_source && edits_page && is_one_commit {
                let sources = [&cut(&old.source), &cut(&desk.source)];
                given.extend(
                    desk.memory
                        .given(sources, [&cut(&old.page), &cut(&desk.page)]),
                );
            } else if edits_source {
                wanted.push(words.clone());
            }
        }
        given.reverse();
        desk.memory
            .take_given(&cut(&desk.source), &cut(&desk.page), given);
        let corrections = desk.page.matches("FIX").count();
        let plan = desk.plan(false);
        let asked = desk
            .carry_out(plan, &faithful)
            .into_iter()
            .map(|ask| ask.text);
        assert_eq!(Vec::from_iter(asked), wanted, "seed {seed}");
        assert_eq!(desk.page.matches("FIX").count(), corrections, "seed {seed}");
    }
}
