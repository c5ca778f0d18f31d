//! `failmap list` and `extract`, and through them the reading of input: every ordinary form gives the same records, and every bad one a located problem.

mod bundles;
mod copies;
mod extract;
mod folders;
mod json;
mod markup;
mod pages;
mod samples;
mod selection;

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{BINARY, Finish, PYTHON, Run, failmap, fixture, passing};

fn example(name: &str) -> String {
    fs::read_to_string(fixture("cases").join(name)).unwrap()
}

/// A small record on one line.
fn line(id: &str) -> String {
    passing(id, "def solve(): return True").to_string()
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}

fn list_path(path: impl AsRef<OsStr>) -> Run {
    failmap("list").arg(path).args(["--format", "json"]).run()
}

fn list_content(content: impl AsRef<[u8]>) -> Run {
    failmap("list").args(["-", "--format", "json"]).run_with_stdin(content.as_ref())
}

/// The whole records in `content`, which has to be sound.
#[track_caller]
fn records(content: impl AsRef<[u8]>) -> Vec<Value> {
    let run = failmap("list").args(["-", "--format", "jsonl"]).run_with_stdin(content.as_ref()).exits(0);
    run.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

trait Listed {
    fn column(&self, part: &str, key: &str) -> Vec<String>;

    fn ids(&self) -> Vec<String> {
        self.column("cases", "id")
    }

    /// Asserts that the problems are on these lines and mention these words.
    #[track_caller]
    fn has_problems(&self, wanted: &[(u64, &str)]) {
        let found: Vec<_> =
            self.column("problems", "line").into_iter().zip(self.column("problems", "message")).collect();
        let agree = |((line, message), (number, word)): (&(String, String), &(u64, &str))| {
            line.parse().unwrap_or(0) == *number && message.contains(word)
        };
        assert!(found.len() == wanted.len() && found.iter().zip(wanted).all(agree), "{found:?}, not {wanted:?}");
    }
}

impl Listed for Run {
    fn column(&self, part: &str, key: &str) -> Vec<String> {
        let spell = |entry: &Value| entry[key].as_str().map_or_else(|| entry[key].to_string(), str::to_owned);
        self.report()[part].as_array().unwrap().iter().map(spell).collect()
    }
}

/// Asserts that no cut of `content` at these lengths passes, even when it is only found in a folder.
#[track_caller]
fn assert_every_cut_is_a_problem(content: &[u8], lengths: impl Iterator<Item = usize>) {
    let folder = tempfile::tempdir().unwrap();
    let paths: Vec<_> = lengths
        .map(|length| {
            let path = folder.path().join(format!("cut-{length}"));
            fs::write(&path, &content[..length]).unwrap();
            path
        })
        .collect();
    let troubled = list_path(folder.path()).exits(2).column("problems", "file");
    for path in paths {
        let mut files = troubled.iter().map(|file| file.split('!').next().unwrap());
        assert!(files.any(|file| Path::new(file) == path), "{} passed", path.display());
    }
}

#[track_caller]
fn assert_agrees_with_python(property: &str) {
    let oracle = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/list/oracle.py");
    let run = Command::new(&*PYTHON).arg(oracle).args([BINARY, property]).run().exits(0);
    assert!(run.out.contains("agree"), "{run:?}");
}
