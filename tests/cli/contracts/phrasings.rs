//! What authors of OpenProse write, and what this machine lacks for it.

use serde_json::{Value, json};

use crate::room::Room;

/// What `reader` is wired to with this under `### Requires`, or "held".
fn wiring(room: &Room, requires: &str) -> String {
    room.node("reader").section("Requires", requires).by_agent();
    let output = room.prose("compile");
    let (_, node) = output.stdout.split_once("reader (by agent").unwrap();
    if node.starts_with(", held") {
        return "held".to_owned();
    }
    let lines = node
        .lines()
        .skip(1)
        .take_while(|line| line.starts_with(' '));
    let words = lines.flat_map(|line| line.split("  [").next().unwrap().split_whitespace().skip(1));
    Vec::from_iter(words).join(" ")
}

#[test]
fn a_label_may_stand_for_paths() {
    let room = Room::new();
    for (need, wired) in [
        (
            "- `sources`: `lib/a.rs` and `lib/b.rs`",
            "lib/a.rs lib/b.rs",
        ),
        ("- **ui**: `app/a.tsx`, `./Makefile`", "Makefile app/a.tsx"),
        (
            "- `docs`: every page under `docs/`, except `!docs/old/**`",
            "docs !docs/old/**",
        ),
        ("- `code`: `lib/*.py` as `api`", "lib/*.py"),
        (
            "- `sources`:\n  - `a.rs`: the parser.\n  - `b.rs`",
            "a.rs b.rs",
        ),
        ("#### sources\n\n- `a.rs`\n- `b.rs`", "a.rs b.rs"),
        ("- `stock`: as described in `a.md`", "held"),
        (
            "- `orders`: new orders, with the schema in the file `a.json`",
            "held",
        ),
        ("- `project`: `owner/name`", "held"),
    ] {
        assert_eq!(wiring(&room, need), wired, "{need}");
    }
    let reader = room
        .node("reader")
        .requires("`one`: `a.txt`")
        .requires("`all`: `*.txt`");
    reader.executes("commit_world_model { one, all }");
    room.write("b.txt", "B");
    room.commit_file("a.txt", "A");
    room.pass(&[]);
    assert_eq!(
        room.truth("reader"),
        json!({ "one": "A", "all": { "a.txt": "A", "b.txt": "B" } })
    );
}

#[test]
fn a_need_may_repeat_what_one_producer_maintains() {
    let room = Room::new();
    let stars = room
        .node("stars")
        .maintains("New and updated stargazers, with their logins.");
    stars
        .maintains(
            "#### firms\n\nCompany context for each stargazer.\n\n#### misc\n\nOpen tickets.",
        )
        .by_agent();
    room.node("summary")
        .maintains("A digest of new and updated stargazers.\n\nOpen tickets.")
        .by_agent();
    for (need, wired) in [
        (
            "- A current view of new and updated stargazers.",
            "stars#@atomic",
        ),
        (
            "- `context`: the company context for each stargazer",
            "stars#firms",
        ),
        ("- Open tickets.", "held"),
        ("- New stargazers.", "held"),
        ("- Maybe new and updated stargazers.", "held"),
    ] {
        assert_eq!(wiring(&room, need), wired, "{need}");
    }
}

