//! `add` and `quote`.

use serde_json::{Value, json};

use crate::room::{Room, snapshot};

fn project(files: &[(&str, &str)]) -> Room {
    let room = Room::new();
    // These tests read results from the current branch.
    room.git(&["config", "prose.to", ""]);
    files.iter().for_each(|(path, text)| room.write(path, text));
    room.commit();
    room.rooted(".agents/prose")
}

fn library() -> Room {
    project(&[
        ("shelf/__init__.py", "def get(url):\n    return 1\n"),
        ("docs_src/sample.py", "x = 1\n"),
        (
            "mkdocs.yml",
            "site_name: Shelf\r\ndocs_dir: 'pages' # here\r\n",
        ),
        (
            "pages/index.md",
            "# Shelf\n\nCall `get(url)` to fetch a page from the shelf.\n",
        ),
        ("CHANGELOG.md", "# Changelog\n\n## 1.0\n\n- First.\n"),
    ])
}

/// Adds a job, checks its contracts against a snapshot, and commits them.
fn add(room: &Room, args: &str) {
    let added = room.prose(&format!("add {args} --json")).ok().json();
    let files = added["created"]
        .as_array()
        .unwrap()
        .iter()
        .map(|path| path.as_str().unwrap());
    let files = files.filter(|path| !path.ends_with("prose.config"));
    let text: String = files
        .map(|path| format!("==> {path}\n{}", room.read(path)))
        .collect();
    let text: String = text
        .split_inclusive('\n')
        .filter(|line| !line.starts_with("id: "))
        .collect();
    snapshot!(format!("job_{}", added["job"].as_str().unwrap()), [text]);
    assert_eq!(
        room.prose("lint --json").ok().json()["diagnostics"],
        json!([])
    );
    room.commit();
}

const BLOCKS: &str = r#"sed 's/.*"blocks":\[//; s/{"id":/\n/g' "$PROSE_BLOCKS" | sed -n 's/^\("[^"]*"\),.*"text":\("[^"]*"\),"under".*/\1:\2/p' |
paste -sd, | sed 's/.*/{&}/; s/ to fetch a.*shelf/ pour lire une page du rayon/' > "$PROSE_OUT/truth.json""#;

#[test]
fn a_translation_is_quoted_as_a_replay_would_go() {
    let room = library();
    room.agent(BLOCKS);
    let start = room.head();
    add(&room, "translate --to fr");
    room.prose("add translate --to de,fr")
        .exits(2)
        .says("nothing was written");
    assert!(!room.exists(".agents/prose/src/translate-de.prose.md"));
    room.pass(&["translate-fr@pages/index.md"]);
    assert!(room.exists("i18n/fr/index.md"));
    for step in [
        "echo '\nMore.' >> pages/index.md",
        "sed -i 's/a page/a\\npage/' pages/index.md",
        "git mv pages/index.md pages/start.md",
        "echo Another. > pages/new.md",
        "echo x > unrelated",
    ] {
        room.sh(step).ok();
        room.commit();
        room.prose("reconcile").ok();
    }
    room.git(&["config", "prose.model", "gpt-5"]);
    let quote = room
        .prose(&format!("quote --since {start} --json"))
        .ok()
        .json();
    assert_eq!(
        [&quote["nodes"][0]["renders"], &quote["nodes"][0]["first"]],
        [2, 0]
    );
    assert_eq!(room.renders().len(), 3);
    assert!(quote["nodes"][0]["usd"].as_f64().unwrap() > 0.0);
    room.prose("quote --since nonsense").exits(2);
}

