//! Actions are bounded, committed first, and carried out at least once.

use rustix::process::Signal;
use serde_json::json;

use crate::room::Room;

/// `n` lists what is in `list.json`, and `notify` notes each key in `~/sent`.
fn notifier() -> Room {
    let room = Room::new();
    room.function("notify", "to", "")
        .section("Environment", "- `MAIL_KEY`")
        .render("echo $$ >~/pid; stall; [ ! -e ~/fail ]; echo \"$PROSE_ACTION_KEY\" >>~/sent; echo not JSON");
    room.function("wipe", "", "").render(":");
    room.node("n")
        .requires("`list.json`")
        .section("Shape", "- `delegates`: `notify`\n- `prohibited`: `wipe`")
        .section(
            "Invariants",
            "- At most 3 `notify` a day\n- `actions.all(a, a.arguments.to.endsWith(\"@example.com\"))`\n- Be polite.",
        )
        .render("[ -z \"${MAIL_KEY-}\" ]; cp list.json \"$PROSE_OUTBOX\"; echo {}");
    room.set_env("MAIL_KEY", "a-long-secret-value");
    room.write_home("sent", "");
    room.git(&["config", "prose.act", "true"]);
    room
}

/// `n` is a family, and each instance lists one action.
fn family() -> Room {
    let room = notifier();
    room.replace("src/n.prose.md", "- `list.json`", "- each `in/*`");
    room.script(
        "n",
        r#"echo '{"action": "notify", "key": 1, "arguments": {"to": "a@example.com"}}' >"$PROSE_OUTBOX"; echo {}"#,
    );
    room
}

fn list(room: &Room, keys: &str) {
    room.commit_file(
        "list.json",
        keys.split(' ')
            .map(|key| {
                format!("{}\n", json!({ "action": "notify", "key": key, "arguments": { "to": "a@example.com" } }))
            })
            .collect::<String>(),
    );
}

#[test]
fn a_key_is_acted_on_once_and_only_where_that_is_set() {
    let room = notifier();
    list(&room, "a b");
    room.git(&["config", "prose.act", "false"]);
    room.prose("compile")
        .ok()
        .says("enforced: At most 3")
        .says("only asked of the agent: Be polite");
    room.pass(&["n"]).says("2 actions wait");
    room.assert_quiet();
    assert!(
        room.status("n")["why"]
            .as_str()
            .unwrap()
            .contains("prose.act")
    );
    room.git(&["config", "prose.act", "true"]);
    room.write("tests/t.prose.md", "---\nkind: test\nsubject: n\n---\n");
    for line in ["run n", "test --update", "reconcile --dry-run", "status"] {
        assert!(!room.prose(line).ok().renders.contains(&"notify".to_owned()));
    }
    room.pass(&["notify"; 2]);
    assert_eq!(
        room.last_receipt("n")["outcomes"],
        json!([{ "action": "notify", "key": "b", "status": "done" }])
    );
    list(&room, "b c");
    room.pass(&["n", "notify"]);
    assert_eq!(room.read_home("sent"), "a\nb\nc\n");
    room.clone_to("clone", &["--depth=1", "-c", "prose.act=true"])
        .assert_quiet();
    room.assert_sound();
}

#[test]
fn a_breach_fails_the_render_and_nothing_is_sent() {
    let room = notifier();
    let good = json!({ "action": "notify", "key": "a", "arguments": { "to": "a@example.com" } });
    for (bad, code) in [
        (
            json!({ "action": "notify", "key": "b", "arguments": { "to": "a@example.org" } }),
            "invariant_broken",
        ),
        (json!({ "action": "wipe", "key": "b" }), "action_invalid"),
        (json!({ "action": "notify", "key": "b" }), "action_invalid"),
        (
            json!({ "action": "notify", "arguments": {} }),
            "action_invalid",
        ),
        (json!("x"), "action_invalid"),
    ] {
        room.commit_file("list.json", json!([good, bad]).to_string());
        room.prose("reconcile").exits(1).ran(&["n"]);
        assert_eq!(room.last_receipt("n")["reason"]["code"], code);
    }
    list(&room, "a b");
    room.prose("reconcile").ok();
    room.advance("23h");
    list(&room, "a c d");
    room.prose("reconcile")
        .exits(1)
        .ran(&["n"])
        .says("At most 3");
    room.advance("1h");
    room.pass(&["n", "notify", "notify"]);
}

