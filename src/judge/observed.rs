//! One run as the judge sees it: its result line, its crash, and the limit or refusal that ended it.

use super::abort::{self, Abort};
use super::traceback;
use crate::case::ResultLine;
use crate::engine::{Engine, Outcome};
use crate::model::{Crash, Reason};
use crate::sandbox::Refusal;

#[derive(Debug, Clone)]
pub struct Observed {
    pub outcome: Outcome,
    pub result: Option<ResultLine>,
    pub crash: Option<Crash>,
    pub abort: Option<Abort>,
}

impl Observed {
    pub fn new(engine: &Engine, outcome: Outcome) -> Self {
        let mut exceptions = traceback::final_exceptions(&outcome.stderr.to_display(), outcome.exit_code);
        let result = ResultLine::read(outcome.stdout.as_bytes());
        let unread = result.as_ref().err().map(|limit| Abort {
            reason: Reason::OutputLimit,
            message: format!("its result line cannot be compared: {limit}"),
            certain: true,
        });
        let abort = abort::find(engine, &outcome, &exceptions, !matches!(result, Ok(None)))
            .filter(|abort| abort.certain || unread.is_none())
            .or(unread);
        let signal = || (outcome.exit_code < 0 && outcome.limit.is_none()).then(|| killed_by(-outcome.exit_code));
        let crash = exceptions.pop().map(|raised| raised.crash).or_else(signal);
        Self { result: result.unwrap_or_default(), crash, abort, outcome }
    }

    /// The [`Self::incidents`] of a run that differs.
    pub fn incident_notes(&self, engine: &Engine) -> Vec<String> {
        self.incidents(engine).iter().map(|incident| format!("{incident}, which may be why it differs")).collect()
    }

    /// The latest act that the sandbox refused, apart from the routine probes that libraries can do without.
    pub fn last_refusal(&self) -> Option<&Refusal> {
        self.outcome.incidents.refusals.iter().rfind(|refusal| !refusal.is_routine())
    }

    /// Describes each refusal and limit that the script met and survived.
    pub fn incidents(&self, engine: &Engine) -> Vec<String> {
        const MAX_REFUSALS: usize = 4;
        let incidents = &self.outcome.incidents;
        let unusual: Vec<_> = incidents.refusals.iter().filter(|refusal| !refusal.is_routine()).collect();
        let latest = &unusual[unusual.len().saturating_sub(MAX_REFUSALS)..];
        let refusals = latest.iter().map(|refusal| format!("the sandbox refused to {refusal}"));
        let limits = incidents.limits.iter().map(|&limit| format!("it reached {}", engine.limits().describe(limit)));
        refusals.chain(limits).collect()
    }
}

fn killed_by(signal: i64) -> Crash {
    let known = [
        (libc::SIGABRT, "SIGABRT"),
        (libc::SIGALRM, "SIGALRM"),
        (libc::SIGBUS, "SIGBUS"),
        (libc::SIGFPE, "SIGFPE"),
        (libc::SIGILL, "SIGILL"),
        (libc::SIGKILL, "SIGKILL"),
        (libc::SIGSEGV, "SIGSEGV"),
        (libc::SIGTERM, "SIGTERM"),
    ];
    let name = known.iter().find(|(number, _)| i64::from(*number) == signal);
    let exception = name.map_or_else(|| format!("signal {signal}"), |(_, name)| (*name).to_owned());
    Crash { exception, message: "the interpreter was killed".to_owned(), ..Crash::default() }
}
