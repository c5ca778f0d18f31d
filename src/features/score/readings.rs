//! The values that a fixture had at its [marks](super::marks) in one run. `readings.py` gives the format.

use std::collections::{BTreeMap, BTreeSet};

use super::marks::{Mark, Marks};

const RESULT: &str = "-1";
const UNKNOWN: &str = "?";

/// A mark's number, and how many calls `solve` had had.
type Moment = (usize, usize);

#[derive(Debug, Default)]
pub struct Readings {
    /// Each with the index of the check that came next.
    values: BTreeMap<Moment, Vec<(usize, String)>>,
    /// What `solve` gave.
    results: Vec<String>,
}

impl Readings {
    pub fn parse(text: &str) -> Self {
        let mut readings = Self::default();
        for line in text.lines() {
            let [mark, check, calls, digest] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else { continue };
            if mark == RESULT {
                readings.results.push(digest.to_owned());
            } else if let (Ok(mark), Ok(calls)) = (mark.parse(), calls.parse()) {
                readings.values.entry((mark, calls)).or_default().push((check.parse().unwrap_or(0), digest.to_owned()));
            }
        }
        readings
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    fn at(&self, moment: Moment) -> &[(usize, String)] {
        self.values.get(&moment).map(Vec::as_slice).unwrap_or_default()
    }

    fn digests(&self, moment: Moment) -> Vec<&str> {
        self.at(moment).iter().map(|(_, digest)| digest.as_str()).collect()
    }
}

/// A sample's run, beside one of the case's own code.
pub struct Comparison<'a> {
    marks: &'a Marks,
    seen: &'a Readings,
    own: &'a Readings,
    /// Whether the case's own code is its `fixed` stage.
    is_own_right: bool,
    /// The expressions that checks have tested by themselves, each with the number of calls until then.
    pinned: BTreeSet<(&'a str, usize)>,
}

impl<'a> Comparison<'a> {
    pub fn new(marks: &'a Marks, seen: &'a Readings, own: &'a Readings, is_own_right: bool) -> Self {
        let pinned = seen.values.keys().filter_map(|&(mark, calls)| match marks.all.get(mark)? {
            Mark::Pinned { text, .. } => Some((text.as_str(), calls)),
            _ => None,
        });
        Self { marks, seen, own, is_own_right, pinned: pinned.collect() }
    }

    /// Whether an expected value is free to change, since other checks hold the sample to what it is computed from.
    fn is_excused(&self, mark: &Mark, calls: usize, control: &Readings) -> bool {
        let Mark::Expectation { unless, inputs, .. } = mark else { return false };
        // Broken code that forgets to change an input does not show what follows from the change.
        let may_change = || !self.is_own_right && inputs.iter().all(|input| self.must_change(input, calls, control));
        unless.iter().any(|texts| texts.iter().all(|text| self.pinned.contains(&(text.as_str(), calls))))
            || !inputs.is_empty() && may_change()
    }

    /// Whether a check tests an input by itself, and sees something else if the sample cannot change it.
    fn must_change(&self, input: &str, calls: usize, control: &Readings) -> bool {
        self.seen.values.keys().any(|&moment| {
            let Some(Mark::Pinned { inputs, is_lasting, .. }) = self.marks.all.get(moment.0) else { return false };
            let differs =
                || self.seen.at(moment).iter().zip(control.at(moment)).any(|(seen, unchanged)| seen.1 != unchanged.1);
            inputs.contains(input) && (*is_lasting || moment.1 == calls) && differs()
        })
    }

    /// The marks that were read for a check.
    fn marks_of(&self, check: usize) -> impl Iterator<Item = (&Mark, usize)> {
        let read = self.seen.values.iter().filter(move |(_, values)| values.iter().any(|(next, _)| *next == check));
        read.filter_map(|(&(mark, calls), _)| Some((self.marks.all.get(mark)?, calls)))
    }

    /// Whether a check only looks at what became of an argument.
    pub fn is_look(&self, check: usize) -> bool {
        self.marks_of(check).any(|(mark, _)| matches!(mark, Mark::Look))
    }

    /// Whether the expected value that a check records is free to change.
    pub fn excuses(&self, check: usize, control: &Readings) -> bool {
        self.marks_of(check).any(|(mark, calls)| {
            matches!(mark, Mark::Expectation { is_recorded: true, .. }) && self.is_excused(mark, calls, control)
        })
    }

    /// The first check before which an expected value was neither the case's own nor that of the `control` run.
    pub fn first_changed(&self, control: &Readings) -> Option<usize> {
        // If the answers were the same, the control run can only have passed over a value because a test before it
        // failed. Otherwise the sample may have steered it away.
        let results = &self.seen.results;
        let is_alike = !results.is_empty() && *results == control.results && results.iter().all(|it| it != UNKNOWN);
        let moments: BTreeSet<_> = [self.seen, self.own, control].iter().flat_map(|it| it.values.keys()).collect();
        let first_at = |&moment: &Moment| {
            let (seen, own) = (self.seen.at(moment), self.own.digests(moment));
            let unchanged = control.at(moment);
            let is_changed =
                |index: usize, digest: &String| unchanged.get(index).map_or(!is_alike, |it| it.1 != *digest);
            let mut changed = seen.iter().enumerate().filter(|(index, (_, digest))| is_changed(*index, digest));
            match self.marks.all.get(moment.0)? {
                mark @ Mark::Expectation { is_recorded: false, .. } if !self.is_excused(mark, moment.1, control) => {
                    let new = changed.find(|(index, (_, digest))| own.get(*index) != Some(&digest.as_str()));
                    // A change may also keep a value from being looked at, as an empty list ends a loop.
                    let skipped = unchanged.get(seen.len()).filter(|_| self.seen.digests(moment) != own);
                    let skipped_own = self.own.at(moment).get(seen.len()).filter(|_| !is_alike);
                    new.map(|(_, reading)| reading).or(skipped).or(skipped_own).map(|(check, _)| *check)
                }
                Mark::Verdict => {
                    changed.find(|(_, (_, it))| it == "True" || it == "False").map(|(_, (check, _))| *check)
                }
                _ => None,
            }
        };
        moments.into_iter().filter_map(first_at).min()
    }
}
