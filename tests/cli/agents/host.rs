//! What surrounds a command: git's version and settings, `.env`, and the render that may have started it.

use crate::room::Room;

const PROGRAM: &str = env!("CARGO_BIN_EXE_git-prose");

fn with_a_job() -> Room {
    let room = Room::new();
    room.node("job").requires("`in.txt`").render("echo {}");
    room.commit_file("in.txt", "1");
    room
}

#[test]
fn an_old_git_is_refused_before_any_render_and_not_asked_in_a_quiet_pass() {
    let room = with_a_job();
    room.pass(&["job"]);
    let git = room.sh("command -v git").ok().stdout;
    room.tool(
        "git",
        &format!(
            "[ \"$1\" = version ] && exec echo git version 2.33.0\nexec {} \"$@\"",
            git.trim()
        ),
    );
    room.assert_quiet();
    room.commit_file("in.txt", "2");
    let head = room.head();
    room.prose("reconcile")
        .exits(2)
        .ran(&[])
        .says("2.33.1")
        .says("2.33.0");
    room.prose("status").ok();
    assert_eq!(room.head(), head);
    room.assert_sound();
}

#[test]
fn settings_given_to_git_for_one_command_count() {
    let room = with_a_job();
    room.git(&["config", "prose.commitSuffix", "[file]"]);
    let counted = room.with_env("GIT_CONFIG_COUNT", "1");
    counted.set_env("GIT_CONFIG_KEY_0", "prose.commitSuffix");
    counted.set_env("GIT_CONFIG_VALUE_0", "[count]");
    counted.pass(&["job"]);
    assert!(room.git(&["log", "-1", "--format=%s"]).ends_with("[count]"));

    room.commit_file("in.txt", "2");
    room.write_home(
        "hooks/reference-transaction",
        "#!/bin/sh\n: >\"$HOME/hooked\"\n",
    );
    room.sh("chmod +x ~/hooks/*").ok();
    let hooks = format!("core.hooksPath={}", room.home("hooks").display());
    counted.git(&[
        "-c",
        "prose.commitSuffix=[it's a=b!]",
        "-c",
        "user.name=Bot",
        "-c",
        &hooks,
        "prose",
        "reconcile",
    ]);
    assert!(
        room.git(&["log", "-1", "--format=%s %an"])
            .ends_with("[it's a=b!] Bot")
    );
    assert!(room.home("hooked").exists());
    room.try_git(&["-c", "prose.jobs=0", "prose", "reconcile"])
        .exits(2)
        .says("prose.jobs");
}

#[test]
fn a_render_is_kept_from_a_pass_only_in_its_own_repository() {
    let room = Room::new();
    let other = room.clone_to("other", &[]);
    other.node("inner").render(&format!(
        "cd '{}'; '{PROGRAM}' reconcile --wait >&2; echo {{}}",
        room.dir.display()
    ));
    other.commit();
    room.git(&["config", "prose.sandbox", "off"]);
    let both = format!(
        "for dir in '{}' '{}'",
        room.dir.display(),
        other.dir.display()
    );
    room.node("outer").render(&format!(
        "{both}; do cd \"$dir\"; '{PROGRAM}' reconcile --wait >&2; done; echo {{}}"
    ));
    room.commit();
    room.with_env("PROSE_NODE", "left over")
        .pass(&["outer", "inner"]);
    assert_eq!(other.statuses("inner"), "rendered");
}

#[test]
fn another_programs_line_in_the_env_file_is_skipped_and_never_shown() {
    let room = Room::new();
    room.node("inbox")
        .gateway()
        .section("Environment", "- `CITY`: where")
        .render(r#"echo "{\"in\": \"$CITY\"}""#);
    room.commit();
    room.write(
        ".env",
        b"APP_NAME=My App\nOWNER=O'Brien\n# caf\xe9\nCITY='New York'\n",
    );
    let output = room
        .prose("trigger inbox --data 1")
        .ok()
        .says("skipped line 1");
    assert!(
        !output.stderr.contains("App") && !output.stderr.contains("Brien"),
        "{output}"
    );
    assert_eq!(room.truth("inbox")["in"], "New York");
}

#[test]
fn compile_says_that_a_variable_causes_no_render() {
    let room = Room::new();
    room.function("fetch", "", "page")
        .section("Environment", "- `PROXY`: optional")
        .render("echo {}");
    room.node("job")
        .section("Environment", "- `CITY`: where")
        .executes("let it = call fetch\nreturn it");
    room.commit();
    room.prose("compile")
        .ok()
        .says("CITY; changing it causes no render")
        .says("PROXY; changing it causes no render");
}

#[test]
fn a_postcondition_that_would_never_end_fails_by_name() {
    let nested = (0..8).fold("true".to_owned(), |body, depth| {
        format!("truth.all.all(x{depth}, {body})")
    });
    let doubled = format!("[truth.text]{}.size() > 0", ".map(a, a + a)".repeat(60));
    for condition in [format!("{nested} || true"), doubled] {
        let room = Room::new();
        let truth = serde_json::json!({ "all": vec!["a".repeat(1600); 200], "text": "abc" });
        room.write_home("truth.json", &truth.to_string());
        room.node("job")
            .maintains(&format!("Postconditions:\n- Slow: `{condition}`"))
            .render("cat ~/truth.json");
        room.commit();
        room.prose("reconcile")
            .exits(1)
            .says("limit of 20000000 steps")
            .says("Slow");
    }
}

#[test]
fn a_relative_path_under_allow_write_gets_a_warning() {
    let room = Room::new();
    room.node("a").render("echo {}");
    room.commit();
    room.git(&["config", "prose.allowWrite", "cache"]);
    room.prose("status")
        .ok()
        .says("`prose.allowWrite` cache is ignored");
}
