//! A function's `persist: project` is state.

use rustix::process::Signal;

use crate::git::crashes::PAY;
use crate::room::Room;

const MEMORY: &str = "state/agents/count/memory.md";

/// `count` is paid for, and returns how often it has been called.
fn counting() -> Room {
    let room = Room::new();
    let script = r#"{ cat "$PROSE_PRIOR/memory.md" || :; echo x; } >"$PROSE_OUT/memory.md"
echo "{\"n\": $(wc -l <"$PROSE_OUT/memory.md")}""#;
    let count = room
        .function("count", "", "n")
        .runtime("persist", "project");
    count.render(&format!("{PAY}\n{script}"));
    room.commit();
    room
}

#[test]
fn passes_and_run_share_one_memory() {
    let room = counting();
    for name in ["a", "b"] {
        room.node(name).executes("return call count");
    }
    room.commit();
    room.prose("reconcile -j 2").ok().ran(&["count", "count"]);
    assert_eq!(room.truth("b")["n"], 2);
    room.assert_sound();
    let clone = room.clone_to("clone", &["--depth=1"]);
    assert_eq!(
        clone.prose("run count").ok().says("commit that").json()["n"],
        3
    );
    clone
        .prose("trigger a")
        .exits(3)
        .ran(&[])
        .says("uncommitted");
    clone.commit();
    clone.pass(&["count"]);
    assert_eq!(clone.truth("a")["n"], 4);
    clone.git(&["reset", "-q", "--hard", "HEAD~"]);
    clone.pass(&[]);
    assert_eq!(clone.read(MEMORY).lines().count(), 4);
}

#[test]
fn what_a_paid_call_remembered_outlasts_a_kill() {
    let room = counting();
    room.function("last", "", "").render("stall; echo '{}'");
    room.node("a")
        .executes("let got = call count\ncall last\nreturn got");
    room.commit();
    room.start_stalled("reconcile", "last").signal(Signal::KILL);
    room.release();
    room.pass(&["last"]);
    assert_eq!(room.read(MEMORY), "x\n");
}

#[test]
fn only_run_carries_a_private_memory_over_and_never_a_secret() {
    let room = counting().with_env("SHOP_TOKEN", "a-secret-of-some-length");
    let root = &blake3::hash(b"").to_hex()[..32];
    let old = format!(".git/prose-memory/{root}/count/memory.md");
    room.write(&old, "a-secret-of-some-length\n");
    room.prose("run count").exits(1).ran(&[]).says("SHOP_TOKEN");
    assert!(!room.exists(MEMORY));
    room.write(&old, "private\n");
    room.node("a").executes("return call count");
    room.commit();
    room.pass(&["count"]);
    assert_eq!(room.read(MEMORY), "x\n");
    room.git(&["reset", "-q", "--hard", "HEAD~"]);
    room.prose("run count").ok().says("was private");
    assert_eq!(room.read(MEMORY), "private\nx\n");
}

#[test]
fn memory_is_not_written_through_a_link() {
    let room = counting();
    room.sh("mkdir -p state/agents ~/elsewhere; ln -s ~/elsewhere state/agents/count")
        .ok();
    room.prose("run count").exits(1).ran(&[]).says("is a link");
}

/// The nodes `a` and `b` each have `note` remember the text of their file.
fn noting() -> Room {
    let room = Room::new();
    let script = r#"{ cat "$PROSE_PRIOR/memory.md" || :; grep -o '[a-z][0-9]' "$PROSE_ARGS"; } >"$PROSE_OUT/memory.md"
echo '{"n": 1}'"#;
    let note = room
        .function("note", "x", "n")
        .runtime("persist", "project");
    note.render(&format!("{PAY}\n{script}"));
    for name in ["a", "b"] {
        room.node(name)
            .requires(&format!("`x`: `{name}.txt`"))
            .executes("return call note\n  x: x");
        room.write(&format!("{name}.txt"), format!("{name}0").as_str());
    }
    room.commit();
    room.prose("reconcile").ok();
    room
}

fn noted(room: &Room, at: &str) -> String {
    let text = room.git(&["show", &format!("{at}:state/agents/note/memory.md")]);
    let mut lines = Vec::from_iter(text.lines());
    lines.sort();
    lines.join(" ")
}

#[test]
fn a_merge_keeps_what_both_sides_remember() {
    for merge in [
        "git merge other || { git prose resolve && git commit --no-edit; }",
        "git prose hooks install && git -c core.hooksPath=none merge --no-edit other",
    ] {
        let room = noting();
        room.git(&["switch", "-qc", "other"]);
        room.commit_file("a.txt", "a1");
        room.pass(&["note"]);
        room.git(&["switch", "-q", "main"]);
        room.commit_file("b.txt", "b1");
        room.pass(&["note"]);
        room.sh(merge).ok();
        assert_eq!(noted(&room, "HEAD"), "a0 a1 b0 b1", "{merge}");
    }
}

#[test]
fn a_side_branch_or_a_restored_render_keeps_what_was_remembered_meanwhile() {
    for is_side in [true, false] {
        let room = noting();
        if is_side {
            room.git(&["config", "prose.to", "prose"]);
        }
        room.commit_file("a.txt", "a1");
        room.pass(&["note"]);
        if !is_side {
            room.git(&["reset", "-q", "--hard", "HEAD~"]);
        }
        room.prose("run note --arg x=c1").ok().ran(&["note"]);
        room.commit();
        room.pass(&[]);
        if is_side {
            room.prose("accept").ok();
        }
        assert_eq!(noted(&room, "HEAD"), "a0 a1 b0 c1");
    }
}

#[test]
fn what_only_rejected_renders_remembered_is_taken_back() {
    let room = noting();
    room.git(&["config", "prose.to", "prose"]);
    room.write("a.txt", "a1");
    room.commit_file("b.txt", "b1");
    room.pass(&["note", "note"]);
    room.prose("reject a").ok();
    assert!(noted(&room, "prose").contains("b1"));
    room.prose("reject b").ok();
    assert_eq!(noted(&room, "prose"), "a0 b0");
}

#[test]
fn what_was_remembered_of_a_dropped_commit_goes_with_its_render() {
    let room = noting();
    room.git(&["config", "prose.to", "prose"]);
    room.commit_file("a.txt", "a1");
    room.pass(&["note"]);
    room.git(&["reset", "-q", "--hard", "HEAD~"]);
    room.pass(&[]);
    assert_eq!(noted(&room, "prose"), "a0 b0");
}
