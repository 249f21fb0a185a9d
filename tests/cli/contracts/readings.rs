//! Ways of writing a contract that are common in OpenProse.

mod slips;

use serde_json::json;

use crate::room::Room;

#[test]
fn a_need_may_be_a_sentence() {
    let room = Room::new();
    room.node("mail").gateway().render("echo {}");
    room.node("a")
        .requires("The `mail` (Inbox) gateway's truth")
        .render("echo {}");
    room.node("b")
        .requires("the public API of `lib/*.py`")
        .render("echo {}");
    room.node("c")
        .requires("`stock`: as described in `lib/x.py`")
        .render("echo {}");
    room.node("d")
        .requires("the `Set up` section of `README.md`")
        .render("echo {}");
    room.node("e")
        .requires("the `version` field of `package.json`")
        .render("echo {}");
    room.commit_file("lib/x.py", "x = 1\n");
    assert_eq!(
        room.prose("compile --json").json()["topology"]["edges"][0]["subscriber"],
        "a"
    );
    room.prose("compile")
        .says("`lib/*.py` as `api`")
        .says("as `section Set up`")
        .says("as `data $.version`")
        .says("no other node is named `stock`");
}

#[test]
fn a_script_reads_what_its_gateway_emits_and_its_own_prior_fields() {
    let room = Room::new();
    room.node("door")
        .gateway()
        .continuity("self-driven: hourly")
        .section("Emits", "- it")
        .render(r#"echo '{"owners": 7}'"#);
    room.node("it")
        .requires("`owners`: who can take work")
        .maintains("The tally (postconditions are self-checked):\n\n- `total`: a number")
        .continuity("self-driven: hourly")
        .executes("let old = read_world_model(\"self\")\nparallel:\n  a = total\n  b = old.total\nreturn { total: owners, a, b }");
    room.commit();
    room.prose("reconcile").ok();
    assert_eq!(room.truth("it"), json!({"total": 7, "a": null, "b": null}));
    room.advance("1h");
    room.prose("reconcile").ok();
    assert_eq!(room.truth("it"), json!({"total": 7, "a": 7, "b": 7}));
}

#[test]
fn a_mistyped_field_is_shown() {
    let room = Room::new();
    room.function("count", "", "total").render("echo {}");
    room.node("it").executes(
        "let r = call count\nsession \"Title\"\n  prompt: \"More\"\nsession:\n  prompt: \"Go\"\nreturn { n: r.totla }",
    );
    room.commit();
    room.prose("compile").says("did you mean `total`?");
}

#[test]
fn a_mistyped_field_is_shown_in_a_condition_and_in_the_prior_truth() {
    let room = Room::new();
    room.function("count", "", "total").render("echo {}");
    room.node("it")
        .maintains("- `tally`: a sum\n- `name`: a text\n- `names`: a list")
        .executes("let r = call count\nif r.totla > 1:\n  return { tally: prior.names }\nreturn { tally: prior.taly }");
    let said = room
        .prose("compile")
        .says("did you mean `total`?")
        .says("did you mean `tally`?")
        .stderr;
    assert_eq!(said.matches("script_field").count(), 2, "{said}");
}

#[test]
fn a_weekly_node_waits_half_a_week_after_its_first_render() {
    let room = Room::new();
    room.node("it")
        .continuity("self-driven: at least weekly")
        .render("echo {}");
    room.commit();
    for (now, renders) in [
        ("04T23:59", true),
        ("05T00:01", false),
        ("08T11:59", true),
        ("11T23:59", false),
        ("12T00:00", true),
    ] {
        room.set_now(&format!("2026-03-{now}:00Z"));
        assert_eq!(
            !room.prose("reconcile").ok().renders.is_empty(),
            renders,
            "{now}"
        );
    }
}

#[test]
fn an_error_that_asks_for_input_is_paid_for_once() {
    for (name, about, is_retried) in [
        ("needs-input", "say more", false),
        ("NeedsInput", "say more", false),
        ("awaiting-approval", "not yet", false),
        ("no-topic", "asks the user for a topic", false),
        ("no-reply", "the server is down; never ask the user", true),
    ] {
        let room = Room::new();
        room.node("it").section("Errors", &format!("- `{name}`: {about}")).render(&format!(
            r#"echo '{{"error": {{"name": "{name}"}}, "provider": "p", "model": "m", "tokens": {{"fresh": 9, "reused": 0}}}}' >"$PROSE_REPORT""#,
        ));
        room.commit();
        room.prose("reconcile").ran(&["it"]);
        room.advance("1h");
        room.prose("reconcile")
            .ran(if is_retried { &["it"] } else { &[] });
    }
}

#[test]
fn an_output_may_be_set_in_either_branch() {
    let room = Room::new();
    room.commit_file(
        "src/old.prose",
        "if 1 > 2:\n  output r = 1\nelse:\n  output r = 2\n",
    );
    room.prose("upgrade").ok();
    room.commit();
    assert_eq!(room.prose("run old").ok().json(), json!({"r": 2}));
}

#[test]
fn sessions_may_be_chained_and_a_long_string_keeps_a_backslash_at_a_line_end() {
    let room = Room::new();
    room.function("main", "", "r")
        .executes("if 1 > 2:\n  session \"a\" -> session \"b\" -> session \"c\"\nreturn { r: \"\"\"a \\\nb\"\"\" }");
    room.agent("exit 1");
    assert_eq!(room.prose("run main").ok().json(), json!({"r": "a \\\nb"}));
}

/// Its agent logs each prompt, and gives the next of these truths.
fn answering(truths: &[&str]) -> Room {
    let room = Room::new();
    room.write_home("truths", &(truths.join("\n") + "\n"));
    room.agent(r#"cat >>~/prompts; head -1 ~/truths >"$PROSE_OUT/truth.json"; sed -i 1d ~/truths"#);
    room
}

fn upgraded(room: &Room, script: &str) -> crate::room::Output {
    room.commit_file("src/old.prose", script);
    room.prose("upgrade").ok()
}

#[test]
fn lists_texts_and_numbers_add_up() {
    let room = Room::new();
    room.function("one", "", "n").render(r#"echo '{"n": 1}'"#);
    room.function("main", "depth", "all").executes(
        "let all = []\nparallel repeat 3:\n  all = all + [call one]\nreturn { all: [all.length + 0.5, depth - 1, \"a\" + 1] }",
    );
    assert_eq!(
        room.prose("run main --arg depth=3").ok().json()["all"],
        json!([3.5, 2, "a1"])
    );
    room.prose("run main --arg depth=deep")
        .exits(1)
        .says("two numbers");
}

#[test]
fn a_session_is_told_what_the_script_reads_and_a_text_is_split_for_a_loop() {
    let room = answering(&[
        r#"{"result": {"teas": "green and black"}}"#,
        r#"{"result": ["green", "black"]}"#,
    ]);
    room.function("main", "", "r").executes(
        "let menu = session \"Plan\"\nlet r = for tea in menu.teas:\n  tea\nreturn { r }",
    );
    assert_eq!(
        room.prose("run main").ok().json()["r"],
        json!(["green", "black"])
    );
    assert!(
        room.read_home("prompts")
            .contains(r#"these fields: ["teas"]"#)
    );
}

#[test]
fn permissions_are_passed_on_with_a_warning_and_withhold_tools() {
    for (network, has_web) in [("allow", true), ("deny", false)] {
        let room = answering(&[r#"{"result": 1}"#]);
        let script = format!(
            "agent a:\n  permissions:\n    network: {network}\nreturn session: a\n  prompt: \"Go\""
        );
        room.function("main", "", "r")
            .section("Tools", "- `web`")
            .executes(&script);
        room.prose("run main")
            .ok()
            .says("script_property")
            .says("not enforced");
        let prompt = room.read_home("prompts");
        assert!(
            prompt.contains(&format!(r#"{{"network":"{network}"}}"#)),
            "{prompt}"
        );
        assert_eq!(prompt.contains("search the web"), has_web, "{prompt}");
    }
}

#[test]
fn a_whole_truth_is_sorted_into_facets_only_if_it_lacks_them() {
    for (returned, renders) in [("{ low: 1, high: 2 }", &[][..]), ("[1, 2]", &["it"])] {
        let room = answering(&[r#"{"low": 1, "high": 2}"#]);
        let it = room
            .node("it")
            .maintains("- `range`: both ends")
            .facets(&["low", "high"]);
        it.executes(&format!("return {{ range: {returned} }}"));
        room.commit();
        room.pass(renders);
        assert_eq!(room.truth("it"), json!({"low": 1, "high": 2}));
    }
}

#[test]
fn a_statement_of_another_language_is_told_what_to_write() {
    let room = Room::new();
    room.function("main", "", "r")
        .executes("let r = exec \"ls\"\nreturn { r }");
    room.prose("lint")
        .ok()
        .says("src/main.prose.md:16")
        .says("a function that has a `command`");
}

#[test]
fn an_input_in_a_branch_is_needed_only_there() {
    let room = Room::new();
    upgraded(
        &room,
        "input n: \"\"\"\n  a\n  number\"\"\"\nif n == 1:\n  output r = \"early\"\n  return\nif n == 2:\n  input sure: **Go on with \"{n}\"?**\noutput r = sure\n",
    );
    assert_eq!(
        room.prose("run old --arg n:=1").ok().json(),
        json!({"r": "early"})
    );
    room.prose("run old --arg n:=2")
        .exits(1)
        .says("Give `sure`: Go on with \"2\"?");
    assert_eq!(
        room.prose("run old --arg n:=2 --arg sure=yes").ok().json(),
        json!({"r": "yes"})
    );
}

#[test]
fn an_old_script_keeps_its_loose_scopes_and_its_placeholders() {
    let room = Room::new();
    let script = "import \"pdf\" from \"a:b\"\nblock down(n):\n  if n <= 0:\n    output [n]\n  output do down(n - 1)\n\
                  block login():\n  output token = \"\"\"GET /{path}\ninput x: y\"\"\"\n\
                  let same = do login()\noutput { same, last: do down(2) }\n";
    upgraded(&room, script)
        .says("install \"pdf\"")
        .says("`{path}`");
    let token = "GET /{path}\ninput x: y";
    assert_eq!(
        room.prose("run old").ok().json(),
        json!({"token": token, "result": {"same": token, "last": [0]}})
    );
}

#[test]
fn a_need_on_each_member_takes_those_facets_unless_a_node_reads_them() {
    let room = Room::new();
    room.node("sorter")
        .facets(&["topic:a", "topic:b", "count"])
        .by_agent();
    room.node("digest")
        .requires("`abstracts`: a line for each topic")
        .by_agent();
    room.prose("compile --check")
        .ok()
        .says("taken to come from `sorter`");
    let edges = room.prose("compile --json").json()["topology"]["edges"].clone();
    assert_eq!(
        json!([edges[0]["facet"], edges[1]["facet"], edges[2]]),
        json!(["topic:a", "topic:b", null])
    );
    room.node("writer")
        .requires("`topic:a` from `sorter`")
        .by_agent();
    room.prose("compile --check")
        .exits(1)
        .says("no other node is named `abstracts`");
}

#[test]
fn one_per_company_is_told_how_to_get_instances() {
    let room = Room::new();
    room.node("door")
        .gateway()
        .facets(&["user:<id>"])
        .by_agent();
    room.node("person")
        .section("Goal", "One per user.")
        .requires("`user:<id>` from `door`")
        .by_agent();
    room.node("firm")
        .section("Goal", "A profile, one per company.")
        .requires("the whole truth of `person`")
        .by_agent();
    room.node("team")
        .maintains("A brief, one per team.")
        .requires("the whole truth of `person`")
        .by_agent();
    let said = room
        .prose("compile --check")
        .ok()
        .says("`company:<id>` from `NODE`")
        .stderr;
    assert_eq!(said.matches("family_suggested").count(), 2, "{said}");
}
