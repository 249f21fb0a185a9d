//! Only an edit that can change a result renders a node again.

use crate::room::Room;

const CONTRACT: &str = "src/n.prose.md";

fn edit(room: &Room, path: &str, old: &str, new: &str) {
    room.replace(path, old, new);
    room.commit();
}

#[test]
fn limits_descriptions_and_the_globs_that_choose_members_render_nothing() {
    let room = Room::new();
    let node = room.node("n").requires("each `docs/*.md`: a page");
    node.section("Description", "Counts.")
        .runtime("timeout", "5m")
        .render("echo '{}'");
    room.write("blog/b.md", "B\n");
    room.commit_file("docs/a.md", "A\n");
    room.pass(&["n@docs/a.md"]);
    for [old, new] in [
        ["5m", "10m"],
        ["- `timeout`: `10m`", "- `max_tokens`: 200k"],
        ["Counts.", "Counts pages."],
        ["docs/*.md`", "docs/**/*.{md,mdx}`, but not `!docs/old/**`"],
        [": a page", ": a page\n- `!docs/drafts/**`: not ready"],
    ] {
        edit(&room, CONTRACT, old, new);
        room.pass(&[]);
    }
    edit(
        &room,
        CONTRACT,
        "- each",
        "- each `blog/*.md`: a page\n- each",
    );
    room.clone_to("shallow", &["--depth=1"])
        .pass(&["n@blog/b.md"]);
    edit(&room, CONTRACT, "What the test needs.", "Something else.");
    room.pass(&["n@blog/b.md", "n@docs/a.md"]);
    room.assert_sound();
}

#[test]
fn a_node_that_stands_failed_is_tried_once_under_each_new_limit() {
    let room = Room::new();
    room.node("n").runtime("timeout", "5m").render("exit 1");
    room.commit();
    room.prose("reconcile").exits(1).ran(&["n"]);
    for [old, new] in [["5m", "10m"], ["10m", "20m"]] {
        edit(&room, CONTRACT, old, new);
        room.prose("reconcile").exits(1).ran(&["n"]);
        room.prose("reconcile").ran(&[]);
    }
}

#[test]
fn the_limit_of_a_function_does_not_render_its_caller() {
    let room = Room::new();
    room.function("f", "", "value")
        .runtime("timeout", "5m")
        .render(r#"echo '{"value": 1}'"#);
    room.node("n")
        .executes("let found = call f\nreturn { found: found }");
    room.commit();
    room.prose("reconcile").ok();
    edit(&room, "src/f.prose.md", "5m", "10m");
    room.prose("reconcile").ok();
    assert_eq!(room.chain("n").len(), 1);
}
