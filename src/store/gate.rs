//! Gathers the events of `verify`, `drift` or `merge` into a report, and lets the baseline judge each result.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;

use super::baseline::Baseline;
use super::journal::JournalFile;
use super::report::{Report, Status};
use crate::model::{Head, InterpreterInfo, Output, Row, StageResult, Summary};
use crate::runner::Event;

pub struct Gate {
    pub report: Report,
    baseline: Option<Baseline>,
    journal: Option<Arc<JournalFile>>,
    /// The ids of the causes so far.
    causes: HashSet<String>,
}

impl Gate {
    pub fn new(head: Head, mut baseline: Option<Baseline>, journal: Option<Arc<JournalFile>>) -> Self {
        if let Some(baseline) = &mut baseline {
            // Merged reports tell that cases were left out, but not which.
            baseline.may_lack_any_case = head.run.records_selected < head.run.records_read;
        }
        Self { report: Report::new(head), baseline, journal, causes: HashSet::new() }
    }

    /// Returns the results that `event` added, as the baseline judged them.
    pub fn take(&mut self, event: Event<Output>) -> Result<Vec<StageResult>> {
        let head = &mut self.report.head;
        match event {
            Event::Item(Output::Row(row)) => return self.add(*row),
            Event::Item(Output::Case { withheld, has_case_digest }) => {
                head.summary.records += 1;
                head.summary.withheld += withheld;
                head.summary.case_digests_not_checkable += u64::from(has_case_digest);
            }
            Event::Item(Output::Unselected(id)) => {
                self.baseline.iter_mut().for_each(|it| it.note_unselected(id.clone()))
            }
            Event::Problem(problem) => self.report.problems.push(&problem)?,
            Event::PassedOver { .. } => head.summary.files_passed_over += 1,
            Event::File(file) => self.report.inputs.push(&file.into())?,
            Event::Warning(warning) => head.note(&warning),
            Event::Python(python) => head.add_interpreter(InterpreterInfo::of(&python)),
            Event::Progress(_) => {}
            Event::Restart => {
                self.report = Report::new(Head { summary: Summary::default(), ..std::mem::take(head) });
                self.causes.clear();
                self.baseline.iter_mut().for_each(Baseline::forget_run);
                self.journal.iter().try_for_each(|journal| journal.clear())?;
            }
            Event::End(tally) => {
                (head.complete, head.run.input_sha256) = (true, tally.input_sha256());
                (head.run.records_read, head.run.records_selected) = (tally.records_read, tally.records_selected);
            }
        }
        Ok(Vec::new())
    }

    fn add(&mut self, mut row: Row) -> Result<Vec<StageResult>> {
        if let Some(baseline) = &mut self.baseline {
            for result in &mut row.results {
                baseline.judge(result, &self.report.head);
            }
            baseline.note_row(&row, &self.report.head);
        }
        let Row { results, explanation } = row;
        results.iter().try_for_each(|result| self.report.add(result))?;
        if let Some(mut explanation) = explanation {
            explanation.keep_first_evidence(&mut self.causes);
            self.report.drift.push(&explanation)?;
        }
        Ok(results)
    }

    /// Updates the baseline if that was asked for and is safe, and returns warnings.
    /// New findings count as accepted only once they are in the file.
    pub fn settle_baseline(&mut self) -> Result<Vec<String>> {
        let Some(mut baseline) = self.baseline.take() else { return Ok(Vec::new()) };
        self.report.head.baseline = Some(baseline.info());
        let not_updated = |why| vec![format!("the baseline was not updated, because {why}")];
        let mut warnings = std::mem::take(&mut baseline.warnings);
        warnings.extend(match self.report.status() {
            _ if !baseline.is_updating() => Vec::new(),
            Status::Incomplete | Status::Unsaved => not_updated("the run is incomplete"),
            Status::BadInput => not_updated("of the errors in the input"),
            Status::Passed | Status::Findings => {
                let mut warnings = baseline.update()?;
                self.report.head.baseline.iter_mut().for_each(|info| info.updated = true);
                self.report.amend(|result, head| baseline.judge(result, head))?;
                let limits =
                    "a baseline cannot accept what is corrupt or has nothing to be compared with, and only --expires renews an entry";
                warnings.extend((self.report.status() == Status::Findings).then(|| limits.to_owned()));
                warnings
            }
        });
        warnings.iter().for_each(|warning| self.report.head.note(warning));
        Ok(warnings)
    }

    /// Removes the journal if the run is complete and its reports are written.
    pub fn retire_journal(&self) -> Result<()> {
        let Some(journal) = &self.journal else { return Ok(()) };
        match self.report.status() {
            Status::Incomplete | Status::Unsaved => Ok(()),
            // A mistyped path must not cost the work of an earlier run.
            Status::BadInput if self.report.head.summary.records == 0 && journal.has_earlier_work() => Ok(()),
            _ => journal.remove(),
        }
    }
}
