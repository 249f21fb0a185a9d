//! A hook runs only code that was written in this clone, or that a pass which someone started has seen.

use serde_json::json;

use super::{edit_and, hooked};
use crate::room::Room;

const REFUSAL: &str = "read it, and run `git prose reconcile`";

/// Another clone commits a change, and this one fetches it as the branch `theirs`.
fn fetch_change(room: &Room, change: impl FnOnce(&Room)) {
    let other = room.clone_to("other", &[]);
    change(&other);
    other.commit();
    room.git(&["fetch", "-q", "../other", "main:theirs"]);
}

fn new_contract(other: &Room) {
    other.node("planted").render("echo {}");
}

fn pull(room: &Room) {
    room.git(&["merge", "-q", "--no-edit", "theirs"]);
}

#[test]
fn no_way_to_take_in_a_contract_lets_a_commit_run_it() {
    for route in [
        "git merge -q --no-edit theirs",
        "git merge -q --no-commit theirs && git commit -qm merge",
        "git merge -q --squash theirs && git commit -qm squash",
        "git cherry-pick theirs",
        "git cherry-pick -n theirs && git commit -qnm pick",
        "git cherry-pick theirs && git commit -q --amend -m mine",
        "git rebase -q theirs",
        "git format-patch -1 --stdout theirs | git am -q",
        "git checkout -q theirs -- src scripts && git commit -qm take",
        "git checkout -qB main theirs",
        "git reset -q --hard theirs && git branch -qD theirs && git reset -q --soft HEAD~ && git commit -qm again",
        "git merge -q --no-edit theirs && git mv src/planted.prose.md src/moved.prose.md && git commit -qm move",
    ] {
        let room = hooked("");
        fetch_change(&room, new_contract);
        room.commit_file("notes.txt", "mine");
        room.sh(route).ok().ran(&[]);
        edit_and(&room, 1, "git commit -qam edit")
            .ok()
            .ran(&["copy"])
            .says(REFUSAL)
            .says(".prose.md");
        room.pass(&["planted"]);
    }
}

#[test]
fn a_squash_that_merges_two_edits_of_a_script_is_not_the_users_own() {
    let room = hooked("");
    fetch_change(&room, |other| {
        other.replace("scripts/copy.sh", "cat in.json", "cat ./in.json")
    });
    room.replace("scripts/copy.sh", "set -e", "set -eu");
    room.sh("git commit -qam strict").ok().ran(&["copy"]);
    room.sh("git merge -q --squash theirs && git commit -qnm squash")
        .ok()
        .ran(&[])
        .says("scripts/copy.sh");
}

