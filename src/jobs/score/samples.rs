//! Reads samples: JSON Lines with `task_id` and `completion`, as human-eval writes them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use crate::case::{Value, json};
use crate::input::{MAX_RECORD_BYTES, Problem};

/// One candidate repair. Both strings are untrusted text.
#[derive(Debug)]
pub struct Sample {
    pub task_id: String,
    pub completion: String,
    /// Its line in the file, from 1.
    pub line: u64,
}

/// Reads `path`, or standard input for `-`. A bad line is a problem, and the rest is still read.
pub fn read(path: &Path) -> (Vec<Sample>, Vec<Problem>) {
    let (mut samples, mut problems) = (Vec::new(), Vec::new());
    let mut report = |line, message| problems.push(Problem { file: path.display().to_string(), line, message });
    let result = open(path).and_then(|mut reader| {
        for line in 1.. {
            let mut bytes = Vec::new();
            if reader.by_ref().take(MAX_RECORD_BYTES as u64).read_until(b'\n', &mut bytes)? == 0 {
                break;
            }
            if bytes.len() == MAX_RECORD_BYTES {
                report(Some(line), "the line is longer than 64 MiB".to_owned());
                break;
            }
            let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
            match parse(text, line) {
                Ok(sample) => samples.push(sample),
                Err(_) if text.is_empty() => {}
                Err(message) => report(Some(line), message),
            }
        }
        Ok(())
    });
    if let Err(error) = result {
        report(None, error.to_string());
    }
    (samples, problems)
}

fn open(path: &Path) -> io::Result<Box<dyn BufRead>> {
    let source: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut reader = BufReader::new(source);
    let is_gzip = reader.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    Ok(if is_gzip { Box::new(BufReader::new(MultiGzDecoder::new(reader))) } else { Box::new(reader) })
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
