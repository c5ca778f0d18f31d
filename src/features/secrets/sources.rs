//! Where shown text can have come from: the project's code, Python's code, or data.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use memchr::memmem;
use walkdir::WalkDir;

use super::tokens::tokens;
use crate::engine::Engine;
use crate::features::manual;
use crate::python::Interpreter;

/// How much is read of one of the project's files, of all its data, and of the code of one Python with its packages.
const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_DATA_BYTES: usize = 32 << 20;
const MAX_PYTHON_BYTES: usize = 96 << 20;
/// How many files are looked at in one folder that the user opened to the code.
const MAX_FILES_IN_FOLDER: usize = 2000;
const CODE_EXTENSIONS: &[&str] = &["py", "pyi", "pyx", "c", "h"];
/// These count as code, unless the code names them.
const DOCUMENT_EXTENSIONS: &[&str] = &["md", "rst"];
const COMPILED_EXTENSIONS: &[&str] = &["pyc", "so", "o", "a", "rlib", "rmeta"];
/// The starts of the names of files that document or package a project.
const PUBLIC_NAMES: &[&str] = &["README", "LICEN", "CHANGE", "HISTORY", "NEWS", "PKG-INFO", "METADATA", "SOURCES"];
/// Tools read these, and code that names them is most often such a tool.
const SETTINGS_FILES: &[&str] = &["pyproject.toml", "pytest.ini", "requirements.txt", "setup.cfg", "tox.ini"];
/// The words that the guest puts into values and reproducers.
const OWN_WORDS: &str = "returns yields raises leaves writes checksum bytes cut cycle order temp tmp scratch random now \
                         uuid python module class function match array dtype shape index value import from try except Exception print repr len type name error no error";

/// Text in which tokens, and rows of them, can be looked up by their keys.
#[derive(Debug, Default, Clone)]
pub struct Corpus {
    keys: HashSet<String>,
    /// All the keys in order, each between spaces.
    stream: String,
}

impl Corpus {
    pub fn add(&mut self, text: &str) {
        self.stream += "\n ";
        for key in tokens(text).iter().map(|token| token.key()) {
            self.stream.extend([&key, " "]);
            self.keys.insert(key);
        }
    }

    pub fn has(&self, keys: &[String]) -> bool {
        let has_row = || memmem::find(self.stream.as_bytes(), format!(" {} ", keys.join(" ")).as_bytes()).is_some();
        keys.iter().all(|key| self.keys.contains(key)) && (keys.len() == 1 || has_row())
    }
}

#[derive(Debug, Default)]
pub struct ProjectText {
    code_files: Vec<PathBuf>,
    /// The smallest first.
    data_files: Vec<PathBuf>,
    /// Whether its Python code names one of its data files. A library that is written in C can read that unnoticed.
    pub names_data: bool,
    code: OnceLock<Corpus>,
    /// The variables and the data files, in lower case.
    data: OnceLock<Vec<u8>>,
}

impl ProjectText {
    /// Each project is read once.
    pub fn of(engine: &Engine) -> Arc<Self> {
        static KNOWN: LazyLock<Mutex<HashMap<Option<PathBuf>, Arc<ProjectText>>>> = LazyLock::new(Mutex::default);
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let root = engine.project().map(|project| project.root.clone());
        Arc::clone(known.entry(root).or_insert_with(|| Arc::new(Self::list(engine))))
    }

    fn list(engine: &Engine) -> Self {
        let mut files = engine.project().map(|project| project.files().to_vec()).unwrap_or_default();
        for tree in engine.also_readable() {
            let entries = WalkDir::new(tree).sort_by_file_name().into_iter().flatten();
            files.extend(entries.take(MAX_FILES_IN_FOLDER).map(walkdir::DirEntry::into_path));
        }
        files.retain(|file| !has_extension(file, COMPILED_EXTENSIONS));
        let is_code = |file: &PathBuf| {
            has_extension(file, CODE_EXTENSIONS) || PUBLIC_NAMES.iter().any(|start| name_of(file).starts_with(start))
        };
        let (mut code_files, others): (Vec<_>, Vec<_>) = smallest_first(files).into_iter().partition(is_code);
        let names: HashSet<&str> = others.iter().map(|file| name_of(file)).filter(|name| name.contains('.')).collect();
        let mut named = HashSet::<String>::new();
        for module in code_files.iter().filter(|file| has_extension(file, &["py"]) && name_of(file) != "setup.py") {
            named.extend(read_text(module).split(['\'', '"', '/']).filter(|it| names.contains(it)).map(str::to_owned));
        }
        let is_document = |file: &PathBuf| has_extension(file, DOCUMENT_EXTENSIONS);
        let names_data =
            named.iter().any(|name| !SETTINGS_FILES.contains(&name.as_str()) && !is_document(&name.into()));
        let (documents, data_files): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|file| is_document(file) && !named.contains(name_of(file)));
        code_files.extend(documents);
        Self { code_files, data_files, names_data, ..Self::default() }
    }

    #[cfg(test)]
    pub fn with(code: &str, data: &str) -> Self {
        let mut corpus = Corpus::default();
        corpus.add(code);
        Self { code: corpus.into(), data: data.as_bytes().to_vec().into(), ..Self::default() }
    }

    /// Its source and documents, with the names in Python's manual.
    pub fn code(&self) -> &Corpus {
        self.code.get_or_init(|| {
            let mut code = Corpus::default();
            code.add(OWN_WORDS);
            for file in &self.code_files {
                code.add(&read_text(file));
            }
            for (anchor, _) in manual::entries() {
                code.add(anchor);
            }
            code
        })
    }

    /// Whether `text` is part of a variable or a data file.
    pub fn is_in_data(&self, text: &str) -> bool {
        let data = self.data.get_or_init(|| {
            let variables = std::env::vars_os().map(|(_, value)| value.into_encoded_bytes());
            let files = self.data_files.iter().map(|file| read_start(file, MAX_FILE_BYTES));
            joined(variables.chain(files), MAX_DATA_BYTES).to_ascii_lowercase()
        });
        memmem::find(data, text.to_ascii_lowercase().as_bytes()).is_some()
    }
}

