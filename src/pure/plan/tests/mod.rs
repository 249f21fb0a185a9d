//! `compare`, over standings built from receipts as a pass builds them.

mod steps;

use std::collections::BTreeMap;

use super::*;
use crate::pure::compile::{Project, draft, link};
use crate::pure::id::{Digest, Slot, Token};
use crate::pure::ledger::{Status, Wake};

const HOUR: i64 = 60 * Instant::MINUTE;
const FILE: &str = "### Requires\n- `a.txt`: a file\n";
const EDGE: &str = "### Requires\n- `up`: its truth\n";
const EVENTS: &str = "### Continuity\n- external-driven\n";
const HOURLY: &str = "### Continuity\n- self-driven: hourly\n";

struct Node {
    intent: Intent,
    standing: Standing,
    inputs: BTreeMap<Slot, Option<Token>>,
    producers_waiting: bool,
    now: Instant,
    retry: bool,
}

impl Node {
    /// A node with these sections that has never rendered. There is another, `up`, for it to read.
    fn new(sections: &[&str]) -> Self {
        let contract = |name: &str, body: &str| {
            let text = format!("---\nkind: responsibility\n---\n### Maintains\nA truth.\n{body}");
            draft(&format!("src/{name}.prose.md"), text.as_bytes())
        };
        let project = Project {
            lock: &Default::default(),
            script: &|_| None,
            matches: &|_, _| false,
            local_zone: &|_| "UTC".into(),
            promoted: &|_| None,
            lowering: &|_| None,
        };
        let nodes = link(
            &[&contract("it", &sections.concat()), &contract("up", "")],
            &project,
        )
        .nodes;
        let intent = nodes
            .into_iter()
            .find(|node| node.name.as_str() == "it")
            .unwrap();
        let slots = intent
            .edges
            .iter()
            .map(|edge| edge.slot())
            .chain(intent.files.iter().map(|file| file.slot()));
        Self {
            inputs: slots.map(|slot| (slot, Some("one".into()))).collect(),
            producers_waiting: intent.edges.is_empty(),
            standing: Standing::default(),
            now: "2026-03-02T09:00:00Z".parse().unwrap(),
            retry: false,
            intent,
        }
    }

    fn rendered(sections: &[&str]) -> Self {
        let mut node = Self::new(sections);
        node.attempt(Status::Rendered, 0);
        node
    }

    fn decide(&self) -> Verdict {
        compare(&self.position())
    }

    fn position(&self) -> Position<'_> {
        let Self {
            intent,
            standing,
            inputs,
            ..
        } = self;
        let (producers_waiting, now, retry) = (self.producers_waiting, self.now, self.retry);
        Position {
            intent,
            standing,
            inputs,
            producers_waiting,
            now,
            retry,
        }
    }

    /// The verdict in a few words.
    fn says(&self) -> String {
        match self.decide() {
            Verdict::Due(due) => due
                .moved
                .iter()
                .fold(due.source.as_str().to_owned(), |all, slot| {
                    format!("{all} {slot}")
                }),
            Verdict::BackOff(Some(at)) => {
                format!("wait {}m", (at.unix() - self.now.unix()) / Instant::MINUTE)
            }
            Verdict::BackOff(None) => "wait for an input".to_owned(),
            other => format!("{other:?}"),
        }
    }

    #[track_caller]
    fn attempt(&mut self, status: Status, tokens: u64) {
        let Verdict::Due(due) = self.decide() else {
            panic!("not due: {}", self.says())
        };
        let wake = Wake {
            source: due.source,
            refs: Vec::new(),
        };
        let mut receipt = self
            .standing
            .next(&self.intent.name, None, self.now, due.key, wake);
        (receipt.status, receipt.cost.tokens.fresh) = (status, tokens);
        if status == Status::Rendered {
            receipt.consumed.clone_from(&self.standing.pending);
        }
        self.standing.advance(&receipt);
    }

    fn set(&mut self, slot: &str, token: &str) {
        self.inputs.insert(slot.into(), Some(token.into()));
    }

    fn wait(&mut self, seconds: i64) {
        self.now = self.now.plus(seconds);
    }
}

#[test]
fn a_new_node_waits_only_if_it_has_nothing_to_read() {
    for (sections, verdict) in [
        (&[][..], "input"),
        (&[EVENTS], "Waiting"),
        (&[EDGE], "Waiting"),
        (&[EDGE, HOURLY], "input up#@atomic"),
        (&[EVENTS, FILE], "external files:a.txt"),
        (&[EVENTS, "### Schedule\n- `0 9 * * *`\n"], "input"),
    ] {
        assert_eq!(
            Node {
                producers_waiting: true,
                ..Node::new(sections)
            }
            .says(),
            verdict,
            "{sections:?}"
        );
    }
    assert_eq!(Node::new(&[EDGE]).says(), "input up#@atomic");
}

