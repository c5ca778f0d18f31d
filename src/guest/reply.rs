//! Reads what `reply.py` sends: marked lines of JSON, among whatever else a process printed.

use serde::de::DeserializeOwned;

/// `MARKER` in reply.py.
const MARKER: &str = "\n\0failmap ";

/// Each reply in `stdout`, in order. One that the end of the process cut short is left out.
pub fn replies<T: DeserializeOwned>(stdout: &[u8]) -> impl Iterator<Item = serde_json::Result<T>> {
    memchr::memmem::find_iter(stdout, MARKER).filter_map(|start| {
        let rest = &stdout[start + MARKER.len()..];
        Some(serde_json::from_slice(&rest[..memchr::memchr(b'\n', rest)?]))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_output_and_an_unfinished_reply_are_skipped_and_a_damaged_reply_is_an_error() {
        let stdout = format!("7\nno newline{MARKER}1\n{MARKER}x\n8\n{MARKER}2\n{MARKER}3");
        let read: Vec<Option<u8>> = replies(stdout.as_bytes()).map(Result::ok).collect();
        assert_eq!(read, [Some(1), None, Some(2)]);
    }
}
