//! Spares a fixture the runs whose end is known.
//!
//! A fixture with no chance in it says and prints the same whenever it hears the same, and many samples of a task give
//! the same answers. So failmap first plays the fixture's part from the conversations that it has seen. At the first
//! answer that is new, the fixture starts, and is brought up to that point. The sample always runs.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::outcome::Outcome;
use super::port::{Log, MAX_LOG_BYTES, Port, Said};

/// A whole run of a fixture.
pub struct Conversation {
    log: Log,
    pub outcome: Outcome,
    pub said: Said,
}

impl Conversation {
    fn bytes(&self) -> usize {
        let notes: usize = self.said.notes.iter().map(String::len).sum();
        self.log.bytes + notes + self.outcome.stdout.as_bytes().len() + self.outcome.stderr.as_bytes().len()
    }
}

/// Those of one fixture, the latest used first.
#[derive(Default)]
pub struct Conversations(Mutex<VecDeque<Arc<Conversation>>>);

impl Conversations {
    /// Answers the sample for as long as it repeats a known conversation, and gives that one if it does so to the end.
    /// Otherwise `port` is left ready for the fixture.
    pub async fn replay(&self, port: &mut Port) -> Option<Arc<Conversation>> {
        let mut fitting: Vec<_> = self.lock().iter().cloned().collect();
        let mut so_far = Log::default();
        while !fitting.is_empty() {
            let (turn, heard) = (so_far.heard.len(), port.receive().await);
            fitting.retain(|known| known.log.heard.get(turn) == Some(&heard));
            so_far.heard.push(heard);
            let Some(known) = fitting.first() else { break };
            let Some(reply) = known.log.sent.get(turn) else { return Some(self.use_again(known)) };
            port.send(reply.clone());
            so_far.sent.push(reply.clone());
            if known.log.heard.len() == turn + 1 {
                return Some(self.use_again(known));
            }
        }
        port.resume(so_far);
        None
    }

    /// Keeps a run, unless it was too long to be logged.
    pub fn add(&self, log: Option<Log>, outcome: &Outcome, said: &Said) {
        let Some(log) = log else { return };
        let mut all = self.lock();
        all.push_front(Arc::new(Conversation { log, outcome: outcome.clone(), said: said.clone() }));
        while all.iter().map(|known| known.bytes()).sum::<usize>() > MAX_LOG_BYTES {
            all.pop_back();
        }
    }

    fn use_again(&self, known: &Arc<Conversation>) -> Arc<Conversation> {
        let mut all = self.lock();
        if let Some(place) = all.iter().position(|other| Arc::ptr_eq(other, known)) {
            all.make_contiguous()[..=place].rotate_right(1);
        }
        Arc::clone(known)
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<Arc<Conversation>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
