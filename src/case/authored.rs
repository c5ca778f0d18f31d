//! A case that is made of the user's own files, and so has no digests to check and no recordings yet.

use super::record::{Case, Origin, Stage};
use super::script::Script;
use super::value::Value;

impl Case {
    /// `id` must not be empty, and the stages must have distinct names.
    pub fn authored(id: &str, stages: Vec<(String, Script)>, origin: Origin) -> Self {
        let implementation = |script: &Script| {
            Value::object([("sha256", Value::text(script.sha256())), ("source", Value::text(script.source()))])
        };
        let implementations =
            Value::object(stages.iter().map(|(name, script)| (name.as_str(), implementation(script))));
        let record = Value::object([("id", Value::text(id)), ("implementations", implementations)]);
        let mut stages: Vec<_> =
            stages.into_iter().map(|(name, script)| Stage { name, script: Ok(script), recording: None }).collect();
        Stage::sort(&mut stages);
        Self { id: id.to_owned(), origin, stages, withheld: Vec::new(), notes: Vec::new(), snapshot: None, record }
    }
}
