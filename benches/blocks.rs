//! What a manual's history costs by block, against sending each edited page whole; and how fast a long page is cut.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::model::{Answer, Mock, completion};
use crate::repo::{Repo, measure, time};

/// Output is priced at this many times input.
const OUTPUT_PRICE: usize = 5;

fn contract(pages: &str) -> String {
    format!(
        "---\nname: translate\nkind: responsibility\n---\n\n### Requires\n\n- each `{pages}/**/*.{{md,mdx}}`: a page\n\n\
         ### Maintains\n\nThe same page in French.\n\n### Runtime\n\n- `publish`: `translated/**`\n- `by`: `block`\n"
    )
}

fn contents(request: &Value) -> impl Iterator<Item = &str> {
    request["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|message| message["content"].as_str().unwrap())
}

/// Marks each block, so that a result is about as long as its source.
fn translator(request: &Value) -> Answer {
    let blocks = contents(request)
        .last()
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let result = |block: Value| {
        (
            block["id"].as_str().unwrap().to_owned(),
            format!("«{}»", block["text"].as_str().unwrap()),
        )
    };
    completion(
        json!({ "content": blocks.map(result).collect::<Value>().to_string() }),
        "stop",
    )
}

#[derive(Default)]
struct Bill {
    requests: usize,
    input: usize,
    output: usize,
}

impl Bill {
    fn add(&mut self, input: usize, output: usize) {
        self.requests += 1;
        self.input += input;
        self.output += output;
    }

    fn print(&self, what: &str) -> usize {
        let Self {
            requests,
            input,
            output,
        } = self;
        let cost = input + OUTPUT_PRICE * output;
        println!(
            "  {what:<12} {requests:>6} requests {input:>10} characters in {output:>10} out {cost:>10} weighted"
        );
        cost
    }
}

/// Replays the repository or bundle that `MANUAL` names, whose pages are under `PAGES`, or else `docs/en`.
pub fn replay() {
    let Ok(manual) = std::env::var("MANUAL") else {
        return println!(
            "  set MANUAL to the path of a repository, and PAGES to the directory of its pages"
        );
    };
    let pages = std::env::var("PAGES").unwrap_or("docs/en".to_owned());
    let branch = std::env::var("BRANCH").unwrap_or("HEAD".to_owned());
    let repo = Repo::new();
    let mock = Mock::start(translator);
    let git = |args: &[&str]| {
        String::from_utf8(
            repo.command("git")
                .args(args)
                .stdout(Stdio::piped())
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap()
    };
    let length = |path: &str| {
        std::fs::read_to_string(repo.dir.join(path))
            .unwrap_or_default()
            .chars()
            .count()
    };
    let target = |page: &str| page.replacen(&pages, "translated", 1);
    repo.write("src/translate.prose.md", contract(&pages));
    repo.commit();
    repo.git(&[
        "fetch",
        "-q",
        std::fs::canonicalize(manual).unwrap().to_str().unwrap(),
        &format!("{branch}:refs/upstream"),
    ]);
    let (mut ours, mut whole) = (Bill::default(), Bill::default());
    for (number, commit) in git(&[
        "rev-list",
        "--reverse",
        "--first-parent",
        "refs/upstream",
        "--",
        &pages,
    ])
    .lines()
    .enumerate()
    {
        repo.git(&["rm", "-rq", "--ignore-unmatch", &pages]);
        repo.git(&["checkout", commit, "--", &pages]);
        let edited = git(&[
            "diff",
            "--cached",
            "--name-only",
            "-z",
            "--find-renames=100%",
            "--diff-filter=AM",
        ]);
        let edited = edited
            .split('\0')
            .filter(|path| path.ends_with(".md") || path.ends_with(".mdx"));
        let edited: Vec<_> = edited.map(|page| (page, length(&target(page)))).collect();
        repo.git(&["commit", "-qm", "edit", "--allow-empty"]);
        let variables = [
            ("OPENPROSE_AGENT", "openai"),
            ("OPENAI_BASE_URL", &mock.address),
            ("OPENPROSE_MAX_RENDERS", "100000"),
        ];
        time(
            repo.prose_command()
                .arg("reconcile")
                .envs(variables)
                .stderr(Stdio::null()),
        );
        let exchanges = mock.take();
        // The first translation of the whole manual is not a change.
        if number == 0 {
            continue;
        }
        for (page, old) in edited {
            whole.add(length(page) + old, length(&target(page)));
        }
        for exchange in exchanges {
            let schema = exchange.body["response_format"].to_string();
            let reply: Value = serde_json::from_str(&exchange.reply).unwrap();
            let said = reply["choices"][0]["message"]["content"].as_str().unwrap();
            ours.add(
                contents(&exchange.body)
                    .chain([&*schema])
                    .map(|text| text.chars().count())
                    .sum(),
                said.chars().count(),
            );
        }
    }
    let ratio = whole.print("whole pages") as f64 / ours.print("by block") as f64;
    println!(
        "  by block costs {ratio:.1} times less, with output at {OUTPUT_PRICE} times the price of input"
    );
}

/// `reconcile --dry-run` on a new page of 1 MiB, which cuts it and lists its blocks.
pub fn cut() {
    let section = |n| {
        format!(
            "## Part {n}\n\nBoil `pot{n}` and see [the table](t.md),\nthen wait.\n\n- Item {n}\n\n!!! note\n    Note {n}.\n\n| A{n} | B |\n|---|---|\n\n```\nx\n```\n\n"
        )
    };
    let pages = [
        (
            "an ordinary page",
            (0..10_000).map(section).collect::<String>(),
        ),
        ("one paragraph", "word and word\n".repeat(80_000)),
        (
            "brackets that never close",
            "a [b]( {c <d `e $f <!-- \n".repeat(45_000),
        ),
        (
            "tags that never close",
            "<a b={\n\n{{< c\n\n<!--\n\n".repeat(55_000),
        ),
        ("markers nested without end", "> - ".repeat(270_000)),
    ];
    for (what, page) in pages {
        let repo = Repo::new();
        repo.write(
            "src/translate.prose.md",
            contract("en") + "- `command`: `true`\n",
        );
        repo.write("en/page.md", &page[..1 << 20]);
        repo.commit();
        measure(&format!("1 MiB: {what}"), 5, |_| {
            repo.prose(&["reconcile", "--dry-run"])
        });
    }
}
