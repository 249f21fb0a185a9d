//! Each page is written as the marking render leaves it, so it shows what is a block.

use super::*;

const MARKDOWN: &str = r#"# ⟦Tea⟧ { #tea }

⟦Setext⟧
======

## ⟦Closed⟧ ##

⟦Boil it,
in 1999. Then
2. is no list.⟧

- ⟦One⟧
  - [x] ⟦Nested
    and wrapped⟧

    ⟦Its second paragraph.⟧

        indented code
-
1. ⟦First⟧
   ```sh
   # no heading
   ```
2) ⟦Second⟧

> [!NOTE]
> ⟦Quoted
> twice.⟧
>
> - ⟦In a quote⟧
> > ⟦Deeper⟧

    code

| ⟦Name⟧ | ⟦Use⟧ |
|:--|--:|
| `a|b` | ⟦Either \| or⟧ |
| | 12 |

⟦Bare⟧ | ⟦Table⟧
--|--

***

[label]: https://example.org "A title"
[^1]: ⟦A note
    that goes on.⟧

    ⟦And on.⟧

<!-- a comment

with a gap -->
<details>
<summary>⟦Open <b>this</b>⟧</summary>

⟦Inside.⟧

</details>

<pre>
Not text.

Nor this.
</pre>

![](a.png)

https://example.org

$$
x = y
$$

~~~~
~~~
text
~~~~
"#;

const MKDOCS: &str = r#"!!! note "⟦A title⟧"
    ⟦Indented text
    on two lines.⟧

    ```py
    x = 1
    ```

    ???+ tip "⟦Tip⟧"

        ⟦Nested.⟧

            code

=== "⟦Tab⟧"

    - ⟦Item⟧

/// details | ⟦More⟧
    type: warning

⟦Inside.⟧
///

{* ../a.py hl[1] *}

{!../a.py!}

--8<-- "a.md"

--8<--
one.md
--8<--

::: tea.Pot
    options:
      members: all

*[HTML]: ⟦Hyper Text⟧

⟦Term⟧
:   ⟦Definition⟧

⟦Styled⟧
{: .wide }

[TOC]

{% if tea %}
⟦Maybe.⟧
{% endif %}

<div class="grid" markdown>

    ⟦Indented in a tag.⟧

</div>
"#;

const VITEPRESS: &str = r#"---
title: ⟦Tea⟧ # a comment
description: "⟦Say \"hot\"⟧"
head:
  - title: Not this
---

<script setup>
import A from './A.vue'

const text = 1
</script>

## ⟦Brewing <Badge type="tip" text="⟦new⟧" />⟧ {#brew}

::: warning ⟦Careful⟧
⟦Hot.⟧
:::

:::: code-group
```js [a.js]
a()
```
::::

<<< @/snippets/a.js{2}

<!--@include: ./part.md-->

[[toc]]

<Card
  title="⟦a > b⟧"
  :items="[1, 2]"
/>

⟦It is {{ 1 + 1 }}.⟧
"#;

const DOCUSAURUS: &str = r#"---
title: '⟦It''s tea⟧'
description: >-
  ⟦Folded over
  two lines.⟧
---

import Tabs from '@theme/Tabs';
import {
  A,
} from './a';

export const Hot = ({children}) => {
  const a = 1;

  return <b>{children}</b>;
};

# ⟦Tea⟧ {/* #tea */}

:::tip[⟦Title⟧]

⟦A tip.⟧

:::

<Tabs
  values={[
    {label: '⟦A > B⟧', value: 'a'},
  ]}>
  <TabItem value="a">
    ⟦Indented text.⟧

    ```js
    a()
    ```

  </TabItem>
  <TabItem value="b">⟦On one line.⟧</TabItem>
</Tabs>

{/* a comment */}

{items.map((item) => (
  <Item key={item} />
))}

⟦<Hot>Tea</Hot> is <Hot>hot</Hot>⟧

⟦import duties are high.⟧

    code
"#;

const MDBOOK: &str = r#"# ⟦Summary⟧

- ⟦[One](one.md)⟧

