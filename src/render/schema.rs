//! Derives docs/report.schema.json from the model. `SNAPSHOTS=overwrite cargo test --lib schema` rewrites that file.
//!
//! Doc comments on the model's types and fields become the schema's descriptions.

use std::path::Path;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;
use snapbox::{Assert, Data};

use crate::input::Problem;
use crate::model::{Cause, CitedFile, Explanation, Head, StageResult};
use crate::store::REPORT_VERSION;

/// The JSON report of `verify`, `drift` and `merge`. Fields may be added within a format version, so readers should
/// ignore those that they do not know.
#[derive(JsonSchema)]
#[schemars(title = "failmap report")]
#[expect(dead_code, reason = "the report is written as a stream, and this only describes its shape")]
struct Report {
    #[schemars(extend("const" = REPORT_VERSION))]
    format_version: u64,
    #[serde(flatten)]
    head: Head,
    /// Each file that held a case or a problem, in the order of reading. A bundle is one file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    inputs: Vec<CitedFile>,
    /// Input that could not be read. Any problem means exit 2.
    problems: Vec<Problem>,
    /// Only from `drift`: what changed, with the stages that it touches, worst first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    causes: Vec<Cause>,
    /// Only from `drift`: one entry for each stage that drifts on some interpreter.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    drift: Vec<Explanation>,
    /// One for each stage and interpreter, in input order.
    results: Vec<StageResult>,
}

/// A field has a default because some release did not write it, and that release's reports must stay valid.
fn make_defaulted_fields_optional(schema: &mut Schema) {
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    let mut defaulted = Vec::new();
    for (name, property) in properties {
        if property.as_object_mut().is_some_and(|property| property.remove("default").is_some()) {
            defaulted.push(Value::from(name.as_str()));
        }
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| !defaulted.contains(name));
    }
}

fn remove_rust_terms(schema: &mut Schema) {
    schema.remove("format");
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ").replace("`None`", "`null`");
    }
}

#[test]
fn the_published_schema_is_that_of_the_model() {
    let settings = SchemaSettings::draft2020_12()
        .for_serialize()
        .with_transform(RecursiveTransform(make_defaulted_fields_optional))
        .with_transform(RecursiveTransform(remove_rust_terms));
    let schema = settings.into_generator().into_root_schema_for::<Report>();
    let text = serde_json::to_string_pretty(&schema).unwrap() + "\n";
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/report.schema.json");
    let published = Data::read_from(&path, Some(snapbox::data::DataFormat::Text)).raw();
    Assert::new().action_env("SNAPSHOTS").eq(text, published);
}
