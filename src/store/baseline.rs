//! The baseline: findings that a team has reviewed, and that no longer fail its runs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::baseline_entry::{Entry, Revision, file_tag};
use super::migration;
use super::review::{Date, Review};
use crate::input::read_text;
use crate::model::{BaselineInfo, Head, Outcome, OwnFields, Reason, Row, StageResult, Subject, Unit, Verdict};
use crate::output::Destination;
use crate::text::{SafeJson, count, shorten};

const FORMAT_VERSION: u64 = 2;
const MAX_BYTES: usize = 512 << 20;

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    format_version: u64,
    accepted: BTreeSet<Entry>,
    #[serde(flatten)]
    own_fields: OwnFields,
    /// What reading it had to mend.
    #[serde(skip)]
    warnings: Vec<String>,
}

/// How a run is to change the baseline.
pub struct Update {
    pub destination: Destination,
    /// For each entry that is added or changed.
    pub review: Review,
    /// Whether entries go if their id is not in the input.
    pub prunes: bool,
}

/// A subject has several revisions if its id repeats, and a revision has several entries if patch releases disagree.
type Entries = BTreeMap<Subject, BTreeMap<Revision, Vec<Entry>>>;

/// A baseline file, and what one run has shown about its entries.
pub struct Baseline {
    path: PathBuf,
    update: Option<Update>,
    today: Date,
    known: Entries,
    sha256: String,
    seen: Seen,
    pub(super) warnings: Vec<String>,
    /// Whether cases were left out of the run without their ids being known.
    pub(super) may_lack_any_case: bool,
}

/// Holds only findings and subjects that the file has, so it does not grow with the archive.
#[derive(Default)]
struct Seen {
    /// For each record by its index: its file's tag, and its revision unless it reproduced.
    records: BTreeMap<Subject, BTreeMap<u64, (String, Option<Revision>)>>,
    /// The ids of cases that were read but not selected.
    unselected: BTreeSet<String>,
    /// Gathered only for an update: the entry for each finding, and the outcome that accepted it, if any.
    findings: BTreeSet<(Entry, Option<Outcome>)>,
    /// The ids of cases that were judged.
    judged: BTreeSet<String>,
    /// The id and the stage of each test that was judged.
    tests: BTreeSet<(String, String)>,
    /// The test files and folders that could not be collected, so that any of their tests may still exist.
    uncollected: BTreeSet<String>,
    /// The folder that the ids of test files start from.
    project: PathBuf,
    /// Whether the values beneath tests were compared.
    has_values: bool,
}

impl Baseline {
    /// Only a baseline that is to be updated may be missing.
    pub fn load(path: &Path, update: Option<Update>) -> Result<Self> {
        let Stored { accepted: entries, warnings, .. } = read(path, update.is_some())?;
        let sha256 = hex::encode(Sha256::digest(serde_json::to_vec(&entries)?));
        let (path, known, seen) = (path.to_owned(), index(entries), Seen::default());
        Ok(Self { path, update, today: Date::today(), known, sha256, seen, warnings, may_lack_any_case: false })
    }

    pub(super) fn is_updating(&self) -> bool {
        self.update.is_some()
    }

    /// Nothing was compared in a corrupt or unrecorded stage.
    fn can_accept(result: &StageResult) -> bool {
        matches!(result.verdict, Verdict::Drifted | Verdict::Flaky | Verdict::Aborted)
    }

    /// Marks `result` as accepted or not, with the remark of its entry.
    pub(super) fn judge(&self, result: &mut StageResult, head: &Head) {
        let subject = self.subject_for(result, head.subjects_of(result));
        let review = subject.and_then(|subject| self.accepting(&subject, result)).map(|entry| &entry.review);
        result.accepted = review.is_some_and(|review| !review.has_expired(&self.today));
        result.baseline_note = review.and_then(|review| review.remark(&self.today));
    }

    fn accepting(&self, subject: &Subject, result: &StageResult) -> Option<&Entry> {
        let entries = self.known.get(subject).filter(|_| Self::can_accept(result))?.get(&Revision::of(result))?;
        entries.iter().find(|entry| entry.outcome.accepts(result))
    }

