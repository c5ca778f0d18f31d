//! Gathers one page's lines into a record with the fields of a JSON one.

use std::collections::BTreeSet;

use super::lines::{self, CASE_DIGEST, Flaw, Heading};
use super::{restore, table};
use crate::case::{KNOWN_STAGES, Value};
use crate::input::limits::{MAX_RECORD_BYTES, too_large};
use crate::text::count;

/// Captions, and the field that the text under each belongs to.
const CAPTIONS: [(&str, &str); 7] = [
    ("root cause", "root_cause"),
    ("the failure", "failure"),
    ("verified repair", "repair"),
    ("case contract", "contract"),
    ("why this case matters", "relevance"),
    ("held in the member archive", "member_only"),
    ("verification & scope", "limitations"),
];

/// From an `Exit` line to a `SHA-256` line.
struct StageSection {
    number: u32,
    exit_code: i64,
    exit_line: u64,
    /// The script and the table, with every line ended by a line feed.
    body: String,
    had_carriage_returns: bool,
}

#[derive(Default)]
pub struct Page {
    id: String,
    first_line: u64,
    last_line: u64,
    size: usize,
    texts: Vec<(&'static str, String)>,
    /// The field that the next paragraph belongs to.
    caption: Option<&'static str>,
    variant: Option<i64>,
    checks: Option<i64>,
    /// The Python version and the time of recording.
    provenance: Option<(String, String)>,
    /// The number in a section's title, until its `Exit` line.
    title_number: Option<u32>,
    section: Option<StageSection>,
    implementations: Vec<(String, Value)>,
    verification: Vec<(String, Value)>,
    repairs: BTreeSet<&'static str>,
    notes: Vec<String>,
    case_digest: Option<String>,
    stops_in_case_digest: bool,
    flaw: Option<Flaw>,
}

impl Page {
    pub fn new(heading: &Heading<'_>, line: u64) -> Self {
        let texts = vec![("category", heading.category.to_owned())];
        let (id, caption) = (heading.id.to_owned(), Some("title"));
        Self { id, first_line: line, last_line: line, texts, caption, ..Self::default() }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn first_line(&self) -> u64 {
        self.first_line
    }

    /// At most the case digest is still to come.
    pub fn may_end(&self) -> bool {
        self.provenance.is_some() && self.section.is_none()
    }

    /// Nothing but the heading marks it as a page so far.
    pub fn is_bare(&self) -> bool {
        self.section.is_none() && self.implementations.is_empty() && self.flaw.is_none()
    }

    pub fn has_ended(&self) -> bool {
        self.case_digest.is_some()
    }

    pub fn push(&mut self, number: u64, line: &str, tidy: &str, ending: &str) {
        self.size += line.len() + ending.len();
        if !tidy.is_empty() {
            self.last_line = number;
        }
        let result = if let Some(digest) = lines::case_digest(tidy) {
            self.case_digest = Some(digest.to_ascii_lowercase());
            Ok(())
        } else if self.flaw.is_some() {
            Ok(())
        } else if self.size > MAX_RECORD_BYTES {
            Err((self.first_line, too_large("page")))
        } else if let Some(digest) = lines::script_digest(tidy) {
            self.end_section(number, digest)
        } else if let Some(section) = &mut self.section {
            section.body.extend([line, "\n"]);
            section.had_carriage_returns |= ending.contains('\r');
            Ok(())
        } else {
            self.read_outside_section(number, tidy)
        };
        if let Err(flaw) = result {
            self.reject(flaw);
        }
    }

    /// Marks the page as unreadable. Only the first flaw is reported.
    pub fn reject(&mut self, flaw: Flaw) {
        self.flaw.get_or_insert(flaw);
        self.section = None;
    }

    fn read_outside_section(&mut self, number: u64, line: &str) -> Result<(), Flaw> {
        if line.is_empty() || lines::is_fence(line) {
            return Ok(());
        }
        let title_number = std::mem::replace(&mut self.title_number, lines::section_number(line));
        self.stops_in_case_digest = CASE_DIGEST.starts_with(line) || line.starts_with(CASE_DIGEST);
        if let (Some(title_number), Some(exit_code)) = (title_number, lines::exit_code(line)) {
            return self.start_section(number, title_number, exit_code);
        }
        if let Some((_, field)) = CAPTIONS.iter().find(|(caption, _)| caption.eq_ignore_ascii_case(line)) {
            self.caption = Some(field);
        } else if let Some(rest) = line.strip_prefix("Observations recorded using Python ") {
            let (version, time) = rest.split_once(" at ").unwrap_or((rest, ""));
            let is_whole = rest.ends_with('.') && (time.is_empty() || time.ends_with("Z.") || time.contains('+'));
            self.provenance = Some((version.trim_end_matches('.').to_owned(), time.trim_end_matches('.').to_owned()));
            self.stops_in_case_digest = !is_whole;
        } else if let Some(approach) = line.strip_prefix("Unsuccessful approach: ") {
            self.add_text("failed_approach", approach);
        } else if let Some((before, _)) = line.split_once(" checks per implementation") {
            self.checks = before.rsplit(' ').next().and_then(|digits| digits.parse().ok());
            self.variant = before.split_once("Variant ").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
            self.caption = None;
        } else if let Some(field) = self.caption.filter(|_| !self.is_section_title(line)) {
            self.add_text(field, line);
            self.caption = Some(if field == "title" { "abstract" } else { field });
        }
        Ok(())
    }

    /// A contract may start with a fraction, too.
    fn is_section_title(&self, line: &str) -> bool {
        self.title_number == Some(self.implementations.len() as u32 + 1)
            && line.split_once(" / ").is_some_and(|(_, title)| title.starts_with(char::is_uppercase))
    }

    fn add_text(&mut self, field: &'static str, line: &str) {
        match self.texts.iter_mut().find(|(name, _)| *name == field) {
            Some((_, text)) => text.extend(["\n", line]),
            None => self.texts.push((field, line.to_owned())),
        }
    }

    fn start_section(&mut self, line: u64, number: u32, exit_code: i64) -> Result<(), Flaw> {
        let due = self.implementations.len() + 1;
        if number as usize != due {
            return Err((line, format!("section {number} stands where section {due} should; save the whole page")));
        }
        let body = String::new();
        self.section = Some(StageSection { number, exit_code, exit_line: line, body, had_carriage_returns: false });
        self.caption = None;
        Ok(())
    }

    fn end_section(&mut self, line: u64, digest: &str) -> Result<(), Flaw> {
        let Some(section) = self.section.take() else {
            return Err((line, "the script above has no numbered title with an `Exit` line after it".to_owned()));
        };
        let number = section.number;
        let stage =
            KNOWN_STAGES.get(number as usize - 1).map_or_else(|| format!("stage-{number}"), |&name| name.to_owned());
        let Some((text, rows)) = table::split_off(&section.body) else {
            return Err((line, format!("section {number} has no table of checks above its `SHA-256` line")));
        };
        let source = match restore::script(text, digest) {
            Some(restored) => {
                self.repairs.extend(restored.repairs);
                self.repairs.extend(section.had_carriage_returns.then_some("line ends"));
                restored.source
            }
            None if runs_into_next_section(text) => return Err(section.lacks_digest(section.exit_line)),
            None => restore::as_shown(text),
        };
        let header_line = section.exit_line + 1 + text.matches('\n').count() as u64;
        let checks = table::read(rows, header_line, source.contains(lines::is_no_break_space))?;
        // Every stage's result repeats the notes, so their number must not grow with the stages.
        let has_room = self.notes.len() < KNOWN_STAGES.len();
        if let Some(stated) = self.checks.filter(|&stated| has_room && stated != checks.len() as i64) {
            let rows = count(checks.len() as u64, "row");
            self.notes.push(format!("the table of `{stage}` has {rows}, but the page counts {stated}"));
        }
        let implementation = [("sha256", Value::text(digest.to_ascii_lowercase())), ("source", Value::text(source))];
        let recording = [("exit_code", Value::Int(section.exit_code)), ("observations", Value::List(checks))];
        self.implementations.push((stage.clone(), Value::object(implementation)));
        self.verification.push((stage, Value::object(recording)));
        Ok(())
    }

    /// Gives the record and the notes about it.
    pub fn into_record(mut self) -> Result<(Value, Vec<String>), Flaw> {
        self.check_whole()?;
        let mut members = vec![("id", Value::text(self.id))];
        let is_withheld = self.texts.iter().any(|(field, _)| *field == "member_only");
        let texts = self.texts.into_iter().filter(|(field, _)| !matches!(*field, "member_only" | "failure"));
        members.extend(texts.map(|(field, text)| (field, Value::text(text))));
        members.extend(self.variant.map(|variant| ("variant", Value::Int(variant))));
        members.extend(self.checks.map(|checks| ("checks", Value::Int(checks))));
        members.extend(self.case_digest.map(|digest| ("sha256", Value::text(digest))));
        if let Some((python, time)) = self.provenance {
            let parts = [("python", python), ("generated_at", time)].into_iter().filter(|(_, text)| !text.is_empty());
            members.push(("provenance", Value::object(parts.map(|(key, text)| (key, Value::text(text))))));
        }
        let absent = KNOWN_STAGES.iter().skip(self.implementations.len()).map(|&stage| Value::text(stage));
        let withheld = Value::object([("stages", Value::List(absent.collect()))]);
        for (key, stages) in [("implementations", self.implementations), ("verification", self.verification)] {
            members.push((key, Value::Object(stages.into_iter().map(|(name, part)| (name.into(), part)).collect())));
        }
        members.extend(is_withheld.then_some(("member_only", withheld)));

        if !self.repairs.is_empty() {
            let repairs = self.repairs.into_iter().collect::<Vec<_>>().join(", ");
            self.notes.push(format!("script restored from the page ({repairs}); its digest matches"));
        }
        Ok((Value::object(members), self.notes))
    }

    /// Only the last lines show that no section is missing.
    fn check_whole(&mut self) -> Result<(), Flaw> {
        if let Some(flaw) = self.flaw.take() {
            return Err(flaw);
        }
        if let Some(section) = &self.section {
            return Err(section.lacks_digest(self.last_line));
        }
        if self.case_digest.is_none() && (self.provenance.is_none() || self.stops_in_case_digest) {
            let message = format!("the page of {} is cut short: save it down to its `Case digest` line", self.id);
            return Err((self.last_line, message));
        }
        if self.implementations.is_empty() {
            let message = format!("the page of {} shows no script: no numbered title with an `Exit` line", self.id);
            return Err((self.first_line, message));
        }
        Ok(())
    }
}

impl StageSection {
    fn lacks_digest(&self, line: u64) -> Flaw {
        (line, format!("section {} of the page is cut short: it has no whole `SHA-256` line", self.number))
    }
}

fn runs_into_next_section(text: &str) -> bool {
    text.lines().any(|line| lines::exit_code(&lines::tidy(line)).is_some())
}
