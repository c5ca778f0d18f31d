//! What `/proc` tells of a script. The process may end at any moment, so nothing here fails.

use std::collections::HashSet;
use std::fs;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{FileType, Stat};
use rustix::process::Pid;

use crate::sandbox::deleted::Deleted;

/// A path that leads to exactly the object that `pinned` holds.
pub fn own_descriptor(pinned: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", pinned.as_raw_fd())
}

fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn threads(pid: Pid) -> impl Iterator<Item = PathBuf> {
    entries(format!("/proc/{pid}/task"))
}

/// The whole process as a living thread shows it. A main thread that has left shows nothing.
fn process(pid: Pid) -> PathBuf {
    let main = PathBuf::from(format!("/proc/{pid}"));
    let is_alive = |folder: &PathBuf| number_in(folder.join("statm"), 0).is_some_and(|pages| pages > 0);
    if is_alive(&main) {
        return main;
    }
    threads(pid).filter_map(|thread| Some(Path::new("/proc").join(thread.file_name()?))).find(is_alive).unwrap_or(main)
}

fn text(file: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned()
}

fn number_in(file: impl AsRef<Path>, position: usize) -> Option<u64> {
    text(file).split_whitespace().nth(position)?.parse().ok()
}

fn field(text: &str, name: &str) -> u64 {
    text.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).unwrap_or(0)
}

fn pages_to_bytes(pages: u64) -> u64 {
    pages.saturating_mul(rustix::param::page_size() as u64)
}

/// It is at least 1, also for a process that has ended.
pub fn thread_count(pid: Pid) -> u64 {
    threads(pid).count().max(1) as u64
}

pub fn has_thread(pid: Pid, thread: i32) -> bool {
    Path::new(&format!("/proc/{pid}/task/{thread}")).exists()
}

/// The process that a thread belongs to.
pub fn process_of(thread: u32) -> Option<Pid> {
    Pid::from_raw(field(&text(format!("/proc/{thread}/status")), "Tgid:") as i32)
}

/// The living process that a thread's process descriptor refers to.
pub fn process_behind(thread: u32, descriptor: i32) -> Option<Pid> {
    Pid::from_raw(field(&text(format!("/proc/{thread}/fdinfo/{descriptor}")), "Pid:") as i32)
}

/// The inode of the socket that a thread holds under this number.
pub fn socket_at(thread: u32, descriptor: i32) -> Option<u64> {
    socket_behind(format!("/proc/{thread}/fd/{descriptor}").into())
}

/// The inodes of all its sockets.
pub fn sockets(pid: Pid) -> impl Iterator<Item = u64> {
    entries(process(pid).join("fd")).filter_map(socket_behind)
}

fn socket_behind(link: PathBuf) -> Option<u64> {
    fs::read_link(link).ok()?.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
}

/// Whether a thread's descriptor is a TCP or a Unix socket.
pub fn is_stream(thread: u32, descriptor: i32) -> bool {
    let mut name = [0; 32];
    let length = rustix::fs::getxattr(format!("/proc/{thread}/fd/{descriptor}"), "system.sockprotoname", &mut name);
    length.is_ok() && (name.starts_with(b"TCP") || name.starts_with(b"UNIX"))
}

/// Its writable private memory.
pub fn data_size(pid: Pid) -> u64 {
    pages_to_bytes(number_in(process(pid).join("statm"), 5).unwrap_or(0))
}

pub fn descriptor_count(pid: Pid) -> u64 {
    entries(process(pid).join("fd")).count() as u64
}

pub fn address_space(pid: Pid) -> u64 {
    pages_to_bytes(number_in(process(pid).join("statm"), 0).unwrap_or(0))
}

/// The files of `scratch` that are deleted and still take space.
pub fn deleted_files(pid: Pid, scratch: &Path) -> Deleted {
    let process = process(pid);
    let (mut mapped, mut deleted) = (deleted_mappings(&process, scratch), Deleted::default());
    for link in entries(process.join("fd")) {
        let (Ok(stat), Some(number)) = (rustix::fs::stat(&link), link.file_name()) else { continue };
        if FileType::from_raw_mode(stat.st_mode) == FileType::Socket {
            // Descriptors that were sent and not yet received.
            deleted.hidden += field(&text(process.join("fdinfo").join(number)), "scm_fds:");
        } else if stat.st_nlink == 0 {
            mapped.remove(&stat.st_ino);
            deleted.open.push(stat);
        }
    }
    if !mapped.is_empty() {
        // Asked again, since the script may have let go of a file in between.
        let is_open = |stats: &[Stat], inode: u64| stats.iter().any(|stat| stat.st_ino == inode);
        let still_mapped = deleted_mappings(&process, scratch);
        let open: Vec<Stat> = entries(process.join("fd")).filter_map(|link| rustix::fs::stat(link).ok()).collect();
        deleted.hidden += mapped.intersection(&still_mapped).filter(|&&inode| !is_open(&open, inode)).count() as u64;
    }
    deleted
}

/// The inodes of the deleted files in `scratch` that the process has mapped.
fn deleted_mappings(process: &Path, scratch: &Path) -> HashSet<u64> {
    // The kernel escapes some characters of a path, but none that the folder's own name has.
    let folder = scratch.file_name().unwrap_or_default().to_string_lossy();
    let maps = text(process.join("maps"));
    let rows = maps.lines().filter(|row| row.ends_with(" (deleted)") && row.contains(&*folder));
    rows.filter_map(|row| row.split_whitespace().nth(4)?.parse().ok()).collect()
}

/// All that it has written so far, to files and pipes, whether or not it is still there.
pub fn bytes_written(pid: Pid) -> u64 {
    let counters = text(process(pid).join("io"));
    field(&counters, "wchar:").max(field(&counters, "write_bytes:"))
}

/// The pages that it has touched and since unmapped: on tmpfs, the only trace of writing that way.
pub fn bytes_unmapped(pid: Pid) -> u64 {
    let process = process(pid);
    let status = text(process.join("stat"));
    let faults = status.rsplit_once(')').and_then(|(_, fields)| fields.split_whitespace().nth(7)?.parse().ok());
    pages_to_bytes(faults.unwrap_or(0u64).saturating_sub(number_in(process.join("statm"), 1).unwrap_or(0)))
}

/// The longest that any of its threads has waited for a CPU, in total.
pub fn time_starved(pid: Pid) -> Duration {
    Duration::from_nanos(threads(pid).filter_map(|thread| number_in(thread.join("schedstat"), 1)).max().unwrap_or(0))
}

/// Whether it is blocked in a read of the pipe with this inode. `None` where the system does not
/// say, as when Yama forbids all tracing.
///
/// A thread that reads does not excuse a main thread that computes.
pub fn awaits_pipe(pid: Pid, pipe: u64) -> Option<bool> {
    let reads_pipe = |thread: PathBuf| {
        let call = text(thread.join("syscall"));
        let mut words = call.split_whitespace();
        let is_read = [libc::SYS_read, libc::SYS_readv].contains(&words.next()?.parse().ok()?);
        let descriptor = u32::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok()?;
        Some(is_read && rustix::fs::stat(thread.join(format!("fd/{descriptor}"))).ok()?.st_ino == pipe)
    };
    let computes = fs::read(format!("/proc/{pid}/syscall")).ok()?.starts_with(b"running");
    Some(!computes && threads(pid).any(|thread| reads_pipe(thread) == Some(true)))
}
