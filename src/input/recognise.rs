//! Tells from a file's content what it is, and hands it to the reader for that.

use std::fs::File;
use std::io::Read;
use std::ops::ControlFlow;

use memchr::memmem;

use super::bundle::{self, Member};
use super::document::{Document, is_hidden};
use super::foreign::{self, OtherContent};
use super::limits::{MAX_RECORD_BYTES, too_large};
use super::loose::ScriptStatus;
use super::page::{self, Markup, PageReader};
use super::records::{self, RecordReader};
use super::signs::SignFinder;
use super::sink::{Flow, Sink};
use super::text;
use super::unpack::{Packing, UnpackLimit};
use super::window::Window;

/// A `.tar.gz` is two layers.
const MAX_LAYERS: u32 = 4;
/// Enough of a gzip to unpack the start of what is in it.
const GZIP_HEAD_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    Cases,
    /// Only the `.py` members of a bundle, which go to [`Sink::scripts`].
    Scripts,
}

/// `file` is the same as `content`, if that is a file on disk.
pub fn read(content: impl Read, file: Option<&File>, wanted: Wanted, document: &Document, sink: &mut Sink<'_>) -> Flow {
    let limit = UnpackLimit::default();
    Layer { depth: 0, limit: &limit, wanted }.read(Window::new(limit.measuring(content)), file, document, sink)
}

/// Whether this is a zip or a tar, under any gzip. Nothing is consumed.
pub fn is_bundle(bytes: &mut Window<'_>) -> bool {
    fn at_depth(bytes: &mut Window<'_>, depth: u32) -> bool {
        match Packing::detect(bytes.head(512)) {
            Some(Packing::Gzip) if depth < MAX_LAYERS => {
                at_depth(&mut Window::new(UnpackLimit::default().gunzip(bytes.head(GZIP_HEAD_BYTES))), depth + 1)
            }
            packing => matches!(packing, Some(Packing::Zip | Packing::Tar)),
        }
    }
    at_depth(bytes, 0)
}

/// How deep inside an outermost file the reading is.
#[derive(Clone, Copy)]
struct Layer<'a> {
    depth: u32,
    limit: &'a UnpackLimit,
    wanted: Wanted,
}

impl Layer<'_> {
    fn read(self, mut bytes: Window<'_>, file: Option<&File>, document: &Document, sink: &mut Sink<'_>) -> Flow {
        let Some(packing) = Packing::detect(bytes.head(512)) else {
            return if self.wanted == Wanted::Cases {
                read_unpacked(bytes, document, sink)
            } else {
                Flow::Continue(())
            };
        };
        if self.depth == MAX_LAYERS {
            return sink.problem(document, None, format!("it is packed more than {MAX_LAYERS} layers deep"));
        }
        let (inner, before) = (Self { depth: self.depth + 1, ..self }, sink.cases_and_problems());
        let (mut has_members, mut has_scripts) = (false, false);
        let mut visit = |name: &str, member: Member<'_>| {
            (has_members, has_scripts) = (true, has_scripts || name.ends_with(".py"));
            inner.read_member(name, member, &document.member(name), sink)
        };
        let result = match packing {
            Packing::Gzip => return inner.read(Window::new(self.limit.gunzip(bytes)), None, document, sink),
            Packing::Zip => bundle::zip(&mut bytes, file, self.limit, &mut visit),
            Packing::Tar => bundle::tar(&mut bytes, self.limit, &mut visit),
        };
        result.unwrap_or_else(|error| sink.failure(document, &packing.explain(error)))?;
        match packing.name() {
            _ if sink.cases_and_problems() > before => Flow::Continue(()),
            name if !has_members => sink.unread(document, &format!("an empty {name}")),
            _ if !document.is_named() => Flow::Continue(()),
            _ if has_scripts => sink.problem(document, None, format!("it holds no case, only scripts; {LACKS_RECORD}")),
            name => sink.not_a_case(document, &format!("a {name} of other files")),
        }
    }

    fn read_member(self, name: &str, member: Member<'_>, document: &Document, sink: &mut Sink<'_>) -> Flow {
        match member {
            _ if name.split('/').any(is_hidden) => sink.not_a_case(document, "hidden"),
            Member::File(content) if name.ends_with(".py") => match (self.wanted, sink.scripts.status(document)) {
                (Wanted::Scripts, _) => {
                    let added = sink.scripts.add(document, content);
                    added.map_or_else(|error| sink.failure(document, &error), Flow::Continue)
                }
                (_, ScriptStatus::Checked) => Flow::Continue(()),
                (_, ScriptStatus::Orphan) => {
                    sink.problem(document, None, format!("no record has this script; {LACKS_RECORD}"))
                }
                (_, ScriptStatus::Other) => self.read(Window::new(content), None, document, sink),
            },
            Member::File(content) => self.read(Window::new(content), None, document, sink),
            Member::Special => sink.unread(document, "a link or device"),
            Member::Unreadable(cause) => sink.problem(document, None, cause),
        }
    }
}

