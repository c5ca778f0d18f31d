//! A baseline entry, a journal entry or a shard stands in only for the same thing.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::Value;
use sha2::{Digest, Sha256};
use tempfile::{TempDir, tempdir};

use super::{failmap_in, giving, with};
use crate::support::{Finish, Run, fixture, passing, python_with_module, save};

const CHECK: &str = "verify c.jsonl --allow-read cause --baseline b.json --format json";

fn read_json(folder: &TempDir, name: &str) -> Value {
    serde_json::from_slice(&fs::read(folder.path().join(name)).unwrap()).unwrap()
}

fn accepted(run: Run) -> Vec<bool> {
    run.results().iter().map(|result| result["accepted"] == true).collect()
}

/// Saves scripts in which `cause` is the content of a file, accepts their findings, and gives a way to
/// run them again with other content.
fn baseline_for<'a>(folder: &'a TempDir, bodies: &[&str]) -> impl Fn(&str) -> Run + use<'a> {
    let cause = folder.path().join("cause");
    let record = |body: &&str| passing(body, &format!("import os, sys\ncause = open({cause:?}).read()\n{body}"));
    save(folder, "c.jsonl", &bodies.iter().map(record).collect::<Vec<_>>());
    fs::write(&cause, "old").unwrap();
    failmap_in(folder, CHECK).arg("--update-baseline").run().exits(0);
    move |content| {
        fs::write(&cause, content).unwrap();
        failmap_in(folder, CHECK).run()
    }
}

#[test]
fn a_crash_is_accepted_only_with_all_of_its_message() {
    let folder = tempdir().unwrap();
    let check = baseline_for(
        &folder,
        &[
            "raise ValueError('invalid:\\n' + cause)",
            "raise ValueError('x' * 5000 + cause)",
            "raise ValueError('one line' + '\\nand more' * (cause != 'old'))",
            "raise ValueError(f'invalid:\\n{object()}')",
            "def f():\n    try: 1 / 0\n    except Exception: return __import__('traceback').format_exc()\n\
             raise ValueError(cause + '\\n' + f())",
            "try: 1 / 0\nexcept Exception: text = __import__('traceback').format_exc()\n\
             raise (ValueError if cause == 'old' else TypeError)('failed:\\n' + text)",
            "try: int(os.urandom(8).hex() + '.')\nexcept Exception: __import__('traceback').print_exc()\nraise OSError",
            "try: {'old': 0}[cause], [][0]\nexcept LookupError as error: raise ValueError('wrapped') from error",
        ],
    );
    let changed = check("new");
    assert_eq!(changed.results()[0]["crash"]["details"], "new");
    assert_eq!(accepted(changed), [false, false, false, true, false, false, true, false]);

    // As failmap 0.1 wrote them, the entries know only the first line.
    let mut baseline = read_json(&folder, "b.json");
    for entry in baseline["accepted"].as_array_mut().unwrap() {
        entry.as_object_mut().unwrap().retain(|field, _| !["crash_details", "file_tag"].contains(&&**field));
    }
    fs::write(folder.path().join("b.json"), baseline.to_string()).unwrap();
    check("old").exits(0);
}

#[test]
fn a_flaky_entry_does_not_accept_a_new_crash() {
    let folder = tempdir().unwrap();
    let flaky = "def solve():\n    if cause == 'new' and os.environ['PYTHONHASHSEED'] == '3': raise KeyError\n    \
                 return os.urandom(8).hex()";
    let check = baseline_for(&folder, &[flaky]);
    let crashing = check("new").exits(1);
    assert_eq!(crashing.results()[0]["crashes"][0], "KeyError");

    failmap_in(&folder, CHECK).arg("--update-baseline").run().exits(0);
    check("old").exits(0);
}

