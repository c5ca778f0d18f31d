//! Runs the `console` blocks of the manual, and the snapshots in tests/snapshots, and compares what they print.
//!
//! `...` stands for any lines and `[..]` for any text in one. `SNAPSHOTS=overwrite` rewrites the snapshots.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use snapbox::{Assert, Data, IntoData};

use crate::support::{BINARY, Finish, Machine, fixture};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Like a clone on a machine that has exactly these Pythons, with 3.12 as its `python3`.
fn machine() -> Option<Machine> {
    let machine = Machine::new();
    for version in ["3.11.17", "3.12.14", "3.13.16", "3.14.8", "3.15.1"] {
        machine.install(version, &format!(".pyenv/versions/{version}"))?;
    }
    machine.link(&machine.path(".pyenv/versions/3.12.14/bin/python3"), "bin/python3");
    machine.link(Path::new(BINARY), "bin/failmap");
    for tool in ["cat", "head", "ls", "sed"] {
        machine.link(&Path::new("/usr/bin").join(tool), &format!("bin/{tool}"));
    }
    Command::new("cp").arg("-R").arg(fixture("")).arg(machine.path("fixtures")).run().exits(0);
    Some(machine)
}

/// The transcript that the commands of `expected` give now.
fn replay(machine: &Machine, expected: &str) -> String {
    let run = |line: &str| {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &format!("exec 2>&1; {line}")]).env_clear().current_dir(machine.path(""));
        format!("$ {line}\n{}", shell.env("HOME", machine.path("")).env("PATH", machine.path("bin")).run().out)
    };
    let transcript: String = expected.lines().filter_map(|line| line.strip_prefix("$ ")).map(run).collect();
    // Whether progress is shown depends on the machine's speed.
    let transcript: String = transcript.split_inclusive('\n').filter(|line| !line.starts_with("progress: ")).collect();
    transcript.replace(machine.path("").to_str().unwrap(), "~/")
}

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(Path::new(ROOT).join(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == extension)).collect()
}

fn assert() -> Assert {
    Assert::new().normalize_paths(false)
}

#[test]
fn the_manual_shows_what_its_commands_print() {
    let (mut blocks, mut faults) = (0, Vec::new());
    for page in [files("", "md"), files("docs", "md")].concat() {
        let (Some(machine), text) = (machine(), fs::read_to_string(&page).unwrap()) else { return };
        for block in text.split("```console\n").skip(1).map(|rest| rest.split("```\n").next().unwrap()) {
            let compared =
                assert().try_eq(Some(&page.display()), replay(&machine, block).into_data(), block.into_data());
            faults.extend(compared.err().map(|fault| fault.to_string()));
            blocks += 1;
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(blocks > 10, "the manual marks its transcripts in another way now");
}

#[test]
fn the_terminal_output_is_as_in_the_snapshots() {
    let snapshots = files("tests/snapshots", "txt");
    assert!(!snapshots.is_empty());
    for path in snapshots {
        let Some(machine) = machine() else { return };
        let printed = replay(&machine, &fs::read_to_string(&path).unwrap());
        assert().action_env("SNAPSHOTS").eq(printed, Data::read_from(&path, None));
    }
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    for page in [files("", "md"), files("docs", "md")].concat() {
        let text = fs::read_to_string(&page).unwrap();
        let prose: String = text.split("```").step_by(2).collect();
        let targets = prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, heading) = target.split_once('#').unwrap_or((target, ""));
            let linked = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let content = fs::read(&linked).unwrap_or_else(|_| panic!("{}: {target}", page.display()));
            let anchor = |line: &str| {
                let words = line.strip_prefix('#')?.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
                Some(words.replace(|letter: char| !letter.is_alphanumeric() && letter != '-', ""))
            };
            let has_heading = String::from_utf8_lossy(&content).lines().filter_map(anchor).any(|it| it == heading);
            assert!(heading.is_empty() || has_heading, "{}: {target}", page.display());
        }
    }
}
