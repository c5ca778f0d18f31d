//! What changed between two Pythons, in words that do not depend on the script that met it.
//!
//! Stages share a cause when the same library code changed in the same way between the same two
//! interpreters. Where that code cannot be named, only the very same symptom is shared.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::links;
use super::removed::{Removal, removal};
use super::reproducer::Proposal;
use super::trace::{Form, LibraryCode, Origin, kind};
use crate::features::manual;
use crate::model::Evidence;
use crate::python::{Interpreter, PackageChange, distribution_of};
use crate::text::shorten;

/// In characters, of a message or an expression in a title.
const MAX_DETAIL_LENGTH: usize = 70;
/// A message tells changes apart by its first words. Later ones tend to be the script's data.
const SIGNIFICANT_WORDS: usize = 3;
/// One line of a library raises few kinds of messages, so fewer words are enough.
const WORDS_AT_ONE_LINE: usize = 2;
const EARLIER: &str = "the cause may lie earlier";
const GENERIC_MODULES: &[&str] = &["builtins", "io", "unittest"];
#[rustfmt::skip]
const OPERATORS: &[(&str, &str)] = &[
    ("add", "+"), ("sub", "-"), ("mul", "*"), ("truediv", "/"), ("floordiv", "//"), ("mod", "%"), ("pow", "**"),
    ("matmul", "@"), ("or", "|"), ("and", "&"), ("xor", "^"), ("invert", "~"), ("neg", "unary -"), ("pos", "unary +"),
    ("lshift", "<<"), ("rshift", ">>"), ("eq", "=="), ("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="),
    ("contains", "`in`"), ("is", "`is`"), ("getitem", "[]"), ("class_getitem", "[]"), ("iter", "iteration"),
    ("instancecheck", "isinstance()"), ("subclasscheck", "issubclass()"),
];
const FUNCTIONS: &[&str] = &[
    "abs",
    "bool",
    "complex",
    "dir",
    "divmod",
    "float",
    "format",
    "hash",
    "int",
    "len",
    "repr",
    "reversed",
    "round",
    "signature",
    "str",
];

/// The interpreter that reproduces, if any does, and the one that drifts.
#[derive(Clone, Copy)]
pub struct Neighbours<'a> {
    pub good: Option<&'a Interpreter>,
    pub bad: &'a Interpreter,
}

impl Neighbours<'_> {
    /// Whether they are environments of one Python.
    fn are_one_build(self) -> bool {
        self.good.is_some_and(|good| good.build == self.bad.build)
    }
}

/// The Python that does not have the subject.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum MissingOn {
    Good,
    Bad,
}

pub struct Diagnosis {
    /// What the bad Python does, in words.
    pub title: String,
    /// Whether what it names was given equal inputs on both Pythons.
    pub is_proved: bool,
    /// Equal in the stages that share this cause. A title may quote one stage's data.
    identity: String,
    subject: Option<LibraryCode>,
    /// The file of an installed package that raised, in place of the subject.
    library_file: Option<String>,
    missing_on: Option<MissingOn>,
    removal: Option<&'static Removal>,
}

impl Diagnosis {
    fn new(title: String, identity: String, subject: Option<LibraryCode>) -> Self {
        Self { title, is_proved: false, identity, subject, library_file: None, missing_on: None, removal: None }
    }

    /// For a cause that is known only by its symptom, and that stages share if `identity` is equal.
    pub fn by_symptom(title: &str, identity: String) -> Self {
        Self::new(shorten(title, 2 * MAX_DETAIL_LENGTH).into_owned(), identity, None)
    }

    /// For an exception, written `Type: message`, that says what the bad Python lacks.
    pub fn of_missing_name(raised: &str, pythons: Neighbours) -> Option<Self> {
        Some(Self::missing(named_as_missing(raised)?, MissingOn::Bad, pythons))
    }

    /// For an exception whose origin is unknown, if it says which name of a standard module the bad Python lacks.
    pub fn of_missing_attribute(raised: &str, pythons: Neighbours) -> Option<Self> {
        Some(Self { is_proved: false, ..Self::missing(missing_attribute(raised)?, MissingOn::Bad, pythons) })
    }

