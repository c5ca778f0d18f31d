//! Reads the files that one of the user's scripts left behind.

use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use sha2::{Digest, Sha256};

use super::capture::without_scratch;
use crate::case::{FileContent, Files, Text};
use crate::sandbox::{Scratch, written};

/// A larger file is kept as a digest, and so are the later files once their text together exceeds [`MAX_TOTAL_TEXT`].
const MAX_TEXT: u64 = 4 << 20;
const MAX_TOTAL_TEXT: u64 = 16 << 20;

/// Blocks.
pub fn collect(scratch: &Scratch) -> io::Result<Files> {
    let (mut files, mut room) = (Files::new(), MAX_TOTAL_TEXT);
    for (path, place) in written(scratch)? {
        let content = place.map_or(Ok(FileContent::Removed), |place| read(&place, scratch, room.min(MAX_TEXT)))?;
        if let FileContent::Text(text) = &content {
            room = room.saturating_sub(text.as_bytes().len() as u64);
        }
        files.insert(Text::from_output(path.as_os_str().as_bytes()).to_display().into_owned(), content);
    }
    Ok(files)
}

fn read(place: &Path, scratch: &Scratch, max_text: u64) -> io::Result<FileContent> {
    let portable = |bytes: &[u8]| Text::from_output(&without_scratch(bytes, scratch));
    if place.is_symlink() {
        return Ok(FileContent::Link(portable(fs::read_link(place)?.as_os_str().as_bytes())));
    }
    let open = || File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(place);
    let file = open().or_else(|_| fs::set_permissions(place, Permissions::from_mode(0o600)).and_then(|()| open()))?;
    let (mut file, mut head) = (BufReader::new(file), Vec::new());
    let mut bytes = file.by_ref().take(max_text + 1).read_to_end(&mut head)?;
    if bytes as u64 <= max_text && !head.contains(&0) {
        // Text in an older encoding loses no byte either, but a file that is mostly not UTF-8 makes no readable diff.
        let invalid: usize = head.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
        if invalid <= bytes / 10 {
            return Ok(FileContent::Text(portable(&head)));
        }
    }
    let mut digest = Sha256::new_with_prefix(&head);
    while let chunk @ [_, ..] = file.fill_buf()? {
        let size = chunk.len();
        digest.update(chunk);
        file.consume(size);
        bytes += size;
    }
    Ok(FileContent::Digest { sha256: hex::encode(digest.finalize()), bytes: bytes as i64 })
}
