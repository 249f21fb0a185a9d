//! The job of `add changelog`: each entry ends up under the release that has its commit.

use crate::room::Room;

const NODE: &str = "changelog@CHANGELOG.md";
const START: &str = "# Log\n\n## Unreleased\n\n## 1.0.0 - 2025-01-01\n\n- First\n";

/// Writes the subject of each commit that it is given as an entry, and says nothing of where they came from.
const AGENT: &str = r#"sed -n 's/.*"subject": "\(.*\)".*/- \1/p' "$PROSE_RENDER" >"$TMPDIR/new"
awk -v new="$TMPDIR/new" '{ print } /^## Unreleased/ { print ""; while ((getline line <new) > 0) print line; getline; held = 1 }
    held && (getline) > 0 { if ($0 !~ /^- /) print ""; print } { held = 0 }' CHANGELOG.md >"$TMPDIR/log"
cp "$TMPDIR/log" CHANGELOG.md; echo {} >"$PROSE_OUT/truth.json""#;

/// Its work waits on a side branch.
fn project() -> Room {
    let room = Room::new();
    room.write("CHANGELOG.md", START);
    room.commit_file("shelf/__init__.py", "");
    room.git(&["tag", "v1.0.0"]);
    room.agent(AGENT);
    room.prose("add changelog").ok();
    room.commit();
    room.pass(&[]);
    room
}

fn change(room: &Room, subject: &str) {
    room.write(&format!("shelf/{subject}.py"), "");
    room.git(&["add", "-A"]);
    room.git(&["commit", "-qm", subject]);
}

/// The headings and entries above 1.0.0, once all that waits is accepted.
fn accepted(room: &Room) -> String {
    room.prose("accept").ok();
    room.assert_quiet();
    let text = room.read("CHANGELOG.md");
    assert!(
        text.ends_with("\n\n## 1.0.0 - 2025-01-01\n\n- First\n"),
        "{text}"
    );
    let lines = text.lines().skip(1).take_while(|it| !it.contains("1.0.0"));
    let words = lines.filter_map(|line| line.split(' ').nth(1));
    words.collect::<Vec<_>>().join(" ")
}

#[test]
fn releases_are_written_one_at_a_time_and_a_tag_alone_is_free() {
    let room = project();
    for (subject, tag) in [
        ("a", "v1.1.0"),
        ("b", "v1.2.0-rc.1"),
        ("c", "v1.2.0"),
        ("d", "nightly"),
    ] {
        change(&room, subject);
        room.git(&["tag", tag]);
    }
    room.pass(&[NODE; 3]);
    assert_eq!(accepted(&room), "Unreleased d 1.2.0 c b 1.1.0 a");
    room.git(&["tag", "-am", "Out", "v1.3.0"]);
    room.pass(&[]).says("v1.3.0 was tagged");
    assert_eq!(accepted(&room), "Unreleased 1.3.0 d 1.2.0 c b 1.1.0 a");
    assert!(
        room.read("CHANGELOG.md")
            .contains("## 1.3.0 - 2026-03-02\n")
    );
    room.assert_sound();
}

#[test]
fn an_entry_that_waits_stays_out_of_a_release_that_is_headed_by_hand() {
    for heading in ["## 1.1.0", "## Unreleased\n\n## 1.1.0"] {
        let room = project();
        change(&room, "a");
        room.pass(&[NODE]);
        let release = room.head();
        change(&room, "b");
        room.pass(&[NODE]);
        room.replace("CHANGELOG.md", "## Unreleased", heading);
        room.commit();
        room.pass(&[]);
        room.git(&["tag", "v1.1.0", &release]);
        room.pass(&[]);
        assert_eq!(accepted(&room), "Unreleased b 1.1.0 a");
    }
}

#[test]
fn an_entry_stays_out_of_a_release_that_its_commit_is_rebased_onto() {
    let room = project();
    change(&room, "b");
    room.pass(&[NODE]);
    room.git(&["checkout", "-qb", "upstream", "HEAD~"]);
    change(&room, "a");
    room.git(&["tag", "v1.1.0"]);
    room.git(&["rebase", "-q", "upstream", "main"]);
    room.pass(&[NODE; 2]);
    assert!(accepted(&room).ends_with("b 1.1.0 a"));
}

#[test]
fn an_amend_does_not_buy_the_commits_before_it_again() {
    let room = project();
    change(&room, "a");
    change(&room, "b");
    room.pass(&[NODE]);
    room.git(&["commit", "-q", "--amend", "-m", "c"]);
    room.pass(&[NODE]);
    assert_eq!(accepted(&room), "Unreleased c b a");
}

