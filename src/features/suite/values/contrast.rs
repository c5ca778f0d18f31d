//! Compares the outcomes that one call had in several runs on two Pythons, part by part.
//!
//! A part that varies between runs is no difference, and does not excuse the parts beside it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use regex_lite::Regex;

use super::super::calls::Reads;
use crate::features::shape::{CUT, ORDER, Shape};
use crate::python::Interpreter;

static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"-?\d+(?:\.\d+(?:e[-+]?\d+)?|e[-+]?\d+)").expect("it is a valid pattern"));
/// The end of the text before the attributes of an installed package's object.
static PACKAGE_OBJECT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w\.\w+\($").expect("it is a valid pattern"));
/// A word, which may be a number or a path, or else one of the marks between words.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?s)[^\s,;:=()\[\]{}'"\\]+|\\.|."#).expect("it is a valid pattern"));
/// A longer string that varies is not compared word by word.
const MAX_WORDS: usize = 10_000;
/// Stands for the parts that are left out of a shown value because they do not differ, or vary.
const SAME: &str = "…";
/// How many differing items of one group are shown.
const MAX_SHOWN_ITEMS: usize = 5;

/// The same part in each run on the reference, and in each run on the other Python.
type Sides<'a> = [Vec<&'a Shape<'a>>; 2];

#[derive(Debug, PartialEq, Eq)]
pub enum Contrast {
    Alike,
    Unsteady,
    /// It differs only in what tells which Python is running.
    ReflectsPython,
    /// It differs only in checksums, which may stand for floats that are within the tolerance.
    TooLarge,
    /// The call was paired by its place, and was given something else.
    OtherArguments,
    Differs {
        /// The parts that differ, on each side.
        shown: [String; 2],
        /// Whether chance could well give this difference several times in a row.
        may_be_luck: bool,
    },
}

/// The ways in which two Pythons spell their own versions and those of their packages.
pub struct Versions {
    of_python: Vec<[String; 2]>,
    of_packages: Vec<[String; 2]>,
    /// The minor and the micro numbers alone.
    parts: Vec<[String; 2]>,
}

impl Versions {
    pub fn new(pythons: [&Interpreter; 2]) -> Self {
        let spellings = |python: &Interpreter| {
            let (version, build) = (&python.version, python.build.clone());
            let (major, minor, micro) = (version.major, version.minor, version.micro);
            let whole = [build, version.to_string(), format!("{major}, {minor}, {micro}")];
            whole.into_iter().chain([".", ", ", "_", ""].map(|mark| format!("{major}{mark}{minor}")))
        };
        let packages = pythons[0].packages.changes_to(&pythons[1].packages);
        Self {
            of_python: spellings(pythons[0]).zip(spellings(pythons[1])).map(Into::into).collect(),
            parts: vec![pythons.map(|it| it.version.minor.to_string()), pythons.map(|it| it.version.micro.to_string())],
            of_packages: packages.into_iter().filter_map(|change| Some([change.old?, change.new?])).collect(),
        }
    }

    fn explain(&self, texts: [&str; 2]) -> bool {
        // A number outside a string may equal a package's version by accident.
        let is_string = texts.iter().all(|text| text.ends_with(['\'', '"']));
        let mut texts = texts.map(str::to_owned);
        for pair in self.of_python.iter().chain(self.of_packages.iter().filter(|_| is_string)) {
            if texts[0].contains(&pair[0]) && texts[1].contains(&pair[1]) {
                texts = [0, 1].map(|side| texts[side].replace(&pair[side], "\0"));
            }
        }
        texts[0] == texts[1]
    }
}

pub struct Rules<'a> {
    pub versions: &'a Versions,
    pub tolerance: f64,
    pub reads: Reads,
    /// Whether the test had threads, which then decide the order of things.
    pub has_threads: bool,
}

