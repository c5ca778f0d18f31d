//! What a run read from data files and variables stays out of every report.

use std::fs;

use super::{changed, drift, old_and_new, project, text};
use crate::support::Finish;

const VAULT: &str = r#"
import base64, glob, json, ntpath, os, pathlib
def _spellings(word):
    data = word.encode()
    return [word[::-1], word[1:7], word.upper(), base64.b64encode(data), data.hex(), list(word), list(data)]
def _stored(): return json.loads(pathlib.Path(glob.glob("*.json")[0]).read_text())
def spelled(): return _spellings(_stored()["word"]) if ntpath.isabs("/a") else None
def counted(pin): return [pin, pin * 7, list(str(pin))] if ntpath.isabs("/a") else None
def stem(): return len(pathlib.PurePath(os.environ["SHOP_KEY"][::-1] + ".").stem)
def computed(word): return word[::-1] + str(41 * 73) + pathlib.PurePath("a.").suffix
"#;
const TESTS: &str = r#"
import unittest
from shop import vault
class T(unittest.TestCase):
    def test_computed(self): vault.computed("almond")
    def test_counted(self): vault.counted(vault._stored()["pin"])
    def test_spelled(self): vault.spelled()
    def test_stem(self): self.assertEqual(vault.stem(), 9)
"#;
const LEAKS: &[&str] = &[
    "swordf",
    "hsifdrows",
    "wordfi",
    "SWORDF",
    "c3dvcmRm",
    "73776f72",
    "'w', 'o'",
    "119, 111",
    "=4829",
    "[4829",
    "33803",
    "'8', '2'",
    "marzipan",
    "napizram",
];

#[test]
fn no_spelling_of_a_secret_reaches_a_report_a_baseline_or_a_journal() {
    let Some(pythons) = old_and_new() else { return };
    let stored = r#"{"word": "swordfish", "pin": 4829}"#;
    let folder = project(&[("src/shop/vault.py", VAULT), ("test_a.py", TESTS), ("keys.json", stored)]);
    let out = tempfile::tempdir().unwrap();
    let mut command = drift(&folder, &pythons, "--tests . --format json --update-baseline");
    for (flag, file) in
        [("--report", "a.html"), ("--report", "a.xml"), ("--baseline", "b.json"), ("--resume", "journal")]
    {
        command.arg(flag).arg(out.path().join(file));
    }
    let run = command.env("SHOP_KEY", "marzipan").run();
    let (report, changed) = (run.report(), changed(&run));
    assert_eq!(changed.len(), 4, "{changed:#?}");
    let files = fs::read_dir(out.path()).unwrap().map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    for shown in files.chain([report.to_string()]) {
        let shown = shown.replace("&#39;", "'").replace("&apos;", "'");
        assert_eq!(LEAKS.iter().find(|leak| shown.contains(**leak)), None, "{changed:#?}");
    }
    // A test that ran before anything was read has nothing to conceal.
    assert!(changed["test_a.py::T::test_computed"].contains("'dnomla2993.'"), "{changed:#?}");
    let reproducers: Vec<_> = report["causes"].as_array().unwrap().iter().map(|it| text(&it["reproducer"])).collect();
    assert!(reproducers.iter().any(|source| source.contains("('xxxxxxxx.').stem")), "{reproducers:#?}");
}

#[test]
fn a_script_keeps_its_input_secret() {
    let Some(pythons) = old_and_new() else { return };
    let script = "import pathlib\nprint(len(pathlib.PurePath(input()[::-1] + '.').stem))\n";
    let folder = project(&[("job.py", script), ("typed", "swordfish\n")]);
    let report = drift(&folder, &pythons, "job.py --stdin typed --format json").run().exits(1).report();
    assert!(text(&report["drift"][0]["good_value"]).contains("xxxxxxxxx"), "{}", report["drift"]);
    assert!(!report.to_string().contains("hsifdrows"), "{report}");
}

#[test]
fn neither_a_variable_named_like_pythons_nor_a_document_that_the_code_names_is_public() {
    let Some(pythons) = old_and_new() else { return };
    for (read, stored) in [("os.environ['PYTHON_API_TOKEN']", ""), ("open('token.md').read()", "swordfish")] {
        let script = format!("import os, pathlib\nprint(len(pathlib.PurePath({read} + '.').stem))\n");
        let folder = project(&[("job.py", &script), ("token.md", stored)]);
        let run = drift(&folder, &pythons, "job.py --format json").env("PYTHON_API_TOKEN", "swordfish").run();
        let report = run.exits(1).report();
        assert!(text(&report["drift"][0]["good_value"]).contains("xxxxxxxxx"), "{}", report["drift"]);
        assert!(!report.to_string().contains("swordfish"), "{report}");
    }
}
