//! Why a script that was offered to the warm engine ran fresh.

use std::borrow::Cow;

/// A short clause for the user, such as "it imports threading". Runs are totalled by it, so it
/// holds nothing as particular as a line number.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Declined(Cow<'static, str>);

impl Declined {
    pub fn new(reason: impl Into<Cow<'static, str>>) -> Self {
        Self(reason.into())
    }
}
