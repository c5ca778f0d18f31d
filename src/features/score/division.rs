//! Decides which statements of a script each process gets, and whose definition of a name the checks use.
//!
//! The sample gets the implementation alone. The fixture keeps its own copy of each helper, constant and class that
//! it needs, so that a sample cannot bend a check by redefining one. It takes the sample's only where the case shows
//! the name to be under repair, or to be state that `solve` changes.

use std::collections::BTreeSet;

use ruff_python_ast::statement_visitor::{self, StatementVisitor};
use ruff_python_ast::{Expr, Stmt, StmtClassDef, helpers};

use super::part::{ENTRY_POINT, OBSERVATIONS, Part, VARIANT, each_expression};
use super::patches::{self, Patches};
use super::structure::{Structure, pairs, reach};
use super::tallies::tallies;

type NameSet<'a> = BTreeSet<&'a str>;

const COMPARISONS: [&str; 5] = ["__eq__", "__ge__", "__gt__", "__le__", "__lt__"];

/// How much of the sample the checks see.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// All that they would see in one process.
    Full,
    /// Only what `solve` returns. It gets copies of its arguments, and of the variables that the checks set.
    ResultsOnly,
}

pub struct Division<'s, 'a> {
    pub script: &'s Structure<'a>,
    pub sharing: Sharing,
    /// The names of the implementation, which a sample may use or replace.
    pub visible: NameSet<'a>,
    /// The set-up that a sample may get, without the old `solve`.
    pub sample_setup: Vec<&'s Part<'a>>,
    pub fixture_setup: Vec<&'s Part<'a>>,
    /// The names that the fixture takes from the sample, and that the two keep alike.
    pub shared: NameSet<'a>,
    /// The names that each defines for itself.
    pub common: NameSet<'a>,
    /// The methods of the sample's classes, and the private attributes that the implementation uses.
    pub members: BTreeSet<String>,
    /// The attributes of the fixture's objects that the sample may only read.
    pub tallies: BTreeSet<String>,
    /// The dotted names of what the fixture may replace, other than shared names.
    pub patches: BTreeSet<String>,
    /// Where each statement starts that does so.
    patching: BTreeSet<usize>,
    /// The shared definitions that a repair may change, and the shared variables that the implementation changes.
    pub under_repair: NameSet<'a>,
    pub outputs: NameSet<'a>,
    /// Where each statement starts that a repair has touched.
    edited: BTreeSet<usize>,
    imported: NameSet<'a>,
    functions: NameSet<'a>,
}

impl<'s, 'a> Division<'s, 'a> {
    /// The error says why the script cannot be divided.
    pub fn new(script: &'s Structure<'a>, stages: &[&Structure], sharing: Sharing) -> Result<Self, String> {
        let mut division = Self {
            script,
            sharing,
            visible: visible(script, stages),
            sample_setup: Vec::new(),
            fixture_setup: Vec::new(),
            shared: NameSet::new(),
            common: NameSet::new(),
            members: BTreeSet::new(),
            tallies: BTreeSet::new(),
            patches: BTreeSet::new(),
            patching: BTreeSet::new(),
            under_repair: NameSet::new(),
            outputs: NameSet::new(),
            edited: script.edited(stages).iter().map(|part| part.span().start).collect(),
            imported: script.imported(),
            functions: script.setup.iter().filter_map(Part::function_name).collect(),
        };
        let patches = Patches::new(script, &division.visible);
        let state = division.state(stages, &patches);
        division.sample_setup = division.choose_sample_setup(&state)?;
        division.find_patches(&patches);
        let samples = division.names_of_sample(&state);
        let (setup, needed) = division.choose_fixture_setup(&samples, &state);
        let (needed, set) = (needed.intersection(&division.visible), division.set_by_checks());
        (division.shared, division.common) = needed.partition(|name| samples.contains(*name) || set.contains(*name));
        division.patches.retain(|it| it.strip_prefix(patches::SCRIPT).is_none_or(|it| !division.shared.contains(it)));
        let shared = || division.shared.iter().copied().filter(|&name| name != ENTRY_POINT);
        division.under_repair = shared().filter(|name| !state.contains(name)).collect();
        let own = script.setup.iter().filter(|part| part.writes().any(|name| division.visible.contains(name)));
        let changed: NameSet = own.flat_map(Part::changes_later).collect();
        division.outputs = shared().filter(|name| changed.contains(name)).collect();
        let fixture = setup.iter().copied().chain(&script.checks);
        division.tallies = tallies(fixture.filter(|it| !it.writes().any(|it| division.visible.contains(it))), stages);
        division.fixture_setup = setup;
        division.members = stages.iter().flat_map(|stage| members(stage, stages, &division.common)).collect();
        Ok(division)
    }

