//! What a report says of its run as a whole: the identity, the Pythons, the baseline and the totals.

use serde::{Deserialize, Serialize};

use super::interpreters::InterpreterInfo;
use super::occasion::Occasion;
use super::result::{StageResult, Verdict};
use super::selectors::Selectors;
use super::test_counts::TestCounts;
use crate::input::Shard;
use crate::python::Spec;
use crate::settings::{Settings, Target};

/// Bounds the lists that are held in memory and that the input can grow.
pub const MAX_LISTED: usize = 100;

/// Every verdict, in the order in which totals are shown.
pub const VERDICTS: [Verdict; 6] =
    [Verdict::Reproduced, Verdict::Drifted, Verdict::Flaky, Verdict::Aborted, Verdict::Corrupt, Verdict::Unrecorded];

/// The command that judged the stages. `merge` keeps it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Command {
    #[default]
    Verify,
    Drift,
}

/// What tells one run from another. Shards of one run differ only in start time and platform.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Identity {
    #[serde(flatten)]
    pub occasion: Occasion,
    /// The version that ran.
    pub failmap: String,
    /// A digest of the cases that were read, only for comparing with that of another run.
    pub input_sha256: String,
    /// The same for the limits, the judging flags and the selection.
    pub options_sha256: String,
    /// True under `--python recorded`, where shards may have used different interpreters.
    pub python_per_record: bool,
    pub records_read: u64,
    /// In all shards together.
    pub records_selected: u64,
    /// Reports from failmap 0.2 and earlier lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selection: Option<Selectors>,
    /// The limits and judging flags that were not at their defaults, as command-line words. Reports from failmap 0.2
    /// and earlier lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flags: Option<Vec<String>>,
    /// The same for the user's own code, if they differ.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own_code_flags: Option<Vec<String>>,
}

impl Identity {
    /// Releases before 0.3 saw only a part of how a script ends, and gave a file's changed tests one result.
    pub fn judges_whole_endings(&self) -> bool {
        !["0.1.", "0.2."].iter().any(|release| self.failmap.starts_with(release))
    }
}

/// What became of the baseline.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct BaselineInfo {
    pub file: String,
    /// Of the entries that the run began with.
    pub sha256: String,
    pub updated: bool,
    /// Entries whose stage now reproduces. An update has removed them.
    pub stale: Vec<Subject>,
}

/// What a baseline entry is about.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Subject {
    pub id: String,
    pub stage: String,
    /// Implementation and minor version: `CPython 3.12`, `CPython 3.14t`.
    pub python: String,
    /// Without one, the entry holds for every environment of that Python.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
}

/// The totals. Verdicts count stages, once for each interpreter.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Summary {
    /// The cases that were selected, and are in this shard.
    pub records: u64,
    pub reproduced: u64,
    pub drifted: u64,
    pub flaky: u64,
    pub aborted: u64,
    pub corrupt: u64,
    pub unrecorded: u64,
    /// Member-only stages, which are neither run nor verified.
    pub withheld: u64,
    /// Of `reproduced`, those whose script exits with a code other than 0.
    pub failed_as_recorded: u64,
    /// Findings that the baseline accepts. They count under their verdict too.
    pub accepted: u64,
    /// Results that were taken from the journal.
    pub resumed: u64,
    /// Records with a top-level `sha256`.
    pub case_digests_not_checkable: u64,
    /// Files in folders and bundles that are plainly not cases.
    pub files_passed_over: u64,
    /// Present if the user's own tests were run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestCounts>,
}

impl Summary {
    pub fn of(&self, verdict: Verdict) -> u64 {
        match verdict {
            Verdict::Reproduced => self.reproduced,
            Verdict::Drifted => self.drifted,
            Verdict::Flaky => self.flaky,
            Verdict::Aborted => self.aborted,
            Verdict::Corrupt => self.corrupt,
            Verdict::Unrecorded => self.unrecorded,
        }
    }

    /// Results that did not reproduce, accepted or not.
    pub fn findings(&self) -> u64 {
        self.drifted + self.flaky + self.aborted + self.corrupt + self.unrecorded
    }

