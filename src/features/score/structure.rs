//! Tells a script's implementation from its fixture.
//!
//! A script is *set-up*, which only declares things, and then *checks*, from the first statement
//! that runs `solve` or reports an observation. The implementation is `solve`, all the set-up that
//! it reaches, its records and exceptions, and any definition that differs between stages. The rest is fixture.

use std::collections::{BTreeMap, BTreeSet};

use ruff_python_ast::{ModModule, Stmt};
use ruff_python_parser::Parsed;

use super::layout;
use super::part::{ENTRY_POINT, OBSERVATIONS, Part, VARIANT};
use crate::syntax;

/// A stage's source with its tree, for a [`Structure`] to borrow.
pub struct ParsedScript {
    source: String,
    tree: Result<Parsed<ModModule>, syntax::Unreadable>,
}

pub struct Structure<'a> {
    pub source: &'a str,
    pub setup: Vec<Part<'a>>,
    /// Never empty.
    pub checks: Vec<Part<'a>>,
}

impl ParsedScript {
    pub fn new(source: &str) -> Self {
        let source = layout::normalize(source);
        Self { tree: syntax::parse(&source), source }
    }

    /// The error says why implementation and fixture cannot be told apart.
    pub fn structure(&self) -> Result<Structure<'_>, String> {
        let tree = self.tree.as_ref().map_err(|fault| format!("its script cannot be read as Python: {fault}"))?;
        Structure::of(&self.source, tree)
            .map_err(|why| format!("the implementation in its script cannot be told from the fixture: {why}"))
    }
}

impl<'a> Structure<'a> {
    fn of(source: &'a str, tree: &'a Parsed<ModModule>) -> Result<Self, &'static str> {
        let mut setup = Part::split(source, tree);
        if !setup.iter().any(|part| part.names.bound.contains(ENTRY_POINT)) {
            return Err("it defines no `solve` at the top level");
        }
        let reporters = setup.iter().filter(|part| part.is_reporter()).filter_map(Part::function_name);
        let definitions = setup.iter().filter(|part| part.is_definition());
        let used_by = definitions.flat_map(|part| pairs(part.names.free.iter().copied(), &part.names.bound));
        let runs_checks = reach(reporters.chain([ENTRY_POINT]), used_by);
        let start = setup.iter().position(|part| {
            !part.is_definition() && !part.defines_solve() && !part.names.free.is_disjoint(&runs_checks)
        });
        let checks = setup.split_off(start.ok_or("nothing outside `solve` calls it")?);
        if checks.iter().any(|part| part.names.bound.contains(ENTRY_POINT)) {
            return Err("it defines `solve` after its checks have begun");
        }
        if !setup.iter().chain(&checks).any(|part| !part.defines_solve() && part.names.free.contains(ENTRY_POINT)) {
            return Err("nothing outside `solve` calls it");
        }
        Ok(Self { source, setup, checks })
    }

    pub fn parts(&self) -> impl Iterator<Item = &Part<'a>> {
        self.setup.iter().chain(&self.checks)
    }

    /// The names that belong to the implementation, given the case's other stages.
    pub fn implementation(&self, stages: &[&Structure]) -> BTreeSet<&'a str> {
        let records = self.setup.iter().filter(|part| self.is_data_class(part)).flat_map(Part::writes);
        self.reached(stages).into_iter().chain(records).collect()
    }

    /// The names that `solve` reaches, and the functions and classes that a repair has changed.
    fn reached(&self, stages: &[&Structure]) -> BTreeSet<&'a str> {
        let fixture = self.reserved_names();
        let is_open = |name: &&str| !fixture.contains(name);
        // A table that differs between stages, and that `solve` does not read, is the fixture's.
        let edited = self.edited(stages).into_iter().filter(|part| part.is_definition()).flat_map(Part::writes);
        let reached = reach(edited.chain([ENTRY_POINT]).filter(is_open), self.uses().filter(|(_, used)| is_open(used)));
        let defined: BTreeSet<_> = self.parts().flat_map(|part| &part.names.bound).collect();
        let declared: BTreeSet<_> = self.setup.iter().flat_map(|part| &part.names.globals).collect();
        reached.into_iter().filter(|name| defined.contains(name) || declared.contains(name)).collect()
    }

    /// The names that are never the implementation's: imports, and those by which checks are reported.
    fn reserved_names(&self) -> BTreeSet<&'a str> {
        let reporters = self.setup.iter().filter(|part| part.is_reporter()).flat_map(Part::writes);
        reporters.chain([VARIANT, OBSERVATIONS]).chain(self.imported()).collect()
    }

    /// Pairs each name that the set-up defines with each name that its definition uses.
    pub fn uses(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.setup
            .iter()
            .flat_map(|part| pairs(part.writes(), &part.names.free).chain(pairs(part.writes(), &part.names.globals)))
    }

    /// The implementation as a module of its own, with the imports that it reads and none of the checks.
    pub fn implementation_text(&self, stages: &[&Structure]) -> String {
        let (names, edited) = (self.implementation(stages), self.edited(stages));
        let is_own = |part: &Part| {
            let is_effect = part.writes().next().is_none() || !part.changed.is_disjoint(&self.imported());
            part.writes().any(|name| names.contains(name))
                || is_effect && !part.is_docstring() && edited.iter().any(|other| std::ptr::eq(*other, part))
        };
        let own = self.setup.iter().filter(|part| is_own(part));
        let read: BTreeSet<_> = own.flat_map(|part| part.names.free.iter().copied()).chain(["*"]).collect();
        let is_read = |part: &Part| {
            let is_given = part.is_import() || part.names.bound.contains(VARIANT);
            part.is_future_import() || is_given && !part.names.bound.is_disjoint(&read)
        };
        let parts: Vec<_> = self.setup.iter().filter(|part| is_own(part) || is_read(part)).collect();
        let mut text = String::new();
        for (index, part) in parts.iter().enumerate() {
            let stands_apart = index > 0 && (part.is_definition() || parts[index - 1].is_definition());
            text.extend([if stands_apart { "\n" } else { "" }, &part.text()]);
        }
        text
    }

    /// Whether it is an exception or a record. A class with methods may hold checks, or a model that has the fix.
    fn is_data_class(&self, class: &Part) -> bool {
        let reporters = self.setup.iter().filter(|part| part.is_reporter()).filter_map(Part::function_name);
        let is_method = |statement: &Stmt| {
            statement
                .as_function_def_stmt()
                .is_some_and(|it| !it.name.ends_with("__") || it.name.as_str() == "__call__")
        };
        class.statement.as_class_def_stmt().is_some_and(|class| !class.body.iter().any(is_method))
            && !reporters.chain([ENTRY_POINT, OBSERVATIONS]).any(|name| class.names.free.contains(name))
    }

    /// The set-up that some other stage lacks: a repair has touched it.
    pub fn edited(&self, stages: &[&Structure]) -> Vec<&Part<'a>> {
        let token_texts = |stage: &&Structure| stage.setup.iter().map(Part::token_text).collect();
        let stages: Vec<BTreeSet<String>> = stages.iter().map(token_texts).collect();
        let is_common = |token_text: String| stages.iter().all(|stage| stage.contains(&token_text));
        self.setup.iter().filter(|part| !is_common(part.token_text())).collect()
    }

    pub fn imported(&self) -> BTreeSet<&'a str> {
        self.setup.iter().filter(|part| part.is_import()).flat_map(Part::writes).collect()
    }

    pub fn has_checks_of(&self, other: &Structure) -> bool {
        self.checks.iter().map(Part::token_text).eq(other.checks.iter().map(Part::token_text))
    }

    /// The statement `N = 1`, with its number, if anything reads `N`.
    pub fn variant(&self) -> Option<(&Part<'a>, u32)> {
        let number = |part: &Part| part.token_text().strip_prefix(VARIANT)?.strip_prefix(" = ")?.parse().ok();
        let mut setters = self.setup.iter().filter(|part| part.names.bound.contains(VARIANT));
        let found = setters.find_map(|part| Some((part, number(part)?)));
        found.filter(|_| self.parts().any(|part| part.names.free.contains(VARIANT)))
    }
}