    /// The names that a statement gives a value. Calling a function of a module does not count.
    pub fn written(&self, part: &Part<'a>) -> NameSet<'a> {
        part.names.bound.iter().chain(part.changed.difference(&self.imported)).copied().collect()
    }

    /// Whether a statement runs for more than the names that it writes, as `random.seed(1)` does.
    pub fn is_effect(&self, part: &Part<'a>) -> bool {
        // A decorator, or a loop that calls `register(item)`, may fill a table that it does not name.
        let may_register = match part.statement {
            Stmt::FunctionDef(function) => !function.decorator_list.is_empty(),
            Stmt::ClassDef(class) => !class.decorator_list.is_empty(),
            Stmt::For(_) | Stmt::While(_) | Stmt::If(_) | Stmt::With(_) => {
                !part.names.free.is_disjoint(&self.functions)
            }
            _ => false,
        };
        part.names.bound.contains("*") || (may_register || self.written(part).is_empty()) && !self.is_edited(part)
    }

    /// Whether a statement may write the fixture's files, which may hold an expected value.
    fn prepares_files(&self, part: &Part<'a>) -> bool {
        if !self.setup().any(Part::may_use_files) {
            return false;
        }
        let runs_on_files = |part: &Part<'a>| {
            let calls = self.reached_from(part);
            let mut functions = self.setup().filter(|it| it.function_name().is_some_and(|name| calls.contains(name)));
            !part.is_definition() && !part.is_import() && (part.may_use_files() || functions.any(Part::may_use_files))
        };
        // An implementation that reads a file as it loads must have it by then.
        let is_own = |part: &&Part<'a>| !self.written(part).is_disjoint(&self.visible);
        runs_on_files(part) && !self.setup().filter(is_own).any(runs_on_files)
    }

    pub fn is_patching(&self, part: &Part) -> bool {
        self.patching.contains(&part.span().start)
    }

    fn find_patches(&mut self, patches: &Patches<'s, 'a>) {
        let is_given = |part: &Part| self.sample_setup.iter().any(|given| given.span() == part.span());
        let own: Vec<_> = self.setup().filter(|part| !is_given(part)).chain(&self.script.checks).collect();
        for part in own {
            let targets = patches.targets(part);
            self.patching.extend((!targets.is_empty()).then_some(part.span().start));
            self.patches.extend(targets);
        }
    }

