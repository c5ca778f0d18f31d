//! Finds where two logs diverge, by walking back from the changed check through values that differ.
//!
//! A value that is equal in both ends a path, so a difference that was rounded away or never used
//! is not reached. One that also differs between two runs on one interpreter varies by chance, as a
//! time or a temporary name does. The earliest of the rest is the origin.

use std::cell::Cell;
use std::collections::{HashSet, VecDeque};

use super::diff::{State, TraceDiff};
use super::log::{Key, Log, LoggedValue, SiteRole, Step, TraceEvent};
use super::subject::Form;
use crate::features::shape::HIDDEN;

/// How far back to look for the place that a value was merely copied from.
const MAX_COPY_DISTANCE: usize = 300;
/// How many changed checks and outputs to start from before giving up.
const MAX_STARTS: usize = 16;
/// How many links between events one search may follow.
const MAX_STEPS: usize = 3_000_000;
/// These know where Python is installed.
const INSTALLATION_MODULES: &[&str] = &["os", "shutil", "site", "sys", "sysconfig"];

/// Why no origin is named.
#[derive(Debug, PartialEq, Eq)]
pub enum NoOrigin {
    NoDifference,
    TooLong,
}

/// What a search explains.
#[derive(Clone, Copy)]
pub enum Goal<'a> {
    /// With the label of its first check that changed.
    Script(Option<&'a str>),
    /// By its id in the logs, and with whether it changes only after the tests before it.
    Test { id: usize, needs_earlier: bool },
}

/// The way from an origin to the result that it changed.
pub struct Path {
    pub origin: Key,
    /// The events on it whose values differ, earliest first.
    pub differing: Vec<Key>,
    /// Whether the origin had equal inputs in both runs.
    pub is_proved: bool,
}

/// The event at which the runs diverge.
pub fn find_origin(diff: &TraceDiff, goal: Goal) -> Result<Path, NoOrigin> {
    let search = |scope| Search { diff, logs: diff.logs, steps: Cell::new(0), scope }.run(goal);
    match (goal, search(Scope::Usual)) {
        // The imports were too long to trace, but the test shows where it first read what they made.
        (Goal::Test { .. }, Err(NoOrigin::TooLong)) => search(Scope::Step),
        (Goal::Test { needs_earlier: true, .. }, Ok(path)) if !path.is_proved => {
            Ok(search(Scope::SharedObjects).ok().filter(|path| path.is_proved).unwrap_or(path))
        }
        (_, found) => found,
    }
}

/// How far a search may leave the step that it starts in.
#[derive(Clone, Copy)]
enum Scope {
    Step,
    /// To the imports, and to another test along values that differ.
    Usual,
    /// Also to what another test did to an object that cannot be compared.
    SharedObjects,
}

struct Search<'a> {
    diff: &'a TraceDiff<'a>,
    logs: [&'a Log; 2],
    steps: Cell<usize>,
    scope: Scope,
}

impl<'a> Search<'a> {
    fn run(&self, goal: Goal) -> Result<Path, NoOrigin> {
        let starts = match goal {
            Goal::Script(label) => self.starts_of_script(label),
            Goal::Test { id, .. } => self.starts_of_test(id),
        };
        let path = starts.into_iter().find_map(|start| self.path_from(start));
        let has_gap = self.logs.iter().any(|log| log.steps[own_step(log, goal)].first_gap.is_some());
        match path {
            _ if self.steps.get() > MAX_STEPS => Err(NoOrigin::TooLong),
            Some(path) if self.is_certain_despite_gaps(path.origin) => Ok(path),
            None if !has_gap => Err(NoOrigin::NoDifference),
            _ => Err(NoOrigin::TooLong),
        }
    }

    fn starts_of_test(&self, id: usize) -> Vec<Key> {
        let (mut crashes, mut results) = (Vec::new(), Vec::new());
        for (log, test) in self.logs.iter().filter_map(|log| Some((log, log.test(id)?))) {
            crashes.extend(test.crashes.iter().map(|&at| log.events[at].key));
            results.extend(test.results.iter().map(|&at| log.events[at].key));
        }
        for log in self.logs {
            let own = &log.events[log.span(log.test(id).map_or(0, |test| test.step))];
            results.extend(own.iter().filter(|event| event.role == SiteRole::Output).map(|event| event.key));
        }
        let differs = |key| self.diff.state(key) == State::Differs;
        let changed = results.iter().filter(|&&key| differs(key) || self.inputs(key).into_iter().any(differs));
        let crashes = crashes.iter().filter(|&&key| self.diff.state(key) != State::Same).take(MAX_STARTS);
        crashes.chain(changed.take(MAX_STARTS)).chain(results.iter().take(MAX_STARTS)).copied().collect()
    }

