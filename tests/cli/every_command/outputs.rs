//! No output replaces an input, a bundle or another output, and an output that fails is never OK.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;
use tempfile::{TempDir, tempdir};

use super::{failmap_in, giving, with};
use crate::support::{BINARY, Finish, PYTHON, fixture, python_with_module, save};

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().path().to_owned());
    files.filter(|path| path.is_file()).map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

/// Inputs of every form, and other ways to reach them.
fn project() -> TempDir {
    let project = tempdir().unwrap();
    let at = |name: &str| project.path().join(name);
    fs::create_dir(at("cases")).unwrap();
    let records = [giving("A", "True"), giving("B", "True")];
    let all = save(&project, "cases/all.jsonl", &records);
    save(&project, "outside.json", &records);
    symlink("../outside.json", at("cases/linked.json")).unwrap();
    symlink("cases", at("alias")).unwrap();
    symlink("future.json", at("dangling.json")).unwrap();
    fs::hard_link(&all, at("hard.jsonl")).unwrap();
    fs::write(at("wrapped.json"), json!({"licence": "CC0", "cases": records}).to_string()).unwrap();
    fs::create_dir(at("damaged")).unwrap();
    fs::write(at("damaged/cut.json"), &records[0].to_string()[..40]).unwrap();
    let mut packed = flate2::write::GzEncoder::new(File::create(at("packed.json")).unwrap(), Default::default());
    packed.write_all(&fs::read(&all).unwrap()).unwrap();
    packed.finish().unwrap();
    for (name, sample) in [
        ("page.txt", "cases/EX-3.txt"),
        ("run.json", "stored/report-v1.json"),
        ("known.json", "stored/baseline-v1.json"),
    ] {
        fs::copy(fixture(sample), at(name)).unwrap();
    }
    fs::write(at("bug.py"), "print(1)\n").unwrap();
    fs::write(at("own.toml"), "timeout = 5\n").unwrap();
    for name in ["GUIDE.md", "linked.md", "cases/notes.md"] {
        fs::write(at(name), ">>> 1 + 1\n2\n").unwrap();
    }
    symlink("../linked.md", at("cases/link.md")).unwrap();
    save(&project, "cases/samples.jsonl", &[json!({"task_id": "A", "prompt": "", "completion": ""})]);
    save(&project, "twice.jsonl", &[records[0].clone(), records[0].clone()]);
    fs::write(at("torn.jsonl"), format!("{}\n{:.40}", records[0], records[1].to_string())).unwrap();
    fs::copy(fixture("stored/journal-v1.jsonl"), at("journal.json")).unwrap();
    fs::create_dir(at("A")).unwrap();
    save(&project, "A/README.txt", &records);
    project
}

