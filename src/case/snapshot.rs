//! The snapshot format: a record that names one of the user's scripts instead of holding a copy.

use std::path::{Component, Path};

use regex_lite::Regex;

use super::files::files_from_value;
use super::recording::Recording;
use super::value::{Text, Value};

/// How a script is run. A snapshot may have been downloaded, so none of this is trusted.
#[derive(Debug, Clone, Default)]
pub struct Snapshot {
    /// Relative to the project, and without `..`. So is `stdin`.
    pub path: String,
    pub arguments: Vec<String>,
    pub stdin: Option<String>,
    pub ignored: Vec<Regex>,
}

impl Snapshot {
    pub const FORMAT_VERSION: i64 = 1;
    /// The name of a script's only stage.
    pub const STAGE: &str = "script";

    /// Whether `record` is meant to be a snapshot.
    pub(super) fn is_one(record: &Value) -> bool {
        entry(record, "implementations").is_some_and(|it| it.get("path").is_some() && it.get("source").is_none())
    }

    /// Reads a record whose lines have been joined.
    pub(super) fn read(record: &Value) -> Result<(Self, Option<Recording>), String> {
        match record.get("format_version") {
            Some(Value::Int(Self::FORMAT_VERSION)) => {}
            Some(Value::Int(version)) if *version > Self::FORMAT_VERSION => {
                return Err(format!("the snapshot has format version {version}, which needs a newer failmap"));
            }
            _ => return Err("the snapshot has no valid `format_version`".to_owned()),
        }
        let stages = |key| record.get(key).and_then(Value::as_object).unwrap_or_default();
        let is_single = |key| stages(key).len() == usize::from(entry(record, key).is_some());
        if !is_single("implementations") || !is_single("verification") {
            return Err(format!("a snapshot has only the stage `{}`", Self::STAGE));
        }
        let field = |name| entry(record, "implementations")?.get(name).filter(|it| !matches!(it, Value::Null));
        let inside = |name| match field(name).map(Value::as_str) {
            None => Ok(None),
            Some(Some(path)) if Self::is_inside(path) => Ok(Some(path.to_owned())),
            Some(_) => Err(format!("the snapshot's `{name}` is not a path inside the project")),
        };
        let strings = |name| {
            let all = |list: &Value| list.as_list()?.iter().map(|it| it.as_str().map(str::to_owned)).collect();
            let strings: Option<Vec<String>> = field(name).map_or(Some(Vec::new()), all);
            strings.ok_or_else(|| format!("the snapshot's `{name}` is not a list of strings"))
        };
        let compile = |pattern: &String| {
            Regex::new(pattern).map_err(|error| format!("the snapshot's pattern `{pattern}` is not valid: {error}"))
        };
        let snapshot = Self {
            path: inside("path")?.filter(|path| path.ends_with(".py")).ok_or("the snapshot's `path` is no .py file")?,
            arguments: strings("arguments")?,
            stdin: inside("stdin")?,
            ignored: strings("ignore")?.iter().map(compile).collect::<Result<_, _>>()?,
        };
        let recording = entry(record, "verification").map(read_recording).transpose();
        Ok((snapshot, recording.map_err(|fault| format!("the snapshot's recording {fault}"))?))
    }

    /// Whether the relative `path` can only lead downwards, links aside.
    pub fn is_inside(path: &str) -> bool {
        let is_name = |part| matches!(part, Component::Normal(_));
        !path.is_empty() && !path.contains('\0') && Path::new(path).components().all(is_name)
    }

    /// The record's `implementations`.
    pub fn to_value(&self) -> Value {
        let list =
            |items: Vec<&str>| (!items.is_empty()).then(|| Value::List(items.into_iter().map(Value::text).collect()));
        let fields = [
            ("path", Some(Value::text(self.path.as_str()))),
            ("arguments", list(self.arguments.iter().map(String::as_str).collect())),
            ("stdin", self.stdin.as_deref().map(Value::text)),
            ("ignore", list(self.ignored.iter().map(Regex::as_str).collect())),
        ];
        let present = fields.into_iter().filter_map(|(name, value)| Some((name, value?)));
        Value::object([(Self::STAGE, Value::object(present))])
    }

