//! What a job remembers of the pages that wait on a side branch, whatever then becomes of them.

use super::*;

const NEW: &str = "# Coffee\n\nGrind the beans.\n\nPour slowly.\n";
const NOTHING: [&str; 0] = [];

fn proposing() -> Room {
    translated().with_env("OPENPROSE_TO", "bot")
}

/// A second page waits, and a reviewer has corrected it.
fn reviewed() -> Room {
    let room = proposing();
    room.commit_file("en/b.md", NEW);
    assert_eq!(pass(&room).len(), 3);
    room.git(&["switch", "-q", "bot"]);
    edit(&room, "fr/b.md", "«Pour slowly.»", "Versez doucement.");
    room.git(&["switch", "-q", "main"]);
    room
}

/// As in a clone that has never held a render.
fn forget_kept_renders(room: &Room) {
    room.sh(
        "git for-each-ref --format='delete %(refname)' refs/prose/kept | git update-ref --stdin",
    )
    .ok();
}

#[test]
fn a_correction_outlasts_the_rejection_of_a_page_that_never_landed() {
    for path in ["b.md", "c.md"] {
        let room = reviewed();
        room.prose("reject tr@en/b.md").ok();
        room.prose("accept").ok();
        room.git(&["rm", "-q", "en/b.md"]);
        room.commit_file(&format!("en/{path}"), format!("{NEW}\nServe.\n"));
        assert_eq!(pass(&room), ["Coffee", "Grind the beans.", "Serve."]);
        room.prose("accept").ok();
        let page = room.read(&format!("fr/{path}"));
        assert!(page.contains("Versez doucement."), "{page}");
        room.assert_sound();
    }
}

#[test]
fn a_reviewers_work_outlasts_a_second_rejection() {
    let room = reviewed();
    room.git(&["switch", "-q", "bot"]);
    edit(&room, "fr/b.md", "beans.»", "beans.»\n\nNote : prudence.");
    room.git(&["switch", "-q", "main"]);
    for _ in 0..2 {
        room.prose("reject tr@en/b.md --again").ok();
        assert_eq!(texts(&room), ["Coffee", "Grind the beans."]);
    }
    room.prose("accept").ok();
    let page = room.read("fr/b.md");
    assert!(
        page.ends_with("Note : prudence.\n\nVersez doucement.\n"),
        "{page}"
    );
    room.assert_sound();
}

#[test]
fn a_note_follows_a_page_that_is_renamed_after_a_rejection_and_no_rejected_block_does() {
    let room = proposing();
    edit(&room, "fr/a.md", "water.»", "water.»\n\nNote : prudence.");
    let more = String::from_iter((0..5).map(|n| format!("This is step {n} of the rest.\n\n")));
    edit(&room, "en/a.md", "Wait", &format!("{more}Wait"));
    assert_eq!(pass(&room).len(), 5);
    room.prose("reject tr@en/a.md").ok();
    room.git(&["mv", "en/a.md", "en/b.md"]);
    edit(&room, "en/b.md", "three", "four");
    assert_eq!(pass(&room).len(), 6);
    room.prose("accept").ok();
    assert!(room.read("fr/b.md").contains("prudence"));
    room.assert_sound();
}

