//! A baseline that people review: notes, last days, fields of their own, and pruning.

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use super::{giving, read, read_json};
use crate::support::{Finish, Run, failmap, python, save, verify, verify_on};

fn gate(folder: &TempDir, records: &[Value], flags: &[&str]) -> Run {
    verify(save(folder, "c.jsonl", records)).current_dir(folder).arg("--baseline=b.json").args(flags).run()
}

fn entries(folder: &TempDir, field: &str) -> Vec<Value> {
    let baseline = read_json(folder.path().join("b.json"));
    baseline["accepted"].as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
}

#[test]
fn what_people_wrote_survives_an_update_and_shows_in_every_report() {
    let folder = tempdir().unwrap();
    gate(&folder, &[giving("a", "2")], &["--update-baseline", "--note=see <ticket> 12"]).exits(0);
    let mut baseline = read_json(folder.path().join("b.json"));
    baseline["reviewed"] = json!(true);
    baseline["accepted"][0]["owner"] = json!({"team": "payments"});
    baseline["accepted"][0]["differences"][0]["why"] = json!("rounding");
    std::fs::write(folder.path().join("b.json"), baseline.to_string()).unwrap();

    let reports = ["--report=r.json", "--report=r.xml", "--report=r.md", "--report=r.html"];
    gate(
        &folder,
        &[giving("a", "2"), giving("b", "2")],
        &[&reports[..], &["--update-baseline", "--note=new"]].concat(),
    )
    .exits(0);
    assert_eq!(entries(&folder, "note"), ["see <ticket> 12", "new"]);
    assert_eq!(entries(&folder, "differences")[0][0]["why"], "rounding");
    for name in ["r.json", "r.xml", "r.md", "r.html"] {
        assert!(read(folder.path().join(name)).contains("ticket"), "{name}");
    }
    let shown = failmap("merge").arg(folder.path().join("r.json")).run().exits(0);
    assert!(shown.out.contains("as in the baseline: see <ticket> 12"), "{}", shown.out);

    gate(&folder, &[giving("a", "3")], &["--update-baseline"]).exits(0);
    assert_eq!(entries(&folder, "note"), ["see <ticket> 12", "new"]);
    assert_eq!(entries(&folder, "owner"), [json!({"team": "payments"}), Value::Null]);
    assert_eq!(read_json(folder.path().join("b.json"))["reviewed"], true);

    let pruning =
        gate(&folder, &[giving("a", "3"), giving("c", "True")], &["--id=c", "--update-baseline", "--prune"]).exits(0);
    assert!(pruning.err.contains("dropped the entries of 1 case: b"), "{}", pruning.err);
    let idle = gate(&folder, &[giving("a", "3")], &["--update-baseline", "--note=later"]).exits(0);
    assert!(idle.err.contains("had no effect"), "{}", idle.err);
    assert_eq!(entries(&folder, "id"), ["a"], "only the case that is gone from the input is pruned");
}

#[test]
fn an_expired_entry_accepts_nothing_until_it_is_renewed() {
    let (folder, records) = (tempdir().unwrap(), [giving("a", "2")]);
    gate(&folder, &records, &["--update-baseline", "--expires=2001-02-30"]).exits(2);
    gate(&folder, &records, &["--update-baseline", "--expires=2001-02-03"]).exits(1);
    let expired = gate(&folder, &records, &["--update-baseline"]).exits(1);
    assert_eq!(expired.results()[0]["baseline_note"], "expired after 2001-02-03");
    gate(&folder, &records, &["--update-baseline", "--expires=2999-01-01"]).exits(0);
    assert_eq!(gate(&folder, &records, &[]).exits(0).results()[0]["baseline_note"], "until 2999-01-01");

    let baseline = folder.path().join("b.json");
    std::fs::write(&baseline, read(&baseline).replace("2999-01-01", "01/01/2999")).unwrap();
    assert!(gate(&folder, &records, &[]).exits(2).err.contains("`01/01/2999` is not a date"));
}

#[test]
fn one_drift_run_seeds_the_baseline_for_every_python() {
    let (Some(old), Some(new)) = (python("3.11.17"), python("3.14.8")) else { return };
    let folder = tempdir().unwrap();
    let cases = save(&folder, "c.jsonl", &[giving("a", "2")]);
    let mut seed = failmap("drift");
    seed.arg(&cases).arg("--python").arg(&old).arg("--python").arg(&new).current_dir(&folder);
    seed.args(["--no-explain", "--baseline=b.json", "--update-baseline"]).run().exits(0);
    for python in [old, new] {
        verify_on(&python, &cases).arg("--baseline=b.json").current_dir(&folder).run().exits(0);
    }
}
