//! `golden/` holds an example of every stored field and variant. The exact bytes of nodes and answers are in the
//! snapshots.
//! Add to `golden/`, and never change what is there.

use serde::de::{self, DeserializeOwned, Visitor};
use serde_json::{Value, json};

use super::*;
use crate::pure::ledger::{self, Event, Receipt};
use crate::pure::{compile, truth};

const NODES: &[u8] = include_bytes!("golden/nodes.json");
const ANSWERS: &[u8] = include_bytes!("golden/answers.json");
const RECEIPTS: &[u8] = include_bytes!("golden/receipts.jsonl");
const EVENTS: &[u8] = include_bytes!("golden/events.jsonl");

fn value(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap()
}

fn nodes() -> Vec<Value> {
    serde_json::from_slice(NODES).unwrap()
}

fn intent(node: &Value) -> Intent {
    read_node(&json::line(node)).unwrap()
}

/// Adds a field to every struct. An object with one key is a variant of an enum.
fn add_later_fields(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(add_later_fields),
        Value::Object(fields) => {
            fields.values_mut().for_each(add_later_fields);
            if fields.len() > 1 {
                fields.insert("later".to_owned(), json!({ "any": [1] }));
            }
        }
        _ => {}
    }
}

#[track_caller]
fn golden(name: &str, text: &str) {
    let snapshots = concat!(env!("CARGO_MANIFEST_DIR"), "/snapshots");
    insta::with_settings!({ snapshot_path => snapshots, prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, text);
    });
}

#[test]
fn nodes_are_read_and_written_whole() {
    let mut all = Vec::new();
    for node in nodes() {
        let written = write_node(&intent(&node));
        assert_eq!(value(&written), node);
        all.extend(written);
    }
    golden("stored_nodes", &String::from_utf8(all).unwrap());
}

#[test]
fn nodes_come_back_whole_from_the_cache() {
    for intent in nodes().iter().map(intent) {
        assert_eq!(
            postcard::from_bytes::<Intent>(&postcard::to_stdvec(&intent).unwrap()).unwrap(),
            intent
        );
    }
}

#[test]
fn answers_are_read_and_written_whole() {
    let written = write_answers(&read_answers(ANSWERS));
    assert_eq!(value(&written), value(ANSWERS));
    golden("stored_answers", &String::from_utf8(written).unwrap());
}

#[test]
fn receipts_keep_their_bytes_and_ids() {
    for (_, line) in ledger::lines(RECEIPTS) {
        let mut receipt = Receipt::parse(line).unwrap();
        let (id, signature) = (receipt.id, receipt.signature().map(str::to_owned));
        receipt.seal();
        receipt.sign(signature);
        assert_eq!(receipt.id, id);
        assert_eq!(
            str::from_utf8(json::line(&receipt).trim_ascii_end()),
            str::from_utf8(line)
        );
    }
}

#[test]
fn events_keep_their_bytes() {
    for (_, line) in ledger::lines(EVENTS) {
        assert_eq!(
            str::from_utf8(json::line(&Event::parse(line).unwrap()).trim_ascii_end()),
            str::from_utf8(line)
        );
    }
}

#[test]
fn a_lowering_keeps_the_digest_that_contract_fingerprints_rest_on() {
    let digest = intent(&nodes()[0]).lowering.unwrap().digest().unwrap();
    golden("stored_lowering_digest", &digest.to_string());
}

#[test]
fn fields_of_a_later_release_are_passed_over() {
    for node in nodes() {
        let mut later = node.clone();
        add_later_fields(&mut later);
        assert_eq!(intent(&later), intent(&node));
    }
    let mut later = value(ANSWERS);
    add_later_fields(&mut later);
    assert_eq!(
        value(&write_answers(&read_answers(&json::line(&later)))),
        value(ANSWERS)
    );

    let event =
        Event::parse(br#"{"id":"a","received_at":"2026-01-01T00:00:00Z","later":1,"payload":2}"#)
            .unwrap();
    assert_eq!(event.payload.get(), "2");

    let mut receipt = value(ledger::lines(RECEIPTS).next().unwrap().1);
    add_later_fields(&mut receipt["cost"]);
    receipt["later"] = json!(1);
    receipt
        .as_object_mut()
        .unwrap()
        .retain(|name, _| name != "id" && name != "sig");
    let id = json::digest(&receipt);
    receipt["id"] = json!(id);
    assert_eq!(Receipt::parse(&json::line(&receipt)).unwrap().id, id);
}

#[test]
fn a_lowering_outlives_an_intent_that_cannot_be_read() {
    let mut node = nodes().remove(0);
    let whole = Lowered::of(&intent(&node)).unwrap();
    node["scripted"] = json!("in_some_later_way");
    assert_eq!(read_node(&json::line(&node)), None);
    assert_eq!(read_lowered(&json::line(&node)), Some(whole));
}

#[test]
fn an_answer_outlives_another_that_cannot_be_read() {
    let mut answers = value(ANSWERS);
    answers[0]["lowering"] = json!(7);
    assert_eq!(
        value(&write_answers(&read_answers(&json::line(&answers)))),
        json!([answers[1]])
    );
}

/// A deserializer that fails with the names that a type asks it for.
struct Names;

impl<'de> Deserializer<'de> for Names {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        panic!("neither a struct nor an enum")
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &str,
        fields: &[&str],
        _: V,
    ) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom(format!("{name}: {}", fields.join(", "))))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &str,
        variants: &[&str],
        _: V,
    ) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom(format!(
            "{name}: {}",
            variants.join(" | ")
        )))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map identifier ignored_any
    }
}

fn names<T: DeserializeOwned>() -> String {
    T::deserialize(Names).err().unwrap().to_string()
}

/// A new variant, or a field that is skipped when empty, changes none of the golden bytes, but it changes this list.
/// Add an example of it to `golden/` before accepting the snapshot.
#[test]
fn every_stored_field_and_variant_is_known() {
    let all = [
        names::<Read<Intent>>(),
        names::<Read<FileSlot>>(),
        StoredRuntime::deserialize(Names).unwrap_err().to_string(),
        names::<Edge>(),
        names::<compile::Scope>(),
        names::<Timing>(),
        names::<compile::Pace>(),
        names::<compile::Schedule>(),
        names::<Canonicalizer>(),
        names::<truth::FacetRules>(),
        names::<truth::Rule>(),
        names::<truth::Field>(),
        names::<truth::Effect>(),
        names::<Postcondition>(),
        names::<Scripted>(),
        names::<Allowed>(),
        names::<Invariant>(),
        names::<compile::Bound>(),
        names::<compile::Rate>(),
        names::<Requirement>(),
        names::<Lowering>(),
        names::<compile::Wired>(),
        names::<OpenNeed>(),
        names::<Diagnostic>(),
        names::<compile::Severity>(),
        names::<compile::Source>(),
        names::<Read<Answer>>(),
        names::<Receipt>(),
        names::<ledger::Status>(),
        names::<ledger::Wake>(),
        names::<ledger::Source>(),
        names::<ledger::Action>(),
        names::<ledger::Acted>(),
        names::<ledger::Ending>(),
        names::<ledger::SemanticDiff>(),
        names::<Cost>(),
        names::<ledger::Step>(),
        names::<ledger::Tokens>(),
        names::<ledger::Reason>(),
        names::<Event>(),
    ];
    golden("stored_fields", &all.join("\n"));
}
