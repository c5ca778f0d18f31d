//! Version specifiers such as `>=3.9,<4`, as far as `requires-python` uses them.

/// The operator and the version of one clause.
pub fn split(clause: &str) -> (&str, &str) {
    let clause = clause.trim();
    let (operator, version) = clause.split_at(clause.find(|c| !"<>=!~^".contains(c)).unwrap_or(clause.len()));
    (operator, version.trim())
}

/// The numbers that a version starts with.
pub fn numbers(version: &str) -> Vec<u32> {
    let end = version.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(version.len());
    version[..end].split('.').map_while(|part| part.parse().ok()).collect()
}

/// A clause that cannot be read admits every version, and is left for uv to complain of.
pub fn admits(specifiers: &str, version: [u32; 3]) -> bool {
    specifiers.split(',').map(split).all(|(operator, text)| {
        let named = numbers(text);
        let Some((_, series)) = named.split_last() else { return true };
        let padded: [u32; 3] = std::array::from_fn(|place| named.get(place).copied().unwrap_or_default());
        let is_equal = if text.ends_with('*') { version.starts_with(&named) } else { version == padded };
        match operator {
            "==" | "===" => is_equal,
            "!=" => !is_equal,
            ">=" => version >= padded,
            ">" => version > padded,
            "<=" => version <= padded,
            "<" => version < padded,
            "~=" => version >= padded && version.starts_with(series),
            _ => true,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::admits;

    #[test]
    fn each_operator_is_read_as_installers_read_it() {
        for admitting in [">=3.9, <4", "==3.12.*", "~=3.9", "~=3.12.1", ">3.12", "!=3.11.*", ">=3.12.0rc1", "", "x"] {
            assert!(admits(admitting, [3, 12, 14]), "{admitting}");
        }
        for excluding in [">=3.13", ">=3.9,<3.12", "==3.12", "~=3.11.0", "<=3.12", "!=3.12.*"] {
            assert!(!admits(excluding, [3, 12, 14]), "{excluding}");
        }
    }
}
