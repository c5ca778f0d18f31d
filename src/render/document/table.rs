//! The one table, which lines its columns up by their width on the screen.

use super::text::{Style, Text};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Align {
    Left,
    Center,
    Right,
}

/// A row may have fewer cells than the others.
#[derive(Debug, Clone)]
pub struct Table {
    /// Empty if the table has no header.
    pub header: Vec<String>,
    pub rows: Vec<Vec<Text>>,
    /// For the first columns. The last entry also holds for all the others.
    pub align: &'static [Align],
    /// How many spaces separate two columns.
    pub gap: usize,
    /// A cell that is wider than this pushes only its own row out of line.
    pub max_width: usize,
    /// For a table that is written in batches, the widths of the batches so far.
    pub min_widths: Vec<usize>,
}

impl Table {
    pub fn new<Row: IntoIterator<Item: Into<Text>>>(rows: impl IntoIterator<Item = Row>) -> Self {
        let rows = rows.into_iter().map(|row| row.into_iter().map(Into::into).collect()).collect();
        Self { header: Vec::new(), rows, align: &[Align::Left], gap: 2, max_width: usize::MAX, min_widths: Vec::new() }
    }

    pub fn with_header(self, header: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { header: header.into_iter().map(Into::into).collect(), ..self }
    }

    pub fn aligned(self, align: &'static [Align]) -> Self {
        Self { align, ..self }
    }

    pub(super) fn alignment(&self, column: usize) -> Align {
        self.align.get(column).or(self.align.last()).copied().unwrap_or(Align::Left)
    }

    pub(super) fn header_row(&self) -> Vec<Text> {
        self.header.iter().map(|title| Style::Strong.text(title)).collect()
    }

    pub fn widths(&self) -> Vec<usize> {
        let mut widths = self.min_widths.clone();
        for row in self.rows.iter().chain([&self.header_row()]) {
            widths.resize(widths.len().max(row.len()), 0);
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.width().min(self.max_width).max(*width);
            }
        }
        widths
    }

    /// The rows as lines of a fixed-width font, without spaces at their ends.
    pub(super) fn lines(&self) -> Vec<Text> {
        let (widths, header) = (self.widths(), self.header_row());
        let line = |row: &Vec<Text>| {
            let (mut line, mut spaces) = (Text::default(), 0);
            for (column, cell) in row.iter().enumerate() {
                let spare = widths[column].saturating_sub(cell.width());
                let before = match self.alignment(column) {
                    Align::Left => 0,
                    Align::Center => spare / 2,
                    Align::Right => spare,
                };
                spaces += before;
                if !cell.is_empty() {
                    line += Text::from(" ".repeat(std::mem::take(&mut spaces))) + cell.clone();
                }
                spaces += spare - before + self.gap;
            }
            line
        };
        (!header.is_empty()).then_some(&header).into_iter().chain(&self.rows).map(line).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(table: &Table) -> Vec<String> {
        table.lines().iter().map(Text::plain).collect()
    }

    #[test]
    fn columns_line_up_by_their_width_on_the_screen() {
        let table = Table::new([["日本語", "1", "x"], ["e\u{301}", "20", ""], ["\x1b", "", "y"]]);
        let table = table.with_header(["id", "n", "mark"]).aligned(&[Align::Left, Align::Right, Align::Center]);
        assert_eq!(drawn(&table), ["id       n  mark", "日本語   1   x", "e\u{301}       20", r"\x1b         y"]);
    }

    #[test]
    fn a_very_wide_cell_moves_only_its_own_row() {
        let table = Table { max_width: 3, ..Table::new([["abcdef", "1"], ["a", "2"]]) };
        assert_eq!(drawn(&table), ["abcdef  1", "a    2"]);
    }
}
