//! What `inspect` shows of an agent's render.

use crate::room::Room;

#[test]
fn both_tries_of_a_failed_render_are_shown_without_secrets() {
    let room = Room::new().with_env("SHOP_TOKEN", "a-made-up-secret-value");
    room.node("writer")
        .facets(&["brief"])
        .section("Environment", "- `SHOP_TOKEN`")
        .by_agent();
    room.commit();
    room.agent(r#"echo "I hold $SHOP_TOKEN"; echo '{}' >"$PROSE_OUT/truth.json""#);
    room.prose("reconcile").exits(1);
    room.prose("inspect writer")
        .ok()
        .says("first try")
        .says("second try")
        .says("failed with facet_missing");
    let run = room.prose("inspect --json").json();
    let transcript = run["transcript"].as_str().unwrap();
    assert_eq!(transcript.matches("I hold [SHOP_TOKEN]").count(), 2);
    assert!(transcript.contains("<contract>") && !transcript.contains("made-up"));
    room.assert_sound();
}

#[test]
fn a_scripts_leaves_are_in_the_transcript_of_its_node() {
    let room = Room::new();
    room.function("rate", "", "result").by_agent();
    room.node("boss")
        .executes("let a = call rate\nlet b = session \"Sum it up\"\nreturn { a: a, b: b }");
    room.commit();
    room.agent(r#"echo "I am $PROSE_NODE"; echo '{"result": 1}' >"$PROSE_OUT/truth.json""#);
    room.prose("run boss").ok();
    room.prose("inspect").ok().says("I am boss").says("Result");
    room.prose("reconcile").ok();
    room.prose("inspect boss")
        .ok()
        .says("I am rate")
        .says("Sum it up");
    room.prose("run rate").ok();
    room.prose("inspect rate").ok().says("I am rate");
}
