//! The Joye-Libert cryptosystem: additively homomorphic encryption of integers modulo `2^k`,
//! commitments to integers, and zero-knowledge proofs about both.
//!
//! It follows Xue et al., "Efficient Multiplicative-to-Additive Function from Joye-Libert
//! Cryptosystem and Its Application to Threshold ECDSA" (CCS 2023), whose sections the
//! documentation cites. Read [`proof`] before relying on a proof made by the key's own owner.
//!
//! Secrets are wiped on drop and handled in constant time, except in the search for primes.
//!
//! ```
//! use quorate_jl::{Ciphertext, Parameters, Progress, PublicKey, SecretKey, Uint, proof::Encrypted};
//!
//! let rng = &mut rand_core::UnwrapErr(getrandom::SysRng);
//! let parameters = Parameters::BITS_128;
//! let secret = SecretKey::generate(&parameters, 1, rng, &Progress::default())?;
//!
//! // Someone else encrypts a 64-bit number, and proves that it is small.
//! let public = PublicKey::from_bytes(&parameters, &secret.public().to_bytes())?;
//! let (ciphertext, opening) = public.encrypt(&Uint::from(20), rng)?;
//! let (bytes, sent) = (ciphertext.to_bytes(), [ciphertext]);
//! let statement = Encrypted::new(&sent, 64, parameters.modulus_bits());
//! let proof = statement.prove(&public, &[opening], b"run 1, Bob to Alice", rng)?;
//!
//! // The owner checks that, computes on the ciphertext, and decrypts.
//! let received = [Ciphertext::from_bytes(secret.public(), &bytes)?];
//! let statement = Encrypted::new(&received, 64, parameters.modulus_bits());
//! statement.verify(&secret, b"run 1, Bob to Alice", &proof)?;
//! let doubled = public.scale(&received[0], &Uint::from(2))?;
//! assert_eq!(secret.decrypt(&public.add_plain(&doubled, &Uint::from(2))?)?, Uint::from(42));
//! # Ok::<(), quorate_jl::Error>(())
//! ```

#![forbid(unsafe_code)]

mod commitment;
mod decryption;
mod encryption;
mod error;
mod group;
mod parameters;
pub mod proof;
mod public;
mod secret;
mod stored;
mod tables;
#[cfg(any(test, feature = "testing"))]
#[doc(hidden)]
pub mod testing;
#[cfg(test)]
mod tests;

pub use commitment::{Commitment, CommitmentKey, CommitmentOpening};
pub use encryption::{Ciphertext, Opening};
pub use error::Error;
pub use group::Key;
pub use parameters::{MAX_BATCH, Parameters};
pub use public::PublicKey;
pub use quorate_arith::Uint;
pub use quorate_common::{Progress, codec::DecodeError};
pub use rand_core;
pub use secret::SecretKey;

use quorate_common::declassify;
