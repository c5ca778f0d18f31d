//! Memory and output stay in proportion to the input.

use std::fs;
use std::process::Command;

use serde_json::json;
use tempfile::tempdir;

use super::{failmap_in, giving, with};
use crate::support::{BINARY, Finish, save, verify};

#[test]
fn a_file_that_is_no_report_is_refused_in_little_memory() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("c.json"), format!("{{\"cases\": [{}0]}}", "[[0]],".repeat(500_000))).unwrap();
    for words in ["merge c.json", "compare c.json c.json"] {
        // The heap is capped, since the address space depends on the number of cores.
        let script = format!(r#"ulimit -d 65536 && exec "$0" {words}"#);
        let run = Command::new("sh").args(["-c", &script, BINARY]).current_dir(&folder).run().exits(2);
        assert!(run.err.contains("not a JSON report"), "{run:?}");
    }
}

#[test]
fn a_baseline_and_a_report_grow_in_step_with_the_findings_of_one_id() {
    let folder = tempdir().unwrap();
    let sizes = [2, 20].map(|count| {
        save(&folder, "c.jsonl", &(0..count).map(|number| giving("A", &format!("1{number:02}"))).collect::<Vec<_>>());
        let words = format!("verify c.jsonl --baseline b{count}.json --update-baseline --report r{count}.json");
        failmap_in(&folder, &words).run().exits(0);
        ["b", "r"].map(|name| fs::metadata(folder.path().join(format!("{name}{count}.json"))).unwrap().len())
    });
    assert!(sizes[0].iter().zip(sizes[1]).all(|(few, many)| (2 * few..11 * few).contains(&many)), "{sizes:?}");
}

#[test]
fn a_report_does_not_repeat_a_long_text_for_every_stage() {
    let folder = tempdir().unwrap();
    let long = "x".repeat(20_000);
    let mut record = with(with(json!({"id": "A"}), "contract", &long), "title", &long);
    for stage in 0..500 {
        record["implementations"][format!("stage {stage}")] = json!({"source": "", "sha256": "wrong"});
    }
    let run = verify(save(&folder, "c.jsonl", &[record])).run().exits(1);
    assert_eq!(run.results()[0]["context"]["contract"], long);
    assert!(run.out.len() < 2_000_000, "{} bytes", run.out.len());
}
