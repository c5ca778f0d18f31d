//! Turns cases into prompts that ask for a repair, and divides them into splits.

use std::collections::HashMap;
use std::str::FromStr;

use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::case::Case;
use crate::features::score::{FIXED, Fingerprint, ParsedScript, problem};
use crate::input::Problem;

/// The fields of a record that give the answer away.
const SPOILERS: [&str; 3] = ["root_cause", "failed_approach", "repair"];
/// A shorter text could stand in a prompt by chance.
const SHORTEST_SPOILER: usize = 20;
const REQUEST: &str = "Repair the bug. Answer with the whole of the corrected `solve`, and any helper that you change, \
                       in one Python code block.";

/// One line of the file that `tasks` writes.
#[derive(Serialize)]
pub struct Prompt<'a> {
    task_id: &'a str,
    prompt: String,
    group: &'a str,
    category: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split: Option<&'a str>,
}

/// Named shares that add up to 1, in the order of their names.
#[derive(Debug, Clone)]
pub struct Splits(Vec<(String, f64)>);

impl FromStr for Splits {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let share = |part: &str| {
            let (name, share) = part.split_once('=').filter(|(name, _)| !name.trim().is_empty())?;
            Some((
                name.trim().to_owned(),
                share.trim().parse().ok().filter(|share: &f64| *share > 0.0 && *share <= 1.0)?,
            ))
        };
        let shares: Option<Vec<_>> = text.split(',').map(share).collect();
        let mut shares = shares.ok_or("expected names with shares above 0 and up to 1, such as train=0.8,test=0.2")?;
        shares.sort_by(|a, b| a.0.cmp(&b.0));
        if let Some(pair) = shares.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(format!("`{}` is named twice", pair[0].0));
        }
        let total: f64 = shares.iter().map(|(_, share)| share).sum();
        // Thirds are written as 0.333.
        if (total - 1.0).abs() > 0.002 {
            return Err(format!("the shares add up to {}, not to 1", total as f32));
        }
        Ok(Self(shares))
    }
}

impl Splits {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    /// Depends on nothing but the group and the seed, so no case moves when others come or go.
    fn of(&self, group: &str, seed: u64) -> Option<&str> {
        let digest = Sha256::digest(format!("{seed}:{group}"));
        let mut point = u64::from_be_bytes(*digest.first_chunk()?) as f64 / 2f64.powi(64);
        let found = self.0.iter().find(|(_, share)| {
            point -= share;
            point < 0.0
        });
        found.or(self.0.last()).map(|(name, _)| name.as_str())
    }
}

pub struct Prompter<'a> {
    splits: Option<&'a Splits>,
    seed: u64,
    written: HashMap<String, Fingerprint>,
}

impl<'a> Prompter<'a> {
    pub fn new(splits: Option<&'a Splits>, seed: u64) -> Self {
        Self { splits, seed, written: HashMap::new() }
    }

    /// `None` for a corrupt case, and for one that has had its prompt already.
    pub fn prompt<'c>(&mut self, case: &'c Case) -> Result<Option<Prompt<'c>>, Problem>
    where
        'a: 'c,
    {
        if let Some(first) = self.written.get(&case.id) {
            return first.conflict_with(case).map_or(Ok(None), Err);
        }
        let stage = case.stages.first().filter(|stage| stage.name != FIXED);
        let stage = stage.ok_or_else(|| problem(case, "no selected stage has a bug to repair"))?;
        let Ok(script) = &stage.script else { return Ok(None) };
        let script = ParsedScript::new(script.source());
        let code = script.structure().map_err(|why| problem(case, &why))?.implementation_text(&[]);
        let prompt = wording(case.field("contract"), &code);
        let is_spoiled = |name: &&str| {
            case.field(name).map(str::trim).is_some_and(|text| text.len() >= SHORTEST_SPOILER && prompt.contains(text))
        };
        if let Some(name) = SPOILERS.into_iter().find(is_spoiled) {
            return Err(problem(
                case,
                &format!("its contract or its code quotes its `{name}`, which a prompt must not give away"),
            ));
        }
        self.written.insert(case.id.clone(), Fingerprint::of(case));
        let split = self.splits.and_then(|splits| splits.of(case.group(), self.seed));
        Ok(Some(Prompt { task_id: &case.id, prompt, group: case.group(), category: case.field("category"), split }))
    }
}

/// The title and the abstract are left out, since they describe the bug.
fn wording(contract: Option<&str>, code: &str) -> String {
    let longest_run = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    let opening = match contract {
        Some(contract) => format!("The function `solve` has a bug. It should keep this contract:\n\n{contract}"),
        None => "The function `solve` has a bug.".to_owned(),
    };
    format!("{opening}\n\n{fence}python\n{code}{fence}\n\n{REQUEST}\n")
}
