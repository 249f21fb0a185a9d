//! What keeps a conversation small: the first message, edits, patches and `finish`.

use serde_json::{Value, json};

use super::model::{CONTRACT, Mock, calling, careful, page};
use super::{KEY, bodies, calls, finishes, playing, room_for, says, serving};

/// The texts of the tools' results in a request.
fn results(request: &Value) -> Vec<&str> {
    let messages = request["messages"].as_array().unwrap().iter();
    messages
        .filter(|message| message["role"] == "tool")
        .map(|message| message["content"].as_str().unwrap())
        .collect()
}

#[test]
fn a_one_word_edit_to_a_long_page_takes_one_request_and_a_short_reply() {
    let mock = Mock::start(careful);
    let room = room_for(&mock);
    room.write("src/shout.prose.md", CONTRACT);
    room.commit_file("en/page.md", page("plain"));
    room.prose("reconcile").ok();
    assert!(mock.take()[0].reply.len() > 15_000);
    room.commit_file("en/page.md", page("clear"));
    room.prose("reconcile").ok();
    assert_eq!(room.read("loud/page.md"), page("clear").to_uppercase());
    let exchanges = mock.take();
    assert_eq!(exchanges.len(), 1);
    assert!(exchanges[0].reply.len() < 1000, "{}", exchanges[0].reply);
}

#[test]
fn a_patch_changes_the_prior_truth_and_documents_are_kept_or_edited() {
    let write = |name: &str| {
        (
            "write_file",
            json!({"path": format!("../out/{name}"), "content": "one\r\ntwo\r\n"}),
        )
    };
    let truth = json!({"n": {"kept": 1, "changed": 2, "dropped": 3}, "note": "kept"});
    let edit = json!({"path": "../out/edited.md", "old": "one\ntwo", "new": "one\nthree"});
    let patch =
        json!({"truth_patch": {"n": {"changed": [4], "dropped": null}}, "keep": ["kept.md"]});
    let (room, mock) = serving(vec![
        calling(&[
            write("kept.md"),
            write("edited.md"),
            ("finish", json!({"truth": truth})),
        ]),
        calls("finish", json!({"truth_patch": {}})),
        calling(&[("finish", patch), ("edit_file", edit)]),
    ]);
    room.prose("reconcile").ok();
    room.commit_file("in.txt", "eight apples");
    room.prose("reconcile").ok();
    assert_eq!(
        room.truth("job"),
        json!({"n": {"kept": 1, "changed": [4]}, "note": "kept"})
    );
    assert_eq!(
        room.read(&room.state("job", "published/kept.md")),
        "one\r\ntwo\r\n"
    );
    assert_eq!(
        room.read(&room.state("job", "published/edited.md")),
        "one\r\nthree\r\n"
    );
    let opening = bodies(&mock)[1]["messages"][1].to_string();
    assert!(
        opening.contains("-seven apples") && opening.contains("../prior/truth.json"),
        "{opening}"
    );
}

#[test]
fn finish_waits_until_the_other_calls_have_worked_and_there_is_a_truth() {
    let edit = |old: &str| {
        (
            "edit_file",
            json!({"path": "in.txt", "old": old, "new": ""}),
        )
    };
    let (room, mock) = serving(vec![
        calling(&[
            edit("pears"),
            edit("e"),
            ("finish", json!({"truth": {"n": 0}})),
        ]),
        calls("finish", json!({"summary": "Done."})),
        calls("finish", json!({"truth_patch": {}})),
        calls("write_file", json!({"path": "in.txt"})),
        finishes(),
    ]);
    room.prose("reconcile").ok();
    assert_eq!(room.truth("job")["n"], 7);
    let last = bodies(&mock).remove(4);
    let expected = [
        "not in the file",
        "more than once",
        "another call",
        "has no `truth`",
        "no prior truth",
        "`content`",
    ];
    for (at, expected) in expected.into_iter().enumerate() {
        assert!(
            results(&last)[at].contains(expected),
            "{:?}",
            results(&last)
        );
    }
}

#[test]
fn a_large_input_is_named_and_searched_and_read_in_whole_characters() {
    let text = format!("{}\nThe Needle\n", "€".repeat(30_000));
    let read = |offset: u64| ("read_file", json!({"path": "in.txt", "offset": offset}));
    let look = calling(&[
        read(0),
        read(65_535),
        read(65_537),
        ("search", json!({"text": "needle"})),
    ]);
    let (room, mock) = serving(vec![look, finishes()]);
    room.commit_file("in.txt", &text);
    room.prose("reconcile").ok();
    let last = bodies(&mock).remove(1);
    assert!(
        last["messages"][1]["content"]
            .as_str()
            .unwrap()
            .contains("\"in.txt\" (90012 bytes)")
    );
    let first = format!("{}\n[There is more, from offset 65535.]", &text[..65_535]);
    assert_eq!(
        results(&last),
        [
            &first,
            &text[65_535..],
            &text[65_535..],
            "in.txt, offset 90001: The Needle\n"
        ]
    );
}

