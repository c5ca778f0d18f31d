//! Reads samples: JSON Lines with `task_id` and `completion`, as human-eval writes them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::judgement::Judgement;
use crate::case::{Text, Value, json};
use crate::input::{self, InputFile, MAX_PROBLEMS_PER_FILE, Problem};
use crate::text::shorten;

/// Samples are held in memory, so a packed file may unpack to less than one that is streamed: this
/// much, and [`MAX_RATIO`] times its own size on top. No unpacked file reaches the limit.
const FREE_BYTES: u64 = 256 << 20;
const MAX_RATIO: u64 = 20;
/// About what a sample and its result take beside the text of its line.
const BYTES_PER_SAMPLE: u64 = 512;

/// The names that human-eval and EvalPlus use for the text of a sample. If both are given, the first counts.
const ANSWER_KEYS: [&str; 2] = ["completion", "solution"];

/// The fields in which tools name the model, in lower case and without punctuation.
const MODEL_KEYS: [&str; 9] =
    ["checkpoint", "ckpt", "generator", "llm", "model", "modelid", "modelname", "modelpath", "modelversion"];
const MAX_NAMED_MODELS: usize = 4;

/// One candidate repair. All of it is untrusted text.
#[derive(Debug, Default)]
pub struct Sample {
    pub task_id: String,
    pub completion: String,
    /// Its line in the file, from 1.
    pub line: u64,
    /// Its other fields, as an object.
    pub extra: Option<Box<RawValue>>,
}

/// A sample as reports give it back.
#[derive(Debug, Serialize, Deserialize)]
pub struct ScoredSample {
    /// Empty for a line of a stream that names no task.
    pub task_id: String,
    pub line: u64,
    #[serde(flatten)]
    pub judgement: Judgement,
    #[serde(default = "no_fields")]
    pub extra: Box<RawValue>,
}

/// Reads `path`, or standard input for `-`. A bad line is a problem, and the rest is still read.
/// A file past the limit gives no samples at all, since a score of its first part would mislead.
pub fn read(path: &Path) -> (Vec<Sample>, Vec<Problem>, InputFile) {
    let mut sha256 = None;
    let (mut samples, mut problems) = (Vec::new(), Vec::new());
    let problem = |line, message| Problem { file: path.display().to_string(), line, message };
    let result = input::open_text(path).and_then(|mut text| {
        let mut held = 0;
        while let Some((line, bytes)) = text.next_line()? {
            held += bytes.len() as u64 + BYTES_PER_SAMPLE;
            if held > FREE_BYTES + MAX_RATIO * text.bytes_taken() {
                let limit = format!("{} MiB plus {MAX_RATIO} times its size", FREE_BYTES >> 20);
                let message = format!("its samples take more than {limit}; if you trust it, unpack it yourself");
                (samples, problems) = (Vec::new(), vec![problem(None, message)]);
                break;
            }
            match parse(&bytes, line) {
                (sample, None) => samples.push(sample),
                (_, Some(message)) if problems.len() < MAX_PROBLEMS_PER_FILE => {
                    problems.push(problem(Some(line), message))
                }
                _ => {
                    let message = format!("more than {MAX_PROBLEMS_PER_FILE} lines are bad, so the rest was not read");
                    problems.push(problem(Some(line), message));
                    break;
                }
            }
        }
        sha256 = text.file_sha256();
        Ok(())
    });
    problems.extend(result.err().map(|error| problem(None, error.to_string())));
    (samples, problems, InputFile { path: path.into(), sha256 })
}

