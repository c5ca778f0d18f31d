//! One page that loads nothing else.
//!
//! What it takes to cite the run is plain HTML, for viewers that forbid scripts. The stages are JSON
//! that the page's scripts draw a screenful at a time, which keeps it quick with any number of cases.

mod data;
mod detail;
mod frame;
mod origin;

pub use frame::write;
