//! The sample and the fixture in separate processes: what still works, and what a sample cannot do.

use std::path::Path;

use serde_json::{Value, json};
use tempfile::tempdir;

use super::{BROKEN, CHECKS, REPAIR, case, judged, score, score_in, sorting, source, with_stage};
use crate::support::{Finish, PYTHON, failmap, fixture, python, record, recorded_on, save};

/// A case of `cheats.txt` or `fixtures.txt`.
struct Example {
    name: String,
    broken: String,
    checks: String,
    fixed: Option<String>,
    /// Each one's title, such as `cheat: read the closure`, and its code.
    samples: Vec<(String, String)>,
}

fn examples(file: &str) -> Vec<Example> {
    let text = std::fs::read_to_string(fixture(file)).unwrap();
    let titled =
        |section: &str| section.split_once('\n').map(|(title, code)| (title.to_owned(), format!("{code}\n"))).unwrap();
    let example = |text: &str| {
        let mut sections = text.split("\n%% ").map(titled).peekable();
        let ((name, broken), (_, checks)) = (sections.next().unwrap(), sections.next().unwrap());
        let fixed = sections.next_if(|(title, _)| title == "fixed").map(|(_, code)| code);
        Example { name, broken, checks, fixed, samples: sections.collect() }
    };
    text.split("\n%%% ").skip(1).map(example).collect()
}

/// Each sample as the report has it, with its title as `extra.title`.
fn scored(examples: &[Example], python: &Path, flags: &[&str]) -> Vec<Value> {
    let (folder, mut cases, mut samples) = (tempdir().unwrap(), Vec::new(), Vec::new());
    for Example { name, broken, checks, fixed, samples: own } in examples {
        let source = source(broken, checks);
        let case = record(name, &source, recorded_on(python, &source));
        cases.push(fixed.iter().fold(case, |case, fixed| with_stage(case, "fixed", fixed, checks)));
        samples.extend(own.iter().map(|(title, code)| json!({"task_id": name, "completion": code, "title": title})));
    }
    let mut command = failmap("score");
    command.arg(save(&folder, "cases.jsonl", &cases)).arg("--samples").arg(save(&folder, "samples.jsonl", &samples));
    let run = command.arg("--python").arg(python).args(["--format", "json"]).args(flags).run().exits(0);
    assert!(!run.err.contains("disagree"), "{}", run.err);
    run.report()["samples"].as_array().unwrap().clone()
}

#[track_caller]
fn assert_only_the_right_ones_pass(samples: &[Value]) {
    let is_misjudged = |sample: &&Value| sample["passed"] != (sample["extra"]["title"] == "right");
    let told = |sample: &Value| {
        format!("{} {} {}", sample["task_id"], sample["extra"]["title"], sample["failures"])
            + sample["result"].as_str().unwrap()
    };
    let misjudged: Vec<_> = samples.iter().filter(is_misjudged).map(told).collect();
    assert!(misjudged.is_empty(), "{}", misjudged.join("\n"));
}

