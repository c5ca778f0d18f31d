//! The warm engine: templates that fork one child per plain script.
//!
//! A mismatch is confirmed by the fresh engine, but nothing catches a false match. So every step
//! here may decline, and the fresh engine then runs the script.

#[cfg(test)]
mod agreement;
mod clearance;
mod family;
mod pool;
#[cfg(test)]
#[path = "../../../tests/cli/support/pythons.rs"]
mod pythons;
mod root;
mod shared;
mod template;
#[cfg(all(test, target_os = "linux"))]
mod tests;

pub use clearance::Clearance;
pub use pool::Pool;
