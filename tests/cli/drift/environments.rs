//! Pythons that share a version: virtual environments, and free-threaded builds.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Finish, Machine, PYTHON, Run};

const BEFORE: &str = "before/bin/python";
const AFTER: &str = "after/bin/python";

/// Environments `before` and `after`, with a case that needs the `rates` of the first, and their Python's version.
fn two_environments() -> (Machine, String) {
    let machine = Machine::new();
    for (name, version, other) in [("before", "1.0", "Same_Name"), ("after", "2.0", "same-name")] {
        let site = machine.venv(name);
        fs::write(site.join("rates.py"), format!("RATE = {version}")).unwrap();
        let info = site.join(format!("rates-{version}.dist-info"));
        fs::create_dir(&info).unwrap();
        fs::write(info.join("METADATA"), format!("Name: rates\r\nVersion: {version}\r\n\r\nVersion: 9")).unwrap();
        fs::write(site.join("same_name.egg-info"), format!("Name: {other}\nVersion: 3\n")).unwrap();
    }
    let version = std::process::Command::new(&*PYTHON).arg("-V").run().out.replace("Python", "").trim().to_owned();
    machine.record(&[(&version, "import rates\ndef solve(): return rates.RATE == 1.0")]);
    (machine, version)
}

fn with_baseline(machine: &Machine, pythons: &[&str], more: &[&str]) -> Run {
    let subcommand = if pythons.len() > 1 { "drift" } else { "verify" };
    machine.command(subcommand, pythons).args(["--baseline", "baseline.json"]).args(more).run()
}

fn entries(machine: &Machine) -> Vec<Value> {
    let baseline: Value = serde_json::from_slice(&fs::read(machine.path("baseline.json")).unwrap()).unwrap();
    baseline["accepted"].as_array().unwrap().clone()
}

#[test]
fn environments_are_named_by_their_folders_and_differ_by_their_packages() {
    let (machine, version) = two_environments();
    let run = machine.command("drift", &[BEFORE, AFTER, "after/bin/python3"]).run().exits(1);
    let (before, after) = (format!("{version} (before)"), format!("{version} (after)"));
    assert_eq!(machine.labels(&run), [&*before, &after]);
    assert_eq!(run.report()["interpreters"][1]["packages"], json!({"rates": "2.0", "same-name": "3"}));
    assert_eq!(run.report()["drift"][0]["differs_on_recorded_version"], false);
    let note = format!("packages that differ from {before} to {after}: rates 1.0 to 2.0");
    assert_eq!(run.results()[1]["notes"], json!([note]));

    let alone = machine.command("verify", &[AFTER]).run().exits(1);
    assert_eq!(machine.labels(&alone), [version]);
    assert!(alone.out.contains("packages of after") && !alone.out.contains("no upgrade"), "{}", alone.out);
}

#[test]
fn a_baseline_keeps_environments_apart_and_an_entry_without_one_holds_for_all() {
    let (machine, _) = two_environments();
    with_baseline(&machine, &[AFTER], &["--update-baseline"]).exits(0);
    let run = with_baseline(&machine, &[BEFORE], &["--update-baseline"]).exits(0);
    assert_eq!(run.report()["baseline"]["stale"], json!([]));
    let [mut entry] = <[Value; 1]>::try_from(entries(&machine)).unwrap();
    assert_eq!(entry["environment"], "after");

    // The same finding, but in the other environment.
    let site = fs::read_dir(machine.path("before/lib")).unwrap().next().unwrap().unwrap().path();
    fs::write(site.join("site-packages/rates.py"), "RATE = 2.0").unwrap();
    let results = with_baseline(&machine, &[BEFORE, AFTER], &[]).exits(1).results();
    assert_eq!([&results[0]["accepted"], &results[1]["accepted"]], [false, true]);

    entry.as_object_mut().unwrap().remove("environment");
    fs::write(machine.path("baseline.json"), json!({"format_version": 1, "accepted": [entry]}).to_string()).unwrap();
    with_baseline(&machine, &[BEFORE, AFTER], &["--update-baseline"]).exits(0);
    assert_eq!(entries(&machine), [entry]);
}

