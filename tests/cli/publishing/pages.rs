//! The gate for published files, people's edits to them, and how a change to one shows.

use serde_json::json;

use crate::room::Room;

const PAGE: &str = "shout@en/a.md";
const DIR: &str = "shout@en%2Fa.md";
const TRUTH: &str = r#"echo '{}' >"$PROSE_OUT/truth.json""#;
const SHOUT: &str =
    r#"cp $PROSE_RENDER $HOME/render.json; mkdir -p fr; tr a-z A-Z <en/a.md >fr/a.md"#;

/// A family that this agent renders, with more lines under `### Runtime` and `### Maintains`.
fn manual(agent: &str, runtime: &str, maintains: &str) -> Room {
    let room = Room::new();
    let node = room
        .node("shout")
        .requires("each `en/*.md`")
        .maintains(maintains);
    node.runtime("publish", "fr/**")
        .section("Runtime", runtime)
        .by_agent();
    room.commit_file("en/a.md", "one\n");
    room.agent(&format!("{TRUTH}; cat >$HOME/prompt; {agent}"));
    room
}

fn rendered() -> Room {
    let room = manual(SHOUT, "", "Pages.");
    room.pass(&[PAGE]);
    room
}

fn told(room: &Room) -> serde_json::Value {
    serde_json::from_str(&room.read_home("render.json")).unwrap()
}

#[test]
fn an_agent_leaves_a_page_or_says_why_not() {
    let room = manual("", "", "Pages.");
    room.prose("reconcile").exits(1).ran(&[PAGE, PAGE]);
    assert_eq!(room.last_receipt(DIR)["reason"]["code"], "no_output");
    room.agent(&format!(
        r#"{TRUTH}; echo '{{"nothing_to_publish": "it is a draft"}}' >$PROSE_REPORT"#
    ));
    room.prose("reconcile --retry")
        .ok()
        .ran(&[PAGE])
        .says("nothing to publish: it is a draft");
}

#[test]
fn a_page_that_is_empty_or_in_another_directory_is_no_page() {
    let room = rendered();
    room.commit_file("en/a.md", "two\n");
    for (agent, why) in [
        ("echo >fr/a.md", "only empty files"),
        ("echo DEUX >a.md", "wrote `a.md`"),
    ] {
        room.agent(&format!("{TRUTH}; {agent}"));
        room.prose("reconcile --retry").exits(1).says(why);
        assert_eq!(room.read("fr/a.md"), "ONE\n");
    }
    room.agent(TRUTH);
    room.prose("reconcile --retry").ok();
}

#[test]
fn postconditions_compare_a_page_with_its_earlier_version() {
    let whole = "Postconditions:\n- None is cut: `prior_files.all(p, size(files[p]) * 2 > size(prior_files[p]))`";
    let room = manual(SHOUT, "", whole);
    room.commit_file("en/a.md", "a page of some length\n");
    room.pass(&[PAGE]);
    room.commit_file("en/a.md", "cut\n");
    room.prose("reconcile").exits(1).says("None is cut");
    assert_eq!(room.read("fr/a.md"), "A PAGE OF SOME LENGTH\n");
    room.commit_file("fr/a.md", "x\n");
    room.prose("adopt shout").exits(1).says("None is cut");
    room.commit_file("fr/a.md", "a page of my own making\n");
    room.prose("adopt shout").ok();
}

#[test]
fn a_span_that_cannot_be_checked_holds_its_job() {
    for span in [
        "size(pages) > 0",
        "files.count > 0",
        "files.all(f, f.kind == 'md')",
        "files.each(f)",
    ] {
        let room = manual(SHOUT, "", &format!("Postconditions:\n- Enough: `{span}`"));
        room.prose("reconcile")
            .exits(1)
            .ran(&[])
            .says("postcondition_unchecked");
    }
}

#[test]
fn a_failed_check_gives_the_agent_its_output_and_one_more_try() {
    let mend = "if grep -q 'found ONE' $HOME/prompt; then echo mended >fr/a.md; fi";
    let room = manual(
        &format!("{SHOUT}; echo true >lint.sh; {mend}"),
        "- `check`: `sh lint.sh fr/a.md`",
        "Pages.",
    );
    room.commit_file(
        "lint.sh",
        "touch fr/built.html; ! grep -q ONE $1 || { echo found $(cat $1); exit 1; }",
    );
    room.pass(&[PAGE, PAGE]);
    assert!(room.read("fr/a.md") == "mended\n" && !room.exists("fr/built.html"));
    room.assert_quiet();
    room.commit_file("lint.sh", "echo never >&2; exit 4");
    room.prose("reconcile")
        .exits(1)
        .ran(&[PAGE, PAGE])
        .says("status 4")
        .says("never");
    assert_eq!(room.last_receipt(DIR)["reason"]["code"], "check_failed");
    room.commit_file("lint.sh", "no-such-linter");
    room.prose("reconcile")
        .exits(1)
        .ran(&[PAGE])
        .says("a program is missing");
}

#[test]
fn a_check_in_english_holds_its_job() {
    for line in [
        "- check: every link works",
        "- check: `fr` has every page",
        "- `check`:",
    ] {
        let room = manual(SHOUT, line, "Pages.");
        room.prose("reconcile")
            .exits(1)
            .ran(&[])
            .says("check_ignored");
    }
}

