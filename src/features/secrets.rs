//! Keeps secrets out of what failmap shows of values that a run did not print.
//!
//! Nothing tells a password from other text. So a word is taken for a secret if it occurs in an environment variable
//! or in a data file that the code could read, and not in the project's code or documents or in Python's manual.
//! The code may have encoded it, so a word that none of those explains is also concealed if it looks like a token, or
//! if two compared values share it.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use walkdir::WalkDir;

use super::manual;
use crate::engine::Engine;

/// How much is read of one file, and of all the data files together. The smallest are read first.
const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_TOTAL_BYTES: u64 = 32 << 20;
/// How many files are looked at in one folder that the user opened to the code.
const MAX_FILES_IN_FOLDER: usize = 2000;
/// Parts of words are looked for in this much of the data, and if they have this many characters.
const MAX_SEARCHED_BYTES: usize = 256 << 10;
const MIN_PART_LENGTH: usize = 5;
/// Outside quotes, a shorter word is more likely to belong to a message than to the data.
const MIN_UNQUOTED_LENGTH: usize = 4;
/// Outside quotes, a shorter number is concealed only where it is no part of a difference.
const MIN_NUMBER_LENGTH: usize = 6;
/// The shortest token inside quotes, and outside them, where the names of types and checksums stand.
const MIN_TOKEN_LENGTH: usize = 6;
const MIN_UNQUOTED_TOKEN_LENGTH: usize = 12;
/// Two words that have this many bytes in a row in common count as shared.
const PIECE_LENGTH: usize = 4;
const PUBLIC_EXTENSIONS: &[&str] = &["py", "pyi", "pyx", "c", "h", "md", "rst", "lock"];
const PUBLIC_NAMES: &[&str] = &["README", "LICEN", "CHANGE", "HISTORY", "NEWS", "PKG-INFO", "METADATA", "SOURCES"];
const COMPILED_EXTENSIONS: &[&str] = &["pyc", "so", "o", "a", "rlib", "rmeta"];
/// These variables describe the machine.
const PUBLIC_VARIABLES: &[&str] =
    &["_", "HOME", "LANG", "LC_ALL", "LS_COLORS", "OLDPWD", "PATH", "PWD", "SHELL", "TERM", "TMPDIR", "VIRTUAL_ENV"];

/// A value or a message from a run on `engine`, with a stand-in for each secret. A record's values stay as they are.
pub fn conceal(engine: &Engine, text: &str) -> String {
    Secrets::of(engine).conceal(text)
}

/// All its words are in lower case.
#[derive(Default)]
pub struct Secrets {
    public: HashSet<String>,
    /// Each word of the data, and whether it stands alone somewhere, as opposed to in a sentence.
    words: HashMap<String, bool>,
    variables: HashSet<String>,
    /// The variables and the smallest files.
    searched: String,
    /// Whether `public` has the words of the code, so that any other word came from somewhere else.
    knows_code: bool,
}

/// A word in a text that is to be shown.
struct Word<'a> {
    text: &'a str,
    is_quoted: bool,
    /// All the text before it.
    before: &'a str,
}

impl Word<'_> {
    fn is_number(&self) -> bool {
        self.text.chars().all(char::is_numeric)
    }

    fn is_integer(&self) -> bool {
        self.is_number() && !self.before.strip_suffix('.').is_some_and(|it| it.ends_with(char::is_numeric))
    }

    /// Whether digits, capitals and small letters alternate in it as they do in base64 or hex, and in no name.
    fn is_token(&self) -> bool {
        let kinds: Vec<char> = self.text.chars().map(stand_in).collect();
        let changes = kinds.windows(2).filter(|pair| pair[0] != pair[1] && **pair != ['X', 'x']).count();
        let is_hex = kinds.len() >= MIN_UNQUOTED_TOKEN_LENGTH && self.text.chars().all(|it| it.is_ascii_hexdigit());
        let min_length = if self.is_quoted { MIN_TOKEN_LENGTH } else { MIN_UNQUOTED_TOKEN_LENGTH };
        let is_mixed = changes >= 3 && changes * 5 >= kinds.len() || changes >= 2 && is_hex;
        is_mixed && kinds.len() >= min_length && !self.text.starts_with("0x")
    }
}

impl Secrets {
    /// Each project is read once.
    pub fn of(engine: &Engine) -> Arc<Self> {
        static KNOWN: LazyLock<Mutex<HashMap<Option<PathBuf>, Arc<Secrets>>>> = LazyLock::new(Mutex::default);
        if !engine.is_own_code() {
            return Arc::default();
        }
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let root = engine.project().map(|project| project.root.clone());
        Arc::clone(known.entry(root).or_insert_with(|| Arc::new(Self::gather(engine))))
    }

