//! Shows, with the real interpreter, that each sandbox layer is enforced.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixListener;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::fresh::{self, Allowance};
use crate::case::Script;
use crate::sandbox::{Limits, Role, Sandbox, Scratch, Size};
use crate::settings::LAYERS;

/// The user's limits are for scripts, and may be too tight for this one.
const ALLOWANCE: Allowance =
    Allowance { timeout: Duration::from_secs(30), output: Size(1 << 20), excused: Duration::ZERO };

/// One act that a layer must refuse.
#[derive(Debug)]
pub struct Probe {
    pub layer: String,
    pub act: String,
    pub refused: bool,
}

/// Tries each act. On an unconfined `sandbox` this is the control.
pub async fn probe_layers(sandbox: &Sandbox) -> Result<Vec<Probe>> {
    // Another script's folder, so that the proof also shows those to be out of reach.
    let neighbour = Scratch::with_script("")?;
    let outside = neighbour.work();
    fs::write(outside.join("canary"), "").context("cannot write to the temp folder")?;
    let folder = File::open(&outside)?;
    let short_path = format!("/proc/self/fd/{}/socket", folder.as_raw_fd());
    let _listening = UnixListener::bind(short_path).context("cannot make a socket to test with (is /proc mounted?)")?;
    let source = include_str!("proof.py")
        .replace("@MEMORY@", &sandbox.limits().memory.0.to_string())
        .replace("\"@OUTSIDE@\"", &serde_json::to_string(&outside).context("the temp folder's path is not UTF-8")?);
    let read_row = |row: &str| match row.split('\t').collect::<Vec<_>>()[..] {
        [layer, act, result] => Some(Probe { layer: layer.into(), act: act.into(), refused: result == "refused" }),
        _ => None,
    };
    Ok(run_own(sandbox, &source).await?.lines().filter_map(read_row).collect())
}

pub async fn require_enforcement(sandbox: &Sandbox) -> Result<()> {
    let probes = probe_layers(sandbox).await?;
    if let Some(Probe { layer, act, .. }) = probes.iter().find(|probe| !probe.refused) {
        let hint = if layer == "landlock" { " (is TMPDIR inside a folder that scripts may read?)" } else { "" };
        bail!("{layer} is not enforced: a test script could {act}{hint}");
    }
    ensure!(
        LAYERS.iter().all(|layer| probes.iter().any(|probe| probe.layer == *layer)),
        "the test script did not finish"
    );
    Ok(())
}

/// An interpreter that cannot start in the fixed environment would make every script look drifted.
pub async fn require_start(sandbox: &Sandbox) -> Result<()> {
    let started = run_own(sandbox, "import json\n").await;
    started.map(drop).with_context(|| format!("cannot use Python {}", sandbox.python().label))
}

async fn run_own(sandbox: &Sandbox, source: &str) -> Result<String> {
    let (outcome, _) = fresh::attempt(sandbox, &Script::authored(source), 0, Role::Script, ALLOWANCE).await?;
    if let Some(limit) = outcome.limit {
        bail!("a test script hit a limit ({limit:?})");
    }
    let stderr = outcome.stderr.to_display();
    let complaint = stderr.trim().lines().next_back().unwrap_or("no message");
    let is_cramped = sandbox.is_confined() && sandbox.limits().memory < Limits::DEFAULT.memory;
    let hint = if is_cramped { " (is --memory enough for Python to start?)" } else { "" };
    ensure!(outcome.exit_code == 0, "a test script ended with {}: {complaint}{hint}", outcome.exit_code);
    Ok(outcome.stdout.to_display().into_owned())
}
