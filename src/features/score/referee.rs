//! Judges a sample's values by the case's own rule, such as a tolerance, in a process that runs none of the sample's code.
//!
//! The case's script runs with its own implementation, and the values that the sample printed take
//! the place of that implementation's. They are plain data by then, so an object that is equal to
//! everything cannot pass.

use std::collections::BTreeSet;

use anyhow::Result;

use super::candidate;
use super::expected::{JudgedCheck, equals_in_python};
use super::probes::{self, Probes, Purpose};
use super::sample_run::SampleRun;
use super::sites;
use super::structure::Structure;
use super::template::{Candidate, Scope, SplicedScript};
use crate::case::{Check, Value};
use crate::engine::{Author, Engine};
use crate::guest;

/// The mark with which `referee.py` says that it replaced the values of a check.
const GIVEN: &str = "given";

pub struct Referee {
    template: SplicedScript,
    original: Candidate,
}

/// Where the sample's values go in.
#[derive(Clone, Copy, PartialEq)]
enum InjectionPoint {
    /// As the arguments of `check`, which works whatever the fixture did with the result of `solve`.
    Check,
    /// As the result of `solve`, for a rule that is applied outside `check`.
    Solve,
}

impl Referee {
    /// `None` if every check is a plain `==`, which needs no second run.
    pub fn new(script: &Structure, stages: &[&Structure], scope: Scope) -> Option<Self> {
        let fixture = script.fixture(&script.implementation(stages));
        if sites::find(&fixture).iter().all(sites::CheckSite::is_equality) {
            return None;
        }
        let template = SplicedScript::new(script, stages, &Probes::new(script, stages, Purpose::Referee), scope);
        let mut original = candidate::original(&template);
        original.imports.push_str("from json import loads as _failmap_loads\n");
        original.code.push_str(guest::source("score.referee"));
        Some(Self { template, original })
    }

    /// Rules on the checks that the sample's script claims to pass. False if a limit ended the referee's own run.
    pub async fn rule(&self, engine: &Engine, checks: &mut [JudgedCheck<'_>], variant: Option<u32>) -> Result<bool> {
        let mut open: BTreeSet<usize> =
            (0..checks.len()).filter(|&at| checks[at].script_says_passed && checks[at].actual.is_some()).collect();
        for entry in [InjectionPoint::Check, InjectionPoint::Solve] {
            // Without the expected value's types to go by, a result could only confirm what equality has shown.
            open.retain(|&at| entry == InjectionPoint::Check || !checks[at].is_equal && !checks[at].is_computed);
            if open.is_empty() {
                break;
            }
            let given =
                Value::Object(open.iter().map(|&at| (at.to_string().into(), replacement(&checks[at]))).collect());
            let sample_run =
                SampleRun::run(engine, Author::Case, self.template.splice(&self.with(&given, entry), variant)).await?;
            if sample_run.observed.abort.is_some() {
                return Ok(false);
            }
            let marks = probes::marks(sample_run.observed.outcome.stdout.as_bytes(), GIVEN);
            let replaced: BTreeSet<usize> =
                marks.filter_map(|index| str::from_utf8(index).ok()?.parse().ok()).collect();
            let rulings = sample_run.checks().unwrap_or_default().iter().enumerate();
            for (at, ruling) in rulings.filter(|(at, _)| entry == InjectionPoint::Solve || replaced.contains(at)) {
                if open.contains(&at) && is_about(ruling, &checks[at]) {
                    checks[at].meets_rule = ruling.passed() == Some(true);
                    open.remove(&at);
                }
            }
        }
        Ok(true)
    }

    fn with(&self, given: &Value, entry: InjectionPoint) -> Candidate {
        // A JSON string is a Python string too.
        let given = format!("_failmap_loads({})", serde_json::Value::from(given.to_string()));
        let arguments = if entry == InjectionPoint::Check { [&given, "{}"] } else { ["{}", &given] };
        let code = format!("{}_failmap_referee = _FailmapReferee({})\n", self.original.code, arguments.join(", "));
        Candidate { code, ..self.original.clone() }
    }
}

/// An actual value that equals the expected one is left out, so that the expected object itself stands for it.
fn replacement(check: &JudgedCheck) -> Value {
    let actual = check.actual.filter(|_| !check.is_equal).map(|value| ("actual", value.clone()));
    let expected = check.expected.filter(|_| check.is_computed).map(|value| ("expected", value.clone()));
    Value::object(actual.into_iter().chain(expected))
}

/// A ruling counts only if the referee printed the very values that are in question.
fn is_about(ruling: &Check, check: &JudgedCheck) -> bool {
    let is_same = |ours: Option<&Value>, theirs: Option<&Value>| match (ours, theirs) {
        (Some(ours), Some(theirs)) => equals_in_python(ours, theirs),
        _ => ours.is_none() && theirs.is_none(),
    };
    let is_copy = check.expected.zip(ruling.expected()).is_some_and(|(recorded, exact)| recorded.is_copy_of(exact));
    is_same(check.actual, ruling.actual()) && (is_copy || is_same(check.expected, ruling.expected()))
}
