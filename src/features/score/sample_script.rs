//! The script that holds a sample: the case's implementation, with a hole where `solve` was, and none of the checks.
//!
//! ```python
//! import heapq                    # the set-up that the sample or the fixture needs
//! RATE = 2
//! def solve(items): ...           # the candidate
//! _failmap_sample(" solve", " RATE", " ")
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::division::Division;
use super::part::{OBSERVATIONS, Part, VARIANT};
use super::structure::Structure;
use super::surroundings::{Surroundings, words};
use crate::engine::LinkedScript;

/// A pseudo-name. A candidate that mentions it gets the side effects of the script's own implementation.
pub const ORIGINAL: &str = "<original>";
/// If the fixture imports one of these, its values may come as arguments. A template should have it loaded by then.
const VALUE_MODULES: [&str; 4] = ["collections", "datetime", "decimal", "fractions"];

/// What fills the hole. Moved or removed lines leave blank ones behind, so line numbers do not change.
#[derive(Debug, Default, Clone)]
pub struct Candidate {
    pub future_imports: String,
    /// The leading imports that can join the script's own, where the warm engine looks for them.
    pub imports: String,
    pub code: String,
    /// How many lines of `code` come before the completion's own.
    pub added_lines: usize,
    pub mentions: BTreeSet<String>,
    /// The names that it defines otherwise than the case does, and the classes among them.
    pub redefined: BTreeSet<String>,
    pub new_classes: BTreeSet<String>,
}

/// A statement of the set-up. It is left out unless something needs one of its names.
#[derive(Debug)]
struct Setup {
    text: String,
    mentions: Vec<String>,
    is_import: bool,
}

#[derive(Debug)]
pub struct SampleScript {
    future_imports: String,
    setup: Vec<Setup>,
    /// The indices of the set-up that gives each name its value.
    writers: BTreeMap<String, Vec<usize>>,
    /// The set-up that runs whatever the candidate is.
    always: Vec<usize>,
    /// The index of `N = 1`.
    variant: Option<usize>,
    /// The names that the fixture uses.
    needs: BTreeSet<String>,
    surroundings: Surroundings,
    /// The token text of each statement of the set-up.
    pub statements: BTreeSet<String>,
    /// For each name of the set-up, the dotted name that it refers to if an import binds it.
    import_targets: BTreeMap<String, Option<String>>,
    /// The names of the implementation.
    pub visible: BTreeSet<String>,
    /// The text before and after the body of `solve`, if a `def` defines it.
    pub around_body: Option<(String, String)>,
    /// The script's own `solve`.
    pub original: String,
    /// The token text of each statement of the fixture, to recognise a copy of it in a candidate.
    pub fixture_statements: BTreeSet<String>,
    /// The token text of `N = 1` if the implementation reads `N`, so that a candidate may have copied it.
    pub shown_variant: Option<String>,
}

/// A script to run.
pub struct Spliced {
    pub script: LinkedScript,
    /// The numbers of the lines that hold the candidate.
    pub candidate_lines: Range<usize>,
}

impl SampleScript {
    pub fn new(division: &Division) -> Self {
        let (script, setup) = (division.script, &division.sample_setup);
        let solve: Vec<_> = script.setup.iter().filter(|part| part.defines_solve()).collect();
        let (mut writers, mut always) = (BTreeMap::<String, Vec<usize>>::new(), Vec::new());
        for (index, part) in setup.iter().enumerate() {
            let mut written = division.written(part);
            if division.is_effect(part) || loads_values(division, part) {
                always.push(index);
            } else if written.is_empty() {
                // An effect that a repair has touched may be the bug: it goes with the old `solve`.
                written.insert(ORIGINAL);
            }
            for name in written {
                writers.entry(name.to_owned()).or_default().push(index);
            }
        }
        let variant = script.variant().map(|(line, _)| line);
        let mut implementation =
            script.setup.iter().filter(|part| part.writes().any(|it| division.visible.contains(it)));
        let reads_variant = implementation.any(|part| part.names.free.contains(VARIANT));
        Self {
            future_imports: script.setup.iter().filter(|part| part.is_future_import()).map(Part::text).collect(),
            setup: setup.iter().map(|part| Setup::new(part)).collect(),
            writers,
            always,
            variant: variant.and_then(|line| setup.iter().position(|&part| std::ptr::eq(part, line))),
            needs: division.shared.union(&division.common).map(|&name| name.to_owned()).collect(),
            surroundings: Surroundings::of(division),
            statements: setup.iter().map(|it| it.token_text()).collect(),
            import_targets: import_targets(setup),
            visible: division.visible.iter().map(|&name| name.to_owned()).collect(),
            around_body: around_body(&solve),
            original: solve.iter().map(|part| part.text()).collect(),
            fixture_statements: fixture_statements(script),
            shown_variant: variant.filter(|_| reads_variant).map(Part::token_text),
        }
    }

