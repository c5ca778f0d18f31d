//! What the tree alone decides. `agreement` tests the guards, with real interpreters.

use super::*;

fn clear_on(minor: u32, source: &str) -> Result<Clearance, Declined> {
    let version = serde_json::json!({"major": 3, "minor": minor, "micro": 0, "level": "final", "serial": 0});
    Clearance::of(&Script::authored(source), &serde_json::from_value::<Version>(version).unwrap())
}

fn clear(source: &str) -> Result<Clearance, Declined> {
    clear_on(12, source)
}

#[test]
fn only_imports_that_precede_all_other_code_may_be_preloaded() {
    let source =
        "'''import re'''\nimport math as m, json, os; from urllib import parse\nimport json\nx = 1\nimport decimal\n";
    assert_eq!(clear(source).unwrap().imports, ["math", "json", "urllib", "urllib.parse"]);
    assert_eq!(clear("if False:\n    import decimal\n").unwrap().imports, [""; 0]);
}

#[test]
fn ordinary_code_runs_as_it_is() {
    for source in [
        "# -*- coding: utf-8 -*-\n__version__ = '1'\nimport re, doctest\nre.compile('open(')",
        "import sys\nsys.exit(sys.maxsize)\nprint(sys.platform, file=sys.stderr)",
        "class A:\n    id: int\n    def __init__(self): self.open = dict(id=1), {}, self._x is None",
        "print(f'{1:#x} open {2!r:>{3}} {{eval}} {x = }', '{0.real}'.format(1))",
        "import os, posixpath as p\nfrom os import path\nos.path.join(os.sep, p.normpath(a), path.sep), job.os",
        "from math import *\nimport math\nhasattr(math, 'cbrt'), getattr(row, 'size', None)",
        "from operator import attrgetter\nattrgetter('a.b', 'id')",
        "def f(id, input: str = '', *vars):\n    return [id, input, vars], {dir: n for dir, n in id}",
        "class A(B):\n    def __repr__(self): return super().__repr__()",
        "import json\ndef fixture(json=json, len=len, set=set): json.dumps(len(set(a)))",
        "STATES = {'open', 'shut'}\nif x in STATES and y not in {'up', 'down'}: print(len(STATES - {z}))",
        "def f(rows: set):\n    seen = set()\n    for k, v in rows.items(): seen.add(k)\n    return seen == {1}",
    ] {
        assert_eq!(clear(source).unwrap().script.source(), source);
    }
}

#[test]
fn what_the_tree_cannot_clear_gets_a_guard() {
    for (source, guarded) in [
        ("input()", "(G.plain(0, (input)))()"),
        ("ｏｐｅｎ('a')", "(G.plain(0, (ｏｐｅｎ)))('a')"),
        ("f'{1:{id(1)}}'", "f'{1:{(G.plain(0, (id)))(1)}}'"),
        ("def f(): import gc", "def f(): G.stop(0, None); import gc"),
        ("class A: import os", "class A: G.stop(0, None); import os"),
        ("import os; os.path.exists", "import os; (G.plain(0, (os.path))).exists"),
        ("import json as j; f(j)", "import json as j; f((G.plain(0, (j))))"),
        ("from random import os; os", "from random import os; (G.stop(0, (os)))"),
        ("def f(): return(f).__code__ is g", "def f(): return(G.not_string(0, ((G.stop(1, ((f).__code__)))))) is g"),
        ("getattr(a, b)", "G.watch_hashes(); (G.plain(0, (getattr(a, (G.ordinary_name(1, (b)))))))"),
        ("f('{0.__globals__}')", "f((G.stop(0, ('{0.__globals__}'))))"),
        ("def f():\n  with a: yield", "G.watch_generators()\ndef f():\n  with a: yield"),
        ("import json\nf({'ab', 'c'})", "import json; G.watch_hashes(); G.constant_set(['ab', 'c'])\nf({'ab', 'c'})"),
    ] {
        assert_eq!(clear(source).unwrap().script.source().replace(GUARDS, "G"), guarded);
    }
}

#[test]
fn hashes_may_show_unless_every_use_of_every_set_hides_them() {
    for source in [
        "list({*rows})",
        "a = set()\nb = a\nb.pop()",
        "a = {x}\nf'{a=}'",
        "sorted(set(rows))",
        "groups = defaultdict(set)",
        "self.seen = set()",
        "class A:\n    seen = set()",
        "list(a.keys() & b)",
        "view = a.items()",
        "hash(a) % 8",
        "@dataclass(unsafe_hash=True)\nclass Key: pass",
        "object.__setattr__(key, 'name', 1)",
        "def len(x): print(x)\nlen({a})",
        "class A:\n    def __rsub__(a, b): print(b)\nlen({a} - b)",
        "import csv\ncsv.DictWriter",
    ] {
        assert!(clear(source).unwrap().may_show_hashes, "{source}");
    }
}

#[test]
fn a_script_is_refused_with_its_reason_where_no_guard_can_stand() {
    for (source, reason) in [
        ("import threading", "it imports threading"),
        ("from . import x", "it imports a relative module"),
        ("from os import *", "it imports * from os"),
        ("class A:\n    def __del__(self): pass", "it defines __del__"),
        ("type('A', (), {'__del__': print})", "it defines __del__"),
        ("__builtins__ = {}", "it defines __builtins__"),
        ("f'{id(a)=}'", "it uses id"),
        ("import sys\ndef f(a: sys.modules): pass", "it uses sys.modules"),
        ("from sys import path\npath += ['.']", "it uses sys.path"),
        ("match f:\n  case object(__globals__=g): pass", "it uses __globals__"),
        ("'ab' is x", "it compares strings with `is`"),
        ("# coding: latin-1\n", "it declares an encoding"),
        ("x = 1\r\n", "it holds a carriage return, a form feed or a null"),
        ("x = 'open", "failmap cannot parse it"),
    ] {
        assert_eq!(clear(source).err(), Some(Declined::new(reason)), "{source}");
    }
}

#[test]
fn a_long_line_beyond_ascii_is_cleared_only_from_3_10() {
    let source = format!("x = '{}'\n", "é".repeat(5000));
    assert_eq!([9, 10].map(|minor| clear_on(minor, &source).is_ok()), [false, true]);
}
