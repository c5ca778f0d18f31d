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
//!     print("\nfailmap: result")  # one of the probes
//!     print(json.dumps(...))
//! def solve(items): ...           # the candidate
//! _failmap_fixture()
//! ```
//!
//! Nothing in it but `guard.py`, which few candidates get, keeps a script from the warm engine.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ruff_python_ast::Stmt;

use super::layout;
use super::part::{ENTRY_POINT, OBSERVATIONS, Part, VARIANT};
use super::probes::Probes;
use super::structure::Structure;
use crate::guest;

/// A pseudo-name. A candidate that mentions it gets the side effects of the script's own implementation.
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
}

/// A statement of the set-up. It is left out unless something needs one of its names.
#[derive(Debug)]
struct Setup {
    text: String,
    mentions: Vec<String>,
    is_import: bool,
}

/// The function that holds a private fixture.
#[derive(Debug)]
struct FixtureFunction {
    /// The names that it takes as default arguments.
    captured: Vec<String>,
    /// The names that it leaves in the module.
    shared: Vec<String>,
    /// The set-up that a candidate must not get by naming it.
    secrets: BTreeSet<String>,
    /// False for a case that is itself about equality.
    may_guard: bool,
}

#[derive(Debug)]
pub struct SplicedScript {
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
    /// The fixture's text, indented if it has a function.
    fixture: String,
    function: Option<FixtureFunction>,
    /// For each name of the script, the dotted name that it refers to if an import binds it.
    import_targets: BTreeMap<String, Option<String>>,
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
    pub source: String,
    /// The numbers of the lines that hold the candidate.
    pub candidate_lines: Range<usize>,
}

impl SplicedScript {
    pub fn new(script: &Structure, stages: &[&Structure], probes: &Probes, scope: Scope) -> Self {
        let implementation = script.implementation(stages);
        let has_docstring = script.setup.first().is_some_and(Part::is_docstring);
        let futures = script.setup.iter().rposition(Part::is_future_import);
        let (opening, rest) = script.setup.split_at(futures.map_or(usize::from(has_docstring), |last| last + 1));
        let (solve, setup): (Vec<_>, Vec<_>) = rest.iter().partition(|part| part.defines_solve());

        let fixture = script.fixture(&implementation);
        let own_functions: BTreeSet<_> = fixture.iter().filter_map(|part| part.function_name()).collect();
        let mentioned = fixture.iter().flat_map(|part| part.mentions()).chain(Probes::BUILTINS);
        let needs: BTreeSet<_> =
            mentioned.filter(|name| !own_functions.contains(name) || implementation.contains(name)).collect();

        let declared = fixture.iter().flat_map(|part| &part.names.globals);
        let shared: BTreeSet<_> =
            implementation.iter().chain(declared).copied().filter(|name| needs.contains(name)).collect();
        let available = setup.iter().flat_map(|part| part.names.bound.iter().copied()).chain(BUILTINS.split(' '));
        let captured: BTreeSet<_> = available.filter(|name| needs.contains(name) && !shared.contains(name)).collect();
        let secrets = script.secrets(stages).into_iter();
        let secrets = secrets.filter(|name| !shared.contains(name) && !implementation.contains(name));
        let function = (scope == Scope::Private).then(|| FixtureFunction {
            captured: captured.into_iter().map(str::to_owned).collect(),
            shared: shared.iter().copied().map(str::to_owned).collect(),
            secrets: secrets.map(str::to_owned).collect(),
            may_guard: !stages.iter().any(|stage| may_override_equality(stage.source)),
        });
        // A copy of the whole script keeps its own copy of these functions.
        let is_secret = |part: &Part| {
            part.function_name().zip(function.as_ref()).is_some_and(|(name, it)| it.secrets.contains(name))
        };
        let text = probes.applied_to(script.source, &fixture);

        let (writers, effects) = index_setup(script, stages, &setup);
        let variant = script.variant().map(|(line, _)| line);
        let is_own = |part: &&&Part| part.writes().any(|name| implementation.contains(name));
        let reads_variant = solve.iter().chain(&setup).filter(is_own).any(|part| part.names.free.contains(VARIANT));
        let reserved_names =
            setup.iter().filter(|part| part.writes().any(|name| [VARIANT, OBSERVATIONS].contains(&name)));
        Self {
            opening: opening.iter().map(Part::text).collect(),
            setup: setup.iter().map(|part| Setup::new(part)).collect(),
            writers,
            effects,
            variant: variant.and_then(|line| setup.iter().position(|&part| std::ptr::eq(part, line))),
            fixture: if function.is_some() { layout::indent(&text) } else { text },
            needs: needs.into_iter().map(str::to_owned).collect(),
            import_targets: import_targets(script),
            around_body: around_body(&solve),
            original: solve.iter().map(|part| part.text()).collect(),
            fixture_statements: fixture
                .iter()
                .filter(|part| !is_secret(part))
                .chain(reserved_names)
                .map(|part| part.token_text())
                .collect(),
            shown_variant: variant.filter(|_| reads_variant).map(Part::token_text),
            function,
        }
    }

