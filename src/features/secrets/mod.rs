//! Keeps secrets out of what failmap shows of values that a run did not print.
//!
//! Nothing tells a password from other text, and code can turn one into anything. So once a run has read a data file
//! or a variable, as the guest's reads.py notices, only what is known to be harmless is shown: what stands in the
//! project's code or in Python's, and what the run printed.

mod sources;
mod tokens;

use std::collections::HashSet;
use std::sync::Arc;

use self::sources::{Corpus, ProjectText, PythonText};
use self::tokens::{Kind, Token, tokens};
use crate::engine::Engine;

/// How many different short tokens one text may show that are not vouched for by their neighbours.
const MAX_LOOSE_TOKENS: usize = 2;
/// A shorter word occurs in Python's machine code by chance.
const MIN_PYTHON_WORD_LENGTH: usize = 4;

/// The default conceals nothing.
#[derive(Debug, Default, Clone)]
pub struct Secrets {
    /// `None` if the run can have met no secret.
    project: Option<Arc<ProjectText>>,
    pythons: Vec<Arc<PythonText>>,
    printed: Corpus,
}

impl Secrets {
    /// For the values of runs on `engines`. A record is given neither the user's variables nor their files.
    pub fn of(engines: &[&Engine], has_read_data: bool) -> Self {
        let exposed = engines.iter().find(|engine| engine.is_own_code() || engine.project().is_some());
        Self {
            project: exposed.map(|engine| ProjectText::of(engine)).filter(|it| has_read_data || it.names_data),
            pythons: engines.iter().map(|engine| PythonText::of(engine.python())).collect(),
            printed: Corpus::default(),
        }
    }

    /// Also shows what stands in `text`, which a report shows anyway.
    pub fn except(&self, text: &str) -> Self {
        let mut this = self.clone();
        if this.project.is_some() {
            this.printed.add(text);
        }
        this
    }

    /// For a value as Python shows it, or a message.
    pub fn conceal(&self, text: &str) -> String {
        self.replace(text, '#', |_| true)
    }

    /// For two values that differ. If the stand-ins hide that, the first character that differs is shown.
    pub fn conceal_pair(&self, texts: [&str; 2]) -> [String; 2] {
        let shown = texts.map(|text| self.conceal(text));
        if shown[0] != shown[1] {
            return shown;
        }
        let first = texts[0].chars().zip(texts[1].chars()).position(|(a, b)| a != b);
        let pick = |(at, (hidden, plain))| if Some(at) == first { plain } else { hidden };
        texts.map(|text| shown[0].chars().zip(text.chars()).enumerate().map(pick).collect())
    }

    /// For Python source. Its stand-ins are valid there, and its short names are left alone.
    pub fn conceal_in_code(&self, source: &str) -> String {
        self.replace(source, '1', |token| token.is_quoted || token.kind != Kind::Word || !token.is_short())
    }

