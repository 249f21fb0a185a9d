//! People correct the published page on one branch, while renders and reviewers change it on another.

use super::{NODE, PAGE, blocks, edit, pass, texts, translated};
use crate::room::Room;

const BOTH: &str = "Buvez.\n\n«Add milk.»\n";

fn add_a_block(room: &Room) {
    room.commit_file("en/a.md", format!("{PAGE}\nAdd milk.\n"));
    assert_eq!(pass(room), ["Add milk."]);
}

#[test]
fn the_side_branch_keeps_the_correction_and_the_new_block() {
    let room = translated().with_env("OPENPROSE_TO", "bot");
    add_a_block(&room);
    edit(&room, "fr/a.md", "«Drink it hot.»", "Buvez.");
    assert!(pass(&room).is_empty());
    room.prose("accept").ok();
    assert!(
        room.read("fr/a.md").ends_with(BOTH),
        "{}",
        room.read("fr/a.md")
    );
}

#[test]
fn a_sync_keeps_the_correction_and_the_new_block() {
    let server = translated().clone_to("server", &["--bare"]);
    let room = server.clone_to("clone", &[]);
    add_a_block(&room);
    room.git(&["push", "-q", "origin", "HEAD~:main"]);
    let other = server.clone_to("other", &[]);
    edit(&other, "fr/a.md", "«Drink it hot.»", "Buvez.");
    other.git(&["push", "-q"]);
    room.prose("reconcile --sync").ok();
    assert!(
        texts(&room).len() <= 1 && room.read("fr/a.md").ends_with(BOTH),
        "{}",
        room.read("fr/a.md")
    );
    assert_eq!(room.head(), server.head());
    room.assert_sound();
}

/// A page that is a tight list, in which git cannot merge edits of neighbours, with a side branch.
fn listed() -> Room {
    let room = translated();
    room.commit_file("en/a.md", "- One.\n- Two.\n- Three.\n- Four.\n");
    pass(&room);
    room.with_env("OPENPROSE_TO", "bot")
}

fn review(room: &Room, old: &str, new: &str) {
    room.git(&["switch", "-q", "bot"]);
    edit(room, "fr/a.md", old, new);
    room.git(&["switch", "-q", "main"]);
}

fn waiting(room: &Room, path: &str) -> String {
    room.git(&["show", &format!("bot:{path}")])
}

#[test]
fn corrections_of_neighbours_on_both_branches_all_stay_and_nothing_is_bought_again() {
    let room = listed();
    edit(
        &room,
        "en/a.md",
        "Two.\n- Three.",
        "Two more.\n- Three more.",
    );
    assert_eq!(pass(&room).len(), 2);
    review(&room, "«Three more.»", "Trois de plus.\n- Une note.");
    edit(&room, "fr/a.md", "«One.»", "Un.");
    assert_eq!(room.status("tr")["state"], "due");
    assert!(pass(&room).is_empty());
    assert_eq!(
        waiting(&room, "fr/a.md"),
        "- Un.\n- «Two more.»\n- Trois de plus.\n- Une note.\n- «Four.»"
    );
    room.prose("accept").ok();
    assert!(pass(&room).is_empty());
    room.assert_sound();
}

#[test]
fn a_correction_of_a_block_that_waits_is_the_was_of_a_new_request() {
    let room = listed();
    edit(
        &room,
        "en/a.md",
        "Two.\n- Three.",
        "Two more.\n- Three more.",
    );
    pass(&room);
    edit(&room, "fr/a.md", "«Two.»", "Deux.");
    room.prose("reconcile").ok();
    let asked = blocks(&room);
    assert_eq!(
        (asked.len(), &asked[0]["was"]["result"]),
        (1, &"Deux.".into())
    );
    assert_eq!(
        waiting(&room, "fr/a.md"),
        "- «One.»\n- «Two more.»\n- «Three more.»\n- «Four.»"
    );
}

