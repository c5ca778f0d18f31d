//! What people add to a baseline entry: a reason, a last day, and fields of their own.

use std::str::FromStr;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::model::OwnFields;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Review {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The last day on which the entry accepts its finding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<Date>,
    #[serde(flatten)]
    pub own_fields: OwnFields,
}

impl Review {
    pub fn has_expired(&self, today: &Date) -> bool {
        self.expires.as_ref().is_some_and(|last| last < today)
    }

    /// Reads a field that was meant as `expires` as that, since a date that is passed over would never end
    /// the entry. Gives the field's name.
    pub fn mend_spelling(&mut self) -> Result<Option<String>, String> {
        let is_misspelt = |name: &str| strsim::damerau_levenshtein(&name.trim().to_lowercase(), "expires") <= 2;
        let day =
            |value: &serde_json::Value| value.as_str().unwrap_or_default().get(..10).unwrap_or("").parse::<Date>();
        let is_synonym = |name: &str| ["expir", "until", "deadline"].iter().any(|it| name.to_lowercase().contains(it));
        let mut fields = self.own_fields.0.iter();
        let found = fields.find(|(name, value)| is_misspelt(name) || is_synonym(name) && day(value).is_ok());
        let Some((name, value)) = found.map(|(name, value)| (name.clone(), value.clone())) else { return Ok(None) };
        let last = day(&value)
            .map_err(|_| format!("`{name}` looks like `expires`, but {value} is no date such as 2027-03-31"))?;
        self.expires = self.expires.take().into_iter().chain([last]).min();
        self.own_fields.0.remove(&name);
        Ok(Some(name))
    }

    /// This review, with the note and the date of `newer` where it has them.
    pub fn amended_by(&self, newer: &Self) -> Self {
        let (note, expires) =
            (newer.note.clone().or(self.note.clone()), newer.expires.clone().or(self.expires.clone()));
        Self { note, expires, own_fields: self.own_fields.clone() }
    }

    /// What is shown with the finding.
    pub fn remark(&self, today: &Date) -> Option<String> {
        let verb = if self.has_expired(today) { "expired after" } else { "until" };
        match (&self.note, self.expires.as_ref().map(|Date(last)| format!("{verb} {last}"))) {
            (Some(note), Some(term)) => Some(format!("{note} ({term})")),
            (note, term) => note.clone().or(term),
        }
    }
}

/// A day in UTC, as `2027-03-31`. That spelling sorts by time.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Date(String);

impl Date {
    pub fn today() -> Self {
        Self(format!("{:.10}", humantime::format_rfc3339_seconds(SystemTime::now()).to_string()))
    }
}

impl FromStr for Date {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let date = humantime::parse_rfc3339(&format!("{text}T00:00:00Z")).ok().filter(|_| text.len() == 10);
        date.map(|_| Self(text.to_owned())).ok_or_else(|| format!("`{text}` is not a date such as 2027-03-31"))
    }
}

impl TryFrom<String> for Date {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
