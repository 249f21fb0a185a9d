//! An agent adds no live code to a page, and creates no file that tools run or obey.

use serde_json::json;

use crate::agents::openai::model::{Mock, calling};
use crate::room::Room;

const NODE: &str = "tr@en/a.md";
const SCRIPT: &str = "<script>go()</script>";

/// An agent that runs this line, and then leaves an empty truth.
fn agent(room: &Room, line: &str) {
    room.agent(&format!(
        "mkdir -p fr\n{line}\necho {{}} >\"$PROSE_OUT/truth.json\""
    ));
}

fn translating(publish: &str, source: &str) -> Room {
    let room = Room::new();
    room.node("tr")
        .requires("each `en/*.md`")
        .runtime("publish", publish)
        .by_agent();
    room.commit_file("en/a.md", source);
    room
}

#[test]
fn a_page_gets_no_live_code_but_that_of_its_source_or_of_a_person() {
    let room = translating("fr/**", "Tea.\n");
    agent(&room, "echo '*Thé*{: onclick=\"go()\" }' >fr/a.md");
    room.prose("reconcile")
        .exits(1)
        .says("it adds to `fr/a.md` an event handler");
    room.prose(&format!("log {NODE} --json"))
        .says("output_unsafe");
    assert!(!room.exists("fr/a.md"));

    agent(&room, "cat en/a.md >>fr/a.md");
    room.commit_file("en/a.md", format!("{SCRIPT}\n"));
    room.prose("reconcile").ok();
    room.write("fr/a.md", "<iframe src=\"/video\"></iframe>\n");
    room.commit_file("en/a.md", "Tea.\n");
    room.prose("reconcile").ok();
    assert_eq!(
        room.read("fr/a.md"),
        "<iframe src=\"/video\"></iframe>\nTea.\n"
    );
}

#[test]
fn a_command_and_a_glob_that_names_code_may_publish_it() {
    for (publish, code) in [("fr/**", 1), ("fr/*.{html,js}", 0)] {
        for file in ["fr/a.html", "fr/a.js"] {
            let room = translating(publish, "Tea.\n");
            agent(&room, &format!("echo '{SCRIPT}' >{file}"));
            room.prose("reconcile").exits(code);
            assert_eq!(room.exists(file), code == 0);
        }
    }
    let room = Room::new();
    room.node("site")
        .runtime("publish", "fr/**")
        .render(&format!(
            "mkdir fr; echo '{SCRIPT}' | tee fr/.envrc >fr/a.md"
        ));
    room.commit();
    room.prose("reconcile").ok();
}

#[test]
fn an_edit_and_a_function_that_writes_add_no_live_code() {
    let room = Room::new();
    room.node("docs")
        .requires("each `en/*`")
        .runtime("edit", "en/*")
        .by_agent();
    room.function("tidy", "path", "").by_agent();
    room.write("en/b.html", "<p>Tea.</p>\n");
    room.commit_file("en/a.md", "Tea.\n");
    agent(
        &room,
        &format!("for page in en/*; do echo '{SCRIPT}' >>$page; done"),
    );
    room.prose("reconcile --json")
        .exits(1)
        .outcome("docs@en/a.md", "failed")
        .outcome("docs@en/b.html", "failed");
    room.prose("run tidy --arg path=en/a.md --write")
        .exits(1)
        .says("a script");
    agent(&room, "echo x >en/AGENTS.md");
    room.prose("run tidy --arg path=en --write")
        .exits(1)
        .says("`en/AGENTS.md`");
    assert_eq!(room.git(&["status", "--porcelain"]), "");
    assert_eq!(room.read("en/a.md"), "Tea.\n");
}

#[test]
fn a_file_that_tools_obey_is_refused_and_the_second_try_starts_without_it() {
    let write = |path: &str| ("write_file", json!({"path": path, "content": "x\n"}));
    let finish = || ("finish", json!({"truth": {}}));
    let first = calling(&[
        write("fr/a.md"),
        write("fr/CLAUDE.md"),
        write("../out/conftest.py"),
        finish(),
    ]);
    let mut answers = [first, calling(&[finish()])].into_iter();
    let mock = Mock::start(move |_| answers.next().unwrap());
    let room = translating("fr/**", "Tea.\n")
        .with_env("OPENPROSE_AGENT", "openai")
        .with_env("OPENAI_BASE_URL", &format!("{}/v1", mock.address));
    room.prose("reconcile").ok();
    assert!(
        mock.take()[1]
            .body
            .to_string()
            .contains("it created `conftest.py`, `fr/CLAUDE.md`")
    );
    let files = room.git(&["ls-files"]);
    assert!(
        files.contains("fr/a.md") && !files.contains("CLAUDE.md") && !files.contains("conftest.py"),
        "{files}"
    );
}

#[test]
fn such_a_file_may_be_named_by_the_contract_or_after_the_member() {
    let room = Room::new();
    room.node("tr")
        .requires("each `en/*.md`")
        .maintains("Also `fr/.pages`.")
        .runtime("publish", "fr/**")
        .by_agent();
    room.commit_file("en/AGENTS.md", "Tea.\n");
    agent(&room, "echo x | tee fr/.pages >fr/AGENTS.md");
    room.prose("reconcile").ok();
    assert!(room.exists("fr/.pages") && room.exists("fr/AGENTS.md"));
}

#[test]
fn an_answer_for_a_block_adds_no_host_and_no_code() {
    let room = Room::new();
    room.node("tr")
        .requires("each `en/*.md`")
        .runtime("publish", "fr/**")
        .runtime("by", "block")
        .by_agent();
    room.commit_file("en/a.md", format!("Use `{SCRIPT}` here.\n\n{SCRIPT}\n"));
    let answer = |text: &str| {
        room.write_home("answer", &json!({ "b1": text }).to_string());
        room.agent("cp \"$HOME/answer\" \"$PROSE_OUT/truth.json\"");
        room.prose("reconcile --retry")
    };
    answer(&format!("Voir `{SCRIPT}` sur www.elsewhere.example."))
        .exits(1)
        .says("www.elsewhere.example");
    answer(&format!("Voir `{SCRIPT}` <img/src=x/ onerror=go() <b"))
        .exits(1)
        .says("block");
    answer(&format!("Prenez `{SCRIPT}` ici.")).ok();
    assert_eq!(
        room.read("fr/a.md"),
        format!("Prenez `{SCRIPT}` ici.\n\n{SCRIPT}\n")
    );
}

#[test]
fn a_scripts_session_adds_no_live_code_to_the_files_that_run_lends() {
    let room = Room::new();
    room.function("tidy", "path", "")
        .executes("session \"Mend {path}\"");
    room.commit_file("en/a.md", "Teh.\n");
    agent(&room, &format!("echo '{SCRIPT}' >>en/a.md"));
    room.prose("run tidy --arg path=en/a.md --write")
        .exits(1)
        .says("it adds to `en/a.md` a script");
    assert_eq!(room.read("en/a.md"), "Teh.\n");
    agent(&room, "echo Tea. >en/a.md");
    room.prose("run tidy --arg path=en/a.md --write").ok();
    assert_eq!(room.read("en/a.md"), "Tea.\n");
}
