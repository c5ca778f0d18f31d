//! A named `.py` file is a script.

use super::{NEW, OLD, ORIGIN, assert_tells, drift, old_and_new, origins, project, unchecked};
use crate::support::{Finish, PYTHON, failmap, verify};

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

const EMPTY: [(&str, &str, &str); 4] = [
    ("silent.py", "x = 1\n", "it prints nothing"),
    ("test_it.py", "print(1)\ndef test_it(): assert False\n", "it looks like a test file"),
    ("lost.py", "print(1)\nimport shop\n", "it cannot import its modules"),
    ("data.py", "print(1)\nopen('lost.py')\n", "it cannot find a file"),
];

#[test]
fn a_script_that_shows_nothing_is_never_ok() {
    let Some(pythons) = old_and_new() else { return };
    let folder = project(&EMPTY.map(|(name, source, _)| (name, source)));
    let run = drift(&folder, &pythons, "silent.py test_it.py lost.py data.py --format json").run().exits(1);
    let names = EMPTY.map(|(name, ..)| format!("{name} script"));
    assert_tells(&unchecked(&run), &[0, 1, 2, 3].map(|index| (names[index].as_str(), EMPTY[index].2)));
    assert_eq!(run.verdicts(), ["unrecorded"; 4]);
}

#[test]
fn a_script_that_is_compared_only_in_part_says_so() {
    let Some(pythons) = old_and_new() else { return };
    let job = "import os\ndef test_shell(): print(os.system('true'))\ntest_shell()\nraise KeyError\n";
    let folder = project(&[("job.py", job)]);
    let run = drift(&folder, &pythons, "job.py").run().exits(0);
    for words in ["it went on after the sandbox refused to start a process", "it ends with KeyError on the reference"] {
        assert!(run.out.contains(words), "{}", run.out);
    }
}

#[test]
fn record_warns_of_the_same_scripts_and_shows_what_varied() {
    let clock = ("clock.py", "import time\nprint('steady')\nprint('it is', time.time_ns())\n");
    let folder = project(&Vec::from_iter(EMPTY.map(|(name, source, _)| (name, source)).into_iter().chain([clock])));
    let mut command = failmap("record");
    command.current_dir(&folder).args([
        "silent.py",
        "test_it.py",
        "lost.py",
        "data.py",
        "clock.py",
        "--out",
        "all.jsonl",
    ]);
    let run = command.arg("--python").arg(&*PYTHON).run().exits(1);
    assert!(EMPTY.iter().all(|(.., words)| run.err.contains(words)), "{}", run.err);
    assert!(run.out.matches("it is 1").count() == 2, "{}", run.out);
}

#[test]
fn only_a_named_file_is_a_script() {
    let folder = project(&[("calm.py", "print(1)\n")]);
    assert_eq!(verify(folder.path().join("calm.py")).run().exits(1).verdicts(), ["unrecorded"]);
    assert!(verify(folder.path()).run().exits(2).results().is_empty());
}
