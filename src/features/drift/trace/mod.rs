//! Tracing Python code and comparing two traces. No verdict ever comes from a traced run.
//!
//! The Python files here become one module inside the traced interpreter; tracer.py is its way in.

mod locate;
mod log;
mod origin;
mod program;
mod subject;

pub use locate::{Origin, Target, locate};
pub use log::{Key, Log, lines, take_answer};
pub use program::{IMPORTS, Programs, bytes_literal};
pub use subject::{Form, Subject};
