//! Sorts scripts: a plain one cannot tell a forked child from a fresh interpreter.
//!
//! This guards exactness, not safety. A script built to slip past it is still confined.

use super::names::Names;
use super::order::order_could_differ;
use super::scopes::Scopes;
use super::tokens::Token::{self, Literal, Word};
use super::tokens::{Statement, statements, tokenize};
use super::vocabulary::is_always_loaded;
use crate::engine::declined::Declined;
use crate::python::Version;

/// The smallest buffer, that of musl and macOS, in which Python before 3.10 reads a line.
const LINE_BUFFER: usize = 1022;

/// Modules by name, in the order of their first import.
pub type Imports = Vec<&'static str>;

/// The script's leading imports, or why it has to run fresh.
pub fn prove(source: &str, python: &Version) -> Result<Imports, Declined> {
    crate::syntax::parse(source).map_err(|_| Declined::new("failmap cannot parse it"))?;
    leading_imports(source, python).ok_or_else(|| Declined::new("it could tell the engines apart"))
}

/// For a plain script, the modules that it imports before it does anything else. Only those may
/// be loaded ahead of time: the script could notice any other.
pub fn leading_imports(source: &str, python: &Version) -> Option<Imports> {
    if reads_differently_from_a_file(source, python) {
        return None;
    }
    let tokens = tokenize(source)?;
    let (mut leading, mut in_prologue) = (Imports::new(), true);
    let (mut names, mut scopes, mut codes) = (Names::default(), Scopes::default(), Vec::new());
    for Statement { indent, tokens } in statements(&tokens) {
        let (code, import) = tokens.split_at(import_start(tokens).unwrap_or(tokens.len()));
        in_prologue &= code.iter().all(|token| matches!(token, Literal(_)));
        scopes.read(Statement { indent, tokens: code })?;
        codes.push(code);
        if !import.is_empty() {
            let modules = names.read_import(import)?;
            leading.extend(modules.into_iter().filter(|module| in_prologue && !is_always_loaded(module)));
        }
    }
    codes.into_iter().try_for_each(|code| names.read_code(code))?;
    let mut seen = std::collections::HashSet::new();
    leading.retain(|module| seen.insert(*module));
    (!order_could_differ(&tokens)).then_some(leading)
}

/// A child compiles its script from memory.
fn reads_differently_from_a_file(source: &str, python: &Version) -> bool {
    let declares_encoding =
        source.lines().take(2).any(|line| line.contains("coding") && line.trim_start().starts_with('#'));
    // A character that straddles the end of the buffer is a syntax error.
    let may_split_a_character = (python.major, python.minor) < (3, 10)
        && source.lines().any(|line| line.len() >= LINE_BUFFER && !line.is_ascii());
    declares_encoding || may_split_a_character || memchr::memchr3(b'\r', b'\0', b'\x0c', source.as_bytes()).is_some()
}

