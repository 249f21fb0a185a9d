//! What becomes of people's changes to a page's markup and order, and of edits that change no words.

use super::*;

const PAGE: &str =
    "# Tea\n\nBoil the water.\n\nDrink it hot.\n\nMilk is optional.\n\nSugar is bad for you.\n";
const NONE: [&str; 0] = [];

#[test]
fn a_persons_markup_stays_around_a_block_until_the_source_changes_its_own() {
    let mut desk = Desk::new(PAGE);
    desk.correct("# ⟦Tea⟧", "## Thé <a id=\"ancien\"></a>")
        .correct("⟦Drink it hot.⟧", "1. Servez\n2. Buvez chaud")
        .correct("⟦Milk is optional.⟧", "!!! note\n    ⟦Milk is optional.⟧")
        .correct("⟦Sugar", "> ⟦Sugar");
    let page = desk.page.replace("Thé ", "Thé<a id=\"tea\"></a> ");
    for _ in 0..2 {
        assert_eq!(desk.render(), NONE);
        assert_eq!(desk.page, page);
    }
    desk.edit("Tea", "Teas")
        .edit("Milk is ", "Stir.\n\nMilk is\nquite ")
        .render();
    let expected = "## ⟦Teas⟧ <a id=\"ancien\"></a>\n\n⟦Boil the water.⟧\n\n1. Servez\n2. Buvez chaud\n\n⟦Stir.⟧\n\n\
                    !!! note\n    ⟦Milk is\n    quite optional.⟧\n\n> ⟦Sugar is bad for you.⟧\n";
    assert_eq!([desk.page.as_str(), &desk.warnings], [expected, ""]);
    desk.edit("Sugar", "- Sugar").render();
    assert!(
        desk.page.ends_with("\n\n- ⟦Sugar is bad for you.⟧\n")
            && desk.warnings.contains("markup at a.md:12")
    );
}

#[test]
fn a_persons_column_stays_with_its_rows() {
    let mut desk = Desk::new("| Name | Time |\n|---|---|\n| Green | Short |\n| Black | Long |\n");
    desk.page = "| En | ⟦Name⟧ | ⟦Time⟧ | Z |\n|---|---|---|---|\n| g | ⟦Green⟧ | ⟦Short⟧ | 1 |\n| b | ⟦Black⟧ | ⟦Long⟧ | 2 |\n".into();
    let page = desk.page.clone();
    assert_eq!(desk.render(), NONE);
    assert_eq!(desk.page, page);
    desk.edit("|---|---|", "| ----- | ---- |")
        .edit("Name ", "Name  ")
        .edit("| Green | Short |\n", "")
        .render();
    let page = "| En | ⟦Name⟧  | ⟦Time⟧ | Z |\n|---|---|---|---|\n| b | ⟦Black⟧ | ⟦Long⟧ | 2 |\n";
    assert_eq!([desk.page.as_str(), &desk.warnings], [page, ""]);
    desk.edit("| Black", "| White | Brief |\n| Black").render();
    assert_eq!(desk.page, page.replace("| b", "| ⟦White⟧ | ⟦Brief⟧ |\n| b"));
    assert!(
        desk.warnings.contains("the row at fr.md:3"),
        "{}",
        desk.warnings
    );
}

#[test]
fn a_first_column_that_a_person_removed_stays_out() {
    let mut desk = Desk::new("Teas:\n\n| Name | Time |\n|---|---|\n| Green | Short |\n");
    desk.page = "⟦Teas:⟧\n\n| ⟦Time⟧ |\n|---|\n| ⟦Short⟧ |\n".into();
    desk.edit("Short", "Shorter").render();
    assert_eq!(desk.page, "⟦Teas:⟧\n\n| ⟦Time⟧ |\n|---|\n| ⟦Shorter⟧ |\n");
}

#[test]
fn a_list_keeps_a_persons_order_and_so_does_the_page() {
    let mut desk = Desk::new("Intro.\n\n1. Germany\n2. Spain\n   - Madrid\n3. England\n\nEnd.\n");
    desk.page =
        "⟦Intro.⟧\n\n1. ⟦England⟧\n2. ⟦Spain⟧\n   - ⟦Madrid⟧\n3. ⟦Germany⟧\n\n⟦End.⟧\n".into();
    let page = desk.page.clone();
    assert_eq!(desk.render(), NONE);
    assert_eq!(desk.page, page);
    desk.edit("Germany", "Germany too")
        .edit("Madrid\n", "Madrid\n   - Seville\n")
        .render();
    let page = page
        .replace("Germany", "Germany too")
        .replace("Madrid⟧\n", "Madrid⟧\n   - ⟦Seville⟧\n");
    assert_eq!([&desk.page, &desk.warnings], [&page, ""]);
    desk.correct("\n⟦End.⟧\n", "")
        .correct("⟦Intro", "⟦End.⟧\n\n⟦Intro");
    let page = desk.page.clone();
    assert_eq!(desk.render(), NONE);
    assert_eq!([&desk.page, &desk.warnings], [&page, ""]);
}