    fn set_by_checks(&self) -> NameSet<'a> {
        self.script.checks.iter().flat_map(|part| part.names.bound.iter().copied()).collect()
    }

    pub fn is_edited(&self, part: &Part) -> bool {
        self.edited.contains(&part.span().start)
    }

    /// The statements of the set-up, apart from those that must open a script and those of the old `solve`.
    fn setup(&self) -> impl Iterator<Item = &'s Part<'a>> + use<'s, 'a> {
        self.script
            .setup
            .iter()
            .filter(|part| !part.is_docstring() && !part.is_future_import() && !part.defines_solve())
    }

    /// Every name that running `part` may touch.
    pub fn reached_from(&self, part: &Part<'a>) -> NameSet<'a> {
        reach(part.mentions(), self.script.uses())
    }

    /// The variables of the implementation that change while the checks run.
    fn state(&self, stages: &[&Structure], patches: &Patches<'s, 'a>) -> NameSet<'a> {
        let changed: BTreeSet<&str> =
            stages.iter().flat_map(|stage| stage.parts()).flat_map(Part::changes_later).collect();
        let in_checks = self.script.checks.iter().flat_map(Part::writes);
        let empty = self.setup().filter(|part| is_empty_container(part)).flat_map(Part::writes);
        let found: NameSet =
            in_checks.chain(empty).chain(self.script.parts().flat_map(|it| patches.tables(it))).collect();
        let classes: NameSet = self.setup().filter(|part| part.is_definition()).flat_map(Part::writes).collect();
        let is_state = |name: &&str| (found.contains(name) || changed.contains(name)) && !classes.contains(name);
        self.visible.iter().copied().filter(is_state).collect()
    }

    fn choose_sample_setup(&self, state: &NameSet<'a>) -> Result<Vec<&'s Part<'a>>, String> {
        let is_open = |name: &str| self.visible.contains(name) || self.imported.contains(name) || name == VARIANT;
        let used = reach(self.script.checks.iter().flat_map(Part::mentions), self.script.uses());
        // The variable of a loop is nobody's, if the checks set it again.
        let rebound = self.set_by_checks();
        let bound = self.setup().flat_map(|part| {
            part.names.bound.iter().copied().filter(|name| !(part.statement.is_for_stmt() && rebound.contains(name)))
        });
        let closed: NameSet = bound.filter(|name| !is_open(name)).collect();
        let secrets: NameSet = closed.intersection(&used).copied().collect();

        let (mut effects, mut helpers) = (BTreeSet::new(), NameSet::new());
        for part in self.setup().filter(|part| self.is_effect(part) || self.written(part).is_empty()) {
            let reached = self.reached_from(part);
            let is_implementations = reached.is_disjoint(&closed) || !reached.is_disjoint(state);
            if is_implementations
                && reached.is_disjoint(&secrets)
                && !part.statement.is_assert_stmt()
                && !self.prepares_files(part)
            {
                effects.insert(part.span().start);
                helpers.extend(reached);
            }
        }
        let is_wanted = |part: &&Part<'a>| {
            effects.contains(&part.span().start)
                || self.written(part).iter().any(|name| is_open(name) || helpers.contains(name))
        };
        let chosen: Vec<_> = self.setup().filter(is_wanted).collect();
        match chosen.iter().flat_map(|part| self.written(part)).find(|name| secrets.contains(name)) {
            Some(name) => {
                Err(format!("one statement defines both a part of its implementation and the checks' `{name}`"))
            }
            None => Ok(chosen),
        }
    }

    /// The names of the implementation for which the fixture has no definition of its own.
    fn names_of_sample(&self, state: &NameSet<'a>) -> NameSet<'a> {
        let mut names = NameSet::from([ENTRY_POINT]);
        if self.sharing == Sharing::Full {
            names.extend(self.set_by_checks());
            names.extend(self.setup().filter(|part| self.is_edited(part)).flat_map(Part::writes));
            names.extend(
                state.iter().copied().chain(self.checked_directly(state)).chain(self.classes_without_equality()),
            );
        }
        // Names that one statement writes go together, and so does a class with its subclasses.
        let together = self.setup().flat_map(|part| {
            let bases = part.statement.as_class_def_stmt().into_iter().flat_map(base_names);
            let written = self.written(part);
            pairs(written.iter().copied().chain(bases), &written).collect::<Vec<_>>()
        });
        let is_visible = |name: &&str| self.visible.contains(name);
        reach(names.into_iter().filter(is_visible), together.filter(|(_, name)| is_visible(name)))
    }

    /// The names in those checks that `solve` has no part in. Such a check can only be a test of a helper.
    fn checked_directly(&self, state: &NameSet<'a>) -> NameSet<'a> {
        let is_fixtures = |name: &&str| !self.visible.contains(name) && !self.imported.contains(name);
        let reporters: NameSet = self.script.parts().filter(|part| part.is_reporter()).flat_map(Part::writes).collect();
        let parts = || self.script.parts().filter(|part| !part.is_reporter() && !part.defines_solve());
        let variables: NameSet = parts()
            .filter(|part| !part.is_definition())
            .flat_map(|part| self.written(part))
            .filter(is_fixtures)
            .collect();
        // A statement may leave what `solve` gave it in any variable that it names.
        let flows = parts().flat_map(|part| {
            let named = part.names.free.intersection(&variables).copied().filter(|_| !part.is_definition());
            let receivers = self.written(part).into_iter().chain(named);
            let receivers = receivers.filter(|name| ![VARIANT, OBSERVATIONS].contains(name)).collect();
            pairs(part.names.free.iter().copied(), &receivers).collect::<Vec<_>>()
        });
        let derived = reach(state.iter().copied().chain([ENTRY_POINT]), flows);
        let is_direct =
            |part: &&Part| !part.names.free.is_disjoint(&reporters) && part.names.free.is_disjoint(&derived);
        let named = self.script.checks.iter().filter(is_direct).flat_map(Part::mentions);
        let uses = parts().flat_map(|part| pairs(part.writes().filter(is_fixtures), &part.names.free));
        reach(named, uses)
    }

    /// The classes whose instances can only be used, and never compared. The fixture loses nothing by taking the
    /// sample's, whose repair may lie in a method.
    fn classes_without_equality(&self) -> NameSet<'a> {
        let mut compared = NameSet::new();
        for part in self.script.parts() {
            compared.extend(part.statement.as_class_def_stmt().into_iter().flat_map(base_names));
            if !part.writes().any(|name| self.visible.contains(name)) {
                each_expression(part.statement, |expression| {
                    if expression.is_compare_expr() {
                        compared.extend(self.visible.iter().filter(|&&name| mentions(expression, name)));
                    }
                });
            }
        }
        let classes = self.setup().filter_map(|part| part.statement.as_class_def_stmt());
        let is_plain = |class: &&StmtClassDef| {
            class.bases().is_empty()
                && class.decorator_list.is_empty()
                && !method_names(class).any(|name| COMPARISONS.contains(&name))
        };
        classes.filter(is_plain).map(|class| class.name.as_str()).filter(|name| !compared.contains(name)).collect()
    }

    /// The set-up that the checks need, and the names that they reach.
    fn choose_fixture_setup(&self, samples: &NameSet<'a>, state: &NameSet<'a>) -> (Vec<&'s Part<'a>>, NameSet<'a>) {
        let own: Vec<_> = self.setup().filter(|part| self.written(part).is_disjoint(samples)).collect();
        let runs_anyway = |part: &Part<'a>| {
            let is_given = self.sample_setup.iter().any(|given| std::ptr::eq(*given, part));
            // A record that `solve` returns is then a real one, also for `dataclasses.asdict`.
            is_record(part) && self.visible.iter().any(|name| part.names.bound.contains(name))
                || (self.is_effect(part) || self.prepares_files(part))
                    && self.written(part).is_disjoint(&self.visible)
                    && !(is_given && self.reached_from(part).intersection(state).any(|name| samples.contains(name)))
        };
        let roots = self.script.checks.iter().chain(own.iter().copied().filter(|part| runs_anyway(part)));
        let uses = own
            .iter()
            .flat_map(|part| pairs(self.written(part).into_iter(), &part.mentions().collect()).collect::<Vec<_>>());
        // Only a name that exists can be patched.
        let is_patched = |name: &&str| self.patches.iter().any(|target| patches::script_name(target) == Some(name));
        let patched = self.script.setup.iter().flat_map(Part::writes).filter(is_patched);
        let needed = reach(roots.flat_map(Part::mentions).chain(patched), uses);
        let is_needed = |part: &&Part<'a>| runs_anyway(part) || !self.written(part).is_disjoint(&needed);
        (own.iter().copied().filter(is_needed).collect(), needed)
    }
}

