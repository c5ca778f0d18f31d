//! Makes sure that a sample passes a check by its answer, and not by changing what the check expects.
//!
//! It could do that by emptying an argument, or by redefining a helper, a class or a variable that the checks use too.
//! So if it has had the means, each expected value must be the one that the case's own code leads to, or else the one
//! of a *control run*. There the sample gets copies of everything, and the checks keep the case's own definitions.

use std::collections::BTreeSet;

use anyhow::Result;
use tokio::sync::OnceCell;

use super::expected::{ExpectedChecks, JudgedCheck};
use super::fixture_script::FixtureScript;
use super::marks::Marks;
use super::readings::{Comparison, Readings};
use super::sample_run::SampleRun;
use super::sample_script::{Candidate, SampleScript};
use crate::case::Check;
use crate::engine::{Author, Engine};

/// What all variants of a case need for it.
pub struct Control {
    /// The sample's script for the control run.
    pub sample: SampleScript,
    pub marks: Marks,
    /// Whether the checks use anything of the sample's besides `solve`.
    pub shares_names: bool,
    /// The implementation of the `fixed` stage, or else of the first.
    pub own: Candidate,
    pub has_repair: bool,
    /// Without a `fixed` stage, nothing tells what these are meant to give: the definitions under repair that the
    /// checks use, and the variables that the implementation changes.
    pub unsettled_definitions: BTreeSet<String>,
    pub unsettled_variable: Option<String>,
}

/// One set of a case's fixtures.
pub struct Variant {
    /// The value of `N`, unless it is the recorded one.
    pub number: Option<u32>,
    pub expected: ExpectedChecks,
    pub fixture: FixtureScript,
    /// The same with marks, and with a seed if it draws its inputs. `None` if it needs neither.
    pub watched: Option<FixtureScript>,
    pub control: FixtureScript,
    /// Those of the case's own code, once a sample has needed them.
    pub own_readings: OnceCell<Readings>,
}

/// A sample's run against one variant.
pub struct Trial<'a> {
    pub engine: &'a Engine,
    pub author: Author,
    pub script: &'a SampleScript,
    pub candidate: &'a Candidate,
    pub variant: &'a Variant,
}

impl<'a> Trial<'a> {
    pub async fn run(&self, script: &SampleScript, fixture: &'a FixtureScript) -> Result<SampleRun<'a>> {
        SampleRun::run(self.engine, self.author, script.splice(self.candidate, self.variant.number), fixture).await
    }
}

pub enum Confirmation<'a> {
    /// Each check says whether its expectation is true.
    Settled,
    /// The checks pass with what the sample makes of this name, and the case cannot tell whether that is right.
    Unsettled(&'a str),
    /// Something outside ended this further run.
    Killed(Box<SampleRun<'a>>),
}

impl Control {
    /// Settles which of the `checks` of `run` have true expectations.
    pub async fn confirm<'a>(
        &'a self,
        trial: &Trial<'a>,
        run: &SampleRun<'_>,
        checks: &mut [JudgedCheck<'_>],
    ) -> Result<Confirmation<'a>> {
        if !self.shares_names && !run.has_influenced_fixture() {
            for check in checks {
                check.has_true_expectation = true;
            }
            return Ok(Confirmation::Settled);
        }
        let is_in_doubt = |check: &JudgedCheck| !check.passed() || !self.marks.all.is_empty();
        if !checks.iter().any(|check| check.script_says_passed() && is_in_doubt(check)) {
            return Ok(Confirmation::Settled);
        }
        // On the heap, since few samples need this large future.
        Box::pin(self.run_again(trial, run, checks)).await
    }

    async fn run_again<'a>(
        &'a self,
        trial: &Trial<'a>,
        run: &SampleRun<'_>,
        checks: &mut [JudgedCheck<'_>],
    ) -> Result<Confirmation<'a>> {
        let variant = trial.variant;
        let mut watched = None;
        if let Some(fixture) = &variant.watched {
            let run = trial.run(trial.script, fixture).await?;
            if run.was_killed {
                return Ok(Confirmation::Killed(Box::new(run)));
            }
            watched = Some(run);
        }
        // The checks must pass again, or a sample could bend them in one run and not in the next.
        let seen = watched.as_ref().unwrap_or(run);
        let mut again = variant.expected.compare(seen.checks().unwrap_or_default());
        let (readings, own) = (seen.readings(), variant.own_readings.get_or_try_init(|| self.read_own(trial)).await?);
        let comparison = Comparison::new(&self.marks, &readings, own, self.has_repair);
        for (index, check) in again.iter_mut().enumerate() {
            check.has_true_expectation |= comparison.excuses(index, &Readings::default());
        }
        let has_new_value = again.iter().any(|check| check.script_says_passed() && !check.passed());
        // If the case's own code crashed, only the control run can show what should have been looked at.
        let is_unknown = !self.marks.all.is_empty() && own.is_empty();
        if has_new_value || is_unknown || comparison.first_changed(&Readings::default()).is_some() {
            let control = trial.run(&self.sample, &variant.control).await?;
            if control.was_killed {
                return Ok(Confirmation::Killed(Box::new(control)));
            }
            let readings = control.readings();
            let first_changed = comparison.first_changed(&readings);
            for (index, check) in again.iter_mut().enumerate() {
                let unchanged = control.checks().and_then(|checks| checks.get(index));
                if let Some(unchanged) = unchanged {
                    check.confirm_by(unchanged);
                }
                check.has_true_expectation |= comparison.excuses(index, &readings);
                let needs_change = unchanged.and_then(Check::passed) != Some(true) && !comparison.is_look(index);
                check.has_true_expectation &= !(needs_change && first_changed.is_some_and(|first| first <= index));
            }
        }
        for (check, again) in checks.iter_mut().zip(&again) {
            check.has_true_expectation = again.passed();
        }
        let is_only_unconfirmed =
            checks.iter().chain(&again).all(JudgedCheck::script_says_passed) && !checks.iter().all(JudgedCheck::passed);
        let redefined = self.unsettled_definitions.iter().find(|name| trial.candidate.redefined.contains(*name));
        let unsettled = redefined.or(self.unsettled_variable.as_ref()).filter(|_| is_only_unconfirmed);
        Ok(unsettled.map_or(Confirmation::Settled, |name| Confirmation::Unsettled(name.as_str())))
    }

    async fn read_own(&self, trial: &Trial<'_>) -> Result<Readings> {
        let Some(fixture) = trial.variant.watched.as_ref().filter(|_| !self.marks.all.is_empty()) else {
            return Ok(Readings::default());
        };
        let own = Trial { author: Author::Case, candidate: &self.own, ..*trial };
        Ok(own.run(trial.script, fixture).await?.readings())
    }
}
