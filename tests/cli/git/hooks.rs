//! The hooks at work, as git calls them.

mod consent;

use serde_json::json;

use crate::room::Room;

const BROKEN: &str = "---\nname: broken\nkind: nonsense\n---\n";

/// One node, `copy`, that is current and watches `in.json`.
pub fn current() -> Room {
    let room = Room::new();
    room.node("copy")
        .requires("`in.json`")
        .render("cat in.json");
    room.commit_file("in.json", r#"{"n": 0}"#);
    room.pass(&["copy"]);
    room
}

pub fn hooked(flags: &str) -> Room {
    let room = current();
    room.prose(&format!("hooks install {flags}")).ok();
    room
}

/// Changes `in.json`, and runs a shell line.
pub fn edit_and(room: &Room, n: u32, line: &str) -> crate::room::Output {
    room.write("in.json", json!({ "n": n }).to_string());
    room.sh(line)
}

/// The branch `topic` has an edit that `main` lacks, and `main` a commit of its own.
fn diverge(room: &Room) {
    let output = edit_and(
        room,
        1,
        "git switch -qc topic && git commit -qam edit && git switch -q main",
    )
    .ok()
    .ran(&[]);
    assert_eq!(output.stderr, "");
    room.commit_file("notes.txt", "notes");
}

#[test]
fn every_way_to_commit_renders_and_leaves_other_work_alone() {
    let room = hooked("");
    edit_and(
        &room,
        1,
        "git commit -qam edit --author 'Other <other@example.invalid>'",
    )
    .ok()
    .ran(&["copy"]);
    assert_eq!(room.git(&["log", "-1", "--format=%an"]), "Test");
    room.write("staged.txt", "mine");
    edit_and(
        &room,
        2,
        "git add staged.txt && git commit -qm edit in.json",
    )
    .ok()
    .ran(&["copy"]);
    assert_eq!(
        (room.truth("copy"), room.git(&["status", "-s"])),
        (json!({"n": 2}), "A  staged.txt".into())
    );
    let quiet = room.cd("src").sh("git commit -qm unrelated").ok().ran(&[]);
    assert_eq!(quiet.stdout + &quiet.stderr, "");
    room.assert_sound();
}

#[test]
fn hooks_find_the_work_tree_of_every_kind_of_repository() {
    for option in ["--separate-git-dir=../elsewhere", "--object-format=sha256"] {
        let room = Room::init(&[option]);
        room.node("first").render("echo {}");
        room.prose("hooks install").ok();
        room.sh("git add -A && git commit -qm first")
            .ok()
            .ran(&["first"]);
        room.assert_sound();
    }
    let outer = Room::new();
    outer.git(&[
        "submodule",
        "add",
        "-q",
        current().dir.to_str().unwrap(),
        "inner",
    ]);
    let inner = outer.beside("repo/inner");
    inner.pass(&[]);
    inner.prose("hooks install").ok();
    edit_and(&inner, 1, "git commit -qam edit")
        .ok()
        .ran(&["copy"]);
    inner.assert_sound();
}

#[test]
fn a_failed_render_is_reported_and_fails_no_command() {
    let room = hooked("");
    room.commit_file("other.txt", "");
    room.write("in.json", "not JSON");
    room.sh("git commit -qam edit")
        .ok()
        .ran(&["copy"])
        .says("copy failed");
    room.prose("hook post-commit").ok();
}

#[test]
fn an_error_in_what_is_staged_stops_the_commit() {
    let room = hooked("");
    let good = room.read("src/copy.prose.md");
    room.write("src/copy.prose.md", BROKEN);
    for line in [
        "git commit -qam edit",
        "git commit -qm edit src/copy.prose.md",
    ] {
        room.sh(line)
            .exits(1)
            .says("kind_unknown")
            .says("src/copy.prose.md:3");
        assert!(!room.exists(".git/prose/committing"));
    }
    room.sh("git commit -q --allow-empty -m 'not staged'").ok();
    room.git(&["add", "-A"]);
    room.write("src/copy.prose.md", good);
    room.sh("git commit -qm 'mended only on disk'").exits(1);
}

#[test]
fn warnings_and_errors_already_committed_stop_nothing() {
    let room = hooked("");
    room.write("src/broken.prose.md", BROKEN);
    room.sh("git add -A && git commit -qnm broken").ok();
    room.node("unresolved")
        .requires("something that nobody makes")
        .render("echo {}");
    room.sh("git add -A && git commit -qm warning").ok();
    room.sh("echo more >> src/broken.prose.md && git commit -qam 'still broken'")
        .exits(1);
}

#[test]
fn the_first_commit_is_checked_and_rendered() {
    let room = Room::new();
    room.node("first").render("echo {}");
    room.write("src/broken.prose.md", BROKEN);
    room.prose("hooks install").ok();
    room.sh("git add -A && git commit -qm first").exits(1);
    room.sh("git rm -qf src/broken.prose.md && git commit -qm first")
        .ok()
        .ran(&["first"]);
}

#[test]
fn passes_hold_back_while_the_editor_is_open_and_no_longer() {
    let room = hooked("");
    edit_and(&room, 1, "git -c core.hooksPath=/dev/null commit -qam edit")
        .ok()
        .ran(&[]);
    room.tool(
        "editor",
        "env -u GIT_INDEX_FILE git-prose reconcile; echo \"pass: $?\" >&2; exit 1",
    );
    room.sh("GIT_EDITOR=editor git commit --allow-empty")
        .exits(1)
        .says("pass: 3")
        .ran(&[]);
    room.pass(&["copy"]);
}

#[test]
fn a_run_by_hand_holds_no_pass_back() {
    let room = current();
    room.commit_file("in.json", "{}");
    room.sh("git prose hook pre-commit").ok();
    room.pass(&["copy"]);
}

#[test]
fn without_on_pull_merges_rebases_and_picks_run_nothing() {
    for line in [
        "git merge -q --no-edit topic",
        "git rebase -q topic",
        "git cherry-pick topic",
    ] {
        let room = hooked("");
        diverge(&room);
        assert_eq!(room.sh(line).ok().ran(&[]).stderr, "");
        room.pass(&["copy"]);
    }
}

#[test]
fn on_pull_renders_once_and_an_autostash_comes_back() {
    for line in [
        "git merge -q --autostash --no-edit topic",
        "git rebase -q --autostash topic",
    ] {
        let room = hooked("--on-pull");
        diverge(&room);
        room.write("notes.txt", "unfinished");
        room.sh(line).ok().ran(&["copy"]);
        assert_eq!(room.git(&["status", "-s"]), " M notes.txt");
        assert_eq!(room.git(&["stash", "list"]), "");
        room.assert_quiet();
    }
}

#[test]
fn a_pass_that_cannot_follow_a_pull_says_so() {
    for line in ["merge --autostash --no-edit", "rebase --autostash"] {
        let room = hooked("--on-pull");
        diverge(&room);
        let truth = room.state("copy", "published/truth.json");
        room.write(&truth, "mine");
        room.sh(&format!("git {line} -q topic"))
            .ok()
            .ran(&[])
            .says("run `git prose reconcile`");
        assert_eq!(room.read(&truth), "mine");
    }
}

#[test]
fn on_pull_follows_a_cherry_pick_once_it_has_made_its_last_commit() {
    for picks in ["topic~", "topic~ topic"] {
        let room = hooked("--on-pull");
        diverge(&room);
        room.git(&["switch", "-q", "topic"]);
        edit_and(&room, 2, "git commit -qam again && git switch -q main")
            .ok()
            .ran(&[]);
        room.sh(&format!("git cherry-pick {picks}"))
            .ok()
            .ran(&["copy"]);
        assert!(!room.exists(".git/sequencer") && !room.exists(".git/CHERRY_PICK_HEAD"));
        room.assert_quiet();
        room.assert_sound();
    }
}

#[test]
fn on_pull_follows_the_rebases_that_end_without_a_hook() {
    let forward = "git reset -q --hard HEAD~ && git rebase -q";
    for line in [
        "git rebase -q --apply",
        forward,
        &format!("{forward} --apply"),
    ] {
        let room = hooked("--on-pull");
        diverge(&room);
        room.sh(&format!("{line} topic"))
            .ok()
            .says("in the background");
        room.wait_until("the background pass", || {
            room.read(".git/prose/background.log").contains("committed")
        });
        assert_eq!(room.truth("copy"), json!({"n": 1}), "{line}");
        assert_eq!(room.sh("git switch -q --detach topic").ok().stderr, "");
    }
}

#[test]
fn a_squash_renders_when_it_is_committed() {
    let room = hooked("--on-pull");
    diverge(&room);
    room.sh("git merge -q --squash topic").ok().ran(&[]);
    room.sh("git commit -qm squashed").ok().ran(&["copy"]);
    room.assert_sound();
}

#[test]
fn agents_render_after_git_has_returned() {
    let room = current();
    room.agent("stall; [ -z \"$GIT_DIR\" ]; input copy >\"$PROSE_OUT/truth.json\"");
    room.node("thinker")
        .requires("the whole truth of `copy`")
        .by_agent();
    room.node("last")
        .requires("the whole truth of `thinker`")
        .render("input thinker");
    room.commit();
    room.pass(&["thinker", "last"]);
    room.prose("hooks install --on-pull").ok();
    diverge(&room);
    room.arm_stall();
    // This reads git's pipes to their end, so it returns only if the agent holds neither.
    let output = room
        .sh("git merge -q --no-edit topic 3>&1")
        .ok()
        .says("thinker in the background");
    assert!(!output.stderr.contains("deferred"), "{output}");
    assert_eq!(
        (room.truth("copy"), room.truth("last")),
        (json!({"n": 1}), json!({"n": 0}))
    );
    room.release();
    room.wait_until("the background pass", || {
        room.read(".git/prose/background.log").contains("committed")
    });
    assert_eq!(room.truth("last"), json!({"n": 1}));
    room.assert_sound();
}

#[test]
fn a_linked_work_tree_shares_the_hooks() {
    let room = hooked("");
    room.sh("git switch -qc topic && git worktree add -q ../linked main")
        .ok();
    let linked = room.beside("linked");
    linked.prose("hooks install").ok();
    edit_and(&linked, 1, "git commit -qam edit")
        .ok()
        .ran(&["copy"]);
    linked.assert_sound();
    linked.write("src/copy.prose.md", BROKEN);
    linked.sh("git commit -qam edit").exits(1);
    assert_eq!(room.git(&["status", "-s"]), "");
}

#[test]
fn a_push_to_a_bare_repository_renders_there() {
    let server = current().clone_to("server", &["--bare"]);
    server.sh("mkdir -p hooks; printf '#!/bin/sh\\ncat >>$HOME/pushed' >hooks/post-receive; chmod +x hooks/*").ok();
    server
        .prose("hooks install")
        .ok()
        .says("installed post-receive");
    let person = server.clone_to("person", &[]);
    edit_and(
        &person,
        1,
        "git commit -qam edit && git push -q origin HEAD:topic",
    )
    .ok()
    .ran(&[]);
    person.sh("git push -q").ok().ran(&["copy"]);
    assert_eq!(server.truth("copy"), json!({"n": 1}));
    assert!(
        server
            .read_home("pushed")
            .ends_with(&format!("{} refs/heads/main\n", person.head()))
    );
}

#[test]
fn each_root_that_was_installed_for_is_served() {
    let room = hooked("");
    for (root, name) in [
        ("it's nested", "inner"),
        ("app/.agents/prose", "attached"),
        ("left-out", "unasked"),
    ] {
        room.rooted(root).node(name).render("echo {}");
    }
    room.cd("it's nested").prose("hooks install").ok();
    room.cd("app").prose("hooks install").ok();
    edit_and(&room, 1, "git add -A && git commit -qm edit")
        .ok()
        .ran(&["copy", "inner", "attached"]);
    room.prose("hooks uninstall --root .")
        .ok()
        .says("the hooks stay");
    room.rooted("app/.agents/prose")
        .script("attached", "echo '{ }'");
    edit_and(&room, 2, "git commit -qam edit")
        .ok()
        .ran(&["attached"]);
}