    fn gather(engine: &Engine) -> Self {
        let mut this = Self { knows_code: engine.project().is_some(), ..Self::default() };
        for (name, value) in std::env::vars_os() {
            if !PUBLIC_VARIABLES.iter().any(|public| name == *public) {
                this.add_variable(&value.to_string_lossy());
            }
        }
        let mut files = engine.project().map(|project| project.files().to_vec()).unwrap_or_default();
        for tree in engine.also_readable() {
            let entries = WalkDir::new(tree).sort_by_file_name().into_iter().flatten();
            files.extend(entries.take(MAX_FILES_IN_FOLDER).map(walkdir::DirEntry::into_path));
        }
        files.retain(|file| !has_extension(file, COMPILED_EXTENSIONS));
        let size = |file: PathBuf| Some((file.metadata().ok().filter(|it| it.is_file())?.len(), file));
        let mut files: Vec<_> = files.into_iter().filter_map(size).collect();
        files.sort();
        let mut data_bytes = 0;
        for (size, file) in files {
            if is_public(&file) {
                this.add_public(&read_start(&file));
            } else if data_bytes < MAX_TOTAL_BYTES {
                data_bytes += size.min(MAX_FILE_BYTES);
                this.add_data(&read_start(&file));
            }
        }
        for (anchor, _) in manual::entries() {
            this.add_public(anchor);
        }
        this
    }

    fn add_public(&mut self, text: &str) {
        self.public.extend(words(text).map(|word| text[word].to_lowercase()));
    }

    fn add_variable(&mut self, value: &str) {
        self.add_data(value);
        self.variables.extend(words(value).map(|word| value[word].to_lowercase()));
    }

    fn add_data(&mut self, text: &str) {
        for word in words(text) {
            let follows_word = text[..word.start].strip_suffix(' ').is_some_and(|it| it.ends_with(char::is_alphabetic));
            let leads_word = text[word.end..].strip_prefix(' ').is_some_and(|it| it.starts_with(char::is_alphabetic));
            *self.words.entry(text[word].to_lowercase()).or_default() |= !follows_word && !leads_word;
        }
        if self.searched.len() + text.len() < MAX_SEARCHED_BYTES {
            self.searched += &(text.to_lowercase() + "\n");
        }
    }

    /// For a value as Python shows it, or a message.
    pub fn conceal(&self, text: &str) -> String {
        self.replace(text, |word| self.is_secret(word))
    }

    /// For a value that is shown beside `other`. Of the text that the code does not explain, only what differs is
    /// left, which is safe whatever was done to a secret.
    pub fn conceal_beside(&self, text: &str, other: &str) -> String {
        let others = || words(other).map(|word| &other[word]);
        let shared: HashSet<&[u8]> = others().flat_map(pieces).chain(others().map(str::as_bytes)).collect();
        let is_shared = |word: &Word| match (word.text.len(), word.is_quoted) {
            (length, _) if word.is_number() => {
                let is_data = length >= MIN_UNQUOTED_LENGTH && self.words.contains_key(word.text);
                let is_long = word.is_quoted && length >= MIN_NUMBER_LENGTH;
                word.is_integer() && (is_data || is_long) && shared.contains(word.text.as_bytes())
            }
            (2.., true) => pieces(word.text).any(|piece| shared.contains(piece)),
            _ => false,
        };
        // The guest writes marks such as `<temp>` for what varies.
        let is_unknown = |word: &Word| !self.public.contains(&word.text.to_lowercase()) && !is_mark(word);
        self.replace(text, |word| self.is_secret(word) || is_unknown(word) && is_shared(word))
    }

    /// For Python source, in which only the strings and numbers can come from data.
    pub fn conceal_in_code(&self, source: &str) -> String {
        self.replace(source, |word| (word.is_quoted || word.is_number()) && self.is_secret(word))
    }

    fn is_secret(&self, word: &Word) -> bool {
        let is_long_number = word.is_integer() && word.text.len() >= MIN_NUMBER_LENGTH;
        let is_suspect = is_long_number && self.words.contains_key(word.text) || self.knows_code && word.is_token();
        // In a URL, an escape such as `%40` runs into the word after it.
        let unescaped = word.text.get(2..).filter(|_| word.before.ends_with('%'));
        is_suspect && !self.public.contains(&word.text.to_lowercase())
            || unescaped.into_iter().chain([word.text]).any(|text| self.is_data(text, word.is_quoted))
    }

    fn is_data(&self, word: &str, is_quoted: bool) -> bool {
        let word = word.to_lowercase();
        if self.public.contains(&word) {
            return false;
        }
        let (length, is_number) = (word.chars().count(), word.chars().all(char::is_numeric));
        let is_part = || length >= MIN_PART_LENGTH && self.searched.contains(&word);
        match self.words.get(&word) {
            Some(_) if is_quoted => length > 1,
            None if is_quoted => is_part(),
            _ if length < MIN_UNQUOTED_LENGTH => false,
            _ if self.variables.contains(&word) => true,
            Some(&stands_alone) => !is_number && (stands_alone || !word.chars().all(char::is_alphabetic)),
            None => !is_number && word.contains(char::is_numeric) && is_part(),
        }
    }

