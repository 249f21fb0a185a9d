//! A person's edit of a published file meets a render, by every route and at any depth.

use crate::room::Room;
use crate::teams::review::{A, manual};

/// Puts its input on the first line of `out.txt`, and leaves the rest.
const FIRST_LINE: &str = r#"touch out.txt; { cat in.txt; tail -n +2 out.txt; } >new; mv new out.txt
echo '{"tokens": {"fresh": 10}}' >"$PROSE_REPORT""#;

fn edit(room: &Room, path: &str, old: &str, new: &str) {
    room.replace(path, old, new);
    room.commit();
}

#[test]
fn a_receipt_says_what_its_render_started_from_and_what_it_wrote() {
    let room = manual();
    let start = room.git(&["rev-parse", "HEAD:fr/a.md"]);
    room.commit_file("en/a.md", "two\n");
    room.pass(&[A]);
    let receipt = room.last_receipt("tr@en%2Fa.md");
    assert_eq!(receipt["from"]["fr/a.md"], start);
    assert_eq!(
        receipt["blobs"]["fr/a.md"],
        room.git(&["rev-parse", "HEAD:fr/a.md"])
    );
}

#[test]
fn a_render_that_gives_way_is_due_and_starts_from_the_persons_version() {
    let room = manual().with_env("OPENPROSE_TO", "bot");
    room.commit_file("en/a.md", "two\n");
    room.pass(&[A]);
    edit(&room, "fr/a.md", "ONE\n", "UN\nA note.\n");
    assert_eq!(room.status("tr")["state"], "due");
    room.prose("reconcile").ran(&[A]);
    assert!(room.read_home("render.json").contains("+A note."));
    assert_eq!(room.git(&["show", "bot:fr/a.md"]), "TWO\nA note.\n\n1\n\n2");
    assert_eq!(room.prose("cost --json").json()["total"]["fresh"], 40);
}

#[test]
fn a_merged_file_is_judged_again_and_only_a_refusal_buys_a_render() {
    for (line, renders) in [("three", &[][..]), ("two", &["job"])] {
        let room = Room::new();
        let job = room
            .node("job")
            .requires("`in.txt`")
            .runtime("publish", "out.txt");
        job.runtime("check", "test $(grep -c two out.txt) -lt 2")
            .render(&format!(
                "{FIRST_LINE}\nuniq out.txt >new; awk '!/./ || !seen[$0]++' new >out.txt"
            ));
        room.commit_file("in.txt", "one\n");
        room.pass(&["job"]);
        room.commit_file("out.txt", "one\n\nlast\n");
        room.set_env("OPENPROSE_TO", "bot");
        room.commit_file("in.txt", "two\n");
        room.pass(&["job"]);
        edit(&room, "out.txt", "last", line);
        assert_eq!(room.status("job")["state"], "due");
        room.prose("reconcile").ran(renders);
        let expected = if renders.is_empty() {
            "two\n\nthree"
        } else {
            "two"
        };
        assert_eq!(room.git(&["show", "bot:out.txt"]), expected);
        assert!(!room.git(&["ls-tree", "-r", "bot"]).contains("aside"));
    }
}

#[test]
fn a_join_keeps_a_correction_at_any_depth_or_waits() {
    for is_resolved in [true, false] {
        let room = manual();
        room.commit_file("en/a.md", "two\n");
        room.git(&["branch", "other"]);
        edit(&room, "fr/a.md", "ONE\n", "ONE\nA note.\n");
        room.pass(&[A]);
        room.git(&["switch", "-q", "other"]);
        room.advance("1h");
        room.pass(&[A]);
        room.git(&["switch", "-q", "main"]);
        room.try_git(&["merge", "--no-commit", "other"]);
        if is_resolved {
            room.prose("resolve").ok();
        } else {
            room.git(&[
                "checkout",
                "other",
                "--",
                "fr",
                "state/world-model/tr@en%2Fa.md/published",
            ]);
        }
        room.commit();
        let shallow = room.clone_to("shallow", &["--depth=1"]);
        if !is_resolved {
            shallow.prose("reconcile").exits(3).ran(&[]).says("shallow");
            shallow.git(&["fetch", "-q", "--unshallow"]);
        }
        for clone in [room.clone_to("full", &[]), shallow] {
            clone.pass(&[]);
            assert_eq!(clone.read("fr/a.md"), "TWO\nA note.\n\n1\n\n2\n");
            clone.assert_sound();
        }
    }
}

#[test]
fn resolve_leaves_a_file_that_a_person_has_begun_to_settle() {
    let room = manual();
    room.git(&["branch", "other"]);
    edit(&room, "fr/a.md", "ONE", "UN");
    room.git(&["switch", "-q", "other"]);
    room.commit_file("en/a.md", "two\n");
    room.pass(&[A]);
    room.try_git(&["merge", "main"]).exits(1);
    room.write("fr/a.md", "DEUX\n");
    room.prose("resolve").ok();
    assert_eq!(room.read("fr/a.md"), "DEUX\n");
}

#[test]
fn reject_takes_back_only_what_the_render_did() {
    let room = manual().with_env("OPENPROSE_TO", "bot");
    room.commit_file("en/a.md", "two\n");
    room.pass(&[A]);
    room.git(&["switch", "-q", "bot"]);
    edit(&room, "fr/a.md", "2", "deux");
    room.git(&["switch", "-q", "main"]);
    room.prose(&format!("reject {A}")).ok();
    room.pass(&[]);
    assert_eq!(room.git(&["show", "bot:fr/a.md"]), "ONE\n\n1\n\ndeux");
}
