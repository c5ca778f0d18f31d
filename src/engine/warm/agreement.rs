//! Tests the engines against each other: raw exit code, stdout and stderr, before any rerun.

mod generator;

use std::collections::BTreeMap;
use std::io::{Write, stdout};
use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

use super::clearance::vocabulary::{self, Attribute, MODULES, Meaning};
use super::pythons;
use crate::case::Script;
use crate::engine::{Declined, Engine, Outcome};
use crate::input::{Event, Inputs};
use crate::python::probe;
use crate::settings::Settings;

const COMPARED: &[&str] = &["3.8.20", "3.12.14", "3.15.1"];
const ALL: &[&str] = &["3.8.20", "3.9.23", "3.10.22", "3.11.17", "3.12.14", "3.13.16", "3.14.8", "3.14.3t", "3.15.1"];
/// So long that no load on the machine makes the warm engine decline a script.
const TIMEOUT: Duration = Duration::from_secs(3600);
/// For each interpreter.
const GENERATED: u64 = 75;
/// A script's first runs import its modules themselves; by the last a template has preloaded them.
const RUNS_TO_PRELOAD: usize = 4;
/// A coin lands the same way this often once in a million times.
const RUNS_TO_VARY: usize = 20;

/// `python3`, and those of `versions` that are installed.
fn pythons_with(versions: &[&str]) -> impl Iterator<Item = PathBuf> {
    std::iter::once(PathBuf::from("python3")).chain(versions.iter().filter_map(|version| pythons::python(version)))
}

/// Both engines on one interpreter.
struct BothEngines {
    engine: Engine,
    runtime: Runtime,
}

impl BothEngines {
    fn each(versions: &[&str]) -> impl Iterator<Item = Self> {
        pythons_with(versions).map(|path| Self::on(&path))
    }

    fn on(python: &Path) -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let mut settings = Settings::default();
        settings.limit_flags.timeout = Some(TIMEOUT);
        let engine = runtime.block_on(Engine::start(Arc::new(probe(python).unwrap()), &settings));
        Self { engine: engine.unwrap(), runtime }
    }

    fn label(&self) -> &str {
        &self.engine.python().label
    }

    /// Straight from the pool, so that no fallback can stand in for it.
    fn warm(&self, script: &Script) -> Result<Outcome, Declined> {
        self.runtime.block_on(self.engine.run_warm(self.engine.templates.as_ref().unwrap(), script, 0))
    }

    fn fresh(&self, script: &Script) -> Outcome {
        self.runtime.block_on(self.engine.run_fresh(script, 0)).unwrap()
    }

    /// Panics unless each of `runs` warm runs declines or equals a fresh one. Tells whether any ran.
    fn compare(&self, script: &Script, runs: usize) -> bool {
        let warm_runs: Vec<Outcome> = (0..runs).map_while(|_| self.warm(script).ok()).collect();
        if !warm_runs.is_empty() {
            let fresh = self.fresh(script);
            for warm in &warm_runs {
                self.assert_identical(script, warm, &fresh);
            }
        }
        !warm_runs.is_empty()
    }

    fn assert_identical(&self, script: &Script, warm: &Outcome, fresh: &Outcome) {
        assert!(warm.is_identical(fresh), "{}", self.contrast(script, warm, fresh));
    }

    fn contrast(&self, script: &Script, warm: &Outcome, fresh: &Outcome) -> String {
        let show = |run: &Outcome| format!("{}\n{}{}", run.exit_code, run.stdout.to_display(), run.stderr.to_display());
        format!("on {}:\n{}\nwarm: {}\nfresh: {}", self.label(), script.source(), show(warm), show(fresh))
    }
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures")
}

#[test]
fn the_engines_agree_on_every_fixture() {
    let mut scripts = Vec::new();
    Inputs::new(vec![fixtures()]).read(&mut |event| {
        if let Event::Case(case) = event {
            scripts.extend(case.stages.into_iter().filter_map(|stage| stage.script.ok()));
        }
        ControlFlow::Continue(())
    });
    scripts.sort_by_key(|script| *script.digest());
    scripts.dedup_by_key(|script| *script.digest());
    assert!(scripts.len() > 50, "only {} scripts were found", scripts.len());

    for pair in BothEngines::each(COMPARED) {
        let mut identical = 0;
        for script in &scripts {
            let Ok(warm) = pair.warm(script) else { continue };
            let fresh = pair.fresh(script);
            if warm.is_identical(&fresh) {
                identical += 1;
            } else if (0..RUNS_TO_VARY).all(|_| pair.fresh(script).is_identical(&fresh)) {
                // Some fixtures are random on purpose, but not this one.
                pair.assert_identical(script, &warm, &fresh);
            }
        }
        assert!(2 * identical > scripts.len(), "{identical} of {} ran warm on {}", scripts.len(), pair.label());
    }
}

#[test]
fn the_engines_agree_on_generated_programs() {
    for (pair, first) in BothEngines::each(COMPARED).zip((0..).step_by(GENERATED as usize)) {
        let programs = (first..first + GENERATED).map(|seed| Script::authored(&generator::program(seed)));
        let warm = programs.filter(|script| pair.compare(script, 1)).count() as u64;
        assert!(5 * warm > GENERATED, "{warm} of {GENERATED} ran warm on {}", pair.label());
    }
}

