//! Tells from a file's content what it is, and hands it to the reader for that.

use std::fs::File;
use std::io::{self, Read};

use sha2::{Digest, Sha256};

use super::bundle::{self, Member};
use super::document::{Document, is_hidden};
use super::foreign;
use super::limits::WHAT_TO_DOWNLOAD;
use super::page::{self, Pages};
use super::records::{self, Records};
use super::sink::{Flow, Sink};
use super::text;
use super::unpack::{Packing, UnpackLimit};
use super::window::Window;

/// A `.tar.gz` is two layers.
const MAX_LAYERS: u32 = 4;

/// Reads a file or stream of the user's. `file` is the same as `content`, if that is a file on disk.
pub fn read(content: impl Read, file: Option<&File>, document: &Document, sink: &mut Sink<'_>) -> Flow {
    let (limit, before) = (UnpackLimit::default(), sink.findings());
    let mut content = Hashed { content, hash: Sha256::new(), is_whole: false };
    Layer { depth: 0, limit: &limit }.read(Window::new(limit.measuring(&mut content)), file, document, sink)?;
    if sink.findings() == before {
        return Flow::Continue(());
    }
    sink.file(document, content.is_whole.then(|| hex::encode(content.hash.finalize())))
}

/// Takes a file's digest as it goes by, so that the digest is of the very bytes that were checked.
struct Hashed<R> {
    content: R,
    hash: Sha256,
    is_whole: bool,
}

impl<R: Read> Read for Hashed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.content.read(buffer)?;
        self.hash.update(&buffer[..count]);
        self.is_whole = count == 0;
        Ok(count)
    }
}

/// How deep inside an outermost file the reading is.
#[derive(Clone, Copy)]
struct Layer<'a> {
    depth: u32,
    limit: &'a UnpackLimit,
}

impl Layer<'_> {
    /// `file` is the stream behind `bytes`, if that is a file on disk.
    fn read(self, mut bytes: Window<'_>, file: Option<&File>, document: &Document, sink: &mut Sink<'_>) -> Flow {
        let Some(packing) = Packing::detect(bytes.head(512)) else {
            if !document.is_named() && !document.promises_cases() && text::only_starts_like_wide_text(&mut bytes) {
                return sink.not_a_case(document, "binary data");
            }
            return read_text(&mut text::decode(bytes), document, sink);
        };
        if self.depth == MAX_LAYERS {
            return sink.problem(document, None, format!("it is packed more than {MAX_LAYERS} layers deep"));
        }
        let (inner, before) = (Self { depth: self.depth + 1, ..self }, sink.findings());
        let mut visit = |name: &str, member: Member<'_>| inner.read_member(name, member, document, sink);
        let result = match packing {
            Packing::Gzip => Ok(inner.read(Window::new(self.limit.gunzip(bytes)), None, document, sink)),
            Packing::Zip => bundle::zip(&mut bytes, file, self.limit, &mut visit),
            Packing::Tar => bundle::tar(&mut bytes, self.limit, &mut visit),
        };
        result.unwrap_or_else(|error| sink.failure(document, &packing.explain(error)))?;
        if document.is_named() && sink.findings() == before {
            return sink.not_a_case(document, &format!("a {} of other files", packing.name()));
        }
        Flow::Continue(())
    }

    fn read_member(self, name: &str, member: Member<'_>, bundle: &Document, sink: &mut Sink<'_>) -> Flow {
        let document = &bundle.member(name);
        match member {
            _ if name.split('/').any(is_hidden) => sink.not_a_case(document, "hidden"),
            Member::File(content) => self.read(Window::new(content), None, document, sink),
            Member::Special => sink.not_a_case(document, "a link or device"),
            Member::Unreadable(cause) => sink.problem(document, None, cause),
        }
    }
}

fn read_text(window: &mut Window<'_>, document: &Document, sink: &mut Sink<'_>) -> Flow {
    let before = sink.findings();
    // A record with a hole of zeros in it is damaged, not binary.
    let starts_like_a_case = records::starts_like_json(window.head(512)) || page::starts_with_heading(window.head(512));
    let instead = match if starts_like_a_case { None } else { foreign::turn_away(window, document, sink) } {
        Some(flow) => flow.map_continue(|()| None)?,
        None => Some(read_cases(window, document, sink)?),
    };
    if let Some(error) = window.take_error() {
        return sink.failure(document, &error);
    }
    match instead.filter(|_| sink.findings() == before) {
        None => Flow::Continue(()),
        Some(Content::Json(kind)) if !document.is_named_after_a_case() => sink.not_a_case(document, kind),
        Some(Content::Empty) if document.is_named() || document.promises_cases() => {
            sink.problem(document, None, "it is empty")
        }
        Some(_) if document.is_named() || document.promises_cases() => {
            sink.problem(document, None, format!("it holds neither a JSON record nor a case page; {WHAT_TO_DOWNLOAD}"))
        }
        Some(Content::Empty) => sink.not_a_case(document, "empty"),
        Some(_) => sink.not_a_case(document, "other text"),
    }
}

/// What a file is if no case turns up in it.
enum Content {
    Empty,
    Json(&'static str),
    Prose,
}

/// `cat *` joins pages and JSON, so each reader stops where the other's form begins.
fn read_cases(window: &mut Window<'_>, document: &Document, sink: &mut Sink<'_>) -> std::ops::ControlFlow<(), Content> {
    let mut content = Content::Empty;
    let mut json_is_next = records::starts_like_json(window.head(4096));
    while !window.fill(1).is_empty() {
        if json_is_next {
            content = Content::Json(Records::new(window, document, sink, page::starts_with_heading).read()?);
        } else if Pages::new(window, document, sink, records::starts_like_json).read()? {
            content = Content::Prose;
        }
        json_is_next = !json_is_next;
    }
    std::ops::ControlFlow::Continue(content)
}
