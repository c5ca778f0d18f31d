//! Finds the exception that ended a script, and those that led to it, in order to name and explain a crash.
//!
//! No verdict rests on this alone: `stderr` has the rule for what counts.

use std::collections::BTreeSet;

use crate::model::Crash;
use crate::sandbox::SCRIPT_NAME;

const TRACEBACK: &str = "Traceback (most recent call last):";

/// One exception of a traceback.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Raised {
    pub crash: Crash,
    /// Whether a `raise` statement of the script itself made it, rather than a failing operation.
    pub deliberate: bool,
}

/// The exception that ended the script, last, after those that led to it. Empty if there is none.
pub fn final_exceptions(stderr: &str, exit_code: i64) -> Vec<Raised> {
    if !may_be_uncaught(exit_code) {
        return Vec::new();
    }
    let mut reader = TracebackReader::default();
    // The uncaught exception has come through the script's top level, so no later traceback is its own.
    let last_top = stderr.lines().enumerate().filter(|(_, line)| is_top_level_frame(line)).last();
    for (index, line) in stderr.lines().enumerate() {
        reader.is_past_top = last_top.is_some_and(|(top, _)| index > top);
        reader.read(line);
    }
    if reader.saw_traceback {
        // Only their types, since a wrapper is often there to hide a message that varies.
        if !reader.causes.is_empty() {
            reader.add_detail(&format!("raised after {}", reader.causes.join(", ")));
        }
        let mut others = possible_endings(stderr, exit_code);
        others.retain(|other| reader.chain.last().is_some_and(|last| last.crash.exception != *other));
        for other in others {
            reader.add_detail(&format!("printed after, or quoted by, {other}"));
        }
        return reader.chain;
    }
    // With `sys.tracebacklimit = 0` only the exception's own line is printed.
    let bare = stderr.lines().rev().filter_map(|line| exception(line, None));
    bare.filter(|crash| crash.exception.ends_with("Error"))
        .take(1)
        .map(|crash| Raised { crash, deliberate: false })
        .collect()
}

/// The type of each exception that came through top-level code and is not another's cause.
///
/// Any of them may have ended the script: one that was caught and printed before it looks the same as one
/// that quotes the later tracebacks in its message.
fn possible_endings(stderr: &str, exit_code: i64) -> BTreeSet<String> {
    let (mut found, mut has_top, mut may_be_cause) = (Vec::new(), false, false);
    for line in stderr.lines().filter(|_| may_be_uncaught(exit_code)) {
        let line = line.strip_prefix("  | ").unwrap_or(line);
        if line.starts_with(' ') {
            // In any file, since a recording may call the script something else.
            has_top |= line.starts_with("  File \"") && line.ends_with(", in <module>");
            continue;
        }
        let is_top = std::mem::take(&mut has_top);
        if let Some(crash) = exception(line, None) {
            may_be_cause = is_top;
            found.extend(is_top.then_some(crash.exception));
        } else if follows_cause(line) && std::mem::take(&mut may_be_cause) {
            found.pop();
        }
    }
    found.into_iter().collect()
}

/// KeyboardInterrupt ends Python with SIGINT; any other exception with 1.
pub fn may_be_uncaught(exit_code: i64) -> bool {
    exit_code == 1 || exit_code == -i64::from(libc::SIGINT)
}

pub fn follows_cause(line: &str) -> bool {
    line.starts_with("During handling of the above") || line.starts_with("The above exception was")
}

fn is_top_level_frame(line: &str) -> bool {
    let place = line.strip_prefix("  File \"").and_then(|frame| frame.strip_prefix(SCRIPT_NAME));
    place.is_some_and(|place| place.starts_with("\", line ") && place.ends_with(", in <module>"))
}

