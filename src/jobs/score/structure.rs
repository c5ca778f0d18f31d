//! Tells a script's implementation from its fixture.
//!
//! A script is *set-up*, which only declares things, and then *checks*, from the first statement
//! that runs `solve` or reports an observation. The implementation is `solve`, all the set-up that
//! it reaches, and whatever differs from one stage to the next. The rest is fixture.

use std::collections::{BTreeMap, BTreeSet};

use super::ENTRY_POINT;
use super::syntax::{self, Line, Names, Statement};

/// The variable that picks one of a case's five sets of fixtures.
pub const VARIANT: &str = "N";
/// The list that the fixture fills and prints.
pub const OBSERVATIONS: &str = "observations";

/// A top-level statement with its names.
pub struct Part<'a> {
    pub statement: Statement<'a>,
    pub names: Names<'a>,
    pub text: &'a str,
}

pub struct Structure<'a> {
    pub source: &'a str,
    pub setup: Vec<Part<'a>>,
    /// Never empty.
    pub checks: Vec<Part<'a>>,
}

impl<'a> Part<'a> {
    pub fn split(source: &'a str, lines: &'a [Line<'a>]) -> Vec<Self> {
        let part =
            |statement: Statement<'a>| Self { statement, names: Names::of(statement), text: &source[statement.span()] };
        syntax::statements(lines).into_iter().map(part).collect()
    }

    /// The names whose values it has a hand in.
    pub fn writes(&self) -> impl Iterator<Item = &'a str> + '_ {
        self.names.bound.union(&self.names.changed).copied()
    }

    pub fn defines_solve(&self) -> bool {
        self.writes().any(|name| name == ENTRY_POINT)
    }

    /// Whether it builds the result line.
    pub fn prints_result(&self) -> bool {
        !self.statement.is_definition() && self.statement.tokens().any(|token| token.is_string(OBSERVATIONS))
    }

    /// Whether it is a function that notes an observation, as `check` does.
    pub fn is_reporter(&self) -> bool {
        self.statement.function().is_some() && !self.defines_solve() && self.names.free.contains(OBSERVATIONS)
    }
}

impl<'a> Structure<'a> {
    /// The error says why implementation and fixture cannot be told apart.
    pub fn of(source: &'a str, lines: &'a [Line<'a>]) -> Result<Self, &'static str> {
        let mut setup = Part::split(source, lines);
        if !setup.iter().any(|part| part.names.bound.contains(ENTRY_POINT)) {
            return Err("it defines no `solve` at the top level");
        }
        let reporters = setup.iter().filter(|part| part.is_reporter()).filter_map(|part| part.statement.function());
        let definitions = setup.iter().filter(|part| part.statement.is_definition());
        let used_by = definitions.flat_map(|part| pairs(part.names.free.iter().copied(), &part.names.bound));
        let runs_checks = reach(reporters.chain([ENTRY_POINT]), used_by);
        let start = setup.iter().position(|part| {
            !part.statement.is_definition() && !part.defines_solve() && !part.names.free.is_disjoint(&runs_checks)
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

    /// The names that belong to the implementation, given the case's other stages.
    pub fn implementation(&self, stages: &[&Structure]) -> BTreeSet<&'a str> {
        let imported = self.imported();
        let reporters = self.setup.iter().filter(|part| part.is_reporter()).flat_map(Part::writes);
        let fixture: BTreeSet<_> = reporters.chain([VARIANT, OBSERVATIONS]).chain(imported).collect();
        let is_open = |name: &&str| !fixture.contains(name);

        // A class that the fixture hands to `solve` must be the one that the candidate knows.
        let classes = self.setup.iter().filter_map(|part| part.statement.class());
        let edited = self.edited(stages).into_iter().flat_map(Part::writes);
        let uses = self.setup.iter().flat_map(|part| pairs(part.writes(), &part.names.free));
        let reached = reach(edited.chain([ENTRY_POINT]).filter(is_open), uses.filter(|(_, used)| is_open(used)));
        let defined: BTreeSet<_> = self.setup.iter().chain(&self.checks).flat_map(|part| &part.names.bound).collect();
        let declared: BTreeSet<_> = self.setup.iter().flat_map(|part| &part.names.globals).collect();
        reached.into_iter().chain(classes).filter(|name| defined.contains(name) || declared.contains(name)).collect()
    }

    /// The set-up that some other stage lacks: a repair has touched it.
    pub fn edited(&self, stages: &[&Structure]) -> Vec<&Part<'a>> {
        let spellings = |stage: &&Structure| stage.setup.iter().map(|part| part.statement.spelling()).collect();
        let stages: Vec<BTreeSet<String>> = stages.iter().map(spellings).collect();
        let is_common = |spelling: String| stages.iter().all(|stage| stage.contains(&spelling));
        self.setup.iter().filter(|part| !is_common(part.statement.spelling())).collect()
    }

    pub fn imported(&self) -> BTreeSet<&'a str> {
        self.setup.iter().filter(|part| part.statement.is_import()).flat_map(Part::writes).collect()
    }

    pub fn has_checks_of(&self, other: &Structure) -> bool {
        fn words<'a>(script: &Structure<'a>) -> impl Iterator<Item = &'a str> {
            script.checks.iter().flat_map(|part| part.statement.tokens()).map(|token| token.text)
        }
        words(self).eq(words(other))
    }

