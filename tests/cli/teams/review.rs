//! The side branch, and `review`, `accept` and `reject`.

mod moves;
mod restarts;
mod strangers;
mod unshared;
mod withdrawn;

use crate::room::Room;

pub const A: &str = "tr@en/a.md";
pub const B: &str = "tr@en/b.md";
/// Replaces the first line of its page, and keeps what people have added below.
const SHOUTS: &str = r#"mkdir -p fr; page="fr/${PROSE_KEY#en/}"; touch "$page"
{ head -1 "$PROSE_KEY" | tr a-z A-Z; tail -n +2 "$page"; } > new; mv new "$page"
cat "$PROSE_RENDER" > "$HOME/render.json"; echo "$PROSE_KEY $(cat "$PROSE_KEY")" >> "$HOME/bought"
echo '{"tokens": {"fresh": 10}}' > "$PROSE_REPORT""#;

/// Two pages whose translations are on `main`.
pub fn manual() -> Room {
    let room = Room::new();
    room.node("tr")
        .requires("each `en/*.md`")
        .runtime("publish", "fr/**")
        .render(SHOUTS);
    room.write("en/a.md", "one\n");
    room.commit_file("en/b.md", "bee\n");
    room.pass(&[A, B]);
    ["fr/a.md", "fr/b.md"]
        .iter()
        .for_each(|page| room.write(page, room.read(page) + "\n1\n\n2\n"));
    room.commit();
    room
}

/// A new version of the first page waits on `bot`.
fn proposing() -> Room {
    let room = manual();
    room.git(&["config", "prose.to", "bot"]);
    room.commit_file("en/a.md", "two\n");
    room.pass(&[A]);
    room
}

