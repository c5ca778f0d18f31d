//! The paths on a command line.

use std::path::Path;

use clap::{Arg, ArgMatches, Command, ValueHint};

use crate::input::reads::{self, Links};

/// The flags that name something to write. Every other path counts as read, so a new flag is guarded by default.
const OUTPUT_FLAGS: [&str; 4] = ["out", "report", "baseline", "resume"];

/// Whether the values of `arg` are files or folders.
pub fn takes_paths(arg: &Arg) -> bool {
    let placeholders = arg.get_value_names().unwrap_or_default();
    arg.get_value_hint() == ValueHint::AnyPath
        || placeholders.iter().any(|name| matches!(name.as_str(), "PATH" | "FILE" | "DIR"))
}

/// Notes the paths that the subcommand is given to read, so that an output is refused before any work is done.
pub fn note_inputs(cli: &Command, matches: &ArgMatches) {
    let Some((name, given)) = matches.subcommand() else { return };
    let args = cli.find_subcommand(name).into_iter().flat_map(Command::get_arguments);
    for arg in args.filter(|arg| takes_paths(arg) && !arg.get_long().is_some_and(|it| OUTPUT_FLAGS.contains(&it))) {
        for path in given.get_raw(arg.get_id().as_str()).into_iter().flatten() {
            reads::note(Path::new(path), Links::Followed);
        }
    }
}
