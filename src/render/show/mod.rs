//! The output of `failmap show`: what a case is about, its code, and what was recorded.

mod checks;
mod code;
mod story;

pub use story::Story;