#[test]
fn facets_may_be_a_list_under_a_label() {
    let room = Room::new();
    let facets = |text: &str| {
        room.node("shop").maintains(text).by_agent();
        let shown = room.prose("compile").ok().stdout;
        let lines = shown
            .lines()
            .filter_map(|line| line.strip_prefix("  facet   "));
        Vec::from_iter(lines.filter_map(|it| it.split(';').next())).join(" ")
    };
    for (text, names) in [
        ("Facets:\n- `a` — one.\n- `b`: two.", "a b"),
        ("It has two **facets**:\n\n- a: one\n- b: two", "a b"),
        ("- Facets:\n  - `a`\n  - `b`\n- `c`: a field", "a b"),
        ("Facets: `a` and `b`.", "a b"),
        ("Facets:\n- none", ""),
        ("Facets:\n- whatever the reader likes", ""),
        ("It has no facets:\n- `a`: a field", ""),
    ] {
        assert_eq!(facets(text), names, "{text}");
    }
    let shop = room.node("shop").requires("`shop.json`");
    shop.maintains("Facets:\n- `a`: a list. `a` is unordered.\n- `b`: a number.")
        .render("cat shop.json");
    room.node("reader")
        .requires("`a` from `shop`")
        .render("input shop");
    room.commit_file("shop.json", r#"{"a": [1, 2], "b": 1}"#);
    room.pass(&["shop", "reader"]);
    room.commit_file("shop.json", r#"{"a": [2, 1], "b": 2}"#);
    room.pass(&["shop"]);
    room.prose("status")
        .says("Edges")
        .says("reader  reads shop#a");
}

#[test]
fn a_sketch_of_a_script_is_told_what_to_write() {
    let room = Room::new();
    room.function("f", "", "").render("echo '{}'");
    for (script, advice) in [
        ("loop up to 2:\n  call f ...", "arguments go under it"),
        ("loop up to 2:\n  call f x: 1", "arguments go under it"),
        ("loop up to 2:\n  if true: break", "on the lines below"),
        ("return topic", "### Requires"),
        ("return call nobody", "`kind: function`"),
    ] {
        room.node("n").executes(script);
        room.prose("lint").says(advice);
    }
}

#[test]
fn commit_world_model_ends_a_script() {
    let room = Room::new();
    room.node("n")
        .executes("commit_world_model { a: 1 }\nlet b = 2");
    room.prose("lint").says("make this its last statement");
    room.node("n").executes(
        "if 1 > 2:\n  write_world_model({ a: 1 })\nelse:\n  commit_world_model(\"self\", { a: 2 })",
    );
    room.commit();
    room.pass(&[]);
    assert_eq!(room.truth("n"), json!({ "a": 2 }));
}

#[test]
fn a_script_reads_its_variables_and_only_a_command_gets_a_secret() {
    const SECRET: &str = "sesame-7";
    let room = Room::new()
        .with_env("REGION", "eu")
        .with_env("SHOP_TOKEN", SECRET);
    room.agent(
        r#"cat - context.json >"$HOME/seen"; echo '{"result": "done"}' >"$PROSE_OUT/truth.json""#,
    );
    let length = r#"cp "$PROSE_ARGS" ~/given; echo '{"ok": true}'"#;
    room.function("fetch", "header data", "ok").render(length);
    room.function("echo", "x", "x")
        .render(r#"cat "$PROSE_ARGS""#);
    let write = |script: &str| {
        let listed = "- `REGION`: where\n- `SHOP_TOKEN`: to log in\n- `ABSENT` (optional): unset";
        room.node("n")
            .section("Environment", listed)
            .executes(script);
        room.commit();
    };
    write(
        "call fetch\n  header: \"Bearer {SHOP_TOKEN}\"\n  data: \"$SHOP_TOKEN\"\nsession \"Use {SHOP_TOKEN}\"\n\
         if REGION == \"eu\":\n  return { REGION, SHOP_TOKEN, ABSENT }",
    );
    room.prose("reconcile").ok();
    assert_eq!(
        room.truth("n"),
        json!({ "REGION": "eu", "SHOP_TOKEN": "$SHOP_TOKEN", "ABSENT": null })
    );
    let given: Value = serde_json::from_str(&room.read_home("given")).unwrap();
    assert_eq!(
        given,
        json!({ "header": format!("Bearer {SECRET}"), "data": "$SHOP_TOKEN" })
    );
    assert!(!room.read_home("seen").contains(SECRET));
    write("return call echo\n  x: SHOP_TOKEN");
    room.prose("reconcile").exits(1).says("SHOP_TOKEN");
    assert!(!room.git(&["log", "-p"]).contains(SECRET));
}

#[test]
fn a_missing_skill_or_tool_is_reported_and_never_committed() {
    let room = Room::new();
    let reader = room.node("reader").section("Skills", "- `acme:absent`");
    reader
        .section("Tools", "- `cli:no-such-program`\n- `mcp:absent`")
        .render("echo '{}'");
    room.commit();
    let outside = room.beside("outside");
    room.sh("mkdir -p ../outside && cp -R src ../outside").ok();
    for output in [
        room.prose("compile").exits(1),
        room.prose("compile --check").ok(),
        room.prose("lint").ok(),
        outside.prose("lint src").ok(),
    ] {
        output
            .says("skill_unresolved")
            .says("tool_unresolved")
            .says(".codex/skills")
            .says(".mcp.json");
    }
    room.prose("reconcile").exits(3);
    assert!(!room.git(&["log", "-p"]).contains("_unresolved"));
}

#[test]
fn a_function_runs_outside_a_repository() {
    let room = Room::new();
    room.function("count", "dir", "n")
        .render(r#"echo "{\"n\": $(ls notes | wc -l)}""#);
    room.node("n").render("echo '{}'");
    room.write("notes/a.txt", "");
    room.sh("rm -rf .git").ok();
    for name in ["count", "src/count.prose.md"] {
        assert_eq!(
            room.prose(&format!("run {name} --arg dir=notes"))
                .ok()
                .json()["n"],
            1
        );
    }
    room.prose("run n").exits(2).says("git init");
    assert!(!room.exists(".git"));
}