    pub fn of_origin(origin: &Origin, pythons: Neighbours) -> Self {
        let (good, bad) = (origin.good.raised.as_deref(), origin.bad.raised.as_deref());
        for (side, other, missing_on) in
            [(&origin.bad, &origin.good, MissingOn::Bad), (&origin.good, &origin.bad, MissingOn::Good)]
        {
            let raised = side.raised.as_deref().unwrap_or_default();
            let is_missed = |subject: &&LibraryCode| {
                let quoted = format!("'{}'", subject.name.rsplit('.').next().unwrap_or_default());
                side.lacks_subject || raised.starts_with("AttributeError") && raised.contains(&quoted)
            };
            let missed = named_as_missing(raised).or_else(|| origin.subject.as_ref().filter(is_missed).cloned());
            let missed = missed.or_else(|| missing_attribute(raised).filter(|_| side.raised_at.is_some()));
            // If both lack it, only the wording of the complaint has changed.
            let lacks_too = other.lacks_subject || other.raised.as_deref().is_some_and(|it| kind(it) == kind(raised));
            if let Some(subject) = missed.filter(|_| !lacks_too) {
                return Self::missing(subject, missing_on, pythons);
            }
        }

        let behaviour = match (good, bad) {
            (None, None) => "gives a different result".to_owned(),
            (None, Some(bad)) => format!("raises {}", detail(bad)),
            (Some(good), None) => format!("does not raise {}", detail(good)),
            (Some(good), Some(bad)) if kind(good) == kind(bad) => {
                format!("raises {} with another message{}", kind(bad), detail(&bad[kind(bad).len()..]))
            }
            (Some(good), Some(bad)) => format!("raises {} instead of {}", kind(bad), kind(good)),
        };
        let bad_is_newer = pythons.good.is_none_or(|good| good.version < pythons.bad.version);
        let message = if bad_is_newer { bad.or(good) } else { good.or(bad) }.unwrap_or_default();
        let kinds = [good, bad].map(|raised| raised.map(kind));
        let expression = origin.expression.as_deref().unwrap_or_default();
        let is_definition = ["def ", "async def ", "class "].iter().any(|start| expression.starts_with(start));
        // With no subject, the types and names that a message quotes are all that tells changes apart.
        let quotes_names = ["TypeError", "AttributeError"].contains(&kind(message));
        let symptom = |words| if quotes_names { message.to_owned() } else { leading_words(message, words) };
        let raising = if bad.is_some() && (bad_is_newer || good.is_none()) { &origin.bad } else { &origin.good };
        if let Some(place) = &raising.raised_at {
            // However many of its functions lead there, the line is what has to change.
            let title = match origin.subject.as_ref().filter(|_| place.is_called_directly) {
                Some(subject) => format!("{} at {place} {behaviour}", describe(subject)),
                None => format!("{place} {behaviour}"),
            };
            let identity = json!([place.to_string(), kinds, symptom(WORDS_AT_ONE_LINE)]).to_string();
            let library_file = Some(place.file.clone());
            return Self { is_proved: origin.is_proved, library_file, ..Self::new(title, identity, None) };
        }
        let (name, mut identity) = match &origin.subject {
            Some(subject) => {
                let words = if subject.form == Form::Inside { usize::MAX } else { SIGNIFICANT_WORDS };
                // One script reads a special name as an attribute, and another from a dictionary.
                let how = (subject.form != Form::Entry).then(|| (kinds, leading_words(message, words)));
                (describe(subject), json!([subject.full_name(), how]).to_string())
            }
            None if !message.is_empty() => {
                (format!("`{}`", detail(expression)), json!([is_definition, kinds, symptom(usize::MAX)]).to_string())
            }
            None => (
                format!("`{}`", detail(expression)),
                json!([expression, origin.good.shown, origin.bad.shown]).to_string(),
            ),
        };
        // One Python's own code cannot differ from itself. A package's object or setting has led it elsewhere.
        let is_unchanged = pythons.are_one_build() && origin.subject.as_ref().is_some_and(|it| it.is_standard);
        let is_proved = origin.is_proved && !is_unchanged;
        let title = match (is_proved, message.is_empty()) {
            (true, _) => format!("{name} {behaviour}"),
            (false, true) if origin.is_callback => format!("first seen in a callback from {name}; {EARLIER}"),
            (false, true) => format!("first seen in {name}; {EARLIER}"),
            (false, false) => format!("first seen where {name} {behaviour}; {EARLIER}"),
        };
        // Unrelated differences are read out by the same few functions.
        let is_generic = origin.subject.as_ref().is_some_and(|it| GENERIC_MODULES.contains(&it.module.as_str()));
        if let Some(file) = origin.file.as_ref().filter(|_| !is_proved && is_generic) {
            identity = json!([identity, file, origin.line]).to_string();
        }
        Self { is_proved, ..Self::new(title, identity, origin.subject.clone()) }
    }

