//! The exit codes, and the error that leads to one.

/// When several apply, the highest wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    /// Everything reproduced, or the baseline accepts it.
    Success = 0,
    /// Any other verdict.
    Findings = 1,
    /// Bad usage, unreadable input, an incomplete merge, or nothing to verify.
    BadInput = 2,
    /// failmap could not do the job: no such Python, no sandbox, an output that cannot be written.
    Failed = 3,
    /// SIGINT.
    Interrupted = 130,
    /// SIGTERM.
    Terminated = 143,
}

/// An error that ends a command. `?` makes one that is failmap's own; [`usage`] makes one that is the user's.
#[derive(Debug)]
pub struct Failure {
    pub exit: Exit,
    pub error: anyhow::Error,
}

impl Failure {
    pub fn context(self, context: String) -> Self {
        Self { error: self.error.context(context), ..self }
    }
}

impl<Error: Into<anyhow::Error>> From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { exit: Exit::Failed, error: error.into() }
    }
}

/// An error that the user can mend by changing the command or its input.
pub fn usage(error: impl Into<anyhow::Error>) -> Failure {
    Failure { exit: Exit::BadInput, error: error.into() }
}
