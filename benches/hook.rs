//! What the hooks add to a `git commit` that moves no node.

use crate::graph;
use crate::repo::{Repo, median};

const RUNS: usize = 41;

pub fn run() {
    let [plain, hooked] = [(); 2].map(|()| {
        let repo = graph::generate(100);
        repo.prose(&["reconcile", "-q"]);
        repo
    });
    hooked.prose(&["hooks", "install"]);
    [&plain, &hooked].into_iter().for_each(Repo::settle);
    let commit = |repo: &Repo, run: usize| {
        repo.write("notes.txt", run.to_string());
        repo.git(&["add", "notes.txt"]);
        repo.git(&["commit", "-qm", "notes"]).ms
    };
    let pairs: Vec<_> = (0..RUNS)
        .map(|run| (commit(&hooked, run), commit(&plain, run)))
        .collect();
    let of = |pick: fn(&(f64, f64)) -> f64| median(pairs.iter().map(pick).collect());
    println!(
        "  {:<52} {:>8.1} ms   without hooks {:.1} ms   added {:.1} ms (the aim is under 20)",
        "git commit at 100 nodes, nothing to do",
        of(|pair| pair.0),
        of(|pair| pair.1),
        of(|pair| pair.0 - pair.1)
    );
}