    /// Whether an import that binds `name` to `target` can run before the script's set-up.
    pub fn tolerates_import(&self, name: &str, target: &str) -> bool {
        name != "*" && self.import_targets.get(name).is_none_or(|known| known.as_deref() == Some(target))
    }

    /// The script that serves `candidate`, with `N` set to `variant` if one is given.
    pub fn splice(&self, candidate: &Candidate, variant: Option<u32>) -> Spliced {
        let needed = self.needed_setup(candidate);
        let leading_imports = needed.iter().take_while(|&&index| self.setup[index].is_import).count();
        let head = [self.future_imports.as_str(), &candidate.future_imports].concat();
        let mut body: String = needed[..leading_imports].iter().map(|&index| self.setup[index].text.as_str()).collect();
        body.push_str(&candidate.imports);
        for &index in &needed[leading_imports..] {
            match variant.filter(|_| self.variant == Some(index)) {
                Some(number) => body.push_str(&format!("{VARIANT} = {number}\n")),
                None => body.push_str(&self.setup[index].text),
            }
        }
        // A linked script has one more line between its head and its body.
        let first_line = head.lines().count() + body.lines().count() + 2;
        let candidate_lines = first_line + candidate.added_lines..first_line + candidate.code.lines().count();
        // The blank line keeps a backslash at the candidate's end from joining the next statement.
        let new_classes = words(candidate.new_classes.iter().map(String::as_str));
        body.push_str(&format!(
            "{}\n_failmap_sample({}, {new_classes})\n",
            candidate.code, self.surroundings.link_arguments
        ));
        Spliced { script: self.surroundings.script(&head, &body), candidate_lines }
    }

    /// In the script's order. What only the old `solve` used is gone, such as the import of a removed module.
    fn needed_setup(&self, candidate: &Candidate) -> Vec<usize> {
        let mut unvisited: BTreeMap<&str, &[usize]> =
            self.writers.iter().map(|(name, writers)| (name.as_str(), writers.as_slice())).collect();
        let mut writers_of = |name: &String| unvisited.remove(name.as_str()).unwrap_or_default();
        let mut pending = self.always.clone();
        pending.extend(self.needs.iter().chain(&candidate.mentions).flat_map(&mut writers_of));
        let mut needed = BTreeSet::new();
        while let Some(index) = pending.pop() {
            if needed.insert(index) {
                pending.extend(self.setup[index].mentions.iter().flat_map(&mut writers_of));
            }
        }
        needed.into_iter().collect()
    }
}

impl Setup {
    fn new(part: &Part) -> Self {
        let is_import = part.is_import();
        let mentions = part.mentions().filter(|_| !is_import).map(str::to_owned).collect();
        Self { text: part.text(), mentions, is_import }
    }
}

fn loads_values(division: &Division, part: &Part) -> bool {
    let is_of_values = |target: &str| VALUE_MODULES.contains(&target.split('.').next().unwrap_or_default());
    part.imports().iter().any(|(_, target)| is_of_values(target))
        && division.fixture_setup.iter().any(|own| std::ptr::eq(*own, part))
}

fn fixture_statements(script: &Structure) -> BTreeSet<String> {
    let reports =
        |part: &&Part| part.is_reporter() || part.writes().any(|name| [VARIANT, OBSERVATIONS].contains(&name));
    script.setup.iter().filter(reports).chain(&script.checks).map(Part::token_text).collect()
}

fn import_targets(setup: &[&Part]) -> BTreeMap<String, Option<String>> {
    let mut targets: BTreeMap<_, _> =
        setup.iter().flat_map(|part| part.mentions()).map(|name| (name.to_owned(), None)).collect();
    targets.extend(setup.iter().flat_map(|part| part.imports()).map(|(name, target)| (name.to_owned(), Some(target))));
    targets
}

/// The decorators and signature of `solve`, and what follows it, such as `solve = cache(solve)`.
fn around_body(solve: &[&Part]) -> Option<(String, String)> {
    let at = solve.iter().rposition(|part| part.function().is_some())?;
    Some((format!("{}\n", solve[at].signature()?), solve[at + 1..].iter().map(|part| part.text()).collect()))
}
