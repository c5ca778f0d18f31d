//! The entries of Python's manual, as its own index lists them.

use std::collections::HashMap;
use std::sync::LazyLock;

/// The minor version of Python 3 whose manual the entries come from.
pub const INDEXED_MINOR: u32 = 11;

/// The page of the library reference, by anchor.
static PAGES: LazyLock<HashMap<String, &str>> = LazyLock::new(|| {
    let mut pages = HashMap::new();
    for line in include_str!("manual.txt").lines().filter(|line| !line.starts_with('#')) {
        let mut words = line.split(' ');
        let (Some(page), Some(prefix)) = (words.next(), words.next()) else { continue };
        pages.extend(words.map(|name| (format!("{}{name}", prefix.trim_start_matches('-')), page)));
    }
    pages
});

/// The page that documents `name`, such as `asyncio-queue` for `asyncio.Queue.put`.
pub fn page_of(name: &str) -> Option<&'static str> {
    PAGES.get(name).copied()
}

/// The page that introduces a standard module.
pub fn page_of_module(module: &str) -> Option<&'static str> {
    page_of(&format!("module-{module}"))
}

/// Each entry's anchor and page.
pub fn entries() -> impl Iterator<Item = (&'static str, &'static str)> {
    PAGES.iter().map(|(anchor, page)| (anchor.as_str(), *page))
}
