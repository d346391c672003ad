//! What every Quorate crate shares: one transcript for all hashing, one strict encoding, and one
//! way to spread work over cores.
//!
//! This crate is internal to Quorate, and only what the others re-export from it is stable.

#![forbid(unsafe_code)]

pub mod codec;
#[cfg(quorate_ctime)]
pub mod ctime;
pub mod parallel;
mod progress;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
mod transcript;

pub use codec::Bytes;
pub use progress::Progress;
pub use transcript::{Stream, Transcript};

use rand_core::{CryptoRng, SeedableRng};

/// The generator that a run or a parallel task owns. It is wiped on drop.
pub type Generator = chacha20::ChaCha20Rng;

/// An independent generator seeded from `rng`.
pub fn fork(rng: &mut dyn CryptoRng) -> Generator {
    let mut seed = zeroize::Zeroizing::new([0; 32]);
    rng.fill_bytes(seed.as_mut());
    Generator::from_seed(*seed)
}

#[cfg(quorate_ctime)]
pub use ctime::declassify;

/// Marks a value that is computed from secrets as public, for the constant-time check.
#[cfg(not(quorate_ctime))]
#[inline(always)]
pub fn declassify<T: Copy>(value: T, _why: &'static str) -> T {
    value
}
