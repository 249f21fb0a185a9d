//! `why`, `diff`, `cost`, `plan`, `graph` and `report`.

use serde_json::json;

use crate::room::{Room, snapshot};

/// `feed` reads a file, `brief` costs 100 tokens, and `page` also takes events.
fn chain() -> Room {
    let room = Room::new();
    room.node("feed")
        .requires("`in/*.json`")
        .maintains("Immaterial: `id`.")
        .facets(&["news"])
        .render("cat in/a.json");
    let paid = r#"echo '{"model": "m", "tokens": {"fresh": 100, "reused": 5}}' >$PROSE_REPORT; input feed"#;
    room.node("brief")
        .requires("`news` from `feed`")
        .render(paid);
    room.node("page")
        .requires("the whole truth of `brief`")
        .continuity("external-driven")
        .render("echo {}");
    edit(&room, "a", 0, 0);
    room
}

fn edit(room: &Room, title: &str, seen: u32, id: u32) {
    room.advance("13h");
    room.commit_file(
        "in/a.json",
        json!({"news": {"title": title, "seen": seen}, "id": id}).to_string(),
    );
    room.prose("reconcile").ok();
}

#[test]
fn why_goes_back_to_the_render_that_moved_the_facet() {
    let room = chain();
    edit(&room, "b", 0, 1);
    room.commit_file("in/other.json", "{}");
    room.advance("1h");
    room.pass(&["feed"]);
    let rendered = room
        .clone_to("shallow", &["--depth=1"])
        .prose("why page")
        .ok();
    room.prose("trigger page --queue --id e-1 --data 1").ok();
    room.commit_file("in/a.json", "[]");
    let due = room.prose("why page").ok();
    room.prose("reconcile").exits(1);
    snapshot!(
        "why",
        [
            rendered,
            due,
            room.prose("why page"),
            room.prose("why feed --json"),
            room.prose("why nobody")
        ]
    );
}

#[test]
fn diff_sets_material_changes_apart_and_says_how_to_deepen() {
    let room = chain();
    let first = room.head();
    edit(&room, "b\u{1b}[31m", 0, 1);
    edit(&room, "b\u{1b}[31m", 0, 2);
    let shallow = room.clone_to("shallow", &["--depth=1"]);
    snapshot!(
        "diff",
        [
            room.prose("diff feed"),
            room.prose("diff feed HEAD~4 HEAD"),
            room.prose("diff page"),
            shallow.prose("diff feed")
        ]
    );
    assert_eq!(
        room.prose(&format!("diff feed {first} --json")).json()["material"][0]["old"],
        "a"
    );
}

#[test]
fn cost_names_the_field_that_keeps_waking_others_until_it_is_immaterial() {
    let room = chain();
    (1..=3).for_each(|seen| edit(&room, "a", seen, 0));
    snapshot!(
        "cost",
        [
            "cost",
            "cost --by day --since 20h",
            "cost --by model --json",
            "cost --since tuesday"
        ]
        .map(|args| room.prose(args))
    );
    let line = room.prose("cost --json").json()["noisy"][1]["suggestion"]
        .as_str()
        .unwrap()
        .to_owned();
    room.replace("src/feed.prose.md", "Immaterial: `id`.", &line);
    edit(&room, "a", 4, 0);
    room.commit_file(
        "in/a.json",
        r#"{"news": {"title": "a", "seen": 9}, "id": 0}"#,
    );
    room.pass(&["feed"]);
}

#[test]
fn plan_shows_what_only_the_merge_would_do() {
    let room = chain();
    room.git(&["switch", "-qc", "topic"]);
    room.node("a<b>|`c")
        .requires("`news` from `feed`")
        .by_agent();
    room.replace(
        "src/brief.prose.md",
        "`news` from `feed`",
        "the whole truth of `feed`",
    );
    room.commit();
    room.git(&["switch", "-q", "main"]);
    room.node("theirs").render("echo {}");
    room.commit();
    room.git(&["switch", "-q", "--detach", "topic"]);
    let objects = room.git(&["count-objects", "-v"]);
    snapshot!(
        "plan",
        [
            "plan --base main",
            "plan --base main --markdown",
            "plan --base HEAD"
        ]
        .map(|args| room.prose(args).ok().ran(&[]))
    );
    assert_eq!(room.git(&["count-objects", "-v"]), objects);
}

#[test]
fn names_and_truths_stay_text_in_every_drawing() {
    let room = chain();
    room.write(
        "src/odd.prose.md",
        "---\nname: '<script>\"]&\\'\n---\n### Requires\n\n- `news` from `feed`\n\n### Maintains\n\nIt.\n",
    );
    room.commit();
    room.commit_file(
        "in/a.json",
        json!({"news": "</pre><script>\u{1b}"}).to_string(),
    );
    room.prose("reconcile").exits(3);
    snapshot!(
        "graph",
        ["text", "mermaid", "dot", "svg"]
            .map(|format| room.prose(&format!("graph --format {format}")).ok())
    );
    room.prose("report --out ../out/report.html").ok();
    let page = room.read("../out/report.html");
    assert_eq!(
        (
            page.matches("<script>").count(),
            page.matches("<details id=").count()
        ),
        (1, 4)
    );
    assert!(page.contains("<ins>  + news: &quot;&lt;/pre&gt;"));
    room.assert_sound();
}

#[test]
fn the_manuals_sqlite_queries_work() {
    let room = chain();
    edit(&room, "b", 0, 0);
    let has_program = room.sh("command -v sqlite3").code == Some(0);
    let blocks = include_str!("../../../docs/reference/explaining.md")
        .split("```sh\n")
        .skip(1)
        .filter_map(|rest| rest.split("```").next());
    let script: String = blocks.collect();
    assert!(script.contains("CREATE TABLE"));
    if has_program {
        room.sh(&format!("set -e\n{script}"))
            .ok()
            .says("2026-W09|200")
            .says("feed|news.title|1");
    }
}
