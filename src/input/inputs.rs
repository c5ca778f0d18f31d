//! The paths that the user named, read one after another.

use std::ops::ControlFlow;
use std::path::PathBuf;

use super::document::Document;
use super::event::Event;
use super::file_id::FileId;
use super::reads::{self, Links};
use super::sink::{Flow, Sink};
use super::stream::Stream;
use super::{outermost, script, walk};

/// The files, folders and streams that the user named.
pub struct Inputs {
    /// Each path, with its stream once it has turned out to be one.
    paths: Vec<(PathBuf, Option<Stream>)>,
    replayable: bool,
}

impl Inputs {
    /// `-` is standard input. Nothing is opened yet.
    pub fn new(paths: Vec<PathBuf>) -> Self {
        for path in &paths {
            reads::note(path, Links::Followed);
        }
        Self { paths: paths.into_iter().map(|path| (path, None)).collect(), replayable: false }
    }

    /// Keeps a copy of standard input and pipes, so that [`Self::read`] can be called again.
    pub fn replayable(self) -> Self {
        Self { replayable: true, ..self }
    }

    /// Blocks until everything is read or `visit` breaks.
    pub fn read(&mut self, visit: &mut dyn FnMut(Event) -> ControlFlow<()>) {
        let _stopped = self.read_into(&mut Sink::new(visit));
    }

    fn read_into(&mut self, sink: &mut Sink<'_>) -> Flow {
        let outputs = FileId::of_outputs();
        for (path, stream) in &mut self.paths {
            let document = Document::named(path);
            // `failmap list all.jsonl --format jsonl >> all.jsonl` would otherwise fill the disk.
            if FileId::of_input_file(path).is_some_and(|file| outputs.contains(&file)) {
                sink.problem(&document, None, "this run's output goes there too; redirect it to another file")?;
                continue;
            }
            if stream.is_none() {
                match Stream::open(path, self.replayable) {
                    Ok(opened) => *stream = opened,
                    Err(error) => {
                        sink.failure(&document, &error)?;
                        continue;
                    }
                }
            }
            match stream.as_mut().map(Stream::restart) {
                Some(Ok(reader)) => outermost::read_stream(reader, &document, sink)?,
                Some(Err(error)) => sink.failure(&document, &error)?,
                None if path.is_dir() => walk::folder(path, sink)?,
                None if script::is_script(path) => script::read(path, &document, sink)?,
                None => walk::file(path, &document, sink)?,
            }
        }
        Flow::Continue(())
    }
}

/// Everything in one document, for the fuzz targets.
#[allow(dead_code, reason = "only they call it")]
pub fn read_document(content: impl std::io::Read) -> Vec<Event> {
    let mut events = Vec::new();
    let mut collect = |event| {
        events.push(event);
        Flow::Continue(())
    };
    let _stopped = outermost::read_stream(content, &Document::named("-".as_ref()), &mut Sink::new(&mut collect));
    events
}
