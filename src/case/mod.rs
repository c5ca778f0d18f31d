//! A case, its stages and recordings, and Python's JSON values. No I/O happens here.

mod authored;
mod equality;
pub mod json;
mod record;
mod recording;
mod script;
mod value;

pub use record::{Case, KNOWN_STAGES, Origin, Stage};
pub use recording::{Check, Recording, ResultLine};
pub use script::{DigestMismatch, Script};
pub use value::{Text, Value};
