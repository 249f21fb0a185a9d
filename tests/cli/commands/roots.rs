//! Finding the root, and the settings.

use serde_json::json;

use crate::room::Room;

fn add_copy(root: &Room, name: &str) {
    root.node(name)
        .requires("`data.json`: the data")
        .render("cat data.json");
}

#[test]
fn an_attached_root_watches_the_directory_that_holds_it() {
    let room = Room::new().rooted(".agents/prose");
    add_copy(&room, "copy");
    room.write("src/deep/code.txt", "");
    room.commit_file("data.json", r#"{"n": 1}"#);
    room.cd("src/deep").pass(&["copy"]);
    assert_eq!(room.truth("copy"), json!({"n": 1}));
    room.cd(".agents/prose/src").assert_quiet();
    room.prose("compile").ok();
    room.assert_sound();
}

#[test]
fn the_nearest_root_is_used_and_keeps_its_own_state() {
    let room = Room::new();
    let (native, attached) = (room.rooted("jobs/a"), room.rooted("apps/b/.agents/prose"));
    for (root, name, project) in [
        (&room, "top", "."),
        (&native, "native", "jobs/a"),
        (&attached, "attached", "apps/b"),
    ] {
        add_copy(root, name);
        room.write(
            &format!("{project}/data.json"),
            format!(r#"{{"in": "{project}"}}"#),
        );
    }
    room.commit();
    room.cd("jobs").pass(&["top"]);
    room.cd("jobs/a/scripts").pass(&["native"]);
    room.prose("reconcile --root apps/b")
        .ok()
        .ran(&["attached"]);
    assert_eq!(
        [native.truth("native"), attached.truth("attached")],
        [json!({"in": "jobs/a"}), json!({"in": "apps/b"})]
    );
    room.assert_quiet();
    room.assert_sound();
}

#[test]
fn contracts_may_lie_at_the_top_or_only_in_head() {
    let room = Room::new();
    add_copy(&room, "copy");
    room.commit_file("data.json", "{}");
    let sparse = room.clone_to("sparse", &["--sparse"]);
    sparse.pass(&["copy"]);
    sparse.assert_sound();
    room.git(&["mv", "src/copy.prose.md", "."]);
    room.commit();
    room.pass(&["copy"]);
}

#[test]
fn the_global_root_is_in_the_home_directory() {
    let room = Room::new();
    let global = room.beside("home/.agents/prose");
    global.node("mine").runtime("command", "echo {}").by_agent();
    global.git(&["init", "-q"]);
    global.commit();
    room.prose("reconcile --global --json")
        .ok()
        .outcome("mine", "rendered");
    assert_eq!(global.truth("mine"), json!({}));
}

#[test]
fn no_repository_root_or_commit_is_wrong_usage() {
    let room = Room::new();
    room.beside("tmp")
        .prose("status")
        .exits(2)
        .says("git prose init");
    room.prose("reconcile").exits(2).says("--root");
    add_copy(&room, "copy");
    room.prose("reconcile")
        .exits(2)
        .says("commit the contracts");
    room.prose("reconcile --root missing").exits(2);
}

#[test]
fn the_environment_outranks_the_env_file_and_that_git_config() {
    let room = Room::new();
    room.node("probe")
        .render(r#"echo "{\"model\": \"$PROSE_MODEL\"}""#);
    room.commit();
    let model = |room: &Room| {
        room.prose("trigger probe").ok();
        room.truth("probe")["model"].clone()
    };
    room.git(&["config", "prose.model", "config"]);
    assert_eq!(model(&room), "config");
    room.write(".env", "\u{feff}OPENPROSE_DEFAULT_MODEL=file\r\n");
    assert_eq!(model(&room), "file");
    assert_eq!(
        model(&room.with_env("OPENPROSE_DEFAULT_MODEL", "variable")),
        "variable"
    );
}

#[test]
fn a_bad_setting_is_named() {
    let room = Room::new();
    add_copy(&room, "copy");
    room.commit();
    for name in [
        "OPENPROSE_NOW",
        "OPENPROSE_MAX_PARALLEL",
        "OPENPROSE_PROMOTE",
    ] {
        room.with_env(name, "0")
            .prose("reconcile")
            .exits(2)
            .ran(&[])
            .says(name);
    }
    room.write(".env", "A=1\nOPENPROSE_MAX_RENDERS=two words\n");
    assert!(
        !room
            .prose("reconcile")
            .exits(2)
            .says("line 2")
            .stderr
            .contains("two words")
    );
}
