//! The pass that has nothing to do, and the caches that make it quick.

use crate::room::Room;

/// `copy` reads a file and `reader` reads `copy`, at rest, with the quiet note in place.
fn at_rest() -> Room {
    let room = Room::new();
    room.node("copy")
        .requires("`data/*.json`: the data")
        .render("cat data/*.json");
    room.node("reader")
        .requires("`copy`: the data")
        .render("input copy");
    room.commit_file("data/a.json", r#"{"n": 1}"#);
    room.pass(&["copy", "reader"]);
    room.assert_quiet();
    room
}

#[test]
fn a_quiet_pass_needs_no_other_program() {
    let room = at_rest();
    let alone = room.with_env("PATH", "");
    let is_quiet = |room: &Room| assert_eq!(room.prose("reconcile").ok().stdout, "nothing to do\n");
    is_quiet(&alone);
    room.commit_file("unwatched.txt", "");
    is_quiet(&alone);
    room.remove(".git/prose");
    is_quiet(&alone);
    is_quiet(
        &room
            .clone_to("shallow", &["--depth=1"])
            .with_env("PATH", ""),
    );
}

#[test]
fn no_change_that_matters_is_passed_over() {
    let room = at_rest();
    let changes: [(&str, &[&str]); 7] = [
        ("echo '{\"n\": 2}' >data/a.json", &["copy", "reader"]),
        ("echo '# edited' >>scripts/reader.sh", &["reader"]),
        ("mv data elsewhere && ln -s elsewhere data", &[]),
        ("echo '{\"n\": 3}' >elsewhere/a.json", &["copy", "reader"]),
        (
            "rm data && mv elsewhere data && mv scripts/reader.sh real.sh && ln -s ../real.sh scripts/reader.sh",
            &[],
        ),
        ("echo '# again' >>real.sh", &["reader"]),
        ("git rm -rq state/world-model/reader", &["reader"]),
    ];
    for (change, renders) in changes {
        room.sh(change).ok();
        room.commit();
        // The change is not in the newest commit.
        room.commit();
        room.pass(renders);
        room.assert_quiet();
    }
}

#[test]
fn a_file_that_a_command_names_counts_from_when_it_is_committed() {
    let room = Room::new();
    room.script("show", "test ! -e \"$1\" || exec cat \"$1\"; echo {}");
    room.node("show")
        .runtime("command", "sh scripts/show.sh ./extra.json")
        .by_agent();
    room.commit();
    room.pass(&["show"]);
    room.assert_quiet();
    room.commit_file("extra.json", r#"{"n": 1}"#);
    room.pass(&["show"]);
    assert_eq!(room.truth("show")["n"], 1);
}

#[test]
fn a_contract_that_is_a_link_follows_its_target() {
    let room = at_rest();
    room.sh("mv src/reader.prose.md kept.txt && ln -s ../kept.txt src/reader.prose.md")
        .ok();
    room.commit();
    room.pass(&[]);
    room.assert_quiet();
    room.replace("kept.txt", "What the test", "What the user");
    room.commit();
    room.pass(&["reader"]);
}

#[test]
fn neither_a_reset_nor_a_pass_over_some_nodes_leaves_it_quiet() {
    let room = at_rest();
    room.commit_file("data/a.json", r#"{"n": 2}"#);
    room.prose("reconcile copy").ok().ran(&["copy"]);
    room.pass(&["reader"]);
    room.git(&["reset", "-q", "--hard", "HEAD^"]);
    room.sh("git reflog expire --expire=now --all && git gc -q --prune=now")
        .ok();
    room.pass(&["reader"]);
    room.prose("trigger reader --queue").ok();
    room.pass(&["reader"]);
}

#[test]
fn rotten_caches_count_as_absent() {
    let room = at_rest();
    room.sh("find .git/prose -type f | while read -r file; do echo rot >\"$file\"; done")
        .ok();
    room.assert_quiet();
    room.commit_file("data/a.json", r#"{"n": 2}"#);
    room.pass(&["copy", "reader"]);
    room.assert_sound();
}
