//! `git commit --amend` under the hooks, and whose commits ours are.

use serde_json::json;

use crate::git::hooks::{current, edit_and, hooked};
use crate::room::Room;

/// Their commit "Mine", with a state commit on top and a forgotten file staged. The tag `base` is under it.
fn committed() -> Room {
    let room = hooked("");
    room.git(&["tag", "base"]);
    room.git(&["config", "prose.author", "Bot <bot@example.invalid>"]);
    edit_and(
        &room,
        1,
        "git commit -qam Mine -m Why. --author 'Pair <pair@example.invalid>'",
    )
    .ok()
    .ran(&["copy"]);
    room.advance("1h");
    room.sh("echo x >forgotten && git add forgotten").ok();
    room
}

fn log(room: &Room) -> Vec<String> {
    room.git(&["log", "--reverse", "--format=%an: %s", "base.."])
        .lines()
        .map(str::to_owned)
        .collect()
}

fn theirs(room: &Room, format: &str) -> String {
    let first = room
        .git(&["rev-list", "--reverse", "base.."])
        .lines()
        .next()
        .unwrap()
        .to_owned();
    room.git(&["show", "--name-only", &format!("--format={format}"), &first])
}

#[test]
fn an_amend_reaches_their_commit_with_the_message_that_they_meant() {
    let signed = "Mine\n\nWhy.\n\nSigned-off-by: Test <test@example.invalid>\n";
    for (line, message) in [
        ("git commit -q --amend --no-edit", "Mine\n\nWhy.\n"),
        ("git commit -q --amend --no-verify -m Better", "Better\n"),
        ("git commit -q --amend --no-edit --signoff", signed),
        (
            "GIT_EDITOR='sed -i.old s/^Mine/Edited/' git commit -qv --amend",
            "Edited\n\nWhy.\n",
        ),
        (
            "rm .git/hooks/prepare-commit-msg && git commit -q --amend --no-edit --signoff",
            signed,
        ),
    ] {
        let room = committed();
        let date = theirs(&room, "%aI").lines().next().unwrap().to_owned();
        room.sh(line).ok().ran(&[]).says("amended your commit");
        assert_eq!(
            theirs(&room, "%an %aI %B"),
            format!("Pair {date} {message}\n\nforgotten\nin.json"),
            "{line}"
        );
        assert_eq!(log(&room)[1..], ["Bot: prose: render copy"]);
        room.assert_quiet();
        room.assert_sound();
    }
}

