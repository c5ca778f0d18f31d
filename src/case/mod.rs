//! A case, its stages and recordings, and Python's JSON values. No I/O happens here.

mod equality;
pub mod json;
mod record;
mod recording;
mod script;
mod value;

pub use record::{Case, Origin, Stage};
pub use recording::{Check, Recording, ResultLine};
pub use script::Script;
pub use value::{Text, Value};
