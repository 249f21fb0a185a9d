//! Each generator's pages land where it looks for them, and their addresses lead where the source's do.

use super::MARK;
use crate::room::Room;

struct Translated {
    room: Room,
    /// What `add` printed.
    told: crate::room::Output,
}

fn translated(flags: &str, files: &[(&str, &str)]) -> Translated {
    let room = Room::new();
    room.git(&["config", "prose.to", ""]);
    files.iter().for_each(|(path, text)| room.write(path, text));
    room.commit();
    let room = room.rooted(".agents/prose");
    room.agent(MARK);
    room.write_home("spoil", "s/Brew it/Infusez/");
    let told = room.prose(&format!("add translate {flags}")).ok();
    room.commit();
    room.prose("reconcile").ok();
    room.assert_quiet();
    Translated { room, told }
}

#[track_caller]
fn assert_has(room: &Room, path: &str, parts: &[&str]) {
    let text = room.read(path);
    for part in parts {
        assert!(text.contains(part), "{path} lacks {part}:\n{text}");
    }
}

#[test]
fn mkdocs_gets_a_build_of_its_own_with_copies_of_its_files() {
    let page = "![A pot](img/pot.png) [B](b.md)\n\n--8<-- \"docs/b.md\"\n\n--8<-- \"README.md\"\n\n!!! note\n    Hot.\n";
    let Translated { room, told } = translated(
        "--to zh-HK",
        &[
            ("mkdocs.yml", "theme: material\n"),
            ("docs/a.md", page),
            ("docs/b.md", "Tea.\n"),
            ("docs/img/pot.png", "pot"),
            ("docs/.gitignore", ""),
            ("README.md", "Read me.\n"),
        ],
    );
    told.says("docs_dir: \"i18n/zh-HK\"")
        .says("language: \"zh-Hant\"")
        .says("mkdocs build -f mkdocs.zh-HK.yml");
    let parts = [
        "(img/pot.png)",
        "(b.md)",
        "\"i18n/zh-HK/b.md\"",
        "\"i18n/included/zh-HK/README.md\"",
        "note \"«Note»\"",
    ];
    assert_has(&room, "i18n/zh-HK/a.md", &parts);
    assert_eq!(room.read("i18n/included/zh-HK/README.md"), "«Read me.»\n");
    room.commit_file("docs/img/a cup.png", "cup");
    room.prose("reconcile").ok();
    assert_eq!(room.read("i18n/zh-HK/img/pot.png"), "pot");
    assert_eq!(room.read("i18n/zh-HK/img/a cup.png"), "cup");
    let contract = ".agents/prose/src/translate-zh-HK.prose.md";
    assert_has(&room, contract, &["Traditional Chinese"]);
}

#[test]
fn static_i18n_is_followed_in_both_its_modes() {
    for (mode, dir, target) in [
        ("suffix", "docs", "docs/a.fr.md"),
        ("folder", "docs/en", "docs/fr/a.md"),
    ] {
        let settings = format!(
            "plugins:\n  - i18n:\n      docs_structure: {mode}\n      languages:\n        - locale: en\n          default: true\n"
        );
        let Translated { room, told } = translated(
            "--to fr",
            &[
                ("mkdocs.yml", &settings),
                (&format!("{dir}/a.md"), "[B](b.md)\n"),
                (&format!("{dir}/b.md"), "Tea.\n"),
            ],
        );
        told.says("\n        - {locale: \"fr\", name: \"Français\"}");
        assert_has(&room, target, &["(b.md)"]);
    }
}

