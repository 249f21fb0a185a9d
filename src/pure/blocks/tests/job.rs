//! Several pages that share one memory.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::properties::sentence;
use super::*;

#[derive(Default)]
struct Job(Vec<Desk>);

impl Desk {
    fn known(&self) -> Vec<Known> {
        let page = self.memory.read(&self.page, "a.md");
        let mut known = self.memory.results(&page);
        known.extend(self.memory.retired(&page));
        known
    }
}

impl Job {
    fn new(sources: &[&str]) -> Self {
        let mut job = Self(sources.iter().map(|_| Desk::default()).collect());
        job.pass(sources);
        job
    }

    /// Renders each page for its new source, and returns what was asked.
    fn pass(&mut self, sources: &[impl AsRef<str>]) -> Vec<String> {
        let mut asked = Vec::new();
        for (at, source) in sources.iter().enumerate() {
            let others = self.0.iter().enumerate().filter(|(other, _)| *other != at);
            let others = Vec::from_iter(others.flat_map(|(_, desk)| desk.known()));
            let desk = &mut self.0[at];
            desk.source = source.as_ref().to_owned();
            let own = desk.known();
            let mut plan = desk.plan(false);
            plan.relink(&own);
            plan.recall(&own, &others);
            asked.extend(
                desk.carry_out(plan, &|ask| mark(&ask.text))
                    .into_iter()
                    .map(|ask| ask.text),
            );
            desk.memory.retire(&own);
            desk.memory =
                serde_json::from_value(serde_json::to_value(&desk.memory).unwrap()).unwrap();
        }
        asked
    }
}

const NOTHING: [&str; 0] = [];

/// The page that comes of a person's `result` for `old`, once the source is `new`. `None` if a render is asked.
fn relinked(old: &str, result: &str, new: &str) -> Option<String> {
    let mut job = Job::new(&[old]);
    job.0[0].page = result.to_owned();
    job.pass(&[new]).is_empty().then(|| job.0[0].page.clone())
}

#[test]
fn code_rewrites_the_targets_that_changed() {
    for [old, result, new, wanted] in [
        [
            "See [a](x) or [b](y).",
            "Voir [b](y) ou [a](x).",
            "See [a](y) or [b](x).",
            "Voir [b](x) ou [a](y).",
        ],
        [
            "See [a](x) or [b](y).",
            "Voir [a](fr/x) ou [b](y).",
            "See [a](x) or [b](z).",
            "Voir [a](fr/x) ou [b](z).",
        ],
        [
            "See [a](x) or [b](y).",
            "Voir [a](fr/x) ou [b](y).",
            "See [a](z) or [b](y).",
            "Voir [a](z) ou [b](y).",
        ],
        [
            "See [a](/en/kettle) or [b](/en/teapot).",
            "Voir [b](/fr/teapot) ou [a](/fr/kettle).",
            "See [a](/en/urn) or [b](/en/teapot).",
            "Voir [b](/fr/teapot) ou [a](/en/urn).",
        ],
        [
            "Open http://a.example now.",
            "Ouvrez http://a.example ici.",
            "Open http://b.example now.",
            "Ouvrez http://b.example ici.",
        ],
        [
            "Read <a href=\"x\">it</a>.",
            "Lisez <a href=\"x\">ça</a>.",
            "Read <a href=\"y\">it</a>.",
            "Lisez <a href=\"y\">ça</a>.",
        ],
        [
            "Read [it][one] now[^1].",
            "Lisez [ça][one][^1].",
            "Read [it][two] now[^2].",
            "Lisez [ça][two][^2].",
        ],
        [
            "Read [it](x) now.",
            "Lisez vite.",
            "Read [it](y) now.",
            "Lisez vite.",
        ],
    ] {
        assert_eq!(relinked(old, result, new).as_deref(), Some(wanted), "{new}");
    }
}

#[test]
fn a_render_is_asked_if_more_than_a_target_changed_or_the_links_cannot_be_told_apart() {
    for [old, result, new] in [
        [
            "See [a](x) or [b](x).",
            "Voir [b](x) ou [a](x).",
            "See [a](y) or [b](x).",
        ],
        ["See [a](x).", "Voir [a](fr) et [b](de).", "See [a](y)."],
        [
            "See [a](x \"One\").",
            "Voir [a](x \"Un\").",
            "See [a](x \"Two\").",
        ],
        [
            "Get `http://a.example`.",
            "Prenez `http://a.example`.",
            "Get `http://b.example`.",
        ],
    ] {
        assert_eq!(relinked(old, result, new), None, "{new}");
    }
}

#[test]
fn a_localized_target_is_put_back_into_an_answer_and_returns_with_the_sources() {
    let mut job = Job::new(&["Read [the guide](/en/) first."]);
    job.0[0].page = "Lisez [le guide](/fr/) avant.".to_owned();
    assert_eq!(job.pass(&["Read [the guide](/v2/) first."]), NOTHING);
    assert_eq!(job.pass(&["Read [the guide](/en/) first."]), NOTHING);
    assert_eq!(job.0[0].page, "Lisez [le guide](/fr/) avant.");
    job.pass(&["Read [the guide](/en/) later."]);
    assert_eq!(job.0[0].page, "⟦Read [the guide](/fr/) later.⟧");
}

