//! Peak memory against the size of a truth, in shapes from few long values to many tiny ones.

use std::io::{BufWriter, Write};
use std::process::Stdio;

use crate::repo::{Repo, time};

/// Writes an item, given its number and the version of the truth.
type Item = fn(usize, usize) -> String;

const SHAPES: [(&str, Item); 3] = [
    ("records", |id, version| {
        format!(r#"{{"id":{id},"name":"item {id}","open":true,"tags":["a","b"],"seen":{version}}}"#)
    }),
    ("objects of one field", |_, version| {
        format!(r#"{{"a":{version}}}"#)
    }),
    ("digits", |_, version| version.to_string()),
];

/// Every item changes between versions, and each command runs under a cap of 1 GB on its address space.
pub fn run() {
    const BYTES: usize = 31 << 20;
    for (shape, item) in SHAPES {
        let repo = Repo::new();
        repo.node("large", &["`in.json`".to_owned()], "cat in.json");
        repo.node(
            "reader",
            &["the whole truth of `large`".to_owned()],
            "echo {}",
        );
        let measure = |what: &str, args: &str| {
            let line = format!("ulimit -v 976562; exec git-prose {args}");
            let timed = time(repo.command("sh").args(["-c", &line]).stderr(Stdio::null()));
            let stored = repo
                .dir
                .join("state/world-model/large/published/truth.json")
                .metadata()
                .unwrap()
                .len();
            let times = |bytes: f64| timed.peak_mib * f64::from(1 << 20) / bytes;
            println!(
                "  31 MiB of {shape:<22} {what:<8} {:>8.0} ms {:>5.0} MiB   {:.1} times its text, {:.1} times its file",
                timed.ms,
                timed.peak_mib,
                times(BYTES as f64),
                times(stored as f64)
            );
        };
        for version in 0..2 {
            // A child's peak starts from its parent's, so the text is never in memory here.
            let mut file = BufWriter::new(std::fs::File::create(repo.dir.join("in.json")).unwrap());
            write!(file, "{{\"items\":[{}", item(0, version)).unwrap();
            let mut size = 0;
            for text in (1..).map(|id| item(id, version)) {
                size += text.len() + 1;
                if size > BYTES {
                    break;
                }
                write!(file, ",{text}").unwrap();
            }
            write!(file, "]}}").unwrap();
            drop(file);
            repo.commit();
            measure(if version == 0 { "render" } else { "again" }, "reconcile");
        }
        measure("diff", "diff large --json");
        measure("report", "report --out ../report.html");
    }
}
