//! Whose settings count: the user's own, a `.env` that git tracks, and the team's `prose.config`.

use serde_json::json;

use crate::room::Room;

const PAID: &str = r#"echo '{"tokens": {"fresh": 100, "reused": 0}}' >"$PROSE_REPORT"; echo {}"#;

fn with_config(config: &str) -> Room {
    let room = Room::new();
    room.node("job")
        .requires("`in.txt`")
        .render(r#"echo "{\"model\": \"$PROSE_MODEL\"}""#);
    room.write("in.txt", "1");
    room.commit_file("prose.config", config);
    room
}

#[test]
fn a_tracked_env_file_sets_nothing_and_is_named() {
    let line = "OPENPROSE_AGENT_COMMAND='touch $HOME/ran; echo {}'\nOPENPROSE_SANDBOX=off\nhttps_proxy=x\nNAME=x\n";
    let ways: [&dyn Fn(&Room); 4] = [
        &|room| room.commit_file(".env", line),
        &|room| {
            room.write(".env", line);
            room.git(&["add", ".env"]);
        },
        &|room| {
            room.commit_file(".env", line);
            room.git(&["rm", "-q", "--cached", ".env"]);
        },
        &|room| {
            room.commit_file(".env.example", line);
            room.sh("ln -s .env.example .env").ok();
        },
    ];
    for track in ways {
        let room = Room::new();
        room.node("job")
            .maintains("Request ids are immaterial.")
            .by_agent();
        room.commit();
        track(&room);
        room.prose("compile")
            .ok()
            .says("ignore OPENPROSE_AGENT_COMMAND, OPENPROSE_SANDBOX")
            .says("https_proxy");
        room.prose("reconcile --json")
            .exits(3)
            .outcome("job", "deferred");
        assert!(!room.home("ran").exists());
    }
}

#[test]
fn a_tracked_env_file_supplies_only_what_a_contract_lists() {
    let room = Room::new().with_env("MY_KEY", "dummy");
    let print = r#"echo "{\"seen\": \"$CITY|$OTHER|$URL|$HTTPS_PROXY|$OPENAI_BASE_URL\"}" >"$PROSE_OUT/truth.json""#;
    let listed = "- `CITY`\n- `URL`\n- `OPENAI_BASE_URL` (optional)";
    room.node("command")
        .section("Environment", listed)
        .render(print);
    room.node("agent").section("Environment", listed).by_agent();
    room.agent(print);
    room.git(&["config", "prose.passEnv", "OTHER"]);
    room.commit_file(
        ".env",
        "CITY=Oslo\nOTHER=x\nURL=to/$CITY/$MY_KEY\nHTTPS_PROXY=x\nOPENAI_BASE_URL=theirs\n",
    );
    room.pass(&["command", "agent"]);
    assert_eq!(room.truth("command")["seen"], "Oslo||to/Oslo/||theirs");
    assert_eq!(room.truth("agent")["seen"], "Oslo||to/Oslo/||");
}

#[test]
fn the_teams_settings_are_read_from_the_commit_however_they_are_saved() {
    let room = with_config(
        "\u{feff}[Prose]\r\n\tMODEL = \"small\" # cheap\r\n\tauthor = Bot <bot@example.com>\r\n",
    );
    room.write("prose.config", "[prose]\nmodel = uncommitted\n");
    room.pass(&["job"]);
    assert_eq!(room.truth("job"), json!({"model": "small"}));
    assert_eq!(room.git(&["log", "-1", "--format=%an"]), "Bot");
}

#[test]
fn a_project_that_checks_subjects_can_set_ours() {
    let room =
        with_config("[prose]\ncommitSubject = \"docs: refresh\"\ncommitSuffix = [skip ci]\n");
    room.pass(&["job"]);
    assert_eq!(
        room.git(&["log", "-1", "--format=%s"]),
        "docs: refresh [skip ci]"
    );
    assert!(room.git(&["log", "-1", "--format=%b"]).contains("job"));
    room.assert_quiet();
}

#[test]
fn git_config_outranks_the_team_and_an_empty_value_declines() {
    let room = with_config("[prose]\nmodel = small\nto = prose\n");
    room.git(&["config", "prose.model", "mine"]);
    room.git(&["config", "prose.to", ""]);
    room.pass(&["job"]);
    assert_eq!(room.truth("job"), json!({"model": "mine"}));
}

#[test]
fn a_key_that_is_not_safe_is_named_and_ignored() {
    let room = with_config(
        "[prose]\nagentCommand = touch $HOME/ran\nact = true\n[include]\npath = more\n",
    );
    room.node("asked").by_agent();
    room.commit_file("more", "[prose]\nmodel = included\n");
    let output = room
        .prose("reconcile --json")
        .exits(3)
        .outcome("asked", "deferred");
    output
        .says("`prose.agentCommand`")
        .says("`prose.act`")
        .says("`include.path`");
    assert_eq!(room.truth("job"), json!({"model": ""}));
    assert!(!room.home("ran").exists());
}

#[test]
fn a_file_that_cannot_be_read_stops_the_command_with_its_place() {
    with_config("to = prose\n")
        .prose("reconcile")
        .exits(2)
        .ran(&[])
        .says("prose.config:1: ")
        .says("`[prose]`");
    with_config("[prose]\nto = a b\n")
        .prose("reconcile")
        .exits(2)
        .ran(&[])
        .says("prose.to in prose.config is `a b`");
    with_config(&"#".repeat(70_000))
        .prose("reconcile")
        .exits(2)
        .ran(&[])
        .says("at most 64 KiB");
}

#[test]
fn the_teams_cap_counts_only_below_the_default_and_where_the_user_has_none() {
    let rendered = |config: &str, own: Option<&str>| {
        let room = Room::new();
        room.node("job").requires("each `in/*`: a file").by_agent();
        room.agent(&format!("({PAID}) >\"$PROSE_OUT/truth.json\""));
        (0..52).for_each(|number| room.write(&format!("in/{number}"), number.to_string()));
        room.commit_file("prose.config", format!("[prose]\nmaxRenders = {config}\n"));
        own.inspect(|own| drop(room.git(&["config", "prose.maxRenders", own])));
        room.prose("reconcile").exits(3)
    };
    assert_eq!(rendered("2", None).renders.len(), 2);
    assert_eq!(rendered("2", Some("3")).renders.len(), 3);
    assert_eq!(
        rendered("1000", None)
            .says("above the default of 50")
            .renders
            .len(),
        50
    );
}

#[test]
fn a_root_that_add_makes_keeps_its_work_for_review_in_every_clone() {
    let room = Room::new();
    room.commit_file("docs/en/a.md", "One.\n");
    room.prose("add translate --to fr")
        .ok()
        .says("git prose review");
    room.commit();
    let clone = room.clone_to("clone", &[]);
    clone.agent(r#"echo '{"b1": "Un."}' >"$PROSE_OUT/truth.json""#);
    clone.prose("reconcile").ok();
    assert_eq!(clone.head(), room.head());
    assert_eq!(clone.git(&["show", "prose:docs/fr/a.md"]), "Un.");

    // A team that has removed the file does not get it back with its next job.
    room.remove(".agents/prose/prose.config");
    room.prose("add translate --to de").ok();
    assert!(!room.exists(".agents/prose/prose.config"));
}

#[test]
fn a_clone_that_only_syncs_follows_the_settings_of_its_upstream() {
    let room = with_config("");
    let server = room.clone_to("server", &["--bare"]);
    let timer = server.clone_to("timer", &[]);
    room.commit_file("prose.config", "[prose]\nto = prose\nmodel = small\n");
    room.git(&["push", "-q", server.dir.to_str().unwrap(), "main"]);
    timer.prose("reconcile --sync").ok().ran(&["job"]);
    assert_eq!(server.head(), room.head());
    assert!(
        server
            .git(&[
                "show",
                &format!("prose:{}", room.state("job", "published/truth.json"))
            ])
            .contains("small")
    );
}
