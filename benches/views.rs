//! Views: the time for a large file, and how many pages a real history of code wakes.

use std::process::Stdio;

use crate::repo::{Repo, measure};

/// A declaration of ten lines in each language. `#` stands for its number.
const DECLARATIONS: [(&str, &str); 5] = [
    (
        "rs",
        "/// Adds.\npub fn f#(a: &[u32], b: u32) -> u32 {\n    let mut sum = #;\n    for x in a {\n        if *x > b {\n            \
         sum += g(x, \"y\");\n        }\n    }\n    sum\n}\n",
    ),
    (
        "py",
        "def f#(a: list[int], b: int = 0) -> int:\n    \"\"\"Adds.\"\"\"\n    total = #\n    for x in a:\n        if x > b:\n            \
         total += g(x, \"y\")\n        else:\n            total -= 1\n    return total\n\n",
    ),
    ("js", SCRIPT),
    ("ts", SCRIPT),
    (
        "go",
        "// F# adds.\nfunc F#(a []int, b int) int {\n\tsum := #\n\tfor _, x := range a {\n\t\tif x > b {\n\t\t\t\
         sum += g(x, \"y\")\n\t\t}\n\t}\n\treturn sum\n}\n",
    ),
];
const SCRIPT: &str = "/** Adds. */\nexport function f#(a, b = 0) {\n  let sum = #;\n  for (const x of a) {\n    if (x > b) {\n      \
                      sum += g(x, \"y\");\n    }\n  }\n  return sum;\n}\n";

/// Times a whole pass that views a new version of the file, and finds that nothing moved.
pub fn large() {
    for (extension, declaration) in DECLARATIONS {
        let source: String = (0..5000)
            .map(|number| declaration.replace('#', &number.to_string()))
            .collect();
        for view in ["api", "code"] {
            let repo = Repo::new();
            let path = format!("large.{extension}");
            repo.node("reader", &[format!("`{path}` as `{view}`")], "echo {}");
            repo.write(&path, &source);
            repo.commit();
            repo.prose(&["reconcile", "-q"]);
            measure(
                &format!("50,000 lines of .{extension} as `{view}`"),
                3,
                |run| {
                    repo.write(&path, source.clone() + &"\n".repeat(run + 1));
                    repo.commit();
                    repo.prose(&["reconcile", "-q"])
                },
            );
        }
    }
}

/// Replays the repository at `NAMES_REPO`. `NAMES_CODE` and `NAMES_PAGES` are globs, and `NAMES_SINCE` is a date.
pub fn names() {
    let Ok(from) = std::env::var("NAMES_REPO") else {
        return println!(
            "  skipped: set NAMES_REPO to a clone of encode/httpx, or see docs/speed.md"
        );
    };
    let setting =
        |name: &str, default: &str| std::env::var(name).unwrap_or_else(|_| default.to_owned());
    let code = setting("NAMES_CODE", "httpx/**/*.py");
    let pages = setting("NAMES_PAGES", "docs/**/*.md");
    let since = format!(
        "--since={} 00:00 +0000",
        setting("NAMES_SINCE", "2023-01-01")
    );
    let repo = Repo::new();
    let read = |mut command: std::process::Command, args: &[&str]| {
        let output = command.args(args).stdout(Stdio::piped()).output().unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    };
    let git = |args: &[&str]| read(repo.command("git"), args);
    // Takes these files from a commit, and counts the renders that follow.
    let take = |commit: &str, glob: &str| {
        git(&[
            "restore",
            "--source",
            commit,
            "--staged",
            "--worktree",
            "--",
            &format!(":(glob){glob}"),
        ]);
        git(&["commit", "-qm", "replay", "--allow-empty"]);
        let report: serde_json::Value = read(repo.prose_command(), &["reconcile", "--json"])
            .parse()
            .unwrap();
        let is_render = |row: &&serde_json::Value| row["outcome"] == "rendered";
        report["nodes"]
            .as_array()
            .unwrap()
            .iter()
            .filter(is_render)
            .count()
    };
    git(&[
        "fetch",
        "-q",
        std::fs::canonicalize(from).unwrap().to_str().unwrap(),
        "HEAD",
    ]);
    let commits = git(&[
        "rev-list",
        "--reverse",
        "--first-parent",
        &since,
        "FETCH_HEAD",
        "--",
        &format!(":(glob){code}"),
    ]);
    let needs = [
        format!("each `{pages}` as `prose`"),
        format!("`{code}` as `api`, only what this page names"),
    ];
    repo.node("page", &needs, "echo {}");
    repo.commit();
    take(
        &format!(
            "{}^",
            commits.lines().next().expect("no commit changes the code")
        ),
        &code,
    );
    let mut woken = 0;
    let mut every_page = 0;
    for commit in commits.lines() {
        // The pages go first, as they were before the commit, so that what follows is the code's doing.
        take(&format!("{commit}^"), &pages);
        woken += take(commit, &code);
        every_page += git(&["ls-files", "--", &format!(":(glob){pages}")])
            .lines()
            .count();
    }
    println!(
        "  {} commits to the code woke {woken} pages; every page each time is {every_page}",
        commits.lines().count()
    );
}