#[test]
fn docs_follow_the_code() {
    let room = library();
    room.agent(r#"if grep -q timeout shelf/*.py; then sed -i 's/(url)/(url, timeout)/' "$PROSE_KEY"; fi; echo '{"doubts": []}' > "$PROSE_OUT/truth.json""#);
    add(&room, "docs");
    room.pass(&["docs@pages/index.md"]);
    let start = room.head();
    room.commit_file("shelf/__init__.py", "def get(url):\n    return 2\n");
    room.commit_file(
        "shelf/__init__.py",
        "def get(url, timeout):\n    return 2\n",
    );
    assert_eq!(
        room.prose(&format!("quote docs --since {start} --json"))
            .json()["nodes"][0]["renders"],
        2
    );
    room.pass(&["docs@pages/index.md"]);
    assert!(room.read("pages/index.md").contains("timeout"));
    room.assert_quiet();
}

#[test]
fn a_wiki_has_pages_and_an_index() {
    let room = library();
    room.agent(
        r#"page="wiki/${PROSE_KEY:+api/}${PROSE_KEY:-README}.md"; mkdir -p "$(dirname "$page")"; echo '# Page' > "$page"
echo '{"summary": {"purpose": "Gets."}}' > "$PROSE_OUT/truth.json""#,
    );
    add(&room, "wiki");
    room.pass(&["wiki@shelf/__init__.py", "wiki-index"]);
    assert!(room.exists("wiki/README.md") && room.exists("wiki/api/shelf/__init__.py.md"));
}

#[test]
fn a_changelog_keeps_its_releases() {
    let room = library();
    let agent = |edit: &str| {
        room.agent(&format!(
            "sed -i '{edit}' CHANGELOG.md; echo {{}} > \"$PROSE_OUT/truth.json\""
        ))
    };
    agent("s/^## 1.0/## Unreleased\\n\\n- New.\\n\\n&/");
    add(&room, "changelog");
    room.pass(&["changelog@CHANGELOG.md"]);
    room.assert_quiet();
    agent("s/First/Rewritten/");
    room.commit_file("shelf/more.py", "");
    room.prose("reconcile").exits(1).says("outside the section");
    assert_eq!(
        room.read("CHANGELOG.md"),
        "# Changelog\n\n## Unreleased\n\n- New.\n\n## 1.0\n\n- First.\n"
    );
    assert_eq!(room.prose("quote --json").json()["nodes"][0]["renders"], 1);
}

#[test]
fn a_changelog_is_guarded_in_any_style() {
    for (path, text, is_unreleased) in [
        (
            "CHANGELOG.md",
            "Changelog\n=========\n\n1.0.0\n-----\n\n- old\n",
            false,
        ),
        (
            "CHANGELOG.md",
            "## Unreleased\n\n### 1.0.0\n\n- old\n",
            false,
        ),
        (
            "CHANGELOG.md",
            "## Unreleased\n\n**v1.0**\n\n- old\n",
            false,
        ),
        (
            "CHANGELOG.md",
            "\u{feff}## 1.0.0\r\n\r\n### Unreleased things\r\n\r\n- old\r\n",
            false,
        ),
        (
            "CHANGELOG.md",
            "# Changelog\n\n### Unreleased\n\n- old\n\n### 1.0.0\n",
            true,
        ),
        (
            "docs/CHANGELOG.md",
            "# [Unreleased]\n\n## Added\n\n```\n# a\n```\n\n- old\n\n# 1.0.0\n",
            true,
        ),
        (
            "CHANGES.rst",
            "Unreleased\n----------\n\nFixed\n~~~~~\n\n- old\n\n1.0\n---\n",
            true,
        ),
        (
            "CHANGES.rst",
            "Unreleased\n----------\n\nSpring\n------\n\n- old\n",
            false,
        ),
    ] {
        let room = project(&[(path, text), ("main.c", "")]);
        room.agent(r#"sed -i s/old/new/ "$PROSE_KEY"; echo {} > "$PROSE_OUT/truth.json""#);
        room.prose("add changelog").ok();
        room.commit();
        let passed = room.prose("reconcile");
        if is_unreleased {
            passed.ok()
        } else {
            passed.says("outside the section")
        };
        assert_eq!(room.read(path).contains("new"), is_unreleased, "{text}");
    }
}

#[test]
fn a_wiki_leaves_out_tests_and_an_index_that_is_there() {
    for code in [
        ["pkg/__init__.py", "pkg/test_a.py"],
        ["src/a.tsx", "src/a.test.tsx"],
    ] {
        let room = project(&[(code[0], ""), (code[1], ""), ("wiki/README.md", "Mine.\n")]);
        assert_eq!(first_renders(&room, "wiki"), 1);
        assert!(
            room.read(".agents/prose/src/wiki-index.prose.md")
                .contains("`publish`: `wiki/modules.md`")
        );
    }
}

#[test]
fn a_directory_is_a_translation_only_if_it_mirrors_the_manual() {
    let pages = [
        "a",
        "index",
        "no-code/a",
        "it-ops/a",
        "cs/index",
        "cs/client",
        "it/setup",
        "ca/a",
        "sk/a",
    ];
    let paths = pages.map(|page| format!("docs/{page}.md"));
    let room = project(&Vec::from_iter(
        paths.iter().map(|path| (path.as_str(), path.as_str())),
    ));
    room.prose("add translate --to it")
        .ok()
        .says("left out `docs/{ca,sk}`")
        .says("kept `docs/{cs,it}`");
    assert!(
        room.read(".agents/prose/src/translate-it.prose.md")
            .contains("`publish`: `i18n/it/**`")
    );
    assert_eq!(first_renders(&room, "translate --to fr"), 7);
}

#[test]
fn settings_and_regions_show_the_source() {
    let docusaurus =
        "x = { blog: { path: 'b' }, docs: { versions: { a: { path: 'v' } }, path: '../text' } }";
    for (other, text, page, target) in [
        ("docs/fr-FR/a.md", "", "docs/en-US/a.md", "docs/fr-FR/**"),
        (
            ".vitepress/config.mts",
            "export default { srcDir: \"text\" }",
            "text/a.md",
            "text/fr-FR/**",
        ),
        (
            "site/docusaurus.config.js",
            docusaurus,
            "text/a.md",
            "site/i18n/fr-FR/docusaurus-plugin-content-docs/current/**",
        ),
    ] {
        let room = project(&[(other, text), (page, "Text.\n"), ("README.md", "No.\n")]);
        assert_eq!(first_renders(&room, "translate --to fr-FR"), 1);
        assert!(
            room.read(".agents/prose/src/translate-fr-FR.prose.md")
                .contains(&format!("`publish`: `{target}`"))
        );
    }
}

#[test]
fn new_translations_stand_beside_their_pages_if_the_old_ones_do() {
    let room = project(
        &["docs/a.md", "docs/a.fr.md", "docs/b.mdx", "docs/c.en.md"].map(|path| (path, path)),
    );
    room.agent(BLOCKS);
    room.prose("add translate --to fr,de")
        .ok()
        .says("adopt translate-fr");
    room.commit();
    room.prose("adopt translate-fr").ok();
    assert_eq!(room.prose("reconcile").ok().renders.len(), 5);
    assert!(
        ["docs/a.de.md", "docs/b.fr.mdx", "docs/c.fr.md"]
            .iter()
            .all(|path| room.exists(path))
    );
    room.assert_quiet();
    room.prose("add translate --to es")
        .ok()
        .says("- `!docs/**/*.es.{md,mdx}`");
}

#[test]
fn a_held_contract_is_named_and_the_others_are_quoted() {
    let room = Room::new();
    room.node("good").render("echo {}");
    room.node("bad")
        .requires("`stock` from `nobody`")
        .render("echo {}");
    room.commit();
    room.prose("quote").ok().says("good").says("bad is held");
    room.prose("quote bad").says("no node is named");
}

#[test]
fn a_watch_and_a_workflow_are_written_from_what_is_given() {
    let room = library();
    room.prose("add").ok().says("changelog");
    for (args, message) in [
        ("watch", "needs URL"),
        ("watch example.com", "https://"),
        ("watch https://example.com --every soon", "length of time"),
        ("watch 'https://example.com/`x`'", "backtick"),
        ("watch http://", "no web address"),
        ("watch 'https://example.com/a b'", "%20"),
        ("watch https://example.com --select a:hover", "`a:hover`"),
        ("watch https://example.com --name -", "begin with a letter"),
        ("docs --pages shelf", "matches no file"),
        ("wiki --to fr", "takes no `--to`"),
        ("translate --to ../x", "no code of a language"),
        ("docs --code nothing/**", "matches no file"),
        ("ci", "--forge"),
    ] {
        room.prose(&format!("add {args}")).exits(2).says(message);
    }
    assert_eq!(room.git(&["status", "--porcelain"]), "");
    add(
        &room,
        "watch 'https://example.com/{{name}}' --digest weekly",
    );
    room.prose("add watch https://example.org --select main")
        .ok()
        .says("watch-example-org");
    room.git(&["remote", "add", "origin", "git@github.com:owner/repo.git"]);
    room.prose("add ci").ok();
    assert!(room.read(".github/workflows/prose.yml").contains("${{ "));
    let plan = room.read(".github/workflows/prose-plan.yml");
    assert!(plan.contains("on: pull_request\n") && plan.contains("git prose plan --base"));
    assert!(!plan.contains("secrets.") && !plan.contains(": write"));
    // A project whose tests run on branches gets no pipeline for merge requests, which would hide them.
    room.write(".gitlab-ci.yml", "test: {script: make}\n");
    room.prose("add ci --forge gitlab").ok();
    let jobs = room.read(".gitlab/prose.yml");
    assert!(jobs.contains("git prose plan") && !jobs.contains("merge_request_event"));
}

#[test]
fn jobs_in_a_repository_of_many_packages_make_no_cycle() {
    let site = [
        "packages/docs/.vitepress/config.ts",
        "packages/docs/a.md",
        "packages/core/src/a.ts",
    ];
    let room = project(&site.map(|path| (path, "")));
    room.prose("add translate --to de").ok();
    room.prose("add docs").ok().says("packages/docs/**/*.md");
}

#[test]
fn each_kind_of_site_shows_where_its_pages_and_translations_go() {
    for (settings, page, target) in [
        ("docs/en/mkdocs.yml", "docs/en/docs/a.md", "docs/fr/docs/**"),
        (
            "site/docusaurus.config.ts",
            "site/docs/a.mdx",
            "site/i18n/fr/docusaurus-plugin-content-docs/current/**",
        ),
        ("docs/.vitepress/config.ts", "docs/a.md", "docs/fr/**"),
        (".vitepress/config.ts", "a.md", "fr/**"),
        ("guide/book.toml", "guide/src/a.md", "guide/i18n/fr/**"),
    ] {
        let room = project(&[(settings, ""), (page, "Text.\n")]);
        let added = room.prose("add translate --to fr,de --json").ok().json();
        assert!(
            room.read(".agents/prose/src/translate-fr.prose.md")
                .contains(&format!("`publish`: `{target}`"))
        );
        let firsts: Vec<&Value> = added["quote"]["nodes"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["node"].as_str().unwrap().starts_with("translate-"))
            .map(|it| &it["first"])
            .collect();
        assert_eq!(firsts, [1, 1], "{added}");
    }
}

fn first_renders(room: &Room, args: &str) -> Value {
    room.prose(&format!("add {args} --json")).ok().json()["quote"]["nodes"][0]["first"].clone()
}

#[test]
fn a_directory_stands_for_its_pages_or_its_code() {
    let room = library();
    room.commit_file("shelf/logo.png", "");
    assert_eq!(
        first_renders(&room, "docs --pages pages --code ./shelf/"),
        1
    );
    assert_eq!(first_renders(&room, "wiki --code shelf"), 1);
}

#[test]
fn docs_leave_release_notes_out() {
    let room = library();
    room.write("pages/release-notes.md", "# 1.0\n");
    room.commit_file("pages/about/Changelog/1.0.md", "# 1.0\n");
    assert_eq!(first_renders(&room, "docs"), 1);
}

#[test]
fn translations_beside_their_pages_are_no_sources() {
    let room = library();
    ["index.de.md", "index.pt-BR.md", "node.js.md"]
        .iter()
        .for_each(|page| room.write(&format!("pages/{page}"), "Text.\n"));
    room.commit();
    assert_eq!(first_renders(&room, "translate --to fr"), 2);
    assert_eq!(first_renders(&room, "docs"), 2);
}

#[test]
fn a_manual_at_the_top_or_in_a_source_directory_is_translated_once() {
    for (settings, page, result) in [
        ("", "a.md", "fr/a.md"),
        ("  srcDir: './text',\n", "text/a.md", "text/fr/a.md"),
    ] {
        let room = project(&[
            (".vitepress/config.mts", settings),
            (page, "Text.\n"),
            (".github/issue.md", "No.\n"),
        ]);
        room.agent(BLOCKS);
        room.prose("add translate --to fr").ok();
        room.commit();
        room.pass(&[&format!("translate-fr@{page}")]);
        assert!(room.exists(result));
        room.assert_quiet();
    }
}

#[test]
fn a_changelog_follows_all_history_in_a_language_that_is_not_known() {
    let room = project(&[("main.c", "")]);
    room.commit_file("main.c", "int a;\n");
    assert_eq!(first_renders(&room, "changelog"), 1);
    assert!(
        room.read(".agents/prose/src/changelog.prose.md")
            .contains("- `git log`:")
    );
}

#[test]
fn a_clock_costs_a_month_even_in_a_repository_of_one_day() {
    let room = library();
    room.git(&["config", "prose.model", "gpt-5"]);
    let added = room
        .prose("add watch http://127.0.0.1/ --digest weekly --json")
        .ok()
        .json();
    assert!(
        added["quote"]["nodes"][1]["usd_per_month"]
            .as_f64()
            .unwrap()
            > 0.0,
        "{added}"
    );
}

#[test]
fn a_workflow_names_the_trunk_and_a_root_that_is_not_at_the_top() {
    let room = project(&[("site/.agents/prose/src/a.prose.md", "")]);
    room.git(&["branch", "-m", "develop"]);
    room.cd("site")
        .prose("add ci --forge github")
        .ok()
        .says("workflows/prose.yml say what to set");
    let workflow = room.read(".github/workflows/prose.yml");
    assert!(workflow.contains(r#"branches: ["develop"]"#), "{workflow}");
    assert!(
        workflow.contains("run: git prose --root site/.agents/prose reconcile"),
        "{workflow}"
    );
}

#[test]
fn a_second_add_says_to_commit_what_the_first_left_uncommitted() {
    let room = Room::new();
    room.write("docs/a.md", "Tea.\n");
    room.commit_file("locales/en.json", "{\"tea\": \"Tea\"}\n");
    room.prose("add translate --to fr").ok();
    room.prose("add translate --to fr --from locales/en.json")
        .ok()
        .says(".prose.md .agents/prose/prose.config glossary.fr.txt && git commit")
        .says("git prose review");
}
