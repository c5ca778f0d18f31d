//! Compares two logs event by event. Those of a suite are compared once, and then searched for each test.

use std::collections::{HashMap, HashSet};

use super::log::{Key, Log, LoggedValue, SiteRole, TraceEvent};
use super::subject::LibraryCode;
use crate::features::shape::{HIDDEN, Shape};

/// How many of the places that one event met are compared.
const MAX_PLACES: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Same,
    /// The descriptions are equal but incomplete, so a difference may pass through it.
    Opaque,
    Differs,
    /// Only one of the runs came here.
    OneSided,
}

/// The checksum of an event's value in each run, and whether the event raised.
type BothRuns = [Option<(u32, bool)>; 2];

/// Where an event that only one run has left the common path.
#[derive(Clone, Copy)]
pub struct Branch {
    /// The last event that both runs have: usually the condition that sent them apart.
    pub after: Option<Key>,
    /// The first event that only one run has.
    pub first: Key,
}

pub struct TraceDiff<'a> {
    pub logs: [&'a Log; 2],
    /// A second run on the first log's interpreter.
    control: &'a Log,
    pub branches: HashMap<Key, Branch>,
    /// The events that differ, earliest first, by what they were in each run.
    pub by_values: HashMap<BothRuns, Vec<Key>>,
    /// By the step of the first log.
    pub deliveries: HashMap<usize, Vec<Key>>,
    /// The events whose values differ only in parts that one run hides.
    unknown: HashSet<Key>,
}

impl<'a> TraceDiff<'a> {
    pub fn new(good: &'a Log, bad: &'a Log, control: &'a Log) -> Self {
        let is_unknown = |&key: &Key| good.value(key).zip(bad.value(key)).is_some_and(differ_only_where_hidden);
        let mut this = Self {
            logs: [good, bad],
            control,
            branches: HashMap::new(),
            by_values: HashMap::new(),
            deliveries: HashMap::new(),
            unknown: good.events.iter().map(|event| event.key).filter(is_unknown).collect(),
        };
        for (log, other) in [(good, bad), (bad, good)] {
            for step in 0..log.steps.len() {
                let (mut after, mut first) = (None, None);
                for key in log.events[log.span(step)].iter().map(|event| event.key) {
                    if other.index_of(key).is_some() {
                        (after, first) = (Some(key), None);
                    } else {
                        this.branches.insert(key, Branch { after, first: *first.get_or_insert(key) });
                    }
                }
            }
        }
        for (index, event) in good.events.iter().enumerate() {
            let state = this.state(event.key);
            if state == State::Differs {
                this.by_values.entry(this.pair(event.key)).or_default().push(event.key);
            }
            if event.role == SiteRole::Delivery && matches!(state, State::Differs | State::OneSided) {
                this.deliveries.entry(good.step_at(index)).or_default().push(event.key);
            }
        }
        this
    }

    pub fn state(&self, key: Key) -> State {
        let [good, bad] = self.logs.map(|log| log.value(key));
        if self.branches.contains_key(&key) {
            State::OneSided
        } else if self.unknown.contains(&key) {
            State::Opaque
        } else if identity(good) != identity(bad) {
            State::Differs
        } else if good.is_none_or(|value| value.opaque) {
            State::Opaque
        } else {
            State::Same
        }
    }

    /// The ids of the files, variables and settings that its library code found in another state in each run.
    pub fn differing_places(&self, key: Key) -> Vec<u64> {
        let [Some(good), Some(bad)] = self.logs.map(|log| log.event(key)) else { return Vec::new() };
        let state = |event: &TraceEvent, id| event.met.iter().find(|place| place.id == id).map_or(0, |it| it.state);
        let is_affected =
            || !self.logs.iter().any(|log| log.subject(key).is_some_and(LibraryCode::ignores_surroundings));
        let ids = good.met.iter().chain(&bad.met).map(|place| place.id).take(MAX_PLACES);
        ids.filter(|&id| state(good, id) != state(bad, id) && is_affected()).collect()
    }

    pub fn pair(&self, key: Key) -> BothRuns {
        self.logs.map(|log| identity(log.value(key)))
    }