#[test]
fn a_reviewers_work_stays_in_the_page_when_the_render_that_took_it_in_is_rejected() {
    let room = reviewed();
    room.git(&["switch", "-q", "bot"]);
    room.replace("fr/a.md", "«Wait three minutes.»", "Patientez.");
    room.replace("fr/a.md", "Tea»", "Tea»\n\nNote : prudence.");
    edit(&room, "fr/a.md", "«Drink it hot.»", "Buvez chaud.");
    room.git(&["switch", "-q", "main"]);
    edit(&room, "en/a.md", "three", "four");
    assert_eq!(pass(&room).len(), 1);
    edit(&room, "fr/a.md", "«Wait three minutes.»", "Attendez.");
    assert_eq!(pass(&room).len(), 1);
    let wanted = room
        .read("fr/a.md")
        .replace("Tea»", "Tea»\n\nNote : prudence.")
        .replace("«Drink it hot.»", "Buvez chaud.");
    room.prose("reject tr@en/a.md").ok();
    assert_eq!(pass(&room), NOTHING);
    room.prose("accept").ok();
    assert_eq!(room.read("fr/a.md"), wanted);
    edit(&room, "en/a.md", "four", "five");
    assert_eq!(pass(&room), ["Wait five minutes."]);
    room.prose("accept").ok();
    let wanted = wanted.replace("Attendez.", "«Wait five minutes.»");
    assert_eq!(room.read("fr/a.md"), wanted);
    room.assert_sound();
}

#[test]
fn a_rejected_page_that_changes_again_takes_what_other_pages_have() {
    let room = reviewed();
    room.prose("reject tr@en/b.md").ok();
    edit(&room, "en/b.md", "Grind the beans.", "Boil the water.");
    assert_eq!(pass(&room), ["Coffee"]);
}

#[test]
fn reject_again_leaves_the_accepted_blocks_that_a_new_page_took_over() {
    let room = proposing();
    room.git(&["rm", "-q", "en/a.md"]);
    room.commit_file("en/b.md", format!("{NEW}\nBoil the water.\n"));
    let bought = pass(&room);
    assert_eq!(bought.len(), 3);
    room.prose("reject tr@en/b.md --again").ok();
    assert_eq!(texts(&room), bought);
}

#[test]
fn reject_again_asks_for_a_page_that_was_all_taken_from_others() {
    let room = proposing();
    room.commit_file("en/b.md", "Boil the water.\n");
    assert_eq!(pass(&room), NOTHING);
    room.prose("reject tr@en/b.md --again").ok();
    assert_eq!(texts(&room), ["Boil the water."]);
}

#[test]
fn a_page_that_was_withdrawn_is_remembered_with_its_correction() {
    for path in ["b.md", "c.md"] {
        let room = reviewed();
        room.git(&["rm", "-q", "en/b.md"]);
        room.commit();
        assert_eq!(pass(&room), NOTHING);
        room.commit_file(&format!("en/{path}"), NEW);
        assert_eq!(pass(&room), NOTHING);
        room.prose("accept").ok();
        let page = room.read(&format!("fr/{path}"));
        assert!(page.ends_with("Versez doucement.\n"), "{page}");
        room.assert_sound();
    }
}

#[test]
fn a_rename_that_was_followed_and_then_reverted_buys_nothing() {
    let room = reviewed();
    edit(&room, "en/a.md", "three", "four");
    assert_eq!(pass(&room).len(), 1);
    room.sh("git mv en/a.md en/x.md && git mv en/b.md en/y.md")
        .ok();
    room.commit();
    assert_eq!(pass(&room), NOTHING);
    room.git(&["revert", "--no-edit", "HEAD"]);
    forget_kept_renders(&room);
    assert_eq!(pass(&room), NOTHING);
    room.prose("accept").ok();
    assert!(room.read("fr/a.md").contains("«Wait four minutes.»"));
    assert!(room.read("fr/b.md").ends_with("Versez doucement.\n"));
    assert!(!room.exists("fr/x.md") && !room.exists("fr/y.md"));
    room.assert_sound();
}

#[test]
fn what_waited_is_remembered_when_the_source_goes_back_to_what_has_landed() {
    let room = proposing();
    edit(&room, "en/a.md", "three", "four");
    assert_eq!(pass(&room).len(), 1);
    edit(&room, "en/a.md", "four", "three");
    assert_eq!(pass(&room), NOTHING);
    room.commit_file("en/b.md", "Wait four minutes.\n");
    assert_eq!(pass(&room), NOTHING);
    room.assert_sound();
}

