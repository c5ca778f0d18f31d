//! Finds the pages that a stopped worker has written, and copies them back from its keeper.
//!
//! A fork shares every page, and a write ends the sharing. So the kernel's page map tells which
//! pages may differ from the keeper's. A page that is put back stays the worker's own, which is the
//! gain: the next script writes to it without a page fault.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::Pid;

/// Bits of an entry in `/proc/PID/pagemap`.
const PRESENT: u64 = 1 << 63;
const SWAPPED: u64 = 1 << 62;
const OF_A_FILE: u64 = 1 << 61;
const EXCLUSIVE: u64 = 1 << 56;
const ENTRY_BYTES: usize = 8;

/// Past this, copying pages back costs more than forking.
const MOST_WRITTEN_BYTES: usize = 6 << 20;
/// Pages go through a buffer that fits the processor's cache.
const BATCH_BYTES: usize = 128 << 10;

/// What tells whether the page map has to be read again, and whether the mappings are as before.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Counters {
    faults: u64,
    address_space: u64,
}

pub struct Memory {
    worker: Pid,
    keeper: Pid,
    page_map: File,
    status: File,
    /// Addresses. The worker's filter reports any call that could change this list.
    writable: Vec<Range<usize>>,
    address_space: u64,
    /// The count of page faults at which `written` was found.
    faults: Option<u64>,
    /// Addresses, in batches of at most [`BATCH_BYTES`].
    written: Vec<Vec<Range<usize>>>,
    buffer: Vec<u8>,
}

impl Memory {
    /// Both must be stopped, and the worker must not have seen a script.
    pub fn new(worker: Pid, keeper: Pid) -> Result<Self> {
        // SAFETY: the request takes no pointer. A kernel that does not know it cannot merge this way.
        let merges = unsafe { libc::prctl(libc::PR_GET_MEMORY_MERGE, 0usize, 0usize, 0usize, 0usize) } == 1;
        ensure!(!merges, "the kernel merges equal pages (KSM), which would make a written page look shared");
        let maps = fs::read(format!("/proc/{worker}/maps"))?;
        ensure!(maps == fs::read(format!("/proc/{keeper}/maps"))?, "its mappings do not survive a fork");
        let status = File::open(format!("/proc/{worker}/stat"))?;
        Ok(Self {
            worker,
            keeper,
            page_map: File::open(format!("/proc/{worker}/pagemap")).context("cannot open its page map")?,
            writable: writable_mappings(&String::from_utf8_lossy(&maps))?,
            address_space: counters(&status)?.address_space,
            status,
            faults: None,
            written: Vec::new(),
            buffer: vec![0; BATCH_BYTES.max(rustix::param::page_size())],
        })
    }

    pub fn restore(&mut self) -> Result<()> {
        let now = counters(&self.status)?;
        // The stack is the one mapping that can grow without a system call.
        ensure!(now.address_space == self.address_space, "its stack has grown");
        // It takes a fault to write to a page that was shared or absent.
        if self.faults != Some(now.faults) {
            self.written = in_batches(self.find_written()?, self.buffer.len());
            self.faults = Some(now.faults);
        }
        for batch in &self.written {
            let bytes = &mut self.buffer[..batch.iter().map(Range::len).sum()];
            transfer(libc::SYS_process_vm_readv, self.keeper, batch, bytes)?;
            transfer(libc::SYS_process_vm_writev, self.worker, batch, bytes)?;
        }
        Ok(())
    }

    fn find_written(&mut self) -> Result<Vec<Range<usize>>> {
        let page = rustix::param::page_size();
        let (mut runs, step) = (Vec::<Range<usize>>::new(), self.buffer.len() / ENTRY_BYTES * page);
        for mapping in &self.writable {
            for start in mapping.clone().step_by(step) {
                let entries = &mut self.buffer[..step.min(mapping.end - start) / page * ENTRY_BYTES];
                self.page_map.read_exact_at(entries, (start / page * ENTRY_BYTES) as u64)?;
                let pages = entries.as_chunks().0.iter().zip((start..).step_by(page));
                for (_, address) in pages.filter(|(entry, _)| may_be_written(u64::from_ne_bytes(**entry))) {
                    match runs.last_mut() {
                        Some(run) if run.end == address => run.end += page,
                        _ => runs.push(address..address + page),
                    }
                }
            }
        }
        // Every fork writes to its stack, so an empty answer is a page map that tells nothing.
        ensure!(!runs.is_empty(), "the kernel does not show which pages were written");
        ensure!(runs.iter().map(Range::len).sum::<usize>() <= MOST_WRITTEN_BYTES, "it has written too much");
        Ok(runs)
    }
}

