//! Reading and debugging one case: `show`, `list -v` and `run`.

mod run;
mod show;
