//! A pass after one edit to a large project, against the `git add` and `git commit` of that edit.

use std::cell::Cell;

use crate::repo::{Repo, compare};

pub fn run() {
    family();
    manual();
    api();
}

/// `edit` gives the path and the text of each run.
fn after_edits(repo: &Repo, what: &str, edit: impl Fn(usize) -> (String, String)) {
    let committed = Cell::new(0.0);
    let pass = |run: usize| {
        repo.settle();
        let (path, text) = edit(run);
        repo.write(&path, text);
        committed.set(repo.commit());
        repo.prose(&["reconcile"])
    };
    compare(what, 9, pass, "git add and commit", |_| committed.get());
}

fn contract(need: &str, runtime: &str) -> String {
    format!("### Requires\n\n- {need}\n\n### Maintains\n\nA page.\n\n### Runtime\n\n{runtime}\n")
}

/// 5,000 files, each with a published copy.
fn family() {
    let repo = Repo::new();
    let command = r#"mkdir -p "fr/$(dirname "$PROSE_KEY")"; cp "$PROSE_KEY" "fr/$PROSE_KEY""#;
    let runtime = format!("- `publish`: `fr/**`\n- `command`: `{command}`");
    repo.write("src/copy.prose.md", contract("each `en/**/*.md`", &runtime));
    (0..5000).for_each(|page| {
        repo.write(
            &format!("en/{}/{page}.md", page / 100),
            format!("Page {page}\n"),
        )
    });
    repo.commit();
    repo.prose(&["reconcile", "-q"]);
    after_edits(&repo, "a family of 5,000 files", |run| {
        ("en/7/707.md".to_owned(), format!("Edit {run}\n"))
    });
}

/// 1,000 pages of 40 blocks. The command answers each block with its own text.
fn manual() {
    let repo = Repo::new();
    let page = |number: usize, minutes: usize| {
        let part = |part| {
            let minutes = if part == 7 { minutes } else { 0 };
            format!(
                "## Part {part}\n\nBoil `pot` {number} and see [the table](t.md), then wait {minutes} minutes.\n\n"
            )
        };
        (
            format!("en/{}/{number}.md", number / 100),
            (0..20).map(part).collect::<String>(),
        )
    };
    let answer = r#"BEGIN { RS = "\"id\":"; FS = "\"" } NR > 1 { printf "%s\"%s\": \"%s\"", (NR > 2 ? "," : "{"), $2, $10 } END { print "}" }"#;
    repo.write("answer.awk", answer);
    let runtime =
        "- `publish`: `fr/**`\n- `by`: `block`\n- `command`: `awk -f answer.awk \"$PROSE_BLOCKS\"`";
    repo.write(
        "src/translate.prose.md",
        contract("each `en/**/*.md`", runtime),
    );
    (0..1000)
        .map(|number| page(number, 0))
        .for_each(|(path, text)| repo.write(&path, text));
    repo.commit();
    repo.prose(&["reconcile", "-q"]);
    after_edits(&repo, "a manual of 1,000 pages by block", |run| {
        page(707, run + 1)
    });
}

/// One node reads 5,000 files of ten functions each.
fn api() {
    let repo = Repo::new();
    let module = |number: usize, default: usize, factor: usize| {
        let function = |it| {
            format!(
                "def f{number}_{it}(a: int, b: int = {default}) -> int:\n    return (a + b) * {factor}\n\n\n"
            )
        };
        (
            format!("lib/{}/m{number}.py", number / 100),
            (0..10).map(function).collect::<String>(),
        )
    };
    repo.write(
        "src/api.prose.md",
        contract("`lib/**/*.py` as `api`", "- `command`: `echo {}`"),
    );
    (0..5000)
        .map(|number| module(number, 0, 0))
        .for_each(|(path, text)| repo.write(&path, text));
    repo.commit();
    repo.prose(&["reconcile", "-q"]);
    after_edits(&repo, "5,000 files as `api`, a body edited", |run| {
        module(707, 0, run + 1)
    });
    after_edits(
        &repo,
        "the same, a signature edited and one render",
        |run| module(707, run + 1, 0),
    );
}
