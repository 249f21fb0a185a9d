//! Emphasis, hard breaks, addresses, localized links, line ends and link definitions.

use super::*;

fn checked(desk: &Desk, answer: &str) -> String {
    let plan = desk.plan(false);
    plan.check(&plan.asks[0], answer)
        .unwrap_or_else(|why| format!("refused: {why}"))
}

fn fresh(source: &str) -> Desk {
    Desk {
        source: source.to_owned(),
        ..Desk::default()
    }
}

#[test]
fn code_mends_what_it_can() {
    for (text, answer, mended) in [
        (
            "Read **[it](b.md)** now",
            "まず**[手引き](b.md)**を読む",
            "まず **[手引き](b.md)** を読む",
        ),
        (
            "Under 5 ms in `a<b`",
            "<5 ms dans `a<b` {",
            "&lt;5 ms dans `a<b` \\{",
        ),
        ("**Note:** hot", "**注意：**很烫", "**注意：** 很烫"),
        (
            "**a** and **b**",
            "**「甲」**と**「乙」**",
            "**「甲」** と **「乙」**",
        ),
        (
            "It is **hot** now",
            "とても**熱い**です",
            "とても**熱い**です",
        ),
        ("It is _hot_ now", "とても_熱い_です", "とても*熱い*です"),
        ("**Note:** a_b_c", "** Note : ** a_b_c", "**Note :** a_b_c"),
        ("*Do* 2 * 3", "*Faites* 2 * 3", "*Faites* 2 * 3"),
        (
            "One  \ntwo\\\nthree",
            "Un\ndeux\ntrois",
            "Un  \ndeux\\\ntrois",
        ),
        ("One\nmore  \ntwo", "Un de plus\ndeux", "Un de plus  \ndeux"),
        (
            "See https://a.example/b.",
            "https://a.example/bを参照。",
            "https://a.example/b を参照。",
        ),
        (
            "See <https://a.example/b>.",
            "<https://a.example/b>を参照。",
            "<https://a.example/b>を参照。",
        ),
        (
            "See https://a.example/茶 now",
            "见 https://a.example/茶 吧",
            "见 https://a.example/茶 吧",
        ),
        ("See [it](b.md)", "见[此](b.md）", "见[此](b.md)"),
    ] {
        assert_eq!(checked(&fresh(text), answer), mended);
    }
}

#[test]
fn lost_or_broken_marks_are_refused() {
    for (text, answer, why) in [
        ("It is **hot**", "C'est chaud", "emphasis"),
        ("It is **hot**", "C'est **chaud", "would see"),
        ("One  \ntwo", "Un deux", "hard line break"),
    ] {
        let refusal = checked(&fresh(text), answer);
        assert!(
            refusal.starts_with("refused") && refusal.contains(why),
            "{refusal}"
        );
    }
}

#[test]
fn an_answer_may_keep_a_persons_links_while_the_sources_stand() {
    let mut desk = Desk::new("Read [one](/en/a) and **[two](/b)** first.");
    desk.correct("/en/a)", "/fr/a) [aussi](/c)")
        .correct("**[two](/b)**", "[two](/b)");
    desk.edit("first", "later");
    for (answer, is_allowed) in [
        ("Lisez [un](/fr/a) [aussi](/c) et [deux](/b).", true),
        ("Lisez [un](/fr/a) et [deux](/b).", true),
        ("Lisez un et [deux](/b).", false),
        ("Lisez [un](/fr/a) et [deux](/c).", false),
        ("Lisez [un](/de/a) et [deux](/b).", false),
    ] {
        assert_eq!(
            !checked(&desk, answer).starts_with("refused"),
            is_allowed,
            "{answer}"
        );
    }
    desk.edit("/en/a", "/en/z");
    assert!(
        checked(&desk, "Lisez [un](/fr/a) et [deux](/b).").contains("lacks the link target /en/z")
    );
}

#[test]
fn an_answer_may_keep_a_persons_code_spans_but_must_have_the_sources_new_ones() {
    let mut desk = Desk::new("Name it `my-pot` with `v1`, %s.");
    desk.correct("`my-pot`", "`ma-théière`")
        .correct(", %s", "")
        .edit("v1", "v2");
    assert!(!checked(&desk, "Nommez-la `ma-théière` avec `v2`, %s.").starts_with("refused"));
    assert!(
        checked(&desk, "Nommez-la `ma-théière` avec `v1`, %s.")
            .contains("lacks the code span `v2`")
    );
    assert!(checked(&desk, "Nommez-la `ma-théière` avec `v2`.").contains("lacks the placeholder"));
}

#[test]
fn a_bare_return_ends_a_line() {
    let source = "---\ntitle: Tea\n---\n# Tea\n\nBoil the\nwater.\n\n```\nx\n```\n\n| A | B |\n|---|---|\n| C | D |\n";
    let mut desks = [Desk::new(source), Desk::new(&source.replace('\n', "\r"))];
    for desk in &mut desks {
        let end = desk.source[3..4].to_owned();
        desk.correct("water.⟧", &format!("water.⟧{end}{end}Une note."))
            .edit("Boil", "Heat");
        assert_eq!(desk.plan(false).asks[0].line, 6);
        assert_eq!(desk.render(), ["Heat the\nwater."]);
    }
    assert_eq!(desks[1].page, desks[0].page.replace('\n', "\r"));
}

#[test]
fn a_link_definition_is_not_sent_however_it_wraps() {
    for definition in [
        "[a\\]b]: /one",
        "[c]: /two '\nA long\ntitle\n'",
        "[d\n  e]: /three",
        "> [f]:\n> /four\n> \"A long\n> title\"",
        "[g]:\t/five\t\"A title\"\n[h\ni]: /six",
    ] {
        assert_eq!(
            fresh(&format!("{definition}\nTea.\n")).render(),
            ["Tea."],
            "{definition}"
        );
    }
    assert_eq!(fresh("[Note]: this is text\n").render().len(), 1);
}
