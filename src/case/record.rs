//! A record's fields, checked once and turned into a [`Case`].

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::recording::Recording;
use super::script::{DigestMismatch, Script};
use super::snapshot::Snapshot;
use super::value::{Text, Value};

/// Shown in this order; any other stage follows in the record's order.
pub const KNOWN_STAGES: [&str; 3] = ["broken", "attempt", "fixed"];
/// Fields are looked up for every stage, so a record with very many of both would take quadratic time.
const MAX_FIELDS: usize = 1000;
/// What a snapshot's stage has for a source until its file is read. It cannot pass for the script.
const NO_SOURCE: &str = "raise SystemExit('A snapshot holds no source. It names a file of its project.')\n";

/// Where a record starts.
#[derive(Debug, Clone)]
pub struct Origin {
    /// For display: a path, `-`, or `bundle.zip!member`.
    pub file: Arc<str>,
    /// The path that reads this record again: the file, or the bundle that holds it.
    pub path: Arc<Path>,
    /// From 1.
    pub line: u64,
}

/// One script of a case and what it printed when it was recorded.
#[derive(Debug, Clone)]
pub struct Stage {
    pub name: String,
    pub script: Result<Script, DigestMismatch>,
    pub recording: Option<Recording>,
}

impl Stage {
    pub(super) fn sort(stages: &mut [Self]) {
        stages.sort_by_key(|stage| KNOWN_STAGES.iter().position(|known| *known == stage.name).unwrap_or(usize::MAX));
    }
}

/// A readable record. Every string in it is untrusted text.
#[derive(Debug, Clone)]
pub struct Case {
    pub id: String,
    pub origin: Origin,
    /// Never empty, unless a selection emptied it.
    pub stages: Vec<Stage>,
    /// Member-only stages that this copy lacks.
    pub withheld: Vec<String>,
    /// What the reader had to repair, or noticed.
    pub notes: Vec<String>,
    /// Present if its one stage is a file of the user's project.
    pub snapshot: Option<Snapshot>,
    /// The whole record, unknown fields included.
    pub record: Value,
}

impl Case {
    /// The error is a message for the user, without file and line.
    pub fn from_record(mut record: Value, origin: Origin) -> Result<Self, String> {
        check_fields(&record)?;
        let id = match record.get("id") {
            Some(Value::Text(id)) if !id.as_bytes().is_empty() => id.to_display().into_owned(),
            Some(_) => return Err("the record's `id` is empty or not a string".to_owned()),
            None => return Err("the record has no `id`".to_owned()),
        };
        Snapshot::join_lines(&mut record);
        let (stages, snapshot) = if Snapshot::is_one(&record) {
            let (snapshot, recording) = Snapshot::read(&record)?;
            let stage = Stage { name: Snapshot::STAGE.to_owned(), script: Ok(Script::authored(NO_SOURCE)), recording };
            (vec![stage], Some(snapshot))
        } else {
            (read_stages(&record)?, None)
        };
        let mut seen: HashSet<&str> = stages.iter().map(|stage| stage.name.as_str()).collect();
        let member_only = record.get("member_only").and_then(|part| part.get("stages")?.as_list());
        let names = member_only.unwrap_or_default().iter().filter_map(Value::as_str);
        let withheld = names.filter(|name| seen.insert(name)).map(str::to_owned).collect();
        Ok(Self { id, origin, stages, withheld, notes: Vec::new(), snapshot, record })
    }

    /// Why a command that needs the source cannot use this case.
    pub fn lacks_source(&self) -> Option<String> {
        let path = &self.snapshot.as_ref()?.path;
        Some(format!("it is a snapshot, which names {path} and holds no source"))
    }

    /// A top-level string field, such as `title`, `category` or `contract`.
    pub fn field(&self, name: &str) -> Option<&str> {
        self.record.get(name)?.as_str()
    }

    /// What the case shares a shard or an average with: its `evaluation_group`, else its id.
    pub fn group(&self) -> &str {
        self.field("evaluation_group").unwrap_or(&self.id)
    }

    /// The version of the Python that made the recordings.
    pub fn recorded_python(&self) -> Option<&str> {
        self.record.get("provenance")?.get("python")?.as_str()
    }
}

fn check_fields(record: &Value) -> Result<(), String> {
    let fields = record.as_object().unwrap_or_default();
    if fields.len().max(record.get("provenance").and_then(Value::as_object).map_or(0, <[_]>::len)) > MAX_FIELDS {
        return Err(format!("the record or its `provenance` has more than the limit of {MAX_FIELDS} fields"));
    }
    // Only the last would be read, and the first may be all that is left of another record.
    let repeats = |name: &&str| fields.iter().filter(|(key, _)| key.as_bytes() == name.as_bytes()).count() > 1;
    match ["implementations", "verification"].into_iter().find(repeats) {
        Some(name) => Err(format!("the record has `{name}` twice; two records may have run together")),
        None => Ok(()),
    }
}

fn read_stages(record: &Value) -> Result<Vec<Stage>, String> {
    let sources = members(record, "implementations")?;
    if sources.is_empty() {
        return Err("the record has no `implementations`".to_owned());
    }
    let mut blocks: HashMap<&Text, &Value> = members(record, "verification")?.into_iter().collect();
    let mut stages = sources
        .into_iter()
        .map(|(name, implementation)| read_stage(&name.to_display(), implementation, blocks.remove(name)))
        .collect::<Result<Vec<_>, _>>()?;
    if let Some(name) = blocks.keys().min() {
        let name = name.to_display();
        return Err(format!("stage `{name}` has a recording but no source in `implementations`"));
    }
    Stage::sort(&mut stages);
    Ok(stages)
}

/// The stages under `key`. A null one counts as absent.
fn members<'a>(record: &'a Value, key: &str) -> Result<Vec<(&'a Text, &'a Value)>, String> {
    let members = match record.get(key) {
        None | Some(Value::Null) => return Ok(Vec::new()),
        Some(value) => value.as_object().ok_or_else(|| format!("the record's `{key}` is not an object"))?,
    };
    let mut seen = HashSet::new();
    if let Some((name, _)) = members.iter().find(|(name, _)| !seen.insert(name)) {
        return Err(format!("stage `{}` appears twice in `{key}`", name.to_display()));
    }
    let present = members.iter().filter(|(_, value)| !matches!(value, Value::Null));
    Ok(present.map(|(name, value)| (name, value)).collect())
}

fn read_stage(name: &str, implementation: &Value, block: Option<&Value>) -> Result<Stage, String> {
    let text = |key| {
        let value = implementation.get(key).ok_or_else(|| format!("stage `{name}` has no `{key}`"))?;
        value.as_str().ok_or_else(|| format!("the `{key}` of stage `{name}` is not a string of valid Unicode"))
    };
    let recording = block.map(Recording::from_block).transpose();
    Ok(Stage {
        name: name.to_owned(),
        script: Script::checked(text("source")?, text("sha256")?),
        recording: recording.map_err(|fault| format!("the recording of stage `{name}` {fault}"))?,
    })
}
