//! The calls of the project's functions in one run of one test, as record.py reports them. Every string is untrusted.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// What a function asks about the Python that runs it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reads {
    Nothing,
    /// The text of a stack.
    Stack,
    Version,
    /// Its frames, its bytecode or its build.
    Interpreter,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Function {
    /// Relative to the project.
    pub file: String,
    /// That of its first decorator, or else of its `def`.
    pub line: u32,
    /// Without its class, which older Pythons do not tell.
    pub name: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Definition {
    pub function: Function,
    /// Whether it is nested, or has a name that starts with an underscore.
    pub is_private: bool,
    pub reads: Reads,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Call {
    /// Its place in `definitions`.
    definition: usize,
    /// The place of the nearest call that it is part of.
    caller: Option<usize>,
    /// The digests of two texts.
    pub arguments: u64,
    pub outcome: u64,
    /// Whether an argument holds a library's object, so that equal texts do not prove equal arguments.
    has_hidden_arguments: bool,
    /// Whether its outcome says nothing of what it did.
    gives_nothing: bool,
    /// Whether a part of its outcome was too large to describe or to digest.
    pub is_cut: bool,
    /// Whether it was given or gave an object whose state is not described, so that a change there would not show.
    pub is_opaque: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Calls {
    definitions: Vec<Definition>,
    /// In the order in which they began.
    pub calls: Vec<Call>,
    /// Some of the texts, in the order of their digests. They may hold secrets, so a journal does not keep them.
    #[serde(default, skip_serializing)]
    texts: Vec<(u64, String)>,
    /// Of what the budget had no room to describe, in order. They may differ where no value does.
    digests: Vec<u64>,
    /// How many further calls those cover.
    pub skimmed: u64,
    /// The variables of modules and classes that it changed.
    pub shared: BTreeSet<String>,
    /// Whether the test made calls that were neither described nor digested.
    pub is_partial: bool,
    pub has_threads: bool,
    /// Whether the process may have read a data file or a variable by the end of the test.
    #[serde(default, skip_serializing)]
    pub has_read_data: bool,
}

/// Finds a call again in another run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CallKey {
    pub function: Function,
    /// `None` for a call of the test's own whose arguments are not the same in every run.
    pub arguments: Option<u64>,
    /// Its place among the calls with that function and those arguments. Without arguments it counts from the last
    /// of the test's own calls, since those of an import may come before them.
    pub ordinal: usize,
}

/// How the calls of two runs correspond.
#[derive(Default)]
pub struct Pairing {
    /// The places in the first run of the calls that have a partner.
    pub paired: Vec<usize>,
    /// Those of them that are opaque in either run.
    pub opaque: Vec<usize>,
    /// The places in the first run of the test's own calls that have no partner.
    pub unpaired: Vec<usize>,
    /// The pairs whose outcomes differ, with their places in the two runs.
    pub differing: Vec<(CallKey, [usize; 2])>,
}

impl Calls {
    pub fn definition(&self, place: usize) -> Option<&Definition> {
        self.definitions.get(self.calls.get(place)?.definition)
    }

    pub fn text(&self, digest: u64) -> Option<&str> {
        let place = self.texts.binary_search_by_key(&digest, |(known, _)| *known).ok()?;
        Some(&self.texts[place].1)
    }

    /// One run may have stopped sooner than the other.
    pub fn has_digests_of(&self, other: &Self) -> bool {
        self.digests.iter().zip(&other.digests).all(|(ours, theirs)| ours == theirs)
    }

    /// The places of the calls that this one is part of, innermost first.
    pub fn callers(&self, place: usize) -> impl Iterator<Item = usize> {
        let caller = |&place: &usize| self.calls.get(place)?.caller.filter(|&caller| caller < place);
        std::iter::successors(caller(&place), caller)
    }

    fn by_arguments(&self) -> BTreeMap<(&Function, u64), Vec<usize>> {
        let mut groups = BTreeMap::<_, Vec<usize>>::new();
        for (place, call) in self.calls.iter().enumerate() {
            if let Some(definition) = self.definition(place) {
                groups.entry((&definition.function, call.arguments)).or_default().push(place);
            }
        }
        groups
    }

    /// The calls that the test itself made, last first.
    fn own_calls(&self) -> BTreeMap<&Function, Vec<usize>> {
        let mut groups = BTreeMap::<_, Vec<usize>>::new();
        for (place, _) in self.calls.iter().enumerate().rev().filter(|(_, call)| call.caller.is_none()) {
            if let Some(definition) = self.definition(place) {
                groups.entry(&definition.function).or_default().push(place);
            }
        }
        groups
    }

    /// Finds the calls of another run in this one.
    pub fn finder<'a>(&'a self) -> impl Fn(&CallKey) -> Option<&'a Call> {
        let (groups, own) = (self.by_arguments(), self.own_calls());
        move |key| {
            let places = key.arguments.map_or_else(|| own.get(&key.function), |it| groups.get(&(&key.function, it)));
            Some(&self.calls[*places?.get(key.ordinal)?])
        }
    }

    /// Calls pair by their arguments, since their order and number may change where no result does.
    pub fn pair_with(&self, other: &Self) -> Pairing {
        let (theirs, mut pairing) = (other.by_arguments(), Pairing::default());
        for ((function, arguments), ours) in self.by_arguments() {
            let Some(theirs) = theirs.get(&(function, arguments)) else { continue };
            let outcomes = [(self, &ours), (other, theirs)].map(|(run, places)| {
                let mut outcomes: Vec<u64> = places.iter().map(|&place| run.calls[place].outcome).collect();
                outcomes.sort_unstable();
                outcomes
            });
            // A function with state of its own gives several outcomes, and only their order can pair them.
            if ours.len() != theirs.len() && outcomes.iter().any(|it| it.first() != it.last()) {
                continue;
            }
            for (ordinal, (&ours, &theirs)) in ours.iter().zip(theirs).enumerate() {
                pairing.paired.push(ours);
                pairing.opaque.extend((self.calls[ours].is_opaque || other.calls[theirs].is_opaque).then_some(ours));
                if outcomes[0] != outcomes[1] && self.calls[ours].outcome != other.calls[theirs].outcome {
                    pairing.differing.push((
                        CallKey { function: function.clone(), arguments: Some(arguments), ordinal },
                        [ours, theirs],
                    ));
                }
            }
        }
        self.pair_by_place(other, &mut pairing);
        pairing
    }

    /// One random id in `self` would hide a whole call. So the test's own calls that are left pair by their places,
    /// and reruns tell whether their arguments differ in more than that.
    fn pair_by_place(&self, other: &Self, pairing: &mut Pairing) {
        let (paired, theirs) = (pairing.paired.iter().copied().collect::<BTreeSet<_>>(), other.own_calls());
        for (function, ours) in self.own_calls() {
            let theirs = theirs.get(function).filter(|theirs| theirs.len() == ours.len());
            for (ordinal, &place) in ours.iter().enumerate().filter(|(_, place)| !paired.contains(place)) {
                let Some(partner) = theirs.map(|theirs| theirs[ordinal]) else {
                    pairing.unpaired.push(place);
                    continue;
                };
                pairing.paired.push(place);
                pairing.opaque.extend((self.calls[place].is_opaque || other.calls[partner].is_opaque).then_some(place));
                if self.calls[place].outcome != other.calls[partner].outcome {
                    let key = CallKey { function: function.clone(), arguments: None, ordinal };
                    pairing.differing.push((key, [place, partner]));
                }
            }
        }
    }

    /// Whether the call is a detail of a caller that gives the same as before. `differs` says which calls do not.
    pub fn is_absorbed(&self, place: usize, differs: impl Fn(usize) -> bool) -> bool {
        let is_detail = |place| self.is_doubtful(place) || self.definition(place).is_some_and(|it| it.is_private);
        if !is_detail(place) {
            return false;
        }
        for caller in self.callers(place) {
            if differs(caller) && !is_detail(caller) {
                return false;
            }
            if !differs(caller) && !self.calls[caller].gives_nothing {
                return true;
            }
        }
        false
    }

    /// Whether the project passed it something that may have differed already.
    pub fn is_doubtful(&self, place: usize) -> bool {
        self.calls[place].has_hidden_arguments && self.calls[place].caller.is_some()
    }
}
