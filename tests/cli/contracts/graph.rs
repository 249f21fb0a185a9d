//! Which nodes a change reaches.

use serde_json::json;

use crate::room::Room;

/// `source` publishes `data.json`; `left` and `right` each read one facet; `join` reads both.
fn diamond() -> Room {
    let room = Room::new();
    room.write("data.json", r#"{"a": 1, "b": 1}"#);
    room.node("source")
        .requires("`data.json`: the data")
        .maintains("Immaterial: `checked_at`.")
        .facets(&["a", "b"])
        .render("cat data.json");
    room.node("left")
        .requires("`a` from `source`")
        .render("input source");
    room.node("right")
        .requires("`b` from `source`")
        .render("input source");
    let join = r#"echo "{\"left\": $(input left), \"right\": $(input right)}""#;
    room.node("join")
        .requires("`left`: all of it")
        .requires("`right`: all of it")
        .render(join);
    room.commit();
    room.pass(&["source", "left", "right", "join"]);
    room
}

#[test]
fn a_moved_facet_wakes_only_its_subscribers() {
    let room = diamond();
    room.commit_file("data.json", r#"{"a": 2, "b": 1}"#);
    room.pass(&["source", "left", "join"]);
    assert_eq!(
        room.truth("join"),
        json!({"left": {"a": 2}, "right": {"b": 1}})
    );
    assert_eq!(room.statuses("right"), "rendered");
    room.assert_quiet();
    room.assert_sound();
}

#[test]
fn a_join_renders_once_after_both_arms() {
    let room = diamond();
    room.commit_file("data.json", r#"{"a": 2, "b": 3}"#);
    let before = room.head();
    let output = room.pass(&["source", "left", "right", "join"]);
    assert_eq!(output.renders.last().unwrap(), "join");
    assert_eq!(
        room.git(&["rev-parse", "HEAD^"]),
        before,
        "free renders share a commit"
    );
    let wake = &room.last_receipt("join")["wake"];
    assert_eq!(
        *wake,
        json!({"source": "input", "refs": [room.last_receipt("left")["id"], room.last_receipt("right")["id"]]})
    );
}

#[test]
fn an_immaterial_change_is_published_and_wakes_nobody() {
    let room = diamond();
    room.commit_file(
        "data.json",
        "{\"checked_at\": 2,\r\n \"b\": 1.0, \"a\": 1e0}",
    );
    room.pass(&["source"]);
    let chain = room.chain("source");
    assert_eq!(chain[0]["fingerprints"], chain[1]["fingerprints"]);
    assert_ne!(chain[0]["world_model"], chain[1]["world_model"]);
    assert_eq!(room.truth("source")["checked_at"], 2);
}

#[test]
fn a_change_that_is_undone_before_a_pass_is_no_change() {
    let room = diamond();
    room.commit_file("data.json", "{}");
    room.git(&["revert", "--no-edit", "HEAD"]);
    room.assert_quiet();
}

#[test]
fn integers_keep_every_digit() {
    let room = diamond();
    for digits in [
        "9007199254740992",
        "9007199254740993",
        "18446744073709551615",
    ] {
        room.commit_file("data.json", format!(r#"{{"a": {digits}, "b": 1}}"#));
        room.pass(&["source", "left", "join"]);
        assert!(
            room.read(&room.state("join", "published/truth.json"))
                .contains(digits)
        );
    }
}

#[test]
fn naming_a_node_runs_it_and_its_producers_only() {
    let room = diamond();
    room.commit_file("data.json", r#"{"a": 2, "b": 2}"#);
    room.prose("reconcile left").ok().ran(&["source", "left"]);
    room.pass(&["right", "join"]);
    room.prose("reconcile left --json")
        .ok()
        .ran(&[])
        .outcome("left", "skipped");
    assert_eq!(room.statuses("left"), "rendered rendered skipped");
    assert_eq!(room.statuses("source"), "rendered rendered");
    room.assert_quiet();
}

#[test]
fn projections_wake_only_those_that_ask_for_the_files() {
    let room = Room::new();
    room.write("page.md", "one\n");
    room.node("site")
        .requires("`page.md`: the page")
        .render(r#"cp page.md "$PROSE_OUT"; echo '{"pages": 1}'"#);
    room.node("index")
        .requires("`site`: the count")
        .render(r#"test ! -e "$PROSE_INPUTS/site/page.md"; input site"#);
    room.node("mirror")
        .requires("the files of `site`")
        .render(r#"cp "$PROSE_INPUTS/site/page.md" "$PROSE_OUT"; echo {}"#);
    room.commit();
    room.pass(&["site", "index", "mirror"]);
    room.commit_file("page.md", "two\n");
    room.pass(&["site", "mirror"]);
    assert_eq!(
        room.read(&room.state("mirror", "published/page.md")),
        "two\n"
    );
    assert_eq!(
        room.last_receipt("mirror")["input_fingerprints"]["site#@files"],
        room.last_receipt("site")["world_model"]
    );
}

#[test]
fn independent_nodes_render_at_the_same_time() {
    let room = Room::new();
    room.node("one").render("stall; echo {}");
    room.node("two").render("stall; echo {}");
    room.commit();
    let pass = room.start_stalled("reconcile -j 2", "one");
    room.wait_until("the second render", || room.home("stalled-two").exists());
    room.release();
    pass.wait().ok().ran(&["one", "two"]);
}

#[test]
fn clones_write_the_same_bytes_whatever_their_depth_and_jobs() {
    let room = diamond();
    room.commit_file("data.json", r#"{"a": 2, "b": 3}"#);
    let shallow = room.clone_to("shallow", &["--depth=1"]);
    room.prose("reconcile -j 1")
        .ok()
        .ran(&["source", "left", "right", "join"]);
    shallow
        .prose("reconcile -j 8")
        .ok()
        .ran(&["source", "left", "right", "join"]);
    assert_eq!(
        room.git(&["rev-parse", "HEAD:state"]),
        shallow.git(&["rev-parse", "HEAD:state"])
    );
    shallow.assert_sound();
}

#[test]
fn an_input_that_moves_during_a_render_is_rendered_in_the_same_pass() {
    let room = Room::new();
    room.node("copy")
        .requires("`data.json`: the data")
        .render("stall; cat data.json");
    room.commit_file("data.json", r#"{"n": 1}"#);
    let pass = room.start_stalled("reconcile", "copy");
    room.commit_file("data.json", r#"{"n": 2}"#);
    room.release();
    pass.wait().ok().ran(&["copy", "copy"]);
    assert_eq!(room.truth("copy"), json!({"n": 2}));
    room.assert_quiet();
    room.assert_sound();
}
