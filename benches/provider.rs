//! A first translation against a mock provider: its time, its processor time and memory, and what it spends under a cap.
//!
//! `RELEASED` names an earlier binary, which each scenario then measures too.

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use serde_json::{Value, json};

use crate::blocks::{add_translate, translator};
use crate::model::{Answer, Mock};
use crate::repo::{Repo, Timed, binaries, run_for_status};

const LATENCY: Duration = Duration::from_secs(2);
const AT_ONCE: usize = 16;

/// What a mock has seen.
#[derive(Default)]
struct Counts {
    under_way: AtomicUsize,
    most_at_once: AtomicUsize,
    answered: AtomicUsize,
    refused: AtomicUsize,
    tokens: AtomicUsize,
}

/// Takes so long for each answer, and gives a 429 to a request beyond `limit` at once.
fn provider(limit: usize, latency: Duration, answer: fn(&Value) -> Answer) -> (Mock, Arc<Counts>) {
    let counts = Arc::new(Counts::default());
    let seen = counts.clone();
    let mock = Mock::side_by_side(move |request| {
        let others = seen.under_way.fetch_add(1, SeqCst);
        if others >= limit {
            seen.under_way.fetch_sub(1, SeqCst);
            seen.refused.fetch_add(1, SeqCst);
            let error = json!({"error": {"message": "Too many requests at once"}});
            return ("429 Slow\r\nretry-after: 1", error.to_string());
        }
        seen.most_at_once.fetch_max(others + 1, SeqCst);
        let ready = std::time::Instant::now() + latency;
        let (status, body) = answer(request);
        let usage = serde_json::from_str::<Value>(&body).unwrap()["usage"].take();
        for kind in ["prompt_tokens", "completion_tokens"] {
            seen.tokens
                .fetch_add(usage[kind].as_u64().unwrap() as usize, SeqCst);
        }
        std::thread::sleep(ready.saturating_duration_since(std::time::Instant::now()));
        seen.under_way.fetch_sub(1, SeqCst);
        seen.answered.fetch_add(1, SeqCst);
        (status, body)
    });
    (mock, counts)
}

/// A translation that is billed a token for four bytes of the request, and this output.
fn billed(request: &Value, output: impl Fn(&Value) -> u64) -> Answer {
    let (status, body) = translator(request);
    let mut body: Value = serde_json::from_str(&body).unwrap();
    body["usage"] =
        json!({"prompt_tokens": request.to_string().len() / 4, "completion_tokens": output(&body)});
    (status, body.to_string())
}

fn honest(request: &Value) -> Answer {
    billed(request, |body| body["choices"].to_string().len() as u64 / 3)
}

fn filling(request: &Value) -> Answer {
    billed(request, |_| request["max_tokens"].as_u64().unwrap())
}

struct Translated {
    timed: Timed,
    rendered: usize,
    failed: usize,
}

fn translate(repo: &Repo, binary: &str, mock: &Mock, cap: [&str; 2]) -> Translated {
    let report = tempfile::NamedTempFile::new().unwrap();
    let mut command = repo.command(binary);
    command
        .args(["reconcile", "--json"])
        .args(cap)
        .env("OPENPROSE_AGENT", "openai")
        .env("OPENAI_BASE_URL", &mock.address)
        .env("OPENPROSE_DEFAULT_MODEL", "m-1")
        .env("OPENPROSE_PRICE", "m-1 3 15")
        .env("OPENPROSE_MAX_RENDERS", "100000")
        .stdout(report.reopen().unwrap())
        .stderr(Stdio::null());
    let (timed, _) = run_for_status(&mut command);
    let report: Value = serde_json::from_reader(std::io::BufReader::new(report)).unwrap();
    let rows = report["nodes"].as_array().unwrap();
    let count = |outcome: &str| rows.iter().filter(|row| row["outcome"] == outcome).count();
    Translated {
        timed,
        rendered: count("rendered"),
        failed: count("failed"),
    }
}

