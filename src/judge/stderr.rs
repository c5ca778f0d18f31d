//! What counts in a script's stderr: the exceptions that went uncaught, the other text, and the warnings.

use std::collections::HashSet;
use std::path::Path;
use std::sync::OnceLock;

use super::presentation::{self, Background, StderrLine, Warning};
use super::traceback::{follows_cause, may_be_uncaught};
use crate::engine::Engine;
use crate::model::Crash;
use crate::syntax::{Caught, Statements};

/// The script whose stderr is read. Its source is parsed only if a traceback calls for that.
pub struct Source<'a> {
    pub text: &'a str,
    project: Option<&'a Path>,
    /// Whether a recorded traceback may count the lines of an earlier text.
    pub may_be_edited: bool,
    statements: OnceLock<Statements>,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, project: None, may_be_edited: false, statements: OnceLock::new() }
    }

    /// For a script that `engine` runs, whose project may lie elsewhere on another machine.
    pub fn on(engine: &'a Engine, text: &'a str) -> Self {
        Self { project: engine.project().map(|project| &*project.root), ..Self::new(text) }
    }

    /// Whether it changes how an uncaught exception is printed, so that any text on stderr may be one.
    pub fn changes_traceback_format(&self) -> bool {
        self.text.contains("tracebacklimit") || self.text.contains("excepthook")
    }

    /// Whether two texts say the same, though different Pythons may have printed them.
    pub fn are_alike(&self, a: &[StderrLine], b: &[StderrLine]) -> bool {
        let is_alike = |(a, b): (&StderrLine, &StderrLine)| match (&a.traceback, &b.traceback) {
            (Some(ours), Some(theirs)) => {
                (ours.background, &ours.inner_lines) == (theirs.background, &theirs.inner_lines)
                    && without_scope(&a.text, &b.text) == without_scope(&b.text, &a.text)
                    && self.is_same_path(&ours.lines, &theirs.lines)
            }
            _ => a == b,
        };
        a.len() == b.len() && a.iter().zip(b).all(is_alike)
    }

    fn is_same_path(&self, a: &[u32], b: &[u32]) -> bool {
        let covers = |a: &[u32], b: &[u32]| {
            let mut steps = a.to_vec();
            // One Python may show two frames on one line where another shows them on two.
            if a.len() != b.len() {
                steps.dedup_by(|next, last| self.statements().are_one_place(*last, *next));
            }
            steps
        };
        let (ours, theirs) = (covers(a, b), covers(b, a));
        let is_one_place = |(&a, &b): (&u32, &u32)| a == b || self.statements().are_one_place(a, b);
        ours.len() == theirs.len() && ours.iter().zip(&theirs).all(is_one_place)
    }

    /// A traceback that was caught and logged looks the same as the one that ended the script.
    fn may_have_ended_with(&self, line: &StderrLine, exit_code: i64) -> bool {
        let top = line.traceback.as_ref().filter(|it| it.is_from_top).and_then(|it| it.lines.first());
        top.is_some_and(|&top| match self.statements().catches(top, exception_name(&line.text)) {
            Caught::Never if !self.may_be_edited => true,
            Caught::Never | Caught::Maybe => may_be_uncaught(exit_code),
            Caught::Always => false,
        })
    }

    fn statements(&self) -> &Statements {
        self.statements.get_or_init(|| Statements::of(self.text))
    }
}

/// stderr without Python's presentation.
#[derive(Default)]
pub struct Stderr {
    /// The exception that ended the script, with the rest of its message and a group's members.
    pub fatal: Vec<StderrLine>,
    /// The same for each that ended a thread or an exit handler. They are sorted, since threads race.
    pub background: Vec<Vec<StderrLine>>,
    /// All else, with the causes of those exceptions.
    pub other: Vec<StderrLine>,
    pub warnings: Vec<Warning>,
}

impl Stderr {
    pub fn read(stderr: &str, exit_code: i64, script: &Source) -> Self {
        if stderr.is_empty() {
            return Self::default();
        }
        let stderr = presentation::without_places(stderr, script.project);
        let (text, warnings) = presentation::split_warnings(&stderr, script.text);
        let mut lines = presentation::lines(&text, exit_code);
        lines.pop_if(|last| *last == StderrLine::default());

        // Each exception with the text below it. Text that the script writes later cannot be told from a message.
        let blocks: Vec<&[StderrLine]> = lines.chunk_by(|_, next| next.traceback.is_none()).collect();
        let mut read = Self { warnings, ..Self::default() };
        let (mut background, mut is_fatal) = (None, false);
        for (at, &block) in blocks.iter().enumerate() {
            let is_cause = |block: &[StderrLine]| block.iter().rev().take(2).any(|line| follows_cause(&line.text));
            let announced = block[0].traceback.as_ref().and_then(|it| it.background);
            let continues = at > 0 && is_cause(blocks[at - 1]);
            let starts_fatal = announced.is_none() && script.may_have_ended_with(&block[0], exit_code);
            if announced.is_some() || starts_fatal {
                (background, is_fatal) = (announced, starts_fatal);
            }
            let leads_to_fatal = || blocks.get(at + 1).is_some_and(|it| script.may_have_ended_with(&it[0], exit_code));
            match background {
                // Only some Pythons print the causes of what an exit handler or a finalizer raises.
                Some(Background::ExitHandler | Background::Finalizer) if is_cause(block) => {}
                Some(Background::Thread) if is_cause(block) => read.other.extend_from_slice(block),
                Some(kind) if announced.is_some() || continues => read.add_background(block, kind),
                Some(Background::Thread | Background::ExitHandler) if read.awaits_members() => {
                    if let Some(group) = read.background.last_mut() {
                        group.extend_from_slice(block);
                    }
                }
                None if is_fatal && !(is_cause(block) && leads_to_fatal()) => read.fatal.extend_from_slice(block),
                _ => read.other.extend_from_slice(block),
            }
        }
        read.background.sort();
        read
    }