/// An edge from each of `from` to each of `to`.
pub fn pairs<'a>(
    from: impl Iterator<Item = &'a str>,
    to: &BTreeSet<&'a str>,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    from.flat_map(move |from| to.iter().map(move |&to| (from, to)))
}

/// The names in `start`, and all that can be reached from them along `edges`.
pub fn reach<'a>(
    start: impl Iterator<Item = &'a str>,
    edges: impl Iterator<Item = (&'a str, &'a str)>,
) -> BTreeSet<&'a str> {
    let mut onward: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (from, to) in edges {
        onward.entry(from).or_default().push(to);
    }
    let (mut reached, mut pending) = (BTreeSet::new(), start.collect::<Vec<_>>());
    while let Some(name) = pending.pop() {
        reached.insert(name);
        pending.extend(onward.remove(name).unwrap_or_default());
    }
    reached
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHECK: &str = "def check(label, actual, expected):\n    observations.append(actual)\n";

    #[test]
    fn the_implementation_is_what_solve_reaches_and_what_stages_change() {
        let script = |rate: u32| {
            format!(
                "import json\nN = 1\nobservations = []\ncases = [1]\ndef rate(): return {rate}\nTABLE = {rate}\nLIMIT = N\n{CHECK}\
                 def solve(cases):\n    return helper(json)\ndef helper(x):\n    return LIMIT\n\
                 def build():\n    return cases\ncheck('a', solve(build()), 1)\n"
            )
        };
        let (broken, attempt) = (ParsedScript::new(&script(1)), ParsedScript::new(&script(2)));
        let (broken, attempt) = (broken.structure().unwrap(), attempt.structure().unwrap());
        assert_eq!(
            broken.implementation_text(&[]),
            "import json\nN = 1\nLIMIT = N\n\ndef solve(cases):\n    return helper(json)\n\ndef helper(x):\n    return LIMIT\n"
        );
        assert_eq!(
            broken.implementation(&[&attempt]).into_iter().collect::<Vec<_>>(),
            ["LIMIT", "helper", "rate", "solve"]
        );
        assert_eq!((broken.checks.len(), broken.variant().map(|(_, number)| number)), (1, Some(1)));
    }

    #[test]
    fn a_script_that_cannot_be_split_says_why() {
        for (rest, why) in [
            ("check('a', 1, 1)", "defines no `solve`"),
            ("def solve(): pass\ncheck('a', 1, 1)", "nothing outside `solve` calls it"),
            ("def solve(): pass\ncheck('a', solve(), 1)\ndef solve(): pass", "after its checks have begun"),
        ] {
            let script = ParsedScript::new(&format!("{CHECK}{rest}\n"));
            assert!(script.structure().is_err_and(|error| error.contains(why)), "{rest}");
        }
    }
}
