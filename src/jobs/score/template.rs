//! A case's script with a hole where the implementation was, and the splicing that fills it.
//!
//! The candidate owns the module's names. The fixture moves into a function that takes the names
//! it relies on as default arguments before the candidate runs, so neither can disturb the other:
//!
//! ```python
//! import json                     # the set-up that candidate or fixture needs
//! N = 1
//! observations = []
//! def _failmap_fixture(N=N, all=all, json=json, observations=observations, print=print):
//!     def check(label, actual, expected): ...
//!     check("empty", solve([]), [])
//!     print("\nfailmap: result")  # a result line before this one is the candidate's
//!     print(json.dumps(...))
//! def solve(items): ...           # the candidate
//! _failmap_fixture()
//! ```
//!
//! Nothing in it keeps a script from the warm engine.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::candidate::Candidate;
use super::computed::computed_checks;
use super::structure::{OBSERVATIONS, Part, Structure, VARIANT};
use super::syntax;

/// The line that the fixture prints when it is about to print its result.
pub const RESULT_MARK: &str = "\nfailmap: result\n";
/// Starts a line that gives the index of a check whose expected value comes from `solve`.
pub const COMPUTED_MARK: &str = "failmap: computed ";
/// Stands among a candidate's names for the effects that belong to the script's own implementation.
pub const ORIGINAL: &str = "<original>";

/// The built-in functions and types of every supported Python that a helper might be named after.
const BUILTINS: &str = "abs all any ascii bin bool bytearray bytes callable chr complex dict divmod enumerate filter \
    float format frozenset hasattr hash hex id int isinstance issubclass iter len list map max min next object oct \
    ord pow print range repr reversed round set slice sorted str sum tuple type zip";

/// Where the fixture's names live.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// In a function, out of the candidate's reach.
    Private,
    /// In the module, for a fixture that works nowhere else.
    Shared,
}

/// A statement of the set-up. It is left out unless something needs one of its names.
#[derive(Debug)]
struct Setup {
    text: String,
    mentions: Vec<String>,
    is_import: bool,
}

#[derive(Debug)]
pub struct Template {
    /// The docstring and `__future__` imports.
    opening: String,
    setup: Vec<Setup>,
    /// The indices of the set-up that gives each name its value.
    writers: BTreeMap<String, Vec<usize>>,
    /// The set-up that runs for its effect.
    effects: Vec<usize>,
    /// The index of `N = 1`.
    variant: Option<usize>,
    /// The names that the fixture reads.
    needs: BTreeSet<String>,
    /// The `def` line of the private fixture, and its `global` declaration.
    fixture_header: String,
    fixture: String,
    /// What each name of the script means, if an import binds it.
    meanings: BTreeMap<String, Option<String>>,
    /// The text before and after the body of `solve`, if a `def` defines it.
    pub around_body: Option<(String, String)>,
    /// The script's own `solve`.
    pub original: String,
    /// The spelling of each statement of the fixture, to know it again in a candidate.
    pub fixture_statements: BTreeSet<String>,
}

/// A script to run.
pub struct Spliced {
    pub source: String,
    /// The numbers of the lines that hold the candidate.
    pub candidate_lines: Range<usize>,
}

