//! What a command gives the runner: only the work that is particular to it.

use std::ops::ControlFlow;

use anyhow::Result;

use super::engines::Engines;
use super::progress::Progress;
use super::reading::Made;
use crate::case::{Case, Script};

pub trait Job: Send + Sync + 'static {
    /// A piece of work that one worker does.
    type Task: Send + 'static;
    type Output: Send + 'static;

    /// Whether its outputs can be taken back. If not, the run fails when the engines disagree.
    const CAN_BE_REDONE: bool = true;

    /// Finds the cases that only the Pythons can tell of, before any other is read.
    fn make_cases(&self, _engines: &Engines, _progress: &Progress) -> impl Future<Output = Result<Made>> {
        async { Ok(Made::default()) }
    }

    /// Why it cannot take a selected case. That is then a problem of the input.
    fn objection(&self, case: &Case) -> Option<String> {
        case.lacks_source()
    }

    /// Splits a selected case. `record_index` is its place among all the records, from 0.
    fn tasks(&self, case: Case, record_index: u64) -> Vec<Self::Task>;

    /// Sees a case that the selection, or only the shard, leaves out.
    fn unselected(&self, _case: &Case, _in_other_shard: bool) -> Vec<Self::Task> {
        Vec::new()
    }

    /// Sends work that does not come from a case, once all the cases have been seen. It may block.
    fn further_tasks(&self, _send: &mut dyn FnMut(Self::Task) -> ControlFlow<()>) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// What `task` will run, if that is known. Scripts with the same imports go to the same worker.
    fn script(_task: &Self::Task) -> Option<&Script> {
        None
    }

    /// An error is a fault of ours and ends the run. What a script did belongs in the output.
    fn work(&self, task: Self::Task, engines: &Engines) -> impl Future<Output = Result<Self::Output>> + Send;

    /// Roughly how many bytes `output` holds, which bounds the work done ahead of a slow task.
    fn weigh(output: &Self::Output) -> usize;
}