#[test]
fn an_output_that_would_destroy_something_is_refused_however_it_is_spelled() {
    let project = project();
    let before = contents(project.path());
    for (words, cause) in [
        ("record cases --id A --out cases/all.jsonl", "could be lost"),
        ("record cases --shard 1/2 --out alias/all.jsonl", "could be lost"),
        ("record alias --skip-refused --out missing/../cases/all.jsonl", "could be lost"),
        ("record cases --stage broken --out outside.json", "could be lost"),
        ("record cases --id A --out hard.jsonl", "could be lost"),
        ("record - --id A --out cases/all.jsonl", "could be lost"),
        ("record wrapped.json --out wrapped.json", "more than records"),
        ("record page.txt --out page.txt", "more than records"),
        ("record packed.json --out packed.json", "bundle"),
        ("record cases --out packed.json", "bundle"),
        ("record --id N --script broken=bug.py --out ./bug.py", "an input"),
        ("record --id A --script broken=bug.py --out outside.json", "it holds B broken"),
        ("record --id A --script fixed=bug.py --out outside.json", "it holds A broken"),
        ("record cases --out known.json", "a baseline"),
        ("tasks cases --out known.json", "a baseline"),
        ("tasks cases --out hard.jsonl", "holds cases"),
        ("compare run.json run.json --report alias/../run.json", "an input"),
        ("score cases --id A --solution run.json --report ./run.json", "an input"),
        ("drift cases --report outside.json", "holds cases"),
        ("tasks cases --config own.toml --out own.toml", "an input"),
        ("verify cases --allow-read run.json --report run.json", "an input"),
        ("score cases --id A --solution bug.py --allow-read run.json --report run.json", "an input"),
        ("record cases --allow-read outside.json --out outside.json", "could be lost"),
        ("record cases --allow-read bug.py --out bug.py", "an input"),
        ("verify cases --report known.json", "a baseline"),
        ("verify cases --report outside.json", "holds cases"),
        ("verify damaged --report damaged/cut.json", "an input"),
        ("verify cases --baseline known.json --report cases/../known.json", "an input"),
        ("verify cases --baseline new.json --update-baseline --report missing/../new.json", "--baseline uses it"),
        ("verify cases --report future.json --report dangling.json", "--report uses it"),
        ("verify cases --report r.json --resume r.json/journal", "--report uses it"),
        ("verify cases --resume hard.jsonl", "holds cases"),
        ("merge run.json --report alias/../run.json", "an input"),
        ("record bug.py --out outside.json", "it holds A broken"),
        ("record outside.json --out twice.jsonl", "it holds A broken"),
        ("record outside.json --out torn.jsonl", "more than records"),
        ("record outside.json --out wrapped.json", "more than records"),
        ("record bug.py --out damaged/cut.json", "a damaged case"),
        ("record bug.py --project . --out own.toml", "in a folder that the command reads"),
        ("drift --doctests GUIDE.md --report GUIDE.md", "an input"),
        ("drift --doctests bug.py --report GUIDE.md", "in a folder that the command reads"),
        ("drift --tests bug.py --report GUIDE.md", "in a folder that the command reads"),
        ("verify outside.json --allow-read . --report GUIDE.md", "in a folder that the command reads"),
        ("verify cases --report cases/notes.md", "in a folder that the command reads"),
        ("verify cases --report linked.md", "in a folder that the command reads"),
        ("tasks cases --out cases/samples.jsonl", "in a folder that the command reads"),
        ("verify cases --report journal.json", "a journal"),
        ("extract A --id A --out . --force", "holds cases"),
    ] {
        let stdin = File::open(project.path().join("cases/all.jsonl")).unwrap();
        let run = failmap_in(&project, words).stdin(stdin).run();
        assert!(run.code == 2 && run.err.contains(cause), "{words}: {run:?}");
        let after = contents(project.path());
        assert!(before.iter().all(|(path, content)| after.get(path) == Some(content)), "{words} changed a file");
    }
}

#[test]
fn an_earlier_output_in_a_folder_that_is_read_is_replaced() {
    let folder = tempdir().unwrap();
    save(&folder, "c.jsonl", &[giving("A", "True")]);
    fs::write(folder.path().join("job.py"), "print(1)\n").unwrap();
    for words in [
        "verify . --report r.json --report r.xml --report r.md --report r.html --baseline b.json --update-baseline",
        "tasks . --out prompts.jsonl",
        "record job.py --project . --out job.json",
    ] {
        for _ in 0..2 {
            failmap_in(&folder, words).run().exits(0);
        }
    }
}

#[test]
fn a_module_of_the_python_in_use_is_not_replaced() {
    let folder = tempdir().unwrap();
    let (python, module) = python_with_module(folder.path(), "lib", "VALUE = 1\n");
    fs::write(folder.path().join("job.py"), "import lib\nprint(lib.VALUE)\n").unwrap();
    let words = format!("record job.py --python {} --out {}", python.display(), module.display());
    assert!(failmap_in(&folder, &words).run().exits(2).err.contains("it holds no records"));
    assert_eq!(fs::read_to_string(&module).unwrap(), "VALUE = 1\n");

    let data = module.with_extension("md");
    fs::write(&data, "notes").unwrap();
    let words = format!("record job.py --isolated --python {} --out job.json", python.display());
    failmap_in(&folder, &words).run().exits(0);
    let words = format!("verify job.json --python {} --report {}", python.display(), data.display());
    assert!(failmap_in(&folder, &words).run().exits(3).err.contains("in a folder that the command reads"));
    assert_eq!(fs::read_to_string(data).unwrap(), "notes");
}

