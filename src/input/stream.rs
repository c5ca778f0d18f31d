//! Bytes that go by once: standard input and pipes, the copy that is kept of them, and a file's digest.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::rc::Rc;

use sha2::{Digest, Sha256};

use super::unpack::explained;

/// `-` is standard input.
pub fn open(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    Ok(if path.as_os_str() == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}

pub struct Stream {
    source: Box<dyn Read + Send>,
    /// An unlinked file with everything read so far.
    copy: Option<File>,
    /// A terminal would wait for more after its end.
    ended: bool,
}

impl Stream {
    /// Gives `None` for a file or folder, which can simply be opened again.
    pub fn open(path: &Path, keep_copy: bool) -> io::Result<Option<Self>> {
        if path.as_os_str() != "-" && fs::metadata(path).map(|found| found.is_file() || found.is_dir())? {
            return Ok(None);
        }
        let source = open(path)?;
        let copy = keep_copy.then(tempfile::tempfile).transpose().map_err(copy_failed)?;
        Ok(Some(Self { source, copy, ended: false }))
    }

    pub fn restart(&mut self) -> io::Result<&mut Self> {
        self.copy.as_mut().map(File::rewind).transpose()?;
        Ok(self)
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let replayed = self.copy.as_mut().map_or(Ok(0), |copy| copy.read(buffer))?;
        if replayed > 0 || self.ended || buffer.is_empty() {
            return Ok(replayed);
        }
        let count = self.source.read(buffer)?;
        self.ended = count == 0;
        if let Some(copy) = &mut self.copy {
            copy.write_all(&buffer[..count]).map_err(copy_failed)?;
        }
        Ok(count)
    }
}

/// Copies a stream to an unlinked file, which is left at its start.
pub fn store(stream: &mut dyn Read) -> io::Result<File> {
    let mut copy = tempfile::tempfile().map_err(copy_failed)?;
    let mut buffer = vec![0; 64 << 10];
    while let count @ 1.. = stream.read(&mut buffer)? {
        copy.write_all(&buffer[..count]).map_err(copy_failed)?;
    }
    copy.rewind().map(|()| copy)
}

fn copy_failed(error: io::Error) -> io::Error {
    explained(format!("no copy of it can be kept in {}: {error}", std::env::temp_dir().display()))
}

/// Takes a file's digest as it goes by, so that the digest is of the very bytes that were used.
#[derive(Clone, Default)]
pub struct FileDigest(Rc<RefCell<DigestState>>);

#[derive(Default)]
struct DigestState {
    hash: Sha256,
    is_whole: bool,
}

impl FileDigest {
    pub fn over<R: Read>(&self, content: R) -> impl Read + use<R> {
        Hashed { content, digest: self.clone() }
    }

    /// `None` unless the file was read to its end.
    pub fn finish(&self) -> Option<String> {
        let progress = self.0.borrow();
        progress.is_whole.then(|| hex::encode(progress.hash.clone().finalize()))
    }
}

struct Hashed<R> {
    content: R,
    digest: FileDigest,
}

impl<R: Read> Read for Hashed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.content.read(buffer)?;
        let mut progress = self.digest.0.borrow_mut();
        progress.hash.update(&buffer[..count]);
        progress.is_whole = count == 0;
        Ok(count)
    }
}
