//! `test`.

use std::path::PathBuf;

use serde_json::json;

use super::Global;
use super::error::{Error, Exit, Result};
use super::ui::Ui;
use crate::ops::testing::{Finding, Suite, Tested};
use crate::pure::text::{self, markup};
use crate::store::Root;

/// Run the `kind: test` contracts, and compare what rendered with their snapshots
///
/// Reads the work tree, and uses a scratch state and a fixed clock. Agents run only under `--update`,
/// and are replayed from then on. Exits 3 if all that is left is English that nobody could check.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose test --update          write the snapshots, then commit them
  git prose test --junit out.xml   in CI")]
pub struct Args {
    /// Only the tests in these files or directories, or with these names
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Accept the results as the new snapshots, and record agents where there is no recording
    #[arg(short, long)]
    update: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let context = global.open()?;
    let suite = Suite::new(&context, args.update)?;
    let root = &context.root;
    let mut cases = if args.paths.is_empty() {
        suite.cases(None)
    } else {
        Vec::new()
    };
    let strays = if args.paths.is_empty() {
        suite.strays(&cases)?
    } else {
        Vec::new()
    };
    for path in &args.paths {
        let named = || {
            suite
                .cases(None)
                .into_iter()
                .filter(|case| *path == *case.name)
                .collect()
        };
        let found = path
            .canonicalize()
            .ok()
            .map(|real| suite.cases(Some(&real)))
            .filter(|found| !found.is_empty())
            .unwrap_or_else(named);
        if found.is_empty() {
            return Err(
                Error::usage(format!("there is no test at or named `{}`", path.display()))
                    .hint("a test is a `*.prose.md` file with `kind: test`"),
            );
        }
        cases.extend(found);
    }
    let annotates = context
        .settings
        .var("GITHUB_ACTIONS")
        .is_some_and(|value| value == "true");
    let mut results = Vec::new();
    for case in cases.iter().take_while(|_| !crate::render::interrupted()) {
        let tested = suite.run(case)?;
        show(&tested, root, annotates, ui);
        results.push(tested);
    }
    if !strays.is_empty() {
        let tested = Tested {
            test: "snapshots".to_owned(),
            path: "snapshots".to_owned(),
            failures: strays,
            ..Tested::default()
        };
        show(&tested, root, annotates, ui);
        results.push(tested);
    }
    if let Some(path) = &args.junit {
        super::write_file(path, &junit(&results, root))?;
    }
    let [passed, failed, unchecked] =
        ["passed", "failed", "unchecked"].map(|outcome| count(&results, outcome));
    if ui.json {
        let with_outcome = |tested: &Tested| {
            let mut value = json!(tested);
            value["outcome"] = tested.outcome().into();
            value
        };
        ui.value(
            &json!({ "ok": failed + unchecked == 0, "tests": results.iter().map(with_outcome).collect::<Vec<_>>() }),
        );
    }
    ui.done(&if results.is_empty() {
        "there are no tests".to_owned()
    } else {
        format!("{passed} passed, {failed} failed, {unchecked} unchecked")
    });
    Ok(match (failed, unchecked) {
        _ if crate::render::interrupted() => Exit::Interrupted,
        (1.., _) => Exit::Fault,
        (_, 1..) => Exit::Deferred,
        _ => Exit::Ok,
    })
}

fn count(results: &[Tested], outcome: &str) -> usize {
    results
        .iter()
        .filter(|tested| tested.outcome() == outcome)
        .count()
}

fn describe(finding: &Finding, root: &Root) -> String {
    let diff = finding
        .diff
        .as_ref()
        .map(|diff| format!("\n{}", diff.trim_end()))
        .unwrap_or_default();
    format!(
        "{}:{}: {}{diff}",
        text::one_line(&root.path(&finding.path)),
        finding.line,
        text::one_line(&finding.message)
    )
}

fn show(tested: &Tested, root: &Root, annotates: bool, ui: &Ui) {
    if ui.json || (ui.quiet && tested.outcome() == "passed") {
        return;
    }
    let updated = if tested.updated {
        "  (snapshot written)"
    } else {
        ""
    };
    ui.labelled(
        tested.outcome(),
        &format!("{}{updated}", text::one_line(&tested.test)),
    );
    for diagnostic in &tested.diagnostics {
        ui.diagnostic(diagnostic, root);
    }
    for (level, findings) in [("error", &tested.failures), ("warning", &tested.unchecked)] {
        for finding in findings {
            if tested.diagnostics.is_empty() {
                // GitHub's runner takes a line that starts with `::`, or holds `##[`, as a command.
                describe(finding, root)
                    .lines()
                    .for_each(|line| ui.line(&format!("  | {}", line.replace("##[", "## ["))));
            }
            if annotates {
                let data = |text: &str| {
                    text.replace('%', "%25")
                        .replace('\r', "%0D")
                        .replace('\n', "%0A")
                };
                let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
                let file = property(&root.path(&finding.path));
                let title = property(&tested.test);
                ui.line(&format!(
                    "::{level} file={file},line={},title={title}::{}",
                    finding.line,
                    data(&describe(finding, root))
                ));
            }
        }
    }
}

fn junit(results: &[Tested], root: &Root) -> String {
    let counts = format!(
        r#"tests="{}" failures="{}" skipped="{}""#,
        results.len(),
        count(results, "failed"),
        count(results, "unchecked")
    );
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n<testsuite name=\"git-prose\" {counts}>\n"
    );
    for tested in results {
        xml += &format!(
            r#"<testcase classname="git-prose" name="{}" file="{}">"#,
            markup(&tested.test),
            markup(&root.path(&tested.path))
        );
        let (tag, findings) = if tested.failures.is_empty() {
            ("skipped", &tested.unchecked)
        } else {
            ("failure", &tested.failures)
        };
        if let Some(first) = findings.first() {
            let all: Vec<_> = findings
                .iter()
                .map(|finding| describe(finding, root))
                .collect();
            xml += &format!(
                r#"<{tag} message="{}">{}</{tag}>"#,
                markup(&first.message),
                markup(&all.join("\n"))
            );
        }
        xml += "</testcase>\n";
    }
    xml + "</testsuite>\n</testsuites>\n"
}
