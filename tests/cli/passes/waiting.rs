//! `wake: schedule`, and lists that are keyed by a field.

use serde_json::json;

use crate::room::Room;

/// On Monday, 2 March, `digest` has rendered. It reads `shop`, whose truth is `shop.json`.
fn weekly() -> Room {
    let room = Room::new();
    room.set_now("2026-03-02T10:00:00Z");
    room.write("shop.json", r#"{"items": [{"id": 1, "n": 0}]}"#);
    room.node("shop")
        .requires("`shop.json`")
        .maintains("`items` is keyed by `id`.")
        .render("cat shop.json");
    let digest = room
        .node("digest")
        .requires("the whole truth of `shop`")
        .section("Schedule", "- Mondays at 09:00");
    digest
        .runtime("wake", "schedule")
        .render(r#"cp "$PROSE_RENDER" "$HOME/render.json"; echo {}"#);
    room.commit();
    room.pass(&["digest", "shop"]);
    room
}

fn add_item(room: &Room, id: u32) {
    room.replace("shop.json", "[", &format!(r#"[{{"id": {id}}}, "#));
    room.commit();
}

#[test]
fn a_digest_waits_and_is_then_told_of_every_change() {
    let room = weekly();
    for id in 2..8 {
        add_item(&room, id);
        assert_eq!(room.status("digest")["state"], "current");
        room.pass(&["shop"]);
        assert_eq!(
            room.last_receipt("shop")["semantic_diff"]["paths"],
            json!([format!("items[id={id}]")])
        );
    }
    room.assert_quiet();
    room.prose("status --check")
        .ok()
        .says("waits for its schedule");
    room.set_now("2026-03-09T09:00:00Z");
    room.pass(&["digest"]);
    let told = room.read_home("render.json");
    assert!(
        (2..8).all(|id| told.contains(&format!("items[id={id}]"))),
        "{told}"
    );
    room.assert_quiet();
    room.assert_sound();
}

#[test]
fn an_instant_at_which_nothing_had_moved_is_used_up() {
    let room = weekly();
    room.set_now("2026-03-09T09:30:00Z");
    room.prose("status --check").ok();
    room.pass(&[]);
    assert_eq!(room.last_receipt("digest")["status"], "skipped");
    room.assert_quiet();
    add_item(&room, 2);
    room.pass(&["shop"]);
    let clone = room.clone_to("other", &[]);
    assert_eq!(clone.status("digest")["next_due"], "2026-03-16T09:00:00Z");
    room.set_now("2026-03-16T09:00:00Z");
    room.pass(&["digest"]);
    room.assert_sound();
}

#[test]
fn a_trigger_and_a_changed_contract_do_not_wait() {
    let room = weekly();
    room.prose("trigger digest").ok().ran(&["digest"]);
    room.replace(
        "src/digest.prose.md",
        "What the test needs",
        "Something else",
    );
    room.commit();
    room.pass(&["digest"]);
}

#[test]
fn a_producer_that_fails_on_the_day_does_not_cost_a_week() {
    let room = weekly();
    room.set_now("2026-03-09T09:00:00Z");
    room.commit_file("shop.json", "broken");
    room.prose("reconcile").exits(1).ran(&["shop"]);
    room.commit_file("shop.json", r#"{"items": []}"#);
    room.pass(&["digest", "shop"]);
}

#[test]
fn the_order_of_a_keyed_list_does_not_count_and_a_shared_key_loses_nothing() {
    let room = weekly();
    let changes = |items: &str| {
        room.commit_file("shop.json", format!(r#"{{"items": {items}}}"#));
        room.pass(&["shop"]);
        room.last_receipt("shop")["semantic_diff"]["paths"]
            .as_array()
            .cloned()
            .unwrap_or_default()
    };
    assert_eq!(
        changes(r#"[{"id": "a"}, {"id": 1, "n": 1}]"#),
        ["items[id=1].n", "items[id=a]"]
    );
    assert!(changes(r#"[{"id": 1, "n": 1}, {"id": "a"}]"#).is_empty());
    changes(r#"[{"id": 1, "n": 1}, {"id": 1, "n": 2}]"#);
    assert_eq!(
        changes(r#"[{"id": 1, "n": 0}, {"id": 1, "n": 2}]"#).len(),
        1
    );
}
