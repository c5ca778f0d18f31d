//! Finds the pages that a stopped worker has written, and copies them back from its keeper.
//!
//! A fork shares every page, and a write ends the sharing. So the kernel's page map tells which
//! pages may differ from the keeper's. A page that is put back stays the worker's own, which is the
//! gain: the next script writes to it without a page fault.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::Pid;

use super::pages::{Pages, Runs};

/// Bits of an entry in `/proc/PID/pagemap`.
const PRESENT: u64 = 1 << 63;
const SWAPPED: u64 = 1 << 62;
const OF_A_FILE: u64 = 1 << 61;
const EXCLUSIVE: u64 = 1 << 56;
const ENTRY_BYTES: usize = 8;

/// Past this, copying pages back costs more than forking.
const MAX_WRITTEN_BYTES: usize = 6 << 20;
/// What a worker has written after this many rewinds is taken for what its scripts usually write.
const REWINDS_TO_SETTLE: u32 = 4;
/// Copying this much costs about as much as a new worker.
const MAX_WASTED_BYTES: usize = 24 << 20;
/// A worker counts as busy after this many rewinds without a rest.
const REWINDS_TO_BE_BUSY: u32 = 2;
/// It is among the busiest if it has had a script this often, on average.
const BUSIEST_PACE: Duration = Duration::from_millis(10);
/// How many entries of the page map are read at once.
const ENTRIES_AT_ONCE: usize = 2048;

/// What tells whether the page map has to be read again, and whether the mappings are as before.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Counters {
    faults: u64,
    address_space: u64,
}

pub struct Memory {
    worker: Pid,
    page_map: File,
    status: File,
    /// The worker's filter reports any call that could change this list.
    writable: Runs,
    address_space: u64,
    /// The worker overwrites these addresses itself, which is far cheaper.
    self_clearing: Range<usize>,
    /// These are never copied back. The kernel may kill a process in which they have changed.
    kernel_owned: Vec<Range<usize>>,
    /// The count of page faults at which the page map was last read.
    faults: Option<u64>,
    /// Every page that has been written so far.
    written: Runs,
    /// What belongs in them.
    pages: Pages,
    born: Instant,
    rewinds: u32,
    rewinds_since_rest: u32,
    usual_bytes: usize,
    /// Copied so far only because some script wrote far more than is usual.
    wasted_bytes: usize,
}

impl Memory {
    /// Both must be stopped, and the worker must not have seen a script.
    pub fn new(worker: Pid, keeper: Pid, self_clearing: Range<usize>, kernel_owned: Vec<Range<usize>>) -> Result<Self> {
        // SAFETY: the request takes no pointer. A kernel that does not know it cannot merge this way.
        let merges = unsafe { libc::prctl(libc::PR_GET_MEMORY_MERGE, 0usize, 0usize, 0usize, 0usize) } == 1;
        ensure!(!merges, "the kernel merges equal pages (KSM), which would make a written page look shared");
        let maps = fs::read(format!("/proc/{worker}/maps"))?;
        ensure!(maps == fs::read(format!("/proc/{keeper}/maps"))?, "its mappings do not survive a fork");
        let status = File::open(format!("/proc/{worker}/stat"))?;
        Ok(Self {
            worker,
            page_map: File::open(format!("/proc/{worker}/pagemap")).context("cannot open its page map")?,
            writable: writable_mappings(&String::from_utf8_lossy(&maps))?,
            address_space: counters(&status)?.address_space,
            status,
            self_clearing,
            kernel_owned,
            faults: None,
            written: Runs::default(),
            pages: Pages::new(keeper),
            born: Instant::now(),
            rewinds: 0,
            rewinds_since_rest: 0,
            usual_bytes: 0,
            wasted_bytes: 0,
        })
    }

