//! Two clones that both wrote state, and every way that git has of bringing them together.

mod by_hand;
mod edits;

use serde_json::{Value, json};

use crate::room::Room;

/// `copy` publishes `data.json` with a projection, and `echo` reads it. `inbox` adds up its events.
fn origin() -> Room {
    let room = Room::new();
    room.write("data.json", data(1, 1));
    let copy = r#"cp data.json "$PROSE_OUT/truth.json"; cp data.json "$PROSE_OUT/report.md""#;
    room.node("copy")
        .id("067NC4KG01RG50R40M30E20918")
        .requires("`data.json`: the data")
        .render(copy);
    room.node("echo")
        .requires("`copy`: all of it")
        .render("input copy");
    room.node("inbox").gateway().render(
        r#"if grep -q poison "$PROSE_EVENTS"; then exit 1; fi
seen=$({ cat "$PROSE_PRIOR/truth.json" "$PROSE_EVENTS" || true; } 2>/dev/null | grep -o 'ev[A-Z]' | sort | xargs)
echo "{\"seen\": \"$seen\"}""#,
    );
    room.commit();
    room.pass(&["copy", "echo"]);
    room
}

/// The two values are far enough apart for git to merge edits to both.
fn data(a: u32, z: u32) -> String {
    format!("{{\n  \"a\": {a},\n  \"k\": 0,\n  \"l\": 0,\n  \"m\": 0,\n  \"z\": {z}\n}}\n")
}

fn edit(room: &Room, a: u32, z: u32) {
    room.advance("1m");
    room.commit_file("data.json", data(a, z));
    room.pass(&["copy", "echo"]);
}

fn pair(driver: bool) -> (Room, Room) {
    let origin = origin();
    let clone = origin.clone_to("clone", &[]);
    if driver {
        clone.prose("init").ok();
    }
    (origin, clone)
}

/// Runs a git command to its end as the manual says to, and returns how often it stopped.
#[track_caller]
fn through(room: &Room, command: &str, go_on: &str) -> usize {
    let (mut output, mut stops) = (room.sh(command), 0);
    while output.code != Some(0) {
        stops += 1;
        assert!(stops < 8 && output.stdout.contains("CONFLICT"), "{output}");
        room.prose("resolve").ok();
        assert_eq!(room.git(&["ls-files", "--unmerged"]), "", "{output}");
        output = room.sh(go_on);
    }
    stops
}

const PULLS: [(&str, &str); 4] = [
    ("git pull --no-rebase --no-edit", "git commit --no-edit"),
    ("git pull --rebase", "git rebase --continue"),
    (
        "git fetch && git merge --squash origin/main && git commit -m Squash",
        "git commit -m Squash",
    ),
    (
        "git fetch && git cherry-pick ..origin/main",
        "git cherry-pick --continue",
    ),
];

/// Every way to take in the origin's commits, with the driver and without.
fn each_pull(test: impl Fn(&Room, &Room, &dyn Fn() -> usize, bool)) {
    for (command, go_on) in PULLS {
        for driver in [true, false] {
            println!("{command}; driver: {driver}");
            let (origin, clone) = pair(driver);
            test(&origin, &clone, &|| through(&clone, command, go_on), driver);
            clone.assert_quiet();
            clone.assert_sound();
        }
    }
}

fn merge(room: &Room) {
    through(room, PULLS[0].0, PULLS[0].1);
}

fn joins(room: &Room, node: &str) -> Vec<Value> {
    room.chain(node)
        .into_iter()
        .filter(|receipt| receipt.get("joins").is_some())
        .collect()
}

#[test]
fn inputs_that_neither_side_saw_render_once() {
    each_pull(|origin, clone, pull, driver| {
        edit(origin, 2, 1);
        edit(clone, 1, 2);
        edit(clone, 1, 3);
        assert_eq!(pull() == 0, driver);
        let truth = clone.truth("copy");
        assert!(
            truth["a"] == 1 || truth["z"] == 1,
            "git made up a truth: {truth}"
        );
        clone.pass(&["copy", "echo"]);
        assert_eq!(
            clone.read(&clone.state("copy", "published/report.md")),
            data(2, 3)
        );
        assert_eq!(joins(clone, "copy").len(), 1);
    });
}

