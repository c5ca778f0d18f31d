//! What a process is started for.

/// The role decides how closely a record is watched. Own code is always watched.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Script,
    /// A script whose file and memory calls pass by failmap on their way to the kernel, which is
    /// the only way to learn what Landlock and the resource limits refuse. It is slower.
    Watched,
    /// A test runner. It is watched, and each refusal is kept with its time, which says what test met it.
    Suite,
    /// A warm template. It may fork but write no file, and any other unusual call kills it.
    Template,
}

impl Role {
    pub fn is_watched(self) -> bool {
        matches!(self, Self::Watched | Self::Suite)
    }
}
