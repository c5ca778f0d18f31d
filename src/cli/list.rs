//! `failmap list`: an inventory with the digests checked, or the records themselves. Runs nothing.

use std::io::{self, Write};

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde_json::json;

use super::drive::{self, Intake};
use super::options::InputArgs;
use crate::case::Case;
use crate::exit::{Exit, Failure};
use crate::render::{Console, Verbosity, console};
use crate::text::{count, printable, shorten};

const EXAMPLES: &str = "\
Examples:
  failmap list archive.jsonl.gz
  failmap list page.txt --format jsonl > page.jsonl
  failmap list archive.jsonl --shard 1/4 --format jsonl > part-1.jsonl";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct ListArgs {
    /// What goes to stdout; notes, problems and the summary go to stderr
    #[arg(long, value_enum, default_value = "human")]
    format: ListFormat,

    /// Add each case's title, and name each file that is passed over
    #[arg(short, long)]
    verbose: bool,

    #[command(flatten)]
    input: InputArgs,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum ListFormat {
    /// A table
    Human,
    /// The table's facts, for programs
    Json,
    /// Whole records, one a line
    Jsonl,
}

pub fn run(args: ListArgs) -> Result<Exit, Failure> {
    let mut listing: Box<dyn CaseWriter> = match args.format {
        ListFormat::Human => Box::new(InventoryTable { has_titles: args.verbose, ..InventoryTable::default() }),
        ListFormat::Json => Box::new(Inventory::default()),
        ListFormat::Jsonl => Box::new(WholeRecords),
    };
    let settings = args.input.settings()?;
    let mut console = Console::new(if args.verbose { Verbosity::Verbose } else { Verbosity::Normal }, None);
    let (mut survey, mut stages) = (Intake::default(), 0);
    let write = |out: &mut dyn Write| {
        survey = drive::read(&settings, &mut console, |case, _| {
            stages += case.stages.len() as u64;
            Ok(listing.add(case, out)?)
        })?;
        Ok(listing.finish(&survey, out)?)
    };
    if matches!(args.format, ListFormat::Human) { console::print(write) } else { console::print_json(write) }?;
    Ok(survey.conclude(format!("{}, {}", count(survey.selected, "case"), count(stages, "script")), &console))
}

trait CaseWriter {
    fn add(&mut self, case: &Case, out: &mut dyn Write) -> io::Result<()>;
    fn finish(&mut self, survey: &Intake, out: &mut dyn Write) -> io::Result<()>;
}

/// Rows are written in batches, so that columns line up without the whole table in memory.
#[derive(Default)]
struct InventoryTable {
    rows: Vec<[String; 6]>,
    widths: [usize; 6],
    has_titles: bool,
    has_header: bool,
}

impl InventoryTable {
    const BATCH: usize = 1000;
    /// A longer cell pushes only its own row out of line.
    const MAX_WIDTH: usize = 48;

    fn write_rows(&mut self, out: &mut dyn Write) -> io::Result<()> {
        for row in &self.rows {
            for (width, cell) in self.widths.iter_mut().zip(row) {
                *width = cell.chars().count().min(Self::MAX_WIDTH).max(*width);
            }
        }
        let [a, b, c, d, e, _] = self.widths;
        self.rows.drain(..).try_for_each(|[id, category, stages, python, digests, title]| {
            let row = format!("{id:a$}  {category:b$}  {stages:c$}  {python:d$}  {digests:e$}  {title}");
            writeln!(out, "{}", row.trim_end())
        })
    }
}

impl CaseWriter for InventoryTable {
    fn add(&mut self, case: &Case, out: &mut dyn Write) -> io::Result<()> {
        if !std::mem::replace(&mut self.has_header, true) {
            let title = if self.has_titles { "TITLE" } else { "" };
            self.rows.push(["ID", "CATEGORY", "STAGES", "PYTHON", "DIGESTS", title].map(str::to_owned));
        }
        let mut stages = Vec::from_iter(case.stages.iter().map(|stage| stage.name.as_str())).join(" ");
        if !case.withheld.is_empty() {
            stages.extend([" (", &case.withheld.join(" "), " withheld)"]);
        }
        let corrupt =
            Vec::from_iter(case.stages.iter().filter(|stage| stage.script.is_err()).map(|stage| &*stage.name));
        let digests = if corrupt.is_empty() { "ok".to_owned() } else { format!("corrupt: {}", corrupt.join(" ")) };
        let digests = if case.stages.is_empty() { "-" } else { &digests };
        let (category, python) = (case.field("category").unwrap_or("-"), case.recorded_python().unwrap_or("-"));
        let title = if self.has_titles { case.field("title").unwrap_or("-") } else { "" };
        let cells = [&case.id, category, stages.trim_start(), python, digests, title];
        self.rows.push(cells.map(|cell| printable(&shorten(cell, 200)).into_owned()));
        if self.rows.len() == Self::BATCH { self.write_rows(out) } else { Ok(()) }
    }

    fn finish(&mut self, _: &Intake, out: &mut dyn Write) -> io::Result<()> {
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
            "stages": Vec::from_iter(stages),
            "withheld": case.withheld,
            "notes": case.notes,
        });
        let before = if std::mem::replace(&mut self.has_cases, true) { "," } else { Self::START };
        write!(out, "{before}\n{entry}")
    }

    fn finish(&mut self, survey: &Intake, out: &mut dyn Write) -> io::Result<()> {
        let start = if self.has_cases { "" } else { Self::START };
        let problems = serde_json::to_string(&survey.problems)?;
        let summary =
            json!({"records": survey.records, "corrupt": survey.corrupt, "files_passed_over": survey.passed_over});
        writeln!(out, "{start}\n],\"problems\":{problems},\"summary\":{summary}}}")
    }
}

struct WholeRecords;

impl CaseWriter for WholeRecords {
    fn add(&mut self, case: &Case, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(format!("{:#}\n", case.record).as_bytes())
    }

    fn finish(&mut self, _: &Intake, _: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }
}
