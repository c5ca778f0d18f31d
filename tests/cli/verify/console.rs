//! What a person sees on stdout and stderr.

use std::process::Stdio;

use serde_json::json;
use tempfile::tempdir;

use super::{giving, verify_for_people};
use crate::support::{Finish, claimed, record, save, script, verify};

#[test]
fn a_small_run_lists_every_stage_and_says_that_a_recorded_failure_reproduced() {
    let folder = tempdir().unwrap();
    let mut bug = record("bug", &script("def solve(): return False"), claimed(false));
    bug["sha256"] = json!("0".repeat(64));
    bug["provenance"] = json!({"python": "3.12.14"});
    let path = save(&folder, "cases.jsonl", &[bug]);
    let out = verify_for_people(&path).run().exits(0).out;
    for part in ["reproduced  bug broken  fails 1 of 1 check, as recorded", "ran on"] {
        assert!(out.contains(part), "{part} in {out}");
    }
    let summary = "OK  1 case: 1 stage reproduced (1 fails as recorded)\n";
    assert!(out.ends_with(summary), "{out}");
    assert_eq!(verify_for_people(&path).arg("-q").run().out, summary);
    assert_eq!(out.lines().count(), 5, "{out}");
    let out = verify_for_people(&path).args(["-v", "--strict", "--timeout", "47"]).run().out;
    for part in ["fail  only: false, expected true", "not checkable", "SHA-256", "  --timeout 47 --strict\n"] {
        assert!(out.contains(part), "{part} in {out}");
    }
}

#[test]
fn a_large_run_lists_only_its_findings() {
    let folder = tempdir().unwrap();
    let records: Vec<_> =
        (0..60).map(|n| giving(&format!("case-{n}"), if n % 50 == 0 { "2" } else { "True" })).collect();
    let out = verify_for_people(&save(&folder, "cases.jsonl", &records)).run().exits(1).out;
    assert!(out.contains("DRIFTED  case-0 ") && out.contains("DRIFTED  case-50 ") && !out.contains("case-1"), "{out}");
    assert!(out.contains(r#"check "only": recorded true, now 2"#) && out.contains("rerun: failmap verify"), "{out}");
    assert!(out.ends_with("FAILED  60 cases: 58 stages reproduced, 2 drifted\n"), "{out}");
}

#[test]
fn a_crash_is_told_once_with_its_line() {
    let folder = tempdir().unwrap();
    let out = verify_for_people(&save(&folder, "cases.jsonl", &[giving("a", "1 // 0")])).run().exits(1).out;
    assert_eq!(out.matches("ZeroDivisionError").count(), 1, "{out}");
    assert!(out.contains("2 | def solve(): return 1 // 0") && out.contains("no result for 1 recorded check"), "{out}");
}

#[test]
fn colour_is_off_in_a_pipe_and_under_no_color() {
    let folder = tempdir().unwrap();
    let path = save(&folder, "cases.jsonl", &[giving("a", "True")]);
    let is_coloured = |variables: &[&str]| {
        let run = verify_for_people(&path).env_remove("NO_COLOR").envs(variables.iter().map(|name| (name, "1"))).run();
        run.exits(0).out.contains('\x1b')
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&["CLICOLOR_FORCE"]));
    assert!(!is_coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn a_closed_pipe_or_a_full_disk_is_exit_3() {
    let folder = tempdir().unwrap();
    let path = save(&folder, "cases.jsonl", &[giving("a", "True")]);
    for mut command in [verify(&path), verify_for_people(&path)] {
        let closed = Stdio::from(std::io::pipe().unwrap().1);
        assert!(command.stdout(closed).run().exits(3).err.contains("standard output"));
        if cfg!(target_os = "linux") {
            command.stdout(std::fs::File::options().write(true).open("/dev/full").unwrap()).run().exits(3);
        }
    }
}
