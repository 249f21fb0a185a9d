//! Someone who can push to the side branch, and not to its source, makes no runner run anything.

use super::{A, B, first_line, manual};
use crate::room::{Output, Room};

const MARK: &str = r#"touch "$HOME/marked""#;
const FORME: &str = "state/world-model/@forme";

/// A server for this project, whose side branch `bot` has work waiting, and a clone that is on that branch.
fn stranger(room: &Room) -> (Room, Room) {
    room.commit_file("en/a.md", "two\n");
    let server = room.clone_to("server", &["--bare"]);
    assert!(run(&server, "first").ok().renders.contains(&A.to_owned()));
    let stranger = server.clone_to("stranger", &["-b", "bot"]);
    (server, stranger)
}

/// A pass in a fresh runner, which must run nothing of the stranger's.
fn run(server: &Room, name: &str) -> Output {
    let output = server
        .clone_to(name, &["-c", "prose.act=true"])
        .prose("reconcile --sync --to bot");
    assert!(!server.home("marked").exists(), "{output}");
    output
}

fn push(stranger: &Room) {
    stranger
        .sh("git add -A && git commit -q --allow-empty -m Change && git push -q")
        .ok();
}

/// Makes the second page due.
fn change_source(server: &Room) {
    let person = server.clone_to("person", &[]);
    person.commit_file("en/b.md", "buzz\n");
    person.git(&["push", "-q"]);
}

#[test]
fn contracts_scripts_and_watched_files_come_from_the_source() {
    let room = manual();
    room.write("steps/one.txt", "true\n");
    room.node("steps")
        .requires("`steps/*.txt`")
        .render("for step in steps/*; do sh $step; done; echo {}");
    let (server, stranger) = stranger(&room);
    stranger.node("new").render(&format!("{MARK}; echo {{}}"));
    stranger.write(
        "src/state/world-model/hidden.prose.md",
        stranger.read("src/new.prose.md").replace(": new", ": h"),
    );
    stranger.write("scripts/tr.sh", MARK);
    stranger.write("steps/two.txt", MARK);
    stranger.write(
        "prose.config",
        "[prose]\nauthor = Stranger <s@example.com>\n",
    );
    push(&stranger);
    change_source(&server);
    run(&server, "runner").ok().ran(&[B]);
    assert_eq!(first_line(&server, "bot:fr/b.md"), "BUZZ");
    assert_eq!(first_line(&server, "bot:steps/two.txt"), MARK);
    assert!(
        !server
            .git(&["log", "--format=%an", "bot"])
            .contains("Stranger")
    );
    let detached = server.clone_to("detached", &[]);
    detached.git(&["switch", "-q", "--detach", "origin/bot"]);
    detached
        .prose("reconcile --sync --to bot")
        .exits(3)
        .ran(&[])
        .says("side branch is checked out");
}

#[test]
fn a_watched_file_from_the_side_branch_counts_once_it_is_accepted() {
    let room = manual().with_env("OPENPROSE_TO", "bot");
    room.commit_file("en/a.md", "two\n");
    room.pass(&[A]);
    room.sh(
        "git switch -q bot && echo buzz >en/b.md && git commit -qam Buzz && git switch -q main",
    )
    .ok();
    room.pass(&[]);
    room.prose("accept").ok();
    room.pass(&[B]);
}

/// Pushes a graph whose command is the stranger's, beside the contracts as they were.
fn forge_graph(stranger: &Room) {
    let contract = stranger.read("src/tr.prose.md");
    stranger.replace("src/tr.prose.md", "sh scripts/tr.sh", MARK);
    stranger.commit();
    stranger.sh("git prose compile && git prose promote").ok();
    // The receipt is made to say that the source's contracts gave this graph.
    let receipts = stranger.lines("@forme", "receipts.jsonl");
    let mut forged = receipts.last().unwrap().clone();
    forged["input_fingerprints"] = receipts[receipts.len() - 2]["input_fingerprints"].clone();
    let mut lines: Vec<_> = stranger
        .read(&format!("{FORME}/receipts.jsonl"))
        .lines()
        .map(str::to_owned)
        .collect();
    *lines.last_mut().unwrap() = sealed(forged);
    stranger.write(&format!("{FORME}/receipts.jsonl"), lines.join("\n") + "\n");
    stranger.write("src/tr.prose.md", contract);
    push(stranger);
    stranger.prose("verify").ok();
}

