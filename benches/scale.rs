//! What must not grow with age or size: a million receipts, and 100,000 files.

use crate::graph;
use crate::repo::{Repo, compare, measure};

pub fn age() {
    let [young, old] = [1, 1000].map(|receipts| {
        let repo = graph::generate(1000);
        repo.prose(&["reconcile", "-q"]);
        if receipts > 1 {
            graph::age(&repo, receipts);
        }
        repo.git(&["repack", "-adq", "--window=0"]);
        repo.prose(&["reconcile", "-q"]);
        repo.settle();
        repo.flushed()
    });
    let pass = |repo: &Repo| repo.prose(&["reconcile"]);
    compare(
        "quiet pass, a million receipts",
        41,
        |_| pass(&old),
        "a thousand",
        |_| pass(&young).ms,
    );
    let changed = |repo: &Repo, run: usize| {
        graph::set_input(repo, 1, run + 1);
        repo.commit();
        pass(repo)
    };
    compare(
        "one input changed, a million receipts",
        21,
        |run| changed(&old, run),
        "a thousand",
        |run| changed(&young, run).ms,
    );
    measure("verify, a million receipts", 1, |_| old.prose(&["verify"]));
}

pub fn size() {
    let repo = Repo::new();
    let path = |file: usize| {
        format!(
            "d{}/e{}/{file}.{}",
            file / 2000,
            file / 50,
            if file.is_multiple_of(100) { "md" } else { "c" }
        )
    };
    (0..100_000).for_each(|file| repo.write(&path(file), (file % 100).to_string()));
    repo.node("pages", &["`**/*.md`".to_owned()], "echo {}");
    repo.commit();
    repo.prose(&["reconcile", "-q"]);
    for (what, file) in [
        ("100,000 files, a commit that `**/*.md` misses", 1),
        ("100,000 files, a commit to one of its 1,000", 0),
    ] {
        measure(what, 5, |run| {
            repo.write(&path(file), format!("edit {run}"));
            repo.commit();
            repo.prose(&["reconcile"])
        });
    }
    let first_pass = |files: usize| {
        let repo = Repo::new();
        (0..files).for_each(|file| {
            repo.write(
                &format!("docs/{}/{file}.md", file / 100),
                format!("Page {file}\n"),
            )
        });
        repo.node("pages", &["`docs/**/*.md`".to_owned()], "echo {}");
        repo.commit();
        repo.flushed().prose(&["reconcile"])
    };
    compare(
        "first pass over 30,000 watched files",
        3,
        |_| first_pass(30_000),
        "3,000",
        |_| first_pass(3000).ms,
    );
}
