//! What the input held at a git commit, for `--changed-since`, and the few other questions that git is asked.

mod committed;
mod git;

pub use committed::Committed;
pub use git::Repository;
pub use git::ignored_by_git;
