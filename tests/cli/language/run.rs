//! `run` of a function on the project's files, its memory, and tests that are written as scenarios.

use crate::room::Room;

const SHOUT: &str =
    r#"echo SHOUT >docs/a.md; echo new >docs/b.md; echo notes >"$PROSE_OUT/report.md"; echo '{}'"#;

fn with(script: &str) -> Room {
    let room = Room::new();
    room.write("docs/a.md", "quiet\n");
    room.write(".gitignore", "docs/b.md\n");
    room.function("f", "path", "").render(script);
    room.commit();
    room
}

#[test]
fn changes_are_shown_and_written_only_on_request_with_a_backup() {
    let room = with(SHOUT);
    room.write("docs/a.md", "uncommitted\n");
    room.prose("run f --arg path=docs")
        .ok()
        .says("+SHOUT")
        .says("report.md")
        .says("--write");
    assert_eq!(room.read("docs/a.md"), "uncommitted\n");
    assert_eq!(
        room.read("runs/20260302-090000-000001/world-model/report.md"),
        "notes\n"
    );
    room.prose("run f --arg path=./docs/a.md --write").ok();
    assert_eq!(room.read("docs/a.md"), "SHOUT\n");
    assert!(!room.exists("docs/b.md"));
    assert_eq!(
        room.read("runs/20260302-090000-000002/workspace/before/docs/a.md"),
        "uncommitted\n"
    );
    room.prose("run f --arg path=docs/ --write").ok();
    assert_eq!(room.read("docs/b.md"), "new\n");
}

#[test]
fn nothing_is_written_over_a_file_that_was_not_given_or_after_a_failure() {
    let room = with(SHOUT);
    room.write("docs/b.md", "ignored, and a person's\n");
    room.prose("run f --arg path=docs --write")
        .says("was not given");
    assert_eq!(room.read("docs/b.md"), "ignored, and a person's\n");
    room.script("f", "echo SHOUT >docs/a.md; exit 1");
    room.prose("run f --arg path=docs --write").exits(1);
    assert_eq!(room.read("docs/a.md"), "quiet\n");
}

#[test]
fn a_file_that_changed_meanwhile_is_left_alone() {
    let room = with(&format!("stall; {SHOUT}"));
    let running = room.start_stalled("run f --arg path=docs --write", "f");
    room.write("docs/a.md", "edited\n");
    room.release();
    running.wait().says("has changed since");
    assert_eq!(room.read("docs/a.md"), "edited\n");
}