#[test]
fn a_backlog_is_sent_no_faster_than_the_rate() {
    let room = notifier();
    let idle = room.with_env("OPENPROSE_ACT", "no");
    for keys in ["a b c", "d e"] {
        list(&room, keys);
        idle.pass(&["n"]);
        room.advance("24h");
    }
    room.prose("reconcile").exits(3).ran(&["notify"; 3]);
    room.advance("24h");
    room.pass(&["notify"; 2]);
}

#[test]
fn one_that_was_cut_off_comes_again_and_one_that_failed_does_not() {
    let room = notifier();
    list(&room, "a");
    room.with_env("MAIL_KEY", "")
        .prose("reconcile")
        .exits(3)
        .says("MAIL_KEY");
    room.start_stalled("reconcile", "notify")
        .signal(Signal::KILL);
    // The action ends a moment after its pass, and would send if it were released before that.
    room.wait_until("the action to end", || {
        room.sh("ps -o stat= -p $(cat ~/pid) | grep -qv Z").code != Some(0)
    });
    room.release();
    room.pass(&["notify"]);
    list(&room, "b");
    room.write_home("fail", "");
    room.prose("reconcile")
        .exits(1)
        .ran(&["n", "notify"])
        .says("not tried again");
    room.assert_quiet();
    assert_eq!(room.read_home("sent"), "a\n");
}

#[test]
fn under_sync_nothing_is_sent_before_it_is_pushed() {
    let room = notifier();
    list(&room, "a");
    let server = room.clone_to("server", &["--bare"]);
    let runner = server.clone_to("runner", &["-c", "prose.act=true"]);
    server
        .sh("mkdir -p hooks; printf '#!/bin/sh\\n! grep -q refs/heads/' >hooks/pre-receive; chmod +x hooks/pre-receive")
        .ok();
    runner.prose("reconcile --sync").exits(1).ran(&["n"]);
    server.remove("hooks/pre-receive");
    runner.prose("reconcile --sync").ok().ran(&["notify"]);
    assert_eq!(server.last_receipt("n")["outcomes"][0]["key"], "a");
}

#[test]
fn a_bound_that_cannot_be_enforced_holds_the_node() {
    for (old, new) in [
        ("3 `notify`", "3 `notfy`"),
        ("a day", "a fortnight"),
        ("actions.all(a,", "actions.all(a"),
    ] {
        let room = notifier();
        room.replace("src/n.prose.md", old, new);
        list(&room, "a");
        room.prose("reconcile")
            .exits(1)
            .ran(&[])
            .says("invariant_invalid");
    }
}

#[test]
fn a_familys_instances_share_one_rate() {
    let room = family();
    (0..5).for_each(|n| room.write(&format!("in/{n}"), n.to_string()));
    room.commit();
    room.prose("reconcile").exits(1);
    assert_eq!(room.read_home("sent").lines().count(), 3);
}

#[test]
fn what_is_ruled_out_in_any_words_is_no_action() {
    for (shape, is_allowed) in [
        ("#### Prohibited\n\n- `notify`", false),
        ("**Prohibited**\n\n- `notify`", false),
        ("Must not call:\n\n- `notify`", false),
        ("- `self`: count; prohibited: `notify`", false),
        ("- `notify` must not be used", false),
        ("- Calling `notify` is prohibited", false),
        ("- What is forbidden here:\n  - `notify`", false),
        ("Prohibited:\n\n- `wipe`\n\nAllowed:\n\n- `notify`", true),
        ("- `actions`: `notify`, prohibited: `wipe`", true),
        ("- `notify`: tells the buyer, never the customer", true),
    ] {
        let room = notifier();
        room.node("n").section("Shape", shape).render("echo {}");
        assert_eq!(
            room.prose("compile").ok().stdout.contains("may do  notify"),
            is_allowed,
            "{shape}"
        );
    }
}

