//! Finds the expected values that a fixture does not record: whatever it compares with a result by itself, as
//! `sorted(rows)` in `check("order", solve(rows) == sorted(rows), True)`.
//!
//! Each is marked, so that a run tells its values: `_failmap_read(0, (sorted(rows)), 0, 0)`. A mark too many costs
//! only time, since `control` holds a value against a sample only if a check depends on the change.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{BoolOp, CmpOp, Comprehension, Expr, ExprCall, ExprContext, ExprSubscript, Stmt};
use ruff_text_size::Ranged;

use super::division::Division;
use super::layout;
use super::origins::{Origin, Origins, Variables, arguments, items};
use super::part::{ENTRY_POINT, Part, each_expression, each_subexpression, root_name};
use crate::syntax::Names;

/// The key under which a check records its expected value.
const EXPECTED: &str = "expected";
/// These give the items that they are given.
const COPIES: [&str; 4] = ["list", "set", "sorted", "tuple"];

#[derive(Debug)]
pub enum Mark {
    /// A value that meets a result in a comparison, a sum, a call or a loop.
    Expectation {
        /// It cannot be bent if all the expressions of one of these lists are [`Mark::Pinned`].
        unless: Vec<Vec<String>>,
        /// The sample's inputs from which it may be computed.
        inputs: BTreeSet<String>,
        /// Whether the check records it as its expected value.
        is_recorded: bool,
    },
    /// What a helper that the fixture takes from the sample says about a result.
    Verdict,
    /// An expression that a check tests by itself, as `rows` in `check("in place", rows, [1, 2])`.
    Pinned {
        text: String,
        /// The sample's inputs that it reads.
        inputs: BTreeSet<String>,
        /// Whether those are the same objects in every call.
        is_lasting: bool,
    },
    /// The value of a check that only looks at what became of an argument.
    Look,
}

#[derive(Debug, Default)]
pub struct Marks {
    /// By number.
    pub all: Vec<Mark>,
    /// The marked text of statements, by their token text, which is the same in every stage.
    texts: BTreeMap<String, String>,
}

/// A mark with its place in the source.
struct Placed {
    mark: Mark,
    span: Range<usize>,
    /// Whether the sample may run between the expression and its use.
    is_early: bool,
    /// Whether it is a list that may be rearranged.
    is_unordered: bool,
}

impl Marks {
    /// Empty if the fixture compares nothing but what it records, which is the usual case.
    pub fn new(division: &Division) -> Self {
        let origins = Origins::new(division);
        let reporters =
            origins.parts.iter().filter(|it| it.is_reporter()).filter_map(|it| it.function_name()).collect();
        let (part, found, results) = (origins.parts[0], Vec::new(), Vec::new());
        let mut walk = MarkWalk { origins: &origins, division, reporters, part, found, results };
        let mut by_part = Vec::new();
        for &part in &origins.parts {
            walk.part = part;
            walk.visit_stmt(part.statement);
            by_part.push((part, std::mem::take(&mut walk.found)));
        }
        let marks = || by_part.iter().flat_map(|(_, found)| found).map(|placed| &placed.mark);
        let (mut pinned, mut tested) = (BTreeSet::new(), BTreeSet::new());
        for mark in marks() {
            if let Mark::Pinned { text, inputs, .. } = mark {
                pinned.insert(text.clone());
                tested.extend(inputs.iter().cloned());
            }
        }
        // A recorded value needs a mark only to be excused.
        let matters = |mark: &Mark| match mark {
            Mark::Expectation { unless, inputs, is_recorded } => {
                !is_recorded
                    || unless.iter().any(|texts| texts.iter().all(|text| pinned.contains(text)))
                    || !inputs.is_disjoint(&tested)
            }
            Mark::Verdict => true,
            Mark::Pinned { .. } | Mark::Look => false,
        };
        let mut result = Self::default();
        if marks().any(matters) {
            for (part, mut found) in by_part {
                found.retain(|it| matters(&it.mark) || matches!(it.mark, Mark::Pinned { .. } | Mark::Look));
                result.add(part, found);
            }
        }
        result
    }

