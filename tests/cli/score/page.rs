//! The page of a score in a real browser. Screenshots are left in `target/tmp/screenshots`.

use std::path::Path;
use std::process::Command;

use serde_json::json;
use tempfile::tempdir;

use crate::support::{Finish, PYTHON, failmap, fixture, has_browser};

#[test]
fn the_page_says_why_each_sample_failed_also_after_a_merge() {
    if !has_browser() {
        return;
    }
    let folder = tempdir().unwrap();
    let mut samples = std::fs::read_to_string(fixture("repairs/samples.jsonl")).unwrap();
    let more = [
        ("EX-1", "    share = cents // people\n    return share / 0"),
        ("EX-1", "Sorry. &lt;img src=x&gt; `<script>alert(1)</script>`"),
        ("a task with a long name that no case has\"><img src=x>", ""),
    ];
    samples.extend(more.map(|(task, text)| format!("{}\n", json!({"task_id": task, "completion": text}))));
    let mut score = failmap("score");
    score.current_dir(&folder).arg(fixture("cases")).args(["--samples", "-", "--report", "score.json"]);
    score.arg("--python").arg(&*PYTHON).run_with_stdin(samples.as_bytes()).exits(2);
    failmap("merge").current_dir(&folder).args(["score.json", "--report", "score.html"]).run().exits(2);

    let check = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/browser/check_score.py");
    let screenshots = Path::new(env!("CARGO_TARGET_TMPDIR")).join("screenshots");
    Command::new(&*PYTHON).arg("-B").arg(check).arg(folder.path().join("score.html")).arg(screenshots).run().exits(0);
}
