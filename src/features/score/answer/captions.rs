//! Reads whether the words before a piece of code make it the answer, whatever came before.
//!
//! Nothing else depends on prose. The code alone cannot tell a model that quotes the bug from one that goes back to it,
//! and that one's final answer is wrong. So these words can only ever give the later code the last word.

/// These take back what came before, anywhere in the last line.
const RETRACTING: &str = "actually|after all|hmm|i was mistaken|i was wrong|my mistake|on reflection|oops|\
    scratch that|second thought|second thoughts|wait";
/// These settle on the code, in the last sentence or heading.
const SETTLING: &str = "already correct|final answer|final code|final solution|final version|go with|no bug|\
    no change is needed|revert|stick with|was correct|was right";

pub fn is_final(prose: &str) -> bool {
    let has = |text: &str, phrases: &str| {
        let words = words(text);
        phrases.split('|').any(|phrase| words.contains(&format!(" {phrase} ")))
    };
    let lines = || prose.lines().rev().filter(|line| line.contains(char::is_alphanumeric));
    let line = lines().next().unwrap_or_default();
    let sentence = line.rsplit(". ").find(|sentence| sentence.contains(char::is_alphanumeric));
    let heading = lines().find(|line| line.starts_with('#') || line.starts_with("**"));
    has(line, RETRACTING) || sentence.into_iter().chain(heading).any(|text| has(text, SETTLING))
}

/// In lower case, with one space around each.
fn words(text: &str) -> String {
    let text = text.to_lowercase();
    let words: Vec<_> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    format!(" {} ", words.join(" "))
}

/// The prose that a tag such as `<answer>`, or a JSON key such as `fixed_code`, stands for.
pub fn of_name(name: &str) -> Option<&'static str> {
    ["answer", "final", "fixed", "solution"].iter().any(|part| name.contains(part)).then_some("Final answer:\n")
}
