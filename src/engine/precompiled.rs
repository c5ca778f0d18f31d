//! Spares a worker the compiling of a script that it runs again and again, as it does a fixture.

use std::sync::atomic::{AtomicU32, Ordering};

use tokio::sync::OnceCell;

use super::warm::{Clearance, Pool};
use crate::case::Script;
use crate::guest;
use crate::sandbox::Sandbox;

/// Compiling takes a run of its own, which pays for itself after about this many.
const RUNS_BEFORE_COMPILING: u32 = 4;
/// The code must fit in the output of that run.
const MAX_SOURCE_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Precompiled {
    runs: AtomicU32,
    script: OnceCell<Option<Script>>,
}

impl Precompiled {
    /// The script for one more run in `pool`.
    pub async fn script<'a>(&'a self, clearance: &'a Clearance, pool: &Pool, sandbox: &Sandbox) -> &'a Script {
        let source = clearance.script.source();
        // A constant set may have another order once it has been stored and loaded.
        let is_fit = !clearance.may_show_hashes && source.len() <= MAX_SOURCE_BYTES;
        if !is_fit || !self.script.initialized() && self.runs.fetch_add(1, Ordering::Relaxed) < RUNS_BEFORE_COMPILING {
            return &clearance.script;
        }
        let compiled = self.script.get_or_init(|| Box::pin(compile(source, pool, sandbox))).await;
        compiled.as_ref().unwrap_or(&clearance.script)
    }
}

/// The source, for tracebacks, and then a null and the code in hexadecimal. No cleared script holds a null.
async fn compile(source: &str, pool: &Pool, sandbox: &Sandbox) -> Option<Script> {
    let code = format!("compile({}.encode(), '', 'exec', dont_inherit=True)", guest::literal(source));
    let compiler = Script::authored(&format!("import marshal\nprint(marshal.dumps({code}).hex(), end='')\n"));
    let outcome = pool.run(sandbox, &compiler, 0, &[]).await.ok().filter(|outcome| outcome.exit_code == 0)?;
    Some(Script::authored(&format!("{source}\n\0{}", outcome.stdout.to_display())))
}
