//! Files that nodes publish into the project, and who owns them.

mod unpublish;

use crate::room::Room;

const SHOUT: &str = r#"mkdir -p fr; out=fr/$(basename "$PROSE_KEY"); cat "$out" >$HOME/before 2>/dev/null || :
ls -R $PROSE_PRIOR >$HOME/prior; stall; mended=$(grep -s ^mended "$out" || true)
tr a-z A-Z <"$PROSE_KEY" >"$out"; [ -z "$mended" ] || printf '\n%s' "$mended" >>"$out"; echo stray >elsewhere"#;
const PAID: &str = r#"echo '{"tokens": {"fresh": 5}}' >$PROSE_REPORT"#;

fn unrendered() -> Room {
    let room = Room::new();
    room.node("shout")
        .requires("each `en/*.md`")
        .runtime("publish", "fr/**")
        .render(&format!("{SHOUT}; {PAID}"));
    room.commit_file("en/a.md", "one");
    room
}

fn rendered() -> Room {
    let room = unrendered();
    room.pass(&["shout@en/a.md"]);
    room
}

fn writer(script: &str, glob: &str) -> Room {
    let room = Room::new();
    room.node("writer")
        .requires("`docs/`")
        .runtime("publish", glob)
        .render(script);
    room.commit_file("docs/a.md", "mine");
    room
}

#[test]
fn a_persons_edit_is_theirs_and_the_next_render_starts_from_it() {
    let room = rendered();
    assert!(room.read("fr/a.md") == "ONE" && !room.exists("elsewhere"));
    assert_eq!(
        room.truth("shout@en%2Fa.md")["files"],
        room.last_receipt("shout@en%2Fa.md")["files"]
    );
    room.commit_file("fr/a.md", "mended");
    room.assert_quiet();
    room.prose("verify").ok().says("fr/a.md was edited");
    room.commit_file("en/a.md", "two");
    room.write("fr/a.md", "unsaved");
    room.prose("reconcile")
        .exits(3)
        .ran(&[])
        .says("fr/a.md has uncommitted changes");
    room.git(&["restore", "fr"]);
    room.pass(&["shout@en/a.md"]);
    assert_eq!(
        [room.read_home("before"), room.read("fr/a.md")],
        ["mended", "TWO\nmended"]
    );
    room.assert_sound();
}

#[test]
fn an_untracked_or_ignored_file_is_never_replaced_and_the_render_is_kept() {
    let room = unrendered();
    room.commit_file(".gitignore", "fr/\n");
    room.write("fr/a.md", "precious");
    room.prose("reconcile").exits(3).ran(&["shout@en/a.md"]);
    room.prose("reconcile").exits(3).ran(&[]);
    assert_eq!(room.read("fr/a.md"), "precious");
    room.remove("fr");
    room.prose("reconcile --json")
        .ok()
        .ran(&[])
        .outcome("shout@en/a.md", "restored");
    assert_eq!(room.read("fr/a.md"), "ONE");
}

#[test]
fn an_edit_committed_during_the_render_is_not_lost_to_it() {
    let room = rendered();
    room.commit_file("en/a.md", "two");
    let pass = room.start_stalled("reconcile", "a.md");
    room.commit_file("fr/a.md", "mended meanwhile");
    room.release();
    pass.wait().ok().ran(&["shout@en/a.md"; 2]);
    assert_eq!(room.read_home("before"), "mended meanwhile");
}

#[test]
fn what_is_not_its_own_fails_the_gate() {
    for (script, said) in [
        ("echo x >docs/a.md", "never published"),
        ("mkdir DOCS; echo x >DOCS/b.md", "never published"),
        ("ln -s /etc/passwd link", "not a plain file"),
        ("echo x >b.prose.md", "a contract"),
        ("echo : >>scripts/writer.sh", "a script"),
        ("mkdir state; echo x >state/x", "state"),
        ("mkdir .github; echo x >.github/x", "not every checkout"),
        ("echo x >Jenkinsfile", "CI"),
    ] {
        let room = writer(&format!("{script}; exit"), "**");
        room.prose("reconcile").exits(1).says(said);
        room.assert_sound();
        assert_eq!(
            room.git(&[
                "diff",
                "--name-only",
                "HEAD~",
                "--",
                ":!state/world-model",
                ":!state/.gitattributes"
            ]),
            ""
        );
    }
}