#[test]
fn a_side_that_has_the_present_key_is_kept_though_it_is_older() {
    for ours_is_right in [true, false] {
        each_pull(|origin, clone, pull, _| {
            let (right, wrong) = if ours_is_right {
                (clone, origin)
            } else {
                (origin, clone)
            };
            edit(right, 2, 1);
            let tip = right.last_receipt("copy");
            edit(wrong, 1, 2);
            wrong.commit_file("data.json", data(1, 1));
            let latest = wrong.last_receipt("copy");
            pull();
            clone.advance("1h");
            clone.pass(&[]);
            let join = clone.last_receipt("copy");
            assert_eq!(
                (&join["status"], &join["prev"]),
                (&json!("skipped"), &tip["id"])
            );
            assert_eq!(
                (&join["joins"], &join["as_of"]),
                (&json!([latest["id"]]), &latest["as_of"])
            );
            assert_eq!(
                clone.read(&clone.state("copy", "published/report.md")),
                data(2, 1)
            );
            assert_eq!(clone.truth("echo")["a"], 2);
        });
    }
}

#[test]
fn two_clones_write_the_same_join_and_it_keeps_the_latest_tip() {
    let (origin, clone) = pair(true);
    edit(&origin, 2, 1);
    edit(&clone, 2, 1);
    let latest = clone.last_receipt("copy");
    let other = origin.clone_to("other", &[]);
    other.git(&["pull", "--no-rebase", "--no-edit", "../clone", "main"]);
    merge(&clone);
    clone.prose("verify").ok().says("forked");
    clone.pass(&[]);
    other.advance("9h");
    other.pass(&[]);
    assert_eq!(joins(&clone, "copy"), joins(&other, "copy"));
    assert_eq!(clone.last_receipt("copy")["prev"], latest["id"]);
    clone.git(&["pull", "--no-rebase", "--no-edit", "../other", "main"]);
    clone.assert_quiet();
    clone.assert_sound();
}