    fn missing(mut subject: LibraryCode, missing_on: MissingOn, pythons: Neighbours) -> Self {
        let without = pythons.good.filter(|_| missing_on == MissingOn::Good).unwrap_or(pythons.bad);
        let name = subject.full_name();
        let is_module = subject.name.is_empty();
        let removal = removal(&name, without.version.minor).filter(|_| is_module);
        subject.is_standard |= is_module && (removal.is_some() || links::is_new_module(&name));
        let noun = if is_module { "module " } else { "" };
        let title = match removal {
            _ if missing_on == MissingOn::Good => format!("{noun}{} exists", detail(&name)),
            Some(Removal { minor, pep: Some(pep), .. }) => {
                format!("module {name} was removed in 3.{minor} (PEP {pep})")
            }
            Some(Removal { minor, .. }) => format!("module {name} was removed in 3.{minor}"),
            None => format!("{noun}{} is missing", detail(&name)),
        };
        Self {
            is_proved: true,
            missing_on: Some(missing_on),
            removal,
            ..Self::new(title, json!(["missing", name, missing_on == MissingOn::Bad]).to_string(), Some(subject))
        }
    }

    /// Names the cause in reports, alike in every run on the same interpreters.
    pub fn id(&self, pythons: Neighbours) -> String {
        let labels = (pythons.good.map(|good| &good.label), &pythons.bad.label);
        hex::encode(&Sha256::digest(json!([labels, self.identity]).to_string())[..8])
    }

    /// The package, the links and the replacement. The reproducer is added later.
    pub fn evidence(&self, pythons: Neighbours) -> Evidence {
        let Neighbours { good, bad } = pythons;
        let mut evidence = Evidence { package: self.package(pythons), ..Evidence::default() };
        // The manual of a Python that has the subject: the newer, where both have it.
        let manual = good.map(|good| match self.missing_on {
            Some(MissingOn::Good) => bad,
            Some(MissingOn::Bad) => good,
            None => std::cmp::max_by_key(good, bad, |python| &python.version),
        });
        let entry = self.subject.as_ref().zip(manual);
        evidence.links.extend(entry.and_then(|(subject, manual)| links::documentation(subject, &manual.version)));
        evidence.links.extend(self.removal.and_then(|removal| removal.pep).map(links::pep));
        evidence.links.extend(good.into_iter().flat_map(|good| links::release_notes([good, bad])));
        evidence.replacement = self.removal.map(|removal| removal.replacement.to_owned());
        evidence
    }

    /// The installed distribution that the cause lies in.
    fn package(&self, pythons: Neighbours) -> Option<PackageChange> {
        let Neighbours { good, bad } = pythons;
        let module = self.subject.as_ref().filter(|subject| !subject.is_standard).map(|it| it.module.replace('.', "/"));
        let path = self.library_file.clone().or(module)?;
        let name =
            [Some(bad), good].into_iter().flatten().find_map(|python| distribution_of(&python.import_path, &path))?;
        let [old, new] = [good, Some(bad)].map(|python| python?.packages.version_of(&name).map(str::to_owned));
        // If neither it nor Python has changed, it only passes on what another package does.
        (old != new || !pythons.are_one_build()).then_some(PackageChange { name, old, new })
    }

    /// A program that asks for what one of the Pythons lacks, if that is the cause.
    pub fn lookup(&self) -> Option<Proposal> {
        let (subject, missing_on) = self.subject.as_ref().zip(self.missing_on)?;
        let name = subject.full_name();
        if subject.module.is_empty() || !name.chars().all(|letter| letter.is_alphanumeric() || "._".contains(letter)) {
            return None;
        }
        let (statement, success, error) = match (subject.module.as_str(), subject.name.is_empty()) {
            (_, true) => (format!("import {name}"), "imported", "ModuleNotFoundError"),
            ("builtins", false) if !name.contains('.') => (name, "found", "NameError"),
            ("builtins", false) => (name, "found", "AttributeError"),
            (module, false) => (format!("import {module}; {name}"), "found", "AttributeError"),
        };
        let raised = [MissingOn::Good, MissingOn::Bad].map(|side| (side == missing_on).then_some(error));
        Some(Proposal::of_statement(&statement, success, raised))
    }

