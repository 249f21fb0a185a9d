//! `git log` as an input.

use serde_json::Value;

use crate::room::Room;

fn change(room: &Room, path: &str, subject: &str) {
    room.write(path, subject);
    room.git(&["add", "-A"]);
    room.git(&["commit", "-qm", subject]);
}

fn log(need: &str) -> Room {
    let room = Room::new();
    room.node("log")
        .requires(need)
        .runtime("publish", "lib/LOG")
        .render("cp $PROSE_RENDER $HOME/render; mkdir -p lib; echo x >>lib/LOG");
    change(&room, "lib/a", "First");
    room.pass(&["log"]);
    room
}

fn subjects(room: &Room) -> Vec<String> {
    let render: Value = serde_json::from_str(&room.read_home("render")).unwrap();
    let slot = render["moved"]
        .as_object()
        .unwrap()
        .values()
        .next()
        .unwrap();
    slot["commits"]
        .as_array()
        .unwrap()
        .iter()
        .map(|commit| commit["subject"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn only_peoples_commits_count_even_under_our_trailer() {
    let room = log("`git log`");
    room.remove(".git/prose");
    room.assert_quiet();
    room.write("other", "x");
    room.git(&["add", "-A"]);
    room.git(&["commit", "-q", "--amend", "--no-edit"]);
    room.pass(&["log"]);
    change(&room, "other", "Second");
    change(&room, "lib/a", "Third");
    room.pass(&["log"]);
    assert_eq!(subjects(&room), ["Third", "Second"]);
}

#[test]
fn a_change_that_was_reverted_counts_and_a_rewrite_lists_all_again() {
    let room = log("`git log -- lib`");
    change(&room, "other", "Elsewhere");
    room.assert_quiet();
    change(&room, "lib/a", "Second");
    room.git(&["revert", "--no-edit", "HEAD"]);
    room.pass(&["log"]);
    assert_eq!(subjects(&room).len(), 2);
    room.git(&["checkout", "-q", "--orphan", "fresh"]);
    room.git(&["commit", "-qm", "Squashed"]);
    room.pass(&["log"]);
    assert_eq!(subjects(&room), ["Squashed"]);
}

#[test]
fn a_shallow_clone_rests_or_defers_and_sync_deepens() {
    let room = log("`git log -- lib`");
    room.clone_to("quiet", &["--depth=1"]).assert_quiet();
    change(&room, "lib/a", "Second");
    change(&room, "lib/a", "Third");
    let clone = room
        .clone_to("server", &["--bare"])
        .clone_to("shallow", &["--depth=1"]);
    clone
        .prose("reconcile")
        .exits(3)
        .ran(&[])
        .says("git fetch --unshallow");
    clone.prose("reconcile --sync").ok().ran(&["log"]);
    assert_eq!(subjects(&room), ["Third", "Second"]);
}

#[test]
fn a_commit_comes_with_its_tags_and_diff_and_a_new_tag_wakes_once() {
    let room = log("`git log -- lib`");
    room.write("private", "outside the paths");
    change(&room, "lib/a", "Second");
    room.git(&["tag", "v1.0"]);
    room.pass(&["log"]);
    let render: Value = serde_json::from_str(&room.read_home("render")).unwrap();
    let commit = &render["moved"]["log:lib"]["commits"][0];
    assert_eq!(commit["tags"][0], "v1.0");
    assert!(!render["moved"].to_string().contains("+Second"));
    let diff = render["diffs"][commit["id"].as_str().unwrap()]
        .as_str()
        .unwrap();
    assert!(
        diff.contains("+Second") && !diff.contains("outside"),
        "{diff}"
    );
    room.assert_quiet();
    room.git(&["tag", "v1.1"]);
    room.pass(&["log"]);
    room.git(&["tag", "-d", "v1.1"]);
    room.assert_quiet();
}
