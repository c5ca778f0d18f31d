//! Private, writable copies of the project, in which own code runs.
//!
//! Each process has a view to itself. Restoring a used view costs far less than making one, so they are reused.

mod copy;
mod plan;

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::Result;

pub use copy::View;
pub(super) use plan::is_cache;

use super::project::Project;
use plan::Plan;

/// The views of one project that no process is using.
#[derive(Debug)]
pub struct Views {
    project: Arc<Project>,
    hides_snapshots: bool,
    plan: OnceLock<Arc<Plan>>,
    idle: Mutex<Vec<View>>,
}

impl Views {
    pub fn new(project: Arc<Project>, hides_snapshots: bool) -> Self {
        Self { project, hides_snapshots, plan: OnceLock::new(), idle: Mutex::default() }
    }

    /// Returns a view that is as good as new. Blocks.
    pub fn lease(self: Arc<Self>) -> Result<Lease> {
        let used = self.idle().pop();
        let view = match used.and_then(|mut view| view.restore().is_ok().then_some(view)) {
            Some(view) => view,
            None => View::new(Arc::clone(
                self.plan.get_or_init(|| Arc::new(Plan::of(&self.project, self.hides_snapshots))),
            ))?,
        };
        Ok(Lease { view: Some(view), owner: self })
    }

    fn idle(&self) -> MutexGuard<'_, Vec<View>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A view that is in use. Dropping it gives the view back.
#[derive(Debug)]
pub struct Lease {
    view: Option<View>,
    owner: Arc<Views>,
}

impl Deref for Lease {
    type Target = View;

    fn deref(&self) -> &View {
        self.view.as_ref().expect("only `drop` takes the view")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.owner.idle().extend(self.view.take());
    }
}
