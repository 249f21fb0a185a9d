//! People go on working on a side branch whose pages have landed.

use super::*;

const SQUASH: &str = "git merge -q --squash bot && git commit -qm Squash";

/// The job's first page waits on `bot`.
fn proposed() -> Room {
    let room = Room::new().with_env("OPENPROSE_TO", "bot");
    contract(&room, Some(MARK));
    assert_eq!(pass(&room).len(), 5);
    room
}

fn on_side(room: &Room, old: &str, new: &str) {
    room.git(&["switch", "-q", "bot"]);
    edit(room, "fr/a.md", old, new);
    room.git(&["switch", "-q", "main"]);
}

fn correct(room: &Room) {
    on_side(room, "«Drink it hot.»", "Buvez chaud.");
}

#[test]
fn git_can_merge_a_correction_that_follows_a_landing() {
    for land in ["git prose accept", SQUASH] {
        let room = proposed();
        room.sh(land).ok();
        correct(&room);
        assert!(pass(&room).is_empty());
        room.assert_quiet();
        room.sh(SQUASH).ok();
        assert!(room.read("fr/a.md").ends_with("Buvez chaud.\n"));
    }
}

#[test]
fn git_can_merge_a_render_that_follows_one_which_the_source_reverted() {
    let room = proposed();
    for word in ["water", "three"] {
        room.sh(SQUASH).ok();
        edit(&room, "en/a.md", word, "five");
        assert_eq!(pass(&room).len(), 1);
    }
    room.git(&["revert", "--no-edit", "HEAD~"]);
    assert!(pass(&room).is_empty());
    room.sh(SQUASH).ok();
    assert!(room.read("fr/a.md").contains("«Wait five minutes.»"));
    room.assert_sound();
}

#[test]
fn a_correction_that_an_idle_pass_saw_outlasts_its_branch() {
    let room = proposed();
    correct(&room);
    assert!(pass(&room).is_empty());
    room.git(&["branch", "-D", "bot"]);
    room.prose("accept").ok();
    assert!(room.read("fr/a.md").ends_with("Buvez chaud.\n"));
}

#[test]
fn a_correction_outlasts_the_revert_of_a_jobs_first_renders() {
    for name in ["a.md", "b.md"] {
        let room = proposed();
        room.sh(SQUASH).ok();
        correct(&room);
        room.git(&["revert", "--no-edit", "HEAD"]);
        room.remove("en/a.md");
        room.commit_file(&format!("en/{name}"), PAGE.replace("three", "four"));
        pass(&room);
        room.prose("accept").ok();
        assert!(room.read(&format!("fr/{name}")).ends_with("Buvez chaud.\n"));
        room.assert_sound();
    }
}

#[test]
fn a_correction_outlasts_the_revert_of_a_rename_and_follows_the_next_one() {
    let room = translated().with_env("OPENPROSE_TO", "bot");
    room.sh("git mv en/a.md en/b.md && git commit -qm Rename")
        .ok();
    assert!(pass(&room).is_empty());
    room.sh(&format!("{SQUASH} && git revert --no-edit HEAD"))
        .ok();
    room.sh("git mv en/b.md en/c.md && git commit -qm Rename && git switch -q bot")
        .ok();
    edit(&room, "fr/b.md", "«Drink it hot.»", "Buvez chaud.");
    room.git(&["switch", "-q", "main"]);
    assert!(pass(&room).is_empty());
    room.prose("accept").ok();
    assert!(room.read("fr/c.md").ends_with("Buvez chaud.\n"));
    assert_eq!(room.git(&["ls-files", "fr"]).trim(), "fr/c.md");
    room.assert_sound();
}

/// A new version of the last block waits.
fn revised() -> Room {
    let room = translated().with_env("OPENPROSE_TO", "bot");
    edit(&room, "en/a.md", "Drink it hot.", "Drink it warm.");
    assert_eq!(pass(&room).len(), 1);
    room
}

#[test]
fn a_correction_of_a_render_that_the_source_reverted_stands_with_its_receipts() {
    let room = revised();
    room.sh(SQUASH).ok();
    on_side(&room, "«Drink it warm.»", "Buvez tiède.");
    room.git(&["revert", "--no-edit", "HEAD"]);
    assert!(pass(&room).is_empty());
    room.prose("accept").ok();
    assert!(room.read("fr/a.md").ends_with("Buvez tiède.\n"));
    room.assert_sound();
}

#[test]
fn a_correction_that_a_revert_puts_back_does_not_outrank_a_later_one() {
    let room = translated().with_env("OPENPROSE_TO", "bot");
    edit(&room, "fr/a.md", "«Drink it hot.»", "Buvez chaud.");
    edit(&room, "en/a.md", "Drink it hot.", "Drink it warm.");
    assert_eq!(pass(&room).len(), 1);
    room.sh(SQUASH).ok();
    on_side(&room, "«Drink it warm.»", "Buvez tiède.");
    room.git(&["revert", "--no-edit", "HEAD"]);
    assert!(pass(&room).is_empty());
    room.prose("accept").ok();
    assert!(room.read("fr/a.md").ends_with("Buvez tiède.\n"));
    room.assert_sound();
}

#[test]
fn a_correction_that_landed_and_was_reverted_is_not_proposed_again() {
    let room = revised();
    on_side(&room, "«Drink it warm.»", "Buvez tiède.");
    room.sh(&format!("{SQUASH} && git revert --no-edit HEAD"))
        .ok();
    assert!(pass(&room).is_empty());
    room.prose("accept").ok();
    assert!(room.read("fr/a.md").ends_with("«Drink it hot.»\n"));
    room.assert_sound();
}

#[test]
fn a_note_that_a_render_took_in_stays_when_the_source_goes_back() {
    let room = revised();
    on_side(&room, "«Boil the water.»", "«Boil the water.»\n\nUne note.");
    edit(&room, "en/a.md", "three", "four");
    assert_eq!(pass(&room).len(), 1);
    room.commit_file("en/a.md", PAGE);
    assert!(pass(&room).is_empty());
    room.prose("accept").ok();
    assert!(room.read("fr/a.md").contains("Une note."));
}

#[test]
fn an_amend_that_drops_nothing_which_landed_renders_nothing_again() {
    let room = proposed();
    room.sh(SQUASH).ok();
    edit(&room, "fr/a.md", "water.»", "water.» Vite.");
    edit(&room, "en/a.md", "the table", "the chart");
    room.advance("1m");
    assert_eq!(pass(&room).len(), 1);
    room.sh(&format!("{SQUASH} && git revert --no-edit HEAD"))
        .ok();
    on_side(
        &room,
        "«See [the chart](table.md).»",
        "Voir [ceci](table.md).",
    );
    edit(&room, "en/a.md", "the water", "the fresh water");
    edit(&room, "fr/a.md", "hot.»", "hot.» Santé.");
    room.commit_file("notes.txt", "A note.\n");
    room.advance("1m");
    assert_eq!(pass(&room).len(), 1);
    for message in ["Add a note", "Add the note"] {
        room.git(&["commit", "-q", "--amend", "-m", message]);
        room.advance("1m");
        let output = room.prose("reconcile").ok().to_string();
        assert!(!output.contains("asked for"), "{output}");
    }
    room.prose("accept").ok();
    let page = room.read("fr/a.md");
    assert!(page.contains("Voir [ceci]") && page.contains("Santé."));
    room.assert_sound();
}
