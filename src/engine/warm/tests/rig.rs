//! A pool on `python3`.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

use crate::case::Script;
use crate::engine::declined::Declined;
use crate::engine::warm::pool::Pool;
use crate::engine::warm::pythons::cannot_be_rewound;
use crate::python::probe;
use crate::sandbox::{Limits, Policy, Sandbox};

const PRELUDE: &str = "\
from ctypes import *
import os, random, time
from pydoc_data.topics import topics
LONG_TEXT = topics['specialnames']
c = m = CDLL(None)
c.sbrk.restype = c.malloc.restype = c.getenv.restype = c.mmap.restype = c.signal.restype = c_long
def fails(act, *arguments):
    try: act(*arguments)
    except OSError: return True
";
/// More than a template makes before it starts a worker.
pub const MAX_FORKS: usize = 20;

pub struct Rig {
    pool: Pool,
    sandbox: Sandbox,
    runtime: Runtime,
}

impl Rig {
    pub fn new(confined: bool) -> Self {
        let python = Arc::new(probe(Path::new("python3")).unwrap());
        let limits = Limits { timeout: Duration::from_secs(600), ..Limits::DEFAULT };
        let sandbox = if confined {
            Sandbox::confined(python, &Policy { limits, ..Policy::default() }).unwrap()
        } else {
            Sandbox::unconfined(python, &Policy { limits, ..Policy::default() })
        };
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        Self { pool: Pool::new(&sandbox, 1), sandbox, runtime }
    }

    /// A confined pool, or `None` with a notice that the test is skipped if `python3` cannot be rewound here.
    pub fn rewinding() -> Option<Self> {
        let rig = Self::new(true);
        match rig.runtime.block_on(rig.pool.try_rewinding(&rig.sandbox)) {
            Err(cause) if cannot_be_rewound(&format!("{cause:#}")) => None,
            tried => tried.map(|()| Some(rig)).unwrap(),
        }
    }

    /// What the script prints, or its traceback.
    pub fn run(&self, body: &str) -> Result<String, Declined> {
        self.run_after(&["ctypes", "random", "pydoc_data.topics"], &format!("{PRELUDE}{body}\n"))
    }

    pub fn run_after(&self, imports: &[&'static str], source: &str) -> Result<String, Declined> {
        let outcome = self.runtime.block_on(self.pool.run(&self.sandbox, &Script::authored(source), 0, imports))?;
        Ok(format!("{}{}", outcome.stdout.to_display(), outcome.stderr.to_display()).trim().to_owned())
    }

    /// Runs something that cannot end, without waiting long for it. No other run has a short limit.
    pub fn give_up_on(&mut self, body: &str) -> Declined {
        let usual = std::mem::replace(self.pool.timeout(), Duration::from_millis(200));
        let declined = self.run(body).expect_err("it ended");
        *self.pool.timeout() = usual;
        declined
    }

    pub fn process(&self) -> String {
        self.run("print(os.getpid())").unwrap()
    }

    /// Runs scripts until two in a row share a process, and gives its id.
    pub fn worker(&self) -> String {
        let mut seen = HashSet::new();
        (0..MAX_FORKS).map(|_| self.process()).find(|id| !seen.insert(id.clone())).expect("no worker was rewound")
    }
}
