//! Words that readers see in markup.

use super::dialects::unmarked;
use super::*;
use crate::pure::blocks::page::Kind;

const YAML: &str = r#"---
title: ⟦Tea⟧
sidebar_label: ⟦Brewing⟧ # short
slug: tea
sidebar: { label: "⟦Pots⟧", order: 2 }
head:
  - title: Not this
banner:
  content: |
    ⟦New <a href="/a">pots</a>
    are here⟧
hero:
  tagline: '⟦It''s for all⟧'
  actions:
  - text: ⟦Start⟧
    icon: pot
features:
- title: ⟦Hot⟧
  details: ⟦Very hot⟧
excerpt: false
---

<LinkCard href="/a" title="⟦Say &quot;tea&quot;⟧" description='⟦Green⟧' :label="name" />

<TabItem label="⟦Pot⟧">⟦Warm it.⟧</TabItem>

⟦Press <img alt="⟦the lid⟧" src="a.png"> twice.⟧

| ⟦Kind⟧ | <img alt="⟦Cup⟧"> |
|---|---|
| ⟦Green <abbr title="⟦Tea⟧">T</abbr>⟧ | 2 |

> [!TIP] ⟦Gently⟧

::: details ⟦More⟧ {open}
:::

{{< details "⟦Open⟧" open >}} {{< icon name="pot" >}} {{< def id="a" name="⟦Green tea⟧" >}}

{items.map((it) => <Pot title="Not this" />)}

<!-- <img alt="Not this"> -->

<script>const a = <b title="Not this" /></script>
"#;

const TOML: &str = r#"+++
linkTitle = "⟦Tea⟧"
tags = [
  "a",
]
[params]
subtitle = "⟦Hot⟧" # a comment
cards = [{ title = "⟦Pot⟧", id = "pot" }]
+++
"#;

#[test]
fn each_label_is_a_block() {
    for page in [YAML, TOML] {
        for page in [page.to_owned(), page.replace('\n', "\r\n")] {
            let mut desk = Desk::new(&unmarked(&page));
            assert_eq!(desk.page, page);
            assert_eq!(desk.render(), [""; 0]);
            assert_eq!(desk.page, page);
            assert!(desk.memory.pieces.iter().all(|it| it.edit.is_none()));
        }
    }
}

#[test]
fn a_title_that_the_generator_supplies_is_written_out() {
    let source = "!!! note inline\n\n/// tip\n///\n\n::: warning\n:::\n\n!!! note \"\"\n";
    let mut desk = Desk::new(source);
    assert_eq!(desk.page, source);
    desk.labels = vec!["!!!".to_owned(), "///".to_owned()];
    assert_eq!(desk.render(), ["Note", "Tip"]);
    let page =
        "!!! note inline \"⟦Note⟧\"\n\n/// tip | ⟦Tip⟧\n///\n\n::: warning\n:::\n\n!!! note \"\"\n";
    assert_eq!(desk.page, page);
    desk.labels.push(":::".to_owned());
    assert_eq!(desk.render(), ["Warning"]);
    assert_eq!(desk.page, page.replace("warning", "warning ⟦Warning⟧"));
    assert_eq!(desk.render(), [""; 0]);
}

