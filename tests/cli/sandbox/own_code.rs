//! The policy for the user's own code. Each test runs a suite whose one test reports what it found to a port.

mod allowed;
mod blame;
mod lifetime;
mod refused;
mod suite;
mod view;
