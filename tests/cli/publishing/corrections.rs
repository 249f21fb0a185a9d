//! A render that drops a person's edit does not land unseen.

use crate::room::Room;

const JOB: &str = "shout";
const SHOUT: &str = "mkdir -p fr; tr a-z A-Z <en.md >fr/a.md";
const TRUTH: &str = r#"echo '{}' >"$PROSE_OUT/truth.json""#;
const SOURCE: &str = "one\n\ntwo\n\nthree\n\nfour\n";

/// A page that an agent writes afresh each time, with more lines under `### Runtime`.
fn rendered(runtime: &str) -> Room {
    let room = Room::new();
    let node = room
        .node(JOB)
        .requires("`en.md`")
        .runtime("publish", "fr/**");
    node.section("Runtime", runtime).by_agent();
    room.commit_file("en.md", SOURCE);
    room.agent(&format!("{TRUTH}; cat >$HOME/prompt; {SHOUT}"));
    room.pass(&[JOB]);
    room
}

fn edit(room: &Room, path: &str, old: &str, new: &str) {
    room.replace(path, old, new);
    room.commit();
}

/// The person and the source have changed the same line.
fn in_conflict() -> Room {
    let room = rendered("");
    edit(&room, "fr/a.md", "ONE", "Un");
    edit(&room, "en.md", "one", "first");
    room
}

#[test]
fn a_dropped_edit_is_merged_in_again_render_after_render() {
    let room = rendered("");
    edit(&room, "fr/a.md", "ONE", "Un");
    edit(&room, "en.md", "four", "five");
    room.pass(&[JOB]);
    edit(&room, "fr/a.md", "TWO", "Deux");
    for (old, new) in [("five", "six"), ("six", "seven")] {
        edit(&room, "en.md", old, new);
        room.pass(&[JOB]);
    }
    assert_eq!(room.read("fr/a.md"), "Un\n\nDeux\n\nTHREE\n\nSEVEN\n");
    room.assert_quiet();
    room.assert_sound();
}

#[test]
fn the_agent_is_told_of_an_edit_that_cannot_be_merged_and_may_put_it_back() {
    let room = in_conflict();
    let mend = "grep -q 'You dropped' && sed -i 's/FIRST/Un premier/' fr/a.md";
    room.agent(&format!("{TRUTH}; {SHOUT}; {mend}; true"));
    room.pass(&[JOB, JOB]);
    assert!(room.read("fr/a.md").starts_with("Un premier\n"));
}

#[test]
fn a_render_that_still_drops_it_fails_and_any_clone_can_adopt_the_result() {
    let room = in_conflict();
    let failed = room.prose("reconcile").exits(1).ran(&[JOB, JOB]);
    failed.says("git prose adopt shout");
    assert_eq!(room.last_receipt(JOB)["reason"]["code"], "dropped_edit");
    assert!(room.read("fr/a.md").starts_with("Un\n"));
    room.advance("48h");
    room.prose("reconcile").exits(1).ran(&[]);
    room.assert_sound();
    let clone = room.clone_to("clone", &["--depth=1"]);
    clone.prose("adopt shout").ok().ran(&[]);
    assert!(clone.read("fr/a.md").starts_with("FIRST\n"));
    clone.pass(&[]);
    room.prose("reconcile --retry").exits(1).ran(&[JOB, JOB]);
    room.prose("adopt shout").ok();
    edit(&room, "en.md", "four", "five");
    room.pass(&[JOB]);
    room.assert_sound();
}

#[test]
fn adopt_takes_a_page_that_a_person_has_rewritten_since_the_failure() {
    let room = in_conflict();
    room.prose("reconcile").exits(1).ran(&[JOB, JOB]);
    edit(&room, "fr/a.md", "Un", "Premier");
    room.prose("adopt shout").ok();
    room.pass(&[]);
    assert!(room.read("fr/a.md").starts_with("Premier\n"));
}

