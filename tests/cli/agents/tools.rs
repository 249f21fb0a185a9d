//! `claude` and `codex`, as `.ci/real-agents` recorded them, and what any render is granted and denied.

mod confinement;

use serde_json::json;

use crate::room::Room;

const KEY: &str = "sk-test-0123456789abcdef";
const TRUTH: &str = r#"echo '{"n": 1}' >"$PROSE_OUT/truth.json""#;

/// A tool that runs `first`, and then prints and exits as it did in the recording.
fn replaying(tool: &str, recording: &str, first: &str) -> Room {
    let room = Room::new();
    room.node("job").runtime("timeout", "3s").by_agent();
    room.commit();
    let file = format!(
        "{}/tests/recorded/{tool}-{recording}.txt",
        env!("CARGO_MANIFEST_DIR")
    );
    let replay = format!(
        "replay() {{ tail -n +2 '{file}'; }}; end() {{ replay; exit $(head -n 1 '{file}'); }}"
    );
    let version = r#"[ "$1" = --version ] && { echo "${CLAUDE_CODE_TEST_VERSION:-2.1.259} (Claude Code)"; exit; }"#;
    let note = r#"echo $PROSE_NODE >>$HOME/renders; echo "$@" >$HOME/args"#;
    room.tool(tool, &[version, &replay, note, first, "end"].join("\n"));
    room.git(&["config", "prose.agent", tool]);
    room.with_env("ANTHROPIC_API_KEY", KEY)
        .with_env("OPENAI_API_KEY", KEY)
}

