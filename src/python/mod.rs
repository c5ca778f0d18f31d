//! Finding, probing and installing interpreters. Nothing here runs a record's code.

mod discover;
mod finder;
pub mod install;
mod interpreter;
mod naming;
mod packages;
mod probe;
mod spec;

pub use discover::entries;
pub use finder::Finder;
pub use interpreter::{Built, Interpreter, Version};
pub use naming::endings;
pub use packages::{PackageChange, Packages, distribution_of, name_and_version, normalised};
pub use probe::{complaint, probe};
pub use spec::{Spec, VersionRequest};
