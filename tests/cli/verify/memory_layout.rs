//! A verdict depends on neither engine nor memory layout, and a result says why it ran fresh.

use std::process::Command;

use serde_json::json;
use tempfile::tempdir;

use crate::support::{
    FORK_HOOK, Finish, ONLY_TRUE_WARM, PYTHON, Run, failmap, passing, python_with_hook, record, save, verify, verify_on,
};

const JOB: &str = "class Job:\n    def __init__(self, n): self.n = n\n";

/// Scripts that fail in the plain layout, nearly always or always, and would pass in another.
fn layout_bodies() -> Vec<String> {
    let collected = "import io\ndef solve():\n    sink = io.BytesIO()\n    cycle = [io.TextIOWrapper(sink)]\n    \
        cycle.append(cycle)\n    del cycle\n    rows = [[n] for n in range(9000)]\n    return not sink.closed";
    vec![
        "def solve(): return [error.args[0] for error in {ValueError(n) for n in range(12)}]".to_owned(),
        "def solve(): return [kind.__name__ for kind in {int, str, list, dict, bytes}]".to_owned(),
        format!("{JOB}def solve(): return [job.n for job in sorted(map(Job, range(12)), key=lambda job: str(job))]"),
        format!("import random\n{JOB}def solve(): return repr(Job(1))"),
        format!(
            "import os, time\n{JOB}def solve(): return os.sep.join(str(job.n) for job in set(map(Job, range(40))))"
        ),
        collected.to_owned(),
    ]
}

fn verify_bodies(bodies: &[impl AsRef<str>], flags: &[&str]) -> Run {
    let folder = tempdir().unwrap();
    let records: Vec<_> =
        bodies.iter().enumerate().map(|(n, body)| passing(&format!("A-{n}"), body.as_ref())).collect();
    verify(save(&folder, "a.jsonl", &records)).args(flags).run()
}

#[test]
fn an_outcome_that_depends_on_addresses_or_the_collector_is_flaky_on_either_engine() {
    let bodies = layout_bodies();
    for flags in [["--engine", "warm", "-j", "1"], ["--engine", "fresh", "-j", "3"]] {
        let run = verify_bodies(&bodies, &flags).exits(1);
        assert_eq!(run.verdicts(), ["flaky/memory-layout"; 6], "{flags:?}");
    }
}

#[test]
fn varying_the_layout_hides_neither_drift_nor_another_kind_of_flakiness() {
    let bodies = [
        "import gc\ndef solve(): return gc.get_threshold()",
        "import sys\ndef solve(): return [name in sys.modules for name in ('gc', '_ctypes')], len({int, None})",
        "import gc\ndef solve(): return list(set('abcdefgh'))",
        "import gc, random\ndef solve(): return random.random()",
    ];
    let run = verify_bodies(&bodies, &[]).exits(1);
    assert_eq!(run.field("reason"), ["observations", "observations", "hash-order", "unstable"]);
}

#[test]
fn a_key_whose_hash_changes_is_flaky_on_either_engine() {
    let body = "from dataclasses import dataclass\n@dataclass(unsafe_hash=True)\nclass Key:\n    name: str\n\
        def finds(name):\n    key = Key('')\n    table = {key: 1}\n    key.name = name\n    return key in table\n\
        def solve(): return [finds(str(n)) for n in range(40)]";
    for engine in ["warm", "fresh"] {
        assert_eq!(verify_bodies(&[body], &["--engine", engine]).verdicts(), ["flaky/hash-order"], "{engine}");
    }
}

#[test]
fn a_set_that_keeps_its_order_under_nine_seeds_is_not_taken_for_drift() {
    const ORDERS: &str = "print(*(list({f'a{n}', f'b{n}'})[0][0] for n in range(4000)), sep='')";
    let under = |seed: u32| Command::new(&*PYTHON).args(["-Sc", ORDERS]).env("PYTHONHASHSEED", seed.to_string()).run();
    let orders: Vec<_> = (0..10).map(|seed| under(seed).out.into_bytes()).collect();
    let n = (0..4000).find(|&n| orders.iter().position(|order| order[n] == b'b') == Some(9)).unwrap();
    let source = format!("n = {n}\nprint(list({{f'a{{n}}', f'b{{n}}'}}))\n");
    let recording = json!({"exit_code": 0, "stdout": format!("['b{n}', 'a{n}']\n"), "stderr": ""});
    let folder = tempdir().unwrap();
    let run = verify(save(&folder, "a.jsonl", &[record("A", &source, recording)])).run();
    assert_eq!(run.verdicts(), ["flaky/hash-order"]);
}

#[test]
fn a_script_that_differs_is_said_to_read_the_clock() {
    let bodies = ["< 2000", "> 2000"]
        .map(|test| format!("from datetime import date\ndef solve(): return date.today().year {test}"));
    let run = verify_bodies(&bodies, &[]).exits(1);
    assert_eq!(run.verdicts(), ["drifted/observations", "reproduced"]);
    let notes = run.field("notes");
    assert!(notes[0].to_string().contains("it reads the clock (datetime.date.today at line "), "{notes:?}");
    assert!(!notes[1].to_string().contains("clock"), "{notes:?}");
}

#[test]
fn a_result_says_why_it_ran_fresh_when_the_warm_engine_was_asked_for() {
    let bodies = [
        "def ask(): return input()\ndef solve(): return True",
        "import threading\ndef solve(): return True",
        "def solve(): return id(solve) > 0",
        "def solve(): return len(repr(solve)) > 0",
        "def solve(): return False",
    ];
    let reasons = json!([
        null,
        "it imports threading",
        "it uses id",
        "it takes a repr that may show an address",
        "a difference is confirmed on the fresh engine",
    ]);
    assert_eq!(json!(verify_bodies(&bodies, &[]).field("engine_reason")), reasons);
    assert_eq!(json!(verify_bodies(&bodies[..2], &["--engine", "fresh"]).field("engine_reason")), json!([null, null]));
}

#[test]
fn a_run_that_is_redone_gives_the_disagreement_as_its_reason() {
    let folder = tempdir().unwrap();
    let cases = save(&folder, "a.jsonl", &[passing("A", ONLY_TRUE_WARM)]);
    let run = verify_on(&python_with_hook(folder.path(), FORK_HOOK), cases).run().exits(1);
    assert_eq!(run.field("engine_reason"), ["the engines disagreed on a script"]);
}

#[test]
fn verbose_output_totals_the_reasons_with_the_commonest_first() {
    let folder = tempdir().unwrap();
    let imports = ["gc", "threading", "math", "threading"].iter().enumerate();
    let records =
        imports.map(|(n, name)| passing(&format!("A-{n}"), &format!("import {name}\ndef solve(): return True")));
    let cases = save(&folder, "a.jsonl", &records.into_iter().collect::<Vec<_>>());
    let totals = "Why 3 of 4 scripts ran on the fresh engine\n\n  2  it imports threading\n  1  it imports gc\n\n";
    for (command, flags, is_shown) in [
        ("verify", "-v", true),
        ("drift", "-v", true),
        ("verify", "--engine=warm", false),
        ("verify", "-v --engine=fresh", false),
    ] {
        let run = failmap(command).arg(&cases).arg("--python").arg(&*PYTHON).args(flags.split(' ')).run().exits(0);
        assert_eq!([run.out.contains(totals), run.out.contains("fresh engine")], [is_shown; 2], "{}", run.out);
    }
}
