//! Streams the members out of a zip or tar. None is written under its name, and none is looked into here.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read};

use zip::CompressionMethod;

use super::sink::Flow;
use super::stream;
use super::unpack::{Packing, UnpackLimit, Watched, exceeds_ratio, explained};
use super::window::Window;

/// A zip's index and a tar member's header are held in memory.
const MAX_INDEX_BYTES: u64 = 64 << 20;
/// All that may stand before a zip's first member.
const SPAN_MARK_BYTES: u64 = 4;

const OTHER_METHODS: [(CompressionMethod, &str); 5] = [
    (CompressionMethod::BZIP2, "bzip2"),
    (CompressionMethod::DEFLATE64, "Deflate64"),
    (CompressionMethod::LZMA, "LZMA"),
    (CompressionMethod::XZ, "xz"),
    (CompressionMethod::ZSTD, "zstd"),
];

pub enum Member<'a> {
    File(&'a mut dyn Read),
    /// A link or a device, which has no content of its own.
    Special,
    /// With the cause.
    Unreadable(String),
}

/// Takes each member with its name.
pub type Visit<'a> = &'a mut dyn FnMut(&str, Member<'_>) -> Flow;

/// `file` is the stream behind `window`, if that is a file on disk.
pub fn zip(window: &mut Window<'_>, file: Option<&File>, limit: &UnpackLimit, visit: Visit<'_>) -> io::Result<Flow> {
    // The index is at the end, so a stream has to be stored first.
    let file = match file {
        Some(file) => {
            // Reading it through gives the whole file's digest, and its size for the limit.
            io::copy(window, &mut io::sink())?;
            file.try_clone()?
        }
        None => stream::store(window)?,
    };
    let index_left = Cell::new(MAX_INDEX_BYTES);
    let reader = Watched(BufReader::new(file), |read: io::Result<&[u8]>| charge_index(&index_left, read?.len()));
    let mut archive = zip::ZipArchive::new(reader).map_err(|error| match error {
        zip::result::ZipError::Io(error) => error,
        other => explained(format!("the zip data is damaged or cut short ({other}); download it again")),
    })?;
    index_left.set(u64::MAX);
    // The index is searched for from the end, and may be that of a zip inside or behind this one.
    if archive.offset() > SPAN_MARK_BYTES {
        return Err(explained("the zip data is cut short or joined to another zip; download it again".to_owned()));
    }
    // The reader keeps one member of each name, and the others must not vanish unseen.
    let hides_members = archive.has_duplicate_names();
    for index in 0..archive.len() {
        let name = archive.name_for_index(index).transpose()?.unwrap_or_default().replace('\\', "/");
        let (method, is_packed_tightly) = {
            let entry = archive.by_index_data(index)?;
            (entry.compression(), exceeds_ratio(entry.size(), entry.compressed_size()))
        };
        let flow = match archive.by_index(index) {
            _ if name.ends_with('/') => continue,
            _ if !matches!(method, CompressionMethod::Stored | CompressionMethod::Deflated) => {
                let known = OTHER_METHODS.iter().find(|(known, _)| *known == method);
                let method = known.map_or("a method other than deflate", |(_, name)| name);
                visit(&name, Member::Unreadable(format!("it is packed with {method}; unzip the bundle yourself")))
            }
            Ok(entry) if entry.is_symlink() => visit(&name, Member::Special),
            Ok(entry) => visit(&name, Member::File(&mut limit.charging(Packing::Zip, entry, is_packed_tightly))),
            Err(error) => {
                visit(&name, Member::Unreadable(format!("it cannot be unpacked ({error}); unzip the bundle yourself")))
            }
        };
        if flow.is_break() {
            return Ok(flow);
        }
        if limit.is_passed() {
            return Err(explained("the rest of the bundle was not read: it unpacks to too much".to_owned()));
        }
    }
    if hides_members {
        return Err(explained("several members have the same name, and only one of them was read".to_owned()));
    }
    Ok(Flow::Continue(()))
}

pub fn tar(window: &mut Window<'_>, limit: &UnpackLimit, visit: Visit<'_>) -> io::Result<Flow> {
    // Zeros end an archive, and another may follow. Reading on also checks a gzip around it.
    while window.skip_while(|byte| byte == 0).is_some() {
        let header_left = Cell::new(MAX_INDEX_BYTES);
        let mut archive = tar::Archive::new(Watched(&mut *window, |read: io::Result<&[u8]>| match read?.len() {
            // The tar reader takes a cut between two members for the end.
            0 => Err(Packing::Tar.cut_short()),
            count => charge_index(&header_left, count),
        }));
        for entry in archive.entries()? {
            let mut entry = entry?;
            header_left.set(u64::MAX);
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let kind = entry.header().entry_type();
            let flow = match kind {
                // The oldest format has no type for a folder.
                _ if name.ends_with('/') && entry.size() == 0 => Flow::Continue(()),
                // A hard link is a second name for a member that has been read.
                tar::EntryType::Link if !name.ends_with(".py") => Flow::Continue(()),
                tar::EntryType::Regular | tar::EntryType::Continuous => visit(&name, Member::File(&mut entry)),
                tar::EntryType::Directory | tar::EntryType::XGlobalHeader => Flow::Continue(()),
                tar::EntryType::GNUSparse => {
                    // Its holes are made up by the reader, so they count as unpacked.
                    let mut filled = limit.charging(Packing::Tar, &mut entry, false);
                    let flow = visit(&name, Member::File(&mut filled));
                    io::copy(&mut filled, &mut io::sink())?;
                    flow
                }
                _ => visit(&name, Member::Special),
            };
            if flow.is_break() {
                return Ok(flow);
            }
            io::copy(&mut entry, &mut io::sink())?;
            header_left.set(MAX_INDEX_BYTES);
        }
    }
    window.take_error().map_or(Ok(Flow::Continue(())), Err)
}

/// Takes `count` bytes from what an index may still use.
fn charge_index(left: &Cell<u64>, count: usize) -> io::Result<()> {
    let too_large = || explained(format!("its index is larger than {} MiB", MAX_INDEX_BYTES >> 20));
    left.set(left.get().checked_sub(count as u64).ok_or_else(too_large)?);
    Ok(())
}
