//! File needs that have a view.

use serde_json::{Value, json};

use crate::room::Room;

const CLIENT: &str = "class Client:\n    def send(self, request):\n        return 1\n\ndef get(url):\n    return 2\n";
/// Keeps what the render was given.
const KEEP: &str = r#"cat "$PROSE_RENDER" > "$HOME/render"
for f in $(find . -type f ! -path './scripts/*' | sort); do echo "== $f"; cat "$f"; done >"$HOME/saw"
echo "{\"saw\": \"$(cksum <"$HOME/saw")\"}""#;

fn edit(room: &Room, path: &str, old: &str, new: &str) {
    room.replace(path, old, new);
    room.commit();
}

fn moved(room: &Room, slot: &str) -> Value {
    serde_json::from_str::<Value>(&room.read_home("render")).unwrap()["moved"][slot]["files"]
        .clone()
}

fn library() -> Room {
    let room = Room::new();
    room.node("doc")
        .requires("`lib/*.py`, `!lib/gen.py` as `api`: the library")
        .render(KEEP);
    room.write("lib/gen.py", "def made(): pass");
    room.commit_file("lib/client.py", CLIENT);
    room.pass(&["doc"]);
    room
}

#[test]
fn only_a_public_change_wakes_and_every_command_names_it() {
    let room = library();
    let api = "== ./lib/client.py\nclass Client:\n    def send(self, request): ...\n\ndef get(url): ...\n";
    assert_eq!(room.read_home("saw"), api);
    room.write("lib/_private.py", "_a = 1");
    edit(&room, "lib/client.py", "return 1", "return 3");
    room.assert_quiet();
    edit(&room, "lib/client.py", "request", "request, timeout");
    let cause = "lib/client.py changed (Client.send)";
    room.clone_to("shallow", &["--depth=1"])
        .prose("reconcile --dry-run")
        .says(cause);
    room.prose("why doc").says(cause);
    room.pass(&["doc"]);
    room.prose("why doc").says(cause);
    room.prose("diff doc")
        .says("Woken by: lib/client.py, Client.send");
    assert_eq!(
        room.last_receipt("doc")["wake"]["refs"],
        json!(["lib/client.py", "Client.send"])
    );
    let file = &moved(&room, "files:lib/*.py")[0];
    assert_eq!(file["names"], json!(["Client.send"]));
    assert!(
        file["diff"]
            .as_str()
            .unwrap()
            .contains("+    def send(self, request, timeout): ..."),
        "{file}"
    );
    room.assert_sound();
}

#[test]
fn a_file_in_doubt_counts_by_its_bytes_and_is_said_once() {
    let room = Room::new();
    room.node("doc")
        .requires("each `docs/*.md`")
        .requires("`lib/*` as `api`")
        .render(KEEP);
    room.node("v")
        .requires("`p.json` as `data $.nothing`")
        .render("echo {}");
    for (path, text) in [
        ("docs/a.md", "a"),
        ("docs/b.md", "b"),
        ("p.json", "{}"),
        ("lib/a.py", "def f(:\n  # c\n"),
    ] {
        room.write(path, text);
    }
    room.commit();
    let output = room
        .prose("reconcile")
        .ok()
        .says("v: `data $.nothing` selects nothing in p.json");
    assert_eq!(
        output
            .stderr
            .matches("counts every byte of lib/a.py, which does not parse")
            .count(),
        1
    );
    assert!(room.read_home("saw").contains("# c"));
    room.renders();
    edit(&room, "lib/a.py", "# c", "# d");
    room.pass(&["doc@docs/a.md", "doc@docs/b.md"]);
}

#[test]
fn a_page_wakes_for_what_it_names_wherever_that_is() {
    let room = Room::new();
    let need = "`lib/*.py` as `api`, only what this page names";
    room.node("doc")
        .requires("each `docs/*.md` as `prose`: a page")
        .requires(need)
        .render(KEEP);
    room.write("docs/send.md", "Call `Client.send`.\n");
    room.write("docs/get.md", "Call `get(url)` to send.\n");
    room.write("lib/other.py", "def other(): pass");
    room.commit_file("lib/client.py", CLIENT);
    room.pass(&["doc@docs/get.md", "doc@docs/send.md"]);
    edit(&room, "docs/get.md", "to send", "to\nsend");
    edit(&room, "lib/client.py", "request", "request, timeout");
    room.pass(&["doc@docs/send.md"]);
    let saw = room.read_home("saw");
    assert!(
        saw.contains("timeout") && !saw.contains("get") && !saw.contains("other"),
        "{saw}"
    );
    room.git(&["mv", "lib/client.py", "lib/core.py"]);
    room.commit();
    room.clone_to("shallow", &["--depth=1"]).assert_quiet();
    room.assert_quiet();
    edit(&room, "lib/core.py", "def get(", "def fetch(");
    room.pass(&["doc@docs/get.md"]);
    let files = moved(&room, "files:lib/*.py");
    assert!(files.to_string().contains("+def fetch(url)"), "{files}");
    room.assert_sound();
}

