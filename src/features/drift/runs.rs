//! The traced runs of one script on two interpreters.

use anyhow::Result;

use super::reproducer::{self, Proposal};
use super::trace::{self, Goal, Locator, Log, Origin, Programs};
use crate::case::{Recording, Script};
use crate::engine::{Engine, Outcome};
use crate::guest::{self, literal};
use crate::judge::{Expected, Source};
use crate::model::Difference;

/// Why tracing names no line.
#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    /// The traces do not show the origin. The text says why, and goes into the report.
    #[error("{0}")]
    Unexplained(String),
    /// A fault of failmap's.
    #[error(transparent)]
    Failed(#[from] anyhow::Error),
}

/// The user's own code, which is not simply run as a script. The stage's script is then the text of `file`.
pub struct OwnCode<'a> {
    /// Relative to the project.
    pub file: &'a str,
    /// Python statements that run the code under the tracer named `tracer`, and finish that.
    pub start: String,
    /// Whether a crash's line is the innermost one in all of the project, and not only in `file`.
    pub has_innermost_crash: bool,
}

pub struct TracedRuns<'a> {
    pub programs: &'a Programs,
    pub script: &'a Script,
    pub own: Option<&'a OwnCode<'a>>,
    pub recording: &'a Recording,
    pub good: &'a Engine,
    pub bad: &'a Engine,
    /// How the untraced run on `bad` differs from the recording.
    pub drift: &'a [Difference],
}

impl TracedRuns<'_> {
    /// Costs two traced runs, and a third if something on the way could vary by chance.
    pub async fn origin(&self) -> Result<Origin, TraceError> {
        let label = self.drift.iter().find_map(|difference| difference.check.as_deref());
        let printed = self.drift.iter().flat_map(|it| [&it.recorded, &it.observed]).flatten().map(String::as_str);
        let public = printed.chain([self.script.source()]).collect::<Vec<_>>().join("\n");
        let locate = |logs: [&Log; 3]| Locator::new(logs, [self.good, self.bad]).locate(Goal::Script(label), &public);
        let mut logs = Vec::new();
        for (engine, untraced) in [(self.good, &[][..]), (self.bad, self.drift), (self.good, &[])] {
            if let [good, bad] = &logs[..]
                && let Ok(origin) = locate([good, bad, good])
                && origin.is_deterministic
            {
                return Ok(origin);
            }
            logs.push(self.log(engine, untraced).await?);
        }
        locate([&logs[0], &logs[1], &logs[2]]).map_err(|why| TraceError::Unexplained(why.to_owned()))
    }

    /// Programs sliced out of the script that may show `origin`. Only Python 3.9 and later can write them.
    pub async fn proposals(&self, origin: &Origin) -> Result<Vec<Proposal>> {
        let engine = if self.bad_is_newer() { self.bad } else { self.good };
        let entry = self.entry(&reproducer::slicer(&[origin]));
        let mut outcome = engine.run_fresh(&self.programs.slicer(engine, &entry).await?, 0).await?;
        Ok(Proposal::of_slices(&guest::take_reply::<Vec<_>>(&mut outcome.stdout).unwrap_or_default(), origin))
    }

    fn bad_is_newer(&self) -> bool {
        self.bad.python().version > self.good.python().version
    }

    fn entry(&self, tracer: &str) -> String {
        let entry = start_tracer(tracer, self.bad);
        let run = "guest.trace.tracer.replace_own_file(source)\ntracer.run_script(source)";
        let as_script = || format!("source = {}.encode()\n{run}", literal(self.script.source()));
        entry + &self.own.map_or_else(as_script, |own| own.start.clone())
    }

    async fn log(&self, engine: &Engine, untraced: &[Difference]) -> Result<Log, TraceError> {
        // A warm run can write no file and keep no descriptor. Whatever goes wrong with it, a fresh run decides.
        let entry =
            format!("guest.trace.tracer.Tracer(stdout=1).run_script({}.encode())", literal(self.script.source()));
        let warm = self.programs.tracer(engine, &entry).await?;
        if let Some(outcome) = engine.run_instrumented(self.script, &warm, trace::IMPORTS).await
            && let Ok(log) = self.faithful_log(engine, outcome, untraced)
        {
            return Ok(log);
        }
        let tracer = self.programs.tracer(engine, &self.entry("guest.trace.tracer.Tracer()")).await?;
        self.faithful_log(engine, engine.run_fresh(&tracer, 0).await?, untraced)
            .map_err(|why| TraceError::Unexplained(format!("on {}, {why}", engine.python().label)))
    }

    /// A trace counts only if the script, traced, differs from its recording just as it did untraced.
    fn faithful_log(&self, engine: &Engine, mut outcome: Outcome, untraced: &[Difference]) -> Result<Log, String> {
        if let Some(limit) = outcome.limit {
            return Err(format!("the traced run exceeded {}", engine.limits().describe(limit)));
        }
        let log = Log::take(&mut outcome).ok_or("the script could not be traced to its end")?;
        let expected = Expected::new(self.recording, Source::on(engine, self.script.source()), false);
        let traced = expected.differences(&expected.observe(engine, outcome));
        // Under --strict the untraced run has raw differences too, and the tracer's own frames change tracebacks.
        let is_raw = |one: &&Difference| matches!(&*one.field, "stdout" | "warnings") && !traced.contains(one);
        let is_drawn = |one: &&Difference| matches!(&*one.field, "stderr" | "uncaught");
        let untraced = untraced.iter().filter(|one| !is_raw(one) && !is_drawn(one));
        let is_faithful = untraced.eq(traced.iter().filter(|one| !is_drawn(one)));
        if is_faithful { Ok(log) } else { Err("the script behaves differently when traced".to_owned()) }
    }
}

/// Python statements that name the value of `tracer` so, and make it follow the project's modules.
pub fn start_tracer(tracer: &str, engine: &Engine) -> String {
    let original = engine.project().map(|project| project.root.to_string_lossy()).unwrap_or_default();
    let mut entry = format!("tracer = {tracer}\ntracer.watch_surroundings({})\n", literal(&original));
    if let Some(project) = engine.project() {
        // Own code starts in its view of the project.
        let root = if engine.is_own_code() {
            "__import__('os').getcwd()".to_owned()
        } else {
            literal(&project.root.to_string_lossy())
        };
        entry += &format!("root = {root}\ntracer.follow_imports(root, [root])\n");
    }
    entry
}
