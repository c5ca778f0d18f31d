//! Applies a model's edits. Models miscount lines and spaces, so a hunk is placed by its words alone.

use std::collections::BTreeSet;

use super::super::layout::indentation;

/// Placing a hunk compares each of its lines with each line of the source.
const MAX_COMPARISONS: usize = 1 << 24;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineEdit {
    Keep,
    Remove,
    Add,
}

#[derive(Debug, Default)]
pub struct Hunk {
    pub lines: Vec<(LineEdit, String)>,
    /// Decides between several places that match.
    pub near_line: usize,
    /// Whether what it removes may be only a part of a line.
    pub may_be_inline: bool,
}

/// A patch without hunks was cut short, and applies to nothing.
#[derive(Debug, Default)]
pub struct Patch {
    pub hunks: Vec<Hunk>,
}

impl Patch {
    pub fn apply(&self, source: &str) -> Option<String> {
        let size: usize = self.hunks.iter().map(|hunk| hunk.lines.len()).sum();
        let is_usable = size > 0 && size * (source.lines().count() + size) < MAX_COMPARISONS;
        is_usable.then(|| self.hunks.iter().try_fold(source.to_owned(), |source, hunk| hunk.apply(&source)))?
    }

    /// Whether it only shows a change that `source` already has.
    pub fn is_part_of(&self, source: &str) -> bool {
        let present: BTreeSet<_> = source.lines().map(str::trim).collect();
        let lines = |change| BTreeSet::from_iter(self.hunks.iter().flat_map(|hunk| hunk.of(change)).map(str::trim));
        let (added, removed) = (lines(LineEdit::Add), lines(LineEdit::Remove));
        added != removed && added.is_subset(&present) && removed.difference(&added).all(|line| !present.contains(line))
    }
}

impl Hunk {
    fn of(&self, wanted: LineEdit) -> impl Iterator<Item = &str> {
        let lines = self.lines.iter().filter(move |(change, line)| *change == wanted && !line.trim().is_empty());
        lines.map(|(_, line)| line.as_str())
    }

    fn apply(&self, source: &str) -> Option<String> {
        let is_change = |(change, _): &(LineEdit, String)| *change != LineEdit::Keep;
        let core = &self.lines[self.lines.iter().position(is_change)?..=self.lines.iter().rposition(is_change)?];
        let removes = self.of(LineEdit::Remove).next().is_some();
        // Context that is misquoted does no harm if the removed lines have only one place.
        let without_context = || place(core, source, None).filter(|_| removes);
        place(&self.lines, source, Some(self.near_line)).or_else(without_context).or_else(|| self.apply_inline(source))
    }

    fn apply_inline(&self, source: &str) -> Option<String> {
        let [old, new] = [LineEdit::Remove, LineEdit::Add].map(|change| self.of(change).collect::<Vec<_>>().join("\n"));
        (self.may_be_inline && source.matches(old.trim()).count() == 1).then(|| source.replace(old.trim(), new.trim()))
    }
}

/// Without `near_line`, the lines must match in one place only.
fn place(lines: &[(LineEdit, String)], source: &str, near_line: Option<usize>) -> Option<String> {
    let source: Vec<&str> = source.lines().collect();
    let is_old = |(change, line): &&(LineEdit, String)| *change != LineEdit::Add && !line.trim().is_empty();
    let old: Vec<_> = lines.iter().filter(is_old).collect();
    let filled: Vec<usize> = (0..source.len()).filter(|&index| !source[index].trim().is_empty()).collect();
    let matches = |window: &&[usize]| window.iter().zip(&old).all(|(&at, (_, line))| source[at].trim() == line.trim());
    let places: Vec<_> =
        if old.is_empty() { vec![&[][..]] } else { filled.windows(old.len()).filter(matches).collect() };
    let anchor = old.iter().position(|(change, _)| *change == LineEdit::Remove).unwrap_or(0);
    let shift = |place: &[usize]| {
        place.get(anchor).map_or(0, |&at| indentation(source[at]) as isize - indentation(&old[anchor].1) as isize)
    };
    let distance = |place: &[usize]| place.first().map_or(0, |at| (at + 1).abs_diff(near_line.unwrap_or(0)));
    let place = *places.iter().min_by_key(|place| (shift(place) != 0, distance(place)))?;
    if near_line.is_none() && places.len() > 1 {
        return None;
    }
    // Context lines that lack the diff's prefix column have one space too few, whereas added lines are right.
    let shift = if shift(place) == 1 && old[anchor].0 == LineEdit::Keep { 0 } else { shift(place) };

    let (mut patched, mut targets) = (Vec::<String>::new(), place.iter());
    // Lines with no place of their own go first if they only import, and otherwise last, where a definition wins.
    let imports = |(_, line): &(LineEdit, String)| {
        line.trim().is_empty() || line.starts_with("import ") || line.starts_with("from ")
    };
    let mut copied = place.first().copied().unwrap_or(if lines.iter().all(imports) { 0 } else { source.len() });
    patched.extend(source[..copied].iter().map(|&line| line.to_owned()));
    for line in lines {
        if line.0 == LineEdit::Add {
            let cut = indentation(&line.1).min(shift.min(0).unsigned_abs());
            patched.push(" ".repeat(shift.max(0).unsigned_abs()) + &line.1[cut..]);
        } else if let Some(&at) = is_old(&line).then(|| targets.next()).flatten() {
            let kept = &source[copied..at + usize::from(line.0 == LineEdit::Keep)];
            patched.extend(kept.iter().map(|&line| line.to_owned()));
            copied = at + 1;
        }
    }
    patched.extend(source[copied..].iter().map(|&line| line.to_owned()));
    Some(patched.join("\n") + "\n")
}