/// The long form of the test above; docs/engines.md gives its command. It writes past the capture
/// of the test runner, so that its totals show when it passes too.
#[test]
#[ignore = "it takes minutes"]
fn hunt() {
    let seeds = std::env::var("FAILMAP_HUNT").expect("FAILMAP_HUNT is a range of seeds, such as 0..100000");
    let (start, end) = seeds.split_once("..").unwrap();
    let seeds = start.parse::<u64>().unwrap()..end.parse().unwrap();
    let mut totals = BTreeMap::<String, u32>::new();
    // Half of the Pythons each, since a run takes one core.
    let hunt_on =
        |places: Range<usize>| places.flat_map(|place| count_results(place, seeds.clone())).collect::<Vec<_>>();
    std::thread::scope(|scope| {
        let halves = [0..ALL.len() / 2, ALL.len() / 2..ALL.len()].map(|half| scope.spawn(|| hunt_on(half)));
        for result in halves.into_iter().flat_map(|half| half.join().unwrap()) {
            *totals.entry(result).or_default() += 1;
        }
    });
    for (result, count) in &totals {
        writeln!(stdout(), "{count:8} {result}").unwrap();
    }
    assert!(!totals.contains_key("DIFFERENT"));
}

/// Runs the share of `seeds` that belongs to the Python at `place` in [`ALL`], and prints each difference.
fn count_results(place: usize, seeds: Range<u64>) -> Vec<String> {
    let pair = BothEngines::on(&pythons::python(ALL[place]).expect("the hunt needs every Python"));
    let result = |seed| {
        let script = Script::authored(&generator::program(seed));
        match pair.warm(&script).map(|warm| (warm, pair.fresh(&script))) {
            Err(declined) => format!("declined: {declined}"),
            Ok((warm, fresh)) if warm.is_identical(&fresh) => format!("warm and identical on {}", pair.label()),
            Ok((warm, fresh)) => {
                writeln!(stdout(), "seed {seed} {}", pair.contrast(&script, &warm, &fresh)).unwrap();
                "DIFFERENT".to_owned()
            }
        }
    };
    seeds.filter(|&seed| seed as usize % ALL.len() == place).map(result).collect()
}

#[test]
fn the_engines_agree_where_a_template_could_show() {
    let text = std::fs::read_to_string(fixtures().join("warm/scripts.txt")).unwrap();
    let long_lines = format!("either: long lines\nx = '{0}'\nxy = '{0}'\nprint(x == xy)", "é".repeat(9000));
    let unexpected_on = |pair: BothEngines| {
        let mut unexpected = Vec::new();
        for entry in text.split("\n=== ").skip(1).chain([long_lines.as_str()]) {
            let (title, source) = entry.split_once('\n').unwrap();
            let ran_warm = pair.compare(&Script::authored(source), RUNS_TO_PRELOAD);
            if title.starts_with(if ran_warm { "fresh:" } else { "warm:" }) {
                unexpected.push(format!("{} `{title}` {:?}", pair.label(), pair.warm(&Script::authored(source)).err()));
            }
        }
        unexpected
    };
    // Side by side, or the other tests would end long before this one and leave cores idle.
    let unexpected = std::thread::scope(|scope| {
        let threads: Vec<_> =
            pythons_with(ALL).map(|path| scope.spawn(move || unexpected_on(BothEngines::on(&path)))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect::<Vec<_>>()
    });
    assert!(unexpected.is_empty(), "{unexpected:#?}");
}

const HARMLESS_BUILTINS: &str = "\
    abs aiter all anext any ascii bin bool bytearray bytes callable chr classmethod complex delattr dict divmod \
    enumerate exit filter float format frozendict frozenset hasattr hash hex int isinstance issubclass iter len list \
    map max memoryview min next object oct ord pow print property quit range repr reversed round sentinel set setattr \
    slice sorted staticmethod str sum super tuple type zip __doc__ __name__";

#[test]
fn the_vocabulary_holds_on_every_python() {
    let cleared = MODULES.iter().filter(|(_, module)| !module.members.is_empty()).map(|(name, module)| {
        let members =
            module.members.iter().filter(|(_, meaning)| !matches!(meaning, Meaning::Module(_) | Meaning::Unknown));
        (name, members.map(|(name, _)| name).collect::<Vec<_>>())
    });
    let cleared: BTreeMap<_, _> = cleared.collect();
    let walk = Script::authored(&format!("CLEARED = {cleared:?}\n{}", include_str!("agreement/routes.py")));
    let holds = |line: &&str| match line.split(' ').collect::<Vec<_>>()[..] {
        ["route", _, ref attributes @ ..] => {
            attributes.iter().any(|name| vocabulary::attribute(name) != Attribute::Plain)
        }
        ["star", module, name] => !MODULES[module].is_complete || MODULES[module].members.contains_key(name),
        ["builtin", name] => {
            let is_guarded = vocabulary::is_revealing_builtin(name) || vocabulary::is_unknown_special(name);
            is_guarded || HARMLESS_BUILTINS.split(' ').any(|harmless| harmless == name)
        }
        _ => false,
    };
    for pair in BothEngines::each(ALL) {
        let outcome = pair.fresh(&walk);
        let lines = outcome.stdout.to_display();
        assert!(
            lines.contains("route a.generator gi_frame") && outcome.exit_code == 0,
            "{}",
            outcome.stderr.to_display()
        );
        assert_eq!(lines.lines().filter(|line| !holds(line)).collect::<Vec<_>>(), [""; 0], "on {}", pair.label());
    }
}
