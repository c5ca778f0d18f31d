//! Tests of the pool, with scripts that go straight to it, past the proof.

mod isolation;
mod lifecycle;
mod rig;
