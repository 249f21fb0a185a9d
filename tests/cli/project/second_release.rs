//! State that the second release wrote opens whole, buys nothing again, and goes on working.
//! `tests/fixtures/second-release/make.sh` says what the repository holds.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::Value;

use crate::room::Room;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/second-release");

/// Answers the first block, keeps what it was asked, and as a function says what it remembers.
const AGENT: &str = r#"if [ -n "$PROSE_BLOCKS" ]; then
    cat "$PROSE_BLOCKS" >>"$HOME/asked"
    echo '{"b1": "Faites bouillir le lait.", "b2": "Gare à la théière"}'
elif [ "$PROSE_NODE" = note ]; then echo "{\"said\": \"$(cat "$PROSE_PRIOR/memory.md")\"}"
else echo '{"doubts": []}'; fi >"$PROSE_OUT/truth.json""#;

/// The repository in which the state was written, with its private refs, at the time of its last pass.
fn original() -> Room {
    let room = Room::new().rooted(".agents/prose");
    room.set_now("2026-03-02T09:20:00Z");
    room.git(&[
        "fetch",
        "-q",
        "--update-head-ok",
        &format!("{FIXTURE}/repository.bundle"),
        "refs/*:refs/*",
    ]);
    room.git(&["reset", "-q", "--hard"]);
    equip(room)
}

/// The original, a full clone and one of a single commit. Each has a home of its own.
fn all_depths() -> [Room; 3] {
    [
        original(),
        equip(original().clone_to("clone", &[])),
        equip(original().clone_to("clone", &["--depth=1"])),
    ]
}

/// With an agent, nothing that is wrongly due can hide as deferred.
fn equip(room: Room) -> Room {
    room.agent(AGENT);
    room.git(&["config", "prose.to", "prose"]);
    room
}

/// Answers for the feed's address, which does not exist, as a proxy on loopback.
fn serve_feed() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let feed = std::fs::read_to_string(format!("{FIXTURE}/feed.xml")).unwrap();
    let head = |stream: &TcpStream| -> String {
        BufReader::new(stream)
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect()
    };
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            if head(&stream).starts_with("CONNECT") {
                stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
                head(&stream);
            }
            write!(stream, "HTTP/1.1 200 OK\r\nContent-Type: application/rss+xml\r\nConnection: close\r\n\r\n{feed}")
                .unwrap();
        }
    });
    address
}

#[test]
fn it_opens_with_no_render_and_what_waited_can_be_accepted() {
    let cost: Value =
        serde_json::from_slice(&std::fs::read(format!("{FIXTURE}/cost.json")).unwrap()).unwrap();
    // Ten tokens went on `run`, which only that clone knew of.
    let in_ledgers = cost["total"]["fresh"].as_u64().unwrap() - 10;
    for room in all_depths() {
        room.pass(&[]);
        room.prose("status --check").ok();
        room.prose("verify").ok();
        assert_eq!(
            room.prose("cost --json").ok().json()["total"]["fresh"],
            in_ledgers
        );
        room.prose("review").ok().says("Remuez douze minutes.");
        room.prose("accept").ok();
        assert!(
            room.read("docs/fr/jam.md")
                .contains("Remuez douze minutes.")
        );
        room.pass(&[]);
        room.assert_sound();
    }
}

#[test]
fn an_edit_buys_one_block_and_every_correction_stays() {
    for room in all_depths() {
        room.replace(
            "docs/en/tea.md",
            "Boil the water, as [the page on fetching](fetch.md) says.",
            "Boil the milk.",
        );
        room.commit();
        room.pass(&["docs@docs/en/tea.md", "translate-fr@docs/en/tea.md"]);
        room.prose("accept").ok();
        let asked = room.read_home("asked");
        assert!(
            asked.contains("Boil the milk.") && !asked.contains("Wait four"),
            "{asked}"
        );
        let page = room.read("docs/fr/tea.md");
        for kept in [
            "Faites bouillir le lait.",
            // That release sent no titles, so this one is asked for now.
            "!!! note \"Gare à la théière\"",
            "Buvez-le chaud.",
            "Versez-le.",
            "⟦Wait four minutes.⟧",
        ] {
            assert!(page.contains(kept), "{page}");
        }
    }
}

#[test]
fn the_ready_made_jobs_wake_for_what_they_did() {
    let room = original();
    room.replace("shelf/__init__.py", "timeout", "timeout, retries");
    room.commit();
    room.pass(&["docs@docs/en/fetch.md", "changelog@CHANGELOG.md"]);
}

#[test]
fn a_poll_of_the_same_feed_buys_no_item_again() {
    let room = original().with_env("HTTP_PROXY", &serve_feed());
    room.advance("25h");
    room.prose("reconcile --json")
        .ok()
        .ran(&[])
        .outcome("news", "rendered");
}

#[test]
fn a_function_still_has_its_memory() {
    let room = original();
    room.sh(&format!("cp -R '{FIXTURE}/prose-memory' .git/"))
        .ok();
    room.prose("run note")
        .ok()
        .says("The kettle is in the shed.");
}

#[test]
fn a_new_limit_and_a_new_glob_buy_nothing_even_before_the_first_pass() {
    const CONTRACT: &str = ".agents/prose/src/translate-fr.prose.md";
    let room = original();
    room.replace(CONTRACT, "- `by`", "- `timeout`: 20m\n- `by`");
    room.replace(
        CONTRACT,
        ": a page",
        ": a page\n- `!docs/en/drafts/**`: not ready",
    );
    room.commit();
    room.pass(&[]);
}

#[test]
fn gates_listed_facets_and_pattern_instances_buy_nothing_until_they_are_promoted() {
    let room = Room::new();
    let bundle = format!("{FIXTURE}/readings.bundle");
    room.git(&["fetch", "-q", "--update-head-ok", &bundle, "+main:main"]);
    room.git(&["reset", "-q", "--hard"]);
    room.agent(r#"echo '{"n": 1}' >"$PROSE_OUT/truth.json""#);
    for _ in 0..2 {
        room.prose("reconcile").exits(1).ran(&[]);
    }
    for (node, state) in [
        ("gated", "current"),
        ("committing", "current"),
        ("listed", "held"),
        ("host", "held"),
        ("twice", "held"),
    ] {
        assert_eq!(room.status(node)["state"], state, "{node}");
    }
    room.prose("compile").ok();
    room.prose("promote").ok();
    room.pass(&["count", "count", "host"]);
}
