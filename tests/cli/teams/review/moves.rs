//! What people do to the side branch and its source while work waits.

use super::{A, B, first_line, manual, proposing, waiting};
use crate::room::Room;

/// A server, and a clone that has pushed a proposal for the first page.
fn pushed() -> (Room, Room) {
    let server = manual().clone_to("server", &["--bare"]);
    let clone = server
        .clone_to("clone", &[])
        .with_env("OPENPROSE_TO", "bot");
    clone.commit_file("en/a.md", "two\n");
    clone.git(&["push", "-q"]);
    clone.prose("reconcile --sync").ok().ran(&[A]);
    (server, clone)
}

fn has(room: &Room, file: &str) -> bool {
    room.try_git(&["cat-file", "-e", file]).code == Some(0)
}

#[test]
fn a_branch_that_people_work_on_is_never_a_side_branch() {
    let server = manual().clone_to("server", &["--bare"]);
    let clone = server.clone_to("clone", &[]);
    clone.git(&["switch", "-qc", "develop"]);
    clone.commit_file("theirs", "1");
    clone
        .sh("git push -q origin develop && git switch -qc feature main")
        .ok();
    clone.commit_file("en/a.md", "two\n");
    clone.git(&["push", "-qu", "origin", "feature"]);
    let tips = || [&server, &clone].map(|room| room.git(&["rev-parse", "main", "develop"]));
    let before = tips();
    for flags in [
        "--sync --to main",
        "--sync --to develop",
        "--sync --to develop",
        "--to main",
        "--to develop",
    ] {
        clone
            .prose(&format!("reconcile {flags}"))
            .exits(2)
            .ran(&[])
            .says("people work on");
    }
    server.git(&["branch", "trunk", "main"]);
    server.git(&["symbolic-ref", "HEAD", "refs/heads/trunk"]);
    server
        .clone_to("runner", &["--depth=1", "-b", "feature"])
        .prose("reconcile --sync --to trunk")
        .exits(2)
        .ran(&[]);
    assert_eq!(tips(), before);
}

#[test]
fn a_branch_that_is_being_rebased_stays_where_it_is() {
    let room = proposing().with_env("GIT_SEQUENCE_EDITOR", "echo break >>");
    room.commit_file("en/b.md", "buzz\n");
    room.sh("git worktree add -q ../other -b other && git rebase -qi HEAD~")
        .ok();
    room.beside("other").prose("accept").exits(3).says("rebase");
    room.sh("git rebase --continue && git rebase -qi bot~ bot")
        .ok();
    room.prose("reconcile").exits(3).ran(&[]).says("rebase");
    room.sh("git rebase --continue").ok();
}

#[test]
fn a_rejected_rename_leaves_the_page_and_its_corrections_for_the_next_render() {
    let room = manual().with_env("OPENPROSE_TO", "bot");
    room.sh("git mv en/a.md en/c.md && git commit -qm Rename")
        .ok();
    room.pass(&["tr@en/c.md"]);
    room.prose("reject tr@en/c.md").ok();
    room.prose("accept").ok();
    assert!(room.exists("fr/a.md") && !room.exists("fr/c.md"));
    room.pass(&[]);
    room.prose("trigger tr@en/c.md").ok();
    room.prose("accept").ok();
    assert_eq!(
        (room.read("fr/c.md").as_str(), room.exists("fr/a.md")),
        ("ONE\n\n1\n\n2\n", false)
    );
    room.assert_sound();
}

#[test]
fn where_people_change_the_same_line_the_source_stands_and_that_is_said_at_once() {
    let room = proposing();
    room.git(&["switch", "-q", "bot"]);
    room.commit_file("fr/a.md", "TWO\n\nun\n\ndeux\n");
    room.git(&["switch", "-q", "main"]);
    room.commit_file("fr/a.md", "ONE\n\n1\n\nzwei\n");
    room.prose("status").says("the same lines of fr/a.md");
    room.prose("reconcile").says("the same lines of fr/a.md");
    room.git(&["merge-base", "--is-ancestor", "main", "bot"]);
    assert_eq!(room.git(&["show", "bot:fr/a.md"]), "TWO\n\nun\n\nzwei");
    assert_eq!(
        room.prose("review --json").json()["set_aside"][0],
        "fr/a.md"
    );
}

#[test]
fn a_dropped_commit_does_not_come_back_through_a_persons_merge() {
    let (server, clone) = pushed();
    clone.commit_file("oops", "1");
    clone.sh("git push -q && git switch -q bot && git merge -q --no-edit origin/main && git push -q origin bot").ok();
    clone
        .sh("git switch -q main && git reset -q --hard HEAD~ && git push -qf")
        .ok();
    server
        .clone_to("runner", &["--depth=1"])
        .prose("reconcile --sync --to bot")
        .ok()
        .ran(&[]);
    assert!(!has(&server, "bot:oops"));
    assert_eq!(first_line(&server, "bot:fr/a.md"), "TWO");
}

