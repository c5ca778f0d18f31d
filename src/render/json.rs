//! The JSON report, which docs/report.schema.json describes.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use crate::model::{Command, Head};
use crate::store::{REPORT_VERSION, Report};

pub fn write(out: &mut dyn Write, report: &Report) -> Result<()> {
    #[derive(Serialize)]
    struct Versioned<'a> {
        format_version: u64,
        #[serde(flatten)]
        head: &'a Head,
    }
    let head = serde_json::to_string_pretty(&Versioned { format_version: REPORT_VERSION, head: &report.head })?;
    // The object is left open for the lists.
    write!(out, "{},\n  \"inputs\": ", head.strip_suffix("\n}").unwrap_or(&head))?;
    report.inputs.write_array(out)?;
    out.write_all(b",\n  \"problems\": ")?;
    report.problems.write_array(out)?;
    if report.head.command == Command::Drift {
        out.write_all(b",\n  \"causes\": [")?;
        for (index, cause) in report.causes()?.iter().enumerate() {
            out.write_all(if index == 0 { b"\n    " } else { b",\n    " })?;
            serde_json::to_writer(&mut *out, cause).map_err(std::io::Error::from)?;
        }
        out.write_all(b"],\n  \"drift\": ")?;
        report.drift.write_array(out)?;
    }
    out.write_all(b",\n  \"results\": ")?;
    report.results.write_array(out)?;
    Ok(out.write_all(b"\n}\n")?)
}
