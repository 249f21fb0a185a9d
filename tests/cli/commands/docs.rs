//! The job that `add docs` writes, and its `changes` need.

use serde_json::Value;

use crate::room::Room;

const TEA: &str = "docs@docs/tea.md";
const JAM: &str = "docs@docs/jam.rst";
const README: &str = "docs@README.md";

/// It notes what it was given, fails while `~/fail` exists, and mends the one thing that it knows.
const AGENT: &str = r#"[ ! -e "$HOME/fail" ] || exit 1
! grep -q '+STEEP_MINUTES=5' "$PROSE_RENDER" || sed -i 's/is 3/is 5/' "$PROSE_KEY"
mkdir -p "$PROSE_OUT/given"; cp "$PROSE_RENDER" "$PROSE_OUT/given/render.json"; [ ! -d lib ] || cp -r lib "$PROSE_OUT/given"
echo '{"doubts": []}' > "$PROSE_OUT/truth.json""#;

/// Every page has had its first render.
fn kitchen(side_branch: &str) -> Room {
    let room = Room::new();
    room.git(&["config", "prose.to", side_branch]);
    room.write("lib/tea.sh", "STEEP_MINUTES=3\n");
    room.write("lib/jam.py", "def stir(spoon='oak'):\n    return 1\n");
    room.write("lib/other.sh", "paint=1\n");
    room.write("scripts/deploy.sh", "rsync\n");
    room.write("README.md", "Run `scripts/deploy.sh`.\n");
    room.write("docs/tea.md", "`STEEP_MINUTES` is 3.\n");
    room.write("docs/jam.rst", "Call ``stir``.\n");
    room.write("docs/blog/hello.md", "`STEEP_MINUTES` is here!\n");
    room.commit();
    let room = room.rooted(".agents/prose");
    room.agent(AGENT);
    room.prose("add docs").ok();
    room.commit();
    room.pass(&[README, JAM, TEA]);
    room
}

fn steep(room: &Room) {
    room.write("lib/tea.sh", "STEEP_MINUTES=5\n");
    room.git(&["commit", "-qam", "Take longer"]);
}

fn stir(room: &Room) {
    room.commit_file("lib/jam.py", "def stir(spoon='oak'):\n    return 2\n");
}

fn given(room: &Room, node: &str, file: &str) -> String {
    let dir = node.replace('/', "%2F");
    room.read(&format!(
        ".agents/prose/state/world-model/{dir}/published/given/{file}"
    ))
}

fn concerns(room: &Room, node: &str) -> Vec<Value> {
    let render: Value = given(room, node, "render.json").parse().unwrap();
    render["moved"]["changes:**"]["concerns"]
        .as_array()
        .unwrap()
        .clone()
}

#[test]
fn a_commit_wakes_the_pages_that_share_its_words() {
    let room = kitchen("");
    assert_eq!(given(&room, TEA, "lib/tea.sh"), "STEEP_MINUTES=3\n");
    assert_eq!(
        given(&room, JAM, "lib/jam.py"),
        "def stir(spoon='oak'): ...\n"
    );

    room.write("lib/other.sh", "paint=2\n");
    room.write("tests/tea.sh", "STEEP_MINUTES=1\n");
    room.write("deps.lock", "stir\n");
    room.commit_file("lib/made.sh", "# @generated\nstir\n");
    room.assert_quiet();

    steep(&room);
    room.prose(&format!("why {TEA}"))
        .says("lib/tea.sh changed (STEEP_MINUTES)");
    room.pass(&[TEA]);
    room.prose(&format!("why {TEA}"))
        .says("lib/tea.sh changed (STEEP_MINUTES)");
    assert_eq!(room.read("docs/tea.md"), "`STEEP_MINUTES` is 5.\n");
    assert_eq!(concerns(&room, TEA)[0]["message"], "Take longer");
    room.assert_quiet();

    room.remove("scripts/deploy.sh");
    room.commit();
    room.pass(&[README]);
    room.assert_sound();
}

#[test]
fn no_wake_is_lost_among_commits_or_to_a_failure() {
    let room = kitchen("");
    steep(&room);
    room.commit_file("lib/other.sh", "paint=2\n");
    room.write_home("fail", "");
    room.prose("reconcile").exits(1).ran(&[TEA]);
    room.sh("rm ~/fail");
    // Another page renders while the first backs off, and so does not settle it.
    stir(&room);
    room.prose("reconcile").ran(&[JAM]);
    room.advance("24h");
    room.pass(&[TEA]);
    assert_eq!(concerns(&room, TEA).len(), 1);
    room.assert_quiet();
}

#[test]
fn a_shallow_clone_decides_the_same_or_says_that_it_cannot() {
    let room = kitchen("");
    let quiet = room.clone_to("quiet", &["--depth=1"]);
    quiet.agent(AGENT);
    quiet.git(&["config", "prose.to", ""]);
    quiet.pass(&[]);

    steep(&room);
    room.commit_file("lib/other.sh", "paint=2\n");
    room.git(&["config", "receive.denyCurrentBranch", "updateInstead"]);
    let clone = room.clone_to("runner", &["--depth=1"]);
    clone.agent(AGENT);
    clone.git(&["config", "prose.to", ""]);
    clone.prose("reconcile").exits(3).ran(&[]).says("shallow");
    clone.prose("reconcile --sync").ok().ran(&[TEA]);
    room.assert_quiet();
}

#[test]
fn a_rebase_loses_no_wake_and_buys_nothing_again() {
    let room = kitchen("");
    room.git(&["checkout", "-qb", "upstream"]);
    stir(&room);
    room.git(&["checkout", "-q", "main"]);
    steep(&room);
    room.pass(&[TEA]);
    room.git(&["rebase", "-q", "upstream"]);
    room.pass(&[JAM]);
    room.assert_quiet();
}