#[derive(Default)]
struct TracebackReader {
    chain: Vec<Raised>,
    /// The types of the exceptions that were being handled when the next was raised.
    causes: Vec<String>,
    is_past_top: bool,
    saw_traceback: bool,
    in_frames: bool,
    /// The traceback being read is of another thread or of a finalizer, so it ends nothing.
    aside: bool,
    aside_is_next: bool,
    continues_chain: bool,
    /// The frames being read replace `chain`, but only once an exception follows: a message may quote a bare stack.
    starts_chain: bool,
    line: Option<u32>,
    innermost_is_script: bool,
    /// The source shown for the innermost frame, if that is the script's.
    statement: String,
    /// Reads the members of an exception group, which are drawn in boxes further in.
    members: Option<Box<Self>>,
    is_of_members: bool,
    /// Whether further lines belong to the message of the last exception in `chain`.
    in_message: bool,
    /// That message holds a traceback of its own.
    is_quoting: bool,
}

impl TracebackReader {
    fn read(&mut self, line: &str) {
        let is_aside =
            ["Exception ignored", "Exception in thread", "Error in atexit"].iter().any(|it| line.starts_with(it));
        // A message may quote a traceback, whose frames name files of this machine.
        self.is_quoting |= self.is_past_top && self.in_message && line.ends_with(TRACEBACK);
        if self.is_quoting && self.in_message && !is_aside {
            if !line.starts_with(' ') {
                self.add_detail(line);
            }
            return;
        }
        if !self.in_frames
            && line.starts_with("    ")
            && let Some(inner) = line.trim_start().strip_prefix("| ")
        {
            return self.read_member(inner.strip_prefix("Exception Group ").unwrap_or(inner));
        }
        // An exception group is drawn in a box.
        let line = line.strip_prefix("  | ").or(line.strip_prefix("  + Exception Group ")).unwrap_or(line);
        if let Some(frame) = line.strip_prefix("  File \"") {
            self.begin();
            let (file, place) = frame.rsplit_once("\", line ").unwrap_or_default();
            self.innermost_is_script = file == SCRIPT_NAME;
            self.statement.clear();
            if self.innermost_is_script {
                self.line = place.split(',').next().and_then(|number| number.parse().ok());
            }
        } else if line.ends_with(TRACEBACK) && !self.in_frames {
            self.begin();
        } else if is_aside {
            (self.aside_is_next, self.in_message) = (true, false);
        } else if follows_cause(line) {
            let handled = self.chain.last().filter(|_| self.in_message);
            self.causes.extend(handled.map(|raised| raised.crash.exception.clone()));
            (self.continues_chain, self.in_message) = (true, false);
        } else if self.in_frames && line.starts_with(' ') {
            if self.innermost_is_script {
                self.statement.push_str(line);
            }
        } else if self.in_frames
            && let Some(crash) = exception(line, self.line)
        {
            (self.in_frames, self.in_message) = (false, !self.aside);
            if !self.aside {
                if std::mem::take(&mut self.starts_chain) {
                    self.chain.clear();
                    self.causes.clear();
                }
                let deliberate = raises(&std::mem::take(&mut self.statement), &crash.exception);
                self.is_quoting = self.is_past_top && crash.message.ends_with(TRACEBACK);
                self.chain.push(Raised { crash, deliberate });
            }
        } else if self.in_message && !line.trim_start().starts_with("+-") {
            self.add_detail(line);
        }
    }

    fn add_detail(&mut self, line: &str) {
        if let Some(raised) = self.chain.last_mut() {
            raised.crash.details.get_or_insert_default().extend([line, "\n"]);
        }
    }

    /// Puts each member of a group before the group, as one of the exceptions that led to it.
    fn read_member(&mut self, line: &str) {
        if self.aside || self.is_of_members || self.chain.is_empty() {
            return;
        }
        let members = self.members.get_or_insert_with(|| Box::new(Self { is_of_members: true, ..Self::default() }));
        members.read(line);
        let group = self.chain.len() - 1;
        // Frames name files of this machine, and so are no part of the message.
        let is_message = !members.in_frames;
        self.chain.splice(group..group, members.chain.drain(..));
        if is_message {
            self.add_detail(line);
        }
    }

    fn begin(&mut self) {
        if std::mem::replace(&mut self.in_frames, true) {
            return;
        }
        (self.saw_traceback, self.line, self.in_message) = (true, None, false);
        if !std::mem::take(&mut self.continues_chain) {
            self.aside = std::mem::take(&mut self.aside_is_next);
            self.starts_chain = !self.aside;
        }
    }
}

