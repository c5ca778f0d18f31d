//! Python source as a tree, with scopes. Whatever reads Python in Rust starts here.

mod chance;
mod depth;
mod insert;
mod literals;
mod names;
mod statements;
mod tree;
mod versions;

pub use chance::Chance;
pub use insert::statement_after;
pub use literals::{string_spans, tokens_of_fragment};
pub use names::Names;
pub use statements::{Caught, Statements};
pub use tree::{Unreadable, lines, parse};
pub use versions::too_new;
