//! What a run asks of a journal, so that it can go on after an interruption.

use anyhow::Result;

use crate::judge::StageResult;

/// Judged results by key. A key covers the source, recording, interpreter and options.
pub trait Journal: Send + Sync {
    fn recall(&self, key: &[u8; 32]) -> Option<StageResult>;

    /// Called from the workers as each result is judged, so not in input order.
    fn remember(&self, key: &[u8; 32], result: &StageResult) -> Result<()>;
}
