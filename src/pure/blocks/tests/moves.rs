//! What becomes of the order that a person gave a page.

use fastrand::Rng;

use super::properties::sentence;
use super::*;

/// The page that a render makes of a source with nothing moved.
fn rendered(source: &str) -> String {
    Desk::new(source).page
}

/// A person puts the page of `source` in the order of `moved`, and then the source becomes `later`.
#[track_caller]
fn check(source: &str, moved: &str, later: &str, expected: &str) -> String {
    let mut warnings = String::new();
    for renders_between in 0..2 {
        let mut desk = Desk::new(source);
        desk.page = rendered(moved);
        for _ in 0..renders_between {
            assert!(desk.render().is_empty());
            assert_eq!([&desk.page, &desk.warnings], [&rendered(moved), ""]);
        }
        desk.source = later.to_owned();
        desk.render();
        warnings = desk.warnings.clone();
        assert_eq!(desk.page, rendered(expected));
        assert!(desk.render().is_empty());
        assert_eq!([&desk.page, &desk.warnings], [&rendered(expected), ""]);
    }
    warnings
}

/// The same for pages with a block for each letter. A capital is a heading.
#[track_caller]
fn check_letters(pages: [&str; 4]) -> String {
    let block = |letter: char| {
        let marker = if letter.is_uppercase() { "## " } else { "" };
        format!("{marker}{}\n", sentence(&mut Rng::with_seed(letter.into())))
    };
    let [source, moved, later, expected] =
        pages.map(|page| Vec::from_iter(page.chars().map(block)).join("\n"));
    check(&source, &moved, &later, &expected)
}

#[test]
fn a_move_stays_while_the_source_changes_other_parts() {
    for pages in [
        ["abcd", "dabc", "abxcd", "dabxc"],
        ["abcde", "eabcd", "acbde", "eacbd"],
        ["abcd", "acdb", "abd", "adb"],
        ["AabBcd", "BcdAab", "AabxBcd", "BcdAabx"],
        ["AabBcd", "AbaBcd", "AabXxBcd", "AbaXxBcd"],
        ["AabBcdef", "AbaBcdef", "BcdefAab", "BcdefAba"],
        ["AabBcde", "BcdeAab", "AbaBcde", "BcdeAba"],
    ] {
        assert_eq!(check_letters(pages), "", "{pages:?}");
    }
}

#[test]
fn the_sources_order_stands_where_it_moves_the_same_blocks() {
    assert!(check_letters(["abcd", "acdb", "bacd", "bacd"]).contains("back in the source's order"));
    check_letters(["abcde", "eabcd", "abecd", "abecd"]);
    assert_eq!(check_letters(["abc", "bac", "bac", "bac"]), "");
}

#[test]
fn rows_and_columns_keep_their_order_though_cells_repeat() {
    let table = |rows: &str| {
        let rows = rows
            .split(' ')
            .map(|row| format!("| {} |\n", row.replace(',', " | ")));
        let mut rows = Vec::from_iter(rows);
        rows.insert(1, "|---|---|\n".to_owned());
        rows.concat()
    };
    for pages in [
        [
            "K,V ant,yes bee,yes",
            "K,V bee,yes ant,yes",
            "K,V ant,no bee,yes",
            "K,V bee,yes ant,no",
        ],
        [
            "K,V yes,ant yes,bee",
            "K,V yes,bee yes,ant",
            "K,V no,ant yes,bee",
            "K,V yes,bee no,ant",
        ],
        [
            "K,V a,x a,y b,x b,y",
            "K,V b,y a,x b,x a,y",
            "K,V a,x b,x b,y",
            "K,V b,y a,x b,x",
        ],
        [
            "K,V a,x b,y",
            "V,K x,a y,b",
            "K,V a,z b,y c,w",
            "V,K z,a y,b w,c",
        ],
    ] {
        let [source, moved, later, expected] = pages.map(table);
        assert_eq!(check(&source, &moved, &later, &expected), "");
    }
    let [source, moved] = ["K,V a,x b,y", "K,V b,y a,x"].map(table);
    check(
        &source,
        &moved,
        &format!("{source}\nEnd.\n"),
        &format!("{moved}\nEnd.\n"),
    );
}

#[test]
fn a_container_moves_with_its_text() {
    for shape in [
        "!!! note\n\n    @\n",
        "::: tip\n\n@\n\n:::\n",
        "<div>\n\n@\n\n</div>\n",
    ] {
        let page = |texts: &[&str]| {
            let containers = Vec::from_iter(texts.iter().map(|text| shape.replace('@', text)));
            format!("Intro.\n\n{}", containers.join("\n"))
        };
        let source = page(&["One.", "Two.", "Three."]);
        let moved = page(&["Three.", "One.", "Two."]);
        check(
            &source,
            &moved,
            &page(&["Two.", "Three."]),
            &page(&["Three.", "Two."]),
        );
    }
}

