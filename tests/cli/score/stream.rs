//! `failmap score --stream`.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};
use tempfile::tempdir;

use super::{BROKEN, CHECKS, REPAIR, case, score_in, sorting};
use crate::support::{Finish, ONLY_TRUE_WARM, failmap, fixture, passing, python_with_hook, save};

fn line(task_id: &str, completion: &str) -> String {
    json!({"task_id": task_id, "completion": completion, "step": 7}).to_string() + "\n"
}

#[test]
fn each_line_is_answered_before_the_next_is_sent() {
    let (folder, cases) =
        (tempdir().unwrap(), [sorting(), case("shapeless", "def fix(): pass", "check('a', fix(), 1)")]);
    let mut command = score_in(&folder, &cases);
    let mut child = command.arg("--stream").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut requests, mut replies) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    let exchanges: [(Vec<u8>, _, _); 8] = [
        ("[1]\n".into(), "not-scored", "one sample a line"),
        (line("T", REPAIR).into(), "passed", "passed"),
        ("{cut\n".into(), "not-scored", "one JSON object"),
        (b"\"\xff\"\n".into(), "not-scored", "not scored"),
        ("{\"task_id\": \"T\", \"step\": 7}\n".into(), "not-scored", "no `completion`"),
        (line("missing", REPAIR).into(), "not-scored", "`missing`"),
        (line("shapeless", REPAIR).into(), "not-scored", "defines no `solve`"),
        (line("T", BROKEN).into(), "failed", "1 of 3"),
    ];
    for (number, (request, status, cause)) in (1..).zip(exchanges) {
        requests.write_all(&request).unwrap();
        let reply: Value = serde_json::from_str(&replies.next().unwrap().unwrap()).unwrap();
        assert_eq!((&reply["line"], &reply["status"]), (&json!(number), &json!(status)), "{reply}");
        assert!(reply["result"].as_str().unwrap().contains(cause), "{reply}");
        assert_eq!(reply["extra"]["step"] == 7, request.ends_with(b"7}\n") || request.ends_with(b"\"}\n"), "{reply}");
    }
    drop(requests);
    assert_eq!((replies.count(), child.wait().unwrap().code()), (0, Some(2)));
}

#[test]
fn answers_keep_the_order_of_the_lines_for_cases_of_every_form() {
    let samples = std::fs::read_to_string(fixture("repairs/samples.jsonl")).unwrap();
    let run = |flag: &[&str]| {
        failmap("score")
            .arg(fixture("cases"))
            .args(flag)
            .args(["--variants", "-j", "3"])
            .run_with_stdin(samples.as_bytes())
    };
    let streamed = Vec::from_iter(
        run(&["--stream"]).exits(0).out.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    assert_eq!(json!(streamed), run(&["--samples", "-", "--format", "json"]).exits(0).report()["samples"]);
}

#[test]
fn a_stream_without_cases_ends_before_it_is_sent_anything() {
    let folder = tempdir().unwrap();
    let mut command = score_in(&folder, &[case("T", BROKEN, CHECKS)]);
    let mut child =
        command.args(["--stream", "--id", "other"]).stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let _still_open = child.stdin.take();
    assert_eq!(child.wait().unwrap().code(), Some(2));
}

#[test]
fn a_stream_stops_when_the_engines_disagree() {
    // Each process of a pair has a socket as its standard input, so only the script shows a template.
    let hook = "import builtins, os\nif os.path.exists('case.py') and 'warm.template' in open('case.py').read(): builtins.forked = True\n";
    let folder = tempdir().unwrap();
    let mut command = failmap("score");
    command.arg(save(&folder, "c.jsonl", &[passing("A", ONLY_TRUE_WARM)])).arg("--stream");
    let run = command
        .arg("--python")
        .arg(python_with_hook(folder.path(), hook))
        .run_with_stdin(line("A", ONLY_TRUE_WARM).repeat(3).as_bytes());
    let run = run.exits(3);
    assert!(run.out.is_empty() && run.err.contains("no answer given so far can be trusted"), "{run:?}");
}
