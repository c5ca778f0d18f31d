//! The reader of a case's web page, saved as text or by a browser.

mod fields;
mod html;
mod lines;
mod literal;
mod reader;
mod restore;
mod table;

pub use html::Markup;
pub use lines::has_section;
pub use reader::{PageReader, starts_with_heading};
