//! gzip, zip, tar, wide text and markup. Damage may end a decoder at another place when reads differ
//! in size, so this asks only that every document gets an answer.
#![no_main]

use failmap_fuzz::input::{Event, read_document};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    assert!(read_document(data).iter().any(|event| !matches!(event, Event::PassedOver { .. })));
});
