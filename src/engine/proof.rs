//! Shows, with the real interpreter, that each sandbox layer is enforced and that scripts can use their own files.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixListener;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::fresh::{self, Allowance};
use crate::case::Script;
use crate::guest::{self, literal};
use crate::python::complaint;
use crate::sandbox::{Limit, Limits, Role, Sandbox, Scratch, Size, Support, host};
use crate::settings::LAYERS;

/// The user's limits are for scripts, and may be too tight for this one.
const ALLOWANCE: Allowance =
    Allowance { timeout: Duration::from_secs(30), output: Size(1 << 20), excused: Duration::ZERO };

/// In place of a layer: the act is on the script's own files, and must work.
const SCRATCH: &str = "scratch";
/// In place of a layer: the act is one that own code is given, and must work.
const RUN: &str = "run";

/// One act that a layer must refuse, or that must work.
#[derive(Debug)]
pub struct Probe {
    pub layer: String,
    pub act: String,
    pub refused: bool,
}

/// Fails if a layer let its act through. Otherwise says what scripts cannot do on this host, if anything, and why.
pub fn assess(probes: &[Probe]) -> Result<Option<String>> {
    if let Some(Probe { layer, act, .. }) =
        probes.iter().find(|probe| LAYERS.contains(&&*probe.layer) && !probe.refused)
    {
        let hint = if layer == "landlock" { " (is TMPDIR inside a folder that scripts may read?)" } else { "" };
        bail!("{layer} is not enforced: a test script could {act}{hint}");
    }
    let is_complete = LAYERS.iter().all(|layer| probes.iter().any(|probe| probe.layer == *layer));
    ensure!(is_complete, "the test script did not finish");
    let failed = |layer: &str| {
        let failed = probes.iter().filter(|probe| probe.layer == layer && probe.refused);
        failed.map(|probe| probe.act.as_str()).collect::<Vec<_>>().join(" or ")
    };
    let (in_scratch, in_run) = (failed(SCRATCH), failed(RUN));
    if in_scratch.is_empty() && in_run.is_empty() {
        return Ok(None);
    }
    let cause = if !Support::detect()?.has_listener() {
        "Something around failmap, such as a container runtime, holds the only seccomp listener (run outside it)"
    } else if in_scratch.is_empty() {
        "The host lacks what that needs: a loopback device that is up, /dev/pts, or room for more processes"
    } else {
        "Either failmap may not read a script's memory (set kernel.yama.ptrace_scope to 1), or the temp folder's \
         file system lacks the feature (set TMPDIR)"
    };
    Ok(Some(if in_run.is_empty() {
        format!(
            "on this host a script cannot {in_scratch} in its own folder, and one that needs to cannot be verified. {cause}"
        )
    } else {
        format!("on this host your own code cannot {in_run}, and a test that needs to is not checked. {cause}")
    }))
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
    // A host without loopback has no port to protect.
    let server = sandbox.is_own_code().then(|| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).ok()).flatten();
    let port = server.as_ref().and_then(|server| server.local_addr().ok()).map_or(0, |address| address.port());
    let outside = literal(outside.to_str().context("the temp folder's path is not UTF-8")?);
    let numbers = [sandbox.max_memory(), std::process::id().into(), port.into(), sandbox.is_own_code().into()];
    let source = guest::call("proof.main", &[&outside, &numbers.map(|number| number.to_string()).join(", ")]);
    let read_row = |row: &str| match row.split('\t').collect::<Vec<_>>()[..] {
        [layer, act, result] => Some(Probe { layer: layer.into(), act: act.into(), refused: result == "refused" }),
        _ => None,
    };
    Ok(run_own(sandbox, &source).await?.lines().filter_map(read_row).collect())
}

/// An interpreter that cannot start in the fixed environment would make every script look drifted.
pub async fn require_start(sandbox: &Sandbox) -> Result<()> {
    let started = run_own(sandbox, "import json\n").await;
    started.map(drop).with_context(|| format!("cannot use Python {}", sandbox.python().label))
}

async fn run_own(sandbox: &Sandbox, source: &str) -> Result<String> {
    let run = async {
        let (outcome, _) = fresh::attempt(sandbox, &Script::authored(source), 0, Role::Script, ALLOWANCE).await?;
        if let Some(limit) = outcome.limit {
            bail!("a test script hit a limit ({limit:?})");
        }
        let said = [outcome.stderr.to_display(), outcome.stdout.to_display()];
        let ending = format!("exit code {}", outcome.exit_code);
        ensure!(outcome.exit_code == 0, "a test script failed: {}", complaint(ending, &said.join("\n")));
        Ok(said[1].to_string())
    };
    run.await.map_err(|error| match likely_cause(sandbox) {
        Some(cause) => anyhow!("{error:#}\nhelp: {cause}"),
        None => error,
    })
}

/// Why a Python that answered the probe may fail to run confined.
fn likely_cause(sandbox: &Sandbox) -> Option<String> {
    let python = Some(sandbox.python()).filter(|_| sandbox.is_confined())?;
    let paths = [python.program().to_owned(), python.program().canonicalize().ok()?, std::env::temp_dir().join("file")];
    if let Some(folder) = paths.iter().find_map(|path| host::closed_to_scripts(path)) {
        return Some(format!(
            "scripts run without root's privileges, and so cannot enter {0}; run failmap as that folder's owner \
             instead of through sudo, or `chmod o+x {0}`",
            folder.display()
        ));
    }
    let limits = sandbox.limits();
    (limits.memory < Limits::DEFAULT.memory)
        .then(|| format!("{} may be too low for Python to start", limits.describe(Limit::Memory)))
}