const LACKS_RECORD: &str =
    "the bundle lacks the case's JSON record or page, which has each script's SHA-256 and what it printed";

/// Reads what is not packed, and accounts for it if it holds no case.
fn read_unpacked(bytes: Window<'_>, document: &Document, sink: &mut Sink<'_>) -> Flow {
    let before = sink.cases_and_problems();
    // A file that the user named is a problem in any event, and a manual may quote a record.
    let mut signs = SignFinder::new(bytes, !document.is_named() && !document.is_manual_or_program());
    let mut text = text::decode(Window::new(&mut signs));
    let instead = read_text(&mut text, document, sink)?;
    if let Some(error) = text.take_error() {
        return sink.failure(document, &error);
    }
    drop(text);
    if sink.cases_and_problems() > before {
        Flow::Continue(())
    } else if let Some(problem) = instead.problem(document, signs.has_found()) {
        sink.problem(document, None, problem)
    } else {
        sink.not_a_case(document, instead.name())
    }
}

/// Gives what the text is, in case it held no case.
fn read_text(text: &mut Window<'_>, document: &Document, sink: &mut Sink<'_>) -> ControlFlow<(), OtherContent> {
    let mut json_is_next = records::starts_like_json(text.head(4096));
    // A record with a hole of zeros in it is damaged, not binary.
    if !json_is_next && !page::starts_with_heading(text.head(512)) {
        if let Some(markup) = Markup::detect(text.head(4096)) {
            return read_markup(markup, text, document, sink);
        }
        if let Some(foreign) = foreign::identify(text, document) {
            return ControlFlow::Continue(foreign);
        }
    }
    // `cat *` joins pages and JSON, so each reader stops where the other's form begins.
    let mut instead = OtherContent::Empty;
    while !text.fill(1).is_empty() {
        if json_is_next {
            instead = OtherContent::Json(RecordReader::new(text, document, sink, page::starts_with_heading).read()?);
        } else if PageReader::new(text, document, sink, records::starts_like_json).read()? {
            instead = OtherContent::Prose;
        }
        json_is_next = !json_is_next;
    }
    ControlFlow::Continue(instead)
}

fn read_markup(
    markup: Markup,
    saved: &mut Window<'_>,
    document: &Document,
    sink: &mut Sink<'_>,
) -> ControlFlow<(), OtherContent> {
    let saved = saved.head(MAX_RECORD_BYTES + 1);
    let is_report = memmem::find(&saved[..saved.len().min(1024)], b"failmap").is_some();
    let text = match markup.to_text(saved) {
        Ok(text) => text,
        Err(error) => {
            sink.problem(document, None, format!("it cannot be read as MHTML ({error}); save the page again"))?;
            Vec::new()
        }
    };
    // A list of cases has their headings too, and failmap's own reports use some of a page's words.
    let is_page = memmem::find(&text, b"SHA-256 / ").is_some()
        || page::has_section(&text)
        || !is_report && !document.is_manual_or_program() && foreign::has_page_words(&text);
    // The part beyond the limit has not been read, so it may show a case.
    let may_be_page = is_page || document.must_be_readable() || !is_report && document.may_hold_cases();
    if may_be_page && saved.len() > MAX_RECORD_BYTES {
        sink.problem(document, None, too_large("page"))?;
    } else if is_page {
        // Markup does not keep the white space in JSON's strings, so no record is read out of it.
        PageReader::new(&mut Window::new(text.as_slice()), &document.without_lines(), sink, |_| false).read()?;
    }
    ControlFlow::Continue(OtherContent::Markup { is_page })
}
