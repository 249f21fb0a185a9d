//! A page goes when the file that it was made from is deleted, and comes back with it.

use super::{PAGE, rendered};
use crate::room::Room;

fn without_source() -> Room {
    let room = rendered();
    room.remove("en/a.md");
    room.commit();
    room
}

#[test]
fn a_page_goes_with_its_source_and_returns_for_nothing_even_in_a_shallow_clone() {
    let room = without_source();
    room.prose("status --check -q").exits(1).says("fr/a.md");
    room.pass(&[]).says("deleted fr/a.md");
    assert!(!room.exists("fr/a.md"));
    room.prose("status --check").ok();
    room.assert_quiet();
    room.assert_sound();

    let clone = room.clone_to("clone", &["--depth=1"]);
    clone.commit_file("en/a.md", "one");
    clone.pass(&[]).says("put back fr/a.md");
    assert_eq!(clone.read("fr/a.md"), "ONE");
    clone.assert_quiet();
    clone.assert_sound();
}

#[test]
fn a_source_that_returns_changed_or_renamed_starts_from_its_old_page() {
    for (source, page) in [("en/a.md", "fr/a.md"), ("en/b.md", "fr/b.md")] {
        let room = rendered();
        room.commit_file("en/a.md", PAGE);
        room.pass(&["shout@en/a.md"]);
        room.remove("en/a.md");
        room.commit();
        room.pass(&[]);
        room.commit_file(source, format!("{PAGE}More.\n"));
        room.pass(&[&format!("shout@{source}")]);
        assert_eq!(room.read_home("before"), PAGE.to_uppercase());
        assert_eq!(room.git(&["ls-files", "fr"]).trim(), page);
        room.assert_quiet();
        room.assert_sound();
    }
}

#[test]
fn an_edited_page_stays_and_fails_the_check_until_a_person_decides() {
    let room = without_source();
    room.write("fr/a.md", "unsaved");
    room.pass(&[]).says("uncommitted");
    room.commit();
    room.assert_quiet();
    assert_eq!(room.read("fr/a.md"), "unsaved");
    room.prose("status --check").exits(1).says("fr/a.md");
    room.prose("prune").ok();
    room.prose("status --check").ok();
}

#[test]
fn a_page_that_a_person_puts_back_is_not_deleted_again() {
    let room = without_source();
    room.pass(&[]);
    room.commit_file("fr/a.md", "ONE");
    room.assert_quiet();
    room.prose("status --check").exits(1);
}

#[test]
fn a_narrower_glob_deletes_nothing() {
    let room = rendered();
    room.replace("src/shout.prose.md", "en/*.md", "en/*.txt");
    room.commit();
    room.pass(&[]);
    assert!(room.exists("fr/a.md"));
    room.prose("status --check").exits(1).says("fr/a.md");
}

#[test]
fn on_a_side_branch_the_deletion_waits_for_accept() {
    let room = without_source();
    room.git(&["config", "prose.to", "bot"]);
    room.pass(&[]).says("deleted fr/a.md");
    room.assert_quiet();
    assert!(room.exists("fr/a.md"));
    room.prose("review").ok().says("fr/a.md");
    room.prose("accept").ok();
    assert!(!room.exists("fr/a.md"));
    room.assert_sound();
}

#[test]
fn a_dry_run_and_a_plan_name_the_pages_that_would_go_or_come_back() {
    let room = without_source();
    for command in ["reconcile --dry-run", "plan --base HEAD~"] {
        room.prose(command).ok().says("would delete fr/a.md");
    }
    assert!(room.exists("fr/a.md"));
    room.pass(&[]);
    room.git(&["revert", "--no-edit", "HEAD~"]);
    room.prose("reconcile --dry-run")
        .ok()
        .says("would put back fr/a.md");
}
