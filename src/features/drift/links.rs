//! Addresses in Python's documentation. An entry is linked to only if the manual's index lists it.

use super::trace::{Form, LibraryCode};
use crate::features::manual;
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
/// Names that the manual has under another, by their starts.
const ALIASES: &[(&str, &str)] = &[
    ("ntpath.", "os.path."),
    ("random.Random.", "random."),
    ("multiprocessing.context.BaseContext.", "multiprocessing."),
    ("multiprocessing.context.DefaultContext.", "multiprocessing."),
];
/// Pages whose entries a later manual has elsewhere, with the first minor version that does.
const SPLIT_PAGES: &[(&str, u32)] = &[("profile", 15)];

pub fn is_new_module(module: &str) -> bool {
    NEW_MODULES.contains(&module)
}

pub fn is_new_builtin(name: &str) -> bool {
    NEW_BUILTINS.contains(&name)
}

/// The entry on `subject` in the manual of `version`, or else that on its class or its module.
pub fn documentation(subject: &LibraryCode, version: &Version) -> Option<String> {
    // Some pages were arranged differently before the manual that was indexed.
    let minor = version.minor.max(manual::INDEXED_MINOR);
    let address = match subject.form {
        _ if !subject.is_standard => return None,
        Form::Entry | Form::Handed => "reference/datamodel.html".to_owned(),
        _ if subject.module == "builtins" && subject.name.ends_with(".__format__") => {
            "library/string.html#formatspec".to_owned()
        }
        _ => {
            let (page, anchor) = entry(subject)?;
            if SPLIT_PAGES.iter().any(|&(split, since)| page == split && minor >= since) {
                return None;
            }
            format!("library/{page}.html{}", anchor.map(|anchor| format!("#{anchor}")).unwrap_or_default())
        }
    };
    Some(format!("{DOCS}/3.{minor}/{address}"))
}

/// A page, and an anchor on it.
fn entry(subject: &LibraryCode) -> Option<(&'static str, Option<String>)> {
    let name = subject.full_name();
    let alias =
        ALIASES.iter().find_map(|(start, documented)| Some(format!("{documented}{}", name.strip_prefix(start)?)));
    let class = name.rsplit_once('.').map(|(class, _)| class.to_owned()).filter(|_| subject.name.contains('.'));
    let mut names = [Some(name), alias, class].into_iter().flatten();
    if let Some(found) = names.find_map(|name| Some((manual::page_of(&name)?, Some(name)))) {
        return Some(found);
    }
    // The first page of a module that has several may say nothing of the subject.
    let page = manual::page_of_module(&subject.module).filter(|_| subject.module != "builtins")?;
    let is_elsewhere = |(anchor, other): (&str, &str)| {
        other != page && anchor.rsplit_once('.').is_some_and(|(module, _)| module == subject.module)
    };
    (subject.name.is_empty() || !manual::entries().any(is_elsewhere)).then_some((page, None))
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
    fn a_link_leads_to_an_entry_that_the_manual_has_or_is_absent() {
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
        assert_eq!(page("builtins", "dict").unwrap(), "stdtypes.html#dict");
        assert_eq!(page("asyncio", "Queue.shutdown").unwrap(), "asyncio-queue.html#asyncio.Queue");
        assert_eq!(page("imghdr", "").unwrap(), "imghdr.html");
        assert_eq!(page("asyncio", "_private"), None);
        assert_eq!(page("multiprocessing.context", "Unknown.name"), None);
        assert_eq!(page("../../x", "y"), None);
        let third_party = LibraryCode { is_standard: false, ..LibraryCode::standard(Form::Call, "rates", "of") };
        assert_eq!(documentation(&third_party, &version), None);
    }
}
