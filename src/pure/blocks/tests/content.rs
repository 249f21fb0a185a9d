//! The checks of content, the glossary, and the doubts that a page keeps.

use super::*;

const LONG: &str = "Warm the pot with a little hot water, and pour that away first.";
const FRENCH: &str = "Chauffez la théière avec un peu d'eau chaude, et videz-la d'abord.";
const CHINESE: &str = "先用少许热水温壶，然后把水倒掉，再放入茶叶，等上三分钟就可以喝了。";

fn brief(code: &str, glossary: &str) -> Brief {
    Brief {
        language: (!code.is_empty()).then(|| Norms::of(code)),
        glossary: Glossary::read(glossary).unwrap(),
        ..Brief::default()
    }
}

fn why(brief: &Brief, text: &str, result: &str) -> String {
    brief
        .suspect(text, result)
        .map(|why| why.to_string())
        .unwrap_or_default()
}

#[test]
fn an_echo_is_known_by_its_triples_or_by_its_script() {
    let touched = LONG.replace("first", "d'abord");
    let code = "Run `a b c d e f g h i j` or [see](https://a.example/b/c/d/e/f/g/h).";
    for (language, text, result, is_echo) in [
        ("fr", LONG, LONG, true),
        ("fr", LONG, &touched, true),
        ("fr", LONG, FRENCH, false),
        ("ru", LONG, FRENCH, true),
        ("sr", LONG, FRENCH, false),
        ("ru-Latn", LONG, FRENCH, false),
        (
            "fr",
            "Install git-prose on Linux",
            "Install git-prose on Linux",
            false,
        ),
        ("fr", code, code, false),
        ("en-GB", LONG, LONG, false),
        ("en", FRENCH, FRENCH, true),
        (
            "zh-TW",
            CHINESE,
            "先用少許熱水溫壺，然後把水倒掉，再放入茶葉，等上三分鐘就可以喝了。",
            false,
        ),
        ("zh-TW", CHINESE, CHINESE, true),
        ("", LONG, LONG, false),
    ] {
        let suspicion = brief(language, "").suspect(text, result);
        assert_eq!(
            suspicion,
            is_echo.then_some(Suspicion::Echo),
            "{language}: {result}"
        );
    }
}

#[test]
fn a_number_may_be_written_in_any_way_but_not_changed() {
    for (text, result, fault) in [
        ("45 days", "90 jours", "it lacks the number 45"),
        ("45 days", "450 jours", "it lacks the number 45"),
        ("100 keys", "1 000 clés", "it lacks the number 100"),
        ("1,000", "1 000 000", "it lacks the number 1000"),
        ("2,500", "2.500.000", "it adds the number 2500000"),
        ("1.5 GB", "15 Go", "it lacks the number 1.5"),
        ("Python 3.10", "Python 3.11", "it lacks the number 3.10"),
        ("Python 3.10", "Python 3.1", "it lacks the number 3.10"),
        ("Some days", "30 jours", "it adds the number 30"),
        ("Use i18n", "Utilisez i11n", "it lacks the number 18"),
        ("Use i18n", "Utilisez la traduction", ""),
        ("3 days", "trois jours", ""),
        ("1,234,567.5", "1\u{202f}234\u{202f}567,5", ""),
        ("10,000", "10.000", ""),
        ("10000", "10'000", ""),
        ("100,000", "1,00,000", ""),
        ("10,000", "1万", ""),
        ("45 days", "۴۵ روز", ""),
        ("45 days", "４５日", ""),
        ("200 and 404", "200 404", ""),
        ("October 15, 2025", "2025年10月15日", ""),
        ("2025-03-15", "15.03.2025", ""),
        ("ten days", "10 jours", ""),
        ("at 3:30 pm", "à 15 h 30", ""),
        ("`x = 45` [a](b45)", "`x = 45` [a](b46)", ""),
    ] {
        assert_eq!(
            why(&brief("fr", ""), text, result),
            fault,
            "{text} as {result}"
        );
    }
}

