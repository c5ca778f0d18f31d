//! Finds the files that a report cites.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::model::CitedFile;
use crate::text::count;

const NAME_IT: &str = "help: name the file or its folder after the report, as in `failmap verify --replay REPORT PATH`";

/// Each cited file, with its digest checked. A file among the `named` paths may have any name.
pub fn by_digest(cited: &[CitedFile], named: &[PathBuf], report_folder: &Path) -> Result<Vec<PathBuf>> {
    let mut among_named = HashMap::<String, Vec<PathBuf>>::new();
    for path in named {
        ensure!(path != "-", "a replay reads its input twice, so it cannot be standard input\n{NAME_IT}");
        for entry in WalkDir::new(path).follow_links(true).sort_by_file_name() {
            let file = match entry {
                Err(error) if error.depth() == 0 => {
                    bail!("cannot read {}: {}", path.display(), io::Error::from(error).kind())
                }
                // An input that cannot be reached is reported as missing.
                Err(_) => continue,
                Ok(entry) => entry.into_path(),
            };
            if let Some(Ok(digest)) = is_readable_twice(&file).then(|| sha256(&file)) {
                among_named.entry(digest).or_default().push(file);
            }
        }
    }
    let mut locate = |CitedFile { file, sha256: digest }: &CitedFile| {
        let digest =
            digest.as_ref().with_context(|| format!("it has no digest of {file}, which was not read to its end"))?;
        if !named.is_empty() {
            // Two inputs with the same content need two files, since a file is read only once.
            let found = among_named.get_mut(digest).and_then(Vec::pop);
            return found.with_context(|| format!("none of the files that you named is {file}, with SHA-256 {digest}"));
        }
        let mut other = None;
        for place in places(file, report_folder) {
            match sha256(&place).with_context(|| format!("cannot read {}", place.display()))? {
                found if found == *digest => return Ok(place),
                found => other = other.or(Some((place, found))),
            }
        }
        let (place, found) = other.with_context(|| missing(file))?;
        bail!("{} has changed: its SHA-256 is {found}, and the report has {digest}", place.display())
    };
    let (mut found, mut faults) = (Vec::new(), Vec::new());
    for file in cited {
        match locate(file) {
            Ok(path) => found.push(path),
            Err(fault) => faults.push(fault),
        }
    }
    match &faults[..] {
        [] => Ok(found),
        [only] => bail!("{only:#}"),
        [first, others @ ..] => bail!(
            "{first:#}\nnote: {} also missing or changed",
            match others.len() {
                1 => "1 other input is".to_owned(),
                more => format!("{} are", count(more as u64, "other input")),
            }
        ),
    }
}

/// The files that results name, in a report without digests of files.
pub fn by_name(files: &[String], report_folder: &Path) -> Result<Vec<PathBuf>> {
    let locate = |file: &String| {
        let bundle = file.split_once('!').map(|(bundle, _member)| bundle);
        let mut names = [file.as_str()].into_iter().chain(bundle);
        names.find_map(|name| places(name, report_folder).next()).with_context(|| missing(file))
    };
    let mut found = files.iter().map(locate).collect::<Result<Vec<_>>>()?;
    found.dedup();
    Ok(found)
}

/// Where a cited path leads from here, where it leads from the report, and the file of that name beside the report.
fn places(file: &str, report_folder: &Path) -> impl Iterator<Item = PathBuf> {
    let path = Path::new(file);
    let beside = path.file_name().map(|name| report_folder.join(name));
    let places = [path.to_owned(), report_folder.join(path)].into_iter().chain(beside);
    places.filter(|place| place != "-" && is_readable_twice(place))
}

fn missing(file: &str) -> String {
    match file {
        "-" => format!("its run read standard input\n{NAME_IT}"),
        _ => format!("its input {file} is not here\n{NAME_IT}"),
    }
}

/// A pipe, a device or a file of `/proc`, which has no size, might never end.
fn is_readable_twice(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.is_file() && found.len() > 0)
}

fn sha256(path: &Path) -> io::Result<String> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    let (mut reader, mut digest) = (BufReader::with_capacity(1 << 16, file.take(size)), Sha256::new());
    while let bytes @ [_, ..] = reader.fill_buf()? {
        digest.update(bytes);
        let length = bytes.len();
        reader.consume(length);
    }
    Ok(hex::encode(digest.finalize()))
}
