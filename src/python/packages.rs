//! The distributions that an interpreter can import, and how two such lists differ.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::discover::entries;

/// The name and version stand at the top of a metadata file, and a README may follow them.
const HEADER_BYTES: u64 = 1 << 16;

/// Name to version, both as each distribution spells them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Packages(BTreeMap<String, String>);

/// A distribution, with the versions of it that two interpreters have. `None` means not installed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PackageChange {
    pub name: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl Packages {
    /// Reads the metadata directly, because importing `importlib.metadata` takes longer than starting Python.
    pub(super) fn on(import_path: &[PathBuf]) -> Self {
        let is_metadata = |name: &str| name.ends_with(".dist-info") || name.ends_with(".egg-info");
        let with_eggs = |folder: &PathBuf| entries(folder, |name| is_metadata(name) || name == "EGG-INFO");
        let found = import_path.iter().flat_map(with_eggs).filter_map(|entry| name_and_version(&entry));
        // The first on the path is the one that an import finds.
        let mut seen = HashSet::new();
        Self(found.filter(|(name, _)| seen.insert(normalised(name))).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.keys().any(|known| normalised(known) == name)
    }

    pub fn version_of(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(other, _)| normalised(other) == normalised(name)).map(|(_, version)| version.as_str())
    }

    /// In order of name.
    pub fn changes_to(&self, new: &Self) -> Vec<PackageChange> {
        let [old, new] =
            [self, new].map(|it| it.0.iter().map(|one| (normalised(one.0), one)).collect::<BTreeMap<_, _>>());
        let change = |key: &String| {
            let (name, _) = new.get(key).or(old.get(key))?;
            let [old, new] = [&old, &new].map(|side| side.get(key).map(|(_, version)| version.to_string()));
            (old != new).then(|| PackageChange { name: name.to_string(), old, new })
        };
        old.keys().chain(new.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(change).collect()
    }
}

/// The name of the distribution that installed `path`, a file or a module such as `dateutil/tz`.
pub fn distribution_of(import_path: &[PathBuf], path: &str) -> Option<String> {
    let is_metadata = |name: &str| name.ends_with(".dist-info") || name.ends_with(".egg-info");
    let folders: Vec<PathBuf> = import_path.iter().flat_map(|folder| entries(folder, is_metadata)).collect();
    // Several distributions may share a top-level name, so the list of files is asked first.
    let top = path.split(['/', '.']).next().unwrap_or_default();
    [("RECORD", path), ("top_level.txt", top)].into_iter().find_map(|(list, wanted)| {
        let holds =
            |line: &str| line.strip_prefix(wanted).is_some_and(|it| it.is_empty() || it.starts_with(['/', '.', ',']));
        let lists =
            |folder: &&PathBuf| std::fs::read_to_string(folder.join(list)).is_ok_and(|it| it.lines().any(holds));
        Some(name_and_version(folders.iter().find(lists)?)?.0)
    })
}

impl PackageChange {
    /// Whether `source` has the distribution's name as a word, as it does if it imports a module of that name.
    pub fn is_named_in(&self, source: &str) -> bool {
        let name = normalised(&self.name);
        source.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word.eq_ignore_ascii_case(&name))
    }

    /// The first few, for a sentence.
    pub fn list(changes: &[Self]) -> String {
        const LISTED: usize = 8;
        let listed = changes.iter().take(LISTED).map(Self::to_string);
        let rest = (changes.len() > LISTED).then(|| format!("and {} more", changes.len() - LISTED));
        listed.chain(rest).collect::<Vec<_>>().join(", ")
    }
}

impl fmt::Display for PackageChange {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.old, &self.new) {
            (Some(old), Some(new)) if old == new => write!(out, "{} {old} on both", self.name),
            (Some(old), Some(new)) => write!(out, "{} {old} to {new}", self.name),
            (Some(old), None) => write!(out, "{} {old} removed", self.name),
            (None, new) => write!(out, "{} {} added", self.name, new.as_deref().unwrap_or_default()),
        }
    }
}

/// Installers take `Typing-Extensions` and `typing_extensions` for one name.
pub fn normalised(name: &str) -> String {
    name.to_lowercase().replace(['-', '.'], "_")
}

/// Reads them from a `.dist-info` or `.egg-info`.
pub fn name_and_version(entry: &Path) -> Option<(String, String)> {
    // An `.egg-info` may be a folder or the file itself.
    let files = [entry.join("METADATA"), entry.join("PKG-INFO"), entry.to_owned()];
    let file = File::open(files.iter().find(|file| file.is_file())?).ok()?;
    let (mut name, mut version) = (None, None);
    for line in BufReader::new(file.take(HEADER_BYTES)).split(b'\n').map_while(Result::ok) {
        match String::from_utf8_lossy(&line).split_once(':') {
            Some(("Name", value)) => name = Some(value.trim().to_owned()),
            Some(("Version", value)) => version = Some(value.trim().to_owned()),
            _ => {}
        }
        if name.is_some() && version.is_some() {
            break;
        }
    }
    name.zip(version)
}
