//! The rules of docs/design.md that the compiler does not enforce.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// A module imports only those before it.
const ORDER: &[&str] = &[
    "text",
    "exit",
    "temporary",
    "interrupt",
    "child",
    "case",
    "input",
    "output",
    "syntax",
    "guest",
    "python",
    "changes",
    "environment",
    "sandbox",
    "settings",
    "model",
    "engine",
    "judge",
    "runner",
    "features",
    "store",
    "render",
    "cli",
    "api",
];

/// Each source file, relative to `src`, without its unit tests.
fn sources() -> BTreeMap<PathBuf, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().path().to_owned());
    let read = |path: PathBuf| {
        let text = std::fs::read_to_string(&path).unwrap();
        let code = without_unit_tests(&text);
        (path.strip_prefix(&root).unwrap().to_owned(), code)
    };
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).map(read).collect()
}

/// Leaves out each inline `tests` module, which ends at the first brace in column 0, and keeps what follows it.
fn without_unit_tests(text: &str) -> String {
    let mut parts = text.split("#[cfg(test)]\nmod tests {\n");
    let start = parts.next().unwrap();
    [start].into_iter().chain(parts.map(|part| part.split_once("\n}\n").unwrap().1)).collect()
}

#[test]
fn code_after_unit_tests_is_checked() {
    let text = "a\n#[cfg(test)]\nmod tests;\nb\n#[cfg(test)]\nmod tests {\n    fn test() {\n    }\n}\nc\n";
    assert_eq!(without_unit_tests(text), "a\n#[cfg(test)]\nmod tests;\nb\nc\n");
}

/// The names that follow each `prefix` in `code`: one name, or those in braces.
fn names_after<'a>(code: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    let first_word =
        |text: &'a str| text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
    code.split(prefix).skip(1).flat_map(move |rest| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').map(first_word).collect(),
        None => vec![first_word(rest)],
    })
}

#[test]
fn a_module_imports_only_those_before_it() {
    let rank = |module: &str| ORDER.iter().position(|known| *known == module);
    for (path, code) in sources().iter().filter(|(path, _)| !["lib.rs", "main.rs"].contains(&path.to_str().unwrap())) {
        let module = path.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        assert!(rank(module).is_some(), "`{module}` has no place in the order");
        for imported in names_after(code, "crate::") {
            assert!(rank(imported) <= rank(module), "{} imports `{imported}`", path.display());
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let sources = sources();
    // A name that a folder's `mod.rs` only passes on belongs to the file that it comes from.
    let locate = |folder: &Path, name: &str| {
        let parent =
            [folder.join("mod.rs"), folder.with_extension("rs")].into_iter().find(|it| sources.contains_key(it))?;
        let exports = sources[&parent].split("pub use ").skip(1).map(|rest| rest.split(';').next().unwrap());
        let passes_on =
            |export: &&str| export.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name);
        let child = exports.into_iter().find(passes_on).map_or(name, |export| export.split("::").next().unwrap());
        let files = [folder.join(format!("{child}.rs")), folder.join(child).join("mod.rs")];
        files.into_iter().find(|file| sources.contains_key(file)).or(Some(parent))
    };
    let mut imports = BTreeMap::<&PathBuf, BTreeSet<PathBuf>>::new();
    for (path, code) in &sources {
        let own = if path.ends_with("mod.rs") { path.parent().unwrap().to_owned() } else { path.with_extension("") };
        let code = &code.replace("super::super::", "two_up::");
        let siblings = names_after(code, "super::").filter_map(|name| locate(own.parent()?, name));
        let further = names_after(code, "two_up::").filter_map(|name| locate(own.parent()?.parent()?, name));
        let uses = code.lines().filter_map(|line| line.strip_prefix("use ")?.split("::").next());
        let children = uses.filter_map(|name| locate(&own, name));
        imports.insert(path, siblings.chain(further).chain(children).filter(|file| file != path).collect());
    }
    // What is left once no file can be peeled off from either end is a circle.
    while let Some(outer) = imports.keys().copied().find(|file| {
        imports[file].iter().all(|it| !imports.contains_key(it)) || imports.values().all(|them| !them.contains(*file))
    }) {
        imports.remove(outer);
    }
    assert!(imports.is_empty(), "{:#?}", imports.keys());
}

#[test]
fn only_the_console_prints() {
    for (path, code) in
        sources().iter().filter(|(path, _)| !["render/console.rs", "lib.rs"].contains(&path.to_str().unwrap()))
    {
        for way in ["anstream::", "println!", "stdout().lock()", "stdout().write"] {
            assert!(!code.contains(way), "{} uses {way}", path.display());
        }
    }
}
