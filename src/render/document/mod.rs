//! The document that every report for people is built as, and a drawer for each format.
//!
//! A report decides what to say. A drawer decides how it looks, and escapes it for its format.

pub mod html;
mod layout;
pub mod markdown;
mod model;
mod table;
pub mod terminal;
mod text;

pub use layout::plain_lines;
pub use model::{Block, Headline, details, paragraph, section};
pub use table::{Align, Table};
pub use text::{Style, Text};
