//! `test`: users' snapshot tests.

use crate::room::{Room, snapshot};

const STEPS: &str = r#"#### first

- `feed.json`: `{"n": 1, "at": 1}`

#### only the time changes

- `feed.json`:
  ```json
  {"n": 1, "at": 2}
  ```"#;

pub fn write_test(room: &Room, subject: &str, fixtures: &str, expects: &str) {
    let front = format!("---\nname: noise\nkind: test\nsubject: {subject}\n---");
    room.write(
        "src/noise.prose.md",
        format!("{front}\n\n### Fixtures\n\n{fixtures}\n\n### Expects\n\n{expects}\n"),
    );
}

/// Nothing is committed: tests read the work tree.
fn deals() -> Room {
    let room = Room::new();
    room.node("feed")
        .requires("`feed.json`")
        .maintains("Immaterial: `at`.")
        .render("cat feed.json");
    room.node("deals")
        .requires("the whole truth of `feed`")
        .maintains("Immaterial: `at`.")
        .render("input feed");
    room.node("unrelated").render("echo {}");
    write_test(
        &room,
        "deals",
        STEPS,
        "- one round: `truth.n == 1`\n\n### Expects Not\n\n- `\"deals\" in rendered`",
    );
    room
}

#[test]
fn losing_an_immaterial_line_fails_the_snapshot() {
    let room = deals();
    let missing = room.prose("test").exits(1);
    let written = room
        .prose("test --update")
        .ok()
        .ran(&["feed", "deals", "feed"]);
    assert!(
        !room.exists("state")
            && !room.exists("feed.json")
            && room.git(&["for-each-ref"]).is_empty()
    );
    let stored = room.read("snapshots/noise.snap");
    room.write(
        "snapshots/noise.snap",
        format!("\u{feff}{}", stored.replace('\n', "\r\n")),
    );
    room.commit();
    room.advance("100h");
    room.prose("test noise src").ok();
    room.replace("src/feed.prose.md", "Immaterial: `at`.", "");
    let failed = room
        .with_env("GITHUB_ACTIONS", "true")
        .prose("test --junit ../out.xml")
        .exits(1);
    snapshot!(
        "test",
        [
            missing.to_string(),
            written.to_string(),
            failed.to_string(),
            room.read("../out.xml")
        ]
    );
}

#[test]
fn events_waits_and_stand_ins() {
    let room = Room::init(&["--object-format=sha256"]);
    room.node("inbox")
        .gateway()
        .render(r#"echo "{\"events\": $(cat $PROSE_EVENTS)}""#);
    room.node("dear").facets(&["rate"]).by_agent();
    let daily = room
        .node("daily")
        .requires("the whole truth of `inbox`")
        .requires("`rate` from `dear`")
        .continuity("every 24h");
    daily.render(
        r#"echo "{\"now\": \"$PROSE_NOW\", \"dear\": $(input dear), \"inbox\": $(input inbox)}""#,
    );
    let steps =
        "#### a\n\n- inbox: hello there\n- `dear`: `{\"rate\": 3}`\n\n#### b\n\n- `wait`: `25h`";
    let expects = "- `rendered == ['daily'] && truth.now == '2026-01-06T10:00:00Z'`\n- `truth.dear.rate == 3 && truth.inbox.events[0].payload == 'hello there'`";
    write_test(&room, "daily", steps, expects);
    room.prose("test --update")
        .ok()
        .ran(&["inbox", "daily", "daily"]);
}

#[test]
fn an_agent_is_recorded_once_and_replayed_without_one() {
    let room = deals();
    room.node("deals")
        .requires("the whole truth of `feed`")
        .by_agent();
    write_test(&room, "deals", STEPS, "- It counts the rounds.");
    room.prose("test --update").exits(1).says("no agent is set");
    let verdict = r#"'{"verdicts": {"e1": {"holds": true}}}'"#;
    room.agent(&format!(
        "if [ -e statements.json ]; then echo {verdict}; else input feed; fi >$PROSE_OUT/truth.json"
    ));
    room.prose("test")
        .exits(1)
        .ran(&["feed"])
        .says("no recording");
    room.prose("test --update")
        .ok()
        .ran(&["feed", "deals", "feed", "noise"]);
    room.prose("test --update").ok().ran(&["feed", "feed"]);
    room.commit();
    let clone = room.clone_to("ci", &["--depth=1"]);
    clone.prose("test").ok().ran(&["feed", "feed"]);
    clone.replace("src/noise.prose.md", "It counts", "It lists");
    clone.prose("test").exits(1).says("no recording");
}

#[test]
fn english_with_no_agent_is_unchecked_and_not_passed() {
    let room = deals();
    write_test(&room, "deals", STEPS, "- It reads well.");
    assert_eq!(
        room.prose("test --update --json").exits(3).json()["tests"][0]["outcome"],
        "unchecked"
    );
}

#[test]
fn faults_in_a_test_are_named_with_their_place() {
    let room = deals();
    for (subject, fixtures, expects, said) in [
        ("dealz", "", "", "noise.prose.md:4"),
        ("deals", "- `feeed.json`: `1`", "", "noise.prose.md:9"),
        (
            "deals",
            "- `../x`: `1`",
            "",
            "nothing that `deals` depends on",
        ),
        ("deals", "- `wait`: soon", "", "no length of time"),
        ("deals", "", "- `truth.n == (`", "noise.prose.md:13"),
        ("deals", "- `feed.json`: `[]`", "", "feed failed"),
    ] {
        write_test(&room, subject, fixtures, expects);
        room.prose("test --update").exits(1).says(said);
    }
    assert!(!room.exists("snapshots"));
    room.prose("test nowhere").exits(2);
}

#[test]
fn a_snapshot_without_a_test_is_named_and_another_tools_is_left_alone() {
    let room = deals();
    room.write("snapshots/insta.snap", "---\nsource: x\n---\n");
    room.prose("test --update").ok();
    room.remove("src/noise.prose.md");
    room.prose("test").exits(1).says("snapshots/noise.snap:1");
    room.prose("test --update").ok();
    assert_eq!(room.sh("ls snapshots").stdout, "insta.snap\n");
}
