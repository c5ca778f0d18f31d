//! Virtual environments with a module of the test's own.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Finish, PYTHON};

/// Gives a warm interpreter, and no other, a built-in called `forked`: only its script starts a template.
pub const FORK_HOOK: &str = "import builtins, os\nif os.path.exists('case.py'):\n    with open('case.py', 'rb') as script:\n\
     \x20       if b'.warm.template.main(' in script.read(): builtins.forked = True\n";
pub const ONLY_TRUE_WARM: &str = "def solve():\n    try: return forked\n    except NameError: return False";

/// The Python of a new environment in `folder`, and the file of its module `name`.
pub fn python_with_module(folder: &Path, name: &str, source: &str) -> (PathBuf, PathBuf) {
    let home = folder.join("venv");
    Command::new(&*PYTHON).args(["-m", "venv", "--without-pip"]).arg(&home).run().exits(0);
    let library = std::fs::read_dir(home.join("lib")).unwrap().next().unwrap().unwrap().path();
    let module = library.join(format!("site-packages/{name}.py"));
    std::fs::write(&module, source).unwrap();
    (home.join("bin/python3"), module)
}

/// The Python of a new environment that runs `hook` at each start.
pub fn python_with_hook(folder: &Path, hook: &str) -> PathBuf {
    let (python, module) = python_with_module(folder, "startup_hook", hook);
    // Debian's own sitecustomize would hide one that is put here.
    std::fs::write(module.with_file_name("hook.pth"), "import startup_hook\n").unwrap();
    python
}
