//! Numbers that confined code cannot guess.

use rustix::rand::{GetRandomFlags, getrandom};

pub fn random() -> std::io::Result<u64> {
    let mut bytes = [0; 8];
    getrandom(&mut bytes, GetRandomFlags::empty())?;
    Ok(u64::from_ne_bytes(bytes))
}
