//! Files that nodes publish into the project, and who owns them.

use crate::room::Room;

const SHOUT: &str = r#"mkdir -p fr; out=fr/$(basename "$PROSE_KEY"); cat "$out" >$HOME/before 2>/dev/null || :
ls -R $PROSE_PRIOR >$HOME/prior; stall; tr a-z A-Z <"$PROSE_KEY" >"$out"; echo stray >elsewhere"#;
const PAID: &str = r#"echo '{"tokens": {"fresh": 5}}' >$PROSE_REPORT"#;

fn unrendered() -> Room {
    let room = Room::new();
    room.node("shout").requires("each `en/*.md`").runtime("publish", "fr/**").render(&format!("{SHOUT}; {PAID}"));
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
    room.node("writer").requires("`docs/`").runtime("publish", glob).render(script);
    room.commit_file("docs/a.md", "mine");
    room
}

#[test]
fn a_persons_edit_is_theirs_and_the_next_render_starts_from_it() {
    let room = rendered();
    assert!(room.read("fr/a.md") == "ONE" && !room.exists("elsewhere"));
    assert_eq!(room.truth("shout@en%2Fa.md")["files"], room.last_receipt("shout@en%2Fa.md")["files"]);
    room.commit_file("fr/a.md", "mended");
    room.assert_quiet();
    room.prose("verify").ok().says("fr/a.md was edited");
    room.commit_file("en/a.md", "two");
    room.write("fr/a.md", "unsaved");
    room.prose("reconcile").exits(3).ran(&[]).says("fr/a.md has uncommitted changes");
    room.git(&["restore", "fr"]);
    room.pass(&["shout@en/a.md"]);
    assert_eq!([room.read_home("before"), room.read("fr/a.md")], ["mended", "TWO"]);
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
    room.prose("reconcile --json").ok().ran(&[]).outcome("shout@en/a.md", "restored");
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
            room.git(&["diff", "--name-only", "HEAD~", "--", ":!state/world-model", ":!state/.gitattributes"]),
            ""
        );
    }
}

#[test]
fn a_path_has_one_owner_and_the_clock_does_not_retry_for_it() {
    let room = writer("echo x >out.md", "out.md");
    room.pass(&["writer"]);
    room.node("rival").runtime("publish", "OUT.md").continuity("every 1h").render("echo y >OUT.md");
    room.commit();
    room.prose("reconcile").exits(1).ran(&["rival"]).says("belongs to writer");
    room.advance("100h");
    room.prose("reconcile").exits(1).ran(&[]);
}

#[test]
fn its_own_files_wake_others_and_not_itself_and_go_when_it_drops_them() {
    let room =
        writer(r"if grep -q mine docs/a.md; then printf 'x\r\n' >docs/index.md; else rm docs/index.md; fi", "docs/**");
    room.node("reader").requires("`docs/index.md`").render(r#"echo "{\"has\": \"$(ls docs)\"}""#);
    room.commit_file(".gitattributes", "*.md text\n");
    room.pass(&["writer", "reader"]);
    assert_eq!(room.truth("reader")["has"], "index.md");
    room.remove(".git/prose");
    room.assert_quiet();
    room.commit_file("docs/a.md", "other");
    room.pass(&["writer", "reader"]);
    assert!(!room.exists("docs/index.md"));
    room.assert_sound();
    room.replace("src/reader.prose.md", "### Runtime\n", "### Runtime\n\n- `publish`: `docs/b.md`\n");
    room.prose("compile").exits(1).says("cycle");
}

#[test]
fn adopt_takes_over_existing_pages_at_no_cost() {
    let room = unrendered();
    ["en/b.md", "en/new.md", "fr/a.md", "fr/b.md", "fr/other.md"].iter().for_each(|path| room.write(path, "there"));
    room.commit();
    room.prose("adopt shout").ok().ran(&[]);
    room.pass(&["shout@en/new.md"]);
    room.commit_file("en/b.md", "two");
    room.pass(&["shout@en/b.md"]);
    assert_eq!([room.read("fr/a.md"), room.read("fr/b.md")], ["there", "TWO"]);
    room.assert_sound();
}

#[test]
fn a_renamed_file_starts_from_its_old_instance_and_prune_spares_edits() {
    let room = rendered();
    room.git(&["mv", "en/a.md", "en/b.md"]);
    room.commit();
    room.pass(&["shout@en/b.md"]);
    assert!(room.read_home("prior").contains("truth.json") && room.read_home("prior").contains("a.md"));
    room.remove("en/b.md");
    room.commit_file("fr/b.md", "edited");
    room.prose("prune").ok().says("keep   fr/b.md");
    assert_eq!(room.sh("ls fr").stdout, "b.md\n");
    room.assert_sound();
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
