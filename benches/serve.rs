//! `serve` under 16 senders, idle, and killed at random.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use crate::repo::{Repo, median};

const SENDERS: usize = 16;
const SECONDS: u64 = 20;
const KILLS: usize = 20;

pub fn run() {
    let repo = Repo::new();
    let command = r#"printf '{"bytes": %s}' "$(wc -c <"$PROSE_EVENTS")""#;
    repo.write(
        "src/inbox.prose.md",
        format!("### Receives\n- POST /in\n### Maintains\nA count.\n### Runtime\n- `command`: `{command}`\n"),
    );
    repo.commit();

    let (mut server, address) = start(&repo);
    let process = |file: &str| {
        std::fs::read_to_string(format!("/proc/{}/{file}", server.id())).unwrap_or_default()
    };
    let ticks = || {
        process("stat")
            .split(' ')
            .skip(13)
            .take(4)
            .map(|ticks| ticks.parse::<u64>().unwrap())
            .sum::<u64>()
    };
    std::thread::sleep(Duration::from_secs(2));
    let before = ticks();
    std::thread::sleep(Duration::from_secs(30));
    println!(
        "  idle for 30 s: {} ms of processor time",
        (ticks() - before) * 10
    );
    let until = Instant::now() + Duration::from_secs(SECONDS);
    let mut sent = load(
        &address,
        "load",
        || std::thread::sleep(until - Instant::now()),
        Some(until),
    );
    let peak = process("status").lines().find_map(|line| {
        line.strip_prefix("VmHWM:")?
            .trim()
            .strip_suffix(" kB")?
            .parse::<u64>()
            .ok()
    });
    let waits = median(sent.iter().map(|(_, ms)| *ms).collect());
    println!(
        "  {} deliveries a second, answered in {waits:.1} ms, in {} MiB",
        sent.len() as u64 / SECONDS,
        peak.unwrap_or(0) / 1024
    );
    let log = repo
        .command("git")
        .args(["log", "--oneline", "--grep=receive events"])
        .stdout(Stdio::piped())
        .output()
        .unwrap();
    println!(
        "  {} commits of events in {SECONDS} s",
        log.stdout.lines().count()
    );
    server.kill().and_then(|()| server.wait()).unwrap();

    for round in 0..KILLS {
        let (mut server, address) = start(&repo);
        sent.extend(load(
            &address,
            &round.to_string(),
            || {
                std::thread::sleep(Duration::from_millis(fastrand::u64(50..3000)));
                server.kill().unwrap();
            },
            None,
        ));
        server.wait().unwrap();
    }
    repo.prose(&["reconcile", "-q", "--wait"]);
    repo.prose(&["verify"]);
    repo.git(&["fsck", "--strict", "--no-dangling", "--no-progress"]);
    let files = walkdir::WalkDir::new(repo.dir.join("state/world-model/inbox"))
        .into_iter()
        .flatten()
        .filter(|file| {
            file.file_type().is_file() && file.path().to_string_lossy().contains("inbox/events")
        });
    let logs: String = files
        .map(|file| std::fs::read_to_string(file.path()).unwrap())
        .collect();
    let stored: HashSet<_> = logs
        .lines()
        .filter_map(|line| line.split('"').nth(3))
        .collect();
    let lost = sent
        .iter()
        .filter(|(id, _)| !stored.contains(id.as_str()))
        .count();
    println!(
        "  killed {} times: {lost} lost of {} acknowledged",
        KILLS + 1,
        sent.len()
    );
    assert_eq!(lost, 0);
}

fn start(repo: &Repo) -> (Child, String) {
    let mut server = repo
        .prose_command()
        .args(["serve", "--json", "--listen", "0"])
        .env_remove("OPENPROSE_NOW")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let line = BufReader::new(server.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    (
        server,
        serde_json::from_str::<serde_json::Value>(&line).unwrap()["listen"]
            .as_str()
            .unwrap()
            .to_owned(),
    )
}

/// Each sender waits for an answer and sends again. Returns each acknowledged id, with its wait in milliseconds.
fn load(
    address: &str,
    prefix: &str,
    meanwhile: impl FnOnce(),
    until: Option<Instant>,
) -> Vec<(String, f64)> {
    let send = |sender: usize| {
        let (mut sent, Ok(stream)) = (Vec::new(), TcpStream::connect(address)) else {
            return Vec::new();
        };
        let mut lines = BufReader::new(&stream).lines().map_while(Result::ok);
        while until.is_none_or(|until| Instant::now() < until) {
            let (id, started) = (format!("{prefix}-{sender}-{}", sent.len()), Instant::now());
            let body = format!(
                r#"{{"action": "starred", "sender": "{id}", "note": "{:0100}"}}"#,
                0
            );
            let request = format!(
                "POST /in HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nIdempotency-Key: {id}\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            );
            let Some(status) = (&stream)
                .write_all(request.as_bytes())
                .ok()
                .and_then(|()| lines.next())
            else {
                break;
            };
            assert!(status.contains(" 202 "), "{status}");
            sent.push((id, started.elapsed().as_secs_f64() * 1e3));
            lines.find(|line| line.starts_with('{'));
        }
        sent
    };
    std::thread::scope(|scope| {
        let senders: Vec<_> = (0..SENDERS)
            .map(|sender| scope.spawn(move || send(sender)))
            .collect();
        meanwhile();
        senders
            .into_iter()
            .flat_map(|sender| sender.join().unwrap())
            .collect()
    })
}