#[test]
fn a_partial_update_keeps_the_entry_of_another_case_with_the_same_id() {
    let folder = tempdir().unwrap();
    let [ours, theirs, sound] =
        [("2", "x"), ("3", "y"), ("True", "z")].map(|(value, kind)| with(giving("A", value), "category", kind));
    save(&folder, "all.jsonl", &[ours.clone(), theirs.clone(), sound.clone()]);
    save(&folder, "ours.jsonl", &[ours]);
    save(&folder, "theirs.jsonl", &[theirs]);
    save(&folder, "sound.jsonl", &[sound]);
    let entries_after = |inputs: &str| {
        failmap_in(&folder, &format!("verify {inputs} --baseline b.json --update-baseline")).run().exits(0);
        read_json(&folder, "b.json")["accepted"].as_array().unwrap().len()
    };
    assert_eq!(
        ["all.jsonl --category x", "all.jsonl --category y", "all.jsonl --category z"].map(entries_after),
        [1, 2, 2]
    );
    assert_eq!(["ours.jsonl", "sound.jsonl"].map(entries_after), [2, 2]);

    save(&folder, "ours.jsonl", &[giving("A", "4")]);
    assert_eq!(entries_after("ours.jsonl"), 2, "an edited case replaces its own entry");
    failmap_in(&folder, "verify ours.jsonl theirs.jsonl --baseline b.json").run().exits(0);
}

#[test]
fn shards_of_differently_grouped_inputs_do_not_merge() {
    let folder = tempdir().unwrap();
    let group_in = |shard: u8| ('a'..='z').map(String::from).find(|name| Sha256::digest(name)[7] % 2 == shard).unwrap();
    for shard in [0, 1] {
        let grouped = |record, shard| with(record, "evaluation_group", &group_in(shard));
        save(&folder, "c.jsonl", &[grouped(giving("A", "True"), shard), grouped(giving("B", "2"), 1 - shard)]);
        failmap_in(&folder, &format!("verify c.jsonl --shard {}/2 --report {shard}.json", shard + 1)).run().exits(0);
    }
    assert!(failmap_in(&folder, "merge 0.json 1.json").run().exits(2).err.contains("not the same input"));

    // Reports from failmap 0.1 have the same digest for both inputs.
    let mut second = read_json(&folder, "1.json");
    second["run"]["input_sha256"] = read_json(&folder, "0.json")["run"]["input_sha256"].clone();
    fs::write(folder.path().join("1.json"), second.to_string()).unwrap();
    assert!(failmap_in(&folder, "merge 0.json 1.json").run().exits(2).err.contains("another shard has too"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_journal_is_not_reused_after_a_package_changed() {
    let folder = tempdir().unwrap();
    let (python, module) = python_with_module(folder.path(), "rates", "RATE = 1");
    save(&folder, "c.jsonl", &[passing("A", "import rates\ndef solve(): return rates.RATE == 1")]);
    // A report that cannot be written keeps the journal.
    symlink("/dev/full", folder.path().join("full.json")).unwrap();
    let outcome = || {
        let words = "verify c.jsonl --resume journal --report full.json --format json --python";
        let result = failmap_in(&folder, words).arg(&python).run().exits(3).results().remove(0);
        (result["resumed"] == true, result["verdict"] == "reproduced")
    };
    assert_eq!([outcome(), outcome()], [(false, true), (true, true)]);

    let modified = module.metadata().unwrap().modified().unwrap();
    fs::write(&module, "RATE = 2").unwrap();
    fs::File::open(&module).unwrap().set_modified(modified).unwrap();
    assert_eq!(outcome(), (false, false));
}

#[test]
fn a_baseline_and_a_report_may_come_from_powershell() {
    let folder = tempdir().unwrap();
    for name in ["baseline-v1.json", "report-v1.json"] {
        let text =
            format!("\u{feff}{}", fs::read_to_string(fixture("stored").join(name)).unwrap().replace('\n', "\r\n"));
        fs::write(folder.path().join(name), text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
            .unwrap();
    }
    failmap_in(&folder, "merge report-v1.json").run().exits(1);
    failmap_in(&folder, "merge report-v1.json --baseline baseline-v1.json").run().exits(0);
}
