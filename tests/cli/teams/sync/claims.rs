//! `--sync --claim`: runners share the work, and no two pay for one render.

use rustix::process::Signal;
use serde_json::json;

use super::{DEPTHS, server};
use crate::git::crashes::PAY;
use crate::room::Room;

const CLAIM: &str = "reconcile --sync --claim -j 1";

fn claims(server: &Room) -> usize {
    server
        .git(&["for-each-ref", "refs/prose/claim"])
        .lines()
        .count()
}

#[test]
fn four_runners_render_chains_of_nodes_once_between_them() {
    let room = Room::new();
    let mut nodes = vec!["last".to_owned()];
    let mut last = room.node("last");
    for chain in 0..4 {
        let (head, tail) = (format!("head-{chain}"), format!("tail-{chain}"));
        room.node(&head).render(&format!("{PAY}; echo {{}}"));
        room.node(&tail)
            .requires(&format!("`{head}`: all of it"))
            .render(&format!("{PAY}; input {head}"));
        last = last.requires(&format!("`{tail}`: all of it"));
        nodes.extend([head, tail]);
    }
    last.render(&format!("{PAY}; echo {{}}"));
    room.commit();
    let server = room.clone_to("server", &["--bare"]);
    let runners: Vec<_> = (0..4)
        .map(|n| server.clone_to(&format!("runner-{n}"), DEPTHS[n % 2]))
        .collect();
    for running in runners
        .iter()
        .map(|runner| runner.start(CLAIM))
        .collect::<Vec<_>>()
    {
        let output = running.wait();
        assert!(matches!(output.code, Some(0 | 3)), "{output}");
    }
    let mut renders = server.renders();
    renders.sort();
    nodes.sort();
    assert_eq!((renders, claims(&server)), (nodes, 0));
    server.assert_quiet();
    server.assert_sound();
}

#[test]
fn a_claimed_render_and_its_subscribers_are_left_to_the_claimant() {
    let server = server();
    let (one, two) = (
        server.clone_to("one", DEPTHS[1]),
        server.clone_to("two", DEPTHS[1]),
    );
    let first = one.start_stalled(CLAIM, "paid");
    two.prose(CLAIM)
        .exits(3)
        .ran(&[])
        .says("another runner has claimed it");
    one.release();
    first.wait().ok().ran(&["paid", "free"]);
    two.prose(CLAIM).ok().ran(&[]);
    assert_eq!((two.truth("free"), claims(&server)), (json!({"n": 2}), 0));
}

#[test]
fn the_claim_of_a_killed_runner_expires() {
    let server = server();
    let (one, two) = (
        server.clone_to("one", DEPTHS[1]),
        server.clone_to("two", DEPTHS[1]),
    );
    one.start_stalled(CLAIM, "paid").signal(Signal::KILL);
    one.release();
    server.advance("6m");
    two.prose(CLAIM).exits(3).ran(&[]);
    server.advance("5m");
    two.prose(CLAIM).ok().ran(&["paid", "free"]);
    assert_eq!(claims(&server), 0);
}

/// The pass exits 1 though nothing failed in it, so its one row must say why.
#[test]
fn a_failed_node_whose_retry_another_runner_has_claimed_is_said_to_stand_failed() {
    let room = Room::new();
    room.node("flaky").render("stall; exit 1");
    room.commit();
    room.prose("reconcile").exits(1).ran(&["flaky"]);
    let server = room.clone_to("server", &["--bare"]);
    let (one, two) = (server.clone_to("one", &[]), server.clone_to("two", &[]));
    server.advance("1m");
    one.start_stalled(CLAIM, "flaky").signal(Signal::KILL);
    one.release();
    let output = two
        .prose(&format!("{CLAIM} --json"))
        .exits(1)
        .ran(&[])
        .outcome("flaky", "deferred");
    let output = output
        .says("another runner has claimed it")
        .says("stands failed");
    assert_eq!(output.row("flaky")["stands_failed"], true);
}

#[test]
fn a_killed_runner_takes_its_own_claim_up_again_and_an_interrupted_one_lets_go() {
    for (signal, left) in [(Signal::KILL, 1), (Signal::TERM, 0)] {
        let server = server();
        let runner = server.clone_to("runner", DEPTHS[1]);
        runner.start_stalled(CLAIM, "paid").signal(signal);
        runner.release();
        assert_eq!(claims(&server), left);
        runner.prose(CLAIM).ok().ran(&["paid", "free"]);
        assert_eq!(claims(&server), 0);
    }
}