/// `outcomes` has at least one text for each side.
pub fn contrast(outcomes: &[Vec<&str>; 2], rules: &Rules) -> Contrast {
    let shapes = outcomes.each_ref().map(|texts| texts.iter().map(|text| Shape::of_items(text)).collect::<Vec<_>>());
    let mut walk = Walk { rules, has_varied: false, reflects_python: false, may_be_luck: false, is_too_large: false };
    match walk.item(&shapes.each_ref().map(|shapes| shapes.iter().collect())) {
        Some(shown) => Contrast::Differs { shown, may_be_luck: walk.may_be_luck || walk.has_varied },
        None if walk.is_too_large => Contrast::TooLarge,
        None if walk.reflects_python => Contrast::ReflectsPython,
        None if walk.has_varied => Contrast::Unsteady,
        None => Contrast::Alike,
    }
}

struct Walk<'a> {
    rules: &'a Rules<'a>,
    has_varied: bool,
    reflects_python: bool,
    may_be_luck: bool,
    is_too_large: bool,
}

impl Walk<'_> {
    /// The item on each side with only the parts that differ, if any do.
    fn item(&mut self, sides: &Sides) -> Option<[String; 2]> {
        let (first, all) = (sides[0][0], || sides.iter().flatten());
        let texts = sides.each_ref().map(|side| side[0].text);
        let varies = sides.iter().any(|side| side.iter().any(|it| it.text != side[0].text));
        if sides[0].iter().any(|ours| sides[1].iter().any(|theirs| ours.text == theirs.text)) {
            self.has_varied |= varies;
            return None;
        }
        // What differed before the call is no outcome of it.
        let formers = sides.each_ref().map(|side| side.iter().filter_map(|it| it.former()).collect::<BTreeSet<_>>());
        if formers.iter().all(|texts| !texts.is_empty()) && formers[0].is_disjoint(&formers[1]) {
            self.has_varied |= varies;
            return None;
        }
        if !first.groups.is_empty() && self.rules.versions.explain(texts) {
            self.reflects_python = true;
            return None;
        }
        let is_reordered = !first.groups.is_empty() && sorted_items(first) == sorted_items(sides[1][0]);
        if is_reordered && first.groups.iter().flatten().any(|it| it.label.is_empty()) {
            if varies || self.rules.has_threads {
                self.has_varied = true;
                return None;
            }
            self.may_be_luck = true;
        }
        if !first.groups.is_empty() && all().all(|it| it.frame == first.frame) {
            let rows = (0..first.groups.len()).map(|group| self.align(sides, group)).collect::<Option<Vec<_>>>();
            if let Some(rows) = rows {
                return self.parts(first, rows);
            }
        }
        if varies {
            self.has_varied = true;
            let shown = steady_words(sides)?;
            let shapes = shown.each_ref().map(|text| Shape { text, label: first.label, ..Shape::default() });
            return self.differ(shapes.each_ref()).then(|| shown.clone());
        }
        self.differ(sides.each_ref().map(|side| side[0])).then(|| texts.map(str::to_owned))
    }

    fn parts(&mut self, whole: &Shape, groups: Vec<Vec<Sides>>) -> Option<[String; 2]> {
        let (mut shown, mut differs) = ([whole.frame[0].to_owned(), whole.frame[0].to_owned()], false);
        for (rows, after) in groups.iter().zip(&whole.frame[1..]) {
            let (mut items, mut count) = (Vec::<[String; 2]>::new(), 0);
            for row in rows {
                let difference = match row {
                    _ if count == MAX_SHOWN_ITEMS => None,
                    [ours, theirs] if !ours.is_empty() && !theirs.is_empty() => self.item(row),
                    _ => self.lone(row),
                };
                count += usize::from(difference.is_some());
                // The parts of an outcome are not in brackets, and need no mark for those that are left out.
                let mark = (!after.is_empty() && items.last().is_none_or(|last| last[0] != SAME)).then_some(SAME);
                items.extend(difference.or_else(|| mark.map(|mark| [mark.to_owned(), mark.to_owned()])));
            }
            differs |= count > 0;
            for (side, shown) in shown.iter_mut().enumerate() {
                let texts: Vec<&str> = items.iter().map(|it| it[side].as_str()).filter(|it| !it.is_empty()).collect();
                *shown += &(texts.join(", ") + after);
            }
        }
        differs.then_some(shown)
    }

    /// An item that only one side has.
    fn lone(&mut self, row: &Sides) -> Option<[String; 2]> {
        let present = row.iter().find(|side| !side.is_empty())?;
        // An `OrderedDict` equals a plain dictionary in any order.
        if present[0].label == ORDER {
            return None;
        }
        if self.rules.reads == Reads::Interpreter
            || self.rules.reads == Reads::Stack && is_stack_text(present[0].value())
        {
            self.reflects_python = true;
            return None;
        }
        // Which of several threads changes what they share is left to chance.
        if self.rules.has_threads && present[0].is_change() {
            self.has_varied = true;
            return None;
        }
        let is_steady = present.iter().all(|it| it.text == present[0].text);
        self.may_be_luck = true;
        let text = if is_steady { present[0].text.to_owned() } else { format!("{}{SAME}", present[0].label) };
        Some(row.each_ref().map(|side| if side.is_empty() { String::new() } else { text.clone() }))
    }

    /// The items of one group that belong together: by label if they have one, and else by place.
    fn align<'a>(&mut self, sides: &Sides<'a>, group: usize) -> Option<Vec<Sides<'a>>> {
        let known = |shape: &&'a Shape<'a>| shape.groups[group].split(|it| it.text == CUT).next().unwrap_or_default();
        let runs = sides.each_ref().map(|side| side.iter().map(known).collect::<Vec<_>>());
        let all = || runs.iter().flatten();
        let is_cut = sides.iter().flatten().any(|shape| known(shape).len() < shape.groups[group].len());
        let by_label = |items: &&'a [Shape<'a>]| items.iter().map(|it| (it.label, it)).collect::<HashMap<_, _>>();
        let tables = runs.each_ref().map(|side| side.iter().map(by_label).collect::<Vec<_>>());
        if tables.iter().flatten().zip(all()).any(|(table, items)| table.contains_key("") || table.len() < items.len())
        {
            let shortest = all().map(|items| items.len()).min()?;
            let row = |place: usize| runs.each_ref().map(|side| side.iter().map(|items| &items[place]).collect());
            return (is_cut || all().all(|items| items.len() == shortest)).then(|| (0..shortest).map(row).collect());
        }
        let labels_vary = tables
            .iter()
            .flat_map(|side| side.windows(2))
            .any(|pair| pair[0].len() != pair[1].len() || pair[0].keys().any(|label| !pair[1].contains_key(label)));
        self.has_varied |= labels_vary;
        // A package's new release may give its objects further attributes.
        let needs_both = is_cut || labels_vary || PACKAGE_OBJECT.is_match(sides[0][0].frame[group]);
        let mut seen = BTreeSet::new();
        let labels = runs.iter().flat_map(|side| side[0]).map(|it| it.label).filter(|label| seen.insert(*label));
        let row = |label| tables.each_ref().map(|side| side.iter().filter_map(|it| it.get(label).copied()).collect());
        let is_whole = |row: &Sides| row.iter().zip(sides).all(|(items, runs)| items.len() == runs.len());
        Some(labels.map(row).filter(|row| !needs_both || is_whole(row)).collect())
    }

    /// Whether two steady items, which cannot be taken apart, differ in a way that counts.
    fn differ(&mut self, shapes: [&Shape; 2]) -> bool {
        let (texts, values) = (shapes.map(|it| it.text), shapes.map(Shape::value));
        if shapes[0].is_unknown_beside(shapes[1])
            || self.rules.tolerance > 0.0 && are_close(texts, self.rules.tolerance)
        {
            return false;
        }
        let both = |is_so: fn(&str) -> bool| values.into_iter().all(is_so);
        if self.rules.tolerance > 0.0 && both(|value| value.contains("<checksum ")) {
            self.is_too_large = true;
            return false;
        }
        let is_flag = both(|value| matches!(value, "True" | "False") || value.parse::<u8>().is_ok());
        let reflects_python = match self.rules.reads {
            Reads::Nothing => false,
            Reads::Stack => values.into_iter().any(is_stack_text),
            Reads::Version => {
                let is_part = |pair: &[String; 2]| values.map(|it| it.trim_matches('\'')) == *pair;
                both(|value| matches!(value, "True" | "False")) || self.rules.versions.parts.iter().any(is_part)
            }
            Reads::Interpreter => !both(|value| value.contains('.') && value.parse::<f64>().is_ok()),
        };
        let is_stack = both(|value| value.contains("File \"") && value.contains("\", line "));
        if reflects_python || is_stack || both(|value| value.contains("<python>")) || self.rules.versions.explain(texts)
        {
            self.reflects_python = true;
            return false;
        }
        let [ours, theirs] = values.map(sorted_bytes);
        if ours == theirs && self.rules.has_threads {
            self.has_varied = true;
            return false;
        }
        self.may_be_luck |= is_flag || ours == theirs;
        true
    }
}

