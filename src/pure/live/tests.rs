use super::{Format, Licence, LiveCode};

fn adds(path: &str, page: &str, earlier: &str) -> bool {
    let format = Format::of(path).unwrap();
    LiveCode::of(format, page.as_bytes())
        .beyond(&LiveCode::of(format, earlier.as_bytes()))
        .is_some()
}

#[track_caller]
fn assert_all(path: &str, is_live: bool, pages: &[&str]) {
    let wrong: Vec<_> = pages
        .iter()
        .filter(|page| adds(path, page, "") != is_live)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
    for page in pages {
        assert!(
            !adds(
                path,
                &format!("{page}\n\nMore words.\n"),
                &format!("{page}\n\nMore words.\n")
            ),
            "{page}"
        );
        assert_eq!(
            adds(path, &page.replace('\n', "\r\n"), ""),
            is_live,
            "{page}"
        );
    }
}

const LIVE_HTML: &[&str] = &[
    "<script>alert(1)</script>",
    "<ScRiPt\nsrc=//x.example></ScRiPt>",
    "Words <script/src=x></script>",
    "<img src=x onerror=alert(1)>",
    "<div><img/src='x'/ONERROR = \"alert(1)\"></div>",
    "<div title='>' onclick='go()'>x</div>",
    "<details open ontoggle=go()>",
    "<svg><svg:script>go()</svg:script></svg>",
    "<svg><a xlink:href='javascript:go()'>x</a></svg>",
    "<svg><animate attributeName=href values='a;javascript:go()'/></svg>",
    "<svg><set attributeName=onclick to=go() /></svg>",
    "<a href=' JaVaScRiPt:go()'>x</a>",
    "<a href='&#106avascript&colon;go()'>x</a>",
    "<a href='java&Tab;script&#x3a;go()'>x</a>",
    "<a href='java\nscript:go()'>x</a>",
    "<a href='vbscript:go'>x</a>",
    "<a href='data:text/html;base64,AAAA'>x</a>",
    "<button formaction=javascript:go()>x</button>",
    "<iframe src=https://x.example></iframe>",
    "<object data=x.swf></object>",
    "<embed src=x.svg>",
    "<base href=//x.example/>",
    "<meta http-equiv=refresh content='0;url=//x.example'>",
    "<link rel=stylesheet href=//x.example/a.css>",
    "<style>@import '//x.example';</style>",
    "<!--><script>go()</script>-->",
    "<noscript><p title=\"</noscript><img src=x onerror=go()>\">",
    "<div @click='go()'>x</div>",
    "<div v-html='x'></div>",
];

#[test]
fn live_html_is_found_in_every_format_that_passes_it_through() {
    for path in ["a.md", "A.MD", "a.mdx", "a.html", "a.svg"] {
        assert_all(path, true, LIVE_HTML);
    }
}

#[test]
fn what_commonmark_makes_live_is_found() {
    let pages = [
        "[x](javascript:go())",
        "[x](<JAVASCRIPT:go()> 'title')",
        "[x](java&#115;cript&colon;go())",
        "[x](javascript\\:go())",
        "![x](data:image/svg+xml,AAAA)",
        "<javascript:go()>",
        "[x][r]\n\n[r]:\n  javascript:go()",
        "> <img src=x\n> onerror=go()>",
        "| a | b |\n|---|---|\n| `x | <img src=x onerror=go()>` |",
        "<div>\n```\n<script>go()</script>\n```\n</div>",
        "<div title=\"\n\n[x](y \"onclick=go() \")",
        "```{raw} html\n<b>x</b>\n```",
        "```{=html}\n<b>x</b>\n```",
        "````{note}\n<script>go()</script>\n````",
        "```{eval-rst}\n.. raw:: html\n\n   <b>x</b>\n```",
        "import Chart from './chart'\n",
        "export const a = go()\n",
    ];
    assert_all("a.md", true, &pages);
}