    /// Keeps what `row` shows about the entries.
    pub(super) fn note_row(&mut self, row: &Row, head: &Head) {
        for result in &row.results {
            self.note_result(result, head);
            self.seen.has_values |= result.tests.as_ref().is_some_and(|counts| counts.values.is_some());
            match result.unit {
                Unit::Stage | Unit::Script | Unit::Warning => {}
                Unit::Collection | Unit::Session => _ = self.seen.uncollected.insert(result.id.clone()),
                Unit::Test | Unit::File => self.note_without_result(row, result, head),
            }
        }
    }

    /// What is in order has no result of its own: the other tests of a file, its collection and the session.
    fn note_without_result(&mut self, row: &Row, result: &StageResult, head: &Head) {
        self.seen.project = result.file.strip_suffix(&result.id).unwrap_or_default().into();
        let folders = Path::new(&result.id).ancestors().filter_map(Path::to_str).filter(|it| !it.is_empty());
        let holders = folders.map(|id| (id, Unit::COLLECTION_STAGE)).chain([(".", Unit::SESSION_STAGE)]);
        let tests = row.other_tests().map(|(name, _)| (result.id.as_str(), name));
        for (id, stage) in tests.chain(holders) {
            for subject in head.subjects_of(result) {
                let subject = Subject { id: id.to_owned(), stage: stage.to_owned(), ..subject };
                let Some(entry) = self.known.get(&subject).and_then(|it| it.get(&Revision::default())?.first()) else {
                    continue;
                };
                self.seen.judged.insert(subject.id.clone());
                self.seen.tests.insert((subject.id.clone(), subject.stage.clone()));
                let tag = entry.file_tag.clone().unwrap_or_default();
                self.seen.records.entry(subject).or_default().entry(result.record_index).or_insert((tag, None));
                break;
            }
        }
    }

    fn note_result(&mut self, result: &StageResult, head: &Head) {
        if self.has_id(&result.id) {
            self.seen.judged.insert(result.id.clone());
            self.seen.tests.extend((!result.unit.is_stage()).then(|| (result.id.clone(), result.stage.clone())));
        }
        let Some(subject) = self.subject_for(result, head.subjects_of(result)) else { return };
        let found = Self::can_accept(result).then(|| Entry::of(subject.clone(), result));
        let accepted_as = self.accepting(&subject, result).map(|entry| entry.outcome.clone());
        if self.known.contains_key(&subject) && (found.is_some() || result.verdict == Verdict::Reproduced) {
            let record = self.seen.records.entry(subject).or_default().entry(result.record_index);
            let (_, revision) = record.or_insert_with(|| (file_tag(result), None));
            *revision = revision.take().or(found.as_ref().map(|found| found.revision.clone()));
        }
        self.seen.findings.extend(found.filter(|_| self.update.is_some()).map(|found| (found, accepted_as)));
    }

    /// The subject that accepts `result`, else one that the file has for its very environment, else its own.
    /// So an environment neither replaces an entry that holds for all, nor makes it stale.
    fn subject_for(&self, result: &StageResult, subjects: Vec<Subject>) -> Option<Subject> {
        let mut known = subjects.iter().filter(|subject| self.known.contains_key(subject));
        let accepts = |subject: &&Subject| self.accepting(subject, result).is_some();
        let fitting = known.clone().find(accepts).or_else(|| known.find(|subject| subject.environment.is_some()));
        fitting.or(subjects.first()).cloned()
    }

    pub(super) fn note_unselected(&mut self, id: String) {
        if self.has_id(&id) || id.split_once("::").is_some_and(|(file, _)| self.has_id(file)) {
            self.seen.unselected.insert(id);
        }
    }

    fn has_id(&self, id: &str) -> bool {
        let first = Subject { id: id.to_owned(), ..Subject::default() };
        self.known.range(first..).next().is_some_and(|(subject, _)| subject.id == id)
    }

    pub(super) fn forget_run(&mut self) {
        self.seen = Seen::default();
    }

