//! `failmap completions`: a shell's completion script, made from the same source as `--help`.

use clap::{Args, Command};
use clap_complete::Shell;

use crate::exit::{Exit, Failure};
use crate::render::console;

const EXAMPLES: &str = "\
Examples:
  failmap completions bash > ~/.local/share/bash-completion/completions/failmap
  failmap completions zsh > ~/.zfunc/_failmap
  failmap completions fish > ~/.config/fish/completions/failmap.fish";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct CompletionsArgs {
    /// The shell that is to read the script
    shell: Shell,
}

pub fn run(args: CompletionsArgs, mut command: Command) -> Result<Exit, Failure> {
    // The generator panics if a write fails, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "failmap", &mut script);
    console::print(|out| Ok(out.write_all(&script)?))?;
    Ok(Exit::Success)
}
