use serde_json::{Value, json};

use super::{answer, paths};
use crate::graph::Graph;
use crate::pure::compile::{self, Project};
use crate::pure::truth::Field;

const NODE: &str = "---\nname: node\nkind: responsibility\n---\n### Requires\n- whatever is new\n### Maintains\n\
    Immaterial: all timestamps.\n#### a\nMaterial: `id`.\n#### b\nMore.\n\nPostconditions:\n- It is sourced.\n\
    - It is there: `has(truth.a)`\n### Continuity\n- self-driven: every 6h\n";
const BELOW: &str = "---\nname: below\nkind: responsibility\n---\n### Requires\n- `a` from `node`\n### Maintains\nA value.\n";
const ABOVE: &str =
    "---\nname: above\nkind: responsibility\n---\n### Maintains\n#### news\nNews.\n";

fn read(change: &Value) -> Result<compile::Lowering, String> {
    let drafts = [("node", NODE), ("below", BELOW), ("above", ABOVE)]
        .map(|(name, text)| compile::draft(name, text.as_bytes()));
    let project = Project {
        lock: &Default::default(),
        script: &|_| None,
        matches: &|_, _| false,
        local_zone: &|_| "UTC".into(),
        promoted: &|_| None,
        lowering: &|_| None,
    };
    let graph = Graph::of(compile::link(&drafts.each_ref(), &project));
    let mut given = json!({
        "schema": {"type": "object", "properties": {"a": {"properties": {"id": {}, "at": {}}}, "b": {"items": {"properties": {"n": {}, "at": {}}}}}},
        "needs": [{"need": 0, "edges": [{"producer": "above", "facet": "news"}], "reason": "it has them"}],
    });
    change
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| given[key] = value.clone());
    answer::read(
        given.as_object().unwrap(),
        graph.get("node").unwrap(),
        &graph,
    )
    .map_err(|why| why.0)
}

#[test]
fn a_good_answer_is_taken() {
    let rules = json!([{"path": "$.b[*].at", "effect": "immaterial"}, {"path": "$..n", "effect": "round", "step": 5}]);
    let lowering =
        read(&json!({"rules": rules, "postconditions": [{"id": "p1", "cel": "size(truth.b) > 0"}], "cadence": null}))
            .unwrap();
    let rules: Vec<_> = lowering.rules.iter().map(ToString::to_string).collect();
    assert_eq!(rules, ["`b.at` is immaterial", "`n` is rounded to 5"]);
    assert_eq!(
        (lowering.checks.len(), &lowering.needs[0].edges[..]),
        (1, &[("above".into(), "news".into())][..])
    );
}

#[test]
fn each_kind_of_bad_answer_is_refused() {
    let rule = |path: &str, effect: &str| json!({"rules": [{"path": path, "effect": effect}]});
    let edge = |producer: &str, facet: &str| json!({"needs": [{"need": 0, "edges": [{"producer": producer, "facet": facet}], "reason": ""}]});
    let check = |id: &str, cel: &str| json!({"postconditions": [{"id": id, "cel": cel}]});
    for (change, why) in [
        (json!({"code": "rm -rf"}), "malformed"),
        (
            json!({"schema": {"type": "object", "$ref": "#"}}),
            "reference",
        ),
        (json!({"schema": {"type": 5}}), "no JSON Schema"),
        (
            json!({"schema": {"type": "object", "properties": {"a": {}}}}),
            "lacks the facet `b`",
        ),
        (rule("$.b[?@.n > 1]", "immaterial"), "not JSONPath"),
        (rule("$.a.absent", "immaterial"), "not in the schema"),
        (rule("$.b", "material"), "not an effect"),
        (rule("$.a.id", "immaterial"), "overrides the contract"),
        (rule("$.a", "immaterial"), "overrides the contract"),
        (
            rule("$.b", "immaterial"),
            "nothing material in the facet `b`",
        ),
        (check("p2", "true"), "not among"),
        (check("p1", "truth.a >"), "does not compile"),
        (check("p1", "other.a > 1"), "not defined"),
        (check("p1", "1 == 1"), "a condition on `truth`"),
        (json!({"cadence": "1h"}), "overrides the clock"),
        (json!({"needs": []}), "no entry for need 0"),
        (edge("nobody", "@atomic"), "no node `nobody`"),
        (edge("above", "olds"), "no facet `olds`"),
        (edge("below", "@atomic"), "cycle"),
        (edge("node", "a"), "cycle"),
    ] {
        let refusal = read(&change).unwrap_err();
        assert!(refusal.contains(why), "{change}: {refusal}");
    }
}

#[test]
fn json_paths_become_fields() {
    let path = |keys: &[&str]| Some(Field::Path(keys.iter().map(ToString::to_string).collect()));
    assert_eq!(
        paths::parse("$['email:a'].*.to[*]"),
        path(&["email:a", "*", "to"])
    );
    assert_eq!(paths::parse("$..at"), Some(Field::Named("at".into())));
    for bad in ["", "$", "a.b", "$.a..b", "$.a[0]", "$['a"] {
        assert_eq!(paths::parse(bad), None, "{bad}");
    }
}
