//! Seeded tests at small, insecure sizes, and one at full size against `crypto-bigint`.

mod keys;
mod scheme;
mod secrecy;

use std::{cell::Cell, sync::LazyLock};

use quorate_common::testing::seeded;

use crate::{Parameters, Progress, PublicKey, SecretKey, Uint};

/// With σ this small, a prover starts again often enough for a test to see it.
pub(crate) const SMALL: Parameters =
    Parameters { lambda: 32, modulus: 1024, k: 200, t: 32, s: 21, sigma: 6 }.checked();

/// A key with three bases, and another with two.
pub(crate) static KEYS: LazyLock<[SecretKey; 2]> = LazyLock::new(|| {
    let rng = &mut seeded(0);
    [3, 2].map(|bases| SecretKey::generate(&SMALL, bases, rng, &Progress::default()).unwrap())
});

thread_local! {
    /// How often exponents have been allowed to steer branches and addresses.
    pub(crate) static VARTIME_PRODUCTS: Cell<usize> = const { Cell::new(0) };
}

fn modulus(key: &PublicKey) -> &Uint {
    key.ring().modulus()
}

/// Encodings that are not in `(0, N)` with Jacobi symbol 1, each for one reason.
pub(crate) fn non_members(key: &SecretKey) -> Vec<(&'static str, Vec<u8>)> {
    let (n, ring) = (modulus(key.public()), key.public().ring());
    let full = |value: &Uint| value.checked_resize(SMALL.modulus).unwrap().to_be_bytes().to_vec();
    let minus_one = n.wrapping_sub(&Uint::one());
    assert_eq!(ring.jacobi_vartime(&minus_one), -1);
    vec![
        ("zero", full(&Uint::zero(0))),
        ("the modulus", full(n)),
        ("above the modulus", full(&n.add(&Uint::one()))),
        ("a factor", full(&crate::testing::primes(key)[0])),
        ("symbol -1", full(&minus_one)),
        ("short", full(&Uint::one())[1..].to_vec()),
        ("long", [&[0], &full(&Uint::one())[..]].concat()),
    ]
}