#[test]
fn a_page_is_checked_again_when_its_commit_is_dropped_or_history_is_gone() {
    let room = kitchen("");
    steep(&room);
    let dropped = room.head();
    room.pass(&[TEA]);
    room.git(&["rebase", "-q", "--onto", &format!("{dropped}^"), &dropped]);
    room.pass(&[TEA]);
    assert_eq!(given(&room, TEA, "lib/tea.sh"), "STEEP_MINUTES=3\n");

    room.sh("git checkout -q --orphan new && git commit -qm Again && git branch -M main");
    room.assert_quiet();
    stir(&room);
    room.pass(&[README, JAM, TEA]);
    room.assert_quiet();
}

#[test]
fn a_plan_and_a_merge_go_by_each_commit() {
    let room = kitchen("");
    room.git(&["checkout", "-qb", "topic"]);
    steep(&room);
    // As in a forge's checkout.
    room.git(&["checkout", "-q", "--detach"]);
    let plan = room
        .with_env("OPENPROSE_TO", "prose")
        .prose("plan --base main --json")
        .ok()
        .json();
    assert_eq!(plan["nodes"].as_array().unwrap().len(), 1);
    assert_eq!(plan["nodes"][0]["node"], TEA);
    room.git(&["checkout", "-q", "main"]);
    room.git(&["merge", "-q", "--no-ff", "--no-commit", "topic"]);
    // The merge makes a change of its own.
    stir(&room);
    room.pass(&[JAM, TEA]);
    assert_eq!(concerns(&room, TEA).len(), 1);
}

#[test]
fn a_review_shows_each_edit_beside_its_hunk_and_a_rejection_stands() {
    let room = kitchen("prose");
    room.prose("accept").ok();
    steep(&room);
    room.pass(&[TEA]);
    let review = room.prose("review").ok();
    review.says("Take longer").says("+STEEP_MINUTES=5");
    room.prose(&format!("reject {TEA}")).ok();
    room.pass(&[]);
    stir(&room);
    room.pass(&[JAM]);
    room.commit_file("lib/other.sh", "paint=2\n");
    room.pass(&[]);
    room.commit_file("lib/tea.sh", "STEEP_MINUTES=7\n");
    room.pass(&[TEA]);
}

#[test]
fn a_first_review_shows_no_empty_list_of_doubts() {
    let review = kitchen("prose").prose("review --json").ok().json();
    assert_eq!(review["nodes"][0]["material"], serde_json::json!([]));
}

#[test]
fn a_clone_that_lacks_the_commit_behind_an_edit_names_no_other() {
    let room = kitchen("prose");
    room.prose("accept").ok();
    room.write("lib/tea.sh", "STEEP_MINUTES=3\necho $STEEP_MINUTES\n");
    room.git(&["commit", "-qam", "Only print it"]);
    room.pass(&[TEA]);
    steep(&room);
    room.pass(&[TEA]);
    std::fs::write(room.dir.join(".git/shallow"), room.head() + "\n").unwrap();
    let review = room.prose("review --json").ok().json();
    assert_eq!(review["nodes"][0]["node"], TEA);
    assert_eq!(review["nodes"][0]["grounds"], Value::Null);
}

#[test]
fn pages_whose_first_render_was_rejected_still_wake() {
    let room = kitchen("prose");
    room.prose(&format!("reject {README} {JAM} {TEA}")).ok();
    room.pass(&[]);
    room.advance("1h");
    steep(&room);
    room.pass(&[TEA]);
}

#[test]
fn an_older_contract_moves_to_the_new_need_for_nothing() {
    let room = kitchen("");
    let contract = ".agents/prose/src/docs.prose.md";
    let new = "`**` as `changes`";
    let old = "`lib/*.py` as `api`, only what this page names";
    for (from, to) in [(new, old), (old, new)] {
        room.replace(contract, from, to);
        room.commit();
        room.prose("adopt docs").ok();
        room.pass(&[]);
    }
    steep(&room);
    room.pass(&[TEA]);
}

#[test]
fn a_wiki_has_only_what_the_package_exports() {
    let room = Room::new();
    room.git(&["config", "prose.to", ""]);
    room.write(
        "pkg/__init__.py",
        "from ._client import (\n    Client,\n)\n",
    );
    let client = "class Client:\n    def send(self): pass\ndef helper(): pass\n";
    room.write("pkg/_client.py", client);
    room.commit_file("pkg/_utils.py", "def quote(): pass\n");
    let room = room.rooted(".agents/prose");
    room.agent(
        r##"page="wiki/${PROSE_KEY:+api/}${PROSE_KEY:-README}.md"; mkdir -p "$(dirname "$page")"
echo "# Page" | cat - $PROSE_KEY > "$page"; echo '{"summary": {"purpose": "P."}}' > "$PROSE_OUT/truth.json""##,
    );
    room.prose("add wiki").ok();
    room.commit();
    room.pass(&["wiki@pkg/__init__.py", "wiki@pkg/_client.py", "wiki-index"]);
    let page = room.read("wiki/api/pkg/_client.py.md");
    assert!(
        page.contains("def send") && !page.contains("helper"),
        "{page}"
    );
    room.commit_file("pkg/_client.py", client.replace("helper", "aide"));
    room.assert_quiet();
    room.commit_file(
        "pkg/__init__.py",
        "from ._client import Client\nfrom ._utils import *\n",
    );
    room.pass(&["wiki@pkg/__init__.py", "wiki@pkg/_utils.py", "wiki-index"]);
}
