//! Runs one script for a person who watches it, and who may type into its debugger.
//!
//! The script gets pipes and never the terminal: with that it could read keystrokes that were not
//! meant for it, or change the terminal's settings. failmap relays all three streams.

mod relay;
mod session;

pub use session::{Interaction, run};
