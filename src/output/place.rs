//! Which file a path means, however it is spelled and whether or not it exists yet.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

/// As many links as Linux follows in one path.
const MAX_LINKS: u32 = 40;

/// The absolute path with no link, `.` or `..` in it. Unlike `canonicalize`, it allows missing parts.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    follow(PathBuf::new(), &std::path::absolute(path)?, &mut 0)
}

fn follow(mut resolved: PathBuf, rest: &Path, links: &mut u32) -> io::Result<PathBuf> {
    for part in rest.components() {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            Component::CurDir => {}
            name => resolved.push(name),
        }
        if let Ok(target) = fs::read_link(&resolved) {
            *links += 1;
            if *links > MAX_LINKS {
                return Err(io::Error::from_raw_os_error(libc::ELOOP));
            }
            resolved.pop();
            resolved = follow(resolved, &target, links)?;
        }
    }
    Ok(resolved)
}