#[test]
fn new_files_that_gitignore_names_are_left_out() {
    let litter = "mkdir -p fr/cache; ln -s /nowhere fr/cache/link; touch fr/a.pyc fr/keep.pyc fr/b.log fr/mine.txt";
    let room = manual(&format!("{SHOUT}; {litter}"), "", "Pages.");
    room.write(".git/info/exclude", "*.txt\n");
    room.commit_file("fr/.gitignore", "*.log\r\n");
    room.commit_file(".gitignore", "fr/*\ncache/\n*.pyc\n!keep.pyc\n");
    room.pass(&[PAGE])
        .says("left out fr/a.pyc, fr/b.log, fr/cache/link");
    assert_eq!(
        room.git(&["ls-files", "fr"]),
        "fr/.gitignore\nfr/a.md\nfr/keep.pyc\nfr/mine.txt"
    );
    room.commit_file(".gitignore", "cache/\n*.pyc\n");
    room.commit_file("en/a.md", "two\n");
    room.pass(&[PAGE]);
    assert!(
        room.exists("fr/keep.pyc"),
        "a file that was published stays so"
    );
}

#[test]
fn a_changed_page_is_a_change_though_the_truth_is_the_same() {
    let room = rendered();
    room.commit_file("en/a.md", "two\n");
    room.pass(&[PAGE]).says("changed fr/a.md");
    room.prose("why shout").ok().says("changing fr/a.md");
    assert_eq!(
        room.prose("cost --json").json()["total"]["moved_nothing"],
        0
    );
    room.commit_file("en/a.md", "Two\n");
    room.pass(&[PAGE]).says("its result is the same");
    room.prose(&format!("diff {PAGE}"))
        .ok()
        .says("-ONE")
        .says("+TWO");
    assert_eq!(
        room.prose(&format!("diff {PAGE} HEAD~1 --json")).json()["published"],
        json!([])
    );
}

#[test]
fn a_render_is_told_of_a_persons_edit_and_dropping_it_is_noted() {
    let room = rendered();
    assert_eq!(told(&room)["edited"], json!([]));
    room.commit_file("fr/a.md", "ONE\nBY HAND\n");
    room.commit_file("en/a.md", "two\nby hand\n");
    room.pass(&[PAGE]);
    assert_eq!(
        told(&room)["edited"],
        json!([{"path": "fr/a.md", "diff": "@@ -1 +1,2 @@\n ONE\n+BY HAND\n"}])
    );
    assert!(room.last_receipt(DIR)["semantic_diff"]["dropped_edits"].is_null());
    room.commit_file("fr/a.md", "DEUX\nBY HAND\n");
    room.commit_file("en/a.md", "two\nby hand\nmore\n");
    room.prose("reconcile")
        .exits(1)
        .ran(&[PAGE, PAGE])
        .says("dropped a person's edit to fr/a.md");
    room.prose(&format!("adopt {PAGE}")).ok();
    assert_eq!(
        room.last_receipt(DIR)["semantic_diff"]["dropped_edits"],
        json!(["fr/a.md"])
    );
    room.assert_sound();
}

#[test]
fn sync_fetches_the_old_sides_that_a_shallow_clone_lacks() {
    for edits in [false, true] {
        let room = rendered();
        if edits {
            room.commit_file("fr/a.md", "TWO\n");
        }
        room.commit_file("en/a.md", "two\n");
        let hub = room.clone_to("hub", &["--bare"]);
        let runner = hub.clone_to("runner", &["--depth=1"]);
        runner.agent(&format!("{TRUTH}; {SHOUT}"));
        runner.prose("reconcile --sync").ok().ran(&[PAGE]);
        let told = told(&runner);
        assert_eq!(
            told["moved"]["files:en/a.md"]["files"][0]["diff"], "@@ -1 +1 @@\n-one\n+two\n",
            "{told}"
        );
        assert_eq!(told["edited"][0]["diff"].is_string(), edits);
        assert_eq!(hub.git(&["show", "main:fr/a.md"]), "TWO");
    }
}

#[test]
fn a_preview_shows_its_diff_and_is_not_bought_again() {
    let room = rendered();
    let head = room.head();
    room.write("en/a.md", "two\n");
    room.prose("run shout")
        .ok()
        .ran(&[PAGE])
        .says("-ONE")
        .says("+TWO");
    assert!(room.head() == head && room.read("fr/a.md") == "ONE\n");
    room.commit();
    room.prose("reconcile --json")
        .ok()
        .ran(&[])
        .outcome(PAGE, "restored");
    assert_eq!(room.read("fr/a.md"), "TWO\n");
    assert_eq!(room.prose("cost --json").json()["total"]["renders"], 2);
    room.assert_sound();
}

#[test]
fn a_preview_of_other_inputs_or_of_an_older_page_is_not_published() {
    let room = rendered();
    room.write("en/a.md", "two\n");
    room.prose("run shout").ok();
    room.commit_file("en/a.md", "three\n");
    room.pass(&[PAGE]);
    room.write("en/a.md", "four\n");
    room.prose("run shout").ok();
    room.commit_file("fr/a.md", "by hand\n");
    room.prose("reconcile").exits(1).ran(&[PAGE, PAGE]);
    assert_eq!(room.read("fr/a.md"), "by hand\n");
}

#[test]
fn a_preview_may_not_replace_a_file_that_is_not_its_own() {
    let room = manual(SHOUT, "", "Pages.");
    room.commit_file("fr/a.md", "mine\n");
    room.prose("run shout").ok();
    room.prose("reconcile").exits(1).says("never published");
    assert_eq!(room.read("fr/a.md"), "mine\n");
}
