//! Signed receipts, checked by the real `ssh-keygen`.

use crate::git::crashes::{due, paid_and_free};
use crate::room::Room;

fn sign_as(room: &Room, key: &str) {
    room.sh(&format!("[ -e ~/{key} ] || ssh-keygen -q -t ed25519 -N '' -f ~/{key}; git config user.signingkey '~/{key}'; git config prose.sign true")).ok();
}

/// Each is a key's name, and perhaps options.
fn allow(room: &Room, keys: &[&str]) {
    let line = |key: &&str| {
        let (name, options) = key.split_once(' ').unwrap_or((key, ""));
        format!(
            "{name}@example.com {options} {}",
            room.read_home(&format!("{name}.pub"))
        )
    };
    room.write_home("allowed", &keys.iter().map(line).collect::<String>());
}

fn verify(room: &Room) -> crate::room::Output {
    room.sh("git prose verify --signers ~/allowed")
}

fn signed() -> Room {
    let room = due();
    sign_as(&room, "one");
    allow(&room, &["one"]);
    room.pass(&["paid", "free"]);
    room
}

#[test]
fn ssh_keygen_accepts_a_receipt() {
    let room = signed();
    let receipt = room.last_receipt("paid");
    verify(&room).ok();
    room.write_home("sig", receipt["sig"]["signature"].as_str().unwrap());
    room.sh(&format!(
        "printf %s {} | ssh-keygen -Y verify -n git-prose -f ~/allowed -I one@example.com -s ~/sig",
        receipt["id"]
    ))
    .ok();
    allow(&room, &["one namespaces=\"git\""]);
    verify(&room).exits(1);
}

#[test]
fn a_key_in_an_agent_signs() {
    let room = due();
    sign_as(&room, "one");
    allow(&room, &["one"]);
    room.sh("git config user.signingkey \"key::$(cat ~/one.pub)\"; ssh-agent sh -c 'ssh-add -q ~/one && rm ~/one && git prose reconcile'").ok();
    verify(&room).ok();
}

#[test]
fn a_key_that_does_not_work_stops_a_pass_before_it_pays() {
    let room = due();
    room.git(&["config", "prose.sign", "true"]);
    room.prose("reconcile")
        .exits(2)
        .ran(&[])
        .says("user.signingkey");
    room.git(&["config", "user.signingkey", "~/none"]);
    room.prose("reconcile").exits(2).ran(&[]);
    room.assert_sound();
}

#[test]
fn copying_a_truth_forward_vouches_for_nothing_and_adopting_it_does() {
    let room = paid_and_free();
    sign_as(&room, "one");
    allow(&room, &["one"]);
    room.prose("reconcile paid free").ok();
    assert_eq!(room.last_receipt("paid")["sig"]["scheme"], "ssh");
    verify(&room).exits(1).says("paid");
    room.assert_quiet();
    room.git(&["config", "prose.signers", "~/allowed"]);
    room.prose("reconcile --json")
        .exits(1)
        .outcome("free", "held")
        .says("adopt paid");
    room.prose("adopt paid free").ok();
    verify(&room).ok();
    room.assert_quiet();
    let head = room.head();
    room.prose("adopt paid").ok();
    assert_eq!(room.head(), head);
    room.write_home("allowed", "");
    room.prose("reconcile").exits(1);
}

#[test]
fn another_nodes_chain_cannot_be_passed_off() {
    let room = signed();
    room.sh("cd state/world-model; rm -r free; cp -r paid free")
        .ok();
    room.commit();
    verify(&room).exits(1).says("free  no key");
}

#[test]
fn signatures_last_through_a_merge_and_both_kinds_of_rotation() {
    let room = signed();
    let other = room.clone_to("other", &[]);
    sign_as(&other, "two");
    allow(&room, &["one", "two"]);
    for side in [&room, &other] {
        room.advance("1m");
        side.prose("trigger paid").ok();
    }
    other.git(&["pull", "-q", "--no-rebase"]);
    verify(&other).ok();
    other.pass(&["paid"]);
    verify(&other).ok();
    for _ in 0..140 {
        room.advance("1m");
        other.prose("reconcile paid").ok();
    }
    assert!(other.exists(&other.state("paid", "receipts")));
    verify(&other).ok();
    other.prose("verify --since HEAD~141").ok();

    allow(&room, &["one valid-before=\"20260303\"", "two"]);
    verify(&other).ok();
    room.advance("48h");
    room.prose("trigger paid").ok();
    verify(&room).exits(1).says("paid");
    sign_as(&room, "two");
    room.prose("adopt paid").ok();
    verify(&room).ok();
}

#[test]
fn since_finds_a_chain_that_was_cut_short() {
    let room = signed();
    let before = room.head();
    room.git(&["restore", "-SW", "--source=HEAD~2", "state"]);
    room.commit();
    room.prose("verify").ok();
    room.prose(&format!("verify --since {before}"))
        .exits(1)
        .says("dropped");
    room.prose("verify --since nothing").exits(2);
}

#[test]
fn reading_needs_no_key() {
    let room = Room::new();
    room.node("job").render("echo {}");
    room.commit();
    room.git(&["config", "prose.sign", "true"]);
    for command in ["status", "graph", "why job", "cost", "reconcile --dry-run"] {
        room.prose(command).ok();
    }
}
