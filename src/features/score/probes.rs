//! The lines that failmap adds to a fixture to see into its run, and the marks that they print.
//!
//! A mark is a line of stdout that starts with [`MARK`] and one of the words below.

use std::ops::Range;

use ruff_python_ast::{Expr, StmtFunctionDef};
use ruff_text_size::Ranged;

use super::computed::ResultFlow;
use super::layout;
use super::part::{ENTRY_POINT, OBSERVATIONS, Part, each_expression};
use super::sites::{self, CheckSite};
use super::structure::Structure;
use crate::guest;

pub const MARK: &str = "\nfailmap: ";
/// The fixture is about to print its result. A result line before this mark is the candidate's.
pub const RESULT: &str = "result";
/// Gives the index of a check whose expected value comes from `solve`.
pub const COMPUTED: &str = "computed";
/// Gives the next check's actual value, before anything could compare it with the expected one or alter it.
pub const SEEN: &str = "seen";
/// Gives a call of `solve` as a JSON list: its source, and the call with the values of its arguments.
pub const CALL: &str = "call";

/// What a fixture is run for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// To judge by the result line alone, for a fixture that [`SEEN`] marks would disturb.
    Plain,
    Watch,
    /// Like `Watch`, with [`CALL`] marks for a person to read.
    Trace,
    /// To apply the case's rule to values that another run printed. `referee.py` supplies the functions.
    Referee,
}

pub struct Probes {
    /// Definitions that go first in the fixture.
    prelude: String,
    /// Text to insert at offsets of the script.
    insertions: Vec<(usize, String)>,
    /// Whether there are any [`SEEN`] marks. A fixture may build or print its observations in a way that is not known.
    pub is_watching: bool,
}

impl Probes {
    /// The built-in functions that probes call, which the fixture has to keep from the candidate.
    pub const BUILTINS: [&str; 2] = ["print", "len"];

    pub fn new(script: &Structure, stages: &[&Structure], purpose: Purpose) -> Self {
        let fixture = script.fixture(&script.implementation(stages));
        let (sites, flow) = (sites::find(&fixture), ResultFlow::of(script));
        let mut probes = Self { prelude: String::new(), insertions: Vec::new(), is_watching: false };
        let result = fixture.iter().find(|part| part.prints_result());
        let mark = format!("print({:?})\n", [MARK, RESULT].concat());
        match result {
            Some(part) => probes.insertions.push((part.span().start, mark)),
            None => probes.prelude = mark,
        }
        if purpose == Purpose::Referee {
            probes.add_referee(script.source, &fixture, &sites, &flow);
            return probes;
        }
        if !flow.computed.is_empty() {
            let print = format!("print({:?}, len({OBSERVATIONS}))", [MARK, COMPUTED].concat());
            probes.prelude += &format!("def _failmap_computed(check):\n    {print}\n    return check\n");
            flow.computed.iter().for_each(|&(start, end)| probes.wrap("_failmap_computed(", start..end));
        }
        if let Some(dumps) =
            fixture.iter().rev().find_map(|part| serializer(script.source, part)).filter(|_| purpose != Purpose::Plain)
        {
            probes.add_watch(script.source, &sites, &dumps);
        }
        if purpose == Purpose::Trace {
            probes.prelude += guest::source("score.calls");
            for (name, call) in uses_of_solve(&fixture) {
                let source = serde_json::Value::from(&script.source[call]);
                probes.wrap(&format!("_failmap_traced({source}, "), name);
            }
        }
        probes
    }

    /// The text of the fixture with its probes.
    pub fn applied_to(&self, source: &str, fixture: &[&Part]) -> String {
        let mut insertions: Vec<_> = self.insertions.iter().collect();
        insertions.sort_by_key(|(at, _)| *at);
        let mut text = self.prelude.clone();
        for Range { start, end } in fixture.iter().map(|part| part.span()) {
            let [first, last] = [start, end + 1].map(|limit| insertions.partition_point(|(at, _)| *at < limit));
            let edits = insertions[first..last].iter().map(|(at, text)| (at - start..at - start, text.clone()));
            text.extend([&layout::edit(&source[start..end], edits), "\n"]);
        }
        text
    }

    fn wrap(&mut self, opening: &str, span: Range<usize>) {
        self.insertions.extend([(span.start, opening.to_owned()), (span.end, ")".to_owned())]);
    }

    /// Makes a simple statement the first that a function runs.
    fn start_with(&mut self, source: &str, function: &StmtFunctionDef, statement: &str) {
        let Some(at) = function.body.first().map(|first| usize::from(first.start())) else { return };
        let lead = source[..at].rsplit('\n').next().unwrap_or_default();
        let separator = if lead.trim().is_empty() { format!("\n{lead}") } else { "; ".to_owned() };
        self.insertions.push((at, [statement, &separator].concat()));
    }

