//! The reader of JSON records.

mod damage;
mod doubts;
mod lookahead;
mod reader;
mod survey;

pub use lookahead::starts_like_json;
pub use reader::Records;
pub use survey::Glance;
