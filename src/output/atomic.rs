//! Files that are replaced whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;

use super::loss::{Replaces, loss};
use crate::interrupt;
use crate::temporary::Temporary;

/// A path that the guard has allowed failmap to write.
#[derive(Debug, Clone)]
pub struct Destination {
    /// As the user spelled it.
    pub(super) name: PathBuf,
    /// With links resolved. `None` for a device or a pipe, which a rename would destroy.
    pub(super) file: Option<PathBuf>,
    pub(super) replaces: Replaces,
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
            Some(file) => draft_beside(file).and_then(|draft| Ok((draft.as_file().try_clone()?, Some(draft)))),
            None => tempfile::tempfile().map(|out| (out, None)),
        };
        let (out, draft) = started.with_context(|| self.cannot_write())?;
        Ok(AtomicFile { out: BufWriter::with_capacity(1 << 16, out), draft, destination: self.clone() })
    }

    pub fn cannot_write(&self) -> String {
        format!("cannot write {}", self.name.display())
    }
}

fn draft_beside(file: &Path) -> io::Result<Draft> {
    let folder = file.parent().filter(|_| !file.is_dir()).ok_or(io::ErrorKind::IsADirectory)?;
    fs::create_dir_all(folder)?;
    let draft = draft_in(folder)?;
    if let Ok(found) = fs::metadata(file) {
        // Some file systems have no modes; the content matters more.
        let _ = draft.as_file().set_permissions(fs::Permissions::from_mode(found.permissions().mode() & 0o777));
    }
    Ok(draft)
}

/// A hidden file that is renamed over the real one once it is complete.
type Draft = Temporary<NamedTempFile>;

fn draft_in(folder: &Path) -> io::Result<Draft> {
    // Opening it here makes the mode follow the umask, and keeps the draft's name out of errors.
    let open = |draft: &Path| OpenOptions::new().write(true).create_new(true).open(draft);
    Temporary::new(|| tempfile::Builder::new().prefix(".failmap-").make_in(folder, open))
}

/// Unlike [`Destination::write`], this replaces a link instead of writing through it, and does not wait for the disk.
pub fn replace_entry(path: &Path, content: &[u8]) -> io::Result<()> {
    let draft = draft_in(path.parent().ok_or(io::ErrorKind::InvalidInput)?)?;
    draft.as_file().write_all(content)?;
    draft.finish(|draft| draft.persist(path))?;
    Ok(())
}

/// A draft that [`commit`](Self::commit) puts in place. Dropping it leaves the destination as it was.
#[derive(Debug)]
pub struct AtomicFile {
    out: BufWriter<File>,
    draft: Option<Draft>,
    destination: Destination,
}

impl AtomicFile {
    pub fn commit(mut self) -> Result<()> {
        // The command may have come to read the file since it was allowed. It always reads the baseline.
        let Destination { file, replaces, .. } = &self.destination;
        let guarded = file.as_ref().filter(|_| *replaces != Replaces::Baseline);
        if let Some(why) = guarded.and_then(|file| loss(file, *replaces)) {
            bail!("{}: {why}", self.destination.cannot_write());
        }
        let mut finish = || -> io::Result<()> {
            self.out.flush()?;
            let written = self.out.get_mut();
            if let Some((draft, file)) = self.draft.take().zip(self.destination.file.as_ref()) {
                written.sync_all()?;
                draft.finish(|draft| draft.persist(file))?;
                return Ok(());
            }
            written.rewind()?;
            let open = || OpenOptions::new().write(true).open(&self.destination.name);
            interrupt::abortable(|| io::copy(written, &mut open()?).map(drop))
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
