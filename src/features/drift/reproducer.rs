//! Short programs that may show a cause, and the test that one must pass to be shown.

use anyhow::Result;

use super::trace::{Key, Origin, PrintCandidate, kind};
use crate::case::Script;
use crate::engine::Engine;
use crate::features::secrets::Secrets;
use crate::guest::literal;
use crate::model::Evidence;

const MAX_LINES: usize = 10;
/// In bytes, of a program and of what it prints.
const MAX_TEXT_BYTES: usize = 2000;
const MAX_PROPOSALS: usize = 8;
/// Each must give the same output, so that neither chance nor hash order passes for the cause.
const SEEDS: [u32; 3] = [0, 1, 2];
const HANDLER: &str = "except Exception as error:\n    print(f\"{type(error).__name__}: {error}\")\n";

/// A program that has not been run yet.
#[derive(Clone)]
pub struct Proposal {
    source: String,
    /// The type of the exception that it must print on the good Python and on the bad, if any.
    raises: [Option<String>; 2],
    /// For what it prints.
    secrets: Secrets,
}

impl Proposal {
    /// Runs `statement`, which raised these exceptions in the script.
    pub fn of_statement(statement: &str, success: &str, raised: [Option<&str>; 2]) -> Self {
        let source = format!("try:\n    {statement}\n    print(\"{success}\")\n{HANDLER}");
        let raises = raised.map(|raised| raised.map(|raised| kind(raised).to_owned()));
        Self { source, raises, secrets: Secrets::default() }
    }

    /// From the reply of the guest's `SlicingTracer`.
    pub fn of_slices(programs: &[(Key, String)], origin: &Origin) -> Vec<Self> {
        let propose = |(key, source): &(Key, String)| {
            let target = origin.print_candidates.iter().find(|target| target.key == *key)?;
            let raises = target.raised.each_ref().map(|raised| raised.as_deref().map(|it| kind(it).to_owned()));
            // It is run with its stand-ins, so the program that is shown is the one that was confirmed.
            let source = origin.secrets.conceal_in_code(source);
            Some(Self { secrets: origin.secrets.except(&source), source, raises })
        };
        let mut proposals: Vec<Self> = programs.iter().filter_map(propose).take(MAX_PROPOSALS - 1).collect();
        proposals.extend(proposals.first().and_then(Self::counting));
        proposals
    }

    /// The same program with the length in place of the value, which may be too long to show or hold addresses.
    fn counting(&self) -> Option<Self> {
        let (setup, value) = self.source.rsplit_once("\nprint(repr(")?;
        Some(Self { source: format!("{setup}\nprint(len({value}"), ..self.clone() })
    }

    /// What it prints on one Python, if that is what the script met there.
    async fn output(&self, engine: &Engine, side: usize, seed: u32) -> Result<Option<String>> {
        let outcome = engine.run_fresh(&Script::authored(&self.source), seed).await?;
        let is_clean = outcome.exit_code == 0 && outcome.limit.is_none() && outcome.incidents.refusals.is_empty();
        let is_expected = |text: &&str| {
            let last = text.lines().find_map(|line| line.split_once(": ")).map(|(name, _)| name);
            let printed_error =
                last.filter(|name| self.source.ends_with(HANDLER) && name.chars().all(char::is_alphanumeric));
            is_clean && (1..=MAX_TEXT_BYTES).contains(&text.len()) && printed_error == self.raises[side].as_deref()
        };
        Ok(outcome.stdout.as_str().filter(is_expected).map(str::to_owned))
    }

    async fn outputs(&self, engines: [&Engine; 2], seed: u32) -> Result<Option<[String; 2]>> {
        let Some(good) = self.output(engines[0], 0, seed).await? else { return Ok(None) };
        Ok(self.output(engines[1], 1, seed).await?.filter(|bad| *bad != good).map(|bad| [good, bad]))
    }
}

/// A Python expression for the guest's `SlicingTracer`, whose module the name `guest` must hold.
pub fn slicer(origins: &[&Origin]) -> String {
    let way = |target: &PrintCandidate| match target {
        PrintCandidate { is_iterated: true, .. } => "items",
        PrintCandidate { raised: [None, None], .. } => "value",
        _ => "raises",
    };
    let targets = |origin: &&Origin| {
        let targets = origin.print_candidates.iter().map(|target| format!("{}: '{}', ", target.key, way(target)));
        format!("{{{}}}, ", targets.collect::<String>())
    };
    let differing: Vec<Key> = origins.iter().flat_map(|origin| origin.differing.iter().copied()).collect();
    let targets: String = origins.iter().map(targets).collect();
    format!("guest.reproducer.tracer.SlicingTracer([{targets}], {})", literal(&differing))
}

/// Adds the first proposal that steadily prints one thing on the good engine and another on the bad.
pub async fn add_first_confirmed(
    evidence: &mut Evidence,
    proposals: Vec<Proposal>,
    engines: [&Engine; 2],
) -> Result<()> {
    let is_short = |one: &Proposal| one.source.lines().count() <= MAX_LINES && one.source.len() <= MAX_TEXT_BYTES;
    'proposals: for proposal in proposals.into_iter().filter(is_short).take(MAX_PROPOSALS) {
        let Some(outputs) = proposal.outputs(engines, SEEDS[0]).await? else { continue };
        for &seed in &SEEDS[1..] {
            if proposal.outputs(engines, seed).await?.as_ref() != Some(&outputs) {
                continue 'proposals;
            }
        }
        [evidence.good_output, evidence.bad_output] =
            proposal.secrets.conceal_pair([&outputs[0], &outputs[1]]).map(Some);
        evidence.reproducer = Some(proposal.source);
        break;
    }
    Ok(())
}