    /// The revisions of `subject` that gave no finding in this run although their case was in it.
    ///
    /// Such a case was edited, or reproduces now. But ids can repeat, and an entry must stay if it
    /// could belong to a case that was not run: one that was not selected, or one in another file.
    fn outdated(&self, subject: &Subject) -> Vec<&Revision> {
        let (Some(known), Some(records)) = (self.known.get(subject), self.seen.records.get(subject)) else {
            return Vec::new();
        };
        if self.may_lack_any_case || self.seen.unselected.contains(&subject.id) {
            return Vec::new();
        }
        let still_found: BTreeSet<&Revision> = records.values().filter_map(|(_, revision)| revision.as_ref()).collect();
        let newcomers =
            records.values().filter(|(_, revision)| revision.as_ref().is_none_or(|it| !known.contains_key(it)));
        let newcomers: Vec<&String> = newcomers.map(|(tag, _)| tag).collect();
        let files: BTreeSet<&String> = newcomers.iter().copied().collect();
        let is_from_there = |entry: &Entry| entry.file_tag.as_ref().is_none_or(|tag| files.contains(tag));
        let was_checked = |entry: &Entry| self.seen.has_values || entry.outcome.reason != Some(Reason::Value);
        let gone = known.iter().filter(|(it, entries)| !still_found.contains(it) && entries.iter().all(was_checked));
        let gone: Vec<_> = gone.filter(|(_, entries)| entries.iter().all(is_from_there)).map(|(it, _)| it).collect();
        if gone.len() <= newcomers.len() { gone } else { Vec::new() }
    }

    /// Replaces the entries of the stages that this run judged, and keeps all others. Gives warnings.
    pub(super) fn update(&mut self) -> Result<Vec<String>> {
        let Some(update) = &self.update else { return Ok(Vec::new()) };
        // Runs for other shards or Pythons may be updating the same file, so it is read again,
        // under a lock where the file system has them.
        let folder = std::path::absolute(&self.path).ok().and_then(|path| File::open(path.parent()?).ok());
        let _lock = folder.filter(|folder| folder.lock().is_ok());
        let Stored { accepted, own_fields, .. } = read(&self.path, true)?;
        let before = index(accepted);
        let outdated = BTreeMap::from_iter(self.seen.records.keys().map(|subject| (subject, self.outdated(subject))));
        let renew = |(found, accepted_as): &(Entry, Option<Outcome>)| {
            let entries = before.get(&found.subject).and_then(|revisions| revisions.get(&found.revision));
            let is_same = |entry: &&Entry| entry.outcome == *accepted_as.as_ref().unwrap_or(&found.outcome);
            let same = entries.into_iter().flatten().find(is_same);
            if let Some(same) = same.filter(|entry| !entry.review.has_expired(&self.today)) {
                return same.confirmed_by(found);
            }
            // What people wrote stays with the stage, though its finding or its source is another.
            let revisions =
                [&found.revision].into_iter().chain(outdated.get(&found.subject).into_iter().flatten().copied());
            let earlier = revisions.filter_map(|revision| before.get(&found.subject)?.get(revision)?.first());
            let review = same.into_iter().chain(earlier).next().map(|entry| entry.review.clone()).unwrap_or_default();
            let mut entry = same.map_or_else(|| found.clone(), |same| same.confirmed_by(found));
            entry.review = review.amended_by(&update.review);
            entry
        };
        let mut accepted: BTreeSet<Entry> = self.seen.findings.iter().map(renew).collect();

        let found = self.seen.findings.iter().map(|(found, _)| (&found.subject, &found.revision));
        let outdated =
            outdated.iter().flat_map(|(&subject, revisions)| revisions.iter().map(move |&old| (subject, old)));
        let replaced = BTreeSet::from_iter(found.chain(outdated));
        let others = before.into_values().flat_map(BTreeMap::into_values).flatten();
        let others = others.filter(|entry| !replaced.contains(&(&entry.subject, &entry.revision)));
        let (pruned, kept): (Vec<_>, Vec<_>) = others.partition(|entry| update.prunes && self.is_deleted(entry));
        let is_unused = !accepted.iter().any(|entry| entry.review.amended_by(&update.review) == entry.review);
        let mut warnings = Vec::from_iter(pruning_note(&pruned));
        if is_unused && update.review != Review::default() {
            warnings.push("--note and --expires had no effect, since no entry was added or changed".to_owned());
        }
        accepted.extend(kept);

        let stored = Stored { format_version: FORMAT_VERSION, accepted, own_fields, warnings: Vec::new() };
        update.destination.write(|out| SafeJson::write(out, |out| Ok(serde_json::to_writer_pretty(out, &stored)?)))?;
        self.known = index(stored.accepted);
        Ok(warnings)
    }

