//! Matches the items of an old list with those of a new one, by the best evidence first.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

/// For each new item, the index of the old one that it goes on from.
pub struct Pairing<'a, T> {
    old: &'a [T],
    new: &'a [T],
    partners: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

impl<'a, T> Pairing<'a, T> {
    pub fn new(old: &'a [T], new: &'a [T]) -> Self {
        Self { old, new, partners: vec![None; new.len()], is_taken: vec![false; old.len()] }
    }

    /// Pairs the items that are still single and have equal keys, in the order of their lists.
    pub fn by<Key: Eq + Hash>(mut self, key: impl Fn(&'a T) -> Key) -> Self {
        let mut single = HashMap::<Key, VecDeque<usize>>::new();
        for (index, item) in self.old.iter().enumerate().filter(|(index, _)| !self.is_taken[*index]) {
            single.entry(key(item)).or_default().push_back(index);
        }
        for (item, partner) in self.new.iter().zip(&mut self.partners).filter(|(_, partner)| partner.is_none()) {
            *partner = single.get_mut(&key(item)).and_then(VecDeque::pop_front);
            partner.iter().for_each(|&index| self.is_taken[index] = true);
        }
        self
    }

    /// If nothing has been paired, pairs lists of one length in order, and others where they meet:
    /// the last old item with the first new one.
    pub fn or_by_place(mut self) -> Self {
        if self.is_taken.contains(&true) {
            return self;
        }
        if self.old.len() == self.new.len() {
            return self.by(|_| ());
        }
        if let (Some(partner), Some(last)) = (self.partners.first_mut(), self.old.len().checked_sub(1)) {
            (*partner, self.is_taken[last]) = (Some(last), true);
        }
        self
    }

    /// Each new item with its partner, and then the old ones that have none.
    pub fn finish(self) -> impl Iterator<Item = (Option<&'a T>, Option<&'a T>)> {
        let Self { old, new, partners, is_taken } = self;
        let gone = old.iter().zip(is_taken).filter(|(_, is_taken)| !is_taken).map(|(item, _)| (Some(item), None));
        partners.into_iter().zip(new).map(|(partner, item)| (partner.map(|index| &old[index]), Some(item))).chain(gone)
    }
}
