//! Adds to a command line what the settings file says and the line itself does not.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command};

use super::file::{KeyEntry, SettingsFile, key_of};
use super::trust;
use crate::cli::named::takes_paths;
use crate::render::{Console, Verbosity};

/// Each of these says what is to be run, so one on the command line replaces all in the file.
const INPUT_KEYS: [&str; 3] = ["paths", "tests", "doctests"];
/// These must work in a folder whose settings are wrong.
const UNCONFIGURED: [&str; 3] = ["init", "completions", "man"];

#[derive(Debug, Args)]
#[command(next_help_heading = "Settings file")]
pub struct ConfigArgs {
    /// Take settings from this file, and trust it [default: the nearest failmap.toml or [tool.failmap]]
    #[arg(long, global = true, value_name = "FILE", overrides_with = "no_config")]
    config: Option<PathBuf>,

    /// Take no settings from any file
    #[arg(long, global = true)]
    no_config: bool,
}

/// The command line with the flags from the settings file added.
pub struct Configured {
    pub words: Vec<OsString>,
    pub file: Option<SettingsFile>,
    /// The keys that were taken from the file.
    pub taken: Vec<String>,
}

impl Configured {
    /// Whatever is wrong with `words` themselves is left for the parser to report.
    pub fn new(words: Vec<OsString>, mut cli: Command) -> Result<Self> {
        let mut configured = Self { words, file: None, taken: Vec::new() };
        // The file may hold what is missing.
        let matches = match cli.clone().try_get_matches_from(&configured.words) {
            Err(error) if error.kind() == ErrorKind::MissingRequiredArgument => {
                cli.clone().ignore_errors(true).try_get_matches_from(&configured.words)
            }
            parsed => parsed,
        };
        cli.build();
        let given = matches.as_ref().ok().and_then(ArgMatches::subcommand);
        let Some((command, given)) = given.and_then(|(name, given)| Some((cli.find_subcommand(name)?, given))) else {
            return Ok(configured);
        };
        let file = match given.get_one::<PathBuf>("config") {
            _ if UNCONFIGURED.contains(&command.get_name()) || is_given(given, "no_config") => None,
            Some(path) => Some(SettingsFile::named(path, &cli)?),
            // A replay is to repeat its report's run, and not this folder's.
            None if is_given(given, "replay") => None,
            None => SettingsFile::find(&cli)?,
        };
        if let Some(file) = file {
            configured.take(&file, command, given)?;
            configured.file = Some(file);
        }
        Ok(configured)
    }

    /// A file that nobody named can change what a command checks, so its use is never silent.
    pub fn announce(&self) {
        if let Some(file) = self.file.as_ref().filter(|file| !file.is_named && !self.taken.is_empty()) {
            let line = format!("note: from {}: {}", file.path.display(), self.taken.join(", "));
            Console::new(Verbosity::Normal, None).remark(&line);
        }
    }

    fn take(&mut self, file: &SettingsFile, command: &Command, given: &ArgMatches) -> Result<()> {
        let (mut flags, mut paths) = (Vec::new(), Vec::new());
        for (entry, arg, words) in given_flags(file, command, |arg| is_overruled(arg, command, given))? {
            self.taken.extend((!words.is_empty()).then(|| entry.key.clone()));
            if arg.is_positional() { &mut paths } else { &mut flags }.extend(words);
        }
        // With `--no-config`, a rerun command, which has every flag that matters, does not get the file's as well.
        let end_of_flags = self.words.iter().position(|word| word == "--").unwrap_or(self.words.len());
        self.words.splice(end_of_flags..end_of_flags, flags.into_iter().chain(["--no-config".into()]).chain(paths));
        Ok(())
    }
}