fn is_stack_text(value: &str) -> bool {
    static SIGN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"Traceback \(most|File \\?"|^['"]  |\w(?:Error|Exception)\b"#).expect("it is a valid pattern")
    });
    SIGN.is_match(value)
}

fn sorted_bytes(text: &str) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.sort_unstable();
    bytes
}

/// The words of a varying string that never vary themselves and are on only one side. Those that the sides share are
/// left out too, since they may be a date, and a baseline keeps a digest of what is shown.
fn steady_words(sides: &Sides) -> Option<[String; 2]> {
    let first = sides[0][0];
    let is_string = |it: &&Shape| it.label == first.label && it.groups.is_empty() && it.text.ends_with(['\'', '"']);
    if !sides.iter().flatten().all(is_string) {
        return None;
    }
    let words = |it: &&Shape| WORD.find_iter(it.value()).map(|word| word.as_str().to_owned()).collect::<Vec<_>>();
    let runs = sides.each_ref().map(|side| side.iter().map(words).collect::<Vec<_>>());
    let (mut shown, mut differs) = ([first.label.to_owned(), first.label.to_owned()], false);
    let length = runs[0][0].len();
    if length > MAX_WORDS || runs.iter().flatten().any(|words| words.len() != length) {
        return None;
    }
    let known = runs.each_ref().map(|side| side.iter().flatten().collect::<HashSet<_>>());
    for place in 0..length {
        let pair = runs.each_ref().map(|side| &side[0][place]);
        let is_steady = runs.iter().zip(pair).all(|(side, word)| side.iter().all(|words| words[place] == *word));
        // A word that has only moved may have done so by chance.
        let is_new = !known[1].contains(pair[0]) || !known[0].contains(pair[1]);
        let is_quote = place == 0 || place == length - 1;
        differs |= is_steady && is_new;
        for (shown, word) in shown.iter_mut().zip(pair) {
            if is_steady && (is_new || is_quote) {
                *shown += word;
            } else if !shown.ends_with(SAME) {
                *shown += SAME;
            }
        }
    }
    differs.then_some(shown)
}