#[test]
fn a_lost_commit_does_not_land_or_buy_a_withheld_render() {
    let room = in_conflict();
    room.prose("reconcile").exits(1).ran(&[JOB, JOB]);
    room.git(&["reset", "-q", "--hard", "HEAD~1"]);
    room.prose("reconcile").exits(1).ran(&[]);
    assert!(room.read("fr/a.md").starts_with("Un\n"));
    room.prose("adopt shout").ok();
    assert!(room.read("fr/a.md").starts_with("FIRST\n"));
}

#[test]
fn a_merge_that_the_check_refuses_does_not_land() {
    let room = rendered("- `check`: `! (grep -q Un fr/a.md && grep -q FIVE fr/a.md)`");
    edit(&room, "fr/a.md", "ONE", "Un");
    edit(&room, "en.md", "four", "five");
    room.prose("reconcile")
        .exits(1)
        .ran(&[JOB, JOB])
        .says("dropped a person's edit");
    assert_eq!(room.read("fr/a.md"), "Un\n\nTWO\n\nTHREE\n\nFOUR\n");
}

#[test]
fn a_command_that_drops_an_edit_fails_without_a_second_run() {
    let room = Room::new();
    room.node(JOB)
        .requires("`en.md`")
        .runtime("publish", "fr/**")
        .render(SHOUT);
    room.commit_file("en.md", SOURCE);
    room.pass(&[JOB]);
    edit(&room, "fr/a.md", "ONE", "Un");
    edit(&room, "en.md", "one", "first");
    room.prose("reconcile").exits(1).ran(&[JOB]);
    assert!(room.read("fr/a.md").starts_with("Un\n"));
}

#[test]
fn on_a_side_branch_it_waits_marked_for_review() {
    let room = in_conflict();
    room.git(&["config", "prose.to", "bot"]);
    room.pass(&[JOB, JOB]);
    room.prose("review")
        .says("dropped a person's edit to fr/a.md");
    assert!(room.read("fr/a.md").starts_with("Un\n"));
}

#[test]
fn a_shallow_clone_that_cannot_see_an_edit_buys_nothing() {
    let room = in_conflict();
    let clone = room.clone_to("clone", &["--depth=1"]);
    clone.agent(&format!("{TRUTH}; {SHOUT}"));
    clone.prose("reconcile").ran(&[]).says("shallow");
    assert!(clone.read("fr/a.md").starts_with("Un\n"));
}

#[test]
fn a_paid_render_that_a_commit_overtakes_is_merged_and_not_bought_again() {
    let room = rendered("- `check`: `grep -q TWO fr/a.md`");
    room.agent(&format!("stall; {TRUTH}; {SHOUT}"));
    edit(&room, "en.md", "four", "five");
    let running = room.start_stalled("reconcile", JOB);
    edit(&room, "fr/a.md", "ONE", "Un");
    room.release();
    running.wait().ok().ran(&[JOB]);
    assert_eq!(room.read("fr/a.md"), "Un\n\nTWO\n\nTHREE\n\nFIVE\n");
    room.assert_quiet();
    room.assert_sound();
}

#[test]
fn a_member_is_not_merged_behind_the_back_of_its_check() {
    let room = Room::new();
    let node = room
        .node("doc")
        .requires("each `docs/*.md`")
        .runtime("edit", "docs/**");
    let node = node.runtime(
        "check",
        "! (grep -q v2 docs/a.md && grep -q frozen docs/a.md)",
    );
    node.render("stall; grep -q frozen docs/a.md || sed -i s/v1/v2/ docs/a.md");
    room.commit_file("docs/a.md", "v1\n\nmiddle\n\nend\n");
    let running = room.start_stalled("reconcile", "a.md");
    edit(&room, "docs/a.md", "end", "frozen");
    room.release();
    running.wait().ok();
    assert_eq!(room.read("docs/a.md"), "v1\n\nmiddle\n\nfrozen\n");
    room.assert_sound();
}
