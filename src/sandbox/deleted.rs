//! Files that a script has deleted and still holds.

use rustix::fs::Stat;

#[derive(Default)]
pub struct Deleted {
    pub open: Vec<Stat>,
    /// How many it holds only by a mapping, or in transit on a socket. Their size cannot be asked.
    pub hidden: u64,
}
