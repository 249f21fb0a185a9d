//! File slots: what a glob matches, and what a render finds in its directory.

use serde_json::{Value, json};

use crate::room::Room;

/// Publishes the names of the files that it was given.
const LIST: &str = r#"find . -type f ! -path './scripts/*' | sort | awk 'BEGIN { printf "{\"files\": [" }
    { printf "%s\"%s\"", (NR > 1 ? "," : ""), substr($0, 3) } END { print "]}" }'"#;

fn watching(needs: &[&str], files: &[&str]) -> Room {
    let room = Room::new();
    needs
        .iter()
        .fold(room.node("list"), |node, need| {
            node.requires(&format!("`{need}`: watched"))
        })
        .render(LIST);
    files.iter().for_each(|path| room.write(path, "one\n"));
    room.commit();
    room.pass(&["list"]);
    room
}

fn given(room: &Room) -> Value {
    room.truth("list")["files"].clone()
}

#[test]
fn a_star_stays_in_its_directory_and_two_go_deeper() {
    let files = ["a.md", "docs/a.md", "docs/b.txt", "docs/deep/er/c.md"];
    assert_eq!(
        given(&watching(&["docs/*.md"], &files)),
        json!(["docs/a.md"])
    );
    assert_eq!(
        given(&watching(&["docs/**/*.md"], &files)),
        json!(["docs/a.md", "docs/deep/er/c.md"])
    );
    assert_eq!(
        given(&watching(&["docs/"], &files)),
        json!(["docs/a.md", "docs/b.txt", "docs/deep/er/c.md"])
    );
}

#[test]
fn edits_additions_deletions_renames_and_modes_all_count() {
    let room = watching(&["docs/**/*.md"], &["docs/a.md"]);
    let changes = [
        ("echo two >docs/a.md", json!(["docs/a.md"])),
        ("echo new >'docs/é b.md'", json!(["docs/é b.md"])),
        ("chmod +x docs/a.md", json!(["docs/a.md"])),
        ("mv docs/a.md docs/c.md", json!(["docs/a.md", "docs/c.md"])),
        ("rm -r docs", json!(["docs/c.md", "docs/é b.md"])),
    ];
    for (change, paths) in changes {
        room.sh(change).ok();
        room.commit();
        room.pass(&["list"]);
        assert_eq!(
            room.last_receipt("list")["wake"],
            json!({"source": "external", "refs": paths}),
            "{change}"
        );
    }
    assert_eq!(given(&room), json!([]));
}

#[test]
fn excluded_unmatched_and_uncommitted_files_do_not_count() {
    let room = watching(
        &["docs/**/*.md", "!docs/old/**"],
        &["docs/a.md", "docs/old/b.md"],
    );
    assert_eq!(given(&room), json!(["docs/a.md"]));
    room.write("docs/old/b.md", "two\n");
    room.commit_file("docs/c.txt", "new\n");
    room.write("docs/a.md", "not committed\n");
    room.write("docs/d.md", "not added\n");
    room.assert_quiet();
}

#[test]
fn a_glob_over_everything_never_matches_state() {
    let room = watching(&["**/*.json"], &["a.json"]);
    room.assert_quiet();
    room.commit_file("b.json", "{}");
    room.pass(&["list"]);
    assert_eq!(given(&room), json!(["a.json", "b.json"]));
}

#[test]
fn an_executable_file_stays_executable() {
    let room = Room::new();
    room.node("tool").runtime("command", "./tool.sh").by_agent();
    room.write("tool.sh", "#!/bin/sh\necho '{\"ran\": true}'\n");
    room.sh("chmod +x tool.sh").ok();
    room.commit();
    room.prose("reconcile").ok();
    assert_eq!(room.truth("tool"), json!({"ran": true}));
}

#[test]
fn a_link_counts_as_its_target() {
    let room = watching(
        &["docs/**/*.md"],
        &["docs/a.md", "shared/b.txt", "more/c.md"],
    );
    room.sh("ln -s ../shared/b.txt docs/b.md && ln -s ../more docs/more")
        .ok();
    room.commit();
    room.pass(&["list"]);
    assert_eq!(
        given(&room),
        json!(["docs/a.md", "docs/b.md", "docs/more/c.md"])
    );
    for target in ["shared/b.txt", "more/c.md"] {
        room.assert_quiet();
        room.commit_file(target, "two\n");
        room.pass(&["list"]);
    }
}

#[test]
fn links_that_lead_nowhere_and_submodules_are_left_out_with_a_warning() {
    let room = watching(&["docs/"], &["docs/a.md"]);
    room.write_home("private", "not in the commit\n");
    room.sh(r#"cd docs && ln -s "$HOME/private" absolute && ln -s ../../home/private outside && ln -s loop loop && ln -s . here"#).ok();
    room.write("docs/a.md", "two\n");
    room.commit();
    room.pass(&["list"]).says("leaves out");
    assert_eq!(given(&room), json!(["docs/a.md"]));

    let room = watching(&["docs/"], &["docs/a.md"]);
    room.write("docs/a.md", "two\n");
    room.git(&[
        "update-index",
        "--add",
        "--cacheinfo",
        &format!("160000,{},docs/module", room.head()),
        "docs/a.md",
    ]);
    room.git(&["commit", "-qm", "Add a submodule"]);
    room.pass(&["list"]).says("docs/module");
    assert_eq!(given(&room), json!(["docs/a.md"]));
}

#[test]
fn a_slot_that_matches_nothing_warns_and_renders() {
    let room = Room::new();
    room.node("list")
        .requires("`docs/*.md`: the manual")
        .render(LIST);
    room.commit();
    room.pass(&["list"]).says("matches no committed file");
    room.commit_file("docs/a.md", "");
    room.pass(&["list"]);
}

#[test]
fn a_shallow_clone_names_the_same_changed_files() {
    let room = watching(
        &["docs/", "one.txt"],
        &["docs/a.md", "docs/b.md", "docs/c.md", "one.txt"],
    );
    room.commit_file("docs/b.md", "two\n");
    room.commit_file("one.txt", "two\n");
    room.remove("docs/c.md");
    room.commit();
    let shallow = room.clone_to("shallow", &["--depth=1"]);
    room.pass(&["list"]);
    shallow.pass(&["list"]);
    assert_eq!(
        room.last_receipt("list")["wake"]["refs"],
        json!(["docs/b.md", "docs/c.md", "one.txt"])
    );
    assert_eq!(shallow.chain("list"), room.chain("list"));
}

#[test]
fn a_receipt_lists_twenty_causes_at_most() {
    let room = watching(&["docs/"], &["docs/a.md"]);
    (0..30).for_each(|n| room.write(&format!("docs/{n}.md"), ""));
    room.commit();
    room.pass(&["list"]);
    assert_eq!(
        room.last_receipt("list")["wake"]["refs"]
            .as_array()
            .unwrap()
            .len(),
        20
    );
}
