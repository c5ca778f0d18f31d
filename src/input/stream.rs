//! Standard input and pipes, which can be read only once unless a copy is kept.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;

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
