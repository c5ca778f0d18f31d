//! Tests of the real binary with real interpreters. A module is named for the command that it tests.

mod ci_recipes;
mod compare;
mod completions;
mod drift;
mod every_command;
mod layout;
mod library;
mod list;
mod merge;
mod record;
mod run;
mod sandbox;
mod score;
mod settings_file;
mod show;
mod snapshots;
mod support;
mod transcripts;
mod verify;
