//! The tracer's Python source, and the script that starts it.
//!
//! Compiling the tracer takes longer than tracing most scripts. So each interpreter compiles it
//! once, in the sandbox, and later runs are handed the bytecode.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use tokio::sync::OnceCell;

use crate::case::Script;
use crate::engine::Engine;

macro_rules! parts {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!($name, ".py")))),*] };
}

/// Modules by name, each after those that it imports.
const TRACER: &[(&str, &str)] =
    parts!("describe", "sites", "rewrite", "naming", "subjects", "events", "record", "tracer");
const CUTTER: &[(&str, &str)] = parts!("fragments", "layout", "cutting", "witness");

/// What the tracer imports that an interpreter may not have loaded at its start.
pub const IMPORTS: &[&str] = &["_ast", "_collections", "binascii"];

/// Makes starters for any interpreter.
#[derive(Default)]
pub struct Programs {
    /// By label: a Python expression for the tracer's code.
    compiled: Mutex<HashMap<String, Arc<OnceCell<String>>>>,
}

impl Programs {
    /// A script that runs the statements `entry` with the names of tracer.py at hand.
    pub async fn tracer(&self, engine: &Engine, entry: &str) -> Result<Script> {
        let label = engine.python().label.clone();
        let cell = self.compiled.lock().unwrap_or_else(PoisonError::into_inner).entry(label).or_default().clone();
        let code = cell.get_or_try_init(|| compile(engine)).await?;
        Ok(Script::authored(&format!("exec({code})\n{entry}\n")))
    }

    /// Like [`Self::tracer`], with the names of witness.py as well.
    pub async fn cutter(&self, engine: &Engine, entry: &str) -> Result<Script> {
        self.tracer(engine, &format!("exec({})\n{entry}", compiling(CUTTER))).await
    }
}

async fn compile(engine: &Engine) -> Result<String> {
    let source = compiling(TRACER);
    let compiler = Script::authored(&format!("import marshal\nprint(marshal.dumps({source}).hex(), end='')\n"));
    let outcome = engine.run_fresh(&compiler, 0).await?;
    Ok(match outcome.stdout.as_str().filter(|_| outcome.exit_code == 0 && outcome.limit.is_none()) {
        Some(bytecode) if hex::decode(bytecode).is_ok() => {
            format!("__import__('marshal').loads(bytes.fromhex('{bytecode}'))")
        }
        // The user's limits may be too tight for it, or the interpreter may print at start-up.
        _ => source,
    })
}

/// A Python expression that compiles the parts as one module, where their imports of each other have no place.
fn compiling(parts: &[(&str, &str)]) -> String {
    let is_part = |name: &str| name == "__future__" || TRACER.iter().chain(CUTTER).any(|(part, _)| *part == name);
    let is_kept =
        |line: &&str| !line.strip_prefix("from ").and_then(|rest| rest.split(' ').next()).is_some_and(is_part);
    let source: String = parts.iter().flat_map(|(_, text)| text.split_inclusive('\n')).filter(is_kept).collect();
    let source = bytes_literal(&format!("from __future__ import annotations\n{source}"));
    format!("compile({source}, '<failmap>', 'exec', optimize=2)")
}

/// A Python expression for the bytes of `text`.
pub fn bytes_literal(text: &str) -> String {
    format!("bytes.fromhex('{}')", hex::encode(text))
}