#[test]
fn a_runner_that_outlasts_its_claim_still_records_what_it_spent() {
    let server = server();
    let (one, two) = (
        server.clone_to("one", DEPTHS[1]),
        server.clone_to("two", DEPTHS[1]),
    );
    let first = one.start_stalled(CLAIM, "paid");
    server.advance("1h");
    let second = two.start_stalled(CLAIM, "paid");
    one.release();
    for output in [first.wait(), second.wait()] {
        assert!(matches!(output.code, Some(0 | 3)), "{output}");
    }
    assert_eq!(
        (&server.statuses("paid")[..], claims(&server)),
        ("rendered rendered rendered skipped", 0)
    );
    server.assert_quiet();
    server.assert_sound();
}

#[test]
fn a_failure_is_published_so_that_other_runners_back_off() {
    let server = server();
    super::push_file(&server, "data.json", "no JSON");
    server
        .clone_to("one", DEPTHS[1])
        .prose(CLAIM)
        .exits(1)
        .ran(&["paid"]);
    server
        .clone_to("two", DEPTHS[1])
        .prose(CLAIM)
        .exits(1)
        .ran(&[]);
    server
        .beside("two")
        .prose(&format!("{CLAIM} --retry"))
        .exits(1)
        .ran(&["paid"]);
    assert_eq!(
        (&server.statuses("paid")[..], claims(&server)),
        ("rendered failed failed", 0)
    );
}

#[test]
fn a_plain_sync_claims_what_may_cost_money() {
    let server = server();
    let one = server.clone_to("one", DEPTHS[1]);
    let first = one.start_stalled("reconcile --sync", "paid");
    server
        .clone_to("two", DEPTHS[1])
        .prose("reconcile --sync")
        .exits(3)
        .ran(&[])
        .says("another runner has claimed it");
    one.release();
    first.wait().ok().ran(&["paid", "free"]);
    assert_eq!(claims(&server), 0);
}

#[test]
fn a_server_that_refuses_claims_stops_only_a_pass_that_requires_them() {
    let server = server();
    super::set_hook(
        &server,
        "update",
        "case $1 in refs/prose/claim/*) exit 1;; esac",
    );
    let runner = server.clone_to("runner", DEPTHS[1]);
    runner
        .prose(CLAIM)
        .exits(1)
        .ran(&[])
        .says("refuses refs under");
    runner.prose("reconcile --sync").ok().ran(&["paid", "free"]);
}

#[test]
fn a_push_claims_as_many_renders_as_run_at_once_and_then_more_if_they_are_quick() {
    for flags in ["--sync", "--sync --claim"] {
        let room = Room::new();
        (0..12).for_each(|n| room.node(&format!("job-{n}")).render("echo {}"));
        room.commit();
        let server = room.clone_to("server", &["--bare"]);
        super::set_hook(
            &server,
            "pre-receive",
            r#"grep -c '^0* .* refs/prose/claim/' >>"$HOME/claimed"; true"#,
        );
        let output = server
            .clone_to("runner", &[])
            .prose(&format!("reconcile {flags} -j 4"))
            .ok();
        assert_eq!(output.renders.len(), 12);
        let claimed = server.read_home("claimed");
        assert_eq!(
            claimed
                .lines()
                .filter(|count| *count != "0")
                .collect::<Vec<_>>(),
            ["4", "8"]
        );
    }
}

#[test]
fn a_runner_claims_no_more_than_its_share_beside_another() {
    let room = Room::new();
    (0..9).for_each(|n| {
        room.node(&format!("job-{n}"))
            .render(if n == 0 { "stall; echo {}" } else { "echo {}" })
    });
    room.commit();
    let server = room.clone_to("server", &["--bare"]);
    let one = server.clone_to("one", &[]);
    let first = one.start_stalled(CLAIM, "job-0");
    let count = r#"grep -c '^0* .* refs/prose/claim/' >>"$HOME/claimed"; true"#;
    super::set_hook(&server, "pre-receive", count);
    let second = server.clone_to("two", &[]).prose(CLAIM).exits(3);
    assert_eq!(second.renders.len(), 8);
    let claimed = server.read_home("claimed");
    let most = claimed
        .lines()
        .map(|count| count.parse::<usize>().unwrap())
        .max();
    assert_eq!(most, Some(4));
    one.release();
    first.wait();
}
