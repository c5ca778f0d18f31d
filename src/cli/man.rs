//! `failmap man`: manual pages, made from the same source as `--help`.

use std::path::PathBuf;

use clap::{Args, Command};
use clap_mangen::Man;

use crate::exit::{Exit, Failure};
use crate::output::{Guard, Replaces};

const EXAMPLES: &str = "\
Examples:
  failmap man --out ~/.local/share/man/man1";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct ManArgs {
    /// The folder for failmap.1 and a page for each command
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub fn run(args: ManArgs, cli: Command) -> Result<Exit, Failure> {
    let mut cli = cli.disable_help_subcommand(true);
    cli.build();
    let mut guard = Guard::default();
    for command in [&cli].into_iter().chain(cli.get_subcommands()) {
        let page = Man::new(command.clone()).source(concat!("failmap ", env!("CARGO_PKG_VERSION")));
        let destination = guard.allow("--out", &args.out.join(page.get_filename()), Replaces::Report)?;
        destination.write(|out| Ok(page.render(out)?))?;
    }
    Ok(Exit::Success)
}
