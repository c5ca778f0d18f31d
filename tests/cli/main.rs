//! Tests of the real binary with real interpreters, one module per topic.

mod compare;
mod completions;
mod discover;
mod drift;
mod endings;
mod environments;
mod exact;
mod gate;
mod inputs;
mod layout;
mod library;
mod limits;
mod own;
mod reading;
mod record;
mod sandbox;
mod score;
mod support;
mod transcripts;
mod trust;
mod verify;
mod warm;
