//! What a script's source shows of the ways in which two runs of it could differ.

use std::collections::HashMap;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Stmt};
use ruff_text_size::Ranged;

use super::tree::parse;

/// Packages that give the same result in every run, except through [`reads_clock`] and [`leads_outside`].
#[rustfmt::skip]
const DETERMINISTIC_PACKAGES: &[&str] = &[
    "__future__", "abc", "array", "ast", "base64", "binascii", "bisect", "calendar", "cmath", "codecs", "collections",
    "colorsys", "contextlib", "copy", "csv", "dataclasses", "datetime", "decimal", "difflib", "enum", "errno", "fnmatch",
    "fractions", "functools", "gc", "graphlib", "hashlib", "heapq", "hmac", "html", "io", "ipaddress", "itertools", "json",
    "keyword", "math", "numbers", "operator", "pprint", "queue", "re", "reprlib", "shlex", "statistics", "string",
    "struct", "sys", "textwrap", "tomllib", "types", "typing", "unicodedata", "weakref", "zlib", "zoneinfo",
];
/// Importing these is deterministic. Using them is not, except where [`only_computes`] says so.
const MIXED_PACKAGES: &[&str] = &["os", "pathlib", "posixpath", "random", "time", "urllib", "uuid"];
/// The names of `time` that a star import has to be followed for.
const TIME_NAMES: &str = "asctime clock_gettime ctime gmtime localtime monotonic monotonic_ns perf_counter \
    perf_counter_ns process_time strftime time time_ns";

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Chance {
    /// The first place that reads the clock, as "time.time at line 3".
    pub clock: Option<String>,
    /// Whether nothing but hashes, addresses and the collector can make two runs differ.
    pub is_deterministic: bool,
}

impl Chance {
    pub fn of(source: &str) -> Self {
        let Ok(tree) = parse(source) else { return Self::default() };
        let mut walk = ChanceWalk::default();
        // A function may stand above the import that it uses, so the first walk only learns the imports.
        for _ in 0..2 {
            walk.clock = None;
            walk.visit_body(tree.suite());
        }
        let line = |at: usize| source[..at].matches('\n').count() + 1;
        let clock = walk.clock.map(|(name, at)| format!("{name} at line {}", line(at)));
        Self { is_deterministic: !walk.may_vary && clock.is_none(), clock }
    }
}

/// `arguments` is how many it is called with, or 0 if it is only named.
#[rustfmt::skip]
fn reads_clock(dotted: &str, arguments: usize) -> bool {
    let (package, name) = (package_of(dotted), dotted.rsplit('.').next().unwrap_or_default());
    match (package, name.trim_end_matches("_ns")) {
        _ if package == dotted => false,
        ("time", "asctime" | "ctime" | "gmtime" | "localtime") => arguments == 0,
        ("time", "strftime") => arguments < 2,
        ("time", "clock_gettime" | "monotonic" | "perf_counter" | "process_time" | "thread_time" | "time")
        | ("datetime", "now" | "today" | "utcnow")
        | ("timeit", "Timer" | "default_timer" | "repeat" | "timeit")
        | ("uuid", "uuid1" | "uuid6" | "uuid7") => true,
        _ => false,
    }
}

/// For a dotted name in one of [`MIXED_PACKAGES`].
#[rustfmt::skip]
fn only_computes(dotted: &str) -> bool {
    match dotted.split('.').collect::<Vec<_>>()[..] {
        ["os", "path", name] | ["posixpath", name] => matches!(name,
            "basename" | "commonpath" | "commonprefix" | "dirname" | "isabs" | "join" | "normpath" | "split" | "splitext"),
        ["pathlib", name, ..] => name.starts_with("Pure"),
        ["os", "fspath" | "linesep" | "sep", ..]
        | ["time", "mktime" | "sleep" | "strptime" | "struct_time"]
        | ["urllib", "parse", ..]
        | ["uuid", "NAMESPACE_DNS" | "NAMESPACE_URL" | "UUID" | "uuid3" | "uuid5"] => true,
        _ => false,
    }
}

/// Whether an attribute or an imported name of a deterministic package may lead to the clock, a random number, a
/// file, the name of the scratch folder or any module. The owner is ignored, since a variable can hide it.
#[rustfmt::skip]
fn leads_outside(name: &str) -> bool {
    matches!(name,
        "FileIO" | "NormalDist" | "argv" | "kde_random" | "modules" | "now" | "open" | "today" | "utcnow")
}

fn package_of(dotted: &str) -> &str {
    dotted.split('.').next().unwrap_or_default()
}

#[derive(Default)]
struct ChanceWalk<'a> {
    /// The dotted name that each imported name stands for.
    imported: HashMap<&'a str, String>,
    clock: Option<(String, usize)>,
    may_vary: bool,
}