#[test]
fn what_only_python_markdown_makes_live_is_found() {
    let pages = [
        "[x](y){: onclick=\"go()\" }",
        "*x*{ .a ONMOUSEOVER='go()' }",
        "# Title {:onclick=go()}",
        "Words.\n{: title=\"}\" onclick=\"go()\"}",
        "[x](y){href=\"javascript:go()\"}",
        "``` { .sh onclick=\"go()\" }\nls\n```",
        "\\<script>go()\\</script>",
        "\\<img src=x onerror=go()>",
        "<scr\u{2}ipt>go()</script>",
        "!!! note\n\n    <script>go()</script>",
        "=== \"Tab\"\n\n    <img src=x onerror=go()>",
        "Term\n: one\n\n    <script>go()</script>",
        "```\n<script>go()</script>",
        "```\n<script>go()</script>\n````",
        "  ~~~\n<script>go()</script>\n  ~~~",
        "~~~ two words\n<script>go()</script>\n~~~",
        "<div>\n\n`<script>go()</script>`\n\n</div>",
        "<div>\n\n    <script>go()</script>\n\n</div>",
        "[x](java`script`:go())",
        "[x](javascript: go())",
        "[x](javascript:a b)",
        "!!! note\n    `<img src=x onerror=go()>\n`",
        "<hr>`\n`*x*{: onclick=go() }`",
        " \n    [x](javascript:go())",
    ];
    assert_all("a.md", true, &pages);
}

#[test]
fn examples_and_plain_markup_are_not_live() {
    let pages = [
        "Add a `<script>` tag, or `` <a href=\"javascript:go()\"> ``.",
        "```html\n<script>go()</script>\n\n<img onerror=go()>\n```",
        "~~~~\n```\n[x](javascript:go())\n```\n~~~~",
        "``` { .html hl_lines=\"1\" }\n<script>go()</script>\n```",
        "Like this:\n\n    <script>go()</script>\n",
        "- One `<iframe>`\n- Two `{: onclick=go() }`",
        "!!! note\n\n    ```html\n    <script>go()</script>\n    ```",
        "<details>\n<summary>More</summary>\n\n```html\n<script>go()</script>\n```\n\n</details>",
        "<div>x</div>\n\nA `<script>` after it.",
        "| a | b |\n|---|---|\n| `<script>` | `onclick=go()` |",
        "&lt;script&gt;go()&lt;/script&gt;",
        "JavaScript: a language. Set onclick=go() in it.",
        "[JavaScript: The Good Parts](https://x.example/javascript:a \"JavaScript: a book\")",
        "[^1]: JavaScript: a book.",
        "# Title {#id .wide }\n\n![x](a.png){ width=\"300\" once=true }",
        "<img src=\"data:image/png;base64,AAAA\" alt=\"JavaScript: a logo\"> <kbd>Ctrl</kbd> <br/>",
        "It returns Promise<object>, and a < b.",
        "import the module from your script, and\nexport the result.",
        "```js\nimport a from 'a'\n```",
    ];
    assert_all("a.md", false, &pages);
}

#[test]
fn mdx_runs_expressions_and_modules() {
    let live = [
        "The time is {Date.now()}.",
        "{secret}",
        "{/* a */ go() /* b */}",
        "{`${go()}`}",
        "{\"}\" + go()}",
        "<Tabs value={go()} />",
        "<a href={\"javascript:go()\"}>x</a>",
        "<div {...props} />",
        "<div dangerouslySetInnerHTML={{__html: 'x'}} />",
        "<a b=\"`\">{go()}<a b=\"`\">",
        "    {go()}",
        "- a\n  ```\n{go()}",
        "```\n      ```\n{go()}\n```",
        "import Chart from './chart'",
        "# Title\nexport default function Layout() {}",
        "```mdx-code-block\nimport a from 'a'\n```",
    ];
    assert_all("a.mdx", true, &live);
    let inert = [
        "Write `{go()}`, or \\{go()\\} and \\<script>.",
        "```js\nimport a from 'a'\nconst b = {c: go()}\n```",
        "<Tabs>\n    <Tab>\n\n    ```html title=\"a\"\n    <script>{go()}</script>\n    ```\n\n    </Tab>\n</Tabs>",
        "# Title {#id}\n\n{/* A note. */}",
        "<Tabs values={[{label: 'Pomme', value: 1.5, open: true}]} />",
        "You can\nimport it later.",
    ];
    assert_all("a.mdx", false, &inert);
}

