//! The shell command that runs one stage again.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::case::{Case, Stage};
use crate::python::Interpreter;
use crate::settings::Settings;
use crate::text::printable;

pub fn command(case: &Case, stage: &Stage, python: &Interpreter, settings: &Settings) -> String {
    on("verify", case, stage, &[&python.path], settings)
}

/// `subcommand` for this one stage, on each of `pythons`.
pub fn on(subcommand: &str, case: &Case, stage: &Stage, pythons: &[&Path], settings: &Settings) -> String {
    let selectors = [("--id", glob_for(&case.id).into()), ("--stage", glob_for(&stage.name).into())];
    let valued = selectors.into_iter().chain(pythons.iter().map(|python| ("--python", OsString::from(python))));
    let words = [operand(&case.origin.path)].into_iter().chain(valued.flat_map(|(flag, value)| [flag.into(), value]));
    spell(subcommand, words, settings)
}

/// For the user's own code: its paths, each after `flag` if there is one, and the Pythons with the reference first.
pub fn comparing(flag: Option<&str>, paths: &[PathBuf], pythons: &[&Interpreter], settings: &Settings) -> String {
    let flagged = paths.iter().flat_map(|path| flag.map(OsString::from).into_iter().chain([operand(path)]));
    let bare_flag = flag.filter(|_| paths.is_empty()).map(OsString::from);
    let words = settings.words.iter().map(|word| quote(word.as_ref()));
    let words = (!settings.words.is_empty()).then(|| "--".to_owned()).into_iter().chain(words);
    words.fold(spell("drift", flagged.chain(bare_flag).chain(python_flags(pythons)), settings), |command, word| {
        command + " " + &word
    })
}

/// An environment that failmap built is asked for again, since it may be out of date or absent by then.
fn python_flags(pythons: &[&Interpreter]) -> Vec<OsString> {
    let mut named: Vec<&PathBuf> =
        pythons.iter().map(|python| python.built.as_ref().map_or(&python.path, |built| &built.base)).collect();
    named.dedup();
    let mut flags: Vec<OsString> = named.into_iter().flat_map(|path| ["--python".into(), path.into()]).collect();
    let mut built = pythons.iter().filter_map(|python| python.built.as_ref()).peekable();
    if built.peek().is_some() {
        flags.push("--install-missing".into());
    }
    if let Some(reference) = built.find_map(|built| built.reference.as_ref()) {
        flags.extend(["--packages-at".into(), reference.into()]);
    }
    flags
}

fn spell(subcommand: &str, words: impl Iterator<Item = OsString>, settings: &Settings) -> String {
    let words = words.chain(settings.flags()).chain(settings.ignores_config.then(|| "--no-config".into()));
    words.fold(format!("failmap {subcommand}"), |command, word| command + " " + &quote(&word))
}

fn operand(path: &Path) -> OsString {
    let looks_like_flag = path.as_os_str().as_bytes().starts_with(b"-") && path != "-";
    if looks_like_flag { Path::new(".").join(path).into() } else { path.into() }
}

/// Spells any word for a POSIX shell, using only characters that are printed as they are.
fn quote(word: &OsStr) -> String {
    let plain = word.to_str().filter(|word| printable(word) == *word).and_then(|word| shlex::try_quote(word).ok());
    plain.map(String::from).unwrap_or_else(|| {
        let spell = |&byte: &u8| match byte {
            _ if byte.is_ascii_alphanumeric() || b"/._".contains(&byte) => char::from(byte).to_string(),
            _ => format!("\\{byte:03o}"),
        };
        let escaped: String = word.as_bytes().iter().map(spell).collect();
        // `$(...)` drops a final line feed. `$'...'` keeps it, but older versions of dash lack that form.
        if word.as_bytes().ends_with(b"\n") { format!("$'{escaped}'") } else { format!("\"$(printf '{escaped}')\"") }
    })
}

/// A glob for `name` that survives being printed and pasted.
pub fn glob_for(name: &str) -> String {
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
