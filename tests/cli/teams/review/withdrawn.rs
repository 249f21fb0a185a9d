//! Work that waits, seen from a clone with no `prose.to`, and after its source has gone.

use super::{A, B, first_line, manual, proposing, waiting};
use crate::room::Room;

const DRAFT: &str = "tr@en/draft.md";

fn has_text(room: &Room, revision: &str, text: &str) -> bool {
    room.try_git(&["grep", "-qi", text, revision]).code == Some(0)
}

#[test]
fn a_clone_with_no_side_branch_set_neither_buys_nor_lands_what_waits() {
    let room = proposing();
    let clone = room.clone_to("clone", &[]);
    room.git(&["config", "--unset", "prose.to"]);
    for plain in [&clone, &room] {
        let head = plain.head();
        plain
            .prose("reconcile")
            .exits(3)
            .ran(&[])
            .says("waits for review on the branch `bot`");
        assert_eq!(plain.head(), head);
    }
    clone.commit_file("en/b.md", "buzz\n");
    clone.prose("reconcile").exits(3).ran(&[B]);
    room.prose("accept --to bot").ok();
    room.commit_file("en/a.md", "three\n");
    room.pass(&[A]);
}

#[test]
fn a_render_whose_source_is_gone_is_withdrawn_and_returns_for_nothing() {
    for undo in [
        "git reset -q --hard HEAD~",
        "git rm -q en/draft.md && git commit -qm Drop",
    ] {
        let room = proposing();
        room.commit_file("en/draft.md", "acme\n");
        room.pass(&[DRAFT]);
        room.sh(undo).ok();
        room.pass(&[]).says("withdrawn");
        assert!(!has_text(&room, "bot", "acme"), "{undo}");
        assert_eq!(waiting(&room), [A]);
        room.assert_quiet();
        room.commit_file("en/draft.md", "acme\n");
        room.pass(&[]);
        room.prose("accept").ok();
        assert_eq!(room.read("fr/draft.md"), "ACME\n");
        assert_eq!(room.prose("cost --json").json()["total"]["fresh"], 40);
        room.assert_sound();
    }
}

#[test]
fn accept_leaves_out_a_render_whose_source_is_gone_and_what_read_it() {
    let room = proposing();
    room.node("index")
        .requires("`fr/*.md`")
        .runtime("publish", "ALL.md")
        .render("cat fr/*.md >ALL.md");
    room.commit();
    room.commit_file("en/draft.md", "acme\n");
    room.pass(&[DRAFT, "index"]);
    room.git(&["reset", "-q", "--hard", "HEAD~"]);
    room.prose("accept").ok().says("left out tr@en/draft.md");
    assert!(!has_text(&room, "main", "acme"));
    assert_eq!(first_line(&room, "main:fr/a.md"), "TWO");
    room.pass(&["index"]);
    room.prose("accept").ok();
    assert!(!has_text(&room, "main", "acme"));
    room.assert_sound();
}

#[test]
fn the_render_of_a_deleted_contract_is_withdrawn() {
    let room = manual().with_env("OPENPROSE_TO", "bot");
    room.node("note")
        .runtime("publish", "NOTE.md")
        .render("echo ac''me >NOTE.md");
    room.commit();
    room.pass(&["note"]);
    room.sh("git rm -q src/note.prose.md && git commit -qm Drop")
        .ok();
    room.pass(&[]);
    room.git(&["merge", "-q", "--no-edit", "bot"]);
    assert!(!has_text(&room, "main", "acme"));
    room.assert_sound();
}
