//! The user's own scripts. Each is judged as any stage is, against its snapshot or else its run on the reference.

mod comparison;
mod launch;
mod place;

pub use comparison::OwnScript;
pub use launch::Launch;
pub use place::{in_project, is_named, objection};
