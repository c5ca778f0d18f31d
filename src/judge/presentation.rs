//! Takes Python's own presentation out of stderr, so that one failure reads the same on every Python.
//!
//! What goes: library frames, source lines and carets, the boxes around a group, suggestions, addresses,
//! the folders of the script and of Python, and unittest's running time. Warnings are set apart.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use crate::sandbox::SCRIPT_NAME;
use crate::text::without_addresses;

const TRACEBACK: &str = "Traceback (most recent call last):";
const GROUP_TRACEBACK: &str = "  + Exception Group Traceback (most recent call last):";
/// How far below its first line the source of a warning is looked for.
const MAX_WARNING_LINES: usize = 50;
/// Each costs a pass over the text.
const MAX_SCRIPT_FOLDERS: usize = 8;

macro_rules! patterns {
    ($($name:ident = $pattern:literal;)*) => {
        $(static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).expect("it is a valid pattern"));)*
    };
}

patterns! {
    FRAME = r#"^  File "(.*)", line (-?\d+|None)(?:,? in (.*))?$"#;
    SCRIPT_PATH = r#"File "(/[^"\n]*/)case\.py"|(/[^\s"'()]*/)case\.py\b"#;
    LIBRARY_FOLDER = r#"/[^\s"'()]*/(?:python|pypy)3\.\d+t?/(?:(?:site|dist)-packages/)?"#;
    WARNING = r"^(.*?)(case\.py|/.*|<[^<>]*>|sys):(\d+): ((\w+): .*)$";
    BOX_MARGIN = r"^ {2,}(?:\| ?|\+ Exception Group )(?:Exception Group )?";
    BOX_RULE = r"^ {2,}\+-[-+ \d.]*$";
    SUGGESTION = r"^((?:Name|Attribute|Import|ModuleNotFound|UnboundLocal|Syntax)Error: .*?|TypeError: .* keyword argument .*?)\. (?:Did you (?:mean|forget to import)\b.*\?(?: Bitwise operators .*)?|Use d\[k\] = v\.)$";
    MISSING_MODULE = r"^ModuleNotFoundError: Standard library module ('[\w.]+') was not found$";
    RECURSION = r"^(RecursionError: maximum recursion depth exceeded) (?:while|in|during) .*";
    TESTS_RAN = r"^(Ran \d+ tests?) in \d+\.\d+s$";
    TEST_NAME = r"(\w+) \(([\w.<>]+)\.(\w+)\)";
}

/// Where an exception went uncaught, other than in the script's main thread.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Background {
    Thread,
    ExitHandler,
    Finalizer,
}

/// A line of stderr that the script is responsible for.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct StderrLine {
    pub text: String,
    /// Present on the line that ends a traceback.
    pub traceback: Option<Traceback>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Traceback {
    pub background: Option<Background>,
    /// The script's own lines in it, outermost first.
    pub lines: Vec<u32>,
    /// The lines of text that the script gave to `exec` or `compile`, and that of a syntax error in another file.
    pub inner_lines: Vec<u32>,
    /// Whether it came through the script's top level, as the exception that ends a script does.
    pub is_from_top: bool,
}

/// Without the folders that differ between machines and runs, and without addresses.
pub fn without_places(stderr: &str, project: Option<&Path>) -> String {
    let mut text = Cow::Borrowed(stderr);
    let paths = stderr.contains("/case.py").then(|| SCRIPT_PATH.captures_iter(stderr)).into_iter().flatten();
    let folders: BTreeSet<&str> = paths.filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str())).collect();
    let project = project.map(|root| root.join("").to_string_lossy().into_owned());
    // A folder comes before those that it lies in.
    for folder in folders.into_iter().rev().filter(|folder| *folder != "/").take(MAX_SCRIPT_FOLDERS) {
        let quoted = format!("'{}'", folder.trim_end_matches('/'));
        text = text.replace(folder, "").replace(&quoted, "'<scratch>/work'").into();
    }
    if let Some(folder) = project.filter(|folder| folder != "/") {
        text = text.replace(&folder, "/<project>/").into();
    }
    if text.contains("3.") {
        text = LIBRARY_FOLDER.replace_all(&text, "/<python>/").into_owned().into();
    }
    without_addresses(&text)
}

/// Whether the line opens a traceback or names one of its frames.
pub fn is_traceback_structure(line: &str) -> bool {
    line.trim_start_matches([' ', '|']).starts_with("File \"") && line.starts_with("  ")
        || line.trim_end().ends_with(TRACEBACK)
}

/// The line without unittest's running time.
pub fn without_running_time(line: &str) -> Cow<'_, str> {
    TESTS_RAN.captures(line.trim_end()).map_or(line.into(), |found| format!("{}\n", &found[1]).into())
}

