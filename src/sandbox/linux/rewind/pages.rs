//! Copies a set of pages from a keeper to its worker.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::Pid;

/// Pages go through a buffer that fits the processor's cache. It is a multiple of every page size.
const BATCH_BYTES: usize = 128 << 10;
/// For all workers together.
const MAX_SAVED_BYTES: usize = 12 << 20;
/// The part of that which only the busiest workers get, so that others cannot crowd them out.
const KEPT_FOR_BUSIEST: usize = 2 << 20;

static SAVED_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Ranges of addresses, in rising order, none of which touches the next.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Runs(Vec<Range<usize>>);

impl From<Range<usize>> for Runs {
    fn from(addresses: Range<usize>) -> Self {
        Self(vec![addresses])
    }
}

impl Runs {
    pub fn add(&mut self, addresses: Range<usize>) {
        match self.0.last_mut() {
            Some(last) if last.end == addresses.start => last.end = addresses.end,
            _ => self.0.push(addresses),
        }
    }

    /// The addresses that `other` lacks.
    pub fn beyond(&self, other: &Self) -> Self {
        let (mut rest, mut holes) = (Self::default(), other.iter().peekable());
        for mut run in self.iter() {
            while !run.is_empty() {
                while holes.next_if(|hole| hole.end <= run.start).is_some() {}
                let hole = holes.peek().filter(|hole| hole.start < run.end).cloned().unwrap_or(run.end..run.end);
                if run.start < hole.start {
                    rest.add(run.start..hole.start);
                }
                run.start = hole.end;
            }
        }
        rest
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(Range::len).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().cloned()
    }

    /// All but the last have exactly `bytes`.
    fn in_batches(&self, bytes: usize) -> Vec<Self> {
        let (mut batches, mut batch, mut room) = (Vec::new(), Self::default(), bytes);
        for mut run in self.iter() {
            while !run.is_empty() {
                let taken = run.len().min(room);
                batch.add(run.start..run.start + taken);
                (run.start, room) = (run.start + taken, room - taken);
                if room == 0 {
                    batches.push(std::mem::take(&mut batch));
                    room = bytes;
                }
            }
        }
        batches.extend((room < bytes).then_some(batch));
        batches
    }
}

/// What the keeper holds at some addresses.
pub struct Pages {
    keeper: Pid,
    batches: Vec<Runs>,
    /// failmap's own copy of the first batches.
    saved: Vec<Vec<u8>>,
    /// What `saved` counts for in [`SAVED_BYTES`].
    charged: usize,
}

impl Pages {
    pub fn new(keeper: Pid) -> Self {
        Self { keeper, batches: Vec::new(), saved: Vec::new(), charged: 0 }
    }

    pub fn add(&mut self, addresses: &Runs) {
        self.batches.extend(addresses.in_batches(BATCH_BYTES));
    }

    /// Keeps a copy, if there is room for one. Reading from the keeper costs as much as writing to the worker.
    pub fn save(&mut self, is_busiest: bool) -> io::Result<()> {
        let room = MAX_SAVED_BYTES - if is_busiest { 0 } else { KEPT_FOR_BUSIEST };
        let unsaved = &self.batches[self.saved.len()..];
        let bytes: usize = unsaved.iter().map(Runs::bytes).sum();
        let reserve = |taken: usize| Some(taken + bytes).filter(|&total| total <= room);
        if SAVED_BYTES.try_update(Ordering::Relaxed, Ordering::Relaxed, reserve).is_ok() {
            self.charged += bytes;
            for batch in unsaved {
                let mut contents = vec![0; batch.bytes()];
                read(self.keeper, batch, &mut contents)?;
                self.saved.push(contents);
            }
        }
        Ok(())
    }

    pub fn forget(&mut self) {
        self.saved.clear();
        SAVED_BYTES.fetch_sub(std::mem::take(&mut self.charged), Ordering::Relaxed);
    }