impl ChanceWalk<'_> {
    fn dotted(&self, expression: &Expr) -> Option<String> {
        match expression {
            Expr::Name(name) if name.ctx.is_load() => self.imported.get(name.id.as_str()).cloned(),
            Expr::Attribute(attribute) => Some(format!("{}.{}", self.dotted(&attribute.value)?, attribute.attr)),
            _ => None,
        }
    }

    fn import(&mut self, module: &str) {
        let package = package_of(module);
        self.may_vary |= !DETERMINISTIC_PACKAGES.contains(&package) && !MIXED_PACKAGES.contains(&package);
    }

    fn import_star(&mut self, module: &str) {
        self.may_vary |= module == "statistics" || MIXED_PACKAGES.contains(&package_of(module));
        let names = match module {
            "datetime" => "date datetime",
            "time" => TIME_NAMES,
            _ => "",
        };
        self.imported.extend(names.split_whitespace().map(|name| (name, format!("{module}.{name}"))));
    }

    /// Whether `used` is an imported name, or a part of one.
    fn note_use(&mut self, used: &Expr, arguments: usize) -> bool {
        let Some(dotted) = self.dotted(used) else { return false };
        self.may_vary |= if MIXED_PACKAGES.contains(&package_of(&dotted)) {
            !only_computes(&dotted)
        } else {
            dotted.starts_with("sys.path") || dotted.split('.').any(leads_outside)
        };
        if self.clock.is_none() && reads_clock(&dotted, arguments) {
            self.clock = Some((dotted, used.start().to_usize()));
        }
        true
    }
}

impl<'a> Visitor<'a> for ChanceWalk<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Import(import) => {
                for alias in &import.names {
                    self.import(&alias.name);
                    let package = package_of(&alias.name);
                    let (name, module) = alias.asname.as_ref().map_or((package, package), |name| (name, &alias.name));
                    self.imported.insert(name, module.to_owned());
                }
            }
            Stmt::ImportFrom(import) => {
                let module = import.module.as_deref().unwrap_or_default();
                self.import(module);
                for alias in &import.names {
                    if alias.name.as_str() == "*" {
                        self.import_star(module);
                    }
                    self.imported
                        .insert(alias.asname.as_ref().unwrap_or(&alias.name), format!("{module}.{}", alias.name));
                }
            }
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Call(call) if self.note_use(&call.func, call.arguments.len()) => {
                return self.visit_arguments(&call.arguments);
            }
            Expr::Name(name) => {
                self.may_vary |= matches!(name.id.as_str(), "__file__" | "__import__" | "eval" | "exec" | "open");
            }
            _ => {}
        }
        self.may_vary |= expression.as_attribute_expr().is_some_and(|read| leads_outside(&read.attr));
        if !self.note_use(expression, 0) {
            visitor::walk_expr(self, expression);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_is_found_under_any_name_and_only_where_it_is_read() {
        for (source, clock) in [
            ("import time\ntime.time_ns()", Some("time.time_ns at line 2")),
            ("def f(): return tick()\nfrom time import monotonic as tick", Some("time.monotonic at line 1")),
            ("import datetime as dt\n\ndt.date.today().year", Some("datetime.date.today at line 3")),
            ("from datetime import datetime\nfield(factory=datetime.now)", Some("datetime.datetime.now at line 2")),
            ("from time import *\ntime()", Some("time.time at line 2")),
            ("from datetime import *\ndate.today()", Some("datetime.date.today at line 2")),
            ("import time\ntime.strftime('%Y')", Some("time.strftime at line 2")),
            ("import time\ntime.strftime('%Y', time.gmtime(0)), time.sleep(1)", None),
            ("from datetime import time\ntime(1), clock.now(), job.time", None),
        ] {
            assert_eq!(Chance::of(source).clock.as_deref(), clock, "{source}");
        }
    }

    #[test]
    fn a_script_is_deterministic_unless_it_can_reach_a_clock_a_file_or_randomness() {
        for source in [
            "import json, collections.abc\nfrom datetime import date\nid(date)",
            "import os.path, random, time, urllib.parse\nos.path.join(os.sep), time.sleep(0), urllib.parse.quote",
            "from pathlib import Path, PurePath\nfrom statistics import mean\nmean(PurePath.parts)",
        ] {
            assert!(Chance::of(source).is_deterministic, "{source}");
        }
        for source in [
            "def f():\n  import random\n  random.random()",
            "from os import urandom\nurandom(1)",
            "import os.path\nos.getpid()",
            "import time\nclock = time",
            "from random import *",
            "import secrets",
            "import sys\nsys.path[0]",
            "from io import open as read\nread('/dev/urandom')",
            "open('/dev/urandom')",
            "Day.today()",
            "(",
        ] {
            assert!(!Chance::of(source).is_deterministic, "{source}");
        }
    }
}
