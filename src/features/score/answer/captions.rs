//! Reads what the words before a piece of code say that it is.

/// Words that settle on the code, wherever they stand in the sentence.
const ENDORSING: &str = "already correct|back to|final answer|final code|final solution|final version|go with|\
    is correct|is fine|is fixed|is right|keep it|keep the|keep this|no bug|no bugs|no change|no changes|revert|\
    reverting|stay with|stick with|submit|use the original|use this|was correct|was fine|was right";
/// Words that set the code against the answer, wherever they stand.
const CONTRASTING: &str = "for comparison|for reference|from the original|replaced|replaces|than the original|\
    to the original|with the original";
/// Words that end a sentence such as "The fix is to replace", before the old code.
const REPLACING: &str = "change|change this|changed|changing|from|instead of|replace|replace this|replacing";
/// Of these two kinds the first in the sentence decides, as in "the fixed version of your code" and "before the fix".
const OFFERING: &str = "after all|alternatively|answer|better|correct|corrected|correction|final|fix|fixed|fixes|hmm|\
    i was|my mistake|on reflection|oops|reconsidering|repaired|revised|scratch that|second thought|second thoughts|\
    should be|simpler|solution|that is wrong|that s wrong|that was wrong|updated|wait";
const QUOTING: &str = "bad|before|broken|bug|buggy|cause|compare|compared|comparison|culprit|defect|failed|failing|\
    fails|faulty|flaw|flawed|gave|given|had|incorrect|initial|instead of|issue|mistake|not this|old|original|\
    originally|previous|previously|problem|problematic|provided|rather than|started|unlike|used to|versus|vs|was|\
    wrong|your|❌";
const DEMONSTRATING: &str = "check|demo|demonstration|e g|example|examples|for instance|mock|suppose|test|testing|tests|try it|usage|\
    using|verification|verify";

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    #[default]
    Unstated,
    Quoted,
    Offered,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Caption {
    pub role: Role,
    /// Whether it is offered in words that leave no doubt, such as "final answer".
    pub is_final: bool,
    pub is_example: bool,
}

impl Caption {
    /// What the last sentence says or, if that says nothing, the last heading.
    pub fn of(prose: &str) -> Self {
        let lines = || prose.lines().rev().filter(|line| !words(line).trim().is_empty());
        let sentences = lines().next().into_iter().flat_map(|line| line.rsplit(". ").flat_map(|it| it.rsplit("! ")));
        let sentence = sentences.filter(|sentence| !words(sentence).trim().is_empty()).take(1);
        let heading = lines().find(|line| line.trim_start().starts_with('#') || line.starts_with("**"));
        sentence.chain(heading).map(Self::of_sentence).find(|caption| *caption != Self::default()).unwrap_or_default()
    }

    fn of_sentence(sentence: &str) -> Self {
        let words = words(sentence);
        let first = |phrases: &str| phrases.split('|').filter_map(|phrase| words.find(&format!(" {phrase} "))).min();
        if first(ENDORSING).is_some() {
            return Self { role: Role::Offered, is_final: true, is_example: false };
        }
        let is_replaced = REPLACING.split('|').any(|phrase| words.ends_with(&format!(" {phrase} ")));
        let role = match (first(OFFERING), first(QUOTING)) {
            _ if first(CONTRASTING).is_some() || is_replaced => Role::Quoted,
            (Some(offer), quote) if quote.is_none_or(|quote| offer <= quote) => Role::Offered,
            (_, Some(_)) => Role::Quoted,
            _ => Role::Unstated,
        };
        // "The helper, with a test" is more than an example.
        let subject_end = first("and|including|plus|with").filter(|&at| at > 0).unwrap_or(words.len());
        Self { role, is_final: false, is_example: first(DEMONSTRATING).is_some_and(|at| at < subject_end) }
    }
}

/// In lower case, with one space around each.
fn words(text: &str) -> String {
    let text = text.to_lowercase().replace('❌', " ❌ ");
    let words: Vec<_> = text.split(|c: char| !c.is_alphanumeric() && c != '❌').filter(|it| !it.is_empty()).collect();
    format!(" {} ", words.join(" "))
}

/// The prose that a tag such as `<answer>`, or a JSON key such as `original_code`, stands for.
pub fn of_name(name: &str) -> Option<&'static str> {
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let text = if has(&["answer", "final", "fixed", "solution"]) {
        "Final answer:\n"
    } else if has(&["before", "broken", "bug", "original", "previous"]) || name.starts_with("old") {
        "Original code:\n"
    } else {
        return None;
    };
    Some(text)
}