/// Each entry that `command` takes from `file`, with its argument and its words. All are checked.
pub fn given_flags<'a>(
    file: &'a SettingsFile,
    command: &'a Command,
    is_overruled: impl Fn(&Arg) -> bool,
) -> Result<Vec<(&'a KeyEntry, &'a Arg, Vec<OsString>)>> {
    let arg_for =
        |entry: &'a KeyEntry| Some((entry, command.get_arguments().find(|arg| key_of(arg) == Some(&entry.key))?));
    let entries = file.entries_for(command.get_name()).filter_map(arg_for).filter(|(_, arg)| !is_overruled(arg));
    let checked = |(entry, arg)| {
        let words = spell(file, entry, arg, command)?;
        if !words.is_empty() {
            trust::check(file, entry)?;
            check_values(&words, command)?;
        }
        anyhow::Ok((entry, arg, words))
    };
    entries.map(|pair| checked(pair).with_context(|| file.cannot_use(pair.0.line))).collect()
}

fn is_given(given: &ArgMatches, id: &str) -> bool {
    given.ids().any(|known| known == id) && given.value_source(id) == Some(ValueSource::CommandLine)
}

/// Whether the command line has this argument, or one that cannot go with it.
fn is_overruled(arg: &Arg, command: &Command, given: &ArgMatches) -> bool {
    let excludes = |one: &Arg, other: &Arg| command.get_arg_conflicts_with(one).contains(&other);
    let is_input = |arg: &Arg| key_of(arg).is_some_and(|key| INPUT_KEYS.contains(&key));
    let are_alternatives = |one: &Arg, other: &Arg| {
        let mut exclusive = command.get_groups().filter(|group| group.is_required_set());
        exclusive.any(|group| [one, other].iter().all(|arg| group.get_args().any(|id| id == arg.get_id())))
    };
    let mut typed = command.get_arguments().filter(|other| is_given(given, other.get_id().as_str()));
    typed.any(|other| {
        other == arg
            || excludes(arg, other)
            || excludes(other, arg)
            || are_alternatives(arg, other)
            || is_input(arg) && is_input(other)
    })
}

fn spell(
    file: &SettingsFile,
    KeyEntry { key, values, .. }: &KeyEntry,
    arg: &Arg,
    command: &Command,
) -> Result<Vec<OsString>> {
    let name = command.get_name();
    match (arg.get_action(), &values[..]) {
        (ArgAction::SetTrue, [truth]) if truth == "true" => return Ok(vec![format!("--{key}").into()]),
        (ArgAction::SetTrue, [truth]) if truth == "false" => return Ok(Vec::new()),
        (ArgAction::Append, [truth]) if key == "tests" && truth == "true" => return Ok(vec!["--tests".into()]),
        (ArgAction::SetTrue, _) => bail!("`{key}` is true or false"),
        (ArgAction::Set, [_, _, ..]) => {
            bail!("`{name}` takes one value for `{key}`\nhelp: put the list in the table of a command, such as [drift]")
        }
        _ => {}
    }
    let word = |value: &String| {
        let is_path = takes_paths(arg) || key == "python" && value.contains('/');
        let mut word = OsString::from(if arg.is_positional() { String::new() } else { format!("--{key}=") });
        word.push(if is_path { file.folder().join(value) } else { value.into() });
        if arg.is_positional() && word.as_encoded_bytes().starts_with(b"-") {
            return PathBuf::from(".").join(word).into();
        }
        word
    };
    Ok(values.iter().map(word).collect())
}

/// Parses the words of one key alone, so that an error can name its line.
fn check_values(words: &[OsString], command: &Command) -> Result<()> {
    match command.clone().no_binary_name(true).try_get_matches_from(words) {
        Err(error) if error.kind() != ErrorKind::MissingRequiredArgument => {
            let text = error.to_string();
            let cause = text.lines().take_while(|line| !line.is_empty()).map(str::trim).collect::<Vec<_>>().join(" ");
            bail!("{}", cause.trim_start_matches("error: "))
        }
        _ => Ok(()),
    }
}
