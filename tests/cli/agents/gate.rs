//! Every way in which the gate refuses a render.

use serde_json::json;

use crate::room::Room;

const OUT: &str = r#"cd "$PROSE_OUT"; echo '{"a": 1}' >truth.json;"#;

/// Runs each script as a node of one pass. Each must fail with its code and words, and publish nothing.
#[track_caller]
fn refuses(maintains: &str, cases: &[(&str, &str, &str)]) {
    let room = Room::new().with_env("FEED_TOKEN", "made-up-value-0123456789");
    for (n, (script, ..)) in cases.iter().enumerate() {
        room.node(&format!("n{n}"))
            .maintains(maintains)
            .section("Environment", "- `FEED_TOKEN`: for the feed")
            .render(script);
    }
    room.node("fine").render("echo {}");
    room.commit();
    room.prose("reconcile --json")
        .exits(1)
        .outcome("fine", "rendered");
    for (n, (script, code, words)) in cases.iter().enumerate() {
        let receipt = room.last_receipt(&format!("n{n}"));
        assert_eq!(receipt["reason"]["code"], *code, "{script}: {receipt}");
        assert!(
            receipt["reason"]["message"]
                .as_str()
                .unwrap()
                .contains(words),
            "{script}: {receipt}"
        );
        assert!(
            receipt["world_model"].is_null()
                && !room.exists(&room.state(&format!("n{n}"), "published")),
            "{script}"
        );
    }
    room.try_git(&["grep", "made-up-value", "HEAD"]).exits(1);
    room.assert_sound();
}

#[test]
fn a_render_must_end_well() {
    refuses(
        "",
        &[
            ("echo {}; exit 3", "exit_status", "status 3"),
            ("echo {}; kill -s KILL $$", "exit_status", ""),
        ],
    );
}