#[test]
fn docusaurus_gets_its_imports_and_anchors() {
    let page = "import A from '../src/A'\nimport B from '@site/docs/_b.mdx'\n\n# Tea\n\n## Brew it\n\n[B](/docs/b) ![Pot](./pot.png)\n";
    let Translated { room, told } = translated(
        "--to fr",
        &[
            (
                "docusaurus.config.js",
                "export default {i18n: {locales: ['en']}, plugins: [['content-docs', {id: 'api', path: 'ref'}]]}\n",
            ),
            ("docs/a.md", page),
            ("docs/_b.mdx", "Tea.\n"),
            ("docs/pot.png", ""),
            ("blog/news.md", "News.\n"),
            ("ref/a.md", "Pots.\n"),
        ],
    );
    told.says("after `locales: [`:\n'fr',")
        .says("`--from blog`");
    let current = "i18n/fr/docusaurus-plugin-content-docs/current";
    let parts = [
        "'../../../../src/A'",
        &format!("'@site/{current}/_b.mdx'"),
        "# «Tea»\n",
        "## «Infusez» {#brew-it}\n",
        "(/docs/b)",
        "(../../../../docs/pot.png)",
    ];
    assert_has(&room, &format!("{current}/a.md"), &parts);
    room.prose("add translate --to fr --from blog").ok();
    room.prose("add translate --to fr --from ref").ok();
    room.commit();
    room.prose("reconcile").ok();
    assert!(room.exists("i18n/fr/docusaurus-plugin-content-blog/news.md"));
    assert!(room.exists("i18n/fr/docusaurus-plugin-content-docs-api/current/a.md"));
}

#[test]
fn vitepress_gets_its_links_includes_and_titles() {
    let page = "---\nhero:\n  actions:\n    - link: /guide/\n---\n\n[B](/guide/b.html#x) [Logo](/logo.svg)\n\n\
                <!--@include: ./guide/b.md-->\n\n<!--@include: ./guide/b.md{1,2}-->\n\n<<< ./a.js{2}\n\n::: tip\n:::\n";
    let Translated { room, told } = translated(
        "--to ar",
        &[
            (
                "docs/.vitepress/config.ts",
                "export default defineConfig({})\n",
            ),
            ("docs/index.md", page),
            ("docs/guide/index.md", "Tea.\n"),
            ("docs/guide/b.md", "Pot.\n"),
            ("docs/public/logo.svg", ""),
        ],
    );
    told.says("after `defineConfig({`").says("dir: 'rtl'");
    let parts = [
        "link: /ar/guide/",
        "(/ar/guide/b.html#x)",
        "(/logo.svg)",
        ": ./guide/b.md-->",
        ": ../guide/b.md{1,2}",
        "<<< ../a.js{2}",
        "::: tip «Tip»",
    ];
    assert_has(&room, "docs/ar/index.md", &parts);
}

#[test]
fn starlight_gets_its_slugs_in_the_language() {
    let settings = "export default defineConfig({ base: '/tea', integrations: [starlight({ title: 'T' })] })\n";
    let page = "---\nhero:\n  image:\n    file: ../../assets/pot.png\n---\n\n[B](/tea/own/) [App](/tea/app/)\n";
    let Translated { room, told } = translated(
        "--to pt-BR",
        &[
            ("astro.config.mjs", settings),
            ("src/content/docs/index.mdx", page),
            ("src/content/docs/b.md", "---\nslug: own\n---\n\nTea.\n"),
            ("src/assets/pot.png", ""),
        ],
    );
    told.says("\"pt-br\": { label: \"Português (Brasil)\", lang: \"pt-BR\" },");
    let parts = [
        "file: ../../../assets/pot.png",
        "(/tea/pt-br/own/)",
        "(/tea/app/)",
    ];
    assert_has(&room, "src/content/docs/pt-br/index.mdx", &parts);
    assert_has(&room, "src/content/docs/pt-br/b.md", &["slug: pt-br/own"]);
}

