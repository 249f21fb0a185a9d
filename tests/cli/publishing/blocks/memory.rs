//! One memory for a job: a result follows its text to other pages, and outlasts it.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::*;

const HOT: &str = "\nDrink it hot.\n";
const THEIRS: &str = "Buvez-le chaud.";
const NOTHING: [&str; 0] = [];

fn corrected() -> Room {
    let room = translated();
    edit(&room, "fr/a.md", "«Drink it hot.»", THEIRS);
    room
}

fn shallow(room: &Room) -> Room {
    let clone = room.clone_to("shallow", &["--depth=1"]);
    clone.write_home("asked", "");
    clone
}

#[test]
fn a_clone_of_one_commit_finds_what_was_retired() {
    let room = corrected();
    room.commit_file("en/a.md", "# Tea\n");
    assert_eq!(pass(&room), NOTHING);
    let clone = shallow(&room);
    clone.write("en/b.md", HOT);
    clone.commit_file("en/a.md", PAGE);
    assert_eq!(pass(&clone), NOTHING);
    assert!(clone.read("fr/a.md").contains(THEIRS));
    assert!(clone.read("fr/b.md").contains(THEIRS));
    clone.assert_sound();
}

#[test]
fn a_new_target_undoes_nothing_that_a_person_did() {
    let room = translated();
    let source = "See [it](v1/a).\n\nBuy [leaves](v1/b) in England.\n\n## Pots\n\nSee [it](v1/c).\n\n## Cups\n\n\
        Warm the kettle gently.\n\nPour [the boiling water](v1/d).\n";
    room.commit_file("en/b.md", source);
    pass(&room);
    edit(&room, "fr/b.md", "«See [it](v1/a).»", "«See [lui](v1/a).»");
    edit(&room, "fr/b.md", "«See [it](v1/c).»", "«See [elle](v1/c).»");
    edit(&room, "fr/b.md", "«Buy [leaves](v1/b) in England.»\n\n", "");
    edit(&room, "fr/b.md", "gently.»\n\n", "gently.» ");
    edit(&room, "en/b.md", "Pots", "Pans");
    assert_eq!(pass(&room), ["Pans"]);
    edit(&room, "fr/b.md", "[lui]", "[celui-ci]");
    let page = room.read("fr/b.md");
    room.commit_file(
        "en/b.md",
        source.replace("Pots", "Pans").replace("v1", "v2"),
    );
    assert_eq!(pass(&room), NOTHING);
    assert_eq!(room.read("fr/b.md"), page.replace("v1", "v2"));
}

#[test]
fn a_correction_outlasts_its_page_however_that_goes() {
    for goes_with_it in [vec![], vec!["fr/a.md"]] {
        let room = corrected();
        edit(&room, "en/a.md", "three", "four");
        room.commit_file("en/other.md", "Other.\n");
        pass(&room);
        room.git(&[&["rm", "-q", "en/a.md"], &goes_with_it[..]].concat());
        room.commit();
        pass(&room);
        room.prose("prune").ok();
        assert!(!room.exists("fr/a.md"));
        let clone = shallow(&room);
        clone.commit_file(
            "en/other.md",
            format!("Other.\n{HOT}\nWait three minutes.\n"),
        );
        assert_eq!(pass(&clone), NOTHING);
        assert!(clone.read("fr/other.md").contains(THEIRS));
        clone.assert_sound();
    }
}

#[test]
fn text_that_several_pages_gain_at_once_is_bought_once() {
    let room = translated();
    for name in ["b", "c", "d"] {
        room.write(
            &format!("en/{name}.md"),
            format!("Page {name}.\n\nSee [the rest]({name}.html).\n"),
        );
    }
    room.commit();
    let row = room.prose("reconcile --dry-run --json").row("tr@en/d.md");
    assert_eq!(row["blocks"]["asked"], 1);
    let mut asked = pass(&room);
    asked.sort();
    assert_eq!(
        asked,
        ["Page b.", "Page c.", "Page d.", "See [the rest](b.html)."]
    );
    assert_eq!(
        room.read("fr/d.md"),
        "«Page d.»\n\n«See [the rest](d.html).»\n"
    );
    room.assert_sound();
}

#[test]
fn a_chain_of_pages_that_share_blocks_is_not_rendered_one_by_one() {
    let room = translated();
    for page in 10..22 {
        let text = format!("Part {page}.\n\nPart {}.\n", page + 1);
        room.write(&format!("en/p{page}.md"), text);
    }
    room.commit();
    room.prose("reconcile -j 1").ok();
    let asked = texts(&room);
    assert_eq!(asked.len(), 13);
    assert!(asked[..4].contains(&"Part 19.".to_owned()), "{asked:?}");
}

