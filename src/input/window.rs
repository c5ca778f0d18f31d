//! A sliding view of a stream that knows its line number.

use std::io::{self, BufRead, Read};

const FIRST_SIZE: usize = 16 << 10;
const USUAL_SIZE: usize = 256 << 10;

/// A read error ends the stream like its true end does, so that what came before it is still
/// used. Whoever made the window must ask for [`Self::take_error`].
pub struct Window<'a> {
    reader: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    ended: bool,
    error: Option<io::Error>,
    line: u64,
    position: u64,
    line_start: u64,
}

impl<'a> Window<'a> {
    pub fn new(reader: impl Read + 'a) -> Self {
        let (reader, buffer) = (Box::new(reader), vec![0; FIRST_SIZE]);
        Self { reader, buffer, start: 0, end: 0, ended: false, error: None, line: 1, position: 0, line_start: 0 }
    }

    /// What has been read and not yet consumed.
    pub fn data(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// Reads until `wanted` bytes are in view or the stream ends, and no longer: a pipe may be slow.
    pub fn fill(&mut self, wanted: usize) -> &[u8] {
        while self.end - self.start < wanted && !self.ended {
            if self.end == self.buffer.len() {
                self.make_room(wanted);
            }
            match self.reader.read(&mut self.buffer[self.end..]) {
                Ok(0) => self.ended = true,
                Ok(count) => self.end += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => (self.ended, self.error) = (true, Some(error)),
            }
        }
        self.data()
    }

    /// Like [`Self::fill`], but shows no more than `wanted` bytes, however the reads happened to fall.
    pub fn head(&mut self, wanted: usize) -> &[u8] {
        let data = self.fill(wanted);
        &data[..data.len().min(wanted)]
    }

    fn make_room(&mut self, wanted: usize) {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        // With an eighth to spare, repeated long lookaheads between short steps do not move the data every time.
        let size = (wanted + wanted / 8).min(self.end * 2).max(USUAL_SIZE);
        if size > self.buffer.len() {
            self.buffer.reserve_exact(size - self.buffer.len());
            self.buffer.resize(size, 0);
        }
    }

    pub fn advance(&mut self, count: usize) {
        let passed = &self.buffer[self.start..self.start + count];
        if let Some(last) = memchr::memrchr(b'\n', passed) {
            self.line += memchr::memchr_iter(b'\n', passed).count() as u64;
            self.line_start = self.position + last as u64 + 1;
        }
        self.start += count;
        self.position += count as u64;
    }

    /// Consumes the bytes that `skip` accepts and shows the next one.
    pub fn skip_while(&mut self, skip: impl Fn(u8) -> bool) -> Option<u8> {
        self.skip_to(|data| data.iter().position(|&byte| !skip(byte)))
    }

    /// Consumes everything before the byte that `find` points at, and shows it.
    pub fn skip_to(&mut self, find: impl Fn(&[u8]) -> Option<usize>) -> Option<u8> {
        while !self.fill(1).is_empty() {
            let found = find(self.data());
            self.advance(found.unwrap_or(self.data().len()));
            if found.is_some() {
                return self.data().first().copied();
            }
        }
        None
    }

    pub fn eat(&mut self, word: &[u8]) -> bool {
        let found = self.fill(1).first() == word.first() && self.fill(word.len()).starts_with(word);
        if found {
            self.advance(word.len());
        }
        found
    }

    /// Whether [`Self::data`] is all that is left.
    pub fn ended(&self) -> bool {
        self.ended
    }

    pub fn failed(&self) -> bool {
        self.error.is_some()
    }

    pub fn take_error(&mut self) -> Option<io::Error> {
        self.error.take()
    }

    /// From 1.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// In bytes, from 0.
    pub fn column(&self) -> u64 {
        self.position - self.line_start
    }

    /// Bytes consumed.
    pub fn position(&self) -> u64 {
        self.position
    }
}

/// Hands the rest, and any error, to a decoder. Lines are no longer counted.
impl Read for Window<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // With nothing in view, the bytes need not be copied through the buffer.
        if self.data().is_empty() && !self.ended && !buffer.is_empty() {
            return self.reader.read(buffer).inspect(|&count| self.ended = count == 0);
        }
        let count = self.fill_buf()?.read(buffer)?;
        self.start += count;
        Ok(count)
    }
}

impl BufRead for Window<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let is_at_end = self.fill(1).is_empty();
        self.error.take_if(|_| is_at_end).map_or(Ok(self.data()), Err)
    }

    fn consume(&mut self, count: usize) {
        self.advance(count);
    }
}

/// Whether a form of input starts at these bytes. A reader is given one to know where to stop.
pub type StartsHere = fn(&[u8]) -> bool;