    /// Whether the case or the test that `entry` is about is known to be gone.
    fn is_deleted(&self, Entry { subject: Subject { id, stage, .. }, revision, .. }: &Entry) -> bool {
        let Seen { judged, unselected, tests, uncollected, project, .. } = &self.seen;
        // Another run may have added an id since this one began, and this one has not looked for that.
        if !self.has_id(id) || unselected.contains(id) {
            return false;
        }
        if *revision != Revision::default() {
            return !judged.contains(id);
        }
        let is_hidden = uncollected.iter().any(|holder| holder == "." || Path::new(id).starts_with(holder));
        let was_left_out = !judged.contains(id) && project.join(id).is_file();
        !is_hidden
            && !was_left_out
            && !tests.contains(&(id.clone(), stage.clone()))
            && !unselected.contains(&format!("{id}::{stage}"))
    }

    pub(super) fn info(&self) -> BaselineInfo {
        let reproduced = self.seen.records.iter().filter(|(_, records)| records.values().all(|(_, it)| it.is_none()));
        let stale =
            reproduced.map(|(subject, _)| subject).filter(|it| !self.outdated(it).is_empty()).cloned().collect();
        BaselineInfo { file: self.path.display().to_string(), sha256: self.sha256.clone(), updated: false, stale }
    }
}

/// Names what was dropped, since a run that was given only some of the cases drops too much.
fn pruning_note(pruned: &[Entry]) -> Option<String> {
    let ids = Vec::from_iter(BTreeSet::from_iter(pruned.iter().map(|entry| entry.subject.id.as_str())));
    let are_tests = pruned.iter().all(|entry| entry.revision == Revision::default());
    let cases = if are_tests { "deleted tests".to_owned() } else { count(ids.len() as u64, "case") };
    (!ids.is_empty()).then(|| format!("--prune dropped the entries of {cases}: {}", shorten(&ids.join(", "), 500)))
}

fn index(entries: BTreeSet<Entry>) -> Entries {
    let mut index = Entries::new();
    for entry in entries {
        index.entry(entry.subject.clone()).or_default().entry(entry.revision.clone()).or_default().push(entry);
    }
    index
}

fn read(path: &Path, may_be_missing: bool) -> Result<Stored> {
    #[derive(Deserialize)]
    struct Version {
        format_version: u64,
    }
    let parse = || {
        let json = match read_text(path, MAX_BYTES) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && may_be_missing => String::new(),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                bail!("there is no such file; add --update-baseline to make it")
            }
            other => other?,
        };
        if json.is_empty() && may_be_missing {
            return Ok(Stored::default());
        }
        let Version { format_version } = serde_json::from_str(&json).context("it is not a baseline")?;
        if !(1..=FORMAT_VERSION).contains(&format_version) {
            bail!("it has format version {format_version}, and this failmap reads up to version {FORMAT_VERSION}");
        }
        let mut stored: Stored = serde_json::from_str(&json).context("it is damaged, or not a baseline")?;
        for mut entry in std::mem::take(&mut stored.accepted) {
            let name = format!("the entry of {} {}", entry.subject.id, entry.subject.stage);
            let misspelt = entry.review.mend_spelling().map_err(|cause| anyhow!("in {name}, {cause}"))?;
            let warning =
                |field| format!("in the baseline {}, `{field}` in {name} is read as `expires`", path.display());
            stored.warnings.extend(misspelt.map(warning));
            entry.outcome.inexact |= format_version == 1;
            stored.accepted.extend(if format_version == 1 { migration::entries(entry) } else { vec![entry] });
        }
        Ok(stored)
    };
    parse().with_context(|| format!("cannot read the baseline {}", path.display()))
}
