//! Makes a snapshot of one of the user's scripts, or brings one up to date.

use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use regex_lite::Regex;

use super::outcome::{Recorded, RecordedStage};
use super::proof::{StageError, prove, read_back};
use super::rewrite;
use crate::case::{Case, FileContent, Recording, Snapshot, Text};
use crate::engine::Engine;
use crate::features::script::{Launch, in_project};
use crate::judge::{Expected, Observed, Source, Unchecked, stderr_for_snapshot};
use crate::model::{StageResult, Unit};
use crate::settings::Settings;
use crate::syntax::Chance;

const DAY: Duration = Duration::from_secs(24 * 3600);
/// A time of day, a count of seconds since 1970, or a time in a file's name.
static TIME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\d[:-]\d\d[:-]\d\d|\d{6}").expect("it is a valid pattern"));

/// How a named script is to run. The error says why no snapshot can name it.
pub fn for_named(script: &Path, settings: &Settings) -> Result<Snapshot, String> {
    let inside = |file: &Path| {
        settings.project.as_ref().and_then(|project| in_project(file, project)).ok_or_else(|| {
            format!(
                "a snapshot can name only visible files of the project, and {} is not one; \
                 name its folder with --project, or pass --isolated for a self-contained record",
                file.display()
            )
        })
    };
    Ok(Snapshot {
        path: inside(script)?,
        arguments: settings.words.clone(),
        stdin: settings.stdin.as_deref().map(inside).transpose()?,
        ignored: Vec::new(),
    })
}

/// `old` has a snapshot, and its stage has the recording that is to be replaced, if there is one.
pub async fn record(old: &Case, engine: &Engine, settings: &Settings) -> Result<Recorded, StageError> {
    let launch = Launch::of(old, settings).map_err(|error| StageError::refused(format!("{error:#}")))?;
    let source = launch.script.source();
    let first = launch.observe(engine).await?;
    if let Some(why) = Unchecked::of(&first, source) {
        return Err(StageError::refused(format!("not checked: {}", why.message)));
    }
    let mut snapshot = old.snapshot.clone().unwrap_or_default();
    snapshot.ignore(&settings.ignored);
    let stderr = stderr_for_snapshot(&first.outcome.stderr, &launch.mask);
    let stored = Recording { stderr: Some(stderr), ..launch.recording_of(&first) };
    let changes =
        launch.recording.as_ref().map(|it| Expected::new(it, Source::on(engine, source), true).differences(&first));
    let is_unchanged = changes.as_ref().is_some_and(Vec::is_empty)
        && old.record.get("implementations").is_some_and(|it| it.to_string() == snapshot.to_value().to_string());
    let record = match is_unchanged {
        true => old.record.clone(),
        false => rewrite::snapshot(old.record.clone(), &old.id, &snapshot, &stored, engine.python()),
    };

    // The proof is made on the very text that is written.
    let new = read_back(&Snapshot::indented(record.clone()), old).map_err(StageError::refused)?;
    let new = launch.case(&new, Launch::of(&new, settings)?.recording);
    let clock = Chance::of(source).clock;
    if clock.is_some() || outputs(&first).any(|(_, text)| TIME.is_match(&text)) {
        // Quick runs agree on a clock in whole seconds.
        let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        tokio::time::sleep(Duration::from_secs(1) - Duration::from_nanos(now.subsec_nanos().into())).await;
    }
    let second = launch.observe(engine).await?;
    let proved = prove(engine, &new, &new.stages[0], &second, Some(&launch.launcher)).await?;

    let mut notes = [&*proved.notes, &old.notes].concat();
    if let Some((place, date, pattern)) = todays_date(&first).filter(|_| !is_unchanged) {
        let shown = format!("{place} holds the date {date}");
        if let Some(clock) = clock {
            let why =
                format!("flaky (unstable): it reads the clock ({clock}), and {shown}, so it would differ tomorrow");
            return Err(StageError::Refused { why, evidence: Vec::new(), patterns: vec![pattern.to_owned()] });
        }
        notes.push(format!("{shown}; if that comes from the clock, record it again with --ignore '{pattern}'"));
    }
    let is_new = changes.is_none();
    let result = StageResult { unit: Unit::Script, differences: changes.unwrap_or_default(), notes, ..proved };
    let stage = RecordedStage { result, is_new, emptiness: None, files: first.outcome.files.len() };
    Ok(Recorded { id: old.id.clone(), record: format!("{record:#}"), stages: vec![stage] })
}

/// Each text that is compared, after words that say where it is.
fn outputs(Observed { outcome, .. }: &Observed) -> impl Iterator<Item = (String, String)> {
    let shown = |text: &Text| text.to_display().into_owned();
    let streams = [("stdout", &outcome.stdout), ("stderr", &outcome.stderr)];
    let files = outcome.files.iter().map(move |(path, content)| {
        let text = if let FileContent::Text(text) = content { shown(text) } else { String::new() };
        (format!("the file {path}"), format!("{path}\n{text}"))
    });
    streams.into_iter().map(move |(name, text)| (name.to_owned(), shown(text))).chain(files)
}

/// The place, the text and a pattern of a date that is today's in some time zone. No rerun can show that it varies.
fn todays_date(run: &Observed) -> Option<(String, String, &'static str)> {
    let now = SystemTime::now();
    let mut spellings = Vec::new();
    for time in [now, now - DAY / 2, now + DAY * 7 / 12] {
        let stamp = humantime::format_rfc3339_seconds(time).to_string();
        let (year, month, day) = (&stamp[..4], &stamp[5..7], &stamp[8..10]);
        spellings.extend([
            (format!("{year}-{month}-{day}"), r"\d{4}-\d\d-\d\d"),
            (format!("{year}/{month}/{day}"), r"\d{4}/\d\d/\d\d"),
            (format!("{year}{month}{day}"), r"20\d{6}"),
            (format!("{day}.{month}.{year}"), r"\d\d\.\d\d\.\d{4}"),
            (format!("{day}/{month}/{year}"), r"\d\d/\d\d/\d{4}"),
            (format!("{month}/{day}/{year}"), r"\d\d/\d\d/\d{4}"),
        ]);
    }
    outputs(run).find_map(|(place, text)| {
        let (date, pattern) = spellings.iter().find(|(date, _)| text.contains(date))?;
        Some((place, date.clone(), *pattern))
    })
}
