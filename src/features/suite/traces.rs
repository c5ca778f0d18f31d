//! The traced runs of a suite on two Pythons. Many tests share each process, since a test runner is slow to start.

use std::collections::HashMap;

use anyhow::Result;

use super::comparison::Comparison;
use super::ending::summary;
use super::request::{Request, Wanted};
use super::test_id::TestId;
use crate::case::Script;
use crate::engine::{Engine, Outcome};
use crate::features::drift::{self, Goal, Key, Locator, Log, Origin};
use crate::guest;

/// How many tests one process is asked to trace. It leaves some to the next if its log grows too large.
const MAX_TESTS: usize = 1000;
/// How many times a traced run may die before the tests that it had left are given up.
const MAX_DEATHS: usize = 4;
const BEHAVES_DIFFERENTLY: &str = "the test behaves differently when traced";

/// For each id, the origin or why it is unknown.
pub type Found = HashMap<usize, Result<Origin, String>>;

pub struct Traces<'a> {
    pub comparison: &'a Comparison,
    /// The places of the good Python and the bad in the comparison.
    pub pythons: [usize; 2],
    /// Whether the tests need those before them to do what they did.
    pub is_whole_suite: bool,
    pub jobs: usize,
}

/// A traced run that gave no log.
struct Death {
    why: String,
    /// The id of the test that was running, if it was a wanted one.
    test: Option<usize>,
}