#[test]
fn an_amend_may_move_an_input_and_pass_several_of_ours() {
    let room = committed();
    edit_and(&room, 2, "git commit -qa --amend --no-edit")
        .ok()
        .ran(&["copy"]);
    room.write("unstaged", "mine");
    room.sh("git rm -q forgotten && git commit -q --amend --no-edit --reset-author")
        .ok()
        .ran(&[]);
    assert_eq!(
        log(&room),
        [
            "Test: Mine",
            "Bot: prose: render copy",
            "Bot: prose: render copy"
        ]
    );
    assert_eq!(theirs(&room, "%s"), "Mine\n\nin.json");
    assert_eq!(room.git(&["show", "HEAD~2:in.json"]), r#"{"n":2}"#);
    assert_eq!(room.truth("copy"), json!({"n": 2}));
    assert_eq!(room.git(&["status", "-s"]), "?? unstaged");
    room.prose("verify").ok();
}

#[test]
fn an_amended_edit_of_a_published_page_is_theirs_and_stands() {
    let room = crate::teams::review::manual();
    room.prose("hooks install").ok();
    room.git(&["tag", "base"]);
    room.sh("echo two >en/a.md && git commit -qam Mine")
        .ok()
        .ran(&[crate::teams::review::A]);
    room.sh("echo more >>fr/a.md && git commit -qa --amend --no-edit")
        .ok()
        .ran(&[]);
    assert_eq!(theirs(&room, "%s"), "Mine\n\nen/a.md\nfr/a.md");
    room.sh("echo three >en/a.md && git commit -qam Next")
        .ok()
        .ran(&[crate::teams::review::A]);
    assert_eq!(room.read("fr/a.md"), "THREE\n\n1\n\n2\nmore\n");
    room.assert_sound();
}

#[test]
fn a_signed_amend_gives_a_signed_commit() {
    let room = committed();
    room.sh("ssh-keygen -qt ed25519 -N '' -f ~/key && git config gpg.format ssh && git config user.signingkey ~/key")
        .ok();
    room.sh("git commit -qS --amend --no-edit")
        .ok()
        .says("amended your commit");
    assert!(
        room.git(&["cat-file", "commit", "HEAD~"])
            .contains("\ngpgsig ")
    );
}

#[test]
fn an_amend_of_their_pushed_commit_says_how_to_push_it() {
    let room = committed();
    room.git(&["update-ref", "refs/remotes/origin/main", "HEAD~"]);
    room.sh("git commit -q --amend --no-edit")
        .ok()
        .says("--force-with-lease");
    assert_eq!(log(&room), ["Pair: Mine", "Bot: prose: render copy"]);
}

#[test]
fn what_the_amend_cannot_have_meant_is_not_rewritten() {
    let pushed = "git prose trigger copy && git update-ref refs/remotes/origin/main HEAD";
    for (set_up, why) in [
        (
            "git config user.email new@example.invalid",
            "someone else's",
        ),
        (pushed, "are pushed"),
    ] {
        let room = committed();
        room.sh(set_up).ok();
        let parent = room.git(&["rev-parse", "HEAD~"]);
        let undo = format!("git reset --soft {:.12}", room.head());
        room.sh("git commit -q --amend --no-edit")
            .ok()
            .ran(&[])
            .says(why)
            .says(&undo);
        assert_eq!(room.git(&["rev-parse", "HEAD~"]), parent);
        assert_eq!(room.git(&["show", "HEAD:forgotten"]), "x");
        room.sh(&undo).ok();
        assert_eq!(room.git(&["status", "-s"]), "A  forgotten");
    }
}

#[test]
fn an_aborted_amend_and_a_new_commit_rewrite_nothing() {
    let room = committed();
    let head = room.head();
    room.sh("GIT_EDITOR=false git commit -q --amend").exits(1);
    room.sh("git commit -qm Next && git commit -q --amend -m Renamed")
        .ok();
    assert_eq!(room.git(&["rev-parse", "HEAD~"]), head);
}

#[test]
fn the_author_setting_leaves_the_committer_and_refuses_a_bare_name() {
    let room = current();
    room.commit_file("in.json", "{}");
    room.with_env("OPENPROSE_AUTHOR", "Bot")
        .prose("reconcile")
        .exits(2)
        .says("Name <address>")
        .ran(&[]);
    room.with_env("OPENPROSE_AUTHOR", "The Bot <bot@example.invalid>")
        .pass(&["copy"]);
    assert_eq!(
        room.git(&["log", "-1", "--format=%an <%ae>, %cn"]),
        "The Bot <bot@example.invalid>, Test"
    );
}

#[test]
fn paid_renders_that_end_together_share_a_commit() {
    let room = Room::new();
    room.agent("echo {} >\"$PROSE_OUT/truth.json\"");
    for name in ["one", "two", "three"] {
        room.node(name).by_agent();
    }
    room.commit();
    room.git(&["tag", "base"]);
    room.prose("reconcile").ok();
    assert_eq!(room.renders().len(), 3);
    // A slow machine may split them once.
    assert!(log(&room).len() < 3, "{:?}", log(&room));
}

#[test]
fn a_fixup_of_the_newest_commit_names_theirs() {
    let room = committed();
    room.sh("git commit -q --fixup HEAD").ok();
    assert_eq!(log(&room).last().unwrap(), "Test: fixup! Mine");
}