#[test]
fn a_page_asks_for_itself_if_the_one_that_it_waited_for_fails() {
    let room = translated();
    room.write_home("spoil", "s/broken.md/cassé.md/");
    room.write("en/b.md", "Shared.\n\nSee [this](broken.md).\n");
    room.commit_file("en/c.md", "Shared.\n");
    room.prose("reconcile").exits(1);
    assert_eq!(room.read("fr/c.md"), "«Shared.»\n");
}

#[test]
fn a_persons_result_outranks_a_models_and_the_first_page_breaks_a_tie() {
    let room = translated();
    for name in ["b", "c", "d", "e", "f"] {
        room.write(&format!("en/{name}.md"), format!("Page {name}.\n{HOT}"));
    }
    room.commit();
    pass(&room);
    edit(&room, "fr/f.md", "«Drink it hot.»", "Servez chaud.");
    edit(&room, "fr/e.md", "«Drink it hot.»", THEIRS);
    room.assert_quiet();
    room.commit_file("en/g.md", HOT);
    for room in [&shallow(&room), &room] {
        assert_eq!(pass(room), NOTHING);
        assert_eq!(room.read("fr/g.md").trim(), THEIRS);
    }
}

#[test]
fn a_models_result_from_under_another_contract_or_before_a_trigger_is_not_used() {
    let room = corrected();
    room.commit_file("en/a.md", "# Tea\n");
    pass(&room);
    room.commit_file("glossary.txt", "pot: pot\n");
    room.commit_file("en/b.md", format!("Boil the water.\n{HOT}"));
    let mut asked = pass(&room);
    asked.sort();
    assert_eq!(asked, ["Boil the water.", "Tea"]);
    room.commit_file("en/c.md", "Boil the water.\n");
    assert_eq!(pass(&room), NOTHING);
    room.prose("trigger tr@en/c.md").ok();
    assert_eq!(texts(&room), ["Boil the water."]);
}

#[test]
fn a_trigger_forgets_what_a_model_had_retired() {
    let room = translated();
    edit(&room, "en/a.md", HOT, "");
    pass(&room);
    room.try_git(&["grep", "Drink it hot"]).ok();
    room.prose(&format!("trigger {NODE}")).ok();
    room.try_git(&["grep", "Drink it hot"]).exits(1);
}

#[test]
fn the_translation_of_a_replacement_is_not_taken_for_a_correction_of_what_moved_away() {
    let room = translated();
    room.replace("en/a.md", "Drink it hot.", "Add some milk.");
    room.replace("fr/a.md", "«Drink it hot.»", "Ajoutez du lait.");
    room.commit_file("en/b.md", HOT);
    assert_eq!(pass(&room), NOTHING);
    assert_eq!(room.read("fr/b.md").trim(), "«Drink it hot.»");
}

#[test]
fn what_two_branches_retired_is_known_after_their_merge() {
    let room = corrected();
    room.git(&["switch", "-qc", "other"]);
    edit(&room, "en/a.md", "Boil", "Heat");
    pass(&room);
    edit(&room, "en/a.md", "Heat", "Warm");
    pass(&room);
    room.git(&["switch", "-q", "main"]);
    edit(&room, "en/a.md", HOT, "");
    pass(&room);
    if room.try_git(&["merge", "-q", "--no-edit", "other"]).code != Some(0) {
        room.prose("resolve").ok();
        room.commit();
    }
    assert_eq!(pass(&room), NOTHING);
    let clone = shallow(&room);
    clone.commit_file("en/a.md", PAGE.replace("Boil", "Heat"));
    assert_eq!(pass(&clone), NOTHING);
    assert!(clone.read("fr/a.md").contains(THEIRS));
}

#[test]
fn the_side_branch_remembers_what_waits_on_it() {
    let room = corrected();
    room.git(&["config", "prose.to", "prose"]);
    room.commit_file("en/a.md", PAGE.replace(HOT, "\nAdd milk.\n"));
    assert_eq!(pass(&room), ["Add milk."]);
    room.commit_file(
        "en/a.md",
        "# Tea\n\nBoil the water.\n\nWait three minutes.\n",
    );
    assert_eq!(pass(&room), NOTHING);
    room.commit_file("en/b.md", format!("Add milk.\n{HOT}"));
    assert_eq!(pass(&room), NOTHING);
    room.prose("accept").ok();
    assert_eq!(room.read("fr/b.md"), format!("«Add milk.»\n\n{THEIRS}\n"));
}

