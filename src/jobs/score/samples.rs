//! Reads samples: JSON Lines with `task_id` and `completion`, as human-eval writes them.

use std::path::Path;

use crate::case::{Value, json};
use crate::input::{self, MAX_PROBLEMS_PER_FILE, Problem};

/// Samples are held in memory, so a packed file may unpack to less than one that is streamed: this
/// much, and [`MAX_RATIO`] times its own size on top. No unpacked file reaches the limit.
const FREE_BYTES: u64 = 256 << 20;
const MAX_RATIO: u64 = 20;
/// About what a sample and its result take beside the text of its line.
const BYTES_PER_SAMPLE: u64 = 512;

/// One candidate repair. Both strings are untrusted text.
#[derive(Debug)]
pub struct Sample {
    pub task_id: String,
    pub completion: String,
    /// Its line in the file, from 1.
    pub line: u64,
}

/// Reads `path`, or standard input for `-`. A bad line is a problem, and the rest is still read.
/// A file past the limit gives no samples at all, since a score of its first part would mislead.
pub fn read(path: &Path) -> (Vec<Sample>, Vec<Problem>) {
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
                Ok(sample) => samples.push(sample),
                Err(message) if problems.len() < MAX_PROBLEMS_PER_FILE => problems.push(problem(Some(line), message)),
                Err(_) => {
                    let message = format!("more than {MAX_PROBLEMS_PER_FILE} lines are bad, so the rest was not read");
                    problems.push(problem(Some(line), message));
                    break;
                }
            }
        }
        Ok(())
    });
    problems.extend(result.err().map(|error| problem(None, error.to_string())));
    (samples, problems)
}

fn parse(bytes: &[u8], line: u64) -> Result<Sample, String> {
    let sample = json::parse(bytes).map_err(|error| format!("{error}; each line must be one JSON object"))?;
    if sample.as_object().is_none() {
        return Err("expected an object with `task_id` and `completion`".to_owned());
    }
    let text = |key| match sample.get(key) {
        Some(Value::Text(text)) => Ok(text.to_display().into_owned()),
        Some(_) => Err(format!("the sample's `{key}` is not a string")),
        None => Err(format!("the sample has no `{key}`")),
    };
    Ok(Sample { task_id: text("task_id")?, completion: text("completion")?, line })
}
