//! What a script printed: the result line of a run, and a stage's `verification` block.

use sha2::{Digest, Sha256};

use super::files::{Files, files_to_value};
use super::json::{self, Fault};
use super::mask::Mask;
use super::value::{Text, Value};

/// One observation. It is kept whole, because a script may print any shape.
#[derive(Debug, Clone, PartialEq)]
pub struct Check(pub Value);

impl Check {
    /// The label for display. It is untrusted text.
    pub fn label(&self) -> String {
        match self.0.get("check") {
            Some(Value::Text(label)) => label.to_display().into_owned(),
            Some(other) => other.to_string(),
            None => "(no label)".to_owned(),
        }
    }

    pub fn actual(&self) -> Option<&Value> {
        self.0.get("actual")
    }

    pub fn expected(&self) -> Option<&Value> {
        self.0.get("expected")
    }

    pub fn passed(&self) -> Option<bool> {
        self.0.get("passed")?.as_bool()
    }
}

/// A line of stdout that is an object with a list `observations` and a boolean `passed`. The last one is the result.
#[derive(Debug, Clone, PartialEq)]
pub struct ResultLine {
    pub checks: Vec<Check>,
    pub passed: bool,
}

impl ResultLine {
    /// Also gives nothing for a line past the reader's limits. [`Self::read`] tells the two apart.
    pub fn find(stdout: &Text) -> Option<Self> {
        Self::find_in(stdout.as_bytes())
    }

    /// Looks in whole lines of a [`Text`].
    pub fn find_in(stdout: &[u8]) -> Option<Self> {
        Self::read(stdout).ok()?
    }

    /// A line past the reader's limits is an error: it may be the result, so no earlier one can stand in for it.
    pub fn read(stdout: &[u8]) -> Result<Option<Self>, Fault> {
        Self::last_to_first(stdout).next().transpose()
    }

    /// Every result line, in the order in which they were printed.
    pub fn read_all(stdout: &[u8]) -> Result<Vec<Self>, Fault> {
        let mut all = Self::last_to_first(stdout).collect::<Result<Vec<_>, _>>()?;
        all.reverse();
        Ok(all)
    }

    pub fn to_value(&self) -> Value {
        let checks = self.checks.iter().map(|check| check.0.clone()).collect();
        Value::object([("observations", Value::List(checks)), ("passed", Value::Bool(self.passed))])
    }

    fn last_to_first(stdout: &[u8]) -> impl Iterator<Item = Result<Self, Fault>> {
        let lines = stdout.rsplit(|&byte| byte == b'\n').filter(|line| line.trim_ascii_start().starts_with(b"{"));
        lines.filter_map(|line| match json::parse_wtf8(line) {
            Ok(value) => Self::from_value(value).map(Ok),
            Err(error) => error.fault.is_limit().then_some(Err(error.fault)),
        })
    }

    fn from_value(line: Value) -> Option<Self> {
        let passed = line.get("passed")?.as_bool()?;
        let Value::Object(members) = line else { return None };
        match members.into_iter().rfind(|(key, _)| key.as_bytes() == b"observations")? {
            (_, Value::List(items)) => Some(Self { checks: items.into_iter().map(Check).collect(), passed }),
            _ => None,
        }
    }
}

/// A stage's `verification` block. At least one of `stdout` and `observations` is present.
#[derive(Debug, Clone)]
pub struct Recording {
    pub exit_code: i64,
    /// The exact evidence. A page has none.
    pub stdout: Option<Text>,
    pub stderr: Option<Text>,
    /// A second copy of the result line's checks, which may have been saved again by other tools.
    pub observations: Option<Vec<Check>>,
    pub passed: Option<bool>,
    pub elapsed_ms: Option<f64>,
    /// Empty for a record, whose files do not count.
    pub files: Files,
    /// Present for one of the user's scripts. It has been applied here, and is applied to each run.
    pub mask: Option<Box<Mask>>,
}

impl Recording {
    /// The error completes the sentence "the recording ...".
    pub(super) fn from_block(block: &Value) -> Result<Self, String> {
        let text = |value: &Value| value.as_text().cloned();
        let checks = |value: &Value| Some(value.as_list()?.iter().cloned().map(Check).collect());
        let whole = |value: &Value| value.as_f64().filter(|code| code.fract() == 0.0).map(|code| code as i64);
        let recording = Self {
            exit_code: field(block, "exit_code", "an integer", whole)?.ok_or("has no `exit_code`")?,
            stdout: field(block, "stdout", "a string", text)?,
            stderr: field(block, "stderr", "a string", text)?,
            observations: field(block, "observations", "a list", checks)?,
            passed: field(block, "passed", "true or false", Value::as_bool)?,
            elapsed_ms: block.get("elapsed_ms").and_then(Value::as_f64).filter(|ms| ms.is_finite()),
            files: Files::new(),
            mask: None,
        };
        if recording.stdout.is_none() && recording.observations.is_none() {
            return Err("has neither `stdout` nor `observations`".to_owned());
        }
        Ok(recording)
    }

    /// The SHA-256, in hex, of all that is compared. Baselines store it, so it must not change.
    pub fn sha256(&self) -> String {
        let text = |text: &Option<Text>| text.clone().map_or(Value::Null, Value::Text);
        let checks = |checks: &Vec<Check>| Value::List(checks.iter().map(|check| check.0.clone()).collect());
        // With stdout at hand the second copy adds nothing, and saving it again could change it.
        let copy = self.observations.as_ref().filter(|_| self.stdout.is_none()).map_or(Value::Null, checks);
        let passed = self.passed.map_or(Value::Null, Value::Bool);
        let mut parts = vec![Value::Int(self.exit_code), passed, text(&self.stdout), text(&self.stderr), copy];
        parts.extend((!self.files.is_empty()).then(|| files_to_value(&self.files)));
        hex::encode(Sha256::digest(Value::List(parts).to_string()))
    }

    /// The checks in the recorded stdout, which is exact, or else their second copy.
    pub fn checks(&self) -> Vec<Check> {
        self.result_line().map(|line| line.checks).or_else(|| self.observations.clone()).unwrap_or_default()
    }

    /// The result line in the recorded stdout.
    pub fn result_line(&self) -> Option<ResultLine> {
        ResultLine::find(self.stdout.as_ref()?)
    }
}

fn field<T>(block: &Value, name: &str, kind: &str, read: impl Fn(&Value) -> Option<T>) -> Result<Option<T>, String> {
    match block.get(name) {
        None | Some(Value::Null) => Ok(None),
        Some(value) => read(value).map(Some).ok_or_else(|| format!("has a value for `{name}` that is not {kind}")),
    }
}
