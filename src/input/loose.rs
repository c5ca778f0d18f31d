//! The `.py` files in a bundle, which must be the scripts that the records beside them describe.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};

use sha2::{Digest, Sha256};

use super::document::Document;
use crate::case::{Case, DigestMismatch, KNOWN_STAGES, Stage};

/// A SHA-256. Members are known by that of their name, since names may be long.
type Hash = [u8; 32];

struct LooseScript {
    digest: Hash,
    /// Some record has a stage that it is named after.
    has_stage: bool,
    /// It is that stage's script, so it says nothing about other records in its folder.
    is_intact: bool,
}

/// What a member of a bundle is, as far as scripts go.
pub enum ScriptStatus {
    /// It is compared with a record.
    Checked,
    /// It is named like a stage, and no record accounts for it.
    Orphan,
    Other,
}

/// A script may come before or after its record. So the bundle is read once to [`Self::add`] the
/// scripts and, if there are any, once more to [`Self::match_up`] the records, before any case is given out.
#[derive(Default)]
pub struct LooseScripts {
    by_name: HashMap<Hash, LooseScript>,
    /// The digests of the records' own scripts.
    in_records: HashSet<Hash>,
    folders_with_records: HashSet<Hash>,
}

impl LooseScripts {
    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    pub fn add(&mut self, member: &Document, content: &mut dyn Read) -> io::Result<()> {
        let (mut hash, mut buffer) = (Sha256::new(), [0; 8192]);
        while let count @ 1.. = content.read(&mut buffer)? {
            hash.update(&buffer[..count]);
        }
        let script = LooseScript { digest: hash.finalize().into(), has_stage: false, is_intact: false };
        // A tar may hold a name twice. Unpacking it leaves the last.
        self.by_name.insert(key(&member.file), script);
        Ok(())
    }

    pub fn match_up(&mut self, case: &Case) {
        self.folders_with_records.insert(key(folder_of(&case.origin.file)));
        for stage in &case.stages {
            let digest = stage.script.as_ref().ok().map(|script| *script.digest());
            self.in_records.extend(digest);
            for name in names_for(&case.origin.file, &case.id, stage) {
                if let Some(loose) = self.by_name.get_mut(&key(&name)) {
                    loose.has_stage = true;
                    loose.is_intact |= digest == Some(loose.digest);
                }
            }
        }
    }

    /// Makes each stage corrupt whose script in the bundle is not the one in the record.
    pub fn check(&self, case: &mut Case) {
        let mut note = None;
        for stage in case.stages.iter_mut().filter(|_| !self.is_empty()) {
            let Ok(script) = &stage.script else { continue };
            let differing = names_for(&case.origin.file, &case.id, stage).find_map(|name| {
                self.by_name.get(&key(&name)).filter(|loose| !loose.is_intact).map(|loose| (name, loose.digest))
            });
            if let Some((name, digest)) = differing {
                stage.script = Err(DigestMismatch { stated: script.sha256(), computed: hex::encode(digest) });
                note.get_or_insert_with(|| format!("{name} is not the script that its record holds"));
            }
        }
        case.notes.extend(note);
    }

    pub fn status(&self, member: &Document) -> ScriptStatus {
        let folder = folder_of(&member.file);
        let stem = member.file[folder.len()..].strip_suffix(".py");
        match self.by_name.get(&key(&member.file)) {
            Some(loose) if loose.has_stage || self.in_records.contains(&loose.digest) => ScriptStatus::Checked,
            _ if self.folders_with_records.contains(&key(folder)) => ScriptStatus::Other,
            _ if stem.is_some_and(|stem| KNOWN_STAGES.contains(&stem)) => ScriptStatus::Orphan,
            _ => ScriptStatus::Other,
        }
    }
}

/// Beside the record, or in a folder named after the case, as `extract` writes it.
fn names_for(file: &str, id: &str, stage: &Stage) -> impl Iterator<Item = String> + use<> {
    let (folder, stage) = (folder_of(file), &stage.name);
    [format!("{folder}{stage}.py"), format!("{folder}{id}/{stage}.py")].into_iter()
}

/// With the `/` or `!` that ends it.
fn folder_of(file: &str) -> &str {
    file.trim_end_matches(|character| character != '/' && character != '!')
}

/// Tools differ in whether they start a member's name with `./`.
fn key(name: &str) -> Hash {
    Sha256::digest(name.replace("!./", "!")).into()
}
