//! What was acknowledged or paid for comes back when a branch moves back, unless a revert says otherwise.

use serde_json::{Value, json};

use crate::git::crashes::{PAY, due};
use crate::room::Room;
use crate::teams::review::{A, B, first_line, manual};

/// A paid gateway whose truth is every payload that it has been given.
fn inbox() -> Room {
    let room = Room::new();
    let script = r#"all="$(sed -n 's/.*"all": "\(.*\)".*/\1/p' "$PROSE_PRIOR/truth.json" 2>/dev/null || :)"
        echo "{\"all\": \"$all$(grep -o '"payload":[0-9]' "$PROSE_EVENTS" | cut -d: -f2 | tr -d '\n')\"}""#;
    room.node("inbox")
        .id("067NC4KG01RG50R40M30E20918")
        .gateway()
        .render(&format!("{PAY}\n{script}"));
    room.commit();
    room.prose("trigger inbox --data 1").ok().ran(&["inbox"]);
    room.git(&["branch", "before"]);
    room
}

fn spent(room: &Room) -> Value {
    room.prose("cost --json").ok().json()["total"]["fresh"].clone()
}

#[test]
fn an_event_comes_back_however_its_commit_is_dropped() {
    let drops = [
        "git reset -q --hard before",
        "git reset -q --keep HEAD~",
        "git reset -q before",
        "git revert --no-edit HEAD",
        "git reset -q --hard before && git reflog expire --expire=now --all && rm -r .git/prose && git gc -q --prune=now",
    ];
    for drop in drops {
        let room = inbox();
        room.assert_quiet();
        room.prose("trigger inbox --data 2 --queue").ok();
        room.sh(drop).ok();
        room.pass(&["inbox"]);
        assert_eq!(room.truth("inbox")["all"], "12", "{drop}");
        room.assert_quiet();
        room.assert_sound();
    }
}

#[test]
fn a_dropped_event_is_due_keeps_its_place_and_is_still_a_duplicate() {
    let room = inbox();
    room.prose("trigger inbox --data 2 --id b --queue").ok();
    room.git(&["reset", "-q", "--hard", "before"]);
    assert_eq!(room.status("inbox")["state"], "due");
    room.prose("trigger inbox --data 9 --id b --queue").ok();
    room.git(&["reset", "-q", "--hard", "before"]);
    room.prose("trigger inbox --data 3").ok().ran(&["inbox"]);
    assert_eq!(room.truth("inbox")["all"], "123");
}

#[test]
fn an_event_stays_on_its_own_branch() {
    let room = inbox();
    room.prose("trigger inbox --data 2").ok();
    room.git(&["switch", "-q", "before"]);
    room.pass(&[]);
    assert_eq!(room.truth("inbox")["all"], "1");
}

#[test]
fn a_dropped_event_can_be_given_up() {
    let room = inbox();
    room.prose("trigger inbox --data 2 --id bad --queue").ok();
    room.git(&["reset", "-q", "--hard", "before"]);
    room.prose("resolve inbox --drop-event bad").ok();
    room.assert_quiet();
    room.assert_sound();
}

#[test]
fn a_run_of_dropped_renders_is_replayed() {
    let room = inbox();
    for data in 2..=4 {
        room.prose(&format!("trigger inbox --data {data}"))
            .ok()
            .ran(&["inbox"]);
    }
    room.git(&["reset", "-q", "--hard", "before"]);
    room.prose("trigger inbox --data 5").ok().ran(&["inbox"]);
    assert_eq!(room.truth("inbox")["all"], "12345");
    assert_eq!(spent(&room.clone_to("other", &["--depth=1"])), 25);
    assert_eq!(spent(&room), 25);
    room.assert_sound();
}

