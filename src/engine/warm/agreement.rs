//! Tests the engines against each other: raw exit code, stdout and stderr, before any rerun.

mod generator;
#[path = "../../../tests/cli/support/pythons.rs"]
mod pythons;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::runtime::{Builder, Runtime};

use super::plain::leading_imports;
use super::vocabulary::{GUARDED, MODULES};
use crate::case::Script;
use crate::engine::{Engine, Outcome};
use crate::input::{Event, Inputs};
use crate::python::probe;
use crate::settings::Settings;

const COMPARED: &[&str] = &["3.8.20", "3.12.14", "3.15.1"];
const ALL: &[&str] = &["3.8.20", "3.9.23", "3.10.22", "3.11.17", "3.12.14", "3.13.16", "3.14.8", "3.15.1"];
const GENERATED: u64 = 60;
/// A script's first runs import its modules themselves; by the last a template has preloaded them.
const RUNS_TO_PRELOAD: usize = 4;
/// A coin lands the same way this often once in a million times.
const RUNS_TO_VARY: usize = 20;

/// Both engines on one interpreter.
struct Pair {
    engine: Engine,
    runtime: Runtime,
}

impl Pair {
    /// For `python3` and each of `versions`.
    fn each(versions: &[&str]) -> impl Iterator<Item = Self> {
        let further = versions.iter().filter_map(|version| pythons::python(version));
        std::iter::once(PathBuf::from("python3")).chain(further).map(|path| {
            let runtime = Builder::new_current_thread().enable_all().build().unwrap();
            let engine = runtime.block_on(Engine::start(Arc::new(probe(&path).unwrap()), &Settings::default()));
            Self { engine: engine.unwrap(), runtime }
        })
    }

    fn label(&self) -> &str {
        &self.engine.python().label
    }

    fn is_plain(&self, source: &str) -> bool {
        leading_imports(source, &self.engine.python().version).is_some()
    }

    /// Straight from the pool, so that no fallback can stand in for it.
    fn warm(&self, script: &Script) -> Option<Outcome> {
        self.runtime.block_on(self.engine.run_warm(self.engine.templates.as_ref().unwrap(), script, 0)).ok()
    }

    fn fresh(&self, script: &Script) -> Outcome {
        self.runtime.block_on(self.engine.run_fresh(script, 0)).unwrap()
    }

    /// Panics unless each of `runs` warm runs declines or equals a fresh one. Tells whether any ran.
    fn compare(&self, script: &Script, runs: usize) -> bool {
        let warm_runs: Vec<Outcome> = (0..runs).filter_map(|_| self.warm(script)).collect();
        if !warm_runs.is_empty() {
            let fresh = self.fresh(script);
            warm_runs.iter().for_each(|warm| self.assert_identical(script, warm, &fresh));
        }
        !warm_runs.is_empty()
    }

    fn assert_identical(&self, script: &Script, warm: &Outcome, fresh: &Outcome) {
        let show = |run: &Outcome| format!("{}\n{}{}", run.exit_code, run.stdout.to_display(), run.stderr.to_display());
        let (label, source) = (self.label(), script.source());
        assert!(warm.is_identical(fresh), "on {label}:\n{source}\nwarm: {}\nfresh: {}", show(warm), show(fresh));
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

    for pair in Pair::each(COMPARED) {
        let mut identical = 0;
        for script in &scripts {
            let Some(warm) = pair.warm(script) else { continue };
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
fn the_engines_agree_on_generated_scripts() {
    for pair in Pair::each(COMPARED) {
        let scripts = (0..GENERATED).map(|seed| Script::authored(&generator::script(seed)));
        let warm = scripts.filter(|script| pair.compare(script, 1)).count() as u64;
        assert!(2 * warm > GENERATED, "{warm} of {GENERATED} ran warm on {}", pair.label());
    }
}

#[test]
fn the_engines_agree_where_a_template_could_show() {
    let text = std::fs::read_to_string(fixtures().join("warm/scripts.txt")).unwrap();
    let long_lines = format!("either: long lines\nx = '{0}'\nxy = '{0}'\nprint(x == xy)", "é".repeat(9000));
    for pair in Pair::each(ALL) {
        for entry in text.split("\n=== ").skip(1).chain([long_lines.as_str()]) {
            let (title, source) = entry.split_once('\n').unwrap();
            let ran_warm = pair.compare(&Script::authored(source), RUNS_TO_PRELOAD);
            assert!(ran_warm || title.starts_with("either:"), "`{title}` ran fresh on {}", pair.label());
        }
    }
}

#[test]
fn no_plain_script_reaches_another_module_through_an_allowed_one() {
    let modules = [MODULES, GUARDED].concat();
    let walk = Script::authored(&format!("MODULES = {modules:?}\n{}", include_str!("agreement/routes.py")));
    for pair in Pair::each(ALL) {
        let outcome = pair.fresh(&walk);
        let routes = outcome.stdout.to_display();
        assert!(routes.contains("random _os os"), "on {}: {}", pair.label(), outcome.stderr.to_display());
        for route in routes.lines() {
            let [owner, path, target] = route.split(' ').collect::<Vec<_>>()[..] else { panic!("{route}") };
            // An allowed module may be reached, but its own revealing attributes must stay out of reach.
            let usage = if MODULES.contains(&target) { "found.open" } else { "found" };
            let (first, rest) = path.split_at(path.find('.').unwrap_or(path.len()));
            for source in [
                format!("import {owner}\nfound = {owner}.{path}\n{usage}"),
                format!("import {owner}\nowner = {owner}\nfound = owner.{path}\n{usage}"),
                format!("from {owner} import {first} as taken\nfound = taken{rest}\n{usage}"),
            ] {
                assert!(!pair.is_plain(&source), "on {} this reaches {target}:\n{source}", pair.label());
            }
        }
    }
}
