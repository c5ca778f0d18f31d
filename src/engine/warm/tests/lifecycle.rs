//! Templates are derived, lost, replaced and retired, and no script suffers for it.

use std::fs;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};

use super::rig::Rig;

const FOLDER: &str = "import os\nprint(os.getcwd())";

/// The living processes of the family that works in `folder`.
fn family(folder: &str) -> Vec<Pid> {
    let entries = fs::read_dir("/proc").unwrap().flatten();
    let members =
        entries.filter(|entry| fs::read_link(entry.path().join("cwd")).is_ok_and(|cwd| cwd == Path::new(folder)));
    members.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)).collect()
}

#[test]
fn a_script_finds_only_its_own_imports_made_and_in_its_order() {
    let rig = Rig::new(true);
    let loaded = "import sys\nprint(*[name for name in sys.modules if name in ('colorsys', 'cmath')])";
    for imports in [&["colorsys", "cmath"][..], &["cmath", "colorsys"], &["colorsys"], &[], &["colorsys", "cmath"]] {
        let found = rig.run_after(imports, loaded).unwrap();
        assert_eq!(found, imports.join(" "));
    }
    // The root, two templates for each order, and no second interpreter.
    assert_eq!(family(&rig.run_after(&[], FOLDER).unwrap()).len(), 5);
}

#[test]
fn an_import_that_fails_or_prints_is_left_to_the_script() {
    let rig = Rig::new(true);
    let folder = rig.run_after(&[], FOLDER).unwrap();
    for _ in 0..2 {
        assert!(rig.run_after(&["missing"], "import missing").unwrap().ends_with("No module named 'missing'"));
        assert!(rig.run_after(&["this"], "import this").unwrap().starts_with("The Zen of Python"));
    }
    assert_eq!(rig.run_after(&[], FOLDER).unwrap(), folder);
}

#[test]
fn a_killed_template_worker_or_keeper_is_replaced() {
    // The last three that were forked are the template in use, its worker and the keeper.
    for victim in 0..3 {
        let Some(rig) = Rig::rewinding() else { return };
        rig.worker();
        let folder = rig.run("print(os.getcwd())").unwrap();
        let victim = family(&folder).into_iter().nth_back(victim).unwrap();
        kill_process(victim, Signal::KILL).unwrap();
        while family(&folder).contains(&victim) {
            std::thread::yield_now();
        }
        let answers: Vec<String> = (0..12).filter_map(|_| rig.run("print(1)").ok()).collect();
        assert!(answers.len() >= 10 && answers.iter().all(|answer| answer == "1"), "{answers:?}");
        rig.worker();
    }
}

#[test]
fn a_hung_template_is_ended_and_replaced() {
    let mut rig = Rig::new(true);
    let folder = rig.run(FOLDER).unwrap();
    for member in family(&folder) {
        kill_process(member, Signal::STOP).unwrap();
    }
    assert_eq!(rig.give_up_on("pass").to_string(), "a template hung");
    assert_eq!(family(&folder), []);
    assert_ne!(rig.run(FOLDER).unwrap(), folder);
}

#[test]
fn a_script_that_never_ends_leaves_no_output_for_the_next() {
    let Some(mut rig) = Rig::rewinding() else { return };
    rig.worker();
    let declined = rig.give_up_on("print('early', flush=True)\ntime.sleep(600)");
    assert_eq!(declined.to_string(), "it takes more than a quarter of the timeout");
    assert_eq!(rig.run("print('next')").unwrap(), "next");
}

#[test]
fn templates_stay_bounded_however_the_imports_vary() {
    const MODULES: [&str; 8] = ["_bisect", "_heapq", "_random", "_struct", "__future__", "cmath", "colorsys", "math"];
    let rig = Rig::new(true);
    let folder = rig.run_after(&[], FOLDER).unwrap();
    for mask in 0..160 {
        let imports: Vec<_> = (0..8).filter(|bit| mask >> bit & 1 == 1).map(|bit| MODULES[bit]).collect();
        assert_eq!(rig.run_after(&imports, FOLDER).unwrap(), folder);
    }
    assert!((10..=100).contains(&family(&folder).len()), "{} processes", family(&folder).len());
    drop(rig);
    assert_eq!(family(&folder), []);
}
