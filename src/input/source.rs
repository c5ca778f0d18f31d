//! Reads Python source as Python does: in the encoding that its coding line names.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::LazyLock;

use encoding_rs::Encoding;
use regex_lite::Regex;
use sha2::{Digest, Sha256};

use super::limits::{MAX_RECORD_BYTES, SAVE_AS_UTF8, too_large};
use super::reads::{self, Links};
use super::text::open_text;

/// The declaration is a comment on the first line, or on the second if the first holds no code.
static CODING_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:[ \t\f]*(?:#.*)?\r?\n)??[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)").expect("it is a valid pattern")
});
const LATIN_1: [&str; 7] = ["latin-1", "latin1", "latin", "l1", "iso-8859-1", "iso8859-1", "iso-latin-1"];

/// The text of a `.py` file. If it had to be converted, its coding line names UTF-8, so that a copy runs alike.
pub fn read_source(path: &Path) -> io::Result<String> {
    read_with_digest(path).map(|(source, _)| source)
}

/// Also gives the SHA-256 of the file itself.
pub(super) fn read_with_digest(path: &Path) -> io::Result<(String, Option<String>)> {
    let mut bytes = Vec::new();
    // A pipe can be read only once.
    if path.is_file() && File::open(path)?.take(MAX_RECORD_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_RECORD_BYTES
    {
        return Err(io::Error::other(too_large("script")));
    }
    if let Some(source) = convert(&bytes)? {
        reads::note(path, Links::Followed);
        return Ok((source, Some(hex::encode(Sha256::digest(&bytes)))));
    }
    let mut text = open_text(path)?;
    Ok((text.read_all(MAX_RECORD_BYTES)?, text.file_sha256()))
}

/// `None` if the bytes are meant as UTF-8.
fn convert(bytes: &[u8]) -> io::Result<Option<String>> {
    let name_in = |text: &str| Some(CODING_LINE.captures(text)?.get(1)?.range());
    let lossy = String::from_utf8_lossy(bytes);
    let Some(declared) = name_in(&lossy).filter(|_| !bytes.is_ascii()).map(|place| &lossy[place]) else {
        return Ok(None);
    };
    let name = declared.to_ascii_lowercase().replace('_', "-");
    let is = |known: &str| name.strip_prefix(known).is_some_and(|rest| ["", "-unix", "-dos", "-sig"].contains(&rest));
    if ["utf-8", "utf8", "ascii", "us-ascii"].into_iter().any(is) {
        return Ok(None);
    }
    let invalid = |why: &str| {
        io::Error::new(io::ErrorKind::InvalidData, format!("its coding line names {declared}, {why}; {SAVE_AS_UTF8}"))
    };
    // On the web, and so in `encoding_rs`, Latin-1 means cp1252.
    let mut source: String = if LATIN_1.into_iter().any(is) {
        bytes.iter().copied().map(char::from).collect()
    } else {
        let encoding = encoding(&name).ok_or_else(|| invalid("which failmap cannot read"))?;
        let text = encoding.decode_without_bom_handling_and_without_replacement(bytes);
        text.ok_or_else(|| invalid("which it is not written in"))?.into_owned()
    };
    if let Some(place) = name_in(&source) {
        source.replace_range(place, "utf-8");
    }
    Ok(Some(source))
}

fn encoding(name: &str) -> Option<&'static Encoding> {
    let label = match name {
        "cp932" => "shift_jis",
        "cp936" => "gbk",
        "cp949" => "euc-kr",
        "cp950" => "big5",
        "cp874" => "windows-874",
        "mac-roman" | "macroman" => "macintosh",
        "latin9" | "latin-9" => "iso-8859-15",
        "latin-2" => "latin2",
        other => other,
    };
    Encoding::for_label_no_replacement(label.as_bytes()).filter(|encoding| encoding.is_ascii_compatible())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_coding_line_counts_where_python_looks_for_one() {
        let read = |bytes: &[u8]| convert(bytes).map_err(|error| error.to_string());
        assert_eq!(read(b"#!/bin/py\r\n# coding=cp1252\r\n\x80"), Ok(Some("#!/bin/py\r\n# coding=utf-8\r\n€".into())));
        assert_eq!(read(b"# \xE9 coding: Latin_1\n\x80"), Ok(Some("# é coding: utf-8\n\u{80}".into())));
        for plain in [&b"x = 1\n# coding: cp1252\n\xE9"[..], b"\n\n# coding: cp1252\n\xE9", b"# coding: cp1252\n"] {
            assert_eq!(read(plain), Ok(None));
        }
        assert!(read(b"# coding: ours\n\xE9").unwrap_err().contains("names ours, which failmap cannot read"));
    }
}