#[test]
fn a_rewritten_block_beside_a_deleted_one_stays_when_the_source_deletes_either() {
    for gone in ["\nSugar is bad for you.\n", "\nMilk is optional.\n"] {
        let mut desk = Desk::new(PAGE);
        desk.correct(
            "⟦Milk is optional.⟧\n\n⟦Sugar is bad for you.⟧",
            "Le lait est facultatif.",
        )
        .render();
        let page = desk.page.clone();
        assert_eq!(desk.edit(gone, "").render(), NONE);
        assert!(
            desk.page == page && desk.warnings.contains("stands for a.md:7"),
            "{}",
            desk.page
        );
        assert_eq!(desk.render_with(true, &mark).len(), 3);
        assert_eq!(desk.page, page);
    }
}

#[test]
fn a_field_that_both_sides_add_is_written_once() {
    for (marks, title, theirs, ours) in [
        ("---", "title: Tea", "slug: /the", "slug: /tea"),
        ("---", "title: Tea", "tags:\n- thé", "tags:\n- tea\n- hot"),
        ("+++", "title = \"Tea\"", "slug = \"the\"", "slug = \"tea\""),
    ] {
        let mut desk = Desk::new(&format!("{marks}\n{title}\n{marks}\n\nText.\n"));
        let end = format!("\n{marks}\n");
        desk.correct(&end, &format!("\n{theirs}{end}"))
            .edit(&end, &format!("\n{ours}{end}"));
        let page = desk.page.clone();
        for _ in 0..2 {
            desk.render();
            assert_eq!(desk.page, page);
        }
    }
}

#[test]
fn only_what_a_person_wrote_is_adopted_for_a_changed_block() {
    let mut desk = Desk::new(PAGE);
    desk.correct("hot.⟧", "hot.⟧\n\nUne note.").render();
    desk.edit("Drink", "Never drink")
        .edit("bad", "good")
        .correct("⟦Sugar is bad for you.⟧", "Sucrez.");
    desk.memory
        .accept(&Page::cut(&desk.source, ""), &Page::cut(&desk.page, ""));
    assert_eq!(desk.render(), ["Never drink it hot."]);
}

#[test]
fn a_note_is_never_guessed_to_be_the_result_of_a_new_block() {
    let mut desk = Desk::new(PAGE);
    desk.correct("optional.⟧", "optional.⟧\n\nUne note.")
        .edit("optional.", "optional.\n\nNever give honey.");
    assert_eq!(desk.render(), ["Never give honey."]);
    assert!(
        desk.page.contains("Une note.") && desk.warnings.contains("added text beside"),
        "{}",
        desk.warnings
    );
}

#[test]
fn the_style_of_emphasis_and_a_rewrap_of_chinese_ask_for_nothing() {
    let mut desk =
        Desk::new("Drink it *very* __hot__.\n\n先把水烧开然后倒茶。\n\nCall `_a_` or b_c_d.\n");
    assert_eq!(
        desk.edit("*very* __hot__", "_very_ **hot**")
            .edit("烧开", "烧开\n")
            .render(),
        NONE
    );
    assert_eq!(
        desk.edit("_very_", "very")
            .edit("_a_", "*a*")
            .render()
            .len(),
        2
    );
    assert_eq!(desk.edit("b_c_d", "b*c*d").render().len(), 1);
}

#[test]
fn a_closing_shortcode_may_have_a_space() {
    let code = "{{< highlight go >}}\nx\n{{< / highlight >}}\n";
    assert_eq!(
        Desk::new(&format!("{code}\nTea.\n\n{code}")).page,
        format!("{code}\n⟦Tea.⟧\n\n{code}")
    );
}

#[test]
fn an_answer_in_mdx_opens_no_tag_or_expression() {
    let plan = Plan::new(
        Page::cut("Under five", "a.mdx"),
        Page::cut("", ""),
        &Memory::default(),
        Spares::default(),
        false,
    );
    for (answer, is_valid) in [
        ("En <5", false),
        ("En {5", false),
        ("En < 5", true),
        ("En \\<5", true),
    ] {
        assert_eq!(
            plan.check(&plan.asks[0], answer).is_ok(),
            is_valid,
            "{answer}"
        );
    }
}

#[test]
fn every_address_of_an_image_is_repaired() {
    let source = "<img src=a.png alt=x>\n\n<img id=\"src=c.png\" srcset=\"a.png 1x, b.png 2x\">\n";
    let mut desk = Desk::moved(source, Anchoring::default());
    desk.render();
    assert_eq!(
        desk.page,
        source
            .replace("a.png", "../a.png")
            .replace("b.png", "../b.png")
    );
}
