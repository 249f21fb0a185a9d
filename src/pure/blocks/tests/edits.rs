//! What becomes of people's edits to a page.

use super::*;

const PAGE: &str = "# Tea\n\nBoil the water first. Pour it over the leaves.\n\nWait three minutes.\n\nDrink it hot.\n";
const NONE: [&str; 0] = [];

fn was(asks: &[Ask]) -> Vec<(&str, &str)> {
    asks.iter()
        .map(|ask| {
            (
                ask.text.as_str(),
                ask.was.as_ref().map_or("", |was| was.result.as_str()),
            )
        })
        .collect()
}

#[test]
fn a_correction_follows_its_block_and_is_then_the_was() {
    let mut desk = Desk::new(PAGE);
    desk.correct("⟦Drink it hot.⟧", "Buvez-le\nchaud.");
    assert_eq!(
        desk.edit("\nDrink it hot.\n", "")
            .edit("# Tea\n", "# Tea\n\n> - Drink it\n>   hot.\n")
            .render(),
        NONE
    );
    assert!(
        desk.page
            .starts_with("# ⟦Tea⟧\n\n> - Buvez-le\n>   chaud.\n\n⟦Boil"),
        "{}",
        desk.page
    );
    assert_eq!(desk.render_with(true, &mark).len(), 3);
    let asks = desk.edit("hot", "warm").render_with(false, &mark);
    assert_eq!(was(&asks), [("Drink it\nwarm.", "Buvez-le\nchaud.")]);
    assert_eq!(asks[0].under, ["Tea"]);
}

#[test]
fn an_addition_outlives_its_neighbours() {
    let mut desk = Desk::new(PAGE);
    desk.correct("# ⟦", "> Traduit.\n\n# ⟦")
        .correct("minutes.⟧", "minutes.⟧\n\nUne note.\n\n```\ncode\n```");
    assert_eq!(desk.edit("three", "four").render(), ["Wait four minutes."]);
    assert_eq!(
        desk.edit("Wait four minutes.\n\n", "")
            .edit("# Tea\n\n", "")
            .render(),
        NONE
    );
    let expected = "> Traduit.\n\n⟦Boil the water first. Pour it over the leaves.⟧\n\nUne note.\n\n```\ncode\n```\n\n⟦Drink it hot.⟧\n";
    assert_eq!(desk.page, expected);
}

#[test]
fn a_split_block_is_replaced_whole() {
    let mut desk = Desk::new(PAGE);
    desk.correct("first. ", "first.\n\n")
        .correct("leaves.⟧", "leaves.⟧\n\nUne note.");
    assert_eq!(desk.edit("three", "four").render(), ["Wait four minutes."]);
    assert!(
        desk.page
            .contains("first.\n\nPour it over the leaves.⟧\n\nUne note.\n\n⟦Wait"),
        "{}",
        desk.page
    );
    let asks = desk.edit("Boil", "Heat").render_with(false, &mark);
    assert_eq!(
        was(&asks)[0].1,
        "⟦Boil the water first.\n\nPour it over the leaves.⟧"
    );
    assert!(
        desk.page.contains(
            "Tea⟧\n\n⟦Heat the water first. Pour it over the leaves.⟧\n\nUne note.\n\n⟦Wait"
        ),
        "{}",
        desk.page
    );
}

#[test]
fn joined_blocks_stay_joined_until_one_changes() {
    for joined in [
        "⟦Wait three minutes.⟧ ⟦Drink it hot.⟧",
        "Patientez, puis buvez.",
    ] {
        let mut desk = Desk::new(PAGE);
        desk.correct("⟦Wait three minutes.⟧\n\n⟦Drink it hot.⟧", joined);
        assert_eq!(desk.edit("Tea", "Teas").render(), ["Teas"]);
        assert!(
            desk.page.ends_with(&format!("leaves.⟧\n\n{joined}\n")),
            "{}",
            desk.page
        );
        let asks = desk.edit("hot", "warm").render_with(false, &mark);
        assert_eq!(
            was(&asks),
            [("Wait three minutes.", joined), ("Drink it warm.", joined)]
        );
        assert!(
            desk.page
                .ends_with("leaves.⟧\n\n⟦Wait three minutes.⟧\n\n⟦Drink it warm.⟧\n"),
            "{}",
            desk.page
        );
    }
}

#[test]
fn a_removed_block_stays_out_until_it_changes() {
    let mut desk = Desk::new(PAGE);
    assert_eq!(desk.correct("⟦Wait three minutes.⟧\n\n", "").render(), NONE);
    assert!(desk.page.contains("leaves.⟧\n\n⟦Drink"), "{}", desk.page);
    assert_eq!(desk.edit("three", "four").render(), ["Wait four minutes."]);
}

#[test]
fn an_edit_to_what_is_copied_stays_until_the_source_changes_it() {
    let mut desk = Desk::new("!!! note \"Hot\"\n    Take care.\n\n```sh\nbrew # now\n```\n");
    desk.correct("⟦Hot⟧", "Chaud")
        .correct("now", "vite")
        .edit("care", "heed")
        .render();
    assert_eq!(
        desk.page,
        "!!! note \"Chaud\"\n    ⟦Take heed.⟧\n\n```sh\nbrew # vite\n```\n"
    );
    desk.edit("brew", "steep").render();
    assert_eq!(
        desk.page,
        "!!! note \"Chaud\"\n    ⟦Take heed.⟧\n\n```sh\nsteep # now\n```\n"
    );
}