#[test]
fn a_length_is_judged_by_its_language() {
    let french = brief("fr", "");
    assert_eq!(
        french.suspect(LONG, "Chauffez la théière."),
        Some(Suspicion::Short)
    );
    assert_eq!(
        french.suspect(LONG, &FRENCH.repeat(3)),
        Some(Suspicion::Long)
    );
    assert_eq!(french.suspect("Warm it.", FRENCH), None);
    assert_eq!(
        brief("zh", "").suspect(LONG, "先用少许热水温壶，然后把水倒掉。"),
        None
    );
}

#[test]
fn a_page_is_untranslated_if_most_of_its_new_blocks_are_echoes() {
    // A block that starts with `+` is translated, and any other comes back as it is.
    let other = "Wait until it is cool enough for you to drink it.";
    for (blocks, is_new, is_untranslated) in [
        (&[LONG, other, "+Tea"][..], false, true),
        (&[LONG, other, "Earl Grey", "Assam", "Sencha"], false, true),
        (&["Earl Grey", LONG], true, true),
        (&["Earl Grey", LONG], false, false),
        (
            &[LONG, other, "+Boil all the water.", "+Stir it well."],
            true,
            false,
        ),
        (&[LONG], true, false),
        (
            &["Earl Grey", "Material for MkDocs", "Acme Inc."],
            true,
            false,
        ),
        (
            &[
                "+Tea",
                "Boil the water.",
                "Wait three minutes.",
                "Drink it hot.",
            ],
            false,
            true,
        ),
        (&["The shop", "We are closed on Sunday."], true, true),
        (
            &["+Tea", "Wait three minutes.", "Drink it hot."],
            true,
            true,
        ),
        (&["Hello, world!", "Lorem ipsum."], false, false),
    ] {
        let mut desk = Desk::new(if is_new { "" } else { "Old.\n\n" });
        desk.source += &blocks.join("\n\n");
        let mut plan = desk.plan(false);
        plan.heed(brief("fr", ""));
        let answer = |ask: &Ask| (ask.key, ask.text.replace('+', "Le "));
        let answers = plan.asks.iter().map(answer).collect();
        assert_eq!(
            plan.is_untranslated(&answers),
            is_untranslated,
            "{blocks:?}"
        );
    }
}

#[test]
fn a_glossary_reads_the_same_however_it_was_saved() {
    let read = |text: &str| {
        let glossary = Glossary::read(text).unwrap();
        Vec::from_iter(
            glossary
                .terms()
                .iter()
                .map(|it| format!("{}={}", it.name(), it.result)),
        )
    };
    for text in [
        "cup = tasse\nC#\nstd::io",
        "\u{feff}# Terms\r\nTerm\tTranslation\r\n\r\nCUP\ttasse\r\n\t\r\nC#\t\r\nstd::io\r\n",
        "Cup: tasse # not bol\r,,\r=\rC# = C#\rstd::io\rcup=Tasse",
        "- \"cup\" -> \"tasse\"\n- `C#`\n- std::io",
    ] {
        assert_eq!(
            read(text),
            ["cup=tasse", "c#=C#", "std::io=std::io"],
            "{text:?}"
        );
    }
    for (row, fault) in [
        ("pot,théière", "`,` does not part"),
        ("pot =", "no translation"),
        ("= théière", "no term"),
        ("pot\tthéière\tnoun", "more than"),
        ("Cup = bol", "line 1 gives"),
    ] {
        let error = Glossary::read(&format!("cup = tasse\r\n\r\n{row}"))
            .err()
            .unwrap();
        assert!(
            error.line == 3 && error.to_string().contains(fault),
            "{row}: {error}"
        );
    }
}

#[test]
fn a_term_is_held_and_used_in_any_of_its_forms() {
    let terms = "cup = чашка\nbook = Buch\nquery = reque\u{302}te\npull request = demande de tirage\nrequest = appel\n\
        Go\nC++\nsave = 保存する\n水壶 = kettle";
    let brief = brief("", terms);
    for (text, result, lacking) in [
        ("Two Cups", "Пять чашек", ""),
        ("Two cups", "Две кружки", "чашка"),
        ("A cupboard and a `cup`", "Шкаф и `cup`", ""),
        ("Books", "Handbücher", ""),
        ("Queries", "Questions", "reque\u{302}te"),
        ("Queries", "Requêtes", ""),
        ("Pull\n*requests*", "Demandes du tirage", ""),
        ("Use Go", "Utilisez Aller", "Go"),
        ("Now go", "Allez", ""),
        ("Plan C", "Projet trois", ""),
        ("Saving", "保存します", ""),
        ("把水壶装满", "Fill the pot", "kettle"),
    ] {
        let why = why(&brief, text, result);
        assert_eq!(why.split('"').nth(1).unwrap_or_default(), lacking, "{text}");
    }
}

