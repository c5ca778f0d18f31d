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
    let run = machine.command("drift", &["recorded", "3.12.14"]).arg("--report").arg(junit.path()).run().exits(0);
    assert_eq!(machine.labels(&run), ["3.12.1", "3.12.14", "3.13.16"]);
    let tests = std::fs::read_to_string(junit.path()).unwrap();
    assert!(tests.contains(r#"name="broken on 3.12.1""#), "{tests}");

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

#[test]
fn the_hint_on_drift_is_the_command_that_compares_with_the_recordings_python() {
    let machine = Machine::new();
    let (Some(()), Some(newer)) = (machine.install("3.12.14", ".pyenv/versions/3.12.14"), python("3.14.8")) else {
        return;
    };
    let body = "import sys\ndef solve(): return sys.version_info < (3, 14)";
    machine.record(&[("3.12.14", body), ("3.11.2", body)]);
    let results = machine.command("verify", &[newer.to_str().unwrap()]).run().exits(1).results();
    let [installed, absent] = [0, 1].map(|at| results[at]["notes"][0].as_str().unwrap());
    assert!(absent.contains("was not run") && !absent.contains("--python"), "{absent}");
    let words = shlex::split(installed.split_once("failmap drift").unwrap().1).unwrap();
    let drift = &machine.failmap("drift").args(words).args(["--format", "json"]).run().exits(1).report()["drift"];
    assert_eq!([&drift[0]["good"], &drift[0]["bad"], &drift[1]], [&"3.12.14".into(), &"3.14.8".into(), &Value::Null]);
}

/// A stand-in for an installer that logs its arguments, shows progress, and then runs `body`.
fn mock_installer(machine: &Machine, name: &str, body: &str) {
    let log = format!("PATH=/usr/bin:/bin; echo \"{name} $*\" >> \"$HOME/log\"; echo 'fetching 50%'");
    machine.shell_script(&format!("bin/{name}"), &format!("{log}\n{body}"));
}

#[test]
fn a_missing_python_is_installed_through_uv_once_and_only_on_request() {
    let (machine, Some(real)) = (Machine::new(), python("3.12.14")) else { return };
    let install = |spec| machine.command("verify", &[spec]).arg("--install-missing").run();
    assert!(install("3.12.14").exits(3).err.contains("none of uv, micromamba"));

    let (prefix, store) = (real.ancestors().nth(2).unwrap().display(), "$HOME/.local/share/uv/python");
    mock_installer(&machine, "uv", &format!("mkdir -p \"{store}\"; ln -s '{prefix}' \"{store}/cpython\""));
    mock_installer(&machine, "micromamba", "exit 1");
    assert!(machine.command("verify", &["3.12.14"]).run().exits(3).err.contains("--install-missing"));
    assert!(!machine.path("log").exists());
    let run = install("recorded").exits(0);
    assert_eq!(machine.labels(&run), ["3.12.14"]);
    assert!(run.err.contains("installing Python 3.12.14 with uv") && run.err.contains("fetching 50%"), "{}", run.err);
    install("python3.12").exits(0);
    assert_eq!(std::fs::read_to_string(machine.path("log")).unwrap(), "uv python install 3.12.14\n");
}

#[test]
fn conda_forge_serves_where_uv_fails_and_a_failed_install_is_not_found_later() {
    let (machine, Some(real)) = (Machine::new(), python("3.12.14")) else { return };
    let create = format!("mkdir -p \"$7/bin\"; ln -s '{}' \"$7/bin/python3\"", real.display());
    mock_installer(&machine, "uv", "exit 2");
    mock_installer(&machine, "conda", &format!("{create}; exit 1"));
    let run = machine.command("verify", &["3.14t"]).arg("--install-missing").run().exits(3);
    assert!(run.err.contains("cannot install Python 3.14t (uv: ") && run.err.contains("; conda: "), "{}", run.err);
    machine.command("verify", &["3.12.14"]).run().exits(3);

    mock_installer(&machine, "micromamba", &create);
    machine.command("verify", &["3.12.14"]).arg("--install-missing").run().exits(0);
    machine.command("verify", &["3.12.14"]).run().exits(0);
    let log = std::fs::read_to_string(machine.path("log")).unwrap();
    assert_eq!(log.matches("create --yes --override-channels --channel conda-forge --prefix").count(), 2, "{log}");
    assert!(log.contains("python=3.14 python-freethreading\n") && log.ends_with("python=3.12.14\n"), "{log}");
}

#[test]
fn a_python_that_is_still_being_installed_is_not_found_through_condas_list() {
    let (machine, prefix) = (Machine::new(), ".local/share/failmap/pythons/3.12");
    let Some(()) = machine.install("3.12.14", prefix) else { return };
    std::fs::create_dir(machine.path(".conda")).unwrap();
    std::fs::write(machine.path(".conda/environments.txt"), machine.path(prefix).to_str().unwrap()).unwrap();
    let mark = machine.path(&format!("{prefix}.unfinished"));
    std::fs::write(&mark, "").unwrap();
    machine.command("verify", &["3.12"]).run().exits(3);
    std::fs::remove_file(mark).unwrap();
    machine.command("verify", &["3.12"]).run().exits(0);
}

#[test]
fn a_relative_folder_for_uv_starts_at_the_working_directory() {
    let (machine, Some(real)) = (Machine::new(), python("3.12.14")) else { return };
    let (prefix, store) = (real.ancestors().nth(2).unwrap().display(), "\"$UV_PYTHON_INSTALL_DIR\"");
    let install = format!("case {store} in /*) mkdir {store}; ln -s '{prefix}' {store}/cpython;; esac");
    mock_installer(&machine, "uv", &install);
    let mut command = machine.command("verify", &["3.12.14"]);
    command.arg("--install-missing").env("UV_PYTHON_INSTALL_DIR", "pythons").run().exits(0);
    assert!(machine.path("pythons/cpython").exists());
}