/// The implementation, with what a repair may need and the old `solve` forgot: the names that another stage's `solve`
/// uses, and the constants that the checks do not.
fn visible<'a>(script: &Structure<'a>, stages: &[&Structure]) -> NameSet<'a> {
    let elsewhere: BTreeSet<&str> = stages.iter().flat_map(|stage| stage.implementation(stages)).collect();
    let used = reach(script.checks.iter().flat_map(Part::mentions), script.uses());
    let forgotten = script.setup.iter().flat_map(|part| {
        let is_constant = assigned_value(part).is_some_and(Expr::is_literal_expr);
        let is_open = |name: &&str| elsewhere.contains(name) || is_constant && !used.contains(name) && *name != VARIANT;
        part.names.bound.iter().copied().filter(is_open).collect::<Vec<_>>()
    });
    forgotten.chain(script.implementation(stages)).collect()
}

fn assigned_value<'a>(part: &Part<'a>) -> Option<&'a Expr> {
    match part.statement {
        Stmt::Assign(assignment) => Some(&assignment.value),
        Stmt::AnnAssign(assignment) => assignment.value.as_deref(),
        _ => None,
    }
}

fn mentions(expression: &Expr, name: &str) -> bool {
    helpers::any_over_expr(expression, |inner| inner.as_name_expr().is_some_and(|found| found.id == name))
}

