//! The one way to a file that failmap writes: a guard vouches for the path, and the file is replaced atomically.

mod atomic;
mod guard;
mod place;

pub use atomic::{AtomicFile, Destination};
pub use guard::{Guard, Replaces};
pub use place::resolve;
