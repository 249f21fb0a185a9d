//! `lint`, and a script whose calls are all memoized.

use crate::repo::{Repo, measure};

/// `CONTRACTS` names a directory to lint instead of 200 generated contracts.
pub fn run() {
    let repo = crate::graph::generate(200);
    let contracts = std::env::var("CONTRACTS").unwrap_or("src".to_owned());
    // A corpus may have errors, which are no failure of the benchmark.
    measure("lint", 11, |_| {
        crate::repo::time(repo.command("sh").args([
            "-c",
            "git-prose lint \"$0\" 2>&1; [ $? -lt 2 ]",
            &contracts,
        ]))
    });

    let repo = Repo::new();
    repo.write(
        "src/same.prose.md",
        "### Parameters\n- `x`: it\n### Returns\n- `x`: it\n### Runtime\n- `command`: `cat \"$PROSE_ARGS\"`\n",
    );
    let script =
        "let all = parallel for x in files[\"items.json\"]:\n  call same\n    x: x\nreturn { all }";
    repo.write(
        "src/all.prose.md",
        format!("### Requires\n- `items.json`\n### Maintains\nAll.\n### Execution\n```prose\n{script}\n```\n"),
    );
    let pass = |run: usize| {
        repo.write(
            "items.json",
            format!("{:?}{}", Vec::from_iter(0..1000), " ".repeat(run)),
        );
        repo.commit();
        repo.prose(&["reconcile"])
    };
    measure("a pass that makes 1,000 calls", 1, pass);
    measure("a pass that reuses 1,000 calls", 11, |run| pass(run + 1));
}
