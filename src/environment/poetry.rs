//! Turns Poetry's tables of dependencies into standard requirements.

use serde_json::Value;

use super::specifier::{numbers, split};

/// Optional dependencies are left out, since they belong to extras.
pub fn requirements(table: &Value) -> Vec<String> {
    let mut requirements = Vec::new();
    for (name, entry) in table.as_object().into_iter().flatten().filter(|(name, _)| *name != "python") {
        let variants = entry.as_array().map_or(std::slice::from_ref(entry), Vec::as_slice);
        let needed = variants.iter().filter(|variant| variant["optional"] != true);
        requirements.extend(needed.map(|variant| requirement(name, variant)));
    }
    requirements
}

fn requirement(name: &str, entry: &Value) -> String {
    let text = |key: &str| entry[key].as_str();
    let extras: Vec<&str> = entry["extras"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    let extras = if extras.is_empty() { String::new() } else { format!("[{}]", extras.join(",")) };
    let source = if let Some(repository) = text("git") {
        let revision = ["rev", "tag", "branch"].into_iter().find_map(text).map(|revision| format!("@{revision}"));
        let folder = text("subdirectory").map(|folder| format!("#subdirectory={folder}"));
        format!(" @ git+{repository}{}{}", revision.unwrap_or_default(), folder.unwrap_or_default())
    } else if let Some(place) = text("url").or(text("path")) {
        format!(" @ {place}")
    } else {
        specifiers(entry.as_str().or(text("version")).unwrap_or_default())
    };
    let platform = text("platform").map(|platform| format!("sys_platform == '{platform}'"));
    let markers = [text("python").and_then(python_marker), platform, text("markers").map(str::to_owned)];
    let markers: Vec<String> = markers.into_iter().flatten().map(|marker| format!("({marker})")).collect();
    let markers = if markers.is_empty() { String::new() } else { format!(" ; {}", markers.join(" and ")) };
    format!("{name}{extras}{source}{markers}")
}

/// The standard form has no `||`, so such a constraint is dropped. poetry.lock still chooses the version.
pub fn specifiers(constraint: &str) -> String {
    if constraint.contains('|') { String::new() } else { clauses(constraint).join(",") }
}

fn python_marker(constraint: &str) -> Option<String> {
    let comparison = |clause: &String| {
        let (operator, version) = split(clause);
        let variable = if numbers(version).len() > 2 { "python_full_version" } else { "python_version" };
        format!("{variable} {operator} '{version}'")
    };
    let alternatives = constraint.split('|').map(clauses).filter(|clauses| !clauses.is_empty());
    let alternatives: Vec<String> =
        alternatives.map(|clauses| clauses.iter().map(comparison).collect::<Vec<_>>().join(" and ")).collect();
    (!alternatives.is_empty()).then(|| alternatives.join(" or "))
}

fn clauses(constraint: &str) -> Vec<String> {
    let mut clauses = Vec::new();
    // A space may separate two clauses, or an operator from its version.
    let mut operator = "";
    for (own, version) in constraint.split([',', ' ']).filter(|word| !word.is_empty()).map(split) {
        if !own.is_empty() {
            operator = own;
        }
        if version.is_empty() {
            continue;
        }
        let named = numbers(version);
        let range = |fixed: usize| {
            let limit = named.iter().take(fixed + 1).enumerate();
            let limit = limit.map(|(place, &number)| (u64::from(number) + u64::from(place == fixed)).to_string());
            [format!(">={version}"), format!("<{}", limit.collect::<Vec<_>>().join("."))]
        };
        match (std::mem::take(&mut operator), named.len().checked_sub(1)) {
            (_, None) => {}
            ("^", Some(last)) => clauses.extend(range(named.iter().position(|&number| number > 0).unwrap_or(last))),
            ("~", Some(last)) => clauses.extend(range(last.min(1))),
            ("" | "=", _) => clauses.push(format!("=={version}")),
            (operator, _) => clauses.push(format!("{operator}{version}")),
        }
    }
    clauses
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn constraints_become_standard_specifiers() {
        for (constraint, standard) in [
            ("^1.2.3", ">=1.2.3,<2"),
            ("^0.2.3", ">=0.2.3,<0.3"),
            ("^0.0", ">=0.0,<0.1"),
            ("~1.2.3", ">=1.2.3,<1.3"),
            ("~1", ">=1,<2"),
            ("~=1.2", "~=1.2"),
            ("1.2.*", "==1.2.*"),
            (">= 1.2 < 1.5", ">=1.2,<1.5"),
            ("*", ""),
            ("^1 || ^2", ""),
        ] {
            assert_eq!(specifiers(constraint), standard, "{constraint}");
        }
    }

    #[test]
    fn tables_keep_their_extras_sources_and_markers() {
        let table = json!({
            "a": [{"version": "1", "python": "<3.11", "extras": ["x"]}, {"path": "../a", "python": ">=3.11"}],
            "b": {"version": "1", "optional": true},
            "python": "^3.9",
        });
        assert_eq!(
            requirements(&table),
            ["a[x]==1 ; (python_version < '3.11')", "a @ ../a ; (python_version >= '3.11')"]
        );
    }
}
