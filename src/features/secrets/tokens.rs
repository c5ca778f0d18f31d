//! Cuts text into the words, numbers and escapes that are shown or concealed as a whole.

use std::ops::Range;

/// Floats that agree in this many digits differ only by rounding.
const SIGNIFICANT_DIGITS: usize = 12;
/// So many zeros or nines in a row, in the fraction of a float, begin its rounding error.
const ROUNDING_ERRORS: [&str; 2] = ["0000000", "9999999"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Word,
    Number,
    /// Such as `x9f` after a backslash.
    Escape,
}

#[derive(Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub span: Range<usize>,
    pub is_quoted: bool,
}

impl Token<'_> {
    /// Equal for a word in any case, and for a float with or without a rounding error.
    pub fn key(&self) -> String {
        let float =
            self.text.parse::<f64>().ok().filter(|_| self.kind == Kind::Number && self.text.contains(['.', 'e']));
        let rounded = float.and_then(|float| format!("{float:.*e}", SIGNIFICANT_DIGITS - 1).parse::<f64>().ok());
        rounded.map_or_else(|| self.text.to_lowercase(), |rounded| rounded.to_string())
    }

    /// Whether it can stand for a character or two, so that a row of its like can spell anything.
    pub fn is_short(&self) -> bool {
        match self.kind {
            Kind::Word => self.text.chars().count() < 3,
            Kind::Number => self.key().parse::<u8>().is_ok(),
            Kind::Escape => true,
        }
    }

    /// Keeps the length and the kinds of characters, so that a reproducer most often still works with it.
    pub fn stand_in(&self, digit: char) -> String {
        let fraction = self.text.find('.').unwrap_or(self.text.len());
        let is_long = self.text.len() > SIGNIFICANT_DIGITS + 3;
        let error = ROUNDING_ERRORS.iter().filter_map(|run| self.text[fraction..].find(run)).min().filter(|_| is_long);
        let kept_from = error.map(|at| fraction + at).or(self.text.find('e')).unwrap_or(self.text.len());
        let replace = |(at, letter): (usize, char)| match self.kind {
            Kind::Escape if at == 0 => letter,
            Kind::Number if at == fraction || at >= kept_from => letter,
            Kind::Escape | Kind::Number => digit,
            Kind::Word if letter.is_numeric() => digit,
            Kind::Word if letter.is_uppercase() => 'X',
            Kind::Word => 'x',
        };
        self.text.char_indices().map(replace).collect()
    }
}

/// An escape such as `\n`, and the prefix of a string, are no tokens.
pub fn tokens(text: &str) -> Vec<Token<'_>> {
    let (mut found, mut quote, mut at) = (Vec::new(), None, 0);
    let mut last_end = None;
    while let Some(letter) = text[at..].chars().next() {
        let (rest, mut next) = (&text[at..], at + letter.len_utf8());
        let mut token = None;
        match letter {
            '\\' => match rest.as_bytes().get(1) {
                _ if let Some(length) = escape_length(&rest[1..]) => token = Some((Kind::Escape, next..next + length)),
                Some(b'n' | b'r' | b't' | b'\\' | b'\'' | b'"') => next += 1,
                _ => {}
            },
            '\'' | '"' if quote == Some(letter) => quote = None,
            // Straight after a word it is an apostrophe.
            '\'' | '"' if quote.is_none() && last_end != Some(at) => quote = Some(letter),
            _ if let Some(length) = number_length(rest) => token = Some((Kind::Number, at..at + length)),
            _ if letter.is_alphanumeric() => {
                let (word, after) = rest.split_at(rest.find(|it: char| !it.is_alphanumeric()).unwrap_or(rest.len()));
                if quote.is_none() && after.starts_with(['\'', '"']) && ["b", "f", "r", "rb", "t"].contains(&word) {
                    next = at + word.len();
                } else {
                    token = Some((Kind::Word, at..at + word.len()));
                }
            }
            _ => {}
        }
        if let Some((kind, span)) = token {
            (next, last_end) = (span.end, Some(span.end));
            found.push(Token { kind, text: &text[span.clone()], span, is_quoted: quote.is_some() });
        }
        at = next;
    }
    found
}

fn escape_length(text: &str) -> Option<usize> {
    let digits = match text.as_bytes().first()? {
        b'x' => 2,
        b'u' => 4,
        b'U' => 8,
        _ => return None,
    };
    text.as_bytes().get(1..=digits)?.iter().all(u8::is_ascii_hexdigit).then_some(1 + digits)
}

/// Digits that run into letters are a word.
fn number_length(text: &str) -> Option<usize> {
    let digits_from = |start: usize| text[start..].bytes().take_while(u8::is_ascii_digit).count();
    let whole = Some(digits_from(0)).filter(|&length| length > 0)?;
    let mut end = whole;
    for marks in [&["."][..], &["e-", "e+"]] {
        let mark = marks.iter().find(|mark| text[end..].starts_with(**mark) && digits_from(end + mark.len()) > 0);
        end += mark.map_or(0, |mark| mark.len() + digits_from(end + mark.len()));
    }
    [end, whole].into_iter().find(|&end| !text[end..].starts_with(char::is_alphanumeric))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_into_words_numbers_and_escapes() {
        let found = tokens(r"can't f(b'\nab\x9fé', 1.5e-08, 2x.3) \");
        let texts: Vec<_> = found.iter().map(|token| token.text).collect();
        assert_eq!(texts, ["can", "t", "f", "ab", "x9f", "é", "1.5e-08", "2x", "3"]);
        assert_eq!(found.iter().filter(|token| token.is_quoted).count(), 3);
    }

    #[test]
    fn a_stand_in_keeps_a_rounding_error() {
        let stand_ins: Vec<_> =
            tokens(r"48.290000000000006 Ab1 \x9f 4.8e+21").iter().map(|it| it.stand_in('#')).collect();
        assert_eq!(stand_ins, ["##.##0000000000006", "Xx#", "x##", "#.#e+21"]);
    }
}
