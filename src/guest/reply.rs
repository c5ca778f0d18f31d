//! Reads what `reply.py` sends: marked lines of JSON, among whatever else a process printed.

use serde::de::DeserializeOwned;

use crate::case::Text;

/// `MARKER` in reply.py.
const MARKER: &str = "\n\0failmap ";

/// Each reply in `stdout`, in order. One that the end of the process cut short is left out.
pub fn replies<T: DeserializeOwned>(stdout: &[u8]) -> impl Iterator<Item = serde_json::Result<T>> {
    memchr::memmem::find_iter(stdout, MARKER).filter_map(|start| {
        let rest = &stdout[start + MARKER.len()..];
        Some(serde_json::from_slice(&rest[..memchr::memchr(b'\n', rest)?]))
    })
}

/// Takes the last reply out of `stdout`, which leaves what the user's code printed.
pub fn take_reply<T: DeserializeOwned>(stdout: &mut Text) -> Option<T> {
    let (mut printed, mut reply) = (Text::from(""), None);
    stdout.for_each_run(|run, code_point| {
        // Python may flush the script's own output after the reply.
        match run.rsplit_once(MARKER).and_then(|(before, rest)| Some((before, rest.split_once('\n')?))) {
            Some((before, (json, after))) => {
                reply = serde_json::from_str(json).ok();
                printed.push_str(before);
                printed.push_str(after);
            }
            None => printed.push_str(run),
        }
        if let Some(point) = code_point {
            printed.push_code_point(point);
        }
    });
    *stdout = printed;
    reply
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

    #[test]
    fn taking_a_reply_leaves_exactly_the_other_output() {
        let mut stdout = Text::from(&*format!("no newline{MARKER}7\nflushed late\n"));
        assert_eq!(take_reply(&mut stdout), Some(7));
        assert_eq!(stdout.as_str(), Some("no newlineflushed late\n"));
    }
}
