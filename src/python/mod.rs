//! Finding, probing and installing interpreters. Nothing here runs a record's code.

mod discover;
mod finder;
mod install;
mod interpreter;
mod naming;
mod packages;
mod probe;
mod spec;

pub use finder::Finder;
pub use interpreter::{Interpreter, Version};
pub use naming::endings;
pub use packages::{PackageChange, Packages};
pub use probe::complaint;
#[cfg(test)]
pub use probe::probe;
pub use spec::{Spec, VersionRequest};
