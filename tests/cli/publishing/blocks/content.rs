//! Terms, context, checks of content, doubts, and a review that shows the source.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{MARK, edit, pass};
use crate::agents::openai::model::{Mock, completion};
use crate::room::{Node, Room, snapshot};

const LONG: [&str; 2] = [
    "Boil the water, then pour it slowly over all of the leaves.",
    "Wait until it is cool enough for you to drink it.",
];
const KEYS: &str = "Make a key.\n\nIt lasts 45 days.\n\nKeep it safe.\n";

fn job(room: &Room) -> Node<'_> {
    let node = room
        .node("tr")
        .requires("each `en/**/*.md`")
        .requires("`terms.txt` as `terms`");
    let node = node.maintains("The same page in French (`fr`).");
    room.write("terms.txt", "# None yet.\n");
    room.write_home("asked", "");
    node.runtime("publish", "fr/**").runtime("by", "block")
}

/// `spoil` is a sed script for the answers, which otherwise only mark their blocks.
fn marking(page: &str, spoil: &str) -> Room {
    let room = Room::new();
    job(&room).render(MARK);
    room.write_home("spoil", spoil);
    room.commit_file("en/a.md", page);
    room
}

#[test]
fn a_term_wakes_only_its_pages_and_buys_only_a_models_blocks() {
    let room = marking("Fill the kettle.\n\nWait.\n\nTwo Kettles.\n", "");
    room.commit_file("en/b.md", "Drink it from a `kettle`.\n");
    pass(&room);
    edit(&room, "fr/a.md", "«Two Kettles.»", "Deux casseroles.");
    let room = room.clone_to("clone", &["--depth=1"]);
    room.write_home("spoil", "s/kettle/bouilloire/");
    room.commit_file(
        "terms.txt",
        "\u{feff}cup: tasse\r\n\r\nKETTLE\tbouilloire\r\n",
    );
    room.prose("reconcile").ok();
    let request: Value = serde_json::from_str(&room.read_home("asked")).unwrap();
    assert_eq!(
        request["terms"],
        json!([{"term": "KETTLE", "result": "bouilloire"}])
    );
    assert_eq!(super::texts(&room), ["Fill the kettle."]);
    assert_eq!(room.chain("tr@en%2Fb.md").len(), 1);
    assert_eq!(
        room.read("fr/a.md"),
        "«Fill the bouilloire.»\n\n«Wait.»\n\nDeux casseroles.\n"
    );
    room.commit_file("terms.txt", "kettle = bouilloire\nmilk = lait\n");
    room.assert_quiet();
    room.commit_file("terms.txt", "# Terms\nkettle,pot\n");
    room.prose("reconcile")
        .exits(1)
        .says("terms.txt:2: `,` does not part");
    room.commit_file("terms.txt", "kettle = pot\n");
    room.prose("reconcile")
        .ok()
        .says("fr/a.md:1: it lacks \"pot\"");
    room.commit_file("terms.txt", "cup = tasse\n");
    super::texts(&room);
    assert!(pass(&room).is_empty());
    room.prose("status --check").ok();
    room.assert_sound();
}

#[test]
fn a_job_that_gains_a_glossary_buys_only_the_blocks_with_its_terms() {
    let room = marking("Fill the kettle.\n\nWait.\n", "s/kettle/pot/");
    let contract = room.read("src/tr.prose.md");
    edit(&room, "src/tr.prose.md", "- `terms.txt` as `terms`\n", "");
    pass(&room);
    room.write("terms.txt", "kettle = pot\n");
    room.commit_file("src/tr.prose.md", contract);
    assert_eq!(pass(&room), ["Fill the kettle."]);
    room.assert_quiet();
}

#[test]
fn a_doubt_stands_in_every_clone_until_a_person_edits_or_adopts() {
    let room = marking(KEYS, "s/45/90/");
    room.prose("reconcile")
        .ok()
        .says("fr/a.md:3: it lacks the number 45");
    assert_eq!(
        super::blocks(&room)[3]["refused"]["reason"],
        "it lacks the number 45"
    );
    edit(&room, "en/a.md", "Make", "# Keys\n\nMake");
    assert_eq!(pass(&room), ["Keys"]);
    let [editor, adopter] = ["editor", "adopter"].map(|name| room.clone_to(name, &["--depth=1"]));
    editor.prose("status --check -q").exits(1).says("fr/a.md:5");
    assert_eq!(
        editor.prose("status --json").json()["doubts"][0]["source"],
        "It lasts 45 days."
    );
    edit(&editor, "fr/a.md", "90", "45");
    adopter.prose("adopt tr").ok();
    for room in [editor, adopter] {
        room.prose("status --check").ok();
        edit(&room, "en/a.md", "safe", "dry");
        assert_eq!(pass(&room), ["Keep it dry."]);
        room.prose("status --check").ok();
        room.assert_sound();
    }
}

#[test]
fn a_review_shows_doubts_and_sources_and_landing_it_settles_them() {
    let room = marking(&KEYS.replace("45", "30"), "s/45/30/");
    pass(&room);
    room.git(&["config", "prose.to", "bot"]);
    room.write("en/b.md", "One.\n\nTwo.\n");
    edit(
        &room,
        "en/a.md",
        "30 days.\n\nKeep it safe",
        "45 days.\n\nKeep it dry",
    );
    pass(&room);
    room.prose("status --check").exits(1).says("fr/a.md:3");
    snapshot!("review_by_block", [room.prose("review").ok()]);
    let merger = room.clone_to("merger", &[]);
    merger.git(&["merge", "-q", "origin/bot"]);
    merger.prose("status --check").ok();
    room.prose("accept").ok();
    room.prose("status --check").ok();
    let generated = |path: &str| {
        room.git(&["check-attr", "linguist-generated", path])
            .trim()
            .ends_with(": set")
    };
    assert!(room.git(&["ls-files", "state"]).lines().all(generated));
    assert!(!generated("state/world-model/other/published/truth.json"));
}