    /// The module that one of the Pythons lacks, if that is the cause.
    pub fn missing_module(&self) -> Option<&str> {
        let subject =
            self.subject.as_ref().filter(|subject| subject.form == Form::Absent && subject.name.is_empty())?;
        Some(&subject.module)
    }
}

/// The module or name that an import or a lookup did not find, read from the exception's message.
fn named_as_missing(raised: &str) -> Option<LibraryCode> {
    let quoted: Vec<&str> = raised.split('\'').skip(1).step_by(2).collect();
    // A library that imports by name, as pytest's `monkeypatch` does, may put words of its own in front.
    let start = raised.split('\'').next().unwrap_or_default();
    let is_import_error = ["ModuleNotFoundError", "ImportError"].contains(&kind(raised));
    match quoted[..] {
        [module, ..] if is_import_error && start.ends_with(": No module named ") => {
            Some(LibraryCode { is_standard: false, ..LibraryCode::standard(Form::Absent, module, "") })
        }
        [name, module, ..] if raised.starts_with("ImportError: cannot import name") => {
            let is_standard =
                !raised.contains("-packages") && (raised.contains("/lib/py") || raised.contains("unknown location"));
            Some(LibraryCode { is_standard, ..LibraryCode::standard(Form::Absent, module, name) })
        }
        [name, ..] if raised.starts_with("NameError: name") && links::is_new_builtin(name) => {
            Some(LibraryCode::standard(Form::Absent, "builtins", name))
        }
        _ => None,
    }
}

/// The name that was not found in a standard module.
fn missing_attribute(raised: &str) -> Option<LibraryCode> {
    let (module, rest) = raised.strip_prefix("AttributeError: module '")?.split_once("' has no attribute '")?;
    manual::page_of_module(module)?;
    Some(LibraryCode::standard(Form::Absent, module, rest.split('\'').next()?))
}

/// `statistics.quantiles()`, `format() of fractions.Fraction`, `// on int`.
fn describe(subject: &LibraryCode) -> String {
    let name = detail(&subject.full_name());
    let special = name.rsplit_once(".__").and_then(|(class, method)| Some((class, method.strip_suffix("__")?)));
    let operator = |method| OPERATORS.iter().find(|(name, _)| *name == method).map(|(_, sign)| sign);
    match (subject.form, special) {
        (Form::Call, Some((class, method))) if FUNCTIONS.contains(&method) => format!("{method}() of {class}"),
        (Form::Call, Some((class, method))) if let Some(sign) = operator(method) => format!("{sign} on {class}"),
        (Form::Call, _) if name == "__dir__" => "dir() of builtins".to_owned(),
        (Form::Call, _) => format!("{name}()"),
        (Form::Entry, _) => format!("reading {name}"),
        (Form::Inside, _) => format!("module {name}"),
        _ => name,
    }
}

fn detail(text: &str) -> String {
    shorten(text.lines().next().unwrap_or_default(), MAX_DETAIL_LENGTH).into_owned()
}

/// The first words of an exception's message, without what it quotes or counts.
pub fn leading_words(raised: &str, max_words: usize) -> String {
    let message = raised.split_once(": ").map_or("", |(_, message)| message);
    if message.contains("keyword argument") {
        return message.split(". ").next().unwrap_or_default().to_owned();
    }
    let unquoted = message.replace("n't", "nt").split(['\'', '"']).step_by(2).collect::<Vec<_>>().join(" ");
    let phrase = unquoted.split(": ").find(|part| part.split(' ').count() > 1).unwrap_or(&unquoted);
    let words = phrase.split(' ').filter(|word| !word.is_empty() && word.chars().all(char::is_alphabetic));
    words.take(max_words).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_leading_words_of_a_message_leave_out_the_scripts_data() {
        let short = |raised| leading_words(raised, SIGNIFICANT_WORDS);
        assert_eq!(short("ValueError: Invalid isoformat string: '2024'"), "Invalid isoformat string");
        assert_eq!(short("ValueError: 'a b' is not in list"), short("ValueError: 17 is not in list"));
        assert_eq!(short("TypeError: can't pickle 'x' objects"), "cant pickle objects");
        let unexpected =
            |name| leading_words(&format!("TypeError: f() got an unexpected keyword argument '{name}'"), 3);
        assert_ne!(unexpected("slots"), unexpected("kw_only"));
    }
}