    pub fn add(&mut self, result: &StageResult) {
        let total = match result.verdict {
            Verdict::Reproduced => &mut self.reproduced,
            Verdict::Drifted => &mut self.drifted,
            Verdict::Flaky => &mut self.flaky,
            Verdict::Aborted => &mut self.aborted,
            Verdict::Corrupt => &mut self.corrupt,
            Verdict::Unrecorded => &mut self.unrecorded,
        };
        *total += 1;
        let reproduced = result.verdict == Verdict::Reproduced;
        self.failed_as_recorded += u64::from(reproduced && result.exit_code != Some(0));
        self.accepted += u64::from(!reproduced && result.accepted);
        self.resumed += u64::from(result.resumed);
        if let Some(counts) = &result.tests {
            self.tests.get_or_insert_default().add(counts);
        }
    }

    /// Only the totals that do not come from results.
    pub fn without_results(&self) -> Self {
        let &Self { records, withheld, case_digests_not_checkable, files_passed_over, .. } = self;
        Self { records, withheld, case_digests_not_checkable, files_passed_over, ..Self::default() }
    }
}

/// The JSON report without its long lists.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Head {
    pub command: Command,
    /// False if the run was interrupted, or failed before every stage was judged.
    pub complete: bool,
    /// In release order.
    pub interpreters: Vec<InterpreterInfo>,
    /// The layers in force; none under `--no-sandbox`.
    pub sandbox: Vec<String>,
    /// `None` for a whole run.
    pub shard: Option<Shard>,
    pub run: Identity,
    /// `None` without `--baseline`.
    pub baseline: Option<BaselineInfo>,
    /// Warnings about the whole run.
    pub notes: Vec<String>,
    pub summary: Summary,
}

impl Head {
    /// For a run that is about to start. `for_suites` are the settings of its tests, if it has any.
    pub fn new(command: Command, settings: &Settings, for_suites: Option<&Settings>) -> Self {
        let targets: Vec<&Settings> = [settings].into_iter().chain(for_suites).collect();
        let words = |settings: &Settings| -> Vec<String> {
            let flags = settings.flags().into_iter().map(|word| word.to_string_lossy().into_owned());
            let has_words = settings.target != Target::Record && !settings.words.is_empty();
            let words = ["--".to_owned()].into_iter().chain(settings.words.clone());
            flags.chain(words.filter(|_| has_words)).collect()
        };
        let flags = words(settings);
        let own_code_flags = words(for_suites.unwrap_or(&Settings { target: Target::Script, ..settings.clone() }));
        let run = Identity {
            occasion: Occasion::now(),
            failmap: env!("CARGO_PKG_VERSION").to_owned(),
            options_sha256: Settings::options_sha256(&targets),
            python_per_record: settings.pythons.contains(&Spec::Recorded),
            selection: Some(Selectors::of(settings)),
            own_code_flags: Some(own_code_flags).filter(|own| *own != flags),
            flags: Some(flags),
            ..Identity::default()
        };
        Self { command, sandbox: settings.layers(), shard: settings.selection.shard, run, ..Self::default() }
    }

    pub fn add_interpreter(&mut self, interpreter: InterpreterInfo) {
        interpreter.add_to(&mut self.interpreters);
    }

    /// Adds a note about the whole run, unless it is there already.
    pub fn note(&mut self, note: &str) {
        if self.notes.len() < MAX_LISTED && !self.notes.iter().any(|known| known == note) {
            self.notes.push(note.to_owned());
        }
    }

    /// What a new baseline entry for `result` would be about, and then the other subjects that cover it.
    pub fn subjects_of(&self, result: &StageResult) -> Vec<Subject> {
        let all = &self.interpreters;
        let Some(python) = all.iter().find(|one| one.label == result.interpreter) else { return Vec::new() };
        let others = python.known_as(all).into_iter().map(Some).chain([None]);
        let subject = |environment| Subject {
            id: result.id.clone(),
            stage: result.stage.clone(),
            python: python.minor(),
            environment,
        };
        [python.name_in_baseline(all)].into_iter().chain(others).map(subject).collect()
    }

    /// Whether a stage can have several results. `verify --python recorded` has many Pythons and one result each.
    pub fn compares_pythons(&self) -> bool {
        self.command == Command::Drift && self.interpreters.len() > 1
    }
}
