//! Finds `failmap.toml` or `[tool.failmap]`, and reads it into keys with their lines.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::Command;
use toml::de::{DeTable, DeValue};

use crate::input::read_text;
use crate::text::shorten;

pub const FILE_NAME: &str = "failmap.toml";
const PYPROJECT: &str = "pyproject.toml";
const MAX_BYTES: usize = 1 << 20;
/// Each command writes other formats, so outside a command's own table these are for `verify` and `drift`.
const OUTPUT_KEYS: [&str; 3] = ["format", "report", "out"];
/// Flags that choose the file cannot be in it.
const NOT_KEYS: [&str; 3] = ["config", "no-config", "help"];

pub struct SettingsFile {
    pub path: PathBuf,
    /// Whether `--config` named it. A file that was only found may have come with a download.
    pub is_named: bool,
    pub entries: Vec<KeyEntry>,
}

pub struct KeyEntry {
    /// The command whose table it is in.
    pub table: Option<String>,
    pub key: String,
    pub line: usize,
    /// As they would be typed after the flag.
    pub values: Vec<String>,
}

impl SettingsFile {
    pub fn named(path: &Path, cli: &Command) -> Result<Self> {
        Self::read(path, true, cli)?.with_context(|| format!("{} has no [tool.failmap] table", path.display()))
    }

    /// The nearest one at or above the working directory. Its path is relative, as reports then show the cases' paths.
    pub fn find(cli: &Command) -> Result<Option<Self>> {
        let depth = std::env::current_dir().map_or(0, |folder| folder.components().count());
        let folders = (0..depth).map(|up| PathBuf::from_iter(std::iter::repeat_n("..", up)));
        let candidates = folders.flat_map(|folder| [folder.join(FILE_NAME), folder.join(PYPROJECT)]);
        candidates.filter(|path| path.is_file()).find_map(|path| Self::read(&path, false, cli).transpose()).transpose()
    }

    fn read(path: &Path, is_named: bool, cli: &Command) -> Result<Option<Self>> {
        let is_shared = path.file_name().is_some_and(|name| name == PYPROJECT);
        let text = read_text(path, MAX_BYTES).with_context(|| format!("cannot read {}", path.display()))?;
        // A fault in a file that says nothing to failmap is some other tool's to report.
        if is_shared && !text.contains("failmap") {
            return Ok(None);
        }
        let mut file = Self { path: path.to_owned(), is_named, entries: Vec::new() };
        let root = DeTable::parse(&text).map_err(|error| {
            let line = line_at(&text, error.span().map_or(0, |span| span.start));
            anyhow!("{}", error.message()).context(file.cannot_use(line))
        })?;
        let mut table = root.get_ref();
        if is_shared {
            let Some(own) = table.get("tool").and_then(|tools| tools.get_ref().get("failmap")) else { return Ok(None) };
            let place = file.cannot_use(line_at(&text, own.span().start));
            table = own.get_ref().as_table().context("`tool.failmap` is not a table").context(place)?;
        }
        file.add(table, None, &text, cli)?;
        file.entries.sort_by_key(|entry| entry.line);
        Ok(Some(file))
    }

    fn add(&mut self, table: &DeTable<'_>, owner: Option<&Command>, text: &str, cli: &Command) -> Result<()> {
        for (key, value) in table {
            let (line, key) = (line_at(text, key.span().start), key.get_ref().as_ref());
            if let (None, Some(command), DeValue::Table(inner)) = (owner, cli.find_subcommand(key), value.get_ref()) {
                self.add(inner, Some(command), text, cli)?;
                continue;
            }
            let values = check_key(key, owner, cli).and_then(|()| match value.get_ref() {
                DeValue::Array(items) => items.iter().map(|item| spell(item.get_ref())).collect(),
                single => Ok(vec![spell(single)?]),
            });
            let (table, values) = (owner.map(|it| it.get_name().to_owned()), values.context(self.cannot_use(line))?);
            self.entries.push(KeyEntry { table, key: key.to_owned(), line, values });
        }
        Ok(())
    }

    /// What the file says to `command`. A key in its own table replaces the one above.
    pub fn entries_for<'a>(&'a self, command: &'a str) -> impl Iterator<Item = &'a KeyEntry> {
        let is_own = move |entry: &KeyEntry| entry.table.as_deref() == Some(command);
        let is_shared = move |entry: &KeyEntry| {
            entry.table.is_none()
                && reaches(&entry.key, command)
                // With one Python, `drift` would have nothing to compare.
                && !(command == "drift" && entry.key == "python" && entry.values.len() == 1)
                && !self.entries.iter().any(|other| is_own(other) && other.key == entry.key)
        };
        self.entries.iter().filter(move |entry| is_own(entry) || is_shared(entry))
    }

    /// What relative paths in the file start from. Empty for the working directory.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    pub fn cannot_use(&self, line: usize) -> String {
        format!("cannot use {}, line {line}", self.path.display())
    }
}

/// The key that sets an argument, if one does.
pub fn key_of(arg: &clap::Arg) -> Option<&str> {
    arg.get_long().or((arg.get_id() == "paths").then_some("paths")).filter(|key| !NOT_KEYS.contains(key))
}

/// Whether a key outside any table is meant for `command`.
fn reaches(key: &str, command: &str) -> bool {
    !OUTPUT_KEYS.contains(&key) || matches!(command, "verify" | "drift")
}

fn check_key(key: &str, owner: Option<&Command>, cli: &Command) -> Result<()> {
    let commands = owner.map_or_else(|| cli.get_subcommands().collect(), |owner| vec![owner]);
    let has = |command: &Command, key: &str| command.get_arguments().any(|arg| key_of(arg) == Some(key));
    let mut takers = commands.iter().filter(|command| has(command, key)).peekable();
    if let Some(first) = takers.peek().map(|command| command.get_name()) {
        if owner.is_some() || takers.any(|command| reaches(key, command.get_name())) {
            return Ok(());
        }
        bail!("`{key}` means another thing to each command\nhelp: put it in a table, such as [{first}]");
    }
    let known: Vec<_> = commands.iter().flat_map(|command| command.get_arguments()).filter_map(key_of).collect();
    let (key, scope) = (shorten(key, 60), owner.map(|it| format!(" for `{}`", it.get_name())).unwrap_or_default());
    match similar::get_close_matches(&*key, &known, 1, 0.6).first() {
        Some(close) => bail!("unknown key `{key}`{scope}\nhelp: did you mean `{close}`?"),
        None => bail!("unknown key `{key}`{scope}\nhelp: the keys are the long flags that --help shows, and `paths`"),
    }
}

fn spell(value: &DeValue<'_>) -> Result<String> {
    Ok(match value {
        DeValue::String(text) => text.to_string(),
        DeValue::Integer(number) => number.to_string(),
        // As written, so that `python = 3.10` is not Python 3.1.
        DeValue::Float(number) => number.as_str().to_owned(),
        DeValue::Boolean(truth) => truth.to_string(),
        DeValue::Datetime(date) => date.to_string(),
        DeValue::Array(_) | DeValue::Table(_) => bail!("expected text, a number, true, false or a list of those"),
    })
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', &text.as_bytes()[..offset.min(text.len())]).count()
}