/// A written page is swapped out, or else is present, no longer the file's and mapped only here.
/// An absent page was never written, since discarding one takes a call that retires the worker.
fn may_be_written(entry: u64) -> bool {
    entry & SWAPPED != 0 || entry & (PRESENT | OF_A_FILE | EXCLUSIVE) == PRESENT | EXCLUSIVE
}

fn writable_mappings(maps: &str) -> Result<Vec<Range<usize>>> {
    let mut writable = Vec::<Range<usize>>::new();
    for row in maps.lines() {
        let mut fields = row.split([' ', '-']).take(2).map(|field| usize::from_str_radix(field, 16));
        let (Some(Ok(start)), Some(Ok(end)), Some(rights)) = (fields.next(), fields.next(), row.split(' ').nth(1))
        else {
            bail!("cannot read its list of mappings");
        };
        if rights.contains('w') {
            ensure!(rights.ends_with('p'), "it shares writable memory");
            match writable.last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => writable.push(start..end),
            }
        }
    }
    Ok(writable)
}

fn counters(status: &File) -> Result<Counters> {
    let mut line = [0; 1024];
    let length = status.read_at(&mut line, 0)?;
    // The name comes before the numbers, and may hold anything.
    let numbers = &line[memchr::memrchr(b')', &line[..length]).unwrap_or(length)..length];
    // Fields are numbered as in proc_pid_stat(5), where the name is the second.
    let field = |number: usize| -> Result<u64> {
        Ok(str::from_utf8(numbers)?.split(' ').nth(number - 2).context("its status is cut short")?.parse()?)
    };
    Ok(Counters { faults: field(10)? + field(12)?, address_space: field(23)? })
}

fn in_batches(runs: Vec<Range<usize>>, most_bytes: usize) -> Vec<Vec<Range<usize>>> {
    let (mut batches, mut batch, mut room) = (Vec::new(), Vec::new(), most_bytes);
    for mut run in runs {
        while !run.is_empty() {
            let taken = run.len().min(room);
            batch.push(run.start..run.start + taken);
            (run.start, room) = (run.start + taken, room - taken);
            if room == 0 {
                batches.push(std::mem::take(&mut batch));
                room = most_bytes;
            }
        }
    }
    batches.extend((!batch.is_empty()).then_some(batch));
    batches
}

/// Copies between `bytes` and the `addresses` of another process, in the direction of `call`.
fn transfer(call: libc::c_long, process: Pid, addresses: &[Range<usize>], bytes: &mut [u8]) -> io::Result<()> {
    let span = |run: &Range<usize>| libc::iovec { iov_base: run.start as *mut _, iov_len: run.len() };
    let theirs: Vec<libc::iovec> = addresses.iter().map(span).collect();
    let ours = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    // SAFETY: of this process's memory, the kernel touches only `bytes` and the two lists.
    match unsafe { libc::syscall(call, process.as_raw_pid(), &ours, 1usize, theirs.as_ptr(), theirs.len(), 0usize) } {
        -1 => Err(io::Error::last_os_error()),
        copied if copied as usize == bytes.len() => Ok(()),
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_is_put_back_unless_it_is_shared_a_files_or_absent() {
        for written in [PRESENT | EXCLUSIVE, SWAPPED, SWAPPED | EXCLUSIVE] {
            assert!(may_be_written(written), "{written:#x}");
        }
        for untouched in [0, PRESENT, PRESENT | OF_A_FILE, PRESENT | OF_A_FILE | EXCLUSIVE] {
            assert!(!may_be_written(untouched), "{untouched:#x}");
        }
    }

    #[test]
    fn every_writable_mapping_is_listed_and_a_shared_one_is_refused() {
        let maps = "1000-2000 r--p 0 fe:00 1 /a-b\n2000-3000 rw-p 0 fe:00 1 /a-b\n3000-5000 rw-p 0 00:00 0\n\
                    6000-7000 r--s 0 fe:00 2 /c\n8000-9000 -w-p 0 00:00 0 [stack]\n";
        assert_eq!(writable_mappings(maps).unwrap(), [0x2000..0x5000, 0x8000..0x9000]);
        assert!(writable_mappings(&maps.replace("r--s", "rw-s")).is_err());
    }

    #[test]
    fn batches_cover_each_address_once() {
        assert_eq!(in_batches(vec![0..3, 5..12], 4), [vec![0..3, 5..6], vec![6..10; 1], vec![10..12; 1]]);
    }
}
