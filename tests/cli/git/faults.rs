//! A machine that fails: each fault says what to do, loses nothing, and the next pass completes.

use crate::room::{Output, Room};

/// `paid` is an agent's node that is due, in a repository with staged and unstaged work.
fn due() -> Room {
    let room = Room::new();
    room.node("paid")
        .requires("`data.json`: the data")
        .by_agent();
    room.agent(
        r#"cp data.json "$PROSE_OUT/truth.json"; [ ! -e "$HOME/fault" ] || sh "$HOME/fault""#,
    );
    room.commit_file("data.json", r#"{"n": 0}"#);
    room.pass(&["paid"]);
    room.commit_file("data.json", r#"{"n": 1}"#);
    room.sh("echo staged >work; git add work; echo unstaged >work")
        .ok();
    room
}

/// The next pass ends the job with these renders, and the user's work is as it was.
#[track_caller]
fn completes(room: &Room, renders: &[&str]) {
    room.write_home("fault", "");
    room.pass(renders);
    assert_eq!(room.truth("paid")["n"], 1);
    assert_eq!(room.statuses("paid"), "rendered rendered");
    assert_eq!(room.git(&["status", "--porcelain"]), "AM work");
    assert_eq!(
        (room.git(&["show", ":work"]), room.read("work")),
        ("staged".to_owned(), "unstaged\n".to_owned())
    );
    room.prose("verify").ok();
    room.git(&["fsck", "--strict", "--no-dangling"]);
}

/// Makes one git command fail as it does on a full disk, after doing `first`.
fn fill_disk_at(room: &Room, command: &str, first: &str) {
    let git = room.sh("command -v git").ok().stdout;
    let (git, full) = (
        git.trim(),
        "echo 'fatal: write error: No space left on device' >&2; exit 128",
    );
    room.tool(
        "git",
        &format!(
            "[ ! -e ~/full ] || case \"$*\" in {command}) {first}; {full};; esac\nexec {git} \"$@\""
        ),
    );
    room.write_home("full", "");
}

#[test]
fn a_disk_that_is_full_at_the_checkout_or_at_the_ref() {
    let tear = ": >state/world-model/paid/receipts.jsonl";
    for (command, first) in [("apply*", tear), ("*'update-ref -m prose: '*", ":")] {
        let room = due();
        fill_disk_at(&room, command, first);
        room.prose("reconcile")
            .exits(1)
            .ran(&["paid"])
            .says("free some space");
        room.sh("rm ~/full").ok();
        completes(&room, &[]);
    }
}

#[test]
fn an_event_outlasts_a_full_disk() {
    let room = due();
    fill_disk_at(&room, "apply*", ":");
    room.prose("trigger paid --id kick")
        .ran(&[])
        .says("No space left")
        .says("kick is kept");
    room.sh("rm ~/full").ok();
    completes(&room, &["paid"]);
    assert_eq!(room.last_receipt("paid")["consumed"][0], "kick");
}

#[test]
fn a_limit_on_file_size_is_a_full_disk() {
    let room = due();
    room.sh("ulimit -f 0; git prose reconcile")
        .exits(1)
        .ran(&[])
        .says("free some space");
    completes(&room, &["paid"]);
}

/// Runs a script with mounts of its own. Many containers deny that, so the tests that use it are ignored.
fn with_mounts(room: &Room, script: &str) -> Output {
    room.sh("unshare -rm mount -t tmpfs none ~").ok();
    room.write_home("mounts.sh", script);
    room.sh("unshare -rm sh ~/mounts.sh")
}

/// Runs a pass on a small disk after `fill`, and returns the repository as that left it.
fn on_a_small_disk(room: &Room, fill: &str) -> (Output, Room) {
    let script = format!(
        "mkdir ../small; mount -t tmpfs -o size=2m none ../small; cp -a . ../small/repo; cd ../small/repo
         {fill}
         git prose reconcile; code=$?
         cp -a . ../../after; exit $code"
    );
    (with_mounts(room, &script), room.beside("after"))
}

#[test]
#[ignore = "needs leave to mount; run with --ignored"]
fn a_real_disk_that_fills_during_a_paid_render() {
    let room = due();
    room.write_home("fault", "cat /dev/zero >~/../small/filler || true");
    let (output, after) = on_a_small_disk(&room, "");
    output.ran(&["paid"]);
    completes(&after, &[]);
}

#[test]
#[ignore = "needs leave to mount; run with --ignored"]
fn a_real_disk_that_fills_at_any_point_of_a_commit() {
    for free in [0, 8, 12, 16, 20, 24, 32] {
        let room = due();
        room.pass(&["paid"]);
        room.git(&["reset", "-q", "--keep", "HEAD~"]);
        room.sh("echo staged >work; git add work; echo unstaged >work")
            .ok();
        let fill =
            format!("head -c {free}k /dev/zero >../spare; cat /dev/zero >../filler; rm ../spare");
        let (output, after) = on_a_small_disk(&room, &fill);
        println!("{free} KiB free: {output}");
        if output.code != Some(0) {
            output.exits(1).says("free some space");
        }
        completes(&after, &[]);
    }
}

#[test]
fn a_temporary_directory_that_is_gone_costs_nothing() {
    let room = due();
    room.with_env("TMPDIR", "../gone")
        .prose("reconcile")
        .exits(1)
        .ran(&[])
        .says("TMPDIR");
    completes(&room, &["paid"]);
}

#[test]
#[ignore = "needs leave to mount; run with --ignored"]
fn a_temporary_directory_that_is_full_costs_nothing() {
    let room = due();
    let script = "mount -t tmpfs -o size=64k none $TMPDIR; cat /dev/zero >$TMPDIR/filler; git prose reconcile";
    let output = with_mounts(&room, script);
    output.exits(1).ran(&[]).says("free some space");
    completes(&room, &["paid"]);
}

/// Runs a command that cannot write below `dir`. Root ignores permissions unless it gives up that right.
fn read_only(room: &Room, dir: &str, command: &str) -> Output {
    let drop = if rustix::process::geteuid().is_root() {
        "setpriv --bounding-set=-dac_override"
    } else {
        ""
    };
    room.sh(&format!(
        "chmod -R a-w {dir}; {drop} git prose {command}; code=$?; chmod -R u+w {dir}; exit $code"
    ))
}

#[test]
fn a_read_only_repository_pays_for_nothing_twice() {
    for dir in [".", ".git", ".git/objects", ".git/refs", "state"] {
        println!("{dir}");
        let room = due();
        let paid = !read_only(&room, dir, "reconcile")
            .exits(1)
            .says("permissions")
            .renders
            .is_empty();
        for command in ["status", "show paid", "log", "verify"] {
            read_only(&room, dir, command).ok();
        }
        completes(&room, if paid { &[] } else { &["paid"] });
        read_only(&room, dir, "reconcile").ok();
    }
}

#[test]
fn a_stale_index_lock_is_named_and_left() {
    let room = due();
    room.write(".git/index.lock", "");
    room.prose("reconcile")
        .exits(3)
        .ran(&[])
        .says("index.lock")
        .says("delete");
    room.remove(".git/index.lock");
    room.git(&["config", "prose.allowWrite", room.dir.to_str().unwrap()]);
    room.write_home(
        "fault",
        &format!(": >{}/.git/index.lock", room.dir.display()),
    );
    room.prose("reconcile")
        .exits(3)
        .ran(&["paid"])
        .says("index.lock")
        .says("kept");
    room.remove(".git/index.lock");
    completes(&room, &[]);
}

#[test]
fn a_stale_ref_lock_is_named_and_left() {
    for name in [
        "refs/heads/main",
        "HEAD",
        "refs/prose/kept/main/renders",
        "refs/prose/kept/main/journal",
    ] {
        let (room, lock) = (due(), format!(".git/{name}.lock"));
        room.write(&lock, "");
        let paid = !room
            .prose("reconcile")
            .exits(3)
            .says(&lock)
            .says("delete that file")
            .renders
            .is_empty();
        assert_eq!(room.git(&["status", "--porcelain"]), "AM work");
        room.remove(&lock);
        completes(&room, if paid { &[] } else { &["paid"] });
    }
}

#[test]
fn a_pass_needs_no_lock_on_packed_refs() {
    let room = due();
    room.write(".git/packed-refs.lock", "");
    completes(&room, &["paid"]);
    assert!(room.exists(".git/packed-refs.lock"));
}

#[test]
fn an_event_outlasts_a_stale_lock() {
    for lock in [".git/index.lock", ".git/refs/heads/main.lock"] {
        let room = due();
        room.write(lock, "");
        room.prose("trigger paid --id kick --queue").says(lock);
        room.remove(lock);
        completes(&room, &["paid"]);
        assert_eq!(room.last_receipt("paid")["consumed"][0], "kick");
    }
}

#[test]
fn no_commit_of_the_users_lands_between_the_checkout_and_the_ref() {
    let room = due();
    let git = room.sh("command -v git").ok().stdout.trim().to_owned();
    room.tool(
        "git",
        &format!("{git} \"$@\" || exit\n[ $1 != apply ] || {git} commit -qm Mine 2>/dev/null || :"),
    );
    completes(&room, &["paid"]);
    assert!(!room.git(&["log", "--format=%s"]).contains("Mine"));
}

#[test]
fn the_locks_of_a_transaction_that_died_with_the_machine_are_cleared() {
    let room = due();
    let git = room.sh("command -v git").ok().stdout.trim().to_owned();
    let kill = "rm ~/kill; kill -9 $(cat ~/transaction) $PPID; exit 1";
    let shim = format!(
        "case \"$*\" in *update-ref*) echo $$ >~/transaction;; apply*) [ ! -e ~/kill ] || {{ {kill}; }};; esac"
    );
    room.tool("git", &format!("{shim}\nexec {git} \"$@\""));
    room.write_home("kill", "");
    room.prose("reconcile");
    room.sh(
        "test -e .git/refs/heads/main.lock && test -e .git/HEAD.lock && : >.git/packed-refs.lock",
    )
    .ok();
    completes(&room, &[]);
    assert!(room.exists(".git/packed-refs.lock"));
}

#[test]
fn a_lock_that_may_be_anothers_is_left_beside_our_own() {
    let room = due();
    room.sh(r#"mkdir -p .git/hooks; cd .git/hooks
        echo '#!/bin/sh
        [ $1 = prepared ] && grep -q refs/heads/ && rm "$0" && kill -9 $(ps -o ppid= -p $PPID) $PPID; :' >reference-transaction
        chmod +x reference-transaction"#).ok();
    room.prose("reconcile");
    room.sh("test -e .git/refs/heads/main.lock").ok();
    room.prose("reconcile").exits(3).ran(&[]).says("HEAD.lock");
    room.remove(".git/HEAD.lock");
    completes(&room, &[]);
}