#[test]
fn a_folder_comes_without_secrets_and_a_run_comes_whole() {
    let room = with(r#"printf '{"seen": "%s"}' "$(find . -type f | tr '\n' ' ')""#);
    room.write("docs/.env", "A=b\n");
    room.sh("ln -s a.md docs/link").ok();
    let seen = room.prose("run f --arg path=.").ok().stdout;
    assert!(
        seen.contains("docs/a.md") && !seen.contains(".env") && !seen.contains("link"),
        "{seen}"
    );
    room.prose("run f --arg path=runs/20260302-090000-000001")
        .ok()
        .says("000001/vm.log.md");
}

#[test]
fn a_script_hands_its_files_to_the_functions_that_it_calls() {
    let room = with(SHOUT);
    room.function("outer", "path", "")
        .executes("return call f\n  path: path");
    room.prose("run --arg path=docs/a.md --write")
        .ok()
        .ran(&["f"]);
    assert_eq!(room.read("docs/a.md"), "SHOUT\n");
    room.node("n").render("echo '{}'");
    room.prose("run").exits(2).says("n, outer");
}

#[test]
fn a_function_that_persists_remembers() {
    let room = Room::new();
    for scope in ["project", "user"] {
        room.function(scope, "", "n")
            .runtime("persist", scope)
            .render(
                r#"{ cat "$PROSE_PRIOR/memory.md" || :; echo x; } >"$PROSE_OUT/memory.md"
echo "{\"n\": $(wc -l <"$PROSE_OUT/memory.md")}""#,
            );
        for n in [1, 2] {
            assert_eq!(room.prose(&format!("run {scope}")).ok().json()["n"], n);
        }
    }
    room.commit();
    let clone = room.clone_to("clone", &[]);
    assert_eq!(clone.prose("run project").ok().json()["n"], 3);
    assert_eq!(clone.prose("run user").ok().json()["n"], 3);
}

#[test]
fn web_is_granted_to_an_agent_that_may_have_it() {
    let room = Room::new();
    room.function("f", "", "")
        .section("Tools", "- `web`: to look things up")
        .by_agent();
    room.agent(r#"grep -q 'search the web'; echo '{}' >"$PROSE_OUT/truth.json""#);
    room.prose("run f").ok().ran(&["f"]);
}

#[test]
fn scenarios_stand_alone_and_may_omit_parameters() {
    let room = Room::new();
    room.function("f", "a b", "a")
        .render(r#"cat "$PROSE_ARGS""#);
    let fixtures = "- fixture: one\n  a: 1\n  b: 2\n  expected_result: pass\n- fixture: two\n  a: long\n    words\n";
    let expects = "- `truth.a == 'long words' && truth.b == null`";
    room.write(
        "tests/t.prose.md",
        format!(
            "---\nkind: test\nsubject: f\n---\n### Fixtures\n{fixtures}### Expects\n{expects}\n"
        ),
    );
    room.prose("test --update")
        .exits(3)
        .ran(&["f", "f"])
        .says("expected_result: pass");
}

#[test]
fn a_node_takes_arguments_after_its_producers_are_tried() {
    let room = Room::new();
    room.node("base")
        .facets(&["n"])
        .render(r#"echo '{"n": 1}'"#);
    room.node("mid")
        .requires("`base.n`")
        .facets(&["m"])
        .executes("return { m: n }");
    let top = room
        .node("top")
        .requires("`mid.m`")
        .requires("`topic`: supplied by the caller");
    top.facets(&["said"])
        .executes(r#"return { said: "{topic} {m}" }"#);
    room.commit();
    let head = room.head();
    assert_eq!(
        room.prose("run top --arg topic=tea")
            .ok()
            .ran(&["base"])
            .json()["said"],
        "tea 1"
    );
    assert_eq!(
        (room.head(), room.git(&["status", "--porcelain"])),
        (head, String::new())
    );
    room.prose("run mid --arg topic=tea")
        .exits(2)
        .ran(&[])
        .says("takes no arguments");
    room.prose("run top --arg topci=tea")
        .exits(2)
        .ran(&[])
        .says("`topci`")
        .says("it takes: topic");
    room.script("base", "exit 1");
    room.prose("run top --arg topic=tea")
        .exits(1)
        .says("base failed");
}

#[test]
fn producers_are_tried_first_unless_they_wait_for_an_event() {
    let room = Room::new();
    room.node("base").render(r#"echo '{"n": 1}'"#);
    room.node("door").gateway().render("echo {}");
    room.node("top")
        .requires("the whole truth of `base`")
        .requires("the whole truth of `door`")
        .render("input base");
    room.node("hall")
        .requires("the whole truth of `door`")
        .render("echo {}");
    room.commit();
    let head = room.head();
    assert_eq!(
        room.prose("run top").ok().ran(&["base", "top"]).json()["n"],
        1
    );
    room.prose("run hall")
        .exits(3)
        .ran(&[])
        .says("waits for an event");
    assert_eq!(
        (room.head(), room.git(&["status", "--porcelain"])),
        (head, String::new())
    );
}

#[test]
fn a_file_that_is_moved_out_of_the_arguments_is_not_deleted() {
    let room = with("mv docs/a.md docs/a.rst; echo {}");
    room.prose("run f --arg path=docs/a.md --write")
        .ok()
        .says("no argument covers docs/a.rst");
    assert_eq!(room.read("docs/a.md"), "quiet\n");
    room.prose("run f --arg path=docs --write").ok();
    assert!(room.exists("docs/a.rst") && !room.exists("docs/a.md"));
}

#[test]
fn the_blocks_of_a_preview_outlast_an_edit_of_their_page() {
    let room = Room::new();
    room.node("tr").requires("each `en/*.md`").runtime("publish", "fr/**").runtime("by", "block").render(
        r#"cat "$PROSE_BLOCKS" >>~/asked; echo '{"tokens": {"fresh": 9}}' >"$PROSE_REPORT"; echo '{"b1": "Un.", "b2": "Deux."}'"#,
    );
    room.commit_file("en/a.md", "One.\n\nTwo.\n");
    room.prose("run tr@en/a.md").ok();
    room.commit_file("en/a.md", "One.\n\nTwo.\n\nThree.\n");
    room.prose("reconcile").ok().says("1 of 3");
    assert_eq!(room.prose("cost --json").json()["total"]["fresh"], 18);
}

#[test]
fn write_applies_the_edits_of_sessions_that_ran_in_turn_or_at_once() {
    let room = Room::new();
    room.commit_file("a.md", "teh\n\nmiddle\n\nedn\n");
    room.agent(
        r#"case $(cat) in *Mend-top*) edit=s/teh/the/;; *Mend-end*) edit=s/edn/end/;; *) edit=s/the/The/;; esac
text=$(sed $edit a.md); echo "$text" >a.md; echo '{"result": 1}' >"$PROSE_OUT/truth.json""#,
    );
    let script =
        "parallel:\n  session \"Mend-top\"\n  session \"Mend-end\"\nsession \"Capitalise {path}\"";
    room.function("f", "path", "").executes(script);
    room.prose("run f --arg path=a.md").ok().says("+The");
    assert!(room.read("a.md").starts_with("teh"));
    room.prose("run f --arg path=a.md --write").ok();
    assert_eq!(room.read("a.md"), "The\n\nmiddle\n\nend\n");
}

#[test]
fn the_next_run_finishes_a_write_that_was_cut_off_and_spares_later_edits() {
    let room = with("echo one >docs/a.md; echo two >docs/b.md; echo three >docs/c.md; echo {}");
    room.prose("run f --arg path=docs").ok();
    let top = room
        .git(&["rev-parse", "--show-toplevel"])
        .trim()
        .to_owned();
    let files = ["docs/a.md", "docs/b.md", "docs/c.md"]
        .map(|path| [path.to_owned(), format!("{top}/{path}")]);
    let note = serde_json::json!({ "envelope": format!("{top}/runs/20260302-090000-000001"), "files": files });
    room.write("runs/.writing.json", note.to_string());
    room.write("docs/a.md", "one\n");
    room.write("docs/c.md", "mine\n");
    room.prose("run f --arg path=docs")
        .ok()
        .says("cut off")
        .says("docs/c.md changed since");
    assert_eq!(
        [room.read("docs/b.md"), room.read("docs/c.md")],
        ["two\n", "mine\n"]
    );
    assert!(!room.exists("runs/.writing.json"));
}
