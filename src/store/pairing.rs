//! Matches the items of an old list with those of a new one, by the best evidence first.

use std::collections::HashMap;
use std::hash::Hash;

/// For each new item, the index of its partner in the old list.
pub struct Pairing<'a, T> {
    old: &'a [T],
    new: &'a [T],
    partners: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

/// The indices of the unpaired items that have one key.
#[derive(Default)]
struct Group {
    old: Vec<usize>,
    new: Vec<usize>,
    /// Whether another old item with that key is paired already.
    has_pair: bool,
}

impl<'a, T> Pairing<'a, T> {
    pub fn new(old: &'a [T], new: &'a [T]) -> Self {
        Self { old, new, partners: vec![None; new.len()], is_taken: vec![false; old.len()] }
    }

    /// Pairs the items that are still unpaired and have equal keys, in the order of their lists.
    pub fn by<Key: Eq + Hash>(self, key: impl Fn(&'a T) -> Key) -> Self {
        self.in_groups(key, |_| 0)
    }

    /// Like [`Self::by`], but if there are more old items, the first of them are left over.
    pub fn by_latest<Key: Eq + Hash>(self, key: impl Fn(&'a T) -> Key) -> Self {
        self.in_groups(key, |group| group.old.len().saturating_sub(group.new.len()))
    }

    /// Among the items of each key, if none has been paired: pairs equally many in order, and others
    /// where they meet, the last old item with the first new one.
    pub fn or_by_place<Key: Eq + Hash>(self, key: impl Fn(&'a T) -> Key) -> Self {
        self.in_groups(key, |group| match group.old.len() {
            all if group.has_pair => all,
            all if all == group.new.len() => 0,
            all => all.saturating_sub(1),
        })
    }

    /// `passed_over` says how many of a group's first old items stay unpaired.
    fn in_groups<Key: Eq + Hash>(mut self, key: impl Fn(&'a T) -> Key, passed_over: impl Fn(&Group) -> usize) -> Self {
        let mut groups = HashMap::<Key, Group>::new();
        for (index, item) in self.old.iter().enumerate() {
            let group = groups.entry(key(item)).or_default();
            group.has_pair |= self.is_taken[index];
            group.old.extend((!self.is_taken[index]).then_some(index));
        }
        for (index, item) in self.new.iter().enumerate().filter(|(index, _)| self.partners[*index].is_none()) {
            groups.entry(key(item)).and_modify(|group| group.new.push(index));
        }
        for group in groups.values() {
            for (&old, &new) in group.old.iter().skip(passed_over(group)).zip(&group.new) {
                (self.partners[new], self.is_taken[old]) = (Some(old), true);
            }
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
