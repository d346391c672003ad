//! Hooks for the workspace's tests and benchmarks. Not a stable interface, and **not secure**.

use rand_core::CryptoRng;

use crate::{Error, Parameters, SecretKey, Uint};

/// The sizes that the paper prints for a security level of 128, 192 or 256 bits. Their challenges
/// are far too short for a non-interactive proof.
pub const fn printed_parameters(lambda: usize) -> Parameters {
    let (modulus, k, t) = match lambda {
        128 => (3360, 712, 40),
        192 => (7680, 1168, 80),
        _ => (15360, 1682, 128),
    };
    Parameters { lambda, modulus, k: usize::next_multiple_of(k, 8), t, s: t, sigma: t }.checked()
}

/// A key's `p` and `q̄`.
pub fn primes(key: &SecretKey) -> [Uint; 2] {
    key.crt.rings().each_ref().map(|ring| ring.modulus().clone())
}

/// A key on primes of the caller's choice, whose bases are all powers to the odd `power`.
pub fn key_from_primes(
    parameters: &Parameters,
    primes: [Uint; 2],
    power: u64,
    bases: usize,
    rng: &mut dyn CryptoRng,
) -> Result<SecretKey, Error> {
    SecretKey::from_primes(parameters, primes, &power.into(), bases, rng)
}
