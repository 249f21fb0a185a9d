//! Limits on spending, and the estimate of it.

use crate::room::Room;

const SPENDS_100: &str = r#"echo "{\"v\": \"$(cat in.txt)\"}" > "$PROSE_OUT/truth.json"
echo '{"tokens": {"fresh": 100, "reused": 900}}' > "$PROSE_REPORT""#;

/// Four paid nodes and a free one, all reading one file.
fn paid() -> Room {
    let room = Room::new();
    ["a", "b", "c", "d"]
        .iter()
        .for_each(|name| room.node(name).requires("`in.txt`").by_agent());
    room.node("free").requires("`in.txt`").render("echo {}");
    room.agent(SPENDS_100);
    room.commit_file("in.txt", "1");
    room
}

#[test]
fn a_pass_stops_paying_at_its_limit_however_many_jobs_run() {
    let room = paid();
    let output = room
        .prose("reconcile --max-tokens 150 -j 8 --json")
        .exits(3)
        .ran(&["a", "b", "free"]);
    assert_eq!(output.json()["tokens"]["fresh"], 200);
    output.outcome("c", "deferred").says("--max-tokens");
    assert!(room.chain("c").is_empty());
    room.pass(&["c", "d"]);
    room.commit_file("in.txt", "2");
    room.prose("reconcile --max-tokens 250 -j 8")
        .exits(3)
        .ran(&["a", "b", "c", "free"]);
    room.prose("reconcile --max-tokens 0").exits(3).ran(&[]);
    room.prose("reconcile --max-tokens lots")
        .exits(2)
        .says("whole number");
}