fn base_names(class: &StmtClassDef) -> impl Iterator<Item = &str> {
    class.bases().iter().filter_map(|base| Some(base.as_name_expr()?.id.as_str()))
}

fn method_names(class: &StmtClassDef) -> impl Iterator<Item = &str> {
    class.body.iter().filter_map(|statement| Some(statement.as_function_def_stmt()?.name.as_str()))
}

/// Whether it defines a class that holds data and has no behaviour that could need a repair.
fn is_record(part: &Part) -> bool {
    part.statement
        .as_class_def_stmt()
        .is_some_and(|class| method_names(class).all(|name| ["__init__", "__post_init__"].contains(&name)))
}

fn is_empty_container(part: &Part) -> bool {
    match assigned_value(part) {
        Some(Expr::List(list)) => list.is_empty(),
        Some(Expr::Dict(dict)) => dict.is_empty(),
        Some(Expr::Call(call)) => {
            ["Counter", "OrderedDict", "defaultdict", "deque", "dict", "list", "set"].iter().any(|name| {
                let is_empty = call.arguments.is_empty() || *name == "defaultdict";
                let attribute = call.func.as_attribute_expr().is_some_and(|it| it.attr.as_str() == *name);
                is_empty && (attribute || mentions(&call.func, name))
            })
        }
        _ => false,
    }
}

fn members(stage: &Structure, stages: &[&Structure], common: &NameSet) -> Vec<String> {
    struct Methods(Vec<String>);
    impl StatementVisitor<'_> for Methods {
        fn visit_stmt(&mut self, statement: &Stmt) {
            if let Stmt::ClassDef(class) = statement {
                self.0.extend(method_names(class).map(str::to_owned));
                let calls = class.decorator_list.iter().filter_map(|decorator| decorator.expression.as_call_expr());
                let mut orders = calls.filter_map(|call| call.arguments.find_keyword("order"));
                self.0.extend(orders.next().map(|_| "__lt__".to_owned()));
            }
            statement_visitor::walk_stmt(self, statement);
        }
    }
    let (implementation, mut found) = (stage.implementation(stages), Methods(Vec::new()));
    for part in stage.setup.iter().filter(|part| part.writes().any(|name| implementation.contains(name))) {
        if !part.writes().any(|name| common.contains(name)) {
            found.visit_stmt(part.statement);
        }
        each_expression(part.statement, |expression| {
            let name = expression.as_attribute_expr().map(|attribute| attribute.attr.as_str());
            found.0.extend(name.filter(|name| name.starts_with('_') && !name.ends_with("__")).map(str::to_owned));
        });
    }
    found.0
}
