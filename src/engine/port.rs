//! failmap's end of the socket to one script of a pair. `wire.py` gives the frames.
//!
//! The two scripts share no descriptor. failmap copies each message from one to the other, so neither can leave the
//! other's socket in a state that outlasts the run.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::future::pending;
use std::os::fd::AsFd;

use rustix::buffer::spare_capacity;
use rustix::net::{RecvFlags, recv};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::sandbox::Size;

pub const MAX_MESSAGE: Size = Size(64 << 20);
/// How much is kept of the conversations of one script.
pub const MAX_LOG_BYTES: usize = 64 << 10;
/// The latest are kept.
const MAX_NOTES: usize = 2000;
const MAX_NOTE_BYTES: usize = 2000;
const READ_BYTES: usize = 16 << 10;
const HEADER_BYTES: usize = 5;
const MESSAGE: u8 = b'M';
const NOTE: u8 = b'N';
const READINGS: u8 = b'R';
/// An empty message says that the other script has ended.
const HANG_UP: [u8; HEADER_BYTES] = [0, 0, 0, 0, MESSAGE];

pub struct Port {
    to_peer: Option<UnboundedSender<Vec<u8>>>,
    from_peer: UnboundedReceiver<Vec<u8>>,
    unread: Vec<u8>,
    said: Said,
    /// `None` unless it was asked for, and once it has grown too long.
    log: Option<Log>,
    /// The messages that the other script has sent or been sent already, and that this one has yet to catch up on.
    to_hear: VecDeque<Vec<u8>>,
    to_repeat: VecDeque<Vec<u8>>,
    /// How many messages the script has been given before it waited for them.
    ahead: usize,
}

/// The messages that a script was given and that it sent, each in order.
#[derive(Default)]
pub struct Log {
    pub heard: Vec<Vec<u8>>,
    pub sent: Vec<Vec<u8>>,
    pub bytes: usize,
}

/// What a script told failmap itself.
#[derive(Debug, Clone, Default)]
pub struct Said {
    pub notes: VecDeque<String>,
    /// A note that is kept whole.
    pub readings: String,
    /// Whether it began a message of more than [`MAX_MESSAGE`], which ended the conversation.
    pub is_too_long: bool,
    /// Whether it did not repeat what the other script had been told in its name.
    pub has_strayed: bool,
}

impl Port {
    pub fn pair() -> (Self, Self) {
        let ((to_second, from_first), (to_first, from_second)) = (unbounded_channel(), unbounded_channel());
        let port = |to_peer, from_peer| Self {
            to_peer: Some(to_peer),
            from_peer,
            unread: Vec::new(),
            said: Said::default(),
            log: None,
            to_hear: VecDeque::new(),
            to_repeat: VecDeque::new(),
            ahead: 0,
        };
        (port(to_second, from_second), port(to_first, from_first))
    }

    /// Gives the script one message for each time that it waits for one. Nothing is written before it has spoken.
    ///
    /// What it has to catch up on comes all at once, which spares it the waiting.
    pub async fn relay(&mut self, socket: &mut UnixStream) -> Infallible {
        loop {
            while !self.take_frames() {
                self.unread.reserve(READ_BYTES);
                if !socket.read_buf(&mut self.unread).await.is_ok_and(|length| length > 0) {
                    return pending().await;
                }
            }
            if self.ahead > 0 {
                self.ahead -= 1;
                continue;
            }
            let mut messages = vec![self.receive().await];
            // They must fit in the socket, since the script may write before it has read them all.
            if messages.iter().chain(&self.to_hear).map(Vec::len).sum::<usize>() <= MAX_LOG_BYTES {
                self.ahead = self.to_hear.len();
                messages.extend(self.to_hear.drain(..));
            }
            // A script that has ended needs no answer.
            let _ = socket.write_all(&messages.concat()).await;
            for message in messages {
                self.record(message, |log| &mut log.heard);
            }
        }
    }

    /// The other script's next message.
    pub async fn receive(&mut self) -> Vec<u8> {
        let message = match self.to_hear.pop_front() {
            _ if self.said.is_too_long || self.said.has_strayed => None,
            Some(earlier) => Some(earlier),
            None => self.from_peer.recv().await,
        };
        message.unwrap_or_else(|| HANG_UP.to_vec())
    }

    pub fn send(&mut self, message: Vec<u8>) {
        if let Some(earlier) = self.to_repeat.pop_front() {
            self.said.has_strayed |= earlier != message;
        } else if let Some(peer) = &self.to_peer {
            let _ = peer.send(message);
        }
    }

    /// Has the script go through a conversation that was held without it, and logs all of its run.
    pub fn resume(&mut self, so_far: Log) {
        (self.to_hear, self.to_repeat, self.log) = (so_far.heard.into(), so_far.sent.into(), Some(Log::default()));
    }

    fn record(&mut self, message: Vec<u8>, list: fn(&mut Log) -> &mut Vec<Vec<u8>>) {
        if let Some(log) = &mut self.log {
            log.bytes += message.len();
            list(log).push(message);
        }
        self.log.take_if(|log| log.bytes > MAX_LOG_BYTES);
    }

    /// Reads what a script that can no longer run has left in the socket.
    pub fn finish(&mut self, socket: &UnixStream) {
        read_ready(socket, &mut self.unread);
        while self.take_frames() {}
    }

    /// Hangs up on the other script.
    pub fn close(self) -> (Said, Option<Log>) {
        (Said { has_strayed: self.said.has_strayed || !self.to_repeat.is_empty(), ..self.said }, self.log)
    }

    /// Handles whole frames up to one after which the script waits, and tells whether there was one.
    fn take_frames(&mut self) -> bool {
        while let Some(&[a, b, c, d, kind]) = self.unread.first_chunk::<HEADER_BYTES>() {
            let length = u32::from_le_bytes([a, b, c, d]) as usize;
            if self.said.is_too_long || length as u64 > MAX_MESSAGE.0 {
                (self.to_peer, self.unread) = (None, Vec::new());
                return !std::mem::replace(&mut self.said.is_too_long, true);
            }
            if self.unread.len() < HEADER_BYTES + length {
                break;
            }
            let frame: Vec<u8> = self.unread.drain(..HEADER_BYTES + length).collect();
            if kind == NOTE {
                self.keep_note(&frame[HEADER_BYTES..]);
                continue;
            }
            if kind == READINGS {
                self.said.readings = String::from_utf8_lossy(&frame[HEADER_BYTES..]).into_owned();
                continue;
            }
            if kind == MESSAGE {
                if self.log.is_some() {
                    self.record(frame.clone(), |log| &mut log.sent);
                }
                self.send(frame);
            }
            return true;
        }
        false
    }

    fn keep_note(&mut self, text: &[u8]) {
        if self.said.notes.len() == MAX_NOTES {
            self.said.notes.pop_front();
        }
        self.said.notes.push_back(String::from_utf8_lossy(&text[..text.len().min(MAX_NOTE_BYTES)]).into_owned());
    }
}

/// Empties a socket without waiting. It asks the kernel, since the runtime may not have seen the last write yet.
pub fn read_ready(socket: impl AsFd, bytes: &mut Vec<u8>) {
    loop {
        bytes.reserve(READ_BYTES);
        if !recv(&socket, spare_capacity(bytes), RecvFlags::DONTWAIT).is_ok_and(|(length, _)| length > 0) {
            return;
        }
    }
}
