//! Where changed tests part from the reference.

use super::{NEW, OLD, ORIGIN, drift, old_and_new, origins, project};
use crate::support::{Finish, python_with_pytest};

const CHECKER: &str = r#"
import ast, builtins
class Checker:
    def __init__(self):
        self.known = {}
        for name in dir(builtins): self.known[name] = object()
    def check(self, node): return self.is_text(node)
    def is_text(self, node): return isinstance(node, ast.Str)
"#;
const TESTS: &str = r#"
import sys, unittest
from shop.checker import Checker
class T(unittest.TestCase):
    def test_a_raises_deep_inside(self): Checker().check(None)
    @unittest.skipIf(sys.version_info >= (3, 14), "new")
    def test_b_skipped(self): pass
    if sys.version_info < (3, 14):
        def test_c_vanishes(self): pass
"#;
const EXAMPLE: &str =
    ">>> 1 // 0\nTraceback (most recent call last):\nZeroDivisionError: integer division or modulo by zero\n";

#[test]
fn each_way_to_change_is_followed_to_its_own_origin() {
    let Some(pythons) = old_and_new() else { return };
    let folder = project(&[("src/shop/checker.py", CHECKER), ("test_a.py", TESTS), ("guide.txt", EXAMPLE)]);
    let run = drift(&folder, &pythons, "--tests . --doctests guide.txt --format json").run().exits(1);
    assert_eq!(origins(&run), ["src/shop/checker.py:8", "test_a.py:6", "test_a.py:8", "guide.txt:1"]);
}

#[test]
fn an_assertion_that_fails_on_both_is_followed_from_what_it_compared() {
    let (Some(old), Some(new)) = (python_with_pytest(OLD), python_with_pytest(NEW)) else { return };
    let folder = project(&[(
        "test_a.py",
        "from shop.files import kind\ndef test_it(): assert kind('a.') == 'x'\ndef test_calm(): pass\n",
    )]);
    assert_eq!(origins(&drift(&folder, &[old, new], "--tests . --format json").run().exits(1)), [ORIGIN]);
}
