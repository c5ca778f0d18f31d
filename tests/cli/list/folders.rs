//! What a walk reads, passes over and objects to.

use std::io::Read;
use std::os::unix::fs::symlink;
use std::process::Stdio;

use super::*;
use crate::support::verify;

fn folder_of(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

#[test]
fn a_walk_is_in_name_order_and_counts_what_it_passes_over() {
    let manual = format!("# Cases\nFA-1 / Money / Open access\n```json\n{}\n```\n", line("quoted"));
    let folder = folder_of(&[
        ("c", &line("c")),
        ("b/deep/x.dat", &line("b")),
        ("a.txt", &line("a")),
        (".git/config", "{"),
        ("README.md", &manual),
        ("__init__.py", ""),
        ("index.html", "<html>Cases</html>"),
        ("logo.png", "\u{89}PNG\0\0"),
        ("package.json", r#"{"name": "x", "files": [{"id": 1}]}"#),
        ("pyproject.toml", "[project]\n"),
        ("samples.jsonl", "{\"task_id\": \"FA-1\", \"completion\": \"pass\"}\n{\"task_id\": \"FA-2\"}\n"),
    ]);
    symlink(folder.path(), folder.path().join("b/loop")).unwrap();
    symlink("self", folder.path().join("self")).unwrap();
    let _socket = std::os::unix::net::UnixListener::bind(folder.path().join("socket")).unwrap();
    let run = list_path(folder.path()).exits(0);
    assert_eq!(run.ids(), ["a", "b", "c"]);
    assert!(run.err.contains("11 files passed over"), "{}", run.err);
}

#[test]
fn a_hidden_file_of_cases_is_not_said_to_hold_none() {
    let folder = folder_of(&[("a.json", &line("a")), (".b.json", &line("b"))]);
    let out = failmap("verify").arg(folder.path()).arg("--python").arg(&*PYTHON).run().exits(0).out;
    assert!(out.contains("1 file, hidden or with no case"), "{out}");
}

#[test]
fn our_own_reports_and_baselines_are_passed_over() {
    let drifting = example("EX-3.txt").replace("['Bo']}`\t`", "['Al']}`\t`");
    let folder = folder_of(&[("page.txt", &drifting)]);
    let mut command = verify(folder.path());
    for name in ["r.json", "r.xml", "r.md", "r.html"] {
        command.arg("--report").arg(folder.path().join(name));
    }
    command.arg("--resume").arg(folder.path().join("journal.jsonl"));
    command.arg("--baseline").arg(folder.path().join("baseline.json")).arg("--update-baseline").run().exits(0);
    let run = list_path(folder.path()).exits(0);
    assert_eq!(run.ids(), ["EX-3"]);
    assert_eq!(run.report()["summary"]["files_passed_over"], 5);
    list_path(folder.path().join("r.json")).exits(2).has_problems(&[(0, "a report, baseline or journal")]);
}

#[test]
fn a_failed_download_in_a_folder_is_a_problem() {
    let without_sources = r#"{"id": "x", "verification": {}}"#;
    for (name, content) in [
        ("cases.jsonl", ""),
        ("cases.json", "<html>Sign in</html>"),
        ("cases.zip", "403 Forbidden"),
        ("FA-7.json", r#"{"error": "not found"}"#),
        ("saved.html", "<html>Boundary fixture</html>"),
        ("record", without_sources),
    ] {
        let folder = folder_of(&[("good", &line("a")), (name, content)]);
        let run = list_path(folder.path()).exits(2);
        assert_eq!(run.ids(), ["a"]);
        assert!(run.column("problems", "file").concat().ends_with(name), "{run:?}");
    }
}

#[test]
fn output_redirected_into_the_folder_is_not_read() {
    let folder = folder_of(&[("a.json", &line("a"))]);
    let output = folder.path().join("z.jsonl");
    let mut command = failmap("list");
    command.arg(folder.path()).args(["--format", "jsonl"]).stdout(fs::File::create(&output).unwrap()).run().exits(0);
    assert_eq!(fs::read_to_string(&output).unwrap().lines().count(), 1);

    for input in [output.as_os_str(), "-".as_ref()] {
        let mut command = failmap("list");
        command.arg(input).args(["--format", "jsonl"]).stdin(fs::File::open(&output).unwrap());
        let run = command.stdout(fs::File::options().append(true).open(&output).unwrap()).run().exits(2);
        assert!(run.err.contains("output goes there too"), "{run:?}");
    }
    assert_eq!(fs::read_to_string(output).unwrap().lines().count(), 1);
}

#[test]
fn a_missing_file_and_an_empty_folder_never_pass() {
    let folder = folder_of(&[]);
    list_path(folder.path()).exits(2).has_problems(&[(0, "no case")]);
    let run = failmap("list").arg(fixture("cases")).arg(folder.path()).args(["--format", "json"]).run().exits(2);
    assert_eq!((run.ids().len(), run.column("problems", "file")), (3, vec![folder.path().display().to_string()]));
    list_path(folder.path().join("absent")).exits(2).has_problems(&[(0, "no such file")]);
}

#[test]
fn nothing_that_may_have_been_a_case_is_passed_over() {
    let (record, pretty, page) = (line("lost"), example("EX-1.json"), example("EX-3.txt"));
    let after = |mark: &str| &pretty[pretty.find(mark).unwrap()..];
    let journal = "{\"format_version\":1,\"journal\":\"failmap\"}\n";
    let files: Vec<Vec<u8>> = vec![
        record.replacen("\"id\"", "\"id", 1).into(),
        record.replace("implementations", "implementation").replace("verification", "recording").into(),
        pretty.replacen('{', "x", 1).into(),
        after("\"stdout\"").into(),
        format!("{page}\n{}", after("\"implementations\"")).into(),
        format!("%PDF-{record}").into(),
        format!("<html><script>{record}</script>").into(),
        format!("<html><pre>{}</pre>", record.replace('"', "&quot;")).into(),
        "PAR1\x15\0\x18\x0fimplementations\x18\x0cverification\0PAR1".into(),
        "SQLite format 3\0CREATE TABLE cases (id, implementations, verification)".into(),
        [&vec![0; 5 << 20], &pretty.as_bytes()[200..]].concat(),
        [&[0; 9], &page.as_bytes()[9..]].concat(),
        [&[7, 7, 7], &utf16(&record, u16::to_le_bytes)[..]].concat(),
        serde_json::json!({"body": record}).to_string().into(),
        format!(r#"{{"x": [{}], "y": {}{record}{}}}"#, line("a"), "[".repeat(9), "]".repeat(9)).into(),
        format!(r#"{}{record}{}"#, r#"[{"k": "#.repeat(6), "}]".repeat(6)).into(),
        format!("{},{}", &record[..record.len() - 1], &line("b")[1..]).into(),
        r#"{"format_version": 1, "cases": [{"id": "FA"#.into(),
        format!("{journal}{}", &record[..12]).into(),
        format!("{journal}{}{record}", "{}\n".repeat(400_000)).into(),
        "version https://git-lfs.github.com/spec/v1\n".into(),
    ];
    let folder = folder_of(&[("good", &line("a"))]);
    let mut names: Vec<_> = (0..files.len()).map(|number| format!("{number:02}")).collect();
    for (name, content) in names.iter().zip(files) {
        fs::write(folder.path().join(name), content).unwrap();
    }
    names.extend(["empty.zip", "loop.json", "unmounted"].map(String::from));
    fs::write(folder.path().join("empty.zip"), super::bundles::zip(&[])).unwrap();
    symlink("loop.json", folder.path().join("loop.json")).unwrap();
    symlink("nowhere", folder.path().join("unmounted")).unwrap();

    let mut troubled = list_path(folder.path()).exits(2).column("problems", "file");
    troubled.dedup();
    assert_eq!(troubled.iter().map(|file| file.rsplit('/').next().unwrap()).collect::<Vec<_>>(), names);
}

#[test]
fn a_journal_with_a_torn_last_line_is_still_passed_over() {
    let journal = fs::read_to_string(fixture("stored/journal-v1.jsonl")).unwrap();
    let folder = folder_of(&[("good", &line("a")), ("journal.jsonl", &journal[..journal.len() - 30])]);
    assert_eq!(list_path(folder.path()).exits(0).report()["summary"]["files_passed_over"], 1);
}

/// The output is not read until the files are changed, so the command cannot get past the first file.
#[test]
fn what_vanishes_or_changes_during_a_run_is_a_problem() {
    let many = format!("{}\n", line("a").replacen('{', &format!("{{\"x\": \"{}\",", "x".repeat(50_000)), 1));
    let files = [("a", &*many.repeat(100)), ("b/case", &line("b")), ("c.dat", &line("c")), (".target", &line("d"))];
    let folder = folder_of(&files);
    let path = |name| folder.path().join(name);
    symlink(".target", path("d.dat")).unwrap();
    let mut command = failmap("list");
    command.arg(folder.path()).args(["--format", "jsonl"]).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    fs::File::options().write(true).open(path("a")).unwrap().set_len(many.len() as u64 * 90).unwrap();
    fs::remove_dir_all(path("b")).unwrap();
    for name in ["c.dat", ".target"] {
        fs::remove_file(path(name)).unwrap();
    }
    let output = child.wait_with_output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(2));
    for complaint in ["/a: it changed", "/b: it was removed", "/c.dat: it was removed", "/d.dat: it was removed"] {
        assert!(errors.contains(complaint), "{complaint}");
    }
}
