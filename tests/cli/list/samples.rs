//! Samples come through the same unpacking and decoding as cases.

use super::bundles::gzip;
use super::*;

fn score(samples: &[u8]) -> Run {
    let mut command = failmap("score");
    command.arg(fixture("cases")).args(["--samples", "-", "--format", "json", "--python"]).arg(&*PYTHON);
    command.run_with_stdin(samples)
}

#[test]
fn samples_may_be_joined_packed_and_in_utf_16() {
    let one = "\u{feff}{\"task_id\": \"EX-1\", \"completion\": \"def solve(*_): raise ValueError('é')\"}\r\n\r\n";
    let run = score(&gzip(utf16(&format!("{one}{one}{{\r\n"), u16::to_le_bytes))).exits(2);
    let results = run.column("samples", "result");
    assert!(results.len() == 2 && results.iter().all(|result| result.contains('é')), "{results:?}");
    run.has_problems(&[(5, "cut short")]);
}

#[test]
fn an_array_of_samples_is_met_with_what_to_do() {
    let run = score(b"[\n{\"task_id\": \"EX-1\"}\n]").exits(2);
    assert!(run.err.contains("line 1: this is an array; write one sample a line"), "{run:?}");
}

#[test]
fn packed_samples_past_the_limit_are_refused_whole() {
    let run = score(&gzip("{\"task_id\":\"EX-1\",\"completion\":\"\"}\n".repeat(10_000)).repeat(60)).exits(2);
    assert!(run.out.is_empty() && run.err.contains("256 MiB plus 20 times its size"), "{run:?}");
    let run = score(&gzip("x\n".repeat(100_000))).exits(2);
    assert!(run.err.contains("line 1: expected a value"), "{run:?}");
}
