//! The files that one of the user's scripts wrote or removed.

use std::collections::BTreeMap;

use super::value::{Text, Value};

/// By path from the working directory. A path in the home folder starts with `~/`.
pub type Files = BTreeMap<String, FileContent>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FileContent {
    Text(Text),
    /// A file that is not UTF-8 text, or too large to keep.
    Digest {
        sha256: String,
        bytes: i64,
    },
    /// A symbolic link, with its target.
    Link(Text),
    Removed,
}

impl FileContent {
    pub fn to_value(&self) -> Value {
        match self {
            Self::Text(text) => Value::Text(text.clone()),
            Self::Digest { sha256, bytes } => {
                Value::object([("bytes", Value::Int(*bytes)), ("sha256", Value::text(sha256.as_str()))])
            }
            Self::Link(target) => Value::object([("link", Value::Text(target.clone()))]),
            Self::Removed => Value::object([("removed", Value::Bool(true))]),
        }
    }

    fn from_value(value: &Value) -> Option<Self> {
        Some(match (value, value.get("link"), value.get("removed"), value.get("bytes")) {
            (Value::Text(text), ..) => Self::Text(text.clone()),
            (_, Some(Value::Text(target)), ..) => Self::Link(target.clone()),
            (_, _, Some(Value::Bool(true)), _) => Self::Removed,
            (.., Some(&Value::Int(bytes))) => Self::Digest { sha256: value.get("sha256")?.as_str()?.to_owned(), bytes },
            _ => return None,
        })
    }
}

pub fn files_to_value(files: &Files) -> Value {
    Value::object(files.iter().map(|(path, content)| (path.as_str(), content.to_value())))
}

pub(super) fn files_from_value(value: &Value) -> Option<Files> {
    let read = |(path, content): &(Text, Value)| Some((path.as_str()?.to_owned(), FileContent::from_value(content)?));
    value.as_object()?.iter().map(read).collect()
}
