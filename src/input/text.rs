//! The one way from bytes to text, for every file that failmap reads.
//!
//! `encoding_rs_io` reads UTF-8, and UTF-16 with a byte-order mark. Four more forms are kept because
//! failmap has always read them: UTF-16 without a mark, UTF-32, marks in the middle of joined files,
//! and Windows-1252 where a digest confirms it. Nothing else is guessed.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};
use std::path::Path;

use encoding_rs::{UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::limits::{MAX_RECORD_BYTES, too_large};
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
    Ok(TextReader { window: decode(bytes), limit, digest })
}

/// The whole of [`open_text`].
pub fn read_text(path: &Path, limit: usize) -> io::Result<String> {
    open_text(path)?.read_all(limit)
}

/// Text as UTF-8. Broken UTF-16 or UTF-32 is an error. Broken UTF-8 is handed on unchanged, so that
/// the parser can say where it is and go on. Nothing is ever replaced.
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
            io::Error::new(
                io::ErrorKind::InvalidData,
                format!("line {line} is not valid UTF-8; save the file as UTF-8"),
            )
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
pub(super) fn decode(mut bytes: Window<'_>) -> Window<'_> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.utf8_passthru(true).strip_bom(true);
    let mut text = match Wide::detect(&mut bytes) {
        None => Window::new(decoder.build(bytes)),
        Some(form) => {
            let utf16 = (form.unit_size == 2).then_some(if form.big_endian { UTF_16BE } else { UTF_16LE });
            Window::new(decoder.encoding(utf16).build(WholeCharacters { bytes, form, ready: io::Cursor::default() }))
        }
    };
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

/// Text that is not UTF-8, read as Windows-1252. The caller must have it confirmed by a digest.
pub(super) fn windows_1252(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0
}

/// Tells text saved as Windows-1252 from damaged UTF-8, which has whole characters elsewhere or
/// bytes that no such text holds.
pub(super) fn is_windows_1252(bytes: &[u8]) -> bool {
    let is_foreign = |byte: &u8| matches!(byte, 0x81 | 0x8D | 0x8F | 0x90 | 0x9D | 0xFF);
    bytes.utf8_chunks().all(|chunk| chunk.valid().is_ascii() && !chunk.invalid().iter().any(is_foreign))
}

/// Binary data can start like UTF-16, but soon has a control character or a broken one.
pub(super) fn only_starts_like_wide_text(bytes: &mut Window<'_>) -> bool {
    let Some(form) = Wide::detect(bytes) else { return false };
    let mut rest = bytes.head(512);
    while let Some((_, size)) = form.character(rest).filter(|(c, _)| !c.is_control() || c.is_whitespace()) {
        rest = &rest[size..];
    }
    rest.len() >= 4
}

/// UTF-16 or UTF-32.
#[derive(Debug, Clone, Copy)]
struct Wide {
    unit_size: usize,
    big_endian: bool,
}

impl Wide {
    /// Goes by the byte-order mark, or by the zeros in four ASCII characters.
    fn detect(bytes: &mut Window<'_>) -> Option<Self> {
        // Two bytes rule out wide text, so a short line in a pipe is not kept waiting.
        let head = if bytes.head(2).iter().any(|byte| matches!(byte, 0 | 0xFF)) { bytes.head(16) } else { &[] };
        let forms = [(4, false), (4, true), (2, false), (2, true)];
        forms.into_iter().map(|(unit_size, big_endian)| Self { unit_size, big_endian }).find(|form| {
            let mut units = form.units(head).peekable();
            units.peek() == Some(&0xFEFF) || units.take(4).filter(|unit| (0x09..0x7F).contains(unit)).count() == 4
        })
    }

    fn units(self, bytes: &[u8]) -> impl Iterator<Item = u32> {
        let push = |unit: u32, &byte: &u8| unit << 8 | u32::from(byte);
        let units = bytes.chunks_exact(self.unit_size);
        units.map(move |unit| if self.big_endian { unit.iter().fold(0, push) } else { unit.iter().rfold(0, push) })
    }

    /// The first character and its size in bytes, unless it is broken.
    fn character(self, bytes: &[u8]) -> Option<(char, usize)> {
        if self.unit_size == 4 {
            return Some((char::from_u32(self.units(bytes).next()?)?, 4));
        }
        let character = char::decode_utf16(self.units(bytes).map(|unit| unit as u16)).next()?.ok()?;
        Some((character, character.len_utf16() * 2))
    }
}

/// Ends wide text with an error at its first broken character. The library would put U+FFFD there,
/// which could pass for drift. It has no UTF-32 either, so that is turned into UTF-8 on the way.
struct WholeCharacters<'a> {
    bytes: Window<'a>,
    form: Wide,
    ready: io::Cursor<Vec<u8>>,
}

impl Read for WholeCharacters<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ready.fill_buf()?.is_empty() {
            let data = self.bytes.fill(4);
            let (mut from_utf32, mut used) = (String::new(), 0);
            while let Some((character, size)) = self.form.character(&data[used..]) {
                from_utf32.extend((self.form.unit_size == 4).then_some(character));
                used += size;
            }
            if used == 0 {
                let bits = self.form.unit_size * 8;
                let damage = (!data.is_empty()).then(|| format!("the UTF-{bits} text is damaged or cut short"));
                return self.bytes.take_error().or(damage.map(io::Error::other)).map_or(Ok(0), Err);
            }
            self.ready = io::Cursor::new(if from_utf32.is_empty() { data[..used].to_vec() } else { from_utf32.into() });
            self.bytes.advance(used);
        }
        self.ready.read(buffer)
    }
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

    #[test]
    fn every_encoding_gives_the_same_text_packed_or_not() {
        let text = "name = 'é \u{fffd} 🙂 \u{feff}'\r\n".repeat(2000);
        for marked in [text.clone(), format!("\u{feff}{text}")] {
            let forms: [Vec<u8>; 5] = [
                marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
                marked.chars().flat_map(|c| u32::from(c).to_le_bytes()).collect(),
                marked.chars().flat_map(|c| u32::from(c).to_be_bytes()).collect(),
                marked.into_bytes(),
            ];
            for form in forms {
                let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
                packed.write_all(&form).unwrap();
                assert!(read(&form, text.len()).unwrap() == text);
                assert!(read(&packed.finish().unwrap(), text.len()).unwrap() == text);
            }
        }
        assert_eq!([&b""[..], b"x", b"\xFF\xFE"].map(|bytes| read(bytes, 9).unwrap()), ["", "x", ""]);
    }

    #[test]
    fn damage_is_an_error_and_never_a_replacement_character() {
        for (bytes, cause) in [
            (&b"a\ncaf\xE9"[..], "line 2 is not valid UTF-8"),
            (b"\xEF\xBB\xBFcaf\xE9", "line 1 is not valid UTF-8"),
            (b"\xFF\xFEa\0\x00\xD8b\0", "UTF-16 text is damaged"),
            (b"\xFF\xFEa\0b", "UTF-16 text is damaged"),
            (b"\xFF\xFE\0\0a\0\0\0\0\0\x11\0", "UTF-32 text is damaged"),
            (b"\x1F\x8B\x08", "gzip data is cut short"),
            (b"ten bytes.", "larger than the limit"),
        ] {
            assert!(read(bytes, 9).unwrap_err().contains(cause), "{cause}: {:?}", read(bytes, 9));
        }
    }
}
