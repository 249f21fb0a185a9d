//! A pass after one edit in a catalogue of 50,000 strings, in each format.

use std::process::Stdio;

use crate::blocks::translator;
use crate::model::Mock;
use crate::repo::{Repo, measure, time};

const STRINGS: usize = 50_000;

fn catalogue(ending: &str, version: usize) -> String {
    let string = |n: usize| {
        let edition = if n == STRINGS / 2 { version } else { 0 };
        let text = format!("Save %s as edition {edition} of file {n}");
        let is_first = n.is_multiple_of(100);
        match ending {
            "json" if n == 0 => format!("{{\n  \"part0\": {{\n    \"key0\": \"{text}\""),
            "json" if is_first => format!("\n  }},\n  \"part{n}\": {{\n    \"key{n}\": \"{text}\""),
            "json" => format!(",\n    \"key{n}\": \"{text}\""),
            "yml" if is_first => format!("  part{n}:\n    key{n}: {text}\n"),
            "yml" => format!("    key{n}: {text}\n"),
            _ => format!("#: src/part.c:{n}\n#, c-format\nmsgid \"{text}\"\nmsgstr \"\"\n\n"),
        }
    };
    let strings = String::from_iter((0..STRINGS).map(string));
    match ending {
        "json" => strings + "\n  }\n}\n",
        "yml" => format!("en:\n{strings}"),
        _ => strings,
    }
}

pub fn edit() {
    let mock = Mock::start(translator);
    for ending in ["json", "yml", "po"] {
        let repo = Repo::new();
        let edit_and_pass = |version: usize| {
            repo.write(&format!("locales/en.{ending}"), catalogue(ending, version));
            repo.commit();
            let variables = [
                ("OPENPROSE_AGENT", "openai"),
                ("OPENAI_BASE_URL", &mock.address),
            ];
            let mut pass = repo.prose_command();
            time(pass.arg("reconcile").envs(variables).stderr(Stdio::null()))
        };
        let contract = format!(
            "---\nname: translate\nkind: responsibility\n---\n\n### Requires\n\n- `locales/en.{ending}`: a catalogue\n\n\
             ### Maintains\n\nThe same strings in French (`fr`).\n\n\
             ### Runtime\n\n- `publish`: `locales/fr.{ending}`\n- `by`: `block`\n"
        );
        repo.write("src/translate.prose.md", contract);
        edit_and_pass(0);
        measure(
            &format!("one edit among 50,000 strings in a .{ending} file"),
            5,
            |run| edit_and_pass(run + 1),
        );
    }
}