#[test]
fn only_what_is_enforced_is_called_so() {
    let room = notifier();
    room.replace(
        "src/n.prose.md",
        "a day",
        "a day and 4 a week, and only to staff",
    );
    room.prose("compile")
        .ok()
        .says("enforced: 4 a week\n")
        .says("only asked of the agent: only to staff");
    list(&room, "a b c");
    room.prose("reconcile").ok();
    room.advance("25h");
    list(&room, "d e");
    room.prose("reconcile")
        .exits(1)
        .ran(&["n"])
        .says("4 a week");
}

#[test]
fn an_outcome_that_could_not_be_committed_is_not_sent_again() {
    let room = notifier();
    list(&room, "a");
    let pass = room.start_stalled("reconcile", "notify");
    room.git(&["switch", "-q", "--detach"]);
    room.release();
    pass.wait().exits(3);
    room.git(&["switch", "-q", "main"]);
    room.prose("reconcile").ok().ran(&[]).says("did notify a");
    assert_eq!(room.read_home("sent"), "a\n");
}

#[test]
fn tries_that_end_with_no_outcome_run_out() {
    let room = notifier();
    room.script("notify", "echo sent >>~/sent; no-such-program");
    list(&room, "a");
    for said in ["tries it again", "tries it again", "cut off 3 times"] {
        room.prose("reconcile").exits(1).says(said);
    }
    room.assert_quiet();
    assert_eq!(room.read_home("sent").lines().count(), 3);
}

#[test]
fn a_waiting_action_answers_to_the_contract_as_it_is_now() {
    for (change, exit, said) in [
        (
            "sed -i.bak 's/example.com/example.org/' src/n.prose.md",
            1,
            "breaks an invariant",
        ),
        (
            "sed -i.bak '/notify/d' src/n.prose.md",
            1,
            "no longer named",
        ),
        (
            "sed -i.bak 's/^name: n$/name: m/' src/n.prose.md",
            0,
            "1 waiting action will not be sent",
        ),
    ] {
        let room = notifier();
        list(&room, "a");
        room.with_env("OPENPROSE_ACT", "no").pass(&["n"]);
        room.sh(&format!("{change}; : >list.json")).ok();
        room.commit();
        room.prose("reconcile").exits(exit).says(said);
        assert_eq!(room.read_home("sent"), "");
    }
}

#[test]
fn the_action_of_an_instance_outlasts_its_member() {
    let room = family();
    room.commit_file("in/a", "a");
    let idle = room.with_env("OPENPROSE_ACT", "no");
    idle.prose("reconcile").ok();
    room.remove("in/a");
    room.commit();
    idle.prose("prune").ok();
    room.pass(&["notify"]);
}

#[test]
fn a_clone_remembers_what_it_sent_on_any_branch_and_in_any_work_tree() {
    let room = notifier();
    list(&room, "a");
    let before = room.head();
    room.git(&["worktree", "add", "-q", "-b", "side", "../side"]);
    let side = room.beside("side");
    let pass = room.start_stalled("reconcile", "notify");
    side.prose("reconcile")
        .exits(3)
        .ran(&["n"])
        .says("another work tree");
    room.release();
    pass.wait().ok();
    side.pass(&[]);
    room.git(&["reset", "-q", "--hard", &before]);
    room.remove(".git/prose");
    room.pass(&["n"]);
    for room in [&room, &side] {
        assert_eq!(room.last_receipt("n")["outcomes"][0]["status"], "done");
    }
    assert_eq!(room.read_home("sent"), "a\n");
}

