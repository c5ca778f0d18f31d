//! A worker as its owner sees it. A thread of its own traces it, since a task may change threads.

use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use tokio::sync::oneshot;

use super::tracer::Tracer;
use crate::sandbox::offspring::{Offspring, Turn};

const STACK_BYTES: usize = 256 << 10;

/// It is stopped between scripts. Dropping it ends it, its keeper and its thread.
pub struct Worker {
    turns: Option<mpsc::Sender<oneshot::Sender<Turn>>>,
    thread: Option<JoinHandle<()>>,
    process: Offspring,
}

impl Worker {
    /// Takes over a confined process that a template forked to be a worker.
    pub async fn start(process: Offspring) -> Result<Self> {
        let ((report, attached), (turns, wanted)) = (oneshot::channel(), mpsc::channel::<oneshot::Sender<Turn>>());
        let pid = process.pid;
        let trace = move || {
            let mut tracer = match Tracer::attach(pid) {
                Ok(tracer) => tracer,
                Err(error) => return drop(report.send(Err(error))),
            };
            let _ = report.send(Ok(()));
            for reply in wanted {
                let turn = tracer.take_turn();
                if reply.send(turn).is_err() || !turn.is_rewound {
                    break;
                }
            }
        };
        let thread = thread::Builder::new().name("tracer".into()).stack_size(STACK_BYTES).spawn(trace)?;
        let worker = Self { turns: Some(turns), thread: Some(thread), process };
        attached.await??;
        Ok(worker)
    }

    /// Runs the script that is now in the folder. Drop the worker if this is cancelled.
    pub async fn take_turn(&self) -> Result<Turn> {
        let (reply, turn) = oneshot::channel();
        self.turns.as_ref().and_then(|turns| turns.send(reply).ok()).context("the worker is retired")?;
        Ok(turn.await?)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // The thread is waiting either for the process or for the next turn.
        self.process.kill();
        self.turns = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
