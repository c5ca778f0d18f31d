//! `failmap extract`: each case's scripts and a description, as files. Runs nothing.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use sha2::{Digest, Sha256};

use super::drive;
use super::options::InputArgs;
use crate::case::{Case, Stage};
use crate::exit::{Exit, Failure};
use crate::output::{Replaces, loss, replace_entry, resolve};
use crate::render::{Console, Verbosity};
use crate::text::{count, printable, printable_block};

const EXAMPLES: &str = "\
Examples:
  failmap extract fixtures/cases --out scripts
  failmap extract archive.jsonl --id FA-59461 --stage broken --out scripts";

/// File systems take 255 bytes, and an ending is still to come.
const MAX_NAME_BYTES: usize = 200;

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct ExtractArgs {
    /// Write DIR/ID/STAGE.py and DIR/ID/README.txt
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    /// Replace files whose content differs
    #[arg(long)]
    force: bool,

    /// Name each file that is passed over
    #[arg(short, long)]
    verbose: bool,

    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: ExtractArgs) -> Result<Exit, Failure> {
    let settings = args.input.settings()?;
    let mut console = Console::new(if args.verbose { Verbosity::Verbose } else { Verbosity::Normal }, None);
    let (out, force) = (&*args.out, args.force);
    let mut extraction = Extraction { out, force, uses: HashMap::new(), cases: 0, scripts: 0, refused: 0 };
    let input_totals = drive::read(&settings, &mut console, |case, console| extraction.add(case, console))?;
    let Extraction { cases, scripts, refused, .. } = extraction;
    let (scripts, cases) = (count(scripts, "script"), count(cases, "case"));
    let mut summary = format!("{scripts} of {cases} in {}", args.out.display());
    if refused > 0 {
        summary.extend([", ", &count(refused, "path"), " left as found"]);
    }
    Ok(input_totals.conclude(summary, &console).max(if refused > 0 { Exit::BadInput } else { Exit::Success }))
}

struct Extraction<'a> {
    out: &'a Path,
    force: bool,
    /// How often each folder name has been wanted.
    uses: HashMap<String, u64>,
    cases: u64,
    scripts: u64,
    refused: u64,
}

impl Extraction<'_> {
    fn add(&mut self, case: &Case, console: &Console) -> Result<()> {
        if let Some(why) = case.lacks_source() {
            console.warn(&format!("{} was passed over: {why}", case.origin.file));
            return Ok(());
        }
        if case.stages.iter().all(|stage| stage.script.is_err()) {
            return Ok(());
        }
        let folder = self.folder_for(&case.id, console);
        // A link could lead anywhere, so not even --force goes through one.
        if fs::symlink_metadata(&folder).is_ok_and(|found| !found.is_dir()) {
            self.refuse(&folder, "it is a link or a file, not a folder; move it away", console);
            return Ok(());
        }
        fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        for stage in &case.stages {
            if let Ok(script) = &stage.script {
                self.scripts += u64::from(self.write(&folder.join(script_name(stage)), script.source(), console)?);
            }
        }
        self.cases += 1;
        self.write(&folder.join("README.txt"), &describe(case), console).map(drop)
    }

    /// A repeated id gets a folder of its own, so that neither case overwrites the other.
    fn folder_for(&mut self, id: &str, console: &Console) -> PathBuf {
        let mut name = file_name(id);
        let uses = self.uses.entry(name.clone()).or_default();
        *uses += 1;
        if *uses > 1 {
            name = format!("{name}~{uses}");
        }
        let folder = self.out.join(&name);
        if name != id {
            console.remark(&format!("note: {id} goes to {}", folder.display()));
        }
        folder
    }

    /// Tells whether `path` now has the content.
    fn write(&mut self, path: &Path, content: &str, console: &Console) -> Result<bool> {
        if let Ok(found) = fs::symlink_metadata(path) {
            let has_size = found.is_file() && found.len() == content.len() as u64;
            if has_size && fs::read(path).is_ok_and(|bytes| bytes == content.as_bytes()) {
                return Ok(true);
            }
            let obstacle = if found.is_dir() {
                Some("it is a folder")
            } else {
                resolve(path).ok().and_then(|file| loss(&file, Replaces::Forced))
            };
            if let Some(why) = obstacle.or((!self.force).then_some("it has other content; --force replaces it")) {
                self.refuse(path, why, console);
                return Ok(false);
            }
        }
        replace_entry(path, content.as_bytes()).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(true)
    }

    fn refuse(&mut self, path: &Path, why: &str, console: &Console) {
        self.refused += 1;
        console.error(&format!("cannot write {}: {why}", path.display()));
    }
}

fn script_name(stage: &Stage) -> String {
    format!("{}.py", file_name(&stage.name))
}

/// One visible part of a path, different for every `text`: unsafe characters are percent-encoded.
fn file_name(text: &str) -> String {
    let mut name = String::new();
    for character in text.chars() {
        if name.len() > MAX_NAME_BYTES {
            return format!("{name}~{}", hex::encode(&Sha256::digest(text)[..8]));
        }
        if character.is_alphanumeric() || character == '_' || !name.is_empty() && "-.+@=, ".contains(character) {
            name.push(character);
        } else {
            name.extend(character.encode_utf8(&mut [0; 4]).bytes().map(|byte| format!("%{byte:02X}")));
        }
    }
    name
}

/// Leaves out whatever a selection changes, so that stages can be extracted one after another.
fn describe(case: &Case) -> String {
    let mut text = format!("Case: {}\n", printable(&case.id));
    let facts = [("Title", case.field("title")), ("Category", case.field("category"))];
    for (caption, fact) in facts.into_iter().chain([("Recorded on Python", case.recorded_python())]) {
        text.extend(fact.map(|fact| format!("{caption}: {}\n", printable(fact))));
    }
    let paragraphs = [
        ("Summary", "abstract"),
        ("Contract", "contract"),
        ("Root cause", "root_cause"),
        ("Unsuccessful approach", "failed_approach"),
        ("Repair", "repair"),
    ];
    for (caption, field) in paragraphs {
        text.extend(case.field(field).map(|paragraph| format!("\n{caption}\n{}\n", printable_block(paragraph))));
    }
    text + "\nThe scripts are downloaded code. `failmap verify` runs them in a sandbox; `python3` does not.\n"
}
