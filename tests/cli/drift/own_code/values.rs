//! The values beneath tests that end alike.

use super::{assert_tells, changed, drift, old_and_new, origins, project};
use crate::support::{Finish, python};

const REPORT: &str = r#"
import os, random, sys, time
def _total(prices): return sum(prices)
def rounded(prices): return round(_total(prices), 2)
def receipt(prices): return {"id": os.urandom(8).hex(), "at": time.time(), "due": sum(prices)}
def agent(): return "shop on %d.%d" % sys.version_info[:2]
def lucky(): return [random.random(), id(agent)]
"#;
const TESTS: &str = r#"
import unittest
from shop.report import *
class T(unittest.TestCase):
    def test_quiet(self): self.assertTrue(rounded([0.1] * 10) and agent() and lucky())
    def test_receipt(self): self.assertTrue(receipt([0.1] * 10))
"#;

#[test]
fn a_value_that_no_test_asserts_is_found_and_chance_is_not() {
    let (Some(old), Some(new)) = (python("3.11.17"), python("3.14.8")) else { return };
    let (folder, pythons) = (project(&[("src/shop/report.py", REPORT), ("test_a.py", TESTS)]), [old, new]);
    let run = |flags: &str| drift(&folder, &pythons, &format!("--tests --no-explain --format json{flags}")).run();
    let found = run("").exits(1);
    let change = "returns: {…, 'due': 0.9999999999999999} -> returns: {…, 'due': 1.0}";
    assert_tells(&changed(&found), &[("test_a.py::T::test_receipt", change)]);
    assert!(found.verdicts().contains(&"drifted/value".to_owned()));
    let counts = &found.report()["summary"]["tests"]["values"];
    assert_eq!(["functions", "unsteady", "reflect_python"].map(|key| counts[key].as_u64()), [5, 1, 1].map(Some));

    run(" --outcomes-only").exits(0);
    run(r" --ignore [01]\.\d+").exits(0);
    run(" --tolerance 1e-9").exits(0);
    run(" --baseline b.json --update-baseline").exits(0);
    assert!(!std::fs::read_to_string(folder.path().join("b.json")).unwrap().contains("0.99"));
    run(" --baseline b.json").exits(0);
}

const HARD: &str = r#"
import base64, collections, json, pathlib, sys, threading, urllib.parse
def _dot(): return pathlib.PurePath("a.").suffix
def _creds(): return json.loads(pathlib.Path("creds.json").read_text())
def with_none(): return list({None, 1, 2, 3, 4, 5, 6})
def raced():
    done = []
    for number in (1, 2) if _dot() else (2, 1):
        thread = threading.Thread(target=done.append, args=[number])
        thread.start(), thread.join()
    return done
def lazy(): return (pathlib.PurePath(name).suffix for name in ["a."])
def ordered(): return collections.OrderedDict.fromkeys("ab" if _dot() else "ba")
def log(file): file.write(pathlib.PurePath("a.").suffix)
def login(pin):
    word = _creds()["password"]
    return " ".join([urllib.parse.quote(word), base64.b64encode(word.encode()).decode(), word[::-1]]) + pathlib.PurePath("a.").suffix
"#;
const HARD_TESTS: &str = r#"
import json, os, unittest
from shop.hard import *
class T(unittest.TestCase):
    def test_chance(self): with_none(), raced()
    def test_lazy(self): list(lazy())
    def test_log(self):
        with open(os.path.expanduser("~/log"), "w") as file: log(file)
    def test_login(self):
        with open("creds.json") as file: login(json.load(file)["pin"])
    def test_ordered(self): ordered()
"#;

#[test]
fn order_by_chance_is_no_finding_secrets_stay_hidden_and_what_was_not_seen_is_counted() {
    let (Some(old), Some(new)) = (python("3.11.17"), python("3.14.8")) else { return };
    let creds = r#"{"password": "hunter@Zebra", "pin": 48291736}"#;
    let folder = project(&[("src/shop/hard.py", HARD), ("test_a.py", HARD_TESTS), ("creds.json", creds)]);
    let found = drift(&folder, &[old, new], "--tests --format json").run().exits(1);
    assert!(origins(&found).contains(&"src/shop/hard.py:12".to_owned()), "{:?}", origins(&found));
    assert_tells(
        &changed(&found),
        &[
            ("test_a.py::T::test_lazy", "yields: [''] -> yields: ['.']"),
            ("test_a.py::T::test_log", "writes to file: [] -> writes to file: ['.']"),
            ("test_a.py::T::test_login", "'xxxxxx%##Xxxxx xXXxxXXxXXxxXxXx xxxxX@xxxxxx.'"),
            ("test_a.py::T::test_ordered", "<order>: ['b', 'a']} -> "),
        ],
    );
    let report = found.report().to_string();
    assert!(report.contains("login(pin=########)"), "{report}");
    assert!(!["Zebra", "arbeZ", "aHVudGVy", "48291736"].iter().any(|secret| report.contains(secret)), "{report}");
    assert_eq!(found.report()["summary"]["tests"]["values"]["opaque"], 1);
}

