//! The words for causes that every text format shares. All that is returned has been through `printable`.

use super::wording::{name, sentence};
use crate::model::Cause;
use crate::text::{count, number, shorten};

/// How many causes a table lists unless all are asked for: what fits on a first screen.
pub const SOME_CAUSES: usize = 20;
const NAMED_STAGES: usize = 3;
const MOST_OUTPUT_LINES: usize = 6;
const TITLE_WIDTH: usize = 90;

/// A heading, and a row for each of the first `limit` causes.
pub fn table(causes: &[Cause], limit: usize) -> Vec<String> {
    let row = |(index, cause): (usize, &Cause)| {
        let accepted = match cause.stages.len() - cause.unaccepted() {
            0 => String::new(),
            accepted => format!(" ({} accepted)", number(accepted as u64)),
        };
        let good = cause.good.as_deref().map_or_else(|| "none".to_owned(), name);
        let title = sentence(&shorten(&cause.title, TITLE_WIDTH)) + &accepted;
        [(index + 1).to_string(), number(cause.stages.len() as u64), good, name(&cause.bad), title]
    };
    let heading = ["#", "Stages", "Same on", "Differs on", "Cause"].map(str::to_owned);
    let rows: Vec<_> = std::iter::once(heading).chain(causes.iter().take(limit).enumerate().map(row)).collect();
    let [a, b, c, d] = [0, 1, 2, 3].map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let mut lines: Vec<String> = rows
        .iter()
        .map(|[rank, stages, good, bad, title]| format!("{rank:>a$}  {stages:>b$}  {good:c$}  {bad:d$}  {title}"))
        .collect();
    if causes.len() > limit {
        lines.push(format!("and {}", count((causes.len() - limit) as u64, "more cause")));
    }
    lines
}

/// `same on 3.13.16, differs on 3.14.8`.
pub fn versions(cause: &Cause) -> String {
    let good = cause.good.as_deref().map(|good| format!("same on {}, ", name(good))).unwrap_or_default();
    format!("{good}differs on {}", name(&cause.bad))
}

/// `5 stages: UP-1 broken, UP-1 fixed, UP-2 broken, …`.
pub fn stages(cause: &Cause) -> String {
    let named = cause.stages.iter().take(NAMED_STAGES).map(|one| format!("{} {}", name(&one.id), name(&one.stage)));
    let more = if cause.stages.len() > NAMED_STAGES { ", …" } else { "" };
    format!("{}: {}{more}", count(cause.stages.len() as u64, "stage"), named.collect::<Vec<_>>().join(", "))
}

/// The reproducer with what it prints on each side, and what replaces a removed module.
pub fn evidence(cause: &Cause) -> Vec<String> {
    let evidence = &cause.evidence;
    let mut lines: Vec<String> =
        evidence.replacement.iter().map(|text| format!("instead: {}", sentence(text))).collect();
    let (Some(source), Some(good)) = (&evidence.reproducer, &cause.good) else { return lines };
    lines.push("reproducer:".to_owned());
    lines.extend(source.lines().map(|line| format!("    {}", sentence(line))));
    let labels = [good, &cause.bad].map(|label| format!("{} prints:", name(label)));
    let width = labels.iter().map(String::len).max().unwrap_or(0);
    for (label, output) in labels.iter().zip([&evidence.good_output, &evidence.bad_output]) {
        for (index, line) in output.as_deref().unwrap_or_default().lines().take(MOST_OUTPUT_LINES).enumerate() {
            lines.push(format!("{:width$} {}", if index == 0 { label } else { "" }, sentence(line)));
        }
    }
    lines
}

pub fn links(cause: &Cause) -> impl Iterator<Item = String> {
    cause.evidence.links.iter().map(|link| format!("see {}", sentence(link)))
}

/// All that is known of a cause, for a format with no layout of its own.
pub fn in_full(cause: &Cause) -> Vec<String> {
    let head = [sentence(&cause.title), versions(cause), stages(cause)];
    head.into_iter().chain(evidence(cause)).chain(links(cause)).collect()
}
