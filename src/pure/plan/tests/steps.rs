//! The order of the steps around `compare`, and the budget.

use super::*;
use crate::pure::ledger::{Flaw, Tokens};

fn facts(node: &Node) -> Facts<'_> {
    Facts {
        position: node.position(),
        producers: &[],
        not_text: Vec::new(),
        unvouched: None,
        lacks_history: false,
        uncommitted: None,
        reverted: &[],
        reverted_producers: &[],
        has_lapsed: false,
        is_woken: false,
    }
}

#[test]
fn a_producer_holds_its_subscriber_only_if_there_is_nothing_to_read() {
    let (node, born) = (
        Node::new(&[EDGE]),
        Standing {
            world_model: Some(Digest::of("")),
            ..Standing::default()
        },
    );
    let step = |turn, standing: &Standing, facets: &[_]| {
        decide(&Facts {
            producers: &[Upstream::new(&"up".into(), turn, standing, facets)],
            ..facts(&node)
        })
    };
    assert!(matches!(
        step(Turn::Held, &born, &[]),
        Step::Hold(Hold::ProducerHeld(_))
    ));
    assert!(matches!(
        step(Turn::Failed, &Standing::default(), &[]),
        Step::Hold(Hold::ProducerUnborn(_))
    ));
    assert!(matches!(
        step(Turn::Failed, &born, &["new".into()]),
        Step::Hold(Hold::ProducerLacks(..))
    ));
    assert!(matches!(
        step(Turn::Failed, &born, &["@files".into()]),
        Step::Follow(Verdict::Due(_))
    ));
}

#[test]
fn nothing_is_written_to_a_node_that_is_held_or_whose_files_are_in_doubt() {
    let mut node = Node::rendered(&[FILE]);
    let all = |node| Facts {
        has_lapsed: true,
        is_woken: true,
        ..facts(node)
    };
    let unvouched = decide(&Facts {
        unvouched: Some("up".into()),
        lacks_history: true,
        ..all(&node)
    });
    assert!(matches!(unvouched, Step::Hold(Hold::Unvouched(_))) && !unvouched.writes());
    assert!(matches!(
        decide(&Facts {
            lacks_history: true,
            ..all(&node)
        }),
        Step::Defer(Deferral::Shallow)
    ));
    assert!(matches!(
        decide(&Facts {
            uncommitted: Some("state".into()),
            ..all(&node)
        }),
        Step::Hold(Hold::Uncommitted(_))
    ));
    assert!(matches!(decide(&all(&node)), Step::Lapse));
    assert!(matches!(
        decide(&Facts {
            is_woken: true,
            ..facts(&node)
        }),
        Step::Skip(Verdict::Current)
    ));
    assert!(!decide(&facts(&node)).writes());
    node.standing.flaw = Some(Flaw::Forked);
    assert!(matches!(
        decide(&Facts {
            has_lapsed: true,
            ..facts(&node)
        }),
        Step::Mend
    ));
}

#[test]
fn a_revert_is_a_verdict_only_on_the_inputs_that_its_render_had() {
    let mut node = Node::rendered(&[FILE]);
    node.set("files:a.txt", "two");
    let Verdict::Due(due) = node.decide() else {
        panic!("not due")
    };
    let mut bad = node.standing.next(
        &node.intent.name,
        None,
        node.now,
        due.key,
        Wake::by(due.source, "a.txt"),
    );
    let mut verdict = bad.clone();
    bad.status = Status::Rendered;
    let reverted = [bad];
    assert!(matches!(
        decide(&Facts {
            reverted: &reverted,
            ..facts(&node)
        }),
        Step::Reject(_)
    ));
    node.standing.pending.push("kick".into());
    assert!(matches!(
        decide(&Facts {
            reverted: &reverted,
            ..facts(&node)
        }),
        Step::Account
    ));
    node.standing.pending.clear();
    verdict.rejects.push(reverted[0].id);
    node.standing.advance(&verdict);
    assert_eq!(node.says(), "Rejected");
    node.set("files:a.txt", "three");
    assert_eq!(node.says(), "external files:a.txt");
}

#[test]
fn a_kept_result_needs_no_agent_but_waits_for_its_producers_and_its_files() {
    let kept = |obstacle| Means {
        kept: Some(obstacle),
        lacks: vec!["an agent".to_owned()],
        ..Means::default()
    };
    assert!(matches!(obtain(kept(None)), Way::Restore));
    assert!(matches!(
        obtain(Means {
            kept: None,
            ..kept(None)
        }),
        Way::Defer(Deferral::Lacks(_))
    ));
    assert!(matches!(
        obtain(Means {
            behind: Some("up".into()),
            ..kept(None)
        }),
        Way::Defer(Deferral::Producer(_))
    ));
    assert!(matches!(
        obtain(kept(Some(Obstacle::Uncommitted("a".into())))),
        Way::Defer(Deferral::Kept(_))
    ));
    assert!(matches!(
        obtain(kept(Some(Obstacle::Overtaken))),
        Way::Abandon
    ));
    assert!(matches!(obtain(Means::default()), Way::Render));
}

#[test]
fn the_tightest_budget_defers_paid_renders_alone() {
    let budget = Budget::new(
        Caps {
            renders: Some(3),
            per_day: Cap {
                tokens: Some(1000),
                usd: None,
            },
        },
        Caps::default(),
        Default::default(),
    );
    let fresh = |fresh| {
        budget.amount(
            None,
            Tokens {
                fresh,
                ..Tokens::default()
            },
        )
    };
    budget.limit(Cap {
        tokens: Some(500),
        usd: None,
    });
    budget.count_day(|| Ok::<_, ()>(fresh(700))).unwrap();
    budget.draw(fresh(200), None);
    assert_eq!(
        (
            budget.shortage(Want::default()),
            budget.room(None, fresh(0))
        ),
        (None, 100)
    );
    budget.start(&"job".into(), Forecast::Known(fresh(100)));
    assert!(budget.is_in_doubt());
    budget.finish(&"job".into(), None);
    budget.draw(fresh(100), None);
    assert!(
        budget
            .shortage(Want::default())
            .unwrap()
            .to_string()
            .contains("1000 tokens a day is spent")
    );
    assert!(matches!(
        admit(&Moment {
            budget: Some(&budget),
            ..Moment::default()
        }),
        Err(Deferral::Budget(_))
    ));
    assert!(admit(&Moment::default()).is_ok());
    assert!(matches!(
        admit(&Moment {
            blocked: Some(&Blocked::Detached),
            ..Moment::default()
        }),
        Err(Deferral::Blocked(_))
    ));
}
