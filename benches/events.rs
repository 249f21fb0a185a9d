//! Taking in one event, after many and after few.

use std::process::Stdio;

use crate::repo::{Repo, compare, time};

pub fn run() {
    let [few, many] = [100, 100_000].map(after);
    let trigger = |repo: &Repo, run: usize, flags: &[&str]| {
        let id = format!("new-{}-{run}", flags.len());
        repo.prose(
            &[
                &["trigger", "inbox", "--id", &id, "--data", &run.to_string()],
                flags,
            ]
            .concat(),
        )
    };
    for (what, flags) in [
        ("one event and its render, after 100,000", &[][..]),
        ("one event, queued", &["--queue"]),
    ] {
        compare(
            what,
            21,
            |run| trigger(&many, run, flags),
            "after 100",
            |run| trigger(&few, run, flags).ms,
        );
    }
}

/// A gateway that has taken in and rendered so many events.
fn after(events: usize) -> Repo {
    let repo = Repo::new();
    let body = "### Continuity\n\n- external-driven\n\n### Maintains\n\nA count.\n\n### Runtime\n\n- `command`: `echo {}`\n";
    repo.write(
        "src/inbox.prose.md",
        format!("---\nname: inbox\nkind: gateway\n---\n\n{body}"),
    );
    repo.commit();
    for first in (0..events).step_by(1000) {
        let lines: String = (first..events.min(first + 1000))
            .map(|id| format!("{{\"id\": \"old-{id}\"}}\n"))
            .collect();
        repo.write("../lines", lines);
        let lines = std::fs::File::open(repo.dir.join("../lines")).unwrap();
        let args = ["trigger", "inbox", "--lines", "--id-field", "id"];
        time(
            repo.prose_command()
                .args(args)
                .stdin(lines)
                .stderr(Stdio::null()),
        );
    }
    repo.settle();
    repo.flushed()
}
