//! JSON Schema, for a truth whose shape an agent gave at compile time. Nothing is ever fetched.

use serde_json::Value;

use crate::pure::text::Objection;

pub fn compile(schema: &Value) -> Result<jsonschema::Validator, Objection> {
    // A reference could make a schema that never ends, and none is needed to describe a truth.
    if ["\"$ref\"", "\"$dynamicRef\"", "\"$recursiveRef\""]
        .iter()
        .any(|word| schema.to_string().contains(word))
    {
        return Err("it holds a reference".into());
    }
    jsonschema::validator_for(schema).map_err(|error| error.to_string().into())
}

/// The first way in which the truth breaks the schema. Values are left out, since they may be long.
pub fn violation(schema: &str, truth: &super::Packed) -> Option<String> {
    let validator = compile(&serde_json::from_str(schema).ok()?).ok()?;
    let truth = Value::Object(truth.tree());
    validator.validate(&truth).err().map(|error| {
        format!(
            "truth.json breaks its schema at `{}`: {}",
            error.instance_path(),
            error.masked()
        )
    })
}