    fn add_background(&mut self, block: &[StderrLine], kind: Background) {
        let mut block = block.to_vec();
        block[0].traceback.get_or_insert_default().background = Some(kind);
        while block.pop_if(|last| *last == StderrLine::default()).is_some() {}
        if kind == Background::Finalizer { self.other.extend(block) } else { self.background.push(block) }
    }

    /// Whether the latest exception of a thread or an exit handler is a group.
    fn awaits_members(&self) -> bool {
        self.background.last().is_some_and(|lines| lines[0].text.contains(" sub-exception"))
    }

    pub fn uncaught(&self) -> Vec<StderrLine> {
        self.background.iter().flatten().chain(&self.fatal).cloned().collect()
    }

    /// The first exception of a thread or an exit handler that `recorded` lacks.
    pub fn new_background_crash(&self, recorded: &Self, script: &Source) -> Option<Crash> {
        let is_new = |ours: &&Vec<StderrLine>| !recorded.background.iter().any(|theirs| script.are_alike(ours, theirs));
        let StderrLine { text, traceback } = self.background.iter().find(is_new)?.first()?;
        let traceback = traceback.as_ref()?;
        Some(Crash {
            exception: exception_name(text).to_owned(),
            message: text.split_once(": ").unwrap_or_default().1.to_owned(),
            details: None,
            line: traceback.lines.last().copied(),
            within: traceback.background.map(|kind| kind.words().to_owned()),
        })
    }

    /// The first line that shows how this differs from `recorded`.
    pub fn describe_change(&self, recorded: &Self) -> String {
        let said = |stderr: &Self| {
            let lines = stderr.other.iter().chain(stderr.background.iter().flatten()).chain(&stderr.fatal);
            lines
                .map(StderrLine::to_string)
                .chain(stderr.warnings.iter().map(|warning| warning.text.clone()))
                .collect::<Vec<_>>()
        };
        let only_in = |text: &[String], other: &[String]| {
            let known: HashSet<&String> = other.iter().collect();
            text.iter().find(|line| !known.contains(line) && !line.trim().is_empty()).cloned()
        };
        let (ours, theirs) = (said(self), said(recorded));
        let gone = || only_in(&theirs, &ours).map(|line| format!("it no longer says {line}"));
        let with_place = |line: String| match self.warnings.iter().find(|warning| warning.text == line) {
            Some(warning) => format!("{}: {line}", warning.place),
            None => line,
        };
        only_in(&ours, &theirs)
            .map(with_place)
            .or_else(gone)
            .unwrap_or_else(|| "only in how often or when it says something".to_owned())
    }
}

impl Background {
    fn words(self) -> &'static str {
        match self {
            Self::Thread => "a thread",
            Self::ExitHandler => "an exit handler",
            Self::Finalizer => "a finalizer",
        }
    }
}

/// `in a thread, line 7 > 3: KeyError: 'a'`.
impl std::fmt::Display for StderrLine {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(traceback) = &self.traceback {
            let lines: Vec<String> = traceback.lines.iter().map(u32::to_string).collect();
            let lines = (!lines.is_empty()).then(|| format!("line {}", lines.join(" > ")));
            let inner = traceback.inner_lines.iter().map(|line| format!("line {line} of its text"));
            let within = traceback.background.map(|it| format!("in {}", it.words()));
            let place: Vec<String> = within.into_iter().chain(lines).chain(inner).collect();
            if !place.is_empty() {
                write!(out, "{}: ", place.join(", "))?;
            }
        }
        out.write_str(&self.text)
    }
}

fn exception_name(line: &str) -> &str {
    line.split_once(": ").map_or(line, |(name, _)| name)
}

/// Before 3.10, Python leaves out the class or function that an exception's class was defined in.
fn without_scope<'a>(line: &'a str, other: &str) -> &'a str {
    let scope = exception_name(line).rsplit_once('.').map(|(scope, _)| scope);
    let is_local = |scope: &&str| scope.contains("<locals>") || scope.starts_with(char::is_uppercase);
    let other_has_scope = exception_name(other).contains('.');
    scope.filter(is_local).filter(|_| !other_has_scope).map_or(line, |scope| &line[scope.len() + 1..])
}
