//! Each setting with its value and where that comes from, for `doctor`.

use anyhow::{Context, Result};
use clap::Command;

use super::arguments::given_flags;
use super::file::{KeyEntry, SettingsFile, key_of};
use crate::python::Spec;
use crate::render::document::Table;
use crate::settings::Settings;
use crate::text::shorten;

/// What a bare `verify` would use, then the file's other keys. `typed` is the Python that `doctor` was given.
pub fn describe(file: Option<&SettingsFile>, typed: Option<&Spec>, cli: &Command) -> Result<Table> {
    let mut cli = cli.clone();
    cli.build();
    let verify = cli.find_subcommand("verify").context("there is no `verify`")?;
    let is_typed = |arg: &clap::Arg| typed.is_some() && arg.get_id() == "python";
    let taken = file.map(|file| given_flags(file, verify, is_typed)).transpose()?.unwrap_or_default();
    let from_file = |name: String, entry: &KeyEntry| {
        let path = file.map(|file| file.path.display().to_string()).unwrap_or_default();
        [name, entry.values.join(", "), format!("{path}, line {}", entry.line)]
    };

    let mut rows = Vec::new();
    for (arg, key) in verify.get_arguments().filter_map(|arg| Some((arg, key_of(arg)?))) {
        rows.extend(match (taken.iter().find(|(entry, ..)| entry.key == key), typed) {
            (Some((entry, ..)), _) => Some(from_file(key.to_owned(), entry)),
            (_, Some(python)) if is_typed(arg) => Some([key.to_owned(), python.to_string(), "--python".to_owned()]),
            _ => default(arg, key).map(|value| [key.to_owned(), value, "default".to_owned()]),
        });
    }
    let is_taken = |entry: &KeyEntry| taken.iter().any(|(taken, ..)| std::ptr::eq(*taken, entry));
    for entry in file.iter().flat_map(|file| &file.entries).filter(|entry| !is_taken(entry)) {
        let table = entry.table.as_deref().map_or_else(|| "other commands".to_owned(), |table| format!("[{table}]"));
        rows.push(from_file(format!("{} ({table})", entry.key), entry));
    }

    Ok(Table { max_width: 40, ..Table::new(rows.iter().map(|row| row.iter().map(|cell| shorten(cell, 200)))) })
}

/// Switches that are off are left out.
fn default(arg: &clap::Arg, key: &str) -> Option<String> {
    let settings = Settings::default();
    let mut computed = settings.valued_flags().into_iter().chain([("--jobs", settings.jobs.to_string())]);
    let declared = arg.get_default_values().first().filter(|_| arg.get_action().takes_values());
    let declared = declared.map(|value| value.to_string_lossy().into_owned());
    declared.or_else(|| computed.find(|(flag, _)| flag.strip_prefix("--") == Some(key)).map(|(_, value)| value))
}