    /// The statement `N = 1`, with its number, if anything reads `N`.
    pub fn variant(&self) -> Option<(&Part<'a>, u32)> {
        let (part, number) = self.setup.iter().find_map(|part| match &part.statement.lines[0].tokens[..] {
            [name, sign, number] if name.text == VARIANT && sign.text == "=" => Some((part, number.text.parse().ok()?)),
            _ => None,
        })?;
        let readers = self.setup.iter().chain(&self.checks).filter(|other| other.names.free.contains(VARIANT));
        (readers.count() > 1).then_some((part, number))
    }
}

fn pairs<'a>(from: impl Iterator<Item = &'a str>, to: &BTreeSet<&'a str>) -> impl Iterator<Item = (&'a str, &'a str)> {
    from.flat_map(move |from| to.iter().map(move |&to| (from, to)))
}

/// The names in `start`, and all that can be reached from them along `edges`.
fn reach<'a>(
    start: impl Iterator<Item = &'a str>,
    edges: impl Iterator<Item = (&'a str, &'a str)>,
) -> BTreeSet<&'a str> {
    let mut onward: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (from, to) in edges {
        onward.entry(from).or_default().push(to);
    }
    let (mut reached, mut pending) = (BTreeSet::new(), Vec::from_iter(start));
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
                "import json\nN = 1\nobservations = []\ncases = [1]\nRATE = {rate}\nLIMIT = N\n{CHECK}\
                 def solve(cases):\n    return helper(json)\ndef helper(x):\n    return LIMIT\n\
                 def build():\n    return cases\ncheck('a', solve(build()), 1)\n"
            )
        };
        let (broken, attempt) = (script(1), script(2));
        let lines = (syntax::logical_lines(&broken), syntax::logical_lines(&attempt));
        let (broken, attempt) = (Structure::of(&broken, &lines.0).unwrap(), Structure::of(&attempt, &lines.1).unwrap());
        assert_eq!(Vec::from_iter(broken.implementation(&[&attempt])), ["LIMIT", "RATE", "helper", "solve"]);
        assert_eq!((broken.checks.len(), broken.variant().map(|(_, number)| number)), (1, Some(1)));
    }

    #[test]
    fn a_script_that_cannot_be_split_says_why() {
        for (rest, why) in [
            ("check('a', 1, 1)", "defines no `solve`"),
            ("def solve(): pass\ncheck('a', 1, 1)", "nothing outside `solve` calls it"),
            ("def solve(): pass\ncheck('a', solve(), 1)\ndef solve(): pass", "after its checks have begun"),
        ] {
            let source = format!("{CHECK}{rest}\n");
            let lines = syntax::logical_lines(&source);
            assert!(Structure::of(&source, &lines).is_err_and(|error| error.contains(why)), "{rest}");
        }
    }
}