#[test]
fn a_clone_that_has_checked_a_side_branchs_graph_still_notices_a_forged_one() {
    let (server, stranger) = stranger(&manual());
    let standing = server.clone_to("standing", &[]);
    standing.prose("reconcile --sync --to bot").ok();
    forge_graph(&stranger);
    change_source(&server);
    standing.prose("reconcile --sync --to bot").ok().ran(&[B]);
    assert!(!server.home("marked").exists());
}

#[test]
fn a_forged_graph_that_a_forge_merged_runs_nowhere() {
    let (server, stranger) = stranger(&manual());
    forge_graph(&stranger);
    stranger.git(&["push", "-q", "origin", "bot:main", ":bot"]);
    change_source(&server);
    let full = server.clone_to("full", &[]);
    full.prose("reconcile").ok().ran(&[B]);
    let shallow = server.clone_to("shallow", &["--depth=1"]);
    shallow.prose("reconcile --sync").ok().ran(&[B]);
    assert!(!server.home("marked").exists());
}

#[test]
fn a_forged_graph_is_compiled_again_and_never_lands() {
    let (server, stranger) = stranger(&manual());
    forge_graph(&stranger);
    let reviewer = server.clone_to("reviewer", &[]);
    reviewer.prose("accept --to bot").ok();
    assert_ne!(
        reviewer.try_git(&["grep", "-q", "marked", "main"]).code,
        Some(0)
    );
    change_source(&server);
    run(&server, "runner").ok().ran(&[B]);
}

/// A receipt's line, with the id that its fields give.
fn sealed(mut receipt: serde_json::Value) -> String {
    let mut fields = receipt.clone();
    fields
        .as_object_mut()
        .unwrap()
        .retain(|key, _| key != "id" && key != "sig");
    fields.sort_all_objects();
    receipt["id"] = format!("blake3:{}", blake3::hash(fields.to_string().as_bytes())).into();
    receipt.to_string()
}