#[test]
fn a_truth_must_be_one_json_object() {
    refuses(
        "",
        &[
            ("true", "truth_missing", "PROSE_OUT"),
            ("echo [1]", "truth_invalid", "object"),
            ("echo working; echo {}", "truth_invalid", "line 1"),
            ("echo {}{}", "truth_invalid", "line 1"),
            (r#"printf '{"a": "\377"}'"#, "truth_invalid", ""),
            (r#"echo '{"a": NaN}'"#, "truth_invalid", ""),
            (r#"echo '{"a": 1e999}'"#, "truth_invalid", ""),
            (
                r#"echo '{"a": 18446744073709551616}'"#,
                "truth_invalid",
                "string",
            ),
            (
                r#"echo '{"a": {"valid_until": "soon"}}'"#,
                "truth_invalid",
                "RFC 3339",
            ),
            (
                r#": >"$PROSE_OUT/truth.json"; echo {}"#,
                "truth_invalid",
                "truth.json",
            ),
        ],
    );
}

#[test]
fn facets_material_fields_and_postconditions_must_hold() {
    refuses(
        "#### a\n\nMaterial: `n`.\n\nPostconditions:\n- It is positive: `truth.a.n > 0`",
        &[
            (r#"echo '{"b": 1}'"#, "facet_missing", "`a`"),
            (r#"echo '{"a": {"m": 1}}'"#, "nothing_material", "`a`"),
            (
                r#"echo '{"a": {"n": 0}}'"#,
                "postcondition_failed",
                "It is positive",
            ),
            (
                r#"echo '{"a": null}'"#,
                "postcondition_failed",
                "could not be checked",
            ),
        ],
    );
}

#[test]
fn output_must_be_plain_files_that_any_checkout_can_hold() {
    let cases = [
        ("ln -s truth.json link", "link"),
        ("mkfifo pipe", "pipe"),
        ("rm truth.json; mkdir truth.json", "truth.json"),
        (": >.gitattributes", ".gitattributes"),
        ("mkdir .GIT; : >.GIT/config", ".GIT"),
        (": >'a:b'", "a:b"),
        (": >con.txt", "con.txt"),
        (
            r#": >"$(awk 'BEGIN { while (n++ < 210) printf "x" }')""#,
            "xxx",
        ),
    ];
    let scripts = cases.map(|(script, _)| format!("{OUT} {script}"));
    refuses(
        "",
        &scripts
            .iter()
            .zip(cases)
            .map(|(script, (_, words))| (&script[..], "output_invalid", words))
            .collect::<Vec<_>>(),
    );
}

/// Only a disk that tells the two apart can hold them.
#[cfg(target_os = "linux")]
#[test]
fn names_must_differ_in_more_than_case() {
    refuses(
        "",
        &[(&format!("{OUT} : >a.md; : >A.md"), "output_invalid", "case")],
    );
}

#[test]
fn output_has_limits() {
    let sparse = |name: &str, mebibytes: u32| {
        format!("{OUT} dd if=/dev/null of={name} bs=1048576 seek={mebibytes}")
    };
    refuses(
        "",
        &[
            (&sparse("truth.json", 33), "limit", "32 MiB"),
            (&sparse("large", 65), "limit", "64 MiB"),
            (
                &format!("{OUT} n=0; while [ $n -lt 10000 ]; do : >$n; n=$((n + 1)); done"),
                "limit",
                "10,000",
            ),
            (
                &format!("echo '{}1{}'", r#"{"a":"#.repeat(101), "}".repeat(101)),
                "limit",
                "100",
            ),
        ],
    );
}

#[test]
fn a_secret_of_the_environment_is_never_committed() {
    refuses(
        "",
        &[
            (r#"echo "{\"a\": \"$FEED_TOKEN\"}""#, "secret", "FEED_TOKEN"),
            (
                &format!("{OUT} echo $FEED_TOKEN >notes.md"),
                "secret",
                "notes.md",
            ),
            (&format!("{OUT} : >$FEED_TOKEN"), "secret", "FEED_TOKEN"),
            (
                r#"echo "{\"error\": {\"message\": \"bad $FEED_TOKEN\"}}" >"$PROSE_REPORT""#,
                "render_error",
                "bad [FEED_TOKEN]",
            ),
        ],
    );
}

#[test]
fn a_report_must_be_readable() {
    refuses(
        "",
        &[
            (
                r#"echo {}; echo nonsense >"$PROSE_REPORT""#,
                "report_invalid",
                "PROSE_REPORT",
            ),
            (
                r#"echo {}; echo '{"tokens": {"fresh": -1}}' >"$PROSE_REPORT""#,
                "report_invalid",
                "PROSE_REPORT",
            ),
            (
                r#"echo {}; mkfifo "$PROSE_REPORT""#,
                "report_invalid",
                "plain file",
            ),
        ],
    );
}

#[test]
fn a_declared_error_is_the_code_of_the_failure() {
    let room = Room::new();
    let script = r#"echo {}; echo '{"error": {"name": "feed-down", "message": "no answer"}}' >"$PROSE_REPORT""#;
    room.node("poll")
        .section("Errors", "- `feed-down`: the feed does not answer")
        .render(script);
    room.commit();
    room.prose("reconcile").exits(1).ran(&["poll"]);
    assert_eq!(
        room.last_receipt("poll")["reason"],
        json!({"code": "feed-down", "message": "no answer", "to": "src/poll.prose.md"})
    );
}

#[test]
fn a_postcondition_sees_the_prior_truth_and_the_inputs() {
    let room = Room::new();
    room.node("limit").render(r#"echo '{"most": 5}'"#);
    let conditions = "Postconditions:\n- It grows: `prior == null || truth.n > prior.n`\n- It fits: `truth.n + 1 <= inputs.limit.most`";
    room.node("count")
        .requires("`limit`: the limit")
        .requires("`n.json`: the count")
        .maintains(conditions)
        .render("cat n.json");
    for (n, code) in [(2, 0), (1, 1), (5, 1), (4, 0)] {
        room.commit_file("n.json", format!(r#"{{"n": {n}}}"#));
        room.prose("reconcile").exits(code);
    }
    assert_eq!(room.statuses("count"), "rendered failed failed rendered");
}

#[test]
fn a_truth_that_holds_the_workspace_path_gets_a_warning() {
    let room = Room::new();
    room.node("where")
        .render(r#"echo "{\"at\": \"$PROSE_OUT\"}""#);
    room.commit();
    room.pass(&["where"]).says("every render");
}