#[test]
fn one_file_can_be_read_in_two_ways_and_a_script_stays_whole() {
    let room = Room::new();
    let node = room
        .node("v")
        .requires("`p.toml` as `data $.a`")
        .requires("`p.toml` as `data $.b`");
    node.runtime("command", r#"echo "{\"saw\": $(cat p.toml)}""#)
        .by_agent();
    room.node("s")
        .requires("`lib/*.py` as `api`")
        .runtime("command", "sed -n 's/^# //p' lib/a.py")
        .by_agent();
    room.write("lib/a.py", "# {\"n\": 1}\n");
    room.commit_file("p.toml", "a = 1\nb = 2\nc = 3\n");
    room.prose("reconcile").ok();
    assert_eq!(room.truth("v")["saw"], json!([1, 2]));
    edit(&room, "p.toml", "c = 3", "c = 4");
    room.assert_quiet();
    edit(&room, "p.toml", "b = 2", "b = 5");
    edit(&room, "lib/a.py", "1", "2");
    room.prose("reconcile").ok().says("p.toml changed ($.b)");
    assert_eq!(room.truth("s")["n"], 2);
}

#[test]
fn a_page_that_is_edited_is_whole_and_the_names_it_gains_count_from_then_on() {
    let room = Room::new();
    let node = room
        .node("doc")
        .requires("each `docs/*.md` as `section Use`")
        .runtime("edit", "docs/**");
    let script = r#"grep -q get "$PROSE_KEY" || echo 'Or `get`.' >>"$PROSE_KEY"; echo {}"#;
    node.requires("`lib/*.py` as `api`, only what this page names")
        .render(script);
    room.write("docs/a.md", "# Start\n\n# Use\n\nCall `Client`.\n");
    room.commit_file("lib/client.py", CLIENT);
    room.pass(&["doc@docs/a.md"]);
    assert_eq!(
        room.read("docs/a.md"),
        "# Start\n\n# Use\n\nCall `Client`.\nOr `get`.\n"
    );
    edit(&room, "docs/a.md", "Start", "Begin");
    edit(&room, "lib/client.py", "request", "request, timeout");
    room.clone_to("shallow", &["--depth=1"]).assert_quiet();
    edit(&room, "lib/client.py", "get(url)", "get()");
    room.pass(&["doc@docs/a.md"]);
}

/// Rewrites the node's state as a release would have left it whose rules give other hashes.
fn as_by_other_rules(room: &Room) {
    let hash = |text: &str| blake3::hash(text.as_bytes()).to_hex().to_string();
    let token = format!("blake3:{}", hash("other rules"));
    let mut receipt = room.last_receipt("doc");
    receipt["input_fingerprints"]["files:lib/*.py"] = json!(token);
    receipt
        .as_object_mut()
        .unwrap()
        .retain(|key, _| key != "id" && key != "sig");
    receipt["id"] = json!(format!("blake3:{}", hash(&receipt.to_string())));
    receipt["sig"] = json!({ "scheme": "none" });
    room.write(
        "state/world-model/doc/receipts.jsonl",
        format!("{receipt}\n"),
    );
    let watched = room.read("state/world-model/doc/watched.txt");
    let words: Vec<_> = watched.lines().nth(2).unwrap().split(' ').collect();
    let body = format!("{} {} {}", words[0], "0".repeat(words[1].len()), words[2]);
    let seal = &hash(&body)[..words[1].len()];
    room.commit_file(
        "state/world-model/doc/watched.txt",
        format!("# files:lib/*.py\nview {token} {seal}\n{body}\n"),
    );
}

#[test]
fn other_rules_move_nothing_while_the_view_stands() {
    let room = library();
    as_by_other_rules(&room);
    room.clone_to("shallow", &["--depth=1"]).assert_quiet();
    edit(&room, "lib/client.py", "return 1", "return 3");
    room.clone_to("fresh", &[]).assert_quiet();
    edit(&room, "lib/client.py", "get(url)", "get()");
    room.pass(&["doc"]);
}

#[test]
fn a_blob_that_was_seen_is_not_read_again() {
    let room = library();
    let blob = room.git(&["rev-parse", "HEAD:lib/client.py"]);
    room.commit_file("lib/_private.py", "_a = 1");
    room.remove(&format!(".git/objects/{}/{}", &blob[..2], &blob[2..]));
    room.pass(&[]);
}

#[test]
fn a_need_that_names_no_view_properly_counts_every_byte_and_says_so() {
    for (need, said) in [
        (
            "`lib/*.py`: the code. Comments do not count.",
            "write \"`lib/*.py` as `code`\"",
        ),
        (
            "`lib/*.py`: the code, ignoring function bodies",
            "write \"`lib/*.py` as `api`\"",
        ),
        ("`lib/*.py` as `apis`", "`apis` is not read as a view"),
        ("`lib/*.py` as `data $[`", "is not a JSONPath"),
        (
            "`lib/*.py`: the library, as `api`",
            "it does not follow the path",
        ),
        (
            "`lib/*.py`, only what this page names",
            "only `api` and `code` can be narrowed",
        ),
        (
            "`lib/*.py` as `library`: the code, with comments",
            "first render",
        ),
    ] {
        let room = Room::new();
        room.node("doc").requires(need).render("echo {}");
        room.commit_file("lib/a.py", "# a");
        let output = room.prose("reconcile").ok().ran(&["doc"]).says(said);
        assert_eq!(
            output.stderr.contains("view_"),
            said != "first render",
            "{need}"
        );
        edit(&room, "lib/a.py", "a", "b");
        room.pass(&["doc"]);
    }
}

#[test]
fn a_view_that_is_not_in_a_code_span_is_pointed_out() {
    let room = Room::new();
    room.node("doc")
        .requires("`lib/*.py` as api: the library")
        .render("echo {}");
    room.commit_file("lib/a.py", "X = 1\n");
    room.prose("compile").says("write \"`lib/*.py` as `api`\"");
}