#[test]
fn a_path_has_one_owner_and_the_clock_does_not_retry_for_it() {
    let room = writer("echo x >out.md", "out.md");
    room.pass(&["writer"]);
    room.node("rival")
        .runtime("publish", "OUT.md")
        .continuity("every 1h")
        .render("echo y >OUT.md");
    room.commit();
    room.prose("reconcile")
        .exits(1)
        .ran(&["rival"])
        .says("belongs to writer");
    room.advance("100h");
    room.prose("reconcile").exits(1).ran(&[]);
}

#[test]
fn its_own_files_wake_others_and_not_itself_and_go_when_it_drops_them() {
    let room = writer(
        r"if grep -q mine docs/a.md; then printf 'x\r\n' >docs/index.md; else rm docs/index.md; fi",
        "docs/**",
    );
    room.node("reader")
        .requires("`docs/index.md`")
        .render(r#"echo "{\"has\": \"$(ls docs)\"}""#);
    room.commit_file(".gitattributes", "*.md text\n");
    room.pass(&["writer", "reader"]);
    assert_eq!(room.truth("reader")["has"], "index.md");
    room.remove(".git/prose");
    room.assert_quiet();
    room.commit_file("docs/a.md", "other");
    room.pass(&["writer", "reader"]);
    assert!(!room.exists("docs/index.md"));
    room.assert_sound();
    room.replace(
        "src/reader.prose.md",
        "### Runtime\n",
        "### Runtime\n\n- `publish`: `docs/b.md`\n",
    );
    room.prose("compile").exits(1).says("cycle");
}

#[test]
fn adopt_takes_over_existing_pages_at_no_cost() {
    let room = unrendered();
    ["en/b.md", "en/new.md", "fr/a.md", "fr/b.md", "fr/other.md"]
        .iter()
        .for_each(|path| room.write(path, "there"));
    room.commit();
    room.prose("adopt shout").ok().ran(&[]);
    room.pass(&["shout@en/new.md"]);
    room.commit_file("en/b.md", "two");
    room.pass(&["shout@en/b.md"]);
    assert_eq!(
        [room.read("fr/a.md"), room.read("fr/b.md")],
        ["there", "TWO"]
    );
    room.assert_sound();
}

#[test]
fn a_renamed_file_starts_from_its_old_instance_and_prune_spares_edits() {
    let room = rendered();
    room.git(&["mv", "en/a.md", "en/b.md"]);
    room.commit();
    room.pass(&["shout@en/b.md"]);
    assert!(
        room.read_home("prior").contains("truth.json") && room.read_home("prior").contains("a.md")
    );
    room.remove("en/b.md");
    room.commit_file("fr/b.md", "edited");
    room.prose("prune").ok().says("keep   fr/b.md");
    assert_eq!(room.sh("ls fr").stdout, "b.md\n");
    room.assert_sound();
}

const PAGE: &str = "# Tea\nWarm the pot first.\nWait three minutes.\nDrink it hot.\n";

fn rename(room: &Room, from: &str, to: &str) {
    room.git(&["mv", from, to]);
    room.commit();
}

fn pages(room: &Room) -> String {
    room.git(&["ls-files", "fr"])
}

#[test]
fn files_and_corrections_follow_a_rename_with_an_edit_even_in_a_shallow_clone() {
    let room = unrendered();
    room.commit_file("en/a.md", PAGE);
    room.pass(&["shout@en/a.md"]);
    room.commit_file("fr/a.md", "mended");
    room.remove("en/a.md");
    room.write("en/other.md", "Nothing like it.\n");
    room.commit_file("en/z.md", PAGE.replace("three", "four"));
    let server = room.clone_to("server", &["--bare"]);
    let clone = server.clone_to("clone", &["--depth=1"]);
    clone
        .prose("reconcile --sync -j 1")
        .ok()
        .ran(&["shout@en/other.md", "shout@en/z.md"]);
    assert_eq!(
        [clone.read_home("before"), pages(&clone)],
        ["mended", "fr/other.md\nfr/z.md"]
    );
    assert_eq!(server.head(), clone.head());
    assert_eq!(
        clone.prose("status --json").json()["files"],
        serde_json::json!([])
    );
    clone.assert_quiet();
    clone.assert_sound();
}

#[test]
fn files_follow_a_change_of_case_in_a_name_or_a_directory_down_a_chain() {
    let room = Room::new();
    room.node("read")
        .requires("each `en/**/*.md`")
        .render("echo {}");
    let script = r#"out=fr/${PROSE_KEY#en/}; mkdir -p "${out%/*}"; echo x >>"$out""#;
    room.node("write")
        .requires("this page from `read`")
        .runtime("publish", "fr/**")
        .render(script);
    room.write("en/Guide/a.md", "a");
    room.write("en/Guide/b.md", "b");
    room.commit_file("en/Setup.md", "c");
    room.prose("reconcile").ok();
    rename(&room, "en/Guide", "en/guide");
    rename(&room, "en/Setup.md", "en/setup.md");
    room.commit_file("en/setup.md", "all new");
    room.prose("reconcile").ok();
    rename(&room, "en/guide/b.md", "en/c.md");
    room.prose("reconcile").ok();
    assert_eq!(pages(&room), "fr/c.md\nfr/guide/a.md\nfr/setup.md");
    assert_eq!(
        [room.read("fr/c.md"), room.read("fr/setup.md")],
        ["x\nx\nx\n", "x\nx\n"]
    );
    room.assert_sound();
}

#[test]
fn corrections_follow_members_whose_names_shift_either_way() {
    let room = Room::new();
    let script = r#"mkdir -p fr; echo x >>"fr/${PROSE_KEY#en/}""#;
    room.node("write")
        .requires("each `en/*.md`")
        .runtime("publish", "fr/**")
        .render(script);
    room.write("en/a.md", PAGE);
    room.commit_file("en/b.md", "Coffee.\n");
    room.prose("reconcile").ok();
    room.write("fr/a.md", "thé\n");
    room.commit_file("fr/b.md", "café\n");
    room.git(&["mv", "en/b.md", "en/c.md"]);
    rename(&room, "en/a.md", "en/b.md");
    room.prose("reconcile").ok();
    assert_eq!(
        [pages(&room), room.read("fr/b.md"), room.read("fr/c.md")],
        ["fr/b.md\nfr/c.md", "thé\nx\n", "café\nx\n"]
    );
    room.git(&["mv", "-f", "en/c.md", "en/b.md"]);
    room.commit();
    room.prose("reconcile").ok();
    assert_eq!(
        [pages(&room), room.read("fr/b.md")],
        ["fr/b.md", "café\nx\nx\n"]
    );
    room.assert_quiet();
    room.assert_sound();
}

#[test]
fn a_rename_waits_for_unsaved_work_and_is_free_to_undo() {
    let room = rendered();
    rename(&room, "en/a.md", "en/b.md");
    room.write("fr/a.md", "mended");
    room.prose("reconcile")
        .exits(3)
        .ran(&[])
        .says("fr/a.md has uncommitted changes");
    room.commit();
    room.pass(&["shout@en/b.md"]);
    rename(&room, "en/b.md", "en/a.md");
    room.pass(&[]);
    assert_eq!([pages(&room), room.read("fr/a.md")], ["fr/a.md", "mended"]);
    room.commit_file("fr/a.md", "mended again");
    rename(&room, "en/a.md", "en/b.md");
    room.pass(&["shout@en/b.md"]);
    assert_eq!(
        [pages(&room), room.read_home("before")],
        ["fr/b.md", "mended again"]
    );
    assert_eq!(room.prose("cost --json").json()["total"]["renders"], 3);
    room.assert_quiet();
    room.assert_sound();
}

#[test]
fn files_follow_a_rename_when_a_merge_has_forked_the_old_instance() {
    let room = rendered();
    let other = room.clone_to("other", &[]);
    room.prose("trigger shout@en/a.md").ok();
    room.advance("1h");
    other.prose("trigger shout@en/a.md").ok();
    other.git(&["pull", "-q", "--no-rebase", "--no-edit"]);
    other.commit_file("fr/a.md", "mended");
    rename(&other, "en/a.md", "en/b.md");
    other.pass(&["shout@en/b.md"]);
    assert_eq!(
        [pages(&other), other.read_home("before")],
        ["fr/b.md", "mended"]
    );
    other.assert_quiet();
    other.assert_sound();
}

#[test]
fn a_member_gets_its_old_name_back_after_another_clone_rendered_it_under_that() {
    let room = rendered();
    let other = room.clone_to("other", &[]);
    rename(&room, "en/a.md", "en/A.md");
    room.pass(&["shout@en/A.md"]);
    room.advance("1h");
    other.prose("trigger shout@en/a.md").ok();
    other.git(&["pull", "-q", "--no-rebase", "--no-edit"]);
    rename(&other, "en/A.md", "en/a.md");
    other.prose("reconcile").ok();
    assert_eq!(pages(&other), "fr/a.md");
    other.assert_quiet();
    other.assert_sound();
}

#[test]
fn resolve_keeps_the_newest_file_when_the_other_side_rendered_under_the_old_name() {
    let room = unrendered();
    room.commit_file("en/a.md", PAGE);
    room.pass(&["shout@en/a.md"]);
    room.commit_file("en/a.md", PAGE.replace("Tea", "Chai"));
    let other = room.clone_to("other", &[]);
    room.pass(&["shout@en/a.md"]);
    rename(&other, "en/a.md", "en/b.md");
    other.pass(&["shout@en/b.md"]);
    other.commit_file("en/b.md", PAGE.replace("Tea", "Mate"));
    other.pass(&["shout@en/b.md"]);
    let newest = other.read("fr/b.md");
    other
        .try_git(&["pull", "--no-rebase", "--no-edit"])
        .exits(1);
    other.prose("resolve").ok();
    other.git(&["commit", "-q", "--no-edit"]);
    other.pass(&[]);
    assert_eq!(other.read("fr/b.md"), newest);
}

#[test]
fn a_pass_joins_the_fork_of_an_instance_whose_member_has_left() {
    let room = rendered();
    let other = room.clone_to("other", &[]);
    room.prose("trigger shout@en/a.md").ok();
    room.advance("1h");
    other.prose("trigger shout@en/a.md").ok();
    other.git(&["rm", "-q", "en/a.md"]);
    other.commit();
    other.git(&["pull", "-q", "--no-rebase", "--no-edit"]);
    other.pass(&[]).says("joined the two sides of a merge");
    assert!(!other.prose("verify").ok().stderr.contains("forked"));
    other.assert_quiet();
}

#[test]
fn status_names_stray_files_and_resolve_puts_back_a_deleted_one() {
    let room = rendered();
    room.commit_file("en/b.md", "two");
    room.pass(&["shout@en/b.md"]);
    room.commit_file("fr/a.md", "mended");
    room.git(&["rm", "-q", "fr/a.md", "en/b.md"]);
    room.commit();
    room.prose("status")
        .ok()
        .says("fr/a.md was deleted")
        .says("fr/b.md: its source, shout@en/b.md, is gone");
    let clone = room.clone_to("clone", &["--depth=1"]);
    clone.prose("resolve shout").says("git fetch --unshallow");
    clone.git(&["fetch", "-q", "--unshallow"]);
    for (room, node) in [(&room, "shout@en/a.md"), (&clone, "shout")] {
        room.prose(&format!("resolve {node}")).ok().ran(&[]);
        assert_eq!(room.read("fr/a.md"), "mended");
        room.pass(&[]).says("deleted fr/b.md");
        room.assert_quiet();
        room.assert_sound();
    }
}

#[test]
fn a_name_that_cannot_be_published_is_refused_before_the_render() {
    for (name, said) in [
        ("aux.md", "not every checkout"),
        ("why?.md", "not every checkout"),
        ("A.md", "letter case"),
    ] {
        let room = rendered();
        room.commit_file(&format!("en/{name}"), "two");
        room.prose("reconcile").exits(1).ran(&[]).says(said);
        room.prose("reconcile --retry")
            .exits(1)
            .ran(&[&format!("shout@en/{name}")]);
    }
}

#[test]
fn merges_and_syncs_end_with_the_files_of_the_render_that_stands() {
    let room = rendered();
    let server = room.clone_to("server", &["--bare"]);
    let [one, two] = ["one", "two"].map(|name| server.clone_to(name, &[]));
    one.commit_file("en/a.md", "first");
    one.git(&["push", "-q"]);
    one.prose("reconcile --sync").ok().ran(&["shout@en/a.md"]);
    assert_eq!(server.git(&["show", "HEAD:fr/a.md"]), "FIRST");

    room.advance("1h");
    two.commit_file("en/a.md", "second");
    two.pass(&["shout@en/a.md"]);
    two.try_git(&["pull", "--no-rebase"]).exits(1);
    two.write("en/a.md", "second");
    two.git(&["add", "en"]);
    two.prose("resolve").ok();
    two.git(&["commit", "-q", "--no-edit"]);
    two.pass(&[]);
    assert_eq!(two.read("fr/a.md"), "SECOND");
    two.assert_sound();
}

#[test]
fn a_render_that_gives_way_to_a_persons_edit_in_a_sync_starts_again_from_that() {
    let server = rendered().clone_to("server", &["--bare"]);
    let one = server.clone_to("one", &[]);
    one.commit_file("en/a.md", "first");
    one.git(&["push", "-q"]);
    one.pass(&["shout@en/a.md"]);
    let two = server.clone_to("two", &[]);
    two.commit_file("fr/a.md", "mine");
    two.git(&["push", "-q"]);
    one.prose("reconcile --sync").ran(&["shout@en/a.md"]);
    assert_eq!(one.read_home("before"), "mine");
    assert_eq!(one.head(), server.head());
}

#[test]
fn a_join_keeps_the_side_that_rendered_from_a_persons_correction() {
    for catch_up in [
        "git pull --no-rebase",
        "git pull --rebase",
        "git prose reconcile --sync",
    ] {
        let room = Room::new();
        let script = r#"fixes=$(grep -s fix copy.md || :); echo $(cat page.md) $fixes | tr ' ' '\n' >copy.md"#;
        room.node("copy")
            .requires("`page.md`")
            .runtime("publish", "copy.md")
            .render(script);
        room.commit_file("page.md", "one");
        room.pass(&["copy"]);
        room.commit_file("page.md", "two");
        let server = room.clone_to("server", &["--bare"]);
        let [corrector, other] = ["corrector", "other"].map(|name| server.clone_to(name, &[]));
        corrector.commit_file("copy.md", "one\nfix\n");
        corrector.pass(&["copy"]);
        corrector.git(&["push", "-q"]);

        room.advance("1h");
        other.pass(&["copy"]);
        other
            .sh(&format!(
                "{catch_up} || {{ git prose resolve && {{ git rebase --continue || git merge --continue; }} }}"
            ))
            .ok();
        other.pass(&[]);
        assert_eq!(other.read("copy.md"), "two\nfix\n", "{catch_up}");
        other.assert_sound();
    }
}

#[test]
fn a_commands_own_output_is_no_part_of_its_contract() {
    let room = Room::new();
    let runtime = "- `publish`: `out/**`\n- `command`: `mkdir -p out; cat a.txt >out/a.md`";
    let sections = format!(
        "### Requires\n\n- `a.txt`\n\n### Maintains\n\nA copy.\n\n### Runtime\n\n{runtime}\n"
    );
    room.write(
        "src/copy.prose.md",
        format!("---\nname: copy\nkind: responsibility\n---\n\n{sections}"),
    );
    room.commit_file("a.txt", "1");
    room.prose("reconcile").ok();
    room.node("other").render("echo {}");
    room.commit();
    room.pass(&["other"]);
    assert_eq!(room.statuses("copy"), "rendered");
}
