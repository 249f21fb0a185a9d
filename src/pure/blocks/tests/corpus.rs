//! Measures the checks on translations that people made. `docs/reference/blocks.md` has the figures.
//!
//! Run `cargo test --lib -- --ignored --nocapture measure_the_checks` with `CLONE` set to a full clone, and with:
//!
//! | Clone of | `REVISION` | `SOURCE` | `TARGET` | `LANGUAGES` |
//! |---|---|---|---|---|
//! | withastro/starlight | `3999be7cc` | `docs/src/content/docs/` | `docs/src/content/docs/{}/` | `de,es,fr,ja,ko,ru,zh-cn` |
//! | letsencrypt/website | `b89871ef` | `content/en/` | `content/{}/` | `de,fr,he,ja,ru,zh-cn` |
//! | fastapi/fastapi | `dd649ff81` | `docs/en/docs/` | `docs/{}/docs/` | `de,ja,ko,pt,ru,zh` |
//!
//! FastAPI's revision is from the end of 2024, when it began to translate with a model. `VERBOSE=1` prints each fault.

use std::collections::BTreeMap;
use std::process::Command;

use super::super::content::Words;
use super::super::inline::{self, Class, Scanner};
use super::super::plan::Was;
use super::*;

/// How many blocks of each kind were tried, and how many of those were refused or doubted.
#[derive(Default)]
struct Tally(BTreeMap<&'static str, [usize; 2]>);

impl Tally {
    fn add(&mut self, kind: &'static str, is_flagged: bool) {
        let [tried, flagged] = self.0.entry(kind).or_default();
        *tried += 1;
        *flagged += usize::from(is_flagged);
    }

    fn print(&self, name: &str) {
        let share = |(kind, [tried, flagged]): (&&str, &[usize; 2])| {
            format!(
                "{kind} {flagged}/{tried} {:.1}%",
                100.0 * *flagged as f32 / *tried as f32
            )
        };
        println!(
            "{name}: {}",
            Vec::from_iter(self.0.iter().map(share)).join(", ")
        );
    }
}

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("set {name}"))
}

