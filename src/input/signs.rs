//! Finds signs of a case in input that no reader could use, so that it is not passed over.

use std::io::{self, Read};

use memchr::memmem;

/// Words that stand together in a record or page, and in hardly anything else.
const SIGNS: [&[&str]; 10] = [
    &["implementations\":", "sha256\":"],
    // A record stored as a JSON string, escaped for HTML, flattened into columns, or written as YAML.
    &["implementations\\\":", "sha256\\\":"],
    &["implementations&quot;:", "sha256&quot;:"],
    &["\"implementations.", ".sha256\":"],
    &["implementations:", " sha256: ", " source: "],
    // The columns of a Parquet file and of a database, whose values may be compressed or scattered.
    &["PAR1", "implementations", "verification"],
    &["CREATE TABLE", "implementations", "verification"],
    // A record that has lost its start.
    &["\"broken\":", "\"source\":", "\"sha256\":"],
    &["\"observations\":", "\"stdout\":", "\"exit_code\":"],
    &["SHA-256 / ", "Boundary fixture"],
];
/// Words that are at most this far apart are always found together.
const MAX_WORD_DISTANCE: usize = 64 << 10;

pub fn are_in(bytes: &[u8]) -> bool {
    SIGNS.iter().any(|words| words.iter().all(|word| memmem::find(bytes, word.as_bytes()).is_some()))
}

/// Whether a SHA-256 in hex stands anywhere in `bytes`.
pub fn has_digest(bytes: &[u8]) -> bool {
    bytes.split(|byte| !byte.is_ascii_hexdigit()).any(|run| run.len() == 64)
}

/// Searches a stream as it goes by, until the first sign.
pub struct SignFinder<R> {
    bytes: R,
    /// The latest bytes, for as long as the search is on.
    recent: Option<Vec<u8>>,
    has_found: bool,
}

impl<R> SignFinder<R> {
    pub fn new(bytes: R, is_wanted: bool) -> Self {
        Self { bytes, recent: is_wanted.then(Vec::new), has_found: false }
    }

    pub fn has_found(&self) -> bool {
        self.has_found || self.recent.as_deref().is_some_and(are_in)
    }
}

impl<R: Read> Read for SignFinder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        let (Some(recent), new) = (&mut self.recent, &buffer[..count]) else { return Ok(count) };
        // Without its zeros, the ASCII in UTF-16 and UTF-32 is found too.
        if new.contains(&0) {
            recent.extend(new.iter().filter(|&&byte| byte != 0));
        } else {
            recent.extend_from_slice(new);
        }
        if recent.len() >= 4 * MAX_WORD_DISTANCE {
            self.has_found = are_in(recent);
            recent.drain(..recent.len() - MAX_WORD_DISTANCE);
            self.recent.take_if(|_| self.has_found);
        }
        Ok(count)
    }
}
