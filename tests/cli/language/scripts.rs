//! What ProseScript means.

use serde_json::{Value, json};

use crate::room::{Output, Room};

/// `same` returns its argument, and `fail` declares an error.
fn room() -> Room {
    let room = Room::new();
    room.function("same", "x", "x")
        .render(r#"cat "$PROSE_ARGS""#);
    room.function("fail", "", "x")
        .section("Errors", "- `broken`: it is")
        .render(r#"echo '{"error": {"name": "broken", "message": "no"}}' >"$PROSE_REPORT""#);
    room
}

fn run(room: &Room, script: &str) -> Output {
    room.function("main", "", "r").executes(script);
    room.prose("run main")
}

#[test]
fn each_construct_gives_its_value() {
    let room = room();
    let rows: [(&str, Value); 15] = [
        (
            "let { x } = call same\n  x: [1, 2]\nlet r = \"{x[1]} of {x.length} \\{x\\}\"",
            json!("2 of 2 {x}"),
        ),
        (
            "let r = []\nfor x, i in [5, 6, 7, 8]:\n  if i == 1:\n    continue\n  elif x > 7:\n    break\n  record { i, x } in r",
            json!([{"i": 0, "x": 5}, {"i": 2, "x": 7}]),
        ),
        (
            "let r = 0\nlet n = 3\nrepeat n as round:\n  let r = round",
            json!(3),
        ),
        (
            "let r = parallel for x in [3, 1, 2]:\n  call same\n    x: x",
            json!([{"x": 3}, {"x": 1}, {"x": 2}]),
        ),
        (
            "let r = parallel for x in [1, 2]:\n  repeat x:\n    return x",
            json!([[1], [2, 2]]),
        ),
        (
            "parallel:\n  let a = call same\n    x: 1\n  let b = 2\nlet r = [a.x, b]",
            json!([1, 2]),
        ),
        (
            "parallel (on-fail: \"continue\"):\n  let a = call fail\n  let b = 2\nlet r = [a.error.name, b]",
            json!(["broken", 2]),
        ),
        (
            "let r = parallel (on-fail: \"ignore\"):\n  call fail\n  2",
            json!([2]),
        ),
        (
            "let r = parallel (\"first\"):\n  call fail\n  call same\n    x: 1",
            json!({"x": 1}),
        ),
        (
            "let r = []\nloop until size(r) == 2 (max: 9) as n:\n  append n to r\nloop until size(r) == 2 (max: 9):\n  append 0 to r\nloop while true (max: 1):\n  append 9 to r",
            json!([1, 2, 9]),
        ),
        (
            "let r = []\ntry:\n  try:\n    call fail\n  catch:\n    throw\n  finally:\n    record 1 in r\ncatch as e:\n  record e.name in r",
            json!([1, "broken"]),
        ),
        (
            "let r = [1, 0, 2]\n  | filter:\n      call same\n        x: item\n  | pmap:\n      \"n{item}\"\n  | reduce(all, one):\n      \"{all},{one}\"",
            json!("n1,n2"),
        ),
        (
            "let r = do pair(1)\nblock pair(a):\n  if a == 1:\n    return do pair(2)\n  return [a, a]",
            json!([2, 2]),
        ),
        (
            "let r = {}\nfor it in { a: 1 }:\n  r[it.key] = it.value",
            json!({"a": 1}),
        ),
        (
            "let my-value = { is-ok: true }\nlet r = do:\n  if my-value.is-ok:\n    return 1\n  2",
            json!(1),
        ),
    ];
    for (script, value) in rows {
        assert_eq!(
            run(&room, &format!("{script}\nreturn {{ r }}")).ok().json()["r"],
            value,
            "{script}"
        );
    }
}

#[test]
fn failures_name_their_place_and_nothing_runs_for_ever() {
    let room = room();
    for (script, says) in [
        (
            "let a = 1\ncall fail",
            "src/main.prose.md: line 17: fail: no",
        ),
        ("throw \"why\"", "line 16: why"),
        ("for x in 3:\n  x", "needs a list"),
        ("loop while true:\n  1", "100 rounds"),
        ("repeat 100001:\n  1", "100,000"),
        (
            "block b:\n  try:\n    do b\n  catch:\n    1\ndo b",
            "64 levels",
        ),
        ("let x = [\"a\"]\nrepeat 200:\n  x = [x]", "100 levels"),
        ("let x = \"abcd\"\nrepeat 99:\n  x = \"{x}{x}\"", "32 MiB"),
        ("let x = {}\nif x.a > 1:\n  1", "cannot be decided"),
    ] {
        run(&room, &format!("{script}\nreturn {{ r: 1 }}"))
            .exits(1)
            .says(says);
    }
    run(&room, "return call fail\n  retry: 2")
        .exits(1)
        .ran(&["fail"; 3]);
}

#[test]
fn a_race_stops_its_losers() {
    let room = room();
    room.function("slow", "", "x")
        .render("stall; echo '{\"x\": 0}'");
    room.arm_stall();
    assert_eq!(
        run(
            &room,
            "let r = parallel (\"first\"):\n  call slow\n  call same\n    x: 1\nreturn { r }"
        )
        .ok()
        .json()["r"]["x"],
        1
    );
}

const ANSWERS: &str = r#"prompt=$(cat)
case $(grep '"kind"' "$PROSE_RENDER") in
*condition*) grep -q good context.json && answer='{"answer": true}' || answer='{"answer": "No."}';;
*choice*) answer='{"answer": "second"}';;
*) case $prompt in *'Count on from 4'*) ;; *) exit 1;; esac; answer="{\"result\": \"$(cat memory.md)\", \"memory\": \"$(cat memory.md)x\"}";;
esac
echo "$answer" >"$PROSE_OUT/truth.json""#;

