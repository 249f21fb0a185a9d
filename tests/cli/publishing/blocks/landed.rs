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

fn correct(room: &Room) {
    room.git(&["switch", "-q", "bot"]);
    edit(room, "fr/a.md", "«Drink it hot.»", "Buvez chaud.");
    room.git(&["switch", "-q", "main"]);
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
    let room = proposed();
    room.sh(SQUASH).ok();
    correct(&room);
    room.git(&["revert", "--no-edit", "HEAD"]);
    edit(&room, "en/a.md", "three", "four");
    pass(&room);
    room.prose("accept").ok();
    assert!(room.read("fr/a.md").ends_with("Buvez chaud.\n"));
    room.assert_sound();
}
