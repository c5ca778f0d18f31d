//! Reads one file or stream of the user's, whatever is packed in it, and takes its digest.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::ControlFlow;

use super::document::Document;
use super::event::Event;
use super::loose::LooseScripts;
use super::recognise::{self, Wanted};
use super::sink::{Flow, Sink};
use super::stream::{self, FileDigest};
use super::window::Window;

pub fn read_stream(stream: impl Read, document: &Document, sink: &mut Sink<'_>) -> Flow {
    let mut bytes = Window::new(stream);
    if !recognise::is_bundle(&mut bytes) {
        return read_and_hash(bytes, None, document, sink);
    }
    match stream::store(&mut bytes) {
        Ok(copy) => read_file(&copy, document, sink),
        Err(error) => sink.failure(document, &error),
    }
}

pub fn read_file(file: &File, document: &Document, sink: &mut Sink<'_>) -> Flow {
    let state = || file.metadata().ok().map(|found| (found.len(), found.modified().ok()));
    let (state_before, findings_before) = (state(), sink.cases_and_problems());
    let mut bytes = Window::new(file);
    if recognise::is_bundle(&mut bytes) {
        match loose_scripts(file, document) {
            Ok(scripts) => (sink.scripts, bytes) = (scripts, Window::new(file)),
            Err(error) => return sink.failure(document, &error),
        }
    }
    read_and_hash(bytes, Some(file), document, sink)?;
    sink.scripts = LooseScripts::default();
    // JSON Lines that were cut between two records look whole. A log or a journal may grow.
    if sink.cases_and_problems() > findings_before && state() != state_before {
        return sink.problem(document, None, "it changed while it was being read; run the command again");
    }
    Flow::Continue(())
}

fn read_and_hash(content: Window<'_>, file: Option<&File>, document: &Document, sink: &mut Sink<'_>) -> Flow {
    let before = sink.cases_and_problems();
    let digest = FileDigest::default();
    let mut content = digest.over(content);
    recognise::read(&mut content, file, Wanted::Cases, document, sink)?;
    if sink.cases_and_problems() == before {
        return Flow::Continue(());
    }
    sink.file(document, digest.finish())
}

/// Leaves the file at its start. Problems are left for the reading that follows to report.
fn loose_scripts(mut file: &File, document: &Document) -> io::Result<LooseScripts> {
    let mut pass = |wanted, visit: &mut dyn FnMut(Event) -> Flow| {
        let mut sink = Sink::new(visit);
        file.rewind()?;
        let _never_stopped = recognise::read(file, Some(file), wanted, document, &mut sink);
        file.rewind().map(|()| sink.scripts)
    };
    let mut scripts = pass(Wanted::Scripts, &mut |_| ControlFlow::Continue(()))?;
    if !scripts.is_empty() {
        pass(Wanted::Cases, &mut |event| {
            if let Event::Case(case) = event {
                scripts.match_up(&case);
            }
            ControlFlow::Continue(())
        })?;
    }
    Ok(scripts)
}