{{#include ../a.rs:2:10}}
{{#title A title}}

<Listing number="1-1" caption="⟦A `main` that is <wrapped>⟧">

```rust,ignore
{{#rustdoc_include ../a.rs}}
```

</Listing>

<a id="old"></a>

\\[
x
\\]
"#;

const HUGO: &str = r#"+++
title = "⟦Tea⟧"
weight = 2
[params]
name = "Not this"
+++

{{< note >}}
⟦A note.⟧
{{< /note >}}

{{% alert title="⟦Hot⟧" %}}⟦On one line.⟧{{% /alert %}}

{{< tabs >}}
    {{% tab name="⟦A⟧" %}}
    ⟦Indented.⟧
    {{% /tab %}}
{{< /tabs >}}

{{< tabpane >}}
{{< tab "⟦Go⟧" >}}
package main
{{< /tab >}}
{{< /tabpane >}}

{{< highlight go >}}
func main() {}

var text
{{< /highlight >}}

{{< figure src="a.png"
    caption="⟦Tea⟧" >}}

## {{% heading "whatsnext" %}}

⟦See [this]({{< ref "a.md" >}}) and {{< term id="pot" >}}.⟧

<!--more-->

    code
"#;

const MYST: &str = r#"(tea)=
# ⟦Tea⟧

% A comment.

````{admonition} ⟦A title⟧
:class: tip

⟦See {ref}`tea`.⟧

```
code
```
````

```{figure} a.png
---
width: 10px
---
⟦A caption.⟧
```

```{toctree}
intro
```

:::{note}
:class: dropdown
⟦A note.⟧
:::

:::{code-block} python
brew(tea)
:::

⟦The end.⟧
"#;

/// GitBook, Jekyll, and rarer forms of the others.
const OTHERS: &str = r#"{% hint style="info" %}
⟦A hint.⟧
{% endhint %}

{% highlight ruby %}
def brew
end
{% endhighlight %}

&#x20;&copy;

⟦R&D⟧

<Card title="⟦Tea⟧"

  icon="pot" />

\\[ x = y \\]
"#;

pub(super) const PAGES: [&str; 6] = [MARKDOWN, MKDOCS, VITEPRESS, DOCUSAURUS, MDBOOK, HUGO];

pub(super) fn unmarked(page: &str) -> String {
    page.replace(['⟦', '⟧'], "")
}

#[test]
fn text_is_sent_and_all_else_is_copied() {
    for page in PAGES.into_iter().chain([MYST, OTHERS]) {
        for page in [
            page.to_owned(),
            format!("\u{feff}{}", page.replace('\n', "\r\n")),
            page.trim_end().to_owned(),
        ] {
            let mut desk = Desk::new(&unmarked(&page));
            assert_eq!(desk.page, page);
            assert_eq!(desk.render(), [""; 0]);
            assert_eq!(desk.page, page);
        }
    }
}

#[test]
fn mdx_has_no_indented_code() {
    assert_eq!(
        ["a.md", "a.MDX"].map(|path| Page::cut("    Text.\n", path).blocks()),
        [0, 1]
    );
}

#[test]
fn a_title_is_quoted_where_it_must_be() {
    let mut desk = Desk {
        source: "---\ntitle: Tea\n---\n".to_owned(),
        ..Desk::default()
    };
    desk.render_with(false, &|_| "Thé : l'art".to_owned());
    assert_eq!(desk.page, "---\ntitle: \"Thé : l'art\"\n---\n");
    assert_eq!(desk.edit("Tea\n", "Tea\ndraft: true\n").render(), [""; 0]);
    assert_eq!(desk.page, "---\ntitle: \"Thé : l'art\"\ndraft: true\n---\n");
}

#[test]
fn an_answer_keeps_what_is_not_words_and_stays_one_block() {
    let check = |source: &str, answer: &str| {
        let plan = Desk {
            source: source.to_owned(),
            ..Desk::default()
        }
        .plan(false);
        let refusal = plan.check(&plan.asks[0], answer).err();
        refusal.map(|it| it.to_string()).unwrap_or_default()
    };
    for (source, answer, fault) in [
        ("Use `a` or `b`.", "`b` ou `a`.", ""),
        (
            "Use `a`.",
            "Prenez `à`.",
            "it lacks the code span `a`, it adds the code span `à`",
        ),
        (
            "See [it](a.md \"Title\").",
            "Voir [ça](a.md \"Titre\").",
            "",
        ),
        (
            "See [it](a.md).",
            "Voir ça.",
            "it lacks the link target a.md",
        ),
        ("See [it][x].", "Voir [ça][y].", "it lacks the link label x"),
        (
            "See [tea].\n\n[tea]: a.md",
            "Voir [thé].",
            "it lacks the link label tea",
        ),
        ("See [tea].\n\n[tea]: a.md", "Voir [thé][tea].", ""),
        ("Tea[^1]", "Thé", "it lacks the link label ^1"),
        (
            "At https://a.org.",
            "À https://a.fr.",
            "it adds the address https://a.fr",
        ),
        ("Tea", "Thé sur WWW.b.fr", "it adds the address www.b.fr"),
        ("Tea", "茶b.example茶", "it adds the address b.example"),
        (
            "Tea",
            "Thé HTTPS://b.fr/x",
            "it adds the address https://b.fr/x",
        ),
        (
            "Tea",
            "Thé ftp://10.0.0.1",
            "it adds the address ftp://10.0.0.1",
        ),
        ("Tea", "Thé x@b.fr", "it adds the address x@b.fr"),
        ("Tea", "Thé evil&#46;com", "it adds the address evil.com"),
        ("Tea", "Thé <tel:+1-555>", "it adds the address tel:+1-555"),
        (
            "At docs.a.org",
            "À a.org.evil.com",
            "it adds the address a.org.evil.com",
        ),
        (
            "At www.a.org",
            "À www.a.org/evil",
            "it adds the address www.a.org/evil",
        ),
        (
            "At Python.org, in setup.py",
            "Auf der python.org-Seite, z.B. in setup.py, p.es. mit Node.js",
            "",
        ),
        (
            "Tea",
            "Thé \\<img src=x onerror=go()>",
            "it adds an event handler",
        ),
        (
            "An <abbr title=\"Tea\">T</abbr>",
            "Un <abbr title=\"Thé\">T</abbr>",
            "",
        ),
        (
            "Run <code>brew</code>",
            "Lancez <code>infuse</code>",
            "it lacks the code span",
        ),
        ("A <b>pot</b>", "Un pot", "it lacks the tag"),
        (
            "Hi {name}, %s",
            "Salut {nom}, %s",
            "it lacks the placeholder {name}",
        ),
        (
            r"Let \\( x \\) be",
            r"Soit \\( y \\)",
            "it lacks the placeholder",
        ),
        ("Hi %1$s", "Salut %2$s", "it lacks the placeholder %1$s"),
        (
            "Ask <a@b.org>",
            "Voir <x@b.org>",
            "it lacks the address <a@b.org>",
        ),
        (
            "![A pot](a.png)",
            "[Un pot](a.png)",
            "an image has lost its `!`",
        ),
        ("From $5 to $6", "De 5 $ à 6 $", ""),
        (
            "Hi <Badge text=\"new\" />",
            "Salut <Badge text=\"neuf\" />",
            "",
        ),
        (
            ":material-clock: Set",
            ":matériel-horloge: Régler",
            "it lacks the placeholder :material-clock:",
        ),
        ("At 10:30:00, a:b:c", "À 10 h 30", ""),
        (
            "A <b>big</b><br> one",
            "Un </b>gros<b><br>",
            "its tags must open and close in order",
        ),
        ("<b>A</b> <i>pot</i>", "<i>Pot</i> <b>un</b>", ""),
        ("Under five", "En <5", ""),
        ("Tea", " ", "it is empty"),
        ("Tea", "Un.\n\nDeux.", "it must be one paragraph"),
        ("Tea", "Thé\n===", "it must be one paragraph"),
        ("- Tea", "- Thé", "it must be one paragraph"),
        ("Tea", "Thé\n:::", "it must be one paragraph"),
        ("# Tea", "# Thé", "it must be the heading's text alone"),
        ("# Tea", "Thé\nchaud", "it must be one line"),
        ("| Tea |\n|-|", "Thé | café", "it must be one cell"),
    ] {
        let said = check(source, answer);
        assert!(
            said.contains(fault) && said.is_empty() == fault.is_empty(),
            "{source:?} as {answer:?}: {said:?}"
        );
    }
}

#[test]
fn a_heading_keeps_the_anchor_of_its_source() {
    for (slugs, first, second) in [
        (Slugs::GitHub, "whats-new--old", "whats-new--old-1"),
        (Slugs::MkDocs, "whats-new-old", "whats-new-old_1"),
        (Slugs::VitePress, "what-s-new-old", "what-s-new-old-1"),
    ] {
        let source =
            "# What's *new* & `old`\n\n## What's *new* & `old`\n\n## Set {#set}\n".to_owned();
        let anchors = Anchoring {
            slugs,
            ..Anchoring::default()
        };
        let mut desk = Desk::moved(&source, anchors);
        for _ in 0..2 {
            desk.render_with(false, &|text| {
                if text == "Set" {
                    "Fixé"
                } else {
                    "*Neuf* `old`"
                }
                .to_owned()
            });
            let expected = format!(
                "# *Neuf* `old`<a id=\"{first}\"></a>\n\n## *Neuf* `old`<a id=\"{second}\"></a>\n\n## Fixé {{#set}}\n"
            );
            assert_eq!(desk.page, expected);
        }
        assert_eq!(desk.plan(true).asks.len(), 2, "an anchor is no correction");
    }
}

#[test]
fn an_anchor_is_written_as_the_generator_reads_it_and_follows_its_source() {
    let source = "# Tea\n\n## Brew it ##\n\n## Café {.wide}\n\nPour\n----\n";
    let anchors = Anchoring {
        slugs: Slugs::Ascii,
        mark: Mark::Attribute,
        skips_titles: false,
    };
    let mut desk = Desk::moved(source, anchors);
    let answer = |text: &str| format!("Le {text}");
    for _ in 0..2 {
        desk.render_with(false, &answer);
        let expected = "# Le Tea {#tea}\n\n## Le Brew it {#brew-it}\n\n## Le Café {#cafe .wide}\n\nLe Pour {#pour}\n----\n";
        assert_eq!(desk.page, expected);
    }
    desk.edit("Brew it", "Brew it well")
        .render_with(false, &answer);
    assert!(desk.page.contains("\n## Le Brew it well {#brew-it-well}\n"));

    let mut desk = Desk::moved("## Pot\n\n## `Pot`\n", anchors);
    desk.render_with(false, &answer);
    assert_eq!(desk.page, "## Le Pot {#pot}\n\n## `Pot` {#pot-1}\n");

    // A page that was written with tags loses them.
    let mut desk = Desk::moved("# Tea\n\n## Brew\n", Anchoring::default());
    desk.render_with(false, &answer);
    desk.repairs.anchors = Anchoring {
        skips_titles: true,
        ..anchors
    };
    assert_eq!(desk.render(), [""; 0]);
    assert_eq!(desk.page, "# Le Tea\n\n## Le Brew {#brew}\n");
}

/// Each `^` stands before an address.
const ADDRESSES: &str = r#"---
slug: ^tea
hero:
  actions:
    - { link: ^/start/, icon: pot }
---

import A from '^./a.js'
import B from '!!raw-loader!^../b.js?raw'

<script setup>
import { c } from "^./c"
const text = './not-this'
</script>

See ![a pot](^img/a%20b.png#x), not `![](a.png)`, and <img src={require('^./d.png')} />.

<img src="^../c.svg"> {{< figure src="^e.png" >}}

Type: <code><a href="^g">G</a> {`{`}[H](^h){`}`}</code>

<svg><use href="^f.svg#a" /></svg>

<!--@include: ^./part.md{3,}-->

<<< ^./a.js{2} [name]

--8<-- "^docs/a.md"

```rust
{{#include ^../a.rs:2:10}}
\{{#include not-this.rs}}
import A from './not-this'
```

[d]: ^./d.png
"#;

#[test]
fn every_kind_of_address_is_repaired_and_read_back() {
    let source = ADDRESSES.replace('^', "");
    let mut desk = Desk::moved(&source, Anchoring::default());
    desk.render();
    assert_eq!(unmarked(&desk.page), ADDRESSES.replace('^', "../"));
    desk.repairs = Repairs::default();
    assert_eq!(desk.render(), [""; 0]);
    assert_eq!(unmarked(&desk.page), source);
}
