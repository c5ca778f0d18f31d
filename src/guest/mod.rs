//! The Python package `failmap_guest`, which runs inside the interpreters under test, and the one way to load it.
//!
//! A confined interpreter can read none of failmap's files, and the user's code must not find the package on
//! `sys.path`. So the modules that a run needs travel inside its script, and `loader.py` makes modules of them.

mod reply;

use std::collections::HashMap;
use std::sync::OnceLock;

use ruff_python_ast::Stmt;
use serde::Serialize;

use crate::syntax;
pub use reply::{replies, take_reply};

const PACKAGE: &str = "failmap_guest";
const LOADER: &str = "loader";

macro_rules! embed {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!("failmap_guest/", $path, ".py")))),*] };
}

/// The path and source of every module. The `__init__.py` files hold only documentation, and are left out.
const MODULES: &[(&str, &str)] = embed![
    "editable",
    "loader",
    "post_mortem",
    "probe/describe",
    "probe/prelude",
    "processor",
    "reads",
    "rearrange",
    "proof",
    "reply",
    "reproducer/formatting",
    "reproducer/slicing",
    "reproducer/syntax",
    "reproducer/tracer",
    "score/constructions",
    "score/copies",
    "score/files",
    "score/fixture",
    "score/kinds",
    "score/libraries",
    "score/link",
    "score/objects",
    "score/patches",
    "score/preview",
    "score/readings",
    "score/rehearsal",
    "score/sample",
    "score/shape",
    "score/stand_ins",
    "score/table",
    "score/wire",
    "script",
    "slots",
    "suite/discovery",
    "suite/examples",
    "suite/failures",
    "suite/import_path",
    "suite/main",
    "suite/reporter",
    "suite/selection",
    "suite/start_up",
    "suite/statements",
    "suite/traced",
    "suite/watched",
    "suite/with_doctest",
    "suite/with_pytest",
    "suite/with_unittest",
    "trace/changes",
    "trace/contents",
    "trace/describe",
    "trace/events",
    "trace/naming",
    "trace/recorder",
    "trace/rewrite",
    "trace/sites",
    "trace/subjects",
    "trace/surroundings",
    "trace/tracer",
    "trace/value",
    "values/calls",
    "values/databases",
    "values/effects",
    "values/files",
    "values/functions",
    "values/hooks",
    "values/mocks",
    "values/outputs",
    "values/record",
    "values/shared",
    "values/skim",
    "values/standard",
    "values/text",
    "values/watcher",
    "warm/guards",
    "warm/heap",
    "warm/native",
    "warm/template",
];

/// A Python expression that calls `function`, such as `script.run`. `arguments` are Python expressions.
pub fn call(function: &str, arguments: &[&str]) -> String {
    let (module, _) = function.rsplit_once('.').expect("a function is named with its module");
    format!("{}.{function}({})", import(&[module]), arguments.join(", "))
}

/// A Python expression that loads `modules`, such as `suite.main`, and whose value is the package.
pub fn import(modules: &[&str]) -> String {
    Bytecode::default().import(modules)
}

/// Modules that one interpreter has compiled, as hexadecimal `marshal` data by name.
#[derive(Default)]
pub struct Bytecode(HashMap<String, String>);

impl Bytecode {
    /// A script that compiles `module`, all that it imports, and the loader.
    pub fn compiler(module: &str) -> String {
        let names = load_order(&[LOADER, module]).into_iter().filter(|name| position(name).is_some());
        let pairs: Vec<String> = names.map(|name| format!("('{name}', {})", compile(&name))).collect();
        format!(
            "import marshal\nfields = ['\"%s\":\"%s\"' % (name, marshal.dumps(code).hex()) for name, code in [{}]]\n\
             {}.send('{{%s}}' % ','.join(fields))\n",
            pairs.join(", "),
            call("reply.Channel", &[])
        )
    }

    /// Reads the output of [`Self::compiler`].
    pub fn read(stdout: &[u8]) -> Option<Self> {
        let modules: HashMap<String, String> = replies(stdout).last()?.ok()?;
        modules.values().all(|code| hex::decode(code).is_ok()).then_some(Self(modules))
    }

    /// Like [`import`], but only the modules that are missing here are compiled.
    pub fn import(&self, modules: &[&str]) -> String {
        let code = |name: &str| match self.0.get(name) {
            Some(hex) => format!("__import__('marshal').loads(bytes.fromhex('{hex}'))"),
            None if position(name).is_some() => compile(name),
            None => "None".to_owned(),
        };
        let entries: String =
            load_order(modules).iter().map(|name| format!(", ('{PACKAGE}.{name}', {})", code(name))).collect();
        // `exec` is a keyword in Python 2, which has to parse the probe.
        format!("(lambda names: eval({}, names) or names['load'])({{}})([('{PACKAGE}', None){entries}])", code(LOADER))
    }
}

