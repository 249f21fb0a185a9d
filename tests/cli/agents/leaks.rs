//! What must not leave the clone: a secret in a result, and an order to the forge in a commit message.

use crate::room::Room;

#[test]
fn a_secret_is_known_by_its_name_or_by_its_bullet() {
    let room = Room::new();
    let cases = [
        ("DB_PASS", "for the database", "failed"),
        ("MYSQL_PWD", "for the database", "failed"),
        ("GITHUB_PAT", "for the forge", "failed"),
        ("GPG_PASSPHRASE", "for signing", "failed"),
        ("AUTHORIZATION", "a header", "failed"),
        ("DSN", "where errors go. This is a secret.", "failed"),
        ("LOGIN", "the password of the mailbox", "failed"),
        ("TRACKER", "an API key for the tracker", "failed"),
        ("PING", "an address; never publish it", "failed"),
        ("REGION", "where it runs, which is not a secret", "rendered"),
        ("ROOM", "the token limit", "rendered"),
        ("PWD", "the directory", "rendered"),
    ];
    for (n, (name, words, _)) in cases.iter().enumerate() {
        room.set_env(name, "made-up-value-0123456789");
        room.node(&format!("n{n}"))
            .section("Environment", &format!("- `{name}`: {words}"))
            .render(r#"echo '{"a": "made-up-value-0123456789"}'"#);
    }
    room.commit();
    room.prose("reconcile").exits(1);
    for (n, (name, _, status)) in cases.iter().enumerate() {
        assert_eq!(room.statuses(&format!("n{n}")), *status, "{name}");
    }
}

#[test]
fn words_from_outside_give_a_forge_no_order_in_a_commit_message() {
    const WORDS: &str = "fixes #3 @all [skip ci]";
    let room = Room::new();
    room.git(&["config", "prose.commitSuffix", "(#7)"]);
    room.node("summary").render(&format!(
        r#"echo '{{"summary": "{WORDS}"}}' >"$PROSE_REPORT"; echo {{}}"#
    ));
    room.node("error").render(&format!(
        r#"echo '{{"error": {{"message": "{WORDS}"}}}}' >"$PROSE_REPORT""#
    ));
    room.node("page")
        .requires("each `docs/*.md`")
        .render("echo {}");
    room.node("inbox").gateway().render("echo {}");
    room.commit_file(&format!("docs/{WORDS}.md"), "");
    room.prose("reconcile").exits(1);
    room.prose(&format!("trigger inbox --id '{WORDS}' --data {{}}"));
    let messages = room.git(&["log", "--format=%B"]);
    assert!(
        messages.replace('\u{200b}', "").contains(WORDS) && messages.contains("(#7)"),
        "{messages}"
    );
    assert!(
        ["#3", "@all", "[skip"]
            .iter()
            .all(|order| !messages.contains(order)),
        "{messages}"
    );
}
