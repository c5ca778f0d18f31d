//! A parallel map that keeps input order in bounded memory.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::{Mutex, mpsc, watch};
use tokio::task::JoinSet;

use super::queue::{Kind, Queue};

/// Work goes on past a slow item until the results waiting behind it weigh this much.
const MAX_WAITING_BYTES: usize = 32 << 20;

/// Gives each item to `work`, `jobs` at a time, and each output to `consume` in the items' order.
/// `weigh` estimates an output's bytes.
///
/// When `stop` comes first, its value is returned. Then, and on an error in `work`, the work in
/// progress is dropped and every finished output is still consumed. When `consume` breaks or
/// fails, it gets nothing more.
pub async fn ordered<Item, Output, Work, Stop>(
    items: mpsc::Receiver<(Kind, Item)>,
    jobs: usize,
    work: impl Fn(Item) -> Work + Send + Sync + 'static,
    weigh: fn(&Output) -> usize,
    mut consume: impl FnMut(Output) -> Result<ControlFlow<()>>,
    stop: impl Future<Output = Stop>,
) -> Result<Option<Stop>>
where
    Item: Send + 'static,
    Output: Send + 'static,
    Work: Future<Output = Result<Output>> + Send,
{
    let (queue, work) = (Arc::new(Mutex::new(Queue::new(items))), Arc::new(work));
    let (finish, mut finished) = mpsc::unbounded_channel();
    let waiting_bytes = watch::Sender::new(0);
    let mut workers = JoinSet::new();
    for worker in 0..jobs {
        let (queue, work, finish, waiting_bytes) = (queue.clone(), work.clone(), finish.clone(), waiting_bytes.clone());
        workers.spawn(async move {
            let mut room = waiting_bytes.subscribe();
            loop {
                // The oldest item must never be held up: it is either taken already or was passed over.
                let is_full = *room.borrow() >= MAX_WAITING_BYTES;
                let mut next = if is_full { queue.lock().await.take_passed_over(worker) } else { None };
                if next.is_none() {
                    if is_full {
                        room.wait_for(|&bytes| bytes < MAX_WAITING_BYTES).await?;
                    }
                    next = queue.lock().await.take(worker).await;
                }
                let Some((place, item)) = next else { return anyhow::Ok(()) };
                let output = work(item).await?;
                let weight = weigh(&output);
                waiting_bytes.send_modify(|bytes| *bytes += weight);
                let _ = finish.send((place, (weight, output)));
            }
        });
    }

    let (mut waiting, mut next) = (BTreeMap::new(), 0);
    let mut wants_more = true;
    let drive = async {
        loop {
            tokio::select! {
                Some((place, output)) = finished.recv() => drop(waiting.insert(place, output)),
                ended = workers.join_next() => match ended {
                    Some(ended) => ended.context("a worker failed")??,
                    None => return anyhow::Ok(None),
                },
            }
            while let Some((weight, output)) = waiting.remove(&next) {
                next += 1;
                waiting_bytes.send_modify(|bytes| *bytes -= weight);
                wants_more = consume(output).inspect_err(|_| wants_more = false)?.is_continue();
                if !wants_more {
                    return Ok(None);
                }
            }
        }
    };
    let ending = tokio::select! {
        biased;
        stopped = stop => Ok(Some(stopped)),
        ending = drive => ending,
    };
    workers.shutdown().await;
    waiting.extend(std::iter::from_fn(|| finished.try_recv().ok()));
    for (_, output) in waiting.into_values() {
        wants_more = wants_more && consume(output)?.is_continue();
    }
    ending
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each output fills the room, so a worker that waited for room with an item passed over would wait for ever.
    #[tokio::test]
    async fn items_of_mixed_kinds_all_come_out_in_order_when_there_is_no_room() {
        let (sender, receiver) = mpsc::channel(300);
        (0..300).for_each(|item: u64| sender.try_send((Some(item / 3 % 7), item)).unwrap());
        drop(sender);
        let work = |item| async move {
            for _ in 0..item % 5 {
                tokio::task::yield_now().await;
            }
            Ok(item)
        };
        let mut outputs = Vec::new();
        let consume = |output| {
            outputs.push(output);
            Ok(ControlFlow::Continue(()))
        };
        ordered(receiver, 3, work, |_| MAX_WAITING_BYTES, consume, std::future::pending::<()>()).await.unwrap();
        assert!(outputs.into_iter().eq(0..300));
    }
}
