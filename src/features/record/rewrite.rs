//! Builds records: a verification block from a run, an old record with new blocks, a new case.

use std::collections::HashMap;

use crate::case::{Recording, ResultLine, Snapshot, Text, Value, files_to_value};
use crate::python::Interpreter;

/// A `verification` block in the published layout.
pub fn block(exit_code: i64, stdout: &Text, stderr: &Text, elapsed_ms: f64) -> Value {
    let ResultLine { checks, passed } =
        ResultLine::find(stdout).unwrap_or(ResultLine { checks: Vec::new(), passed: false });
    Value::object([
        ("elapsed_ms", Value::Float((elapsed_ms * 1000.0).round() / 1000.0)),
        ("exit_code", Value::Int(exit_code)),
        ("observations", Value::List(checks.into_iter().map(|check| check.0).collect())),
        ("passed", Value::Bool(passed)),
        ("stderr", Value::Text(stderr.clone())),
        ("stdout", Value::Text(stdout.clone())),
    ])
}

/// A snapshot, with the fields that people added to the `old` record. It holds nothing that varies between runs.
pub fn snapshot(old: Value, id: &str, snapshot: &Snapshot, recording: &Recording, python: &Interpreter) -> Value {
    let text = |text: &Option<Text>| Value::Text(text.clone().unwrap_or_default());
    let block = Value::object([
        ("exit_code", Value::Int(recording.exit_code)),
        ("stdout", text(&recording.stdout)),
        ("stderr", text(&recording.stderr)),
        ("files", files_to_value(&recording.files)),
    ]);
    let mut record = Members::of(Some(old));
    if record.get("format_version").is_none() {
        // It was a self-contained record, whose recording has other fields.
        record.remove(&"verification".into());
        record.0.insert(0, ("format_version".into(), Value::Null));
    }
    record.set("format_version", Value::Int(Snapshot::FORMAT_VERSION));
    record.set("id", Value::text(id));
    record.set("implementations", snapshot.to_value());
    rerecorded(record.into(), &[(Snapshot::STAGE.to_owned(), block)].into(), python)
}

/// The `old` record with the scripts of `new`, so that the fields which people added stay.
pub fn with_scripts_of(old: Value, new: &Value) -> Value {
    let mut record = Members::of(Some(old));
    let old_stages = Members::of(record.get("implementations"));
    let mut stages = Members::of(new.get("implementations").cloned());
    for (name, script) in &mut stages.0 {
        let mut merged = Members::of(old_stages.get(&name.to_display()));
        for (key, value) in Members::of(Some(script.clone())).0 {
            merged.set(key, value);
        }
        *script = merged.into();
    }
    record.set("implementations", stages.into());
    record.into()
}

/// `record` with the new `blocks`. A stage without one is dropped, since `provenance` speaks for every stage.
pub fn rerecorded(record: Value, blocks: &HashMap<String, Value>, python: &Interpreter) -> Value {
    let block_of = |stage: &Text| blocks.get(&*stage.to_display());
    let mut record = Members::of(Some(record));
    let mut implementations = Members::of(record.get("implementations"));
    implementations.0.retain(|(stage, _)| block_of(stage).is_some());

    let mut old_blocks: HashMap<Text, Value> = Members::of(record.get("verification")).0.into_iter().collect();
    let verification = implementations.0.iter().map(|(stage, _)| {
        let mut merged = Members::of(old_blocks.remove(stage));
        for (key, value) in Members::of(block_of(stage).cloned()).0 {
            merged.set(key, value);
        }
        (stage.clone(), merged.into())
    });
    let verification = Value::Object(verification.collect());
    let provenance = provenance(record.get("provenance"), record.remove(&"sha256".into()), python);

    record.set("implementations", implementations.into());
    record.set("verification", verification);
    record.set("provenance", provenance);
    record.into()
}

fn provenance(old: Option<Value>, case_digest: Option<Value>, python: &Interpreter) -> Value {
    let mut provenance = match old {
        None | Some(Value::Null | Value::Object(_)) => Members::of(old),
        Some(other) => Members(vec![("original".into(), other)]),
    };
    // However often a case is recorded again, these go on describing the record as it was published.
    let first_python = provenance.get("python").filter(|_| provenance.get("recorded_by").is_none());
    for (key, value) in [("original_python", first_python), ("original_sha256", case_digest)] {
        if let Some(value) = value {
            provenance.set(key, value);
        }
    }
    provenance.set("python", Value::text(format!("{}{}", python.version, if python.free_threaded { "t" } else { "" })));
    provenance.set("python_implementation", Value::text(python.implementation.as_str()));
    provenance.set("recorded_by", Value::text(concat!("failmap ", env!("CARGO_PKG_VERSION"))));
    provenance.into()
}

/// An object under edit. Members keep their places, so that a diff shows only what changed.
struct Members(Vec<(Text, Value)>);

impl Members {
    fn of(value: Option<Value>) -> Self {
        match value {
            Some(Value::Object(members)) => Self(members),
            _ => Self(Vec::new()),
        }
    }

    fn get(&self, key: &str) -> Option<Value> {
        self.0.iter().rfind(|(name, _)| name.as_bytes() == key.as_bytes()).map(|(_, value)| value.clone())
    }

    fn set(&mut self, key: impl Into<Text>, value: Value) {
        let key = key.into();
        match self.0.iter_mut().rfind(|(name, _)| *name == key) {
            Some(member) => member.1 = value,
            None => self.0.push((key, value)),
        }
    }

    fn remove(&mut self, key: &Text) -> Option<Value> {
        self.0.extract_if(.., |(name, _)| name == key).last().map(|(_, value)| value)
    }
}

impl From<Members> for Value {
    fn from(members: Members) -> Self {
        Self::Object(members.0)
    }
}
