//! Spares a fixture the runs whose end is known.
//!
//! A fixture with no chance in it says and prints the same whenever it hears the same, and many samples of a task give
//! the same answers. So failmap first plays the fixture's part from the conversations that it has seen. The sample
//! always runs.
//!
//! Most fixtures also ask the same whatever they hear. So after an answer that is new, failmap guesses the further
//! questions, one at a time. The fixture then hears all the answers at once, and must ask exactly what was asked in its
//! name. If it does not, both start again, and nothing is guessed.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, Ordering};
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
        self.log.bytes
            + notes
            + self.said.readings.len()
            + self.outcome.stdout.as_bytes().len()
            + self.outcome.stderr.as_bytes().len()
    }
}

/// Guessing stops once more than one guess in this many has been wrong, since that costs a second run of both.
const GUESSES_PER_MISS: u32 = 5;
/// The token with which a message gives a result. Anything else, such as an exception, may well change what follows.
const RETURN: &[u8] = b"\0sreturn\0";

/// Those of one fixture.
#[derive(Default)]
pub struct Conversations {
    /// The latest used first.
    known: Mutex<VecDeque<Arc<Conversation>>>,
    guesses: AtomicU32,
    misses: AtomicU32,
}

pub enum Replay {
    /// The sample has repeated this one to its end.
    Known(Arc<Conversation>),
    /// The port is ready for the fixture, which has to catch up.
    New { is_guessed: bool },
}

impl Conversations {
    /// Answers the sample for as long as it repeats a known conversation, or gives results in the same places.
    pub async fn replay(&self, port: &mut Port, may_guess: bool) -> Replay {
        let (guesses, misses) = (self.guesses.load(Ordering::Relaxed), self.misses.load(Ordering::Relaxed));
        let may_guess = may_guess && misses.saturating_sub(1) <= guesses / GUESSES_PER_MISS;
        let mut fitting: Vec<_> = self.lock().iter().cloned().collect();
        let (mut so_far, mut is_guessed) = (Log::default(), false);
        while let Some(first) = fitting.first().cloned() {
            let (turn, heard) = (so_far.heard.len(), port.receive().await);
            fitting.retain(|known| known.log.heard.get(turn) == Some(&heard));
            let is_result = |message: &Vec<u8>| memchr::memmem::find(message, RETURN).is_some();
            let is_alike = is_result(&heard) && first.log.heard.get(turn).is_some_and(is_result);
            so_far.bytes += heard.len();
            if fitting.is_empty() && may_guess && is_alike && so_far.bytes <= MAX_LOG_BYTES {
                fitting.push(first);
                is_guessed = true;
            }
            so_far.heard.push(heard);
            let Some(known) = fitting.first() else { break };
            let reply = known.log.sent.get(turn);
            if let Some(reply) = reply {
                port.send(reply.clone());
                so_far.sent.push(reply.clone());
            }
            match reply.is_none() || known.log.heard.len() == turn + 1 {
                true if is_guessed => break,
                true => return Replay::Known(self.use_again(known)),
                false => {}
            }
        }
        self.guesses.fetch_add(is_guessed.into(), Ordering::Relaxed);
        port.resume(so_far);
        Replay::New { is_guessed }
    }

    pub fn note_wrong_guess(&self) {
        self.misses.fetch_add(1, Ordering::Relaxed);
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
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
