//! `failmap tasks`: a repair prompt for each case. Runs nothing.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;

use super::drive;
use super::options::InputArgs;
use crate::exit::{Exit, Failure};
use crate::features::tasks::{Prompter, Splits};
use crate::output::{Destination, Guard, Replaces};
use crate::render::{Console, Verbosity, console};
use crate::text::{SafeJson, count, number};

const EXAMPLES: &str = "\
Examples:
  failmap tasks cases/ --out tasks.jsonl
  failmap tasks archive.jsonl --split train=0.8,test=0.2 --seed 1 --out tasks.jsonl";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct TasksArgs {
    /// Write the prompts there as JSON Lines, or to standard output for -
    #[arg(long, value_name = "FILE")]
    out: PathBuf,

    /// Put each evaluation group in one of these splits, such as train=0.8,test=0.2
    #[arg(long, value_name = "NAME=SHARE,...")]
    split: Option<Splits>,

    /// Another seed gives another division into splits
    #[arg(long, value_name = "N", default_value_t = 0, requires = "split")]
    seed: u64,

    /// Name each file that is passed over
    #[arg(short, long)]
    verbose: bool,

    #[command(flatten)]
    input: InputArgs,
}

/// What the prompts that were written add up to.
#[derive(Default)]
struct PromptTotals {
    prompts: u64,
    by_split: BTreeMap<String, u64>,
    without_group: u64,
    without_contract: u64,
}

pub fn run(args: TasksArgs) -> Result<Exit, Failure> {
    let settings = args.input.settings()?;
    let mut console = Console::new(if args.verbose { Verbosity::Verbose } else { Verbosity::Normal }, None);
    let allowed = (args.out != *"-").then(|| Guard::default().allow("--out", &args.out, Replaces::Prompts));
    let destination = allowed.transpose()?;
    let mut draft = destination.as_ref().map(Destination::create).transpose()?;

    let (mut prompter, mut totals, mut refused) =
        (Prompter::new(args.split.as_ref(), args.seed), PromptTotals::default(), Vec::new());
    totals.by_split.extend(args.split.iter().flat_map(Splits::names).map(|name| (name.to_owned(), 0)));
    let mut survey = drive::read(&settings, &mut console, |case, console| {
        let prompt = prompter.prompt(case).unwrap_or_else(|problem| {
            console.error(&format!("no prompt for {}, line {}: {}", problem.file, case.origin.line, problem.message));
            refused.push(problem);
            None
        });
        let Some(prompt) = prompt else { return Ok(()) };
        totals.prompts += 1;
        totals.without_group += u64::from(case.field("evaluation_group").is_none());
        totals.without_contract += u64::from(case.field("contract").is_none());
        prompt.split.and_then(|name| totals.by_split.get_mut(name)).into_iter().for_each(|amount| *amount += 1);
        let write = |out: &mut dyn Write| Ok(serde_json::to_writer(out, &prompt)?);
        match draft.as_mut().zip(destination.as_ref()) {
            Some((file, to)) => SafeJson::write(file, write).with_context(|| to.cannot_write()),
            None => console::print_json(write),
        }
    })?;
    // An earlier file is worth more than an empty one that an error left.
    survey.problems.append(&mut refused);
    let is_written = totals.prompts > 0 || survey.problems.is_empty() && survey.corrupt == 0;
    if let Some(draft) = draft.filter(|_| is_written) {
        draft.commit()?;
    }

    totals.warnings().for_each(|warning| console.warn(&warning));
    let place = destination.filter(|_| is_written).map(|to| format!(" in {}", to.name().display()));
    let splits = totals.by_split.iter().map(|(name, &amount)| format!(", {} for {name}", number(amount)));
    let summary = [count(totals.prompts, "prompt")].into_iter().chain(place).chain(splits).collect();
    Ok(survey.conclude(summary, &console))
}

impl PromptTotals {
    fn warnings(&self) -> impl Iterator<Item = String> {
        let could_split_family = self.by_split.len() > 1 && self.prompts > 1 && self.without_group > 0;
        let ungrouped = could_split_family.then(|| {
            format!(
                "no evaluation group is known for {}, so variants of one family may be in different splits; \
                 a page carries no group, but the case's JSON record does",
                count(self.without_group, "case")
            )
        });
        let unspecified = (self.without_contract > 0).then(|| {
            format!("no contract is known for {}, so only the code is shown", count(self.without_contract, "case"))
        });
        ungrouped.into_iter().chain(unspecified)
    }
}