    /// A stand-in keeps the length and the kinds of characters, so that a reproducer most often still works with it.
    fn replace(&self, text: &str, is_secret: impl Fn(&Word) -> bool) -> String {
        let (mut shown, mut quote, mut copied) = (String::new(), None, 0);
        for word in words(text) {
            let between = &text[copied..word.start];
            quote = quote_after(between, quote, &text[..copied]);
            shown += between;
            copied = word.end;
            if is_secret(&Word { text: &text[word.clone()], is_quoted: quote.is_some(), before: &text[..word.start] }) {
                shown.extend(text[word].chars().map(stand_in));
            } else {
                shown += &text[word];
            }
        }
        shown + &text[copied..]
    }
}

fn pieces(word: &str) -> impl Iterator<Item = &[u8]> {
    word.as_bytes().windows(word.len().clamp(1, PIECE_LENGTH))
}

fn is_mark(word: &Word) -> bool {
    word.before.ends_with('<') && ["temp", "random", "now", "uuid", "python"].contains(&word.text)
        || word.before.ends_with("<temp>/") && word.text == "tmp"
}

fn stand_in(letter: char) -> char {
    match letter {
        _ if letter.is_numeric() => '1',
        _ if letter.is_uppercase() => 'X',
        _ => 'x',
    }
}

/// The mark that opened the string which goes on after `between`, a stretch without words that follows `before`.
fn quote_after(between: &str, mut quote: Option<char>, before: &str) -> Option<char> {
    let last_word = before.rsplit(|letter: char| !letter.is_alphanumeric()).next().unwrap_or_default();
    let mut marks = between.chars().enumerate();
    while let Some((at, mark)) = marks.next() {
        let is_apostrophe = at == 0 && !["", "b", "f", "r", "rb", "t"].contains(&last_word);
        match (mark, quote) {
            ('\\', _) => _ = marks.next(),
            ('\'' | '"', None) if !is_apostrophe => quote = Some(mark),
            (_, Some(open)) if mark == open => quote = None,
            _ => {}
        }
    }
    quote
}

/// The runs of letters and digits. An escape such as `\n` or `\x00` is no part of the word that follows it.
fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        loop {
            let mut start = end + text[end..].find(char::is_alphanumeric)?;
            let backslashes = text[end..start].bytes().rev().take_while(|&byte| byte == b'\\').count();
            end = text[start..].find(|letter: char| !letter.is_alphanumeric()).map_or(text.len(), |at| start + at);
            start += match text.as_bytes()[start..end] {
                _ if backslashes % 2 == 0 => 0,
                [b'n' | b'r' | b't', ..] => 1,
                [b'x', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => 3,
                _ => 0,
            };
            if start < end {
                return Some(start..end);
            }
        }
    })
}

fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|extension| extensions.iter().any(|one| extension == *one))
}

fn is_public(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    has_extension(file, PUBLIC_EXTENSIONS) || PUBLIC_NAMES.iter().any(|start| name.starts_with(start))
}

/// The code cannot have read a file that failmap cannot.
fn read_start(file: &Path) -> String {
    let mut bytes = Vec::new();
    _ = std::fs::File::open(file).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets() -> Secrets {
        let mut secrets = Secrets { knows_code: true, ..Secrets::default() };
        secrets.add_public("assert name() == 'main'");
        secrets.add_variable("tok-483920");
        secrets.add_data(r#"{"dsn": "pg://svc:Swordfish@db/main.", "price": 1250, "note": "an invalid entry"}"#);
        secrets
    }

    #[test]
    fn words_from_data_get_stand_ins_and_words_from_code_stay() {
        let concealed = |text| secrets().conceal(text);
        assert_eq!(concealed("['pg://svc:Swordfish@db/main.', 1250]"), "['xx://xxx:Xxxxxxxxx@xx/main.', 1250]");
        assert_eq!(concealed(r"b'\nSWORD\x00tok'"), r"b'\nXXXXX\x00xxx'");
        assert_eq!(concealed("can't use invalid Swordfish or 483920"), "can't use invalid Xxxxxxxxx or 111111");
        assert_eq!(concealed(r"'it\'s invalid' invalid"), r"'it\'s xxxxxxx' invalid");
    }

    #[test]
    fn an_encoded_secret_and_a_long_number_get_stand_ins() {
        let mut secrets = secrets();
        secrets.add_data("48291736");
        assert_eq!(secrets.conceal("'a%40Swordfish' 'dTp0b2tROHg3'"), "'a%11Xxxxxxxxx' 'xXx1x1xXXXx1'");
        assert_eq!(secrets.conceal_in_code("f(48291736, 0.48291736)"), "f(11111111, 0.48291736)");
        let plain = "SomeLongClassName('float64', 9.9999999999999995e-08) <checksum b5ee1fda>";
        assert_eq!(secrets.conceal(plain), plain);
    }

    #[test]
    fn unexplained_text_that_two_values_share_gets_stand_ins() {
        let concealed =
            secrets().conceal_beside("('main hsifdrows zstd', 1250, 7777)", "('main hsifdrow', 1250, 7777)");
        assert_eq!(concealed, "('main xxxxxxxxx zstd', 1111, 7777)");
    }

    #[test]
    fn in_code_names_do_not_change() {
        assert_eq!(secrets().conceal_in_code("price = len('price')\n"), "price = len('xxxxx')\n");
    }
}
