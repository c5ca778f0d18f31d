//! Files that are replaced whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempPath;

use crate::interrupt;

/// A path that the guard has allowed failmap to write.
#[derive(Debug, Clone)]
pub struct Destination {
    /// As the user spelled it.
    pub(super) name: PathBuf,
    /// With links resolved. `None` for a device or a pipe, which a rename would destroy.
    pub(super) file: Option<PathBuf>,
}

impl Destination {
    pub fn name(&self) -> &Path {
        &self.name
    }

    pub fn is_device(&self) -> bool {
        self.file.is_none()
    }

    /// Replaces the file with what `fill` writes.
    pub fn write(&self, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let mut file = self.create()?;
        fill(&mut file).with_context(|| self.cannot_write())?;
        file.commit()
    }

    /// Starts a replacement, making missing folders.
    pub fn create(&self) -> Result<AtomicFile> {
        let started = match &self.file {
            Some(file) => draft_beside(file).map(|(out, draft)| (out, Some(draft))),
            None => tempfile::tempfile().map(|out| (out, None)),
        };
        let (out, draft) = started.with_context(|| self.cannot_write())?;
        Ok(AtomicFile { out: BufWriter::with_capacity(1 << 16, out), draft, destination: self.clone() })
    }

    pub fn cannot_write(&self) -> String {
        format!("cannot write {}", self.name.display())
    }
}

fn draft_beside(file: &Path) -> io::Result<(File, TempPath)> {
    let folder = file.parent().filter(|_| !file.is_dir()).ok_or(io::ErrorKind::IsADirectory)?;
    fs::create_dir_all(folder)?;
    // Opened here so that the mode follows the umask and an error does not name the draft.
    let open = |draft: &Path| OpenOptions::new().write(true).create_new(true).open(draft);
    let (out, draft) = tempfile::Builder::new().prefix(".failmap-").make_in(folder, open)?.into_parts();
    if let Ok(found) = fs::metadata(file) {
        // Some file systems have no modes; the content matters more.
        let _ = out.set_permissions(fs::Permissions::from_mode(found.permissions().mode() & 0o777));
    }
    Ok((out, draft))
}

/// A draft that [`commit`](Self::commit) puts in place. Dropping it leaves the destination as it was.
#[derive(Debug)]
pub struct AtomicFile {
    out: BufWriter<File>,
    draft: Option<TempPath>,
    destination: Destination,
}

impl AtomicFile {
    pub fn commit(mut self) -> Result<()> {
        let mut finish = || -> io::Result<()> {
            self.out.flush()?;
            let written = self.out.get_mut();
            if let Some((draft, file)) = self.draft.take().zip(self.destination.file.as_ref()) {
                written.sync_all()?;
                return Ok(draft.persist(file)?);
            }
            written.rewind()?;
            let open = || OpenOptions::new().write(true).open(&self.destination.name);
            interrupt::expendable(|| io::copy(written, &mut open()?).map(drop))
        };
        finish().with_context(|| self.destination.cannot_write())
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
