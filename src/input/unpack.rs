//! Recognises packed data, unpacks gzip, and bounds how much any packing may unpack to.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::rc::Rc;

use flate2::bufread::GzDecoder;
use memchr::memchr3_iter;

pub const GZIP_MAGIC: &[u8] = &[0x1F, 0x8B];
/// Any file may unpack to this much, and to [`MAX_RATIO`] times its own size on top.
const FREE_BYTES: u64 = 256 << 20;
const MAX_RATIO: u64 = 500;
/// Reading takes time for each line and value, so data that is past the ratio may hold only so many.
const MAX_PIECES_PAST_RATIO: u64 = 8_000_000;

pub fn exceeds_ratio(unpacked: u64, packed: u64) -> bool {
    unpacked > packed.saturating_mul(MAX_RATIO)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Packing {
    Gzip,
    Zip,
    Tar,
}

impl Packing {
    /// `head` is the first 512 bytes.
    pub fn detect(head: &[u8]) -> Option<Self> {
        match head {
            _ if head.starts_with(GZIP_MAGIC) => Some(Self::Gzip),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] | [b'P', b'K', 7, 8, ..] => Some(Self::Zip),
            _ if head.contains(&0) && is_tar_header(head) => Some(Self::Tar),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zip => "zip",
            Self::Tar => "tar",
        }
    }

    /// Words a decoder's error. One from the system or from a layer below is already clear.
    pub fn explain(self, error: io::Error) -> io::Error {
        if error.raw_os_error().is_some() || error.get_ref().is_some_and(|inner| inner.is::<DescribedError>()) {
            return error;
        }
        match error.kind() {
            io::ErrorKind::UnexpectedEof => self.cut_short(),
            _ => explained(format!("the {} data is damaged ({error}); download it again", self.name())),
        }
    }

    pub fn cut_short(self) -> io::Error {
        explained(format!("the {} data is cut short; download it again", self.name()))
    }
}

/// The oldest format has no mark, and is known by its checksum.
fn is_tar_header(head: &[u8]) -> bool {
    let has_checksum = || {
        let mut header = tar::Header::from_byte_slice(head).clone();
        let stated = header.cksum().ok();
        header.set_cksum();
        stated.is_some() && stated == header.cksum().ok()
    };
    matches!(head.get(257..263), Some(b"ustar\0" | b"ustar ")) || head.len() == 512 && has_checksum()
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct DescribedError(String);

pub fn explained(message: String) -> io::Error {
    io::Error::other(DescribedError(message))
}

/// How far one outermost file has been unpacked. Clones share the count.
#[derive(Default, Clone)]
pub struct UnpackLimit {
    packed: Rc<Cell<u64>>,
    unpacked: Rc<Cell<u64>>,
    /// Line ends and the marks between JSON values, counted only in data that is past the ratio.
    pieces: Rc<Cell<u64>>,
}

impl UnpackLimit {
    pub fn packed_bytes(&self) -> u64 {
        self.packed.get()
    }

    pub fn is_passed(&self) -> bool {
        exceeds_ratio(self.unpacked.get().saturating_sub(FREE_BYTES), self.packed.get())
            || self.pieces.get() > MAX_PIECES_PAST_RATIO
    }

    /// Wraps the outermost file, whose bytes raise the limit as they are read.
    pub fn measuring<R: Read>(&self, file: R) -> impl Read + use<R> {
        let packed = Rc::clone(&self.packed);
        Watched(file, move |read: io::Result<&[u8]>| read.map(|bytes| packed.update(|sum| sum + bytes.len() as u64)))
    }

    /// Wraps a decoder, whose output counts against the limit. A zip says beforehand whether a member
    /// is past the ratio, which its size so far cannot show.
    pub fn charging<R: Read>(&self, packing: Packing, decoder: R, is_past_ratio: bool) -> impl Read + use<R> {
        let limit = self.clone();
        Watched(decoder, move |read: io::Result<&[u8]>| {
            let bytes = read.map_err(|error| packing.explain(error))?;
            limit.unpacked.update(|sum| sum + bytes.len() as u64);
            if is_past_ratio || exceeds_ratio(limit.unpacked.get(), limit.packed.get()) {
                let pieces = memchr3_iter(b'\n', b'\r', b',', bytes).chain(memchr3_iter(b'{', b'[', b'"', bytes));
                limit.pieces.set(limit.pieces.get() + pieces.count() as u64);
            }
            if limit.is_passed() {
                let advice = "if you trust it, unpack it yourself";
                return Err(explained(format!(
                    "it unpacks to more than the limit of {MAX_RATIO} times its size; {advice}"
                )));
            }
            Ok(())
        })
    }

    pub fn gunzip<R: Read>(&self, packed: R) -> impl Read + use<R> {
        self.charging(Packing::Gzip, GzipMembers(Some(GzDecoder::new(BufReader::new(packed)))), false)
    }
}

/// Shows the result of every read to a function, which may fail it.
pub struct Watched<R, F>(pub R, pub F);

impl<R: Read, F: FnMut(io::Result<&[u8]>) -> io::Result<()>> Read for Watched<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        match self.0.read(buffer) {
            Ok(count) => (self.1)(Ok(&buffer[..count])).map(|()| count),
            Err(error) => (self.1)(Err(error)).map(|()| 0),
        }
    }
}

impl<R: Seek, F> Seek for Watched<R, F> {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}

/// Unlike flate2's reader of several members, accepts the zeros that bsdtar pads its output with.
struct GzipMembers<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for GzipMembers<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.0.as_mut().map_or(Ok(0), |member| member.read(buffer))?;
            let Some(mut rest) = self.0.take_if(|_| count == 0).map(GzDecoder::into_inner) else { return Ok(count) };
            while rest.fill_buf()?.first() == Some(&0) {
                rest.consume(1);
            }
            if !rest.fill_buf()?.is_empty() {
                self.0 = Some(GzDecoder::new(rest));
            }
        }
    }
}
