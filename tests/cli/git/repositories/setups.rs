//! How people set git up, and what they are in the middle of.

use super::{follows, with_copy};
use crate::room::Room;

#[test]
fn cron_has_no_identity_no_terminal_and_wants_no_output() {
    let room = with_copy(Room::new());
    let cron = format!(
        "env -i PATH=\"$PATH\" HOME=\"$HOME\" {} reconcile -q",
        env!("CARGO_BIN_EXE_git-prose")
    );
    room.write_home(
        ".gitconfig",
        "[user]\nuseConfigOnly = true\n[prose]\nallowWrite = ~/.\n",
    );
    let output = room.sh(&cron).ok().ran(&["copy"]);
    assert_eq!(output.stdout + &output.stderr, "");
    assert_eq!(
        room.git(&["log", "-1", "--format=%an %cn"]),
        "git-prose git-prose"
    );
    room.sh(&cron.replace("HOME=", "UNUSED=")).ok();
    room.assert_sound();
}

#[test]
fn autocrlf_changes_no_state() {
    let plain = with_copy(Room::new());
    let crlf = plain.clone_to("crlf", &["-c", "core.autocrlf=true"]);
    assert!(crlf.read("src/copy.prose.md").contains("\r\n"));
    for room in [&plain, &crlf] {
        assert!(!room.pass(&["copy"]).stderr.contains("uncommitted"));
        follows(room, 1);
        room.assert_sound();
    }
    assert_eq!(
        plain.git(&["rev-parse", "HEAD:state"]),
        crlf.git(&["rev-parse", "HEAD:state"])
    );
    assert!(
        !crlf
            .read(&crlf.state("copy", "published/truth.json"))
            .contains('\r')
    );
}

#[test]
fn the_index_keeps_its_format_and_the_users_work() {
    for (format, show) in [
        ("--index-version=4", "head -c8 .git/index | od -b"),
        (
            "--split-index",
            "git rev-parse --shared-index-path | cut -c-16",
        ),
    ] {
        let room = with_copy(Room::new());
        room.write("staged", "one");
        room.commit_file("racy", "one");
        room.sh(&format!(
            "git update-index {format}; echo two >staged; git add staged; echo three >staged"
        ))
        .ok();
        room.sh("echo new >intended; git add -N intended; echo new >untracked")
            .ok();
        // The size and the time of the file are those in the index, and so is the time of the index.
        let racy = "git config core.trustctime false; touch -t 202001010000 racy; git add racy; printf two >racy";
        room.sh(&format!("{racy}; touch -t 202001010000 racy .git/index"))
            .ok();
        let look = &format!("git --no-optional-locks status --porcelain; {show}");
        let before = room.sh(look).says(" M racy").says(" A intended").stdout;
        room.pass(&["copy"]);
        assert_eq!(room.sh(look).stdout, before);
        assert_eq!(room.git(&["show", ":staged"]), "two");
    }
}

#[test]
fn ignored_state_is_committed_and_that_is_said_once() {
    let room = with_copy(Room::new());
    room.commit_file(".gitignore", "state/\n");
    room.pass(&["copy"]).says("ignored");
    room.commit_file("data.json", "{}");
    assert!(!room.pass(&["copy"]).stderr.contains("ignored"));
    room.clone_to("clone", &[]).assert_quiet();
    room.assert_sound();
}

