//! The shell command that runs one stage again.

use std::borrow::Cow;

use crate::case::{Case, Stage};
use crate::python::Interpreter;
use crate::text::printable;

/// `flags` are the options of this run that are not at their defaults.
pub fn command(case: &Case, stage: &Stage, python: &Interpreter, flags: &[std::ffi::OsString]) -> String {
    let path = &*case.origin.path.to_string_lossy();
    let path = if path.starts_with('-') && path != "-" { format!("./{path}") } else { path.to_owned() };
    let (id, stage, python) = (glob_for(&case.id), glob_for(&stage.name), python.path.to_string_lossy());
    let words = ["failmap", "verify", &path, "--id", &id, "--stage", &stage, "--python", &python];
    let quote = |word| shlex::try_quote(word).unwrap_or(Cow::Borrowed("''"));
    words.into_iter().chain(flags.iter().filter_map(|flag| flag.to_str())).map(quote).collect::<Vec<_>>().join(" ")
}

/// A glob for `name` that survives being printed and pasted.
fn glob_for(name: &str) -> String {
    let mut glob = String::new();
    for (index, letter) in name.char_indices() {
        let text = &name[index..index + letter.len_utf8()];
        if printable(text) != text {
            // The glob matches bytes.
            glob.push_str(&"?".repeat(text.len()));
            continue;
        }
        if "*?[]{}\\".contains(letter) || index == 0 && letter == '-' {
            glob.push('\\');
        }
        glob.push(letter);
    }
    glob
}
