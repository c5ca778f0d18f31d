//! What a fixture may prepare around a call, or look at afterwards, and so has to share with the sample: the state of
//! libraries, patches and files. `link.py` reads the list.

use std::collections::BTreeSet;

use super::division::{Division, Sharing};
use super::part::{Part, each_expression};
use crate::engine::{Declined, LinkedScript};

/// Without one of these, a call such as `door.open()` is not about a file.
const FILE_MODULES: [&str; 6] = ["codecs", "glob", "gzip", "io", "os", "pathlib"];

#[derive(Debug)]
pub struct Surroundings {
    /// The arguments that both ends of the link are given: what they share, and what each defines for itself.
    pub link_arguments: String,
    /// Why both scripts need processes of their own.
    only_fresh: Option<&'static str>,
}

impl Surroundings {
    pub fn of(division: &Division) -> Self {
        let fixture = || division.fixture_setup.iter().copied().chain(&division.script.checks);
        let text: String = fixture().map(Part::text).collect();
        let uses = |signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
        let imports = |modules: &[&str]| {
            let mut targets = fixture().flat_map(Part::imports);
            targets.any(|(_, target)| modules.contains(&target.split('.').next().unwrap_or_default()))
        };
        let implementation =
            || division.script.setup.iter().filter(|part| part.writes().any(|it| division.visible.contains(it)));
        let draws = implementation().any(|part| part.names.free.contains("random"));
        let has_environment = uses(&["environ"]) && imports(&["os", "unittest"]);
        // A patch may let the sample open a file of the fixture's, and sharing files takes the script off the disk.
        let is_patched = has_environment || !division.patches.is_empty();
        let has_files = fixture().any(|part| part.names.free.contains("open"))
            || imports(&["shutil", "tempfile"])
            || imports(&FILE_MODULES) && fixture().any(Part::may_use_files);
        let libraries = [
            ("<random>", draws && uses(&["random.seed(", "random.setstate("]) && division.sharing == Sharing::Full),
            ("<decimal>", uses(&["getcontext(", "localcontext(", "setcontext("])),
            ("<warnings>", uses(&["assertWarns", "catch_warnings", "filterwarnings", "simplefilter"])),
            ("<environ>", has_environment),
            ("<files>", has_files || is_patched),
        ];
        let libraries = libraries.into_iter().filter_map(|(name, is_shared)| is_shared.then_some(name));
        let files = implementation().filter(|_| has_files).flat_map(file_names).map(|name| format!("@{name}"));
        let marked: BTreeSet<_> = division.patches.iter().map(|target| format!("={target}")).chain(files).collect();
        let shared = words(division.shared.iter().copied().chain(libraries).chain(marked.iter().map(String::as_str)));
        Self {
            link_arguments: format!("{shared}, {}", words(division.common.iter().copied())),
            only_fresh: is_patched
                .then_some("its checks patch a module")
                .or(has_files.then_some("its checks use files")),
        }
    }

    pub fn script(&self, head: &str, body: &str) -> LinkedScript {
        LinkedScript::new(head, body, self.only_fresh.map(Declined::new))
    }
}

/// A string of names. It starts with a space, or the warm engine would take it for the name of an attribute.
pub fn words<'a>(names: impl Iterator<Item = &'a str>) -> String {
    format!("\" {}\"", names.collect::<Vec<_>>().join(" "))
}

/// The strings in a statement that could be relative paths.
fn file_names<'a>(part: &Part<'a>) -> Vec<&'a str> {
    let mut names = Vec::new();
    each_expression(part.statement, |it| names.extend(it.as_string_literal_expr().map(|text| text.value.to_str())));
    let is_plain = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c));
    names.retain(|name| is_plain(name) && name.contains(|c: char| c.is_ascii_alphanumeric()));
    names
}