#[test]
fn a_correction_that_the_waiting_render_was_shown_asks_for_nothing_more() {
    let room = listed();
    edit(&room, "fr/a.md", "«Two.»", "Deux.");
    edit(&room, "en/a.md", "Two.", "Two more.");
    assert_eq!(pass(&room), ["Two more."]);
    edit(&room, "fr/a.md", "«Three.»", "Trois.");
    assert!(pass(&room).is_empty());
    assert_eq!(
        waiting(&room, "fr/a.md"),
        "- «One.»\n- «Two more.»\n- Trois.\n- «Four.»"
    );
}

#[test]
fn a_correction_follows_renames_that_wait_whether_or_not_git_could_merge_it() {
    for (old, new) in [("«Four.»", "Quatre."), ("«Two.»", "Deux.")] {
        let room = listed();
        edit(&room, "en/a.md", "One.", "One more.");
        for (from, to) in [("en/a.md", "en/b.md"), ("en/b.md", "en/c.md")] {
            room.git(&["mv", from, to]);
            room.commit();
            pass(&room);
        }
        edit(&room, "fr/a.md", old, new);
        assert!(pass(&room).is_empty());
        room.prose("accept").ok();
        assert_eq!(room.git(&["ls-files", "fr"]), "fr/c.md");
        assert!(room.read("fr/c.md").contains(new) && room.read("fr/c.md").contains("«One more.»"));
        room.assert_sound();
    }
}

#[test]
fn reject_leaves_a_reviewers_edits_and_asks_again_for_only_what_it_took_back() {
    let room = listed();
    edit(&room, "en/a.md", "One.\n- Two.", "One more.\n- Two more.");
    pass(&room);
    review(&room, "«Two more.»\n- «Three.»", "Deux de plus.\n- Trois.");
    room.prose(&format!("reject {NODE}")).ok();
    assert_eq!(
        waiting(&room, "fr/a.md"),
        "- «One.»\n- Deux de plus.\n- Trois.\n- «Four.»"
    );
    assert!(pass(&room).is_empty());
    room.prose(&format!("trigger {NODE}")).ok();
    assert_eq!(texts(&room), ["One more."]);
    assert_eq!(
        waiting(&room, "fr/a.md"),
        "- «One more.»\n- Deux de plus.\n- Trois.\n- «Four.»"
    );
}

#[test]
fn a_correction_on_the_source_does_not_buy_again_what_was_asked_for_by_hand() {
    for (command, count) in [("reject tr --again", 1), ("trigger tr@en/a.md", 4)] {
        let room = listed();
        edit(&room, "en/a.md", "One.", "One more.");
        pass(&room);
        room.write_home("spoil", "s/»/!»/g");
        room.prose(command).ok();
        assert_eq!(texts(&room).len(), count);
        edit(&room, "fr/a.md", "«Two.»", "Deux.");
        assert!(pass(&room).is_empty(), "{command}");
        let page = waiting(&room, "fr/a.md");
        assert!(page.starts_with("- «One more.!»\n- Deux."), "{page}");
        assert_eq!(page.ends_with("«Four.!»"), count == 4, "{page}");
        room.prose("trigger tr@en/a.md").ok();
        assert_eq!(texts(&room).len(), 3);
    }
}

#[test]
fn reject_with_sync_pushes_a_rejection_that_keeps_a_reviewers_edit() {
    let room = listed();
    edit(&room, "en/a.md", "One.", "One more.");
    pass(&room);
    review(&room, "«Four.»", "Quatre.");
    let server = room.clone_to("server", &["--mirror"]);
    let runner = server.clone_to("runner", &["--depth=1"]);
    runner.prose(&format!("reject {NODE} --sync")).ok();
    assert_eq!(
        waiting(&server, "fr/a.md"),
        "- «One.»\n- «Two.»\n- «Three.»\n- Quatre."
    );
}

