//! The settings file, and `init`, which writes one.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use tempfile::{TempDir, tempdir};

use crate::support::{Finish, Machine, PYTHON, Run, failmap_without_other_pythons, save};
use crate::verify::{giving, read};

/// Has `cases/` with a case that reproduces and one that drifts, an empty `docs/`, and `name`.
fn project(name: &str, settings: &str) -> TempDir {
    let folder = tempdir().unwrap();
    ["cases", "docs"].iter().for_each(|name| fs::create_dir(folder.path().join(name)).unwrap());
    save(folder.path().join("cases"), "a.jsonl", &[giving("steady", "True"), giving("changed", "2")]);
    fs::write(folder.path().join(name), settings).unwrap();
    folder
}

fn run_in(folder: &impl AsRef<Path>, line: &str) -> Run {
    let mut words = line.split(' ');
    failmap_without_other_pythons(words.next().unwrap()).args(words).current_dir(folder).run()
}

#[test]
fn a_bare_command_does_the_same_in_every_folder_and_flags_win() {
    let keys = "paths = [\"cases\"]\nid = \"steady\"\nreport = [\"out/r.json\"]\nformat = \"json\"\nverbose = true\n";
    for (name, head) in
        [("failmap.toml", "\u{feff}"), ("pyproject.toml", "[project]\r\nname = 'x'\r\n[tool.failmap]\r\n")]
    {
        let folder = project(name, &format!("{head}{keys}"));
        let docs = folder.path().join("docs");
        fs::write(docs.join("pyproject.toml"), "not even TOML").unwrap();
        let run = run_in(&docs, "verify").exits(0);
        assert_eq!(run.results()[0]["file"], "../cases/a.jsonl");
        assert!(run.err.contains(&format!("note: from ../{name}: paths, id, report")), "{}", run.err);
        assert!(folder.path().join("out/r.json").exists());

        let run = run_in(&docs, "verify --id changed --quiet").exits(1);
        assert_eq!((run.verdicts(), run.err.contains(name)), (vec!["drifted/observations".to_owned()], true));
        assert!(run.results()[0]["context"]["rerun"].as_str().unwrap().ends_with(" --no-config"));
        run_in(&docs, "verify --no-config -- ../cases").exits(1);
        assert!(run_in(&docs, "list").exits(0).out.contains("steady"), "`format` is not for `list`");
    }
}

#[test]
fn the_table_of_a_command_replaces_the_keys_above_it() {
    let folder =
        project("failmap.toml", "paths = 'cases'\nid = 'changed'\nbaseline = 'b.json'\n[list]\nid = 'steady'\n");
    assert!(!run_in(&folder, "list").exits(0).out.contains("changed"));
    run_in(&folder, "verify --update-baseline").exits(0);
    assert!(read(folder.path().join("b.json")).contains("changed"));
}

#[test]
fn a_fault_is_named_with_its_line() {
    for (text, message) in [
        ("timeuot = 3", "line 2: unknown key `timeuot`\n  help: did you mean `timeout`?"),
        ("[list]\ntimeout = 3", "line 3: unknown key `timeout` for `list`"),
        ("timeout = 'soon'", "line 2: invalid value 'soon' for '--timeout <SECONDS>'"),
        ("engine = 'hot'", "[possible values: warm, fresh]"),
        ("strict = 'yes'", "line 2: `strict` is true or false"),
        ("python = ['3.12', '3.14']", "line 2: `verify` takes one value for `python`"),
        ("id = [['a']]", "line 2: expected text"),
        ("out = 'x'", "line 2: `out` means another thing to each command"),
        ("config = 'other.toml'", "line 2: unknown key `config`"),
        ("id = ", "cannot use failmap.toml, line 2: "),
    ] {
        let run = run_in(&project("failmap.toml", &format!("paths = ['cases']\n{text}\n")), "verify").exits(2);
        assert!(run.err.contains(message), "{text}: {}", run.err);
    }
}

