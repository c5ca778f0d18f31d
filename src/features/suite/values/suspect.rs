//! A call whose outcome differed in the first runs, and what its reruns have shown.

use super::super::calls::{Call, CallKey, Calls, Reads};
use super::contrast::{Contrast, Rules, Versions, contrast};
use crate::case::Mask;
use crate::features::shape::has_change;

/// How many times a difference must show again on both Pythons, and how often if it could be a run of luck.
const CONFIRMING_ROUNDS: u32 = 4;
const ROUNDS_AGAINST_LUCK: u32 = 10;

/// What decides whether two values are alike, between the reference and one other Python.
pub struct Judging<'a> {
    pub versions: &'a Versions,
    pub tolerance: f64,
    pub mask: &'a Mask,
}

pub struct Suspect {
    pub key: CallKey,
    /// Its place in the first run on the reference.
    pub place: usize,
    /// The most that it, or a differing call inside it, asks about the interpreter.
    pub reads: Reads,
    /// Only a rerun tells them.
    pub arguments: Option<String>,
    /// `None` while the outcomes differ and their texts are not known.
    pub contrast: Option<Contrast>,
    /// Whether any rerun had read a data file or a variable.
    pub has_read_data: bool,
    has_threads: bool,
    outcomes: Seen,
    /// Its arguments, if it was paired by its place.
    inputs: Seen,
}

/// On each side, the digest and the text of each value that it has had.
#[derive(Default)]
struct Seen([Vec<(u64, Option<String>)>; 2]);

impl Seen {
    fn add(&mut self, side: usize, run: &Calls, digest: u64) {
        let text = run.text(digest).map(str::to_owned);
        match self.0[side].iter_mut().find(|(known, _)| *known == digest) {
            Some((_, known)) => *known = known.take().or(text),
            None => self.0[side].push((digest, text)),
        }
    }

    fn varies(&self) -> bool {
        self.0.iter().any(|side| side.len() > 1)
    }

    /// Of the texts that are known. `None` unless each side has `enough`.
    fn contrast(&self, rules: &Rules, mask: &Mask, enough: impl Fn(usize, usize) -> bool) -> Option<Contrast> {
        let texts = self.0.each_ref().map(|side| side.iter().filter_map(|it| Some(mask.line(it.1.as_ref()?))));
        let texts = texts.map(Iterator::collect::<Vec<_>>);
        let is_known =
            texts.iter().zip(&self.0).all(|(texts, all)| !texts.is_empty() && enough(texts.len(), all.len()));
        is_known.then(|| contrast(&texts.each_ref().map(|side| side.iter().map(String::as_str).collect()), rules))
    }
}

impl Suspect {
    pub fn new(key: CallKey, places: [usize; 2], runs: [&Calls; 2]) -> Self {
        let reads = [0, 1].into_iter().filter_map(|side| Some(runs[side].definition(places[side])?.reads)).max();
        let mut this = Self {
            key,
            place: places[0],
            reads: reads.unwrap_or(Reads::Nothing),
            arguments: None,
            contrast: None,
            has_read_data: false,
            has_threads: false,
            outcomes: Seen::default(),
            inputs: Seen::default(),
        };
        for side in [0, 1] {
            this.add(side, runs[side], &runs[side].calls[places[side]]);
        }
        this
    }

    fn add(&mut self, side: usize, run: &Calls, call: &Call) {
        self.outcomes.add(side, run, call.outcome);
        if self.key.arguments.is_none() {
            self.inputs.add(side, run, call.arguments);
        }
        self.arguments = self.arguments.take().or_else(|| run.text(call.arguments).map(str::to_owned));
        self.has_threads |= run.has_threads;
    }

    /// `found` is `None` if the test ended in another way this time, or did not make the call.
    pub fn add_rerun(&mut self, side: usize, found: Option<(&Calls, &Call)>) {
        self.has_read_data |= found.is_some_and(|(run, _)| run.has_read_data);
        match found {
            Some((run, call)) => self.add(side, run, call),
            None => self.contrast = Some(Contrast::Unsteady),
        }
    }

    /// Whether a rerun lacks the call, or has another outcome than the first run on `side`.
    pub fn strays(&self, side: usize, found: Option<(&Calls, &Call)>) -> bool {
        found.is_none_or(|(_, call)| self.outcomes.0[side].first().is_none_or(|(first, _)| *first != call.outcome))
    }

    /// Whether the call does something else without the other tests, beyond what varies by chance with them.
    pub fn needs_others(&self, side: usize, [alone, whole]: [Option<(&Calls, &Call)>; 2], judging: &Judging) -> bool {
        let (Some(alone), Some(whole)) = (alone, whole) else { return whole.is_some() };
        if !self.strays(side, Some(whole)) {
            return self.strays(side, Some(alone));
        }
        let mut seen = Seen([self.outcomes.0[side].clone(), Vec::new()]);
        for (side, (run, call)) in [whole, alone].into_iter().enumerate() {
            seen.add(side, run, call.outcome);
        }
        let contrast = seen.contrast(&self.rules(judging), judging.mask, |known, all| known == all);
        matches!(contrast, Some(Contrast::Differs { .. }))
    }

    fn rules<'a>(&self, &Judging { versions, tolerance, .. }: &Judging<'a>) -> Rules<'a> {
        Rules { versions, tolerance, reads: Reads::Nothing, has_threads: self.has_threads }
    }

    /// Whether a part that differs, or that may, is a change to a module or a class.
    pub fn changes_shared_state(&self) -> bool {
        match &self.contrast {
            Some(Contrast::Differs { shown, .. }) => shown.iter().any(|text| has_change(text)),
            _ => self.contrast.is_none(),
        }
    }

    pub fn judge(&mut self, judging: &Judging) {
        if !self.differs() {
            return;
        }
        let (mut rules, mask) = (self.rules(judging), judging.mask);
        // It takes two texts to show which part varies.
        match self.inputs.contrast(&rules, mask, |known, all| known >= all.min(2)) {
            Some(Contrast::Differs { .. } | Contrast::TooLarge) => {
                self.contrast = Some(Contrast::OtherArguments);
                return;
            }
            Some(Contrast::ReflectsPython) => self.reads = self.reads.max(Reads::Version),
            _ => {}
        }
        rules.reads = self.reads;
        let outcomes = self.outcomes.contrast(&rules, mask, |known, all| known == all);
        self.contrast = outcomes.or(self.outcomes.varies().then_some(Contrast::Unsteady));
    }

    pub fn differs(&self) -> bool {
        matches!(self.contrast, None | Some(Contrast::Differs { .. }))
    }

    /// `has_unsteady_kin` says whether another call of its function was left to chance.
    pub fn rounds_needed(&self, has_unsteady_kin: bool) -> u32 {
        match self.contrast {
            Some(Contrast::Differs { may_be_luck, .. }) if may_be_luck || has_unsteady_kin || self.inputs.varies() => {
                ROUNDS_AGAINST_LUCK
            }
            Some(Contrast::Differs { .. }) => CONFIRMING_ROUNDS,
            None => 1,
            Some(_) => 0,
        }
    }
}