#[test]
fn hugo_gets_its_pages_where_its_languages_are() {
    let page = "---\nurl: /tea/\n---\n\n## Brew it\n\n[B](/docs/b/) ![Pot](pot.png)\n";
    let listed = "languages:\n  en: {contentDir: content.en}\n  de: {contentDir: content.de}\n";
    for (settings, dir, target, line) in [
        (
            "",
            "content",
            "content/a/index.fr.md",
            "languages:\n  \"en\"",
        ),
        (
            listed,
            "content.en",
            "content.fr/a/index.md",
            "\"contentDir\": \"content.fr\"",
        ),
    ] {
        let Translated { room, told } = translated(
            "--to fr",
            &[
                ("hugo.yaml", settings),
                (&format!("{dir}/a/index.md"), page),
                (&format!("{dir}/a/pot.png"), ""),
                (&format!("{dir}/docs/b.markdown"), "Tea.\n"),
            ],
        );
        told.says(line);
        let parts = [
            "url: /fr/tea/",
            "» {#brew-it}\n",
            "(/fr/docs/b/)",
            "(pot.png)",
        ];
        assert_has(&room, target, &parts);
    }
}

#[test]
fn mdbook_goes_beside_the_languages_that_exist_and_finds_its_includes() {
    let page = "Tea.\n\n```rust\n{{#include ../code/a.rs:main}}\n```\n";
    let Translated { room, told } = translated(
        "--to fr",
        &[
            ("book.toml", ""),
            ("src/a.md", page),
            ("lang/de/src/a.md", "Tee.\n"),
        ],
    );
    told.says("MDBOOK_BOOK__SRC=lang/fr/src MDBOOK_BOOK__LANGUAGE=fr mdbook build -d book/fr");
    assert_has(
        &room,
        "lang/fr/src/a.md",
        &["{{#include ../../../code/a.rs:main}}"],
    );
}

#[test]
fn more_names_for_labels_ask_for_those_alone() {
    let page =
        "---\nmotto: Drink up\n---\n\nTea.\n\n<Pot hint=\"Warm it\" />\n\n[Licence](../LICENSE)\n";
    let Translated { room, .. } = translated("--to fr", &[("docs/a.md", page), ("LICENSE", "")]);
    let contract = ".agents/prose/src/translate-fr.prose.md";
    room.commit_file(
        contract,
        room.read(contract) + "- `labels`: `motto`, `Pot.hint`\n",
    );
    room.prose("reconcile").ok().says("asked for 2 of 4 blocks");
    let parts = ["motto: «Drink up»", "hint=\"«Warm it»\"", "(../../LICENSE)"];
    assert_has(&room, "i18n/fr/a.md", &parts);
    room.assert_quiet();
}

#[test]
fn review_has_one_line_for_all_copies() {
    let files = [
        ("mkdocs.yml", ""),
        ("docs/a.md", "Tea.\n"),
        ("docs/.pages", ""),
    ];
    let Translated { room, told } = translated("--to fr", &files);
    told.says("docs/.pages, of which i18n/fr needs its own");
    room.git(&["config", "prose.to", "prose"]);
    room.write("docs/a.css", "body {}\n");
    room.write("docs/b.png", "pot");
    room.commit_file("docs/b.md", "Water.\n");
    room.prose("reconcile").ok();
    let review = room.prose("review").ok();
    assert!(!review.stdout.contains("translated-files-fr@"));
    review
        .says("translated-files-fr, 2 files: i18n/fr/a.css")
        .says("i18n/fr/b.md: new");
}

#[test]
fn hugo_follows_its_mounts_and_gets_no_page_among_its_catalogues() {
    let mount = "[[module.mounts]]\nsource = 'docs'\ntarget = 'content'\n";
    let below = mount.replace("'content'", "'content/docs'");
    for settings in [mount, &below] {
        let files = [
            ("config.toml", settings),
            ("archetypes/a.md", ""),
            ("docs/a.md", "Tea.\n"),
        ];
        assert_has(
            &translated("--to fr", &files).room,
            "docs/a.fr.md",
            &["«Tea.»"],
        );
    }
    let settings = "defaultContentLanguage: en-US\nlanguages:\n  en-US: {}\nmodule:\n  mounts:\n  - {source: pages/en, target: content, lang: en-US}\n";
    let files = [
        ("hugo.yaml", settings),
        ("pages/en/a.md", "Tea.\n"),
        ("i18n/en-US.yaml", "home:\n  other: Home\n"),
    ];
    let Translated { room, told } = translated("--to fr", &files);
    told.says("after `mounts:`:\n  - {")
        .says("\"source\":\"pages/fr\"");
    assert_has(&room, "pages/fr/a.md", &["«Tea.»"]);
    assert_has(&room, "i18n/fr.yaml", &["«Home»"]);
}

