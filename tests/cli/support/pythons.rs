//! Further interpreters for the tests, and skipping aloud where one is missing.

use std::io::Write;
use std::path::PathBuf;

/// The CPython of exactly `version` that `scripts/install-pythons` installed, or a spoken skip.
pub fn python(version: &str) -> Option<PathBuf> {
    installed("pythons", version)
}

/// The same in the environment with pytest that `scripts/install-pytest` made.
#[allow(dead_code, reason = "the unit tests include this file too")]
pub fn python_with_pytest(version: &str) -> Option<PathBuf> {
    installed("pytest", version)
}

fn installed(kind: &str, version: &str) -> Option<PathBuf> {
    let home_cache = || std::env::home_dir().unwrap_or_default().join(".cache");
    let cache = std::env::var_os("XDG_CACHE_HOME").map_or_else(home_cache, PathBuf::from);
    let path = cache.join(format!("failmap-{kind}")).join(version).join("bin/python3");
    if !path.exists() {
        skip(&format!("Python {version} (run scripts/install-{kind})"));
        return None;
    }
    Some(path)
}

/// Says that the calling test lacks `what`. With `FAILMAP_NO_SKIP` set, that fails the test.
pub fn skip(what: &str) {
    assert!(std::env::var_os("FAILMAP_NO_SKIP").is_none(), "this test needs {what}");
    // Written to the stream itself, since the harness hides what passing tests print.
    let thread = std::thread::current();
    let _ = writeln!(std::io::stderr(), "skipped {}: it needs {what}", thread.name().unwrap_or("a test"));
}

/// Skips aloud if `reason`, which says why workers are not rewound, lies with the Python or the host.
/// Any other reason is a fault in failmap, and must fail the test.
#[cfg(target_os = "linux")]
pub fn cannot_be_rewound(reason: &str) -> bool {
    let cause = ["holds a file open", "refuses ptrace", "(KSM)"].into_iter().find(|cause| reason.contains(cause));
    if cause.is_some() {
        skip(&format!("a Python that can be rewound ({})", reason.trim()));
    }
    cause.is_some()
}
