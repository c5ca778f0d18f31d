//! Turns paths into a stream of cases, and any other file into text.
//!
//! `inputs` and `walk` find the files, and `outermost` reads each. `recognise` tells from the content
//! what it is, unpacks and decodes it, and hands it to a reader: `bundle`, `records` or `page`. No
//! reader knows another, and all hand what they find to the `sink`. `foreign` and `signs` decide
//! whether what holds no case may be passed over. Nothing here holds more than one record, prints,
//! or stops at a bad file.

mod bundle;
mod contents;
mod document;
mod event;
mod file_id;
mod foreign;
mod inputs;
mod limits;
mod loose;
mod outermost;
mod page;
pub mod reads;
mod recognise;
mod records;
mod script;
mod select;
mod signs;
mod sink;
mod source;
mod stream;
mod text;
mod unpack;
mod walk;
mod window;

pub use contents::Contents;
pub use event::{Event, InputFile, Problem};
pub use file_id::FileId;
pub use inputs::Inputs;
#[allow(unused_imports, reason = "the fuzz targets compile this module as their own")]
pub use inputs::read_document;
pub use limits::{MAX_PROBLEMS_PER_FILE, MAX_RECORD_BYTES};
pub use script::{is_script, is_snapshot_file};
pub use select::{Globs, Selected, Selection, Shard};
pub use source::read_source;
pub use text::{inspect_text, open_text, read_text};
