//! Replaces the text that does not count in what one of the user's scripts printed or wrote.

use regex_lite::{Captures, Regex};

use super::files::{FileContent, Files};
use super::value::Text;

#[derive(Debug, Clone, Default)]
pub struct Mask {
    /// The project's folder on this machine.
    pub root: Option<String>,
    /// The script's path in the project, if it runs from there.
    pub script: Option<String>,
    pub ignored: Vec<Regex>,
}

impl Mask {
    /// Stands for the project's folder. It starts with a slash, so that a path stays absolute.
    pub const PROJECT: &str = "/<project>";
    /// Stands for text that a pattern matched.
    pub const IGNORED: &str = "<ignored>";

    pub fn text(&self, text: &Text) -> Text {
        let mut masked = Text::default();
        text.for_each_run(|run, surrogate| {
            for line in run.split_inclusive('\n') {
                masked.push_str(&self.line(line));
            }
            if let Some(point) = surrogate {
                masked.push_code_point(point);
            }
        });
        masked
    }

    /// A pattern never sees the line's ending, so it cannot join two lines.
    pub fn line(&self, line: &str) -> String {
        let (body, ending) = line.split_at(line.trim_end_matches(['\r', '\n']).len());
        let mut body = self.without_root(body);
        for pattern in &self.ignored {
            let replacement = |found: &Captures| if found[0].is_empty() { "" } else { Self::IGNORED };
            body = pattern.replace_all(&body, replacement).into_owned();
        }
        body + ending
    }

    /// Masks the paths too. A file whose whole path is ignored is left out.
    pub fn files(&self, files: &Files) -> Files {
        let mut masked = Files::new();
        for (path, content) in files {
            let path = self.line(path);
            if path == Self::IGNORED {
                continue;
            }
            let content = match content {
                FileContent::Text(text) => FileContent::Text(self.text(text)),
                FileContent::Link(target) => FileContent::Link(self.text(target)),
                FileContent::Digest { .. } | FileContent::Removed => content.clone(),
            };
            // Two paths may differ only in ignored text, and neither file may hide the other.
            let mut unique = path.clone();
            for number in 2.. {
                if !masked.contains_key(&unique) {
                    break;
                }
                unique = format!("{path} ({number})");
            }
            masked.insert(unique, content);
        }
        masked
    }

    /// With the root `/app`, neither `/apple` nor `example.org/app` is the project.
    pub fn without_root(&self, text: &str) -> String {
        let Some(root) = self.root.as_deref().filter(|root| *root != "/") else { return text.to_owned() };
        let is_in_name = |letter: char| letter.is_alphanumeric() || "_-".contains(letter);
        let (mut masked, mut copied) = (String::new(), 0);
        for (start, _) in text.match_indices(root) {
            let (before, after) = (&text[..start], &text[start + root.len()..]);
            // A path of several parts is no accident, even straight after `-I` or a colour code.
            let is_part = before.ends_with(is_in_name) && !root[1..].contains('/');
            if !is_part && !after.strip_prefix('.').unwrap_or(after).starts_with(is_in_name) {
                masked.extend([&text[copied..start], Self::PROJECT]);
                copied = start + root.len();
            }
        }
        masked + &text[copied..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_root_is_replaced() {
        let mask = Mask { root: Some("/app".to_owned()), ..Mask::default() };
        let text = "in /app. '/app/a' /apple /app.old example.org/app";
        assert_eq!(mask.line(text), "in /<project>. '/<project>/a' /apple /app.old example.org/app");
    }

    #[test]
    fn patterns_apply_to_each_line_and_lose_no_file() {
        let mask = Mask { ignored: [r"\d*$", r"^.*\.zip"].map(|it| Regex::new(it).unwrap()).into(), ..Mask::default() };
        assert_eq!(mask.text(&"1 in 2\r\nnone\n".into()), "1 in <ignored>\r\nnone\n".into());
        let files = ["log1", "log2", "a.zip"].map(|path| (path.to_owned(), FileContent::Removed));
        let paths: Vec<_> = mask.files(&files.into()).into_keys().collect();
        assert_eq!(paths, ["log<ignored>", "log<ignored> (2)"]);
    }
}