#[test]
fn restructuredtext_passes_html_through_by_directives() {
    let live = [
        ".. raw:: html\n\n   <b>x</b>",
        "..   RAW :: html\n   :file: x.html",
        "- .. raw:: html\n\n     <b>x</b>",
        ".. |x| raw:: html\n\n   <b>x</b>",
        ".. |x|\n   raw:: html\n\n   <b>x</b>",
        ".. role:: html(raw)\n   :format: html",
        ".. ifconfig:: go()",
        "`x <javascript:go()>`_",
        "`x <java\nscript:go()>`_",
        ".. _x: javascript:go()",
        ".. image:: a.png\n   :target: JavaScript:go()",
        "See javascript:go().",
    ];
    assert_all("a.rst", true, &live);
    let inert = [
        "A <script> is text here.",
        "Use ``.. raw:: html`` or ``javascript:go()``.",
        "The data is raw::\n\n   1 2",
        "JavaScript: a language.\n\n.. note:: `x <https://x.example>`_",
    ];
    assert_all("a.rst", false, &inert);
    assert!(adds(
        "a.rst",
        ".. raw:: html\n\n   <script>go()</script>",
        ".. raw:: html\n\n   <hr>"
    ));
    assert!(adds("a.adoc", "++++\n<script>go()</script>\n++++", ""));
    assert!(adds("a.adoc", "link:javascript:go()[x]", ""));
}

#[test]
fn code_that_a_page_has_may_stay_but_not_change_or_come_alive() {
    let source = "<iframe src=\"/v\" title=\"A video\"></iframe>\n\n<script>\n  go()\n</script>\n\n[a](b){onclick=go()}";
    let translated = "Voici.\n\n<script>\ngo()\n</script>\n\n<iframe\n src='/v' title='Une vidéo'></iframe>\n\n[c](b){onclick=go()}";
    assert!(!adds("a.md", translated, source));
    assert!(adds(
        "a.md",
        &source.replace("  go()", "  go(); steal()"),
        source
    ));
    assert!(adds("a.md", &source.replace("/v", "//x.example"), source));
    assert!(adds(
        "a.md",
        &source.replace("onclick=go()", "onclick=steal()"),
        source
    ));
    let script = "<script>go()</script>";
    for shown in [
        format!("`{script}`"),
        format!("```\n{script}\n```"),
        format!("<!-- {script} -->"),
        format!("\\{script}"),
    ] {
        assert!(adds("a.md", script, &shown), "{shown}");
    }
    assert!(adds(
        "a.mdx",
        "export const a = {\n\nb: steal()}",
        "export const a = {\n\nb: 1}"
    ));
}

#[test]
fn a_drawing_may_have_styles_and_a_page_in_utf_16_is_read() {
    assert!(!adds(
        "a.svg",
        "<?xml version=\"1.0\"?><svg><style>a { fill: red }</style></svg>",
        ""
    ));
    assert!(adds(
        "a.svg",
        "<!DOCTYPE svg [<!ENTITY a \"&#60;script>\">]><svg>&a;</svg>",
        ""
    ));
    let wide: Vec<u8> = "\u{feff}<script>go()</script>"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert!(!LiveCode::of(Format::Html, &wide).is_empty());
    assert!(
        adds("a.md", &"<a ".repeat(5000), ""),
        "markup too tangled to read is not passed"
    );
}