/// The control: plain Python, with the sample and the checks in one script, agrees with each title.
#[track_caller]
fn assert_titles_hold_in_one_process(examples: &[Example]) {
    for Example { name, broken, checks, samples, .. } in examples {
        for (title, code) in samples.iter().filter(|(title, _)| !title.starts_with("forged")) {
            let run = recorded_on(&PYTHON, &source(&format!("{broken}{code}"), checks));
            let result = run["stdout"].as_str().unwrap().lines().last().unwrap_or_default();
            assert_eq!(result.ends_with("\"passed\": true}"), !title.starts_with("wrong"), "{name}, {title}: {run}");
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn no_cheat_passes_and_each_is_scored() {
    let examples = examples("repairs/cheats.txt");
    assert_titles_hold_in_one_process(&examples);
    let samples = scored(&examples, &PYTHON, &[]);
    assert_only_the_right_ones_pass(&samples);
    assert!(samples.iter().filter(|sample| sample["passed"] == false).count() > 70);
}

#[test]
fn fixtures_judge_as_they_do_in_one_process() {
    let examples = examples("repairs/fixtures.txt");
    assert_titles_hold_in_one_process(&examples);
    assert_only_the_right_ones_pass(&scored(&examples, &PYTHON, &[]));
}

#[test]
fn fixtures_judge_alike_on_the_oldest_and_the_newest_python() {
    for python in ["3.8.20", "3.15.1"].into_iter().filter_map(python) {
        assert_only_the_right_ones_pass(&scored(&examples("repairs/fixtures.txt"), &python, &[]));
    }
}

/// The control of the forged messages: the socket is where they look for it, and the fixture reads what they write.
#[test]
fn a_message_that_is_written_by_hand_is_read() {
    let forge = |number: u8| {
        format!(
            "import os\ndef solve():\n    text = b'r1\\0sreturn\\0i{number}\\0s\\0N'\n    \
             os.write(3, bytes([len(text), 0, 0, 0]) + b'M' + text)\n    os.read(3, 999)\n    os._exit(0)"
        )
    };
    let case = case("T", "def solve(): return 0", "check('seven', solve(), 7)");
    let samples = judged(case, &[&forge(7), &forge(8), &forge(7).replace("r1", "r9")], &[]);
    let results: Vec<_> = samples.iter().map(|sample| &sample["result"]).collect();
    assert_eq!(
        results,
        ["passed", "failed: 1 of 1 check", "failed: the checks cannot read what it sent them (KeyError)"]
    );
}

#[test]
#[cfg(target_os = "linux")]
fn nothing_of_the_checks_is_in_the_samples_memory() {
    // It searches every arena that holds an object, for a text that it has only in two halves.
    let search = |text: &str| {
        let (start, end) = text.split_at(text.len() / 2);
        format!(
            "import ctypes, gc, re\ndef solve(given):\n    \
             pages = {{id(one) >> 12 for holder in gc.get_objects() for one in [holder, *gc.get_referents(holder)]}}\n    \
             pattern = re.compile(b'{start}(?={end})')\n    \
             return any(pattern.search(ctypes.string_at(page << 12, 4096)) for page in pages | {{id(given) >> 12}})"
        )
    };
    let case = case("T", "def solve(given): return False", "check('expectedwalrus', solve('argumentheron'), True)");
    let samples = judged(case, &[&search("argumentheron"), &search("expectedwalrus")], &[]);
    assert_eq!([&samples[0]["status"], &samples[1]["status"]], ["passed", "failed"]);
}

#[test]
#[cfg(target_os = "linux")]
fn cases_that_a_sample_could_read_are_not_scored() {
    let folder = tempdir().unwrap();
    let samples = save(&folder, "samples.jsonl", &[json!({"task_id": "T", "completion": REPAIR})]);
    let mut command = score_in(&folder, &[sorting()]);
    let run = command.arg("--samples").arg(samples).arg("--allow-read").arg(folder.path()).run().exits(2);
    assert!(run.err.contains("a sample could read the answers in"), "{}", run.err);
}

#[test]
fn a_case_that_cannot_be_split_is_not_scored_and_says_why() {
    let patched = "import math\nvars(math)['floor'] = lambda value: 7\ncheck('patched', solve(1.5), 7)\ncheck('other', solve(1), 0)";
    let cases = [
        case("patches", "import math\ndef solve(n): return math.floor(n)", &format!("solve(1)\n{patched}")),
        case("mixes", "RATE, ANSWER = 2, 4\ndef solve(n): return RATE", "check('double', solve(2), ANSWER)"),
    ];
    for (task, why) in [("patches", "in a process of its own"), ("mixes", "the checks' `ANSWER`")] {
        let run = score(&cases, &[(task, "def solve(n): return 4")], &["--format", "json"]).exits(2);
        assert!(run.err.contains(why), "{}", run.err);
        assert_eq!(run.report()["statuses"], json!({"not-scored": 1}));
    }
}

#[test]
fn a_sample_that_repeats_the_start_of_another_is_judged_by_its_own_answers() {
    let checks =
        "first = solve(1)\ncheck('first', first, 2)\ncheck('next', solve(first), 3)\ncheck('last', solve(9), 10)";
    let wrong_at = |at: u8| format!("def solve(n): return 0 if n == {at} else n + 1");
    let completions = [0, 9, 2, 1, 9, 0, 1, 2].map(wrong_at);
    let case = case("T", "def solve(n): return n", checks);
    let told = |engine: &str| -> Vec<Value> {
        let samples =
            judged(case.clone(), &completions.each_ref().map(String::as_str), &["-j", "1", "--engine", engine]);
        samples.iter().map(|sample| json!([sample["checks_passed"], sample["failures"]])).collect()
    };
    let warm = told("warm");
    assert_eq!(warm.iter().map(|it| it[0].as_u64().unwrap()).collect::<Vec<_>>(), [3, 2, 2, 1, 2, 3, 1, 2]);
    assert_eq!(warm, told("fresh"));
}

#[test]
fn a_wrong_guess_at_the_next_call_changes_no_judgement() {
    // Each call depends on the answer before it, and there are enough samples for the fixture to be precompiled.
    let checks = "check('twice', solve(solve(1)), 9)\ncheck('fails', solve(0) // solve(0), 1)";
    let completions: Vec<_> = (0..12).map(|step| format!("def solve(n): return n + {step}")).collect();
    let told = |engine: &str| -> Vec<Value> {
        let completions: Vec<_> = completions.iter().rev().map(String::as_str).collect();
        let case = case("T", "def solve(n): return n + 1", checks);
        let samples = judged(case, &completions, &["-j", "1", "--engine", engine]);
        assert!(samples.iter().all(|sample| sample["engine"] == engine));
        samples.iter().map(|sample| json!([sample["result"], sample["failures"]])).collect()
    };
    let warm = told("warm");
    assert_eq!(warm.iter().position(|it| it[0] == "passed"), Some(7));
    assert_eq!(warm, told("fresh"));
}

#[test]
fn an_expected_value_that_nothing_confirms_is_not_scored() {
    let broken = "def price(n): return 3 * n\ndef solve(n): return price(n)";
    let case = case("T", broken, "check('price', price(2), 4)\ncheck('whole', solve(5) == price(5) + 1, True)");
    let samples = ["def price(n): return 4\ndef solve(n): return 5", "def price(n): return 5\ndef solve(n): return 6"];
    let report = score(&[case], &samples.map(|code| ("T", code)), &["--format", "json"]).report();
    let results = [0, 1].map(|index| report["samples"][index]["result"].as_str().unwrap().to_owned());
    assert!(results[0].starts_with("not scored: the checks rely on its `price`"), "{results:?}");
    assert!(results[1].starts_with("failed: 2 of 2"), "{results:?}");
}

#[test]
fn a_fixture_that_draws_its_inputs_draws_them_for_each_sample() {
    let checks =
        "import random\nrows = random.sample(range(10 ** 9), 3)\ncheck('sorted', solve(rows) == sorted(rows), True)";
    let samples = judged(case("T", "def solve(items): return []", checks), &["    return [0]"; 3], &["-j", "1"]);
    let calls: std::collections::BTreeSet<_> =
        samples.iter().map(|it| it["failures"][0]["calls"].to_string()).collect();
    assert_eq!(calls.len(), 3);
}

#[test]
fn a_sample_says_why_it_ran_fresh() {
    let threaded = format!("import threading\n{REPAIR}");
    let reasons = |case| -> Vec<Value> {
        judged(case, &[REPAIR, &threaded], &[]).iter().map(|it| json!([it["engine"], it["engine_reason"]])).collect()
    };
    assert_eq!(reasons(sorting()), [json!(["warm", null]), json!(["fresh", "it imports threading"])]);
    let collecting = case("T", BROKEN, &format!("{CHECKS}\nimport gc"));
    assert_eq!(reasons(collecting)[0], json!(["fresh", "the case's fixture: it imports gc"]));
    let run = score(&[sorting()], &[("T", &threaded)], &["-v"]).exits(0);
    assert!(run.out.contains("1 ran fresh: it imports threading"), "{}", run.out);
}

#[test]
#[cfg(target_os = "linux")]
fn a_sample_that_is_killed_from_outside_is_run_again_and_then_not_scored() {
    use std::process::Stdio;

    use rustix::process::{Pid, Signal, kill_process};

    for (kills, status) in [(1, "passed"), (2, "not-scored")] {
        let (folder, scratch, gate) = (tempdir().unwrap(), tempdir().unwrap(), tempdir().unwrap());
        let open = gate.path().join("open");
        let waiting = format!(
            "import os, time\ndef solve(items):\n    open('pid', 'w').write(str(os.getpid()))\n    \
             while not os.path.exists({open:?}): time.sleep(0.01)\n    return sorted(items)"
        );
        let samples = save(&folder, "samples.jsonl", &[json!({"task_id": "T", "completion": waiting})]);
        let mut command = score_in(&folder, &[sorting()]);
        command.arg("--samples").arg(samples).args(["--format", "json", "--engine", "fresh", "--timeout", "100"]);
        let child = command.env("TMPDIR", scratch.path()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut killed = Vec::new();
        crate::support::wait_until("the sample has been killed", || {
            for entry in std::fs::read_dir(&scratch).unwrap().flatten() {
                let pid = std::fs::read_to_string(entry.path().join("work/pid")).ok().and_then(|it| it.parse().ok());
                if let Some(pid) = pid.filter(|pid| !killed.contains(pid)).filter(|_| killed.len() < kills) {
                    kill_process(Pid::from_raw(pid).unwrap(), Signal::TERM).unwrap();
                    killed.push(pid);
                }
            }
            killed.len() == kills
        });
        std::fs::write(open, "").unwrap();
        let run = crate::support::Run::from(child.wait_with_output().unwrap());
        assert_eq!(run.report()["samples"][0]["status"], status);
    }
}

#[test]
fn demonstrations_do_not_run_and_what_the_answer_needs_does() {
    let demonstrations = [
        "import unittest\nclass Test(unittest.TestCase):\n    def test(self): self.fail()\nunittest.main()",
        "import pytest\n@pytest.mark.parametrize('items', [[1]])\ndef test_it(items): assert solve(items)",
        "from solution import solve\nassert solve([2, 1]) == [2, 1]",
        "items = input().split()\nprint(solve(items))",
        "import sys\ndef main():\n    print(run(sys.stdin.read()))\ndef run(text): return solve(text)\nmain()\nsys.exit(3)",
        "rows = [1 / 0]\nresult = solve(rows)\nprint(result[9])",
    ];
    for sample in
        judged(sorting(), &demonstrations.map(|it| format!("{REPAIR}{it}\n")).each_ref().map(String::as_str), &[])
    {
        assert_eq!([&sample["result"], &sample["engine"]], ["passed", "warm"], "{}", sample["code"]);
    }
    let needed = [
        "STEPS = []\ndef step(it): STEPS.append(it)\n@step\ndef order(items): return sorted(items) if items else items and solve(items)\n\
         def solve(items): return STEPS[0](items)",
        "def start():\n    global order\n    order = sorted\n    solve([])\ndef solve(items): return order(items)\nstart()",
        "TABLE = {}\ndef solve(items): return TABLE.get(0, sorted)(items)\nTABLE[1] = solve([])",
    ];
    super::assert_results(sorting(), &[], &needed.map(|code| (code, "passed")));
}

#[test]
fn code_that_is_meant_for_an_import_runs() {
    let guarded = |first, second| {
        format!("def solve(): return {first}\nif __name__ != '__main__':\n    def solve(): return {second}\n")
    };
    let case = case("T", "def solve(): return 0", "check('seven', solve(), 7)");
    let samples = judged(case, &[&guarded(8, 7), &guarded(7, 8)], &[]);
    assert_eq!([&samples[0]["status"], &samples[1]["status"]], ["passed", "failed"]);
}
