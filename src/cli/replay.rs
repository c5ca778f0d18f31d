//! `failmap verify --replay`: runs again what a JSON report describes. The report is untrusted, so it chooses the
//! selection, the judging flags, the limits and a Python's version, and nothing else.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use clap::Parser;

use super::judging::{JudgingArgs, RuleArgs};
use super::options::{LimitArgs, OwnCodeArgs};
use super::outputs::Shows;
use crate::exit::{Exit, Failure, usage};
use crate::features::verify::Compare;
use crate::input::reads::{self, Links};
use crate::python::Spec;
use crate::render::{self, Console};
use crate::settings::Settings;
use crate::store::{CitedRun, ComparedRun, Replay};

/// The flags that a report can list. One that is not here makes it impossible to replay.
#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct CitedFlags {
    #[command(flatten)]
    rules: RuleArgs,
    #[command(flatten)]
    limits: LimitArgs,

    // These are read only to tell the user that they are not taken.
    #[arg(long)]
    no_sandbox: bool,
    #[arg(long)]
    allow_read: Vec<String>,
    #[arg(long)]
    project: Option<String>,
}

pub fn run(report: &Path, python: Option<Spec>, args: &JudgingArgs, own_code: &OwnCodeArgs) -> Result<Exit, Failure> {
    let cannot_replay = |failure: Failure| failure.context(format!("cannot replay {}", report.display()));
    let cited = CitedRun::read(report).map_err(cannot_replay)?;
    let given = own_code.apply(args.settings(Settings::default())?);
    let console = Console::new(args.output.verbosity.get(), None);
    let settings = settings(&cited, python, given, &console).map_err(usage).map_err(cannot_replay)?;
    for path in &settings.paths {
        reads::note(path, Links::Followed);
    }
    let compare = if cited.head().compares_pythons() { Compare::Versions } else { Compare::Nothing };
    let (mut outputs, console, cut_short) = args.judge(settings, None, compare, Shows::Nothing, |records| records)?;
    outputs.save(&console);
    let again = outputs.report();
    if let Some(exit) = cut_short.or(again.is_unsaved.then_some(Exit::Failed)) {
        return Ok(exit);
    }
    let compared = ComparedRun::of(report, again.head.clone(), again)?;
    let replay = Replay::new(&cited, &compared)?;
    render::replay::print(&replay, again, args.output.format, console.verbosity)?;
    Ok(replay.status().exit())
}

/// What the report asks for, under what the user has `given`.
fn settings(cited: &CitedRun, python: Option<Spec>, given: Settings, console: &Console) -> Result<Settings> {
    let head = cited.head();
    let paths = cited.locate_inputs(&given.paths)?;
    let flags = CitedFlags::try_parse_from(head.run.flags.iter().flatten()).map_err(|error| {
        let text = error.to_string();
        anyhow!("in its flags: {}", text.lines().next().unwrap_or_default().trim_start_matches("error: "))
    })?;
    ensure!(python.is_none() || !head.compares_pythons(), "it compares several Pythons, and --python names one");
    let pythons = python.map_or_else(|| cited.pythons(), |python| Ok(vec![python]))?;

    let not_taken = [
        ("--no-sandbox", (flags.no_sandbox || head.sandbox.is_empty()) && given.confined),
        ("--allow-read", !flags.allow_read.is_empty() && given.also_readable.is_empty()),
        ("--project", flags.project.is_some() && given.project.is_none()),
    ];
    for (flag, _) in not_taken.into_iter().filter(|(_, is_lacking)| *is_lacking) {
        console.warn(&format!(
            "the report's run had {flag}, which a report cannot ask for; give it yourself if you trust the code"
        ));
    }
    Ok(Settings {
        paths,
        pythons,
        selection: cited.selection()?,
        strict: given.strict || flags.rules.strict,
        repeat: if given.repeat > 1 { given.repeat } else { flags.rules.repeat },
        limit_flags: given.limit_flags.over(flags.limits.flags()),
        ..given
    })
}