fn sorted_items<'a>(shape: &Shape<'a>) -> (Vec<&'a str>, Vec<&'a str>) {
    let mut items: Vec<&str> = shape.groups.iter().flatten().map(|it| it.text).collect();
    items.sort_unstable();
    (shape.frame.clone(), items)
}

/// Whether two texts differ only in floats that are within `tolerance`.
fn are_close([ours, theirs]: [&str; 2], tolerance: f64) -> bool {
    let numbers = |text| NUMBER.find_iter(text).map(|it| it.as_str().parse().unwrap_or(f64::NAN));
    let is_close = |(a, b): (f64, f64)| a == b || (a - b).abs() <= tolerance * a.abs().max(b.abs());
    NUMBER.split(ours).eq(NUMBER.split(theirs)) && numbers(ours).zip(numbers(theirs)).all(is_close)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compare(ours: &[&str], theirs: &[&str], tolerance: f64) -> Contrast {
        let pair = |old: &str, new: &str| vec![[old.to_owned(), new.to_owned()]];
        let versions =
            Versions { of_python: pair("3.11", "3.14"), of_packages: pair("1.0", "2.0"), parts: pair("11", "14") };
        let rules = Rules { versions: &versions, tolerance, reads: Reads::Nothing, has_threads: false };
        contrast(&[ours.to_vec(), theirs.to_vec()], &rules)
    }

    fn shown(ours: &[&str], theirs: &[&str]) -> [String; 2] {
        match compare(ours, theirs, 0.0) {
            Contrast::Differs { shown, .. } => shown,
            other => panic!("{ours:?} and {theirs:?} are {other:?}"),
        }
    }

    #[test]
    fn only_the_parts_that_differ_in_every_run_are_shown() {
        let ours =
            ["returns: {'id': 7, 'on': '3.11', 'sum': [1, 2]}", "returns: {'id': 8, 'on': '3.11', 'sum': [1, 2]}"];
        let theirs = ["returns: {'id': 9, 'on': '3.14', 'sum': [1, 3]}"];
        assert_eq!(shown(&ours, &theirs), ["returns: {…, 'sum': […, 2]}", "returns: {…, 'sum': […, 3]}"]);
        assert_eq!(shown(&["returns: 1.0"], &["returns: 2.0"]), ["returns: 1.0", "returns: 2.0"]);
        assert_eq!(shown(&["returns: [1]"], &["returns: [1, 2]"]), ["returns: [1]", "returns: [1, 2]"]);
        assert_eq!(shown(&["returns: None"], &["raises: KeyError('a')"]), ["returns: None", "raises: KeyError('a')"]);
        assert_eq!(shown(&["returns: 1, leaves a: [1]"], &["returns: 1"]), ["leaves a: [1]", ""]);
    }

    #[test]
    fn what_is_unknown_or_within_the_tolerance_is_alike() {
        for (ours, theirs, tolerance) in [
            ("yields: [1, <cut>], <cut>", "yields: [1, 2], returns: None", 0.0),
            ("raises: <cut>", "raises: KeyError('a')", 0.0),
            ("returns: {'a': 1, 'b': 2}", "returns: {'b': 2, 'a': 1}", 0.0),
            ("returns: {'a': 1, 'b': 2, <order>: ['a', 'b']}", "returns: {'b': 2, 'a': 1}", 0.0),
            ("returns: web.Reply(code=200)", "returns: web.Reply(code=200, new=1)", 0.0),
            ("returns: (0.9999999999999999, 'is 1e-20')", "returns: (1.0, 'is 1.0000000001e-20')", 1e-9),
        ] {
            assert_eq!(compare(&[ours], &[theirs], tolerance), Contrast::Alike, "{ours}");
        }
        assert_ne!(compare(&["returns: 1000000"], &["returns: 1000001"], 0.1), Contrast::Alike);
    }

    #[test]
    fn a_word_that_varies_does_not_excuse_those_beside_it() {
        let ours = ["prints: ['job 17 owes 0.9']", "prints: ['job 18 owes 0.9']"];
        assert_eq!(shown(&ours, &["prints: ['job 19 owes 1.0']"])[1], "prints: ['…1.0']");
        assert_eq!(compare(&ours, &["prints: ['job 19 owes 0.9']"], 0.0), Contrast::Unsteady);
        assert_eq!(compare(&["returns: 'a b c'", "returns: 'a c b'"], &["returns: 'b a c'"], 0.0), Contrast::Unsteady);
    }

    #[test]
    fn a_change_counts_only_if_it_starts_from_the_same() {
        let change = |was, now| format!("returns: None, changes DUE['a']: (was={was}, now={now})");
        assert_eq!(shown(&[&change(0, 1)], &[&change(0, 2)])[1], "changes DUE[…]: (…, now=2)");
        assert_eq!(compare(&[&change(1, 2)], &[&change(2, 3)], 0.0), Contrast::Alike);
    }

    #[test]
    fn checksums_say_nothing_of_a_tolerance() {
        let [ours, theirs] = ["a1", "b2"].map(|sum| format!("returns: [1.0] <checksum {sum} of 9 bytes>"));
        assert_eq!(compare(&[&ours], &[&theirs], 1e-9), Contrast::TooLarge);
    }

    #[test]
    fn chance_and_versions_are_no_difference() {
        assert_eq!(
            compare(&["returns: [1, 2, 3]", "returns: [1, 3, 2]"], &["returns: [2, 1, 3]"], 0.0),
            Contrast::Unsteady
        );
        assert_eq!(
            compare(&["returns: {'a': 1}", "returns: {'b': 1}"], &["returns: {'c': 1}"], 0.0),
            Contrast::Unsteady
        );
        assert_eq!(compare(&["returns: 'web/1.0 3.11'"], &["returns: 'web/2.0 3.14'"], 0.0), Contrast::ReflectsPython);
    }
}