#[test]
fn quote_counts_what_a_pass_asks_for() {
    let room = translated();
    let start = room.head();
    room.write("en/b.md", HOT);
    edit(&room, "en/a.md", HOT, "");
    edit(&room, "en/a.md", "table.md", "chart.md");
    edit(&room, "en/a.md", "three", "four");
    edit(&room, "en/a.md", "four", "three");
    let quote = room
        .prose(&format!("quote --since {start} --json"))
        .ok()
        .json();
    let quoted = &quote["nodes"][0];
    let counts = [&quoted["first"], &quoted["renders"], &quoted["bytes"]];
    assert_eq!(counts, [0, 1, "Wait four minutes.".len()]);
}

#[test]
fn other_globs_buy_nothing_and_move_the_pages_that_they_place_elsewhere() {
    let room = Room::new();
    contract(&room, Some(MARK));
    room.write("en/guide/b.md", "Guide.\n");
    edit(&room, "src/tr.prose.md", "en/**", "en/guide/**");
    assert_eq!(pass(&room), ["Guide."]);
    edit(&room, "src/tr.prose.md", "en/guide/**", "en/**");
    assert_eq!(pass(&room).len(), 5);
    assert_eq!(room.read("fr/guide/b.md"), "«Guide.»\n");
    assert!(!room.exists("fr/b.md"));
    room.assert_sound();
}

#[test]
fn a_manual_that_moves_under_new_globs_and_limits_buys_nothing() {
    for moved in ["en", "en fr"] {
        let room = corrected();
        edit(
            &room,
            "src/tr.prose.md",
            "- `by`",
            "- `timeout`: 9m\n- `by`",
        );
        room.pass(&[]);
        room.sh(&format!("mkdir site && git mv {moved} site")).ok();
        room.replace("src/tr.prose.md", "en/**", "site/en/**");
        edit(&room, "src/tr.prose.md", "fr/**", "site/fr/**");
        assert_eq!(pass(&room), NOTHING);
        assert!(room.read("site/fr/a.md").contains(THEIRS) && !room.exists("fr/a.md"));
        room.assert_quiet();
        room.assert_sound();
    }
}

#[test]
fn adopt_drops_a_repeated_block_that_the_source_has_lost_since() {
    let room = Room::new();
    let page = |example: &str| format!("# A\n\n{example}\n\n`a`\n\n# B\n\n{example}\n\n`b`\n");
    room.write("en/a.md", page("For instance:"));
    room.commit_file("fr/a.md", page("Par exemple :"));
    edit(&room, "en/a.md", "\n# B\n\nFor instance:\n\n`b`\n", "");
    let node = room.node("tr").requires("each `en/**/*.md`");
    node.runtime("publish", "fr/**")
        .runtime("by", "block")
        .render(MARK);
    room.commit();
    room.prose("adopt tr").ok();
    room.pass(&[]);
    assert_eq!(room.read("fr/a.md"), "# A\n\nPar exemple :\n\n`a`\n");
}

#[test]
fn two_languages_among_their_sources_do_not_translate_each_other() {
    let room = Room::new();
    room.write_home("asked", "");
    room.write("docs/a.md", "Tea.\n");
    let job = |name: &str, pages: &str| {
        let node = room.node(name).requires(&format!("each `{pages}/**/*.md`"));
        node.runtime("publish", &format!("docs/{name}/**"))
            .runtime("by", "block")
            .render(MARK);
        room.commit();
    };
    job("fr", "docs");
    job("de", "docs");
    assert_eq!(pass(&room), ["Tea.", "Tea."]);
    room.assert_quiet();
    job("ca", "docs/fr");
    room.replace("src/fr.prose.md", "*.md`", "*.md`\n- `!docs/ca/**`");
    room.commit();
    assert_eq!(pass(&room), ["«Tea.»"]);
    room.assert_quiet();
}

#[test]
fn adopt_asks_for_what_changed_after_its_translation() {
    let room = Room::new();
    room.write("old/a.md", format!("{PAGE}\n```\nbrew\n```\n"));
    let theirs = "# Thé\n\nFaites bouillir l'eau.\n\nAttendez trois minutes.\n\nVoir [le tableau](table.md).\n";
    room.commit_file(
        "vieux/a.md",
        format!("{theirs}\n{THEIRS}\n\n```\nbrew\n```\n"),
    );
    edit(&room, "old/a.md", "three", "four");
    edit(&room, "old/a.md", "brew", "steep");
    edit(&room, "vieux/a.md", "chaud", "bien chaud");
    room.git(&["mv", "old", "en"]);
    room.git(&["mv", "vieux", "fr"]);
    let node = room.node("tr").requires("each `en/**/*.md`");
    node.runtime("publish", "fr/**")
        .runtime("by", "block")
        .render(MARK);
    room.commit();
    shallow(&room)
        .prose("adopt tr")
        .exits(1)
        .says("git fetch --unshallow");
    room.prose("adopt tr")
        .ok()
        .says("1 block that changed after the translation: en/a.md:5");
    room.write_home("asked", "");
    room.prose("reconcile").ok();
    let was = Vec::from_iter(blocks(&room).iter().map(|block| block["was"].clone()));
    assert_eq!(
        was,
        [json!({"text": "Wait three minutes.", "result": "Attendez trois minutes."})]
    );
    assert!(
        room.read("fr/a.md")
            .ends_with("Buvez-le bien chaud.\n\n```\nsteep\n```\n")
    );
}