#[test]
fn a_good_run_reports_true_tokens_whatever_the_model_claims() {
    let claude = json!({"fresh": 220, "reused": 80, "input": 140, "output": 20, "cache_write": 60});
    let codex = json!({"fresh": 220, "reused": 80, "input": 200, "output": 20, "cache_write": 0});
    for (tool, tokens) in [("claude", claude), ("codex", codex)] {
        let room = replaying(
            tool,
            "good",
            &format!(r#"{TRUTH}; echo '{{"tokens": {{"fresh": 1}}}}' >"$PROSE_REPORT""#),
        );
        room.pass(&["job"]);
        let cost = json!({"provider": tool, "model": "mock-1", "tokens": tokens, "surprise_cause": "input"});
        assert_eq!(room.last_receipt("job")["cost"], cost);
        assert!(!room.read_home("args").contains(KEY));
    }
}

#[test]
fn a_refused_key_or_no_login_defers_and_no_other_node_is_tried() {
    for (tool, recording) in [
        ("claude", "401"),
        ("claude", "logged-out"),
        ("codex", "401"),
        ("codex", "logged-out"),
    ] {
        let room = replaying(tool, recording, "");
        room.node("other").by_agent();
        room.commit();
        room.prose("reconcile -j4")
            .exits(3)
            .ran(&["job"])
            .says("_API_KEY, or run");
        assert!(room.chain("job").is_empty());
    }
}

#[test]
fn no_credit_or_a_bad_key_sent_as_400_defers_with_no_receipt() {
    for (recording, why) in [
        ("no-credit", "Credit balance is too low"),
        ("bad-key", "set ANTHROPIC_API_KEY"),
    ] {
        let room = replaying("claude", recording, "");
        room.prose("reconcile").exits(3).ran(&["job"]).says(why);
        assert!(room.chain("job").is_empty());
    }
}

#[test]
fn a_claude_code_that_is_too_old_is_not_started() {
    let room = replaying("claude", "good", TRUTH);
    for version in ["2.1.258", "2.1.30", "1.9.999-beta"] {
        room.set_env("CLAUDE_CODE_TEST_VERSION", version);
        room.prose("reconcile")
            .exits(3)
            .ran(&[])
            .says("2.1.259 or later");
    }
    assert!(room.chain("job").is_empty());
    room.set_env("CLAUDE_CODE_TEST_VERSION", "2.10.0");
    room.pass(&["job"]);
}

#[test]
fn a_key_helper_that_claude_code_cannot_see_is_named() {
    let room = replaying("claude", "logged-out", "");
    room.write_home(".claude/settings.json", r#"{"apiKeyHelper": "my-key"}"#);
    room.prose("reconcile")
        .exits(3)
        .says("`apiKeyHelper`")
        .says("--settings FILE");
}

#[test]
fn a_codex_subscriber_is_billed_to_a_key_only_when_that_is_asked_for() {
    let logins = [
        (".codex/auth.json", "{}"),
        (
            ".codex/config.toml",
            "cli_auth_credentials_store = 'keyring'",
        ),
    ];
    for (file, text) in logins {
        let room = replaying(
            "codex",
            "good",
            &format!("printf %s \"$CODEX_API_KEY\" >$HOME/key; {TRUTH}"),
        );
        room.set_env("OPENAI_BASE_URL", "http://127.0.0.1:1/v1");
        room.pass(&["job"]);
        assert_eq!(room.read_home("key"), KEY);

        room.write_home(file, text);
        room.prose("trigger job").ok();
        assert_eq!(room.read_home("key"), "");
        assert!(!room.read_home("args").contains("openai_base_url"));
        assert_eq!(
            room.read_home("args").contains("keyring"),
            text.contains("keyring")
        );

        room.set_env("CODEX_API_KEY", "sk-asked-0123456789");
        room.prose("trigger job").ok();
        assert_eq!(room.read_home("key"), "sk-asked-0123456789");
    }
}

#[test]
fn a_tool_is_stopped_when_it_passes_a_cap_and_what_it_streamed_is_counted() {
    for tool in ["claude", "codex"] {
        let room = replaying(
            tool,
            "cap",
            &format!("{TRUTH}; replay | grep -v modelUsage; sleep 60; echo late >$HOME/args"),
        );
        room.node("job").runtime("max_tokens", "500").by_agent();
        room.commit();
        room.prose("reconcile").exits(1).ran(&["job"]);
        let receipt = room.last_receipt("job");
        assert_eq!(receipt["reason"]["code"], "token_limit");
        assert_eq!(receipt["cost"]["tokens"]["fresh"], 550);
        assert_ne!(room.read_home("args"), "late\n");
    }
}

#[test]
fn a_busy_or_absent_server_is_tried_again_and_then_defers() {
    let cases = [
        ("claude", "429"),
        ("claude", "500"),
        ("claude", "absent"),
        ("codex", "429"),
        ("codex", "500"),
    ];
    std::thread::scope(|scope| {
        for (tool, recording) in cases {
            scope.spawn(move || {
                let room = replaying(tool, recording, "");
                assert!(
                    room.prose("reconcile")
                        .exits(3)
                        .says("try again later")
                        .renders
                        .len()
                        > 1
                );
                assert!(room.chain("job").is_empty());
            });
        }
    });
    replaying("codex", "absent", "replay; sleep 60")
        .prose("reconcile")
        .exits(3)
        .says("could not reach");
}

#[test]
fn exit_0_without_a_truth_fails_with_its_cost() {
    for (tool, recording, code) in [
        ("claude", "denied", "denied"),
        ("claude", "refusal", "refusal"),
        ("codex", "denied", "truth_missing"),
        ("codex", "refusal", "truth_missing"),
    ] {
        let room = replaying(tool, recording, "");
        room.prose("reconcile").exits(1).ran(&["job"]);
        let receipt = room.last_receipt("job");
        assert_eq!(receipt["reason"]["code"], code);
        assert!(receipt["cost"]["tokens"]["fresh"].as_u64() > Some(0));
    }
}

#[test]
fn an_agent_that_never_ends_is_stopped_as_gently_as_it_allows() {
    // What a tool has streamed is counted, however it ends.
    let cases = [
        ("claude", "trap end INT", 110),
        ("codex", "trap end INT", 110),
        (
            "claude",
            "trap '' INT; trap 'exit 143' TERM; replay | grep -v modelUsage",
            110,
        ),
        ("codex", "trap '' INT TERM; mkdir .git .codex", 0),
    ];
    std::thread::scope(|scope| {
        for (tool, traps, fresh) in cases {
            scope.spawn(move || {
                let room = replaying(
                    tool,
                    "timeout",
                    &format!("{TRUTH}; {traps}; while :; do sleep 0.1; done"),
                );
                // `start` restores SIGINT, which a suite that runs in the background ignores.
                room.start("reconcile").wait().exits(1).ran(&["job"]);
                let receipt = room.last_receipt("job");
                assert_eq!(
                    (
                        &receipt["reason"]["code"],
                        &receipt["cost"]["tokens"]["fresh"]
                    ),
                    (&json!("timeout"), &json!(fresh))
                );
                assert_eq!(receipt["cost"]["unknown"] == true, fresh == 0);
                room.assert_sound();
            });
        }
    });
}

#[test]
fn the_agents_key_reaches_no_truth_and_no_command() {
    let room = replaying(
        "claude",
        "good",
        r#"echo "{\"k\": \"$(echo $ANTHROPIC_API_KEY | base64)\"}" >"$PROSE_OUT/truth.json""#,
    );
    room.node("plain")
        .render(r#"echo "{\"k\": \"$ANTHROPIC_API_KEY\"}""#);
    room.commit();
    room.prose("reconcile")
        .exits(1)
        .says("holds the value of ANTHROPIC_API_KEY");
    assert_eq!(room.truth("plain")["k"], "");
}

#[test]
fn what_is_missing_defers_until_it_is_there_and_is_then_granted() {
    let room = replaying(
        "claude",
        "good",
        &format!("cp skills/docs/pdf/SKILL.md mcp.json $HOME; {TRUTH}"),
    );
    let tools = "- `cli:frob`\n- `mcp:tracker`\n- `cli:extra`: optional";
    room.node("job")
        .section("Tools", tools)
        .section("Skills", "- docs:pdf")
        .section("Environment", "- `REGION`")
        .by_agent();
    room.commit();
    room.prose("compile --check").ok();
    let report = room.prose("preflight --json").exits(1).row("job");
    assert_eq!(
        [
            report["missing"].as_array().unwrap().len(),
            report["optional"].as_array().unwrap().len()
        ],
        [4, 1]
    );
    room.prose("reconcile")
        .exits(3)
        .ran(&[])
        .says("cli:frob")
        .says("mcp:tracker")
        .says("docs:pdf")
        .says("REGION");

    room.tool("frob", "");
    room.write_home(
        ".codex/config.toml",
        "[mcp_servers.tracker]\ncommand = 'track'\n[mcp_servers.other]\ncommand = 'no'\n",
    );
    room.write_home(".agents/skills/pdf/SKILL.md", "Read PDFs.");
    room.set_env("REGION", "north");
    assert!(
        !room
            .prose("preflight job")
            .ok()
            .says("cli:extra")
            .stdout
            .contains("north")
    );
    room.pass(&["job"]);
    assert!(room.read_home("args").contains("Bash(frob:*) mcp__tracker"));
    assert_eq!(
        (
            room.read_home("SKILL.md").as_str(),
            room.read_home("mcp.json").contains("other")
        ),
        ("Read PDFs.", false)
    );
}

#[test]
fn a_confined_render_writes_only_in_its_workspace() {
    let room = Room::new();
    room.git(&["config", "--global", "--unset", "prose.allowWrite"]);
    let attempts = format!(
        "for f in $HOME/x {}/x $PROSE_OUT/../../x; do (: >$f) 2>/dev/null && n=$((n+1)); done",
        room.dir.display()
    );
    let line =
        format!(r#"n=0; {attempts}; mv $(mktemp) $PROSE_OUT/a && echo "{{\"escaped\": $n}}""#);
    room.node("job").runtime("command", &line).by_agent();
    room.commit();
    let pass = room.prose("reconcile").ok();
    if room.prose("preflight --json").json()["confined"] == false {
        pass.says("no Landlock");
        return assert!(!room.prose("trigger job").stderr.contains("no Landlock"));
    }
    assert_eq!(room.truth("job")["escaped"], 0);
    room.git(&["config", "prose.allowWrite", "~/"]);
    room.prose("trigger job").ok();
    assert_eq!(room.truth("job")["escaped"], 1);
}

#[test]
fn only_a_contract_that_lists_web_may_search() {
    for (tool, with, without) in [
        ("claude", "Grep,WebSearch,WebFetch", "Grep --"),
        ("codex", "\"live\"", "\"disabled\""),
    ] {
        let room = replaying(tool, "good", TRUTH);
        room.pass(&["job"]);
        assert!(room.read_home("args").contains(without));
        room.node("job").section("Tools", "- `web`").by_agent();
        room.commit();
        room.pass(&["job"]);
        assert!(room.read_home("args").contains(with));
    }
}
