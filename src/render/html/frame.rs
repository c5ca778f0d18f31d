//! The order of the page's parts. Those that need no script come from the run's document.

use std::io::Write;

use anyhow::Result;

use super::data;
use crate::render::document::html::{self, Extras, PAGE_END};
use crate::render::document::paragraph;
use crate::render::medium::Medium;
use crate::render::vocabulary::Vocabulary;
use crate::render::{citation, messages, run};
use crate::store::Report;

const STYLES: [&str; 2] = [include_str!("style/overview.css"), include_str!("style/stage.css")];
/// They share one scope, and each uses only those before it.
const SCRIPTS: [&str; 8] = [
    include_str!("script/dom.js"),
    include_str!("script/model.js"),
    include_str!("script/address.js"),
    include_str!("script/overview.js"),
    include_str!("script/stage.js"),
    include_str!("script/causes.js"),
    include_str!("script/list.js"),
    include_str!("script/start.js"),
];

pub fn write(out: &mut dyn Write, report: &Report) -> Result<()> {
    let extras = Extras { style: &STYLES.concat(), allows_scripts: true };
    out.write_all(html::page_start(&run::headline(report, Medium::Html), &extras).as_bytes())?;
    let words = Vocabulary::of_report(report);
    let withheld = citation::withheld_names(report)?.map(|names| paragraph(format!("Withheld: {names}")));
    write!(
        out,
        include_str!("main.html"),
        noun = words.noun(),
        heading = words.heading(),
        category = words.choose("Category", "File"),
        searched = words.choose("Id, title, check, exception or code", "Name, message, cause or code"),
        withheld = html::blocks(withheld.as_slice()),
        problems = html::blocks(&[run::problems(report, Medium::Html)?]),
        warnings = html::blocks(&[messages::warnings(report, Medium::Html)?]),
        stale = html::blocks(&[run::stale_entries(report, Medium::Html)]),
        citation = html::blocks(&citation::blocks(report, Medium::Html)?),
    )?;
    data::write(out, report)?;
    Ok(write!(out, "<script>\n\"use strict\";\n{}</script>\n{PAGE_END}", SCRIPTS.join("\n"))?)
}