#[test]
fn what_a_person_split_or_joined_moves_whole() {
    let text = "Warm the kettle gently.\n\nPour the boiling water.\n\nDrink it hot, with milk or with lemon.\n";
    let theirs = "⟦Warm the kettle gently.⟧ ⟦Pour the boiling water.⟧\n\n⟦Drink it hot,\n\n- with milk or with lemon.⟧\n";
    let mut job = Job::new(&[&format!("Intro.\n\n{text}"), "Other.\n"]);
    job.0[0].correct("gently.⟧\n\n", "gently.⟧ ");
    job.pass(&[&format!("Intro.\n\n{text}"), "Other.\n"]);
    job.0[0].page = format!("⟦Intro.⟧\n\n{theirs}");
    for _ in 0..2 {
        assert_eq!(
            job.pass(&["Intro.\n", &format!("Other.\n\n{text}")]),
            NOTHING
        );
        assert_eq!(job.0[1].page, format!("⟦Other.⟧\n\n{theirs}"));
    }
}

#[test]
fn a_result_that_would_break_its_new_place_is_not_used() {
    let mut job = Job::new(&["Hot or cold\n", ""]);
    job.0[0].page = "Chaud | froid\n".to_owned();
    assert_eq!(
        job.pass(&["Hot or cold\n", "| Hot or cold |\n|---|\n"]),
        ["Hot or cold"]
    );
}

#[test]
fn a_page_keeps_a_thousand_of_a_models_retired_results_and_all_of_peoples() {
    let version =
        |n: usize| String::from_iter((0..300).map(|block| format!("Block {block} of {n}.\n\n")));
    let mut job = Job::new(&[&version(0)]);
    job.0[0].correct("⟦Block 7 of 0.⟧", "⟦Block 7 of 0.⟧ Oui.");
    for n in 1..6 {
        job.pass(&[""]);
        job.pass(&[version(n)]);
    }
    assert_eq!(job.0[0].memory.retired.len(), 1001);
    job.pass(&[""]);
    assert_eq!(job.pass(&[version(3)]), NOTHING);
    assert_eq!(job.pass(&[version(0)]).len(), 299);
    assert!(job.0[0].page.contains("Oui."));
}

/// The words of a block, the target of its link, and its place in `SHAPES`.
type Block = (String, usize, usize);

const SHAPES: [&str; 5] = ["@", "@", "## @ {#id}", "- @", "!!! note \"\"\n    @"];

fn lay_out(page: &[Block], text: &dyn Fn(&str) -> String) -> String {
    let block = |(words, link, shape): &Block| {
        SHAPES[*shape].replace('@', &text(words).replace("LINK", &link.to_string())) + "\n"
    };
    Vec::from_iter(page.iter().map(block)).join("\n")
}

#[test]
fn after_any_edits_moves_splits_and_reverts_no_correction_is_lost_and_no_text_is_asked_twice() {
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let block = |rng: &mut Rng| {
            (
                format!("{} [x](LINK)", sentence(rng)),
                0,
                rng.usize(..SHAPES.len()),
            )
        };
        let mut pages = vec![Vec::new(); 4];
        pages[0] = Vec::from_iter((0..10).map(|_| block(rng)));
        let mut job = Job::new(&[""; 4]);
        let mut versions = Vec::new();
        let mut asked = BTreeSet::new();
        let mut corrections: BTreeMap<String, String> = BTreeMap::new();
        for round in 0..14 {
            let sources = Vec::from_iter(pages.iter().map(|page| lay_out(page, &str::to_owned)));
            for text in job.pass(&sources) {
                let words = text.split("](").next().unwrap().to_owned();
                assert!(asked.insert(words), "seed {seed}, round {round}: {text}");
            }
            let result = |words: &str| {
                corrections
                    .get(words)
                    .cloned()
                    .unwrap_or_else(|| mark(words))
            };
            for (page, desk) in pages.iter().zip(&job.0) {
                assert_eq!(
                    desk.page,
                    lay_out(page, &result),
                    "seed {seed}, round {round}"
                );
            }
            let at = rng.usize(..pages.len());
            if let Some((words, link, _)) = rng.choice(&pages[at]) {
                let old = result(words);
                let new = format!("{old} {round}");
                let [shown, corrected] =
                    [&old, &new].map(|text| text.replace("LINK", &link.to_string()));
                job.0[at].correct(&shown, &corrected);
                corrections.insert(words.clone(), new);
            }
            versions.push(pages.clone());
            for _ in 0..rng.usize(1..4) {
                let [from, to] = [(); 2].map(|()| rng.usize(..pages.len()));
                let Some(place) = rng.choice(0..pages[from].len()) else {
                    pages[from].push(block(rng));
                    continue;
                };
                match rng.u8(..8) {
                    0 => pages[from].insert(place, block(rng)),
                    1 => drop(pages[from].remove(place)),
                    2 => pages[from][place].0.insert_str(0, "more "),
                    3 => pages[from][place].1 += 1,
                    4 => {
                        let moved = pages[from].remove(place);
                        let place = rng.usize(..=pages[to].len());
                        pages[to].insert(place, moved);
                    }
                    5 => {
                        let rest = pages[from].split_off(place);
                        pages[to].extend(rest);
                    }
                    6 => pages.swap(from, to),
                    _ => pages.clone_from(rng.choice(&versions).unwrap()),
                }
            }
        }
    }
}
