//! A pass takes back what it can prove that it wrote, and nothing else.

use super::{PAY, run_with_shim};
use crate::room::Room;

/// `news` adds a line to `NEWS.md`, and `slow` follows it. Both have run twice, and are due again.
fn news(report: &str) -> Room {
    let room = Room::new();
    let script =
        format!("{report}\ncat in.txt >>NEWS.md; echo \"{{\\\"v\\\": \\\"$(cat in.txt)\\\"}}\"");
    room.node("news")
        .requires("`in.txt`")
        .runtime("publish", "NEWS.md")
        .render(&script);
    room.node("slow")
        .requires("`news`: all of it")
        .render("stall; echo {}");
    for line in ["one\n", "two\n"] {
        room.commit_file("in.txt", line);
        room.pass(&["news", "slow"]);
    }
    room.commit_file("in.txt", "three\n");
    room
}

#[test]
fn a_file_that_a_person_cuts_short_before_the_commit_stays_cut() {
    for path in ["NEWS.md", "state/world-model/news/published/truth.json"] {
        for text in ["one\n", "", "{"] {
            let room = news(":");
            let pass = room.start_stalled("reconcile", "slow");
            room.write(path, text);
            room.release();
            assert_ne!(pass.wait().code, Some(0));
            room.prose("reconcile");
            assert_eq!(room.read(path), text);
            assert_eq!(room.git(&["status", "--porcelain"]), format!(" M {path}"));
        }
    }
}

#[test]
fn a_published_file_that_a_person_cuts_short_after_a_kill_stays_cut() {
    let room = news(PAY);
    assert!(run_with_shim(
        &room,
        "reconcile",
        "[ $1 != apply ] || { real \"$@\"; die; }"
    ));
    room.write("NEWS.md", "one\n");
    room.prose("reconcile")
        .exits(3)
        .ran(&[])
        .says("NEWS.md has uncommitted changes");
    assert_eq!(room.read("NEWS.md"), "one\n");
    assert_eq!(room.git(&["status", "--porcelain"]), " M NEWS.md");
}

#[test]
fn what_an_overlapping_git_command_wrote_back_is_cleared_up() {
    let races = [
        // `git commit` and `git stash` write back the index that they began with.
        "git read-tree before",
        // `git reset --hard` got to the files, and found the branch locked.
        "git read-tree -u --reset before",
        // It wrote back the `HEAD` that it began with.
        "git reset -q --soft before",
        "git reset -q before",
    ];
    for race in races {
        let room = news(PAY);
        room.git(&["branch", "before"]);
        room.pass(&["news", "slow"]);
        room.sh(&format!("{race} && echo mine >notes && git add notes"))
            .ok();
        assert!(
            !room
                .prose("reconcile")
                .ok()
                .renders
                .contains(&"news".to_owned()),
            "{race}"
        );
        assert_eq!(room.git(&["status", "--porcelain"]), "A  notes", "{race}");
        assert_eq!(room.read("NEWS.md"), "one\ntwo\nthree\n");
    }
}

#[test]
fn an_earlier_version_that_a_person_checks_out_stays() {
    let room = news(PAY);
    room.git(&["branch", "before"]);
    room.pass(&["news", "slow"]);
    room.git(&["checkout", "before", "--", "NEWS.md"]);
    room.pass(&[]);
    assert_eq!(room.git(&["status", "--porcelain"]), "M  NEWS.md");
}