#[test]
fn external_outranks_input_outranks_self() {
    let mut node = Node::rendered(&[EDGE, "- `a.txt`: a file\n", HOURLY]);
    assert_eq!(node.says(), "Current");
    node.wait(HOUR);
    assert_eq!(node.says(), "self @clock");
    node.set("up#@atomic", "two");
    assert_eq!(node.says(), "input @clock up#@atomic");
    node.set("files:a.txt", "two");
    assert_eq!(node.says(), "external @clock files:a.txt up#@atomic");
}

#[test]
fn a_changed_contract_is_an_input_wake() {
    let mut node = Node::rendered(&[FILE]);
    node.intent.contract_fingerprint = Digest::of("edited");
    assert_eq!(node.says(), "input");
}

#[test]
fn the_event_and_clock_slots_are_carried_forward() {
    let mut node = Node::rendered(&[FILE, HOURLY]);
    node.wait(HOUR);
    node.standing.pending.push("event".into());
    assert_eq!(node.says(), "external @clock @events");
    node.attempt(Status::Rendered, 0);
    assert_eq!(node.says(), "Current");
    node.set("files:a.txt", "two");
    assert_eq!(node.says(), "external files:a.txt");
}

#[test]
fn each_valid_until_after_the_last_render_is_due_once() {
    let mut node = Node::rendered(&[]);
    node.standing.expiries = [-HOUR, HOUR, 2 * HOUR]
        .map(|offset| node.now.plus(offset))
        .into();
    for _ in 0..2 {
        node.wait(HOUR - 1);
        assert_eq!(node.says(), "Current");
        node.wait(1);
        node.attempt(Status::Rendered, 0);
    }
    node.wait(Instant::DAY);
    assert_eq!(node.says(), "Current");
}

#[test]
fn free_failures_back_off_by_fours_up_to_a_day() {
    let mut node = Node::new(&[FILE]);
    for minutes in [1, 4, 16, 64, 256, 1024].into_iter().chain([1440; 40]) {
        node.attempt(Status::Failed, 0);
        assert_eq!(node.says(), format!("wait {minutes}m"));
        node.wait(minutes * Instant::MINUTE);
    }
    node.set("files:a.txt", "two");
    node.attempt(Status::Failed, 0);
    assert_eq!(node.says(), "wait 1m");
}

/// Fails this many times, all at once.
fn failed(sections: &[&str], times: usize, tokens: u64) -> Node {
    let mut node = Node {
        retry: true,
        ..Node::new(sections)
    };
    (0..times).for_each(|_| node.attempt(Status::Failed, tokens));
    Node {
        retry: false,
        ..node
    }
}

#[test]
fn a_due_instant_retries_a_free_failure_and_not_a_paid_one() {
    let often = "### Continuity\n- self-driven: every 2 minutes\n";
    assert_eq!(failed(&[often], 2, 0).says(), "wait 2m");
    assert_eq!(failed(&[often], 2, 10).says(), "wait 4m");
}

#[test]
fn three_paid_failures_wait_for_an_input_or_a_due_instant_a_day_later() {
    assert_eq!(failed(&[HOURLY], 3, 10).says(), "wait 1440m");
    let mut node = failed(&[FILE], 3, 10);
    assert_eq!(node.says(), "wait for an input");
    node.set("files:a.txt", "two");
    assert_eq!(node.says(), "external files:a.txt");
}

#[test]
fn a_key_can_come_back_after_a_failure() {
    let mut node = Node::rendered(&[FILE]);
    node.set("files:a.txt", "two");
    node.attempt(Status::Failed, 0);
    node.set("files:a.txt", "one");
    assert_eq!(node.says(), "CameBack");
}

#[test]
fn an_attempt_from_the_future_holds_nothing_up() {
    let (mut timed, mut plain, mut failing) = (
        Node::rendered(&[HOURLY]),
        Node::rendered(&[FILE]),
        failed(&[FILE], 1, 0),
    );
    timed.wait(-5 * Instant::MINUTE);
    assert_eq!(timed.says(), "Current");
    [&mut timed, &mut plain, &mut failing]
        .into_iter()
        .for_each(|node| node.wait(-HOUR));
    assert_eq!(
        [timed.says(), plain.says(), failing.says()],
        ["self @clock", "Current", "external files:a.txt"]
    );
}