const LATE: &str = r#"
import os, random, threading, time
def _rate(): return sum([0.1] * 10)
RATE, DUE = _rate(), 0
def show(prices): print(os.getpid(), "owes", sum(prices))
def _book(prices):
    global DUE
    DUE += sum(prices)
def book(prices): return _book(prices) or True
def nth(n): return sum([0.1] * 10) if n == 5000 else n
def rows(): return [*map(str, range(9000)), sum([0.1] * 10)]
def chatter():
    print(time.time(), time.ctime(), random.random(), object(), {"a", "b", None}, os.path.expanduser("~"))
    threads = [threading.Thread(target=_book, args=[[number]]) for number in range(4)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
"#;
const LATE_TESTS: &str = r#"
import unittest
from shop.late import *
class T(unittest.TestCase):
    def test_a_first(self): book([-0.9921875])
    def test_book(self): book([0.1] * 10)
    def test_book_more(self): book([0.5])
    def test_chatter(self): chatter()
    def test_nth(self): [nth(n) for n in range(5001)]
    def test_rows(self): rows()
    def test_show(self): show([0.1] * 10)
"#;

#[test]
fn a_change_is_found_at_import_in_printed_text_in_a_module_and_past_the_budget() {
    let (Some(old), Some(new)) = (python("3.11.17"), python("3.14.8")) else { return };
    let folder = project(&[("src/shop/late.py", LATE), ("test_a.py", LATE_TESTS)]);
    let found = drift(&folder, &[old, new], "--tests --no-explain --format json").run().exits(1);
    assert_tells(
        &changed(&found),
        &[
            ("test_a.py::T::test_a_first", "returns: 0.9999999999999999 -> returns: 1.0"),
            ("test_a.py::T::test_book", "-> changes DUE: (…, now=0.0078125)"),
            ("test_a.py::T::test_nth", "returns: 0.9999999999999999 -> returns: 1.0"),
            ("test_a.py::T::test_rows", "returns: […, 0.9999999999999999] -> returns: […, 1.0]"),
            ("test_a.py::T::test_show", "-> prints: ['…1.0…']"),
        ],
    );
}

#[test]
fn a_change_beneath_a_test_that_needs_an_earlier_one_is_found() {
    let (Some(old), Some(new)) = (python("3.11.17"), python("3.14.8")) else { return };
    let tests = "import unittest\nfrom shop.report import receipt\nclass T(unittest.TestCase):\n    \
                 def test_a(self): T.prices = [0.1] * 10\n    def test_b(self): receipt(self.prices)\n";
    let folder = project(&[("src/shop/report.py", REPORT), ("test_a.py", tests)]);
    let found = drift(&folder, &[old, new], "--tests --format json").run().exits(1);
    assert_tells(&changed(&found), &[("test_a.py::T::test_b", "'due': 1.0")]);
    assert_eq!(origins(&found), ["src/shop/report.py:5"]);
}

#[test]
fn a_test_that_notices_the_hook_still_passes() {
    let Some(pythons) = old_and_new() else { return };
    let tests = "import sys, unittest\nclass T(unittest.TestCase):\n    \
                 def test_alone(self): self.assertIsNone(sys.monitoring.get_tool(3))\n";
    let folder = project(&[("test_a.py", tests)]);
    let run = drift(&folder, &pythons, "--tests --format json").run().exits(0);
    assert_eq!(run.report()["summary"]["tests"]["fail_alike"], 0);
}

const WAYS_OUT: &str = r#"
import gzip, os, sqlite3, ssl, sys, uuid, zipfile
def _total(): return sum([0.1] * 10)
class Order:
    def __init__(self): self.id = uuid.uuid4()
    def total(self): return _total()
def send(body): pass
def greet():
    try: ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), False, "a").do_handshake()
    except ssl.SSLError as error: print(error)
def load():
    with open("a") as file: return file.read()
