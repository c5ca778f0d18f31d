//! Hands out items nearly in order, and those of one kind to the same worker where it can.

use std::collections::{HashMap, VecDeque};

use tokio::sync::mpsc;

/// No item is overtaken by more than this many.
const REACH: u64 = 64;
const MAX_KINDS: usize = 4096;

/// A worker does an item faster if it has had one of the same kind. Any worker takes an item without a kind.
pub type Kind = Option<u64>;

pub struct Queue<Item> {
    incoming: mpsc::Receiver<(Kind, Item)>,
    received: u64,
    /// Left for another worker, each with its place in the input.
    passed_over: VecDeque<(u64, Kind, Item)>,
    /// The workers that have had each kind.
    practised: HashMap<u64, Vec<usize>>,
}

impl<Item> Queue<Item> {
    pub fn new(incoming: mpsc::Receiver<(Kind, Item)>) -> Self {
        Self { incoming, received: 0, passed_over: VecDeque::new(), practised: HashMap::new() }
    }

    /// The first item that suits `worker`, or else the oldest, with its place. It waits only if there is no item at all.
    pub async fn take(&mut self, worker: usize) -> Option<(u64, Item)> {
        let mut index = 0;
        loop {
            if index == self.passed_over.len() {
                let next = match self.passed_over.front() {
                    None => self.incoming.recv().await,
                    Some((oldest, ..)) if self.received - oldest <= REACH => self.incoming.try_recv().ok(),
                    Some(_) => None,
                };
                let Some((kind, item)) = next else { return self.take_passed_over(worker) };
                self.passed_over.push_back((self.received, kind, item));
                self.received += 1;
            }
            let practised = self.passed_over[index].1.and_then(|kind| self.practised.get(&kind));
            if practised.is_none_or(|workers| workers.contains(&worker)) {
                return self.hand_over(index, worker);
            }
            index += 1;
        }
    }

    /// The oldest item that was passed over, whatever its kind.
    pub fn take_passed_over(&mut self, worker: usize) -> Option<(u64, Item)> {
        self.hand_over(0, worker)
    }

    fn hand_over(&mut self, index: usize, worker: usize) -> Option<(u64, Item)> {
        let (place, kind, item) = self.passed_over.remove(index)?;
        if self.practised.len() >= MAX_KINDS {
            self.practised.clear();
        }
        let workers = kind.map(|kind| self.practised.entry(kind).or_default());
        workers.into_iter().filter(|workers| !workers.contains(&worker)).for_each(|workers| workers.push(worker));
        Some((place, item))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The places that `workers` get, taking turns in that order.
    async fn places(kinds: &[Kind], workers: &[usize]) -> Vec<Option<u64>> {
        let (sender, receiver) = mpsc::channel(kinds.len());
        kinds.iter().for_each(|&kind| sender.try_send((kind, ())).unwrap());
        drop(sender);
        let (mut queue, mut places) = (Queue::new(receiver), Vec::new());
        for &worker in workers {
            places.push(queue.take(worker).await.map(|(place, ())| place));
        }
        places
    }

    #[tokio::test]
    async fn a_kind_stays_with_its_worker_until_another_has_nothing_else() {
        let kinds = [Some(1), Some(1), Some(2), None, Some(1), Some(2)];
        assert_eq!(
            places(&kinds, &[0, 1, 1, 0, 1, 1, 0]).await,
            [Some(0), Some(2), Some(3), Some(1), Some(5), Some(4), None]
        );
    }

    #[tokio::test]
    async fn an_item_whose_worker_stays_busy_is_overtaken_only_so_often() {
        let kinds = [vec![Some(1); 2], vec![None; 2 * REACH as usize]].concat();
        let taken = places(&kinds, &[vec![0], vec![1; REACH as usize + 1]].concat()).await;
        assert!(taken.into_iter().flatten().eq([0].into_iter().chain(2..2 + REACH).chain([1])));
    }
}
