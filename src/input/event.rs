//! What reading hands to its caller.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::case::Case;

/// What reading finds, in input order. Every string in it is untrusted text.
#[derive(Debug)]
pub enum Event {
    Case(Box<Case>),
    Problem(Problem),
    /// Follows the cases and problems of each file or stream that had any. A bundle is one file.
    File(InputFile),
    /// Something in a folder or bundle that is plainly not a case.
    PassedOver {
        file: String,
        why: String,
    },
}

/// A file that cases were read from.
#[derive(Debug, Clone)]
pub struct InputFile {
    /// As the user named it or the walk found it. `-` is standard input.
    pub path: Arc<Path>,
    /// Of the file's own bytes, as `sha256sum` prints it. Absent if a problem ended the reading early.
    pub sha256: Option<String>,
}

/// Input that should have been a case and cannot be read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Problem {
    /// A path, `-`, or `bundle.zip!member`. Empty when the fault is with the input as a whole.
    pub file: String,
    /// From 1. `None` when the fault is with the file as a whole.
    pub line: Option<u64>,
    /// The cause.
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            _ if self.file.is_empty() => out.write_str(&self.message),
            Some(line) => write!(out, "cannot read {}, line {line}: {}", self.file, self.message),
            None => write!(out, "cannot read {}: {}", self.file, self.message),
        }
    }
}
