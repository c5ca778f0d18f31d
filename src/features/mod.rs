//! What each command does with a case, once the runner hands it over. Nothing here prints.

pub mod drift;
mod manual;
mod own_case;
mod python_notes;
pub mod record;
pub mod rerun;
pub mod resume;
pub mod run;
pub mod score;
mod script;
mod secrets;
mod shape;
pub mod suite;
pub mod tasks;
pub mod verify;