    fn replace(&self, text: &str, digit: char, may_be_data: impl Fn(&Token) -> bool) -> String {
        let Some(project) = &self.project else { return text.to_owned() };
        let tokens = tokens(text);
        let keys: Vec<String> = tokens.iter().map(Token::key).collect();
        let is_known = |keys: &[String]| self.printed.has(keys) || project.code().has(keys);
        let is_short: Vec<bool> = tokens.iter().map(Token::is_short).collect();
        // Python has most English words, and so a password may be among them.
        let is_pythons = |words: &str| {
            words.len() >= MIN_PYTHON_WORD_LENGTH
                && !project.is_in_data(words)
                && self.pythons.iter().any(|python| python.has(words))
        };

        let mut is_shown: Vec<bool> = tokens.iter().map(|token| !may_be_data(token)).collect();
        for (at, token) in tokens.iter().enumerate().filter(|(at, _)| !is_short[*at]) {
            is_shown[at] =
                is_shown[at] || is_known(&keys[at..=at]) || token.kind == Kind::Word && is_pythons(token.text);
        }
        // Any character stands somewhere in the code, so a short token has to stand there with its neighbours.
        for (at, pair) in tokens.windows(2).enumerate() {
            let both = &text[pair[0].span.start..pair[1].span.end];
            let is_phrase = pair.iter().all(|token| token.text.chars().all(char::is_alphabetic))
                && &text[pair[0].span.end..pair[1].span.start] == " ";
            let has_long = !(is_short[at] && is_short[at + 1]);
            if !(is_shown[at] && is_shown[at + 1])
                && (has_long && is_known(&keys[at..at + 2]) || is_phrase && is_pythons(both))
            {
                is_shown[at..at + 2].fill(true);
            }
        }
        let mut start = 0;
        for row in is_short.chunk_by(|a, b| a == b) {
            let span = start..start + row.len();
            start = span.end;
            if row[0] && row.len() > MAX_LOOSE_TOKENS && is_known(&keys[span.clone()]) {
                is_shown[span].fill(true);
            }
        }
        let loose: Vec<usize> = (0..tokens.len()).filter(|&at| is_short[at] && !is_shown[at]).collect();
        if loose.iter().map(|&at| &keys[at]).collect::<HashSet<_>>().len() <= MAX_LOOSE_TOKENS {
            for at in loose {
                is_shown[at] = keys[at].len() == 1 || is_known(&keys[at..=at]);
            }
        }

        let (mut shown, mut copied) = (String::new(), 0);
        for (token, _) in tokens.iter().zip(is_shown).filter(|(_, is_shown)| !is_shown) {
            shown.extend([&text[copied..token.span.start], &token.stand_in(digit)]);
            copied = token.span.end;
        }
        shown + &text[copied..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets() -> Secrets {
        let code = "assert name([0.1], 'a', [3, 5, 7], s, w, o, r, d, 4, 8, 2, 9, 119, 115, 111) == 'main'";
        let data = r#"{"dsn": "pg://svc:swordfish@db/main.", "pin": 4928, "note": "an invalid entry"}"#;
        let python = PythonText::with("invalid literal for int, not a swordfish, sword");
        Secrets {
            project: Some(Arc::new(ProjectText::with(code, data))),
            pythons: vec![Arc::new(python)],
            printed: Corpus::default(),
        }
    }

    #[test]
    fn no_spelling_of_a_secret_is_shown() {
        for (text, concealed) in [
            ("'pg://svc:Swordfish@db/main.'", "'xx://xxx:Xxxxxxxxx@xx/main.'"),
            ("sword hsifdrows c3dvcmQ= 73776f", "xxxxx xxxxxxxxx x#xxxxX= #####x"),
            ("['w', 'o', 's']", "['x', 'x', 'x']"),
            ("[115, 119, 111]", "[###, ###, ###]"),
            ("[name(4), name(9), name(2), name(8)]", "[name(#), name(#), name(#), name(#)]"),
            (r"b's\x00w\x00\x9f'", r"b'x\x##x\x##\x##'"),
            ("(4928, 14784.5, 4927.999999999999)", "(####, #####.#, ####.999999999999)"),
        ] {
            assert_eq!(secrets().conceal(text), concealed);
        }
    }

    #[test]
    fn what_stands_in_code_or_was_printed_is_shown() {
        for text in ["0.9999999999999999", "1.0", "[0.1, 0.1, 0.1]", "'MAIN.a'", "[3, 5, 7]", "invalid literal for int"]
        {
            assert_eq!(secrets().conceal(text), text);
        }
        assert_eq!(secrets().except("assert 69 == 2400").conceal("(2400, 69, 2401)"), "(2400, 69, ####)");
        assert_eq!(Secrets::default().conceal("swordfish"), "swordfish");
    }

    #[test]
    fn two_values_stay_different() {
        assert_eq!(secrets().conceal_pair(["14784", "14884"]), ["##7##", "##8##"]);
    }

    #[test]
    fn in_code_a_stand_in_is_valid_python() {
        assert_eq!(secrets().conceal_in_code("q = f('q', 'u', 'i', 4928)\n"), "q = f('x', 'x', 'x', 1111)\n");
    }
}