impl Template {
    pub fn new(script: &Structure, stages: &[&Structure]) -> Self {
        let implementation = script.implementation(stages);
        let has_docstring = script.setup.first().is_some_and(|part| part.statement.is_docstring());
        let futures = script.setup.iter().rposition(|part| part.statement.is_future_import());
        let (opening, rest) = script.setup.split_at(futures.map_or(usize::from(has_docstring), |last| last + 1));
        let (solve, setup): (Vec<_>, Vec<_>) = rest.iter().partition(|part| part.defines_solve());

        let is_fixture_function =
            |part: &&Part| part.statement.function().is_some_and(|name| !implementation.contains(name));
        let fixture: Vec<_> = setup.iter().copied().filter(is_fixture_function).chain(&script.checks).collect();
        let own_functions: BTreeSet<_> = fixture.iter().filter_map(|part| part.statement.function()).collect();
        let text = fixture_text(script, &fixture);
        let lines = syntax::logical_lines(&text);
        let mentioned = lines.iter().flat_map(|line| syntax::variables(&line.tokens)).map(|token| token.text);
        let needs: BTreeSet<_> =
            mentioned.filter(|name| !own_functions.contains(name) || implementation.contains(name)).collect();

        let declared = fixture.iter().flat_map(|part| &part.names.globals);
        let shared: BTreeSet<_> =
            implementation.iter().chain(declared).copied().filter(|name| needs.contains(name)).collect();
        let available = setup.iter().flat_map(|part| part.names.bound.iter().copied()).chain(BUILTINS.split(' '));
        let captured = available.filter(|name| needs.contains(name) && !shared.contains(name)).collect();

        let (writers, effects) = index_setup(script, stages, &setup);
        let variant = script.variant().and_then(|(line, _)| setup.iter().position(|&part| std::ptr::eq(part, line)));
        let protocol = setup.iter().filter(|part| part.writes().any(|name| [VARIANT, OBSERVATIONS].contains(&name)));
        Self {
            opening: opening.iter().map(|part| part.text).collect(),
            setup: setup.iter().map(|part| Setup::new(part)).collect(),
            writers,
            effects,
            variant,
            fixture_header: fixture_header(&captured, &shared),
            needs: needs.into_iter().map(str::to_owned).collect(),
            meanings: meanings(script),
            around_body: around_body(script, &solve),
            original: solve.iter().map(|part| part.text).collect(),
            fixture_statements: fixture.iter().chain(protocol).map(|part| part.statement.spelling()).collect(),
            fixture: text,
        }
    }

    /// Whether an import that binds `name` to `meaning` can run before the script's set-up.
    pub fn tolerates_import(&self, name: &str, meaning: &str) -> bool {
        name != "*" && self.meanings.get(name).is_none_or(|known| known.as_deref() == Some(meaning))
    }

    /// The script that judges `candidate`, with `N` set to `variant` if one is given.
    pub fn splice(&self, candidate: &Candidate, scope: Scope, variant: Option<u32>) -> Spliced {
        let needed = self.needed_setup(candidate);
        let leading_imports = needed.iter().take_while(|&&index| self.setup[index].is_import).count();
        let mut source = [self.opening.as_str(), &candidate.future_imports].concat();
        source.extend(needed[..leading_imports].iter().map(|&index| self.setup[index].text.as_str()));
        source.push_str(&candidate.imports);
        for &index in &needed[leading_imports..] {
            match variant.filter(|_| self.variant == Some(index)) {
                Some(number) => source.push_str(&format!("{VARIANT} = {number}\n")),
                None => source.push_str(&self.setup[index].text),
            }
        }
        if scope == Scope::Private {
            source.push_str(&self.fixture_header);
            source.push_str(&syntax::indent(&self.fixture));
        }
        let first_line = source.lines().count() + 1;
        let candidate_lines = first_line + candidate.added_lines..first_line + candidate.code.lines().count();
        source.push_str(&candidate.code);
        // The blank line keeps a backslash at the candidate's end from joining the next statement.
        source.push('\n');
        source.push_str(if scope == Scope::Private { "_failmap_fixture()\n" } else { &self.fixture });
        Spliced { source, candidate_lines }
    }

    /// In the script's order. What only the old `solve` used is gone, such as the import of a removed module.
    fn needed_setup(&self, candidate: &Candidate) -> Vec<usize> {
        let mut unvisited: BTreeMap<&str, &[usize]> =
            self.writers.iter().map(|(name, writers)| (name.as_str(), writers.as_slice())).collect();
        let mut writers_of = |name: &String| unvisited.remove(name.as_str()).unwrap_or_default();
        let mut pending = self.effects.clone();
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
        let is_import = part.statement.is_import();
        let mentions = part.names.mentioned.iter().filter(|_| !is_import).map(|&name| name.to_owned()).collect();
        Self { text: part.text.to_owned(), mentions, is_import }
    }
}

