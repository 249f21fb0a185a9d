//! Editing, renaming, breaking and deleting contracts.

use serde_json::json;

use crate::room::{Room, snapshot};

const CONTRACT: &str = "src/first.prose.md";

/// `first`, which has an id, and `second`, which reads it by its facet.
fn pair() -> Room {
    let room = Room::new();
    room.node("first")
        .id("id-one")
        .facets(&["count"])
        .render(r#"echo '{"count": 1}'"#);
    room.node("second")
        .requires("`count`: how many")
        .render("cat \"$PROSE_INPUTS\"/*/truth.json");
    room.commit();
    room.pass(&["first", "second"]);
    room
}

#[test]
fn new_words_render_the_node_as_an_input_wake_from_forme() {
    let room = pair();
    room.replace(CONTRACT, "One part.", "Another part.");
    room.commit();
    room.pass(&["first"]);
    assert_eq!(
        room.last_receipt("first")["wake"],
        json!({"source": "input", "refs": [room.last_receipt("@forme")["id"]]})
    );
}

#[test]
fn a_script_is_part_of_its_contract() {
    let room = pair();
    room.script("first", r#"echo '{"count": 2}'"#);
    room.commit();
    room.pass(&["first", "second"]);
}

#[test]
fn layout_titles_and_the_path_do_not_count() {
    let room = pair();
    let text = room
        .read(CONTRACT)
        .replace("What the test", "What\nthe test")
        .replace("\n- ", "\n* ");
    let text = text.replace(
        "\n### Maintains",
        "\n# A title\n\n### Description\n\nFor people.\n\n### Maintains",
    );
    room.remove(CONTRACT);
    room.commit_file(
        "src/moved/other.prose.md",
        format!(
            "\u{feff}{}",
            text.replace("kind:", "version: 2\nkind:")
                .replace('\n', "\r\n")
        ),
    );
    room.pass(&[]);
    room.assert_quiet();
}

#[test]
fn a_called_function_is_part_of_the_contract() {
    let room = Room::new();
    room.agent(r#"echo {} >"$PROSE_OUT/truth.json""#);
    room.write(
        "src/helper.prose.md",
        "---\nname: helper\nkind: function\n---\n\n### Returns\n\n- `a`: one thing\n",
    );
    room.node("caller")
        .section("Execution", "```prose\nlet a = call helper\n```")
        .by_agent();
    room.node("other").by_agent();
    room.commit();
    room.pass(&["caller", "other"]);
    room.replace("src/helper.prose.md", "one thing", "two things");
    room.commit();
    room.pass(&["caller"]);
}

#[test]
fn a_rename_that_keeps_the_id_carries_the_chain_over() {
    let room = pair();
    let old = room.last_receipt("first");
    room.replace(CONTRACT, "name: first", "name: renamed");
    room.commit();
    // The subscriber's slot bears its producer's name, so its key has moved.
    room.pass(&["second"]);
    assert!(!room.exists("state/world-model/first"));
    room.prose("trigger renamed").ok().ran(&["renamed"]);
    assert_eq!(room.last_receipt("renamed")["prev"], old["id"]);
    room.assert_sound();
}

#[test]
fn two_nodes_can_swap_names() {
    let room = Room::new();
    room.node("one").id("id-one").render(r#"echo '{"n": 1}'"#);
    room.node("two").id("id-two").render(r#"echo '{"n": 2}'"#);
    room.commit();
    room.pass(&["one", "two"]);
    room.replace("src/one.prose.md", "name: one", "name: two");
    room.replace("src/two.prose.md", "name: two", "name: one");
    room.commit();
    room.pass(&[]);
    assert_eq!(
        [room.truth("one"), room.truth("two")],
        [json!({"n": 2}), json!({"n": 1})]
    );
    room.assert_sound();
}

#[test]
fn another_id_that_takes_a_name_starts_a_new_chain() {
    let room = pair();
    let old = room.last_receipt("first");
    room.replace(CONTRACT, "id-one", "id-two");
    room.commit();
    room.pass(&["first"]);
    assert_eq!(room.last_receipt("first")["prev"], json!(null));
    room.git(&[
        "grep",
        "-q",
        &format!("\"id\":{}", old["id"]),
        "HEAD",
        "--",
        "state/world-model/first~*",
    ]);
    room.assert_sound();

    room.replace(CONTRACT, "id-two", "id-one");
    room.commit();
    room.pass(&[]);
    assert_eq!(room.last_receipt("first"), old);
}

#[test]
fn giving_a_node_an_id_renders_nothing() {
    let room = pair();
    room.replace("src/second.prose.md", "kind:", "id: id-two\nkind:");
    room.commit();
    room.pass(&[]);
    room.replace("src/second.prose.md", "name: second", "name: last");
    room.commit();
    room.pass(&[]);
    assert_eq!(room.statuses("last"), "rendered");
}

#[test]
fn a_deleted_contract_leaves_its_state_for_its_return() {
    let room = pair();
    let text = room.read("src/second.prose.md");
    room.remove("src/second.prose.md");
    room.commit();
    room.pass(&[]);
    assert_eq!(room.prose("show second").ok().json(), json!({"count": 1}));
    room.commit_file("src/second.prose.md", text);
    room.pass(&[]);
    room.assert_sound();
}

#[test]
fn an_odd_name_is_encoded_in_its_directory() {
    let room = Room::new();
    room.node("odd").render("echo {}");
    room.replace("src/odd.prose.md", "name: odd", "name: \"../a b/é.\"");
    room.commit();
    room.pass(&["../a b/é."]);
    assert_eq!(room.statuses("%2E.%2Fa%20b%2F%C3%A9%2E"), "rendered");
    room.assert_sound();
}

#[test]
fn broken_contracts_hold_themselves_and_their_subscribers_only() {
    let room = pair();
    room.node("egg")
        .requires("`hen`: its truth")
        .render("echo {}");
    room.node("hen")
        .requires("`egg`: its truth")
        .render("echo {}");
    room.node("lost")
        .requires("`a` from `nobody`")
        .render("echo {}");
    room.node("after")
        .requires("`lost`: its truth")
        .render("echo {}");
    room.node("fine").render("echo {}");
    room.commit();
    let first = room.prose("reconcile").exits(1).ran(&["fine"]);
    let head = room.head();
    snapshot!(
        "broken_contracts",
        [
            first,
            room.prose("reconcile").exits(1).ran(&[]),
            room.prose("compile --check").exits(1)
        ]
    );
    assert_eq!(room.head(), head);
    assert!(room.chain("after").is_empty());
}

#[test]
fn an_unreadable_contract_keeps_its_last_truth_and_resumes_for_free() {
    let room = pair();
    let good = room.read(CONTRACT);
    let bad = [
        good.replace("kind:", "kind: [").into_bytes(),
        [good.as_bytes(), b"\xff"].concat(),
        format!("{good}{}", "x".repeat(1 << 20)).into_bytes(),
    ];
    for text in bad {
        room.commit_file(CONTRACT, text);
        room.prose("reconcile --json")
            .exits(1)
            .ran(&[])
            .outcome("first", "held")
            .outcome("second", "held")
            .says(CONTRACT);
        assert_eq!(room.truth("first"), json!({"count": 1}));
    }
    room.commit_file(CONTRACT, good);
    room.pass(&[]);
}

#[test]
fn names_that_differ_only_in_case_are_held() {
    let room = Room::new();
    room.node("twin").render("echo {}");
    room.commit_file(
        "src/other.prose.md",
        room.read("src/twin.prose.md")
            .replace("name: twin", "name: Twin"),
    );
    room.prose("reconcile --json")
        .exits(1)
        .ran(&[])
        .outcome("Twin", "held")
        .says("src/other.prose.md:2 and src/twin.prose.md:2");
}

#[test]
fn a_pass_reads_head_and_says_so() {
    let room = pair();
    room.replace(CONTRACT, "One part.", "Another part.");
    room.pass(&[]).says("uncommitted edits: src/first.prose.md");
}

#[test]
fn promote_never_holds_what_differs_until_it_is_promoted() {
    let room = pair();
    room.git(&["config", "prose.promote", "never"]);
    room.replace("src/second.prose.md", "What the test", "What the user");
    room.commit();
    let held = room.prose("reconcile").exits(1).ran(&[]);
    room.prose("trigger first").exits(1).ran(&["first"]);
    let too_early = room.prose("promote").exits(1);
    room.prose("compile").ok();
    let promoted = room.prose("promote").ok().ran(&[]);
    snapshot!(
        "promote_never",
        [
            held,
            too_early,
            room.prose("promote").ok(),
            room.pass(&["second"])
        ]
    );
    promoted.says("promoted 2 nodes");
    room.assert_sound();
}

#[test]
fn promote_refuses_what_is_not_committed() {
    let room = pair();
    room.replace(CONTRACT, "One part.", "Another part.");
    room.prose("compile").ok();
    let head = room.head();
    room.prose("promote").exits(1);
    assert_eq!(room.head(), head);
}
