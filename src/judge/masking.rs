//! A run of one of the user's scripts in the form that is compared and stored: the same on any machine.

use super::observed::Observed;
use super::presentation;
use crate::case::{Mask, Recording, ResultLine, Text};
use crate::engine::{Engine, Outcome};
use crate::sandbox::SCRIPT_NAME;

impl Observed {
    pub fn masked(engine: &Engine, mut outcome: Outcome, mask: &Mask) -> Self {
        if let Some((root, script)) = mask.root.as_ref().zip(mask.script.as_ref()) {
            let file = std::path::Path::new(root).join(script);
            outcome.stderr = rename_frames(&outcome.stderr, &file.to_string_lossy(), SCRIPT_NAME);
        }
        // How it ended is read first, so that no pattern can hide a crash or a refusal.
        let mut observed = Self::new(engine, outcome);
        let Outcome { stdout, stderr, files, .. } = &mut observed.outcome;
        (*stdout, *stderr, *files) = (mask.text(stdout), masked_stderr(stderr, mask), mask.files(files));
        observed.result = ResultLine::find(stdout);
        if let Some(crash) = &mut observed.crash {
            for text in [&mut crash.message].into_iter().chain(&mut crash.details) {
                *text = mask.without_root(text).replace(&format!("{}/", Mask::PROJECT), "");
            }
        }
        observed
    }
}

/// A snapshot's recording as the judge compares it. `added` has the patterns that the snapshot was made without.
pub fn from_snapshot(stored: &Recording, mask: &Mask, added: &Mask) -> Recording {
    let stderr = stored.stderr.as_ref().map(|text| rename_frames(text, &stored_name(mask), SCRIPT_NAME));
    Recording {
        stdout: stored.stdout.as_ref().map(|text| added.text(text)),
        stderr: stderr.map(|text| masked_stderr(&text, added)),
        files: added.files(&stored.files),
        mask: Some(Box::new(mask.clone())),
        ..stored.clone()
    }
}

/// A masked run's stderr as a snapshot stores it, with the script under its own name.
pub fn stderr_for_snapshot(stderr: &Text, mask: &Mask) -> Text {
    rename_frames(stderr, SCRIPT_NAME, &stored_name(mask))
}

fn stored_name(mask: &Mask) -> String {
    format!("{}/{}", Mask::PROJECT, mask.script.as_deref().unwrap_or(SCRIPT_NAME))
}

/// The judge knows a script's own frames by [`SCRIPT_NAME`].
fn rename_frames(stderr: &Text, old: &str, new: &str) -> Text {
    stderr.to_display().replace(&format!("File \"{old}\""), &format!("File \"{new}\"")).into()
}

fn masked_stderr(stderr: &Text, mask: &Mask) -> Text {
    let text = presentation::without_places(&mask.without_root(&stderr.to_display()), None);
    let masked = |line: &str| match presentation::is_traceback_structure(line) {
        true => line.to_owned(),
        false => mask.line(&presentation::without_running_time(line)),
    };
    text.split_inclusive('\n').map(masked).collect::<String>().into()
}