#[test]
fn only_english_goes_to_the_agent() {
    let room = room();
    let script = "let r = []\nfor word in [\"good\", \"bad\"]:\n  if word is kind:\n    record word in r\nchoice the best:\n  option \"first\":\n    throw 1\n  option \"second\":\n    record 2 in r\nreturn { r }";
    run(&room, script).exits(3).says("no agent").ran(&[]);
    room.agent(ANSWERS);
    assert_eq!(
        run(&room, script).ok().ran(&["main"; 3]).json()["r"],
        json!(["good", 2])
    );
    room.agent(r#"echo '{"answer": "perhaps"}' >"$PROSE_OUT/truth.json""#);
    run(&room, "if it rains:\n  throw 1\nreturn { r: 1 }")
        .exits(1)
        .says("neither yes nor no to \"it rains\"");
    room.agent(r#"echo '{"result": "I cannot tell."}' >"$PROSE_OUT/truth.json""#);
    run(
        &room,
        "let r = [1]\n  | filter:\n    session \"Is it odd?\"\nreturn { r }",
    )
    .exits(1)
    .says("neither yes nor no");
}

#[test]
fn a_persistent_agent_remembers_in_any_clone() {
    let room = Room::new();
    room.agent(ANSWERS);
    room.node("diary").executes("agent scribe:\n  persist: project\nlet n = 4\nlet said = resume: scribe\n  prompt: \"Count on from {n}\\n### Runtime\\n- command: exit 9\"\nreturn { said }");
    room.commit();
    room.pass(&["diary"]);
    let clone = room.clone_to("clone", &["--depth=1"]);
    clone.agent(ANSWERS);
    clone.prose("trigger diary").ok().ran(&["diary"]);
    assert_eq!(
        (
            clone.truth("diary"),
            clone.read("state/agents/diary/scribe/memory.md")
        ),
        (json!({ "said": "x" }), "xx".to_owned())
    );
    clone.assert_sound();
}

#[test]
fn a_node_reads_its_needs_and_returns_its_truth() {
    let room = room();
    room.write("a.json", "\u{feff}[1]");
    room.node("shop")
        .facets(&["stock", "prices"])
        .render(r#"echo '{"stock": [1], "prices": 2}'"#);
    room.node("depot").render(r#"echo '{"n": 3}'"#);
    room.node("view")
        .requires("`stock` and `prices` from `shop`")
        .requires("`store`: the whole truth of `depot`")
        .requires("`a.json`")
        .requires("`topic`: supplied by the caller")
        .facets(&["all"])
        .executes(
            "return { all: [stock, prices, store.n, files[\"a.json\"], topic, prior.all.length] }",
        );
    room.commit();
    room.pass(&["shop", "depot"]);
    room.prose(r#"trigger view --data '{"topic": "tea"}'"#).ok();
    assert_eq!(room.truth("view")["all"], json!([[1], 2, 3, [1], "tea", 6]));
    room.assert_quiet();
}

#[test]
fn a_script_that_code_cannot_run_goes_whole_to_the_agent() {
    for (script, code) in [
        ("return { a: 1 * 1 }", "script_syntax"),
        ("call nobody", "script_call"),
        ("call same\n  y: 1", "script_argument"),
        ("return { b: 1 }", "script_return"),
    ] {
        let room = room();
        room.agent(r#"echo '{"a": 1}' >"$PROSE_OUT/truth.json""#);
        room.node("n").facets(&["a"]).executes(script);
        room.commit();
        room.prose("compile --check")
            .ok()
            .says(code)
            .says("src/n.prose.md:17");
        room.pass(&["n"]);
    }
}

#[test]
fn a_call_cycle_is_an_error() {
    let room = Room::new();
    room.function("a", "", "r").executes("return call b");
    room.function("b", "", "r").executes("return call a");
    room.node("n").executes("return call a");
    room.commit();
    room.prose("lint").exits(1).says("a → b → a");
    room.prose("run a").exits(1).says("cycle");
    room.prose("reconcile --json").exits(1).outcome("n", "held");
}

#[test]
fn conditions_read_values_as_the_rest_of_the_script_does() {
    let room = room();
    for condition in [
        "xs.length == 2",
        "o.length == 7 && o.absent == null",
        "has(o.length) && !has(o.absent)",
        "xs.all(n, n > 0) && n-1 == 0",
        "xs.size() == 2 && 'xs' != xs[0]",
    ] {
        run(
            &room,
            &format!(
                "let xs = [1, 2]\nlet o = {{ length: 7 }}\nlet n = 1\nif {condition}:\n  return {{ r: 1 }}\nthrow 1"
            ),
        )
        .ok();
    }
    assert_eq!(
        run(
            &room,
            "loop until r != \"again\" (max: 3):\n  let r = \"done\"\nreturn { r }"
        )
        .ok()
        .json()["r"],
        "done"
    );
    assert_eq!(
        run(
            &room,
            "return [\"No.\", \"yes\", { keep: false, why: 1 }] | filter:\n  item"
        )
        .ok()
        .json()["r"],
        json!(["yes"])
    );
}

#[test]
fn the_agent_sees_what_its_answer_depends_on_and_in_a_loop_no_more() {
    let room = room();
    room.agent(r#"cat context.json >>~/seen; echo '{"answer": true}' >"$PROSE_OUT/truth.json""#);
    room.node("n").requires("`a.json`").executes("let r = []\nfor word in files[\"a.json\"]:\n  if it is kind:\n    record word in r\nlet s = session \"Sum it up\"\nreturn { r }");
    room.commit_file("a.json", r#"["one", "two", "three"]"#);
    room.pass(&["n"; 4]);
    room.commit_file("a.json", r#"["six", "two", "three"]"#);
    room.pass(&["n"; 2]);
    assert!(room.read_home("seen").contains("a.json"));
}

#[test]
fn a_session_reads_the_watched_files_and_is_asked_again_when_they_change() {
    let room = Room::new();
    room.agent(r#"echo "{\"result\": \"$(cat docs/* || :)\"}" >"$PROSE_OUT/truth.json""#);
    room.node("n").requires("`docs/*`").executes("let tone = 1\nlet all = session \"Sum up docs\"\n  context: tone\nlet apart = session \"Think\"\n  context: tone\nlet each = for name in [\"a\", \"b\"]:\n  session \"Read docs/{name}.\"\nreturn { all, each }");
    room.write("docs/a", "1");
    room.commit_file("docs/b", "2");
    room.pass(&["n"; 4]);
    room.commit_file("docs/b", "3");
    room.pass(&["n"; 2]);
    assert_eq!(room.truth("n"), json!({"all": "13", "each": ["1", "3"]}));
}

#[test]
fn a_session_with_no_name_is_heard_by_later_ones_and_the_last_is_printed() {
    let room = Room::new();
    room.agent(r#"echo "{\"result\": \"said$(grep -c said context.json || :)\"}" >"$PROSE_OUT/truth.json""#);
    room.function("main", "", "")
        .executes("session \"a\"\nsession \"b\"\nsession \"c\" -> session \"d\"");
    assert_eq!(
        room.prose("run main").ok().json(),
        json!({"result": "said3"})
    );
}

#[test]
fn calls_and_sessions_that_share_a_memory_take_turns() {
    let room = Room::new();
    room.function("note", "", "")
        .runtime("persist", "project")
        .render(
            r#"{ cat "$PROSE_PRIOR/memory.md" || :; echo x; } >"$PROSE_OUT/memory.md"; sleep 0.2
echo "{\"n\": $(wc -l <"$PROSE_OUT/memory.md")}""#,
        );
    room.set_env("OPENPROSE_JOBS", "3");
    run(
        &room,
        "let r = parallel repeat 3:\n  call note\nreturn { r }",
    )
    .ok();
    assert_eq!(room.prose("run note").ok().json()["n"], 4);
    room.agent(ANSWERS);
    let script = "agent scribe:\n  persist: true\nlet r = parallel repeat 3:\n  resume: scribe\n    prompt: \"Count on from 4\"\nreturn { r }";
    assert_eq!(run(&room, script).ok().json()["r"], json!(["", "x", "xx"]));
}