#[test]
fn an_answer_without_a_call_counts_only_if_the_model_saw_every_input() {
    let (room, mock) = serving(vec![says(r#"{"truth": {"n": 7}}"#)]);
    room.prose("reconcile").ok();
    assert_eq!(mock.take().len(), 1);
    room.commit_file("in.txt", "x".repeat(70_000));
    room.prose("reconcile")
        .exits(1)
        .says("its first reply called none");
}

#[test]
fn a_refused_truth_is_shown_to_the_model_to_mend() {
    let patch = calls("finish", json!({"truth_patch": {"n": 7}}));
    let (room, mock) = serving(vec![calls("finish", json!({"truth": {"other": 1}})), patch]);
    room.prose("reconcile").ok();
    assert_eq!(room.truth("job"), json!({"n": 7, "other": 1}));
    let opening = bodies(&mock)[1]["messages"][1].to_string();
    assert!(
        opening.contains("../out/truth.json") && opening.contains("was refused"),
        "{opening}"
    );
}

#[test]
fn a_persons_edit_is_shown_to_the_model_and_survives_an_update() {
    let mock = Mock::start(careful);
    let room = room_for(&mock);
    room.write("src/shout.prose.md", CONTRACT);
    room.commit_file("en/page.md", page("plain"));
    room.prose("reconcile").ok();
    room.replace(
        "loud/page.md",
        "LINE 007 OF THE MANUAL",
        "LINE 007 OF THE HANDBOOK",
    );
    room.commit_file("en/page.md", page("clear"));
    room.prose("reconcile").ok();
    let opening = bodies(&mock)[1]["messages"][1].to_string();
    assert!(
        opening.contains("Keep every one") && opening.contains("+LINE 007 OF THE HANDBOOK"),
        "{opening}"
    );
    assert!(room.read("loud/page.md").contains("HANDBOOK"));
}

#[test]
fn finish_may_say_why_there_is_nothing_to_publish() {
    let mock = playing(vec![calls(
        "finish",
        json!({"truth": {}, "nothing_to_publish": "It is a draft."}),
    )]);
    let room = room_for(&mock);
    room.write("src/shout.prose.md", CONTRACT);
    room.commit_file("en/page.md", "draft");
    room.prose("reconcile").ok().says("It is a draft.");
}

#[test]
fn the_transcript_holds_what_was_sent_and_received_but_no_key() {
    let refused = ("503 Down\r\nretry-after: 0", format!("no route for {KEY}"));
    let (room, _) = serving(vec![
        refused,
        calls("search", json!({"text": "pears"})),
        finishes(),
    ]);
    room.prose("reconcile").ok();
    let run = room.prose("inspect job --json").ok().json();
    let lines = run["transcript"].as_str().unwrap().lines();
    let entries: Vec<Value> = lines
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect();
    assert_eq!(entries.len(), 6);
    assert!(
        entries[0]["sent"]["messages"]
            .to_string()
            .contains("seven apples")
    );
    assert_eq!(
        entries[1],
        json!({"status": 503, "received": "no route for [OPENAI_API_KEY]"})
    );
    assert_eq!(
        entries[4]["sent"],
        json!([{"role": "tool", "tool_call_id": "c0", "content": "No line holds it."}])
    );
    assert!(entries[5]["received"].to_string().contains("Counted."));
}

#[test]
fn a_file_keeps_its_encoding_and_its_line_endings() {
    let write =
        |path: &str, content: &str| ("write_file", json!({"path": path, "content": content}));
    let edit = (
        "edit_file",
        json!({"path": "old.md", "old": "hot", "new": "cold"}),
    );
    let (room, _mock) = serving(vec![
        calling(&[
            write("old.md", "Caf\u{fffd} cold"),
            edit,
            write("dos.md", "b\nc\n"),
        ]),
        finishes(),
    ]);
    room.node("job")
        .requires("`in.txt`")
        .runtime("publish", "*.md")
        .by_agent();
    room.write("old.md", b"Caf\xe9 hot");
    room.commit_file("dos.md", "a\r\n");
    room.prose("adopt job").ok();
    room.prose("trigger job").ok();
    assert_eq!(
        std::fs::read(room.dir.join("old.md")).unwrap(),
        b"Caf\xe9 cold"
    );
    assert_eq!(room.read("dos.md"), "b\r\nc\r\n");
}

#[test]
fn an_excuse_does_not_replace_a_truth() {
    for excuse in [
        r#"{"error": "I cannot access the file"}"#,
        r#"{"status": "I cannot access the file"}"#,
    ] {
        let (room, _mock) = serving(vec![finishes(), says(excuse)]);
        room.node("job").requires("`in.txt`").by_agent();
        room.commit();
        room.prose("reconcile").ok();
        room.commit_file("in.txt", "eight apples");
        room.prose("reconcile").exits(1);
        assert_eq!(room.truth("job"), json!({"n": 7}));
    }
}

#[test]
fn words_around_an_answer_are_passed_over_and_words_alone_get_a_reminder() {
    let fenced = says("Here is {the} result:\n\n```json\n{\"truth\": {\"n\": 7}}\n```");
    for (tools, answers) in [
        ("off", vec![fenced.clone()]),
        ("off", vec![says("Let me see."), fenced]),
        (
            "auto",
            vec![super::reads(), says("I have written the page."), finishes()],
        ),
    ] {
        let (requests, (room, mock)) = (answers.len(), serving(answers));
        room.with_env("OPENPROSE_OPENAI_TOOLS", tools)
            .prose("reconcile")
            .ok();
        assert_eq!(
            (room.truth("job"), mock.take().len()),
            (json!({"n": 7}), requests)
        );
    }
}