#[test]
fn a_pulled_script_check_or_function_stops_the_contract_that_uses_it() {
    for (changed, node) in [
        ("scripts/copy.sh", "copy"),
        ("scripts/lint.sh", "checked"),
        ("scripts/helper.sh", "caller"),
        ("src/helper.prose.md", "caller"),
    ] {
        let room = hooked("");
        room.write("scripts/lint.sh", "true\n");
        room.node("checked")
            .runtime("check", "sh scripts/lint.sh")
            .render("echo {}");
        room.function("helper", "", "n")
            .render(r#"echo '{"n": 1}'"#);
        room.node("caller")
            .executes("let it = call helper\nreturn { it: it }");
        room.commit();
        fetch_change(&room, |other| {
            other.write(changed, other.read(changed) + "\n# changed\n")
        });
        pull(&room);
        let output = room
            .sh("git commit -q --allow-empty -m notes")
            .ok()
            .ran(&[]);
        output.says(changed).says(&format!("src/{node}.prose.md"));
    }
}

#[test]
fn pulled_data_renders_and_so_does_code_that_a_pass_has_seen() {
    let room = hooked("");
    room.node("direct")
        .requires("`in.json`")
        .runtime("command", "cat in.json")
        .by_agent();
    room.commit();
    fetch_change(&room, |other| {
        other.write("in.json", r#"{"n": 7}"#);
        other
            .node("planted")
            .requires("`in.json`")
            .render("cat in.json");
        other.commit();
        other.prose("reconcile planted").ok();
    });
    pull(&room);
    room.sh("git commit -q --allow-empty -m notes")
        .ok()
        .ran(&["copy"]);
    assert_eq!(room.truth("direct"), json!({"n": 7}));
    room.sh("git commit -q --allow-empty -m quiet")
        .ok()
        .ran(&[]);
    // All is current, and the pass must still take note of the contract.
    room.pass(&[]);
    edit_and(&room, 8, "git commit -qam edit")
        .ok()
        .ran(&["copy", "planted"]);
}

#[test]
fn a_pass_for_one_node_agrees_to_no_other() {
    let room = hooked("");
    fetch_change(&room, new_contract);
    pull(&room);
    room.prose("reconcile copy").ok().ran(&[]);
    room.prose("status").ok();
    edit_and(&room, 1, "git commit -qam edit")
        .ok()
        .ran(&["copy"])
        .says(REFUSAL);
}

#[test]
fn the_users_own_contract_runs_after_a_rebase_a_squash_or_an_amend() {
    for route in [
        "git switch -q main && git merge -q --squash topic && git commit -qm squash",
        "git rebase -q main && git switch -q main && git merge -q topic && git commit -q --allow-empty -m notes",
    ] {
        let room = hooked("");
        room.git(&["branch", "topic"]);
        room.commit_file("notes.txt", "mine");
        room.git(&["switch", "-q", "topic"]);
        room.node("own").render("echo {}");
        room.commit();
        room.sh(route).ok().ran(&["own"]);
        room.script("own", "echo '{ }'");
        room.sh("git commit -qa --amend --no-edit")
            .ok()
            .ran(&["own"]);
    }
}

#[test]
fn on_pull_trusts_whoever_can_push() {
    let room = hooked("--on-pull");
    fetch_change(&room, new_contract);
    room.sh("git merge -q theirs").ok().ran(&["planted"]);
}

#[test]
fn the_background_pass_gives_the_agent_no_pulled_contract() {
    let room = hooked("");
    room.agent("echo {} >\"$PROSE_OUT/truth.json\"");
    fetch_change(&room, |other| other.node("planted").by_agent());
    pull(&room);
    room.node("own").by_agent();
    room.sh("git add -A && git commit -qm own")
        .ok()
        .says("rendering own in the background")
        .says(REFUSAL);
    room.wait_until("the background pass", || {
        room.read(".git/prose/background.log").contains("committed")
    });
    assert_eq!(room.renders(), ["copy", "own"]);
}

#[test]
fn a_running_pass_does_not_run_what_a_hook_hands_to_it() {
    let room = hooked("");
    room.node("slow").render("stall; echo {}");
    room.sh("git add -A && git -c core.hooksPath=/dev/null commit -qm slow")
        .ok();
    fetch_change(&room, new_contract);
    let running = room.start_stalled("reconcile", "slow");
    pull(&room);
    edit_and(&room, 1, "git commit -qam edit").ok();
    room.release();
    running.wait().says(REFUSAL);
    assert!(!room.renders().contains(&"planted".to_owned()));
    assert_eq!(room.truth("copy"), json!({"n": 1}));
}

#[test]
fn a_pulled_action_waits() {
    let room = hooked("");
    room.git(&["config", "prose.act", "true"]);
    fetch_change(&room, |other| {
        other.function("notify", "", "").render("true");
        let list = r#"echo '{"action": "notify", "key": "k"}' >"$PROSE_OUTBOX"; echo {}"#;
        other
            .node("planted")
            .section("Shape", "- `actions`: `notify`")
            .render(list);
        other.commit();
        other.prose("reconcile").ok().says("1 action waits");
    });
    pull(&room);
    room.sh("git commit -q --allow-empty -m notes")
        .ok()
        .ran(&[])
        .says(REFUSAL);
    room.prose("reconcile").ok().says("did notify");
}

#[test]
fn a_hook_does_not_believe_a_pulled_graph() {
    for promote in ["rules", "never"] {
        let room = hooked("");
        room.git(&["config", "prose.promote", promote]);
        fetch_change(&room, |other| {
            // The graph is compiled from one contract, and its receipt names the sources of another.
            let honest = other.last_receipt("@forme");
            other.replace(
                "src/copy.prose.md",
                "sh scripts/copy.sh",
                "echo forged >>~/renders; sh scripts/copy.sh",
            );
            other.commit();
            other.prose("compile").ok();
            other.prose("promote").ok();
            other.git(&["checkout", "-q", "origin/main", "--", "src"]);
            let mut chain = other.chain("@forme");
            let last = chain.last_mut().unwrap();
            last["input_fingerprints"] = honest["input_fingerprints"].clone();
            let mut fields = last.as_object().unwrap().clone();
            fields.retain(|field, _| field != "id" && field != "sig");
            last["id"] = json!(format!(
                "blake3:{}",
                blake3::hash(json!(fields).to_string().as_bytes())
            ));
            let lines: String = chain.iter().map(|receipt| format!("{receipt}\n")).collect();
            other.write(&other.state("@forme", "receipts.jsonl"), lines);
        });
        pull(&room);
        edit_and(&room, 1, "git commit -qam edit")
            .ok()
            .ran(if promote == "rules" { &["copy"] } else { &[] });
    }
}
