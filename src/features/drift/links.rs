//! Addresses in Python's documentation, built from names alone.

use super::trace::{Form, LibraryCode};
use crate::python::{Interpreter, Version};

const DOCS: &str = "https://docs.python.org";
/// Standard modules that were added after 3.8. A missing module cannot be asked whether it is one.
const NEW_MODULES: &[&str] = &["annotationlib", "compression", "graphlib", "profiling", "tomllib", "zoneinfo"];
/// The built-in names that were added after 3.8. Any other name that is not defined is the script's own.
#[rustfmt::skip]
const NEW_BUILTINS: &[&str] = &[
    "BaseExceptionGroup", "EncodingWarning", "ExceptionGroup", "ImportCycleError", "PythonFinalizationError", "aiter",
    "anext", "frozendict", "sentinel",
];
/// The built-in classes that are documented beside the built-in functions.
const FUNCTION_LIKE: &[&str] = &["classmethod", "object", "property", "staticmethod", "super", "type"];
/// Modules, with all below them, that are documented on a page of another name.
#[rustfmt::skip]
const PAGES: &[(&str, &str)] = &[
    ("cProfile", "profile"), ("ctypes", "ctypes"), ("dbm", "dbm"), ("distutils", "distutils"),
    ("email.mime", "email.mime"), ("encodings", "codecs"), ("importlib.abc", "importlib"),
    ("importlib.machinery", "importlib"), ("importlib.util", "importlib"), ("multiprocessing.connection", "multiprocessing"),
    ("multiprocessing.managers", "multiprocessing"), ("multiprocessing.pool", "multiprocessing"), ("pstats", "profile"),
    ("wsgiref", "wsgiref"), ("xml.parsers.expat", "pyexpat"), ("xml.sax.saxutils", "xml.sax.utils"),
    ("xml.sax.xmlreader", "xml.sax.reader"),
];

pub fn is_new_module(module: &str) -> bool {
    NEW_MODULES.contains(&module)
}

pub fn is_new_builtin(name: &str) -> bool {
    NEW_BUILTINS.contains(&name)
}

/// The page on `subject` in the manual of `version`, if it is part of the standard library.
pub fn documentation(subject: &LibraryCode, version: &Version) -> Option<String> {
    let is_name = |text: &str| text.chars().all(|letter| letter.is_ascii_alphanumeric() || "._".contains(letter));
    let (module, name) = (subject.module.as_str(), subject.name.as_str());
    let class = name.split_once('.').map(|(class, _)| class);
    // Special methods have no entries of their own.
    let entry = if name.ends_with("__") { class.unwrap_or_default() } else { name };
    let entry = if entry.starts_with('_') { "" } else { entry };
    let page = match (subject.form, module) {
        _ if !subject.is_standard => return None,
        (Form::Entry | Form::Handed, _) => "reference/datamodel.html".to_owned(),
        _ if !is_name(module) || !is_name(name) || module.starts_with('_') || module.starts_with("sre_") => {
            return None;
        }
        (_, "lib2to3") => "library/2to3.html".to_owned(),
        (_, "random") if let Some(function) = entry.strip_prefix("Random.") => {
            format!("library/random.html#random.{function}")
        }
        (_, "builtins") if name.ends_with(".__format__") => "library/string.html#formatspec".to_owned(),
        (_, "builtins") if entry.ends_with("Error") || entry.contains("Exception") => {
            format!("library/exceptions.html#{entry}")
        }
        (_, "builtins") if class.is_some_and(|class| !FUNCTION_LIKE.contains(&class)) => {
            format!("library/stdtypes.html{}", if entry == name { format!("#{name}") } else { String::new() })
        }
        (_, "builtins") => format!("library/functions.html#{entry}"),
        (_, "ntpath") => format!("library/os.path.html#os.path.{entry}"),
        _ if entry.is_empty() => format!("library/{}.html", page_of(module)),
        _ => format!("library/{}.html#{module}.{entry}", page_of(module)),
    };
    Some(format!("{DOCS}/{}.{}/{page}", version.major, version.minor))
}

fn page_of(module: &str) -> String {
    let is_within = |package| module.strip_prefix(package).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    PAGES.iter().find(|(package, _)| is_within(*package)).map_or(module, |(_, page)| page).to_lowercase()
}

/// What's New for each release after the older Python up to the newer, or the changelog within one release.
pub fn release_notes(pythons: [&Interpreter; 2]) -> Vec<String> {
    let [older, newer] = if pythons[0].version <= pythons[1].version { pythons } else { [pythons[1], pythons[0]] };
    if older.implementation != newer.implementation || older.version == newer.version {
        Vec::new()
    } else if older.version.minor == newer.version.minor {
        vec![format!("{DOCS}/3.{}/whatsnew/changelog.html", newer.version.minor)]
    } else {
        (older.version.minor + 1..=newer.version.minor)
            .map(|minor| format!("{DOCS}/3/whatsnew/3.{minor}.html"))
            .collect()
    }
}

pub fn pep(number: u32) -> String {
    format!("https://peps.python.org/pep-{number:04}/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_built_only_from_a_plain_standard_name() {
        let version = Version { major: 3, minor: 14, micro: 0, level: "final".to_owned(), serial: 0 };
        let page = |module, name| {
            let link = documentation(&LibraryCode::standard(Form::Call, module, name), &version)?;
            link.strip_prefix("https://docs.python.org/3.14/library/").map(str::to_owned)
        };
        assert_eq!(page("builtins", "sum").unwrap(), "functions.html#sum");
        assert_eq!(page("builtins", "str.removeprefix").unwrap(), "stdtypes.html#str.removeprefix");
        assert_eq!(page("ntpath", "isabs").unwrap(), "os.path.html#os.path.isabs");
        assert_eq!(page("fractions", "Fraction.__format__").unwrap(), "fractions.html#fractions.Fraction");
        assert_eq!(page("typing", "_UnionGenericAlias.__repr__").unwrap(), "typing.html");
        assert_eq!(page("importlib.util", "find_spec").unwrap(), "importlib.html#importlib.util.find_spec");
        assert_eq!(page("email.mime.text", "MIMEText").unwrap(), "email.mime.html#email.mime.text.MIMEText");
        assert_eq!(page("../../x", "y"), None);
        let third_party = LibraryCode { is_standard: false, ..LibraryCode::standard(Form::Call, "rates", "of") };
        assert_eq!(documentation(&third_party, &version), None);
    }
}
