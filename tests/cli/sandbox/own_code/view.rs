//! The writable view of the project.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::suite::Suite;
use crate::support::{Finish, python_with_module, python_with_pytest};

const READ: &str = "\
def read(path):
    try: return os.listdir(path) if os.path.isdir(path) else open(path).read()
    except OSError as error: return type(error).__name__
";

#[test]
fn the_project_can_be_changed_in_the_view_and_stays_as_it_was() {
    let suite = Suite::new(
        "def main(): open('data/a', 'a').write('!'); os.rename('data', 'moved'); report(open('moved/a').read())",
    );
    suite.write("shop/data/a", "a");
    for flags in [&[][..], &["--no-sandbox"]] {
        assert_eq!(suite.report_of(suite.drift().args(flags)), "a!");
        assert_eq!(fs::read_to_string(suite.path("shop/data/a")).unwrap(), "a");
        assert_eq!(fs::read_dir(suite.path("shop")).unwrap().count(), 2);
    }
}

#[test]
fn what_is_hidden_or_outside_is_closed_and_not_absent() {
    let paths = [".env", ".github/ci.yml", "../fixtures", "linked/a", ".coveragerc", "absent"];
    let suite = Suite::new(&format!("{READ}def main(): report([read(path) for path in {paths:?}])"));
    for name in ["shop/.env", "shop/.github/ci.yml", "fixtures/a", "shop/.coveragerc"] {
        suite.write(name, "x");
    }
    std::os::unix::fs::symlink("../fixtures", suite.path("shop/linked")).unwrap();
    let closed = "PermissionError";
    assert_eq!(suite.report_of(&mut suite.drift()), json!([closed, closed, closed, closed, "x", "FileNotFoundError"]));
    let allowed = [".env", ".github", "../fixtures"].map(|path| format!("--allow-read={path}"));
    assert_eq!(suite.report_of(suite.drift().args(allowed)), json!(["x", "x", ["a"], "x", "x", "FileNotFoundError"]));
}

#[test]
fn a_folder_of_the_project_on_path_keeps_its_hidden_files_closed() {
    let suite =
        Suite::new(&format!("{READ}def main(): report([read('bin/.env'), subprocess.getoutput('tool; hidden-tool')])"));
    suite.write("shop/bin/.env", "x");
    for name in ["shop/bin/tool", "shop/.tools/bin/hidden-tool"] {
        suite.write(name, "#!/bin/sh\nprintf a\n");
        fs::set_permissions(suite.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!("{0}/bin:{0}/.tools/bin:/usr/bin:/bin", suite.path("shop").display());
    assert_eq!(suite.report_of(suite.drift().env("PATH", &path)), json!(["PermissionError", "aa"]));
    assert_eq!(suite.report_of(suite.drift().env("PATH", &path).arg("--no-sandbox")), json!(["x", "aa"]));
}

#[test]
fn what_was_copied_does_not_count_against_the_limits() {
    let suite = Suite::new("def main(): __import__('time').sleep(0.4); report(len(os.listdir('data')))");
    for number in 0..60 {
        suite.write(&format!("shop/data/{number}"), &"x".repeat(50_000));
    }
    assert_eq!(suite.report_of(suite.drift().args(["--max-disk", "1M", "--max-files", "50"])), 60);
}

#[test]
fn only_what_is_both_large_and_ignored_is_left_uncopied() {
    let suite = Suite::new(
        "def main(): report([(os.path.islink(name), open(name).read(1)) for name in ('out/large', 'small')])",
    );
    for (name, text) in [("shop/.gitignore", "out\nsmall\n"), ("shop/out/large", "a"), ("shop/small", "b")] {
        suite.write(name, text);
    }
    fs::File::options().write(true).open(suite.path("shop/out/large")).unwrap().set_len(65 << 20).unwrap();
    std::process::Command::new("git").args(["init", "-q"]).current_dir(suite.path("shop")).run().exits(0);
    assert_eq!(suite.report_of(&mut suite.drift()), json!([[true, "a"], [false, "b"]]));
}

#[test]
fn an_editable_install_imports_from_the_view() {
    let suite = Suite::new(
        "def main():\n import by_path, by_finder\n \
         report([module.__file__.startswith(os.getcwd()) for module in (by_path, by_finder)] \
         + [subprocess.call([sys.executable, '-c', 'import by_path, by_finder'], cwd=tempfile.mkdtemp())])",
    );
    suite.write("shop/lib/by_path.py", "");
    suite.write("shop/other/by_finder.py", "");
    let finder = format!(
        "import importlib.util, sys\nclass Finder:\n @classmethod\n def find_spec(cls, name, path=None, target=None):\n  \
         if name == 'by_finder': return importlib.util.spec_from_file_location(name, {:?})\nsys.meta_path.append(Finder)",
        suite.path("shop/other/by_finder.py")
    );
    // The environment lies in the project, as it usually does.
    let (python, module) = python_with_module(&suite.path("shop"), "__editable___shop_finder", &finder);
    let lines = format!("{}\nimport __editable___shop_finder\n", suite.path("shop/lib").display());
    fs::write(module.with_file_name("shop.pth"), lines).unwrap();
    assert_eq!(suite.report_of(&mut suite.drift_on(&python)), json!([true, true, 0]));
}

#[test]
fn pytest_finds_the_settings_and_fixtures_above_the_project() {
    let (Some(old), Some(new)) = (python_with_pytest("3.12.14"), python_with_pytest("3.14.8")) else { return };
    let suite = Suite::new("del Test\ndef check_it(answer): report(answer)");
    suite.write("pytest.ini", "[pytest]\npython_functions = check_*\nfilterwarnings = error\n");
    suite.write("conftest.py", "import pytest\n@pytest.fixture\ndef answer(): return 42\n");
    assert_eq!(suite.report_of(&mut suite.drift_between(&old, &new)), 42);
}
