//! Makes cases out of the user's files and of runs on the reference Python.

use crate::case::{Case, Files, Recording, Script, Text, Value};
use crate::engine::Engine;
use crate::input::read_source;
use crate::sandbox::Project;

/// The text of a file that a test run named, for reports. It is empty unless the tests could read it too.
pub fn read(project: &Project, file: &str) -> Script {
    let path = project.root.join(file).canonicalize().ok().filter(|path| project.may_read(path) && path.is_file());
    Script::authored(&path.and_then(|path| read_source(&path).ok()).unwrap_or_default())
}

/// The reference takes the place of the Python that made a record's recordings.
pub fn recorded_on(mut case: Case, reference: &Engine) -> Case {
    if let Value::Object(members) = &mut case.record {
        let version = Value::text(reference.python().version.to_string());
        members.push(("provenance".into(), Value::object([("python", version)])));
    }
    case
}

pub fn recording(exit_code: i64, stdout: Text, stderr: Text) -> Recording {
    Recording {
        exit_code,
        stdout: Some(stdout),
        stderr: Some(stderr),
        observations: None,
        passed: None,
        elapsed_ms: None,
        files: Files::new(),
        mask: None,
    }
}
