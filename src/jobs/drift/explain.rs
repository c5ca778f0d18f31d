//! Why a stage differs between two interpreters: its crash, or what their traces show.

use anyhow::Result;

use super::Change;
use super::trace::{self, Log, Origin};
use crate::case::{Recording, Script};
use crate::engine::Engine;
use crate::judge::{Crash, Difference, Expected, Observed, Reason, StageResult};
use crate::text::shorten;

/// In characters, of what is quoted from a script.
const LONGEST_QUOTE: usize = 400;

/// Why no line is named.
type Unknown = String;

/// A stage that was run.
pub struct Subject<'a> {
    pub script: &'a Script,
    pub recording: &'a Recording,
}

impl Subject<'_> {
    /// Fills in where `result`, the stage's drift on `bad`, comes from. Costs up to three runs.
    pub async fn explain(
        &self,
        change: &mut Change,
        good: Option<&Engine>,
        bad: &Engine,
        result: &StageResult,
    ) -> Result<()> {
        match (crash(result), good) {
            (Some(crash @ Crash { line: Some(line), .. }), _) => {
                self.point(change, *line);
                change.bad_value = Some(format!("raises {}", describe(crash)));
            }
            (Some(_), _) => change.unexplained = Some("the crash names no line of the script".to_owned()),
            (None, None) => change.unexplained = Some("no Python reproduces it, to compare with".to_owned()),
            (None, Some(good)) => match self.compare(good, bad, &result.differences).await? {
                Ok(Origin { line, expression, operation, good_value, bad_value }) => {
                    self.point(change, line);
                    (change.expression, change.cause) =
                        (expression.as_deref().map(quote), operation.as_deref().map(quote));
                    (change.good_value, change.bad_value) = (Some(good_value), Some(bad_value));
                }
                Err(why) => change.unexplained = Some(why),
            },
        }
        Ok(())
    }

    fn point(&self, change: &mut Change, line: u32) {
        change.line = Some(line);
        change.source =
            (line as usize).checked_sub(1).and_then(|index| trace::lines(self.script.source()).nth(index)).map(quote);
    }

    async fn compare(&self, good: &Engine, bad: &Engine, drift: &[Difference]) -> Result<Result<Origin, Unknown>> {
        let tracer = trace::tracer_for(self.script);
        let mut logs = Vec::new();
        // The good interpreter runs twice, to show which values differ by chance.
        for (engine, differences) in [(good, &[][..]), (bad, drift), (good, &[])] {
            match self.log(engine, &tracer, differences).await? {
                Ok(log) => logs.push(log),
                Err(why) => return Ok(Err(format!("on {}, {why}", engine.python().label))),
            }
        }
        let bad_is_newer = bad.python().version > good.python().version;
        let label = drift.iter().find_map(|difference| difference.check.as_deref());
        Ok(trace::locate(self.script.source(), [&logs[0], &logs[1], &logs[2]], label, bad_is_newer)
            .map_err(str::to_owned))
    }

    /// A trace counts only if the script, traced, differs from its recording just as it did untraced.
    async fn log(&self, engine: &Engine, tracer: &Script, untraced: &[Difference]) -> Result<Result<Log, Unknown>> {
        let observed = Observed::new(engine, engine.run_fresh(tracer, 0).await?);
        if let Some(limit) = observed.outcome.limit {
            return Ok(Err(format!("the traced run exceeded {}", engine.limits().describe(limit))));
        }
        let Some(log) = Log::find(observed.outcome.stderr.as_bytes()) else {
            return Ok(Err("the script could not be traced to its end".to_owned()));
        };
        let traced = Expected::new(self.recording, false).differences(&observed);
        // Under --strict the untraced run has raw differences too.
        let is_raw = |one: &&Difference| matches!(&*one.field, "stdout" | "stderr") && !traced.contains(one);
        let is_faithful = untraced.iter().filter(|one| !is_raw(one)).eq(&traced);
        Ok(if is_faithful { Ok(log) } else { Err("the script behaves differently when traced".to_owned()) })
    }
}

/// The exception, if it is what makes `result` drift.
pub fn crash(result: &StageResult) -> Option<&Crash> {
    result.crash.as_ref().filter(|_| result.reason == Some(Reason::Crash))
}

pub fn describe(crash: &Crash) -> String {
    quote(format!("{}: {}", crash.exception, crash.message).trim_end_matches(": "))
}

fn quote(text: &str) -> String {
    shorten(text, LONGEST_QUOTE).into_owned()
}
