//! The one way to a file that failmap writes: a guard checks the path, and the file is replaced atomically.

mod atomic;
mod earlier;
mod guard;
mod loss;
mod place;

pub use atomic::{AtomicFile, Destination, replace_entry};
pub use earlier::is_report;
pub use guard::Guard;
pub use loss::{Replaces, loss};
pub use place::resolve;