    fn starts_of_script(&self, label: Option<&str>) -> Vec<Key> {
        let with_role = |role| self.logs.iter().flat_map(|log| &log.events).filter(move |event| event.role == role);
        let mut checks: Vec<_> = with_role(SiteRole::Observation)
            .filter(|event| matches!(self.diff.state(event.key), State::Differs | State::OneSided))
            .collect();
        // An earlier check may differ in a way that does not count, such as the order of its keys.
        if let Some(quoted) = label.map(|label| format!("'{label}'")) {
            let has_label = |key| self.logs.iter().filter_map(|log| log.value(key)).any(|it| it.text.contains(&quoted));
            checks.sort_by_cached_key(|event| !has_label(event.key));
        }
        let differs = |key| self.diff.state(key) == State::Differs;
        let crashes = with_role(SiteRole::Crash).filter(|event| self.diff.state(event.key) != State::Same);
        let changed_lines = with_role(SiteRole::Output).filter(|event| self.inputs(event.key).into_iter().any(differs));
        let starts = crashes
            .take(MAX_STARTS)
            .chain(checks.into_iter().take(MAX_STARTS))
            .chain(changed_lines.take(MAX_STARTS))
            .chain(with_role(SiteRole::Output).rev().take(MAX_STARTS));
        starts.map(|event| event.key).collect()
    }

    /// An origin that is not proved may only read out what a difference elsewhere did to an object.
    fn path_from(&self, start: Key) -> Option<Path> {
        let reached = self.reach(start);
        let path = self.earliest(&reached)?;
        if path.is_proved || self.diff.event(path.origin).role == SiteRole::Parameter || self.raised_in_gap(path.origin)
        {
            return Some(path);
        }
        let mut earlier = self.hidden_influences(path.origin, &reached).into_iter().rev().take(MAX_STARTS);
        let is_cause = |it: &Path| it.is_proved || self.diff.event(it.origin).role == SiteRole::Parameter;
        earlier.find_map(|key| self.earliest(&self.reach(key)).filter(is_cause)).or(Some(path))
    }

    /// The differences before `origin` that can have reached it through a library's objects, earliest first: those
    /// in the callbacks of a library call that it depends on, and those that made one run skip a side effect.
    fn hidden_influences(&self, origin: Key, reached: &[Key]) -> Vec<Key> {
        let log = self.logs[0];
        let Some(end) = log.index_of(origin) else { return Vec::new() };
        let calls = reached.iter().filter_map(|&key| log.index_of(key).filter(|_| log.subject(key).is_some()));
        let calls: Vec<_> = calls.map(|at| log.events[at].start..at).filter(|span| !span.is_empty()).collect();
        let (mut deciding, mut last_skipped) = (HashSet::new(), None);
        for log in self.logs {
            let Some(end) = log.index_of(origin) else { continue };
            for event in &log.events[log.span(log.step_at(end)).start..end] {
                let is_unseen = log.value(event.key).is_some_and(|value| value.has_hidden_state)
                    && log.subject(event.key).zip(log.subject(origin)).is_none_or(|(done, read)| read.may_see(done));
                if let Some(branch) =
                    self.diff.branches.get(&event.key).filter(|_| event.role == SiteRole::Effect && is_unseen)
                {
                    deciding.extend(branch.after);
                    last_skipped = last_skipped.max(branch.after.and_then(|after| self.logs[0].index_of(after)));
                }
            }
        }
        let is_influence = |&at: &usize| {
            let TraceEvent { key, role, .. } = log.events[at];
            let [good, bad] = self.logs.map(|log| log.value(key).is_some_and(|value| value.raised));
            let is_last_common =
                || log.events.get(at + 1).is_some_and(|next| self.diff.branches.contains_key(&next.key));
            let leaves_callback = || {
                (good != bad
                    || !matches!(role, SiteRole::Value | SiteRole::Name | SiteRole::Attribute)
                    || is_last_common())
                    && calls.iter().any(|call| call.contains(&at))
            };
            let is_given_difference = || self.inputs(key).iter().any(|&it| self.diff.state(it) == State::Differs);
            match self.diff.state(key) {
                State::Differs => {
                    deciding.contains(&key) || (good != bad && last_skipped.is_some()) || leaves_callback()
                }
                State::Opaque => role == SiteRole::Effect && leaves_callback() && is_given_difference(),
                State::Same | State::OneSided => false,
            }
        };
        (log.span(log.step_at(end)).start..end).filter(is_influence).map(|at| log.events[at].key).collect()
    }

