//! The reader of JSON records.

mod damage;
mod lookahead;
mod pending;
mod reader;
mod survey;

pub use lookahead::starts_like_json;
pub use reader::RecordReader;
pub use survey::ObjectSurvey;