fn import_start(statement: &[Token<'_>]) -> Option<usize> {
    let keyword = statement.iter().position(|token| *token == Word("import"))?;
    Some(statement[..keyword].iter().rposition(|token| *token == Word("from")).unwrap_or(keyword))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::{Imports, Version, leading_imports};

    fn sort_on(minor: u32, source: &str) -> Option<Imports> {
        let version = serde_json::json!({"major": 3, "minor": minor, "micro": 0, "level": "final", "serial": 0});
        leading_imports(source, &serde_json::from_value::<Version>(version).unwrap())
    }

    fn sort(source: &str) -> Option<Imports> {
        sort_on(12, source)
    }

    #[track_caller]
    fn assert_sorted(is_plain: bool, sources: &[&str]) {
        let wrong: Vec<_> = sources.iter().filter(|source| sort(source).is_some() != is_plain).collect();
        assert!(wrong.is_empty(), "{wrong:#?}");
    }

    #[test]
    fn only_imports_that_precede_all_other_code_may_be_preloaded() {
        let source = "'''import re'''\n# import csv\nimport math as m, json; from urllib.parse import (quote,\n unquote)\nx = 1\nimport decimal\n";
        assert_eq!(sort(source).unwrap(), ["math", "json", "urllib.parse"]);
        assert_eq!(sort("if False:\n    import decimal\n").unwrap(), [""; 0]);
    }

    #[test]
    fn ordinary_code_is_plain() {
        assert_sorted(
            true,
            &[
                "import re\nre.compile('open(')\n",
                "import sys\nsys.exit(sys.maxsize)\nprint(sys.platform, file=sys.stderr)",
                "class A:\n    id: int\n    def __init__(self): self.open = dict(id=1), {}, {'a': 1}\n",
                "print(f'{1:#x} open {2!r:>{3}} {{eval}}', 'é')\n",
                "def g():\n    yield from range(3)\nraise A from B\n",
                "import functools\n@functools.cache\ndef f(): pass\nf.cache_info()",
                "from functools import cache",
                "import os, posixpath as p\nos.path.join(os.sep, p.normpath(a)), job.os",
                "from os import path\nfrom os.path import splitext\npath.basename(splitext(a)[0])",
                "import pathlib\nfrom pathlib import PureWindowsPath\npathlib.PurePosixPath(a).suffix",
                "import json, datetime as dt\nisinstance(x, dt.datetime), lru.cache, door.open(), p._replace(), job.platform",
                "from datetime import time\nt: time = self._t",
                "getattr(row.item, 'size', None), setattr(self, '_n', 1)",
                "import operator\nfrom operator import attrgetter\nattrgetter('a.b', 'id'), operator.methodcaller('lower')",
                "def g():\n    yield 1\ndef f():\n    try: pass\n    finally: pass",
                "from contextlib import contextmanager\n@contextmanager\ndef g():\n    try: yield\n    finally: print()",
            ],
        );
    }

    #[test]
    fn a_variable_may_have_the_name_of_a_revealing_built_in() {
        assert_sorted(
            true,
            &[
                "def f(id, input: str = '', *vars):\n    if id:\n\n# note\n        return [id, input, vars]",
                "def f(id): return id",
                "def f(rows):\n    for n, (id, dir) in rows: print(id, dir)",
                "open, close = 1, 2\ndef f(): return open",
                "credits = 0\ncredits += 1",
                "{id: n for id, n in rows}, lambda input: input",
                "def eval(tree):\n    return eval(tree[0])\neval([])",
                "class Door:\n    def open(self): pass",
            ],
        );
        assert_sorted(
            false,
            &[
                "def f(id): pass\nunique(rows, id)",
                "def f(): a = 1; id = 2\nid(f)",
                "def f(id=id): return id",
                "input = input()",
                "[id for id in rows]\nid(rows)",
                "f(id=1)\nid(f)",
                "print(id, end='')\nid(f)",
                "class A:\n    def open(self): return open('a')",
                "class A:\n    id = 1\n    def f(self): return id(self)",
            ],
        );
    }

    #[test]
    fn a_set_is_plain_unless_its_order_could_differ_and_show() {
        assert_sorted(
            true,
            &[
                "list({1, 2}), list({'a', 'b'}), [x for x in set(words)], {**a}",
                "STATES = {'open', 'shut'}\nif x in STATES and y not in {'up', 'down'}: print(sorted(STATES))",
                "class A:\n    def __init__(self):\n        self.seen = set()\n    def f(self, x):\n        if x in self.seen: return len(self.seen)\n        self.seen.add(x)",
                "@dataclass(frozen=True)\nclass A: pass\nclass B(enum.Enum): pass\nlist({A(), B.X})",
                "class A:\n    def __eq__(a, b): pass\n    def __hash__(a): return hash(a.x)\nlist({A()})",
                "def f(x): pass\nsorted(set(rows), key=f), max(set(rows), key=lambda x: x)",
            ],
        );
        assert_sorted(
            false,
            &[
                "class A: pass\nlist({A(), A()})",
                "class A: pass\nlist({*rows})",
                "class A: pass\nlist(a.keys() & b)",
                "class A: pass\nseen = set()\nseen.pop()",
                "class A: pass\nsorted(set(rows), key=len)",
                "class A: pass\ngroups = defaultdict(set)",
                "class A: pass\nhash(A()) % 8",
                "@dataclass(eq=False)\nclass A: pass\nlist({A()})",
                "def f(): pass\nhandlers = set()\nhandlers.add(f)\nfor h in handlers: h()",
                "list({lambda: 1, lambda: 2})",
                "list({float('nan'), 1.0})",
                "list(set([ValueError(1), KeyError(2)]))",
                "A = collections.namedtuple('A', 'x')\nlist({A, tuple})",
                "for word in {'setup', 'header', 'steps'}: print(word)",
                "\nWORDS = {'setup', 'header', 'steps'}\n[w for n, w in WORDS]",
            ],
        );
    }

    #[test]
    fn whatever_could_tell_the_difference_is_not_plain() {
        assert_sorted(
            false,
            &[
                "import gc",
                "import os\nos.getpid()",
                "import os.path\nos.path.exists('a')",
                "import os.path\nos.environ",
                "import os\nf(os.path)",
                "from os import path as p\np.os",
                "from os.path import getmtime",
                "from pathlib import Path",
                "from pathlib import PurePath\nPurePath().parser.os",
                "import os as m\nm.getpid()\nimport json as m",
                "def f():\n    import json, atexit",
                "if x: from threading import Thread",
                "from . import x",
                "from math import *",
                "import sys as s\ns.argv",
                "import sys\nsys.modules",
                "import sys\ns = sys",
                "import sys\nsys.intern(s) is s",
                "import sys\ntype(sys.stdout.buffer.raw)",
                "from sys import argv",
                "from dataclasses import sys as s",
                "import random\nrandom._os",
                "def f(): return c.open('a')\nimport codecs as c",
                "import json\njson.codecs.open",
                "import json\nm = json.codecs\nm.open",
                "import io\n(io).open",
                "import io\ngetattr(io, 'open')",
                "getattr(f, name)",
                "getattr(f, '__glo' 'bals__')",
                "getattr(f, '\\x5f_globals__')",
                "map(getattr, a, b)",
                "attrgetter('a', 'b.__globals__')",
                "from operator import attrgetter as get",
                "sorted(x, key=id)",
                "ｏｐｅｎ('a')",
                "f'{open(1)}'",
                "f'{1:{open(1)}}'",
                "f\"{d[\"a\"] + open(\"b\")}\"",
                "'{0.__globals__}'.format(f)",
                "().__class__.__base__",
                "class A:\n    def __del__(self): pass",
                "type('A', (), {'__del__': print})",
                "class Meta(type): pass",
                "class Pipe(io.RawIOBase): pass",
                "class Leave(SystemExit, Exception): pass",
                "def g():\n    try: yield\n    finally: print()",
                "def g():\n    try: yield\n    except: print()",
                "def g():\n    with lock:\n        yield",
                "@contextmanager\ndef g():\n    try: yield\n    finally: print()\ng().__enter__()",
                "# coding: latin-1\n",
                "x = 1\r\n",
                "x = 'open",
            ],
        );
    }

    #[test]
    fn a_long_line_beyond_ascii_is_plain_only_from_3_10() {
        let source = format!("x = '{}'\n", "é".repeat(5000));
        assert_eq!([9, 10].map(|minor| sort_on(minor, &source).is_some()), [false, true]);
    }

    const PIECES: &str = "def |class |for |in |from |import |as |id|set|getattr|json|lambda|f'|é| |\n|;|:|,|.|=|*|@|#|'|\\|(|)|()|{|}|{}";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]

        #[test]
        fn nothing_makes_it_panic_or_miss_an_import(
            pieces in vec(select(PIECES.split('|').collect::<Vec<_>>()), 0..24)
        ) {
            let noise = pieces.concat();
            sort(&noise);
            prop_assert_eq!(sort(&format!("import gc\n{noise}")), None);
        }
    }
}
