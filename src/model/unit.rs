//! What a result is about.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Unit {
    /// One script of a record.
    #[default]
    Stage,
    /// One of the user's scripts, named or in a snapshot. `id` is its file.
    Script,
    /// A test that differs or was not checked. `id` is its file, and `stage` its name.
    Test,
    /// The other tests of a file. The result on the reference lists them in `checks`.
    File,
    /// A class, file or folder whose tests could not all be found out.
    Collection,
    /// What a test runner does outside any test, its exit code included.
    Session,
    /// Under `--strict`, a new warning that tests met. `id` is the file that causes it.
    Warning,
}

impl Unit {
    /// The `stage` of a result about a file's or a folder's collection.
    pub const COLLECTION_STAGE: &str = "collection";
    /// The `stage` of a session's result, whose `id` is `.`.
    pub const SESSION_STAGE: &str = "session";

    /// Whether it is about one whole script, a record's or the user's, and not about tests.
    pub fn is_stage(&self) -> bool {
        matches!(self, Self::Stage | Self::Script)
    }

    pub(super) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}
