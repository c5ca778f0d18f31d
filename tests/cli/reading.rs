//! Reading one case: `show` and `list -v`.

mod show;