    /// The events that may explain `start`, earliest first.
    fn reach(&self, start: Key) -> Vec<Key> {
        let mut reached = HashSet::from([start]);
        let mut pending = vec![start];
        while let Some(key) = pending.pop() {
            let causes =
                if key == start && self.diff.state(key) == State::Same { self.inputs(key) } else { self.causes(key) };
            pending.extend(causes.into_iter().filter(|&cause| self.may_follow(key, cause) && reached.insert(cause)));
        }
        let mut reached = reached.into_iter().collect::<Vec<_>>();
        reached.sort_by_cached_key(|&key| (self.diff.position(key), key));
        reached
    }

    /// The links of objects that cannot be compared would lead from each test to the differences of all before it.
    fn may_follow(&self, from: Key, to: Key) -> bool {
        let Some(step) = self.other_step(from, to) else { return true };
        let is_usual = !step.is_test || self.diff.state(from) != State::Opaque;
        match self.scope {
            Scope::Step => false,
            Scope::Usual => is_usual,
            Scope::SharedObjects => true,
        }
    }

    /// The step of `to`, unless it is that of `from`.
    fn other_step(&self, from: Key, to: Key) -> Option<&'a Step> {
        let steps = |log: &'a Log| Some((log, log.step_at(log.index_of(from)?), log.step_at(log.index_of(to)?)));
        let (log, ours, theirs) = self.logs.into_iter().find_map(steps)?;
        (ours != theirs).then(|| &log.steps[theirs])
    }

    fn earliest(&self, reached: &[Key]) -> Option<Path> {
        let is_origin = |&key: &Key| self.diff.can_be_origin(key) && !self.tells_installation(key);
        let in_part = || reached.iter().position(|&key| self.diff.differs_beside_chance(key));
        let first = reached.iter().position(is_origin).or_else(in_part)?;
        let differing =
            reached[first..].iter().copied().filter(|&key| self.diff.state(key) == State::Differs).collect();
        Some(Path { origin: reached[first], differing, is_proved: self.is_proved(reached[first]) })
    }

    /// Whether it reads or passes on where Python is installed, which differs between any two.
    fn tells_installation(&self, key: Key) -> bool {
        let names_python = |log: &&Log| log.value(key).is_some_and(|value| value.names_python && !value.raised);
        let asks = |log: &&Log| log.subject(key).is_some_and(|it| INSTALLATION_MODULES.contains(&it.module.as_str()));
        self.logs.iter().all(names_python) && (self.logs.iter().any(asks) || !self.is_proved(key))
    }

    /// Whether the event did something itself, and with inputs that are known to be equal.
    fn is_proved(&self, key: Key) -> bool {
        let acts = match self.diff.event(key).role {
            SiteRole::Name | SiteRole::Attribute | SiteRole::Item | SiteRole::Parameter | SiteRole::Effect => {
                self.logs.iter().any(|log| log.subject(key).is_some())
            }
            SiteRole::Value | SiteRole::Observation | SiteRole::Output | SiteRole::Crash => true,
            SiteRole::Return | SiteRole::Delivery => false,
        };
        let is_equal = |input: Key| match self.diff.state(input) {
            // What only one run did inside the event follows from the difference.
            State::Same | State::OneSided => true,
            State::Opaque => self.logs.iter().all(|log| log.value(input).is_none_or(|value| !value.has_hidden_state)),
            State::Differs => false,
        };
        let is_whole = self.logs.iter().all(|log| log.event(key).is_none_or(|event| !event.partial));
        self.misses_name(key)
            || acts
                && (is_whole || self.overflows(key))
                && self.diff.differing_places(key).is_empty()
                && self.inputs(key).into_iter().all(is_equal)
    }

    /// The earlier events that may explain why this one differs.
    fn causes(&self, key: Key) -> Vec<Key> {
        if let Some(branch) = self.diff.branches.get(&key) {
            if self.diff.is_in_gap(key) {
                return Vec::new();
            }
            let is_extra = self.diff.is_extra(branch.first);
            let mut causes = if is_extra && key == branch.first { self.inputs(key) } else { Vec::new() };
            causes.extend(is_extra.then_some(branch.first));
            causes.extend(branch.after.filter(|&after| self.diff.state(after) != State::Same));
            return causes;
        }
        let inputs = self.inputs_of_part(key);
        if self.diff.state(key) == State::Opaque {
            return inputs;
        }
        if self.overflows(key) || self.misses_name(key) {
            return Vec::new();
        }
        match self.raised_within(key).or_else(|| self.copied_from(key)) {
            Some(source) => vec![source],
            // The exception may have come from anywhere in what was not logged.
            None if self.raised_in_gap(key) => Vec::new(),
            None if inputs.iter().all(|&input| self.leads_nowhere(input)) => {
                [inputs, self.untracked_sources(key)].concat()
            }
            None => inputs,
        }
    }

    /// Its inputs, without the object that it is a part of if it has a history of its own. The object's other parts
    /// may differ for other reasons.
    fn inputs_of_part(&self, key: Key) -> Vec<Key> {
        let whole = self.logs.iter().find_map(|log| {
            let event = log.event(key).filter(|event| log.sites[event.site].reads_part)?;
            Some(log.events[*event.inputs.first()?].key)
        });
        let mut inputs = self.inputs(key);
        let explains = |&input: &Key| Some(input) != whole && !self.leads_nowhere(input);
        if whole.is_some_and(|whole| self.diff.state(whole) == State::Differs) && inputs.iter().any(explains) {
            inputs.retain(|&input| Some(input) != whole);
        }
        inputs
    }

    /// Whether it is equal as far as it is described, and is no statement that stored a difference.
    fn leads_nowhere(&self, key: Key) -> bool {
        let is_statement = self.logs.iter().all(|log| log.value(key).is_none());
        let differs = |input| self.diff.state(input) == State::Differs;
        self.diff.state(key) == State::Opaque && !(is_statement && self.inputs(key).into_iter().any(differs))
    }

    fn raised_in_gap(&self, key: Key) -> bool {
        let raised = |log: &&Log| log.value(key).is_some_and(|value| value.raised);
        self.logs.into_iter().filter(raised).any(|log| log.event(key).is_some_and(|event| event.partial))
    }

    /// The part of it that raised, if it only passed that exception on. Its other inputs have no bearing, and
    /// in a large program some object among them always leads back to an unrelated difference.
    fn raised_within(&self, key: Key) -> Option<Key> {
        self.logs.iter().find_map(|log| {
            let exception = log.value(key).filter(|value| value.raised)?;
            let last = log.events[*log.event(key)?.inputs.last()?].key;
            let is_same = log.value(last).is_some_and(|value| value.raised && value.checksum == exception.checksum);
            (is_same && self.diff.state(last) == State::Differs).then_some(last)
        })
    }

    /// Whether one run lacks a name that the other finds in the same class or module, and not in an instance.
    fn misses_name(&self, key: Key) -> bool {
        let [Some(good), Some(bad)] = self.logs.map(|log| log.subject(key)) else { return false };
        let forms = [good.form, bad.form];
        forms.contains(&Form::Absent)
            && (forms.contains(&Form::Value) || forms.contains(&Form::Call))
            && good.full_name() == bad.full_name()
    }

    /// Whether it is a call that ran out of stack in one run only. The exact place where it did is not a cause.
    fn overflows(&self, key: Key) -> bool {
        let overflowed =
            |log: &&&Log| log.value(key).is_some_and(|value| value.raised && value.text == "RecursionError");
        let is_call = |log: &&Log| log.event(key).is_some_and(|event| log.sites[event.site].is_call);
        let has_same_arguments = || {
            self.inputs(key).into_iter().all(|input| {
                self.diff.state(input) != State::Differs
                    || self.logs.iter().any(|log| log.value(input).is_none_or(|value| value.raised))
            })
        };
        self.logs.iter().filter(overflowed).count() == 1
            && self.logs.iter().all(is_call)
            && self.logs.iter().any(|log| log.event(key).is_some_and(|event| event.partial))
            && has_same_arguments()
    }

    /// Its inputs in either run, without those known to be the same.
    fn inputs(&self, key: Key) -> Vec<Key> {
        let links: usize = self.logs.iter().filter_map(|log| log.event(key)).map(|event| event.inputs.len()).sum();
        if self.steps.replace(self.steps.get().saturating_add(links)) > MAX_STEPS {
            return Vec::new();
        }
        let places = &self.diff.differing_places(key);
        let of = |log: &'a Log| {
            let links = move |event: &'a TraceEvent| {
                let met = event.met.iter().filter(move |place| places.contains(&place.id));
                event.inputs.iter().chain(met.flat_map(|place| &place.changed_by))
            };
            log.event(key).into_iter().flat_map(links).map(|&at| log.events[at].key)
        };
        self.logs.into_iter().flat_map(of).filter(|&input| self.diff.state(input) != State::Same).collect()
    }

    /// The nearest ancestor with the very same values. Whatever else was in the list or object that
    /// carried them has no bearing.
    fn copied_from(&self, key: Key) -> Option<Key> {
        let pair = self.diff.pair(key);
        self.diff.by_values.get(&pair).filter(|by_values| by_values[0] != key)?;
        let mut seen = HashSet::from([key]);
        let mut queue = VecDeque::from([key]);
        while let Some(next) = queue.pop_front().filter(|_| seen.len() < MAX_COPY_DISTANCE) {
            for input in self.inputs(next).into_iter().filter(|&input| seen.insert(input)) {
                if self.diff.pair(input) == pair && self.diff.position(input) < self.diff.position(key) {
                    return Some(input);
                }
                queue.push_back(input);
            }
        }
        None
    }

    /// Values also travel where the log cannot follow: through a cache, a default argument, an event loop.
    fn untracked_sources(&self, key: Key) -> Vec<Key> {
        let earlier = |other: &Key| self.diff.position(*other) < self.diff.position(key);
        let has_subject = self.logs.iter().any(|log| log.subject(key).is_some());
        let only_carries = match self.diff.event(key).role {
            SiteRole::Parameter => true,
            SiteRole::Name | SiteRole::Attribute => !has_subject,
            _ => false,
        };
        let is_distinctive =
            |log: &&Log| log.value(key).is_some_and(|value| !["True", "False", "None", HIDDEN].contains(&&*value.text));
        let is_source = |other: &&Key| {
            let is_distinctive = self.logs.iter().any(is_distinctive);
            // Tests often meet equal values, each for a reason of its own.
            let is_of_other_test = self.other_step(key, **other).is_some_and(|step| step.is_test);
            (only_carries || (self.diff.event(**other).role == SiteRole::Return && is_distinctive))
                && (!is_of_other_test || (is_distinctive && !has_subject))
        };
        let by_values = self.diff.by_values.get(&self.diff.pair(key)).map_or(&[][..], Vec::as_slice);
        let same_value =
            by_values[..by_values.partition_point(earlier)].iter().rev().take(MAX_COPY_DISTANCE).find(is_source);
        let deliveries = self.diff.deliveries.get(&self.logs[0].step_at(self.diff.position(key).0));
        let delivered = deliveries.into_iter().flatten().take(MAX_STARTS).copied().filter(earlier);
        same_value.map_or_else(|| delivered.collect(), |&source| vec![source])
    }

    /// A value that was only read after a gap in the log may have been computed inside the gap.
    fn is_certain_despite_gaps(&self, key: Key) -> bool {
        let first_gap = |log: &Log, key| log.steps[log.step_at(log.index_of(key)?)].first_gap;
        // An event that one run lacks may lie in a gap of that run, near the last event that both have.
        let nearby = [Some(key), self.diff.branches.get(&key).and_then(|branch| branch.after)];
        let has_gap = |log: &&Log| nearby.iter().flatten().any(|&key| first_gap(log, key).is_some());
        !self.logs.iter().any(has_gap)
            || self.overflows(key)
            || self.logs.iter().all(|log| {
                log.index_of(key).is_some_and(|index| {
                    let event = &log.events[index];
                    let is_computed =
                        event.role == SiteRole::Value || (event.role != SiteRole::Name && log.subject(key).is_some());
                    let computed_here = is_computed && !event.partial;
                    first_gap(log, key).is_none_or(|gap| index < gap)
                        || (computed_here && self.inputs_are_whole(log, event))
                })
            })
    }

    fn inputs_are_whole(&self, log: &Log, event: &TraceEvent) -> bool {
        let is_whole = |value: &LoggedValue| !value.opaque || value.is_undescribed();
        event.inputs.iter().all(|&input| log.value(log.events[input].key).is_some_and(is_whole))
    }
}

/// The step in which the goal ended.
pub fn own_step(log: &Log, goal: Goal) -> usize {
    match goal {
        Goal::Script(_) => 0,
        Goal::Test { id, .. } => log.test(id).map_or(0, |test| test.step),
    }
}
