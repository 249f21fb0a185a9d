//! Faults that the simulation found, each in its smallest form.

use crate::room::Room;

fn copier() -> Room {
    let room = Room::new();
    room.node("copy")
        .requires("`in.json`")
        .render("cat in.json");
    room.commit_file("in.json", r#"{"n": 1}"#);
    room
}

#[test]
fn a_commit_made_while_an_action_runs_is_rendered_by_the_same_pass() {
    let room = copier();
    room.function("notify", "", "").render("stall");
    let list =
        r#"echo '{"action": "notify", "key": 1, "arguments": {}}' >"$PROSE_OUTBOX"; echo {}"#;
    room.node("alert")
        .section("Shape", "- `actions`: `notify`")
        .render(list);
    room.commit();
    room.git(&["config", "prose.act", "true"]);
    let running = room.start_stalled("reconcile", "notify");
    room.commit_file("in.json", r#"{"n": 2}"#);
    room.release();
    running.wait().ok();
    assert_eq!(room.truth("copy")["n"], 2);
}

#[test]
fn the_ledgers_verify_after_a_revert_of_a_render_that_a_subscriber_has_read() {
    let room = copier();
    room.node("reader")
        .requires("the whole truth of `copy`")
        .render("input copy");
    room.commit();
    room.pass(&["copy", "reader"]);
    room.commit_file("in.json", r#"{"n": 2}"#);
    room.prose("reconcile copy").ok().ran(&["copy"]);
    room.pass(&["reader"]);
    room.git(&["revert", "--no-edit", "HEAD~"]);
    room.commit_file("in.json", r#"{"n": 3}"#);
    room.pass(&["copy", "reader"]);
    room.assert_sound();
}

#[test]
fn a_sync_that_a_switch_of_branch_cuts_short_still_prints_its_report() {
    let room = Room::new();
    room.node("slow").render("stall; echo {}");
    room.commit();
    let clone = room.clone_to("server", &["--bare"]).clone_to("clone", &[]);
    let running = clone.start_stalled("reconcile --sync --claim --json", "slow");
    clone.git(&["switch", "-q", "-c", "side"]);
    clone.release();
    running.wait().exits(3).outcome("slow", "deferred");
}

#[test]
fn status_names_an_orphan_whose_name_differs_only_in_case_from_a_published_file() {
    let room = Room::new();
    room.node("page")
        .requires("each `en/*`")
        .runtime("publish", "fr/*")
        .render("mkdir -p fr; cp en/* fr");
    room.commit_file("en/a.md", "one");
    room.pass(&["page@en/a.md"]);
    room.sh("git mv en/a.md en/A.md && git commit -qm Rename")
        .ok();
    room.pass(&["page@en/A.md"]);
    room.sh("git checkout HEAD~ -- fr/a.md && git commit -qm 'As a merge might'")
        .ok();
    room.prose("status").says("fr/a.md: its source");
}

#[test]
fn a_deleted_file_comes_back_with_its_correction_though_a_merge_has_an_older_one_nearer() {
    let room = Room::new();
    room.node("page")
        .runtime("publish", "out.md")
        .render("echo text >out.md");
    room.commit();
    room.pass(&["page"]);
    room.sh("git switch -qc other && git commit -q --allow-empty -m Other && git switch -q main")
        .ok();
    room.commit_file("out.md", "corrected\n");
    room.sh("git rm -q out.md && git commit -qm Delete && git merge -q --no-edit other")
        .ok();
    room.prose("resolve page").ok();
    assert_eq!(room.read("out.md"), "corrected\n");
}

#[test]
fn the_ledgers_verify_after_a_revert_of_a_compiled_graph_that_a_render_cites() {
    let room = copier();
    room.node("other").render("echo {}");
    room.commit();
    room.pass(&["copy", "other"]);
    room.node("other")
        .section("Goal", "More.")
        .render("echo {}");
    room.commit();
    room.pass(&["other"]);
    room.sh("git revert -n HEAD && git checkout HEAD -- state/world-model/other && git commit -q --no-edit").ok();
    room.advance("1m");
    room.pass(&[]);
    room.assert_sound();
}

#[test]
fn a_join_keeps_the_side_that_took_a_correction_along_with_a_rename() {
    let room = Room::new();
    let script = r#"mkdir -p fr; fixes=$(grep -rh fix fr || :); { cat en/*; echo "$fixes"; } >"fr/${PROSE_KEY#en/}""#;
    room.node("page")
        .requires("each `en/*`")
        .runtime("publish", "fr/*")
        .render(script);
    room.commit_file("en/a.md", "one\n");
    room.pass(&["page@en/a.md"]);
    room.sh("git mv en/a.md en/b.md && git commit -qm Rename && git branch other")
        .ok();
    room.commit_file("fr/a.md", "one\nfix\n");
    room.pass(&["page@en/b.md"]);
    room.git(&["switch", "-q", "other"]);
    room.advance("1h");
    room.pass(&["page@en/b.md"]);
    room.sh(
        "git switch -q main && { git merge -q --no-edit other || { git-prose resolve && git commit -q --no-edit; }; }",
    )
    .ok();
    room.pass(&[]);
    assert_eq!(room.read("fr/b.md"), "one\nfix\n");
}

#[test]
fn a_render_that_a_join_passed_over_is_not_bought_again() {
    let room = Room::new();
    room.node("copy")
        .requires("`in.json`")
        .render(&format!("{}; cat in.json", crate::git::crashes::PAY));
    room.commit_file("in.json", r#"{"n": 1}"#);
    room.pass(&["copy"]);
    room.git(&["branch", "other"]);
    room.commit_file("in.json", r#"{"n": 2}"#);
    room.pass(&["copy"]);
    room.git(&["switch", "-q", "other"]);
    room.advance("1h");
    room.prose("reconcile copy").ok().ran(&[]);
    room.sh("git switch -q main && git checkout -q other -- in.json && git commit -qm Back")
        .ok();
    room.sh("git merge -q --no-edit other || { git-prose resolve && git commit -q --no-edit; }")
        .ok();
    room.pass(&[]);
    room.commit_file("in.json", r#"{"n": 2}"#);
    room.pass(&[]);
    assert_eq!(room.truth("copy")["n"], 2);
    room.assert_sound();
}
