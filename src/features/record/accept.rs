//! `verify --accept`: records again each snapshot that has drifted, and puts it in the place of the old one.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};

use super::outcome::{NotRecorded, Recorded};
use super::snapshot;
use crate::case::{Case, Snapshot, json};
use crate::exit::{Failure, usage};
use crate::features::script::{self, Launch};
use crate::input::MAX_RECORD_BYTES;
use crate::judge::judge_stage;
use crate::model::Verdict;
use crate::output::{Guard, Replaces};
use crate::runner::{Engines, Job};
use crate::settings::Settings;

/// It passes over all else, which the verification that follows reports.
pub struct Accept {
    /// Those for scripts, with the project that the user named.
    pub settings: Settings,
}

pub struct Drifted {
    pub old: Case,
    pub new: Result<Recorded, NotRecorded>,
}

impl Job for Accept {
    type Task = Case;
    type Output = Option<Drifted>;

    fn objection(&self, case: &Case) -> Option<String> {
        script::objection(case, self.settings.project.as_deref())
    }

    fn tasks(&self, case: Case, _: u64) -> Vec<Case> {
        if case.snapshot.is_some() && !case.stages.is_empty() { vec![case] } else { Vec::new() }
    }

    async fn work(&self, old: Case, engines: &Engines) -> Result<Self::Output> {
        let Ok(launch) = Launch::of(&old, &self.settings) else { return Ok(None) };
        let lineup = engines.for_script(&old, &self.settings).await?;
        let (engine, case) = (&lineup.engines[lineup.reference], launch.case(&old, launch.recording.clone()));
        let result = judge_stage(engine, &self.settings, &case, &case.stages[0], Some(&launch.launcher)).await?;
        if result.verdict != Verdict::Drifted {
            return Ok(None);
        }
        let new = match snapshot::record(&old, engine, &self.settings).await {
            Ok(recorded) => Ok(recorded),
            Err(error) => Err(error.into_refusal(&old, None)?),
        };
        Ok(Some(Drifted { old, new }))
    }

    fn weigh(output: &Self::Output) -> usize {
        output.as_ref().map_or(0, |drifted| 2 * drifted.old.record.weight())
    }
}

/// Replaces `old` in its file, and keeps every other byte of that file.
pub fn replace(old: &Case, new: &Recorded) -> Result<(), Failure> {
    let path = &*old.origin.path;
    let destination = Guard::default().allow("--accept", path, Replaces::Records)?;
    let text = spliced(path, old, new).with_context(|| format!("--accept cannot rewrite {}", path.display()));
    let text = text.map_err(usage)?;
    Ok(destination.write(|out| Ok(out.write_all(&text)?))?)
}

fn spliced(path: &Path, old: &Case, new: &Recorded) -> Result<Vec<u8>> {
    let (mut text, wanted) = (Vec::new(), old.record.to_string());
    std::fs::File::open(path)?.read_to_end(&mut text)?;
    let mut start = 0;
    while let Some(skipped) = memchr::memchr(b'{', &text[start..]) {
        start += skipped;
        let rest = &text[start..text.len().min(start + MAX_RECORD_BYTES)];
        let Ok((mut record, size)) = json::parse_start(rest) else { break };
        Snapshot::join_lines(&mut record);
        if record.to_string() == wanted {
            let replacement = match rest[..size].contains(&b'\n') {
                true => Snapshot::indented(json::parse(new.record.as_bytes()).map_err(|error| anyhow!("{error}"))?),
                false => new.record.clone(),
            };
            text.splice(start..start + size, replacement.into_bytes());
            return Ok(text);
        }
        start += size;
    }
    bail!("it is not plain JSON in UTF-8, or it changed during the run")
}