#[test]
fn a_page_of_echoes_fails_and_a_retry_asks_again_for_only_those() {
    let room = marking(&format!("Tea.\n\n{}\n", LONG.join("\n\n")), "");
    room.prose("reconcile")
        .exits(1)
        .says("2 blocks came back untranslated twice");
    assert!(!room.exists("fr/a.md"));
    assert_eq!(super::texts(&room).len(), 5);
    room.write_home(
        "spoil",
        "s/ wa[^»]*/ eau, puis versez-la lentement sur les feuilles./",
    );
    room.prose("reconcile --retry")
        .ok()
        .says("fr/a.md:5: it is not translated");
    assert_eq!(super::texts(&room), [LONG[0], LONG[1], LONG[1]]);
}

#[test]
fn a_page_of_short_sentences_is_not_published_as_it_came_but_one_such_sentence_is() {
    let room = marking("# Tea\n\nBoil the water.\n", "s/[«»]//g");
    for command in ["reconcile", "reconcile --retry"] {
        room.prose(command).exits(1).says("untranslated twice");
    }
    assert!(!room.exists("fr/a.md"));
    room.write_home("spoil", "s/«Boil the water.»/Boil the water./");
    room.commit_file("en/a.md", "# Tea\n\nBoil the water.\n\nStir.\n");
    super::texts(&room);
    assert_eq!(pass(&room), ["Boil the water.", "Stir."]);
    room.prose("status --check").ok();
}

#[test]
fn a_block_from_another_page_brings_its_doubt_and_heeds_a_new_term() {
    let room = marking(KEYS, "s/45/90/");
    pass(&room);
    room.write("terms.txt", "key\n");
    room.write("en/a.md", "Keep it safe.\n");
    room.commit_file("en/b.md", KEYS);
    assert_eq!(pass(&room), ["Make a key."]);
    room.prose("status --check").exits(1).says("fr/b.md:3");
}

#[test]
fn a_request_shows_a_correction_from_another_page() {
    let room = marking("A borrower reads.\n\nOther words.\n", "");
    pass(&room);
    edit(&room, "fr/a.md", "«A borrower reads.»", "Un preneur lit.");
    room.commit_file("en/b.md", "Each borrower waits.\n");
    room.prose("reconcile").ok();
    let request: Value = serde_json::from_str(&room.read_home("asked")).unwrap();
    assert_eq!(request["context"][0]["result"], "Un preneur lit.");
}

#[test]
fn a_blocks_id_is_no_answer() {
    let room = marking("Tea.\n", "s/«Tea.»/b2/");
    room.prose("reconcile")
        .exits(1)
        .says("a part of the request");
}

#[test]
fn a_block_that_no_request_can_hold_is_refused_before_any_is_bought() {
    let room = marking(&format!("Tea.\n\n{}\n", "word ".repeat(3000)), "");
    room.prose("reconcile")
        .exits(1)
        .says("the block at en/a.md:3 has 14999 bytes");
    assert!(super::texts(&room).is_empty());
}

#[test]
fn lint_says_how_to_give_a_language() {
    let room = marking(KEYS, "");
    assert!(!room.prose("lint").ok().stderr.contains("language_missing"));
    edit(
        &room,
        "src/tr.prose.md",
        "French (`fr`)",
        "German, as Markdown (`md`)",
    );
    room.prose("lint").ok().says("in German (`de`)");
}

#[test]
fn a_request_has_its_terms_its_context_and_a_note_until_a_render_is_accepted() {
    let said = Arc::new(Mutex::new(String::new()));
    let noted = said.clone();
    let mock = Mock::start(move |request| {
        let messages = request["messages"].as_array().unwrap().iter();
        let text = Vec::from_iter(messages.map(|it| it["content"].as_str().unwrap())).join("\n");
        let blocks = text.lines().filter(|line| line.starts_with("{\"id\""));
        let blocks = blocks.map(|line| serde_json::from_str::<Value>(line).unwrap());
        let answer = |it: Value| {
            (
                it["id"].as_str().unwrap().to_owned(),
                format!("«{}»", it["text"].as_str().unwrap()),
            )
        };
        let answers: Value = blocks.map(answer).collect();
        *noted.lock().unwrap() = text;
        completion(json!({"content": answers.to_string()}), "stop")
    });
    let room = Room::new()
        .with_env("OPENPROSE_AGENT", "openai")
        .with_env("OPENAI_BASE_URL", &mock.address);
    job(&room).by_agent();
    room.write("terms.txt", "Linux\nmilk = lait\n");
    room.commit_file("en/a.md", "A borrower reads.\n\nBoil.\n");
    let request = |old: &str, new: &str| {
        edit(&room, "en/a.md", old, new);
        room.prose("reconcile").ok();
        said.lock().unwrap().clone()
    };
    request("Boil", "Stir");
    edit(&room, "fr/a.md", "«A borrower reads.»", "Un preneur lit.");
    room.git(&["config", "prose.to", "bot"]);
    snapshot!(
        "request_for_blocks",
        [request("Stir.\n", "Stir.\n\nBorrowers use Linux.\n")]
    );
    room.prose("reject tr -m 'too formal'").ok();
    assert!(request("Stir", "Pour").contains("too formal"));
    assert!(request("Pour", "Sip").contains("too formal"));
    room.prose("accept").ok();
    assert!(!request("Sip", "Drink").contains("too formal"));
}
