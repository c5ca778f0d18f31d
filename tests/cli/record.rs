//! `failmap record`.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::{
    Finish, PYTHON, claimed, failmap, fixture, passing, python, record, save, script, verify, verify_on,
};

const TRUE: &str = "def solve(): return True";

fn record_to(out: &Path) -> Command {
    let mut command = failmap("record");
    command.arg("--python").arg(&*PYTHON).arg("--out").arg(out);
    command
}

fn load(path: &Path) -> Vec<Value> {
    fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn what_is_written_passes_a_strict_verify() {
    let folder = tempdir().unwrap();
    let odd = [
        passing("odd values", "def solve(): return [float('nan'), 10 ** 400, -0.0, '\\ud800']"),
        passing("crash", "def solve(): raise KeyError(1)"),
        passing("bytes", "import sys\nsys.stderr.buffer.write(b'\\xff')\ndef solve(): return True"),
    ];
    let (odd, out) = (save(&folder, "odd.jsonl", &odd), folder.path().join("new.jsonl"));
    record_to(&out).arg(fixture("cases")).arg(odd).run().exits(0);
    let stages = verify(fixture("cases")).run().results().len() + 3;
    assert_eq!(verify(&out).arg("--strict").run().exits(0).verdicts(), vec!["reproduced"; stages]);
}

#[test]
fn unknown_fields_stay_and_the_case_digest_moves_into_provenance() {
    let folder = tempdir().unwrap();
    let mut old = passing("A", TRUE);
    (old["sha256"], old["extra"]) = (json!("ab12"), json!({"kept": [1]}));
    old["provenance"] = json!({"python": "3.7.0", "license": "CC0-1.0"});
    old["verification"]["broken"]["host"] = json!("kept");
    let path = save(&folder, "a.jsonl", &[old.clone()]);
    for _ in 0..2 {
        record_to(&path).arg(&path).run().exits(0);
        let new = &load(&path)[0];
        assert_eq!((&new["extra"], &new["implementations"]), (&old["extra"], &old["implementations"]));
        assert_eq!((new.get("sha256"), &new["verification"]["broken"]["host"]), (None, &json!("kept")));
        let provenance = ["original_sha256", "original_python", "license"].map(|key| &new["provenance"][key]);
        assert_eq!(provenance, ["ab12", "3.7.0", "CC0-1.0"]);
    }
}

#[test]
fn recording_under_another_python_shows_what_changed() {
    let (Some(old), Some(new)) = (python("3.11.17"), python("3.12.14")) else { return };
    let folder = tempdir().unwrap();
    let path = save(&folder, "a.jsonl", &[passing("sum", "def solve(): return sum([0.1] * 10) == 1")]);
    let out = folder.path().join("new.jsonl");
    let run = failmap("record").arg(&path).arg("--python").arg(&old).arg("--out").arg(&out).run().exits(0);
    assert!(run.out.contains("CHANGED") && run.out.contains("\"only\""), "{}", run.out);
    assert_eq!(load(&out)[0]["provenance"]["python"], "3.11.17");
    verify_on(&old, &out).arg("--strict").run().exits(0);
    verify_on(&new, &out).run().exits(1);
}

#[test]
fn a_new_case_is_made_from_scripts() {
    let folder = tempdir().unwrap();
    let broken = script("def solve(): return False").replace('\n', "\r\n");
    fs::write(folder.path().join("a.py"), &broken).unwrap();
    fs::write(folder.path().join("b.py"), script(TRUE)).unwrap();
    let out = folder.path().join("case.json");
    let make = |flags: &[&str]| record_to(&out).current_dir(&folder).args(flags).run();

    make(&["--id", "ours", "--script", "broken=a.py", "--script", "fixed=b.py"]).exits(0);
    let case = &load(&out)[0];
    assert_eq!((&case["id"], &case["implementations"]["broken"]["source"]), (&json!("ours"), &json!(broken)));
    assert_eq!(["broken", "fixed"].map(|stage| &case["verification"][stage]["exit_code"]), [1, 0]);
    assert_eq!(verify(&out).arg("--strict").run().exits(0).verdicts(), ["reproduced"; 2]);

    for (flags, message) in [
        (&["--script", "broken=a.py"][..], "--id"),
        (&["--id", "x", "--script", "a.py"], "STAGE=FILE"),
        (&["--id", "x", "--script", "broken=missing.py"], "missing.py"),
        (&["--id", "x", "--script", "broken=a.py", "--script", "broken=b.py"], "twice"),
    ] {
        assert!(make(flags).exits(2).err.contains(message), "{flags:?}");
    }
}

#[test]
fn recording_from_scripts_again_keeps_added_fields_and_replaces_no_other_file() {
    let folder = tempdir().unwrap();
    let record = |source: &str, out: &str| {
        fs::write(folder.path().join("a.py"), source).unwrap();
        record_to(out.as_ref()).args(["--id", "A", "--script", "broken=a.py"]).current_dir(&folder).run()
    };
    record("print(1)", "A.json").exits(0);
    let mut edited = load(&folder.path().join("A.json")).remove(0);
    (edited["title"], edited["implementations"]["broken"]["note"]) = (json!("Mine"), json!("first try"));
    let file = save(&folder, "A.json", &[edited]);
    record("print(2)", "A.json").exits(0);
    let again = load(&file).remove(0);
    assert_eq!([&again["title"], &again["implementations"]["broken"]["note"]], ["Mine", "first try"]);
    assert_eq!(again["verification"]["broken"]["stdout"], "2\n");

    let other = save(&folder, "package.json", &[json!({"name": "x"})]);
    record("print(1)", "package.json").exits(2);
    assert_eq!(load(&other), [json!({"name": "x"})]);
}

#[test]
fn a_corrupt_flaky_or_aborted_stage_is_refused_and_the_file_is_left_alone() {
    let mut tampered = passing("bad", TRUE);
    tampered["implementations"]["broken"]["source"] = json!(script("def solve(): return 1"));
    let mut contradicted = claimed(true);
    contradicted["observations"] = claimed(false)["observations"].clone();
    for (bad, why) in [
        (tampered, "corrupt"),
        (record("bad", &script(TRUE), contradicted), "corrupt"),
        (passing("bad", "import os\ndef solve(): return os.urandom(8).hex()"), "flaky"),
        (passing("bad", "def solve(): return list(set('abcdefgh'))"), "hash"),
        (passing("bad", "import os\nprint(os.urandom(8).hex())\ndef solve(): return True"), "flaky"),
        (passing("bad", "def solve():\n    while True: pass"), "timeout"),
    ] {
        let folder = tempdir().unwrap();
        let (path, out) = (save(&folder, "a.jsonl", &[bad, passing("good", TRUE)]), save(&folder, "new.jsonl", &[]));
        let timeout = if why == "timeout" { "0.2" } else { "600" };
        let run = record_to(&out).arg(&path).args(["--timeout", timeout]).run().exits(1);
        assert!(run.out.contains("REFUSED") && run.out.contains(why), "{why}: {}", run.out);
        assert_eq!((load(&out).len(), fs::read_dir(&folder).unwrap().count()), (0, 2));
    }
}

#[test]
fn refused_cases_can_be_left_out() {
    let folder = tempdir().unwrap();
    let cases = [passing("bad", "def solve(): return list(set('abcdefgh'))"), passing("good", TRUE)];
    let (path, out) = (save(&folder, "a.jsonl", &cases), folder.path().join("new.jsonl"));
    record_to(&out).arg(&path).arg("--skip-refused").run().exits(1);
    assert_eq!(load(&out).iter().map(|case| &case["id"]).collect::<Vec<_>>(), ["good"]);
}

#[test]
fn an_input_is_never_replaced_by_a_part_of_itself() {
    let folder = tempdir().unwrap();
    let path = save(&folder, "a.jsonl", &[passing("A", TRUE), passing("B", TRUE)]);
    assert!(record_to(&path).arg(&path).args(["--id", "A"]).run().exits(2).err.contains("could be lost"));
    assert_eq!(load(&path).len(), 2);
}

#[test]
fn several_records_in_a_json_file_are_an_array() {
    let folder = tempdir().unwrap();
    let path = save(&folder, "a.jsonl", &["A", "B", "C"].map(|id| passing(id, TRUE)));
    let out = folder.path().join("new.json");
    record_to(&out).arg(&path).run().exits(0);
    assert_eq!(serde_json::from_slice::<Vec<Value>>(&fs::read(&out).unwrap()).unwrap().len(), 3);
}

#[test]
fn unreadable_or_empty_input_writes_nothing() {
    let folder = tempdir().unwrap();
    let (path, out) = (save(&folder, "a.jsonl", &[passing("A", TRUE)]), folder.path().join("new.jsonl"));
    record_to(&out).arg(&path).arg(folder.path().join("missing.json")).run().exits(2);
    record_to(&out).arg(&path).args(["--id", "B"]).run().exits(2);
    record_to(&out).arg(&path).args(["--expect-records", "2"]).run().exits(2);
    assert!(!out.exists());
    record_to(&path.join("under-a-file.jsonl")).arg(&path).run().exits(3);
}