#[test]
fn after_any_edits_moves_splits_renames_and_reverts_no_correction_is_lost_and_no_text_is_asked_twice()
 {
    for seed in 0..3 {
        let rng = &mut Rng::with_seed(seed);
        let word = |rng: &mut Rng| String::from_iter((0..6).map(|_| rng.lowercase()));
        let sentence = |rng: &mut Rng| Vec::from_iter((0..5).map(|_| word(rng))).join(" ");
        let room = Room::new();
        contract(&room, Some(MARK));
        let mut pages =
            BTreeMap::from([(word(rng), Vec::from_iter((0..8).map(|_| sentence(rng))))]);
        let mut versions = Vec::new();
        let mut asked = BTreeSet::new();
        let mut corrections: BTreeMap<String, String> = BTreeMap::new();
        for round in 0..10 {
            room.git(&["rm", "-rq", "en"]);
            for (name, blocks) in &pages {
                room.write(&format!("en/{name}.md"), blocks.join("\n\n") + "\n");
            }
            room.commit_file("round", round.to_string());
            for text in pass(&room) {
                assert!(
                    asked.insert(text.clone()),
                    "seed {seed}, round {round}: {text}"
                );
            }
            let result = |text: &String| {
                corrections
                    .get(text)
                    .cloned()
                    .unwrap_or(format!("«{text}»"))
            };
            for (name, blocks) in &pages {
                let wanted = Vec::from_iter(blocks.iter().map(result)).join("\n\n") + "\n";
                assert_eq!(
                    room.read(&format!("fr/{name}.md")),
                    wanted,
                    "seed {seed}, round {round}"
                );
            }
            versions.push(pages.clone());
            let name = rng.choice(pages.keys()).unwrap().clone();
            let mut blocks = pages.remove(&name).unwrap();
            let place = rng.usize(..blocks.len());
            let old = result(&blocks[place]);
            edit(
                &room,
                &format!("fr/{name}.md"),
                &old,
                &format!("{old} {round}"),
            );
            corrections.insert(blocks[place].clone(), format!("{old} {round}"));
            let other = rng.choice(pages.keys()).cloned().unwrap_or(word(rng));
            match rng.u8(..6) {
                0 => blocks[place] += " more",
                1 => pages.entry(other).or_default().push(blocks.remove(place)),
                2 => drop(pages.insert(word(rng), blocks.split_off(place))),
                3 => drop(pages.insert(word(rng), std::mem::take(&mut blocks))),
                4 => blocks[place] = sentence(rng),
                _ => {
                    pages.clone_from(rng.choice(&versions).unwrap());
                    blocks.clear();
                }
            }
            if !blocks.is_empty() {
                pages.insert(name, blocks);
            }
        }
    }
}

#[test]
fn what_a_person_translated_along_with_an_edit_follows_a_page_that_is_renamed_and_rewritten() {
    for goes_with_it in [vec![], vec!["fr/a.md"]] {
        let room = translated();
        room.replace("en/a.md", "Drink it hot.", "Drink it warm.");
        edit(&room, "fr/a.md", "«Drink it hot.»", "Buvez-le tiède.");
        room.git(&[&["rm", "-q", "en/a.md"], &goes_with_it[..]].concat());
        let new = "Pick the youngest leaves early in the morning, and dry them in the shade.";
        room.commit_file("en/b.md", format!("# Tea\n\n{new}\n\nDrink it warm.\n"));
        if goes_with_it.is_empty() {
            let pass = shallow(&room).prose("reconcile --json");
            pass.outcome("tr@en/b.md", "deferred");
        }
        assert_eq!(pass(&room), [new]);
        assert!(room.read("fr/b.md").contains("Buvez-le tiède."));
        // The page that left holds up no later one.
        let clone = room.clone_to("later", &["--depth=1"]);
        clone.write_home("asked", "");
        clone.commit_file("en/c.md", "# Tea\n\nAdd milk.\n");
        assert_eq!(pass(&clone), ["Add milk."]);
    }
}
