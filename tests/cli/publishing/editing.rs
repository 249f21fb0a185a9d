//! `edit`: instances that change their own members.

use crate::room::Room;

const A: &str = "doc@docs/a.md";
/// Keeps the first line of its page equal to the version.
const MENDS: &str = r#"sed -i "1s/.*/$(cat version)/" "$PROSE_KEY"
echo '{"tokens": {"fresh": 10}}' > "$PROSE_REPORT""#;

fn documented(script: &str) -> Room {
    let room = Room::new();
    room.node("doc")
        .requires("each `docs/**/*.md`")
        .requires("`./version`")
        .runtime("edit", "docs/**")
        .render(script);
    room.write("version", "v2");
    room.commit_file("docs/a.md", "v1\n\nmiddle\n\nend\n");
    room
}

#[test]
fn its_own_edit_does_not_wake_it_and_a_persons_does() {
    let room = documented(MENDS);
    room.pass(&[A]);
    assert_eq!(room.read("docs/a.md"), "v2\n\nmiddle\n\nend\n");
    assert!(room.last_receipt("doc@docs%2Fa.md")["files"].is_null());
    room.assert_quiet();
    room.clone_to("clone", &["--depth=1"]).pass(&[]);
    room.commit_file("docs/a.md", "v1\n");
    room.pass(&[A]);
    assert_eq!(room.prose("cost --json").json()["total"]["fresh"], 20);
    room.commit_file("version", "v3");
    room.pass(&[A]);
    room.git(&["reset", "-q", "--hard", "HEAD~"]);
    room.pass(&[]);
    assert_eq!(room.read("docs/a.md"), "v3\n");
    room.git(&["revert", "--no-edit", "HEAD"]);
    room.pass(&[]);
    assert_eq!(room.read("docs/a.md"), "v2\n");
    room.git(&["rm", "-q", "src/doc.prose.md"]);
    room.commit();
    room.prose("reconcile").ok();
    room.prose("prune").ok();
    assert!(room.exists("docs/a.md"));
    room.assert_sound();
}

#[test]
fn it_creates_and_deletes_nothing_and_waits_for_uncommitted_work() {
    let room =
        documented("echo x > docs/new.md; if grep -q v3 version; then rm docs/a.md; fi; echo {}");
    room.pass(&[A]);
    assert!(!room.exists("docs/new.md"));
    room.commit_file("version", "v3");
    room.write("docs/a.md", "typing");
    room.prose("reconcile").exits(3).ran(&[]).says("docs/a.md");
    room.git(&["checkout", "docs/a.md"]);
    room.prose("reconcile").exits(1).says("may only edit");
    assert!(room.exists("docs/a.md"));
}

#[test]
fn a_commit_during_the_render_is_merged_or_else_stands() {
    for (theirs, last) in [
        ("v1\n\nmiddle\n\nEND\n", "v2\n\nmiddle\n\nEND\n"),
        ("mine\nall\n", "v2\nall\n"),
    ] {
        let room = documented(&format!("stall\n{MENDS}"));
        let running = room.start_stalled("reconcile", "a.md");
        room.commit_file("docs/a.md", theirs);
        room.release();
        running.wait().ok();
        assert_eq!(room.read("docs/a.md"), last);
        assert_eq!(room.prose("cost --json").json()["total"]["fresh"], 20);
        room.renders();
        room.assert_quiet();
        room.assert_sound();
    }
}

#[test]
fn it_runs_before_its_readers_and_leaves_their_files_alone() {
    let room = documented(MENDS);
    let copy = room
        .node("copy")
        .requires("`docs/a.md`")
        .runtime("publish", "docs/fr/**");
    copy.render("mkdir docs/fr; (echo fr; cat docs/a.md) > docs/fr/a.md");
    room.commit();
    room.pass(&["copy", A]);
    assert!(room.read("docs/fr/a.md").starts_with("fr\nv2\n"));
    room.assert_quiet();
    room.node("rival")
        .requires("each `docs/*.md`")
        .runtime("edit", "docs/**")
        .render(MENDS);
    room.commit();
    room.prose("reconcile").exits(1).ran(&[]).says("cycle");
}
