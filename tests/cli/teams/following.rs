//! Pins on revisions, and `follow`, with a repository on disk standing in for a host.

use serde_json::json;

use crate::room::Room;

fn revision(room: &Room) -> String {
    room.last_receipt("shop")["contract_fingerprint"]
        .as_str()
        .unwrap()[..19]
        .to_owned()
}

#[test]
fn a_pinned_need_is_held_while_its_producer_has_another_contract() {
    let room = Room::new();
    room.node("shop").render(r#"echo '{"v": 1}'"#);
    room.commit();
    room.pass(&["shop"]);
    let old = revision(&room);
    room.node("use")
        .requires(&format!("the whole truth of `shop` at revision `{old}`"))
        .render("input shop");
    room.commit();
    room.pass(&["use"]);
    room.replace("scripts/shop.sh", "\"v\": 1", "\"v\": 2");
    room.commit();
    room.prose("reconcile").exits(1).ran(&["shop"]);
    room.prose("status")
        .says(&format!("at revision `{}`", revision(&room)));
    room.replace("src/use.prose.md", &old, &revision(&room));
    room.commit();
    room.pass(&["use"]);
}

/// Ours and theirs, after a first pass in each.
fn world() -> (Room, Room) {
    let room = Room::new();
    room.git(&[
        "config",
        &format!("url.{}/.insteadOf", room.beside("hosts").dir.display()),
        "https://",
    ]);
    let theirs = room.beside("hosts/a.test/o/shops");
    room.git(&["init", "-q", theirs.dir.to_str().unwrap()]);
    theirs
        .node("shop")
        .requires("`in.json`")
        .facets(&["stock", "news"])
        .render("cat in.json");
    theirs.commit_file("in.json", r#"{"stock": 1, "news": "a"}"#);
    theirs.commit();
    theirs.pass(&["shop"]);
    let shop = room
        .node("shop")
        .gateway()
        .facets(&["stock", "news"])
        .continuity("self-driven: hourly");
    shop.runtime("follow", "a.test/o/shops/shop").by_agent();
    room.node("use")
        .requires("`shop.stock`")
        .render("input shop");
    room.commit();
    room.pass(&["use"]);
    (room, theirs)
}

#[test]
fn a_followed_truth_wakes_by_facet_and_cites_its_receipt() {
    let (room, theirs) = world();
    for (truth, woken) in [
        (r#"{"stock": 1, "news": "b"}"#, &[][..]),
        (r#"{"stock": 2, "news": "b"}"#, &["use"]),
    ] {
        theirs.commit_file("in.json", truth);
        theirs.pass(&["shop"]);
        room.advance("1h");
        room.pass(woken);
    }
    assert_eq!(room.truth("use"), json!({ "stock": 2 }));
    let citation = room.read("state/world-model/shop/published/followed.json");
    assert!(citation.contains(theirs.last_receipt("shop")["id"].as_str().unwrap()));
    room.assert_sound();
}

#[test]
fn a_failed_check_leaves_the_last_truth_standing() {
    let (room, theirs) = world();
    let good = theirs.head();
    let fails = |code: &str| {
        room.advance("1h");
        room.prose("reconcile --retry")
            .exits(1)
            .ran(&[])
            .says("a.test/o/shops/shop");
        assert_eq!(room.last_receipt("shop")["reason"]["code"], code);
        assert_eq!(room.truth("shop")["stock"], 1);
    };
    for (harm, code) in [
        ("sed -i s/1/9/ published/truth.json", "follow_invalid"),
        ("sed -i s/external/input/ receipts.jsonl", "follow_invalid"),
        ("rm receipts.jsonl", "follow_invalid"),
        ("rm published/truth.json", "follow_missing"),
        ("head -c 34000000 /dev/zero >published/truth.json", "limit"),
    ] {
        theirs
            .sh(&format!("cd state/world-model/shop && {harm}"))
            .ok();
        theirs.commit();
        fails(code);
        theirs.git(&["reset", "-q", "--hard", &good]);
    }
    theirs.git(&["rm", "-q", "src/shop.prose.md"]);
    theirs.node("store").render("echo {}");
    theirs.commit();
    theirs.pass(&["store"]);
    fails("follow_missing");
    theirs.git(&["reset", "-q", "--hard", &good]);
    room.write_home("signers", "");
    room.git(&[
        "config",
        "prose.signers",
        room.home("signers").to_str().unwrap(),
    ]);
    fails("follow_unsigned");
    room.git(&["config", "--unset", "prose.signers"]);
    room.replace(
        "src/shop.prose.md",
        "- `follow`",
        "- `revision`: `blake3:000000000000`\n- `follow`",
    );
    room.commit();
    fails("follow_revision");
    room.replace(
        "src/shop.prose.md",
        "blake3:000000000000",
        &revision(&theirs),
    );
    room.commit();
    room.pass(&[]);
    theirs.sh("mv .git gone").ok();
    fails("follow_failed");
}

#[test]
fn a_follower_with_no_facets_has_those_that_are_asked_for() {
    let (room, theirs) = world();
    room.node("shop")
        .gateway()
        .continuity("self-driven: hourly")
        .runtime("follow", "a.test/o/shops/shop")
        .by_agent();
    room.node("paper")
        .requires("`news` from `shop`")
        .render("input shop");
    room.commit();
    room.pass(&["paper"]);
    theirs.commit_file("in.json", r#"{"stock": 2, "news": "a"}"#);
    theirs.pass(&["shop"]);
    room.advance("1h");
    room.pass(&["use"]);
    room.assert_sound();
}

#[test]
fn a_truth_that_an_allowed_key_signed_is_taken() {
    let (room, theirs) = world();
    theirs
        .sh("ssh-keygen -q -t ed25519 -N '' -f ~/key; git config user.signingkey ~/key; git config prose.sign true")
        .ok();
    theirs.commit_file("in.json", r#"{"stock": 2, "news": "a"}"#);
    theirs.pass(&["shop"]);
    room.sh("ssh-keygen -q -t ed25519 -N '' -f ~/ours; git config user.signingkey ~/ours; git config prose.sign true")
        .ok();
    room.sh("echo \"us $(cat ~/ours.pub)\" >~/signers; git config prose.signers ~/signers")
        .ok();
    room.advance("1h");
    room.prose("reconcile")
        .exits(1)
        .says("no key in prose.signers vouches");
    room.sh("echo \"them $(cat ~/key.pub)\" >>~/signers").ok();
    room.prose("reconcile --retry").ok().ran(&["use"]);
    assert_eq!(room.truth("shop")["stock"], 2);
}

#[test]
fn a_server_that_stalls_fails_the_render_at_its_deadline() {
    let (room, _theirs) = world();
    room.git(&[
        "config",
        "--global",
        "uploadpack.packObjectsHook",
        "sleep 600;",
    ]);
    room.replace(
        "src/shop.prose.md",
        "- `follow`",
        "- `timeout`: `1s`\n- `follow`",
    );
    room.commit();
    room.prose("trigger shop").exits(1).says("longer than 1s");
    assert_eq!(room.last_receipt("shop")["reason"]["code"], "timeout");
    assert_eq!(room.truth("shop")["stock"], 1);
}