#[test]
fn a_file_that_was_only_found_is_not_trusted() {
    let (folder, elsewhere) = (project("failmap.toml", ""), tempdir().unwrap());
    symlink(&elsewhere, folder.path().join("link")).unwrap();
    symlink(&*PYTHON, folder.path().join("program")).unwrap();
    fs::write(folder.path().join("NOTES.md"), "# Notes on failmap").unwrap();
    let outside = format!("report = '{}/r.md'", elsewhere.path().display());
    for line in [
        "no-sandbox = true",
        "allow-read = ['/usr']",
        "project = '.'",
        "python = './program'",
        "install-missing = true",
        "shard = '1/1'",
        "report = 'NOTES.md'",
        "baseline = 'b.json'\nupdate-baseline = true",
        "report = 'link/r.json'",
        "[verify]\nresume = 'cases/../link/journal'",
        &outside,
    ] {
        fs::write(folder.path().join("failmap.toml"), format!("paths = 'cases'\nid = 'steady'\n{line}")).unwrap();
        let refused = run_in(&folder.path().join("docs"), "verify").exits(2);
        assert!(refused.err.contains("--config ../failmap.toml"), "{line}: {}", refused.err);
        run_in(&folder.path().join("docs"), "verify --config ../failmap.toml").exits(0);
    }
    assert_eq!(fs::read_dir(&elsewhere).unwrap().count(), 2, "the named file wrote its two reports");
}

#[test]
fn a_found_file_replaces_its_own_reports_and_they_tell_of_its_selection() {
    let keys = "paths = 'cases'\nid = 'steady'\nreport = ['r.json', 'r.xml', 'r.md', 'r.html']";
    let folder = project("failmap.toml", keys);
    run_in(&folder, "verify").exits(0);
    run_in(&folder, "verify").exits(0);
    assert!(read(folder.path().join("r.md")).contains("1 of 2 cases"));

    // Only root can give a file away.
    if std::os::unix::fs::chown(folder.path().join("failmap.toml"), Some(4242), None).is_ok() {
        assert!(run_in(&folder, "verify").exits(2).err.contains("belongs to another user"));
        run_in(&folder, "verify --config failmap.toml").exits(0);
    }
}

#[test]
fn one_python_for_all_commands_does_not_keep_drift_from_comparing() {
    let machine = Machine::new();
    let Some(()) =
        ["3.11.17", "3.14.8"].iter().try_for_each(|it| machine.install(it, &format!(".pyenv/versions/{it}")))
    else {
        return;
    };
    fs::write(machine.path("failmap.toml"), "python = '3.11'").unwrap();
    assert_eq!(machine.labels(&machine.command("verify", &[]).run().exits(0)), ["3.11.17"]);
    assert_eq!(machine.labels(&machine.command("drift", &[]).run().exits(0)), ["3.11.17", "3.14.8"]);
}

#[test]
fn doctor_gives_the_source_of_each_value() {
    let folder = project("failmap.toml", "timeout = 2.50\npython = 'recorded'\n[drift]\npython = [3.10, 3.14]\n");
    let shown = run_in(&folder, "doctor").exits(0).out;
    let rows = Vec::from_iter(shown.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")));
    for row in
        ["timeout 2.50 failmap.toml, line 1", "memory 1G default", "python ([drift]) 3.10, 3.14 failmap.toml, line 4"]
    {
        assert!(rows.iter().any(|shown| shown == row), "{row}: {shown}");
    }
}

#[test]
fn init_writes_settings_that_work_and_replaces_nothing() {
    let folder = project("README.md", "");
    let files = ["failmap.toml", ".github/workflows/failmap.yml"].map(|name| folder.path().join(name));
    run_in(&folder, "init").exits(0);
    assert!(run_in(&folder, "verify").exits(1).out.contains("2 cases"));
    assert!(read(&files[1]).contains(concat!("failmap@v", env!("CARGO_PKG_VERSION"))));

    files.iter().for_each(|file| fs::write(file, "mine").unwrap());
    assert!(run_in(&folder, "init").exits(0).err.contains("kept failmap.toml"));
    assert_eq!(files.each_ref().map(read), ["mine", "mine"]);

    let folder = project("pyproject.toml", "[tool.failmap]\npaths = 'cases'\n");
    run_in(&folder, "init").exits(0);
    assert!(!folder.path().join("failmap.toml").exists(), "it would hide the table");
}