    /// Orders the events of both runs as one.
    pub fn position(&self, key: Key) -> (usize, usize) {
        let in_good = |key| self.logs[0].index_of(key);
        let branch_point = || self.branches.get(&key).and_then(|branch| in_good(branch.after?)).unwrap_or_default();
        in_good(key)
            .map_or_else(|| (branch_point(), 1 + self.logs[1].index_of(key).unwrap_or_default()), |index| (index, 0))
    }

    pub fn event(&self, key: Key) -> &'a TraceEvent {
        self.logs.iter().find_map(|log| log.event(key)).expect("every key comes from one of the two logs")
    }

    pub fn can_be_origin(&self, key: Key) -> bool {
        match self.branches.get(&key) {
            Some(branch) => {
                let repeats = self.logs[0].index_of(key).is_some() == self.control.index_of(key).is_some();
                branch.first == key && self.is_extra(key) && repeats
            }
            None => self.state(key) == State::Differs && !self.varies_by_chance(key),
        }
    }

    /// Whether it is an item or a callback that a library produced in one run only.
    pub fn is_extra(&self, key: Key) -> bool {
        match self.event(key).role {
            SiteRole::Parameter => !self.other_run_raised_first(key),
            role => role == SiteRole::Item,
        }
    }

    /// Whether the other run may lack it only because its log has a gap there.
    pub fn is_in_gap(&self, key: Key) -> bool {
        self.in_its_stead(key).is_some_and(|(_, event)| event.partial)
    }

    /// For an event that one run lacks, that run and its next event after the last that both have.
    fn in_its_stead(&self, key: Key) -> Option<(&'a Log, &'a TraceEvent)> {
        let other = self.logs.into_iter().find(|log| log.index_of(key).is_none())?;
        Some((other, other.events.get(other.index_of(self.branches.get(&key)?.after?)? + 1)?))
    }

    /// Whether the other run raised just where this one left the common path. That exception is the better origin.
    fn other_run_raised_first(&self, key: Key) -> bool {
        self.in_its_stead(key).is_some_and(|(other, event)| {
            other.value(event.key).is_some_and(|value| value.raised) && self.state(event.key) == State::Differs
        })
    }

    /// Whether it has a part that differs steadily, whatever its other parts do.
    pub fn differs_beside_chance(&self, key: Key) -> bool {
        let [Some(good), Some(bad), Some(again)] = [self.logs[0], self.logs[1], self.control].map(|log| log.value(key))
        else {
            return false;
        };
        // The last item of a shortened text is cut at any place.
        let shapes = [good, bad, again].map(|value| match value.text.rsplit_once(", ") {
            Some((start, _)) if value.is_shortened() => Shape::of_items(start),
            _ => Shape::of_items(&value.text),
        });
        self.varies_by_chance(key) && shapes[0].differs_from(&shapes[1], &shapes[2])
    }

    fn varies_by_chance(&self, key: Key) -> bool {
        let [good, bad, again] = [self.logs[0], self.logs[1], self.control].map(|log| log.value(key));
        let raised = |value: Option<&LoggedValue>| value.is_some_and(|value| value.raised);
        let always_raises_in_one = raised(good) != raised(bad) && raised(good) == raised(again);
        identity(good) != identity(again) && !always_raises_in_one
    }
}

/// A whole value that only one run hides has another type there, which is a difference.
fn differ_only_where_hidden((good, bad): (&LoggedValue, &LoggedValue)) -> bool {
    let has_all_parts = |value: &LoggedValue| !(value.raised || value.is_undescribed() || value.is_shortened());
    let differ = || {
        let [good, bad] = [good, bad].map(|value| Shape::of_items(&value.text));
        good.differs_from(&bad, &good)
    };
    good.text != bad.text
        && [good, bad].into_iter().all(has_all_parts)
        && [good, bad].iter().any(|value| value.opaque && value.text.contains(HIDDEN))
        && !differ()
}

fn identity(value: Option<&LoggedValue>) -> Option<(u32, bool)> {
    value.map(|value| (value.checksum, value.raised))
}