    /// Whether an import that binds `name` to `target` can run before the script's set-up.
    pub fn tolerates_import(&self, name: &str, target: &str) -> bool {
        name != "*" && self.import_targets.get(name).is_none_or(|known| known.as_deref() == Some(target))
    }

    /// The script that judges `candidate`, with `N` set to `variant` if one is given.
    pub fn splice(&self, candidate: &Candidate, variant: Option<u32>) -> Spliced {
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
        let call = self.function.as_ref().map(|function| function.write(&self.fixture, candidate, &mut source));
        let first_line = source.lines().count() + 1;
        let candidate_lines = first_line + candidate.added_lines..first_line + candidate.code.lines().count();
        source.push_str(&candidate.code);
        // The blank line keeps a backslash at the candidate's end from joining the next statement.
        source.push('\n');
        source.push_str(call.unwrap_or(&self.fixture));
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
        let is_import = part.is_import();
        let mentions = part.mentions().filter(|_| !is_import).map(str::to_owned).collect();
        Self { text: part.text(), mentions, is_import }
    }
}

/// Which statements write each name, and which run for their effect, as `random.seed(1)` does.
fn index_setup(
    script: &Structure,
    stages: &[&Structure],
    setup: &[&Part],
) -> (BTreeMap<String, Vec<usize>>, Vec<usize>) {
    let imported = script.imported();
    let functions: BTreeSet<_> = setup.iter().filter_map(|part| part.function_name()).collect();
    let edited: BTreeSet<_> = script.edited(stages).iter().map(|part| part.span().start).collect();
    let (mut writers, mut effects) = (BTreeMap::<String, Vec<usize>>::new(), Vec::new());
    for (index, part) in setup.iter().enumerate() {
        let changed = part.changed.iter().filter(|name| !imported.contains(*name));
        let mut written: Vec<_> = part.names.bound.iter().chain(changed).copied().collect();
        // A decorator, or a loop that calls `register(item)`, may fill a table that it does not name.
        let has_effect = match part.statement {
            Stmt::FunctionDef(function) => !function.decorator_list.is_empty(),
            Stmt::ClassDef(class) => !class.decorator_list.is_empty(),
            Stmt::For(_) | Stmt::While(_) | Stmt::If(_) | Stmt::With(_) => !part.names.free.is_disjoint(&functions),
            _ => false,
        } || written.is_empty();
        if written.contains(&"*") || has_effect && !edited.contains(&part.span().start) {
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

impl FixtureFunction {
    /// Adds the function to `source`, and gives the statement that calls it.
    fn write(&self, fixture: &str, candidate: &Candidate, source: &mut String) -> &'static str {
        let is_guarded =
            self.may_guard && [&candidate.imports, &candidate.code].iter().any(|it| may_override_equality(it));
        let guarded = is_guarded.then_some(ENTRY_POINT);
        let defaults = self.captured.iter().map(|name| format!("{name}={name}"));
        let parameters = guarded.map(str::to_owned).into_iter().chain(defaults).collect::<Vec<_>>();
        source.push_str(&format!("def _failmap_fixture({}):\n", parameters.join(", ")));
        let shared = self.shared.iter().filter(|name| Some(name.as_str()) != guarded);
        source.extend(shared.map(|name| format!("    global {name}\n")));
        source.push_str(fixture);
        // A name may have no value by now, as that of a loop that never ran.
        let named = self.secrets.intersection(&candidate.mentions);
        source.extend(named.map(|name| format!("{name} = None; del {name}\n")));
        if !is_guarded {
            return "_failmap_fixture()\n";
        }
        source.push_str(guest::source("score.guard"));
        "_failmap_fixture(_failmap_guarded(solve))\n"
    }
}

/// Whether the code may make an object that is equal to everything. Other code is spared the cost of `guard.py`.
fn may_override_equality(code: &str) -> bool {
    code.contains("__eq__") || code.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == "ANY")
}

fn import_targets(script: &Structure) -> BTreeMap<String, Option<String>> {
    let mentioned = script.parts().filter(|part| !part.defines_solve()).flat_map(Part::mentions);
    let mut import_targets: BTreeMap<_, _> =
        mentioned.chain(Probes::BUILTINS).map(|name| (name.to_owned(), None)).collect();
    import_targets.extend(script.parts().flat_map(Part::imports).map(|(name, target)| (name.to_owned(), Some(target))));
    import_targets
}

/// The decorators and signature of `solve`, and what follows it, such as `solve = cache(solve)`.
fn around_body(solve: &[&Part]) -> Option<(String, String)> {
    let at = solve.iter().rposition(|part| part.function().is_some())?;
    Some((format!("{}\n", solve[at].signature()?), solve[at + 1..].iter().map(|part| part.text()).collect()))
}