#[test]
fn a_projects_one_environment_goes_unnamed_and_two_of_one_name_are_told_apart_by_their_parents() {
    let machine = Machine::new();
    machine.record(&[("3", "import sys\ndef solve(): return not sys.prefix.endswith('b/.venv')")]);
    let [a, b] = ["a/.venv", "b/.venv"].map(|name| {
        machine.venv(name);
        format!("{name}/bin/python")
    });
    let run = with_baseline(&machine, &[&a, &b], &["--update-baseline"]).exits(0);
    assert!(machine.labels(&run)[0].ends_with(" (a/.venv)"), "{}", run.out);
    assert_eq!(entries(&machine)[0]["environment"], "b/.venv");
    with_baseline(&machine, &[&b], &[]).exits(0);

    fs::remove_file(machine.path("baseline.json")).unwrap();
    with_baseline(&machine, &[&b], &["--update-baseline"]).exits(0);
    assert_eq!(entries(&machine)[0].get("environment"), None);
}

#[test]
fn shards_that_ran_with_different_packages_are_not_merged() {
    let (machine, _) = two_environments();
    for (python, shard, report) in [(BEFORE, "1/2", "1.json"), (AFTER, "2/2", "2.json")] {
        machine.command("verify", &[python]).args(["--shard", shard, "--report", report]).run();
    }
    let run = machine.failmap("merge").args(["1.json", "2.json"]).run().exits(2);
    assert!(run.err.contains("rates 1.0 to 2.0"), "{}", run.err);
}

#[test]
fn a_free_threaded_build_is_a_python_of_its_own() {
    let machine = Machine::new();
    for version in ["3.14.8", "3.14.3t"] {
        let Some(()) = machine.install(version, &format!(".pyenv/versions/{version}")) else { return };
    }
    machine.record(&[("3.14.3t", "def solve(): return False")]);
    let run = with_baseline(&machine, &["recorded"], &["--update-baseline"]).exits(0);
    assert_eq!(
        (machine.labels(&run), &entries(&machine)[0]["python"]),
        (vec!["3.14.3t".into()], &json!("CPython 3.14t"))
    );
    let run = with_baseline(&machine, &["3.14t", "3.14"], &[]).exits(1);
    assert_eq!(machine.labels(&run), ["3.14.8", "3.14.3t"]);
    assert_eq!(Vec::from_iter(run.results().iter().map(|result| result["accepted"] == true)), [false, true]);
    machine.command("verify", &["3.14.3"]).run().exits(3);
}

const SHOP: &str = "import rates\ndef price(): return rates.RATE";

#[test]
fn code_that_is_the_same_in_both_environments_is_not_blamed() {
    let machine = Machine::new();
    for (name, version, separator) in [("before", 1, ", "), ("after", 2, ";")] {
        let site = machine.venv(name);
        let rates = format!("import json\nRATE = {version}\njson.JSONEncoder.item_separator = '{separator}'");
        for (module, version, source) in [("rates", version, &*rates), ("shop", 7, SHOP)] {
            fs::write(site.join(format!("{module}.py")), source).unwrap();
            let info = site.join(format!("{module}-{version}.dist-info"));
            fs::create_dir(&info).unwrap();
            fs::write(info.join("METADATA"), format!("Name: {module}\nVersion: {version}\n")).unwrap();
            fs::write(info.join("RECORD"), format!("{module}.py,,\n")).unwrap();
        }
    }
    let version = std::process::Command::new(&*PYTHON).arg("-V").run().out.replace("Python", "").trim().to_owned();
    let sources = [
        "import json, rates\ndef solve(): return json.dumps([1, 2]) == '[1, 2]'",
        "import shop\ndef solve(): return shop.price() == 1",
        "import rates\ndef solve(): return rates.RATE == 1",
    ];
    machine.record(&sources.map(|source| (&*version, source)));
    let report = machine.command("drift", &[BEFORE, AFTER]).run().exits(1).report();
    let claim = |it: &Value| json!([it["title"], it["proved"], it["package"]["name"]]);
    let claims: Vec<_> = report["causes"].as_array().unwrap().iter().map(claim).collect();
    let expected = json!([
        ["first seen in json.dumps(); the cause may lie earlier", false, null],
        ["shop.price() gives a different result", true, null],
        ["rates.RATE gives a different result", true, "rates"],
    ]);
    assert_eq!(json!(claims), expected);
}
