//! The library code that an event ran, as subjects.py names it.

use serde::Deserialize;

/// Standard modules that only compute: the same operands always give the same result.
const DETERMINISTIC_MODULES: &[&str] = &[
    "base64",
    "bisect",
    "builtins",
    "cmath",
    "collections",
    "decimal",
    "enum",
    "fractions",
    "functools",
    "heapq",
    "ipaddress",
    "itertools",
    "json",
    "math",
    "ntpath",
    "re",
    "string",
    "struct",
    "textwrap",
    "unicodedata",
    "urllib.parse",
];
/// The built-ins that can see an address or a file.
const NONDETERMINISTIC_BUILTINS: &[&str] =
    &["eval", "exec", "frozenset", "hash", "id", "input", "object", "open", "set"];
/// Their objects collect what any other code does.
const CAPTURING_MODULES: &[&str] = &["_pytest", "io", "pytest", "unittest"];

/// Every string in it is untrusted text.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct LibraryCode {
    pub form: Form,
    /// The public module, such as `pathlib`.
    pub module: String,
    /// In that module, such as `PurePath.suffix`.
    pub name: String,
    pub is_standard: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    Call,
    /// An attribute or a constant that was read.
    Value,
    /// An attribute that an instance holds itself.
    Held,
    /// It was asked for, and this Python does not have it.
    Absent,
    /// A special name, such as `__doc__`, that the interpreter keeps in a namespace.
    Entry,
    /// An argument that the interpreter gave to a special method.
    Handed,
    /// A statement failed somewhere in the module.
    Inside,
}

impl LibraryCode {
    pub fn standard(form: Form, module: &str, name: &str) -> Self {
        Self { form, module: module.to_owned(), name: name.to_owned(), is_standard: true }
    }

    /// `pathlib.PurePath.suffix`, or `sum` for a built-in.
    pub fn full_name(&self) -> String {
        match (self.module.as_str(), self.name.as_str()) {
            ("" | "builtins", name) | (name, "") => name.to_owned(),
            (module, name) => format!("{module}.{name}"),
        }
    }

    /// Whether it may read out what `other` did to some other object.
    pub(super) fn may_see(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|code| code.module.split('.').next().unwrap_or_default());
        ours == theirs || CAPTURING_MODULES.contains(&ours)
    }

    /// `decimal` computes with the precision that it was last given.
    pub(super) fn ignores_surroundings(&self) -> bool {
        self.form == Form::Absent || self.is_deterministic() && self.module != "decimal"
    }

    /// Whether it surely reads no clock, file, address or random number.
    pub(super) fn is_deterministic(&self) -> bool {
        let first = self.name.split('.').next().unwrap_or_default();
        let is_pure_path = self.module == "pathlib" && first.starts_with("Pure");
        let is_nondeterministic =
            self.module == "builtins" && NONDETERMINISTIC_BUILTINS.contains(&first) || self.name.ends_with("__hash__");
        self.is_standard
            && !is_nondeterministic
            && (is_pure_path || DETERMINISTIC_MODULES.contains(&self.module.as_str()))
    }
}
