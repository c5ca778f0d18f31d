//! Reads the text of a value back into its parts, so that they can be compared one by one.

/// text.py writes these for what was too large or is not known, and for an object that it does not open.
pub const CUT: &str = "<cut>";
pub const HIDDEN: &str = "<...>";
/// The label of the item that gives the order of an `OrderedDict`'s keys.
pub const ORDER: &str = "<order>: ";
/// The start of the label of a change to a module, a class or a table. effects.py writes `(was=..., now=...)` after it.
const CHANGES: &str = "changes ";
/// Brackets that lie deeper are plain text.
const MAX_DEPTH: usize = 64;

/// One item of a list, a mapping or an object: `'kind': ''`, `due=1.0`, `Cart(due=1.0)`.
#[derive(Debug, Default)]
pub struct Shape<'a> {
    pub text: &'a str,
    /// Its key or its name, up to the value. It is empty if it has none.
    pub label: &'a str,
    /// The text around its groups, brackets included. There is one more of these than there are groups.
    pub frame: Vec<&'a str>,
    /// The items inside each pair of brackets.
    pub groups: Vec<Vec<Shape<'a>>>,
}

impl<'a> Shape<'a> {
    /// `text` is items with commas between them. They become the only group.
    pub fn of_items(text: &'a str) -> Self {
        Self { text, label: "", frame: vec!["", ""], groups: vec![items(text, &mut 0, 0)] }
    }

    pub fn value(&self) -> &'a str {
        &self.text[self.label.len()..]
    }

    /// Whether one of two items is hidden or cut, and so proves no difference. Only `None` is known to be no object.
    pub fn is_unknown_beside(&self, other: &Self) -> bool {
        let values = [self.value(), other.value()];
        // A private attribute that holds a library's object or else `None` is a cache, and its use will show.
        let is_lost = values.contains(&"None") && !self.label.starts_with('_');
        values.contains(&CUT) || values.contains(&HIDDEN) && !is_lost
    }

    /// Whether some part that is known, and that `again` repeats, differs from that of `other`.
    pub fn differs_from(&self, other: &Self, again: &Self) -> bool {
        let sizes = |shape: &Self| shape.groups.iter().map(Vec::len).collect::<Vec<_>>();
        let is_alike = |shape: &Self| shape.frame == self.frame && sizes(shape) == sizes(self);
        if is_alike(other) && is_alike(again) {
            let [ours, theirs, repeated] = [self, other, again].map(|shape| shape.groups.iter().flatten());
            return ours.zip(theirs).zip(repeated).any(|((ours, theirs), again)| ours.differs_from(theirs, again));
        }
        let is_unknown = self.label == other.label && self.is_unknown_beside(other);
        self.text != other.text && self.text == again.text && !is_unknown
    }

    pub fn is_change(&self) -> bool {
        self.label.starts_with(CHANGES)
    }

    /// What a place held before this change to it.
    pub fn former(&self) -> Option<&'a str> {
        let first = self.groups.last().filter(|_| self.is_change())?.first()?;
        first.text.strip_prefix("was=")
    }
}

/// Whether one of the parts of an outcome is a change to a module, a class or a table.
pub fn has_change(outcome: &str) -> bool {
    Shape::of_items(outcome).groups[0].iter().any(Shape::is_change)
}

/// Reads from `at` up to the bracket that closes the group.
fn items<'a>(text: &'a str, at: &mut usize, depth: usize) -> Vec<Shape<'a>> {
    let (bytes, mut found) = (text.as_bytes(), Vec::new());
    let (mut item, mut start, mut piece, mut unread_depth) = (Shape::default(), *at, *at, 0);
    loop {
        let byte = bytes.get(*at).copied();
        let is_followed_by_space = bytes.get(*at + 1) == Some(&b' ');
        match byte {
            Some(quote @ (b'\'' | b'"')) => *at = end_of_string(bytes, *at, quote),
            Some(b'(' | b'[' | b'{') if depth >= MAX_DEPTH => (unread_depth, *at) = (unread_depth + 1, *at + 1),
            Some(b')' | b']' | b'}') if unread_depth > 0 => (unread_depth, *at) = (unread_depth - 1, *at + 1),
            Some(b'(' | b'[' | b'{') => {
                *at += 1;
                item.frame.push(&text[piece..*at]);
                item.groups.push(items(text, at, depth + 1));
                piece = *at;
                *at = bytes.len().min(*at + 1);
            }
            Some(b'=' | b':') if item.label.is_empty() && (byte == Some(b'=') || is_followed_by_space) => {
                *at += if byte == Some(b'=') { 1 } else { 2 };
                item.label = &text[start..*at];
            }
            Some(b',') | Some(b')' | b']' | b'}') | None if unread_depth == 0 || byte.is_none() => {
                item.frame.push(&text[piece..*at]);
                item.text = &text[start..*at];
                found.extend(Some(std::mem::take(&mut item)).filter(|item| !item.text.is_empty()));
                if byte != Some(b',') {
                    return found;
                }
                *at += 1 + usize::from(is_followed_by_space);
                (start, piece) = (*at, *at);
            }
            _ => *at += 1,
        }
    }
}

fn end_of_string(bytes: &[u8], start: usize, quote: u8) -> usize {
    let mut at = start + 1;
    while let Some(&byte) = bytes.get(at) {
        at += if byte == b'\\' { 2 } else { 1 };
        if byte == quote {
            break;
        }
    }
    at.min(bytes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_have_labels_and_groups_and_a_string_is_one_piece() {
        let shape = Shape::of_items(r"returns: Cart(due=1.0, notes={'a\', (': (2,)}), <cut>");
        let [returns, cut] = &shape.groups[0][..] else { panic!("{shape:?}") };
        assert_eq!((returns.label, &returns.frame[..], cut.text), ("returns: ", &["returns: Cart(", ")"][..], CUT));
        let entry = &returns.groups[0][1].groups[0][0];
        assert_eq!((entry.label, entry.value()), (r"'a\', (': ", "(2,)"));
    }

    #[test]
    fn a_part_that_is_hidden_or_varies_proves_no_difference() {
        let differs =
            |ours, theirs, again| Shape::of_items(ours).differs_from(&Shape::of_items(theirs), &Shape::of_items(again));
        let hidden = "('db', <...>)";
        assert!(!differs(hidden, "('db', {})", hidden) && !differs(hidden, "('db', [1, 'a'])", hidden));
        assert!(differs(hidden, "('shop', {})", hidden) && differs(hidden, "('db', None)", hidden));
        assert!(differs("[1, 'a']", "[2, 'b']", "[3, 'a']") && !differs("[1, 'a']", "[2, 'a']", "[3, 'a']"));
    }

    #[test]
    fn any_text_can_be_read() {
        for text in ["(".repeat(100_000), "'é\\".to_owned(), "é)(é".to_owned(), "(é: ".to_owned()] {
            assert_eq!(Shape::of_items(&text).text, text);
        }
    }
}
