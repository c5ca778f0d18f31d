//! Which engines a case runs on.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::Mutex;

use crate::case::Case;
use crate::engine::Engine;
use crate::python::{Finder, Interpreter, Spec};
use crate::settings::Settings;

/// Engines for the interpreters that the user named, and for `--python recorded`.
pub struct Engines {
    settings: Settings,
    fixed: Vec<Arc<Engine>>,
    per_record: Option<Mutex<PerRecord>>,
}

#[derive(Default)]
struct PerRecord {
    finder: Finder,
    /// By label.
    started: HashMap<String, Arc<Engine>>,
}

impl Engines {
    /// Fails if a Python is missing or cannot be confined. Naming one twice runs it once.
    pub async fn start(specs: &[Spec], settings: Settings) -> Result<Self> {
        let mut finder = Finder::default();
        let named = specs.iter().filter(|spec| **spec != Spec::Recorded);
        let mut pythons = named.map(|spec| finder.resolve(spec)).collect::<Result<Vec<_>>>()?;
        pythons.sort_by(|a, b| Interpreter::release_order(a, b).then_with(|| a.label.cmp(&b.label)));
        pythons.dedup_by(|a, b| a.label == b.label);
        let mut engines = Self { settings, fixed: Vec::new(), per_record: None };
        for python in pythons {
            engines.add(python).await?;
        }
        if specs.contains(&Spec::Recorded) {
            let started = engines.fixed.iter().map(|engine| (engine.python().label.clone(), engine.clone())).collect();
            engines.per_record = Some(Mutex::new(PerRecord { finder, started }));
        }
        Ok(engines)
    }

    /// Every Python that is installed and works, and a note for each that does not.
    pub async fn start_all(settings: Settings) -> Result<(Self, Vec<String>)> {
        let (pythons, mut notes) = Finder::default().all();
        let mut engines = Self { settings, fixed: Vec::new(), per_record: None };
        let mut failures = Vec::new();
        for python in pythons {
            failures.extend(engines.add(python).await.err());
        }
        if engines.fixed.is_empty() {
            return Err(failures
                .pop()
                .unwrap_or_else(|| anyhow::anyhow!("no Python 3.8 or later found; pass one to --python")));
        }
        notes.extend(
            failures
                .iter()
                .map(|error| format!("passed over: {}", error.to_string().lines().next().unwrap_or_default())),
        );
        Ok((engines, notes))
    }

    async fn add(&mut self, python: Arc<Interpreter>) -> Result<()> {
        self.fixed.push(Arc::new(Engine::start(python, &self.settings).await?));
        Ok(())
    }

    /// Those that every case runs on, in release order.
    pub fn fixed(&self) -> &[Arc<Engine>] {
        &self.fixed
    }

    pub fn jobs(&self) -> usize {
        self.settings.jobs
    }

    /// In release order, with a note if the recording's own version was wanted and is not among them.
    pub async fn for_case(&self, case: &Case) -> Result<(Vec<Arc<Engine>>, Option<String>)> {
        let mut engines = self.fixed.clone();
        let Some(per_record) = &self.per_record else { return Ok((engines, None)) };
        let PerRecord { finder, started } = &mut *per_record.lock().await;
        // Only the first call searches, and no script runs before it.
        let (python, note) = finder.for_recording(case.recorded_python())?;
        let engine = match started.get(&python.label) {
            Some(engine) => engine.clone(),
            None => {
                let engine = Arc::new(Engine::start(python.clone(), &self.settings).await?);
                started.entry(python.label.clone()).or_insert(engine).clone()
            }
        };
        if !engines.iter().any(|fixed| Arc::ptr_eq(fixed, &engine)) {
            engines.push(engine);
            engines.sort_by(|a, b| Interpreter::release_order(a.python(), b.python()));
        }
        Ok((engines, note))
    }
}