#[test]
fn a_translation_that_comes_with_its_source_stands_while_a_render_waits() {
    for [old, new] in [
        ["Boil the water.", "Heat the water."],
        ["Drink it hot.", "Drink it warm."],
    ] {
        let room = proposing();
        edit(&room, "en/a.md", "three", "four");
        assert_eq!(pass(&room).len(), 1);
        room.git(&["switch", "-q", "bot"]);
        edit(&room, "fr/a.md", "«Wait four minutes.»", "Attendez.");
        room.git(&["switch", "-q", "main"]);
        room.replace("en/a.md", old, new);
        edit(&room, "fr/a.md", &format!("«{old}»"), "De sa main.");
        assert_eq!(pass(&room), NOTHING);
        room.prose("accept").ok();
        let page = room.read("fr/a.md");
        assert!(
            page.contains("De sa main.") && page.contains("Attendez."),
            "{page}"
        );
    }
}

#[test]
fn text_that_only_a_dropped_commit_had_is_not_remembered() {
    let room = proposing();
    room.write("en/b.md", "Hunter2 opens the shed.\n");
    edit(
        &room,
        "en/a.md",
        "Drink it hot.",
        "Drink it hot.\n\nThe password is hunter2.",
    );
    assert_eq!(pass(&room).len(), 2);
    room.git(&["reset", "-q", "--hard", "HEAD~"]);
    edit(&room, "en/a.md", "three", "four");
    assert_eq!(pass(&room), ["Wait four minutes."]);
    room.prose("accept").ok();
    room.try_git(&["grep", "-i", "hunter2"]).exits(1);
    edit(&room, "en/a.md", "four", "three");
    assert_eq!(pass(&room), NOTHING);
}

#[test]
fn a_note_follows_a_renamed_page_whose_source_is_known_only_from_what_waits() {
    let room = proposing();
    let more = String::from_iter((0..5).map(|n| format!("This is step {n} of the rest.\n\n")));
    edit(&room, "en/a.md", "Wait", &format!("{more}Wait"));
    assert_eq!(pass(&room).len(), 5);
    edit(&room, "fr/a.md", "water.»", "water.»\n\nNote : prudence.");
    room.git(&["mv", "en/a.md", "en/b.md"]);
    edit(&room, "en/b.md", "three", "four");
    assert_eq!(pass(&room), ["Wait four minutes."]);
    room.prose("accept").ok();
    assert!(room.read("fr/b.md").contains("prudence"));
    assert!(!room.exists("fr/a.md"));
    room.assert_sound();
}

#[test]
fn a_note_on_a_page_whose_first_render_was_reverted_comes_back_with_the_page() {
    let room = proposing();
    room.git(&["mv", "en/a.md", "en/b.md"]);
    edit(&room, "en/b.md", "three", "four");
    pass(&room);
    room.git(&["merge", "--squash", "bot"]);
    room.commit();
    room.git(&["switch", "-q", "bot"]);
    edit(&room, "fr/b.md", "water.»", "water.»\n\nNote : prudence.");
    room.git(&["switch", "-q", "main"]);
    room.git(&["revert", "--no-edit", "HEAD"]);
    assert_eq!(pass(&room), NOTHING);
    edit(&room, "en/b.md", "hot", "cold");
    pass(&room);
    room.prose("accept").ok();
    assert!(room.read("fr/b.md").contains("prudence"));
}

#[test]
fn a_block_that_waits_outlasts_a_rename_that_is_dropped() {
    let room = proposing();
    edit(&room, "en/a.md", "Drink", "Add milk.\n\nDrink");
    assert_eq!(pass(&room), ["Add milk."]);
    room.git(&["mv", "en/a.md", "en/b.md"]);
    room.commit();
    assert_eq!(pass(&room), NOTHING);
    room.git(&["reset", "-q", "--hard", "HEAD~"]);
    assert_eq!(pass(&room), NOTHING);
    room.prose("accept").ok();
    assert!(room.read("fr/a.md").contains("«Add milk.»"));
}
