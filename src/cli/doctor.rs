//! `failmap doctor`: the settings, the Pythons found, and a live proof of each sandbox layer.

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
use crate::render::document::{Block, Style, Table, details, paragraph, terminal};
use crate::runner;
use crate::sandbox::{Code, Policy, Sandbox, Support};
use crate::settings::Settings;

#[derive(Debug, Args)]
pub struct DoctorArgs {
    /// The Python to prove the sandbox with: a path, a command or a version
    #[arg(long, value_name = "SPEC", default_value_t)]
    python: Spec,
}

pub fn run(mut args: DoctorArgs, configured: &Configured, cli: &Command) -> Result<Exit, Failure> {
    let is_from_file = configured.taken.iter().any(|key| key == "python");
    let typed = (!is_from_file && args.python != Spec::default()).then_some(&args.python);
    let settings = config::describe(configured.file.as_ref(), typed, cli).map_err(usage)?;
    let mut blocks = vec![part("Settings", Block::Table(settings))];
    if is_from_file && args.python == Spec::Recorded {
        args.python = Spec::default();
    }
    if args.python == Spec::Recorded {
        return Err(usage(anyhow!("`--python recorded` needs a record to take the version from")));
    }
    interrupt::listen();
    let examined = runner::runtime(1)?.block_on(async {
        tokio::select! {
            examined = examine(&args.python, &mut blocks) => examined,
            _ = interrupt::wait() => Ok(()),
        }
    });
    console::print(|out| Ok(writeln!(out, "{}", terminal::blocks(&blocks).trim_end())?))?;
    interrupt::received().map_or_else(|| Ok(examined.map(|()| Exit::Success)?), Ok)
}

fn part(heading: &str, body: Block) -> Block {
    details(Style::Strong.text(heading), [body])
}

/// Adds to `blocks` as it goes, so that what it found is shown even if a later step fails.
async fn examine(spec: &Spec, blocks: &mut Vec<Block>) -> Result<()> {
    let mut finder = Finder::default();
    let wanted = finder.locate(spec);
    let (found, passed_over) = finder.all();
    let mut pythons = finder.choose(found.into_iter().chain(wanted.as_ref().ok().cloned()).collect(), false);
    let chosen = wanted.and_then(|_| pythons.pop().context("no Python was chosen"));
    let is_chosen = |python: &Arc<Interpreter>| chosen.as_ref().is_ok_and(|chosen| Arc::ptr_eq(chosen, python));
    if !pythons.iter().any(is_chosen) {
        pythons.extend(chosen.as_ref().ok().cloned());
    }
    let rows = pythons.iter().map(|python| {
        let mark = if is_chosen(python) { '*' } else { ' ' };
        [format!("{mark} {}", python.label), python.path.display().to_string()]
    });
    blocks.push(Block::List(vec![
        paragraph(Style::Strong.text(format!("Pythons (* is --python {spec})"))),
        Block::Table(Table::new(rows)),
        Block::code(passed_over.iter().flat_map(|note| note.lines())),
    ]));

    let python = chosen?;
    examine_sandbox(&python, blocks)
        .await
        .context("scripts cannot be confined here, and run only with --no-sandbox")?;
    let engine = Engine::start(python, &Settings::default()).await?;
    let outcome = engine.run(&Script::authored("import json\n"), 0).await?;
    let isolation = engine.describe_isolation().await.map(|isolation| format!(", {isolation}")).unwrap_or_default();
    let engine = engine.fallback_note().unwrap_or_else(|| format!("{}{isolation}", outcome.engine.name()));
    blocks.push(part("Engine", paragraph(engine)));
    Ok(())
}

async fn examine_sandbox(python: &Arc<Interpreter>, blocks: &mut Vec<Block>) -> Result<()> {
    blocks.push(part("Kernel", paragraph(Support::detect()?.describe())));
    examine_policy("Sandbox", &Policy::default(), python, blocks).await?;
    examine_policy("Sandbox for your own code", &Policy { code: Code::Own, ..Policy::default() }, python, blocks).await
}

async fn examine_policy(
    heading: &str,
    policy: &Policy,
    python: &Arc<Interpreter>,
    blocks: &mut Vec<Block>,
) -> Result<()> {
    let control = probe_layers(&Sandbox::unconfined(python.clone(), policy)).await?;
    let confined = probe_layers(&Sandbox::confined(python.clone(), policy)?).await?;
    let word = |refused| if refused { "refused" } else { "works" };
    let rows = control.iter().zip(&confined);
    let rows = rows.map(|(control, probe)| [&*probe.layer, &*probe.act, word(control.refused), word(probe.refused)]);
    let table = Table::new(rows).with_header(["layer", "a test script tries to", "unconfined", "confined"]);
    blocks.push(part(heading, Block::Table(table)));
    blocks.push(Block::code(assess(&confined)?.iter().map(|note| Style::Warning.text("warning:") + " " + note)));
    Ok(())
}
