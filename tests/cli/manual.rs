//! The pages of the manual that can be run are run, so that they cannot drift.

use serde_json::Value;

use crate::examples::rendered;
use crate::room::Room;

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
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
    let script = blocks(include_str!("../../docs/first-job.md"), "sh").concat();
    let script = script.replace("git prose reconcile\n", "echo '<pass>'; git prose reconcile; echo '<pass>'\n");
    let output = room.sh(&format!("set -e; cd ..\n{script}")).ok();
    let passes: Vec<_> = output.stdout.split("<pass>").skip(1).step_by(2).map(rendered).collect();
    assert_eq!(passes, ["todos", "", "backlog", "todos", "backlog todos"]);
    assert_eq!(room.beside("todo").truth("backlog")["open"], 2);
}

#[test]
fn the_test_vectors_are_what_the_binary_writes() {
    let (_, page) = include_str!("../../docs/state-format.md").split_once("## Test vectors").unwrap();
    let room = Room::new();
    room.write("limits/food.csv", blocks(page, "csv")[0]);
    room.commit_file("src/shop.prose.md", blocks(page, "markdown")[0]);
    room.prose("reconcile").ok();
    let [truth, receipt] = blocks(page, "json")[..] else { panic!("expected a truth and a receipt") };
    assert_eq!(room.read(&room.state("shop", "published/truth.json")), truth);

    let (receipt, mut written): (Value, _) = (serde_json::from_str(receipt).unwrap(), room.last_receipt("shop"));
    assert_eq!(written["id"], hash(&unsealed(&written)));
    // What `@forme` publishes may grow without a change of format, and then its receipt has another id.
    written["wake"]["refs"][0] = receipt["wake"]["refs"][0].clone();
    assert_eq!(unsealed(&written), unsealed(&receipt));

    let rows: Vec<Vec<_>> =
        page.lines().filter(|line| line.contains("`blake3:")).map(|row| row.split(" | ").collect()).collect();
    let places = [
        "/input_fingerprints/files:limits~1*.csv",
        "/fingerprints/stock",
        "/fingerprints/@atomic",
        "/world_model",
        "/id",
    ];
    assert_eq!(rows.len(), places.len());
    for (row, place) in rows.iter().zip(places) {
        let bytes = if place == "/id" { unsealed(&receipt) } else { row[1].trim_matches('`').replace("\\n", "\n") };
        let hash = hash(&bytes);
        assert_eq!(row[2], format!("`{hash}` |"), "{place}");
        assert_eq!(receipt.pointer(place).unwrap(), &hash, "{place}");
    }
}
