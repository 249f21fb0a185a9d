//! Every kind of repository and checkout.

mod packs;
mod setups;

use crate::room::Room;

/// Commits `copy`, which publishes `data.json`.
pub fn with_copy(room: Room) -> Room {
    room.write("data.json", r#"{"n": 0}"#);
    room.node("copy")
        .requires("`data.json`: the data")
        .render("stall; cat data.json");
    room.commit();
    room
}

/// An edit is rendered and committed, once.
#[track_caller]
fn follows(room: &Room, n: u32) {
    room.write("data.json", format!(r#"{{"n": {n}}}"#));
    room.git(&["commit", "-qm", "Edit", "data.json"]);
    room.pass(&["copy"]);
    assert_eq!(room.truth("copy")["n"], n);
    room.assert_quiet();
}

#[test]
fn two_work_trees_run_passes_at_once() {
    let room = with_copy(Room::new());
    room.git(&["worktree", "add", "-q", "-b", "side", "../side"]);
    let side = room.beside("side");
    side.commit_file("data.json", r#"{"n": 7}"#);
    let running = [
        room.start_stalled("reconcile", "copy"),
        side.start_stalled("reconcile", "copy"),
    ];
    room.release();
    for pass in running {
        pass.wait().ok();
    }
    assert_eq!(
        (
            room.truth("copy")["n"].as_u64(),
            side.truth("copy")["n"].as_u64()
        ),
        (Some(0), Some(7))
    );
    room.assert_sound();
    side.assert_sound();
}

#[test]
fn a_bare_repository_and_a_work_tree_of_it() {
    let bare = with_copy(Room::new()).clone_to("bare.git", &["--bare"]);
    bare.pass(&["copy"]);
    bare.assert_quiet();
    bare.prose("show copy").ok().says("\"n\"");
    bare.git(&["worktree", "add", "-q", "-b", "side", "../side"]);
    follows(&bare.beside("side"), 1);
    bare.beside("side").assert_sound();
    bare.assert_sound();
}

#[test]
fn a_bare_repository_leaves_a_branch_that_a_work_tree_has_out() {
    let bare = with_copy(Room::new()).clone_to("bare.git", &["--bare"]);
    bare.git(&["worktree", "add", "-q", "../main", "main"]);
    bare.prose("reconcile")
        .exits(3)
        .ran(&[])
        .says("checked out");
    bare.beside("main").pass(&["copy"]);
    bare.beside("main").assert_sound();
}

#[test]
fn a_shallow_clone_carries_on() {
    let room = with_copy(Room::new());
    follows(&room, 1);
    let shallow = room.clone_to("shallow", &["--depth=1"]);
    shallow.assert_quiet();
    follows(&shallow, 2);
    shallow.assert_sound();
}

#[test]
fn a_partial_clone_fetches_in_batches() {
    let room = Room::new();
    room.git(&["config", "uploadpack.allowFilter", "true"]);
    for n in 0..24 {
        room.write(&format!("docs/{n}/deep/page.md"), format!("page {n}\n"));
        room.write(&format!("data/{n}.txt"), format!("{n}\n"));
        let node = room
            .node(&format!("n{n}"))
            .requires("`docs/**/*.md`: the manual");
        node.requires(&format!("`data/{n}.txt`: a number"))
            .render(&format!("echo '{{\"n\": {n}}}'"));
    }
    room.commit();
    room.prose("reconcile").ok();
    room.commit_file("docs/0/deep/page.md", "changed\n");
    for (name, filter) in [
        ("blobless", "--filter=blob:none"),
        ("treeless", "--filter=tree:0"),
    ] {
        let clone = room.clone_to(name, &["--bare", filter]);
        assert_eq!(clone.prose("reconcile").ok().renders.len(), 24);
        clone.prose("verify").ok();
        let fetches: usize = clone
            .sh("ls objects/pack/*.promisor | wc -l")
            .stdout
            .trim()
            .parse()
            .unwrap();
        assert!(fetches < 16, "{fetches} fetches with {filter}");
        clone.assert_sound();
    }
}

#[test]
fn a_sparse_checkout_stays_as_sparse_as_it_was() {
    for cone in ["src", "other", "state"] {
        let room = with_copy(Room::new());
        room.commit_file("other/file", "text");
        room.git(&["sparse-checkout", "set", "--cone", "--sparse-index", cone]);
        for n in 1..3 {
            follows(&room, n);
        }
        for dir in ["src", "other", "state", "scripts", "dist"] {
            assert_eq!(
                room.exists(dir),
                dir == cone,
                "{dir}, with the cone at {cone}"
            );
        }
        assert_eq!(room.git(&["sparse-checkout", "list"]), cone);
        assert!(
            room.git(&["ls-files", "--sparse"])
                .lines()
                .any(|path| path == "scripts/")
        );
        room.assert_sound();
    }
}

#[test]
fn an_attached_root_outside_the_cone_is_found_in_head() {
    let room = with_copy(Room::new().rooted(".agents/prose"));
    room.git(&[
        "sparse-checkout",
        "set",
        "--cone",
        "--sparse-index",
        "scripts",
    ]);
    follows(&room, 1);
    assert!(!room.exists(".agents"));
    room.assert_sound();
}

#[test]
fn sha256_and_reftable() {
    for format in ["--object-format=sha256", "--ref-format=reftable"] {
        if Room::new()
            .try_git(&["init", "-q", format, "../probe"])
            .code
            != Some(0)
        {
            println!("skipped: this git has no {format}");
            continue;
        }
        let room = with_copy(Room::init(&[format]));
        follows(&room, 1);
        room.git(&["worktree", "add", "-q", "-b", "side", "../side"]);
        follows(&room.beside("side"), 2);
        room.commit_file(&room.state("copy", "published/truth.json"), "{}");
        room.prose("resolve copy").ok();
        room.prose("trigger copy").ok().ran(&["copy"]);
        room.assert_sound();
    }
}

#[test]
fn a_root_inside_a_submodule_commits_there() {
    let inner = with_copy(Room::new());
    inner.git(&["init", "-q", "../outer"]);
    let outer = inner.beside("outer");
    outer.git(&["submodule", "add", "-q", "../repo", "sub"]);
    outer.commit();
    let (head, sub) = (outer.head(), inner.beside("outer/sub"));
    follows(&sub, 1);
    sub.commit_file("data.json", "{}");
    outer.prose("reconcile --root sub").ok().ran(&["copy"]);
    sub.assert_sound();
    assert_eq!(
        (outer.head(), outer.git(&["status", "--porcelain"])),
        (head, " M sub".to_owned())
    );
}

#[test]
fn git_dir_names_the_repository() {
    let room = with_copy(Room::new());
    room.sh("mv .git ../elsewhere.git").ok();
    room.set_env(
        "GIT_DIR",
        room.beside("elsewhere.git").dir.to_str().unwrap(),
    );
    follows(&room, 1);
    room.set_env("GIT_DIR", "../../elsewhere.git");
    room.set_env("GIT_WORK_TREE", "..");
    let inside = room.cd("src");
    inside.commit_file("data.json", "{}");
    inside.pass(&["copy"]);
    assert_eq!(inside.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_repository_of_another_user_runs_nothing_until_it_is_named_safe() {
    let room = with_copy(Room::new());
    if room.sh("[ \"$(id -u)\" = 0 ] && chown -R 54321 .").code != Some(0) {
        return println!("skipped: only root can give a repository away");
    }
    room.prose("reconcile")
        .exits(2)
        .ran(&[])
        .says("safe.directory");
    room.git(&[
        "config",
        "--global",
        "safe.directory",
        room.dir.to_str().unwrap(),
    ]);
    room.pass(&["copy"]);
    room.assert_sound();
}

#[test]
fn global_means_the_root_in_home() {
    let room = with_copy(Room::new());
    room.prose("init --global").ok();
    let home = room.beside("home");
    home.sh("cd .agents/prose && git add . && git commit -qm Start")
        .ok();
    let head = room.head();
    room.prose("reconcile --global").ok().ran(&[]);
    room.prose("status --global --check").ok().says("api-drift");
    assert_eq!(room.head(), head);
}
