//! Makes the scripts that start the tracer.
//!
//! Compiling the tracer takes longer than tracing most scripts. So each interpreter compiles it
//! once, in the sandbox, and later runs are handed the bytecode.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use tokio::sync::OnceCell;

use crate::case::Script;
use crate::engine::Engine;
use crate::guest::Bytecode;

const TRACER: &str = "trace.tracer";

/// What the tracer imports that an interpreter may not have loaded at its start.
pub const IMPORTS: &[&str] = &["_ast", "_collections", "binascii"];

/// Makes tracing scripts for any interpreter.
#[derive(Default)]
pub struct Programs {
    /// The tracer's bytecode, by the label of the interpreter.
    compiled: Mutex<HashMap<String, Arc<OnceCell<Bytecode>>>>,
}

impl Programs {
    /// A script that runs `statements`, which can use the guest's module `trace.tracer` through the name `guest`.
    pub async fn tracer(&self, engine: &Engine, statements: &str) -> Result<Script> {
        self.script(engine, TRACER, statements).await
    }

    /// Like [`Self::tracer`], with `reproducer.tracer` as well.
    pub async fn slicer(&self, engine: &Engine, statements: &str) -> Result<Script> {
        self.script(engine, "reproducer.tracer", statements).await
    }

    async fn script(&self, engine: &Engine, module: &str, statements: &str) -> Result<Script> {
        let label = engine.python().label.clone();
        let cell = self.compiled.lock().unwrap_or_else(PoisonError::into_inner).entry(label).or_default().clone();
        let bytecode = cell.get_or_try_init(|| compile(engine)).await?;
        Ok(Script::authored(&format!("guest = {}\n{statements}\n", bytecode.import(&[module]))))
    }
}

async fn compile(engine: &Engine) -> Result<Bytecode> {
    let outcome = engine.run_fresh(&Script::authored(&Bytecode::compiler(TRACER)), 0).await?;
    // The user's limits may be too tight for compiling. Every run then gets the source.
    Ok(Bytecode::read(outcome.stdout.as_bytes()).unwrap_or_default())
}
