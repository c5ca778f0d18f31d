//! A case, its stages and recordings, and Python's JSON values. No I/O happens here.

mod authored;
mod equality;
mod files;
pub mod json;
mod mask;
mod record;
mod recording;
mod script;
mod snapshot;
mod value;

pub use files::{FileContent, Files, files_to_value};
pub use mask::Mask;
pub use record::{Case, KNOWN_STAGES, Origin, Stage};
pub use recording::{Check, Recording, ResultLine};
pub use script::{DigestMismatch, Script};
pub use snapshot::Snapshot;
pub use value::{Text, Value};
