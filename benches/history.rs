//! One node over 10,000 real passes: what a pass costs by then, and how large `.git` has grown.

use crate::repo::{NOW, Repo, median, time};

const PASSES: usize = 10_000;

pub fn run() {
    let repo = Repo::new();
    repo.write(
        "src/poll.prose.md",
        "---\nname: poll\nkind: responsibility\n---\n\n### Maintains\n\nThe time.\n\n### Continuity\n\n- self-driven: every 1h\n\n\
         ### Runtime\n\n- `command`: `printf '{\"at\": \"%s\"}' \"$PROSE_NOW\"`\n",
    );
    repo.commit();
    let start: jiff::Timestamp = NOW.parse().unwrap();
    let pass = |hour: usize| {
        let now = start + jiff::SignedDuration::from_hours(hour as i64);
        time(
            repo.prose_command()
                .args(["reconcile", "-q"])
                .env("OPENPROSE_NOW", now.to_string()),
        )
        .ms
    };
    let times: Vec<_> = (0..PASSES + 200).map(pass).collect();
    let (young, old) = (&times[100..300], &times[PASSES..]);
    let mean = |times: &[f64]| times.iter().sum::<f64>() / times.len() as f64;
    for (what, young, old) in [
        ("median", median(young.to_vec()), median(old.to_vec())),
        ("mean, with repacking", mean(young), mean(old)),
    ] {
        println!(
            "  a pass, {what}: {young:.1} ms after 100 receipts, {old:.1} ms after 10,000, ratio {:.2}",
            old / young
        );
    }
    let files = walkdir::WalkDir::new(repo.dir.join(".git"))
        .into_iter()
        .flatten();
    let bytes: u64 = files
        .map(|file| std::os::unix::fs::MetadataExt::blocks(&file.path().metadata().unwrap()) * 512)
        .sum();
    println!("  .git on disk: {:.1} MB", bytes as f64 / 1e6);
    repo.git(&["fsck", "--strict", "--no-dangling", "--no-progress"]);
    repo.prose(&["verify"]);
}
