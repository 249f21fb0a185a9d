//! A person corrects the published page on one branch, while a render adds blocks to it on another.

use super::{PAGE, edit, pass, texts, translated};
use crate::room::Room;

const BOTH: &str = "Buvez.\n\n«Add milk.»\n";

fn add_a_block(room: &Room) {
    room.commit_file("en/a.md", format!("{PAGE}\nAdd milk.\n"));
    assert_eq!(pass(room), ["Add milk."]);
}

#[test]
fn the_side_branch_keeps_the_correction_and_the_new_block() {
    let room = translated().with_env("OPENPROSE_TO", "bot");
    add_a_block(&room);
    edit(&room, "fr/a.md", "«Drink it hot.»", "Buvez.");
    assert!(pass(&room).is_empty());
    room.prose("accept").ok();
    assert!(
        room.read("fr/a.md").ends_with(BOTH),
        "{}",
        room.read("fr/a.md")
    );
}

#[test]
fn a_sync_keeps_the_correction_and_the_new_block() {
    let server = translated().clone_to("server", &["--bare"]);
    let room = server.clone_to("clone", &[]);
    add_a_block(&room);
    room.git(&["push", "-q", "origin", "HEAD~:main"]);
    let other = server.clone_to("other", &[]);
    edit(&other, "fr/a.md", "«Drink it hot.»", "Buvez.");
    other.git(&["push", "-q"]);
    room.prose("reconcile --sync").ok();
    assert!(
        texts(&room).len() <= 1 && room.read("fr/a.md").ends_with(BOTH),
        "{}",
        room.read("fr/a.md")
    );
    assert_eq!(room.head(), server.head());
    room.assert_sound();
}
