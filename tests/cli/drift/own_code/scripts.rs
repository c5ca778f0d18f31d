//! A named `.py` file is a script.

use super::{NEW, OLD, ORIGIN, assert_tells, drift, old_and_new, origins, project, unchecked};
use crate::support::{Finish, PYTHON, failmap, python, verify};

#[test]
fn a_script_is_compared_with_its_run_on_the_first_python_named() {
    let Some([old, new]) = old_and_new() else { return };
    let job = "import helper, pathlib\nfrom shop.files import kind\npathlib.Path('out').write_text('')\n\
               print(kind(open('name.txt').read()), pathlib.Path(__file__).parent.name)\n";
    let folder = project(&[
        ("tools/job.py", job),
        ("tools/helper.py", ""),
        ("name.txt", "a."),
        ("own.py", "import pathlib\nprint(pathlib.PurePath('a.').suffixes)\n"),
        ("calm.py", "print(1)\n"),
    ]);
    let run = drift(&folder, &[new, old], "tools/job.py own.py calm.py --project . --format json").run().exits(1);
    assert_eq!(origins(&run), [ORIGIN, "own.py:2"]);
    assert_eq!([&run.report()["drift"][0]["good"], &run.report()["drift"][0]["bad"]], [NEW, OLD]);
    assert_eq!(run.results()[0]["differences"][0]["observed"], r#""misc tools\n""#);
    assert_eq!(run.verdicts()[4..], ["reproduced"; 2]);
    assert!(!folder.path().join("out").exists());
}

#[test]
fn a_script_gets_its_arguments_input_and_variables_and_its_files_count() {
    let Some(pythons) = old_and_new() else { return };
    let job = "import os, subprocess, sys\nfrom shop.files import kind\n\
               name = subprocess.check_output(['cat'], text=True) + os.environ['ENDING']\n\
               open(sys.argv[1], 'w').write(kind(name))\n";
    let folder = project(&[("job.py", job), ("name.txt", "a")]);
    let mut command = drift(&folder, &pythons, "job.py --stdin name.txt --format json");
    let run = command.args(["--", "kind.txt"]).env("ENDING", ".").run().exits(1);
    assert_eq!(run.verdicts(), ["reproduced", "drifted/files"]);
    assert_eq!(run.results()[1]["differences"][0]["field"], "file:kind.txt");
    assert_eq!(origins(&run), [ORIGIN]);
}

const UNCHECKED: [(&str, &str, &str); 7] = [
    ("silent.py", "x = 1\n", "it prints nothing"),
    ("test_it.py", "print(1)\ndef test_it(): assert False\n", "it looks like a test file"),
    ("lost.py", "print(1)\nimport absent\n", "it cannot import its modules"),
    ("dies.py", "print(1)\nopen('absent')\n", "it dies at line 2 with FileNotFoundError"),
    ("quits.py", "print(1)\nraise SystemExit('no key')\n", "it gives up with exit code 1: no key"),
    ("usage.py", "import argparse\nprint(1)\nargparse.ArgumentParser().error('how')\n", "exit code 2"),
    ("refused.py", "try: open('.env')\nexcept OSError: print(1)\n", "it went on after the sandbox refused to read"),
];

#[test]
fn a_script_that_shows_too_little_is_never_ok_and_is_not_recorded() {
    let Some(pythons) = old_and_new() else { return };
    let others = [(".env", "KEY=1"), ("answers.py", "print(1)\nraise SystemExit(3)\n")];
    let folder = project(&[&UNCHECKED.map(|(name, source, _)| (name, source))[..], &others].concat());
    let names = UNCHECKED.map(|(name, ..)| name);
    let run = drift(&folder, &pythons, &format!("{} answers.py --format json", names.join(" "))).run().exits(1);
    let results = names.map(|name| format!("{name} script"));
    let expected: Vec<_> =
        results.iter().zip(UNCHECKED).map(|(result, (.., words))| (result.as_str(), words)).collect();
    assert_tells(&unchecked(&run), &expected);

    let mut record = failmap("record");
    record.current_dir(&folder).args(names).args(["--out", "snaps/", "--python"]).arg(&*PYTHON);
    let run = record.run().exits(1);
    assert!(UNCHECKED.iter().all(|(.., words)| run.out.contains(words)), "{}", run.out);
}

#[test]
fn an_isolated_script_has_no_variable_and_no_process() {
    let Some(pythons) = old_and_new() else { return };
    let folder = project(&[
        ("key.py", "import os\nprint(os.environ['KEY'])\n"),
        ("shell.py", "import os\nprint(os.system('true'))\n"),
    ]);
    let verdicts =
        |flag| drift(&folder, &pythons, "key.py shell.py --format json").args(flag).env("KEY", "1").run().verdicts();
    assert_eq!(verdicts(None), ["reproduced"; 4]);
    assert_eq!(verdicts(Some("--isolated")), ["unrecorded", "aborted/sandbox"]);
}

#[test]
fn isolated_code_may_import_uuid_although_python_3_8_then_asks_for_a_process() {
    let (Some(oldest), Some(new)) = (python("3.8.20"), python(NEW)) else { return };
    let test = "import unittest, uuid\nclass T(unittest.TestCase):\n    def test_it(self): uuid.UUID(int=1)\n";
    let folder = project(&[("ids.py", "import uuid\nprint(uuid.UUID(int=1))\n"), ("test_ids.py", test)]);
    let run = drift(&folder, &[oldest, new], "ids.py --tests test_ids.py --isolated --format json").run().exits(0);
    assert_eq!(run.verdicts(), ["reproduced"; 4]);
}

#[test]
fn only_a_named_file_is_a_script() {
    let folder = project(&[("calm.py", "print(1)\n")]);
    assert_eq!(verify(folder.path().join("calm.py")).run().exits(1).verdicts(), ["unrecorded"]);
    assert!(verify(folder.path()).run().exits(2).results().is_empty());
}
