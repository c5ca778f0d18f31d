//! `failmap doctor`: the settings, the Pythons found, and a live proof of each sandbox layer.

use std::fmt::Write as _;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use clap::{Args, Command};

use super::config::{self, Configured};
use crate::case::Script;
use crate::engine::{Engine, assess, probe_layers};
use crate::exit::{Exit, Failure, usage};
use crate::interrupt;
use crate::python::{Finder, Interpreter, Spec};
use crate::render::console;
use crate::runner;
use crate::sandbox::{Limits, Sandbox, Support};
use crate::settings::Settings;
use crate::text::printable;

#[derive(Debug, Args)]
pub struct DoctorArgs {
    /// The Python to prove the sandbox with: a path, a command or a version
    #[arg(long, value_name = "SPEC", default_value_t)]
    python: Spec,
}

pub fn run(mut args: DoctorArgs, configured: &Configured, cli: &Command) -> Result<Exit, Failure> {
    let is_from_file = configured.taken.iter().any(|key| key == "python");
    let typed = (!is_from_file && args.python != Spec::default()).then_some(&args.python);
    let mut text = config::describe(configured.file.as_ref(), typed, cli).map_err(usage)?;
    if is_from_file && args.python == Spec::Recorded {
        args.python = Spec::default();
    }
    if args.python == Spec::Recorded {
        return Err(usage(anyhow!("`--python recorded` needs a record to take the version from")));
    }
    interrupt::listen();
    let examined = runner::runtime(1)?.block_on(async {
        tokio::select! {
            examined = examine(&args.python, &mut text) => examined,
            _ = interrupt::wait() => Ok(()),
        }
    });
    console::print(|out| Ok(out.write_all(text.as_bytes())?))?;
    interrupt::received().map_or_else(|| Ok(examined.map(|()| Exit::Success)?), Ok)
}

async fn examine(spec: &Spec, out: &mut String) -> Result<()> {
    let mut finder = Finder::default();
    let wanted = finder.locate(spec);
    let (found, passed_over) = finder.all();
    let mut pythons = finder.choose(found.into_iter().chain(wanted.as_ref().ok().cloned()).collect(), false);
    let chosen = wanted.and_then(|_| pythons.pop().context("no Python was chosen"));
    let is_chosen = |python: &Arc<Interpreter>| chosen.as_ref().is_ok_and(|chosen| Arc::ptr_eq(chosen, python));
    if !pythons.iter().any(is_chosen) {
        pythons.extend(chosen.as_ref().ok().cloned());
    }
    writeln!(out, "Pythons (* is --python {})", printable(&spec.to_string()))?;
    for python in &pythons {
        let mark = if is_chosen(python) { '*' } else { ' ' };
        writeln!(out, "{mark} {:12} {}", python.label, printable(&python.path.to_string_lossy()))?;
    }
    let mut remarks = passed_over.iter().flat_map(|note| note.lines());
    remarks.try_for_each(|line| writeln!(out, "  {}", printable(line)))?;

    let python = chosen?;
    examine_sandbox(&python, out).await.context("scripts cannot be confined here, and run only with --no-sandbox")?;
    let engine = Engine::start(python, &Settings::default()).await?;
    let outcome = engine.run(&Script::authored("import json\n"), 0).await?;
    let isolation = engine.describe_isolation().await.map(|isolation| format!(", {isolation}")).unwrap_or_default();
    let engine = engine.fallback_note().unwrap_or_else(|| format!("{}{isolation}", outcome.engine.name()));
    writeln!(out, "\nEngine\n  {}", printable(&engine))?;
    Ok(())
}

async fn examine_sandbox(python: &Arc<Interpreter>, out: &mut String) -> Result<()> {
    writeln!(out, "\nKernel\n  {}", Support::detect()?.describe())?;
    let control = probe_layers(&Sandbox::unconfined(python.clone(), Limits::DEFAULT)).await?;
    let confined = probe_layers(&Sandbox::confined(python.clone(), Limits::DEFAULT, &[])?).await?;
    writeln!(out, "\nSandbox\n  {:10}{:26}{:12}confined", "layer", "a test script tries to", "unconfined")?;
    let word = |refused| if refused { "refused" } else { "works" };
    for (control, probe) in control.iter().zip(&confined) {
        writeln!(out, "  {:10}{:26}{:12}{}", probe.layer, probe.act, word(control.refused), word(probe.refused))?;
    }
    assess(&confined)?.iter().try_for_each(|note| writeln!(out, "\n  warning: {note}"))?;
    Ok(())
}