#[test]
fn a_render_reads_a_filtered_file_as_a_checkout_would() {
    let room = Room::new();
    for direction in ["clean", "smudge"] {
        room.git(&[
            "config",
            &format!("filter.turn.{direction}"),
            "tr a-z n-za-m",
        ]);
    }
    room.write(".gitattributes", "*.json filter=turn\n");
    let room = with_copy(room);
    assert_eq!(room.git(&["show", "HEAD:data.json"]), r#"{"a": 0}"#);
    follows(&room, 1);
    room.assert_sound();
}

#[test]
fn a_render_never_gets_an_lfs_pointer() {
    let room = with_copy(Room::new());
    room.write(".gitattributes", "data.json filter=lfs\n");
    let pointer = format!(
        "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 8\n",
        "a".repeat(64)
    );
    room.commit_file("data.json", pointer);
    room.prose("reconcile --json")
        .exits(3)
        .ran(&[])
        .outcome("copy", "deferred")
        .says("git lfs");
    room.git(&[
        "config",
        "filter.lfs.smudge",
        "cat >/dev/null; echo '{\"n\": 5}'",
    ]);
    room.pass(&["copy"]);
    assert_eq!(room.truth("copy")["n"], 5);
}

#[test]
fn commits_are_signed_when_git_is_set_to_sign() {
    let room = with_copy(Room::new());
    if room.sh("ssh-keygen -q -t ed25519 -N '' -f ~/key").code != Some(0) {
        return println!("skipped: there is no ssh-keygen");
    }
    room.write_home(
        "signers",
        &format!("test@example.invalid {}", room.read_home("key.pub")),
    );
    let config = "git config gpg.format ssh; git config commit.gpgsign true; git config user.signingKey ~/lost";
    room.sh(&format!(
        "{config}; git config gpg.ssh.allowedSignersFile ~/signers"
    ))
    .ok();
    room.prose("reconcile").exits(1).says("commit.gpgsign");
    room.sh("git config user.signingKey ~/key").ok();
    room.prose("reconcile").ok();
    room.git(&["verify-commit", "HEAD"]);
    room.assert_sound();
}

#[test]
fn state_goes_to_one_branch_with_the_suffix() {
    let room = with_copy(Room::new());
    room.sh("git config prose.branch main; git config prose.commitSuffix '[skip ci]'; git switch -qc topic").ok();
    room.prose("reconcile")
        .exits(3)
        .ran(&[])
        .says("--branch topic");
    room.prose("reconcile --branch topic").ok().ran(&["copy"]);
    assert!(
        room.git(&["log", "-1", "--format=%s"])
            .ends_with(" [skip ci]")
    );
    assert_ne!(
        room.git(&["log", "-1", "--format=%(trailers:key=Prose-Pass)"]),
        ""
    );
    room.assert_quiet();
}

#[test]
fn what_is_under_way_defers_the_pass_and_keeps_the_event() {
    for (begin, end, why) in [
        ("git switch --detach", "git switch main", "detached"),
        ("git merge side", "git merge --abort", "merge"),
        ("git rebase side", "git rebase --abort", "rebase"),
        (
            "git cherry-pick side",
            "git cherry-pick --abort",
            "cherry-pick",
        ),
        (
            "git revert --no-commit HEAD",
            "git revert --abort",
            "revert",
        ),
        ("git bisect start", "git bisect reset", "bisect"),
        ("git merge --squash side", "git reset --hard", "conflict"),
    ] {
        let room = with_copy(Room::new());
        room.sh(
            "git switch -qc side; echo a >file; git add .; git commit -qm A; git switch -q main",
        )
        .ok();
        room.commit_file("file", "b\n");
        room.sh(begin);
        let before = (room.head(), room.git(&["status", "--porcelain"]));
        room.prose("reconcile").exits(3).ran(&[]).says(why);
        room.prose("trigger copy --id kick").exits(3).ran(&[]);
        assert_eq!((room.head(), room.git(&["status", "--porcelain"])), before);
        room.sh(end).ok();
        room.pass(&["copy"]);
        assert_eq!(room.last_receipt("copy")["consumed"][0], "kick");
        room.assert_sound();
    }
}

#[test]
fn status_check_tells_a_monitor() {
    let room = with_copy(Room::new());
    room.prose("status --check").exits(1);
    room.pass(&["copy"]);
    assert_eq!(room.prose("status --check -q").ok().stdout, "");
    room.commit_file("data.json", "not JSON");
    room.prose("reconcile").exits(1);
    room.prose("status --check -q").exits(1).says("failed");
}