#[test]
fn events_that_one_side_consumed_reach_the_truth_once() {
    each_pull(|origin, clone, pull, _| {
        origin.prose(r#"trigger inbox --data '"evA"'"#).ok();
        clone.advance("1m");
        clone.prose(r#"trigger inbox --data '"evB"'"#).ok();
        clone.prose(r#"trigger inbox --data '"evC"'"#).ok();
        pull();
        clone.pass(&["inbox"]);
        assert_eq!(clone.truth("inbox"), json!({"seen": "evA evB evC"}));
    });
}

#[test]
fn contracts_changed_on_both_sides_are_compiled_again_and_do_not_render() {
    each_pull(|origin, clone, pull, _| {
        for (room, name) in [(origin, "theirs"), (clone, "ours")] {
            room.advance("1m");
            room.node(name)
                .requires("`copy`: all of it")
                .render("input copy");
            room.commit();
            room.pass(&[name]);
        }
        pull();
        clone.pass(&[]);
        assert_eq!(clone.status("theirs")["state"], "current");
        assert_eq!(clone.status("ours")["state"], "current");
    });
}

#[test]
fn a_projection_that_one_side_dropped_follows_its_truth() {
    each_pull(|origin, clone, pull, _| {
        origin.script(
            "copy",
            r#"cp data.json "$PROSE_OUT/truth.json"; echo new >"$PROSE_OUT/other.md""#,
        );
        origin.commit();
        origin.pass(&["copy"]);
        edit(clone, 2, 1);
        pull();
        clone.pass(&["copy"]);
        let published = clone.git(&[
            "ls-tree",
            "--name-only",
            &format!("HEAD:{}", clone.state("copy", "published")),
        ]);
        assert_eq!(published, "other.md\ntruth.json");
    });
}

#[test]
fn a_node_renamed_on_one_side_keeps_what_the_other_rendered() {
    for ours_renames in [true, false] {
        each_pull(|origin, clone, pull, _| {
            let (renames, renders) = if ours_renames {
                (clone, origin)
            } else {
                (origin, clone)
            };
            renames.replace("src/copy.prose.md", "name: copy", "name: mirror");
            renames.remove("src/echo.prose.md");
            renames.commit();
            renames.pass(&[]);
            edit(renders, 2, 1);
            pull();
            clone.pass(&[]);
            assert_eq!(clone.truth("mirror")["a"], 2);
            assert!(!clone.exists("state/world-model/copy"));
        });
    }
}

#[test]
fn logs_that_were_moved_aside_lose_no_event() {
    let send = |room: &Room, name: &str, bytes: usize| {
        room.advance("1m");
        room.write_home("event", &json!([name, "x\n".repeat(bytes)]).to_string());
        room.prose(&format!(
            "trigger inbox --payload {}",
            room.home("event").display()
        ))
        .ok();
    };
    for ours in [0, 200_000] {
        each_pull(|origin, clone, pull, _| {
            send(origin, "evA", 0);
            clone.git(&["pull", "-q"]);
            send(origin, "evB", 200_000);
            send(origin, "evC", 0);
            assert!(origin.exists(&origin.state("inbox", "events")));
            send(clone, "evD", ours);
            send(clone, "evE", 0);
            pull();
            clone.pass(&["inbox"]);
            assert_eq!(clone.truth("inbox"), json!({"seen": "evA evB evC evD evE"}));
        });
    }
}

#[test]
fn a_ledger_moved_aside_on_one_side_still_shows_its_fork() {
    each_pull(|origin, clone, pull, _| {
        let ledger = origin.state("copy", "receipts.jsonl");
        origin.commit_file(&ledger, origin.read(&ledger).repeat(1000));
        clone.git(&["pull", "-q"]);
        edit(origin, 2, 1);
        assert!(origin.exists(&origin.state("copy", "receipts")));
        edit(clone, 1, 2);
        pull();
        clone.pass(&["copy", "echo"]);
        assert_eq!(joins(clone, "copy").len(), 1);
    });
}

#[test]
fn reverting_an_older_state_commit_breaks_no_chain() {
    for driver in [true, false] {
        let (_origin, room) = pair(driver);
        edit(&room, 2, 1);
        edit(&room, 3, 1);
        assert_eq!(
            through(
                &room,
                "git revert --no-edit HEAD~2",
                "git revert --continue"
            ) == 0,
            driver
        );
        room.pass(&[]);
        assert_eq!(room.truth("copy")["a"], 3);
        room.assert_sound();
    }
}

#[test]
fn reverting_the_last_state_commit_is_a_verdict() {
    let room = origin();
    edit(&room, 2, 1);
    room.git(&["revert", "--no-edit", "HEAD"]);
    room.pass(&[]);
    assert_eq!(room.truth("copy")["a"], 1);
    room.assert_sound();
}

#[test]
fn picking_only_the_last_state_commit_breaks_no_chain() {
    for driver in [true, false] {
        let (origin, clone) = pair(driver);
        edit(&origin, 2, 1);
        edit(&origin, 3, 1);
        edit(&clone, 3, 1);
        through(
            &clone,
            "git fetch && git cherry-pick origin/main",
            "git cherry-pick --continue",
        );
        clone.pass(&[]);
        clone.assert_sound();
    }
}

#[test]
fn resolve_leaves_conflicts_outside_state_to_the_user() {
    let (origin, clone) = pair(false);
    edit(&origin, 2, 1);
    edit(&clone, 3, 1);
    clone.sh(PULLS[0].0).exits(1);
    clone.prose("resolve").ok();
    assert_eq!(
        clone.git(&["diff", "--name-only", "--diff-filter=U"]),
        "data.json"
    );
    clone.commit_file("data.json", data(3, 1));
    clone.pass(&[]);
    clone.assert_sound();
}

#[test]
fn a_shallow_clone_waits_for_the_truth_that_a_full_one_would_keep() {
    let (origin, clone) = pair(true);
    edit(&origin, 2, 1);
    origin.commit_file("data.json", data(1, 1));
    edit(&clone, 1, 2);
    let ours = clone.last_receipt("copy");
    merge(&clone);
    let shallow = clone.clone_to("shallow", &["--depth=1"]);
    shallow
        .prose("reconcile")
        .exits(3)
        .ran(&[])
        .says("git fetch --unshallow");
    shallow.git(&["fetch", "-q", "--unshallow"]);
    shallow.pass(&[]);
    assert_eq!(joins(&shallow, "copy")[0]["prev"], ours["id"]);
    shallow.assert_sound();
}
