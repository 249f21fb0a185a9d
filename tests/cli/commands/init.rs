//! `init`.

use serde_json::{Value, json};

use crate::room::{Room, snapshot};

/// Runs `init`, and then the commands that it prints.
fn init_and_follow(room: &Room, args: &str) -> Value {
    let made = room.prose(&format!("init --json {args}")).ok().json();
    let next: Vec<_> = made["next"]
        .as_array()
        .unwrap()
        .iter()
        .map(|command| command.as_str().unwrap())
        .collect();
    room.sh(&next.join(" && ")).ok();
    made
}

fn coverage(room: &Room) -> Value {
    room.prose("show api-drift").ok().json()["coverage"].clone()
}

#[test]
fn an_empty_directory_becomes_a_repository_and_a_native_root() {
    let room = Room::new();
    init_and_follow(&room, "'../a new/one'");
    let made = room.beside("a new/one");
    assert!(
        made.exists(".git") && made.exists("src/api-drift.prose.md") && !made.exists("story.txt")
    );
    assert_eq!(coverage(&made), json!({ "public": 3, "mentioned": 2 }));
    made.assert_sound();
}

#[test]
fn a_project_gets_an_attached_root_and_nothing_else() {
    let room = Room::new();
    for path in [
        "src/lib.rs",
        "build.rs",
        "tests/a.rs",
        "scripts/api-drift.sh",
    ] {
        room.write(path, "pub fn one() {}\npub fn two() {}\n");
    }
    room.commit_file("docs/a.md", "one");
    let head = room.head();
    snapshot!("init", [room.prose("init"), room.cd("src").prose("init")]);
    assert_eq!(
        (room.head(), &*room.git(&["status", "--porcelain"])),
        (head, "?? .agents/")
    );
    room.commit();
    room.prose("reconcile").ok();
    assert_eq!(coverage(&room), json!({ "public": 2, "mentioned": 1 }));
    room.assert_sound();
}

#[test]
fn the_globs_fit_the_project() {
    let room = Room::new();
    room.write("main.go", "func One() {}");
    room.write("my [lib]: `x`/a.py", "def two(): pass");
    room.write("packages/ui/b.tsx", "export function three() {}");
    room.write("node_modules/c.js", "export function no() {}");
    room.write("Doc/a.rst", "One");
    room.write("README", "two");
    let made = init_and_follow(&room, "");
    assert_eq!(
        made["watches"][1]["globs"],
        json!(["./README", "Doc/**/*.rst"])
    );
    assert_eq!(coverage(&room), json!({ "public": 3, "mentioned": 2 }));
}

#[test]
fn it_works_with_no_code_yet_and_where_the_root_is_ignored() {
    let room = Room::new();
    room.commit_file(".gitignore", ".agents\n");
    init_and_follow(&room, "");
    assert_eq!(coverage(&room), json!({ "public": 0, "mentioned": 0 }));
    room.write("src/lib.rs", "pub fn later() {}");
    room.commit_file("README.md", "later");
    room.prose("reconcile").ok();
    assert_eq!(coverage(&room), json!({ "public": 1, "mentioned": 1 }));
}

#[test]
fn the_global_root_is_a_repository_of_its_own() {
    let room = Room::new();
    init_and_follow(&room, "--global");
    assert!(room.home(".agents/prose/.git").exists() && !room.home(".git").exists());
    room.prose("status --global --check").ok();
}

#[test]
fn it_refuses_a_place_that_cannot_hold_a_root() {
    let room = Room::new();
    room.write(".agents", "mine");
    room.prose("init").exits(2).says("not a plain directory");
    room.prose("init .agents").exits(2).says("not a directory");
    assert_eq!(room.read(".agents"), "mine");
    Room::init(&["--bare"])
        .prose("init")
        .exits(2)
        .says("no work tree");
}
