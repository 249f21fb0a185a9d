//! A family of 5,000 files, each with a published page.

use crate::repo::{Repo, compare, measure};

pub fn run() {
    let repo = Repo::new();
    let command = r#"mkdir -p "fr/$(dirname "$PROSE_KEY")"; cp "$PROSE_KEY" "fr/$PROSE_KEY""#;
    let runtime = format!("- `publish`: `fr/**`\n- `command`: `{command}`");
    repo.write(
        "src/copy.prose.md",
        format!("### Requires\n\n- each `en/**/*.md`\n\n### Maintains\n\nA copy.\n\n### Runtime\n\n{runtime}\n"),
    );
    (0..5000).for_each(|page| repo.write(&format!("en/{}/{page}.md", page / 100), format!("Page {page}\n")));
    repo.commit();
    measure("the first pass", 1, |_| repo.prose(&["reconcile", "-q"]));
    repo.settle();
    compare("a quiet pass", 21, |_| repo.prose(&["reconcile"]), "git status", |_| repo.git(&["status"]).ms);
    let committed = std::cell::Cell::new(0.0);
    let edit = |run: usize| {
        repo.write("en/7/707.md", format!("Edit {run}\n"));
        committed.set(repo.commit());
        let pass = repo.prose(&["reconcile"]);
        repo.settle();
        pass
    };
    compare("one file edited", 9, edit, "git add and commit", |_| committed.get());
}
