//! `why`, `cost`, `report` and `verify` over 1,000 nodes and 100,000 receipts.

use crate::graph;
use crate::repo::measure;

pub fn run() {
    let repo = graph::generate(1000);
    repo.prose(&["reconcile", "-q"]);
    graph::age(&repo, 100);
    repo.git(&["gc", "-q"]);
    repo.prose(&["reconcile", "-q"]);
    for args in [
        &["why", "g50-join"][..],
        &["cost"],
        &["report", "--out", "../report.html"],
        &["verify"],
    ] {
        measure(args[0], 7, |_| repo.prose(args));
    }
}
