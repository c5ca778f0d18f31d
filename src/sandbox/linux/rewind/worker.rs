//! A worker as its owner sees it. A thread of its own traces it, since a task may change threads.

use std::ops::Range;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;
use tokio::sync::oneshot;

use super::tracer::Tracer;
use crate::sandbox::forked::{ForkedProcess, WorkerRun};

const STACK_BYTES: usize = 256 << 10;
/// A worker that gets no script for this long is at rest.
const REST: Duration = Duration::from_secs(1);

/// It is stopped between scripts. Dropping it ends it, its keeper and its thread.
pub struct Worker {
    requests: Option<mpsc::Sender<oneshot::Sender<WorkerRun>>>,
    thread: Option<JoinHandle<()>>,
    process: ForkedProcess,
}

impl Worker {
    /// Takes over a confined process that a template forked to be a worker.
    ///
    /// The addresses `self_clearing` are not put back. The process must overwrite all of them each time
    /// that it comes out of its fork, before it reads either them or a script.
    pub async fn start(process: ForkedProcess, self_clearing: Range<usize>) -> Result<Self> {
        let ((report, attached), (requests, wanted)) =
            (oneshot::channel(), mpsc::channel::<oneshot::Sender<WorkerRun>>());
        let pid = process.pid;
        let trace = move || {
            let mut tracer = match Tracer::attach(pid, self_clearing) {
                Ok(tracer) => tracer,
                Err(error) => return drop(report.send(Err(error))),
            };
            let _ = report.send(Ok(()));
            let after_rest = |tracer: &mut Tracer| {
                tracer.rest();
                wanted.recv()
            };
            while let Ok(reply) = wanted.recv_timeout(REST).or_else(|_| after_rest(&mut tracer)) {
                let run = tracer.run_script();
                // Answering first lets the owner judge this script and read the next while the memory is put back.
                if reply.send(run).is_err() || run.must_retire || tracer.rewind().is_err() {
                    break;
                }
            }
        };
        let thread = thread::Builder::new().name("tracer".into()).stack_size(STACK_BYTES).spawn(trace)?;
        let worker = Self { requests: Some(requests), thread: Some(thread), process };
        attached.await??;
        Ok(worker)
    }

    /// Runs the script that is now in the folder. Drop the worker if this is cancelled.
    /// `None` if it could not be rewound after its last run, and so has not run this one.
    pub async fn run_script(&self) -> Option<WorkerRun> {
        let (reply, run) = oneshot::channel();
        self.requests.as_ref()?.send(reply).ok()?;
        run.await.ok()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // The thread is waiting either for the process or for the next run.
        self.process.kill();
        self.requests = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
