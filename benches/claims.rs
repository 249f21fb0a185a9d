//! Runners that share 40 one-second renders through a git server.

use std::process::Stdio;

use crate::repo::Repo;

pub fn run() {
    let (one, four) = (seconds_with(1), seconds_with(4));
    println!(
        "  40 renders: {one:.1} s with one runner, {four:.1} s with four, {:.2} times as fast",
        one / four
    );
}

fn seconds_with(runners: usize) -> f64 {
    let repo = Repo::new();
    (0..40).for_each(|job| repo.node(&format!("job-{job}"), &[], "sleep 1; echo {}"));
    repo.commit();
    let server = repo.clone_as("server", &["--bare"]);
    let clones: Vec<_> = (0..runners)
        .map(|runner| server.clone_as(&format!("runner-{runner}"), &[]))
        .collect();
    let started = std::time::Instant::now();
    let start = |clone: &Repo| {
        clone
            .prose_command()
            .args(["reconcile", "--sync", "--claim", "-j", "1"])
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    for mut runner in clones.iter().map(start).collect::<Vec<_>>() {
        // A runner exits 3 when what is left is claimed by the others.
        assert!(matches!(runner.wait().unwrap().code(), Some(0 | 3)));
    }
    let seconds = started.elapsed().as_secs_f64();
    server.prose(&["status", "--check"]);
    seconds
}
