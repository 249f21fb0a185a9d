//! Which version of the source a person's edit of a page was made on.

use super::{edit, pass, translated};
use crate::room::Room;

fn edit_both(room: &Room, old: &str, new: &str, result: &str) {
    room.replace("en/a.md", old, new);
    edit(room, "fr/a.md", &format!("«{old}»"), result);
}

#[test]
fn a_commit_that_edits_both_stands_after_its_block_has_moved() {
    let room = translated();
    edit(
        &room,
        "en/a.md",
        "Boil the water.\n\nWait three minutes.",
        "Wait three minutes.\n\nBoil the water.",
    );
    edit_both(&room, "Wait three minutes.", "Let it steep.", "Infusez.");
    assert_eq!(pass(&room), [""; 0]);
    assert!(room.read("fr/a.md").contains("Infusez.\n\n«Boil"));
}

#[test]
fn a_commit_that_edits_both_stands_when_a_waiting_page_is_set_aside() {
    let room = translated().with_env("OPENPROSE_TO", "bot");
    edit(&room, "fr/a.md", "«Tea»", "Thé");
    edit(&room, "en/a.md", "hot", "warm");
    assert_eq!(pass(&room), ["Drink it warm."]);
    edit_both(&room, "Boil the water.", "Heat the water.", "Chauffez.");
    edit(&room, "fr/a.md", "«Drink it hot.»", "Buvez chaud.");
    assert_eq!(pass(&room), ["Drink it warm."]);
    assert!(room.git(&["show", "bot:fr/a.md"]).contains("Chauffez."));
}

#[test]
fn a_correction_that_both_sides_of_a_rebase_had_is_shown_to_the_agent_once() {
    let room = translated();
    edit(&room, "fr/a.md", "«Drink it hot.»", "Buvez chaud.");
    edit_both(&room, "Boil the water.", "Heat the water.", "Chauffez.");
    let laptop = room.clone_to("laptop", &[]);
    laptop.prose("init").ok();
    assert_eq!(pass(&laptop), [""; 0]);
    room.advance("1h");
    edit(&room, "en/a.md", "hot", "warm");
    assert_eq!(pass(&room), ["Drink it warm."]);
    laptop.git(&["pull", "-q", "--rebase"]);
    assert_eq!(pass(&laptop), [""; 0]);
    assert_eq!(laptop.read("fr/a.md"), room.read("fr/a.md"));
}

#[test]
fn a_commit_that_edits_both_stands_after_a_rename_that_was_undone() {
    let room = translated();
    edit_both(&room, "Boil the water.", "Heat the water.", "Chauffez.");
    room.sh("git mv en/a.md en/b.md && git commit -qm Rename && git revert --no-edit HEAD")
        .ok();
    assert_eq!(pass(&room), [""; 0]);
    assert!(room.read("fr/a.md").contains("Chauffez."));
}