    /// After an error the worker must not run again.
    pub fn restore(&mut self) -> Result<()> {
        let now = counters(&self.status)?;
        // The stack is the one mapping that can grow without a system call.
        ensure!(now.address_space == self.address_space, "its stack has grown");
        // It takes a fault to write to a page that was shared or absent.
        if self.faults != Some(now.faults) {
            let written = self.find_written()?;
            self.pages.add(&written.beyond(&self.written));
            self.written = written;
            self.faults = Some(now.faults);
        }
        self.require_worthwhile()?;
        self.rewinds_since_rest += 1;
        if self.rewinds_since_rest >= REWINDS_TO_BE_BUSY {
            self.pages.save(self.born.elapsed() < BUSIEST_PACE * self.rewinds)?;
        }
        Ok(self.pages.write_to(self.worker)?)
    }

    /// Leaves the room for saved pages to busier workers.
    pub fn rest(&mut self) {
        self.rewinds_since_rest = 0;
        self.pages.forget();
    }

    /// A page that one script wrote is put back after every later one, so one script can slow a worker for good.
    fn require_worthwhile(&mut self) -> Result<()> {
        let bytes = self.written.bytes();
        self.rewinds += 1;
        if self.rewinds <= REWINDS_TO_SETTLE {
            self.usual_bytes = bytes;
        } else if bytes > self.usual_bytes * 3 / 2 {
            self.wasted_bytes += bytes - self.usual_bytes;
        }
        ensure!(bytes <= MAX_WRITTEN_BYTES && self.wasted_bytes <= MAX_WASTED_BYTES, "it has written too much");
        Ok(())
    }

    fn find_written(&self) -> Result<Runs> {
        let page = rustix::param::page_size();
        let (mut runs, mut entries) = (Runs::default(), [[0; ENTRY_BYTES]; ENTRIES_AT_ONCE]);
        for mapping in self.writable.iter() {
            for start in mapping.clone().step_by(ENTRIES_AT_ONCE * page) {
                let entries = &mut entries[..ENTRIES_AT_ONCE.min((mapping.end - start) / page)];
                self.page_map.read_exact_at(entries.as_flattened_mut(), (start / page * ENTRY_BYTES) as u64)?;
                for (entry, address) in entries.iter().zip((start..).step_by(page)) {
                    let clears_itself = self.self_clearing.start <= address && address + page <= self.self_clearing.end;
                    if may_be_written(u64::from_ne_bytes(*entry)) && !clears_itself {
                        runs.add(address..address + page);
                    }
                }
            }
        }
        // Every fork writes to its stack, so an empty answer is a page map that tells nothing.
        ensure!(runs.bytes() > 0, "the kernel does not show which pages were written");
        Ok(self.kernel_owned.iter().cloned().fold(runs, |runs, fields| runs.beyond(&fields.into())))
    }
}

/// A written page is swapped out, or else is present, no longer the file's and mapped only here.
/// An absent page was never written, since discarding one takes a call that retires the worker.
fn may_be_written(entry: u64) -> bool {
    entry & SWAPPED != 0 || entry & (PRESENT | OF_A_FILE | EXCLUSIVE) == PRESENT | EXCLUSIVE
}

fn writable_mappings(maps: &str) -> Result<Runs> {
    let mut writable = Runs::default();
    for row in maps.lines() {
        let mut fields = row.split([' ', '-']).take(2).map(|field| usize::from_str_radix(field, 16));
        let (Some(Ok(start)), Some(Ok(end)), Some(rights)) = (fields.next(), fields.next(), row.split(' ').nth(1))
        else {
            bail!("cannot read its list of mappings");
        };
        if rights.contains('w') {
            ensure!(rights.ends_with('p'), "it shares writable memory");
            writable.add(start..end);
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
        assert_eq!(writable_mappings(maps).unwrap().iter().collect::<Vec<_>>(), [0x2000..0x5000, 0x8000..0x9000]);
        assert!(writable_mappings(&maps.replace("r--s", "rw-s")).is_err());
    }
}