#[test]
fn reject_with_sync_fetches_the_history_that_a_shallow_clone_lacks() {
    let room = listed();
    edit(&room, "en/a.md", "One.", "One more.");
    pass(&room);
    review(&room, "«Four.»", "Quatre.");
    edit(&room, "en/a.md", "Two.", "Two more.");
    room.sh("git merge -q --squash bot && git commit -qm Squash")
        .ok();
    pass(&room);
    room.git(&["revert", "--no-edit", "HEAD"]);
    room.commit_file("en/b.md", "Five.\n");
    room.prose("reconcile tr@en/b.md").ok();
    let server = room.clone_to("server", &["--mirror"]);
    let runner = server.clone_to("runner", &["--depth=1"]);
    runner.prose(&format!("reject {NODE} --sync")).ok();
    assert!(!waiting(&server, "fr/a.md").contains("Two more."));
}

#[test]
fn a_correction_on_the_source_keeps_what_was_rendered_after_an_accepted_rejection() {
    let room = listed();
    edit(&room, "en/a.md", "One.", "One more.");
    pass(&room);
    room.prose("reject tr").ok();
    room.prose("accept").ok();
    edit(&room, "en/a.md", "Two.", "Two more.");
    assert_eq!(pass(&room).len(), 2);
    edit(&room, "fr/a.md", "«Three.»", "Trois.");
    assert!(pass(&room).is_empty());
}

#[test]
fn the_lines_that_git_merged_from_two_renders_are_no_correction() {
    for is_corrected in [false, true] {
        let room = translated();
        room.prose("init").ok();
        room.git(&["add", "-A"]);
        room.git(&["commit", "-q", "--allow-empty", "-m", "Set up"]);
        room.git(&["branch", "other"]);
        for (branch, old, new) in [("other", "Boil", "Heat"), ("main", "hot", "warm")] {
            room.git(&["switch", "-q", branch]);
            edit(&room, "en/a.md", old, new);
            assert_eq!(pass(&room).len(), 1);
        }
        if is_corrected {
            edit(&room, "fr/a.md", "«Wait three minutes.»", "Attendez.");
        }
        room.git(&["merge", "-q", "--no-edit", "other"]);
        let merged = room.read("fr/a.md");
        assert!(pass(&room).is_empty());
        assert_eq!(room.read("fr/a.md"), merged);
        room.commit_file("en/a.md", PAGE);
        assert!(pass(&room).is_empty());
        let page = room.read("fr/a.md");
        assert!(page.contains("«Boil") && page.contains("hot.»"), "{page}");
        room.assert_sound();
    }
}

#[test]
fn reject_follows_a_chain_of_renames() {
    let room = listed();
    for (from, to) in [("en/a.md", "en/b.md"), ("en/b.md", "en/c.md")] {
        room.git(&["mv", from, to]);
        room.commit();
        pass(&room);
    }
    room.prose("reject tr@en/c.md").ok();
    assert!(pass(&room).is_empty());
    assert_eq!(
        room.git(&["ls-tree", "-r", "--name-only", "bot", "fr"]),
        "fr/a.md"
    );
}

#[test]
fn two_branches_that_each_bought_a_block_buy_neither_again_at_any_depth() {
    for edits in [["One.", "Two."], ["One.", "Four."]] {
        let room = listed().with_env("OPENPROSE_TO", "");
        room.git(&["branch", "other"]);
        for (branch, block) in ["other", "main"].into_iter().zip(edits) {
            room.git(&["switch", "-q", branch]);
            edit(&room, "en/a.md", block, &format!("{block} More."));
            pass(&room);
        }
        room.try_git(&["merge", "--no-commit", "other"]);
        let both = edits.iter().fold(
            "- One.\n- Two.\n- Three.\n- Four.\n".to_owned(),
            |page, block| page.replace(block, &format!("{block} More.")),
        );
        room.write("en/a.md", &both);
        room.prose("resolve").ok();
        room.commit();
        for clone in [
            room.clone_to("full", &[]),
            room.clone_to("shallow", &["--depth=1"]),
        ] {
            assert!(pass(&clone).is_empty());
            assert_eq!(clone.read("fr/a.md").replace(['«', '»'], ""), both);
            clone.assert_sound();
        }
    }
}