/// A warning that Python printed. Two are equal if they say the same, wherever they arose.
#[derive(Clone)]
pub struct Warning {
    /// `Category: message`.
    pub text: String,
    /// `file:line`.
    pub place: String,
}

impl PartialEq for Warning {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

/// Splits stderr into its other text and its warnings.
pub fn split_warnings(stderr: &str, source: &str) -> (String, Vec<Warning>) {
    let lines: Vec<&str> = stderr.split_inclusive('\n').collect();
    let source: Vec<&str> = source.lines().collect();
    let (mut rest, mut warnings, mut at) = (String::new(), Vec::new(), 0);
    while let Some(&line) = lines.get(at) {
        at += 1;
        let Some(found) = line.contains(": ").then(|| WARNING.captures(line.trim_end())).flatten() else {
            let is_hint = line.ends_with("Warning: Enable tracemalloc to get the object allocation traceback\n");
            rest += if is_hint { "" } else { line };
            continue;
        };
        let (file, is_category) = (&found[2], found[5].ends_with("Warning"));
        let own_line = found[3].parse::<usize>().ok().and_then(|number| source.get(number.checked_sub(1)?));
        let is_its_source = |below: &&str| match (below.strip_prefix("  "), file) {
            (Some(shown), SCRIPT_NAME) => own_line.is_some_and(|own| own.trim() == shown.trim_end()),
            (Some(shown), _) => is_category && file.ends_with(".py") && !shown.starts_with(' '),
            (None, _) => false,
        };
        match lines[at..].iter().take(MAX_WARNING_LINES).position(is_its_source) {
            Some(below) => at += below + 1,
            None if is_category => {}
            None => {
                rest += line;
                continue;
            }
        }
        // A warning may interrupt a line, such as unittest's row of dots.
        rest += &found[1];
        warnings.push(Warning { text: found[4].to_owned(), place: format!("{file}:{}", &found[3]) });
    }
    (rest, warnings)
}

/// The lines of `stderr`, with each traceback reduced to the line that names its exception.
pub fn lines(stderr: &str, exit_code: i64) -> Vec<StderrLine> {
    let mut reader = LineReader { script: script_name(stderr), was_killed: exit_code < 0, ..LineReader::default() };
    let mut lines = stderr.split('\n').peekable();
    while let Some(line) = lines.next() {
        reader.read(line, lines.peek().copied().unwrap_or_default());
    }
    reader.found
}

/// A recording that another tool made may have called the script something else.
fn script_name(stderr: &str) -> &str {
    let outermost = || {
        let frames = stderr.split(TRACEBACK).skip(1).filter_map(|rest| FRAME.captures(rest.lines().nth(1)?));
        let mut at_top = frames.filter(|frame| frame.get(3).is_some_and(|it| it.as_str() == "<module>"));
        Some(at_top.next()?.get(1)?.as_str())
    };
    if stderr.contains("File \"case.py\"") { SCRIPT_NAME } else { outermost().unwrap_or(SCRIPT_NAME) }
}

#[derive(Default)]
struct LineReader<'a> {
    script: &'a str,
    found: Vec<StderrLine>,
    /// The traceback whose exception has not been named yet.
    open: Option<Traceback>,
    has_header: bool,
    frames: usize,
    /// How many lines of source have followed the last frame.
    source_lines: usize,
    is_boxed: bool,
    /// Whether a signal ended the script, as one does after a fatal error.
    was_killed: bool,
    /// After a fatal error, Python dumps its own state.
    is_dying: bool,
}

