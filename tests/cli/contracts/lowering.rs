//! Lowering by agent: what is asked, what is kept, and what holds a node.

use crate::room::Room;

const FEED: &str = r#"{"schema": {"type": "object", "properties": {"items": {}, "seen_at": {}}},
    "rules": [{"path": "$..seen_at", "effect": "immaterial"}], "split": ["items"]}"#;
const DIGEST: &str = r#"{"needs": [{"need": 0, "edges": [{"producer": "feed", "facet": "@atomic"}], "reason": "it has the news"}]}"#;

/// It answers a question with the file of that node's name, and renders a node as a copy of `feed.json`.
const AGENT: &str = r#"echo '{"provider": "mock", "model": "m", "tokens": {"fresh": 7}}' > "$PROSE_REPORT"
case $PROSE_NODE in
@forme) cp "$HOME/answer-$(awk -F'"' '$2 == "lower" { print $4 }' "$PROSE_RENDER")" "$PROSE_OUT/truth.json" ;;
*) cp feed.json "$PROSE_OUT/truth.json" ;;
esac"#;

/// `feed` has a materiality clause in English, and `digest` a need that names no producer.
fn loose() -> Room {
    let room = Room::new();
    room.set_env("OPENPROSE_COMPILE", "agent");
    room.node("feed")
        .requires("`feed.json`")
        .maintains("Immaterial: the time at which it was seen.")
        .by_agent();
    room.node("digest")
        .requires("a current view of what is new")
        .render("input feed");
    room.commit_file("feed.json", r#"{"items": [1], "seen_at": 1}"#);
    room.agent(AGENT);
    room.write_home("answer-feed", FEED);
    room.write_home("answer-digest", DIGEST);
    room
}

fn promoted() -> Room {
    let room = loose();
    room.prose("compile").ok().ran(&["@forme", "@forme"]);
    room.prose("promote").ok();
    room.pass(&["feed", "digest"]);
    room
}

#[test]
fn compile_asks_once_and_promote_records_the_cost() {
    let room = loose();
    room.prose("compile --check").exits(1).ran(&[]);
    let shown = room.prose("compile").ok().ran(&["@forme", "@forme"]);
    shown
        .says("`seen_at` is immaterial")
        .says("reads feed#@atomic, because: it has the news")
        .says("split_suggested");
    room.sh("rm -rf .git/prose").ok();
    room.prose("compile").ok().ran(&[]);
    room.prose("reconcile")
        .exits(1)
        .ran(&["feed"])
        .says("digest is held");
    room.prose("promote").ok();
    let cost = &room.last_receipt("@forme")["cost"];
    assert_eq!(
        (&cost["tokens"]["fresh"], &cost["steps"][1]["node"]),
        (&14.into(), &"feed".into())
    );
    room.pass(&["feed", "digest"]);
    room.commit_file("feed.json", r#"{"items": [1], "seen_at": 2}"#);
    room.pass(&["feed"]);
    room.prose("compile").ok().ran(&[]);
    room.prose("promote").ok().says("promoted already");
    room.assert_sound();
}

#[test]
fn a_clone_with_no_agent_keeps_what_was_lowered() {
    let clone = promoted().clone_to("clone", &["--depth=1"]);
    clone.node("other").render("echo {}");
    clone.replace(
        "src/digest.prose.md",
        "### Maintains",
        "### Goal\n\nA digest.\n\n### Maintains",
    );
    clone.commit();
    clone.pass(&["other", "digest"]);
    assert_eq!(clone.last_receipt("@forme")["cost"]["tokens"]["fresh"], 0);
}

#[test]
fn lowerings_outlive_a_graph_that_cannot_be_read() {
    let room = loose();
    room.prose("compile").ok().ran(&["@forme", "@forme"]);
    room.prose("promote").ok();
    let forme = room.git(&["ls-files", "*@forme/receipts.jsonl"]);
    let published = forme.trim().replace("receipts.jsonl", "published");
    room.replace(
        &format!("{published}/nodes/feed.json"),
        r#""scripted": "no""#,
        r#""scripted": "later""#,
    );
    // The receipt vouches for the files, as it would if another release had written them.
    let hash = |text: &str| blake3::hash(text.as_bytes());
    let listing = ["nodes/digest.json", "nodes/feed.json", "truth.json"].map(|file| {
        format!(
            "{}  {file}\n",
            hash(&room.read(&format!("{published}/{file}")))
        )
    });
    let mut receipt = room.last_receipt("@forme");
    receipt["world_model"] = format!("blake3:{}", hash(&listing.concat())).into();
    receipt
        .as_object_mut()
        .unwrap()
        .retain(|name, _| name != "id" && name != "sig");
    receipt["id"] = format!("blake3:{}", hash(&receipt.to_string())).into();
    room.commit_file(forme.trim(), format!("{receipt}\n"));

    let clone = room.clone_to("clone", &[]);
    clone.agent(AGENT);
    clone
        .prose("compile")
        .ok()
        .ran(&[])
        .says("`seen_at` is immaterial");
    clone.pass(&["feed", "digest"]);
    assert!(
        clone
            .read(&format!("{published}/nodes/feed.json"))
            .contains(r#""scripted": "no""#)
    );
    clone.assert_sound();
}

#[test]
fn an_edit_holds_that_node_until_it_is_asked_about_and_promoted() {
    let room = promoted();
    room.replace("src/digest.prose.md", "what is new", "what is newest");
    room.commit();
    room.prose("reconcile")
        .exits(1)
        .ran(&[])
        .says("git prose promote");
    room.node("other").render("echo {}");
    room.commit();
    room.prose("reconcile").exits(1).ran(&["other"]);
    room.prose("compile").ok().ran(&["@forme"]);
    room.prose("promote").ok();
    room.pass(&["digest"]);
}

#[test]
fn plain_words_take_over_from_a_lowering_at_the_next_promote() {
    let room = promoted();
    room.replace(
        "src/digest.prose.md",
        "a current view of what is new",
        "the whole truth of `feed`",
    );
    room.commit();
    room.prose("reconcile").exits(1).ran(&[]);
    room.prose("compile")
        .ok()
        .ran(&[])
        .says("only what the rules read");
    room.prose("promote").ok();
    room.pass(&["digest"]);
}

#[test]
fn a_bad_answer_gets_one_retry_and_is_not_asked_about_again() {
    let room = loose();
    room.write_home("answer-feed", &FEED.replace("$..seen_at", "$.absent"));
    room.prose("compile")
        .ok()
        .ran(&["@forme"; 3])
        .says("`$.absent` is not in the schema");
    room.prose("promote").ok();
    assert_eq!(room.last_receipt("@forme")["cost"]["tokens"]["fresh"], 21);
    room.pass(&["feed", "digest"]);
    let clone = room.clone_to("clone", &[]);
    clone.agent(AGENT);
    clone.prose("compile").ok().ran(&[]);
    room.write_home("answer-feed", FEED);
    room.prose("compile --retry")
        .ok()
        .ran(&["@forme"])
        .says("`seen_at` is immaterial");
    room.prose("promote").ok();
    room.pass(&["feed", "digest"]);
}

#[test]
fn a_pass_asks_only_when_told_to() {
    let room = loose();
    room.prose("reconcile").exits(1).ran(&["feed"]);
    room.git(&["config", "prose.promote", "all"]);
    let output = room
        .prose("reconcile --json")
        .ok()
        .ran(&["@forme", "@forme", "feed", "digest"]);
    assert_eq!(output.json()["tokens"]["fresh"], 21);
    room.assert_quiet();
}

#[test]
fn an_agent_that_cannot_run_defers_the_questions() {
    let room = loose();
    room.agent("exit 127");
    room.prose("compile")
        .exits(3)
        .ran(&["@forme"])
        .says("was not asked");
    room.agent(AGENT);
    room.prose("compile").ok().ran(&["@forme", "@forme"]);
}

#[test]
fn an_agents_truth_is_held_to_the_schema() {
    let room = loose();
    room.write_home(
        "answer-feed",
        &FEED.replace(r#""items": {}"#, r#""items": {"type": "string"}"#),
    );
    room.prose("compile").ok();
    room.prose("promote").ok();
    room.prose("reconcile")
        .exits(1)
        .ran(&["feed", "feed"])
        .says("breaks its schema at `/items`");
}

#[test]
fn a_merge_keeps_what_either_side_lowered() {
    let room = loose();
    room.prose("reconcile").exits(1);
    let clone = room.clone_to("clone", &[]);
    room.prose("compile").ok();
    room.prose("promote").ok();
    clone.advance("1h");
    clone.node("other").render("echo {}");
    clone.commit();
    clone.prose("reconcile").exits(1).ran(&["other"]);
    clone.git(&["fetch", "-q"]);
    clone.try_git(&["merge", "--no-commit", "origin/main"]);
    clone.prose("resolve").ok();
    clone.git(&["commit", "-q", "--no-edit"]);
    clone.agent(AGENT);
    clone.pass(&["feed", "digest"]);
    clone.assert_sound();
}
