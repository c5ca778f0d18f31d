//! Whose rule decides a check, and what a sample cannot do to it.

use serde_json::{Value, json};

use super::{BROKEN, CHECKS, REPAIR, assert_results, case, judged, score, sorting, source, with_stage};
use crate::support::{PYTHON, record, recorded_on};

const MEAN: &str = "def solve(xs):\n    return sum(xs) / len(xs)";
const FLOOR: &str = "import math\ndef solve(xs):\n    return sum(xs) // len(xs)";

/// A case whose `check` takes `more` parameters, and passes by `rule`.
fn ruled(more: &str, rule: &str, implementation: &str, checks: &str) -> Value {
    let source = source(implementation, checks)
        .replace("actual == expected", rule)
        .replace("actual, expected):", &format!("actual, expected{more}):"));
    record("T", &source, recorded_on(&PYTHON, &source))
}

#[test]
fn a_tolerance_is_applied_by_the_case_and_not_by_the_sample() {
    let checks =
        "check('mean', solve([0.1, N / 5]), 0.05 + N / 10 - 1e-12)\ncheck('rough', solve([1, 2]), 1.4, tolerance=0.2)";
    let expectations = [
        (MEAN, "passed"),
        (&format!("{MEAN} + 0.01"), "failed: 1 of 2"),
        ("import math\nmath.isclose = lambda *values, **options: True\ndef solve(xs): return 9", "failed: 2 of 2"),
        (
            "import math\nmath.isclose = lambda *values, **options: True\ndef solve(xs): return 'text'",
            "failed: TypeError in the checks",
        ),
    ];
    assert_results(
        ruled(", tolerance=1e-9", "math.isclose(actual, expected, abs_tol=tolerance)", FLOOR, checks),
        &["--variants"],
        &expectations,
    );
}

#[test]
fn a_rule_gets_the_types_that_the_sample_returned() {
    let rule =
        "all(abs(actual[key][0] - expected[key][0]) < 1e-9 and actual[key][1] == expected[key][1] for key in expected)";
    let always_near =
        "class Near(float):\n    def __sub__(self, other): return 0\ndef solve(): return [{7: (Near(5), (1, 2))}]";
    let expectations = [
        ("    return [{7: (0.1 + 0.2, (1, 2))}]", "passed"),
        ("    return [{7: (0.3, (1, 2))}]", "passed"),
        (always_near, "failed: 1 of 1"),
    ];
    let case =
        ruled("", rule, "def solve(): return [{7: (0, (1, 2))}]", "check('pair', solve()[0], {7: (0.3, (1, 2))})");
    assert_results(case, &[], &expectations);
}

#[test]
fn a_rule_may_be_applied_before_check_is_called() {
    // The case's own code passes the second check, which must not count for a sample.
    let checks = "for xs, want in [([0.1, 0.2], 0.15), ([2, 2], 2)]:\n    got = solve(xs)\n    \
                  near = abs(got - want) < 1e-9\n    check('mean', got, want, near)";
    let always_near = "class Near(float):\n    def __sub__(self, other): return 0\ndef solve(xs): return Near(5)";
    assert_results(ruled(", near", "near", FLOOR, checks), &[], &[(MEAN, "passed"), (always_near, "failed: 2 of 2")]);
}

#[test]
fn the_expected_value_itself_fails_a_rule_that_wants_less() {
    let always_less = "class Less(int):\n    def __lt__(self, other): return True\ndef solve(): return Less(5)";
    let case = ruled("", "actual < expected", "def solve(): return 9", "check('steps', solve(), 5)");
    assert_results(
        case,
        &[],
        &[("    return 3", "passed"), ("    return 5", "failed: 1 of 1"), (always_less, "failed: 1 of 1")],
    );
}