impl LineReader<'_> {
    fn read(&mut self, line: &str, next: &str) {
        self.is_boxed |= line.ends_with(GROUP_TRACEBACK) || line.starts_with("  | ") && line.contains("Group");
        let line = match self.is_boxed {
            true if BOX_RULE.is_match(line) => return,
            true => BOX_MARGIN.find(line).map_or(line, |margin| &line[margin.end()..]),
            false => line,
        };
        if self.is_dying || self.read_frame(line) || self.is_source(line) {
            return;
        }
        if let Some((before, background)) = background_header(line) {
            self.keep_start(before);
            self.open = Some(Traceback { background: Some(background), ..Traceback::default() });
        } else if let Some(before) = line.strip_suffix(TRACEBACK) {
            self.keep_start(before);
            self.open.get_or_insert_default();
            self.has_header = true;
        } else {
            self.is_dying = self.was_killed && line.starts_with("Fatal Python error: ");
            self.keep(plain(line, next));
        }
    }

    fn read_frame(&mut self, line: &str) -> bool {
        let Some(frame) = line.starts_with("  File \"").then(|| FRAME.captures(line)).flatten() else { return false };
        let (is_own, function) = (&frame[1] == self.script, frame.get(3).map(|name| name.as_str()));
        if function.is_none() && !is_own && self.open.is_none() {
            // The script may word a message about its own data in this way.
            return false;
        }
        let traceback = self.open.get_or_insert_default();
        if self.frames == 0 {
            // A syntax error in the script has neither a header nor a function.
            traceback.is_from_top = is_own && function.is_none_or(|name| self.has_header && name == "<module>");
            if function == Some("_exitfunc") && frame[1].ends_with("weakref.py") {
                traceback.background = Some(Background::ExitHandler);
            }
        }
        if let Some(number) = frame[2].parse().ok().filter(|_| is_own) {
            // From 3.12 a comprehension has no frame of its own, and lends its line to the frame around it.
            if matches!(function, Some("<listcomp>" | "<setcomp>" | "<dictcomp>")) {
                traceback.lines.pop();
            }
            traceback.lines.push(number);
        }
        let is_pythons = frame[1].starts_with("/<python>/") || &frame[1] == "<fstring>";
        if !is_own && !is_pythons && function.is_none_or(|name| name == "<module>" && &frame[1] == "<string>") {
            traceback.inner_lines.extend(frame[2].parse::<u32>());
        }
        (self.frames, self.source_lines) = (self.frames + 1, 0);
        true
    }

    fn is_source(&mut self, line: &str) -> bool {
        if self.frames == 0 {
            return false;
        }
        self.source_lines += 1;
        let is_marker = line.starts_with(' ') && line.trim_matches([' ', '^', '~']).is_empty();
        // No exception ends a stack that was only printed, so the script's own indented text may follow it.
        let is_shown = line.starts_with("    ") && (self.has_header || self.source_lines == 1);
        is_marker || is_shown || line.starts_with("  [Previous line repeated ") || self.has_header && line.is_empty()
    }

    /// Keeps what the script had written on the line that Python's header went on with.
    fn keep_start(&mut self, text: &str) {
        if !text.is_empty() || self.frames > 0 {
            self.keep(text.to_owned());
        }
    }

    fn keep(&mut self, mut text: String) {
        let mut traceback = self.open.take();
        (self.has_header, self.frames) = (false, 0);
        if let Some(Traceback { lines, .. }) = &mut traceback {
            // Some Pythons name the main module, or write a colon before an empty message.
            let named = text.strip_prefix("__main__.").unwrap_or(&text);
            text = named.strip_suffix(": ").filter(|name| !name.contains(' ')).unwrap_or(named).to_owned();
            if text.starts_with("RecursionError") {
                // Where the stack runs out depends on the Python, so only the way into the cycle counts.
                let cycle = (0..lines.len()).find(|&at| lines[..at].contains(&lines[at]));
                lines.truncate(cycle.unwrap_or(lines.len()));
            }
            lines.dedup();
        }
        self.found.push(StderrLine { text, traceback });
    }
}

/// The text before Python's announcement of an exception that does not end the script, and its kind.
fn background_header(line: &str) -> Option<(&str, Background)> {
    const HEADERS: [(&str, &str, Background); 7] = [
        ("Exception in thread ", ":", Background::Thread),
        ("Exception ignored in thread started by", "", Background::Thread),
        ("Error in atexit._run_exitfuncs:", "", Background::ExitHandler),
        ("Exception ignored in atexit callback", "", Background::ExitHandler),
        ("Exception ignored in: ", "", Background::Finalizer),
        ("Exception ignored while ", ":", Background::Finalizer),
        ("Exception ignored on ", ":", Background::Finalizer),
    ];
    let find = |&(start, end, kind): &(&str, &str, Background)| {
        line.split_once(start).filter(|_| line.ends_with(end)).map(|(before, _)| (before, kind))
    };
    HEADERS.iter().find_map(find)
}

/// A line without the parts that Python words for itself.
fn plain(line: &str, next: &str) -> String {
    let is_rule = next.len() == 70 && next.bytes().all(|mark| mark == b'=');
    if is_rule && line.bytes().all(|mark| b".FEsxu".contains(&mark)) {
        // From 3.11 unittest also marks each failing subtest. The failures themselves are listed below.
        return line.replace(['F', 'E'], "");
    }
    let shortened = [&SUGGESTION, &RECURSION, &TESTS_RAN].into_iter().find_map(|pattern| pattern.captures(line));
    if let Some(found) = shortened {
        return found[1].to_owned();
    }
    if let Some(found) = MISSING_MODULE.captures(line) {
        // From 3.15 the traceback rewords this message for a standard module that the build lacks.
        return format!("ModuleNotFoundError: No module named {}", &found[1]);
    }
    // From 3.11 unittest repeats a test's name after its class.
    let once = |found: &Captures| match found[1] == found[3] {
        true => format!("{} ({})", &found[1], &found[2]),
        false => found[0].to_owned(),
    };
    if line.contains(" (") { TEST_NAME.replace_all(line, once).into_owned() } else { line.to_owned() }
}
