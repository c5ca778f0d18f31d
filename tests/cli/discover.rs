//! Finding interpreters: `--python` as a version or `recorded`, and `drift` with none named.

use serde_json::Value;

use crate::support::{Finish, Machine, python};

#[test]
fn drift_finds_the_pythons_of_each_installer_once() {
    let machine = Machine::new();
    for (version, prefix) in [
        ("3.15.1", ".pyenv/versions/3.15.1"),
        ("3.15.1", ".pyenv/versions/3.15"),
        ("3.14.8", ".local/share/uv/python/cpython-3.14.8-linux-x86_64-gnu"),
        ("3.13.16", ".local/share/mise/installs/python/3.13.16"),
        ("3.12.14", "miniforge3/envs/work"),
        ("3.11.17", "cache/Python/3.11.17/x64"),
        ("3.10.22", ".asdf/installs/python/3.10.22"),
    ] {
        let Some(()) = machine.install(version, prefix) else { return };
    }
    let Some(on_path) = python("3.9.23") else { return };
    machine.link(&on_path, "bin/python3");
    machine.link(&on_path, "bin/python3.9");
    machine.shell_script("bin/python", &format!("exec '{}' \"$@\"", on_path.display()));
    let run = machine.command("drift", &[]).env("RUNNER_TOOL_CACHE", machine.path("cache")).run().exits(0);
    assert_eq!(machine.labels(&run), ["3.9.23", "3.10.22", "3.11.17", "3.12.14", "3.13.16", "3.14.8", "3.15.1"]);
}

#[test]
fn a_version_picks_the_newest_match_and_a_missing_one_says_how_to_get_it() {
    let machine = Machine::new();
    for version in ["3.12.1", "3.12.14", "3.13.16"] {
        let Some(()) = machine.install(version, &format!(".pyenv/versions/{version}")) else { return };
    }
    for (spec, label) in [("3.12", "3.12.14"), ("3.12.1", "3.12.1")] {
        assert_eq!(machine.labels(&machine.command("verify", &[spec]).run().exits(0)), [label]);
    }
    let run = machine.command("drift", &["3.12", "3.99"]).run().exits(3);
    assert!(run.err.contains("no Python 3.99 found") && run.err.contains("uv python install 3.99"), "{}", run.err);
    assert!(machine.command("verify", &["3.7"]).run().exits(3).err.contains("3.8 or later"));
    assert!(machine.command("verify", &["python3.99"]).run().exits(3).err.contains("no Python `python3.99` found"));
}

#[test]
fn recorded_takes_each_records_version_or_the_same_minor_with_a_note() {
    let machine = Machine::new();
    for version in ["3.12.1", "3.12.14", "3.13.16"] {
        let Some(()) = machine.install(version, &format!(".pyenv/versions/{version}")) else { return };
    }
    machine.record_on(&["3.12.1", "3.13.2"]);
    let run = machine.command("verify", &["recorded"]).run().exits(0);
    let ran_on: Vec<Value> = run.results().iter().map(|result| result["interpreter"].clone()).collect();
    assert_eq!(ran_on, ["3.12.1", "3.13.16"]);
    assert!(run.out.contains("recorded on Python 3.13.2, which was not found"), "{}", run.out);

    let junit = tempfile::Builder::new().suffix(".xml").tempfile().unwrap();
    machine.command("drift", &["recorded", "3.12.14"]).arg("--report").arg(junit.path()).run().exits(0);
    let tests = std::fs::read_to_string(junit.path()).unwrap();
    assert!(tests.contains(r#"name="broken on 3.12.1""#) && !tests.contains("#2"), "{tests}");

    machine.record_on(&["3.99.0"]);
    assert!(machine.command("verify", &["recorded"]).run().exits(3).err.contains("no Python 3.99.0 found"));
}

#[test]
fn a_broken_python_is_passed_over_if_found_and_an_error_if_asked_for() {
    let machine = Machine::new();
    let Some(()) = machine.install("3.12.14", ".pyenv/versions/3.12.14") else { return };
    machine.shell_script("bin/python3.13", "echo 'libpython is missing' >&2; exit 1");
    let run = machine.command("drift", &[]).run().exits(0);
    assert_eq!(machine.labels(&run), ["3.12.14"]);
    assert!(run.err.contains("passed over") && run.err.contains("libpython is missing"), "{}", run.err);
    machine.command("drift", &["3.12", "python3.13"]).run().exits(3);
}

#[test]
fn a_path_costs_no_search_and_a_relative_folder_on_path_is_never_searched() {
    let machine = Machine::new();
    let Some(real) = python("3.12.14") else { return };
    machine.shell_script(".pyenv/versions/spy/bin/python3", ": > \"$HOME/searched\"");
    machine.command("verify", &[real.to_str().unwrap()]).run().exits(0);
    assert!(!machine.path("searched").exists());

    machine.install("3.12.14", ".pyenv/versions/3.12.14");
    machine.shell_script("python3", ": > \"$HOME/ran\"");
    machine.command("drift", &[]).env("PATH", ".").run().exits(0);
    assert!(machine.path("searched").exists() && !machine.path("ran").exists());
}
#[path = "compare.rs"]
mod compare;
#[path = "environments.rs"]
mod environments;