#[test]
fn a_selection_from_a_pipe_replaces_only_what_it_writes_again() {
    let project = project();
    let all = fs::read(project.path().join("outside.json")).unwrap();
    let record_to = |out: &str| failmap_in(&project, &format!("record - --id A --out {out}")).run_with_stdin(&all);
    assert!(record_to("outside.json").exits(2).err.contains("it holds B broken, which would be lost"));
    assert_eq!(fs::read(project.path().join("outside.json")).unwrap(), all);
    assert_eq!(["a.json", "a.json"].map(|out| record_to(out).code), [0, 0]);
}

#[test]
fn a_report_does_not_replace_redirected_output() {
    let project = project();
    let log = File::create(project.path().join("r.json")).unwrap();
    assert!(
        failmap_in(&project, "verify cases --report r.json").stdout(log).run().exits(2).err.contains("standard output")
    );
}

#[test]
fn a_file_of_records_is_recorded_in_place_through_a_link() {
    let project = project();
    failmap_in(&project, "record outside.json --out cases/linked.json").run().exits(0);
    assert!(project.path().join("cases/linked.json").is_symlink());
    let written = fs::read_to_string(project.path().join("outside.json")).unwrap();
    assert_eq!(written.matches("recorded_by").count(), 2);
}

#[test]
#[cfg(target_os = "linux")]
fn no_summary_says_ok_when_an_output_fails() {
    let project = project();
    symlink("/dev/full", project.path().join("full.json")).unwrap();
    let run =
        failmap_in(&project, "verify outside.json -q --report r.md --report full.json --resume journal").run().exits(3);
    assert!(run.out.starts_with("ERROR") && run.err.contains("cannot write full.json"), "{run:?}");
    assert!(fs::read_to_string(project.path().join("r.md")).unwrap().starts_with("## failmap: ERROR"));
    assert!(project.path().join("journal").exists());
}

#[test]
fn a_file_size_limit_is_exit_3_with_a_message() {
    let folder = tempdir().unwrap();
    let cases = save(&folder, "c.jsonl", &[with(giving("A", "2"), "contract", &"x".repeat(300_000))]);
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -f 200 && exec "$0" "$@""#, BINARY, "verify", "--report=r.json", "--python"]);
    let run = command.arg(&*PYTHON).arg(cases).current_dir(&folder).run().exits(3);
    assert!(run.err.contains("File too large"), "{}", run.err);
    assert_eq!(contents(folder.path()).len(), 1, "no report and no draft");
}

#[test]
#[cfg(target_os = "linux")]
fn a_printed_rerun_command_works_for_any_file_name() {
    let folder = tempdir().unwrap();
    let names: [&[u8]; 6] =
        [b"it's $(a) `b` !", b"-dash", b"line\nfeed%s", b"\xff\x1b[2J", "##[a]\u{202e}".as_bytes(), b"end\n"];
    let mut command = failmap_in(&folder, "verify --engine fresh");
    for name in names.map(OsStr::from_bytes) {
        // A corrupt stage is a finding that costs no run.
        let mut record = giving("-a*\n", "True");
        record["implementations"]["broken"]["source"] = json!("");
        fs::write(folder.path().join(name), record.to_string()).unwrap();
    }
    let run = command.arg("--").args(names.map(OsStr::from_bytes)).run().exits(1);
    let reruns: Vec<_> = run.out.lines().filter_map(|line| line.strip_prefix("  rerun: ")).collect();
    assert_eq!(reruns.len(), names.len());
    for rerun in reruns {
        let shell = if rerun.contains("$'") { "bash" } else { "sh" };
        let script = format!(r#"failmap() {{ "$0" "$@"; }}; {rerun} -q"#);
        let again = Command::new(shell).args(["-c", &script, BINARY]).current_dir(&folder).run().exits(1);
        assert!(again.out.contains("1 case: 0 stages reproduced, 1 corrupt"), "{rerun}: {again:?}");
    }
}
