//! The warm engine: templates that fork one child per plain script.
//!
//! A mismatch is confirmed by the fresh engine, but nothing catches a false match. So every step
//! here may decline, and the fresh engine then runs the script.

#[cfg(test)]
mod agreement;
mod commons;
mod family;
mod names;
mod order;
mod plain;
mod pool;
mod root;
mod scopes;
mod template;
#[cfg(all(test, target_os = "linux"))]
mod tests;
mod tokens;
mod vocabulary;

pub use plain::prove;
pub use pool::Pool;
