//! A list kept in an unlinked temp file, so that memory stays level however long a run is.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::marker::PhantomData;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

const BUFFER: usize = 1 << 16;

/// The context of every error of a spool: the fault is ours or the machine's, never the input's.
#[derive(Debug, thiserror::Error)]
#[error("cannot keep the results in {}", std::env::temp_dir().display())]
pub struct SpoolFault;

/// Items as lines of JSON: first those in `file`, then those in `tail`.
pub struct Spool<T> {
    /// Made when `tail` first fills, so that a small run needs none.
    file: Option<File>,
    file_bytes: u64,
    tail: Vec<u8>,
    count: u64,
    item: PhantomData<fn(T) -> T>,
}

impl<T> Default for Spool<T> {
    fn default() -> Self {
        Self { file: None, file_bytes: 0, tail: Vec::new(), count: 0, item: PhantomData }
    }
}

impl<T: Serialize + DeserializeOwned> Spool<T> {
    pub fn push(&mut self, item: &T) -> Result<()> {
        serde_json::to_writer(&mut self.tail, item).context(SpoolFault)?;
        self.tail.push(b'\n');
        self.count += 1;
        if self.tail.len() >= BUFFER {
            self.spill().context(SpoolFault)?;
        }
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        file.write_all_at(&self.tail, self.file_bytes)?;
        self.file_bytes += self.tail.len() as u64;
        self.tail.clear();
        Ok(())
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// Where the next item will start.
    pub fn end(&self) -> u64 {
        self.file_bytes + self.tail.len() as u64
    }

    pub fn iter(&self) -> impl Iterator<Item = Result<T>> {
        self.between(0..self.end())
    }

    /// The items pushed between two calls of [`end`](Self::end).
    pub fn between(&self, range: Range<u64>) -> impl Iterator<Item = Result<T>> {
        self.lines(range).map(|line| serde_json::from_str(&line.context(SpoolFault)?).context(SpoolFault))
    }

    /// Writes the items as a JSON array, one to a line, without parsing them again.
    pub fn write_array(&self, out: &mut dyn Write) -> Result<()> {
        out.write_all(b"[")?;
        for (index, line) in self.lines(0..self.end()).enumerate() {
            out.write_all(if index == 0 { b"\n    " } else { b",\n    " })?;
            out.write_all(line.context(SpoolFault)?.as_bytes())?;
        }
        Ok(out.write_all(if self.count == 0 { b"]" } else { b"\n  ]" })?)
    }

    fn lines(&self, range: Range<u64>) -> impl Iterator<Item = io::Result<String>> {
        let length = range.end - range.start;
        BufReader::with_capacity(BUFFER, Reader { spool: self, at: range.start }.take(length)).lines()
    }
}

/// Reads by position, so that several can be open at once.
struct Reader<'a, T> {
    spool: &'a Spool<T>,
    at: u64,
}

impl<T> Read for Reader<'_, T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Spool { file, file_bytes, tail, .. } = self.spool;
        let length = match file {
            Some(file) if self.at < *file_bytes => {
                let length = buffer.len().min((file_bytes - self.at) as usize);
                file.read_exact_at(&mut buffer[..length], self.at)?;
                length
            }
            _ => (&tail[(self.at - file_bytes) as usize..]).read(buffer)?,
        };
        self.at += length as u64;
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_come_back_in_order_from_the_file_and_the_tail() -> Result<()> {
        let mut spool = Spool::default();
        let mut marks = Vec::new();
        for n in 0..50_000_u32 {
            marks.push(spool.end());
            spool.push(&n)?;
        }
        assert!(spool.file.is_some() && !spool.tail.is_empty());
        assert!(spool.iter().map(Result::unwrap).eq(0..50_000));
        assert!(spool.between(marks[7]..marks[49_999]).map(Result::unwrap).eq(7..49_999));

        let mut array = Vec::new();
        spool.write_array(&mut array)?;
        assert!(serde_json::from_slice::<Vec<u32>>(&array)?.into_iter().eq(0..50_000));
        Ok(())
    }
}