/// Pages of 20 paragraphs each, of which no two are alike.
fn generated(pages: usize, binary: &str) -> Repo {
    let repo = Repo::new();
    for page in 0..pages {
        let paragraph = |number| {
            format!(
                "Step {number} of page {page} says how to pour the water, and how long to wait for the leaves.\n\n"
            )
        };
        let text: String = (0..20).map(paragraph).collect();
        repo.write(&format!("docs/en/part{}/page{page}.md", page / 50), text);
    }
    repo.commit();
    add_translate(&repo, binary, "docs/en");
    repo
}

/// The pages under `PAGES`, or else `docs/en`, of the repository or bundle that `MANUAL` names. Without it, 80 generated ones.
fn manual(binary: &str) -> Repo {
    let Ok(manual) = std::env::var("MANUAL") else {
        return generated(80, binary);
    };
    let pages = std::env::var("PAGES").unwrap_or("docs/en".to_owned());
    let branch = std::env::var("BRANCH").unwrap_or("HEAD".to_owned());
    let source = std::fs::canonicalize(manual).unwrap();
    let repo = Repo::new();
    repo.git(&["fetch", "-q", source.to_str().unwrap(), &branch]);
    repo.git(&["checkout", "-q", "FETCH_HEAD", "--", &pages]);
    repo.commit();
    add_translate(&repo, binary, &pages);
    repo
}

/// The time of a pass ÷ the least that the provider allows: its requests × their latency ÷ the requests at once.
pub fn first() {
    for limit in [AT_ONCE, 4] {
        for binary in binaries() {
            let (mock, counts) = provider(limit, LATENCY, honest);
            let pass = translate(
                &manual(&binary.path),
                &binary.path,
                &mock,
                ["--max-cost", "20"],
            );
            let requests = counts.answered.load(SeqCst);
            let least = LATENCY.as_secs_f64() * requests as f64 / limit as f64;
            let seconds = pass.timed.ms / 1e3;
            println!(
                "  {:<9} {limit:>2} at once: {} pages, {} failed, {requests} requests, {} refused, {seconds:.1} s \
                 ({:.1} s of processor), ratio {:.2}",
                binary.name,
                pass.rendered,
                pass.failed,
                counts.refused.load(SeqCst),
                pass.timed.cpu_ms / 1e3,
                seconds / least
            );
        }
    }
}

/// `SIZES` names two numbers of pages.
pub fn growth() {
    let sizes = std::env::var("SIZES").unwrap_or("200 2000".to_owned());
    let mock = Mock::side_by_side(honest);
    for binary in binaries() {
        let mut first = None;
        for pages in sizes.split(' ').map(|size| size.parse().unwrap()) {
            let repo = generated(pages, &binary.path);
            let pass = translate(&repo, &binary.path, &mock, ["--max-cost", "1000"]);
            assert_eq!(pass.rendered, pages);
            let Timed {
                cpu_ms, peak_mib, ..
            } = pass.timed;
            println!(
                "  {:<9} {pages:>5} pages: {:.1} s of processor, {peak_mib:.0} MiB, ratio {:.1}",
                binary.name,
                cpu_ms / 1e3,
                cpu_ms / *first.get_or_insert(cpu_ms)
            );
        }
    }
}

/// The mock bills all the output that each request allows.
pub fn cap() {
    const CAP: usize = 300_000;
    for binary in binaries() {
        let (mock, counts) = provider(usize::MAX, LATENCY, filling);
        let repo = generated(80, &binary.path);
        let pass = translate(
            &repo,
            &binary.path,
            &mock,
            ["--max-tokens", &CAP.to_string()],
        );
        println!(
            "  {:<9} {} tokens of {CAP}, for {} pages, with up to {} requests at once",
            binary.name,
            counts.tokens.load(SeqCst),
            pass.rendered,
            counts.most_at_once.load(SeqCst)
        );
    }
}
