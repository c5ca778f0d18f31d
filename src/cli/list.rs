//! `failmap list`: an inventory with the digests checked, or the records themselves. Runs nothing.

use std::io::{self, Write};

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::drive::{self, InputTotals};
use super::options::InputArgs;
use crate::case::Case;
use crate::exit::{Exit, Failure};
use crate::render::document::{Block, Table, terminal};
use crate::render::{Console, Format, Verbosity, console};
use crate::text::{count, shorten};

const EXAMPLES: &str = "\
Examples:
  failmap list archive.jsonl.gz
  failmap list page.txt --format jsonl > page.jsonl
  failmap list archive.jsonl --shard 1/4 --format jsonl > part-1.jsonl";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct ListArgs {
    /// What goes to stdout: a table, its facts as JSON, or whole records one to a line; the rest goes to stderr
    #[arg(long, default_value = "human", value_parser = Format::parser(&[Format::Human, Format::Json, Format::Jsonl]))]
    format: Format,

    /// Add each case's title, and name each file that is passed over
    #[arg(short, long)]
    verbose: bool,

    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: ListArgs) -> Result<Exit, Failure> {
    let mut listing: Box<dyn CaseWriter> = match args.format {
        Format::Json => Box::new(Inventory::default()),
        Format::Jsonl => Box::new(WholeRecords),
        _ => Box::new(InventoryTable { has_titles: args.verbose, ..InventoryTable::default() }),
    };
    let settings = args.input.settings()?;
    let mut console = Console::new(if args.verbose { Verbosity::Verbose } else { Verbosity::Normal }, None);
    let (mut input_totals, mut stages) = (InputTotals::default(), 0);
    let write = |out: &mut dyn Write| {
        input_totals = drive::read(&settings, &mut console, |case, _| {
            stages += case.stages.len() as u64;
            Ok(listing.add(case, out)?)
        })?;
        Ok(listing.finish(&input_totals, out)?)
    };
    if args.format == Format::Human { console::print(write) } else { console::print_json(write) }?;
    Ok(input_totals
        .conclude(format!("{}, {}", count(input_totals.selected, "case"), count(stages, "script")), &console))
}

trait CaseWriter {
    fn add(&mut self, case: &Case, out: &mut dyn Write) -> io::Result<()>;
    fn finish(&mut self, input_totals: &InputTotals, out: &mut dyn Write) -> io::Result<()>;
}

/// Rows are written in batches, so that columns line up without the whole table in memory.
#[derive(Default)]
struct InventoryTable {
    rows: Vec<[String; 6]>,
    /// The widths of the columns in the batches so far.
    widths: Vec<usize>,
    has_titles: bool,
}

impl InventoryTable {
    const BATCH: usize = 1000;
    /// A longer cell pushes only its own row out of line.
    const MAX_WIDTH: usize = 48;

    fn write_rows(&mut self, out: &mut dyn Write) -> io::Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let min_widths = std::mem::take(&mut self.widths);
        let mut table = Table { max_width: Self::MAX_WIDTH, min_widths, ..Table::new(self.rows.drain(..)) };
        if table.min_widths.is_empty() {
            let title = if self.has_titles { "TITLE" } else { "" };
            table = table.with_header(["ID", "CATEGORY", "STAGES", "PYTHON", "DIGESTS", title]);
        }
        self.widths = table.widths();
        out.write_all(terminal::block(&Block::Table(table)).as_bytes())
    }
}

impl CaseWriter for InventoryTable {
    fn add(&mut self, case: &Case, out: &mut dyn Write) -> io::Result<()> {
        let mut stages = case.stages.iter().map(|stage| stage.name.as_str()).collect::<Vec<_>>().join(" ");
        if !case.withheld.is_empty() {
            stages.extend([" (", &case.withheld.join(" "), " withheld)"]);
        }
        let corrupt: Vec<_> =
            case.stages.iter().filter(|stage| stage.script.is_err()).map(|stage| &*stage.name).collect();
        let digests = if corrupt.is_empty() { "ok".to_owned() } else { format!("corrupt: {}", corrupt.join(" ")) };
        let digests = if case.stages.is_empty() { "-" } else { &digests };
        let (category, python) = (case.field("category").unwrap_or("-"), case.recorded_python().unwrap_or("-"));
        let title = if self.has_titles { case.field("title").unwrap_or("-") } else { "" };
        let cells = [&case.id, category, stages.trim_start(), python, digests, title];
        self.rows.push(cells.map(|cell| shorten(cell, 200).into_owned()));
        if self.rows.len() == Self::BATCH { self.write_rows(out) } else { Ok(()) }
    }

    fn finish(&mut self, _: &InputTotals, out: &mut dyn Write) -> io::Result<()> {
        self.write_rows(out)
    }
}

#[derive(Default)]
struct Inventory {
    has_cases: bool,
}

impl Inventory {
    const START: &str = r#"{"format_version":1,"cases":["#;
}

impl CaseWriter for Inventory {
    fn add(&mut self, case: &Case, out: &mut dyn Write) -> io::Result<()> {
        let stages = case.stages.iter().map(|stage| {
            let digest = if stage.script.is_ok() { "ok" } else { "corrupt" };
            json!({"stage": stage.name, "digest": digest, "recorded": stage.recording.is_some()})
        });
        let entry = json!({
            "id": case.id,
            "file": case.origin.file,
            "line": case.origin.line,
            "category": case.field("category"),
            "group": case.group(),
            "python": case.recorded_python(),
            "stages": stages.into_iter().collect::<Vec<_>>(),
            "withheld": case.withheld,
            "notes": case.notes,
        });
        let before = if std::mem::replace(&mut self.has_cases, true) { "," } else { Self::START };
        write!(out, "{before}\n{entry}")
    }

    fn finish(&mut self, input_totals: &InputTotals, out: &mut dyn Write) -> io::Result<()> {
        let start = if self.has_cases { "" } else { Self::START };
        let problems = serde_json::to_string(&input_totals.problems)?;
        let summary = json!({"records": input_totals.records, "corrupt": input_totals.corrupt, "files_passed_over": input_totals.passed_over});
        writeln!(out, "{start}\n],\"problems\":{problems},\"summary\":{summary}}}")
    }
}

struct WholeRecords;

impl CaseWriter for WholeRecords {
    fn add(&mut self, case: &Case, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(format!("{:#}\n", case.record).as_bytes())
    }

    fn finish(&mut self, _: &InputTotals, _: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }
}