#[test]
fn a_shallow_clone_waits_for_the_commit_that_may_have_brought_a_translation() {
    let room = translated();
    room.replace("en/a.md", "Drink it hot.", "Serve it cold.");
    edit(&room, "fr/a.md", "«Drink it hot.»", "Servez froid.");
    let shallow = room.clone_to("shallow", &["--depth=1"]);
    shallow.prose("reconcile").exits(3).says("shallow");
    shallow.prose("reconcile --sync").ran(&[]);
    assert!(texts(&shallow).is_empty() && shallow.read("fr/a.md").contains("Servez froid."));
    assert_eq!(shallow.status("tr")["state"], "current");
}

#[test]
fn a_translation_that_came_with_its_source_stands_after_two_renames() {
    let room = translated();
    room.replace("en/a.md", "Drink it hot.", "Serve it cold.");
    edit(&room, "fr/a.md", "«Drink it hot.»", "Servez froid.");
    for [old, new] in [["en/a.md", "en/b.md"], ["en/b.md", "en/c.md"]] {
        room.git(&["mv", old, new]);
        room.commit();
    }
    assert!(pass(&room).is_empty());
    assert!(room.read("fr/c.md").ends_with("Servez froid.\n"));
}

#[test]
fn a_page_that_waits_for_history_goes_on_when_another_has_fetched_it() {
    let room = translated();
    room.commit_file("en/b.md", "Coffee.\n");
    pass(&room);
    room.write("en/b.md", "Cocoa.\n");
    room.replace("en/a.md", "Drink it hot.", "Serve it cold.");
    edit(&room, "fr/a.md", "«Drink it hot.»", "Servez froid.");
    let server = room.clone_to("server", &["--bare"]);
    let shallow = server.clone_to("shallow", &["--depth=1"]);
    shallow.prose("reconcile --sync").ok();
    assert_eq!(texts(&shallow), ["Cocoa."]);
}

#[test]
fn a_block_is_not_bought_again_where_both_sides_followed_a_rename() {
    let room = translated();
    room.prose("init").ok();
    room.sh("git mv en/a.md en/b.md && git add -A && git commit -qm Rename && git branch other")
        .ok();
    assert!(pass(&room).is_empty());
    room.replace("en/b.md", "Boil the water.", "Heat the water.");
    edit(&room, "fr/b.md", "«Boil the water.»", "Chauffez.");
    room.git(&["switch", "-q", "other"]);
    edit(&room, "en/b.md", "hot", "warm");
    assert_eq!(pass(&room).len(), 1);
    room.git(&["rebase", "-q", "main"]);
    assert!(!pass(&room).contains(&"Drink it warm.".to_owned()));
    assert!(room.read("fr/b.md").ends_with("«Drink it warm.»\n"));
    room.assert_sound();
}

#[test]
fn a_block_is_not_bought_again_where_both_sides_started_from_a_correction() {
    let room = translated();
    room.prose("init").ok();
    edit(&room, "fr/a.md", "«Boil the water.»", "Chauffez.");
    room.git(&["branch", "other"]);
    edit(&room, "en/a.md", "# Tea\n", "# Tea\n\nTake a pot.\n");
    assert_eq!(pass(&room).len(), 1);
    room.git(&["switch", "-q", "other"]);
    edit(&room, "en/a.md", "three", "four");
    assert_eq!(pass(&room).len(), 1);
    room.git(&["rebase", "-q", "main"]);
    assert!(pass(&room).is_empty());
    assert!(
        room.read("fr/a.md")
            .contains("«Take a pot.»\n\nChauffez.\n\n«Wait four minutes.»")
    );
    room.assert_sound();
}
