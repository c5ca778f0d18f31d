//! Python source as a tree, with scopes. Whatever reads Python in Rust starts here.

mod depth;
#[cfg_attr(not(test), expect(dead_code, reason = "`score` is moving onto it"))]
mod names;
mod tree;

#[expect(unused_imports, reason = "`score` is moving onto it")]
pub use names::Names;
pub use tree::parse;
