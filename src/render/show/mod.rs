//! The document of `failmap show`: what a case is about, its code, and what was recorded.

mod case;
mod checks;
mod code;

pub use case::describe;
