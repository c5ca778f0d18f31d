//! Reads an outcome that failmap 0.2 or earlier stored. It accepts what it accepted then, and no more.
//!
//! Those releases did not compare earlier result lines, most of stderr, or the text of a flaky stage.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::model::{Crash, Difference, Reason, StageResult, Unit, Verdict};
use crate::text::abridge;

use super::{KnownDifference, Outcome, VALUE_WIDTH, are_equal, split_details};

impl Outcome {
    /// The outcome of a result in a report that one of those releases wrote.
    pub fn of_inexact(result: &StageResult) -> Self {
        let crash = result.crash.as_ref().map(without_hex_numbers);
        Self { inexact: true, ..Self::of(&StageResult { crash, unit: Unit::Stage, ..result.clone() }) }
    }

    /// Whether `found` shows nothing that this outcome does not, where those releases stored both.
    pub fn covers_inexact(&self, mut found: Self) -> bool {
        // failmap 0.1 stored no details.
        if self.crash_details.is_none() || found.crash_details.is_none() {
            found.crash_details.clone_from(&self.crash_details);
        }
        self.covers(&found)
    }

    pub(super) fn accepts_loosely(&self, result: &StageResult) -> bool {
        if !result.unit.is_stage() {
            return self.accepts_test(result);
        }
        let found = Self::of(&self.as_it_was_judged(result));
        let details = self.crash_details.as_ref().zip(found.crash_details.as_ref());
        let compared = |outcome: &Self| -> Vec<KnownDifference> {
            // Those releases stored stderr as Python drew it, and a list of the types that may have ended the script.
            let is_redrawn = |one: &KnownDifference| {
                let has = |words: &str| self.differences.iter().any(|it| it.is(&one.field) && it.mentions(words));
                one.is("stderr") && (has("Traceback") || has("Warning: ")) || one.is("exception") && has(" or ")
            };
            outcome.differences.iter().filter(|one| !is_redrawn(one)).cloned().collect()
        };
        (self.verdict, self.reason, &self.crash, &self.varying)
            == (found.verdict, found.reason, &found.crash, &found.varying)
            && are_equal(&compared(self), &compared(&found))
            && details.is_none_or(|(known, now)| known == now)
            && self.knows_crashes_of(&found)
    }

    fn accepts_test(&self, result: &StageResult) -> bool {
        let is_same = |known: &Option<String>, found: &Option<String>| match (known, found) {
            (Some(known), Some(found)) => is_same_test_outcome(known, found),
            _ => known == found,
        };
        self.verdict == result.verdict
            && match (self.verdict, &self.differences[..], &result.differences[..]) {
                (Verdict::Drifted, [known], [found]) => {
                    is_same(&known.recorded, &found.recorded) && is_same(&known.observed, &found.observed)
                }
                (Verdict::Aborted, ..) => self.reason == result.reason,
                (verdict, ..) => verdict == Verdict::Flaky,
            }
    }

    /// `result` without what those releases could not see.
    fn as_it_was_judged(&self, result: &StageResult) -> StageResult {
        let of_script = |one: &Difference, field: &str| one.check.is_none() && one.field == field;
        let was_strict = self.differences.iter().any(|one| one.is("stderr"));
        let lost_result = result.differences.iter().any(|one| of_script(one, "passed") && one.observed.is_none());
        let is_seen = |check: &Option<String>, field: &str| match field {
            _ if check.is_some() => true,
            "uncaught" | "earlier_results" | "warnings" => false,
            "stderr" => was_strict,
            "stdout" => !lost_result,
            _ => true,
        };
        let mut old = StageResult { patterns: Vec::new(), ..result.clone() };
        let is_steady = |one: &Difference| !result.patterns.iter().any(|pattern| pattern.describes(one));
        old.differences.retain(|one| is_seen(&one.check, &one.field) && is_steady(one));
        let varies = !result.varying.is_empty() || result.patterns.iter().any(|it| is_seen(&it.check, &it.field));
        let ran_to_its_end = !result.differences.is_empty() || !result.patterns.is_empty();
        let both_are = |verdict| result.verdict == verdict && self.verdict == verdict;
        old.verdict = if both_are(Verdict::Aborted) || result.verdict == Verdict::Aborted && !ran_to_its_end {
            Verdict::Aborted
        } else if varies || both_are(Verdict::Flaky) {
            // Both can be flaky although nothing that those releases compared varies, such as a crash's message.
            Verdict::Flaky
        } else {
            Verdict::Drifted
        };
        let has = |field: &str| old.differences.iter().any(|one| of_script(one, field));
        let crash = result.crash.as_ref().filter(|crash| crash.within.is_none());
        if old.verdict == Verdict::Drifted {
            old.reason = Some(Reason::of_drift(&old.differences, crash.is_some()));
        }
        let saw_crash = old.verdict == Verdict::Drifted
            && (has("exception")
                || has("exit_code")
                || result.reason == Some(Reason::Crash) && !result.differences.iter().any(|one| one.check.is_none()));
        old.crash = crash.filter(|_| saw_crash).map(without_hex_numbers);
        if old.verdict == Verdict::Drifted {
            old.crashes.clear();
        } else if old.verdict == Verdict::Aborted {
            (old.differences, old.varying, old.crashes) = Default::default();
        }
        old
    }
}

/// They left out a message that varied, tidied more of the others, gave statements by their lines, and took the words
/// for a failed doctest from its runner.
fn is_same_test_outcome(known: &str, found: &str) -> bool {
    static TIDIED: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
        let timing = r"\b\d+\.\d+(?:e-\d+)? ?(?:[mnuµ]?s|secs?|seconds)\b";
        [(r#"<temp>[^\s'"\\]*"#, "<temp>"), (timing, "<time>"), (r#" \(at (line |`).*\)"$"#, "\"")]
            .map(|(pattern, replacement)| (Regex::new(pattern).expect("it is a valid pattern"), replacement))
    });
    let tidy =
        |text: &str| TIDIED.iter().fold(text.to_owned(), |text, (from, to)| from.replace_all(&text, *to).into_owned());
    let (known, found) = (tidy(known), tidy(found));
    let by_runner =
        ["DocTestFailure", "UnexpectedException", "MultipleDoctestFailures", "AssertionError: Failed doctest"];
    match split_details(&known) {
        _ if by_runner.iter().any(|words| known.starts_with(&format!("\"failed: {words}"))) => {
            found.starts_with("\"failed: ")
        }
        (summary, "") => summary == split_details(&found).0,
        _ => known == found || known == abridge(&found, VALUE_WIDTH),
    }
}

impl KnownDifference {
    fn mentions(&self, words: &str) -> bool {
        self.recorded.iter().chain(&self.observed).any(|value| value.contains(words))
    }
}

/// Those releases took every ` at 0x…` for an address.
fn without_hex_numbers(crash: &Crash) -> Crash {
    Crash {
        message: without_numbers_after_at(&crash.message),
        details: crash.details.as_deref().map(without_numbers_after_at),
        ..crash.clone()
    }
}

fn without_numbers_after_at(message: &str) -> String {
    let mut parts = message.split(" at 0x");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, part| text + " at 0x" + part.trim_start_matches(|c: char| c.is_ascii_hexdigit()))
}
