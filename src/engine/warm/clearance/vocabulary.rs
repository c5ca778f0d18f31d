//! The modules, names and attributes that are known to be the same in a warm worker.

use std::collections::HashMap;
use std::sync::LazyLock;

/// What an imported name stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    /// One of [`MODULES`], by its dotted name.
    Module(&'static str),
    Plain,
    /// It may make a set of the caller's values, or show the order of one.
    UsesSets,
    /// It takes the names of attributes as strings.
    TakesAttributes,
    /// Nothing is known of it.
    Unknown,
}

#[derive(Default)]
pub struct Module {
    pub members: HashMap<&'static str, Meaning>,
    /// Whether `members` has every name that a star import binds.
    pub is_complete: bool,
}

/// By dotted name. `modules.txt` explains its marks.
pub static MODULES: LazyLock<HashMap<&'static str, Module>> = LazyLock::new(|| {
    let (mut modules, mut current) = (HashMap::<_, Module>::new(), "");
    let lines = include_str!("modules.txt").lines().filter(|line| !line.starts_with('#'));
    for word in lines.flat_map(str::split_whitespace) {
        let (name, meaning) = match word.split_at(word.len() - 1) {
            (module, ":") => {
                current = module;
                modules.entry(module).or_default();
                let Some((package, name)) = module.rsplit_once('.') else { continue };
                modules.entry(package).or_default().members.insert(name, Meaning::Module(module));
                continue;
            }
            ("", "*") => {
                modules.entry(current).or_default().is_complete = true;
                continue;
            }
            (name, "%") => (name, Meaning::UsesSets),
            (name, "@") => (name, Meaning::TakesAttributes),
            _ => word.strip_prefix('-').map_or((word, Meaning::Plain), |name| (name, Meaning::Unknown)),
        };
        modules.entry(current).or_default().members.insert(name, meaning);
    }
    modules
});

/// The listed module of this dotted name.
pub fn module(dotted: &str) -> Option<&'static str> {
    MODULES.get_key_value(dotted).map(|(name, _)| *name)
}

pub fn member(module: &str, name: &str) -> Meaning {
    MODULES.get(module).and_then(|module| module.members.get(name)).copied().unwrap_or(Meaning::Unknown)
}

/// Whether every interpreter has loaded it before a script starts.
pub fn is_always_loaded(module: &str) -> bool {
    matches!(module, "builtins" | "os" | "os.path" | "posixpath" | "sys")
}

/// The built-ins that reach files, frames, addresses or whole namespaces. A test fails when a new
/// Python brings a built-in that is not classified.
#[rustfmt::skip]
pub fn is_revealing_builtin(name: &str) -> bool {
    matches!(name,
        "breakpoint" | "compile" | "copyright" | "credits" | "dir" | "eval" | "exec" | "getattr" | "globals" | "help"
        | "id" | "input" | "license" | "locals" | "open" | "vars")
}

/// What reading an attribute of something other than a module can lead to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Attribute {
    Plain,
    /// On some built-in or library object it holds what [`Test::Plain`](super::guard::Test::Plain) stops.
    DependsOnValue,
    Revealing,
}

/// A test walks all that the listed modules offer, to check that no other name leads anywhere.
pub fn attribute(name: &str) -> Attribute {
    match name {
        "__dict__" | "_flavour" | "buffer" | "obj" | "parser" | "register" => Attribute::DependsOnValue,
        _ if is_watched_method(name) => Attribute::DependsOnValue,
        "detach" => Attribute::Revealing,
        _ if name.starts_with("tb_") || is_unknown_special(name) => Attribute::Revealing,
        _ if ["ag_", "cr_", "gi_"].iter().any(|prefix| name.starts_with(prefix)) => Attribute::DependsOnValue,
        _ => Attribute::Plain,
    }
}

/// Whether `guards.py` puts a function of its own in place of this method of built-in types.
pub fn is_watched_method(name: &str) -> bool {
    matches!(name, "__hash__" | "__repr__")
}

/// Whether it has the form `__name__`, and is not known to be just a protocol or a description.
pub fn is_unknown_special(name: &str) -> bool {
    let inner = name.strip_prefix("__").and_then(|name| name.strip_suffix("__"));
    inner.is_some_and(|inner| inner.starts_with(|first: char| first.is_ascii_lowercase()) && !is_plain_special(inner))
}

/// Whether the special name, without its underscores, is that of a binary operator.
#[rustfmt::skip]
pub fn is_operator(name: &str) -> bool {
    let is_basic = |name: &str| matches!(name,
        "add" | "and" | "divmod" | "eq" | "floordiv" | "ge" | "gt" | "le" | "lshift" | "lt" | "matmul" | "mod" | "mul"
        | "ne" | "or" | "pow" | "rshift" | "sub" | "truediv" | "xor");
    is_basic(name) || name.strip_prefix(['r', 'i']).is_some_and(is_basic)
}

#[rustfmt::skip]
fn is_plain_special(name: &str) -> bool {
    is_operator(name) || matches!(name,
        "abs" | "aenter" | "aexit" | "aiter" | "all" | "anext" | "annotations" | "author" | "await" | "bases" | "bool"
        | "bytes" | "call" | "cause" | "ceil" | "class" | "class_getitem" | "complex" | "contact" | "contains"
        | "context" | "copy" | "copyright" | "credits" | "date" | "deepcopy" | "delattr" | "delete" | "delitem" | "doc"
        | "email" | "enter" | "exit" | "float" | "floor" | "format" | "func" | "get" | "getattr" | "getitem"
        | "getstate" | "hash" | "index" | "init" | "init_subclass" | "int" | "invert" | "iter" | "len"
        | "length_hint" | "license" | "main" | "maintainer" | "match_args" | "members" | "missing" | "module" | "mro"
        | "name" | "neg" | "new" | "next" | "notes" | "pos" | "post_init" | "qualname" | "repr" | "reversed" | "round"
        | "set" | "set_name" | "setattr" | "setitem" | "setstate" | "slots" | "status" | "str" | "suppress_context"
        | "traceback" | "trunc" | "version" | "wrapped")
}