/// Which statements write each name, and which run for their effect, as `random.seed(1)` does.
fn index_setup(
    script: &Structure,
    stages: &[&Structure],
    setup: &[&Part],
) -> (BTreeMap<String, Vec<usize>>, Vec<usize>) {
    let imported = script.imported();
    let functions: BTreeSet<_> = setup.iter().filter_map(|part| part.statement.function()).collect();
    let edited: BTreeSet<_> = script.edited(stages).iter().map(|part| part.statement.span().start).collect();
    let (mut writers, mut effects) = (BTreeMap::<String, Vec<usize>>::new(), Vec::new());
    for (index, part) in setup.iter().enumerate() {
        let changed = part.names.changed.iter().filter(|name| !imported.contains(*name));
        let mut written: Vec<_> = part.names.bound.iter().chain(changed).copied().collect();
        // A decorator, or a loop that calls `register(item)`, may fill a table that it does not name.
        let first = part.statement.lines[0].first();
        let calls_in_block =
            matches!(first, "for" | "while" | "if" | "with") && !part.names.free.is_disjoint(&functions);
        let has_effect = written.is_empty() || first == "@" || calls_in_block;
        if written.contains(&"*") || has_effect && !edited.contains(&part.statement.span().start) {
            effects.push(index);
        } else if written.is_empty() {
            // An effect that a repair has touched may be the bug: it goes with the old `solve`.
            written.push(ORIGINAL);
        }
        for name in written {
            writers.entry(name.to_owned()).or_default().push(index);
        }
    }
    (writers, effects)
}

fn fixture_header(captured: &BTreeSet<&str>, shared: &BTreeSet<&str>) -> String {
    let defaults: Vec<_> = captured.iter().map(|name| format!("{name}={name}")).collect();
    let declarations: String = shared.iter().map(|name| format!("    global {name}\n")).collect();
    format!("def _failmap_fixture({}):\n{declarations}", defaults.join(", "))
}

/// The fixture's statements, made to print [`RESULT_MARK`] and [`COMPUTED_MARK`].
fn fixture_text(script: &Structure, fixture: &[&Part]) -> String {
    let computed = computed_checks(script);
    let result = fixture.iter().position(|part| part.prints_result()).unwrap_or(0);
    let mut text = String::new();
    if !computed.is_empty() {
        text = format!(
            "def _failmap_computed(check):\n    print('\\n{COMPUTED_MARK}%d' % len({OBSERVATIONS}))\n    return check\n"
        );
    }
    for (index, part) in fixture.iter().enumerate() {
        if index == result {
            text.push_str(&format!("print({:?})\n", RESULT_MARK.trim_end()));
        }
        let start = part.statement.span().start;
        let calls = part.statement.tokens().filter(|token| computed.contains(&token.at));
        let edits =
            calls.map(|call| (call.at - start..call.span().end - start, format!("_failmap_computed({})", call.text)));
        text.push_str(&syntax::edit(part.text, edits));
    }
    text
}

fn meanings(script: &Structure) -> BTreeMap<String, Option<String>> {
    let parts = || script.setup.iter().chain(&script.checks);
    let mentioned = parts().filter(|part| !part.defines_solve()).flat_map(|part| &part.names.free);
    let mut meanings: BTreeMap<_, _> = mentioned.map(|&name| (name.to_owned(), None)).collect();
    let imports = parts().filter(|part| part.statement.is_import()).flat_map(|part| part.statement.lines);
    for (name, meaning) in imports.flat_map(|line| syntax::clauses(&line.tokens)).flat_map(syntax::imports) {
        meanings.insert(name.to_owned(), Some(meaning));
    }
    meanings
}

/// The decorators and signature of `solve`, and what follows it, such as `solve = cache(solve)`.
fn around_body(script: &Structure, solve: &[&Part]) -> Option<(String, String)> {
    let at = solve.iter().rposition(|part| part.statement.function().is_some())?;
    let definition = solve[at].statement;
    let signature = &script.source[definition.span().start..definition.header().last()?.span().end];
    Some((format!("{signature}\n"), solve[at + 1..].iter().map(|part| part.text).collect()))
}