impl Traces<'_> {
    /// Costs one run on each Python, and a second on the good one if some origin could vary by chance.
    /// `wanted` is in the order of its ids.
    pub async fn origins(&self, wanted: &[Wanted]) -> Result<Found> {
        let mut found = Found::new();
        for chunk in wanted.chunks(MAX_TESTS) {
            let (mut pending, mut deaths) = (chunk.to_vec(), 0);
            while !pending.is_empty() {
                let known = found.len();
                let mut why = "the trace did not get as far as the test".to_owned();
                if let Err(death) = self.add_origins(&pending, &mut found).await? {
                    deaths += 1;
                    let culprit = death.test.filter(|_| deaths < MAX_DEATHS);
                    found.extend(culprit.map(|id| (id, Err(death.why.clone()))));
                    why = death.why;
                }
                if found.len() == known {
                    found.extend(pending.iter().map(|test| (test.id, Err(why.clone()))));
                }
                pending.retain(|test| !found.contains_key(&test.id));
            }
        }
        Ok(found)
    }

    /// Programs that may show `origins`, which lie on the way of `wanted`. Only Python 3.9 and later can write them.
    pub async fn slices(&self, wanted: &[Wanted], origins: &[&Origin]) -> Result<Vec<(Key, String)>> {
        let [good, bad] = self.engines();
        let side = usize::from(bad.python().version > good.python().version);
        let mut outcome = self.run(side, "reproducer.tracer", &drift::slicer(origins), wanted).await?;
        Ok(guest::take_reply(&mut outcome.stdout).unwrap_or_default())
    }

    pub fn engines(&self) -> [&Engine; 2] {
        self.pythons.map(|python| &*self.comparison.engines[python])
    }

    /// Adds to `found` the tests that both Pythons got to.
    async fn add_origins(&self, wanted: &[Wanted], found: &mut Found) -> Result<Result<(), Death>> {
        // Tests that listen on a fixed port would get in each other's way.
        let is_alone = self.jobs == 1 || self.comparison.sessions.iter().any(|session| session.met_busy_port);
        let (good, bad) = if is_alone {
            (self.log(0, wanted).await?, self.log(1, wanted).await?)
        } else {
            tokio::try_join!(self.log(0, wanted), self.log(1, wanted))?
        };
        let (good, bad) = match (good, bad) {
            (Ok(good), Ok(bad)) => (good, bad),
            (Err(death), _) | (_, Err(death)) => return Ok(Err(death)),
        };
        let mut doubtful = Vec::new();
        {
            let locator = Locator::new([&good, &bad, &good], self.engines());
            for test in wanted.iter().filter(|test| good.test(test.id).is_some() && bad.test(test.id).is_some()) {
                if let Err(why) = self.check(0, &good, test).and_then(|()| self.check(1, &bad, test)) {
                    found.insert(test.id, Err(why));
                    continue;
                }
                match self.locate(&locator, test) {
                    Ok(origin) if !origin.is_deterministic => doubtful.push(test),
                    settled => _ = found.insert(test.id, settled),
                }
            }
        }
        if doubtful.is_empty() {
            return Ok(Ok(()));
        }
        let control = match self.log(0, wanted).await? {
            Ok(control) => control,
            Err(death) => return Ok(Err(Death { test: death.test.filter(|id| !found.contains_key(id)), ..death })),
        };
        let locator = Locator::new([&good, &bad, &control], self.engines());
        for test in doubtful.into_iter().filter(|test| control.test(test.id).is_some()) {
            let locate = |()| self.locate(&locator, test);
            found.insert(test.id, self.check(0, &control, test).and_then(locate));
        }
        Ok(Ok(()))
    }

    fn locate(&self, locator: &Locator, test: &Wanted) -> Result<Origin, String> {
        let endings = self.pythons.iter().filter_map(|&python| self.comparison.sessions[python].ending(&test.test.id));
        let printed = endings.map(|ending| ending.message.as_str()).collect::<Vec<_>>().join("\n");
        locator.locate(Goal::Test { id: test.id, needs_earlier: self.is_whole_suite }, &printed).map_err(str::to_owned)
    }

    /// A trace counts only if the test ends in it as it did untraced. pytest words its message differently there.
    fn check(&self, side: usize, log: &Log, test: &Wanted) -> Result<(), String> {
        let untraced = summary(self.comparison.sessions[self.pythons[side]].ending(&test.test.id));
        if log.test(test.id).is_some_and(|traced| traced.outcome == untraced) {
            return Ok(());
        }
        Err(format!("on {}, {BEHAVES_DIFFERENTLY}", self.engines()[side].python().label))
    }

    async fn log(&self, side: usize, wanted: &[Wanted]) -> Result<Result<Log, Death>> {
        let mut outcome = self.run(side, "trace.tracer", "guest.trace.tracer.Tracer()", wanted).await?;
        let begun = guest::replies::<Option<usize>>(outcome.stdout.as_bytes()).flatten().last().flatten();
        let engine = self.engines()[side];
        Ok(Log::take(&mut outcome).ok_or_else(|| {
            let what = match outcome.limit {
                Some(limit) => format!("the traced run exceeded {}", engine.limits().describe(limit)),
                None => "the test could not be traced to its end".to_owned(),
            };
            let test = begun.filter(|id| wanted.iter().any(|test| test.id == *id));
            Death { why: format!("on {}, {what}", engine.python().label), test }
        }))
    }

    /// `tracer` is a Python expression that uses the guest's `module`.
    async fn run(&self, side: usize, module: &str, tracer: &str, wanted: &[Wanted]) -> Result<Outcome> {
        let (engine, session) = (self.engines()[side], &self.comparison.sessions[self.pythons[side]]);
        let mut request = Request { only: None, watch: None, ..self.comparison.request.clone() };
        if self.is_whole_suite {
            let deadly = session.endings.iter().filter(|(id, it)| it.ends_process() && **id != TestId::SESSION);
            request.done = session.locate(deadly.map(|(id, _)| id));
        } else {
            request.only = Some(wanted.iter().map(|test| test.test.clone()).collect());
        }
        let (package, start) = (guest::import(&[module]), drift::start_tracer(tracer, engine));
        let script = Script::authored(&format!("guest = {package}\n{start}{}\n", request.traced(wanted)));
        engine.run_suite(&script, 0, None, &mut |_, _| Ok(())).await
    }
}
