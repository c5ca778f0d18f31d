//! Shows that a script cannot tell a warm worker from a fresh interpreter.
//!
//! The two differ in five ways, and each has its proof:
//!
//! | What differs | Why a cleared script cannot see it |
//! |---|---|
//! | The process: files, frames, loaded modules | `reach` clears each name and attribute that it reads |
//! | Addresses | `guards.py` declines at a default `repr`, and at a hash by address if `sets` finds that hashes may show |
//! | Which strings are interned | `reach` guards `is`; `guards.py` checks the constant sets that `sets` finds |
//! | When the collector runs | `guards.py` declines if a collection, or the end, meets an object that has a finalizer |
//! | How the source is read | `reads_alike` below |
//!
//! This guards exactness, not safety. A script built to slip past it is still confined.

mod guard;
mod imports;
mod reach;
mod sets;
#[cfg(test)]
mod tests;
pub(super) mod vocabulary;

use ruff_text_size::Ranged;

use self::guard::{GUARDS, ValueGuard};
use self::reach::{Reach, reason};
use self::sets::Sets;
use crate::case::Script;
use crate::engine::declined::Declined;
use crate::engine::outcome::Outcome;
use crate::python::Version;
use crate::syntax;

/// The smallest buffer, that of musl and macOS, in which Python before 3.10 reads a line.
const LINE_BUFFER: usize = 1022;

/// What most scripts import. Importing these changes nothing that a cleared script can reach, except that a package
/// gains a submodule, `ABC` gains a subclass whose hook answers `isinstance`, and each module has copied names from
/// others before the script could change them. [`Reach`] looks for all three.
pub const COMMON_MODULES: &str = "json math collections.abc itertools functools operator re string random typing \
                                  dataclasses enum heapq bisect copy datetime decimal fractions";

/// Proof that a script may run on the warm engine, with the guards that the proof depends on.
pub struct Clearance {
    /// The modules that it imports before it does anything else, in order.
    pub imports: Vec<&'static str>,
    /// Whether it could tell that [`COMMON_MODULES`] are loaded too.
    pub notices_other_modules: bool,
    /// What the worker is to run: the script, with guards written in if it needs any.
    pub script: Script,
    /// Whether it could see a hash, or the order of a set.
    pub may_show_hashes: bool,
    guards: Vec<ValueGuard>,
    is_rewritten: bool,
}

impl Clearance {
    pub fn of(script: &Script, python: &Version) -> Result<Self, Declined> {
        let source = script.source();
        reads_alike(source, python).map_err(Declined::new)?;
        let tree = syntax::parse(source).map_err(|_| Declined::new("failmap cannot parse it"))?;
        let body = tree.suite();
        let (imports, leading) = imports::leading(body).map_err(|module| reason(&format!("it imports {module}")))?;
        let (reach, sets) = (Reach::of(body)?, Sets::of(body));
        let may_show_hashes = sets.may_show || reach.uses_library_sets;

        let mut calls = Vec::new();
        if reach.has_generator_with_cleanup {
            calls.push(format!("{GUARDS}.watch_generators()"));
        }
        if may_show_hashes {
            calls.push(format!("{GUARDS}.watch_hashes()"));
        }
        calls.extend(sets.constants.iter().map(|set| {
            let members = &source[set.start().to_usize() + 1..set.end().to_usize() - 1];
            format!("{GUARDS}.constant_set([{members}])")
        }));
        let opening = (!calls.is_empty()).then(|| syntax::statement_after(body, leading, &calls.join("; "))).flatten();
        let is_rewritten = opening.is_some() || !reach.guards.is_empty();
        let guarded = is_rewritten.then(|| Script::authored(&guard::insert(source, opening, &reach.guards)));
        let script = guarded.unwrap_or_else(|| script.clone());
        let imports_late = reach.import_statements > body[..leading].iter().filter(|it| !it.is_expr_stmt()).count();
        let notices_other_modules = reach.asks_about_modules
            || reach.changes_imported
            || imports_late
            || reach.submodules.iter().any(|submodule| !imports.contains(submodule));
        Ok(Self { imports, notices_other_modules, script, may_show_hashes, guards: reach.guards, is_rewritten })
    }

    /// Turns the result of running [`Self::script`] into the result of the original script.
    pub fn conclude(&self, ran: Result<Outcome, Declined>) -> Result<Outcome, Declined> {
        match ran {
            Ok(outcome) if self.is_rewritten && !outcome.stderr.as_bytes().is_empty() => {
                Err(Declined::new("its traceback could show a guard"))
            }
            Ok(outcome) => Ok(outcome),
            Err(declined) => {
                let guard = declined.to_string().parse().ok().and_then(|index: usize| self.guards.get(index));
                Err(guard.map_or(declined, |guard| guard.reason.clone()))
            }
        }
    }
}

/// A worker compiles its script from memory, where a fresh interpreter reads a file.
fn reads_alike(source: &str, python: &Version) -> Result<(), &'static str> {
    let comments =
        source.trim_start_matches('\u{feff}').lines().take(2).filter(|line| line.trim_start().starts_with('#'));
    let mut encodings =
        comments.flat_map(|line| line.split("coding").skip(1)).filter_map(|rest| rest.strip_prefix([':', '=']));
    if encodings.any(|rest| !rest.split_whitespace().next().is_some_and(|name| name.eq_ignore_ascii_case("utf-8"))) {
        return Err("it declares an encoding");
    }
    if memchr::memchr3(b'\r', b'\0', b'\x0c', source.as_bytes()).is_some() {
        return Err("it holds a carriage return, a form feed or a null");
    }
    // A character that straddles the end of the buffer is a syntax error.
    let is_risky = |line: &str| line.len() >= LINE_BUFFER && !line.is_ascii();
    if (python.major, python.minor) < (3, 10) && source.lines().any(is_risky) {
        return Err("it has a long line that is not ASCII");
    }
    Ok(())
}