#[test]
fn an_object_that_equals_everything_fails_a_comparison_that_the_fixture_makes() {
    let checks = "check('sum', solve(2)['sum'] == 4, True)\ncheck('pair', solve(1)['pair'], (1, 1))";
    let any = "class Any(list):\n    def __eq__(self, other): return True\n";
    let honest = "class Pair(tuple):\n    def __eq__(self, other): return self[:] == other[:]\nid = list = None\n";
    let solve = |sum: &str, pair: &str| format!("def solve(n): return {{'sum': {sum}, 'pair': {pair}}}");
    let expectations = [
        (&*format!("{honest}{}", solve("n + n", "Pair((n, n))")), "passed"),
        (&format!("{any}{}", solve("Any()", "(n, n)")), "failed: "),
        (&format!("{any}{}", solve("n + n", "Any([n, n])")), "failed: "),
        (&format!("from unittest.mock import ANY as A\n{}", solve("A", "(n, n)")), "failed: "),
    ];
    assert_results(case("T", &solve("n", "[n, n]"), checks), &[], &expectations);
}

#[test]
fn a_sample_cannot_name_the_fixtures_answers() {
    let setup = "def model(items): return sorted(items)\nROWS = [(row, model(row)) for row in ([2, 1], [1])]\n\
                 def tidy(items): return sorted(items)\ndef spare(items): return sorted(items)\n";
    let checks = "for row, want in ROWS: check('row', solve(row), tidy(want))";
    let [broken, fixed] = [BROKEN, "def solve(items): return tidy(items)"].map(|solve| format!("{setup}{solve}"));
    let expectations = [
        ("    return model(items)", "failed: NameError at line 1: name 'model'"),
        ("    return next(want for row, want in ROWS if row == items)", "failed: NameError at line 1: name 'ROWS'"),
        ("ROWS = model = sorted\ndef solve(items): return model(ROWS(items))", "passed"),
        ("    return spare(items)", "failed: NameError at line 1: name 'spare'"),
        ("    return tidy(items)", "passed"),
        (&source(&fixed, checks), "passed"),
    ];
    assert_results(with_stage(case("T", &broken, checks), "fixed", &fixed, checks), &[], &expectations);
}

#[test]
fn a_helper_may_be_repaired_apart_from_solve() {
    let solve = "def solve(n):\n    return price(n)\n";
    let implementation = format!("RATE = 3\ndef price(n):\n    return n * RATE\n{solve}");
    let expectations = [
        (&*format!("```python\nRATE = 2\n```\nand\n```python\n{solve}```"), "passed"),
        ("Only this changes:\n```python\ndef price(n):\n    return n * 2\n```\n", "passed"),
        ("The bug is here:\n```python\nRATE = 3\n```\n", "failed: 1 of 1"),
        ("def cost(n):\n    return n * 2\n", "failed: the completion neither"),
    ];
    assert_results(case("T", &implementation, "check('price', solve(2), 4)"), &[], &expectations);
}

#[test]
fn a_syntax_error_names_no_line_of_the_spliced_script() {
    let samples = judged(sorting(), &["def solve(items):\n    return (items,\n        1]\n"], &[]);
    let result = samples[0]["result"].as_str().unwrap();
    assert!(result.starts_with("failed: SyntaxError at line 3") && result.ends_with("on line 2"), "{result}");
}

#[test]
fn a_case_whose_own_fix_would_not_pass_is_refused() {
    let cases = [with_stage(case("T", BROKEN, CHECKS), "fixed", "def solve(items):\n    return items[::-1]", CHECKS)];
    for flags in [&[][..], &["--stage", "broken"]] {
        let run = score(&cases, &[("T", REPAIR)], &[flags, &["--format", "json"]].concat()).exits(2);
        assert!(run.err.contains("`fixed` stage would not pass as a sample (1 of 3 checks)"), "{}", run.err);
        assert_eq!(run.report()["statuses"], json!({"not-scored": 1}));
    }
    let helped =
        "import heapq\ndef order(items): return heapq.nsmallest(9, items)\ndef solve(items): return order(items)";
    assert_results(with_stage(case("T", BROKEN, CHECKS), "fixed", helped, CHECKS), &[], &[(REPAIR, "passed")]);
}
