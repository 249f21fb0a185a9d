//! What a cold pass cannot do without: the system calls of its renders, and the files of its state.
//!
//! It reads no contract, hashes nothing, confines nothing, and writes no git object.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::repo::Timed;

const TRUTH: &str = "{\"group\": 1, \"version\": 0}\n";

pub fn cold_pass(nodes: usize, has_work_tree: bool) -> Timed {
    let memory = tempfile::tempdir_in("/dev/shm")
        .or_else(|_| tempfile::tempdir())
        .unwrap();
    let work_tree = tempfile::tempdir().unwrap();
    let started = Instant::now();
    std::thread::scope(|scope| {
        for job in 0..2 {
            let (workspace, work_tree) = (memory.path().join(job.to_string()), work_tree.path());
            scope.spawn(move || {
                for node in (job..nodes).step_by(2) {
                    render(&workspace);
                    if has_work_tree {
                        let dir = work_tree.join(node.to_string());
                        [&dir, &dir.join("published")]
                            .iter()
                            .for_each(|dir| fs::create_dir(dir).unwrap());
                        let files = [
                            dir.join("receipts.jsonl"),
                            dir.join("published/truth.json"),
                            dir.with_extension("json"),
                        ];
                        files
                            .iter()
                            .for_each(|file| fs::write(file, TRUTH).unwrap());
                    }
                }
            });
        }
    });
    Timed {
        ms: started.elapsed().as_secs_f64() * 1e3,
        cpu_ms: 0.0,
        peak_mib: 0.0,
    }
}

/// Makes what the render protocol promises, runs the command, and removes it all.
fn render(workspace: &std::path::Path) {
    for dir in [
        "",
        "project",
        "inputs",
        "inputs/source",
        "prior",
        "out",
        "tmp",
    ] {
        fs::create_dir(workspace.join(dir)).unwrap();
    }
    for file in [
        "contract.prose.md",
        "events.json",
        "render.json",
        "inputs/source/truth.json",
    ] {
        fs::write(workspace.join(file), TRUTH).unwrap();
    }
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", "cat ../inputs/source/truth.json"])
        .current_dir(workspace.join("project"));
    let output = shell
        .env_clear()
        .env("PATH", std::env::var("PATH").unwrap())
        .stdin(Stdio::null())
        .output()
        .unwrap();
    assert_eq!(output.stdout, TRUTH.as_bytes());
    fs::remove_dir_all(workspace).unwrap();
}
