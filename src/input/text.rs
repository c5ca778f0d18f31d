//! The one way from bytes to text, for every file that failmap reads.
//!
//! Text is UTF-8, or UTF-16 with a byte-order mark. No encoding is guessed.

use std::io::{self, BufRead, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::limits::{MAX_RECORD_BYTES, SAVE_AS_UTF8, too_large};
use super::reads::{self, Links};
use super::stream::{self, FileDigest};
use super::unpack::{GZIP_MAGIC, UnpackLimit};
use super::window::Window;

/// Opens a file, or standard input for `-`, as a stream of text. gzip is unpacked, within the usual limit.
pub fn open_text(path: &Path) -> io::Result<TextReader> {
    reads::note(path, Links::Followed);
    inspect_text(path)
}

/// Like [`open_text`], for a look at a file that does not make it an input of the command.
pub fn inspect_text(path: &Path) -> io::Result<TextReader> {
    let (limit, digest) = (UnpackLimit::default(), FileDigest::default());
    let mut bytes = Window::new(limit.measuring(digest.over(stream::open(path)?)));
    if bytes.head(GZIP_MAGIC.len()) == GZIP_MAGIC {
        bytes = Window::new(limit.gunzip(bytes));
    }
    let mut window = decode(bytes);
    // ASCII in a wider encoding is valid UTF-8 too, so no parser would name the cause.
    if window.head(2).contains(&0) {
        return Err(io::Error::new(io::ErrorKind::InvalidData, format!("it is not UTF-8 text; {SAVE_AS_UTF8}")));
    }
    Ok(TextReader { window, limit, digest })
}

/// The whole of [`open_text`].
pub fn read_text(path: &Path, limit: usize) -> io::Result<String> {
    open_text(path)?.read_all(limit)
}

/// A stream of text in UTF-8. Invalid UTF-8 is passed on unchanged, so that the parser can say where it is and go on.
pub struct TextReader {
    window: Window<'static>,
    limit: UnpackLimit,
    digest: FileDigest,
}

impl TextReader {
    /// The next line that is not blank, without the space around it, and its number from 1.
    /// It never waits for more of a pipe than that line.
    pub fn next_line(&mut self) -> io::Result<Option<(u64, Vec<u8>)>> {
        while self.window.skip_while(|byte| byte.is_ascii_whitespace()).is_some() && skip_marks(&mut self.window) {}
        let (number, mut line) = (self.window.line(), Vec::new());
        if self.by_ref().take(MAX_RECORD_BYTES as u64 + 1).read_until(b'\n', &mut line)? > MAX_RECORD_BYTES {
            return Err(io::Error::other(too_large(&format!("text on line {number}"))));
        }
        line.truncate(line.trim_ascii_end().len());
        Ok((!line.is_empty()).then_some((number, line)))
    }

    /// More than `limit` bytes of text are an error, and so is broken UTF-8.
    pub fn read_all(&mut self, limit: usize) -> io::Result<String> {
        let mut bytes = Vec::new();
        if self.by_ref().take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)? > limit {
            return Err(io::Error::other(format!("it is larger than the limit of {} MiB", limit.div_ceil(1 << 20))));
        }
        String::from_utf8(bytes).map_err(|error| {
            let line = 1 + memchr::memchr_iter(b'\n', &error.as_bytes()[..error.utf8_error().valid_up_to()]).count();
            io::Error::new(io::ErrorKind::InvalidData, format!("line {line} is not valid UTF-8; {SAVE_AS_UTF8}"))
        })
    }

    /// Of the file itself, once it has been read to its end.
    pub fn file_sha256(&self) -> Option<String> {
        self.digest.finish()
    }

    /// How much of the file itself has been read, before unpacking and decoding.
    pub fn bytes_taken(&self) -> u64 {
        self.limit.packed_bytes()
    }
}

impl Read for TextReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.window.read(buffer)
    }
}

impl BufRead for TextReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.window.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.window.advance(count);
    }
}

/// Turns unpacked bytes into UTF-8, as [`TextReader`] describes.
pub(super) fn decode(bytes: Window<'_>) -> Window<'_> {
    let mut text = Window::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes));
    skip_marks(&mut text);
    text
}

/// Joined files keep their byte-order marks, so readers call this wherever a file may have begun.
/// Tells whether there was one.
pub(super) fn skip_marks(text: &mut Window<'_>) -> bool {
    let start = text.position();
    while text.eat("\u{feff}".as_bytes()) {}
    text.position() > start
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn read(bytes: &[u8], limit: usize) -> Result<String, String> {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(bytes).unwrap();
        read_text(file.path(), limit).map_err(|error| error.to_string())
    }

    fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(to_bytes).collect()
    }

    #[test]
    fn utf_8_and_marked_utf_16_give_the_same_text_packed_or_not() {
        let text = "name = 'é \u{fffd} 🙂 \u{feff}'\r\n".repeat(2000);
        let marked = format!("\u{feff}{text}");
        for form in
            [utf16(&marked, u16::to_le_bytes), utf16(&marked, u16::to_be_bytes), marked.into(), text.clone().into()]
        {
            let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            packed.write_all(&form).unwrap();
            assert!(read(&form, text.len()).unwrap() == text);
            assert!(read(&packed.finish().unwrap(), text.len()).unwrap() == text);
        }
        assert_eq!([&b""[..], b"x", b"\xFF\xFEx\0"].map(|bytes| read(bytes, 9).unwrap()), ["", "x", "x"]);
    }

    #[test]
    fn any_other_encoding_is_an_error_that_says_what_to_do() {
        let forms: [&[u8]; 6] =
            [b"caf\xE9", b"\xEF\xBB\xBFcaf\xE9", b"a\0b\0", b"\0a\0b", b"\xFF\xFE\0\0a\0\0\0", b"\0\0\xFE\xFF\0\0\0a"];
        for bytes in forms {
            assert!(read(bytes, 9).unwrap_err().ends_with(SAVE_AS_UTF8), "{bytes:?}");
        }
    }

    #[test]
    fn an_error_names_its_cause() {
        for (bytes, cause) in [
            (&b"a\ncaf\xE9"[..], "line 2 is not valid UTF-8"),
            (b"\x1F\x8B\x08", "gzip data is cut short"),
            (b"ten bytes.", "larger than the limit"),
        ] {
            assert!(read(bytes, 9).unwrap_err().contains(cause), "{cause}: {:?}", read(bytes, 9));
        }
    }
}
