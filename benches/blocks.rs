//! What a manual's history costs by block, against sending each edited page whole; and how fast a long page is cut.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::model::{Answer, Mock, completion};
use crate::repo::{Repo, binary, measure, time};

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

/// Puts an accent on each vowel that a reader sees, so that a result is as long as its source and no echo of it.
fn accented(text: &str) -> String {
    let mut result = String::new();
    let mut rest = text;
    while let Some(next) = rest.chars().next() {
        let ticks = &rest[..rest.len() - rest.trim_start_matches('`').len()];
        let markup = [
            (ticks, ticks),
            ("<code>", "</code>"),
            ("<", ">"),
            ("](", ")"),
            ("][", "]"),
            ("[^", "]"),
            ("{", "}"),
            ("http", " "),
        ];
        let length = markup.iter().find_map(|(open, close)| {
            let inside = rest.strip_prefix(open).filter(|_| !open.is_empty())?;
            let end = inside.find(close).map(|at| open.len() + at + close.len());
            end.or((*close == " ").then_some(rest.len()))
        });
        // An icon, an entity and a format code run to the next space.
        let is_sign =
            ":&%".contains(next) && rest[1..].starts_with(|c: char| c.is_ascii_lowercase());
        let length = length.or(is_sign.then(|| rest.find(' ').unwrap_or(rest.len())));
        match (length, "aeiou".find(next)) {
            (None, Some(vowel)) => result.extend("áéíóú".chars().nth(vowel)),
            _ => result += &rest[..length.unwrap_or(next.len_utf8())],
        }
        rest = &rest[length.unwrap_or(next.len_utf8())..];
    }
    result
}

pub fn translator(request: &Value) -> Answer {
    let lines = contents(request).last().unwrap().lines();
    let mut by_id = json!({});
    let mut list = Vec::new();
    for line in lines.filter(|line| line.starts_with(r#"{"id""#)) {
        let block: Value = serde_json::from_str(line).unwrap();
        let result = accented(block["text"].as_str().unwrap());
        list.push(json!({ "id": block["id"], "result": result }));
        by_id[block["id"].as_str().unwrap()] = result.into();
    }
    // Version 0.2 asks for the results by their ids.
    let wants_list = request["response_format"].to_string().contains("results");
    let reply = if wants_list {
        json!({ "results": list })
    } else {
        by_id
    };
    completion(json!({ "content": reply.to_string() }), "stop")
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

/// Commits the contract that `add translate` writes, but with its pages under `translated/` and no side branch.
pub fn add_translate(repo: &Repo, binary: &str, pages: &str) {
    const CONTRACT: &str = ".agents/prose/src/translate-fr.prose.md";
    time(
        repo.command(binary)
            .args(["add", "translate", "--to", "fr", "--from", pages]),
    );
    let _ = std::fs::remove_file(repo.dir.join(".agents/prose/prose.config"));
    let written = std::fs::read_to_string(repo.dir.join(CONTRACT)).unwrap();
    let publish = written
        .lines()
        .find(|line| line.starts_with("- `publish`"))
        .unwrap();
    repo.write(
        CONTRACT,
        written.replace(publish, "- `publish`: `translated/**`"),
    );
    repo.commit();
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
    repo.write("README.md", "A manual.\n");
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
        if number == 0 {
            add_translate(&repo, &binary(), &pages);
        }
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

/// A pass after one edit in a job of 100,000 blocks, which looks the new block up in all of them.
pub fn edit() {
    const PAGES: usize = 1000;
    let page = |page: usize, version: usize| {
        let block =
            |n| format!("Part {n} of page {page} says what [the table](t{n}.md) leaves out.\n\n");
        format!(
            "{}Version {version} of page {page}.\n",
            String::from_iter((1..100).map(block))
        )
    };
    let repo = Repo::new();
    let mock = Mock::start(translator);
    let pass = |repo: &Repo| {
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
        )
    };
    let edit_and_pass = |repo: &Repo, version: usize| {
        repo.write("en/0.md", page(0, version));
        repo.commit();
        pass(repo)
    };
    repo.write("src/translate.prose.md", contract("en"));
    for number in 0..PAGES {
        repo.write(&format!("en/{number}.md"), page(number, 0));
    }
    repo.commit();
    pass(&repo);
    measure("one edit among 100,000 blocks", 9, |run| {
        edit_and_pass(&repo, run + 1)
    });
    measure("the same in a new clone of one commit", 5, |_| {
        edit_and_pass(&repo.clone_as("shallow", &["--depth=1"]), 100)
    });
}
