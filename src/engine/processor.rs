//! `platform` runs `uname -p`, on Python 3.8 even for `import uuid`, and a record's sandbox refuses any process.
//!
//! That refusal must not hide drift. So a script that met one is run again with the answer already known.

use std::process::Command;
use std::sync::LazyLock;

use anyhow::Result;

use super::prelude::with_first_statement;
use super::{Outcome, fresh};
use crate::case::Script;
use crate::guest::{self, literal};
use crate::sandbox::{BlockedCall, Refusal, Role, Sandbox};

const PROCESS: Refusal = Refusal::Call(BlockedCall::StartProcess);

/// What `platform.processor()` gives outside the sandbox. Inside, it is empty.
static PROCESSOR: LazyLock<String> = LazyLock::new(|| {
    let printed = Command::new("uname").arg("-p").output().map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&printed).trim().replace("unknown", "")
});

/// A Python expression after which `platform` needs no process.
pub fn answer_platform() -> String {
    guest::call("processor.answer", &[&literal(&*PROCESSOR)])
}

/// Drops the refusal of a process from a watched `outcome` if only `platform` wanted one, and nothing came of it.
pub async fn excuse(sandbox: &Sandbox, script: &Script, seed: u32, mut outcome: Outcome) -> Result<Outcome> {
    if outcome.incidents.refusals.contains(&PROCESS)
        && let Some(answered) = with_first_statement(script, &answer_platform())
    {
        let again = fresh::run(sandbox, &answered, seed, Role::Watched).await?;
        let ends_alike = again.exit_code == outcome.exit_code && again.limit == outcome.limit;
        let prints_alike = again.stdout == outcome.stdout && again.stderr == outcome.stderr;
        if ends_alike && !again.incidents.refusals.contains(&PROCESS) && (PROCESSOR.is_empty() || prints_alike) {
            outcome.incidents.refusals.retain(|refusal| *refusal != PROCESS);
        }
    }
    Ok(outcome)
}
