//! The ways of comparing values: exactly, and through a copy that another tool saved again.

use std::collections::BTreeMap;

use super::value::{Text, Value};

/// The most significant digits that any writer of doubles prints.
const DOUBLE_DIGITS: usize = 17;

/// Exact: `1`, `1.0` and `true` differ, as do `0.0` and `-0.0`. NaN equals NaN, and key order
/// does not count.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::BigInt(a), Self::BigInt(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan(),
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::List(a), Self::List(b)) => a == b,
            (Self::Object(a), Self::Object(b)) => {
                let is_in_same_order = a.iter().zip(b).all(|(a, b)| a.0 == b.0);
                a.len() == b.len() && if is_in_same_order { a == b } else { by_key(a) == by_key(b) }
            }
            _ => false,
        }
    }
}

/// The sort is stable, so the values of a repeated key keep their order.
fn by_key(members: &[(Text, Value)]) -> Vec<&(Text, Value)> {
    let mut sorted: Vec<_> = members.iter().collect();
    sorted.sort_by_key(|member| &member.0);
    sorted
}

impl Value {
    /// Whether `self` could be `exact` after JavaScript or jq loaded and saved it.
    pub fn is_copy_of(&self, exact: &Value) -> bool {
        match (self, exact) {
            (Self::List(a), Self::List(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is_copy_of(b)),
            (Self::Object(a), Self::Object(b)) => {
                let (a, b) = (last_of_each_key(a), last_of_each_key(b));
                a.len() == b.len() && a.iter().zip(&b).all(|(a, b)| a.0 == b.0 && a.1.is_copy_of(b.1))
            }
            _ => self == exact || exact.as_f64().is_some_and(|number| self.is_resaved(number)),
        }
    }

    /// Like [`Self::is_copy_of`], but the copy may also have lost what pandas, Arrow and jq 1.6 lose:
    /// digits after the tenth, the absence of a key, and lone surrogates. That is enough to hide
    /// drift, so it must only be asked where the exact value is on record too.
    pub fn is_lossy_copy_of(&self, exact: &Value) -> bool {
        match (self, exact) {
            (Self::List(a), Self::List(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is_lossy_copy_of(b)),
            (Self::Object(a), Self::Object(b)) => {
                let kept_surrogates = a.iter().any(|(key, _)| key.as_str().is_none());
                let saved = |key: &Text| if kept_surrogates { key.clone() } else { without_surrogates(key) };
                let exact: BTreeMap<Text, &Value> = b.iter().map(|(key, value)| (saved(key), value)).collect();
                let mut copy = last_of_each_key(a);
                exact.iter().all(|(key, exact)| copy.remove(key).is_some_and(|copy| copy.is_lossy_copy_of(exact)))
                    && copy.values().all(|padding| matches!(padding, Self::Null))
            }
            (Self::Text(a), Self::Text(b)) => a == b || *a == without_surrogates(b),
            (_, Self::Float(b)) => self.is_copy_of(exact) || self.as_f64().is_some_and(|a| is_rounded(a, *b)),
            _ => self.is_copy_of(exact),
        }
    }

    fn is_resaved(&self, number: f64) -> bool {
        match (self, self.as_f64()) {
            (Self::Null, _) => !number.is_finite(),
            (Self::Int(digits), Some(copy)) => copy == number && came_from_double(&digits.to_string(), copy),
            (Self::BigInt(digits), Some(copy)) => copy == number && came_from_double(digits, copy),
            (_, Some(copy)) => copy == number || copy == number.clamp(f64::MIN, f64::MAX),
            (_, None) => false,
        }
    }
}

/// An integer with more digits than a double holds was never rounded, so all of them count.
fn came_from_double(digits: &str, double: f64) -> bool {
    digits.trim_matches(['-', '0']).len() <= DOUBLE_DIGITS || digits == format!("{double:.0}")
}

/// pandas keeps ten decimal places, or ten digits of a number that it writes with an exponent.
fn is_rounded(copy: f64, exact: f64) -> bool {
    let has_exponent = !(1e-15..=1e16).contains(&exact.abs());
    let round = |number: f64| {
        let written = if has_exponent { format!("{number:.9e}") } else { format!("{number:.10}") };
        written.parse().unwrap_or(f64::NAN)
    };
    // Its reader drops decimal places after the fifteenth, and can be off in the last bits.
    let error = exact.abs() * 2.0 * f64::EPSILON + if exact.abs() < 1e-4 { f64::MIN_POSITIVE } else { 1e-15 };
    exact.is_finite() && round(copy) == copy && (round(exact - error)..=round(exact + error)).contains(&copy)
}

/// Puts U+FFFD in the place of each lone surrogate.
fn without_surrogates(text: &Text) -> Text {
    let mut replaced = Text::default();
    text.for_each_run(|run, surrogate| {
        replaced.push_str(run);
        replaced.push_str(surrogate.map_or("", |_| "\u{fffd}"));
    });
    replaced
}

fn last_of_each_key(members: &[(Text, Value)]) -> BTreeMap<&Text, &Value> {
    members.iter().map(|(key, value)| (key, value)).collect()
}

#[cfg(test)]
mod tests {
    use crate::case::json::parse;

    /// Whether the two are exactly equal, and whether the first is a copy of the second.
    fn relation(copy: &str, exact: &str) -> (bool, bool) {
        let (copy, exact) = (parse(copy.as_bytes()).unwrap(), parse(exact.as_bytes()).unwrap());
        (copy == exact, copy.is_copy_of(&exact))
    }

    #[test]
    fn spelling_and_key_order_do_not_count() {
        for (a, b) in [("NaN", "NaN"), ("1e2", "100.0"), (r#"{"a":1,"b":2}"#, r#"{"b":2,"a":1}"#)] {
            assert_eq!(relation(a, b), (true, true), "{a} {b}");
        }
    }

    #[test]
    fn a_resaved_copy_may_lose_what_doubles_lose() {
        for (copy, exact) in [
            ("1", "1.0"),
            ("0", "-0.0"),
            ("null", "NaN"),
            ("-1.7976931348623157e308", "-Infinity"),
            ("1e30", "1000000000000000000000000000001"),
            ("9223372036854776000", "9223372036854775809"),
            (r#"{"1":"late"}"#, r#"{"1":"early","1":"late"}"#),
        ] {
            assert_eq!(relation(copy, exact), (false, true), "{copy} {exact}");
        }
    }

    /// The first of each pair is what pandas, pyarrow or jq 1.6 wrote for the second, or an edit of that.
    #[test]
    fn a_lossy_copy_is_what_the_tools_write_and_no_more() {
        let is_lossy_copy = |(copy, exact): (&str, &str)| {
            assert_eq!(relation(copy, exact), (false, false), "{copy} {exact}");
            parse(copy.as_bytes()).unwrap().is_lossy_copy_of(&parse(exact.as_bytes()).unwrap())
        };
        for pair in [
            ("0.6666666667", "0.6666666666666666"),
            ("0.3", "0.30000000000000004"),
            ("1", "0.99999999999"),
            ("-0.0", "-1e-12"),
            ("0.0", "5e-11"),
            ("0.0000000001", "5e-11"),
            ("0.0000001235", "1.23456789012345e-07"),
            ("1.23456789e-20", "1.2345678901234567e-20"),
            ("1.23456789e+20", "1.2345678901234567e+20"),
            (r#"[{"a":1.0,"b":null},{"a":null,"b":2.5}]"#, r#"[{"a":1},{"b":2.5}]"#),
            (r#"{"\ufffd":"a\ufffd\ufffdb"}"#, r#"{"\udc01":"a\udc00\udc00b"}"#),
        ] {
            assert!(is_lossy_copy(pair), "{pair:?}");
        }
        for pair in [
            ("0.6666666666", "0.6666666666666666"),
            ("0.66666666667", "0.6666666666666666"),
            ("0.667", "0.6666666666666666"),
            ("0.0", "1e-20"),
            ("12345678900", "12345678901"),
            ("12345678900.0", "12345678901.0"),
            ("null", "0.5"),
            ("true", "1.0"),
            (r#"{"a":1,"b":0}"#, r#"{"a":1}"#),
            (r#"{"a":null}"#, r#"{"a":1}"#),
            (r#"{"b":null}"#, r#"{"a":null}"#),
            ("[1,null]", "[1]"),
            (r#""\ufffd""#, r#""é""#),
            (r#"{"\udc01":1}"#, r#"{"\udc00":1}"#),
        ] {
            assert!(!is_lossy_copy(pair), "{pair:?}");
        }
    }

    #[test]
    fn other_differences_count_in_a_copy_too() {
        for (copy, exact) in [
            ("true", "1"),
            ("1", "true"),
            ("null", "0"),
            ("NaN", "null"),
            ("[]", "{}"),
            ("0.0", "5e-324"),
            ("1000000000000000000000000000002", "1000000000000000000000000000001"),
            (r#""\ud812""#, r#""\ud811""#),
            (r#"{"a":1}"#, r#"{"a":1,"b":null}"#),
        ] {
            assert_eq!(relation(copy, exact), (false, false), "{copy} {exact}");
        }
    }
}
