//! Contracts in, intent out.

mod lowering;
mod programs;
mod wiring;

use super::*;

/// A responsibility's file.
fn node(name: &str, body: &str) -> (String, String) {
    file(name, "responsibility", body)
}

fn file(name: &str, kind: &str, body: &str) -> (String, String) {
    (
        format!("src/{name}.prose.md"),
        format!("---\nname: {name}\nkind: {kind}\n---\n\n{body}\n"),
    )
}

fn compile_with(files: &[(String, String)], script: &dyn Fn(&str) -> Option<String>) -> Program {
    let drafts: Vec<_> = files
        .iter()
        .map(|(path, text)| draft(path, text.as_bytes()))
        .collect();
    let project = Project {
        lock: &Default::default(),
        script,
        matches: &|slot, path| slot.glob == path,
        local_zone: &|_| "Asia/Tokyo".into(),
        promoted: &|_| None,
        lowering: &|_| None,
    };
    link(&drafts.iter().collect::<Vec<_>>(), &project)
}

fn compile(files: &[(String, String)]) -> Program {
    compile_with(files, &|_| None)
}

/// The intent of the node named `it`.
fn it(program: Program) -> Intent {
    program
        .nodes
        .into_iter()
        .find(|node| node.name.as_str() == "it")
        .unwrap()
}

fn intent(body: &str) -> Intent {
    it(compile(&[node("it", body)]))
}

/// Compares each row's result, followed by its diagnostics' codes, and reports all that differ.
fn table(
    rows: &[(&str, &str)],
    run: impl Fn(&str) -> Intent,
    show: impl Fn(&Intent) -> Vec<String>,
) {
    let mut wrong = Vec::new();
    for (text, want) in rows {
        let intent = run(text);
        let mut got = show(&intent);
        got.extend(intent.diagnostics.iter().map(|it| it.code.clone()));
        if got.join(" ") != *want {
            wrong.push(format!("{text:?}: got {:?}, want {want:?}", got.join(" ")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_node_that_the_first_release_compiled_keeps_its_fingerprint_until_its_check_changes() {
    let (path, text) = node(
        "it",
        "### Maintains\n\nA value.\n\n### Runtime\n\n- `check`: `sh lint.sh`",
    );
    let draft = draft(&path, text.as_bytes());
    let compile = |version: &str, promoted: Option<&Intent>| {
        let project = Project {
            lock: &Default::default(),
            script: &|path| (path == "lint.sh").then(|| version.to_owned()),
            matches: &|_, _| false,
            local_zone: &|_| "UTC".into(),
            promoted: &|_| promoted.cloned(),
            lowering: &|_| None,
        };
        it(link(&[&draft], &project))
    };
    let first = Intent {
        runtime: Runtime::default(),
        ..alone(&path, &text).unwrap()
    };
    let upgraded = compile("1", Some(&first));
    assert_eq!(upgraded.contract_fingerprint, first.contract_fingerprint);
    assert_eq!(compile("1", Some(&upgraded)), upgraded);
    assert_ne!(
        compile("2", Some(&upgraded)).contract_fingerprint,
        first.contract_fingerprint
    );
    assert_eq!(compile("2", Some(&upgraded)), compile("2", None));
}

#[test]
fn a_list_is_keyed_in_several_wordings() {
    let canonicalizer = |text: &str| intent(&format!("### Maintains\n\n{text}")).canonicalizer;
    let keyed = canonicalizer("`items` is keyed by `id`.");
    assert_eq!(keyed.rules.len(), 1);
    for text in [
        "- `items` (keyed by `id`): things",
        "`items` is a list keyed by `id`.",
        "`items` is keyed by its `id` field.",
    ] {
        assert_eq!(canonicalizer(text), keyed, "{text}");
    }
    for text in [
        "`items` is keyed by `id` and `day`.",
        "`items` (keyed by its `id` field and its `day`)",
    ] {
        assert_eq!(canonicalizer(text).rules, [], "{text}");
    }
}

#[test]
fn fields_stay_fields_under_an_aside_on_postconditions() {
    for (lead, checks) in [
        ("Fields, with postconditions self-policed:", 0),
        ("A score, with these postconditions:", 1),
    ] {
        assert_eq!(
            intent(&format!("### Maintains\n\n{lead}\n\n- `score`: a number"))
                .postconditions
                .len(),
            checks
        );
    }
}