fn waiting(room: &Room) -> Vec<String> {
    let review = room.prose("review --json").ok().json();
    review["nodes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["node"].as_str().unwrap().to_owned())
        .collect()
}

pub fn first_line(room: &Room, file: &str) -> String {
    room.git(&["show", file]).lines().next().unwrap().to_owned()
}

#[test]
fn a_pass_leaves_the_source_alone_until_its_work_is_accepted() {
    let room = proposing();
    assert_eq!(
        [
            first_line(&room, "main:fr/a.md"),
            first_line(&room, "bot:fr/a.md")
        ],
        ["ONE", "TWO"]
    );
    room.prose("review")
        .says("en/a.md changed; 10 tokens")
        .says("-ONE")
        .says("+TWO");
    let tip = room.git(&["rev-parse", "bot"]);
    room.commit_file("notes", "unrelated");
    room.assert_quiet();
    assert_eq!(room.git(&["rev-parse", "bot"]), tip);
    room.prose("status --check").ok();

    room.write("fr/a.md", "typing");
    room.prose("accept").exits(3).says("fr/a.md");
    room.git(&["checkout", "fr/a.md"]);
    let head = room.head();
    room.prose("accept").ok().says("accepted 1 change");
    assert_eq!(room.git(&["rev-parse", "HEAD~"]), head);
    assert!(room.read("fr/a.md").starts_with("TWO") && waiting(&room).is_empty());
    room.assert_quiet();
    room.prose("accept").ok().says("nothing waits");
    room.assert_sound();
}

#[test]
fn it_runs_on_any_checkout_but_its_own() {
    let room = proposing();
    room.commit_file("en/b.md", "buzz\n");
    room.git(&["switch", "-q", "bot"]);
    room.prose("reconcile")
        .exits(3)
        .ran(&[])
        .says("side branch is checked out");
    room.commit_file("fr/a.md", room.read("fr/a.md") + "note\n");
    room.commit_file("theirs.txt", "kept");
    room.git(&["switch", "-q", "--detach", "main~2"]);
    room.pass(&[B]);
    room.prose("review").says("+note").says("theirs.txt");
    assert_eq!(room.git(&["status", "--porcelain"]), "");
    room.prose("accept").ok();
    assert!(room.git(&["show", "main:fr/a.md"]).ends_with("note"));
}

#[test]
fn a_commit_that_the_source_dropped_does_not_come_back() {
    let room = proposing();
    room.write("secret", "x");
    room.commit_file("en/b.md", "buzz\n");
    let dropped = room.head();
    room.pass(&[B]);
    room.sh("git rm -q secret && git commit -q --amend --no-edit")
        .ok();
    room.pass(&[]);
    assert!(!room.git(&["rev-list", "bot"]).contains(&dropped));
    assert!(!room.git(&["ls-tree", "bot"]).contains("secret"));
    assert_eq!(waiting(&room), [A, B]);
}

#[test]
fn a_rejected_render_is_neither_bought_nor_proposed_again() {
    let room = proposing();
    room.commit_file("en/b.md", "buzz\n");
    room.pass(&[B]);
    room.prose("reject nobody").exits(2);
    room.prose("reject tr@en/c.md").exits(1).says(A);
    room.prose(&format!("reject {A} -m 'too formal'")).ok();
    room.pass(&[]);
    assert_eq!(waiting(&room), [B]);
    room.prose("accept").ok();
    assert_eq!(
        [
            first_line(&room, "main:fr/a.md"),
            first_line(&room, "main:fr/b.md")
        ],
        ["ONE", "BUZZ"]
    );
    assert_eq!(room.prose("cost --json").json()["total"]["fresh"], 40);
    room.clone_to("other", &["--depth=1"]).assert_quiet();
    room.commit_file("en/a.md", "three\n");
    room.pass(&[A]);
    assert!(
        room.read_home("render.json").contains("too formal")
            && room.read_home("render.json").contains("-one")
    );
    room.prose("reject tr -m shorter --again").ok().ran(&[A]);
    assert!(room.read_home("render.json").contains("shorter"));
    room.assert_sound();
}

#[test]
fn a_revert_on_either_branch_is_a_rejection_and_a_deletion_is_not() {
    for undo in [
        "git switch -q bot && git revert --no-edit HEAD && git switch -q main",
        "git prose accept && git revert --no-edit HEAD",
        "git merge -q --squash bot && git commit -qm Squash && git revert --no-edit HEAD",
        "git merge -q --no-ff --no-edit bot && git revert -m 1 --no-edit HEAD",
    ] {
        let room = proposing();
        room.sh(undo).ok();
        room.pass(&[]);
        assert!(waiting(&room).is_empty(), "{undo}");
        assert_eq!(first_line(&room, "bot:fr/a.md"), "ONE");
    }
    let room = proposing();
    room.git(&["branch", "-D", "bot"]);
    room.assert_quiet();
    assert_eq!(waiting(&room), [A]);
}

#[test]
fn a_file_that_both_sides_changed_is_merged_or_set_aside() {
    let room = proposing();
    room.commit_file("fr/a.md", "ONE\n\n1\n\ntwo\n");
    room.prose("review").says("+TWO");
    room.prose("accept").ok();
    assert_eq!(room.read("fr/a.md"), "TWO\n\n1\n\ntwo\n");
    room.commit_file("en/a.md", "three\n");
    room.pass(&[A]);
    room.replace("fr/a.md", "TWO\n", "TWO\nA note.\n");
    room.commit_file("en/b.md", "buzz\n");
    room.pass(&[A, B]);
    assert!(
        room.git(&["show", "bot:fr/a.md"])
            .starts_with("THREE\nA note.\n")
    );
}

#[test]
fn actions_wait_until_they_are_accepted_and_a_rejection_cancels_them() {
    let room = Room::new()
        .with_env("OPENPROSE_ACT", "true")
        .with_env("OPENPROSE_TO", "bot");
    room.function("notify", "", "").render("echo {}");
    let lists = r#"echo "[{\"action\": \"notify\", \"key\": \"$(cat in.txt)\", \"arguments\": {}}]" > "$PROSE_OUTBOX"; echo {}"#;
    room.node("job")
        .requires("`in.txt`")
        .section("Shape", "- `actions`: `notify`")
        .render(lists);
    room.commit_file("in.txt", "1");
    room.pass(&["job"]);
    room.prose("review").says("once accepted: notify 1");
    room.prose("reject job").ok();
    room.prose("accept").ok();
    room.pass(&[]);
    room.prose("trigger job").ok().ran(&["job"]);
    room.prose("reject job --again").ok().ran(&["job"]);
    room.prose("accept").ok();
    room.pass(&["notify"]);
    room.commit_file("in.txt", "2");
    room.pass(&["job"]);
    room.prose("accept").ok();
    room.pass(&["notify"]);
    room.pass(&[]);
}

#[test]
fn an_editors_page_goes_back_when_it_is_rejected() {
    let room = Room::new().with_env("OPENPROSE_TO", "bot");
    room.node("doc")
        .requires("each `docs/*.md`")
        .runtime("edit", "docs/**")
        .render("echo more >> \"$PROSE_KEY\"");
    room.commit_file("docs/a.md", "one\n");
    room.pass(&["doc@docs/a.md"]);
    room.prose("review").says("+more");
    room.prose("reject doc").ok();
    room.pass(&[]);
    assert_eq!(room.git(&["show", "bot:docs/a.md"]), "one");
}

#[test]
fn fresh_shallow_runners_need_nothing_but_the_remote() {
    let server = manual().clone_to("server", &["--bare"]);
    let person = server.clone_to("person", &[]);
    let runner = |name: &str| {
        server
            .clone_to(name, &["--depth=1"])
            .with_env("OPENPROSE_TO", "bot")
    };
    person.write("en/a.md", "two\n");
    person.commit_file("en/b.md", "buzz\n");
    person.git(&["push", "-q"]);
    runner("first").prose("reconcile --sync").ok().ran(&[A, B]);
    assert_eq!(waiting(&runner("reader")), [A, B]);
    person.git(&["push", "-q", "origin", ":bot"]);
    runner("second").prose("reconcile --sync").ok().ran(&[]);
    assert_ne!(
        server.try_git(&["rev-parse", "--verify", "-q", "bot"]).code,
        Some(0)
    );
    runner("third").prose(&format!("reject --sync {A}")).ok();
    assert_eq!(
        [
            first_line(&server, "bot:fr/a.md"),
            first_line(&server, "bot:fr/b.md")
        ],
        ["ONE", "BUZZ"]
    );

    let dropped = person.head();
    person
        .sh("git commit -q --amend -m Reworded && git push -qf")
        .ok();
    runner("fourth").prose("reconcile --sync").ok().ran(&[]);
    assert!(!server.git(&["rev-list", "bot"]).contains(&dropped));

    // A clone that has fetched the side branch, and has not pulled what that follows.
    let behind = server
        .clone_to("behind", &[])
        .with_env("OPENPROSE_TO", "bot");
    person.commit_file("en/b.md", "hum\n");
    person.git(&["push", "-q"]);
    runner("fifth").prose("reconcile --sync").ok().ran(&[B]);
    behind.git(&["fetch", "-q"]);
    behind
        .prose("reconcile")
        .exits(3)
        .ran(&[])
        .says("pull them first");
    behind.git(&["pull", "-q"]);
    behind.assert_quiet();
}

#[test]
fn the_first_pass_follows_the_branch_that_a_rebase_or_a_bisection_has_left() {
    for pause in ["git rebase -x false HEAD~2", "git bisect start HEAD HEAD~3"] {
        let room = manual().with_env("OPENPROSE_TO", "bot");
        room.commit_file("en/a.md", "two\n");
        room.sh(pause);
        assert_eq!(room.git(&["branch", "--show-current"]), "");
        room.pass(&[A]);
        assert_eq!(room.prose("review --json").json()["source"], "main");
    }
}

#[test]
fn a_source_that_takes_its_change_back_buys_nothing_and_leaves_nothing_waiting() {
    for undo in ["git reset -q --hard HEAD~", "git revert --no-edit HEAD"] {
        let room = manual();
        room.node("echo")
            .requires("`fr/a.md`")
            .render(r#"echo "{\"line\": \"$(head -1 fr/a.md)\"}""#);
        room.commit();
        room.pass(&["echo"]);
        room.git(&["config", "prose.to", "bot"]);
        room.commit_file("en/b.md", "buzz\n");
        room.commit_file("en/a.md", "two\n");
        room.pass(&[A, B, "echo"]);
        room.sh(undo).ok();
        room.pass(&[]);
        assert_eq!(waiting(&room), [B], "{undo}");
        room.prose("accept").ok();
        assert_eq!(room.read("fr/a.md"), "ONE\n\n1\n\n2\n");
        assert_eq!(room.prose("cost --json").json()["total"]["fresh"], 40);
        room.clone_to("other", &[]).assert_quiet();
        room.assert_sound();
    }
}

#[test]
fn a_source_that_goes_back_and_forward_again_buys_its_render_once() {
    let room = manual();
    room.git(&["config", "prose.to", "bot"]);
    let before = room.prose("cost --json").json()["total"]["fresh"]
        .as_u64()
        .unwrap();
    room.commit_file("en/a.md", "two\n");
    let edit = room.head();
    room.pass(&[A]);
    room.git(&["reset", "-q", "--hard", "HEAD~"]);
    room.pass(&[]);
    room.git(&["reset", "-q", "--hard", &edit]);
    room.pass(&[]);
    room.prose("accept").ok();
    assert_eq!(first_line(&room, "HEAD:fr/a.md"), "TWO");
    assert_eq!(
        room.prose("cost --json").json()["total"]["fresh"],
        before + 10
    );
    room.assert_sound();
}
