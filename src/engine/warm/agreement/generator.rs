//! Programs from `fixtures/warm/grammar.txt`, the same for each seed.

use std::sync::LazyLock;

/// Below this depth a rule gives its first alternative, which ends the nesting.
const MAX_DEPTH: u32 = 7;

/// Each rule's name and alternatives, in the file's order.
static RULES: LazyLock<Vec<(&str, Vec<String>)>> = LazyLock::new(|| {
    let rules = include_str!("../../../../fixtures/warm/grammar.txt").split("\n=== ").skip(1);
    let read = |rule: &'static str| {
        let mut parts = rule.split("\n| ");
        (parts.next().unwrap(), parts.map(|text| text.trim_end().replace("\n  ", "\n")).collect())
    };
    rules.map(read).collect()
});

pub fn program(seed: u64) -> String {
    let mut generator = Generator { state: seed };
    let mut source = generator.expand("program", 0) + "\n";
    for (name, _) in RULES.iter().filter(|(name, _)| !name.starts_with(char::is_lowercase)) {
        let mut words = source.split(|letter: char| !letter.is_alphanumeric());
        if words.any(|word| word == name.trim_start_matches('.')) {
            source = format!("{}\n{source}", generator.expand(name, 0));
        }
    }
    source
}

struct Generator {
    state: u64,
}

impl Generator {
    /// Knuth's linear congruential generator, whose high bits are the good ones.
    fn pick(&mut self, choices: usize) -> usize {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.state >> 33) as usize % choices
    }

    fn expand(&mut self, rule: &str, depth: u32) -> String {
        let alternatives = &RULES.iter().find(|(name, _)| *name == rule).unwrap_or_else(|| panic!("no rule {rule}")).1;
        let chosen = if depth < MAX_DEPTH { self.pick(alternatives.len()) } else { 0 };
        let mut parts = alternatives[chosen].split('<');
        let first = parts.next().unwrap().to_owned();
        parts.fold(first, |text, part| match part.split_once('>').filter(|_| part.starts_with(char::is_lowercase)) {
            Some((inner, rest)) => text + &self.expand(inner, depth + 1) + rest,
            None => text + "<" + part,
        })
    }
}