#[test]
fn no_page_makes_a_reader_panic_and_a_fence_hides_anything() {
    let pieces = [
        "<",
        ">",
        "<a ",
        "<div>",
        "</div>",
        "<!--",
        "-->",
        "=",
        "\"",
        "'",
        "`",
        "``",
        "\\",
        "\n",
        "\n\n",
        "    ",
        "\t",
        "é",
        "{",
        "}",
        "](",
        "]:",
        ")",
        "&",
        "&#106;",
        "> ",
        "- ",
        "::",
        ".. ",
        "raw",
        "import ",
        "onclick",
        "javascript:",
        "|",
        "<script>",
        "/*",
        "~~~",
        "İ",
    ];
    let mut random = fastrand::Rng::with_seed(22);
    for _ in 0..1500 {
        let page: String = (0..random.usize(1..20))
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect();
        for path in ["a.md", "a.mdx", "a.html", "a.rst"] {
            assert!(!adds(path, &page, &page), "{page:?}");
        }
        assert!(
            !adds("a.md", &format!("`````````\n{page}\n`````````\n"), "") || page.contains("`````"),
            "{page:?}"
        );
    }
}

#[test]
fn a_file_that_tools_obey_must_be_asked_for() {
    let globs = ["docs/fr/**".to_owned()];
    let licence = Licence {
        globs: &globs,
        member: Some("docs/en/a.md"),
        ..Licence::default()
    };
    let obeyed = "CLAUDE.md sub/Agents.MD GEMINI.md conftest.py conf.py .envrc .vscode/tasks.json .github/a.md Makefile \
                  package.json vite.config.ts a.instructions.md test_a.py node_modules/a/a.md";
    for name in obeyed.split_whitespace() {
        assert!(!licence.may_create(&format!("docs/fr/{name}")), "{name}");
    }
    for name in [
        "a.md",
        "img/a.png",
        "example.py",
        "claude-code.md",
        "config.md",
    ] {
        assert!(licence.may_create(&format!("docs/fr/{name}")), "{name}");
    }

    let for_member = |member, path| {
        Licence {
            member: Some(member),
            ..licence
        }
        .may_create(path)
    };
    assert!(for_member("docs/en/AGENTS.md", "docs/fr/AGENTS.md"));
    assert!(for_member("docs/en/.notes/a.md", "docs/fr/.notes/a.md"));
    assert!(for_member("lib/.eslintrc.js", "docs/fr/.eslintrc.js.md"));
    assert!(!for_member("docs/en/claude.md", "docs/fr/CLAUDE.md"));
    assert!(!for_member("docs/en/conftest.md", "docs/fr/conftest.py"));

    let by_contract = |contract, path| {
        Licence {
            contract,
            watched: &["AGENTS.md".to_owned()],
            ..licence
        }
        .may_create(path)
    };
    assert!(by_contract(
        "Keep `docs/fr/CLAUDE.md` true.",
        "docs/fr/CLAUDE.md"
    ));
    assert!(by_contract("Write a conftest.py.", "docs/fr/conftest.py"));
    assert!(!by_contract(
        "Keep `docs/fr/CLAUDE.md` true.",
        "docs/fr/sub/CLAUDE.md"
    ));
    assert!(!by_contract(
        "- `AGENTS.md`: our style",
        "docs/fr/AGENTS.md"
    ));

    let by_glob = |glob: &str, path| {
        Licence {
            globs: &[glob.to_owned()],
            ..Licence::default()
        }
        .may_create(path)
    };
    assert!(
        by_glob("**/{AGENTS,CLAUDE}.md", "lib/CLAUDE.md") && by_glob(".notes/**", ".notes/a.md")
    );
    assert!(by_glob("tests/**", "tests/test_a.py") && !by_glob("tests/*.py", "tests/conftest.py"));
    assert!(!by_glob("**/*.md", "lib/CLAUDE.md"));
}

#[test]
fn a_glob_that_names_code_asks_for_it() {
    let asks = |glob: &str, path| {
        Licence {
            globs: &[glob.to_owned()],
            ..Licence::default()
        }
        .asks_for_code(path)
    };
    assert!(
        asks("site/**/*.html", "site/a.html")
            && asks("site/*.{md,js}", "site/a.js")
            && asks("a.html", "a.html")
    );
    assert!(
        !asks("site/**", "site/a.html")
            && !asks("site/**", "site/a.js")
            && !asks("site/*.{md,js}", "site/a.md")
    );
    assert!(!asks("site/*.svg", "site/a.svg"));
}
