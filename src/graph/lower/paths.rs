//! The part of JSONPath that a canonicalizer can run, and what a JSON Schema says of such a path.

use serde_json::Value;

use crate::pure::truth::Field;

/// Reads `$..name`, or `$` followed by `.name`, `['name']`, `.*` and `[*]`.
pub fn parse(path: &str) -> Option<Field> {
    let is_name = |name: &str| !name.is_empty() && !name.contains(['.', '[', ']', '*', '?', '(']);
    if let Some(name) = path.strip_prefix("$..") {
        return is_name(name).then(|| Field::Named(name.to_owned()));
    }
    let mut rest = path.strip_prefix('$')?;
    let mut keys = Vec::new();
    while !rest.is_empty() {
        if let Some(after) = rest.strip_prefix("[*]") {
            // A canonicalizer passes through arrays by itself.
            rest = after;
        } else if let Some((quote, after)) = ["'", "\""]
            .into_iter()
            .find_map(|quote| Some((quote, rest.strip_prefix('[')?.strip_prefix(quote)?)))
        {
            let (key, after) = after.split_once(&format!("{quote}]"))?;
            keys.push(key.to_owned());
            rest = after;
        } else {
            let after = rest.strip_prefix('.')?;
            let (key, after) = after.split_at(after.find(['.', '[']).unwrap_or(after.len()));
            keys.push((key == "*" || is_name(key)).then(|| key.to_owned())?);
            rest = after;
        }
    }
    (!keys.is_empty()).then_some(Field::Path(keys))
}

/// The path of every field that a schema describes, and whether it describes anything inside that field.
/// `*` stands for the keys of a map.
pub fn fields(schema: &Value) -> Vec<(Vec<&str>, bool)> {
    fn collect<'a>(
        schema: &'a Value,
        path: &mut Vec<&'a str>,
        found: &mut Vec<(Vec<&'a str>, bool)>,
    ) {
        let named = schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, inner)| (key.as_str(), inner));
        let patterned = schema["patternProperties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(_, inner)| inner);
        let any = patterned
            .chain([&schema["additionalProperties"]])
            .filter(|inner| inner.is_object())
            .map(|inner| ("*", inner));
        for (key, inner) in named.chain(any) {
            path.push(key);
            let before = found.len();
            collect(inner, path, found);
            found.push((path.clone(), found.len() > before));
            path.pop();
        }
        let choices = ["anyOf", "oneOf", "allOf", "prefixItems"]
            .into_iter()
            .filter_map(|key| schema[key].as_array())
            .flatten();
        choices
            .chain(schema.get("items"))
            .for_each(|inner| collect(inner, path, found));
    }
    let mut found = Vec::new();
    collect(schema, &mut Vec::new(), &mut found);
    found
}