#[test]
fn a_note_after_a_table_stays_after_it() {
    let mut desk = Desk::new("| a |\n|---|\n| b |\n\nEnd.\n");
    desk.correct("⟦b⟧ |\n", "⟦b⟧ |\n| à moi |\n\nUne note.\n")
        .edit("| b |\n", "| b |\n| c |\n")
        .render();
    assert_eq!(
        desk.page,
        "| ⟦a⟧ |\n|---|\n| ⟦b⟧ |\n| à moi |\n| ⟦c⟧ |\n\nUne note.\n\n⟦End.⟧\n"
    );
}

#[test]
fn a_result_that_came_with_its_source_stands() {
    let mut desk = Desk::new(PAGE);
    let old_page = Page::cut(&desk.page, "");
    desk.edit("three", "four")
        .edit("Drink", "Stir well.\n\nDrink")
        .edit("Boil", "Heat");
    desk.correct(
        "⟦Wait three minutes.⟧",
        "Attendez quatre minutes.\n\nRemuez bien.",
    )
    .correct("⟦Drink it hot.⟧", "Buvez.");
    let source = Page::cut(&desk.source, "");
    let given = desk.memory.given(
        [&Page::cut(PAGE, ""), &source],
        [&old_page, &Page::cut(&desk.page, "")],
    );
    desk.correct("Remuez bien.", "Remuez bien !");
    desk.memory
        .take_given(&source, &Page::cut(&desk.page, ""), given);
    assert_eq!(
        desk.render(),
        ["Heat the water first. Pour it over the leaves."]
    );
    assert!(
        desk.page
            .ends_with("leaves.⟧\n\nAttendez quatre minutes.\n\nRemuez bien !\n\nBuvez.\n"),
        "{}",
        desk.page
    );
}

#[test]
fn any_other_edit_corrects_the_version_that_it_was_made_on() {
    let mut desk = Desk::new("Wait 3 minutes.\n\n# Then\n");
    desk.edit("3", "4").edit("Then\n", "Then\n\n```\nx\n```\n");
    desk.correct("⟦Wait 3 minutes.⟧", "Attendez 4 minutes.")
        .correct("Then⟧\n", "Then⟧\n\n```\nx\n```\n");
    desk.memory.take_given(
        &Page::cut(&desk.source, ""),
        &Page::cut(&desk.page, ""),
        Vec::new(),
    );
    assert_eq!(
        was(&desk.render_with(false, &mark)),
        [("Wait 4 minutes.", "Attendez 4 minutes.")]
    );
    assert_eq!(desk.page, "⟦Wait 4 minutes.⟧\n\n# ⟦Then⟧\n\n```\nx\n```\n");
}

#[test]
fn an_older_translation_is_lined_up_by_its_structure() {
    let source = "# Tea\n\nUse `pot`.\n\nThis is new, and long enough to tell.\n\nSee [it](a.md).\n\n```\nx\n```\n\n## More\n\n- One\n";
    let page = "# Thé\n\nPrenez `pot`.\n\nVoir [ça](a.md).\n\n## Plus\n\n- Un\n\nTraduit par A.\n";
    let mut desk = Desk {
        source: source.to_owned(),
        page: page.to_owned(),
        ..Desk::default()
    };
    desk.memory
        .accept(&Page::cut(source, ""), &Page::cut(page, ""));
    assert_eq!(desk.memory.missing(&Page::cut(source, "")), [5]);
    assert_eq!(desk.render(), ["This is new, and long enough to tell."]);
    let expected = "# Thé<a id=\"tea\"></a>\n\nPrenez `pot`.\n\n⟦This is new, and long enough to tell.⟧\n\nVoir [ça](a.md).\n\n\
                    ```\nx\n```\n\n## Plus<a id=\"more\"></a>\n\n- Un\n\nTraduit par A.\n";
    assert_eq!(desk.page, expected);
}

#[test]
fn a_correction_of_a_repeated_block_moves_with_its_heading() {
    let mut desk = Desk::new("# Pot\n\nOpen.\n\n# Shop\n\nOpen.\n");
    desk.correct("Shop⟧\n\n⟦Open.⟧", "Shop⟧\n\nOuvert.");
    assert_eq!(desk.edit("Shop", "Pot").edit("Pot", "Shop").render(), NONE);
    assert_eq!(desk.page, "# ⟦Shop⟧\n\nOuvert.\n\n# ⟦Pot⟧\n\n⟦Open.⟧\n");
}

#[test]
fn front_matter_stays_whole_and_first_when_the_source_gains_or_loses_it() {
    for (added, with, without) in [
        (
            "> Traduit.\n\n",
            "---\ntitle: ⟦Tea⟧\n---\n\n> Traduit.\n\n",
            "> Traduit.\n\n",
        ),
        (
            "---\nlang: fr\n---\n\n",
            "---\nlang: fr\ntitle: ⟦Tea⟧\n---\n\n",
            "---\nlang: fr\n---\n\n",
        ),
    ] {
        let mut desk = Desk::new("Drink.\n");
        desk.correct("⟦", &format!("{added}⟦")).render();
        desk.edit("Drink", "---\ntitle: Tea\n---\n\nDrink").render();
        assert_eq!(desk.page, format!("{with}⟦Drink.⟧\n"));
        desk.edit("---\ntitle: Tea\n---\n\n", "").render();
        assert_eq!(desk.page, format!("{without}⟦Drink.⟧\n"));
    }
}
