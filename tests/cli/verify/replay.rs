//! `verify --replay`.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use super::{giving, read_json};
use crate::support::{Finish, Machine, PYTHON, failmap, fixture, passing, save};

fn verify_in(folder: &TempDir, arguments: &str) -> Command {
    let mut command = failmap("verify");
    command.current_dir(folder).args(arguments.split(' ')).arg("--python").arg(&*PYTHON);
    command
}

fn edit(report: &Path, change: impl FnOnce(&mut Value)) {
    let mut json = read_json(report);
    change(&mut json);
    fs::write(report, json.to_string()).unwrap();
}

#[test]
fn a_replay_has_the_same_selection_and_flags_and_compares_each_difference() {
    let folder = tempdir().unwrap();
    let noisy = passing("a-noisy", "import sys\ndef solve(): sys.stderr.write('new'); return True");
    save(&folder, "c.jsonl", &[noisy, giving("a-moved", "2"), giving("a-steady", "True"), giving("b", "3")]);
    verify_in(&folder, "c.jsonl --strict --timeout 47 --id a-* --report cited.json").run().exits(1);
    fs::write(folder.path().join("failmap.toml"), "stage = ['other']\n").unwrap();
    let replay = |more: &str| verify_in(&folder, &format!("--replay cited.json{more}")).run();
    assert_eq!(replay("").exits(0).out, "OK  3 results are as in cited.json: 1 reproduced, 2 drifted\n");
    let again = replay(" --format json").exits(0).report();
    assert_eq!(again["run"]["flags"], json!(["--timeout", "47", "--strict"]));
    assert!(replay(" --report cited.json").exits(2).err.contains("cannot write cited.json"));

    edit(&folder.path().join("cited.json"), |report| {
        report["results"][1]["differences"][0]["observed"] = json!("7");
        report["run"]["platform"] = json!("Plan 9");
    });
    let out = replay("").exits(1).out;
    for part in ["a-moved broken", "now 7", "now 2", "in the report: Plan 9", "FAILED  1 of 3 results is not as in"] {
        assert!(out.contains(part), "no {part} in {out}");
    }
}

#[test]
fn inputs_are_found_by_their_digests() {
    let folder = tempdir().unwrap();
    let cases = save(&folder, "c.jsonl", &[giving("a", "True")]);
    verify_in(&folder, "c.jsonl --report cited.json").run().exits(0);
    fs::create_dir(folder.path().join("download")).unwrap();
    fs::rename(&cases, folder.path().join("download/renamed.jsonl")).unwrap();
    assert!(verify_in(&folder, "--replay cited.json").run().exits(2).err.contains("c.jsonl is not here"));
    verify_in(&folder, "--replay cited.json download").run().exits(0);

    save(&folder, "c.jsonl", &[giving("a", "not False")]);
    let run = verify_in(&folder, "--replay cited.json").run().exits(2);
    assert!(run.err.contains("c.jsonl has changed") && run.out.is_empty(), "{run:?}");
}

#[test]
fn a_report_cannot_lift_or_widen_the_sandbox() {
    let folder = tempdir().unwrap();
    let secret = folder.path().join("secret.txt");
    fs::write(&secret, "True").unwrap();
    save(&folder, "c.jsonl", &[giving("a", &format!("open({secret:?}).read() == 'True'"))]);
    for flag in ["--no-sandbox", "--allow-read secret.txt", "--project ."] {
        verify_in(&folder, &format!("c.jsonl {flag} --report cited.json")).run().exits(0);
        let run = verify_in(&folder, "--replay cited.json").run().exits(1);
        assert!(run.out.contains("now: aborted (sandbox)") && run.err.contains("cannot ask for"), "{run:?}");
        verify_in(&folder, &format!("--replay cited.json {flag}")).run().exits(0);
    }
    edit(&folder.path().join("cited.json"), |report| report["run"]["flags"] = json!(["--report", "out.json"]));
    assert!(verify_in(&folder, "--replay cited.json").run().exits(2).err.contains("in its flags"));

    fs::write(folder.path().join("failmap.toml"), "replay = 'cited.json'\n").unwrap();
    assert!(verify_in(&folder, "c.jsonl").run().exits(2).err.contains("only found may not replay"));
}

#[test]
fn a_report_names_its_pythons_by_version_and_never_by_path() {
    let machine = Machine::new();
    for version in ["3.12.14", "3.14.8"] {
        let Some(()) = machine.install(version, &format!(".pyenv/versions/{version}")) else { return };
    }
    let (report, mark) = (machine.path("cited.json"), machine.path("was-run"));
    machine.shell_script("planted", &format!("echo > {}", mark.display()));
    let mut drift = machine.failmap("drift");
    drift.arg(fixture("drift/upgrade.jsonl")).args("--id UP-1 --python 3.12 --python 3.14 --no-explain".split(' '));
    drift.arg("--report").arg(&report).run().exits(1);
    let replay = || machine.failmap("verify").arg("--replay").arg(&report).run();

    edit(&report, |report| report["interpreters"][0]["path"] = json!(machine.path("planted")));
    assert!(replay().exits(0).out.ends_with("2 reproduced, 2 drifted\n"));
    edit(&report, |report| report["interpreters"][0]["version"] = json!(machine.path("planted")));
    assert!(replay().exits(2).err.contains("is not a version of Python"));
    assert!(!mark.exists());
    Command::new(machine.path("planted")).run().exits(0);
    assert!(mark.exists());
}

#[test]
fn a_released_report_is_replayed_as_far_as_it_can_be() {
    let folder = tempdir().unwrap();
    fs::copy(fixture("stored/report-v1.json"), folder.path().join("cited.json")).unwrap();
    edit(&folder.path().join("cited.json"), |report| {
        report["results"].as_array_mut().unwrap().retain(|result| result["id"] == "EX-2");
        report["summary"]["drifted"] = json!(0);
    });
    let mut case = read_json(fixture("cases/EX-2.json"));
    save(&folder, "cases.jsonl", &[case.clone(), giving("unselected", "2")]);
    let out = verify_in(&folder, "--replay cited.json").run().exits(0).out;
    assert!(out.contains("0.1.0 lacks its flags") && out.contains("lacks its files' digests"), "{out}");

    case["implementations"]["broken"] = giving("other", "True")["implementations"]["broken"].clone();
    save(&folder, "cases.jsonl", &[case]);
    assert!(verify_in(&folder, "--replay cited.json").run().exits(2).out.contains("another SHA-256"));

    let of_tests = failmap("verify").arg("--replay").arg(fixture("stored/suite/report-v1.json")).run().exits(2);
    assert!(of_tests.err.contains("may not name a program"), "{of_tests:?}");
}