/// The text of a module. One that imports no other can run as a script, or as part of one.
pub fn source(module: &str) -> &'static str {
    MODULES[index(module)].1
}

/// A Python literal for a string, a number or a list of those.
pub fn literal(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("every key is a string")
}

/// A Python expression for the module's code, without docstrings and assertions.
fn compile(module: &str) -> String {
    format!("compile({}, '<failmap>', 'exec', dont_inherit=True, optimize=2)", literal(source(module)))
}

/// `None` for a package.
fn position(module: &str) -> Option<usize> {
    MODULES.iter().position(|(path, _)| path.split('/').eq(module.split('.')))
}

fn index(module: &str) -> usize {
    position(module).unwrap_or_else(|| panic!("`{module}` is not listed in MODULES"))
}

fn load_order(modules: &[&str]) -> Vec<String> {
    let mut ordered = Vec::new();
    for module in modules {
        add_with_imports(module, &mut ordered);
    }
    ordered
}

/// Adds `module` after its parent packages and the modules that it imports.
fn add_with_imports(module: &str, ordered: &mut Vec<String>) {
    if ordered.iter().any(|known| known == module) {
        return;
    }
    for (end, _) in module.match_indices('.') {
        if !ordered.iter().any(|known| *known == module[..end]) {
            ordered.push(module[..end].to_owned());
        }
    }
    static IMPORTS: [OnceLock<Vec<String>>; MODULES.len()] = [const { OnceLock::new() }; MODULES.len()];
    for imported in IMPORTS[index(module)].get_or_init(|| imports_of(module)) {
        add_with_imports(imported, ordered);
    }
    ordered.push(module.to_owned());
}

/// The modules named by the relative imports at the top level of `module`.
fn imports_of(module: &str) -> Vec<String> {
    let tree = syntax::parse(source(module)).expect("the package is valid Python");
    let parts: Vec<&str> = module.split('.').collect();
    let mut imported = Vec::new();
    for import in tree.suite().iter().filter_map(Stmt::as_import_from_stmt).filter(|import| import.level > 0) {
        let package = &parts[..parts.len() - import.level as usize];
        let full_name = |name: &str| [package, &[name]].concat().join(".");
        match &import.module {
            Some(name) => imported.push(full_name(name)),
            None => imported.extend(import.names.iter().map(|alias| full_name(&alias.name))),
        }
    }
    imported
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::path::Path;
    use std::process::Command;

    use super::*;

    #[test]
    fn every_file_of_the_package_is_embedded() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/guest").join(PACKAGE);
        let mut found = BTreeSet::new();
        for entry in walkdir::WalkDir::new(&root) {
            let path = entry.unwrap().path().to_owned();
            let Some(name) = path.strip_prefix(&root).unwrap().to_str().unwrap().strip_suffix(".py") else { continue };
            let text = std::fs::read_to_string(&path).unwrap();
            // A script that a module is put into may declare any encoding.
            assert!(text.is_ascii(), "{name}");
            if name.ends_with("__init__") {
                assert!(matches!(syntax::parse(&text).unwrap().suite()[..], [Stmt::Expr(_)]), "{name} has code");
            } else {
                found.insert(name.to_owned());
            }
        }
        assert_eq!(found, MODULES.iter().map(|(path, _)| (*path).to_owned()).collect());
    }

    #[test]
    fn a_module_comes_after_its_package_and_its_imports_and_nothing_else_is_loaded() {
        assert_eq!(load_order(&["suite.examples", "suite.failures"]), ["suite", "suite.failures", "suite.examples"]);
    }

    #[test]
    fn loading_leaves_no_trace_in_the_interpreter() {
        let script = format!(
            "import os, sys\n\
             state = lambda: [list(one) for one in (sys.modules, sys.path, sys.meta_path, globals())]\n\
             before = None\n\
             before = state()\n\
             {}.send('[%d]' % (state() == before))",
            call("reply.Channel", &[])
        );
        let output = Command::new("python3").args(["-W", "error", "-c", &script]).output().unwrap();
        let answers: Vec<[u8; 1]> = replies(&output.stdout).map(Result::unwrap).collect();
        assert_eq!(answers, [[1]], "{}", String::from_utf8_lossy(&output.stderr));
    }

    #[test]
    fn bytecode_takes_the_place_of_source() {
        let run = |script: &str| Command::new("python3").args(["-c", script]).output().unwrap().stdout;
        let bytecode = Bytecode::read(&run(&Bytecode::compiler("trace.describe"))).unwrap();
        let package = bytecode.import(&["trace.describe"]);
        assert!(!package.contains("compile("));
        assert_eq!(run(&format!("print({package}.trace.describe.quote('a'))")), b"'a'\n");
    }
}
