//! A tool's input schema, in the plain subset of JSON Schema that every model's API accepts.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::JsonObject;

pub(super) fn of<A: JsonSchema>() -> JsonObject {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let generator = settings.with_transform(RecursiveTransform(simplify)).into_generator();
    let mut schema = std::mem::take(generator.into_root_schema_for::<A>().ensure_object());
    schema.entry("properties").or_insert(json!({}));
    schema.entry("required").or_insert(json!([]));
    schema
}

fn simplify(schema: &mut Schema) {
    for keyword in ["title", "format", "minimum", "additionalProperties"] {
        schema.remove(keyword);
    }
    // An optional argument is left out. It is not offered as null.
    if let Some(types) = schema.get_mut("type")
        && let Some(first) = types.get(0).cloned()
    {
        *types = first;
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}
