//! Builds the project's environments with uv, for `--install-missing` and `--packages-at`.
//!
//! uv only ever sees a copy of the project, since builds write beside their sources. It installs the packages, and
//! then the project itself. `link` swaps the installed copies of the project's files for the working tree's.

mod builder;
mod installed;
mod link;
mod manifest;
mod poetry;
mod request;
mod resolve;
mod specifier;
mod store;
mod tree;
mod uv;

pub use manifest::Manifest;
pub use request::{Environments, Request, package_notes};
pub use store::Lock;
