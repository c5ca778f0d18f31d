//! What the input held at a git commit, for `--changed-since`.

mod committed;
mod git;

pub use committed::Committed;
