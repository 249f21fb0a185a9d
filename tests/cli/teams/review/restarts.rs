//! The side branch starts anew when its source has taken all of it, or has dropped a commit. People's work survives both.

use super::{A, B, first_line, manual, proposing, waiting};
use crate::room::Room;

const LANDINGS: [&str; 4] = [
    "git prose accept",
    "git merge -q --squash bot && git commit -qm Squash",
    "git merge -q --no-ff --no-edit bot",
    "git merge -q --ff-only bot",
];
const CORRECT: &str = "echo note >>fr/a.md && echo theirs >notes && git add notes \
    && git commit -qam 'Add a note' --author 'Reviewer <r@example.invalid>'";
const CORRECTION: &str = "Reviewer r@example.invalid Add a note";

fn correct(room: &Room) {
    room.sh(&format!(
        "git switch -q bot && {CORRECT} && git switch -q main"
    ))
    .ok();
}

fn ahead(room: &Room) -> usize {
    room.git(&["rev-list", "main..bot"]).lines().count()
}

/// The reviewer's commit is on the branch once, as theirs, and holds their change and nothing else.
#[track_caller]
fn assert_corrected(room: &Room) {
    let log = [
        "log",
        "--format=%an %ae %s",
        "--numstat",
        "--author=Reviewer",
        "main..bot",
    ];
    assert_eq!(
        room.git(&log),
        format!("{CORRECTION}\n\n1\t0\tfr/a.md\n1\t0\tnotes")
    );
    assert_eq!(room.git(&["show", "bot:fr/a.md"]), "TWO\n\n1\n\n2\nnote");
}

/// A server on which the first page waits, and a person's clone of it.
fn team() -> (Room, Room) {
    let server = manual().clone_to("server", &["--bare"]);
    let person = server
        .clone_to("person", &[])
        .with_env("OPENPROSE_TO", "bot");
    person.commit_file("en/a.md", "two\n");
    person.git(&["push", "-q"]);
    run(&server, &[A]);
    person.git(&["fetch", "-q"]);
    (server, person)
}

#[track_caller]
fn run(server: &Room, renders: &[&str]) {
    let runner = server.clone_to("runner", &["--depth=1"]);
    runner.prose("reconcile --sync --to bot").ok().ran(renders);
    std::fs::remove_dir_all(&runner.dir).unwrap();
}

#[test]
fn a_reset_past_a_landing_puts_it_back_among_what_waits() {
    for land in LANDINGS {
        let room = proposing();
        correct(&room);
        let before = room.head();
        room.sh(land).ok();
        room.pass(&[]);
        room.commit_file("en/b.md", "buzz\n");
        room.pass(&[B]);
        room.sh(land).ok();
        room.pass(&[]);
        assert!(ahead(&room) <= 1, "{land}");
        room.git(&["reset", "-q", "--hard", &before]);
        room.pass(&[]);
        assert_eq!(waiting(&room), [A], "{land}");
        assert_corrected(&room);
        assert_eq!(first_line(&room, "bot:en/b.md"), "bee");
        room.assert_sound();
    }
}

#[test]
fn a_fresh_runner_restarts_the_branch_and_undoes_that_after_a_reset() {
    let (server, person) = team();
    correct(&person);
    let before = person.head();
    person
        .sh(&format!(
            "git push -q origin bot && {} && git push -q",
            LANDINGS[1]
        ))
        .ok();
    run(&server, &[]);
    assert_eq!(server.git(&["rev-parse", "bot~"]), server.head());
    let tip = server.git(&["rev-parse", "bot"]);
    person.commit_file("other", "1");
    person.git(&["push", "-q"]);
    run(&server, &[]);
    assert_eq!(server.git(&["rev-parse", "bot"]), tip);
    person
        .sh(&format!("git reset -q --hard {before} && git push -qf"))
        .ok();
    run(&server, &[]);
    assert_corrected(&server);
    assert!(!server.git(&["ls-tree", "bot"]).contains("other"));
}

#[test]
fn a_commit_that_is_pushed_during_a_restart_stays() {
    let (server, person) = team();
    person.git(&["branch", "bot", "origin/bot"]);
    person.sh(&format!("{} && git push -q", LANDINGS[1])).ok();
    correct(&person);
    let runner = server.clone_to("slow", &["--depth=1"]);
    // The reviewer pushes just after the runner has fetched, and moved its own branch.
    let push = format!(
        "env -u GIT_DIR -u GIT_WORK_TREE git -C {} push -q origin bot",
        person.dir.display()
    );
    let hook = format!(
        "#!/bin/sh\nif grep -q ' refs/heads/bot$' && [ $1 = committed ]; then {push}; fi\n"
    );
    runner.write(".git/hooks/reference-transaction", hook);
    runner.sh("chmod +x .git/hooks/reference-transaction").ok();
    runner.prose("reconcile --sync --to bot").ok().ran(&[]);
    assert_corrected(&server);
}

#[test]
fn peoples_commits_are_replayed_as_theirs_each_time_the_source_is_rewritten() {
    let (server, person) = team();
    correct(&person);
    person.git(&["push", "-q", "origin", "bot"]);
    for message in ["Reworded", "Again"] {
        person
            .sh(&format!(
                "git commit -q --amend -m {message} && git push -qf"
            ))
            .ok();
        run(&server, &[]);
        assert_corrected(&server);
    }
}

#[test]
fn a_replay_of_an_unpushed_commit_is_not_pushed() {
    let (server, person) = team();
    correct(&person);
    person
        .sh("git commit -q --amend -m Reworded && git push -qf")
        .ok();
    person.pass(&[]);
    person
        .prose("reconcile --sync")
        .ok()
        .ran(&[])
        .says("waits here");
    assert_corrected(&person);
    assert!(!server.git(&["ls-tree", "bot"]).contains("notes"));
}

#[test]
fn a_dropped_commit_goes_though_a_person_rebased_the_branch_onto_it() {
    let room = proposing();
    correct(&room);
    room.commit_file("secret", "x");
    room.sh("git rebase -q main bot && git switch -q main && git reset -q --hard HEAD~")
        .ok();
    room.pass(&[]);
    assert!(!room.git(&["log", "--stat", "bot"]).contains("secret"));
    assert_corrected(&room);
}

#[test]
fn an_adopt_survives_a_rebuilt_branch_and_a_sync() {
    let (server, person) = team();
    person.commit_file("en/b.md", "bee, with a typo fixed\n");
    person.prose(&format!("adopt {B}")).ok();
    person.git(&["commit", "-q", "--amend", "-m", "Reworded"]);
    person.pass(&[]);
    person.git(&["push", "-q"]);
    person.prose("reconcile --sync").ok().ran(&[]);
    run(&server, &[]);
    assert_eq!(first_line(&server, "bot:fr/b.md"), "BEE");
}

#[test]
fn a_server_that_takes_only_branches_keeps_the_last_tip_too() {
    let server = manual().clone_to("server", &["--bare"]);
    server.write(
        "hooks/update",
        "#!/bin/sh\ncase $1 in refs/heads/*) ;; *) exit 1;; esac\n",
    );
    server.sh("chmod +x hooks/update").ok();
    let person = server.clone_to("person", &[]);
    person.commit_file("en/a.md", "two\n");
    person.git(&["push", "-q"]);
    run(&server, &[A]);
    server.git(&["branch", "-D", "bot"]);
    person.commit_file("en/b.md", "buzz\n");
    person.git(&["push", "-q"]);
    run(&server, &[B]);
    assert_eq!(first_line(&server, "bot:fr/a.md"), "TWO");
}