/// In `if not read(): raise Empty`, only `Empty` is the doing of the `raise`.
fn raises(statement: &str, exception: &str) -> bool {
    let Some((before, raised)) = statement.split_once("raise ") else { return false };
    let name = exception.rsplit('.').next().unwrap_or(exception);
    // `OSError(13, ...)` makes the subclass for that number.
    before.trim().is_empty() || raised.contains(name) || raised.starts_with("OSError(")
}

fn exception(text: &str, line: Option<u32>) -> Option<Crash> {
    let (name, message) = text.split_once(": ").unwrap_or((text.trim_end_matches(':'), ""));
    let is_name = !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || "_.<>".contains(letter));
    is_name.then(|| Crash { exception: name.to_owned(), message: message.to_owned(), line, ..Crash::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(stderr: &str) -> Vec<(String, Option<u32>, bool)> {
        final_exceptions(stderr, 1)
            .into_iter()
            .map(|one| (one.crash.exception, one.crash.line, one.deliberate))
            .collect()
    }

    const HEADER: &str = "Traceback (most recent call last):\n";

    #[test]
    fn a_chain_ends_with_the_uncaught_exception() {
        let stderr = format!(
            "{HEADER}  File \"case.py\", line 3, in f\n    g()\n  File \"/lib/x.py\", line 90, in g\n    raise e\n\
             KeyError: 'a'\n\nDuring handling of the above exception, another exception occurred:\n\n\
             {HEADER}  File \"case.py\", line 5, in f\n    raise A(x)\nm.A: two\nlines: here\n\
             Exception ignored in: <function f>\n{HEADER}  File \"case.py\", line 9, in f\nOSError\n"
        );
        assert_eq!(names(&stderr), [("KeyError".into(), Some(3), false), ("m.A".into(), Some(5), true)]);
    }

    #[test]
    fn a_traceback_in_a_message_is_not_the_crash() {
        let inner = format!("{HEADER}  File \"case.py\", line 2, in f\n    g()\nKeyError: 'a'\n");
        let outer = format!("{HEADER}  File \"case.py\", line 7, in <module>\n    f()\nOSError: ");
        for stderr in [format!("{outer}failed:\n{inner}"), format!("{outer}{inner}")] {
            let crash = final_exceptions(&stderr, 1).pop().unwrap().crash;
            assert_eq!((crash.exception.as_str(), crash.line), ("OSError", Some(7)));
            assert!(crash.details.as_ref().is_some_and(|it| it.ends_with("KeyError: 'a'\n") && !it.contains("File")));
        }
        assert_eq!(names(&format!("{inner}{outer}x\n")), [("OSError".into(), Some(7), false)]);
    }

    #[test]
    fn syntax_errors_groups_and_bare_lines_are_read() {
        assert_eq!(
            names("  File \"case.py\", line 2\n    x y\n      ^\nSyntaxError: bad\n"),
            [("SyntaxError".into(), Some(2), false)]
        );
        let group = format!(
            "  + Exception Group {HEADER}  |   File \"case.py\", line 4, in f\n  | ExceptionGroup: g\n    | A: b\n"
        );
        assert_eq!(names(&group), [("ExceptionGroup".into(), Some(4), false)]);
        assert_eq!(names("ValueError: x\n"), [("ValueError".into(), None, false)]);
        assert_eq!(names("usage: x\n"), []);
    }

    #[test]
    fn the_members_of_a_group_come_before_it() {
        let stderr = format!(
            "  + Exception Group {HEADER}  |   File \"case.py\", line 4, in f\n  | ExceptionGroup: g\n  \
             +-+------- 1 -------\n    | {HEADER}    |   File \"case.py\", line 2, in g\n    \
             |     if not open(p): raise Empty\n    | PermissionError: [Errno 13]\n    +-------\n"
        );
        assert_eq!(
            names(&stderr),
            [("PermissionError".into(), Some(2), false), ("ExceptionGroup".into(), Some(4), false)]
        );
    }
}