#[test]
fn a_cap_stops_a_familys_first_renders_once_one_has_reported_a_cost() {
    let room = Room::new();
    room.node("page")
        .requires("each `en/*.md`")
        .render(r#"echo '{"tokens": {"fresh": 100}}' > "$PROSE_REPORT"; echo {}"#);
    for page in 1..=6 {
        room.write(&format!("en/{page}.md"), "Tea.");
    }
    room.commit();
    let report = room
        .prose("reconcile --max-tokens 250 -j 1 --json")
        .exits(3);
    assert_eq!(report.json()["tokens"]["fresh"], 300);
}

#[test]
fn the_daily_budget_is_shared_by_clones_through_the_ledgers() {
    let room = paid();
    room.set_env("OPENPROSE_MAX_TOKENS_PER_DAY", "300");
    room.prose("reconcile")
        .exits(3)
        .ran(&["a", "b", "c", "free"])
        .says("prose.maxTokensPerDay");
    let clone = room.clone_to("clone", &["--depth=1"]);
    clone.set_env("OPENPROSE_MAX_TOKENS_PER_DAY", "300");
    clone.agent(SPENDS_100);
    clone.advance("23h");
    clone.prose("reconcile").exits(3).ran(&[]);
    clone.advance("1h");
    clone.pass(&["d"]);
}

#[test]
fn paid_renders_are_counted_even_when_their_cost_is_unknown() {
    let room = paid();
    room.agent(r#"echo {} > "$PROSE_OUT/truth.json""#);
    room.git(&["config", "prose.maxRenders", "3"]);
    room.prose("reconcile -j 8")
        .exits(3)
        .ran(&["a", "b", "c", "free"])
        .says("prose.maxRenders");
    room.pass(&["d"]);
}

#[test]
fn fifty_paid_renders_are_the_default() {
    let room = Room::new();
    (0..51).for_each(|node| room.node(&format!("n{node:02}")).by_agent());
    room.agent(r#"echo {} > "$PROSE_OUT/truth.json""#);
    room.commit();
    assert_eq!(room.prose("reconcile").exits(3).renders.len(), 50);
}

#[test]
fn a_restore_costs_nothing_and_so_needs_no_budget() {
    let room = paid();
    let before = room.head();
    room.pass(&["a", "b", "c", "d", "free"]);
    room.git(&["reset", "-q", "--hard", &before]);
    room.prose("reconcile --max-tokens 0 --json")
        .ok()
        .ran(&["free"])
        .outcome("a", "restored");
}

#[test]
fn a_dry_run_estimates_from_the_last_receipts() {
    let room = paid();
    room.node("below")
        .requires("the whole truth of `a`")
        .requires("`other.txt`")
        .by_agent();
    room.commit();
    assert_eq!(
        room.prose("reconcile --dry-run --json").ok().json()["estimate"]["unknown"],
        5
    );
    room.pass(&["a", "b", "c", "d", "below", "free"]);
    room.commit_file("in.txt", "2");
    let estimate = &room
        .prose("reconcile --dry-run --json")
        .ok()
        .ran(&[])
        .outcome("below", "maybe")
        .json()["estimate"];
    assert_eq!(
        [
            &estimate["due"]["fresh"],
            &estimate["at_most"]["fresh"],
            &estimate["unknown"]
        ],
        [400, 500, 0]
    );
    room.prose("reconcile --dry-run")
        .says("about 400 fresh tokens, or 500");
}

#[test]
fn a_dry_run_defers_what_the_pass_would() {
    let room = paid();
    room.pass(&["a", "b", "c", "d", "free"]);
    room.commit_file("in.txt", "2");
    for (limit, rendered) in [("400", &["free"][..]), ("550", &["a", "b"])] {
        room.set_env("OPENPROSE_MAX_TOKENS_PER_DAY", limit);
        let foretold = room
            .prose("reconcile --dry-run --json")
            .ok()
            .outcome("c", "deferred");
        rendered
            .iter()
            .for_each(|node| assert_eq!(foretold.row(node)["outcome"], "due"));
        let done = room.prose("reconcile --json").exits(3).ran(rendered);
        assert_eq!(done.row("d")["reason"], foretold.row("d")["reason"]);
    }
}

const SPENDS_A_MILLION: &str = r#"echo {} > "$PROSE_OUT/truth.json"
echo '{"tokens": {"fresh": 1000000}}' > "$PROSE_REPORT""#;

#[test]
fn a_day_has_two_million_tokens_unless_a_cap_is_set_or_given_to_the_pass() {
    let room = paid();
    room.agent(SPENDS_A_MILLION);
    let stopped = room
        .prose("reconcile -j 1")
        .exits(3)
        .ran(&["a", "b", "free"]);
    stopped
        .says("default budget of 2000000 tokens a day")
        .says("git prose reconcile --max-tokens");
    room.prose("run c").exits(3).ran(&[]);
    room.prose("run free").ok();
    room.git(&["config", "prose.price", "m 1 1"]);
    room.git(&["config", "prose.model", "m"]);
    room.commit_file("prose.config", "[prose]\nmaxCostPerDay = 9000\n");
    room.prose("reconcile").exits(3).says("default budget");
    room.with_env("OPENPROSE_MAX_TOKENS_PER_DAY", "2M")
        .prose("reconcile --max-tokens 9M")
        .exits(3)
        .ran(&[]);
    room.git(&["rm", "-q", "prose.config"]);
    room.commit();
    room.prose("reconcile --max-tokens 1M -j 1")
        .exits(3)
        .ran(&["c"]);
    room.with_env("OPENPROSE_MAX_COST_PER_DAY", "100")
        .pass(&["d"]);
}

#[test]
fn a_cap_for_the_pass_replaces_the_default_of_fifty_renders_and_not_a_number_that_is_set() {
    let room = Room::new();
    (0..53).for_each(|node| room.node(&format!("n{node:02}")).by_agent());
    room.agent(r#"echo {} > "$PROSE_OUT/truth.json""#);
    room.commit();
    let capped = room
        .with_env("OPENPROSE_MAX_RENDERS", "2")
        .prose("reconcile --max-tokens 9M");
    assert_eq!(capped.exits(3).renders.len(), 2);
    assert_eq!(
        room.prose("reconcile --max-tokens 9M").ok().renders.len(),
        51
    );
}

/// A node whose `valid_until` is the time of its render, as this substitution changes it.
fn expiring(later: &str, report: &str, cadence: Option<&str>) -> Room {
    let room = Room::new();
    let node = cadence
        .into_iter()
        .fold(room.node("job").requires("`in.txt`"), |node, line| {
            node.continuity(line)
        });
    node.render(&format!(
        r#"until=$(echo "$PROSE_NOW" | sed 's/{later}/')
echo "{{\"valid_until\": \"$until\"}}"; echo '{report}' > "$PROSE_REPORT""#
    ));
    room.commit_file("in.txt", "1");
    room
}

/// The passes that rendered, out of this many.
fn rendering_passes(room: &Room, passes: usize, every: &str) -> Vec<usize> {
    let renders = |_: &usize| {
        let has_rendered = !room.prose("reconcile").renders.is_empty();
        room.advance(every);
        has_rendered
    };
    (0..passes).filter(renders).collect()
}

#[test]
fn a_paid_render_that_keeps_setting_a_near_valid_until_backs_off() {
    const SOON: &str = "00Z/30Z";
    const PAID: &str = r#"{"tokens": {"fresh": 100}}"#;
    let room = expiring(SOON, PAID, None);
    assert_eq!(rendering_passes(&room, 8, "1m"), [0, 1, 2, 6]);
    room.clone_to("clone", &[])
        .prose("reconcile")
        .exits(3)
        .ran(&[])
        .says("`valid_until` under an hour away");
    assert_eq!(room.status("job")["state"], "due");
    room.prose("reconcile --retry").ok().ran(&["job"]);
    room.commit_file("in.txt", "2");
    assert_eq!(rendering_passes(&room, 2, "1m"), [0, 1]);

    assert_eq!(
        rendering_passes(&expiring(SOON, "{}", None), 5, "1m").len(),
        5
    );
    assert_eq!(
        rendering_passes(
            &expiring(SOON, PAID, Some("self-driven: every 1 minute")),
            5,
            "1m"
        )
        .len(),
        5
    );
    assert_eq!(
        rendering_passes(&expiring("T.*/T23:59:59Z", PAID, None), 9, "24h").len(),
        9
    );
}
