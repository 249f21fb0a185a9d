//! `run` of a function, its envelope, and tests of one.

use serde_json::json;

use crate::room::{Room, snapshot};

fn with_echo() -> Room {
    let room = Room::new();
    room.function("echo", "text", "text")
        .section(
            "Parameters",
            "- `n` (integer, default: 2): a count\n- `more`: optional",
        )
        .render(r#"cat "$PROSE_ARGS""#);
    room
}

#[test]
fn arguments_are_bound_and_the_run_is_recorded() {
    let room = with_echo();
    room.commit();
    let head = room.head();
    assert_eq!(
        room.prose("run echo --arg text=7=$x")
            .ok()
            .ran(&["echo"])
            .json(),
        json!({ "text": "7=$x", "n": 2 })
    );
    assert_eq!(
        room.prose("run src/echo.prose.md --arg text:=7 --arg n=3 --arg more=[1] --json")
            .ok()
            .json(),
        json!({ "text": 7, "n": 3, "more": [1] })
    );
    snapshot!(
        "functions",
        [
            "run echo",
            "run echo --arg txet=a",
            "run echo --arg text=a --arg n=x",
            "inspect",
            "inspect 1999"
        ]
        .map(|line| room.prose(line))
    );
    for part in [
        "root.prose.md",
        "sources/src/echo.prose.md",
        "workspace",
        "world-model/truth.json",
        "receipts",
        "vm.log.md",
        "agents",
    ] {
        assert!(
            room.exists(&format!("runs/20260302-090000-000001/{part}")),
            "{part}"
        );
    }
    assert_eq!(
        (room.head(), room.git(&["status", "--porcelain"])),
        (head, String::new())
    );
}

#[test]
fn a_missing_argument_is_asked_for_on_a_terminal() {
    let room = with_echo();
    if room.sh("script --version").code == Some(0) {
        room.sh("echo typed | script -qec 'git prose run echo' /dev/null")
            .ok()
            .says("text (a value): ")
            .says(r#""text": "typed""#);
    }
}

#[test]
fn a_result_that_lacks_a_key_fails() {
    let room = Room::new();
    room.function("f", "", "a b")
        .render(r#"echo oops >&2; echo '{"a": 1}'"#);
    let output = room.prose("run f").exits(1).says("`b`").says("oops");
    assert_eq!(output.stdout, "");
    assert_eq!(
        room.prose("inspect --json").json()["reason"]["code"],
        "facet_missing"
    );
}

#[test]
fn the_agent_renders_a_file_that_is_in_no_root() {
    let room = Room::new();
    room.write(
        "elsewhere/f.prose.md",
        "### Parameters\n- `a`: x\n### Returns\n- `a`: x\n",
    );
    room.prose("preflight elsewhere/f.prose.md")
        .exits(1)
        .says("no agent");
    room.prose("run elsewhere/f.prose.md --arg a=1").exits(3);
    room.agent(r#"grep -q "$PROSE_ARGS"; cp "$PROSE_ARGS" "$PROSE_OUT/truth.json""#);
    assert_eq!(
        room.prose("run elsewhere/f.prose.md --arg a=1").ok().json(),
        json!({ "a": "1" })
    );
}

#[test]
fn a_test_calls_its_function_and_replays_the_agent() {
    let room = Room::new();
    room.function("f", "a", "a").by_agent();
    room.agent(r#"cp "$PROSE_ARGS" "$PROSE_OUT/truth.json""#);
    room.write(
        "tests/t.prose.md",
        "---\nkind: test\nsubject: f\n---\n### Fixtures\n- `a`: `[1]`\n### Expects\n- `truth.a == [1]`\n",
    );
    room.prose("test --update").ok().ran(&["f"]);
    room.git(&["config", "--unset", "prose.agentCommand"]);
    room.prose("test").ok().ran(&[]);
    room.replace("tests/t.prose.md", "- `a`:", "- `b`:");
    room.prose("test").exits(1).says("no parameter `b`");
}

#[test]
fn a_function_gets_the_files_under_its_requires() {
    let room = Room::new();
    room.write("data.json", r#"{"a": 1}"#);
    room.function("f", "", "a")
        .requires("`data.json`")
        .render("cat data.json");
    assert_eq!(room.prose("run f").ok().json()["a"], 1);
    room.prose("run g").exits(2).says(": f");
}
