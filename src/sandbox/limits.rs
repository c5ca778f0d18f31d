//! What one script may use.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use rustix::process::Resource;

use super::host::hard_limit;

/// A number of bytes, written `512`, `64K`, `1.5G` or `256MiB`. Units are powers of 1,024.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

const UNITS: [(char, u64); 4] = [('T', 1 << 40), ('G', 1 << 30), ('M', 1 << 20), ('K', 1 << 10)];

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let upper = text.to_ascii_uppercase();
        let bare = upper.strip_suffix("IB").or(upper.strip_suffix('B')).unwrap_or(&upper);
        let scaled = UNITS.iter().find_map(|&(letter, unit)| Some((bare.strip_suffix(letter)?, unit)));
        let (number, unit) = scaled.unwrap_or((bare, 1));
        match number.trim().parse::<f64>().map(|number| number * unit as f64) {
            Ok(bytes) if (1.0..=(1u64 << 60) as f64).contains(&bytes) => Ok(Self(bytes as u64)),
            _ => Err("expected a size above zero, such as 512M or 2G"),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match UNITS.iter().find(|(_, unit)| self.0.is_multiple_of(*unit)) {
            Some((letter, unit)) => write!(out, "{}{letter}", self.0 / unit),
            None => write!(out, "{}", self.0),
        }
    }
}

/// Without confinement only `timeout` and `output` hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub timeout: Duration,
    /// Address space for a record, and writable private memory for each process of own code.
    pub memory: Size,
    /// stdout and stderr together.
    pub output: Size,
    pub disk: Size,
    pub files: u64,
    /// Besides the main thread.
    pub threads: u64,
    pub descriptors: u64,
    /// Besides the interpreter. Only own code can start any.
    pub processes: u64,
}

impl Limits {
    /// A far longer one would overflow the clock.
    pub const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

    pub const DEFAULT: Self = Self {
        timeout: Duration::from_secs(10),
        memory: Size(1 << 30),
        output: Size(16 << 20),
        disk: Size(256 << 20),
        files: 10_000,
        // Their 8 MiB stacks still fit the default memory, so this limit is met first.
        threads: 100,
        descriptors: 1024,
        processes: 256,
    };

    /// One process runs a whole test suite, and the time limit is for each test.
    pub const FOR_TESTS: Self = Self {
        timeout: Duration::from_secs(60),
        memory: Size(4 << 30),
        disk: Size(2 << 30),
        files: 200_000,
        threads: 256,
        descriptors: 4096,
        ..Self::DEFAULT
    };

    /// The limits under `--no-sandbox`, where only the host's own hold.
    pub const NONE: Self =
        Self { memory: Size(u64::MAX - 1), disk: Size(u64::MAX - 1), descriptors: u64::MAX - 1, ..Self::DEFAULT };

    /// Names a limit, its value and the flag that changes it, and any limit of the host that is as low.
    pub fn describe(&self, limit: Limit) -> String {
        let inherited = self.inherited(limit).map(|inherited| format!(", or {inherited}"));
        self.describe_own(limit) + &inherited.unwrap_or_default()
    }

    /// Names the hard limit that failmap inherited, if it leaves a script no more than the flag does.
    pub fn inherited(&self, limit: Limit) -> Option<String> {
        let (wanted, resources): (u64, &[(Resource, char)]) = match limit {
            Limit::Memory => (self.memory.0, &[(Resource::As, 'v'), (Resource::Data, 'd')]),
            Limit::Disk => (self.disk.0, &[(Resource::Fsize, 'f')]),
            Limit::Descriptors => (self.descriptors, &[(Resource::Nofile, 'n')]),
            Limit::Timeout | Limit::Output | Limit::Files | Limit::Threads | Limit::Processes => return None,
        };
        let (value, option) = resources.iter().map(|&(resource, option)| (hard_limit(resource), option)).min()?;
        let spelled = if limit == Limit::Descriptors { value.to_string() } else { Size(value).to_string() };
        (value <= wanted).then(|| format!("the limit of {spelled} that failmap inherited (`ulimit -H{option}`)"))
    }

    fn describe_own(&self, limit: Limit) -> String {
        match limit {
            Limit::Timeout => format!("the time limit of {} s (--timeout)", self.timeout.as_secs_f64()),
            Limit::Memory => format!("the memory limit of {} (--memory)", self.memory),
            Limit::Output => format!("the output limit of {} (--max-output)", self.output),
            Limit::Disk => format!("the scratch space limit of {} (--max-disk)", self.disk),
            Limit::Files => format!("the limit of {} scratch files (--max-files)", self.files),
            Limit::Threads => format!("the limit of {} threads (--max-threads)", self.threads),
            Limit::Processes => format!("the limit of {} processes (--max-processes)", self.processes),
            Limit::Descriptors => format!("the limit of {} descriptors (--max-descriptors)", self.descriptors),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// The limits that the user has set. The others depend on what is being run.
#[derive(Debug, Clone, Copy, Default)]
pub struct LimitFlags {
    pub timeout: Option<Duration>,
    pub memory: Option<Size>,
    pub output: Option<Size>,
    pub disk: Option<Size>,
    pub files: Option<u64>,
    pub threads: Option<u64>,
    pub descriptors: Option<u64>,
    pub processes: Option<u64>,
}

impl LimitFlags {
    /// These flags, and those of `others` where one is not given.
    pub fn over(self, others: Self) -> Self {
        Self {
            timeout: self.timeout.or(others.timeout),
            memory: self.memory.or(others.memory),
            output: self.output.or(others.output),
            disk: self.disk.or(others.disk),
            files: self.files.or(others.files),
            threads: self.threads.or(others.threads),
            descriptors: self.descriptors.or(others.descriptors),
            processes: self.processes.or(others.processes),
        }
    }

    pub fn or(self, defaults: Limits) -> Limits {
        Limits {
            timeout: self.timeout.unwrap_or(defaults.timeout),
            memory: self.memory.unwrap_or(defaults.memory),
            output: self.output.unwrap_or(defaults.output),
            disk: self.disk.unwrap_or(defaults.disk),
            files: self.files.unwrap_or(defaults.files),
            threads: self.threads.unwrap_or(defaults.threads),
            descriptors: self.descriptors.unwrap_or(defaults.descriptors),
            processes: self.processes.unwrap_or(defaults.processes),
        }
    }
}

/// One of the [`Limits`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Limit {
    Timeout,
    Memory,
    Output,
    Disk,
    Files,
    Threads,
    Descriptors,
    Processes,
}

#[cfg(test)]
mod tests {
    use super::Size;

    #[test]
    fn sizes_are_read_in_their_usual_spellings() {
        for (text, bytes) in
            [("512", 512), ("64k", 64 << 10), ("1.5G", 3 << 29), ("256MiB", 256 << 20), ("2 GB", 2 << 30)]
        {
            assert_eq!(text.parse(), Ok(Size(bytes)), "{text}");
            assert_eq!(Size(bytes).to_string().parse(), Ok(Size(bytes)));
        }
        for text in ["", "0", "-1M", "nan", "inf", "1X", "1e30"] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
    }
}