/// The interpreter, its library and its packages, which hold the words of their messages.
#[derive(Debug, Default)]
pub struct PythonText {
    executable: PathBuf,
    folders: Vec<PathBuf>,
    bytes: OnceLock<Vec<u8>>,
    answers: Mutex<HashMap<String, bool>>,
}

impl PythonText {
    /// Each Python is read once, and only if it is asked about.
    pub fn of(python: &Interpreter) -> Arc<Self> {
        static KNOWN: LazyLock<Mutex<HashMap<PathBuf, Arc<PythonText>>>> = LazyLock::new(Mutex::default);
        let new = || Self { executable: python.path.clone(), folders: python.import_path.clone(), ..Self::default() };
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(known.entry(python.path.clone()).or_insert_with(|| Arc::new(new())))
    }

    #[cfg(test)]
    pub fn with(code: &str) -> Self {
        Self { bytes: code.as_bytes().to_vec().into(), ..Self::default() }
    }

    /// Whether it has these very words, and not only as parts of longer ones.
    pub fn has(&self, words: &str) -> bool {
        let bytes = self.bytes.get_or_init(|| self.read());
        let is_edge = |at: usize| !bytes.get(at).is_some_and(u8::is_ascii_alphanumeric);
        let search =
            || memmem::find_iter(bytes, words).any(|at| is_edge(at.wrapping_sub(1)) && is_edge(at + words.len()));
        *self.answers.lock().unwrap_or_else(PoisonError::into_inner).entry(words.to_owned()).or_insert_with(search)
    }

    fn read(&self) -> Vec<u8> {
        let is_wanted = |entry: &walkdir::DirEntry| {
            let name = name_of(entry.path());
            entry.depth() == 0 || !(name.starts_with('.') || ["site-packages", "test", "tests"].contains(&name))
        };
        let entries = self.folders.iter().flat_map(|it| WalkDir::new(it).into_iter().filter_entry(is_wanted).flatten());
        let mut modules: Vec<_> = entries.map(walkdir::DirEntry::into_path).collect();
        modules.retain(|file| has_extension(file, &["py", "so"]));
        // The interpreter may be a shared library, beside the folder of the standard library.
        let beside = self.folders.iter().filter_map(|folder| folder.parent()?.read_dir().ok()).flatten().flatten();
        let is_interpreter = |file: &PathBuf| ["libpython3.", "libpypy"].iter().any(|it| name_of(file).starts_with(it));
        let shared =
            beside.map(|entry| entry.path()).filter(|file| is_interpreter(file) && !has_extension(file, &["a"]));
        let interpreter = smallest_first(shared.chain([self.executable.clone()]).collect()).pop();
        let files = interpreter.into_iter().chain(smallest_first(modules));
        joined(files.map(|file| read_start(&file, MAX_PYTHON_BYTES as u64 / 2)), MAX_PYTHON_BYTES)
    }
}

fn joined(parts: impl Iterator<Item = Vec<u8>>, max_bytes: usize) -> Vec<u8> {
    let mut whole = Vec::new();
    for part in parts {
        whole.extend_from_slice(&part);
        whole.push(b'\n');
        if whole.len() >= max_bytes {
            break;
        }
    }
    whole
}

/// Leaves out what is no regular file.
fn smallest_first(files: Vec<PathBuf>) -> Vec<PathBuf> {
    let with_size = |file: PathBuf| Some((file.metadata().ok().filter(|it| it.is_file())?.len(), file));
    let mut files: Vec<_> = files.into_iter().filter_map(with_size).collect();
    files.sort();
    files.dedup();
    files.into_iter().map(|(_, file)| file).collect()
}

fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|extension| extensions.iter().any(|one| extension == *one))
}

fn name_of(file: &Path) -> &str {
    file.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn read_text(file: &Path) -> String {
    String::from_utf8_lossy(&read_start(file, MAX_FILE_BYTES)).into_owned()
}

/// The code cannot have read a file that failmap cannot.
fn read_start(file: &Path, max_bytes: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    _ = std::fs::File::open(file).and_then(|file| file.take(max_bytes).read_to_end(&mut bytes));
    bytes
}
