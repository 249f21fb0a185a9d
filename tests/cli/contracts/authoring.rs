//! `lint`, `upgrade`, `write` and `react`.

use crate::room::{Room, snapshot};

#[test]
fn lint_warns_and_an_id_causes_no_render() {
    let room = Room::new();
    room.agent(r#"echo '{"news": 1}' >"$PROSE_OUT/truth.json""#);
    room.node("a").facets(&["news"]).by_agent();
    room.node("b")
        .id("B")
        .requires("`news` from `a`")
        .render("echo {}");
    room.write(
        "src/a.prose.md",
        format!(
            "\u{feff}{}",
            room.read("src/a.prose.md").replace('\n', "\r\n")
        ),
    );
    room.commit();
    room.pass(&["a", "b"]);
    snapshot!(
        "lint",
        [
            room.prose("lint"),
            room.prose("lint src/b.prose.md --json"),
            room.prose("lint --fix -q"),
            room.prose("lint nothing")
        ]
    );
    let text = room.read("src/a.prose.md");
    let id = text
        .split("id: ")
        .nth(1)
        .unwrap()
        .split_once("\r\n---")
        .unwrap()
        .0;
    assert!(
        text.starts_with('\u{feff}') && id.len() == 26 && id.starts_with("06E"),
        "{text}"
    );
    room.commit();
    room.pass(&[]);
    room.prose("lint --fix").ok();
    room.assert_sound();
}

#[test]
fn lint_of_a_path_needs_no_repository() {
    let room = Room::new();
    room.write_home("old.prose.md", "---\nkind: service\n---\n");
    room.sh("cd ~; git-prose lint old.prose.md")
        .exits(1)
        .says("kind_retired");
}

const SERVICE: &str = "---\r\nname: s\r\nkind: Service\r\n---\r\n\r\n### Requires\r\n\r\n- `a`: in\r\n\r\n### ensures\r\n\r\n- `b`: out\r\n\r\n```\r\n### Ensures\r\n```\r\n";

#[test]
fn upgrade_rewrites_what_is_mechanical_and_lists_the_rest() {
    let room = Room::new();
    for (path, text) in [
        ("src/s.prose.md", SERVICE),
        (
            "src/edited.md",
            "---\nkind: service\n---\n### Ensures\n- `b`: x\n",
        ),
        (
            "src/all.prose.md",
            "---\nkind: system\n---\n### Services\n- `s`\n",
        ),
        (
            "src/r.md",
            "---\nkind: responsibility\n---\n### Ensures\nIt.\n### Criteria\n- Good.\n",
        ),
        ("src/notes.md", "---\nkind: essay\n---\n"),
        ("src/old.prose", "input a: \"a word\"\noutput b = [a]\n"),
        (".deps/x", ""),
    ] {
        room.write(path, text);
    }
    room.commit();
    room.replace("src/edited.md", ": x", ": y");
    let dry = room.prose("upgrade --dry-run");
    assert_eq!(room.git(&["status", "--porcelain"]), " M src/edited.md");
    snapshot!(
        "upgrade",
        [
            dry,
            room.prose("upgrade -q"),
            room.sh("git status --porcelain")
        ]
    );
    assert_eq!(
        room.read("src/s.prose.md"),
        SERVICE
            .replace("Service", "function")
            .replace("Requires", "Parameters")
            .replace("ensures", "Returns")
    );
    room.prose("lint s r old").ok();
    assert_eq!(room.prose("run old --arg a=1").ok().json()["b"][0], "1");
    room.commit();
    room.prose("upgrade").ok();
    room.commit();
    room.prose("upgrade").ok();
    assert_eq!(room.git(&["status", "--porcelain"]), "");
}

/// Its first draft reads from a node that is not there.
const DRAFTER: &str = r#"grep -q 'count the notes'; test -e guide/contracts.md; mkdir -p src scripts
need='`x` from `nobody`'; [ ! -e problems.txt ] || [ -e ~/stubborn ] || need='`notes.txt`'
printf '### Requires\n- %s\n### Maintains\nIt.\n### Runtime\n- command: `sh scripts/count.sh`\n' "$need" >src/count.prose.md
echo 'echo {}' >scripts/count.sh; echo '{"summary": "It counts."}' >"$PROSE_OUT/truth.json""#;

#[test]
fn write_mends_its_draft_and_replaces_nothing() {
    let room = Room::new();
    room.commit_file("notes.txt", "a");
    room.prose("write count the notes").exits(3).says("agent");
    room.agent(DRAFTER);
    room.write_home("stubborn", "");
    room.prose("write count the notes")
        .exits(1)
        .ran(&["write"; 4])
        .says("nobody")
        .says("runs/");
    assert_eq!(room.git(&["status", "--porcelain"]), "");
    room.sh("rm ~/stubborn").ok();
    room.prose("write count the notes")
        .ok()
        .ran(&["write"; 2])
        .says("It counts.");
    let drafted = room.read(".agents/prose/src/count.prose.md");
    room.prose("lint").ok().says("0 warnings");
    room.prose("write count the notes").exits(1).says("taken");
    assert_eq!(room.read(".agents/prose/src/count.prose.md"), drafted);
}

#[test]
fn react_starts_the_job_and_commits_nothing_of_the_users() {
    let room = Room::new();
    room.commit_file("notes.txt", "a");
    room.agent(DRAFTER);
    room.write("mine", "");
    room.git(&["add", "mine"]);
    room.prose("react --start count the notes")
        .ok()
        .says("watches notes.txt")
        .says("installed post-commit");
    assert_eq!(
        (
            room.rooted(".agents/prose").statuses("count"),
            room.git(&["status", "--porcelain"])
        ),
        ("rendered".to_owned(), "A  mine".to_owned())
    );
}

#[test]
fn upgrade_makes_functions_of_a_system_and_of_a_program_in_the_old_home() {
    let room = Room::new();
    room.function("part", "", "b").by_agent();
    room.write(
        ".prose/programs/old.prose",
        "input a: \"a word\"\noutput b = [a]\n",
    );
    room.write(
        "src/all.prose.md",
        "---\nkind: system\n---\n### Services\n- `part`\n### Requires\n- `a`: x\n### Ensures\n- `b`: y\n",
    );
    room.commit();
    room.prose("upgrade").ok();
    assert_eq!(room.prose("run old --arg a=x").ok().json()["b"][0], "x");
    room.agent(r#"grep -rq 'name: part' "$PROSE_OUT/../functions"; echo '{"b": 1}' >"$PROSE_OUT/truth.json""#);
    room.prose("run all --arg a=x").ok().ran(&["all"]);
}

#[test]
fn upgrade_keeps_what_inputs_and_outputs_meant() {
    let room = Room::new();
    let inputs = "input repo: \"One whose default branch is read\"\ninput depth: \"How deep (default: shallow)\"\ninput n: \"How many (default 1)\"";
    let outputs = "output repo\noutput depth\noutput [n]\nif n > 1:\n  throw \"too many\"";
    room.commit_file("src/old.prose", format!("{inputs}\n{outputs}\n"));
    room.prose("upgrade").ok();
    room.prose("run old").exits(2).says("`repo`");
    let result = room.prose("run old --arg repo=r").ok().json();
    assert_eq!(
        result,
        serde_json::json!({"repo": "r", "depth": "shallow", "result": [1]})
    );
    room.prose("run old --arg repo=r --arg n=2")
        .exits(1)
        .says("--arg n:=2");
    room.prose("run old --arg repo=r --arg n:=2")
        .exits(1)
        .says("too many");
}
