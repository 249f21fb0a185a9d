//! Which nodes a change reaches.

use serde_json::json;

use crate::room::Room;

/// `source` publishes `data.json`; `left` and `right` each read one facet; `join` reads both.
fn diamond() -> Room {
    let room = Room::new();
    room.write("data.json", r#"{"a": 1, "b": 1, "checked_at": 1}"#);
    room.node("source")
        .requires("`data.json`: the data")
        .maintains("Immaterial: `checked_at`.")
        .facets(&["a", "b"])
        .render("cat data.json");
    room.node("left").requires("`a` from `source`").render("input source");
    room.node("right").requires("`b` from `source`").render("input source");
    let join = r#"echo "{\"left\": $(input left), \"right\": $(input right)}""#;
    room.node("join").requires("`left`: all of it").requires("`right`: all of it").render(join);
    room.commit();
    room.pass(&["source", "left", "right", "join"]);
    room
}

#[test]
fn a_moved_facet_wakes_only_its_subscribers() {
    let room = diamond();
    room.commit_file("data.json", r#"{"a": 2, "b": 1}"#);
    room.pass(&["source", "left", "join"]);
    assert_eq!(room.truth("join"), json!({"left": {"a": 2}, "right": {"b": 1}}));
    assert_eq!(room.statuses("right"), "rendered");
    room.assert_quiet();
    room.assert_sound();
}
