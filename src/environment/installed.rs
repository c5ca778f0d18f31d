//! What an installer recorded about the distributions in an environment.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::manifest::text_of;
use crate::python::{Interpreter, entries, name_and_version, normalised};

pub struct Distribution {
    /// Normalised.
    pub name: String,
    pub version: String,
    /// Its `.dist-info` folder.
    info: PathBuf,
    /// Null if it came from an index.
    origin: Value,
}

impl Distribution {
    pub fn all(python: &Interpreter) -> Vec<Self> {
        let folders = python.import_path.iter().flat_map(|folder| entries(folder, |name| name.ends_with(".dist-info")));
        let read = |info: PathBuf| {
            let (name, version) = name_and_version(&info)?;
            let origin = serde_json::from_str(&text_of(&info.join("direct_url.json"))).unwrap_or_default();
            Some(Self { name: normalised(&name), version, info, origin })
        };
        folders.filter_map(read).collect()
    }

    pub fn is_from_index(&self) -> bool {
        self.origin.is_null()
    }

    /// The folder that it was built from.
    pub fn source(&self) -> Option<PathBuf> {
        self.origin.get("dir_info")?;
        let mut parts = self.origin["url"].as_str()?.strip_prefix("file://")?.split('%');
        let mut path = parts.next()?.as_bytes().to_vec();
        for part in parts {
            let (escaped, rest) = part.split_at_checked(2)?;
            path.extend(hex::decode(escaped).ok()?.iter().chain(rest.as_bytes()));
        }
        Some(OsStr::from_bytes(&path).into())
    }

    pub fn is_editable(&self) -> bool {
        self.origin["dir_info"]["editable"] == true
    }

    /// Whether it came as a published wheel with compiled code. A wheel that is built here has a plain `linux` tag.
    pub fn is_prebuilt(&self) -> bool {
        let wheel = text_of(&self.info.join("WHEEL"));
        wheel.lines().any(|line| line.starts_with("Tag:") && !line.ends_with("-any") && !line.contains("-linux_"))
    }

    pub fn is_pure(&self) -> bool {
        text_of(&self.info.join("WHEEL")).lines().any(|line| line.starts_with("Tag:") && line.ends_with("-any"))
    }

    /// Relative to `site-packages`, and without metadata, bytecode and the commands that the installer wrote.
    pub fn files(&self) -> Vec<PathBuf> {
        let entry_points = text_of(&self.info.join("entry_points.txt"));
        let commands: Vec<&str> =
            entry_points.lines().filter_map(|line| Some(line.split_once('=')?.0.trim())).collect();
        let is_command = |file: &Path| file.starts_with("..") && commands.iter().any(|name| file.ends_with(name));
        let is_metadata = |file: &Path| self.info.file_name().is_some_and(|info| file.starts_with(info));
        let record = text_of(&self.info.join("RECORD"));
        let files =
            record.lines().filter_map(|line| line.rsplitn(3, ',').nth(2)).filter(|file| !file.ends_with(".pyc"));
        let files = files.map(|file| PathBuf::from(file.trim_matches('"')));
        files.filter(|file| !is_command(file) && !is_metadata(file)).collect()
    }
}

pub fn has_pytest(python: &Interpreter) -> bool {
    Distribution::all(python).iter().any(|it| it.name == "pytest")
}