#[test]
fn a_commit_that_a_reviewer_forced_away_is_not_pushed_back() {
    for renders_again in [false, true] {
        let (server, clone) = pushed();
        let reviewer = server.clone_to("reviewer", &["-b", "bot"]);
        reviewer.commit_file("leak", "1");
        let leak = reviewer.head();
        reviewer.git(&["push", "-q"]);
        clone.git(&["fetch", "-q"]);
        clone.commit_file("en/b.md", "buzz\n");
        clone.pass(&[B]);
        reviewer
            .sh("git reset -q --hard HEAD~ && git push -qf")
            .ok();
        if renders_again {
            clone.git(&["fetch", "-q"]);
            clone.commit_file("en/b.md", "buzz\nagain\n");
            clone.pass(&[B]);
        }
        clone.git(&["push", "-q"]);
        clone.prose("reconcile --sync").ok().ran(&[]);
        assert!(!has(&server, "bot:leak") && !server.git(&["rev-list", "bot"]).contains(&leak));
        assert_eq!(first_line(&server, "bot:fr/b.md"), "BUZZ");
    }
}

#[test]
fn a_remote_that_cannot_have_the_branch_says_so_and_keeps_the_render() {
    let server = manual().clone_to("server", &["--bare"]);
    let person = server.clone_to("person", &[]);
    person.commit_file("en/a.md", "two\n");
    person.git(&["push", "-q", "origin", "main", "main:bot/x"]);
    for (name, renders) in [("first", &[A][..]), ("second", &[])] {
        let runner = server.clone_to(name, &["--depth=1"]);
        runner
            .prose("reconcile --sync --to bot")
            .exits(1)
            .ran(renders)
            .says("refs/heads/bot/x");
    }
}

#[test]
fn a_fresh_clone_of_one_branch_reads_what_waits() {
    let (server, _) = pushed();
    server
        .clone_to("reader", &["--depth=1"])
        .with_env("OPENPROSE_TO", "bot")
        .prose("status --check")
        .ok();
}

#[test]
fn review_counts_a_restored_render_once_and_names_a_page_whose_source_is_gone() {
    let room = proposing();
    room.git(&["reset", "-q", "--hard", "HEAD~"]);
    room.pass(&[]);
    room.commit_file("en/a.md", "two\n");
    room.pass(&[]);
    room.prose("review").says("; 10 tokens");
    room.commit_file("en/draft.md", "draft\n");
    room.pass(&["tr@en/draft.md"]);
    room.git(&["reset", "-q", "--hard", "HEAD~"]);
    room.prose("review").says("its source is gone");
    room.prose("reject tr@en/draft.md").ok();
    assert_eq!(waiting(&room), [A]);
}

#[test]
fn accept_names_a_node_that_read_a_rejected_render() {
    let room = proposing();
    room.node("index")
        .requires("`fr/*.md`")
        .runtime("publish", "ALL.md")
        .render("cat fr/*.md >ALL.md");
    room.commit();
    room.pass(&["index"]);
    room.prose(&format!("reject {A}")).ok();
    room.prose("accept")
        .ok()
        .says("the inputs of index have moved");
}

#[test]
fn an_event_that_the_source_dropped_comes_back_on_a_new_side_branch() {
    let room = Room::new();
    room.node("inbox").gateway().render("echo {}");
    room.commit();
    room.prose("trigger inbox --data 1 --queue").ok();
    room.git(&["reset", "-q", "--hard", "HEAD~"]);
    room.git(&["config", "prose.to", "bot"]);
    room.pass(&["inbox"]);
    room.assert_quiet();
}

#[test]
fn a_render_that_gave_way_is_not_bought_again_once_the_edit_is_undone() {
    for undo in ["git reset -q --hard HEAD~", "git revert --no-edit HEAD"] {
        let room = proposing();
        room.commit_file("fr/a.md", "Oops\n");
        room.prose("reconcile --max-tokens 0").ran(&[]);
        room.sh(undo).ok();
        room.pass(&[]);
        assert_eq!(first_line(&room, "bot:fr/a.md"), "TWO");
    }
}

#[test]
fn a_correction_follows_a_rename_that_waits() {
    let room = manual().with_env("OPENPROSE_TO", "bot");
    room.sh("git mv en/a.md en/c.md && git commit -qm Rename")
        .ok();
    room.pass(&["tr@en/c.md"]);
    room.commit_file("fr/a.md", "Un\n");
    room.prose("accept").ok();
    assert_eq!(
        (room.exists("fr/a.md"), room.read("fr/c.md")),
        (false, "Un\n".to_owned())
    );
    room.prose("status --check").ok();
}

#[test]
fn a_note_on_top_of_an_accepted_one_merges_with_a_later_change_of_the_source() {
    let room = proposing();
    let note = |text: &str| {
        room.sh(&format!("git switch -q bot && echo {text} >>fr/a.md && git commit -qam Note && git switch -q main"))
            .ok();
    };
    note("first");
    room.prose("accept").ok();
    note("second");
    room.replace("fr/a.md", "TWO", "Deux");
    room.commit();
    room.prose("accept").ok();
    assert_eq!(room.read("fr/a.md"), "Deux\n\n1\n\n2\nfirst\nsecond\n");
}

#[test]
fn a_branch_that_a_person_moved_onto_the_source_is_still_a_side_branch() {
    let (server, clone) = pushed();
    clone
        .sh("git merge -q --no-ff --no-edit bot && git push -q && git switch -q --detach")
        .ok();
    clone.commit_file("note", "1");
    clone.git(&["push", "-q", "origin", "HEAD:bot"]);
    server
        .clone_to("runner", &["--depth=1"])
        .prose("reconcile --sync --to bot")
        .ok()
        .ran(&[]);
    server
        .clone_to("reader", &[])
        .prose("review --to bot")
        .ok()
        .says("note (added)");
}