    fn add(&mut self, part: &Part, found: Vec<Placed>) {
        // Where calls start or end at one place, the outer one comes first and ends last.
        let mut edits = Vec::new();
        for Placed { mark, span, is_early, is_unordered } in found {
            let (number, length) = (self.all.len() as isize, span.len() as isize);
            edits.push(((span.start, -length, number), format!("_failmap_read({number}, (")));
            let flags = format!("), {}, {})", u8::from(is_early), u8::from(is_unordered));
            edits.push(((span.end, isize::MIN + length, -number), flags));
            self.all.push(mark);
        }
        edits.sort();
        let start = part.span().start;
        let edits = edits.into_iter().map(|((at, ..), text)| (at - start..at - start, text));
        self.texts.insert(part.token_text(), layout::edit(&part.text(), edits));
    }

    pub fn text(&self, part: &Part) -> String {
        let marked = (!self.all.is_empty()).then(|| self.texts.get(&part.token_text())).flatten();
        marked.cloned().unwrap_or_else(|| part.text())
    }
}

struct MarkWalk<'w, 's, 'a> {
    origins: &'w Origins<'s, 'a>,
    division: &'w Division<'s, 'a>,
    reporters: BTreeSet<&'a str>,
    part: &'s Part<'a>,
    found: Vec<Placed>,
    /// The slices that a check compares whole, as `rows[:solve(rows)] == [1, 2]` does. Their items are results.
    results: Vec<&'a Expr>,
}