/// A warning if the samples name more than one model, since their score would be that of none.
pub fn mixed_models(samples: &[Sample]) -> Option<String> {
    let mut found = BTreeMap::<String, BTreeSet<String>>::new();
    for extra in samples.iter().filter_map(|sample| sample.extra.as_deref()) {
        let Ok(serde_json::Value::Object(fields)) = serde_json::from_str(extra.get()) else { continue };
        let nested = fields.values().filter_map(serde_json::Value::as_object).flatten();
        for (key, value) in fields.iter().chain(nested).filter(|(_, value)| value.is_string() || value.is_number()) {
            if MODEL_KEYS.contains(&key.to_lowercase().replace(['_', '-'], "").as_str()) {
                let name = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                found.entry(key.clone()).or_default().insert(name);
            }
        }
    }
    let (key, names) = found.iter().find(|(_, names)| names.len() > 1)?;
    let named: Vec<_> = names.iter().take(MAX_NAMED_MODELS).map(|name| shorten(name, 60)).collect();
    let more = if names.len() > MAX_NAMED_MODELS { ", …" } else { "" };
    Some(format!(
        "the samples seem to mix models: `{key}` is {}{more}; score each model's apart, and use `failmap compare`",
        named.join(", ")
    ))
}

/// As much of the sample as the line gives, and what is wrong with it, if anything.
pub(super) fn parse(bytes: &[u8], line: u64) -> (Sample, Option<String>) {
    let mut sample = Sample { line, ..Sample::default() };
    let fault = match json::parse(bytes) {
        _ if bytes.starts_with(b"[") => {
            Some("this is an array; write one sample a line, as `jq -c '.[]'` does".to_owned())
        }
        Ok(fields) => sample.fill(&fields).err(),
        Err(error) if error.fault == json::Fault::Encoding => Some(error.to_string()),
        Err(error) => Some(format!("{error}; each line must be one JSON object")),
    };
    (sample, fault)
}

impl Sample {
    fn fill(&mut self, fields: &Value) -> Result<(), String> {
        let members = fields.as_object().ok_or("expected an object with `task_id` and `completion`")?;
        let is_given = |key: &&str| fields.get(key).is_some_and(|value| !matches!(value, Value::Null));
        let key =
            ANSWER_KEYS.into_iter().find(is_given).or(ANSWER_KEYS.into_iter().find(|key| fields.get(key).is_some()));
        let others = members.iter().filter(|(name, _)| {
            ![Some("task_id"), key].map(|key| key.map(str::as_bytes)).contains(&Some(name.as_bytes()))
        });
        self.extra = RawValue::from_string(format!("{:#}", strict_object(others))).ok();
        let text = |key| match fields.get(key) {
            Some(Value::Text(text)) => Ok(text.to_display().into_owned()),
            // A model's API gives null when the model said nothing.
            Some(Value::Null) if key != "task_id" => Ok(String::new()),
            Some(_) => Err(format!("the sample's `{key}` is not a string")),
            None => Err(format!("the sample has no `{key}`")),
        };
        self.task_id = text("task_id")?;
        self.completion = text(key.unwrap_or(ANSWER_KEYS[0]))?;
        Ok(())
    }

    pub fn with(&self, judgement: Judgement) -> ScoredSample {
        let extra = self.extra.clone().unwrap_or_else(no_fields);
        ScoredSample { task_id: self.task_id.clone(), line: self.line, judgement, extra }
    }
}

fn no_fields() -> Box<RawValue> {
    RawValue::from_string("{}".to_owned()).unwrap_or_default()
}

fn strict_object<'a>(members: impl Iterator<Item = &'a (Text, Value)>) -> Value {
    Value::Object(members.map(|(name, value)| (name.to_display().as_ref().into(), strict(value))).collect())
}

/// Reports are strict JSON, so NaN, the infinities and lone surrogates are spelled out in strings.
fn strict(value: &Value) -> Value {
    match value {
        Value::Float(number) if !number.is_finite() => Value::text(value.to_string()),
        Value::Text(text) => Value::text(text.to_display().as_ref()),
        Value::List(items) => Value::List(items.iter().map(strict).collect()),
        Value::Object(members) => strict_object(members.iter()),
        _ => value.clone(),
    }
}
