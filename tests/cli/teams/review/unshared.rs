//! `--sync` pushes nothing that came from a commit of a person's which the remote lacks.

use super::{A, B, first_line, manual, waiting};
use crate::room::Room;

/// A server, and a clone of it that works on the side branch `bot`.
fn cloned() -> (Room, Room) {
    let server = manual().clone_to("server", &["--bare"]);
    let clone = server
        .clone_to("clone", &[])
        .with_env("OPENPROSE_TO", "bot");
    (server, clone)
}

/// Looks at every object that the server was ever sent, whether or not a ref still holds it.
fn was_sent(server: &Room, text: &str) -> bool {
    server
        .sh(&format!(
            "git cat-file --batch-all-objects --batch | grep -qai {text}"
        ))
        .code
        == Some(0)
}

fn push_from_another_clone(server: &Room, path: &str, text: &str) {
    let other = server.clone_to("other", &[]);
    other.commit_file(path, text);
    other.git(&["push", "-q"]);
}

#[test]
fn work_from_an_unpushed_commit_waits_while_other_work_goes_out() {
    let (server, clone) = cloned();
    clone.write("en/acme.md", "acme\n");
    clone.commit_file("en/a.md", "acme\n");
    clone.pass(&[A, "tr@en/acme.md"]);
    push_from_another_clone(&server, "en/b.md", "buzz\n");
    clone
        .prose("reconcile --sync")
        .ok()
        .ran(&[B])
        .says("waits here until you push");
    assert!(!was_sent(&server, "acme"));
    assert_eq!(first_line(&server, "bot:fr/b.md"), "BUZZ");
    assert_eq!(first_line(&clone, "bot:fr/a.md"), "ACME");

    clone
        .sh("git pull -q --rebase && git prose reject tr@en/acme.md && git push -q")
        .ok();
    assert!(
        !clone
            .prose("reconcile --sync")
            .ok()
            .ran(&[])
            .stderr
            .contains("waits here")
    );
    assert_eq!(first_line(&server, "bot:fr/a.md"), "ACME");
    assert_eq!(
        waiting(
            &server
                .clone_to("reader", &[])
                .with_env("OPENPROSE_TO", "bot")
        ),
        [A, B]
    );
}

#[test]
fn text_that_was_amended_or_reset_away_never_leaves() {
    let amend = "echo two >en/a.md && git commit -qa --amend --no-edit";
    let reset = "git reset -q --hard HEAD~ && echo two >en/a.md && git commit -qam Two";
    for (rewrite, has_local_pass) in [(amend, true), (amend, false), (reset, true)] {
        let (server, clone) = cloned();
        clone.commit_file("en/a.md", "acme\n");
        clone.pass(&[A]);
        clone.sh(rewrite).ok();
        if has_local_pass {
            clone.pass(&[A]);
        }
        clone.git(&["push", "-q"]);
        clone
            .prose("reconcile --sync")
            .ok()
            .ran(if has_local_pass { &[] } else { &[A] });
        assert_eq!(first_line(&server, "bot:fr/a.md"), "TWO");
        clone.pass(&[]);
        assert!(
            !clone
                .prose("reconcile --sync")
                .ok()
                .ran(&[])
                .stderr
                .contains("waits here")
        );
        assert!(!was_sent(&server, "acme"), "{rewrite}");
    }
}

#[test]
fn a_persons_commit_on_the_local_side_branch_is_theirs_to_push() {
    let commit = "git switch -q bot && echo acme >notes && git add notes && git commit -qm Notes && git switch -q main";
    let amend = commit.replace("-qm Notes", "-q --amend --no-edit");
    for put in [commit, &amend] {
        let (server, clone) = cloned();
        clone.commit_file("en/a.md", "two\n");
        clone.git(&["push", "-q"]);
        clone.pass(&[A]);
        clone.sh(put).ok();
        clone
            .prose("reconcile --sync")
            .ok()
            .ran(&[])
            .says("waits here");
        assert!(!was_sent(&server, "acme"), "{put}");
        assert_eq!(first_line(&server, "bot:fr/a.md"), "TWO");
        assert_eq!(first_line(&clone, "bot:notes"), "acme");
    }
}

#[test]
fn a_refused_push_shares_no_kept_render_of_a_dropped_commit() {
    let server = manual().clone_to("server", &["--bare"]);
    let clone = server.clone_to("clone", &[]);
    clone.commit_file("en/a.md", "acme\n");
    clone.pass(&[A]);
    clone.git(&["reset", "-q", "--hard", "origin/main"]);
    push_from_another_clone(&server, "en/b.md", "buzz\n");
    server.write("hooks/update", "#!/bin/sh\n[ $1 != refs/heads/main ]\n");
    server.sh("chmod +x hooks/update").ok();
    clone
        .prose("reconcile --sync")
        .exits(1)
        .ran(&[B])
        .says("kept there");
    assert!(!was_sent(&server, "acme"));
}

#[test]
fn a_render_that_was_rebased_away_from_its_unpushed_commit_is_not_pushed() {
    let server = manual().clone_to("server", &["--bare"]);
    let clone = server.clone_to("clone", &[]);
    clone.commit_file("en/a.md", "acme\n");
    clone.pass(&[A]);
    clone.git(&["rebase", "-q", "--onto", "origin/main", "HEAD~"]);
    clone
        .prose("reconcile --sync")
        .exits(3)
        .ran(&[])
        .says("was made from a commit of yours");
    clone.git(&["reset", "-q", "--keep", "origin/main"]);
    clone.prose("reconcile --sync").ok().ran(&[]);
    assert!(!was_sent(&server, "acme"));
}

#[test]
fn a_dropped_commit_that_the_side_branch_was_rebased_onto_never_leaves() {
    let (server, clone) = cloned();
    clone.commit_file("en/a.md", "two\n");
    clone.git(&["push", "-q"]);
    clone.pass(&[A]);
    clone.commit_file("notes", "acme");
    clone
        .sh("git rebase -q main bot && git switch -q main && git reset -q --hard HEAD~")
        .ok();
    clone.prose("reconcile --sync").ok().ran(&[]);
    assert!(!was_sent(&server, "acme"));
    assert_eq!(first_line(&server, "bot:fr/a.md"), "TWO");
}