    /// Adds the patterns that it lacks, and returns those.
    pub fn ignore(&mut self, patterns: &[Regex]) -> Vec<Regex> {
        let known = self.ignored.len();
        for pattern in patterns {
            if self.ignored.iter().all(|other| other.as_str() != pattern.as_str()) {
                self.ignored.push(pattern.clone());
            }
        }
        self.ignored[known..].to_vec()
    }

    /// A record as it is written for review: indented, and with each output of a snapshot as a list of lines.
    pub fn indented(mut record: Value) -> String {
        if Self::is_one(&record) {
            for_each_output(&mut record, |output| {
                if let Value::Text(text) = output {
                    let lines = text.as_bytes().split_inclusive(|&byte| byte == b'\n');
                    *output = Value::List(lines.map(|line| Value::Text(Text::from_wtf8(line))).collect());
                }
            });
        }
        let mut text = String::new();
        indent(&record, 0, &mut text);
        text
    }

    /// Turns each list of lines in a snapshot back into one text.
    pub fn join_lines(record: &mut Value) {
        if !Self::is_one(record) {
            return;
        }
        for_each_output(record, |output| {
            let texts = |lines: &[Value]| lines.iter().map(|it| Some(it.as_text()?.as_bytes().to_vec())).collect();
            if let Some::<Vec<_>>(lines) = output.as_list().and_then(texts) {
                *output = Value::Text(Text::from_wtf8(&lines.concat()));
            }
        });
    }
}

fn entry<'a>(record: &'a Value, key: &str) -> Option<&'a Value> {
    record.get(key)?.get(Snapshot::STAGE)
}

fn read_recording(block: &Value) -> Result<Recording, String> {
    let recording = Recording::from_block(block)?;
    if recording.stdout.is_none() || recording.stderr.is_none() {
        return Err("lacks `stdout` or `stderr`".to_owned());
    }
    let files = block.get("files").and_then(files_from_value).ok_or("has no valid `files`")?;
    Ok(Recording { files, ..recording })
}

fn for_each_output(record: &mut Value, mut visit: impl FnMut(&mut Value)) {
    fn members(value: &mut Value) -> &mut [(Text, Value)] {
        if let Value::Object(members) = value { members } else { &mut [] }
    }
    let blocks = members(record).iter_mut().filter(|(key, _)| key.as_bytes() == b"verification");
    for (_, block) in blocks.flat_map(|(_, stages)| members(stages)) {
        for (key, value) in members(block) {
            match key.as_bytes() {
                b"stdout" | b"stderr" => visit(value),
                b"files" => members(value).iter_mut().for_each(|(_, content)| visit(content)),
                _ => {}
            }
        }
    }
}

fn indent(value: &Value, depth: usize, out: &mut String) {
    let (open, close, items): (_, _, Vec<(Option<&Text>, &Value)>) = match value {
        Value::List(items) if !items.is_empty() => ('[', ']', items.iter().map(|item| (None, item)).collect()),
        Value::Object(members) if !members.is_empty() => {
            ('{', '}', members.iter().map(|(key, item)| (Some(key), item)).collect())
        }
        _ => return out.push_str(&value.to_string()),
    };
    out.push(open);
    for (index, (key, item)) in items.into_iter().enumerate() {
        out.extend([if index == 0 { "\n" } else { ",\n" }, &"  ".repeat(depth + 1)]);
        out.extend(key.map(|key| format!("{}: ", Value::Text(key.clone()))));
        indent(item, depth + 1, out);
    }
    out.extend(["\n", &"  ".repeat(depth)]);
    out.push(close);
}