#[test]
fn a_block_that_is_moved_and_corrected_at_once_is_still_its_sources() {
    let mut desk = Desk::new("Boil the water first.\n\nWait.\n\nDrink it while it is hot.\n");
    desk.page = "⟦Drink it while it is hot!!⟧ Oui\n\n⟦Boil the water first.⟧\n\n⟦Wait.⟧\n".into();
    let asks = desk.edit("hot", "warm").render_with(false, &mark);
    assert!(asks[0].was.as_ref().unwrap().result.ends_with("Oui"));
    assert_eq!(
        desk.page,
        "⟦Drink it while it is warm.⟧\n\n⟦Boil the water first.⟧\n\n⟦Wait.⟧\n"
    );
}

#[test]
fn a_block_that_is_moved_and_much_rewritten_does_not_appear_twice() {
    for theirs in [
        "⟦Boil the water in the kettle⟧, and never leave the kitchen while it is heating up there.",
        "Slowly bring the water in the kettle to a simmer.",
        "Faites chauffer `pot`.",
    ] {
        let rest = "Wait for a while.\n\nSee what the table says.\n";
        let mut desk = Desk::new(&format!("Boil the water in the kettle `pot`.\n\n{rest}"));
        desk.page = format!("{}\n{theirs}\n", rendered(rest));
        let asks = desk.edit("water", "milk").render_with(false, &mark);
        assert_eq!(asks[0].was.as_ref().unwrap().result, theirs);
        let expected = format!("{rest}\nBoil the milk in the kettle `pot`.\n");
        assert_eq!(desk.page, rendered(&expected));
    }
}

#[test]
fn a_note_is_not_taken_for_a_block_that_was_deleted_elsewhere() {
    let rest = "Wait for a while.\n\nSee what the table says.\n";
    let mut desk = Desk::new(&format!("Boil the water in the kettle.\n\n{rest}"));
    desk.page = format!("{}\nThe translator prefers coffee.\n", rendered(rest));
    desk.edit("water", "milk").render();
    assert!(desk.page.ends_with("The translator prefers coffee.\n"));
}

#[test]
fn a_persons_note_stays_where_they_move_it() {
    let mut desk = Desk::new("Boil.\n\nWait.\n");
    desk.correct("Boil.⟧", "Boil.⟧\n\nUne note.").render();
    desk.page = "⟦Boil.⟧\n\n⟦Wait.⟧\n\nUne note.\n".into();
    desk.render();
    assert_eq!(desk.page, "⟦Boil.⟧\n\n⟦Wait.⟧\n\nUne note.\n");
}

#[test]
fn moved_headings_keep_the_anchors_of_the_source() {
    let mut desk = Desk::new("# Use\n\nBoil.\n\n# Use\n\nWait.\n");
    desk.render_with(true, &|text| text.replace("Use", "Usage"));
    let page = "# Usage<a id=\"use-1\"></a>\n\nWait.\n\n# Usage<a id=\"use\"></a>\n\nBoil.\n";
    desk.page = page.into();
    desk.render();
    assert_eq!(desk.page, page);
}

#[test]
fn a_list_that_a_release_recorded_as_sorted_keeps_its_order() {
    let mut desk = Desk::new("- Spain\n- England\n- Germany\n");
    desk.memory
        .pieces
        .iter_mut()
        .for_each(|it| it.sorted = true);
    let page = desk.page.clone();
    desk.source = "- England\n- Germany\n- Spain\n".into();
    for _ in 0..2 {
        assert!(desk.render().is_empty());
        assert_eq!(desk.page, page);
    }
}

#[test]
fn any_order_outlives_edits_and_deletions_in_the_source() {
    const SHAPES: [&str; 6] = [
        "@",
        "@",
        "## @",
        "> @",
        "::: tip\n@\n:::",
        "| @ | yes |\n|---|---|",
    ];
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let block =
            |_| SHAPES[rng.usize(..SHAPES.len())].replace('@', &format!("{} v0", sentence(rng)));
        let mut blocks = Vec::from_iter((0..10).map(block));
        let page = |blocks: &[String], order: &[usize]| {
            Vec::from_iter(order.iter().map(|at| &*blocks[*at])).join("\n\n") + "\n"
        };
        let mut ours = Vec::from_iter(0..blocks.len());
        let mut theirs = ours.clone();
        let mut desk = Desk::new(&page(&blocks, &ours));
        for round in 1..6 {
            let moved = theirs.remove(rng.usize(..theirs.len()));
            theirs.insert(rng.usize(..=theirs.len()), moved);
            desk.page = rendered(&page(&blocks, &theirs));
            if rng.bool() {
                let gone = ours.remove(rng.usize(..ours.len()));
                theirs.retain(|it| *it != gone);
            }
            let edited = ours[rng.usize(..ours.len())];
            blocks[edited] = blocks[edited].replace(" v0", &format!(" v0 v{round}"));
            desk.source = page(&blocks, &ours);
            assert_eq!(desk.render().len(), 1, "seed {seed}");
            assert_eq!(desk.page, rendered(&page(&blocks, &theirs)), "seed {seed}");
            assert_eq!(desk.warnings, "", "seed {seed}");
        }
    }
}
