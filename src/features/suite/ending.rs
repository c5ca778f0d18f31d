//! What became of one test in one run, as the driver reports it. Every string here is untrusted text.

use serde::{Deserialize, Serialize};

use crate::sandbox::Limit;
use crate::text::count;

/// A test, or with an empty name the collecting of a file or folder. With an empty file too, it is the whole run.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "(String, String)", into = "(String, String)")]
pub struct Step {
    /// Relative to the project.
    pub file: String,
    pub name: String,
}

impl From<(String, String)> for Step {
    fn from((file, name): (String, String)) -> Self {
        Self { file, name }
    }
}

impl From<Step> for (String, String) {
    fn from(Step { file, name }: Step) -> Self {
        (file, name)
    }
}

impl Step {
    pub fn whole(file: &str) -> Self {
        Self { file: file.to_owned(), name: String::new() }
    }

    /// As pytest writes it: `tests/test_cart.py::Totals::test_empty`.
    pub fn id(&self) -> String {
        match (self.file.as_str(), self.name.as_str()) {
            ("", _) => ".".to_owned(),
            (file, "") => file.to_owned(),
            (file, name) => format!("{file}::{name}"),
        }
    }

    /// Its classes, its file, its folders and the whole run, innermost first.
    pub fn holders(&self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.holder(), Self::holder)
    }

    fn holder(&self) -> Option<Self> {
        let before_last = |text: &str, mark| text.rsplit_once(mark).unwrap_or_default().0.to_owned();
        match self {
            Self { file, name } if !name.is_empty() => Some(Self { file: file.clone(), name: before_last(name, "::") }),
            Self { file, .. } => (!file.is_empty()).then(|| Self::whole(&before_last(file, "/"))),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TestStatus {
    Passed,
    Failed,
    /// Its set-up or its clean-up failed.
    Error,
    Skipped,
    /// It failed, and is marked as expected to.
    Xfailed,
    Xpassed,
    /// The interpreter died in it.
    #[default]
    Crashed,
    /// It is a class, a file or a folder whose tests could not be found out.
    Uncollected,
    #[serde(rename = "needs pytest")]
    NeedsPytest,
    #[serde(rename = "not run")]
    NotRun,
    /// It was only to be found.
    Listed,
}

/// An act that completes "the sandbox refused to", and the file that it was aimed at.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Refused(pub String, pub Option<String>);

impl Refused {
    pub fn describe(&self) -> String {
        format!("the sandbox refused to {}", [&*self.0, self.1.as_deref().unwrap_or_default()].join(" ").trim_end())
    }

    pub fn remedy(&self) -> String {
        match (self.0.as_str(), &self.1) {
            ("read", Some(path)) => format!("--allow-read {path} allows it"),
            (_, Some(_)) => "let it write to a temporary folder, or use --no-sandbox if you trust it".to_owned(),
            (_, None) => "--no-sandbox runs it, if you trust it".to_owned(),
        }
    }
}

/// What is compared of an ending besides its gist, unless it varies by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Message,
    Lines,
    Subtests,
}

impl Detail {
    pub const ALL: [Self; 3] = [Self::Message, Self::Lines, Self::Subtests];
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct TestEnding {
    pub status: TestStatus,
    /// The name of its type.
    pub exception: Option<String>,
    pub message: Option<String>,
    /// The innermost file and line of the project that the exception passed.
    pub place: Option<(String, u32)>,
    /// The statements of the test's own file that the exception passed, outermost first.
    pub lines: Vec<u32>,
    pub skipped_subtests: u32,
    /// Those that it met, and may have caught.
    pub refusals: Vec<Refused>,
    /// The one that raised its exception, or kept the project's own code from a process or a socket.
    pub fatal_refusal: Option<Refused>,
    #[serde(with = "limit_name")]
    pub limit: Option<Limit>,
}

impl TestEnding {
    pub fn fails(&self) -> bool {
        matches!(self.status, TestStatus::Failed | TestStatus::Error | TestStatus::Crashed | TestStatus::Uncollected)
    }

    /// The outcome without its message: `failed: KeyError`. traced.py spells it the same way.
    pub fn gist(&self) -> String {
        let status = format!("{:?}", self.status).to_lowercase();
        // Why a test is skipped makes no difference.
        let exception = self.exception.as_ref().filter(|_| self.status != TestStatus::Skipped);
        exception.map_or(status.clone(), |exception| format!("{status}: {exception}"))
    }

    /// The words that follow the gist, if it has this detail.
    pub fn detail(&self, detail: Detail) -> Option<String> {
        match detail {
            Detail::Message => {
                self.message.as_ref().filter(|it| self.fails() && !it.is_empty()).map(|it| format!(": {it}"))
            }
            Detail::Lines => (self.fails() && !self.lines.is_empty())
                .then(|| format!(" (at line {})", Vec::from_iter(self.lines.iter().map(u32::to_string)).join(", "))),
            Detail::Subtests => (self.skipped_subtests > 0)
                .then(|| format!(" ({} skipped)", count(self.skipped_subtests.into(), "subtest"))),
        }
    }

    /// `KeyError: 'price' (shop/cart.py:7)`.
    pub fn cause(&self) -> String {
        let first_line = self.message.as_deref().and_then(|message| message.lines().next());
        let what = Vec::from_iter(self.exception.as_deref().into_iter().chain(first_line)).join(": ");
        self.place.iter().fold(what, |what, (file, line)| format!("{what} ({file}:{line})"))
    }
}

/// The limits that a test meets as an exception, and that the driver can therefore name.
mod limit_name {
    use serde::{Deserialize, Deserializer};

    use crate::sandbox::Limit;

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Option<Limit>, D::Error> {
        Ok(Option::<String>::deserialize(from)?.map(|name| match name.as_str() {
            "memory" => Limit::Memory,
            "descriptors" => Limit::Descriptors,
            _ => Limit::Disk,
        }))
    }
}
