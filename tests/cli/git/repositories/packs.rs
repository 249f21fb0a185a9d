//! Every commit is a pack, and the packs must not pile up.

use super::with_copy;
use crate::room::Room;

/// Enough commits for one repack.
fn many_commits(room: &Room) {
    for _ in 0..28 {
        room.advance("1m");
        room.prose("trigger copy").ok();
    }
    let packs = room
        .sh("ls .git/objects/pack/*.pack")
        .stdout
        .lines()
        .count();
    assert!(packs < 20, "{packs} packs");
    room.assert_sound();
}

#[test]
fn repacking_leaves_alone_what_is_not_ours() {
    for index in ["true", "git multi-pack-index write"] {
        let room = with_copy(Room::new());
        room.git(&["repack", "-adq"]);
        room.sh("echo packed | git hash-object -w --stdin | git pack-objects -q .git/objects/pack/pack; git prune")
            .ok();
        room.sh("echo loose | git hash-object -w --stdin").ok();
        room.pass(&["copy"]);
        room.sh(index).ok();
        let theirs = "ls .git/objects/pack/pack-* .git/objects/??/*";
        let before = room.sh(theirs).ok().stdout;
        many_commits(&room);
        assert_eq!(room.sh(theirs).stdout, before);
    }
}

#[test]
fn git_gc_may_run_beside_passes() {
    let room = with_copy(Room::new());
    let passes = "for n in 1 2 3 4 5 6 7 8 9 10; do git prose trigger copy --id $n || exit; done";
    room.sh(&format!("(until [ -e ~/done ]; do git gc -q; done) & ({passes}); code=$?; : >~/done; wait; exit $code"))
        .ok();
    assert_eq!(room.chain("copy").len(), 10);
    room.assert_sound();
}