#[test]
fn retry_sends_a_failed_action_once_more_even_at_a_full_rate() {
    for flags in ["", "--sync", "--sync --claim"] {
        let room = notifier();
        list(&room, "a b c");
        let server = room.clone_to("server", &["--bare"]);
        let clone = server.clone_to("clone", &["-c", "prose.act=true"]);
        room.write_home("fail", "");
        clone
            .prose(&format!("reconcile {flags}"))
            .exits(1)
            .says("--retry");
        clone.assert_quiet();
        clone
            .prose("status")
            .ok()
            .says("Failed actions")
            .says("n: notify b: ");
        assert_eq!(
            clone.prose("status --json").json()["failed_actions"][2]["key"],
            "c"
        );
        let retry = || clone.prose(&format!("reconcile --retry {flags}"));
        retry().exits(1).ran(&["notify"; 3]);
        if flags.is_empty() {
            // The failures are then known only to the clone.
            clone.git(&["reset", "-q", "--hard", "HEAD~6"]);
        }
        std::fs::remove_file(room.home("fail")).unwrap();
        retry().ok().ran(&["notify"; 3]);
        retry().ok().ran(&[]);
        assert!(
            clone
                .prose("status --json")
                .json()
                .get("failed_actions")
                .is_none()
        );
        assert_eq!(room.read_home("sent"), "a\nb\nc\n");
        clone.assert_sound();
    }
}

#[test]
fn retry_does_not_send_what_was_cancelled() {
    let room = notifier();
    list(&room, "a");
    room.with_env("OPENPROSE_ACT", "no").pass(&["n"]);
    let contract = room.read("src/n.prose.md");
    room.sh("sed -i.bak '/notify/d' src/n.prose.md; : >list.json")
        .ok();
    room.commit();
    room.prose("reconcile").exits(1).says("no longer named");
    room.commit_file("src/n.prose.md", contract);
    room.prose("reconcile --retry").ok().ran(&["n"]);
}

#[test]
fn two_acting_clones_that_claim_send_each_action_once() {
    const CLAIM: &str = "reconcile --sync --claim";
    let room = notifier();
    room.script(
        "notify",
        r#"[ "$PROSE_ACTION_KEY" != a ] || stall; echo "$PROSE_ACTION_KEY" >>~/sent"#,
    );
    list(&room, "a b");
    room.with_env("OPENPROSE_ACT", "no").pass(&["n"]);
    let server = room.clone_to("server", &["--bare"]);
    let [one, two] =
        ["one", "two"].map(|name| server.clone_to(name, &["--depth=1", "-c", "prose.act=true"]));
    // While `one` sends `a`, `two` sends `b`, of which `one` has not heard when it comes to it.
    let first = one.start_stalled(CLAIM, "notify");
    two.prose(CLAIM)
        .exits(3)
        .ran(&["notify"])
        .says("another runner has claimed it");
    room.release();
    first.wait().ok();
    for clone in [&one, &two] {
        clone.prose(CLAIM).ok().ran(&[]);
    }
    assert_eq!(
        [
            room.read_home("sent"),
            server.git(&["for-each-ref", "refs/prose/claim"])
        ],
        ["b\na\n", ""]
    );
    server.assert_sound();
}

#[test]
fn a_rate_counts_what_was_sent_from_commits_that_are_gone() {
    let room = notifier();
    list(&room, "a");
    room.pass(&["n", "notify"]);
    let start = room.head();
    list(&room, "b c");
    room.pass(&["n", "notify", "notify"]);
    room.git(&["reset", "-q", "--hard", &start]);
    list(&room, "d");
    room.prose("reconcile")
        .exits(3)
        .ran(&["n"])
        .says("At most 3");
    room.advance("25h");
    room.pass(&["notify"]);
}

#[test]
fn a_revert_does_not_let_another_clone_send_again() {
    let room = notifier();
    list(&room, "a");
    room.pass(&["n", "notify"]);
    list(&room, "b");
    room.pass(&["n", "notify"]);
    room.git(&["revert", "--no-edit", "HEAD", "HEAD~"]);
    room.pass(&[]);
    room.clone_to("other", &[])
        .with_env("OPENPROSE_ACT", "true")
        .prose("trigger n")
        .ok()
        .ran(&["n"]);
}