impl<'a> MarkWalk<'_, '_, 'a> {
    fn read_by(&self, expression: &'a Expr) -> Variables<'a> {
        self.origins.read_by(self.part, expression)
    }

    fn origin(&self, expression: &'a Expr) -> Origin {
        self.origins.of(&self.read_by(expression))
    }

    fn text(&self, expression: &Expr) -> String {
        self.division.script.source[expression.range()].split_whitespace().collect()
    }

    fn place(&mut self, mark: Mark, expression: &Expr, is_early: bool) {
        let value = expression.as_starred_expr().map_or(expression, |starred| &starred.value);
        self.found.push(Placed { mark, span: value.range().into(), is_early, is_unordered: false });
    }

    /// Marks each operand that owes less to the sample than another. `recorded` is the one that a check records.
    fn meet(&mut self, operands: &[&'a Expr], recorded: Option<&Expr>) {
        let origins: Vec<_> = operands.iter().map(|operand| self.origin(operand)).collect();
        for (index, &operand) in operands.iter().enumerate() {
            let others = || (0..operands.len()).filter(|&other| other != index && origins[other] > Origin::Fixture);
            let Some(result) = others().max_by_key(|&other| origins[other]) else { continue };
            let read = self.read_by(operand);
            let may_be_own = !read.is_disjoint(&self.origins.inputs) || !read.is_disjoint(&self.origins.mixed);
            if (origins[index] < origins[result] || may_be_own) && self.is_value(operand, &read) {
                let mut unless = self.excuses(operand, &read);
                unless.extend((others().count() == 1).then(|| vec![self.text(operands[result])]));
                let is_recorded = recorded.is_some_and(|it| std::ptr::eq(it, operand));
                let is_early = others().any(|other| other > index && has_call(operands[other]));
                let inputs = self.origins.inputs_behind(&read);
                self.place(Mark::Expectation { unless, inputs, is_recorded }, operand, is_early);
            }
        }
    }

    /// Which object a name stands for cannot be bent, though what the object holds may rightly change.
    fn meet_by_identity(&mut self, operands: &[&'a Expr]) {
        let before = self.found.len();
        self.meet(operands, None);
        let is_name =
            |it: &Placed| operands.iter().any(|one| one.is_name_expr() && it.span == Range::from(one.range()));
        let added = self.found.split_off(before);
        self.found.extend(added.into_iter().filter(|it| !is_name(it)));
    }

    /// A list that is cut where the sample says, as after a partition, is the sample's to rearrange.
    fn meet_in_slice(&mut self, whole: &'a Expr, item: &'a ExprSubscript) {
        let before = self.found.len();
        if !self.results.iter().any(|result| std::ptr::eq(*result, whole)) {
            self.meet(&[&item.value, &item.slice], None);
        }
        for placed in &mut self.found[before..] {
            placed.is_unordered = true;
        }
    }

    /// Notes the slices in `side` that must equal something that the sample was not given.
    fn note_results(&mut self, side: &'a Expr, other: &'a Expr) {
        let read = self.read_by(other);
        if self.origins.of(&read) > Origin::Fixture || !read.is_disjoint(&self.origins.inputs) {
            return;
        }
        let is_copy = |call: &ExprCall| call.func.as_name_expr().is_some_and(|it| COPIES.contains(&it.id.as_str()));
        match side {
            Expr::Subscript(_) => self.results.push(side),
            Expr::Call(call) if is_copy(call) => call.arguments.args.iter().for_each(|it| self.note_results(it, other)),
            _ => items(side).into_iter().flatten().for_each(|item| self.note_results(item, other)),
        }
    }

    /// Marks what a loop goes through, if its body reads results that it does not ask for.
    fn meet_in_loop(&mut self, items: &'a Expr, body: &Variables<'a>) {
        let read = self.read_by(items);
        let calls = body.iter().any(|(_, name)| *name == ENTRY_POINT);
        if !calls && self.origins.of(&read) < self.origins.of(body) && self.is_value(items, &read) {
            let (unless, inputs) = (self.excuses(items, &read), self.origins.inputs_behind(&read));
            self.place(Mark::Expectation { unless, inputs, is_recorded: false }, items, false);
        }
    }

    fn meet_in_comprehension(&mut self, whole: &'a Expr, clauses: &'a [Comprehension]) {
        for clause in clauses {
            self.meet_in_loop(&clause.iter, &self.read_by(whole));
        }
    }

    /// Whether it is data that may vary, other than the one that `check` itself records.
    fn is_value(&self, operand: &Expr, read: &Variables) -> bool {
        let is_data = match operand {
            Expr::Name(name) => {
                name.ctx == ExprContext::Load
                    && !self.origins.definitions.contains(name.id.as_str())
                    && !(self.part.is_reporter() && records(self.part, &name.id))
            }
            Expr::Tuple(index) => !index.iter().any(Expr::is_slice_expr),
            _ => !operand.is_slice_expr() && !operand.is_lambda_expr(),
        };
        is_data && !read.is_empty() && !read.contains(&(None, ENTRY_POINT))
    }

    /// The operand itself, or all its variables.
    fn excuses(&self, operand: &Expr, read: &Variables) -> Vec<Vec<String>> {
        let is_fixed = |name: &str| self.origins.definitions.contains(name) && !self.division.shared.contains(name);
        let names: Vec<_> =
            read.iter().filter(|(_, name)| !is_fixed(name)).map(|(_, name)| (*name).to_owned()).collect();
        [vec![self.text(operand)], names].into_iter().filter(|texts| !texts.is_empty()).collect()
    }

    fn call(&mut self, whole: &'a Expr, call: &'a ExprCall) {
        let values: Vec<_> = arguments(call).collect();
        let callee = root_name(&call.func).unwrap_or_default();
        if call.func.is_name_expr() && self.reporters.contains(callee) {
            let expected = call.arguments.find_argument_value(EXPECTED, 2);
            if let Some((actual, expected)) = call.arguments.find_argument_value("actual", 1).zip(expected) {
                let read = self.read_by(actual);
                if self.origin(whole) == Origin::Fixture && !read.is_empty() && read.is_subset(&self.origins.inputs) {
                    self.place(Mark::Look, actual, false);
                }
                self.pin(actual, expected);
                self.note_results(actual, expected);
            }
            self.meet(values.get(1..).unwrap_or_default(), expected);
        } else if self.division.shared.contains(callee) && self.origin(&call.func) > Origin::Fixture {
            if callee != ENTRY_POINT && values.iter().any(|value| self.origin(value) == Origin::Solve) {
                self.place(Mark::Verdict, whole, false);
            }
        } else {
            let receiver = call.func.as_attribute_expr().map(|method| &*method.value);
            self.meet(&receiver.into_iter().chain(values).collect::<Vec<_>>(), None);
        }
    }

    /// Marks the parts of `actual` that must equal something on which they have no influence.
    fn pin(&mut self, actual: &'a Expr, expected: &'a Expr) {
        let is_true = expected.as_boolean_literal_expr().is_some_and(|literal| literal.value);
        match (actual, items(actual)) {
            (_, Some(parts)) => {
                let pairs = items(expected).filter(|pairs| pairs.len() == parts.len());
                for (index, part) in parts.iter().enumerate() {
                    self.pin(part, pairs.map_or(expected, |pairs| &pairs[index]));
                }
            }
            (Expr::BoolOp(all), _) if is_true && all.op == BoolOp::And => {
                all.values.iter().for_each(|value| self.pin(value, expected));
            }
            (Expr::Compare(test), _) if is_true && *test.ops == [CmpOp::Eq] => {
                self.pin(&test.left, &test.comparators[0]);
                self.pin(&test.comparators[0], &test.left);
            }
            _ => {
                let (read, other) = (self.read_by(actual), self.read_by(expected));
                let is_own = self.origins.of(&read) == Origin::Fixture;
                let is_argument = is_own
                    && self.origins.of(&other) == Origin::Fixture
                    && !read.is_disjoint(&self.origins.inputs)
                    && read.is_disjoint(&other);
                if (other.is_empty() || is_argument) && self.is_value(actual, &read) {
                    let inputs = || read.intersection(&self.origins.inputs).filter(|_| is_own);
                    let is_lasting = inputs().all(|&input| self.origins.is_bound_once(input));
                    let inputs = inputs().map(|(_, name)| (*name).to_owned()).collect();
                    self.place(Mark::Pinned { text: self.text(actual), inputs, is_lasting }, actual, false);
                }
            }
        }
    }
}

impl<'a> Visitor<'a> for MarkWalk<'_, '_, 'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::For(each) => {
                self.meet_in_loop(&each.iter, &self.origins.variables(self.part, Names::of(&each.body).free));
            }
            Stmt::AugAssign(assign) => {
                self.meet_in_loop(&assign.value, &self.origins.variables(self.part, root_name(&assign.target)));
            }
            _ => {}
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            // A call inside may show in the text.
            Expr::FString(_) | Expr::TString(_) => return,
            Expr::Compare(test) => {
                let operands: Vec<_> = [&*test.left].into_iter().chain(&test.comparators).collect();
                if let ([CmpOp::Eq], &[left, right]) = (&*test.ops, &operands[..]) {
                    self.note_results(left, right);
                    self.note_results(right, left);
                }
                if test.ops.iter().all(|op| matches!(op, CmpOp::Is | CmpOp::IsNot)) {
                    self.meet_by_identity(&operands);
                } else {
                    self.meet(&operands, None);
                }
            }
            Expr::BinOp(sum) => self.meet(&[&sum.left, &sum.right], None),
            Expr::Subscript(item) if item.ctx != ExprContext::Load => {}
            Expr::Subscript(item) if item.slice.is_slice_expr() => self.meet_in_slice(expression, item),
            Expr::Subscript(item) => self.meet(&[&item.value, &item.slice], None),
            Expr::Set(set) => self.meet(&set.iter().collect::<Vec<_>>(), None),
            Expr::Call(call) => self.call(expression, call),
            Expr::Generator(each) => self.meet_in_comprehension(expression, &each.generators),
            Expr::ListComp(each) => self.meet_in_comprehension(expression, &each.generators),
            Expr::SetComp(each) => self.meet_in_comprehension(expression, &each.generators),
            Expr::DictComp(each) => self.meet_in_comprehension(expression, &each.generators),
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }
}

fn has_call(expression: &Expr) -> bool {
    let mut found = false;
    each_subexpression(expression, |inner| found |= inner.is_call_expr());
    found
}

/// Whether a function such as `check` records this variable as the expected value.
fn records(reporter: &Part, name: &str) -> bool {
    let is_name = |value: &Expr| value.as_name_expr().is_some_and(|it| it.id == name);
    let is_key = |key: &Expr| key.as_string_literal_expr().is_some_and(|text| text.value.to_str() == EXPECTED);
    let mut found = false;
    each_expression(reporter.statement, |expression| {
        found |= match expression {
            Expr::Dict(dict) => dict.iter().any(|item| item.key.as_ref().is_some_and(is_key) && is_name(&item.value)),
            Expr::Call(call) => call.arguments.find_keyword(EXPECTED).is_some_and(|it| is_name(&it.value)),
            _ => false,
        };
    });
    found
}