impl Desk {
    fn render_under(&mut self, brief: Brief, answer: &dyn Fn(&str) -> String) -> Vec<String> {
        let mut plan = self.plan(false);
        plan.heed(brief);
        let asks = self.carry_out(plan, &|ask| answer(&ask.text));
        Vec::from_iter(asks.into_iter().map(|ask| ask.text))
    }

    fn doubted_lines(&self) -> Vec<usize> {
        Vec::from_iter(
            self.memory
                .doubts(&self.page, "a.md")
                .iter()
                .map(|it| it.line),
        )
    }
}

/// Seeded. A failure names its seed.
#[test]
fn only_a_new_or_changed_term_asks_and_only_for_a_models_blocks_that_hold_it() {
    const TERMS: [&str; 4] = ["cup", "pot", "leaf", "milk"];
    for seed in 0..60 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let block = |n| {
            format!(
                "Block {n} has {} and {}.",
                TERMS[rng.usize(..4)],
                TERMS[rng.usize(..4)]
            )
        };
        let blocks = Vec::from_iter((0..6).map(block));
        let mut desk = Desk::new(&blocks.join("\n\n"));
        desk.correct("⟦Block 0", "⟦Le bloc 0");
        let mut results = [None; 4];
        for round in 0..6 {
            let term = rng.usize(..4);
            results[term] = rng.bool().then_some(round);
            let line =
                |(term, result): (&&str, Option<i32>)| Some(format!("{term} = mot{}\n", result?));
            let glossary: String = TERMS.iter().zip(results).filter_map(line).collect();
            let mut expected = blocks[1..].to_vec();
            expected.retain(|block| results[term].is_some() && block.contains(TERMS[term]));
            assert_eq!(
                desk.render_under(brief("", &glossary), &mark),
                expected,
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_doubt_follows_its_block_until_a_person_edits_that() {
    let mut desk = Desk {
        source: "Tea.\n\nWait 45 days.\n".to_owned(),
        ..Desk::default()
    };
    let slip = |text: &str| mark(&text.replace("45", "90"));
    desk.render_under(brief("fr", ""), &slip);
    assert_eq!(desk.doubted_lines(), [3]);
    desk.edit("Tea.", "Tea.\n\nMilk.")
        .render_under(brief("fr", ""), &slip);
    desk.correct("⟦Tea.⟧", "Thé.");
    assert_eq!(desk.doubted_lines(), [5]);
    let mut adopted = desk.fork();
    adopted.memory.settle(&Glossary::default());
    assert!(adopted.doubted_lines().is_empty());
    desk.correct("90", "quarante-cinq");
    assert!(desk.doubted_lines().is_empty());
    desk.render_under(brief("fr", ""), &slip);
    assert!(desk.doubted_lines().is_empty());
}

#[test]
fn a_change_has_its_source_and_both_results() {
    let mut desk = Desk::new(
        "Boil the water.\n\nWait three minutes.\n\nStir it.\n\n```\na\n```\n\nDrink it hot.\n",
    );
    let before = desk.fork();
    desk.edit("three", "four")
        .edit("Stir it.\n\n", "")
        .edit("\na\n", "\nb\n")
        .edit("hot", "cold");
    desk.render_with(false, &|text| mark(&text.replace("cold", "hot")));
    let changes = desk
        .memory
        .changes(&before.memory, [&before.page, &desk.page], "a.md");
    let shown = |it: Change| {
        [it.source, it.old, it.new]
            .map(Option::unwrap_or_default)
            .join("|")
    };
    let expected = [
        "Wait four minutes.|⟦Wait three minutes.⟧|⟦Wait four minutes.⟧",
        "|```\na\n```|```\nb\n```",
        "|⟦Stir it.⟧|",
        "Drink it cold.|⟦Drink it hot.⟧|⟦Drink it hot.⟧",
    ];
    assert_eq!(Vec::from_iter(changes.into_iter().map(shown)), expected);
}