    fn add_watch(&mut self, source: &str, sites: &[CheckSite], dumps: &str) {
        self.is_watching = !sites.is_empty();
        let mark = [MARK, SEEN, " "].concat();
        self.prelude += &format!(
            "def _failmap_seen(value):\n    try:\n        print({mark:?} + {dumps})\n    \
             except Exception:\n        print({mark:?})\n    return value\n"
        );
        for site in sites {
            let is_only = sites.iter().filter(|other| std::ptr::eq(other.part, site.part)).count() == 1;
            match site.part.function().filter(|_| is_only && site.prints_its_argument()) {
                Some(function) => {
                    self.start_with(source, function, &format!("_failmap_seen({})", &source[site.actual.range()]))
                }
                None => self.wrap("_failmap_seen(", site.actual.range().into()),
            }
        }
    }

    fn add_referee(&mut self, source: &str, fixture: &[&Part], sites: &[CheckSite], flow: &ResultFlow) {
        for (index, site) in sites.iter().enumerate() {
            let is_first = index == 0 || !std::ptr::eq(sites[index - 1].part, site.part);
            if let Some((function, (actual, expected))) =
                site.part.function().zip(judged_parameters(site, flow)).filter(|_| is_first)
            {
                self.start_with(
                    source,
                    function,
                    &format!("{actual}, {expected} = _failmap_referee.at_check({actual}, {expected})"),
                );
            }
            self.wrap("_failmap_referee.count(", site.actual.range().into());
        }
        uses_of_solve(fixture).into_iter().for_each(|(name, _)| self.wrap("_failmap_referee.at_solve(", name));
    }
}

/// The parameters of a `check` for its actual and expected values, if no other way leads from `solve` to its verdict.
fn judged_parameters<'a>(site: &CheckSite<'a>, flow: &ResultFlow) -> Option<(&'a str, &'a str)> {
    let (actual, expected) = (site.parameter_in(site.actual)?, site.parameter_in(site.expected?)?);
    let harmless = [Some(actual), Some(expected), site.label.and_then(|label| site.parameter_in(label))];
    let parameters = site.part.function()?.parameters.iter().map(|parameter| parameter.name().as_str());
    let others =
        parameters.filter(|name| !harmless.contains(&Some(name))).map(|name| (site.part.function_name(), name));
    let globals = site.part.names.free.iter().filter(|&&name| name != OBSERVATIONS).map(|&name| (None, name));
    let mut inputs = others.chain(globals);
    (actual != expected && !inputs.any(|input| input.1 == ENTRY_POINT || flow.derived.contains(&input)))
        .then_some((actual, expected))
}

/// The expression that turns `value` into JSON as the statement does with its result.
fn serializer(source: &str, part: &Part) -> Option<String> {
    let mut found = None;
    each_expression(part.statement, |expression| {
        let Some(call) = expression.as_call_expr().filter(|_| found.is_none()) else { return };
        let callee = &source[call.func.range()];
        if callee == "dumps" || callee.ends_with(".dumps") {
            let converters = ["default", "cls"].into_iter().filter_map(|name| call.arguments.find_keyword(name));
            let options: String = converters.map(|keyword| format!(", {}", &source[keyword.range()])).collect();
            found = Some(format!("{callee}(value{options})"));
        }
    });
    found
}

/// Each place where the fixture names `solve`, and the call that it makes there, or else the name again.
fn uses_of_solve(fixture: &[&Part]) -> Vec<(Range<usize>, Range<usize>)> {
    let is_solve =
        |expression: &Expr| expression.as_name_expr().is_some_and(|name| name.id == ENTRY_POINT && name.ctx.is_load());
    let mut uses = Vec::<(Range<usize>, Range<usize>)>::new();
    for part in fixture.iter().filter(|part| part.names.free.contains(ENTRY_POINT)) {
        // What an attribute of `solve` holds, such as its cache, would be lost behind a wrapper.
        let mut taken = 0;
        each_expression(part.statement, |expression| match expression {
            Expr::Call(call) if is_solve(&call.func) => {
                taken = call.func.start().into();
                uses.push((call.func.range().into(), call.range().into()));
            }
            Expr::Attribute(attribute) if is_solve(&attribute.value) => taken = attribute.value.start().into(),
            _ if is_solve(expression) && taken != usize::from(expression.start()) => {
                uses.push((expression.range().into(), expression.range().into()));
            }
            _ => {}
        });
    }
    uses
}

/// What follows `word` in each of its marks, in order.
pub fn marks<'a>(stdout: &'a [u8], word: &'a str) -> impl Iterator<Item = &'a [u8]> {
    let lines = stdout.split(|&byte| byte == b'\n');
    lines.filter_map(|line| Some(line.strip_prefix(&MARK.as_bytes()[1..])?.strip_prefix(word.as_bytes())?.trim_ascii()))
}
