//! How a test is named.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A test, or a class that holds tests. With an empty name it is a file or folder, and with an empty file too it is
/// the whole run. Both parts are untrusted text.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "(String, String)", into = "(String, String)")]
pub struct TestId {
    /// Relative to the project.
    pub file: String,
    pub name: String,
}

/// A test as one run collected it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(from = "(String, String, usize)", into = "(String, String, usize)")]
pub struct Collected {
    pub id: TestId,
    /// Its place among the tests that one function gave, from 0.
    pub index: usize,
}

impl TestId {
    pub const SESSION: Self = Self { file: String::new(), name: String::new() };

    pub fn of_file(file: &str) -> Self {
        Self { file: file.to_owned(), name: String::new() }
    }

    /// The id of the case that its file is.
    pub fn case_id(&self) -> &str {
        if self.file.is_empty() { "." } else { &self.file }
    }

    /// The name without its parameters.
    pub fn function(&self) -> &str {
        self.name.split('[').next().unwrap_or_default()
    }

    /// Its classes, its file, its folders and the whole run, innermost first.
    pub fn holders(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(self.holder(), Self::holder)
    }

    fn holder(&self) -> Option<Self> {
        let before_last = |text: &str, mark| text.rsplit_once(mark).unwrap_or_default().0.to_owned();
        if !self.name.is_empty() {
            return Some(Self { file: self.file.clone(), name: before_last(self.function(), "::") });
        }
        (!self.file.is_empty()).then(|| Self::of_file(&before_last(&self.file, "/")))
    }
}

/// As pytest writes it: `tests/test_cart.py::Totals::test_empty`.
impl fmt::Display for TestId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.name.is_empty() { out.write_str(self.case_id()) } else { write!(out, "{}::{}", self.file, self.name) }
    }
}

impl From<(String, String)> for TestId {
    fn from((file, name): (String, String)) -> Self {
        Self { file, name }
    }
}

impl From<TestId> for (String, String) {
    fn from(TestId { file, name }: TestId) -> Self {
        (file, name)
    }
}

impl From<(String, String, usize)> for Collected {
    fn from((file, name, index): (String, String, usize)) -> Self {
        Self { id: TestId { file, name }, index }
    }
}

impl From<Collected> for (String, String, usize) {
    fn from(Collected { id, index }: Collected) -> Self {
        (id.file, id.name, index)
    }
}
