//! `verify --accept`, up to the verification that follows it.

use anyhow::anyhow;

use crate::exit::{Exit, Failure, usage};
use crate::features::record::{Accept, Drifted, replace};
use crate::interrupt;
use crate::render::record::Changes;
use crate::render::{Console, Verbosity};
use crate::runner::{self, Cases, Ending, Event};
use crate::settings::{Settings, Target};

/// Rewrites the snapshots that have drifted, and shows how. Gives the exit code of a run that was interrupted.
///
/// With `owns_stdout` false, stdout is kept for a report, and only the refusals are told, on stderr.
pub fn run(settings: &Settings, verbosity: Verbosity, owns_stdout: bool) -> Result<Option<Exit>, Failure> {
    let cases = Cases::stored(settings).ok_or_else(|| usage(anyhow!("--accept takes only files and folders")))?;
    let for_scripts = settings.for_target(Target::Script).map_err(usage)?;
    let mut drifted = Vec::new();
    let collect = |event| {
        match event {
            Event::Item(Some(one)) => drifted.push(one),
            Event::Restart => drifted.clear(),
            _ => {}
        }
        Ok(())
    };
    interrupt::listen();
    match runner::run(settings, &cases, || Accept { settings: for_scripts.clone() }, collect)? {
        Ending::Complete => {}
        Ending::Interrupted(signal) => return Ok(Some(signal)),
        Ending::Failed(error) => return Err(error.into()),
    }

    let (console, mut changes) = (Console::new(verbosity, None), Changes::new(verbosity));
    let show = |text: String| if owns_stdout { console.show(text) } else { Ok(()) };
    for Drifted { old, new } in &drifted {
        match new {
            Ok(recorded) => {
                replace(old, recorded)?;
                show(changes.recorded(&recorded.stages))?;
            }
            Err(refusal) if owns_stdout => show(changes.refused(refusal))?,
            Err(refusal) => console.warn(&format!("{} was not accepted: {}", refusal.id, refusal.why)),
        }
    }
    show(changes.accepted())?;
    Ok(None)
}
