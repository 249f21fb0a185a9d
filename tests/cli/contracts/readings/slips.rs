//! A slip that would leave a job stale or unchecked is read as its author meant it, or holds the job.

use crate::room::Room;

#[test]
fn a_postcondition_may_name_a_declared_field_without_truth() {
    for condition in ["price > 0", "tags.all(it, it != 'price') && price >= 1"] {
        let room = Room::new();
        let maintains = format!(
            "- `price`: a number\n- `tags`: a list\n\nPostconditions:\n- It is sound: `{condition}`"
        );
        room.node("it")
            .requires("`in.json`")
            .maintains(&maintains)
            .render("cat in.json");
        room.commit_file("in.json", r#"{"price": 5, "tags": ["a"]}"#);
        room.pass(&["it"]);
        room.commit_file("in.json", r#"{"price": -5, "tags": ["a"]}"#);
        room.prose("reconcile").exits(1).says("does not hold");
        assert_eq!(room.truth("it")["price"], 5);
    }
}

#[test]
fn each_slip_holds_its_job_before_anything_runs() {
    for (section, text, code) in [
        (
            "Postconditions",
            "- It is positive: `price > 0`",
            "postcondition_unchecked",
        ),
        (
            "Postconditions",
            "- Each item has `price > 0`",
            "postcondition_unchecked",
        ),
        (
            "Postconditions",
            "- `price > 0 and price < 9`",
            "postcondition_unchecked",
        ),
        (
            "Postconditions",
            "- `len(items) > 0`",
            "postcondition_unchecked",
        ),
        ("Criteria", "- `truth.price > 0`", "section_retired"),
        ("Require", "- `in.txt`", "section_unknown"),
        ("Required files", "- `in.txt`", "section_unknown"),
        ("Depends on", "- `in.txt`", "section_unknown"),
        ("Environment variables", "- `TOKEN`", "section_unknown"),
        ("Runtime", "- `publsh`: `out/**`", "runtime_unknown"),
        ("Runtime", "- `max-token`: 10k", "runtime_unknown"),
        ("Runtime", "- `outputs`: `out/**`", "runtime_unknown"),
        ("Runtime", "- `max_tokens`: a few", "runtime_unknown"),
        ("Runtime", "- `check`: make test", "check_ignored"),
        (
            "Requires",
            "- `a.md` for the text, plus `b.md`",
            "need_partial",
        ),
    ] {
        let room = Room::new();
        room.node("it").section(section, text).render("echo {}");
        room.commit();
        room.prose("reconcile --json")
            .exits(1)
            .ran(&[])
            .outcome("it", "held");
        room.prose("status --check").exits(1).says(code);
    }
}

#[test]
fn what_only_looks_like_a_slip_holds_nothing() {
    let room = Room::new();
    let it = room.node("it").section(
        "Postconditions",
        "- If `score < 3`, the note says why\n- It calls `get(url)` once",
    );
    it.section("Dependencies", "- `jq`, on the path")
        .section("Runtime", "- `owner`: the shop")
        .render("echo {}");
    room.commit();
    room.pass(&["it"]);
}

#[test]
fn a_slip_in_the_name_under_emits_holds_the_gateway() {
    let room = Room::new();
    room.node("door")
        .gateway()
        .section("Emits", "- digets")
        .render("echo {}");
    room.node("digest").render("echo {}");
    room.prose("compile --check")
        .exits(1)
        .says("did you mean `digest`?");
}

#[test]
fn a_file_that_an_agent_wrote_outside_publish_is_named_and_kept() {
    let room = Room::new();
    room.agent(r#"echo paid >BRIEF.md; echo jotted >notes.md; echo more >>in.txt; echo {} >"$PROSE_OUT/truth.json""#);
    room.node("it")
        .requires("`in.txt`")
        .maintains("A brief in `BRIEF.md`.")
        .by_agent();
    room.commit_file("in.txt", "given\n");
    room.pass(&["it"])
        .says("BRIEF.md, in.txt, notes.md")
        .says("`publish`: `BRIEF.md`");
    assert_eq!(
        room.read("state/world-model/it/published/BRIEF.md"),
        "paid\n"
    );
    room.sh("grep -rq jotted runs").ok();
    assert_eq!(room.read("in.txt"), "given\n");
}

#[test]
fn an_equal_event_with_no_id_is_a_duplicate_only_within_a_day() {
    let room = Room::new();
    room.node("door").gateway().render("echo {}");
    room.commit();
    for (wait, renders) in [("1m", &["door"][..]), ("23h", &[]), ("1h", &["door"])] {
        room.advance(wait);
        room.prose("trigger door --data 1").ok().ran(renders);
    }
}