    pub fn write_to(&self, worker: Pid) -> io::Result<()> {
        self.batches.iter().zip(&self.saved).try_for_each(|(batch, saved)| write(worker, batch, saved))?;
        let mut buffer = Vec::new();
        self.batches[self.saved.len()..].iter().try_for_each(|batch| {
            buffer.resize(BATCH_BYTES, 0);
            read(self.keeper, batch, &mut buffer)?;
            write(worker, batch, &buffer)
        })
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        self.forget();
    }
}

/// Fills the start of `buffer`.
fn read(process: Pid, addresses: &Runs, buffer: &mut [u8]) -> io::Result<()> {
    let ours = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    // SAFETY: `ours` is a buffer that may be written.
    unsafe { transfer(libc::SYS_process_vm_readv, process, addresses, ours) }
}

/// Copies from the start of `contents`.
fn write(process: Pid, addresses: &Runs, contents: &[u8]) -> io::Result<()> {
    let ours = libc::iovec { iov_base: contents.as_ptr().cast_mut().cast(), iov_len: contents.len() };
    // SAFETY: this call only reads `ours`.
    unsafe { transfer(libc::SYS_process_vm_writev, process, addresses, ours) }
}

/// # Safety
/// `ours` must be memory that `call` may use.
unsafe fn transfer(call: libc::c_long, process: Pid, addresses: &Runs, ours: libc::iovec) -> io::Result<()> {
    let span = |run: Range<usize>| libc::iovec { iov_base: run.start as *mut _, iov_len: run.len() };
    let theirs: Vec<libc::iovec> = addresses.iter().map(span).collect();
    // SAFETY: of this process's memory, the kernel touches only `ours` and the list.
    match unsafe { libc::syscall(call, process.as_raw_pid(), &ours, 1usize, theirs.as_ptr(), theirs.len(), 0usize) } {
        -1 => Err(io::Error::last_os_error()),
        copied if copied as usize == addresses.bytes() => Ok(()),
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_cover_each_address_once() {
        let mut runs = Runs::default();
        [0..2, 2..3, 5..12].into_iter().for_each(|run| runs.add(run));
        let ends = |batch: &Runs| batch.iter().map(|run| (run.start, run.end)).collect::<Vec<_>>();
        let batches: Vec<_> = runs.in_batches(4).iter().map(ends).collect();
        assert_eq!(batches, [vec![(0, 3), (5, 6)], vec![(6, 10)], vec![(10, 12)]]);
    }

    #[test]
    fn a_hole_splits_shortens_or_removes_the_runs_that_it_touches() {
        let without = |holes: &[Range<usize>]| Runs(vec![0..4, 6..8, 10..20]).beyond(&Runs(holes.to_vec())).0;
        assert_eq!(without(&[12..14, 16..17]), [0..4, 6..8, 10..12, 14..16, 17..20]);
        assert_eq!(without(&[2..11, 19..30]), [0..2, 11..19]);
        assert_eq!(without(&[4..6, 8..9]), [0..4, 6..8, 10..20]);
    }

    /// This process stands in for both the keeper and the worker.
    #[test]
    fn a_saved_copy_is_written_back_until_it_is_forgotten() {
        let own = rustix::process::getpid();
        let before: Vec<u8> = (0..5 * BATCH_BYTES / 2).map(|place| (place % 251) as u8).collect();
        let mut memory = before.clone();
        let (mut runs, start) = (Runs::default(), memory.as_mut_ptr().expose_provenance());
        runs.add(start..start + memory.len());
        let mut pages = Pages::new(own);
        pages.add(&runs);
        // The workers of other tests may hold all the room for a moment.
        while pages.saved.is_empty() {
            pages.save(true).unwrap();
        }
        memory.fill(7);
        pages.write_to(own).unwrap();
        assert!(*std::hint::black_box(&memory) == before);

        pages.forget();
        memory.fill(7);
        pages.write_to(own).unwrap();
        assert!(std::hint::black_box(&memory).iter().all(|&byte| byte == 7));
    }
}
