//! A pass that is killed, and a commit that is lost, cost no paid render and none of the user's work.

mod leftovers;
mod overlap;
mod record;
mod signals;

use std::process::Stdio;

use serde_json::json;

use crate::room::{Output, Room};

/// A line that makes a script's render a paid one.
pub const PAY: &str = r#"echo '{"tokens": {"fresh": 5, "reused": 0}}' >"$PROSE_REPORT""#;

/// `paid` publishes `data.json`, and `free` copies it. Both are current.
pub fn paid_and_free() -> Room {
    let room = Room::new();
    room.write("data.json", r#"{"n": 1}"#);
    room.node("paid")
        .requires("`data.json`: the data")
        .render(&format!("stall\n{PAY}\ncat data.json"));
    room.node("free")
        .requires("`paid`: all of it")
        .render("input paid");
    room.commit();
    room.pass(&["paid", "free"]);
    room
}

/// The same, with `paid` due.
pub fn due() -> Room {
    let room = paid_and_free();
    room.commit_file("data.json", r#"{"n": 2}"#);
    room
}

/// Runs a command with a `git` that first runs these lines, in which `real` is git itself, `die` kills
/// the command, and `$call` counts from 1. Returns whether it was killed, once all of its processes are gone.
fn run_with_shim(room: &Room, args: &str, lines: &str) -> bool {
    let git = room.sh("command -v git").ok().stdout;
    let functions = format!(
        "real() {{ {} \"$@\"; }}\ndie() {{ kill -9 $PPID; exit 1; }}",
        git.trim()
    );
    let shim = format!(
        "#!/bin/sh\n{functions}\necho >>~/calls\ncall=$(($(wc -l <~/calls)))\n{lines}\nreal \"$@\"\n"
    );
    room.write_home("shim/git", &shim);
    let line =
        format!("chmod +x ~/shim/git; : >~/calls; PATH=~/shim:$PATH exec git-prose {args} 3>&1");
    let output = room
        .command("sh")
        .args(["-c", &line])
        .stdout(Stdio::piped())
        .output()
        .unwrap();
    assert!(matches!(output.status.code(), None | Some(0)), "{output:?}");
    output.status.code().is_none()
}

/// Kills a command before its first call of git, then after that call, then before the second, and so on.
pub fn kill_at_each_step(prepare: impl Fn() -> Room, args: &str, check: impl Fn(&Room)) {
    for call in 1.. {
        for work in [":", "real \"$@\""] {
            let room = prepare();
            if !run_with_shim(
                &room,
                args,
                &format!("[ $call != {call} ] || {{ {work}; die; }}"),
            ) {
                assert!(call > 3, "the shim saw only {call} calls");
                return;
            }
            println!("killed at call {call}, after `{work}`");
            check(&room);
        }
    }
}

/// The pass after a kill, which runs `paid` only if that render had not been kept.
fn complete(room: &Room, kept_before: &str) -> Output {
    let was_kept = kept(room) != kept_before;
    let output = room.prose("reconcile").ok();
    assert_eq!(
        output.renders.contains(&"paid".to_owned()),
        !was_kept,
        "{output}"
    );
    assert_eq!(room.truth("free"), json!({"n": 2}));
    assert_eq!(room.statuses("paid"), "rendered rendered");
    output
}

/// The names of the kept renders.
fn kept(room: &Room) -> String {
    room.sh("git ls-tree --name-only $(git for-each-ref --format='%(refname)' 'refs/prose/kept/*/renders')").ok().stdout
}

#[test]
fn a_kill_at_any_step_is_completed_and_spares_the_users_work() {
    let kept_before = kept(&due());
    let prepare = || {
        let room = due();
        room.sh(
            "echo staged >notes && git add notes && echo unstaged >>notes && echo untracked >loose",
        )
        .ok();
        room
    };
    kill_at_each_step(prepare, "reconcile -q", |room| {
        complete(room, &kept_before);
        assert_eq!(room.git(&["status", "--porcelain"]), "AM notes\n?? loose");
        assert_eq!(
            [room.git(&["show", ":notes"]), room.read("notes")],
            ["staged", "staged\nunstaged\n"]
        );
        room.prose("verify").ok();
    });
}

#[test]
fn the_users_commit_after_a_kill_takes_no_state_back() {
    let kept_before = kept(&due());
    kill_at_each_step(due, "reconcile -q", |room| {
        let receipts = || room.chain("paid").len() + room.chain("free").len();
        let before = receipts();
        room.sh("echo mine >notes && git add notes && git commit -qm Mine")
            .ok();
        assert!(receipts() >= before);
        room.prose("verify").ok();
        complete(room, &kept_before);
        room.assert_sound();
    });
}

#[test]
fn a_trigger_that_is_killed_and_sent_again_is_consumed_once() {
    const TRIGGER: &str = "trigger inbox -q --data 1 --id d-1";
    let prepare = || {
        let room = Room::new();
        room.node("inbox").gateway().render("echo {}");
        room.commit();
        room.pass(&[]);
        room
    };
    kill_at_each_step(prepare, TRIGGER, |room| {
        room.prose(TRIGGER).ok();
        assert_eq!(room.lines("inbox", "events.jsonl").len(), 1);
        assert_eq!(
            room.chain("inbox")
                .iter()
                .filter(|receipt| receipt["consumed"] == json!(["d-1"]))
                .count(),
            1
        );
        assert_eq!(room.git(&["status", "--porcelain"]), "");
    });
}

#[test]
fn a_half_written_checkout_is_taken_back() {
    // git writes the files one by one, and the index last.
    let halves = [
        "truncate -s 3 $dir/published/truth.json",
        "rm $dir/published/truth.json",
        "real checkout-index -f $dir/receipts.jsonl",
    ];
    for half in halves {
        let room = due();
        let checkout =
            "cp .git/index ~/index; real \"$@\"; cp ~/index .git/index; dir=state/world-model/paid";
        assert!(run_with_shim(
            &room,
            "reconcile",
            &format!("[ $1 != apply ] || {{ {checkout}; {half}; die; }}")
        ));
        assert_ne!(room.git(&["status", "--porcelain"]), "");
        room.prose("reconcile --json")
            .ok()
            .ran(&["free"])
            .outcome("paid", "restored");
        room.assert_sound();
    }
}

#[test]
fn an_edit_made_after_a_kill_is_not_taken_back() {
    let room = due();
    assert!(run_with_shim(
        &room,
        "reconcile",
        "[ $1 != apply ] || { real \"$@\"; die; }"
    ));
    let truth = room.state("paid", "published/truth.json");
    room.write(&truth, "mine");
    room.prose("reconcile --json")
        .exits(1)
        .ran(&[])
        .outcome("paid", "held");
    assert_eq!(room.read(&truth), "mine");
}

#[test]
fn a_dropped_commit_is_restored_for_free() {
    let drops = [
        "git reset -q --hard before",
        "git rebase -q --onto before main main",
        "git switch -q before",
        "git reset -q --hard before && git reflog expire --expire=now --all && rm -r .git/prose .git/ORIG_HEAD && git gc -q --prune=now",
    ];
    for drop in drops {
        let room = due();
        room.git(&["branch", "before"]);
        room.pass(&["paid", "free"]);
        let receipt = room.last_receipt("paid");
        room.sh(drop).ok();
        room.advance("1h");
        let output = room
            .prose("reconcile --json")
            .ok()
            .ran(&["free"])
            .outcome("paid", "restored");
        assert_eq!(output.json()["tokens"]["fresh"], 0);
        assert_eq!(room.last_receipt("paid"), receipt);
        room.assert_sound();
    }
}

#[test]
fn only_the_newest_thousand_renders_are_kept() {
    let room = due();
    room.sh(
        r#"ref=$(git for-each-ref --format='%(refname)' 'refs/prose/kept/*/renders')
        render=$(git ls-tree --object-only $ref)
        tree=$(seq -f "040000 tree $render	%010g-old" 0 999 | git mktree)
        git update-ref $ref $(git commit-tree -m Full $tree)"#,
    )
    .ok();
    room.pass(&["paid", "free"]);
    let kept = kept(&room);
    assert_eq!(
        (kept.lines().count(), kept.lines().next()),
        (1000, Some("0000000001-old"))
    );
    assert_eq!(
        room.git(&["rev-list", "--count", "--glob=refs/prose/kept"]),
        "1"
    );
}