fn git(args: &[&str]) -> Option<String> {
    let output = Command::new("git")
        .args(["-C", &setting("CLONE")])
        .args(args)
        .output()
        .unwrap();
    output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

/// For each page under a directory, the time of the last commit that changed it.
fn last_changes(revision: &str, dir: &str) -> BTreeMap<String, u64> {
    let log = git(&[
        "log",
        "--format=%ct",
        "--name-only",
        "--no-renames",
        revision,
        "--",
        dir,
    ])
    .unwrap();
    let mut times = BTreeMap::new();
    let mut time = 0;
    for line in log.lines() {
        if let Ok(seconds) = line.parse() {
            time = seconds;
        } else if let Some(page) = line
            .strip_prefix(dir)
            .filter(|it| it.ends_with(".md") || it.ends_with(".mdx"))
        {
            times.entry(page.to_owned()).or_insert(time);
        }
    }
    times
}

/// Each block with its translation, if the two pages have the same blocks and the same number of examples.
fn pairs(source: &Page, page: &Page) -> Option<Vec<(Ask, String)>> {
    let outline = |page: &Page| {
        let pieces = page
            .pieces
            .iter()
            .filter(|it| it.is_block || it.kind == page::Kind::Code);
        Vec::from_iter(pieces.map(|it| (it.kind, it.level)))
    };
    // Let's Encrypt's translations have the date of the source that they were made from.
    let date = |page: &Page| {
        page.text
            .lines()
            .find(|it| it.starts_with("lastmod:"))
            .map(str::to_owned)
    };
    if outline(source) != outline(page) || date(source) != date(page) {
        return None;
    }
    let [ours, theirs] = [source, page].map(|page| page.pieces.iter().filter(|it| it.is_block));
    let pair = |(piece, shown): (&page::Piece, &page::Piece)| {
        let was = Some(Was {
            text: piece.text.clone(),
            result: shown.text.clone(),
        });
        let text = piece.text.clone();
        (
            Ask {
                about: None,
                key: piece.key,
                line: 0,
                kind: piece.kind,
                text,
                under: Vec::new(),
                was,
            },
            shown.text.clone(),
        )
    };
    Some(Vec::from_iter(ours.zip(theirs).map(pair)))
}

/// The result with another last digit in its first number of two digits or more.
fn with_other_number(result: &str) -> Option<String> {
    let is_digit = |at: usize| result.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let mut places = inline::between(result).into_iter().flatten();
    let at = places.find(|at| *at > 0 && is_digit(at - 1) && is_digit(*at) && !is_digit(at + 1))?;
    let digit = (result.as_bytes()[at] - b'0' + 3) % 10;
    Some(format!("{}{digit}{}", &result[..at], &result[at + 1..]))
}

fn without_link(result: &str) -> Option<String> {
    let atoms = Scanner::new(result).atoms(&Default::default());
    let target = atoms
        .into_iter()
        .find(|atom| atom.class == Class::Target)?
        .span;
    let open = result[..target.start].rfind('[')?;
    let close = result[..target.start]
        .rfind("](")
        .filter(|close| open < *close)?;
    let (_, rest) = result[target.end..].split_once(')')?;
    Some([&result[..open], &result[open + 1..close], rest].concat())
}

fn without_last_sentence(result: &str) -> Option<String> {
    let ends = [". ", ".\n", "。", "। "].iter().filter_map(|end| {
        let inner = result.trim_end_matches(['。', '।']);
        Some(inner.rfind(end)? + end.trim_end().len())
    });
    Some(result[..ends.max()?].to_owned())
}

#[test]
#[ignore = "needs CLONE, SOURCE, TARGET and LANGUAGES"]
fn measure_the_checks() {
    let revision = std::env::var("REVISION").unwrap_or("HEAD".to_owned());
    let is_verbose = std::env::var("VERBOSE").is_ok();
    let from = setting("SOURCE");
    let sources = last_changes(&revision, &from);
    let read = |dir: &str, name: &str| {
        Some(Page::cut(
            &git(&["show", &format!("{revision}:{dir}{name}")])?,
            name,
        ))
    };
    let mut all = Tally::default();
    for code in setting("LANGUAGES").split(',') {
        let to = setting("TARGET").replace("{}", code);
        let mut tally = Tally::default();
        let mut ratios = Vec::new();
        for (name, time) in last_changes(&revision, &to) {
            if sources.get(&name).is_none_or(|changed| *changed > time) {
                continue;
            }
            let Some((source, page)) = read(&from, &name).zip(read(&to, &name)) else {
                continue;
            };
            let Some(pairs) = pairs(&source, &page) else {
                continue;
            };
            let empty = Page::cut("", &name);
            let mut plan = Plan::new(source, empty, &Memory::default(), Spares::default(), false);
            plan.heed(Brief {
                language: Some(Norms::of(code)),
                ..Brief::default()
            });
            let answers = pairs.iter().map(|(ask, result)| (ask.key, result.clone()));
            let is_failed = plan.is_untranslated(&answers.collect());
            for tally in [&mut tally, &mut all] {
                tally.add("pages untranslated", is_failed);
            }
            if is_failed && is_verbose {
                println!("! untranslated {to}{name}");
            }
            for (ask, result) in pairs {
                let verdict = |ask: &Ask, answer: &str| match plan.check(ask, answer) {
                    Ok(answer) => plan
                        .brief
                        .suspect(&ask.text, &answer)
                        .map(|why| why.to_string()),
                    Err(why) => Some(why.to_string()),
                };
                let mut add =
                    |kind, is_flagged| [&mut tally, &mut all].map(|it| it.add(kind, is_flagged));
                let is_long = Words::of(&ask.text).count() >= 8;
                // Nobody has translated this block yet.
                if is_long && Key::of_words(&result) == ask.key {
                    add("left in English", verdict(&ask, &result).is_some());
                    continue;
                }
                let fault = verdict(&ask, &result);
                add("sound", fault.is_some());
                let first = Ask {
                    was: None,
                    ..ask.clone()
                };
                let unaided = verdict(&first, &result);
                add("sound without was", unaided.is_some());
                add(
                    "lacks emphasis",
                    unaided.is_some_and(|why| why.contains("emphasis")),
                );
                if let Some(why) = fault {
                    if is_verbose {
                        println!("! {why}\n  {to}{name}\n  {:?}\n  {result:?}", ask.text);
                    }
                    continue;
                }
                if is_long {
                    ratios.push(Words::of(&result).length() / Words::of(&ask.text).length());
                }
                let spoilt = [
                    ("echo", is_long.then(|| ask.text.clone())),
                    ("changed number", with_other_number(&result)),
                    ("lost link", without_link(&result)),
                    ("lost sentence", without_last_sentence(&result)),
                ];
                for (kind, answer) in spoilt {
                    if let Some(answer) = answer {
                        let is_caught = verdict(&ask, &answer).is_some();
                        add(kind, is_caught);
                        if is_verbose && !is_caught && kind != "lost sentence" {
                            println!("! missed: {kind}\n  {:?}\n  {answer:?}", ask.text);
                        }
                    }
                }
            }
        }
        ratios.sort_by(f32::total_cmp);
        let median = ratios.get(ratios.len() / 2).unwrap_or(&0.0);
        tally.print(&format!("{code} (length {median:.2})"));
    }
    all.print("all");
    assert!(
        all.0.contains_key("sound"),
        "no page has a current translation"
    );
}