#[test]
fn the_last_of_several_dropped_renders_is_restored() {
    let room = due();
    let before = room.git(&["rev-parse", "HEAD~"]);
    for n in 2..=4 {
        room.commit_file("data.json", format!(r#"{{"n": {n}}}"#));
        room.pass(&["paid", "free"]);
    }
    room.git(&["reset", "-q", "--hard", &before]);
    room.commit_file("data.json", r#"{"n": 4}"#);
    room.pass(&["free"]);
    assert_eq!(
        (room.truth("free"), spent(&room)),
        (json!({"n": 4}), json!(20))
    );
    room.assert_quiet();
    room.assert_sound();
}

#[test]
fn events_follow_a_gateway_that_is_renamed() {
    for flags in ["", "--queue"] {
        let room = inbox();
        room.replace("src/inbox.prose.md", "name: inbox", "name: mail");
        room.commit();
        room.prose(&format!("trigger mail --data 2 {flags}")).ok();
        room.prose("reconcile").ok();
        assert_eq!(room.truth("mail")["all"], "12");
        assert_eq!(
            room.git(&["ls-tree", "--name-only", "HEAD:state/world-model"]),
            "@forme\nmail"
        );
        room.assert_quiet();
        room.assert_sound();
    }
}

#[test]
fn the_events_of_a_pruned_node_stay_away() {
    let room = inbox();
    room.node("other").render("echo {}");
    room.remove("src/inbox.prose.md");
    room.commit();
    room.pass(&["other"]);
    room.prose("prune").ok();
    room.assert_quiet();
    assert!(!room.exists("state/world-model/inbox"));
}

#[test]
fn a_paid_render_that_is_overtaken_is_counted_once() {
    let room = due();
    let pass = room.start_stalled("reconcile", "paid");
    room.git(&["switch", "-qc", "other"]);
    room.release();
    pass.wait().exits(3);
    room.git(&["switch", "-q", "main"]);
    room.commit_file("data.json", r#"{"n": 3}"#);
    assert_eq!(spent(&room), 10);
    room.with_env("OPENPROSE_MAX_TOKENS_PER_DAY", "10")
        .prose("reconcile")
        .exits(3)
        .ran(&[]);
    room.pass(&["paid", "free"]);
    assert_eq!(
        [spent(&room), spent(&room.clone_to("clone", &["--depth=1"]))],
        [15, 15]
    );
    room.assert_sound();
}

#[test]
fn a_reverted_render_stays_out_until_an_input_moves() {
    let room = due();
    room.prose("reconcile paid").ok().ran(&["paid"]);
    room.git(&["revert", "--no-edit", "HEAD"]);
    room.commit_file("notes", "unrelated");
    let clone = room.clone_to("clone", &[]);
    for room in [&room, &clone] {
        room.prose("status")
            .ok()
            .says("`git prose trigger paid` renders it afresh");
        room.pass(&[])
            .says("`git prose trigger paid` renders it afresh");
        assert_eq!(
            (room.truth("paid"), spent(room)),
            (json!({"n": 1}), json!(10))
        );
        room.prose("reconcile --retry").ok().ran(&[]);
        room.assert_sound();
    }
    room.clone_to("shallow", &["--depth=1"]).assert_quiet();
    clone.prose("trigger paid").ok().ran(&["paid", "free"]);
    room.commit_file("data.json", r#"{"n": 3}"#);
    room.pass(&["paid", "free"]);
}

#[test]
fn the_events_of_a_reverted_render_wait_for_the_next_one() {
    let room = inbox();
    room.prose("trigger inbox --data 2").ok();
    room.git(&["revert", "--no-edit", "HEAD"]);
    room.pass(&[]);
    room.assert_quiet();
    room.prose("trigger inbox --data 3").ok().ran(&["inbox"]);
    assert_eq!(room.truth("inbox")["all"], "123");
    room.assert_sound();
}

#[test]
fn a_revert_buys_nothing_for_a_subscriber_that_was_behind_its_producer() {
    let room = due();
    room.prose("reconcile paid").ok().ran(&["paid"]);
    room.commit_file("data.json", r#"{"n": 3}"#);
    room.pass(&["paid", "free"]);
    room.git(&["revert", "--no-edit", "HEAD"]);
    room.pass(&[])
        .says("`git prose trigger free` renders it afresh");
    room.commit_file("data.json", r#"{"n": 4}"#);
    room.pass(&["paid", "free"]);
}

#[test]
fn a_reverted_first_render_leaves_its_subscribers_waiting() {
    let room = Room::new();
    room.node("first")
        .render(r#"echo "{\"events\": $(cat "$PROSE_EVENTS")}""#);
    room.node("second")
        .requires("`first`: all of it")
        .render("echo {}");
    room.commit();
    room.pass(&["first", "second"]);
    room.git(&["revert", "--no-edit", "HEAD"]);
    room.pass(&[]);
    assert_eq!(room.status("second")["state"], "waiting");
    room.prose("trigger first").ok().ran(&["first", "second"]);
}

#[test]
fn a_shallow_clone_that_ends_at_a_revert_buys_nothing() {
    let room = due();
    room.prose("reconcile paid").ok();
    room.git(&["revert", "--no-edit", "HEAD"]);
    let server = room.clone_to("server", &["--bare"]);
    let runner = server.clone_to("runner", &["--depth=1"]);
    runner
        .prose("reconcile")
        .exits(3)
        .ran(&[])
        .says("git fetch --deepen");
    runner
        .prose("reconcile --sync")
        .ok()
        .ran(&[])
        .says("was reverted");
}

/// The last commit is a pass's, and made the first page `TWO`.
fn rendered_twice() -> Room {
    let room = manual();
    room.commit_file("en/a.md", "two\n");
    room.pass(&[A]);
    room
}

#[test]
fn a_revert_in_any_words_stands_at_any_depth() {
    for undo in ["git revert -n HEAD", "git checkout -q HEAD~ -- state fr"] {
        let room = rendered_twice();
        room.sh(&format!("{undo} && git commit -qm 'Back out'"))
            .ok();
        room.commit_file("notes", "later");
        let runner = room
            .clone_to("server", &["--bare"])
            .clone_to("runner", &["--depth=1"]);
        runner.prose("reconcile --sync").ok().ran(&[]);
        room.pass(&[]);
        assert_eq!(
            [&room, &runner].map(|it| first_line(it, "HEAD:fr/a.md")),
            ["ONE"; 2]
        );
    }
}

#[test]
fn a_commit_that_only_loses_state_is_no_revert_whatever_it_says() {
    for (lose, renders) in [
        ("git rm -qr state fr", &[A, B][..]),
        ("git checkout -q HEAD~ -- state", &[A]),
        (
            "git read-tree -u --reset HEAD~ && echo mine >notes && git add notes",
            &[A],
        ),
    ] {
        let room = rendered_twice();
        room.sh(&format!(
            "{lose} && git commit -qm 'Revert to the old wording'"
        ))
        .ok();
        let clone = room.clone_to("clone", &[]);
        clone.pass(renders);
        assert_eq!(first_line(&clone, "HEAD:fr/a.md"), "TWO", "{lose}");
    }
}

#[test]
fn a_render_that_is_reverted_along_with_its_cause_keeps_its_cost() {
    let room = rendered_twice();
    room.sh("git revert -n HEAD HEAD~ && git commit -qm 'Back out'")
        .ok();
    let clone = room.clone_to("clone", &[]);
    clone.pass(&[]);
    assert_eq!(spent(&clone), 30);
}

#[test]
fn a_dropped_event_comes_back_after_its_branch_is_renamed() {
    let room = inbox();
    room.prose("trigger inbox --data 2 --queue").ok();
    room.sh("git reset -q --hard before && git branch -m next && git branch -m trunk")
        .ok();
    room.pass(&["inbox"]);
    assert_eq!(room.truth("inbox")["all"], "12");
    room.assert_quiet();
}

#[test]
fn deleting_the_state_of_one_pass_starts_afresh() {
    let room = Room::new();
    room.node("only").render("echo {}");
    room.commit();
    room.pass(&["only"]);
    room.sh("git rm -qr state && git commit -qm 'Revert it all'")
        .ok();
    room.pass(&["only"]);
}