#[test]
fn a_site_in_another_language_is_translated_from_that() {
    let settings = "export default {themeConfig: {search: {options: {locales: {ja: {}}}}},\nlocales: {root: {lang: 'de'}, en: {}}}";
    let files = [
        ("docs/.vitepress/config.js", settings),
        ("docs/a.md", "[Tee](/a)\n"),
        ("docs/en/a.md", "[Tea](/en/a)\n"),
    ];
    for (flags, link) in [
        ("--to fr", "[Tee](/fr/a)"),
        ("--to fr --from docs/en", "[Tea](/fr/a)"),
    ] {
        let Translated { room, told } = translated(flags, &files);
        told.says("after `, locales: {`");
        assert_has(&room, "docs/fr/a.md", &[link]);
    }
}

#[test]
fn a_language_goes_where_the_settings_name_it() {
    let docusaurus = "export default {i18n: {path: 'l10n', locales: ['en', 'pt-BR'], localeConfigs: {'pt-BR': {path: 'br'}}}}";
    let strings = "{\"a\": \"Tea.\"}";
    let has = |flags: &str, files: &[(&str, &str)], path: &str| {
        let done = translated(&format!("--to pt-BR{flags}"), files);
        assert_has(&done.room, path, &["«Tea.»"]);
        done.told
    };
    let files = [
        ("docusaurus.config.js", docusaurus),
        ("docs/a.md", "Tea.\n"),
    ];
    has(
        "",
        &files,
        "l10n/br/docusaurus-plugin-content-docs/current/a.md",
    );
    let files = [
        ("astro.config.mjs", "starlight({})"),
        ("src/content/docs/a.md", "Tea.\n"),
        ("src/content/docs/b.mdoc", ""),
        ("src/content/i18n/en.yml", "a: Tea.\n"),
    ];
    has("", &files, "src/content/i18n/pt-BR.yml").says("1 page in `.mdoc`");
    let files = [("book.toml", "book.src = '.'\n"), ("a.md", "Tea.\n")];
    has("", &files, "pt-BR/a.md").says("MDBOOK_BOOK__SRC=pt-BR");
    has(
        " --from l/en_US.json",
        &[("l/en_US.json", strings)],
        "l/pt_BR.json",
    );
}

#[test]
fn a_components_object_of_labels_is_sent() {
    let page = "<Pot\n  labels={{\n    lid: { 'open': 'Open it' },\n  }}\n  style={{ font: 'Times Roman' }}\n/>\n";
    let Translated { room, .. } = translated("--to fr", &[("docs/en/a.mdx", page)]);
    assert_eq!(
        room.read("docs/fr/a.mdx"),
        page.replace("Open it", "«Open it»")
    );
}

#[test]
fn docusaurus_finds_a_page_by_its_path_from_the_site() {
    let files = [
        ("docusaurus.config.js", ""),
        (
            "docs/a.md",
            "[A](@site/docs/a.md) [B](/docs/a.md#b) [C](/docs/a)\n",
        ),
    ];
    let page = "i18n/fr/docusaurus-plugin-content-docs/current/a.md";
    let links = format!("[A](@site/{page}) [B](/{page}#b) [C](/docs/a)");
    assert_has(&translated("--to fr", &files).room, page, &[&links]);
}

#[test]
fn a_pages_name_in_hugos_menu_is_sent() {
    let page = "+++\n[menu.main]\nname = \"Home\"\nparent = \"top\"\n+++\n";
    let files = [("hugo.toml", ""), ("content/a.md", page)];
    let Translated { room, .. } = translated("--to fr", &files);
    assert_eq!(room.read("content/a.fr.md"), page.replace("Home", "«Home»"));
}
