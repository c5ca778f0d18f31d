//! `failmap extract`.

use std::os::unix::fs::symlink;

use super::*;

fn extract(content: &str, out: &Path, flags: &[&str]) -> Run {
    failmap("extract").args(["-", "--out"]).arg(out).args(flags).run_with_stdin(content.as_bytes())
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn scripts_are_written_byte_for_byte_with_a_description() {
    let (out, record) = (tempfile::tempdir().unwrap(), example("EX-1.json"));
    extract(&record, out.path(), &["--stage", "fixed"]).exits(0);
    let folder = out.path().join("EX-1");
    assert_eq!(names_in(&folder), ["README.txt", "fixed.py"]);
    extract(&record, out.path(), &[]).exits(0);
    let record = &records(record)[0];
    for (stage, implementation) in record["implementations"].as_object().unwrap() {
        assert_eq!(fs::read_to_string(folder.join(format!("{stage}.py"))).unwrap(), implementation["source"]);
    }
    assert!(fs::read_to_string(folder.join("README.txt")).unwrap().contains(record["contract"].as_str().unwrap()));
    list_path(out.path()).exits(2).has_problems(&[(0, "no case")]);
}

#[test]
fn a_changed_file_is_kept_unless_forced() {
    let out = tempfile::tempdir().unwrap();
    let script = out.path().join("a/broken.py");
    extract(&line("a"), out.path(), &[]).exits(0);
    fs::write(&script, "mine").unwrap();
    assert!(extract(&(line("a") + &line("b")), out.path(), &[]).exits(2).err.contains("--force"));
    assert_eq!(fs::read_to_string(&script).unwrap(), "mine");
    assert!(out.path().join("b/broken.py").exists());
    extract(&line("a"), out.path(), &["--force"]).exits(0);
    assert!(fs::read_to_string(&script).unwrap().starts_with("import json"));
}

#[test]
fn odd_and_repeated_names_stay_inside_and_apart() {
    let root = tempfile::tempdir().unwrap();
    let (out, long) = (root.path().join("out"), "é".repeat(300));
    let ids = ["../up", "..", "a", "a", "a~2", &format!("{long}1"), &format!("{long}2")];
    extract(&ids.map(line).concat().replace("broken", "../../x"), &out, &[]).exits(0);
    assert_eq!(names_in(root.path()), ["out"]);
    let names = names_in(&out);
    assert_eq!(names[..5], ["%2E.", "%2E.%2Fup", "a", "a%7E2", "a~2"]);
    assert_eq!(names.len(), 7);
    assert_eq!(names_in(&out.join("a")), ["%2E.%2F..%2Fx.py", "README.txt"]);
}

#[test]
fn links_are_never_followed() {
    let (out, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    symlink(elsewhere.path(), out.path().join("a")).unwrap();
    fs::create_dir(out.path().join("b")).unwrap();
    symlink(elsewhere.path().join("target"), out.path().join("b/broken.py")).unwrap();
    extract(&line("a"), out.path(), &["--force"]).exits(2);
    extract(&line("b"), out.path(), &[]).exits(2);
    extract(&line("b"), out.path(), &["--force"]).exits(0);
    assert!(names_in(elsewhere.path()).is_empty());
}

#[test]
fn a_corrupt_or_withheld_script_is_not_written() {
    let out = tempfile::tempdir().unwrap();
    extract(&example("EX-1.json").replace("divmod", "divide"), out.path(), &[]).exits(1);
    assert_eq!(names_in(&out.path().join("EX-1")), ["README.txt", "attempt.py", "broken.py"]);
    assert!(extract(&example("EX-2.json"), out.path(), &["--stage", "fixed"]).exits(2).err.contains("withheld"));
}
