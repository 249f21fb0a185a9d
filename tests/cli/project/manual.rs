//! The pages of the manual that can be run are run, so that they cannot drift.

mod console;
mod links;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use walkdir::WalkDir;

use crate::commands::examples::rendered;
use crate::room::Room;

const TOP: &str = env!("CARGO_MANIFEST_DIR");

struct File {
    path: PathBuf,
    /// The path from the top of the repository.
    name: String,
    text: String,
}

/// The files at or under this path that have the extension.
fn files(under: &str, extension: &str) -> Vec<File> {
    let mut files = Vec::new();
    for entry in WalkDir::new(Path::new(TOP).join(under)).sort_by_file_name() {
        let path = entry.unwrap().path().to_owned();
        if path.extension().is_some_and(|found| found == extension) {
            let name = path.strip_prefix(TOP).unwrap().display().to_string();
            let text = fs::read_to_string(&path).unwrap();
            files.push(File { path, name, text });
        }
    }
    files
}

fn pages() -> Vec<File> {
    ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs"]
        .iter()
        .flat_map(|under| files(under, "md"))
        .collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

fn hash(bytes: &str) -> String {
    format!("blake3:{}", blake3::hash(bytes.as_bytes()))
}

/// With ASCII keys and small integers, what serde_json writes is the RFC 8785 form.
fn unsealed(receipt: &Value) -> String {
    let mut fields = receipt.as_object().unwrap().clone();
    fields.retain(|field, _| field != "id" && field != "sig");
    Value::from(fields).to_string()
}

#[test]
fn a_first_job_goes_as_told() {
    let room = Room::new();
    let script = blocks(
        include_str!("../../../docs/guides/write-a-contract.md"),
        "sh",
    )
    .concat();
    let script = script.replace(
        "git prose reconcile\n",
        "echo '<pass>'; git prose reconcile; echo '<pass>'\n",
    );
    let output = room.sh(&format!("set -e; cd ..\n{script}")).ok();
    let passes: Vec<_> = output
        .stdout
        .split("<pass>")
        .skip(1)
        .step_by(2)
        .map(rendered)
        .collect();
    assert_eq!(passes, ["todos", "", "backlog", "todos", "backlog todos"]);
    assert_eq!(room.beside("todo").truth("backlog")["open"], 2);
}

/// A message is in bold at the start of a bullet, with `…` for each part that varies.
#[test]
fn each_message_under_troubleshooting_is_in_the_source() {
    let source: String = files("src", "rs")
        .into_iter()
        .map(|file| file.text)
        .collect();
    let page = include_str!("../../../docs/troubleshooting.md");
    let messages: Vec<_> = page
        .lines()
        .filter_map(|line| line.strip_prefix("- **")?.split("**").next())
        .collect();
    assert!(messages.len() > 20);
    let parts = messages.iter().flat_map(|message| message.split('…'));
    let missing: Vec<_> = parts.filter(|part| !source.contains(part.trim())).collect();
    assert!(missing.is_empty(), "{missing:#?}");
}

#[test]
fn the_test_vectors_are_what_the_binary_writes() {
    let (_, page) = include_str!("../../../docs/state-format.md")
        .split_once("## Test vectors")
        .unwrap();
    let room = Room::new();
    room.write("limits/food.csv", blocks(page, "csv")[0]);
    room.commit_file("src/shop.prose.md", blocks(page, "markdown")[0]);
    room.prose("reconcile").ok();
    let [truth, receipt] = blocks(page, "json")[..] else {
        panic!("expected a truth and a receipt")
    };
    assert_eq!(
        room.read(&room.state("shop", "published/truth.json")),
        truth
    );

    let (receipt, mut written): (Value, _) = (
        serde_json::from_str(receipt).unwrap(),
        room.last_receipt("shop"),
    );
    assert_eq!(written["id"], hash(&unsealed(&written)));
    // What `@forme` publishes may grow without a change of format, and then its receipt has another id.
    written["wake"]["refs"][0] = receipt["wake"]["refs"][0].clone();
    assert_eq!(unsealed(&written), unsealed(&receipt));

    let rows: Vec<Vec<_>> = page
        .lines()
        .filter(|line| line.contains("`blake3:"))
        .map(|row| row.split(" | ").collect())
        .collect();
    let places = [
        "/input_fingerprints/files:limits~1*.csv",
        "/fingerprints/stock",
        "/fingerprints/@atomic",
        "/world_model",
        "/id",
    ];
    assert_eq!(rows.len(), places.len());
    for (row, place) in rows.iter().zip(places) {
        let bytes = if place == "/id" {
            unsealed(&receipt)
        } else {
            row[1].trim_matches('`').replace("\\n", "\n")
        };
        let hash = hash(&bytes);
        assert_eq!(row[2], format!("`{hash}` |"), "{place}");
        assert_eq!(receipt.pointer(place).unwrap(), &hash, "{place}");
    }
}