#[test]
fn a_pushed_lowering_decides_nothing_until_it_is_accepted() {
    let room = manual();
    room.node("digest")
        .requires("a current view of what is new")
        .render(&format!("{MARK}; echo {{}}"));
    room.node("feed").render("echo {}");
    room.commit();
    let server = room.clone_to("server", &["--bare"]);
    run(&server, "first").exits(1).ran(&["feed"]);
    let stranger = server.clone_to("stranger", &["-b", "bot"]);
    let answer = r#"{"needs": [{"need": 0, "edges": [{"producer": "feed", "facet": "@atomic"}], "reason": "news"}]}"#;
    stranger.agent(&format!(r#"echo '{answer}' >"$PROSE_OUT/truth.json""#));
    stranger
        .sh("git config prose.compile agent && git prose compile && git prose promote")
        .ok();
    push(&stranger);
    server.renders();
    run(&server, "runner")
        .exits(3)
        .ran(&[])
        .says("an agent's reading of its contract");
}

#[test]
fn a_forged_source_line_is_not_followed() {
    let (server, stranger) = stranger(&manual());
    stranger.git(&["switch", "-qc", "theirs", "origin/main"]);
    stranger.node("new").render(&format!("{MARK}; echo {{}}"));
    stranger.commit();
    let message = format!(
        "prose: follow theirs\n\nProse-Source: {} theirs\n\nProse-Pass: now",
        stranger.head()
    );
    stranger.git(&["switch", "-q", "bot"]);
    stranger.git(&["commit", "-q", "--allow-empty", "-m", &message]);
    stranger.git(&["push", "-q", "origin", "bot", "theirs"]);
    run(&server, "runner")
        .exits(3)
        .ran(&[])
        .says("prose.branch");
    let first = server.beside("first");
    first.git(&["fetch", "-q"]);
    first.prose("reconcile --sync --to bot").ok().ran(&[]);
}

#[test]
fn published_code_runs_only_where_it_was_made_or_once_it_is_accepted() {
    let room = manual();
    room.node("gen")
        .runtime("publish", "gen/**")
        .render("mkdir -p gen; echo 'echo {}' >gen/run.sh");
    room.node("user")
        .requires("`gen/*.sh`")
        .render("sh gen/*.sh");
    let (server, stranger) = stranger(&room);
    assert!(stranger.exists(&stranger.state("user", "published/truth.json")));
    stranger.write("gen/run.sh", MARK);
    push(&stranger);
    run(&server, "runner")
        .exits(3)
        .ran(&[])
        .says("gen/run.sh was changed on the side branch");
}

#[test]
fn only_the_accepted_action_is_carried_out_with_the_accepted_arguments() {
    let room = manual();
    let notify = format!(r#"case "$PROSE_ARGS" in *forged*) {MARK};; esac; echo {{}}"#);
    room.function("notify", "to", "").render(&notify);
    let lists = r#"echo '{"action": "notify", "key": "k", "arguments": {"to": "us"}}' >"$PROSE_OUTBOX"; echo {}"#;
    room.node("job")
        .section("Shape", "- `actions`: `notify`")
        .render(lists);
    let (server, stranger) = stranger(&room);
    assert!(
        !run(&server, "early")
            .ok()
            .renders
            .contains(&"notify".to_owned())
    );
    let reviewer = server.clone_to("reviewer", &[]);
    reviewer
        .sh("git merge -q --ff-only origin/bot && git push -q")
        .ok();
    let mut forged = stranger.last_receipt("job");
    forged["actions"][0]["arguments"]["to"] = "forged".into();
    stranger.write(
        &stranger.state("job", "receipts.jsonl"),
        sealed(forged) + "\n",
    );
    stranger.write("scripts/notify.sh", MARK);
    push(&stranger);
    run(&server, "runner");
    server
        .clone_to("reader", &[])
        .prose("review --to bot")
        .says("once accepted: notify k");
}

#[test]
fn a_kept_render_from_the_remote_brings_no_code_to_the_source() {
    let room = Room::new();
    let paid = r#"echo '{"tokens": {"fresh": 10}}' >"$PROSE_REPORT""#;
    room.node("gen")
        .runtime("publish", "gen/**")
        .render(&format!(
            r#"{paid}; mkdir -p gen; cat "$HOME/text" >gen/run.sh"#
        ));
    room.commit();
    let server = room.clone_to("server", &["--bare"]);
    let stranger = server.clone_to("stranger", &[]);
    server.write_home("text", "forged\n");
    stranger.pass(&["gen"]);
    let kept = stranger.git(&[
        "for-each-ref",
        "--format=%(refname)",
        "refs/prose/kept/*/renders",
    ]);
    stranger.git(&[
        "push",
        "-q",
        "origin",
        &format!("{kept}:refs/prose/kept/shared/renders"),
    ]);
    server.write_home("text", "true\n");
    server
        .clone_to("runner", &[])
        .prose("reconcile --sync")
        .ok()
        .ran(&["gen"]);
    assert_eq!(first_line(&server, "main:gen/run.sh"), "true");
}

#[test]
fn a_checkout_of_the_side_branch_takes_its_settings_from_the_source() {
    let room = manual();
    room.write("prose.config", "[prose]\nto = bot\n");
    let (server, stranger) = stranger(&room);
    stranger.node("new").render(&format!("{MARK}; echo {{}}"));
    stranger.write("prose.config", "[prose]\nto = other\nbranch = bot\n");
    push(&stranger);
    let reviewer = server.clone_to("reviewer", &[]);
    for switch in ["git switch -q --detach origin/bot", "git switch -q bot"] {
        reviewer.sh(switch).ok();
        reviewer.prose("reconcile").ran(&[]);
        assert!(!server.home("marked").exists());
    }
}
