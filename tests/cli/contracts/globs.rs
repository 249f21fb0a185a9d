//! Every way to spell a file or a directory, and globs that match nothing.

use serde_json::json;

use crate::room::Room;

const COUNT: &str = r#"echo "{\"n\": $(find . -type f ! -path './scripts/*' | wc -l)}""#;

#[test]
fn a_watcher_runs_after_the_publisher_however_the_directory_is_spelt() {
    for (dir, watches, publishes) in [
        ("docs/v1.2", "docs/v1.2/", "docs/v1.2/*.md"),
        ("docs/v1.2", "./docs/v1.2", "docs/**/*.md"),
        ("docs/v1.2", "docs/*/*.md", "docs/v1.2"),
        (
            "docs/v1.2",
            "docs/{v1.1,v1.2}/",
            "{docs,site}/v1.2/*.{md,txt}",
        ),
        ("lib/next.js", "lib/next.js/", "lib/*/a.md"),
        ("pages/[id]", "pages/[id]/", r"pages/\[id\]/*.md"),
    ] {
        let room = Room::new();
        let write = format!("mkdir -p '{dir}'; cp in.txt '{dir}/a.md'");
        room.node("write")
            .requires("`in.txt`")
            .runtime("publish", publishes)
            .render(&write);
        room.node("read")
            .requires(&format!("`{watches}`"))
            .render(&format!("cat '{dir}/a.md'"));
        for n in [1, 2] {
            room.commit_file("in.txt", json!({ "n": n }).to_string());
            room.pass(&["write", "read"]);
            assert_eq!(
                room.truth("read"),
                json!({ "n": n }),
                "{watches} after {publishes}"
            );
        }
        room.assert_quiet();
    }
}

#[test]
fn a_name_that_only_might_be_a_directory_closes_no_loop() {
    let room = Room::new();
    room.node("first")
        .requires("`app.properties`")
        .render("echo {}");
    room.node("second")
        .requires("the whole truth of `first`")
        .runtime("publish", "**/*.fr.md")
        .render(": >a.fr.md");
    room.commit_file("app.properties", "1");
    room.pass(&["first", "second"]);
    room.assert_quiet();
}

#[test]
fn a_file_published_behind_a_link_reaches_its_watcher_in_the_next_pass() {
    let room = Room::new();
    room.node("write")
        .requires("`in.txt`")
        .runtime("publish", "out/*.md")
        .render("mkdir -p out; cp in.txt out/a.md");
    room.node("read")
        .requires("`latest/`")
        .render("cat latest/a.md || echo {}");
    room.sh("ln -s out latest").ok();
    for n in [1, 2] {
        room.commit_file("in.txt", json!({ "n": n }).to_string());
        room.prose("reconcile").ok();
        room.prose("reconcile").ok();
        assert_eq!(room.truth("read"), json!({ "n": n }));
    }
}

#[test]
fn braces_work_in_needs_exclusions_families_and_publish() {
    let room = Room::new();
    room.node("count")
        .requires("`d/*.{md,txt}`, `top.{md,txt}`, `!d/{old,older}.*`")
        .render(COUNT);
    let copy = r#"mkdir -p out; cp "$PROSE_KEY" out/; : >out/stray.rs"#;
    room.node("copy")
        .requires("each `d/{a,b}.*`")
        .section("Runtime", "- publish: out/*.{md,txt}")
        .render(copy);
    ["d/a.md", "d/b.txt", "d/c.rs", "d/old.md", "top.txt"]
        .iter()
        .for_each(|path| room.write(path, "1"));
    room.commit();
    room.pass(&["count", "copy@d/a.md", "copy@d/b.txt"]);
    assert_eq!(room.truth("count"), json!({ "n": 3 }));
    assert_eq!(room.git(&["ls-files", "out"]), "out/a.md\nout/b.txt");
    room.commit_file("d/older.txt", "2");
    room.assert_quiet();
    room.commit_file("d/new.txt", "2");
    room.pass(&["count"]);
}

#[test]
fn braces_cannot_multiply_without_end_or_leave_the_project() {
    for (glob, why) in [
        ("{a,b}".repeat(40) + "/*", "limit of 256"),
        ("{..,d}/*".to_owned(), "outside the project"),
    ] {
        let room = Room::new();
        room.node("count")
            .requires(&format!("`{glob}`"))
            .render(COUNT);
        room.commit();
        room.prose("reconcile").exits(1).ran(&[]).says(why);
    }
}

#[test]
fn a_glob_that_matches_nothing_is_reported_until_it_does() {
    let room = Room::new();
    room.node("count")
        .requires("`pages/[id]/*.md`")
        .requires("`later/*.md`")
        .render(COUNT);
    room.commit_file("pages/[id]/a.md", "1");
    room.pass(&["count"]);
    room.assert_quiet();
    let commands = [
        "status",
        "status --json",
        "lint",
        "lint --json",
        "compile --check",
    ];
    for command in commands {
        room.prose(command)
            .ok()
            .says("`later/*.md` matches no file");
    }
    room.prose("status").says(r"write `pages/\[id\]/*.md`");
    room.replace("src/count.prose.md", "[id]", r"\[id\]");
    room.commit_file("later/a.md", "1");
    room.pass(&["count"]);
    assert_eq!(room.truth("count"), json!({ "n": 2 }));
    for command in commands {
        assert!(
            !room.prose(command).to_string().contains("matches no file"),
            "{command}"
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn names_that_are_not_utf8_are_refused_and_left_as_they_are() {
    let room = Room::new();
    room.node("count").requires("`en/*.md`").render(COUNT);
    room.node("page")
        .requires("each `en/*.md`")
        .render("echo {}");
    room.node("beside")
        .runtime("publish", "en/*.txt")
        .render("mkdir en; : >en/a.txt");
    room.node("odd")
        .runtime("publish", "out/*")
        .render(r#"mkdir out; : >"$(printf 'out/\377')""#);
    room.write("en/a.md", "1");
    room.sh(r#"echo 1 >"$(printf 'en/caf\350.md')"; echo 2 >"$(printf 'en/caf\351.md')""#)
        .ok();
    room.commit();
    let pass = room
        .prose("reconcile")
        .exits(1)
        .ran(&["page@en/a.md", "beside", "odd"]);
    pass.says(r"en/caf\350.md")
        .says(r"en/caf\351.md")
        .says(r"`out/\377` is not UTF-8");
    assert_eq!(room.status("count")["state"], "held");
    assert_eq!(
        room.git(&["ls-files", "en"]),
        "en/a.md\nen/a.txt\n\"en/caf\\350.md\"\n\"en/caf\\351.md\""
    );
    room.assert_sound();
    room.sh("git rm -q 'en/caf*'").ok();
    room.commit();
    room.prose("reconcile").ran(&["count"]);
}