#[test]
fn only_renders_with_new_commits_are_quoted_as_paid() {
    let room = Room::new();
    room.write("CHANGELOG.md", START);
    room.commit_file("shelf/__init__.py", "");
    room.git(&["tag", "v1.0.0"]);
    room.commit_file("CHANGELOG.md", format!("{START}- Second\n"));
    room.prose("add changelog")
        .ok()
        .says("1 render, for nothing")
        .says("0 KB, for nothing");
    change(&room, "a");
    let quote = room.prose("quote --json").ok().json();
    for tokens in ["first_tokens", "tokens"] {
        assert_eq!(quote["nodes"][0][tokens]["output"], 1000);
    }
}

#[test]
fn a_branch_that_is_merged_after_a_tag_is_not_in_that_release() {
    let room = project();
    room.git(&["checkout", "-qb", "topic"]);
    change(&room, "early");
    room.git(&["checkout", "-q", "main"]);
    room.advance("1h");
    change(&room, "a");
    room.git(&["tag", "v1.1.0"]);
    room.git(&["merge", "-q", "--no-edit", "topic", "-m", "Merge"]);
    room.pass(&[NODE; 2]);
    assert_eq!(accepted(&room), "Unreleased Merge early 1.1.0 a");
}

#[test]
fn a_tag_that_comes_after_a_later_one_still_gets_its_entries() {
    let room = project();
    change(&room, "a");
    room.pass(&[NODE]);
    let earlier = room.head();
    change(&room, "b");
    room.git(&["tag", "v1.2.0"]);
    room.pass(&[NODE]);
    room.git(&["tag", "v1.1.0", &earlier]);
    room.pass(&[]);
    assert_eq!(accepted(&room), "Unreleased 1.2.0 b 1.1.0 a");
}

#[test]
fn rejected_work_of_two_releases_is_not_bought_again() {
    let room = project();
    room.prose("accept").ok();
    change(&room, "a");
    room.git(&["tag", "v1.1.0"]);
    change(&room, "b");
    room.pass(&[NODE; 2]);
    room.prose("reject changelog").ok();
    room.pass(&[]);
    assert!(!room.git(&["show", "prose:CHANGELOG.md"]).contains("1.1.0"));
    change(&room, "c");
    room.prose("reconcile").ok();
    assert_eq!(accepted(&room), "Unreleased c b 1.1.0 a");
}

#[test]
fn a_runner_fetches_tags_and_one_that_lacks_them_buys_nothing() {
    let room = project();
    change(&room, "a");
    room.pass(&[NODE]);
    room.prose("accept").ok();
    let server = room.clone_to("server", &["--bare", "--single-branch"]);
    let runners = [("plain", "--depth=1"), ("tagless", "--no-tags")];
    let runners = runners.map(|(name, flag)| server.clone_to(name, &[flag]));
    for (runner, version) in runners.iter().zip(["1.1.0", "1.2.0"]) {
        server.git(&["tag", &format!("v{version}"), "main"]);
        runner
            .prose("reconcile --sync")
            .ok()
            .ran(&[])
            .says("was tagged");
    }
    assert!(
        server
            .git(&["show", "prose:CHANGELOG.md"])
            .contains("## 1.1.0 - 2026-03-02\n\n- a\n")
    );
    room.clone_to("blind", &["--no-tags", "--single-branch"])
        .assert_quiet();
}

#[test]
fn a_changelog_that_a_tool_writes_is_declined() {
    for (path, text, tool) in [
        (
            "CHANGELOG.md",
            "# Log\n\n<!-- towncrier release notes start -->\n",
            "towncrier",
        ),
        ("pyproject.toml", "[tool.towncrier]\n", "towncrier"),
        ("cliff.toml", "", "git-cliff"),
        (".cz.toml", "update_changelog_on_bump = true", "Commitizen"),
    ] {
        let room = Room::new();
        room.commit_file(path, text);
        room.prose("add changelog").exits(2).says(tool);
        room.prose("add changelog --file CHANGELOG.md").ok();
    }
}

#[test]
fn an_edit_can_be_confined_to_any_section() {
    let room = Room::new();
    room.write(
        "README.md",
        "# A\r\n\r\n## Usage\r\n\r\nold\r\n\r\n## More\r\n\r\nold\r\n",
    );
    let edits = |script: &str| {
        room.node("usage")
            .requires("each `./README.md`")
            .runtime("edit", "README.md")
            .runtime("section", "Usage")
            .render(&format!("sed -i '{script}' README.md; echo {{}}"));
        room.commit();
        room.prose("reconcile")
    };
    edits("s/old/new/").exits(1).says("outside the section");
    edits("s/.$//; 5s/old/new/").ok();
    assert_eq!(
        room.read("README.md"),
        "# A\r\n\r\n## Usage\r\n\r\nnew\r\n\r\n## More\r\n\r\nold\r\n"
    );
}
