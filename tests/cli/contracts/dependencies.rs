//! `install`, with repositories on disk standing in for hosts.

use crate::room::Room;

fn hosted(room: &Room, name: &str) -> Room {
    let library = room.beside(&format!("hosts/{name}"));
    room.git(&["init", "-q", library.dir.to_str().unwrap()]);
    library
}

/// `n` calls `greet` in one repository, which calls `word` beside it and `mark` in another.
fn world() -> (Room, Room) {
    let room = Room::new();
    room.git(&[
        "config",
        "--global",
        &format!("url.{}/.insteadOf", room.beside("hosts").dir.display()),
        "https://",
    ]);
    let (tools, marks) = (
        hosted(&room, "a.test/o/tools"),
        hosted(&room, "b.test/o/marks"),
    );
    marks
        .function("mark", "", "s")
        .render(r#"echo '{"s": "!"}'"#);
    marks.commit();
    tools
        .function("word", "", "s")
        .render(r#"echo '{"s": "hi"}'"#);
    tools.function("greet", "", "s").executes(
        "let a = call word\nlet b = call \"b.test/o/marks/src/mark\"\nreturn { s: \"{a.s}{b.s}\" }",
    );
    tools.commit();
    room.node("n")
        .facets(&["s"])
        .executes("use \"a.test/o/tools/src/greet\" as hello\nreturn call hello");
    room.commit();
    (room, marks)
}

#[test]
fn a_pass_defers_until_they_are_installed_and_then_keeps_to_the_pins() {
    let (room, marks) = world();
    room.prose("reconcile")
        .exits(3)
        .says("git prose install")
        .ran(&[]);
    room.prose("lint").ok().says("dependency_missing");
    room.prose("install").ok();
    assert_eq!(room.git(&["status", "--porcelain"]), "?? prose.lock");
    assert!(
        room.read("prose.lock")
            .contains(&format!("\nb.test/o/marks {}\n", marks.head()))
    );
    room.commit();
    room.pass(&["word", "mark"]);
    assert_eq!(room.truth("n")["s"], "hi!");

    marks.replace("scripts/mark.sh", "!", "?");
    marks.commit();
    let clone = room.clone_to("clone", &[]);
    clone.assert_quiet();
    clone.prose("trigger n").exits(3).says("not installed");
    clone.prose("install").ok();
    clone.pass(&["word", "mark"]);
    assert_eq!(clone.truth("n")["s"], "hi!");
    clone.assert_sound();

    room.prose("install --update")
        .ok()
        .says("updated b.test/o/marks");
    room.commit();
    room.sh("mv ../hosts ../gone").ok();
    room.pass(&["mark"]);
    assert_eq!(room.truth("n")["s"], "hi?");
    room.prose("install").ok();
}

#[test]
fn a_handle_can_be_run_linted_and_checked() {
    let room = world().0;
    let first_party = hosted(&room, "github.com/openprose/prose");
    first_party.commit_file(
        "packages/std/f/index.prose.md",
        "### Returns\n- `a`: x\n### Runtime\n- command: `echo '{\"a\": 1}'`\n",
    );
    room.prose("run std/f")
        .exits(3)
        .says("git prose install std/f");
    room.prose("preflight std/f").exits(1);
    room.prose("install std/f").ok();
    assert_eq!(room.prose("run std/f").ok().json()["a"], 1);
    room.prose("lint std/f").ok().says("1 file");
    room.prose("preflight std/f").ok();
    room.prose("install std/g").exits(1).says("no contract");
}

#[test]
fn a_name_cannot_leave_deps_or_become_an_option() {
    for name in [
        "a.test/../../x/y",
        "a.test/o/--upload-pack=x/y",
        "-c.x/o/r/y",
        "a.test/o/tools/../../y",
        "std/../../y",
        "u:p@a.test/o/r/y",
        "a.test/o/.git/y",
        "a.test//r/y",
    ] {
        let room = Room::new();
        room.node("n").executes(&format!("return call \"{name}\""));
        room.prose("install")
            .exits(1)
            .says("cannot name a dependency")
            .says("src/n.prose.md:13");
        assert!(!room.exists("deps") && !room.exists("prose.lock"));
    }
}

#[test]
fn what_goes_wrong_leaves_the_lock_as_it_was() {
    let room = world().0;
    for (lock, says) in [
        ("a.test/o/tools abc\n".to_owned(), "prose.lock:1"),
        (
            format!("a.test/o/tools {}\n", "1".repeat(40)),
            "has no commit",
        ),
        (
            format!("a.test/o/none {}\n", "1".repeat(40)),
            "cannot fetch",
        ),
    ] {
        room.write("prose.lock", &lock);
        room.prose("install").exits(1).says(says);
        assert_eq!(room.read("prose.lock"), lock);
    }
    room.sh("rm -rf prose.lock deps; ln -s ~ deps").ok();
    room.prose("install").exits(1).says("is a link");
}

#[test]
fn a_short_pin_and_the_lock_of_a_dependency_are_read() {
    let (room, marks) = world();
    let tools = room.beside("hosts/a.test/o/tools");
    tools.commit_file(
        "prose.lock",
        format!("b.test/o/marks {}\n", &marks.head()[..12]),
    );
    marks.replace("scripts/mark.sh", "!", "?");
    marks.commit();
    room.write(
        "prose.lock",
        format!("a.test/o/tools {}\n", &tools.head()[..7]),
    );
    room.prose("install").ok();
    room.commit();
    room.pass(&["word", "mark"]);
    assert_eq!(room.truth("n")["s"], "hi!");
}

#[test]
fn a_responsibility_of_a_dependency_takes_its_needs_as_arguments() {
    let (room, marks) = world();
    marks
        .node("track")
        .requires("subject: what to look at")
        .render(r#"cat "$PROSE_ARGS""#);
    marks.commit();
    room.prose("install b.test/o/marks/src/track").ok();
    room.prose("run b.test/o/marks/src/track")
        .exits(2)
        .says("--arg subject=");
    assert_eq!(
        room.prose("run b.test/o/marks/src/track --arg subject=tea")
            .ok()
            .json()["subject"],
        "tea"
    );
}