def post(): send({"due": _total()})
def stop(): sys.exit(int(_total()))
def each(callback): callback(_total())
def problems(): return [ValueError(f"{_total()} is due")]
def tidy(path):
    if _total() == 1: os.remove(path)
def pack(path, text):
    with gzip.open(path, "wt") as file: file.write(text or str(_total()))
def bundle(path):
    with zipfile.ZipFile(path, "w") as archive: archive.writestr("due", str(_total()))
def row():
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    return database.execute("select ? as due", [_total()]).fetchone()
"#;
const WAYS_OUT_TESTS: &str = r#"
import os, pathlib, unittest
from unittest import mock
from shop import out
HOME = os.path.expanduser("~/")
class T(unittest.TestCase):
    def test_bundle(self): out.bundle(HOME + "a.zip")
    def test_each(self): out.each([].append)
    def test_greet_alike(self): out.greet()
    def test_load_alike(self):
        with mock.patch("builtins.open", mock.mock_open(read_data="a")): out.load()
    def test_order(self): out.Order().total()
    def test_pack(self): out.pack(HOME + "a.gz", "")
    def test_pack_alike(self): out.pack(HOME + "b.gz", "alike")
    def test_post(self):
        with mock.patch("shop.out.send"): out.post()
    def test_problems(self): out.problems()
    def test_row(self): out.row()
    def test_stop(self): self.assertRaises(SystemExit, out.stop)
    def test_tidy(self): pathlib.Path(HOME + "old").touch(), out.tidy(HOME + "old")
"#;

#[test]
fn a_change_is_found_whichever_way_it_leaves_a_function() {
    let (Some(old), Some(new)) = (python("3.11.17"), python("3.14.8")) else { return };
    let folder = project(&[("src/shop/out.py", WAYS_OUT), ("test_a.py", WAYS_OUT_TESTS)]);
    let found = drift(&folder, &[old, new], "--tests --no-explain --format json").run().exits(1);
    assert_tells(
        &changed(&found),
        &[
            ("test_a.py::T::test_bundle", "{'due': '1.0'}"),
            ("test_a.py::T::test_each", "[1.0]"),
            ("test_a.py::T::test_order", "returns: 0.9999999999999999 -> returns: 1.0"),
            ("test_a.py::T::test_pack", "'1.0'"),
            ("test_a.py::T::test_post", "calls a mock"),
            ("test_a.py::T::test_problems", "1.0 is due"),
            ("test_a.py::T::test_row", "1.0"),
            ("test_a.py::T::test_stop", "SystemExit(1)"),
            ("test_a.py::T::test_tidy", "removes"),
        ],
    );
}

#[test]
fn comparing_only_outcomes_leaves_accepted_values_in_the_baseline() {
    let (Some(old), Some(new)) = (python("3.11.17"), python("3.14.8")) else { return };
    let tests = "import unittest\nfrom shop.report import receipt\nclass T(unittest.TestCase):\n    \
                 def test_a(self): receipt([0.1] * 10)\n";
    let (folder, pythons) = (project(&[("src/shop/report.py", REPORT), ("test_a.py", tests)]), [old, new]);
    let gate = |more: &str| drift(&folder, &pythons, &format!("--tests --no-explain --baseline b.json {more}")).run();
    gate("--update-baseline").exits(0);
    gate("--outcomes-only --update-baseline").exits(0);
    assert_eq!(gate("--format json").exits(0).report()["summary"]["accepted"], 1);
}

#[test]
fn a_value_that_other_tests_prepare_is_not_taken_for_chance() {
    let (Some(old), Some(new)) = (python("3.11.17"), python("3.14.8")) else { return };
    let source = "import time\nPRICES = []\ndef due(): return time.time(), sum(PRICES)\n\
                  def is_paid(): return sum(PRICES) >= 1\n";
    let start = "import unittest\nfrom shop import till\nclass T(unittest.TestCase):\n    ";
    let fills = format!("{start}def test_fill(self): till.PRICES.extend([0.1] * 10)\n");
    let pythons = [old, new];
    // Without the other test, the second call does on the reference just what it did with it.
    for (call, change) in [("due", "1.0)"), ("is_paid", "returns: False -> returns: True")] {
        let reads = format!("{start}def test_read(self): till.{call}()\n");
        let folder = project(&[("src/shop/till.py", source), ("test_a.py", &fills), ("test_b.py", &reads)]);
        let found = drift(&folder, &pythons, "--tests --no-explain --format json").run().exits(1);
        assert_tells(&changed(&found), &[("test_b.py::T::test_read", change)]);
    }
}
