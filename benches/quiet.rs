//! A pass that finds nothing to do, against `git status` in the same repository.

use crate::graph;
use crate::repo::{Repo, compare, time};

const RUNS: usize = 41;

pub fn run() {
    let repo = graph::generate(1000);
    repo.prose(&["reconcile", "-q"]);
    against_status(&repo, "1,000 nodes, 1,000 receipts");
    graph::age(&repo, 100);
    against_status(&repo, "1,000 nodes, 100,000 receipts");
    let uncached = |_| {
        let _ = std::fs::remove_dir_all(repo.dir.join(".git/prose"));
        repo.prose(&["reconcile"])
    };
    compare("the same, with no cache", 5, uncached, "git status", |_| {
        repo.git(&["status"]).ms
    });
    let young = graph::generate(1000);
    young.prose(&["reconcile", "-q"]);
    let fresh = |_| {
        young
            .clone_as("clone", &["--depth=1"])
            .prose(&["reconcile"])
    };
    compare(
        "1,000 receipts, in a fresh shallow clone",
        5,
        fresh,
        "git status",
        |_| young.git(&["status"]).ms,
    );
}

fn against_status(repo: &Repo, what: &str) {
    repo.settle();
    // With nothing on its PATH, a pass that started `git` would fail.
    let pass = |_| time(repo.prose_command().arg("reconcile").env("PATH", ""));
    pass(0);
    compare(what, RUNS, pass, "git status", |_| repo.git(&["status"]).ms);
}