#[test]
fn a_label_is_corrected_moved_and_removed_with_its_markup() {
    let mut desk = Desk::new(
        "!!! note\n    One.\n\n<Card title=\"Pot\" text=\"Hot\" id=\"a\" />\n\nTwo.\n\n!!! note\n    Three.\n",
    );
    desk.labels = vec!["!!!".to_owned()];
    desk.render();
    desk.correct("⟦Note⟧", "NB").correct("⟦Pot⟧", "Théière");
    assert_eq!(desk.edit("id=\"a\"", "id=\"b\"").render(), [""; 0]);
    assert_eq!(desk.edit("Hot", "Very hot").render(), ["Very hot"]);
    let card = "<Card title=\"Théière\" text=\"⟦Very hot⟧\" id=\"b\" />\n\n";
    let page = format!(
        "!!! note \"NB\"\n    ⟦One.⟧\n\n{card}⟦Two.⟧\n\n!!! note \"⟦Note⟧\"\n    ⟦Three.⟧\n"
    );
    assert_eq!(desk.page, page);

    desk.correct(card, "")
        .correct("⟦Two.⟧\n\n", &format!("⟦Two.⟧\n\n{card}À moi.\n\n"));
    let moved = desk.page.clone();
    assert_eq!(desk.render(), [""; 0]);
    assert_eq!(desk.page, moved);
    desk.correct(card, "");
    for _ in 0..2 {
        assert_eq!(desk.render(), [""; 0]);
        assert_eq!(desk.page, moved.replace(card, ""));
    }
    assert_eq!(desk.warnings, "");
}

#[test]
fn a_page_from_before_labels_keeps_what_people_did_to_them() {
    let source = "=== \"Tea\"\n    Tea\n\n:::tip[Warm it]\n:::\n\n<img alt=\"A pot\">\n";
    let cut = |text: &str| markdown::cut(text, page::Format::Markdown);
    let mut desk = Desk {
        source: source.to_owned(),
        ..Desk::default()
    };
    let plan = Plan::new(cut(source), cut(""), &desk.memory, Spares::default(), false);
    desk.carry_out(plan, &|ask| ask.text.clone());
    desk.memory.pieces.retain(|entry| entry.kind != Kind::Label);
    desk.correct("Warm it", "Chauffez")
        .correct("\n<img alt=\"A pot\">\n", "");
    desk.render();
    assert_eq!(desk.render(), [""; 0]);
    assert_eq!(desk.page, "=== \"Tea\"\n    Tea\n\n:::tip[Chauffez]\n:::\n");
}

#[test]
fn any_answer_is_refused_or_stays_in_its_place() {
    let forms = [
        "<A title=\"@\" id=\"x\" />",
        "<A title='@' />",
        "<A items={[{label: '@', value: 'x'}]} />",
        "{{< card title=\"@\" id=\"x\" >}}",
        "| <img alt=\"@\"> | 1 |\n|-|-|",
        "!!! note \"@\"",
        ":::tip[@]\n:::",
        "---\nsidebar:\n  label: @\n  order: 1\n---",
        "---\nsidebar: { label: @, order: 1 }\n---",
        "+++\nlinkTitle = '@'\n+++",
    ];
    let scraps = [
        "\"", "'", "\\", "\n", "[", "]", "{", "}", "<", ">", "|", ": ", ", ", " #", "é", " ",
    ];
    let words = |text: &str| text.replace(|c: char| !c.is_alphabetic(), "");
    let mut rng = fastrand::Rng::with_seed(1);
    for form in forms {
        let source = form.replace('@', "Tea") + "\n\n1\n";
        let desk = Desk {
            source,
            ..Desk::default()
        };
        let plan = desk.plan(false);
        for _ in 0..100 {
            let mut answer = "Thé".to_owned();
            (0..3).for_each(|_| answer += scraps[rng.usize(..scraps.len())]);
            let Ok(checked) = plan.check(&plan.asks[0], &answer) else {
                continue;
            };
            let answers = [(plan.asks[0].key, checked)].into_iter().collect();
            let text = plan.splice(&answers, &desk.repairs, "a.md").text;
            let page = Page::cut(&text, "a.md");
            let kinds = |page: &Page| Vec::from_iter(page.pieces.iter().map(|it| it.kind));
            assert_eq!(kinds(&page), kinds(&plan.source), "{text}");
            let label = page
                .pieces
                .iter()
                .find(|it| it.kind == Kind::Label)
                .unwrap();
            assert_eq!(words(&label.text), words(&answer), "{text}");
        }
    }
}
